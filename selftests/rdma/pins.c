// SPDX-License-Identifier: GPL-2.0
/* Which events end pins and leases, and which ones the cache keeps. numa.c has migration. */
#include "adapter.h"
#include "leased.h"

SUITE(pins, { quiet_memory(); pair_with(self->peer, RDMA); })

static int child_pipe[2];

/* The child checks, when told to, that it still has what was there at the fork. */
static long fork_witness(char *buf)
{
	char byte;

	must(!pipe(child_pipe));
	if (!fork())
		_exit(read(child_pipe[0], &byte, 1) != 1 || differs(buf, LEN, 1));
	return 0;
}

static long ask_witness(void)
{
	int status;

	must(write(child_pipe[1], "", 1) == 1 && wait(&status) > 0);
	return status;
}

TEST_F(pins, fork_recalls_nothing)
{
	void *(*maps[])(size_t) = { map_small, map_huge, map_hugetlb };

	set_file(HUGETLB_POOL, "2");
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		char *theirs = lease_new(self->peer, maps[i], XRMA_OP_PREFETCH_PUT);
		long recalls = counter("recalls"), mrs = counter("mr_registrations");

		DO(self->peer, fork_witness, theirs);
		EXPECT_TRUE(kept_if_pins_last(recalls)) TH_LOG("kind %zu", i);
		EXPECT_TRUE(coherent(self->peer, theirs, 2));
		EXPECT_EQ(0, DO(self->peer, ask_witness));
		/* On iWARP, the target of a get has an MR too. */
		if (!iwarp() && has_feature(XRMA_FEATURE_LASTING_PINS))
			EXPECT_EQ(mrs, counter("mr_registrations"));
	}
}

/* Pages that were never written, or are a file's, are replaced by the first store. */
TEST_F(pins, read_lease_follows_a_store_after_fork)
{
	char *ours = map_small(PAGE);

	for (int file = 0; file < 2; file++) {
		char *theirs = (char *)(file ? DO(self->peer, map_file, LEN, MAP_PRIVATE) :
					       DO(self->peer, map_small, LEN));

		ASSERT_EQ(0, DO(self->peer, share, theirs, LEN, XRMA_READ));
		ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, XRMA_F_ZCOPY));
		DO(self->peer, fork_witness, theirs);
		DO(self->peer, fill, theirs, PAGE, 2);
		ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, XRMA_F_ZCOPY));
		EXPECT_EQ(0, differs(ours, PAGE, 2));
		DO(self->peer, ask_witness);
	}
}

/* An mremap of hugetlb memory is decided at its end, as a fork of it is. */
TEST_F(pins, move_under_the_write_lock_is_a_change)
{
	char *theirs, *elsewhere, *ours = map_small(PAGE);

	set_file(HUGETLB_POOL, "2");
	theirs = lease_new(self->peer, map_hugetlb, XRMA_OP_PREFETCH_PUT);
	elsewhere = (char *)DO(self->peer, map_small, LEN);
	ASSERT_EQ((long)elsewhere, DO(self->peer, sys, SYS_mremap, theirs, LEN, LEN,
				      MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere));
	EXPECT_FAILS(ENXIO, xrma_put(ep, ours, PAGE, &board->key, 0, 0));
	EXPECT_EQ(0, DO(self->peer, differs, elsewhere, LEN, 1));
}

static int watch_fired_by(char *buf, const char *command)
{
	struct xrma_watcher *watcher = xrma_watcher_create(ctx, 1);
	long end = now_ms() + 120000;
	struct xrma_watch watch;

	must(watcher && !xrma_watch(watcher, buf, LEN, 0, &watch));
	while (!xrma_watch_fired(&watch) && now_ms() < end) {
		/* Writeback looks only at dirty pages, and may have cleaned these already. */
		must(!poke(buf, 1) && !shell(command, getpid()));
	}
	return xrma_watch_fired(&watch);
}

static long join_and_lease(void)
{
	return join_port() || run(NULL, XRMA_OP_PREFETCH_GET, map_small(LEN), LEN, 0, 0);
}

