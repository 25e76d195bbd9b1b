// SPDX-License-Identifier: GPL-2.0
/* Windows while their owners change pages, fork, exit and are killed. */
#include <pthread.h>
#include <sys/uio.h>

#include "helpers.h"

#define SIZE (2 * MIB)
#define FORKS scaled(20)

/* The words of the board. CHURNS has one for each side. */
enum { GENERATION, STOP, LOOKS, CHURNS };

SUITE(coherence, (void)0)

static long load(int word)
{
	return __atomic_load_n(&board->words[word], __ATOMIC_ACQUIRE);
}

static void store(int word, long value)
{
	__atomic_store_n(&board->words[word], value, __ATOMIC_RELEASE);
}

static void *attach(const struct xrma_key *key, size_t len)
{
	void *window = xrma_attach(ctx, key, 0, len, RW | XRMA_ATTACH_UNCACHED);

	must(window);
	return window;
}

/* Returns the number of stale reads. While the generation is odd, pages may be blank. */
static long keep_reading(void)
{
	char *window = attach(&board->key, SIZE);
	long stale = 0;

	for (size_t i = 0; !load(STOP); i = (i + 37) % (SIZE / PAGE)) {
		long before = load(GENERATION);
		long seen = __atomic_load_n((long *)(window + i * PAGE), __ATOMIC_ACQUIRE);

		if (seen)
			stale += seen < before - before % 2;
		else
			stale += before % 2 == 0 && before == load(GENERATION);
		__atomic_fetch_add(&board->words[LOOKS], 1, __ATOMIC_RELAXED);
	}
	return stale;
}

static void stamp(char *buf, long generation)
{
	for (size_t i = 0; i < SIZE; i += PAGE)
		*(long *)(buf + i) = generation;
}

TEST_F(coherence, readers_never_see_replaced_pages)
{
	struct actor *readers[] = { self->peer, actor_start() };
	char *buf = map_small(SIZE), *spare = map_small(SIZE);

	stamp(buf, 2);
	store(GENERATION, 2);
	ASSERT_EQ(0, share(buf, SIZE, RW));
	for (int i = 0; i < 2; i++)
		BEGIN(readers[i], keep_reading);

	for (long generation = 4; generation < 4 + scaled(120); generation += 2) {
		long looks;

		store(GENERATION, generation - 1);
		if (generation % 3 == 0)
			ASSERT_EQ(0, madvise(buf, SIZE, MADV_DONTNEED));
		if (generation % 3 == 1)
			ASSERT_EQ(buf, mmap(buf, SIZE, PROT_RW, PRIVATE | MAP_FIXED, -1, 0));
		/* The old pages live on elsewhere, with their old stamp. */
		if (generation % 3 == 2)
			ASSERT_EQ(spare, mremap(buf, SIZE, SIZE,
						MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
						spare));
		stamp(buf, generation);
		store(GENERATION, generation);
		for (looks = load(LOOKS); load(LOOKS) < looks + 1000;)
			usleep(100);
	}
	store(STOP, 1);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, actor_result(readers[i]));
}

static long page_out(pid_t pid, void *addr, size_t len)
{
	int fd = syscall(SYS_pidfd_open, pid, 0);
	long ret =
		syscall(SYS_process_madvise, fd, &(struct iovec) { addr, len }, 1, MADV_PAGEOUT, 0);

	close(fd);
	return ret;
}

/* Each side's stores must reach the other. Both then hold the pattern of @seed + 1. */
static bool shares_both_ways(struct actor *owner, char *buf, char *window, size_t len, long seed)
{
	DO(owner, fill, buf, len, seed);
	if (differs(window, len, seed))
		return false;
	fill(window, len, seed + 1);
	return !DO(owner, differs, buf, len, seed + 1);
}

/* The kernel asks for another try while a page is locked, as it is on its way to swap. */
static long collapse(void *buf, size_t len)
{
	while (madvise(buf, len, MADV_COLLAPSE)) {
		if (errno != EAGAIN)
			return -errno;
		usleep(1000);
	}
	return 0;
}

static void *share_aligned(size_t len)
{
	char *buf = map_small(2 * len);

	buf += -(uintptr_t)buf % huge_size();
	fill(buf, len, 1);
	must(!share(buf, len, RW));
	return buf;
}

