// SPDX-License-Identifier: GPL-2.0
/* Messages, notifications and events, each on local endpoints and over RDMA. */
#include <sys/time.h>

#include "adapter.h"

FIXTURE_VARIANT(message) { unsigned int flags; };

SUITE(message, pair_with(self->peer, XRMA_OPTIONS(.flags = variant->flags, .recv_depth = 4)))

FIXTURE_VARIANT_ADD(message, local) { 0 };
FIXTURE_VARIANT_ADD(message, rdma) { XRMA_OPT_RDMA };

static long send_filled(size_t len, long seed)
{
	char *buf = map_small(len + 1);

	fill(buf, len, seed);
	return xrma_send(ep, buf, len) ? -errno : 0;
}

static long receive_filled(size_t len, long seed)
{
	char *buf = map_small(len + 1);

	return xrma_recv(ep, buf, len + 1, -1) != (ssize_t)len || differs(buf, len, seed);
}

static long hang_up(void)
{
	return xrma_disconnect(ep);
}

static long notify(long value)
{
	return xrma_notify(ep, value);
}

TEST_F(message, of_any_size_arrive_whole)
{
	static const size_t sizes[] = { 0, 1, 4000, 4001, MIB + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		long emulated = counter("emulated_bytes");

		BEGIN(self->peer, send_filled, sizes[i], i);
		EXPECT_EQ(0, receive_filled(sizes[i], i));
		EXPECT_EQ(0, actor_result(self->peer));
		BEGIN(self->peer, receive_filled, sizes[i], i);
		EXPECT_EQ(0, send_filled(sizes[i], i));
		EXPECT_EQ(0, actor_result(self->peer));
		if (bounced() && variant->flags && sizes[i] > 4000)
			emulated += 2 * sizes[i];
		EXPECT_EQ(emulated, counter("emulated_bytes"));
	}
	EXPECT_EQ(0, objects("regions"));
}

TEST_F(message, bad_receive_loses_nothing)
{
	char *buf = map_small(PAGE);

	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, buf, PAGE, 0));
	ASSERT_EQ(0, DO(self->peer, send_filled, 100, 1));
	EXPECT_FAILS(EMSGSIZE, xrma_recv(ep, buf, 99, -1));
	EXPECT_FAILS(EFAULT, xrma_recv(ep, buf + PAGE, 100, -1));
	EXPECT_EQ(0, receive_filled(100, 1));
	EXPECT_FAILS(EFAULT, xrma_send(ep, buf + PAGE, 1));
	EXPECT_FAILS(EFAULT, xrma_send(ep, buf, 2 * PAGE));

	/* A long one is still its sender's, who hears of the failure. */
	BEGIN(self->peer, send_filled, 2 * PAGE, 1);
	EXPECT_FAILS(EFAULT, xrma_recv(ep, buf + PAGE, 2 * PAGE, -1));
	EXPECT_EQ(-ENXIO, actor_result(self->peer));
}

static long receive_in_order(long nr)
{
	long value, wrong = 0;

	for (long i = 0; i < nr; i++)
		wrong += xrma_recv(ep, &value, sizeof(value), -1) != sizeof(value) || value != i;
	return wrong;
}

TEST_F(message, unread_ones_stop_the_sender_and_nothing_else)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);
	struct xrma_cqe cqes[50];
	long values[50];

	for (long i = 0; i < 50; i++) {
		values[i] = i;
		xrma_prep(xrma_queue_next(queue), XRMA_OP_SEND, ep, &values[i], 8, NULL, 0);
	}
	ASSERT_EQ(4, xrma_wait(queue, cqes, 4, 50, -1, 0));
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(xrma_get(ep, board->bytes, PAGE, &board->key, 0, 0));
	EXPECT_EQ(0, xrma_reap(queue, cqes, 50));
	EXPECT_TRUE(objects_reach("messages", 4));

	EXPECT_EQ(0, DO(self->peer, receive_in_order, 50));
	ASSERT_EQ(46, xrma_wait(queue, cqes, 46, 50, -1, 0));
	for (int i = 0; i < 46; i++)
		EXPECT_EQ(0, cqes[i].status);
}

TEST_F(message, receive_binds_its_buffer_on_arrival)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	char *buf = map_small(MIB);
	struct xrma_cqe cqe;

	for (size_t len = 100; len <= MIB; len = len < MIB ? MIB : len + 1) {
		fill(buf, MIB, 0);
		xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, ep, buf, MIB, NULL, 0);
		ASSERT_EQ(1, xrma_submit(queue));
		remap(buf, MIB, 0);
		ASSERT_EQ(0, DO(self->peer, send_filled, len, 1));
		ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
		EXPECT_EQ(len, cqe.value);
		EXPECT_EQ(0, differs(buf, len, 1));
	}
}

