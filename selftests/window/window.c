// SPDX-License-Identifier: GPL-2.0
/* Windows: attaching, rights, faults, and every kind of source. */
#include <sched.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <time.h>

#include "helpers.h"

#define UNCACHED XRMA_ATTACH_UNCACHED

SUITE(window, (void)0)

static char *attach(size_t len, unsigned int flags)
{
	char *window = xrma_attach(ctx, &board->key, 0, len, flags | UNCACHED);

	must(window);
	return window;
}

static long resident(void *addr, size_t len)
{
	static unsigned char present[65536];
	long pages = 0;

	must(!mincore(addr, len, present));
	for (size_t i = 0; i < len / PAGE; i++)
		pages += present[i] & 1;
	return pages;
}

TEST_F(window, reads_and_writes_without_pins)
{
	char *buf = (char *)DO(self->peer, share_new, 5 * MIB, 1, RW);
	char *window = attach(5 * MIB, RW);

	EXPECT_EQ(0, differs(window, 5 * MIB, 1));
	fill(window, 5 * MIB, 2);
	EXPECT_EQ(0, DO(self->peer, differs, buf, 5 * MIB, 2));
	EXPECT_EQ(0, objects("pinned_bytes"));
	EXPECT_EQ(1, objects("windows"));
	ASSERT_OK(xrma_detach(ctx, window + MIB));
	EXPECT_EQ(0, objects("windows"));
	EXPECT_EQ(-SIGSEGV, peek(window));
}

/* On x86, one instruction does both, so it faults for reading first however often it is tried. */
static void copy_byte(char *to, const char *from)
{
#ifdef __x86_64__
	asm volatile("movsb" : "+D" (to), "+S" (from) : : "memory");
#else
	*to = *from;
#endif
}

TEST_F(window, one_instruction_reads_and_writes_a_page)
{
	void *(*maps[])(size_t) = { map_small, map_huge };

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		char *buf = (char *)DO(self->peer, maps[i], 2 * MIB), *window;

		ASSERT_EQ(0, DO(self->peer, poke, buf, 7));
		ASSERT_EQ(0, DO(self->peer, share, buf, 2 * MIB, RW));
		window = attach(2 * MIB, RW);
		copy_byte(window + 1, window);
		EXPECT_EQ(7, DO(self->peer, peek, buf + 1));
	}
}

TEST_F(window, bad_input_has_its_own_errno)
{
	char *buf = (char *)DO(self->peer, share_new, MIB, 1, XRMA_READ);
	struct xrma_key key = board->key;

	key.secret[3] ^= 1;
	EXPECT_NONE(EKEYREJECTED, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ));
	key = board->key;
	memset((char *)&key + 48, 0, 16);
	EXPECT_NONE(EBADMSG, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ));
	key = board->key;
	key.host[0] ^= 1;
	EXPECT_NONE(EXDEV, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ));

	/* What the key says of rights and length counts for nothing. */
	key = board->key;
	key.flags = RW;
	key.length *= 2;
	EXPECT_NONE(EACCES, xrma_attach(ctx, &key, 0, PAGE, RW));
	EXPECT_NONE(ERANGE, xrma_attach(ctx, &key, MIB, PAGE, XRMA_READ));
	key.kind = XRMA_KEY_MODE;
	EXPECT_NONE(EBADMSG, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ));
	memset(key.host, 0, sizeof(key.host));
	memset(key.secret, 0, sizeof(key.secret));
	EXPECT_NONE(EKEYREJECTED, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ));

	key = board->key;
	EXPECT_NONE(EOVERFLOW, xrma_attach(ctx, &key, PAGE, SIZE_MAX, XRMA_READ));
	EXPECT_NONE(EINVAL, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ | 1 << 12));
	EXPECT_NONE(EINVAL, xrma_attach(ctx, &key, 0, 0, XRMA_READ));
	EXPECT_FAILS(EPERM, xrma_revoke(ctx, &key));
	EXPECT_FAILS(EINVAL, xrma_detach(ctx, board));
	EXPECT_FAILS(EINVAL, xrma_export(ctx, board, PAGE, 0, &key));
	EXPECT_FAILS(EOVERFLOW, xrma_export(ctx, board, SIZE_MAX, RW, &key));

	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	EXPECT_EQ(-EKEYREVOKED, DO(self->peer, unshare_key, &board->key));
	EXPECT_NONE(EKEYREVOKED, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ));
	EXPECT_NE(NULL, strstr(xrma_error(), "revoked"));

	/* The rest of a page is not the region's to give. */
	ASSERT_EQ(0, DO(self->peer, share, buf + 8, 3 * PAGE, XRMA_READ));
	EXPECT_NONE(EDOM, xrma_attach(ctx, &board->key, 0, 8, XRMA_READ));
	buf = xrma_attach(ctx, &board->key, PAGE + 5, 100, XRMA_READ);
	ASSERT_NE(NULL, buf);
	EXPECT_EQ(0, differs_at(buf, 100, 1, PAGE + 13));
}

