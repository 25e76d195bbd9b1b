// SPDX-License-Identifier: GPL-2.0
/* What belongs to one context fails, with a sentence, in another context or in a forked child. */
#include "helpers.h"

static struct xrma_watcher *watcher;
static struct xrma_queue *queue;

static void make_one_of_each(struct actor *peer)
{
	pair_with(peer, NULL);
	DO(peer, share_new, PAGE, 1, RW);
	queue = xrma_queue_create(ctx, 4);
	watcher = xrma_watcher_create(ctx, 0);
	listener = xrma_listen(ctx, NULL, NULL, NULL);
	must(queue && watcher && listener);
}

SUITE(ownership, make_one_of_each(self->peer))

/* In a child, whose end the test sees. */
#define REFUSED(failed) must((failed) && errno == EBADFD && strstr(xrma_error(), "after fork"))

static void use_inherited_queue(void)
{
	struct xrma_cqe cqe;
	int nr = 0;

	xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, "x", 1, &board->key, 0);
	REFUSED(xrma_submit(queue) == -1);
	REFUSED(xrma_reap(queue, &cqe, 1) == -1);
	REFUSED(xrma_wait(queue, &cqe, 1, 1, -1, 0) == -1);
	while (xrma_queue_next(queue))
		nr++;
	REFUSED(nr == 4);
	REFUSED(xrma_cancel(queue, 0) == -1);
	REFUSED(xrma_queue_destroy(queue) == -1);
}

static void use_all_that_is_inherited(void)
{
	struct xrma_watch watch;
	uint64_t user_data;

	use_inherited_queue();
	REFUSED(!xrma_queue_create(ctx, 4));
	REFUSED(xrma_put(ep, "x", 1, &board->key, 0, 0) == -1);
	REFUSED(!xrma_ep_of(ctx, xrma_ep_handle(ep)));
	REFUSED(xrma_disconnect(ep) == -1);
	REFUSED(!xrma_accept(listener, -1));
	REFUSED(xrma_unlisten(listener) == -1);
	REFUSED(xrma_watch(watcher, board, PAGE, 0, &watch) == -1);
	REFUSED(xrma_watcher_fired(watcher, &user_data, 1) == -1);
}

static int in_child(void (*fn)(void))
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		fn();
		_exit(0);
	}
	must(waitpid(pid, &status, 0) == pid);
	return status;
}

/* A context of the child's own changes nothing for the inherited one, nor for a grandchild. */
static void open_and_fork_again(void)
{
	struct xrma_ctx *own = xrma_open(NULL);

	must(own);
	use_all_that_is_inherited();
	queue = xrma_queue_create(own, 4);
	must(queue && !xrma_submit(queue) && !in_child(use_inherited_queue));
}

TEST_F(ownership, child_is_refused_and_the_parent_carries_on)
{
	struct xrma_cqe cqe;

	xrma_prep(xrma_queue_next(queue), XRMA_OP_GET, ep, board->bytes, PAGE / 8, &board->key, 0);
	EXPECT_EQ(0, in_child(use_all_that_is_inherited));
	EXPECT_EQ(0, in_child(open_and_fork_again));
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	ASSERT_OK(xrma_check(ctx, &cqe));
	EXPECT_EQ(0, differs(board->bytes, PAGE / 8, 1));
}

/* Each context has made one endpoint and one queue, so a count for each would give equal ids. */
TEST_F(ownership, endpoint_and_queue_of_another_context_are_refused)
{
	struct xrma_ctx *other = xrma_open(NULL);
	struct xrma_ep *foreign = xrma_connect(other, address(), board->port, NULL);
	struct xrma_queue *foreign_queue = xrma_queue_create(other, 4);
	struct xrma_options *options = XRMA_OPTIONS(.queue = xrma_queue_id(foreign_queue));
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;
	char byte;

	ASSERT_NE(NULL, foreign);
	EXPECT_FAILS(EBADF, xrma_run(ctx, xrma_prep(&sqe, XRMA_OP_SEND, foreign, "x", 1, NULL, 0),
				     NULL));
	EXPECT_NE(NULL, strstr(xrma_error(), "another context"));
	*xrma_queue_next(queue) = sqe;
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	EXPECT_FAILS(EBADF, xrma_check(ctx, &cqe));
	EXPECT_NONE(EBADF, xrma_ep_of(ctx, xrma_ep_handle(foreign)));
	EXPECT_EQ(0, objects("messages"));

	EXPECT_NONE(EBADF, xrma_connect(ctx, address(), board->port, options));
	EXPECT_NE(NULL, strstr(xrma_error(), "another context"));
	EXPECT_NONE(EBADF, xrma_listen(ctx, NULL, NULL, options));
	ASSERT_OK(xrma_get(foreign, &byte, 1, &board->key, 0, 0));
	xrma_close(other);
}

TEST_HARNESS_MAIN
