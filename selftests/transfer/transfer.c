// SPDX-License-Identifier: GPL-2.0
/* Put, get, atomics and queues, each on a local endpoint and over RDMA. */
#include <poll.h>
#include <pthread.h>
#include <sys/time.h>

#include "adapter.h"

FIXTURE_VARIANT(transfer) { unsigned int flags; };

SUITE(transfer, pair_with(self->peer, XRMA_OPTIONS(.flags = variant->flags)))

FIXTURE_VARIANT_ADD(transfer, local) { 0 };
FIXTURE_VARIANT_ADD(transfer, rdma) { XRMA_OPT_RDMA };

TEST_F(transfer, moves_any_size_at_any_alignment)
{
	static const size_t sizes[] = { 0, 1, 7, 80, 221, 4095, 4097, 65536, 2 * MIB + 4099 };
	char *theirs = (char *)DO(self->peer, map_small, 4 * MIB), *ours = map_small(4 * MIB);
	int remote_path = bounced() ? XRMA_PATH_EMULATED : XRMA_PATH_ZCOPY;
	unsigned int flags = bounced() ? 0 : XRMA_F_ZCOPY;
	struct xrma_cqe cqe;

	ASSERT_EQ(0, DO(self->peer, share, theirs + 3, 4 * MIB - 3, RW));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t len = sizes[i], at = i * 1021, skew = i * 509;

		DO(self->peer, fill, theirs, at + len + 100, 1);
		fill(ours + skew, len + 8, 2);
		ASSERT_OK(run(&cqe, XRMA_OP_PUT, ours + skew, len, at, flags));
		EXPECT_EQ(len, cqe.value);
		if (len > 220)
			EXPECT_EQ(variant->flags ? remote_path : XRMA_PATH_LOCAL, cqe.paths);
		EXPECT_EQ(0, DO(self->peer, differs, theirs, at + 3, 1));
		EXPECT_EQ(0, DO(self->peer, differs, theirs + 3 + at, len, 2));
		EXPECT_EQ(0,
			  DO(self->peer, differs_at, theirs + 3 + at + len, 64, 1, 3 + at + len));

		fill(ours, len + 100, 3);
		ASSERT_OK(xrma_get(ep, ours + 5, len, &board->key, at, flags));
		EXPECT_EQ(0, differs(ours, 5, 3) + differs(ours + 5, len, 2));
		EXPECT_EQ(0, differs_at(ours + 5 + len, 64, 3, 5 + len));
	}
}

