// SPDX-License-Identifier: GPL-2.0
/* Windows and leases over large folios, and over what else newer kernels put in page tables. */
#include <linux/kernel-page-flags.h>
#include <sys/prctl.h>

#include "leased.h"

#define THP "/sys/kernel/mm/transparent_hugepage/"
#define MID_SIZE (64 * KIB)

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

SUITE(folios, quiet_memory(); pair_with(self->peer, RDMA))

static char *attach(size_t len)
{
	char *window = xrma_attach(ctx, &board->key, 0, len, RW | XRMA_ATTACH_UNCACHED);

	must(window);
	return window;
}

static uint64_t read_word(const char *path, uint64_t index)
{
	int fd = open(path, O_RDONLY);
	uint64_t word;

	must(pread(fd, &word, sizeof(word), index * sizeof(word)) == sizeof(word));
	close(fd);
	return word;
}

/* Returns the frame at an address of the caller's, which is read first. */
static long frame_of(const char *addr)
{
	must(peek(addr) >= 0);
	return read_word("/proc/self/pagemap", (uintptr_t)addr / PAGE) & ((1ULL << 55) - 1);
}

static bool frame_is(long frame, int flag)
{
	return read_word("/proc/kpageflags", frame) >> flag & 1;
}

static long folio_bytes(const char *addr)
{
	long head = frame_of(addr), pages = 1;

	while (frame_is(head, KPF_COMPOUND_TAIL))
		head--;
	while (frame_is(head + pages, KPF_COMPOUND_TAIL))
		pages++;
	return pages * PAGE;
}

static bool is_zero(const char *buf, size_t len)
{
	return !buf[0] && !memcmp(buf, buf + 1, len - 1);
}

/* Returns whether the owner, its window and its lease all reach the same bytes. */
static bool all_agree(struct actor *owner, char *theirs, char *window, size_t len, long seed)
{
	static char ours[2 * LEN];

	DO(owner, fill, theirs, len, seed);
	must(!xrma_get(ep, ours, len, &board->key, 0, 0));
	if (differs(window, len, seed) || differs(ours, len, seed))
		return false;
	fill(window, len, seed + 1);
	if (DO(owner, differs, theirs, len, seed + 1))
		return false;
	fill(ours, len, seed + 2);
	must(!xrma_put(ep, ours, len, &board->key, 0, 0));
	return !differs(window, len, seed + 2) && !DO(owner, differs, theirs, len, seed + 2);
}

static void *share_huge_zero(unsigned int flags)
{
	char *buf = map_small(2 * LEN);

	must(!madvise(buf, 2 * LEN, MADV_HUGEPAGE));
	/* There is only one small zero page, so its frames would not be in a row. */
	for (size_t at = 0; at < 2 * LEN; at += LEN)
		must(frame_is(frame_of(buf + at), KPF_ZERO_PAGE) &&
		     frame_of(buf + at + PAGE) == frame_of(buf + at) + 1);
	must(!share(buf, 2 * LEN, flags));
	return buf;
}

TEST_F(folios, huge_zero_page_is_read_and_never_written)
{
	char *buf = (char *)DO(self->peer, share_huge_zero, RW), *window = attach(2 * LEN);
	long huge = counter("window_huge_faults");

	EXPECT_TRUE(is_zero(window, 2 * LEN));
	EXPECT_EQ(huge, counter("window_huge_faults"));
	ASSERT_OK(xrma_detach(ctx, window));

	window = attach(2 * LEN);
	EXPECT_TRUE(is_zero(window, 2 * LEN));
	EXPECT_EQ(0, poke(window + PAGE, 7));
	EXPECT_EQ(7, DO(self->peer, peek, buf + PAGE));
	/* The second half still maps the page that was written to. */
	EXPECT_TRUE(is_zero(window + LEN, LEN));
	EXPECT_TRUE(all_agree(self->peer, buf, window, 2 * LEN, 1));
}

TEST_F(folios, huge_zero_page_lingers)
{
	char *window;

	DO(self->peer, share_huge_zero, RW | XRMA_EXPORT_LINGER);
	window = attach(2 * LEN);
	EXPECT_TRUE(is_zero(window, 2 * LEN));
	actor_kill(self->peer);
	EXPECT_TRUE(is_zero(window, 2 * LEN));
	ASSERT_OK(xrma_detach(ctx, window));
}

