// SPDX-License-Identifier: GPL-2.0
/* libxrma-verbs. The two files beside this one repeat its tests with other allocators. */
#include <linux/capability.h>
#include <malloc.h>
#include <pthread.h>
#include <xrma_verbs.h>

#include "user/bench/changes.h"
#include "user/bench/loop.h"
#include "helpers.h"

static struct xrma_mr_cache *cache;
static struct ibv_pd *pd;
static __thread struct loop loop;
static unsigned int rights;

/* Freed memory goes back to the kernel at once, and its addresses are soon used again. */
const char *malloc_conf = "dirty_decay_ms:0,muzzy_decay_ms:0,tcache:false";

const char *__asan_default_options(void)
{
	return "quarantine_size_mb=0:thread_local_quarantine_size_kb=0:detect_leaks=0";
}

static void open_cache(uint32_t entries, uint64_t bytes)
{
	must(!xrma_mr_cache_destroy(cache));
	cache = xrma_mr_cache_create(&(struct xrma_mr_cache_options) {
		sizeof(struct xrma_mr_cache_options), entries, bytes });
	must(cache);
}

FIXTURE(mr_cache) {};

FIXTURE_SETUP(mr_cache)
{
	test_begin();
	quiet_memory();
	mallopt(M_MMAP_THRESHOLD, 128 * KIB);
	pd = loop_domain();
	must(pd && loop_open(&loop, pd));
	open_cache(0, 0);
}

FIXTURE_TEARDOWN(mr_cache)
{
	EXPECT_EQ(0, xrma_mr_cache_destroy(cache));
	EXPECT_TRUE(test_end());
}

static struct xrma_mr_cache_stats stats(void)
{
	struct xrma_mr_cache_stats now;

	must(!xrma_mr_cache_get_stats(cache, &now, sizeof(now)));
	return now;
}

static bool use(void *buf, size_t len)
{
	struct ibv_mr *mr;
	bool right;

	loop_stamp(&loop, buf, len);
	mr = xrma_mr_get(cache, pd, buf, len, rights);
	right = mr && loop_carries(&loop, buf, len, rights ? mr->rkey : mr->lkey, rights);
	return mr && !xrma_mr_put(cache, mr) && right;
}

TEST_F(mr_cache, is_right_under_the_allocator)
{
	EXPECT_TRUE(by_allocator(use, 18));
	EXPECT_LE(6, stats().invalidations);
}

static void *allocate_send_and_free(void *arg)
{
	return (void *)(long)(loop_open(&loop, pd) && by_allocator(use, 9));
}

TEST_F(mr_cache, is_right_for_eight_threads)
{
	pthread_t threads[8];
	void *right;

	for (int i = 0; i < 8; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, allocate_send_and_free, NULL));
	for (int i = 0; i < 8; i++)
		EXPECT_TRUE(!pthread_join(threads[i], &right) && right);
	EXPECT_LE(8, stats().invalidations);
}

#ifndef OTHER_ALLOCATOR

TEST_F(mr_cache, is_right_after_every_kind_of_change)
{
	for (rights = 0; rights <= LOOP_ACCESS; rights += LOOP_ACCESS) {
		for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
			EXPECT_TRUE(changes[i].run(use))
				TH_LOG("%s", changes[i].name);
		}
	}
}

static char *cached;

static void warm_up_in_a_child(void)
{
	must(!xrma_mr_get(cache, pd, board, 1, 0) && errno == EBADFD);
	must(!xrma_mr_cache_destroy(cache));
	cache = xrma_mr_cache_create(NULL);
	pd = loop_domain();
	cached = map_small(MIB);
	fill(cached, MIB, 1);
	must(!xrma_mr_put(cache, xrma_mr_get(cache, pd, cached, MIB, 0)));
}

static long hit(void)
{
	return xrma_mr_put(cache, xrma_mr_get(cache, pd, cached + 5000, 100, 0));
}

TEST_F(mr_cache, child_needs_its_own_and_a_hit_makes_no_system_call)
{
	EXPECT_EQ(0, count_system_calls(warm_up_in_a_child, hit));
	EXPECT_TRUE(use(board->bytes, 100));
}

