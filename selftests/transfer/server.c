// SPDX-License-Identifier: GPL-2.0
/* What a server needs: no client holds up another, and work can be spread. Local and over RDMA. */
#include "serving.h"

#define DEPTH		4
#define SET_ASIDE	1024

FIXTURE_VARIANT(server) { unsigned int flags; };

SUITE(server, board->options = *XRMA_OPTIONS(.flags = variant->flags, .recv_depth = DEPTH))

FIXTURE_VARIANT_ADD(server, local) { 0 };
FIXTURE_VARIANT_ADD(server, rdma) { XRMA_OPT_RDMA };

static long receive_filled(size_t len, long seed)
{
	char *buf = map_small(len + 1);

	return xrma_recv(ep, buf, len + 1, HANG_MS) != (ssize_t)len || differs(buf, len, seed);
}

static long notify(long value)
{
	return xrma_notify(ep, value) ? -errno : 0;
}

TEST_F(server, oversized_message_costs_one_receive)
{
	struct actor *other = actor_start();
	struct xrma_ep *big, *small;
	char bufs[4][100], *room = map_small(PAGE);
	struct xrma_cqe cqe;

	serve(8);
	big = admit(self->peer);
	small = admit(other);
	for (int i = 0; i < 4; i++)
		post(XRMA_OP_RECV, NULL, bufs[i], 50 + i);
	ASSERT_EQ(0, DO(self->peer, send_filled, 1000, 1));
	ASSERT_EQ(0, DO(self->peer, send_filled, 10, 2));
	cqe = next();
	EXPECT_EQ(-EMSGSIZE, cqe.status);
	EXPECT_EQ(1000, cqe.value);
	EXPECT_EQ(xrma_ep_handle(big), cqe.ep);

	/* The posted receives serve the other client, and so does a new one. */
	post(XRMA_OP_RECV, NULL, bufs[0], 50);
	for (int i = 1; i <= 4; i++) {
		ASSERT_EQ(0, DO(other, send_filled, 20, i));
		cqe = next();
		ASSERT_EQ(0, cqe.status);
		EXPECT_EQ(xrma_ep_handle(small), cqe.ep);
		EXPECT_EQ(0, differs(bufs[i % 4], 20, i));
	}

	/* Taking it lets the sender's next message through, to a receive that waits. */
	post(XRMA_OP_RECV, NULL, bufs[0], 50);
	EXPECT_EQ(1000, xrma_recv(big, room, PAGE, HANG_MS));
	EXPECT_EQ(0, differs(room, 1000, 1));
	EXPECT_EQ(10, next().value);
	EXPECT_EQ(0, differs(bufs[0], 10, 2));
}

TEST_F(server, growing_buffer_gets_the_oversized_message)
{
	struct xrma_ep *client, *from = NULL;
	char *buf = map_small(PAGE);

	serve(0);
	client = admit(self->peer);
	ASSERT_EQ(0, DO(self->peer, send_filled, 1000, 1));
	for (size_t len = 128; len < 1000; len *= 2)
		EXPECT_FAILS(EMSGSIZE, xrma_recv_any(ctx, buf, len, HANG_MS, &from));
	EXPECT_EQ(client, from);
	EXPECT_FAILS(ETIMEDOUT, xrma_recv_any(ctx, buf, 512, 0, NULL));
	EXPECT_EQ(1000, xrma_recv_any(ctx, buf, 1024, HANG_MS, NULL));
	EXPECT_EQ(0, differs(buf, 1000, 1));
}

