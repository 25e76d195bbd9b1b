// SPDX-License-Identifier: GPL-2.0
/* Peers that are expected by their identity, and the other things that an MPI library needs. */
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>

#include "adapter.h"

#define ALICE	0xa11ceUL
#define BOB	(~0UL)
#define LONG	(40 * KIB)

FIXTURE_VARIANT(expect) { unsigned int flags; };

static struct xrma_queue *queue;
static struct xrma_wide_cqe met;

static void publish(void)
{
	queue = xrma_queue_create_wide(ctx, 64);
	must(queue);
	listener = xrma_publish_short(ctx, XRMA_OPTIONS(.queue = xrma_queue_id(queue)),
				      (void *)&board->address);
	must(listener);
}

SUITE(expect, publish())

FIXTURE_VARIANT_ADD(expect, local) { 0 };
FIXTURE_VARIANT_ADD(expect, rdma) { XRMA_OPT_RDMA };

static long join(unsigned int flags, uint64_t identity)
{
	ep = xrma_connect_short(ctx, (void *)&board->address,
				XRMA_OPTIONS(.flags = flags, .identity = identity));
	return ep ? 0 : -errno;
}

static long send_with(const void *buf, size_t len, unsigned int flags)
{
	struct xrma_sqe sqe;

	xrma_prep(&sqe, XRMA_OP_SEND, ep, buf, len, NULL, 0)->flags = flags;
	return xrma_run(ctx, &sqe, NULL) ? -errno : 0;
}

static long say(size_t len, long seed, unsigned int flags)
{
	char *buf = map_small(len);

	fill(buf, len, seed);
	return send_with(buf, len, flags);
}

static long leave(void)
{
	return xrma_disconnect(ep);
}

/* Returns the buffer, which is also the receive's user_data. */
static char *post(struct xrma_ep *from, size_t len, unsigned int flags)
{
	char *buf = map_small(len);
	struct xrma_sqe *sqe;

	sqe = xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, from, buf, len, NULL, 0);
	sqe->flags = flags;
	sqe->user_data = (uintptr_t)buf;
	must(xrma_submit(queue) == 1);
	return buf;
}

/* Waits for the next entry of @type, and returns its status. */
static long next(int type)
{
	do
		must(xrma_wait_wide(queue, &met, 1, 1, -1, 0) == 1);
	while (met.cqe.type != type);
	return met.cqe.status;
}

static struct xrma_ep_info info_of(struct xrma_ep *of)
{
	struct xrma_ep_info info;

	must(!xrma_ep_get_info(of, &info, sizeof(info)));
	return info;
}

TEST_F(expect, receive_meets_a_peer_that_connects_later_with_no_call)
{
	struct xrma_ep *alice = xrma_expect(listener, ALICE), *bob = xrma_expect(listener, BOB);
	char *from_bob = post(bob, LONG, XRMA_F_TAGGED);
	char *from_alice = post(alice, LONG, XRMA_F_TAGGED);

	ASSERT_TRUE(has_feature(XRMA_FEATURE_IDENTITIES));
	EXPECT_EQ(alice, xrma_expect(listener, ALICE));
	EXPECT_FALSE(info_of(alice).flags & XRMA_EP_CONNECTED);

	/* A long send returns when it has been fetched. */
	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	ASSERT_EQ(0, DO(self->peer, say, LONG, 1, XRMA_F_TAGGED));
	EXPECT_EQ(0, differs(from_alice, LONG, 1));
	ASSERT_EQ(0, next(XRMA_EVENT_INCOMING));
	EXPECT_EQ(xrma_ep_handle(alice), met.cqe.ep);
	ASSERT_EQ(0, next(XRMA_EVENT_DONE));
	EXPECT_EQ((uintptr_t)from_alice, met.cqe.user_data);
	EXPECT_EQ(ALICE, info_of(alice).peer_identity);
	EXPECT_EQ(variant->flags ? XRMA_EP_LINK : XRMA_EP_LOCAL, info_of(alice).kind);

	ASSERT_EQ(0, DO(self->peer, join, variant->flags, BOB));
	ASSERT_EQ(0, DO(self->peer, say, LONG, 2, XRMA_F_TAGGED));
	EXPECT_EQ(0, differs(from_bob, LONG, 2));
}

