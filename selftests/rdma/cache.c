// SPDX-License-Identifier: GPL-2.0
/* The registration cache, and the paths that are taken when it cannot serve. */
#include <pthread.h>

#include "adapter.h"

#define RDMA XRMA_OPTIONS(.flags = XRMA_OPT_RDMA)

SUITE(cache, { quiet_memory(); pair_with(self->peer, RDMA); })

TEST_F(cache, warm_puts_touch_nothing_but_the_wire)
{
	static const char * const still[] = {
		"pins", "dma_maps", "mr_registrations", "cache_misses", "resolves", "recalls",
		"control_messages",
	};
	char *theirs = (char *)DO(self->peer, share_new, 8 * KIB, 0, RW),
		       *ours = map_small(8 * KIB);
	long before[ARRAY_SIZE(still)], hits, puts = scaled(1000);

	fill(ours, 8 * KIB, 0);
	ASSERT_OK(xrma_put(ep, ours, 8 * KIB, &board->key, 0, 0));
	for (size_t i = 0; i < ARRAY_SIZE(still); i++)
		before[i] = counter(still[i]);
	hits = counter("cache_hits");
	for (int i = 1; i <= puts; i++) {
		fill(ours, 8 * KIB, i);
		ASSERT_OK(xrma_put(ep, ours, 8 * KIB, &board->key, 0, 0));
	}
	/* On iWARP, a put is followed by a round trip that shows its arrival. */
	for (size_t i = 0; i < ARRAY_SIZE(still) - iwarp(); i++) {
		long after = counter(still[i]);

		EXPECT_EQ(before[i], after) TH_LOG("%s", still[i]);
	}
	EXPECT_EQ(puts, counter("cache_hits") - hits);
	EXPECT_EQ(0, DO(self->peer, differs, theirs, 8 * KIB, puts));
}

TEST_F(cache, remap_on_either_side_costs_one_miss)
{
	const size_t len = 256 * KIB;
	char *theirs = (char *)DO(self->peer, share_new, len, 0, RW), *ours = map_small(len);

	ASSERT_OK(xrma_put(ep, ours, len, &board->key, 0, 0));
	for (int round = 1; round < 20; round += 2) {
		long misses = counter("cache_misses");

		remap(ours, len, round);
		ASSERT_OK(xrma_put(ep, ours, len, &board->key, 0, 0));
		EXPECT_EQ(0, DO(self->peer, differs, theirs, len, round));
		EXPECT_EQ(misses + 1, counter("cache_misses"));

		DO(self->peer, remap, theirs, len, round + 1);
		ASSERT_OK(xrma_put(ep, ours, len, &board->key, 0, 0));
		EXPECT_EQ(0, DO(self->peer, differs, theirs, len, round));
		EXPECT_EQ(misses + 2, counter("cache_misses"));
	}
	DO(self->peer, remap, theirs, len, 50);
	ASSERT_OK(xrma_get(ep, ours, len, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, len, 50));
}

TEST_F(cache, follows_the_heap_down_and_up)
{
	char *top;

	DO(self->peer, share_new, MIB, 1, RW);
	sbrk(-(intptr_t)sbrk(0) & (PAGE - 1));
	top = sbrk(MIB);
	for (int round = 0; round < 5; round++) {
		ASSERT_OK(xrma_get(ep, top, MIB, &board->key, 0, 0));
		EXPECT_EQ(0, differs(top, MIB, 1));
		ASSERT_EQ((long)top, syscall(SYS_brk, top));
		ASSERT_EQ((long)top + MIB, syscall(SYS_brk, top + MIB));
		EXPECT_EQ(0, top[PAGE]);
	}
}