TEST_F(server, oversized_message_can_be_discarded)
{
	struct xrma_ep *client;
	char buf[100];

	serve(0);
	client = admit(self->peer);
	for (size_t len = 1000; len <= 100000; len *= 100) {
		BEGIN(self->peer, send_filled, len, 1);
		EXPECT_FAILS(EMSGSIZE, xrma_recv_any(ctx, buf, sizeof(buf), HANG_MS, NULL));
		ASSERT_EQ(len, xrma_discard(client));
		EXPECT_EQ(0, actor_result(self->peer));
		EXPECT_FAILS(ENOMSG, xrma_discard(client));

		/* A message that nobody has found too long is safe from it. */
		ASSERT_EQ(0, DO(self->peer, send_filled, 10, 2));
		EXPECT_FAILS(ENOMSG, xrma_discard(client));
		EXPECT_EQ(10, xrma_recv_any(ctx, buf, sizeof(buf), HANG_MS, NULL));
	}
}

TEST_F(server, messages_and_notifications_do_not_stop_each_other)
{
	uint64_t value;

	board->options.op_timeout_ms = HANG_MS;
	serve(0);
	ep = admit(self->peer);
	for (int i = 0; i < DEPTH; i++)
		ASSERT_EQ(0, DO(self->peer, send_filled, 10, i));
	for (int i = 0; i < 5 * DEPTH; i++) {
		ASSERT_EQ(0, DO(self->peer, notify, i));
		ASSERT_OK(xrma_wait_notify(ep, &value, HANG_MS));
		EXPECT_EQ(i, value);
	}

	ep = admit(self->peer);
	for (int i = 0; i < DEPTH; i++)
		ASSERT_EQ(0, DO(self->peer, notify, i));
	for (int i = 0; i < 5 * DEPTH; i++) {
		ASSERT_EQ(0, DO(self->peer, send_filled, 10, i));
		ASSERT_EQ(0, receive_filled(10, i));
	}
}

TEST_F(server, peer_that_does_not_read_leaves_the_queue_free)
{
	struct actor *other = actor_start();
	struct xrma_ep *deaf, *good;
	char *buf = map_small(2 * PAGE);

	serve(4);
	deaf = admit(self->peer);
	good = admit(other);
	fill(buf, 2 * PAGE, 1);
	for (int i = 0; i < DEPTH; i++) {
		ASSERT_OK(xrma_send(deaf, buf, 10));
		ASSERT_OK(xrma_send(good, buf, 10));
		ASSERT_EQ(0, DO(other, receive_filled, 10, 1));
	}
	for (int i = 0; i < SET_ASIDE; i++)
		post(XRMA_OP_SEND, deaf, buf, i % 64 ? 10 : 2 * PAGE);
	post(XRMA_OP_SEND, good, buf, 20);
	EXPECT_EQ(xrma_ep_handle(good), next().ep);
	EXPECT_EQ(0, DO(other, receive_filled, 20, 1));

	/* Past the bound, a send fails if it is told to, and otherwise fills the queue. */
	add(XRMA_OP_SEND, deaf, buf, 10)->flags = XRMA_F_NO_STALL;
	EXPECT_EQ(-EAGAIN, next().status);
	for (int i = 0; i < 8; i++)
		post(XRMA_OP_SEND, deaf, buf, 10);
	add(XRMA_OP_SEND, deaf, buf, 10);
	EXPECT_FAILS(EBUSY, xrma_submit(queue));

	for (int i = 0; i < 2 * DEPTH; i++)
		ASSERT_EQ(0, DO(self->peer, receive_filled, i == DEPTH ? 2 * PAGE : 10, 1));
	EXPECT_EQ(0, next().status);
}

TEST_F(server, flushes_behind_a_peer_that_does_not_read_leave_the_queue_free)
{
	struct actor *other = actor_start();
	struct xrma_ep *deaf, *good;
	char buf[10];

	serve(4);
	deaf = admit(self->peer);
	good = admit(other);
	fill(buf, 10, 1);
	for (int i = 0; i < DEPTH; i++)
		ASSERT_OK(xrma_send(deaf, buf, 10));
	for (int i = 0; i < 20; i++) {
		add(XRMA_OP_SEND, deaf, buf, 10);
		add(XRMA_OP_FLUSH, deaf, NULL, 0);
		add(XRMA_OP_FLUSH, deaf, NULL, 0);
		ASSERT_EQ(3, xrma_submit(queue));
	}
	post(XRMA_OP_SEND, good, buf, 10);
	EXPECT_EQ(xrma_ep_handle(good), next().ep);

	for (int i = 0; i < DEPTH + 20; i++)
		ASSERT_EQ(0, DO(self->peer, receive_filled, 10, 1));
	for (int i = 0; i < 3 * 20; i++)
		ASSERT_EQ(0, next().status);
}