static void *share_mid_size(void)
{
	char *buf = map_small(LEN);

	must(!madvise(buf, LEN, MADV_HUGEPAGE));
	fill(buf, LEN, 1);
	must(!share(buf, LEN, RW));
	return buf;
}

/* The folios then straddle every boundary of their own size. */
static void *share_shifted(char *buf)
{
	char *to = (char *)map_small(2 * LEN) + 3 * PAGE;

	must(mremap(buf, LEN, LEN, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to && !share(to, LEN, RW));
	return to;
}

static long fork_a_sleeper(void)
{
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	return 0;
}

TEST_F(folios, multi_size_thp_is_followed)
{
	char *buf, *window;

	set_file(THP "hugepages-2048kB/enabled", "never");
	set_file(THP "hugepages-64kB/enabled", "madvise");
	buf = (char *)DO(self->peer, share_mid_size);
	ASSERT_EQ(MID_SIZE, DO(self->peer, folio_bytes, buf + MID_SIZE));
	window = attach(LEN);
	EXPECT_TRUE(all_agree(self->peer, buf, window, LEN, 1));

	/* One page goes from the middle of a folio. */
	ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf + 5 * PAGE, PAGE, MADV_DONTNEED));
	EXPECT_TRUE(is_zero(window + 5 * PAGE, PAGE));
	EXPECT_EQ(0, differs(window, 5 * PAGE, 3));
	EXPECT_TRUE(all_agree(self->peer, buf, window, LEN, 4));

	buf = (char *)DO(self->peer, share_shifted, buf);
	ASSERT_EQ(MID_SIZE, DO(self->peer, folio_bytes, buf + MID_SIZE));
	EXPECT_EQ(-SIGBUS, peek(window));
	window = attach(LEN);
	EXPECT_TRUE(all_agree(self->peer, buf, window, LEN, 7));

	/* These have no pins, so they can be shared with a child, and go to swap. */
	buf = (char *)DO(self->peer, share_mid_size);
	window = attach(LEN);
	fill(window, LEN, 10);
	ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf, LEN / 2, MADV_PAGEOUT));
	ASSERT_TRUE(has_swapped(self->peer->pid));
	DO(self->peer, fork_a_sleeper);
	EXPECT_EQ(0, differs(window, LEN, 10));
	EXPECT_TRUE(all_agree(self->peer, buf, window, LEN, 11));
}

static void *share_file(const char *path)
{
	int fd = open(path, O_RDWR);
	char *buf = map_small(2 * LEN);

	must(mmap(buf, 2 * LEN, PROT_RW, MAP_SHARED | MAP_FIXED, fd, 0) == buf);
	must(!madvise(buf, 2 * LEN, MADV_HUGEPAGE) && !share(buf, 2 * LEN, RW));
	return buf;
}

/* A hole, and then the file's end, each fall inside a folio. */
static void check_cuts(struct __test_metadata *_metadata, int fd, char *window)
{
	fill(window, 2 * LEN, 20);
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 3 * PAGE, PAGE));
	EXPECT_TRUE(is_zero(window + 3 * PAGE, PAGE));
	EXPECT_EQ(0, differs(window, 3 * PAGE, 20));
	EXPECT_EQ(0, differs_at(window + 4 * PAGE, LEN, 20, 4 * PAGE));
	ASSERT_EQ(0, ftruncate(fd, LEN + PAGE));
	EXPECT_EQ(0, differs_at(window + LEN, PAGE, 20, LEN));
	ASSERT_EQ(0, ftruncate(fd, LEN));
	EXPECT_EQ(-SIGBUS, peek(window + LEN + PAGE));
}