TEST_F(coherence, follows_swap_collapse_and_split)
{
	const size_t len = huge_size();
	char *buf = (char *)DO(self->peer, share_aligned, len);
	char *window = attach(&board->key, len);
	pid_t owner = self->peer->pid;

	ASSERT_EQ(0, differs(window, len, 1));
	for (long step = 0, seed = 1; step < 6; step++, seed += 2) {
		long zaps = counter("window_zaps");

		if (step % 3 == 0) {
			ASSERT_EQ(len, page_out(owner, buf, len));
			ASSERT_TRUE(has_swapped(owner));
		} else if (step % 3 == 1) {
			ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf, len, MADV_HUGEPAGE));
			ASSERT_EQ(0, DO(self->peer, collapse, buf, len));
			ASSERT_EQ(len, huge_bytes(owner, buf));
		} else {
			/* khugepaged would otherwise be free to collapse the pages again. */
			ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf, len, MADV_NOHUGEPAGE));
			ASSERT_EQ(0, shell("echo %d,%p,%p >/sys/kernel/debug/split_huge_pages",
					   owner, buf, buf + len));
			ASSERT_EQ(0, huge_bytes(owner, buf));
		}
		EXPECT_LT(zaps, counter("window_zaps")) TH_LOG("step %ld", step);
		EXPECT_EQ(0, differs(window, len, seed));
		EXPECT_TRUE(shares_both_ways(self->peer, buf, window, len, seed + 1));
	}
}

/* Leaves gaps between the buffer's frames, over several page blocks, for compaction to close. */
static void *share_scattered(size_t len)
{
	const size_t spread = 32 * MIB / len;
	char *buf = map_small(len), *gaps = map_small(spread * len);

	for (size_t at = 0; at < spread * len; at += PAGE)
		gaps[at] = buf[at / spread] = 1;
	fill(buf, len, 1);
	must(!munmap(gaps, spread * len) && !share(buf, len, RW));
	return buf;
}

/* Other pages may take the gaps first, so buffers are added until one's pages have moved. */
TEST_F(coherence, follows_compaction)
{
	bool moved = false;

	for (int i = 0; i < 20 && !moved; i++) {
		char *buf = (char *)DO(self->peer, share_scattered, 4 * SIZE);
		char *window = attach(&board->key, 4 * SIZE);
		long zaps;

		ASSERT_EQ(0, differs(window, 4 * SIZE, 1));
		zaps = counter("window_zaps");
		ASSERT_EQ(0, write_file("/proc/sys/vm/compact_memory", "1"));
		moved = counter("window_zaps") > zaps;
		EXPECT_EQ(0, differs(window, 4 * SIZE, 1));
		EXPECT_TRUE(shares_both_ways(self->peer, buf, window, 4 * SIZE, 2));
		ASSERT_OK(xrma_detach(ctx, window));
	}
	EXPECT_TRUE(moved);
}

static void *share_fd(int fd)
{
	char path[64];
	void *addr;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getppid(), fd);
	addr = mmap(NULL, SIZE, PROT_RW, MAP_SHARED, open(path, O_RDWR), 0);
	must(addr != MAP_FAILED && !share(addr, SIZE, RW));
	return addr;
}

TEST_F(coherence, follows_a_third_process)
{
	int fd = memfd_create("shared", 0);
	char *window, path[64], *buf;

	ASSERT_EQ(0, ftruncate(fd, SIZE));
	DO(self->peer, share_fd, fd);
	window = attach(&board->key, SIZE);
	memset(window, 1, SIZE);
	ASSERT_EQ(0, fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, PAGE, PAGE));
	EXPECT_EQ(0, peek(window + PAGE));
	EXPECT_EQ(1, peek(window + 2 * PAGE));

	/* A debugger's write replaces the zero page. */
	buf = (char *)DO(self->peer, map_small, PAGE);
	ASSERT_EQ(0, DO(self->peer, share, buf, PAGE, RW));
	window = attach(&board->key, PAGE);
	EXPECT_EQ(0, peek(window));
	snprintf(path, sizeof(path), "/proc/%d/mem", self->peer->pid);
	ASSERT_EQ(1, pwrite(open(path, O_RDWR), "\x09", 1, (off_t)buf));
	EXPECT_EQ(9, peek(window));
}