/* Sends on new connections until one takes nothing. Returns how many messages got through. */
static long hog(void)
{
	long sent = 0, before;

	do {
		before = sent;
		must(!join_port());
		for (int i = 0; i < DEPTH; i++)
			sent += !xrma_send(ep, "", 1);
	} while (sent > before);
	return errno == ENOBUFS ? sent : -errno;
}

TEST_F(server, hog_of_the_quota_holds_back_only_itself)
{
	set("user_max_messages", "8");
	serve(0);
	EXPECT_EQ(8, DO(self->peer, hog));
	/* The others have a quarter of the quota each, until the reserve is used up too. */
	for (int i = 0; i < 5; i++)
		EXPECT_EQ(i < 4 ? 2 : 0, DO(actor_start(), hog));
	EXPECT_EQ(16, objects("messages"));
}

TEST_F(server, long_send_that_times_out_leaves_nothing)
{
	char buf[100];

	serve(0);
	ep = admit(self->peer);
	for (int i = 0; i < 2 * DEPTH; i++)
		ASSERT_EQ(-ETIMEDOUT, DO(self->peer, send_with, NULL, MIB, 0, 20));
	ASSERT_EQ(0, DO(self->peer, send_with, NULL, 10, 0, HANG_MS));
	EXPECT_EQ(10, xrma_recv_any(ctx, buf, sizeof(buf), HANG_MS, NULL));
}

/* Offers a message whose fetch stops halfway, and returns when it has. */
static long offer_stuck(void)
{
	char *buf = map_small(4 * MIB);

	fill(buf, 4 * MIB, 1);
	queue = xrma_queue_create(ctx, 4);
	post(XRMA_OP_SEND, ep, buf, 4 * MIB);
	must(!madvise(buf + 2 * MIB, 2 * MIB, MADV_DONTNEED) && !stick(buf + 2 * MIB, 2 * MIB));
	return (long)buf;
}

static long withdraw_during_fetch(long buf)
{
	long status;

	must(await_fault() && !xrma_cancel(queue, buf));
	status = next().status;
	unstick();
	return status;
}

static long hang_up(void)
{
	return xrma_disconnect(ep);
}

TEST_F(server, receive_stays_posted_when_its_fetch_is_withdrawn)
{
	char *first = map_small(4 * MIB);
	struct actor *other = actor_start();
	struct xrma_ep *client, *good;
	struct xrma_cqe cqe;
	long buf;

	serve(4);
	client = admit(self->peer);
	good = admit(other);
	buf = DO(self->peer, offer_stuck);
	ASSERT_TRUE(objects_reach("messages", 1));
	post(XRMA_OP_RECV, NULL, first, 4 * MIB);
	ASSERT_EQ(-ECANCELED, DO(self->peer, withdraw_during_fetch, buf));

	/* It is no longer that client's, and has its whole buffer again. */
	ASSERT_EQ(0, DO(other, send_with, NULL, 4 * MIB, 0, HANG_MS));
	cqe = next();
	ASSERT_EQ(0, cqe.status);
	EXPECT_EQ(4 * MIB, cqe.value);
	EXPECT_EQ(xrma_ep_handle(good), cqe.ep);

	/* One that names the client keeps its deadline. */
	buf = DO(self->peer, offer_stuck);
	ASSERT_TRUE(objects_reach("messages", 1));
	add(XRMA_OP_RECV, client, first, 4 * MIB)->timeout_ms = 100;
	ASSERT_EQ(1, xrma_submit(queue));
	ASSERT_EQ(-ECANCELED, DO(self->peer, withdraw_during_fetch, buf));
	cqe = next();
	EXPECT_EQ(-ETIMEDOUT, cqe.status);
	EXPECT_EQ((uintptr_t)first, cqe.user_data);
}