TEST_F(transfer, bad_input_has_its_own_errno)
{
	char *theirs = (char *)DO(self->peer, share_new, MIB, 1, XRMA_READ), *ours = map_small(MIB);
	struct xrma_key good = board->key, key;
	struct xrma_sqe sqe;
	int status;

	/* With a warm lease, the secret is checked on this side. */
	ASSERT_OK(xrma_get(ep, ours, MIB, &good, 0, 0));
	fill(ours, MIB, 2);
	key = good;
	key.secret[0] ^= 1;
	EXPECT_FAILS(EKEYREJECTED, xrma_get(ep, ours, PAGE, &key, 0, 0));
	key = good;
	key.end = 0;
	EXPECT_FAILS(EBADMSG, xrma_get(ep, ours, PAGE, &key, 0, 0));
	EXPECT_FAILS(ERANGE, xrma_get(ep, ours, MIB, &good, 1, 0));
	EXPECT_FAILS(EOVERFLOW, xrma_get(ep, ours, SIZE_MAX, &good, 8, 0));
	EXPECT_FAILS(EACCES, xrma_put(ep, ours, PAGE, &good, 0, 0));
	EXPECT_FAILS(EINVAL, xrma_get(ep, ours, PAGE, &good, 0, 1 << 20));
	EXPECT_FAILS(EFAULT, xrma_get(ep, ours + MIB, PAGE, &good, 0, 0));
	EXPECT_FAILS(EFAULT, xrma_get(ep, (void *)(-2 * PAGE), PAGE, &good, 0, 0));
	EXPECT_FAILS(EFAULT, xrma_get(ep, (void *)"constant", 8, &good, 0, 0));

	key = good;
	key.flags = RW;
	key.length *= 2;
	EXPECT_FAILS(EACCES, xrma_put(ep, ours, PAGE, &key, 0, 0));
	EXPECT_FAILS(EACCES, xrma_fetch_add(ep, &key, 0, 8, 1, NULL));
	EXPECT_FAILS(ERANGE, xrma_get(ep, ours, 1, &key, MIB, 0));
	ASSERT_OK(xrma_export(ctx, ours, MIB, RW, &key));
	EXPECT_FAILS(EXDEV, xrma_get(ep, ours, PAGE, &key, 0, 0));
	xrma_prep(&sqe, XRMA_OP_GET, ep, ours, PAGE, &good, 0)->ep += 100;
	EXPECT_FAILS(EBADF, xrma_run(ctx, &sqe, NULL));
	xrma_prep(&sqe, 99, ep, NULL, 0, NULL, 0);
	EXPECT_FAILS(EINVAL, xrma_run(ctx, &sqe, NULL));
	if (!fork())
		_exit(xrma_get(ep, ours, PAGE, &good, 0, 0) != -1 || errno != EBADFD);
	ASSERT_LT(0, wait(&status));
	EXPECT_EQ(0, status);

	EXPECT_EQ(0, differs(ours, MIB, 2));
	EXPECT_EQ(0, DO(self->peer, differs, theirs, MIB, 1));
	ASSERT_OK(xrma_get(ep, ours, MIB, &good, 0, 0));
	EXPECT_EQ(0, differs(ours, MIB, 1));

	DO(self->peer, share_new, PAGE, 1, XRMA_WRITE);
	key = board->key;
	key.flags = RW;
	ASSERT_OK(xrma_put(ep, ours, PAGE, &key, 0, 0));
	EXPECT_FAILS(EACCES, xrma_get(ep, ours, PAGE, &key, 0, 0));
	EXPECT_FAILS(EFAULT, xrma_put(ep, ours + MIB, 8, &key, 0, 0));
}

TEST_F(transfer, one_failure_leaves_the_others_alone)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);
	char *ours = map_small(64 * KIB), *theirs[3];
	struct xrma_cqe cqes[30];

	fill(ours, 64 * KIB, 1);
	for (int i = 0; i < 3; i++) {
		theirs[i] = (char *)DO(self->peer, share_new, 64 * KIB, 0, RW);
		board->keys[i] = board->key;
		ASSERT_OK(xrma_put(ep, ours, 64 * KIB, &board->key, 0, 0));
	}
	DO(self->peer, sys, SYS_munmap, theirs[1], 64 * KIB);
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->keys[2]));

	fill(ours, 64 * KIB, 2);
	for (int i = 0; i < 30; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, ours, 64 * KIB,
			  &board->keys[i % 3], 0)->user_data = i % 3;
	ASSERT_EQ(30, xrma_wait(queue, cqes, 30, 30, -1, 0));
	for (int i = 0; i < 30; i++)
		EXPECT_EQ(((int []){ 0, -ENXIO, -EKEYREVOKED })[cqes[i].user_data], cqes[i].status);
	EXPECT_EQ(0, DO(self->peer, differs, theirs[0], 64 * KIB, 2));
	EXPECT_EQ(0, DO(self->peer, differs, theirs[2], 64 * KIB, 1));
}

TEST_F(transfer, works_while_the_owner_is_stopped)
{
	char *theirs = (char *)DO(self->peer, map_small, MIB), *ours = map_small(2 * MIB);

	ASSERT_EQ(0, DO(self->peer, share, theirs, MIB, RW));
	kill(self->peer->pid, SIGSTOP);
	ASSERT_LT(0, waitpid(self->peer->pid, NULL, WUNTRACED));
	fill(ours, MIB, 1);
	ASSERT_OK(xrma_put(ep, ours, MIB, &board->key, 0, 0));
	ASSERT_OK(xrma_get(ep, ours + MIB, MIB, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours + MIB, MIB, 1));
	kill(self->peer->pid, SIGCONT);
	EXPECT_EQ(0, DO(self->peer, differs, theirs, MIB, 1));
}

