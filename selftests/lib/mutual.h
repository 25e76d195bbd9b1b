/* SPDX-License-Identifier: GPL-2.0 */
/* Two ends of the global endpoint that replace their pages while reading each other's. */
#ifndef MUTUAL_H
#define MUTUAL_H

#include <pthread.h>

#include "helpers.h"

#define MUTUAL_SIZE (32 * KIB)
/*
 * A side may replace a generation before the other has read it, but it waits for
 * that read before it replaces the next. So every second one is sure to be recalled.
 */
#define MUTUAL_RECALLS(rounds) ((rounds) / 2)

static struct {
	struct xrma_key theirs;
	long told;		/* the generation that the peer has last announced */
	long checked;		/* and that has been read since */
	long stale;
	bool stop;
} mutual;

static void *mutual_read(void *arg)
{
	long *buf = map_small(MUTUAL_SIZE);

	while (!__atomic_load_n(&mutual.stop, __ATOMIC_ACQUIRE)) {
		long told = __atomic_load_n(&mutual.told, __ATOMIC_ACQUIRE);

		/* In one call, or the other thread's mmap could take the gap */
		if (told % 4 == 0)
			must(mmap(buf, MUTUAL_SIZE, PROT_RW, PRIVATE | MAP_FIXED, -1, 0) == buf);
		must(!xrma_get(ep, buf, MUTUAL_SIZE, &mutual.theirs, 0, XRMA_F_ZCOPY));
		for (size_t i = 0; i < MUTUAL_SIZE / sizeof(long); i++)
			mutual.stale += buf[i] < told || buf[i] > told + 2;
		__atomic_store_n(&mutual.checked, told, __ATOMIC_RELEASE);
	}
	return NULL;
}

/* The old pages, with their old stamp, go in the same call that brings the new. */
static void mutual_replace(long *buf, long generation)
{
	long *fresh = mmap(NULL, MUTUAL_SIZE, PROT_RW, PRIVATE, -1, 0);

	for (size_t i = 0; i < MUTUAL_SIZE / sizeof(long); i++)
		fresh[i] = generation;
	must(mremap(fresh, MUTUAL_SIZE, MUTUAL_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, buf) == buf);
}

/* Returns the number of stale words. */
static long remap_while_reading(long rounds)
{
	long *buf = map_small(MUTUAL_SIZE);
	struct xrma_key key;
	pthread_t reader;
	uint64_t told;

	memset(&mutual, 0, sizeof(mutual));
	must(!xrma_export(ctx, buf, MUTUAL_SIZE, XRMA_READ, &key) &&
	     !xrma_send(ep, &key, sizeof(key)));
	must(xrma_recv(ep, &mutual.theirs, sizeof(key), -1) == sizeof(key));
	must(!pthread_create(&reader, NULL, mutual_read, NULL));
	for (long generation = 1; generation <= rounds + 1; generation++) {
		mutual_replace(buf, generation);
		must(!xrma_notify(ep, generation) && !xrma_wait_notify(ep, &told, -1));
		__atomic_store_n(&mutual.told, told, __ATOMIC_RELEASE);
		while (__atomic_load_n(&mutual.checked, __ATOMIC_ACQUIRE) < (long)told)
			usleep(100);
	}
	__atomic_store_n(&mutual.stop, true, __ATOMIC_RELEASE);
	pthread_join(reader, NULL);
	must(!xrma_notify(ep, 0) && !xrma_wait_notify(ep, NULL, -1));
	return mutual.stale;
}

#endif /* MUTUAL_H */