TEST_F(cache, tail_is_discarded_while_the_head_is_in_flight)
{
	char *theirs = (char *)DO(self->peer, share_new, 2 * MIB, 0, RW),
		       *ours = map_small(2 * MIB);
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	const size_t head = 2 * MIB - 64 * KIB;
	int overlaps = 0, ended;
	struct xrma_cqe cqe;

	/* A round counts only if the head was still in flight when its tail had been discarded. */
	for (int round = 1; overlaps < 2; round++) {
		ASSERT_GT(100, round);
		fill(ours, 2 * MIB, round);
		ASSERT_OK(run(NULL, XRMA_OP_PREFETCH_PUT, ours, 2 * MIB, 0, 0));
		xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, ours, head, &board->key, 0);
		ASSERT_EQ(1, xrma_submit(queue));
		ASSERT_EQ(0, madvise(ours + head, 64 * KIB, MADV_DONTNEED));
		ended = xrma_reap(queue, &cqe, 1);
		overlaps += !ended;
		ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, theirs + head, 64 * KIB,
				MADV_DONTNEED));
		fill(ours + head, 64 * KIB, 9);
		ASSERT_OK(xrma_put(ep, ours + head, 64 * KIB, &board->key, head, 0));
		ASSERT_TRUE(ended || xrma_wait(queue, &cqe, 1, 1, -1, 0) == 1);
		EXPECT_EQ(0, cqe.status);
		EXPECT_EQ(0, DO(self->peer, differs, theirs, head, round));
		EXPECT_EQ(0, DO(self->peer, differs, theirs + head, 64 * KIB, 9));
	}
}

TEST_F(cache, half_a_page_then_fork)
{
	char *theirs = (char *)DO(self->peer, share_new, PAGE, 1, RW), *ours = map_small(PAGE);
	int go[2], status;

	fill(ours, PAGE, 2);
	ASSERT_OK(xrma_get(ep, ours, PAGE / 2, &board->key, 0, 0));
	ASSERT_EQ(0, pipe(go));
	if (!fork())
		_exit(read(go[0], &status, 1) != 1 || differs(ours, PAGE / 2, 1) ||
		      differs_at(ours + PAGE / 2, PAGE / 2, 2, PAGE / 2) || fill(ours, PAGE, 7));

	fill(ours, PAGE, 3);
	ASSERT_OK(xrma_put(ep, ours, PAGE / 2, &board->key, 0, 0));
	EXPECT_EQ(0, DO(self->peer, differs, theirs, PAGE / 2, 3));
	DO(self->peer, fill, theirs, PAGE, 4);
	ASSERT_OK(xrma_get(ep, ours, PAGE / 2, &board->key, 0, 0));
	ASSERT_EQ(1, write(go[1], "", 1));
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	EXPECT_EQ(0, differs(ours, PAGE / 2, 4));
}

/* The zero page is pinned first, and must not be what is sent after a store. */
TEST_F(cache, follows_a_first_write)
{
	char *theirs = (char *)DO(self->peer, map_small, PAGE), *ours = map_small(2 * PAGE);

	ASSERT_EQ(0, DO(self->peer, share, theirs, PAGE, RW));
	ASSERT_OK(xrma_get(ep, ours + PAGE, PAGE, &board->key, 0, 0));
	DO(self->peer, fill, theirs, PAGE, 1);
	ASSERT_OK(xrma_get(ep, ours + PAGE, PAGE, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours + PAGE, PAGE, 1));
	ASSERT_OK(xrma_put(ep, ours, PAGE, &board->key, 0, 0));
	fill(ours, PAGE, 2);
	ASSERT_OK(xrma_put(ep, ours, PAGE, &board->key, 0, 0));
	EXPECT_EQ(0, DO(self->peer, differs, theirs, PAGE, 2));
}