TEST_F(transfer, prefetch_saves_the_misses)
{
	char *ours = map_small(5 * MIB);
	long misses, resolves;

	DO(self->peer, share_new, 5 * MIB, 1, RW);
	ASSERT_OK(run(NULL, XRMA_OP_PREFETCH_GET, ours, 5 * MIB, 0, 0));
	EXPECT_EQ(0, ours[0]);
	misses = counter("cache_misses");
	resolves = counter("resolves");
	ASSERT_OK(xrma_get(ep, ours, 5 * MIB, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, 5 * MIB, 1));
	EXPECT_EQ(misses, counter("cache_misses"));
	EXPECT_EQ(resolves, counter("resolves"));
}

static sig_atomic_t signals;

static void count_signal(int signal)
{
	__atomic_fetch_add(&signals, 1, __ATOMIC_RELAXED);
}

/* Among them are the first, which put the notifiers in. */
TEST_F(transfer, handled_signals_interrupt_nothing)
{
	struct itimerval often = { { 0, 5000 }, { 0, 100 } };
	char *ours = map_small(MIB);

	DO(self->peer, share_new, MIB, 1, RW);
	signal(SIGALRM, count_signal);
	setitimer(ITIMER_REAL, &often, NULL);
	for (int i = 0; i < 4 || __atomic_load_n(&signals, __ATOMIC_RELAXED) < 10; i++)
		ASSERT_OK(xrma_get(ep, ours, MIB, &board->key, 0, 0));
	setitimer(ITIMER_REAL, &(struct itimerval) {}, NULL);
	EXPECT_EQ(0, differs(ours, MIB, 1));
}

/* On iWARP, writes that are posted behind a read complete before it. */
TEST_F(transfer, gets_and_puts_interleave)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 32);
	char *ours = map_small(MIB);
	struct xrma_cqe cqe;

	DO(self->peer, share_new, MIB + PAGE, 1, RW);
	ASSERT_OK(run(NULL, XRMA_OP_PREFETCH_PUT, board->bytes, 8, MIB, 0));
	ASSERT_OK(run(NULL, XRMA_OP_PREFETCH_GET, ours, MIB, 0, 0));
	for (size_t at = 0; at < MIB; at += 64 * KIB) {
		xrma_prep(xrma_queue_next(queue), XRMA_OP_GET, ep, ours + at, 64 * KIB, &board->key,
			  at)->user_data = at;
		xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, board->bytes, 8, &board->key,
			  MIB);
	}
	for (int i = 0; i < 32; i++) {
		size_t last;

		ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
		ASSERT_EQ(0, cqe.status);
		last = cqe.user_data + 64 * KIB - 8;
		if (cqe.opcode == XRMA_OP_GET)
			EXPECT_EQ(0, differs_at(ours + last, 8, 1, last));
	}
	EXPECT_EQ(0, differs(ours, MIB, 1));
}

TEST_F(transfer, completions_wake_poll)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct pollfd fd = { xrma_queue_fd(queue), POLLIN };
	char *ours = map_small(MIB);
	struct xrma_cqe cqe;

	DO(self->peer, share_new, MIB, 1, RW);
	EXPECT_EQ(0, poll(&fd, 1, 0));
	EXPECT_FAILS(ETIMEDOUT, xrma_wait(queue, &cqe, 1, 1, 10, 0));
	xrma_prep(xrma_queue_next(queue), XRMA_OP_GET, ep, ours, MIB, &board->key, 0)->user_data =
		77;
	ASSERT_EQ(1, xrma_submit(queue));
	ASSERT_EQ(1, poll(&fd, 1, -1));
	ASSERT_EQ(1, xrma_reap(queue, &cqe, 1));
	EXPECT_EQ(77, cqe.user_data);
	EXPECT_EQ(0, cqe.status + differs(ours, MIB, 1));
	EXPECT_EQ(0, poll(&fd, 1, 0));
	ASSERT_OK(xrma_queue_destroy(queue));
}

