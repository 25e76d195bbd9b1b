/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Ways in which an address comes to have other pages, for the tests and the
 * benchmarks of caches. Each uses a buffer, changes it, and uses it again.
 */
#ifndef CHANGES_H
#define CHANGES_H

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHANGE_BYTES ((size_t)65536)

/* Writes to a buffer, and says whether a cache's idea of it is right. */
typedef bool (*use_fn)(void *buf, size_t len);

static inline void *change_map(void *addr)
{
	return mmap(addr, CHANGE_BYTES, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | (addr ? MAP_FIXED : 0), -1, 0);
}

static inline bool by_system_call(use_fn use)
{
	void *buf = change_map(NULL);

	return use(buf, CHANGE_BYTES) && !syscall(SYS_munmap, buf, CHANGE_BYTES) &&
	       syscall(SYS_mmap, buf, CHANGE_BYTES, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == (long)buf &&
	       use(buf, CHANGE_BYTES);
}

static inline bool by_map_fixed(use_fn use)
{
	void *buf = change_map(NULL);

	return use(buf, CHANGE_BYTES) && change_map(buf) == buf && use(buf, CHANGE_BYTES);
}

static inline bool by_mremap(use_fn use)
{
	void *buf = change_map(NULL);

	return use(buf, CHANGE_BYTES) && mremap(buf, CHANGE_BYTES, 1, 0) == buf &&
	       mremap(buf, 1, CHANGE_BYTES, 0) == buf && use(buf, CHANGE_BYTES);
}

/* malloc is given room first, so that it does not move the break meanwhile. */
static inline bool by_brk(use_fn use)
{
	char *buf;

	free(malloc(CHANGE_BYTES));
	buf = (char *)sbrk(3 * CHANGE_BYTES) + CHANGE_BYTES;
	return use(buf, CHANGE_BYTES) &&
	       sbrk(-3 * (intptr_t)CHANGE_BYTES) == buf + 2 * CHANGE_BYTES &&
	       sbrk(3 * CHANGE_BYTES) == buf - CHANGE_BYTES && use(buf, CHANGE_BYTES);
}

static inline bool by_madvise(use_fn use)
{
	void *buf = change_map(NULL);

	return use(buf, CHANGE_BYTES) && !madvise(buf, CHANGE_BYTES, MADV_DONTNEED) &&
	       use(buf, CHANGE_BYTES);
}

/* That is started first, since a fork by itself empties some caches. */
static inline bool by_another_process(use_fn use)
{
	int fd = memfd_create("punched", 0), status;
	pid_t pid = ftruncate(fd, CHANGE_BYTES) ? -1 : fork();
	bool right;
	void *buf;

	if (!pid)
		_exit(raise(SIGSTOP) ||
		      fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, CHANGE_BYTES));
	if (pid < 0 || waitpid(pid, NULL, WUNTRACED) != pid)
		return false;
	buf = mmap(NULL, CHANGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	right = use(buf, CHANGE_BYTES);
	return !kill(pid, SIGCONT) && waitpid(pid, &status, 0) == pid && !status && right &&
	       use(buf, CHANGE_BYTES);
}

/* The second use writes while the child still shares the pages. */
static inline bool by_fork(use_fn use)
{
	void *buf = change_map(NULL);
	bool right = use(buf, CHANGE_BYTES);
	pid_t pid = fork();

	if (!pid)
		_exit(pause());
	right = right && pid > 0 && use(buf, CHANGE_BYTES);
	if (pid > 0 && !kill(pid, SIGKILL))
		waitpid(pid, NULL, 0);
	return right;
}

static const struct {
	const char *name;
	bool (*run)(use_fn use);
} changes[] = {
	{ "munmap", by_system_call },
	{ "MAP_FIXED", by_map_fixed },
	{ "mremap", by_mremap },
	{ "brk", by_brk },
	{ "MADV_DONTNEED", by_madvise },
	{ "hole", by_another_process },
	{ "fork", by_fork },
};

/* Sizes on both sides of where allocators map and purge. */
static inline bool by_allocator(use_fn use, int rounds)
{
	bool right = true;

	for (int i = 0; i < rounds && right; i++) {
		size_t len = (size_t)5000 << i % 3 * 3;
		void *buf = malloc(len);

		right = buf && use(buf, len);
		free(buf);
	}
	return right;
}

#endif /* CHANGES_H */