TEST_F(expect, peer_that_came_first_is_found_even_after_it_has_left)
{
	char *buf;

	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	ASSERT_EQ(0, DO(self->peer, say, 100, 1, XRMA_F_TAGGED));
	ASSERT_EQ(0, DO(self->peer, leave));
	ASSERT_EQ(-ECONNRESET, next(XRMA_EVENT_DISCONNECTED));
	EXPECT_EQ(met.cqe.ep, xrma_ep_handle(xrma_expect(listener, ALICE)));
	EXPECT_TRUE(info_of(xrma_expect(listener, ALICE)).flags & XRMA_EP_UNREAD);
	buf = post(xrma_expect(listener, ALICE), 100, XRMA_F_TAGGED);
	ASSERT_EQ(0, next(XRMA_EVENT_DONE));
	EXPECT_FALSE(info_of(xrma_expect(listener, ALICE)).flags & XRMA_EP_UNREAD);
	EXPECT_EQ(0, differs(buf, 100, 1));
}

TEST_F(expect, identity_passes_to_a_later_connection_and_is_free_after_a_close)
{
	struct xrma_ep *first = xrma_expect(listener, ALICE), *second;

	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	second = xrma_expect(listener, ALICE);
	ASSERT_NE(first, second);
	EXPECT_TRUE(info_of(first).flags & XRMA_EP_CONNECTED);
	ASSERT_OK(xrma_disconnect(first));
	EXPECT_EQ(second, xrma_expect(listener, ALICE));
	ASSERT_OK(xrma_disconnect(second));
	EXPECT_FALSE(info_of(xrma_expect(listener, ALICE)).flags & XRMA_EP_CONNECTED);
}

TEST_F(expect, wait_ends_with_the_endpoint_or_the_listener)
{
	struct xrma_ep *alice = xrma_expect(listener, ALICE);

	post(alice, 1, 0);
	ASSERT_OK(xrma_disconnect(alice));
	EXPECT_EQ(-ECANCELED, next(XRMA_EVENT_DONE));
	EXPECT_EQ(0, DO(self->peer, join, variant->flags, ALICE));

	post(xrma_expect(listener, BOB), 1, 0);
	ASSERT_OK(xrma_unlisten(listener));
	EXPECT_EQ(-ECANCELED, next(XRMA_EVENT_DONE));
}

TEST_F(expect, approval_comes_only_after_the_peer_has_asked)
{
	struct xrma_ep *alice;

	listener = xrma_publish_short(ctx, XRMA_OPTIONS(.queue = xrma_queue_id(queue),
							.flags = XRMA_OPT_ASK),
				      (void *)&board->address);
	alice = xrma_expect(listener, ALICE);
	EXPECT_FAILS(ENOTCONN, xrma_approve(alice));
	BEGIN(self->peer, join, variant->flags, ALICE);
	ASSERT_EQ(0, next(XRMA_EVENT_INCOMING));
	ASSERT_OK(xrma_approve(alice));
	EXPECT_EQ(0, actor_result(self->peer));
}

static long come_and_go(unsigned int flags, long rounds)
{
	/* A connect is refused if its endpoint is closed under it. */
	while (rounds--)
		if (!join(flags, ALICE))
			must(!leave());
	return 0;
}

TEST_F(expect, closing_races_with_the_peer_s_arrival)
{
	BEGIN(self->peer, come_and_go, variant->flags, scaled(400));
	while (actor_busy(self->peer, 0)) {
		struct xrma_ep *alice = xrma_expect(listener, ALICE);

		ASSERT_NE(NULL, alice);
		ASSERT_OK(xrma_disconnect(alice));
	}
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
}

TEST_F(expect, bad_input_is_refused)
{
	struct xrma_listener *on_port = xrma_listen(ctx, NULL, NULL, NULL);
	char port[8];

	EXPECT_NONE(EINVAL, xrma_expect(listener, 0));
	EXPECT_NONE(EINVAL, xrma_expect(on_port, ALICE));
	EXPECT_NONE(EINVAL, xrma_listen(ctx, NULL, NULL, XRMA_OPTIONS(.identity = 1)));
	snprintf(port, sizeof(port), "%d", xrma_listener_port(on_port));
	EXPECT_NONE(EINVAL, xrma_connect(ctx, "127.0.0.1", port, XRMA_OPTIONS(.identity = 1)));
	ASSERT_EQ(0, DO(self->peer, join, variant->flags, 0));
	EXPECT_EQ(-EINVAL, DO(self->peer, say, 1, 1, XRMA_F_ACK | XRMA_F_NO_ACK));
}