TEST_F(transfer, full_rings_lose_nothing)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 2);
	long *ours = map_small(PAGE), sent = 0, seen = 0;
	struct xrma_sqe *sqe;
	struct xrma_cqe cqe;

	DO(self->peer, share_new, PAGE, 1, RW);
	do {
		while (sent < 32 && (sqe = xrma_queue_next(queue))) {
			xrma_prep(sqe, XRMA_OP_GET, ep, ours + sent, 8, &board->key, sent * 8);
			sqe->user_data = sent++;
		}
	} while (xrma_submit(queue) > 0);
	EXPECT_EQ(EBUSY, errno);
	EXPECT_GE(12, sent);
	for (long i = 0; i < sent; i++) {
		ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
		seen |= 1L << cqe.user_data;
	}
	EXPECT_EQ((1L << sent) - 1, seen);
	EXPECT_EQ(0, differs(ours, sent * 8, 1));
}

static long wait_notify(int timeout_ms)
{
	uint64_t value;

	return xrma_wait_notify(ep, &value, timeout_ms) ? -errno : (long)value;
}

static long check_when_notified(char *buf, size_t len, long seed)
{
	long value = wait_notify(-1);

	return differs(buf, len, seed) ? -1 : value;
}

TEST_F(transfer, scatters_then_notifies)
{
	enum { NR = 5000, LEN = 304 };
	char *theirs = (char *)DO(self->peer, map_small, 2 * MIB), *ours = map_small(2 * MIB);
	struct xrma_extent *extents = calloc(NR, sizeof(*extents));
	long resolves = counter("resolves");
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	DO(self->peer, fill, theirs, 2 * MIB, 0);
	for (int i = 0; i < 8; i++) {
		ASSERT_EQ(0, DO(self->peer, share, theirs + i * (NR / 8 * LEN), NR / 8 * LEN, RW));
		board->keys[i] = board->key;
	}
	fill(ours, NR * LEN, 1);
	for (int i = 0; i < NR; i++) {
		int block = i * 2003 % NR;

		extents[i] = (struct xrma_extent) {
			(uintptr_t)ours + block * LEN, LEN, block % (NR / 8) * LEN,
			board->keys[block / (NR / 8)],
		};
	}
	xrma_prep(&sqe, XRMA_OP_PUT, ep, extents, NR, NULL, 0)->flags = XRMA_F_SCATTER |
		XRMA_F_NOTIFY;
	sqe.value = 0x1122334455667788;
	BEGIN(self->peer, check_when_notified, theirs, NR * LEN, 1);
	ASSERT_OK(xrma_run(ctx, &sqe, &cqe));
	EXPECT_EQ(NR * LEN, cqe.value);
	EXPECT_EQ(0x1122334455667788, actor_result(self->peer));
	EXPECT_GE(8, counter("resolves") - resolves);

	memset(ours, 0, NR * LEN);
	xrma_prep(&sqe, XRMA_OP_GET, ep, extents, NR, NULL, 0)->flags = XRMA_F_SCATTER;
	ASSERT_OK(xrma_run(ctx, &sqe, NULL));
	EXPECT_EQ(0, differs(ours, NR * LEN, 1));

	/* One bad extent withholds the notification. */
	extents[NR / 2].key.secret[0] ^= 1;
	xrma_prep(&sqe, XRMA_OP_PUT, ep, extents, NR, NULL, 0)->flags = XRMA_F_SCATTER |
		XRMA_F_NOTIFY;
	sqe.value = 1;
	EXPECT_FAILS(EKEYREJECTED, xrma_run(ctx, &sqe, NULL));
	ASSERT_OK(xrma_notify(ep, 2));
	EXPECT_EQ(2, DO(self->peer, wait_notify, -1));
	sqe.length = 1 << 20;
	EXPECT_FAILS(E2BIG, xrma_run(ctx, &sqe, NULL));
}