TEST_F(server, disconnect_during_a_fetch_costs_no_receive)
{
	struct actor *other = actor_start();
	char *buf = map_small(4 * MIB);
	struct xrma_ep *client, *good;
	struct xrma_cqe cqe;

	serve(4);
	client = admit(self->peer);
	good = admit(other);
	DO(self->peer, offer_stuck);
	ASSERT_TRUE(objects_reach("messages", 1));
	post(XRMA_OP_RECV, NULL, buf, 4 * MIB);
	ASSERT_EQ(1, DO(self->peer, await_fault));
	ASSERT_EQ(0, xrma_disconnect(client));

	ASSERT_EQ(0, DO(other, send_filled, 10, 2));
	do
		cqe = next();
	while (cqe.type == XRMA_EVENT_DISCONNECTED);
	ASSERT_EQ(0, cqe.status);
	EXPECT_EQ(xrma_ep_handle(good), cqe.ep);
	DO(self->peer, unstick);
}

TEST_F(server, client_whose_pages_never_come_leaves_receives_for_others)
{
	struct actor *other = actor_start();
	char *bufs = map_small(8 * PAGE);
	struct xrma_ep *good;

	serve(8);
	admit(self->peer);
	good = admit(other);
	for (int i = 0; i < 4; i++)
		post(XRMA_OP_RECV, NULL, bufs + 2 * i * PAGE, 2 * PAGE);
	DO(self->peer, offer_absent, 4);
	ASSERT_EQ(1, DO(self->peer, await_fault));
	ASSERT_TRUE(objects_reach("messages", 1));

	/* A receive that is posted again is not lost to that client either. */
	for (int i = 0; i < 4; i++) {
		struct xrma_cqe cqe;

		ASSERT_EQ(0, DO(other, send_filled, 10, i));
		cqe = next();
		ASSERT_EQ(xrma_ep_handle(good), cqe.ep);
		post(XRMA_OP_RECV, NULL, (void *)cqe.user_data, 2 * PAGE);
	}
	DO(self->peer, unstick);
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(2 * PAGE, next().value);
}

TEST_F(server, long_message_of_a_dead_client_costs_no_receive)
{
	struct actor *other = actor_start();
	char *buf = map_small(MIB), rest[100];

	serve(4);
	admit(self->peer);
	admit(other);
	BEGIN(self->peer, send_filled, MIB, 1);
	ASSERT_TRUE(objects_reach("messages", 1));
	actor_kill(self->peer);
	ASSERT_EQ(XRMA_EVENT_DISCONNECTED, next().type);
	post(XRMA_OP_RECV, NULL, buf, MIB);
	post(XRMA_OP_RECV, NULL, rest, sizeof(rest));
	ASSERT_EQ(0, DO(other, send_filled, 10, 2));
	ASSERT_EQ(0, next().status);
	EXPECT_EQ(0, differs(buf, 10, 2));
}

