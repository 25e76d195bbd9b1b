// SPDX-License-Identifier: GPL-2.0
/*
 * Windows that are exported again, or given as buffers.
 *
 *	the test ---- endpoint ----> the peer ---- window ----> the first owner
 */
#include "helpers.h"

#define LEN	(64 * KIB)
#define WORKERS	16

FIXTURE_VARIANT(reexport) { unsigned int flags; };

static struct actor *first;

static void cast(struct actor *peer, unsigned int flags)
{
	first = actor_start();
	must(!DO(first, become, 1001) && !DO(peer, become, 1002));
	pair_with(peer, XRMA_OPTIONS(.flags = flags));
}

SUITE(reexport, cast(self->peer, variant->flags))

FIXTURE_VARIANT_ADD(reexport, local) { 0 };
FIXTURE_VARIANT_ADD(reexport, rdma) { XRMA_OPT_RDMA };

/* Attaches the board's key, and replaces that by a key to the window. */
static char *export_again(size_t len, unsigned int attach_rights, unsigned int export_rights)
{
	char *window = xrma_attach(ctx, &board->key, 0, len, attach_rights | XRMA_ATTACH_UNCACHED);

	must(window && !share(window, len, export_rights));
	return window;
}

TEST_F(reexport, feature_bit_says_whether_a_get_works)
{
	DO(first, share_new, PAGE, 1, RW);
	DO(self->peer, export_again, PAGE, RW, RW);
	EXPECT_FAILS(has_feature(XRMA_FEATURE_EXPORTED_WINDOWS) ? 0 : ENXIO,
		     xrma_get(ep, map_small(PAGE), PAGE, &board->key, 0, 0));
}

TEST_F(reexport, bytes_reach_the_first_owner)
{
	char *theirs = (char *)DO(first, share_new, LEN, 1, RW), *ours = map_small(LEN);
	uint64_t old;

	DO(self->peer, export_again, LEN, RW, RW);
	ASSERT_OK(xrma_get(ep, ours, LEN, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, LEN, 1));
	fill(ours, LEN, 2);
	ASSERT_OK(xrma_put(ep, ours, LEN - 13, &board->key, 13, 0));
	EXPECT_EQ(0, DO(first, differs, theirs, 13, 1));
	EXPECT_EQ(0, DO(first, differs, theirs + 13, LEN - 13, 2));

	ASSERT_OK(xrma_swap(ep, &board->key, 8, 8, 40, &old));
	ASSERT_OK(xrma_fetch_add(ep, &board->key, 8, 8, 2, &old));
	EXPECT_EQ(40, old);
	EXPECT_EQ(42, DO(first, peek, theirs + 8));

	DO(first, remap, theirs, LEN, 3);
	ASSERT_OK(xrma_get(ep, ours, LEN, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, LEN, 3));
}

TEST_F(reexport, both_keys_limit_the_rights)
{
	char *theirs = (char *)DO(first, share_new, LEN, 1, XRMA_READ), *ours = map_small(LEN);
	char *window;

	DO(self->peer, export_again, LEN, XRMA_READ, RW);
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, 0));
	EXPECT_FAILS(ENXIO, xrma_put(ep, ours + PAGE, PAGE, &board->key, 0, 0));

	ASSERT_EQ(0, DO(first, share, theirs, LEN, RW));
	window = (char *)DO(self->peer, export_again, LEN, RW, XRMA_READ);
	EXPECT_FAILS(EACCES, xrma_put(ep, ours + PAGE, PAGE, &board->key, 0, 0));

	ASSERT_EQ(0, DO(self->peer, share, window, LEN, RW));
	ASSERT_OK(xrma_put(ep, ours, PAGE, &board->key, 0, 0));
	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, window, LEN, PROT_READ));
	EXPECT_FAILS(ENXIO, xrma_put(ep, ours + PAGE, PAGE, &board->key, 0, 0));
	EXPECT_EQ(0, DO(first, differs, theirs, LEN, 1));
}

TEST_F(reexport, access_ends_with_either_mapping_or_key)
{
	char *theirs = (char *)DO(first, share_new, LEN, 1, RW), *ours = map_small(PAGE), *window;
	struct xrma_key key = board->key;

	board->keys[0] = key;
	window = (char *)DO(self->peer, export_again, LEN, RW, RW);
	ASSERT_EQ(0, DO(first, sys, SYS_munmap, theirs, PAGE));
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, 0, 0));
	ASSERT_EQ(0, DO(self->peer, sys, SYS_munmap, window + LEN - PAGE, PAGE));
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, LEN - PAGE, 0));
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, PAGE, 0));
	ASSERT_EQ(0, DO(first, unshare_key, &board->keys[0]));
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, PAGE, 0));
}