TEST_F(transfer, flush_comes_after_all_before_it)
{
	char *theirs = (char *)DO(self->peer, share_new, MIB, 0, RW), *ours = map_small(MIB);
	struct xrma_queue *queue = xrma_queue_create(ctx, 32);
	struct xrma_cqe cqes[17];
	struct xrma_sqe *sqe;

	fill(ours, MIB, 1);
	for (size_t at = 0; at < MIB; at += 64 * KIB)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, ours + at, 64 * KIB, &board->key,
			  at);
	sqe = xrma_prep(xrma_queue_next(queue), XRMA_OP_FLUSH, ep, NULL, 0, NULL, 0);
	sqe->flags = XRMA_F_NOTIFY;
	sqe->value = 5;
	BEGIN(self->peer, check_when_notified, theirs, MIB, 1);
	ASSERT_EQ(17, xrma_wait(queue, cqes, 17, 17, -1, 0));
	EXPECT_EQ(XRMA_OP_FLUSH, cqes[16].opcode);
	EXPECT_EQ(0, cqes[16].status);
	EXPECT_EQ(5, actor_result(self->peer));

	/* It reports a failure that is long over, once, and does not notify then. */
	xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, ours, 8, &board->key, MIB);
	ASSERT_EQ(1, xrma_wait(queue, cqes, 1, 1, -1, 0));
	for (int i = 0; i < 2; i++) {
		sqe = xrma_prep(xrma_queue_next(queue), XRMA_OP_FLUSH, ep, NULL, 0, NULL, 0);
		sqe->flags = XRMA_F_NOTIFY;
		sqe->value = 6 + i;
		ASSERT_EQ(1, xrma_wait(queue, cqes, 1, 1, -1, 0));
		EXPECT_EQ(i ? 0 : -ERANGE, cqes[0].status);
	}
	EXPECT_EQ(7, DO(self->peer, wait_notify, -1));
}

static long load_word(long *addr)
{
	return *addr;
}

TEST_F(transfer, atomics_of_both_sizes)
{
	for (int cpu = 0; cpu < 2; cpu++) {
		long *theirs = (long *)DO(self->peer, map_small, PAGE);
		struct xrma_cqe cqe;
		uint64_t old;

		ASSERT_EQ(0, DO(self->peer, share, theirs, PAGE, RW |
				(cpu ? XRMA_EXPORT_CPU_ATOMICS : 0)));
		EXPECT_EQ(1, xrma_ep_cpu_atomics(ep, &board->key));
		ASSERT_OK(xrma_swap(ep, &board->key, 8, 8, 0x5ffffffff, &old));
		EXPECT_EQ(0, old);
		ASSERT_OK(xrma_fetch_add(ep, &board->key, 8, 4, 2, &old));
		EXPECT_EQ(0xffffffff, old);
		ASSERT_OK(xrma_fetch_add(ep, &board->key, 8, 8, 1L << 32, &old));
		EXPECT_EQ(0x500000001, old);
		ASSERT_OK(xrma_compare_swap(ep, &board->key, 12, 4, 5, 9, &old));
		EXPECT_EQ(6, old);
		ASSERT_OK(xrma_compare_swap(ep, &board->key, 12, 4, 6, 9, &old));
		ASSERT_OK(xrma_swap(ep, &board->key, 8, 4, 3, &old));
		EXPECT_EQ(1, old);
		ASSERT_OK(xrma_compare_swap(ep, &board->key, 8, 8, 0, 1, &old));
		ASSERT_OK(xrma_compare_swap(ep, &board->key, 8, 8, old, old + 1, &old));
		EXPECT_EQ(0x900000004, DO(self->peer, load_word, theirs + 1));
		EXPECT_EQ(0, DO(self->peer, load_word, theirs) |
			  DO(self->peer, load_word, theirs + 2));

		ASSERT_OK(run(&cqe, XRMA_OP_FETCH_ADD, NULL, 8, 0, XRMA_F_ZCOPY));
		EXPECT_EQ(variant->flags ? XRMA_PATH_ZCOPY : XRMA_PATH_LOCAL, cqe.paths);
		EXPECT_FAILS(EINVAL, xrma_fetch_add(ep, &board->key, 4, 8, 1, NULL));
		EXPECT_FAILS(EINVAL, xrma_fetch_add(ep, &board->key, 0, 2, 1, NULL));

		/* Half of a device's word */
		ASSERT_EQ(0, DO(self->peer, share, (char *)theirs + 12, 4, RW));
		ASSERT_OK(xrma_fetch_add(ep, &board->key, 0, 4, 1, &old));
		EXPECT_EQ(0xa00000004, DO(self->peer, load_word, theirs + 1));
	}
}