TEST_F(folios, huge_shared_memory_is_followed)
{
	char *buf, *window;
	int fd;

	set_file(THP "shmem_enabled", "advise");
	fd = memfd_create("huge", 0);
	ASSERT_EQ(0, ftruncate(fd, 2 * LEN));
	snprintf(board->bytes, sizeof(board->bytes), "/proc/%d/fd/%d", getpid(), fd);
	buf = (char *)DO(self->peer, share_file, board->bytes);
	ASSERT_EQ(LEN, DO(self->peer, folio_bytes, buf));
	ASSERT_EQ(LEN, DO(self->peer, folio_bytes, buf + LEN));
	window = attach(2 * LEN);
	EXPECT_TRUE(all_agree(self->peer, buf, window, 2 * LEN, 1));
	check_cuts(_metadata, fd, window);
}

TEST_F(folios, large_file_folios_are_followed_and_written_back)
{
	char *copy = map_small(2 * LEN), *buf, *window;
	int fd, direct;

	snprintf(board->bytes, sizeof(board->bytes), "%s/file", getenv("XRMA_TEST_DISK"));
	fd = open(board->bytes, O_RDWR | O_CREAT | O_TRUNC, 0600);
	direct = open(board->bytes, O_RDONLY | O_DIRECT);
	fill(copy, 2 * LEN, 1);
	ASSERT_EQ(2 * LEN, write(fd, copy, 2 * LEN));
	buf = (char *)DO(self->peer, share_file, board->bytes);
	ASSERT_LE(MID_SIZE, DO(self->peer, folio_bytes, buf));
	window = attach(2 * LEN);

	/* The later rounds write to folios that writeback has cleaned. */
	for (int seed = 1; seed < 9; seed += 4) {
		EXPECT_TRUE(all_agree(self->peer, buf, window, 2 * LEN, seed));
		ASSERT_EQ(0, fsync(fd));
		fill(window, 2 * LEN, seed + 3);
		ASSERT_EQ(0, fsync(fd));
		ASSERT_EQ(2 * LEN, pread(direct, copy, 2 * LEN, 0));
		EXPECT_EQ(0, differs(copy, 2 * LEN, seed + 3));
	}
	ASSERT_LE(MID_SIZE, DO(self->peer, folio_bytes, buf));
	check_cuts(_metadata, fd, window);
}

TEST_F(folios, guard_page_is_closed_to_peers)
{
	char *buf = lease_new(self->peer, map_small, XRMA_OP_PREFETCH_GET), *window = attach(LEN);
	char *ours = map_small(PAGE);

	ASSERT_EQ(0, differs(window, LEN, 1));
	ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf + PAGE, PAGE, MADV_GUARD_INSTALL));
	EXPECT_EQ(-SIGBUS, peek(window + PAGE));
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, PAGE, 0));
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 2 * PAGE, 0));
	EXPECT_EQ(0, differs_at(ours, PAGE, 1, 2 * PAGE));
	EXPECT_EQ(0, differs(window, PAGE, 1));
	ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf + PAGE, PAGE, MADV_GUARD_REMOVE));
	EXPECT_TRUE(is_zero(window + PAGE, PAGE));
	EXPECT_TRUE(all_agree(self->peer, buf, window, LEN, 2));
}

/* Returns how often the block became a huge page, which shows that a discard freed its PTEs. */
static long swap_table_for_huge_page(char *buf)
{
	long huge = 0;

	for (int round = 0; round < scaled(400); round++) {
		for (int small = 1; small >= 0; small--) {
			must(!prctl(PR_SET_THP_DISABLE, small, 0, 0, 0));
			must(!madvise(buf, LEN, MADV_DONTNEED));
			buf[0] = 1;
			huge += !small && frame_is(frame_of(buf), KPF_THP);
		}
	}
	return huge;
}

TEST_F(folios, faults_race_with_the_freeing_of_page_tables)
{
	char *buf = (char *)DO(self->peer, map_huge, LEN);
	long wrong = 0;

	ASSERT_EQ(0, DO(self->peer, share, buf, LEN, RW));
	BEGIN(self->peer, swap_table_for_huge_page, buf);
	do {
		char *window = attach(LEN);

		wrong += (unsigned long)peek(window) > 1 || peek(window + LEN / 2);
		ASSERT_OK(xrma_detach(ctx, window));
	} while (actor_busy(self->peer, 0));
	EXPECT_LT(0, actor_result(self->peer));
	EXPECT_EQ(0, wrong);
}

TEST_HARNESS_MAIN