TEST_F(window, context_is_useless_after_fork)
{
	char *window;
	int status;

	DO(self->peer, share_new, PAGE, 1, RW);
	window = attach(PAGE, RW);
	if (!fork()) {
		struct xrma_key key;

		_exit(peek(window) != -SIGSEGV ||
		      xrma_export(ctx, board, PAGE, RW, &key) != -1 || errno != EBADFD ||
		      xrma_attach(ctx, &board->key, 0, PAGE, RW) || errno != EBADFD);
	}
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);
	EXPECT_EQ(0, differs(window, PAGE, 1));
}

TEST_F(window, revoke_empties_it)
{
	char *window;

	DO(self->peer, share_new, MIB, 1, RW | XRMA_EXPORT_LINGER);
	window = attach(MIB, RW);
	EXPECT_EQ(0, differs(window, MIB, 1));
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	EXPECT_EQ(-SIGBUS, peek(window));
	actor_kill(self->peer);
	EXPECT_EQ(-SIGBUS, peek(window + MIB - 1));
}

static long break_then_check(char *buf)
{
	return buf[0] || buf[PAGE] != 7;
}

TEST_F(window, read_only_source_takes_no_write)
{
	void *(*maps[])(size_t) = { map_small, map_huge, map_hugetlb };

	set_file(HUGETLB_POOL, "2");
	for (int i = 0; i < 3; i++) {
		char *buf = (char *)DO(self->peer, maps[i], 2 * MIB), *window;

		DO(self->peer, fill, buf, 2 * MIB, i);
		ASSERT_EQ(0, DO(self->peer, share, buf, 2 * MIB, RW));
		window = attach(2 * MIB, RW);
		fill(window, 2 * MIB, i);
		ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, buf, 2 * MIB, PROT_READ));
		EXPECT_EQ(-SIGBUS, poke(window, 0));
		EXPECT_EQ(0, differs(window, 2 * MIB, i));
		EXPECT_EQ(-SIGBUS, poke(window + MIB, 0));
		EXPECT_EQ(0, DO(self->peer, differs, buf, 2 * MIB, i));
		ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, buf, 2 * MIB, PROT_NONE));
		EXPECT_EQ(-SIGBUS, peek(window));
	}
}

TEST_F(window, write_after_read_leaves_the_zero_page_alone)
{
	char *buf = (char *)DO(self->peer, map_small, 2 * PAGE), *window;

	ASSERT_EQ(0, DO(self->peer, share, buf, 2 * PAGE, RW));
	window = attach(2 * PAGE, RW);
	EXPECT_EQ(0, peek(window) + peek(window + PAGE));
	ASSERT_EQ(0, mprotect(window, 2 * PAGE, PROT_READ) || mprotect(window, 2 * PAGE, PROT_RW));
	EXPECT_EQ(0, poke(window + PAGE, 7));
	EXPECT_EQ(0, DO(self->peer, break_then_check, buf));
	EXPECT_EQ(0, peek(window));
}

TEST_F(window, mprotect_cannot_widen_it)
{
	char *window;

	DO(self->peer, share_new, PAGE, 1, RW);
	window = attach(PAGE, XRMA_READ);
	EXPECT_FAILS(EACCES, mprotect(window, PAGE, PROT_RW));
	EXPECT_FAILS(EACCES, mprotect(window, PAGE, PROT_READ | PROT_EXEC));
	EXPECT_EQ(-SIGSEGV, poke(window, 1));
}