TEST_F(cache, odd_ranges_cross_huge_pages)
{
	void *(*maps[])(size_t) = { map_huge, map_hugetlb };
	const size_t at = MIB + 13, len = 4 * MIB + 5;
	struct xrma_ep_info info;

	set_file(HUGETLB_POOL, "6");
	for (int i = 0; i < 2; i++) {
		char *theirs = (char *)DO(self->peer, maps[i], 6 * MIB), *ours = maps[i](6 * MIB);
		long mrs = counter("mr_registrations");

		DO(self->peer, fill, theirs, 6 * MIB, 1);
		ASSERT_EQ(0, DO(self->peer, share, theirs + 7, 6 * MIB - 9, RW));
		fill(ours + 3, len, 2);
		ASSERT_OK(xrma_put(ep, ours + 3, len, &board->key, at - 7, XRMA_F_ZCOPY));
		EXPECT_EQ(0, DO(self->peer, differs, theirs, at, 1));
		EXPECT_EQ(0, DO(self->peer, differs, theirs + at, len, 2));
		EXPECT_EQ(0, DO(self->peer, differs_at, theirs + at + len, 6 * MIB - at - len, 1,
				at + len));

		ASSERT_OK(xrma_ep_get_info(ep, &info, sizeof(info)));
		if (adapter()->huge_pages) {
			EXPECT_EQ(i ? 2 * MIB : huge_size(), info.page_size);
			EXPECT_EQ(1, counter("mr_registrations") - mrs);
		} else {
			EXPECT_EQ(PAGE, info.page_size);
		}
		ASSERT_OK(xrma_get(ep, ours + 1, len, &board->key, at - 7, XRMA_F_ZCOPY));
		EXPECT_EQ(0, differs(ours + 1, len, 2));
	}
}

TEST_F(cache, resolves_ahead_of_a_stream_and_not_of_jumps)
{
	long ahead = counter("resolves_ahead");
	char *ours = map_small(64 * KIB);

	set("pin_around_bytes", "0");
	DO(self->peer, share_new, 2 * MIB, 1, RW);
	for (size_t at = 0; at < 2 * MIB; at += 256 * KIB)
		ASSERT_OK(xrma_get(ep, ours, 64 * KIB, &board->key, at, 0));
	EXPECT_EQ(ahead, counter("resolves_ahead"));

	DO(self->peer, share_new, 2 * MIB, 2, RW);
	ahead = counter("resolves");
	for (size_t at = 0; at < 2 * MIB; at += 64 * KIB) {
		ASSERT_OK(xrma_get(ep, ours, 64 * KIB, &board->key, at, 0));
		EXPECT_EQ(0, differs_at(ours, 64 * KIB, 2, at));
	}
	/* In place of 32 */
	EXPECT_GE(12, counter("resolves") - ahead);
}

TEST_F(cache, merges_neighbours)
{
	char *theirs = (char *)DO(self->peer, share_new, 64 * PAGE, 0, RW),
		       *ours = map_small(64 * PAGE);
	long merges = counter("cache_merges");

	fill(ours, 64 * PAGE, 1);
	for (size_t at = 0; at < 64 * PAGE; at += PAGE)
		ASSERT_OK(xrma_put(ep, ours + at, PAGE, &board->key, at, 0));
	EXPECT_EQ(0, DO(self->peer, differs, theirs, 64 * PAGE, 1));
	EXPECT_LT(merges, counter("cache_merges"));
	/* An entry is not merged while a work request holds it. */
	EXPECT_TRUE(objects_reach("pinned_bytes", 128 * PAGE));
	EXPECT_EQ(2, objects("registrations"));
}

static pid_t getters[8];

/* The first page is the one that the owner is stuck on, and is blank. */
static void *get_together(void *index)
{
	char *buf = map_small(2 * PAGE);

	__atomic_store_n(&getters[(long)index], gettid(), __ATOMIC_RELAXED);
	must(!xrma_get(ep, buf, 2 * PAGE, &board->key, 0, 0));
	must(!differs_at(buf + PAGE, PAGE, 1, PAGE));
	return NULL;
}

static bool sleeps_in_an_ioctl(pid_t thread)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", thread);
	return thread && read_number(path) == SYS_ioctl;
}

/* The owner answers nobody until all the threads wait. */
TEST_F(cache, threads_that_miss_together_resolve_once)
{
	char *theirs = (char *)DO(self->peer, share_new, 2 * PAGE, 1, RW);
	long resolves = counter("resolves");
	pthread_t threads[8];

	ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, theirs, PAGE, MADV_DONTNEED));
	DO(self->peer, stick, theirs, PAGE);
	for (long i = 0; i < 8; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, get_together, (void *)i));
	ASSERT_EQ(1, DO(self->peer, await_fault));
	for (int i = 0; i < 8; i++)
		while (!sleeps_in_an_ioctl(__atomic_load_n(&getters[i], __ATOMIC_RELAXED)))
			usleep(1000);
	DO(self->peer, unstick);
	for (int i = 0; i < 8; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(1, counter("resolves") - resolves);
}