TEST_F(message, cancelled_offer_is_withdrawn)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct xrma_cqe cqe;

	xrma_prep(xrma_queue_next(queue), XRMA_OP_SEND, ep, map_small(MIB), MIB, NULL, 0);
	ASSERT_EQ(1, xrma_submit(queue));
	ASSERT_TRUE(objects_reach("messages", 1));
	ASSERT_OK(xrma_cancel(queue, 0));
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	EXPECT_EQ(-ECANCELED, cqe.status);
	EXPECT_EQ(0, objects("regions"));
	ASSERT_EQ(0, send_filled(10, 1));
	EXPECT_EQ(0, DO(self->peer, receive_filled, 10, 1));
}

TEST_F(message, outlive_their_sender)
{
	char byte;

	ASSERT_EQ(0, DO(self->peer, send_filled, 10, 1));
	ASSERT_EQ(0, DO(self->peer, hang_up));
	EXPECT_EQ(0, receive_filled(10, 1));
	EXPECT_FAILS(ECONNRESET, xrma_recv(ep, &byte, 1, -1));
	EXPECT_FAILS(ECONNRESET, xrma_send(ep, &byte, 1));
}

static void ignore(int signal)
{
}

TEST_F(message, signal_interrupts_a_receive)
{
	struct itimerval every = { { 0, 20000 }, { 0, 20000 } };
	char byte;

	signal(SIGALRM, ignore);
	setitimer(ITIMER_REAL, &every, NULL);
	EXPECT_FAILS(EINTR, xrma_recv(ep, &byte, 1, -1));
	setitimer(ITIMER_REAL, &(struct itimerval) {}, NULL);
	ASSERT_EQ(0, DO(self->peer, send_filled, 10, 1));
	EXPECT_EQ(0, receive_filled(10, 1));
}

static struct xrma_cqe next(struct xrma_queue *queue)
{
	struct xrma_cqe cqe;

	must(xrma_wait(queue, &cqe, 1, 1, -1, 0) == 1);
	return cqe;
}

TEST_F(message, one_queue_takes_all_and_names_the_sender)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct actor *senders[3];
	uint32_t handles[3];
	struct xrma_cqe cqe;
	char buf[100];

	board->options.queue = xrma_queue_id(queue);
	board->options.user_data = 42;
	ASSERT_EQ(0, start_listening());
	EXPECT_NONE(EINVAL, xrma_accept(listener, 0));
	board->options.queue = 0;
	for (int i = 0; i < 3; i++) {
		senders[i] = actor_start();
		ASSERT_EQ(0, DO(senders[i], join_port));
		cqe = next(queue);
		EXPECT_EQ(XRMA_EVENT_INCOMING, cqe.type);
		EXPECT_EQ(42, cqe.user_data);
		handles[i] = cqe.ep;
	}
	for (int i = 2; i >= 0; i--) {
		ASSERT_EQ(0, DO(senders[i], send_filled, 50 + i, i));
		xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, NULL, buf, sizeof(buf), NULL, 0);
		cqe = next(queue);
		EXPECT_EQ(handles[i], cqe.ep);
		EXPECT_EQ(0, differs(buf, cqe.value, i) + (cqe.value != 50U + i));
	}

	/* More notifications than the ring holds */
	for (int i = 0; i < 12; i++)
		ASSERT_EQ(0, DO(senders[i % 3], notify, i));
	for (int i = 0; i < 12; i++) {
		cqe = next(queue);
		EXPECT_EQ(XRMA_EVENT_NOTIFY, cqe.type);
		EXPECT_EQ(handles[i % 3], cqe.ep);
		EXPECT_EQ(i, cqe.value);
	}

	/* A death is an event, and fails what is outstanding. */
	xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, xrma_ep_of(ctx, handles[1]), buf, 1, NULL,
		  0);
	ASSERT_EQ(1, xrma_submit(queue));
	actor_kill(senders[1]);
	for (int type = XRMA_EVENT_DONE; type <= XRMA_EVENT_DISCONNECTED;
	     type += XRMA_EVENT_DISCONNECTED) {
		cqe = next(queue);
		EXPECT_EQ(type, cqe.type);
		EXPECT_EQ(handles[1], cqe.ep);
		EXPECT_EQ(-ECONNRESET, cqe.status);
	}
}

TEST_HARNESS_MAIN