static char data[64 * KIB] __attribute__((aligned(64 * KIB))) = { 1 };

static void *make_source(int kind, size_t len)
{
	int fd;

	switch (kind) {
	case 0:
		return aligned_alloc(PAGE, len);
	case 1:
		return data;
	case 2:
		return map_file(len, MAP_PRIVATE);
	case 3:
		fd = memfd_create("source", 0);
		must(!ftruncate(fd, len));
		return mmap(NULL, len, PROT_RW, MAP_SHARED, fd, 0);
	case 4:
		fd = shmget(IPC_PRIVATE, len, 0600);
		void *addr = shmat(fd, NULL, 0);

		shmctl(fd, IPC_RMID, NULL);
		return addr;
	case 5:
		return map_huge(2 * MIB);
	case 6:
		return map_hugetlb(2 * MIB);
	default:
		/* The stack, well below this frame and those of later actions */
		return (void *)(((uintptr_t)memset(alloca(4 * len), 0, 4 * len) + len) & -PAGE);
	}
}

TEST_F(window, takes_every_kind_of_source)
{
	set_file(HUGETLB_POOL, "1");
	for (int kind = 0; kind < 8; kind++) {
		char *buf = (char *)DO(self->peer, make_source, kind, sizeof(data)), *window;

		DO(self->peer, fill, buf, sizeof(data), kind);
		ASSERT_EQ(0, DO(self->peer, share, buf, sizeof(data), RW));
		window = attach(sizeof(data), RW);
		EXPECT_EQ(0, differs(window, sizeof(data), kind)) TH_LOG("kind %d", kind);
		fill(window, sizeof(data), 9);
		EXPECT_EQ(0, DO(self->peer, differs, buf, sizeof(data), 9)) TH_LOG("kind %d", kind);
	}
}

TEST_F(window, writes_to_a_file_reach_the_disk)
{
	char *buf = (char *)DO(self->peer, map_file, MIB, MAP_SHARED), *window;
	char *copy = map_small(MIB), path[256];
	int fd;

	snprintf(path, sizeof(path), "%s/file", getenv("XRMA_TEST_DISK"));
	fd = open(path, O_RDWR | O_DIRECT);
	ASSERT_EQ(0, DO(self->peer, share, buf, MIB, RW));
	window = attach(MIB, RW);
	/* The second round writes to pages that writeback has cleaned. */
	for (int seed = 1; seed < 3; seed++) {
		fill(window, MIB, seed);
		ASSERT_EQ(0, fsync(fd));
		ASSERT_EQ(MIB, pread(fd, copy, MIB, 0));
		EXPECT_EQ(0, differs(copy, MIB, seed));
	}
	ASSERT_EQ(0, ftruncate(fd, PAGE));
	EXPECT_EQ(0, differs(window, PAGE, 2));
	EXPECT_EQ(-SIGBUS, peek(window + PAGE));
}

static void *map_secret(void)
{
	int fd = syscall(SYS_memfd_secret, 0);
	char *addr;

	must(fd >= 0 && !ftruncate(fd, PAGE));
	addr = mmap(NULL, PAGE, PROT_RW, MAP_SHARED, fd, 0);
	addr[0] = 1;
	return addr;
}

TEST_F(window, refuses_secret_memory)
{
	ASSERT_EQ(0, DO(self->peer, share, DO(self->peer, map_secret), PAGE, RW));
	EXPECT_EQ(-SIGBUS, peek(attach(PAGE, RW)));
}

TEST_F(window, write_after_madv_free_is_kept)
{
	char *buf = (char *)DO(self->peer, share_new, MIB, 1, RW), *window = attach(MIB, RW);

	fill(window, MIB, 2);
	ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf, MIB, MADV_FREE));
	fill(window, MIB, 3);
	/* The first pass finds the pages dirty and keeps them, and the second swaps them out. */
	for (int pass = 0; pass < 2; pass++)
		ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, buf, MIB, MADV_PAGEOUT));
	EXPECT_TRUE(has_swapped(self->peer->pid));
	EXPECT_EQ(0, DO(self->peer, differs, buf, MIB, 3));
}