static long attach_at(char *addr)
{
	return xrma_attach_at(ctx, &board->key, 0, PAGE, RW, addr) ? 0 : -errno;
}

TEST_F(reexport, chains_and_cycles_end)
{
	char *ours = map_small(PAGE), *here, *there;

	DO(first, share_new, PAGE, 1, RW);
	for (int windows = 1; windows <= 4; windows++)
		DO(windows % 2 ? first : self->peer, export_again, PAGE, RW, RW);
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, PAGE, 1));
	DO(self->peer, export_again, PAGE, RW, RW);
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, 0, 0));

	there = (char *)DO(first, share_new, PAGE, 1, RW);
	here = (char *)DO(self->peer, export_again, PAGE, RW, RW);
	ASSERT_NE(NULL, here);
	ASSERT_EQ(0, DO(first, attach_at, there));
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, 0, 0));
}

/* Unprivileged processes may not catch the kernel's faults unless this is set. */
static char *stuck_window_source(void)
{
	set_file("/proc/sys/vm/unprivileged_userfaultfd", "1");
	return (char *)DO(first, share_stuck);
}

static void expect_completions(struct __test_metadata *_metadata, struct xrma_queue *queue, int nr)
{
	struct xrma_cqe cqe;

	while (nr--) {
		ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, 60000, 0));
		EXPECT_EQ(0, cqe.status);
	}
}

/* Each endpoint may have only a few requests out, so this uses one for each. */
static void get_many(struct xrma_queue *queue, char *buf, unsigned int flags)
{
	for (int i = 0; i < WORKERS + 4; i++) {
		struct xrma_ep *own = xrma_connect(ctx, address(), board->port,
						   XRMA_OPTIONS(.flags = flags));

		must(own);
		xrma_prep(xrma_queue_next(queue), XRMA_OP_GET, own, buf, 8, &board->key, 0);
		must(xrma_submit(queue) == 1);
	}
}

TEST_F(reexport, stuck_first_owner_holds_no_worker_of_the_peers)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);
	char *ours = map_small(PAGE);

	stuck_window_source();
	DO(self->peer, export_again, PAGE, RW, RW);
	get_many(queue, ours, XRMA_OPT_RDMA);
	ASSERT_EQ(1, DO(first, await_fault));

	/* A resolve needs one of the peer's workers. */
	DO(self->peer, share_new, PAGE, 1, RW);
	ep = xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	ASSERT_OK(xrma_get(ep, ours + 8, 8, &board->key, 0, 0));
	DO(first, unstick);
	expect_completions(_metadata, queue, WORKERS + 4);
}

static long send_some(long nr)
{
	while (nr--)
		must(!xrma_send(ep, "message", 8));
	return 0;
}

/* A receive that was posted before its message came is continued by a worker. */
TEST_F(reexport, window_as_a_receive_buffer_holds_no_worker)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);
	char *theirs = stuck_window_source(), *ours = map_small(PAGE);
	char *window = xrma_attach(ctx, &board->key, 0, PAGE, RW);
	struct xrma_cqe cqe;

	for (int i = 0; i <= WORKERS + 4; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, ep, i < WORKERS + 4 ? window : ours,
			  8, NULL, 0)->user_data = i;
	ASSERT_EQ(WORKERS + 5, xrma_submit(queue));
	DO(self->peer, send_some, WORKERS + 5);
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, 60000, 0));
	EXPECT_EQ(WORKERS + 4, cqe.user_data);
	EXPECT_STREQ("message", ours);

	DO(first, unstick);
	expect_completions(_metadata, queue, WORKERS + 4);
	EXPECT_EQ('m', DO(first, peek, theirs));
}

/* The bytes of an emulated get are copied out by a worker. */
TEST_F(reexport, window_as_the_target_of_a_get_holds_no_worker)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);
	char *theirs = stuck_window_source(), *ours = map_small(PAGE);
	char *window = xrma_attach(ctx, &board->key, 0, PAGE, RW);
	struct xrma_cqe cqe;

	DO(self->peer, share_new, PAGE, 1, RW);
	get_many(queue, window, XRMA_OPT_RDMA);
	ASSERT_EQ(1, DO(first, await_fault));

	xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, ep, ours, 8, NULL, 0)->user_data = 1;
	ASSERT_EQ(1, xrma_submit(queue));
	DO(self->peer, send_some, 1);
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, 60000, 0));
	EXPECT_EQ(1, cqe.user_data);

	DO(first, unstick);
	expect_completions(_metadata, queue, WORKERS + 4);
	EXPECT_EQ(0, DO(first, differs, theirs, 8, 1));
}

TEST_HARNESS_MAIN