/* Here the test is the owner. A watch shows that the kernel did notify. */
TEST_F(pins, writeback_soft_dirty_and_ksm_recall_nothing)
{
	static const char * const commands[] = {
		"sync -f $XRMA_TEST_DISK # %d", "echo 4 >/proc/%d/clear_refs", "sleep 0.1 # %d",
	};

	board->options = *RDMA;
	ASSERT_EQ(0, start_listening());
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		char *buf = i ? map_small(LEN) : map_file(LEN, MAP_SHARED);
		long recalls;

		memset(buf, 1, LEN);
		ASSERT_EQ(0, share(buf, LEN, XRMA_READ));
		ASSERT_EQ(0, DO(self->peer, join_and_lease));
		/* The commands are run by a child, whose fork must not be what fires the watch. */
		ASSERT_EQ(0, madvise(buf, LEN, MADV_DONTFORK));
		recalls = counter("recalls");
		if (i == 2) {
			ASSERT_EQ(0, madvise(buf, LEN, MADV_MERGEABLE));
			set_file("/sys/kernel/mm/ksm/run", "1");
		}
		EXPECT_TRUE(watch_fired_by(buf, commands[i])) TH_LOG("%s", commands[i]);
		EXPECT_TRUE(kept_if_pins_last(recalls)) TH_LOG("%s", commands[i]);
		ASSERT_EQ(0, munmap(buf, LEN));
		EXPECT_LT(recalls, counter("recalls"));
	}
}

static long clear_soft_dirty(void)
{
	return write_file("/proc/self/clear_refs", "4");
}

/* An incremental checkpoint saves the pages that have had a write fault, as a new pin makes. */
TEST_F(pins, put_after_clearing_soft_dirty_pins_again)
{
	char *theirs = lease_new(self->peer, map_small, XRMA_OP_PREFETCH_PUT);
	long recalls = counter("recalls");

	ASSERT_EQ(0, DO(self->peer, clear_soft_dirty));
	EXPECT_LT(recalls, counter("recalls"));
	EXPECT_TRUE(coherent(self->peer, theirs, 2));
}

TEST_F(pins, mprotect_recalls_only_what_it_forbids)
{
	char *theirs = lease_new(self->peer, map_small, XRMA_OP_PREFETCH_PUT);
	char *ours = map_small(PAGE);
	long recalls;

	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, theirs, LEN, PROT_READ));
	EXPECT_FAILS(ENXIO, xrma_put(ep, ours, PAGE, &board->key, 0, 0));
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, XRMA_F_ZCOPY));
	recalls = counter("recalls");
	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, theirs, LEN, PROT_RW));
	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, theirs, LEN, PROT_READ));
	EXPECT_TRUE(kept_if_pins_last(recalls));
	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, theirs, LEN, PROT_NONE));
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, 0, 0));
}

static bool pins_exceed(long pins)
{
	for (long end = now_ms() + 60000; counter("pins") <= pins; usleep(5000))
		if (now_ms() > end)
			return false;
	return true;
}

TEST_F(pins, pinned_export_pins_again_by_itself)
{
	char *theirs = (char *)DO(self->peer, share_new, LEN, 1, RW | XRMA_EXPORT_PIN);
	long pins = counter("pins");

	ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, theirs + PAGE, PAGE, MADV_DONTNEED));
	ASSERT_TRUE(pins_exceed(pins));
	EXPECT_TRUE(objects_reach("pinned_bytes", LEN));

	pins = counter("pins");
	ASSERT_EQ((long)theirs, DO(self->peer, sys, SYS_mmap, theirs, LEN, PROT_RW,
				   PRIVATE | MAP_FIXED, -1));
	ASSERT_TRUE(pins_exceed(pins));
	EXPECT_TRUE(objects_reach("pinned_bytes", LEN));
	EXPECT_TRUE(coherent(self->peer, theirs, 2));
}

/* Where pins do not last, the fork costs each MR once, and not each get. */
TEST_F(pins, pinned_export_stays_whole_after_a_fork)
{
	char *theirs = (char *)DO(self->peer, share_new, LEN, 1, RW | XRMA_EXPORT_PIN);
	char *ours = map_small(PAGE);
	long pins = counter("pins"), resolves;

	DO(self->peer, fork_witness, theirs);
	/* The worker's new pin would replace a read-only one that a get had made meanwhile. */
	if (!has_feature(XRMA_FEATURE_LASTING_PINS))
		ASSERT_TRUE(pins_exceed(pins));
	resolves = counter("resolves");
	for (size_t at = 0; at < LEN; at += 16 * KIB) {
		ASSERT_OK(xrma_get(ep, ours, 8, &board->key, at, XRMA_F_ZCOPY));
		ASSERT_EQ(0, differs_at(ours, 8, 1, at));
	}
	EXPECT_GE(1 + (LEN - 16 * KIB) / (adapter()->mr_pages * PAGE),
		  counter("resolves") - resolves);
	EXPECT_EQ(LEN, pinned_by(self->peer->pid));
	EXPECT_EQ(0, DO(self->peer, ask_witness));
}

