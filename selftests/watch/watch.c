// SPDX-License-Identifier: GPL-2.0
/* Bare watches. This program is linked statically. */
#include <poll.h>
#include <pthread.h>
#include <sys/auxv.h>

#include "user/bench/changes.h"
#include "helpers.h"

static struct xrma_watcher *watcher;

SUITE(watch, { quiet_memory(); must((watcher = xrma_watcher_create(ctx, 0))); })

static struct xrma_watch watch_on(const void *addr, size_t len, uint64_t user_data)
{
	struct xrma_watch watch;

	must(!xrma_watch(watcher, addr, len, user_data, &watch));
	return watch;
}

/* Right if the last use's watch has fired, or there was none at this address. */
static bool use_watched(void *buf, size_t len)
{
	static struct xrma_watch watch;
	static void *last;
	bool right = last != buf || xrma_watch_fired(&watch);

	board->words[0] += last == buf;
	memset(buf, 1, len);
	last = buf;
	watch = watch_on(buf, len, 0);
	return right && !xrma_watch_fired(&watch);
}

TEST_F(watch, fires_on_every_kind_of_change)
{
	EXPECT_EQ(0, getauxval(AT_BASE));
	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		board->words[0] = 0;
		EXPECT_TRUE(changes[i].run(use_watched)) TH_LOG("%s", changes[i].name);
		EXPECT_EQ(1, board->words[0]) TH_LOG("%s", changes[i].name);
	}
}

TEST_F(watch, ignores_stores_and_neighbours)
{
	char *buf = map_small(3 * PAGE);
	struct xrma_watch watch;

	fill(buf, 3 * PAGE, 1);
	/* Splitting a mapping notifies about the whole block. */
	ASSERT_EQ(0, madvise(buf + PAGE, PAGE, MADV_DONTDUMP));
	watch = watch_on(buf + PAGE, PAGE, 0);
	fill(buf, 3 * PAGE, 2);
	ASSERT_EQ(0, munmap(buf, PAGE) || munmap(buf + 2 * PAGE, PAGE));
	EXPECT_FALSE(xrma_watch_fired(&watch));
	EXPECT_EQ(-SIGSEGV, poke((char *)watch.slot, 0));
	EXPECT_EQ(-1, mprotect((void *)xrma_watcher_page(watcher), PAGE, PROT_RW));

	/* A slot that is used again does not bring an old watch back. */
	ASSERT_OK(xrma_unwatch(watcher, &watch));
	EXPECT_EQ(watch.index, watch_on(buf + PAGE, PAGE, 0).index);
	EXPECT_TRUE(xrma_watch_fired(&watch));
	EXPECT_FAILS(EBADF, xrma_unwatch(watcher, &watch));
}

TEST_F(watch, lists_those_that_fired_and_loses_none)
{
	struct pollfd ready = { xrma_watcher_fd(watcher), POLLIN };
	static struct xrma_watch watches[3024];
	char *buf = map_small(3024 * PAGE);
	uint64_t fired[32];
	int nr, seen = 0;

	/* Split first, as above: with larger pages, this is no boundary between blocks. */
	ASSERT_EQ(0, madvise(buf + 1024 * PAGE, 2000 * PAGE, MADV_DONTDUMP));
	for (int i = 0; i < 3024; i++)
		watches[i] = watch_on(buf + i * PAGE, 1, i);
	EXPECT_EQ(0, poll(&ready, 1, 0));
	ASSERT_EQ(0, munmap(buf + 1024 * PAGE, 2000 * PAGE));
	EXPECT_EQ(1, poll(&ready, 1, 0));
	for (; (nr = xrma_watcher_fired(watcher, fired, 32)) > 0; seen += nr)
		for (int i = 0; i < nr; i++)
			must(fired[i] >= 1024 && !xrma_unwatch(watcher, &watches[fired[i]]));
	EXPECT_EQ(2000, seen);
	EXPECT_EQ(0, poll(&ready, 1, 0));
	EXPECT_EQ(1024, objects("watches"));
}

static bool stop;

static void *discard(void *page)
{
	while (!__atomic_load_n(&stop, __ATOMIC_RELAXED))
		madvise(page, PAGE, MADV_DONTNEED);
	return NULL;
}

/* A mark that was made under the watch can only go by a change that fires it. */
TEST_F(watch, change_that_races_with_setting_it_is_not_lost)
{
	long *page = map_small(PAGE), lost = 0, gone = 0;
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, discard, page));
	while (gone < 300) {
		struct xrma_watch watch = watch_on(page, PAGE, 0);

		__atomic_store_n(page, 1, __ATOMIC_SEQ_CST);
		while (__atomic_load_n(page, __ATOMIC_SEQ_CST))
			;
		gone++;
		lost += !xrma_watch_fired(&watch);
		ASSERT_OK(xrma_unwatch(watcher, &watch));
	}
	__atomic_store_n(&stop, true, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	EXPECT_EQ(0, lost);
}

TEST_F(watch, child_finds_all_fired_and_cannot_add)
{
	struct xrma_watch watch = watch_on(board, 1, 0);
	int status;

	if (!fork())
		_exit(!xrma_watch_fired(&watch) || !xrma_watch(watcher, board, 1, 0, &watch) ||
		      errno != EBADFD);
	wait(&status);
	EXPECT_EQ(0, status);
	EXPECT_FALSE(xrma_watch_fired(&watch));
}

TEST_F(watch, limits_and_bad_input)
{
	struct xrma_watch watch;

	EXPECT_FAILS(EINVAL, xrma_watch(watcher, board, 0, 0, &watch));
	EXPECT_FAILS(EOVERFLOW, xrma_watch(watcher, board, SIZE_MAX, 0, &watch));
	EXPECT_FAILS(EINVAL, xrma_watch(watcher, (void *)(1UL << 63), 1, 0, &watch));
	EXPECT_NONE(EINVAL, xrma_watcher_create(ctx, 1 << 30));
	xrma_watcher_destroy(watcher);
	watcher = xrma_watcher_create(ctx, 1);
	watch_on(board, 1, 0);
	EXPECT_FAILS(ENOSPC, xrma_watch(watcher, board, 1, 0, &watch));
	set("user_max_watches", "1");
	EXPECT_FAILS(EDQUOT, xrma_watch(xrma_watcher_create(ctx, 0), board, 1, 0, &watch));
}

TEST_HARNESS_MAIN