static void *add_remotely(void *size)
{
	for (int i = 0; i < 200; i++)
		must(!xrma_fetch_add(ep, &board->key, 0, (size_t)size, 1, NULL));
	return NULL;
}

static long add_until_told(long *word)
{
	long adds = 0;

	for (; !__atomic_load_n(&board->words[0], __ATOMIC_RELAXED); adds++) {
		__atomic_fetch_add(word, 1, __ATOMIC_RELAXED);
		__atomic_store_n(&board->words[1], 1, __ATOMIC_RELAXED);
	}
	return adds;
}

TEST_F(transfer, atomics_lose_no_update)
{
	for (int cpu = 0; cpu < 2; cpu++) {
		long *theirs = (long *)DO(self->peer, map_small, PAGE), adds;
		pthread_t threads[2];

		ASSERT_EQ(0, DO(self->peer, share, theirs, PAGE, RW |
				(cpu ? XRMA_EXPORT_CPU_ATOMICS : 0)));
		board->words[0] = !cpu;
		board->words[1] = 0;
		BEGIN(self->peer, add_until_told, theirs);
		while (cpu && !__atomic_load_n(&board->words[1], __ATOMIC_RELAXED))
			usleep(1000);
		for (long i = 0; i < 2; i++)
			ASSERT_EQ(0, pthread_create(&threads[i], NULL, add_remotely,
						    (void *)(cpu ? 8L : 4L << i)));
		for (int i = 0; i < 2; i++)
			pthread_join(threads[i], NULL);
		board->words[0] = 1;
		adds = actor_result(self->peer);
		EXPECT_EQ(400 + adds, DO(self->peer, load_word, theirs));
	}
}

static void *find_mapping(const char *name)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	void *addr = NULL;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, name))
			addr = (void *)strtoul(line, NULL, 16);
	fclose(maps);
	return addr;
}

TEST_F(transfer, device_memory_is_never_copied)
{
	char *ours = map_small(PAGE), *bar;
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	DO(self->peer, share_new, PAGE, 1, RW);
	for (size_t len = 1; len <= PAGE; len *= 8) {
		xrma_prep(&sqe, XRMA_OP_PUT, ep, ours, len, &board->key, 0);
		sqe.memory = XRMA_MEMORY_DEVICE;
		xrma_run(ctx, &sqe, &cqe);
		EXPECT_EQ(variant->flags ? 0 : -EOPNOTSUPP, cqe.status);
		if (variant->flags)
			EXPECT_EQ(XRMA_PATH_ZCOPY, cqe.paths);
	}
	EXPECT_FAILS(has_feature(XRMA_FEATURE_DMABUF) ? EBADF : EOPNOTSUPP,
		     xrma_run(ctx, xrma_prep_dmabuf(&sqe, STDIN_FILENO, 0), NULL));

	/* The vDSO's clock is mapped without pages, as a GPU's memory is. */
	bar = find_mapping("[vvar_vclock]");
	if (!bar)
		bar = find_mapping("[vvar]");
	ASSERT_NE(NULL, bar);
	EXPECT_FAILS(EOPNOTSUPP, xrma_put(ep, bar, 8, &board->key, 0, 0));
	EXPECT_FAILS(EOPNOTSUPP, xrma_put(ep, bar, PAGE, &board->key, 0, 0));
	EXPECT_FAILS(EOPNOTSUPP, xrma_send(ep, bar, 8));
}