/* Nothing tells the module of a new mapping in a hole, so the first access has to. */
TEST_F(pins, pinned_export_is_pinned_whole_after_a_hole)
{
	char *theirs = (char *)DO(self->peer, share_new, LEN, 1, RW | XRMA_EXPORT_PIN);
	char *ours = map_small(PAGE);
	long resolves;

	ASSERT_EQ(0, DO(self->peer, sys, SYS_munmap, theirs, LEN));
	ASSERT_TRUE(objects_reach("pinned_bytes", 0));
	ASSERT_EQ((long)theirs, DO(self->peer, sys, SYS_mmap, theirs, LEN, PROT_RW,
				   PRIVATE | MAP_FIXED, -1));
	DO(self->peer, sys, SYS_madvise, theirs, LEN, MADV_NOHUGEPAGE);
	resolves = counter("resolves");
	for (size_t at = 0; at < LEN; at += 64 * KIB)
		ASSERT_OK(xrma_get(ep, ours, 8, &board->key, at, XRMA_F_ZCOPY));
	/* There is one for each MR that the gets have reached. */
	EXPECT_EQ(1 + (LEN - 64 * KIB) / (adapter()->mr_pages * PAGE),
		  counter("resolves") - resolves);
	EXPECT_EQ(LEN, pinned_by(self->peer->pid));
}

TEST_F(pins, few_scattered_words_fit_in_a_small_cache)
{
	char *ours = map_small(PAGE);
	long resolves = 0;

	set("cache_max_bytes", "4M");
	DO(self->peer, share_new, 16 * MIB, 1, RW);
	for (int round = 0; round < 4; round++) {
		if (round == 1)
			resolves = counter("resolves");
		for (size_t at = 0; at < 16 * MIB; at += 2 * MIB) {
			ASSERT_OK(xrma_get(ep, ours, 8, &board->key, at, XRMA_F_ZCOPY));
			ASSERT_EQ(0, differs_at(ours, 8, 1, at));
		}
	}
	EXPECT_EQ(resolves, counter("resolves"));
}

/* The cache turns over 16 times, which would cost the word as many resolves if it were idle. */
TEST_F(pins, lease_in_use_outlasts_idle_ones)
{
	char *ours = map_small(PAGE);
	long misses = 0;

	set("cache_max_entries", "8");
	set("pin_around_bytes", "0");
	DO(self->peer, share_new, 260 * PAGE, 1, RW);
	for (size_t cold = 1; cold <= 128; cold++) {
		long resolves = counter("resolves");

		ASSERT_OK(xrma_get(ep, ours, 8, &board->key, 0, XRMA_F_ZCOPY));
		misses += counter("resolves") - resolves;
		ASSERT_OK(xrma_get(ep, ours, 8, &board->key, 2 * cold * PAGE, XRMA_F_ZCOPY));
	}
	EXPECT_GE(6, misses);
}

#define CGROUP "/sys/fs/cgroup/xrma-pins"

static long pin_in_cgroup(long n)
{
	char *buf;

	must(!shell("echo %d >" CGROUP "%ld/cgroup.procs", getpid(), n));
	buf = map_small(64 * KIB);
	must(!join_port() && !xrma_get(ep, buf, 64 * KIB, &board->key, 0, XRMA_F_ZCOPY));
	return 0;
}

TEST_F(pins, pressure_in_a_cgroup_shrinks_that_cgroup_alone)
{
	struct actor *actors[] = { actor_start(), actor_start() };

	ASSERT_EQ(0, write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	defer("rmdir " CGROUP "0 " CGROUP "1");
	ASSERT_EQ(0, shell("mkdir " CGROUP "0 " CGROUP "1"));
	DO(self->peer, share_new, 64 * KIB, 1, RW);
	for (int i = 0; i < 2; i++)
		DO(actors[i], pin_in_cgroup, i);
	ASSERT_EQ(3 * 64 * KIB, objects("pinned_bytes"));

	/* This asks for more than there is, and so fails once it has tried everything. */
	write_file(CGROUP "0/memory.reclaim", "1G");
	EXPECT_TRUE(objects_reach("pinned_bytes", 2 * 64 * KIB));
	EXPECT_EQ(0, pinned_by(actors[0]->pid));
	EXPECT_EQ(64 * KIB, pinned_by(actors[1]->pid));
}

TEST_HARNESS_MAIN