TEST_F(server, endpoint_moves_with_what_is_unread)
{
	struct xrma_queue *worker = xrma_queue_create(ctx, 4);
	char bufs[2][100];
	struct xrma_cqe cqe;

	serve(0);
	ep = admit(self->peer);
	ASSERT_EQ(0, DO(self->peer, send_filled, 10, 1));
	ASSERT_EQ(0, DO(self->peer, send_filled, 11, 2));
	ASSERT_EQ(0, DO(self->peer, notify, 5));
	queue = xrma_queue_create(ctx, 4);
	ASSERT_OK(xrma_ep_move(ep, queue, 42));
	cqe = next();
	EXPECT_EQ(XRMA_EVENT_NOTIFY, cqe.type);
	EXPECT_EQ(5, cqe.value);
	EXPECT_EQ(42, cqe.user_data);
	EXPECT_FAILS(ETIMEDOUT, xrma_recv_any(ctx, bufs[0], 100, 0, NULL));
	post(XRMA_OP_RECV, NULL, bufs[0], 100);
	EXPECT_EQ(10, next().value);

	/* A receive that waits on the new queue gets the rest, and the old queue can go. */
	xrma_prep(xrma_queue_next(worker), XRMA_OP_RECV, NULL, bufs[1], 100, NULL, 0);
	ASSERT_EQ(1, xrma_submit(worker));
	ASSERT_OK(xrma_ep_move(ep, worker, 43));
	EXPECT_EQ(11, next_on(worker).value);
	ASSERT_OK(xrma_queue_destroy(queue));
	EXPECT_TRUE(objects_reach("queues", 1));
	ASSERT_OK(xrma_ep_set_user_data(ep, 44));
	ASSERT_EQ(0, DO(self->peer, notify, 6));
	EXPECT_EQ(44, next_on(worker).user_data);

	/* A receive that names the endpoint goes on waiting, and can be cancelled. */
	queue = xrma_queue_create(ctx, 4);
	post(XRMA_OP_RECV, ep, bufs[0], 100);
	post(XRMA_OP_RECV, ep, bufs[1], 100);
	ASSERT_OK(xrma_ep_move(ep, NULL, 0));
	ASSERT_OK(xrma_cancel(queue, (uintptr_t)bufs[0]));
	EXPECT_EQ(-ECANCELED, next().status);
	ASSERT_EQ(0, DO(self->peer, send_filled, 12, 3));
	EXPECT_EQ(12, next().value);

	/* Each queue that it comes to hears of its end. */
	ASSERT_EQ(0, DO(self->peer, hang_up));
	EXPECT_FAILS(ECONNRESET, xrma_recv(ep, bufs[0], 100, HANG_MS));
	ASSERT_OK(xrma_ep_move(ep, worker, 45));
	EXPECT_EQ(XRMA_EVENT_DISCONNECTED, next_on(worker).type);
	ASSERT_OK(xrma_ep_move(ep, queue, 46));
	cqe = next();
	EXPECT_EQ(-ECONNRESET, cqe.status);
	EXPECT_EQ(46, cqe.user_data);
}

static long send_and_notify(long nr)
{
	for (long i = 0; i < nr; i++)
		must(!xrma_send(ep, &i, sizeof(i)) && !xrma_notify(ep, i));
	return 0;
}

TEST_F(server, moves_under_traffic_lose_nothing)
{
	struct xrma_queue *queues[] = { xrma_queue_create(ctx, 64), xrma_queue_create(ctx, 64) };
	long nr = 100, value, sum = 0;
	struct xrma_cqe cqe;

	serve(0);
	ep = admit(self->peer);
	BEGIN(self->peer, send_and_notify, nr);
	for (long i = 0; i < nr; i++) {
		ASSERT_OK(xrma_ep_move(ep, NULL, 0));
		ASSERT_OK(xrma_ep_move(ep, queues[i % 2], 0));
		ASSERT_EQ(sizeof(value), xrma_recv(ep, &value, sizeof(value), HANG_MS));
		ASSERT_EQ(i, value);
	}
	ASSERT_EQ(0, actor_result(self->peer));
	for (int i = 0; i < 2; i++)
		while (xrma_reap(queues[i], &cqe, 1))
			sum += cqe.value + 1;
	EXPECT_EQ(nr * (nr + 1) / 2, sum);
}

static long share_port(unsigned int flags)
{
	struct xrma_options options = board->options;

	options.flags |= flags;
	listener = xrma_listen(ctx, NULL, board->port[0] ? board->port : NULL, &options);
	if (!listener)
		return -errno;
	snprintf(board->port, sizeof(board->port), "%d", xrma_listener_port(listener));
	return 0;
}

/* Accepts all that is waiting, keeps the last, and returns how many there were. */
static long accept_all(void)
{
	struct xrma_ep *peer;
	long nr = 0;

	for (; (peer = xrma_accept(listener, 0)); nr++)
		ep = peer;
	return nr;
}