static char *mine, *theirs;

static long share_mine(int side)
{
	mine = share_new(SIZE, 0, RW);
	board->keys[side] = board->key;
	return 0;
}

static long attach_theirs(int side)
{
	theirs = attach(&board->keys[!side], SIZE);
	return 0;
}

/* Each side writes the first half of the other's buffer, and forks over its own second. */
static long fork_and_write(void)
{
	long wrong = 0;
	int status;

	for (long round = 1; round <= FORKS; round++) {
		int go[2];

		fill(mine + MIB, MIB, round);
		must(!pipe(go));
		if (!fork())
			_exit(read(go[0], &status, 1) != 1 || differs(mine + MIB, MIB, round));
		fill(mine + MIB, MIB, round + 100);
		fill(theirs, MIB, round);
		wrong += !!differs(theirs, MIB, round);
		must(write(go[1], "", 1) == 1 && wait(&status) > 0);
		wrong += !!status;
		close(go[0]);
		close(go[1]);
	}
	return wrong;
}

TEST_F(coherence, mutual_attachers_fork_and_write)
{
	share_mine(0);
	DO(self->peer, share_mine, 1);
	attach_theirs(0);
	DO(self->peer, attach_theirs, 1);
	BEGIN(self->peer, fork_and_write);
	EXPECT_EQ(0, fork_and_write());
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(0, differs(mine, MIB, FORKS));
	EXPECT_EQ(0, differs(theirs + MIB, MIB, FORKS + 100));
}

static long churn(int side)
{
	for (unsigned int i = 0;; i++) {
		char *window =
			xrma_attach(ctx, &board->keys[!side], 0, SIZE, RW | XRMA_ATTACH_UNCACHED);

		poke(theirs + i * 7919 % SIZE, i & 255);
		if (window) {
			peek(window + i * 104729 % SIZE);
			munmap(window, i % 2 ? SIZE : MIB);
		}
		if (i % 3)
			madvise(mine, SIZE, MADV_DONTNEED);
		else
			remap(mine, SIZE / 8, i);
		store(CHURNS + side, i + 1);
	}
	return 0;
}

static long share_mine_lingering(int side)
{
	mine = share_new(SIZE, 0, RW | XRMA_EXPORT_LINGER);
	board->keys[side] = board->key;
	return 0;
}

/* The end of the test checks that the counts return to zero. */
TEST_F(coherence, mutual_attachers_are_killed)
{
	for (int round = 0; round < scaled(30); round++) {
		struct actor *sides[] = { actor_start(), actor_start() };

		for (int i = 0; i < 2; i++)
			DO(sides[i], round % 2 ? share_mine : share_mine_lingering, i);
		for (int i = 0; i < 2; i++)
			DO(sides[i], attach_theirs, i);
		for (int i = 0; i < 2; i++) {
			store(CHURNS + i, 0);
			BEGIN(sides[i], churn, i);
		}
		while (!load(CHURNS) || !load(CHURNS + 1))
			usleep(1000);
		usleep(random() % 40000);
		kill(sides[0]->pid, SIGKILL);
		usleep(round % 3 ? 0 : random() % 5000);
		EXPECT_EQ(SIGKILL, actor_kill(sides[1]));
		EXPECT_EQ(SIGKILL, actor_kill(sides[0]));
	}
	EXPECT_TRUE(objects_reach("windows", 0));
}

static void *read_proc(void *arg)
{
	char path[64], buf[4096];
	int fd;

	snprintf(path, sizeof(path), "/proc/%ld/smaps", (long)arg);
	fd = open(path, O_RDONLY);
	must(pread(fd, buf, sizeof(buf), 0) > 0);
	store(LOOKS, 1);
	while (pread(fd, buf, sizeof(buf), 0) > 0)
		;
	close(fd);
	return NULL;
}

static long attach_many(void)
{
	for (int i = 0; i < 20; i++)
		must(!differs(attach(&board->key, SIZE), PAGE, 1));
	return 0;
}