TEST_F(mr_cache, stale_entry_lives_until_its_put_and_an_idle_one_until_the_next_call)
{
	char *busy = map_small(64 * KIB), *idle = map_small(64 * KIB);
	long base = pinned_by(getpid());
	struct ibv_mr *old;

	fill(busy, 64 * KIB, 1);
	old = xrma_mr_get(cache, pd, busy, 64 * KIB, 0);
	ASSERT_TRUE(use(idle, 64 * KIB));
	remap(busy, 64 * KIB, 2);
	munmap(idle, 64 * KIB);
	EXPECT_EQ(base + 128 * KIB, pinned_by(getpid()));
	EXPECT_EQ(1, stats().entries);
	EXPECT_EQ(base + 64 * KIB, pinned_by(getpid()));

	EXPECT_FALSE(loop_carries(&loop, busy, 64 * KIB, old->lkey, false));
	EXPECT_EQ(0, differs(loop.received->addr, 64 * KIB, 1));
	EXPECT_TRUE(use(busy, 64 * KIB));
	EXPECT_FAILS(EBUSY, xrma_mr_cache_destroy(cache));
	EXPECT_EQ(0, xrma_mr_put(cache, old));
	EXPECT_EQ(base, pinned_by(getpid()));
	EXPECT_FAILS(EINVAL, xrma_mr_put(cache, old));
}

TEST_F(mr_cache, merges_local_ones_and_gives_an_rkey_no_more_than_was_asked)
{
	char *buf = map_small(16 * PAGE);
	struct ibv_mr *mr;

	fill(buf, 16 * PAGE, 1);
	for (int i = 0; i < 16; i++)
		ASSERT_TRUE(use(buf + i * PAGE, PAGE));
	EXPECT_EQ(1, stats().entries);
	EXPECT_TRUE(use(buf, 16 * PAGE));
	EXPECT_EQ(1, stats().hits);

	rights = LOOP_ACCESS;
	ASSERT_TRUE(use(buf, 100));
	mr = xrma_mr_get(cache, pd, buf + 100, 100, rights);
	EXPECT_TRUE(mr->addr == buf + 100 && mr->length == 100);
	EXPECT_EQ(0, xrma_mr_put(cache, mr));
}

TEST_F(mr_cache, keeps_domains_apart)
{
	struct ibv_pd *other = ibv_alloc_pd(pd->context);
	struct ibv_mr *mr;

	ASSERT_TRUE(use(board->bytes, 100));
	mr = xrma_mr_get(cache, other, board->bytes, 100, 0);
	EXPECT_EQ(other, mr->pd);
	EXPECT_EQ(0, xrma_mr_put(cache, mr) || xrma_mr_cache_flush(cache, other));
	EXPECT_EQ(0, ibv_dealloc_pd(other));
	EXPECT_EQ(1, stats().entries);
	EXPECT_NONE(EINVAL, xrma_mr_get(cache, pd, board, 0, 0));
	EXPECT_NONE(EFAULT, xrma_mr_get(cache, pd, NULL, 1, 0));
	EXPECT_NE(NULL, strstr(xrma_mr_error(), "cannot register"));
}

static bool use_many(int nr)
{
	while (nr--)
		if (!use(map_small(64 * KIB), 64 * KIB))
			return false;
	return true;
}

TEST_F(mr_cache, evicts_at_its_limits_and_when_registering_fails)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[2];
	rlim_t limit;

	open_cache(3, 0);
	EXPECT_TRUE(use_many(5));
	EXPECT_EQ(3, stats().entries);
	open_cache(0, 128 * KIB);
	EXPECT_TRUE(use_many(5));
	EXPECT_EQ(128 * KIB, stats().bytes);

	open_cache(0, 0);
	/* A device serves only the credentials that opened it. */
	must(!syscall(SYS_capget, &header, caps));
	caps[0].effective &= ~(1 << CAP_IPC_LOCK);
	must(!syscall(SYS_capset, &header, caps) && (pd = loop_domain()) && loop_open(&loop, pd));
	limit = pinned_by(getpid()) + 128 * KIB;
	must(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit) { limit, 8 * MIB }));
	EXPECT_TRUE(use_many(5));
	EXPECT_EQ(3, stats().evictions);
	EXPECT_NONE(ENOMEM, xrma_mr_get(cache, pd, map_small(MIB), MIB, 0));
	EXPECT_NE(NULL, strstr(xrma_mr_error(), "ulimit"));
}

#endif

TEST_HARNESS_MAIN