TEST_F(server, workers_share_a_port)
{
	struct actor *workers[] = { self->peer, actor_start(), actor_start() };
	struct actor *stranger = actor_start();
	struct xrma_ep *eps[6];

	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, DO(workers[i], share_port, XRMA_OPT_REUSEPORT));
	EXPECT_EQ(-EADDRINUSE, share_port(0));
	ASSERT_EQ(0, DO(stranger, become, NOBODY));
	EXPECT_EQ(-EADDRINUSE, DO(stranger, share_port, XRMA_OPT_REUSEPORT));
	for (int i = 0; i < 6; i++) {
		ASSERT_EQ(0, join_port());
		eps[i] = ep;
	}
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(2, DO(workers[i], accept_all));

	/* The one that bound the port dies. The others keep their peers, and get the new ones. */
	actor_kill(workers[0]);
	ASSERT_TRUE(objects_reach("listeners", 2));
	for (int i = 0; i < 6; i++)
		xrma_send(eps[i], "", 0);
	for (int i = 1; i < 3; i++)
		EXPECT_EQ(0, DO(workers[i], receive_filled, 0, 0));
	if (variant->flags)
		board->options.flags |= XRMA_OPT_PRIVATE;
	for (int i = 0; i < 4; i++)
		ASSERT_EQ(0, join_port());
	for (int i = 1; i < 3; i++) {
		EXPECT_EQ(2, DO(workers[i], accept_all));
		actor_kill(workers[i]);
	}
	ASSERT_TRUE(objects_reach("listeners", 0));
	EXPECT_EQ(0, share_port(0));
}

static long run_example(int out)
{
	dup2(out, STDOUT_FILENO);
	return execl(beside_me("../examples/rpc"), "rpc", "0", NULL);
}

static bool is_answered(const char *request, const char *answer)
{
	char buf[100];

	return !xrma_send(ep, request, strlen(request) + 1) &&
	       xrma_recv(ep, buf, sizeof(buf), HANG_MS) > 0 && !strcmp(buf, answer);
}

/* Asks @nr times, and reads no answer. */
static long pester(long nr)
{
	while (nr--)
		if (xrma_send(ep, "slow", 5))
			return -errno;
	return 0;
}

TEST_F(server, example_survives_bad_clients)
{
	struct actor *slow = self->peer, *big = actor_start(), *dying = actor_start(), *rpc;
	int out[2];

	ASSERT_EQ(0, pipe(out));
	rpc = BEGIN(actor_start(), run_example, out[1]);
	close(out[1]);
	ASSERT_EQ(1, fscanf(fdopen(out[0], "r"), "listening on port %7s", board->port));
	board->options.op_timeout_ms = HANG_MS;
	ASSERT_EQ(0, join_port() || DO(slow, join_port) || DO(big, join_port) ||
		  DO(dying, join_port));

	ASSERT_EQ(0, DO(slow, pester, 300));
	EXPECT_TRUE(is_answered("one", "ONE"));

	for (size_t len = 2000; len <= 200000; len *= 100) {
		ASSERT_EQ(0, DO(big, send_filled, len, 1));
		EXPECT_EQ(0, DO(big, receive_filled, 0, 0));
		EXPECT_TRUE(is_answered("two", "TWO"));
	}

	ASSERT_EQ(0, DO(dying, pester, 20));
	BEGIN(dying, send_filled, MIB, 1);
	actor_kill(dying);
	EXPECT_TRUE(is_answered("three", "THREE"));

	/* The slow one is dropped in the end, and the server keeps nothing of it or of the dead. */
	EXPECT_EQ(-ECONNRESET, DO(slow, pester, 100 * SET_ASIDE));
	ASSERT_EQ(0, DO(slow, hang_up));
	EXPECT_TRUE(objects_reach("endpoints", 4));
	EXPECT_TRUE(is_answered("four", "FOUR"));
	actor_kill(rpc);
}

TEST_HARNESS_MAIN