TEST_F(window, attaches_to_itself_but_not_to_a_window)
{
	char *buf = share_new(MIB, 1, RW), *window = attach(MIB, RW);

	EXPECT_EQ(0, differs(window, MIB, 1));
	remap(buf, MIB, 2);
	EXPECT_EQ(0, differs(window, MIB, 2));
	ASSERT_EQ(0, madvise(buf, MIB, MADV_DONTNEED));
	fill(window, MIB, 3);
	EXPECT_EQ(0, differs(buf, MIB, 3));

	ASSERT_EQ(0, share(window, MIB, RW));
	EXPECT_EQ(-SIGBUS, peek(attach(MIB, RW)));
	remap(buf, MIB, 4);
	EXPECT_EQ(0, differs(window, MIB, 4));
}

TEST_F(window, goes_at_a_fixed_address)
{
	char *buf = share_new(MIB, 1, RW), *place = map_small(MIB);

	EXPECT_NONE(EINVAL, xrma_attach_at(ctx, &board->key, 0, MIB, RW, place + 1));
	EXPECT_NONE(EINVAL, xrma_attach_at(ctx, &board->key, 0, MIB, RW, buf + PAGE));
	ASSERT_EQ(place, xrma_attach_at(ctx, &board->key, 0, MIB, RW, place));
	EXPECT_NONE(EINVAL, xrma_attach_at(ctx, &board->key, 0, PAGE, RW, place + PAGE));
	EXPECT_EQ(0, differs(place, MIB, 1));
}

TEST_F(window, survives_being_cut_and_moved)
{
	char *buf = (char *)DO(self->peer, map_huge, 8 * MIB), *window, *moved = map_small(2 * MIB);

	DO(self->peer, fill, buf, 8 * MIB, 1);
	ASSERT_EQ(0, DO(self->peer, share, buf, 8 * MIB, RW));
	window = attach(8 * MIB, RW);
	EXPECT_EQ(0, differs(window, 8 * MIB, 1));
	ASSERT_EQ(0, munmap(window + MIB, PAGE));
	ASSERT_EQ(0, mprotect(window + 3 * MIB, MIB, PROT_READ));
	ASSERT_EQ(moved, mremap(window + 6 * MIB, 2 * MIB, 2 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED,
				moved));
	EXPECT_FAILS(EFAULT, mremap(moved, 2 * MIB, 4 * MIB, MREMAP_MAYMOVE));

	for (int seed = 1; seed < 3; seed++) {
		EXPECT_EQ(0, differs(window, MIB, seed));
		EXPECT_EQ(0, differs_at(window + 2 * MIB, 4 * MIB, seed, 2 * MIB));
		EXPECT_EQ(0, differs_at(moved, 2 * MIB, seed, 6 * MIB));
		DO(self->peer, remap, buf, 8 * MIB, seed + 1);
	}

	/* What has come to lie in its gap is not the window's to unmap. */
	ASSERT_EQ(window + MIB, mmap(window + MIB, PAGE, PROT_RW, PRIVATE | MAP_FIXED, -1, 0));
	ASSERT_OK(xrma_detach(ctx, window + 5 * MIB));
	EXPECT_EQ(-SIGSEGV, peek(window));
	EXPECT_EQ(0, peek(window + MIB));
	EXPECT_EQ(1, objects("windows"));
	ASSERT_EQ(0, munmap(moved, 2 * MIB));
	EXPECT_EQ(0, objects("windows"));
}