TEST_F(expect, acknowledged_tagged_send_has_arrived_and_takes_no_slot)
{
	long slots;

	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	slots = objects("slots");
	for (int i = 1; i <= 20; i++) {
		ASSERT_EQ(0, DO(self->peer, say, 100, i, XRMA_F_TAGGED | XRMA_F_ACK));
		EXPECT_EQ(i, objects("messages"));
	}
	EXPECT_EQ(slots, objects("slots"));
	for (int i = 1; i <= 20; i++) {
		char *buf = post(NULL, 100, XRMA_F_TAGGED);

		ASSERT_EQ(0, next(XRMA_EVENT_DONE));
		EXPECT_EQ(0, differs(buf, 100, i));
	}
}

static long put_and_notify(size_t len)
{
	return xrma_put(ep, map_small(len), len, &board->key, 0, XRMA_F_NOTIFY);
}

TEST_F(expect, notification_has_the_length_of_its_put)
{
	share_new(LONG, 1, RW);
	ASSERT_EQ(0, DO(self->peer, join, variant->flags, 0));
	ASSERT_EQ(0, DO(self->peer, put_and_notify, LONG - 1));
	ASSERT_EQ(0, next(XRMA_EVENT_NOTIFY));
	EXPECT_EQ(LONG - 1, met.message.data);
}

TEST_F(expect, older_shared_receive_that_truncates_comes_before_a_named_one)
{
	struct xrma_ep *alice = xrma_expect(listener, ALICE);
	void *bufs[] = {
		post(alice, 8, XRMA_F_TRUNCATE), post(NULL, 8, XRMA_F_TRUNCATE),
		post(alice, 8, XRMA_F_TRUNCATE),
	};

	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, DO(self->peer, say, 8, i + 1, 0));
		ASSERT_EQ(0, next(XRMA_EVENT_DONE));
		EXPECT_EQ((uintptr_t)bufs[i], met.cqe.user_data);
	}
}

/*
 * Sends two long messages at once, of which the first has a page that never comes. With more such
 * pages, an emulated fetch would take all the requests that its endpoint may have.
 */
static long say_two(void)
{
	struct xrma_queue *own = xrma_queue_create(ctx, 2);
	char *first = map_small(LONG), *second = map_small(LONG);

	must(!stick(first, PAGE));
	fill(second, LONG, 2);
	xrma_prep(xrma_queue_next(own), XRMA_OP_SEND, ep, first, LONG, NULL, 0);
	xrma_prep(xrma_queue_next(own), XRMA_OP_SEND, ep, second, LONG, NULL, 0);
	return xrma_submit(own);
}

TEST_F(expect, receives_that_truncate_keep_their_order_behind_a_fetch)
{
	char *second;

	post(NULL, LONG, XRMA_F_TRUNCATE);
	second = post(NULL, LONG, XRMA_F_TRUNCATE);
	post(xrma_expect(listener, ALICE), LONG, XRMA_F_TRUNCATE);
	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	ASSERT_EQ(2, DO(self->peer, say_two));
	ASSERT_EQ(0, next(XRMA_EVENT_DONE));
	EXPECT_EQ((uintptr_t)second, met.cqe.user_data);
	EXPECT_EQ(0, differs(second, LONG, 2));
}

TEST_F(expect, cancel_of_waits_sees_a_message_through_that_is_on_its_way)
{
	struct xrma_ep *alice = xrma_expect(listener, ALICE);
	int uffd = (int)syscall(SYS_userfaultfd, 0);
	char *buf = post(alice, LONG, XRMA_F_TAGGED);
	struct uffdio_register missing = { { (uintptr_t)buf, LONG }, UFFDIO_REGISTER_MODE_MISSING };
	struct uffd_msg fault;

	ASSERT_OK(xrma_cancel_waiting(queue, (uintptr_t)buf));
	EXPECT_EQ(-ECANCELED, next(XRMA_EVENT_DONE));
	EXPECT_FAILS(ESRCH, xrma_cancel_waiting(queue, (uintptr_t)buf));

	/* The fault on its buffer shows that the receive has met the message, and holds it. */
	buf = post(alice, LONG, XRMA_F_TAGGED);
	missing.range.start = (uintptr_t)buf;
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_API, &(struct uffdio_api) { UFFD_API }));
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_REGISTER, &missing));
	ASSERT_EQ(0, DO(self->peer, join, variant->flags, ALICE));
	BEGIN(self->peer, say, LONG, 1, XRMA_F_TAGGED);
	ASSERT_EQ(sizeof(fault), read(uffd, &fault, sizeof(fault)));
	ASSERT_OK(xrma_cancel_waiting(queue, (uintptr_t)buf));
	close(uffd);
	EXPECT_EQ(0, next(XRMA_EVENT_DONE));
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(0, differs(buf, LONG, 1));
}

TEST_HARNESS_MAIN
