// SPDX-License-Identifier: GPL-2.0
/* The library's cache of windows. */
#include <pthread.h>

#include "helpers.h"

SUITE(attach_cache, DO(self->peer, share_new, 4 * MIB, 1, RW))

static char *attach(uint64_t offset, size_t len, unsigned int flags)
{
	char *window = xrma_attach(ctx, &board->key, offset, len, flags);

	must(window && !differs_at(window, len, 1, offset));
	return window;
}

static void warm_up(void)
{
	ctx = xrma_open(NULL);
	must(!xrma_detach(ctx, attach(0, MIB, RW)));
}

static long hit(void)
{
	return xrma_detach(ctx, attach(PAGE + 3, 100, RW));
}

static long miss(void)
{
	return xrma_detach(ctx, attach(2 * MIB, 100, RW));
}

TEST_F(attach_cache, hit_makes_no_system_call)
{
	EXPECT_EQ(0, count_system_calls(warm_up, hit));
	EXPECT_LT(0, count_system_calls(warm_up, miss));
}

TEST_F(attach_cache, counts_holders)
{
	char *first = attach(0, MIB, RW), *second = attach(PAGE, PAGE, RW);

	EXPECT_EQ(first + PAGE, second);
	ASSERT_OK(xrma_attach_cache_limit(0));
	ASSERT_OK(xrma_detach(ctx, first));
	EXPECT_EQ(0, differs_at(second, PAGE, 1, PAGE));
	ASSERT_OK(xrma_detach(ctx, second));
	EXPECT_EQ(0, objects("windows"));

	ASSERT_OK(xrma_attach_cache_limit(1));
	first = attach(0, MIB, RW);
	ASSERT_OK(xrma_detach(ctx, first));
	EXPECT_FAILS(EINVAL, xrma_detach(ctx, first));
	EXPECT_EQ(1, objects("windows"));
}

TEST_F(attach_cache, merges_idle_windows_and_moves_no_held_one)
{
	char *held = attach(2 * MIB, MIB, RW);
	long attaches;

	xrma_detach(ctx, attach(0, 64 * KIB, RW));
	xrma_detach(ctx, attach(128 * KIB, 64 * KIB, RW));
	xrma_detach(ctx, attach(64 * KIB, 64 * KIB, RW));
	EXPECT_EQ(2, objects("windows"));
	attaches = counter("attaches");
	xrma_detach(ctx, attach(0, 192 * KIB, RW));
	EXPECT_EQ(attaches, counter("attaches"));

	xrma_detach(ctx, attach(0, 4 * MIB, RW));
	EXPECT_EQ(0, differs_at(held, MIB, 1, 2 * MIB));
	EXPECT_EQ(2, objects("windows"));
	ASSERT_OK(xrma_detach(ctx, held));
	EXPECT_EQ(1, objects("windows"));
}

TEST_F(attach_cache, is_bounded_across_peers)
{
	ASSERT_OK(xrma_attach_cache_limit(3));
	for (int i = 0; i < 6; i++) {
		DO(actor_start(), share_new, PAGE, 1, RW);
		xrma_detach(ctx, attach(0, PAGE, RW));
	}
	EXPECT_EQ(3, objects("windows"));
}

TEST_F(attach_cache, compares_the_whole_key_and_the_rights)
{
	char *window = attach(0, PAGE, RW);
	struct xrma_key key = board->key;

	key.secret[15] ^= 1;
	EXPECT_NONE(EKEYREJECTED, xrma_attach(ctx, &key, 0, PAGE, RW));
	EXPECT_EQ(-SIGSEGV, poke(attach(0, PAGE, XRMA_READ), 0));
	EXPECT_NE(window, attach(0, PAGE, RW | XRMA_ATTACH_UNCACHED));
}

TEST_F(attach_cache, misses_after_a_revoke_or_an_exit)
{
	struct xrma_key first = board->key;
	long attaches;

	xrma_detach(ctx, attach(0, PAGE, RW));
	DO(self->peer, share_new, PAGE, 1, RW | XRMA_EXPORT_LINGER);
	xrma_detach(ctx, attach(0, PAGE, RW));
	board->keys[0] = first;
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->keys[0]));
	EXPECT_NONE(EKEYREVOKED, xrma_attach(ctx, &first, 0, PAGE, RW));

	attaches = counter("attaches");
	xrma_detach(ctx, attach(0, PAGE, RW));
	EXPECT_EQ(attaches, counter("attaches"));
	actor_kill(self->peer);
	EXPECT_EQ(NULL, xrma_attach(ctx, &board->key, 0, PAGE, RW));
	EXPECT_TRUE(objects_reach("windows", 0));
}

TEST_F(attach_cache, misses_after_fork)
{
	long attaches;

	attach(0, MIB, RW);
	attaches = counter("attaches");
	DO(actor_start(), attach, 0, MIB, RW);
	EXPECT_EQ(attaches + 1, counter("attaches"));
}

static void *attach_at_random(void *arg)
{
	unsigned int seed = (long)arg;

	for (int i = 0; i < 300; i++) {
		uint64_t offset = rand_r(&seed) % (3 * MIB);
		size_t len = 1 + rand_r(&seed) % (32 * KIB);
		char *window = attach(offset, len, RW);

		must(!differs_at(window, len, 1, offset) && !xrma_detach(ctx, window));
	}
	return NULL;
}

TEST_F(attach_cache, serves_threads)
{
	pthread_t threads[4];

	ASSERT_OK(xrma_attach_cache_limit(8));
	for (long i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, attach_at_random, (void *)i));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	EXPECT_GE(8, objects("windows"));
}

TEST_HARNESS_MAIN