TEST_F(cache, lowering_a_limit_evicts_but_spares_pinned_exports)
{
	char *ours = map_small(4 * MIB);
	struct xrma_key key;

	DO(self->peer, share_new, 4 * MIB, 1, RW);
	ASSERT_OK(run(NULL, XRMA_OP_PREFETCH_GET, ours, 4 * MIB, 0, 0));
	EXPECT_EQ(8 * MIB, objects("pinned_bytes"));
	set("cache_max_entries", "1");
	EXPECT_TRUE(objects_reach("pinned_bytes", 4 * MIB));

	EXPECT_FAILS(EFAULT, xrma_export(ctx, ours, 5 * MIB, RW | XRMA_EXPORT_PIN, &key));
	ASSERT_OK(xrma_export(ctx, ours, 4 * MIB, RW | XRMA_EXPORT_PIN, &key));
	set("cache_max_bytes", "0");
	EXPECT_TRUE(objects_reach("pinned_bytes", 4 * MIB));
	ASSERT_OK(xrma_revoke(ctx, &key));
	EXPECT_TRUE(objects_reach("pinned_bytes", 0));
	ASSERT_OK(xrma_get(ep, ours, 64 * KIB, &board->key, 0, XRMA_F_ZCOPY));
	EXPECT_EQ(0, differs(ours, 64 * KIB, 1));
}

TEST_F(cache, few_mrs_are_reused_and_none_means_a_copy)
{
	char *ours = map_small(8 * MIB);
	struct xrma_cqe cqe;

	set("user_max_mrs", "1");
	DO(self->peer, share_new, 8 * MIB, 1, RW);
	ASSERT_OK(xrma_get(ep, ours, 8 * MIB, &board->key, 0, XRMA_F_ZCOPY));
	EXPECT_EQ(0, differs(ours, 8 * MIB, 1));
	set("user_max_mrs", "0");
	ASSERT_OK(run(&cqe, XRMA_OP_GET, ours + 1, PAGE, 0, 0));
	EXPECT_EQ(XRMA_PATH_EMULATED, cqe.paths);
	EXPECT_EQ(XRMA_CAUSE_MRS | XRMA_CAUSE_REMOTE, cqe.cause);
	EXPECT_EQ(0, differs(ours + 1, PAGE, 1));
}

TEST_F(cache, unpinnable_pages_are_copied_and_counted)
{
	const size_t len = 320 * KIB;
	char *theirs = (char *)DO(self->peer, map_file, len, MAP_SHARED), *ours = map_small(len);
	long emulated = counter("emulated_bytes");
	struct xrma_cqe cqe;
	char *window;

	ASSERT_EQ(0, DO(self->peer, share, theirs, len, RW));
	fill(ours, len, 1);
	ASSERT_OK(run(&cqe, XRMA_OP_PUT, ours, len, 0, 0));
	EXPECT_EQ(XRMA_PATH_EMULATED, cqe.paths);
	EXPECT_EQ(len, counter("emulated_bytes") - emulated);
	EXPECT_EQ(0, DO(self->peer, differs, theirs, len, 1));
	/* They can be pinned for reading. */
	ASSERT_OK(run(&cqe, XRMA_OP_GET, ours, len, 0, 0));
	EXPECT_EQ(XRMA_PATH_ZCOPY, cqe.paths);

	DO(self->peer, share_new, len, 2, RW);
	window = xrma_attach(ctx, &board->key, 0, len, RW);
	theirs = (char *)DO(self->peer, share_new, len, 3, RW);
	ASSERT_OK(run(&cqe, XRMA_OP_PUT, window, len, 0, 0));
	EXPECT_EQ(XRMA_PATH_EMULATED, cqe.paths);
	EXPECT_EQ(0, DO(self->peer, differs, theirs, len, 2));
	ASSERT_OK(run(&cqe, XRMA_OP_PUT, window, 8, 0, 0));
	EXPECT_EQ(XRMA_PATH_EMULATED, cqe.paths);
	DO(self->peer, fill, theirs, len, 4);
	ASSERT_OK(run(&cqe, XRMA_OP_GET, window, len, 0, 0));
	EXPECT_EQ(0, differs(window, len, 4));
	EXPECT_FAILS(EMEDIUMTYPE, xrma_get(ep, window, len, &board->key, 0, XRMA_F_ZCOPY));
	EXPECT_NE(NULL, strstr(xrma_error(), "local side"));
}