TEST_F(coherence, proc_reader_drops_the_last_reference)
{
	char *buf = (char *)DO(self->peer, share_new, SIZE, 1, RW);

	for (int round = 0; round < scaled(20); round++) {
		struct actor *attacher = actor_start();
		pthread_t reader;

		DO(attacher, attach_many);
		store(LOOKS, 0);
		ASSERT_EQ(0, pthread_create(&reader, NULL, read_proc, (void *)(long)attacher->pid));
		while (!load(LOOKS))
			usleep(100);
		BEGIN(self->peer, remap, buf, SIZE, 1);
		actor_kill(attacher);
		pthread_join(reader, NULL);
		actor_result(self->peer);
		ASSERT_TRUE(objects_reach("windows", 0));
	}
}

TEST_F(coherence, touched_pages_linger)
{
	char *buf = (char *)DO(self->peer, share_new, 8 * SIZE, 1, RW | XRMA_EXPORT_LINGER);
	char *window = attach(&board->key, 8 * SIZE), *plain;

	ASSERT_EQ(0, DO(self->peer, share, buf, SIZE, RW));
	plain = attach(&board->key, SIZE);
	EXPECT_EQ(0, differs(window, PAGE, 1) + differs(plain, PAGE, 1));
	/* This takes the page out of the window, which must remember it even so. */
	DO(self->peer, remap, buf, SIZE, 2);
	actor_kill(self->peer);

	EXPECT_EQ(0, differs(window, SIZE, 2));
	EXPECT_EQ(-SIGBUS, poke(window, 0));
	EXPECT_EQ(-SIGBUS, peek(window + 4 * SIZE));
	EXPECT_EQ(-SIGBUS, peek(plain));
	EXPECT_LE(SIZE, objects("linger_bytes"));
	ASSERT_EQ(0, munmap(window + PAGE, PAGE));
	EXPECT_EQ(0, differs(window, PAGE, 2));
	ASSERT_OK(xrma_detach(ctx, window));
	EXPECT_TRUE(objects_reach("linger_bytes", 0));
}

static long count_and_exit(long *word)
{
	for (long i = 1; i <= 100000; i++)
		__atomic_store_n(word, i, __ATOMIC_RELAXED);
	_exit(0);
}

TEST_F(coherence, poller_outlives_the_owner)
{
	for (int round = 0; round < 10; round++) {
		struct actor *owner = actor_start();
		long *buf = (long *)DO(owner, share_new, PAGE, 0, RW | XRMA_EXPORT_LINGER);
		long *window = attach(&board->key, PAGE), seen;

		ASSERT_LE(0, peek((char *)window));
		BEGIN(owner, count_and_exit, buf);
		while (actor_busy(owner, 0))
			seen = __atomic_load_n(window, __ATOMIC_RELAXED);
		actor_kill(owner);
		seen = __atomic_load_n(window, __ATOMIC_RELAXED);
		EXPECT_EQ(100000, seen);
	}
}

TEST_F(coherence, lingering_has_a_limit)
{
	char *window;

	set("user_max_linger_bytes", "64K");
	DO(self->peer, share_new, SIZE, 1, RW | XRMA_EXPORT_LINGER);
	window = attach(&board->key, SIZE);
	EXPECT_EQ(0, differs(window, SIZE, 1));
	actor_kill(self->peer);
	EXPECT_EQ(0, differs(window, 64 * KIB, 1));
	EXPECT_EQ(-SIGBUS, peek(window + 64 * KIB));
	EXPECT_EQ(64 * KIB, objects("linger_bytes"));
}

static void *churn_mappings(void *arg)
{
	for (int i = 0; i < scaled(300); i++)
		remap(arg, 16 * PAGE, i);
	return NULL;
}

/* The benchmark times this; the test shows that the module does no work. */
TEST_F(coherence, exporting_everything_costs_nothing)
{
	long zaps = counter("window_zaps"), invalidations = counter("cache_invalidations");
	struct xrma_info info;
	pthread_t threads[4];
	char *bufs[4];

	quiet_memory();
	ASSERT_OK(xrma_get_info(ctx, &info, sizeof(info)));
	ASSERT_EQ(0, share(NULL, info.address_limit, RW));
	for (int i = 0; i < 4; i++)
		bufs[i] = map_small(16 * PAGE);
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, churn_mappings, bufs[i]));
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	EXPECT_EQ(zaps, counter("window_zaps"));
	EXPECT_EQ(invalidations, counter("cache_invalidations"));
	EXPECT_EQ(0, objects("pinned_bytes"));
}

TEST_HARNESS_MAIN
