// SPDX-License-Identifier: GPL-2.0
/* Every atomic on a word is atomic against every other, whatever path each takes. */
#include <pthread.h>

#include "adapter.h"
#include "rogue.h"

SUITE(atomics, must(!shell("chmod a+rw /dev/infiniband/*")))

#define ADDS (30 + scaled(120))
#define ATOMIC_RIGHTS (XRMA_WIRE_MAY_READ | XRMA_WIRE_MAY_WRITE | XRMA_WIRE_MAY_ATOMIC)

/* The owner's own instructions leave no moment at which another agent's update is safe. */
static long add_until_told(long *word)
{
	long adds = 0;

	for (; !__atomic_load_n(&board->words[0], __ATOMIC_RELAXED); adds++) {
		__atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
		__atomic_store_n(&board->words[1], 1, __ATOMIC_RELAXED);
	}
	return adds;
}

static void add_by_compare_swap(struct xrma_ep *own, size_t size)
{
	uint64_t seen = 0, expected;

	do {
		expected = seen;
		must(!xrma_compare_swap(own, &board->key, 0, size, expected, expected + 1, &seen));
	} while (seen != expected);
}

/* Each kind of worker adds ADDS to the word in its own way. */
static void *add_remotely(void *arg)
{
	long kind = (long)arg;
	int flags = kind == 3 ? 0 : XRMA_OPT_PRIVATE | XRMA_OPT_ZCOPY;
	struct xrma_ep *own = xrma_connect(ctx, address(), board->port,
					   XRMA_OPTIONS(.flags = flags));
	size_t size = kind % 2 ? 4 : 8;
	uint64_t taken;

	must(own);
	for (int i = 0; i < ADDS; i++) {
		if (kind == 2) {
			/* Whatever a swap takes out is put back, with one more. */
			must(!xrma_swap(own, &board->key, 0, size, 0, &taken));
			must(!xrma_fetch_add(own, &board->key, 0, size, taken + 1, NULL));
		} else if (kind == 4) {
			add_by_compare_swap(own, size);
		} else {
			must(!xrma_fetch_add(own, &board->key, 0, size, 1, NULL));
		}
	}
	return NULL;
}

static void add_in_every_way(long kinds)
{
	pthread_t threads[5];

	for (long i = 0; i < kinds; i++)
		must(!pthread_create(&threads[i], NULL, add_remotely, (void *)i));
	for (long i = 0; i < kinds; i++)
		pthread_join(threads[i], NULL);
}

static long load_word(long *word)
{
	return *word;
}

TEST_F(atomics, all_kinds_agree_at_any_limit_of_mrs)
{
	static const char * const limits[] = { "65536", "2", "0" };
	long emulated = counter("emulated_bytes");

	ASSERT_EQ(0, DO(self->peer, start_listening));
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		long *word = (long *)DO(self->peer, map_small, PAGE);

		set("user_max_mrs", limits[i]);
		ASSERT_EQ(0, DO(self->peer, share, word, PAGE, RW));
		add_in_every_way(5);
		EXPECT_EQ(5 * ADDS, DO(self->peer, load_word, word));
	}
	EXPECT_EQ(emulated, counter("emulated_bytes"));
}

TEST_F(atomics, agree_with_the_owners_instructions)
{
	long *word = (long *)DO(self->peer, map_small, PAGE), adds;

	ASSERT_EQ(0, DO(self->peer, start_listening));
	ASSERT_EQ(0, DO(self->peer, share, word, PAGE, RW));
	BEGIN(self->peer, add_until_told, word);
	while (!__atomic_load_n(&board->words[1], __ATOMIC_RELAXED))
		usleep(1000);
	add_in_every_way(2);
	board->words[0] = 1;
	adds = actor_result(self->peer);
	EXPECT_EQ(2 * ADDS + adds, DO(self->peer, load_word, word));
}

/*
 * A device's atomic is a read and then a write. The rogue, which like the first release has no
 * XRMA_WIRE_FEATURE_CPU_ATOMICS, stands in for that device, and stops between the two.
 */
static long device_reads(void)
{
	must(!rogue_connect() && !rogue_resolve(0, 8, ATOMIC_RIGHTS));
	/* A device without atomics is refused, and so leaves all of them to the CPU. */
	if (!((struct xrma_wire_grant *)in.body)->nr)
		return 0;
	must(verbs_do(rogue, IBV_WR_RDMA_READ, 8, held.iova, held.rkey));
	board->words[2] = *(long *)rogue->tx;
	return 1;
}

static long device_writes(void)
{
	*(long *)rogue->tx = board->words[2] + 1;
	return verbs_do(rogue, IBV_WR_RDMA_WRITE, 8, held.iova, held.rkey);
}

static long device_returns(void)
{
	must(!hear(XRMA_WIRE_RECALL));
	return say(XRMA_WIRE_RETURN, in.body, sizeof(struct xrma_wire_recall));
}

static long connect_and_add(int flags)
{
	board->options = *XRMA_OPTIONS(.flags = flags);
	must(!join_port());
	return xrma_fetch_add(ep, &board->key, 0, 8, 100, NULL) ? -errno : 0;
}

/* Returns once a lease has been recalled, or @actor has finished without waiting for one. */
static void await_recall(struct actor *actor, long recalls)
{
	while (counter("recalls") == recalls && actor_busy(actor, 10))
		;
}

TEST_F(atomics, cpu_waits_for_an_older_peers_device)
{
	set("recall_timeout_ms", "60000");
	ASSERT_EQ(0, start_listening());
	for (int remote = 0; remote < 2; remote++) {
		struct actor *device = actor_start(), *cpu = actor_start();
		long *word = map_small(PAGE), recalls = counter("recalls");

		ASSERT_EQ(0, share(word, PAGE, RW));
		ASSERT_EQ(adapter()->atomics, DO(device, device_reads));
		BEGIN(cpu, connect_and_add, remote ? XRMA_OPT_RDMA : 0);
		if (adapter()->atomics) {
			await_recall(cpu, recalls);
			ASSERT_EQ(1, DO(device, device_writes));
			ASSERT_EQ(1, *word);
			ASSERT_EQ(1, DO(device, device_returns));
		}
		EXPECT_EQ(0, actor_result(cpu));
		EXPECT_EQ(100 + adapter()->atomics, *word);
	}
}

static long second_device_reads(void)
{
	setenv("XRMA_TEST_ADDR", "10.78.1.1", 1);
	return device_reads();
}

TEST_F(atomics, devices_of_older_peers_take_turns)
{
	long *word = map_small(PAGE), recalls = counter("recalls");
	struct actor *second = actor_start();

	set("recall_timeout_ms", "60000");
	add_device(1);
	ASSERT_EQ(0, shell("chmod a+rw /dev/infiniband/*"));
	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, share(word, PAGE, RW));
	ASSERT_EQ(adapter()->atomics, DO(self->peer, device_reads));
	BEGIN(second, second_device_reads);
	if (!adapter()->atomics) {
		EXPECT_EQ(0, actor_result(second));
		return;
	}
	await_recall(second, recalls);
	ASSERT_TRUE(actor_busy(second, 0));
	ASSERT_EQ(1, DO(self->peer, device_writes));
	ASSERT_EQ(1, DO(self->peer, device_returns));
	ASSERT_EQ(1, actor_result(second));
	ASSERT_EQ(1, DO(second, device_writes));
	EXPECT_EQ(2, *word);
	EXPECT_EQ(1, device_counter("xt1", "mr_registrations"));
}

TEST_HARNESS_MAIN
