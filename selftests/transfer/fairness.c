// SPDX-License-Identifier: GPL-2.0
/* A large transfer holds up neither its submitter nor the other endpoints of its link. */
#include <poll.h>

#include "helpers.h"

#define SLICE (128 * KIB)

SUITE(fairness, (void)0)

/* The caller's global endpoint, and the one that is returned, are on one link. */
static struct xrma_ep *share_a_link(struct actor *peer)
{
	struct xrma_ep_info first, second;
	struct xrma_ep *other;

	set("links_per_peer", "1");
	pair_with(peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	other = xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	must(other && !xrma_ep_get_info(ep, &first, sizeof(first)) &&
	     !xrma_ep_get_info(other, &second, sizeof(second)) && first.link == second.link);
	return other;
}

/*
 * The small get reads a word that the large put is going to write, and so shows who came first.
 * The put has two turns before the get, and its third may still reach the owner's memory first,
 * since a write can pass an earlier read. A turn is less than five slices.
 */
TEST_F(fairness, small_get_overtakes_a_large_put)
{
	struct xrma_ep *other = share_a_link(self->peer);
	struct xrma_queue *queue = xrma_queue_create(ctx, 8);
	char *large = map_small(3 * MIB), *word = map_small(PAGE);
	size_t offset = 3 * 5 * SLICE;
	struct xrma_cqe cqes[2];

	DO(self->peer, share_new, 3 * MIB, 1, RW);
	fill(large, 3 * MIB, 2);
	ASSERT_OK(run(NULL, XRMA_OP_PREFETCH_PUT, large, 3 * MIB, 0, 0));
	ASSERT_OK(xrma_get(other, word, 8, &board->key, offset, 0));
	memset(word, 0, 8);

	xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, large, 3 * MIB, &board->key, 0);
	xrma_prep(xrma_queue_next(queue), XRMA_OP_GET, other, word, 8, &board->key, offset);
	ASSERT_EQ(2, xrma_wait(queue, cqes, 2, 2, -1, 0));
	EXPECT_EQ(0, cqes[0].status | cqes[1].status);
	EXPECT_EQ(0, differs_at(word, 8, 1, offset));
}

TEST_F(fairness, get_overtakes_a_backlog_of_puts)
{
	struct xrma_ep *other = share_a_link(self->peer);
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);
	char *large = map_small(SLICE), *small = map_small(4 * PAGE);
	struct xrma_cqe cqes[41];
	int place = -1;

	DO(self->peer, share_new, SLICE, 1, RW);
	ASSERT_OK(xrma_put(ep, large, SLICE, &board->key, 0, 0));
	ASSERT_OK(xrma_get(other, small, PAGE, &board->key, 0, 0));
	for (int i = 0; i < 40; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, large, SLICE, &board->key, 0);
	xrma_prep(xrma_queue_next(queue), XRMA_OP_GET, other, small, PAGE, &board->key, 0);
	ASSERT_EQ(41, xrma_wait(queue, cqes, 41, 41, -1, 0));
	for (int i = 0; i < 41; i++) {
		EXPECT_EQ(0, cqes[i].status);
		if (cqes[i].opcode == XRMA_OP_GET)
			place = i;
	}
	EXPECT_LE(0, place);
	EXPECT_GT(20, place);
}

static long submit_over_a_stuck_page(int opcode)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 8);
	char *buf = map_small(16 * MIB);
	struct xrma_cqe cqe;

	must(!join_port() && !stick(buf + 15 * MIB, PAGE));
	xrma_prep(xrma_queue_next(queue), opcode, ep, buf, 16 * MIB, &board->key, 0);
	/* If this thread did all the work itself, it would never get past the stuck page. */
	must(xrma_submit(queue) == 1);
	board->words[0] = 1;
	must(await_fault() && !unstick());
	must(xrma_wait(queue, &cqe, 1, 1, -1, 0) == 1 && !cqe.status);
	return opcode == XRMA_OP_GET ? differs(buf, 16 * MIB, 1) : 0;
}

static bool submit_returns(struct actor *actor)
{
	for (long end = now_ms() + 60000; !board->words[0] && now_ms() < end;)
		actor_busy(actor, 10);
	return board->words[0];
}

TEST_F(fairness, submit_leaves_a_large_local_copy_to_a_worker)
{
	share_new(16 * MIB, 1, RW);
	ASSERT_EQ(0, start_listening());
	BEGIN(self->peer, submit_over_a_stuck_page, XRMA_OP_GET);
	ASSERT_TRUE(submit_returns(self->peer));
	EXPECT_EQ(0, actor_result(self->peer));
}

TEST_F(fairness, submit_leaves_a_large_prefetch_to_a_worker)
{
	share_new(16 * MIB, 1, RW);
	board->options = *XRMA_OPTIONS(.flags = XRMA_OPT_RDMA);
	ASSERT_EQ(0, start_listening());
	BEGIN(self->peer, submit_over_a_stuck_page, XRMA_OP_PREFETCH_GET);
	ASSERT_TRUE(submit_returns(self->peer));
	EXPECT_EQ(0, actor_result(self->peer));
}

/* Nobody polls the device here, so a completion that raises no interrupt would never be seen. */
TEST_F(fairness, completion_before_the_arming_is_not_lost)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 8);
	struct pollfd ready = { xrma_queue_fd(queue), POLLIN };
	char *buf = map_small(PAGE);
	struct xrma_cqe cqe;

	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(xrma_get(ep, buf, 8, &board->key, 0, 0));
	set_file("/sys/kernel/debug/xrma/arm_delay_ms", "20");
	for (int i = 0; i < 20; i++) {
		xrma_prep(xrma_queue_next(queue), XRMA_OP_GET, ep, buf, 8, &board->key, 8 * i);
		ASSERT_EQ(1, xrma_submit(queue));
		ASSERT_EQ(1, poll(&ready, 1, 60000));
		ASSERT_EQ(1, xrma_reap(queue, &cqe, 1));
		EXPECT_EQ(0, cqe.status + differs_at(buf, 8, 1, 8 * i));
	}
}

TEST_HARNESS_MAIN