TEST_F(window, faults_two_mebibytes_at_a_time)
{
	long faults, huge;
	char *buf, *window;

	quiet_memory();
	DO(self->peer, share_new, 16 * MIB, 1, RW);
	window = attach(16 * MIB, RW);
	faults = counter("window_faults");
	fill(window, 16 * MIB, 2);
	EXPECT_GE(9, counter("window_faults") - faults);

	set("fault_around_bytes", "64K");
	window = attach(MIB, RW);
	faults = counter("window_faults");
	EXPECT_EQ(0, differs(window, MIB, 2));
	EXPECT_LE(16, counter("window_faults") - faults);
	set("fault_around_bytes", "2M");

	buf = (char *)DO(self->peer, map_huge, 8 * MIB);
	ASSERT_EQ(0, DO(self->peer, share, buf, 8 * MIB, RW));
	for (int on = 1; on >= 0; on--) {
		set("huge_windows", on ? "on" : "off");
		window = attach(8 * MIB, RW);
		huge = counter("window_huge_faults");
		EXPECT_EQ(0, peek(window + 3 * MIB) < 0);
		fill(window, 8 * MIB, on);
		EXPECT_EQ(on && has_feature(XRMA_FEATURE_HUGE_WINDOWS),
			  counter("window_huge_faults") - huge >= 4);
		EXPECT_EQ(0, DO(self->peer, differs, buf, 8 * MIB, on));
	}
}

TEST_F(window, sparse_memory_stays_sparse)
{
	char *buf = (char *)DO(self->peer, map_small, 16 * MIB), *window;
	long faults;

	quiet_memory();
	ASSERT_EQ(0, DO(self->peer, share, buf, 16 * MIB, RW));
	window = attach(16 * MIB, RW);
	for (size_t i = 0; i < 32; i++)
		window[i * 5 * PAGE] = 1;
	EXPECT_EQ(32, DO(self->peer, resident, buf, 16 * MIB));

	faults = counter("window_faults");
	fill(window + 8 * MIB, 4 * MIB, 1);
	EXPECT_GT(40, counter("window_faults") - faults);

	window = attach(16 * MIB, RW | XRMA_ATTACH_POPULATE);
	EXPECT_EQ(16 * MIB / PAGE, DO(self->peer, resident, buf, 16 * MIB));
	faults = counter("window_faults");
	fill(window, 16 * MIB, 2);
	EXPECT_EQ(0, counter("window_faults") - faults);
}

static void *share_everything(void)
{
	struct xrma_info info;

	must(!xrma_get_info(ctx, &info, sizeof(info)) && !share(NULL, info.address_limit, RW));
	must(share(NULL, info.address_limit + PAGE, RW) == -EINVAL);
	must(share((char *)info.address_limit, PAGE, RW) == -EINVAL);
	return __builtin_frame_address(0);
}

TEST_F(window, padded_attach_spans_holes)
{
	char *buf = (char *)DO(self->peer, map_small, 8 * MIB), *window;
	uint64_t stack = DO(self->peer, share_everything), end = xrma_key_length(&board->key);

	DO(self->peer, fill, buf, 8 * MIB, 1);
	DO(self->peer, sys, SYS_munmap, buf + MIB, MIB);
	DO(self->peer, sys, SYS_mprotect, buf + 3 * MIB, MIB, PROT_READ);
	for (int flags = RW; flags; flags = flags == RW ? RW | XRMA_ATTACH_POPULATE : 0) {
		window = xrma_attach(ctx, &board->key, (uintptr_t)buf, 8 * MIB, flags);
		ASSERT_NE(NULL, window);
		EXPECT_EQ(0, differs(window, MIB, 1));
		EXPECT_EQ(-SIGBUS, peek(window + MIB));
		EXPECT_EQ(0, differs_at(window + 2 * MIB, 6 * MIB, 1, 2 * MIB));
	}

	window = xrma_attach(ctx, &board->key, stack, end - stack < 8 * MIB ? end - stack : 8 * MIB,
			     RW);
	ASSERT_NE(NULL, window);
	EXPECT_LE(0, peek(window));
	/* A peer does not grow the owner's stack. */
	EXPECT_EQ(-SIGBUS, peek(xrma_attach(ctx, &board->key, stack - 4 * MIB, 1, RW)));
	EXPECT_NONE(ERANGE, xrma_attach(ctx, &board->key, end - PAGE, 2 * PAGE, RW));
}