static long put_something(void)
{
	return xrma_put(ep, board->bytes, PAGE, &board->key, 0, 0);
}

TEST_F(transfer, stuck_owner_holds_up_nobody_else)
{
	struct actor *victim = actor_start();
	char *ours = map_small(PAGE);
	struct xrma_key good;

	DO(self->peer, share_new, PAGE, 1, RW);
	good = board->key;
	DO(self->peer, share_stuck);
	ASSERT_EQ(0, DO(victim, join_port));
	BEGIN(victim, put_something);
	ASSERT_EQ(1, DO(self->peer, await_fault));

	ASSERT_OK(xrma_get(ep, ours, PAGE, &good, 0, 0));
	EXPECT_EQ(0, differs(ours, PAGE, 1));
	EXPECT_EQ(SIGKILL, actor_kill(victim));
	EXPECT_EQ(0, DO(self->peer, unshare_key, &board->key));
}

SUITE(remote, pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA)))

TEST_F(remote, nothing_lands_after_a_deadline_or_a_cancel)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	char *theirs = (char *)DO(self->peer, share_stuck), *ours = map_small(PAGE);
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	memset(ours, 1, PAGE);
	xrma_prep(&sqe, XRMA_OP_PUT, ep, ours, PAGE, &board->key, 0)->timeout_ms = 200;
	EXPECT_FAILS(ETIMEDOUT, xrma_run(ctx, &sqe, NULL));
	xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, ours, PAGE, &board->key, 0)->user_data =
		4;
	ASSERT_EQ(1, xrma_submit(queue));
	ASSERT_EQ(1, DO(self->peer, await_fault));
	EXPECT_FAILS(ESRCH, xrma_cancel(queue, 5));
	ASSERT_OK(xrma_cancel(queue, 4));
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	EXPECT_EQ(-ECANCELED, cqe.status);

	/* This one is for the owner's CPU, which is answered for at the deadline. */
	ASSERT_EQ(0, DO(self->peer, share, theirs, PAGE, RW | XRMA_EXPORT_CPU_ATOMICS));
	xrma_prep(&sqe, XRMA_OP_SWAP, ep, NULL, 8, &board->key, 0)->timeout_ms = 200;
	sqe.value = 1;
	EXPECT_FAILS(ETIMEDOUT, xrma_run(ctx, &sqe, NULL));

	DO(self->peer, unstick);
	EXPECT_TRUE(objects_reach("messages", 0));
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, 0));
	EXPECT_EQ(NULL, memchr(ours, 1, PAGE));
}

SUITE(local, pair_with(self->peer, NULL))

/* Megabytes of one file, over and over, stand in for gigabytes of memory. */
static void *share_repeated(size_t len)
{
	char *buf = map_small(len);
	int fd = memfd_create("tile", 0);

	must(!ftruncate(fd, 31 * MIB));
	for (size_t at = 0; at < len; at += 31 * MIB)
		must(mmap(buf + at, 31 * MIB, PROT_RW, MAP_SHARED | MAP_FIXED, fd, 0) == buf + at);
	fill(buf, 31 * MIB, 1);
	must(!share(buf, len, RW));
	return buf;
}

TEST_F(local, moves_more_than_two_gibibytes)
{
	const size_t len = 67 * 31 * MIB;
	char *ours = map_small(len);
	struct xrma_cqe cqe;

	set("cache_max_bytes", "64M");
	madvise(ours, len, MADV_HUGEPAGE);
	DO(self->peer, share_repeated, len);
	ASSERT_OK(run(&cqe, XRMA_OP_GET, ours, len, 0, 0));
	EXPECT_EQ(len, cqe.value);
	for (size_t at = 0; at < len; at += 31 * MIB)
		ASSERT_EQ(0, differs(ours + at, 31 * MIB, 1));
}

TEST_HARNESS_MAIN