static bool strict(void)
{
	return xrma_put(ep, board->bytes, 5000, &board->key, 0, 0) && errno == EMEDIUMTYPE;
}

static void reopen(const struct xrma_open_options *options, unsigned int flags)
{
	xrma_close(ctx);
	ctx = xrma_open(options);
	must(ctx);
	board->options.flags = XRMA_OPT_RDMA | flags;
	must(!join_port());
}

TEST_F(cache, strict_zero_copy_has_five_switches)
{
	char *theirs = (char *)DO(self->peer, map_file, MIB, MAP_SHARED);
	struct xrma_ep_info info;

	DO(self->peer, fill, theirs, MIB, 1);
	ASSERT_EQ(0, DO(self->peer, share, theirs, MIB, RW));
	EXPECT_FAILS(EMEDIUMTYPE, xrma_put(ep, board->bytes, 5000, &board->key, 0, XRMA_F_ZCOPY));
	ASSERT_OK(xrma_ep_get_info(ep, &info, sizeof(info)));
	for (const char * const *word = (const char *[]) {
		"put", "5000 bytes", info.device, "remote side", "cannot be pinned",
		"use anonymous", NULL
	     }; *word; word++) {
		EXPECT_NE(NULL, strstr(xrma_error(), *word)) TH_LOG("%s", xrma_error());
	}

	set("force_zcopy", "Y");
	EXPECT_TRUE(strict());
	set("force_zcopy", "off");
	reopen(NULL, XRMA_OPT_ZCOPY);
	EXPECT_TRUE(strict());
	reopen(&(struct xrma_open_options) { sizeof(struct xrma_open_options), XRMA_CONFIG_ZCOPY },
	       0);
	EXPECT_TRUE(strict());
	setenv("XRMA_FORCE_ZCOPY", "perhaps", 1);
	EXPECT_NONE(EINVAL, xrma_open(NULL));
	setenv("XRMA_FORCE_ZCOPY", " Y\n", 1);
	reopen(NULL, 0);
	EXPECT_TRUE(strict());
	EXPECT_EQ(0, DO(self->peer, differs, theirs, MIB, 1));

	setenv("XRMA_FORCE_ZCOPY", "n", 1);
	reopen(NULL, 0);
	ASSERT_OK(xrma_put(ep, board->bytes, 5000, &board->key, 0, 0));
}

/* Both ends are unprivileged actors, as the test must stay root to clean up. */
static struct actor *client;

static void pair_limited(struct actor *owner)
{
	client = actor_start();
	board->options = *RDMA;
	must(!DO(owner, drop_privileges, 8 * MIB) && !DO(client, drop_privileges, 8 * MIB));
	must(!DO(owner, start_listening) && !DO(client, join_port) && !DO(owner, take_peer));
}

SUITE(memlock, pair_limited(self->peer))

static long transfer(int opcode, void *buf, size_t len, uint64_t offset, unsigned int flags)
{
	struct xrma_cqe cqe;

	run(&cqe, opcode, buf, len, offset, flags);
	snprintf(board->bytes, sizeof(board->bytes), "%s", xrma_error());
	return cqe.status ? cqe.status : cqe.paths;
}

/* The first 32 MiB go in one call, and the rest as buffers of odd sizes. */
static long stream(char *buf, size_t total)
{
	long paths = 0;

	for (size_t at = 0, len = 32 * MIB; at < total && paths >= 0; at += len) {
		len = at ? 300 * KIB + at / 4099 % (3 * MIB) : len;
		len = len < total - at ? len : total - at;
		paths |= transfer(XRMA_OP_PUT, buf + at, len, at, XRMA_F_ZCOPY);
	}
	return paths;
}