static void *map_highest(void)
{
	struct xrma_info info;

	must(!xrma_get_info(ctx, &info, sizeof(info)));
	return mmap((char *)info.address_limit - MIB, PAGE, PROT_RW, PRIVATE | MAP_FIXED, -1, 0);
}

/* Above 2^47 where the guest has five-level paging, as the suite sees to. */
TEST_F(window, reaches_the_top_of_the_address_space)
{
	char *buf = (char *)DO(self->peer, map_highest);

	ASSERT_NE(MAP_FAILED, buf);
#ifdef __x86_64__
	EXPECT_EQ(!shell("grep -qw la57 /proc/cpuinfo"), (uintptr_t)buf > 1UL << 47);
#endif
	DO(self->peer, fill, buf, PAGE, 1);
	DO(self->peer, share_everything);
	buf = xrma_attach(ctx, &board->key, (uintptr_t)buf, PAGE, RW);
	ASSERT_NE(NULL, buf);
	EXPECT_EQ(0, differs(buf, PAGE, 1));
}

static long attach_text(void)
{
	return (long)attach(PAGE, XRMA_READ);
}

TEST_F(window, gdb_reads_it)
{
	strcpy(share_new(PAGE, 0, RW), "seen through a window");
	EXPECT_EQ(0,
		  shell("gdb -batch -nx --readnever -iex 'set auto-solib-add off' -p %d -ex 'x/s %ld' 2>&1 | grep -q 'seen through a window'",
			   self->peer->pid, DO(self->peer, attach_text)));
}

static long attach_and_check(size_t len, long seed)
{
	return differs(attach(len, RW), len, seed);
}

/* The work is done by the first process of new user and PID namespaces. */
static long contained(long uid, action fn, long a, long b, long c)
{
	int result[2];
	long value;

	become(uid);
	must(!pipe(result) && !unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC));
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_DUMPABLE, 0);
		ctx = xrma_open(NULL);
		value = fn(a, b, c, 0, 0, 0);
		must(write(result[1], &value, sizeof(value)) > 0);
		pause();
	}
	must(read(result[0], &value, sizeof(value)) > 0);
	return value;
}

TEST_F(window, needs_no_ptrace_rights_across_containers)
{
	struct actor *other = actor_start();

	set_file("/proc/sys/kernel/yama/ptrace_scope", "2");
	DO(self->peer, contained, 1001, share_new, MIB, 5, RW);
	EXPECT_EQ(0, DO(other, contained, 1002, attach_and_check, MIB, 5));
}

/* The benchmark shows that the cost is flat. */
TEST_F(window, hundred_thousand_come_and_go)
{
	static char *windows[100000];
	const long nr = scaled(100000);

	set_file("/proc/sys/vm/max_map_count", "200000");
	DO(self->peer, share_new, 1000 * PAGE, 1, RW);
	for (int i = 0; i < nr; i++) {
		windows[i] = xrma_attach(ctx, &board->key, i % 1000 * PAGE, PAGE, RW | UNCACHED);
		ASSERT_NE(NULL, windows[i]);
	}
	EXPECT_EQ(nr, objects("windows"));
	for (int i = 0; i < nr; i += 997)
		EXPECT_EQ(0, differs_at(windows[i], PAGE, 1, i % 1000 * PAGE));
	for (int i = 0; i < nr; i++)
		ASSERT_OK(xrma_detach(ctx, windows[i]));
	EXPECT_EQ(0, objects("windows"));
}

static long cpu_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* Making them is linear, and is the yardstick. A quadratic close takes some ten times as long. */
TEST_F(window, closing_many_overlapping_regions_is_linear)
{
	struct xrma_ctx *owner = xrma_open(NULL);
	char *buf = map_small(PAGE);
	long making = cpu_us(), closing;

	for (int i = 0; i < 8000; i++) {
		ASSERT_OK(xrma_export(owner, buf, PAGE, RW, &board->key));
		attach(PAGE, RW);
	}
	making = cpu_us() - making;
	closing = cpu_us();
	xrma_close(owner);
	closing = cpu_us() - closing;
	EXPECT_GT(2 * making, closing);
	EXPECT_EQ(0, objects("regions"));
}

TEST_HARNESS_MAIN