TEST_F(memlock, five_scattered_words_stay_leased)
{
	char *ours = (char *)DO(client, map_small, PAGE);
	long resolves = 0;

	quiet_memory();
	DO(self->peer, share_new, 10 * MIB, 1, RW);
	for (int round = 0; round < 4; round++) {
		if (round == 1)
			resolves = counter("resolves");
		for (size_t at = 0; at < 10 * MIB; at += 2 * MIB)
			ASSERT_EQ(XRMA_PATH_ZCOPY, DO(client, transfer, XRMA_OP_GET, ours, 8, at));
	}
	EXPECT_EQ(resolves, counter("resolves"));
}

TEST_F(memlock, much_moves_through_a_small_limit)
{
	const size_t total = scaled(256 * MIB);
	char *theirs = (char *)DO(self->peer, map_small, total);
	char *ours = (char *)DO(client, map_small, total);
	long evictions = counter("cache_evictions"), most = 0;

	ASSERT_EQ(0, DO(self->peer, share, theirs, total, RW));
	DO(client, fill, ours, total, 1);
	BEGIN(client, stream, ours, total);
	while (actor_busy(client, 20)) {
		long pinned[] = { pinned_by(client->pid), pinned_by(self->peer->pid) };

		for (int i = 0; i < 2; i++)
			most = pinned[i] > most ? pinned[i] : most;
	}
	EXPECT_EQ(XRMA_PATH_ZCOPY, actor_result(client)) TH_LOG("%s", board->bytes);
	EXPECT_EQ(0, DO(self->peer, differs, theirs, total, 1));
	EXPECT_LT(MIB, most);
	EXPECT_GE(8 * MIB, most);
	EXPECT_LT(scaled(400), counter("cache_evictions") - evictions);

	/* What stays is idle, and takes half of the limit at most. */
	for (int i = 0; i < 1000 && objects("pinned_bytes") > (long)(8 * MIB); i++)
		usleep(10000);
	EXPECT_GE(4 * MIB, pinned_by(client->pid));
	EXPECT_GE(4 * MIB, pinned_by(self->peer->pid));
}

TEST_F(memlock, nothing_to_evict_means_a_copy_or_an_error)
{
	struct actor *sides[] = { client, self->peer };

	for (int i = 0; i < 2; i++) {
		char *ours = (char *)DO(client, map_small, 64 * KIB), *theirs;
		char *hog = (char *)DO(sides[i], map_small, 9 * MIB);

		EXPECT_EQ(-EDQUOT, DO(sides[i], share, hog, 9 * MIB, RW | XRMA_EXPORT_PIN));
		ASSERT_EQ(0, DO(sides[i], share, hog, 8 * MIB, RW | XRMA_EXPORT_PIN));
		board->keys[0] = board->key;
		theirs = (char *)DO(self->peer, share_new, 64 * KIB, 1, RW);

		EXPECT_EQ(-EMEDIUMTYPE,
			  DO(client, transfer, XRMA_OP_GET, ours, 64 * KIB, 0, XRMA_F_ZCOPY));
		EXPECT_NE(NULL, strstr(board->bytes, "RLIMIT_MEMLOCK"));
		EXPECT_NE(NULL, strstr(board->bytes, i ? "remote side" : "local side"));
		EXPECT_EQ(0, DO(client, peek, ours));
		EXPECT_EQ(XRMA_PATH_EMULATED, DO(client, transfer, XRMA_OP_GET, ours, 64 * KIB));
		EXPECT_EQ(0, DO(client, differs, ours, 64 * KIB, 1));
		DO(client, fill, ours, 64 * KIB, 2);
		EXPECT_EQ(XRMA_PATH_EMULATED, DO(client, transfer, XRMA_OP_PUT, ours, 64 * KIB));
		EXPECT_EQ(0, DO(self->peer, differs, theirs, 64 * KIB, 2));
		ASSERT_EQ(0, DO(sides[i], unshare_key, &board->keys[0]));
	}
}

TEST_HARNESS_MAIN
