// SPDX-License-Identifier: GPL-2.0
/* Endpoints that stripe over several devices. */
#include "helpers.h"

#define STRIPE (256 * KIB)
#define LENGTH (6 * STRIPE)

static const char * const devices[] = { "xt1", "xt2", "xt3" };

static void add_devices(void)
{
	for (int n = 1; n <= 3; n++)
		add_device(n);
}

SUITE(rails, add_devices())

static long connect_over(struct actor *peer, const char *list)
{
	struct xrma_options options = { .size = sizeof(options) };

	snprintf(options.device, sizeof(options.device), "%s", list);
	must(!DO(peer, start_listening));
	ep = xrma_connect(ctx, "10.78.1.1", board->port, &options);
	return ep ? DO(peer, take_peer) : -errno;
}

static long working(void)
{
	must(!describe());
	return board->info.devices;
}

/* Looks at the data as soon as the notification is there. */
static long check_when_notified(const char *buf, long seed)
{
	return xrma_wait_notify(ep, NULL, -1) ? -errno : differs(buf, LENGTH, seed);
}

static void expect_stripes(struct __test_metadata *_metadata, struct actor *peer, int nr)
{
	char *theirs = (char *)DO(peer, share_new, LENGTH, 1, RW), *ours = map_small(LENGTH);
	long before[3];

	EXPECT_EQ(nr, working());
	for (int i = 0; i < nr; i++)
		before[i] = device_counter(devices[i], "zcopy_bytes");
	ASSERT_OK(xrma_get(ep, ours, LENGTH, &board->key, 0, XRMA_F_ZCOPY));
	EXPECT_EQ(0, differs(ours, LENGTH, 1));
	for (int seed = 2; seed <= 3; seed++) {
		fill(ours, LENGTH, seed);
		BEGIN(peer, check_when_notified, theirs, seed);
		ASSERT_OK(xrma_put(ep, ours, LENGTH, &board->key, 0, XRMA_F_NOTIFY));
		EXPECT_EQ(0, actor_result(peer));
	}
	for (int i = 0; i < nr; i++)
		EXPECT_EQ(3 * LENGTH / nr, device_counter(devices[i], "zcopy_bytes") - before[i]);
}

TEST_F(rails, share_the_bytes_and_the_notification_comes_last)
{
	char *file = map_file(LENGTH, MAP_SHARED);
	struct xrma_cqe cqe;

	ASSERT_EQ(0, connect_over(self->peer, "xt1, xt2 ,xt3")) TH_LOG("%s", xrma_error());
	expect_stripes(_metadata, self->peer, 3);
	ASSERT_OK(run(&cqe, XRMA_OP_GET, file, 2 * STRIPE, 0, 0));
	EXPECT_EQ(XRMA_PATH_EMULATED, cqe.paths);
	EXPECT_EQ(0, differs(file, 2 * STRIPE, 3));
}

static long prepare(void)
{
	ep = xrma_prepare(ctx, "10.78.1.1", XRMA_OPTIONS(.device = "xt1,xt2"), &board->address);
	return !ep;
}

static long join(void)
{
	return xrma_join(ep, &board->address);
}

/* One side asks for the rail, and the other's may come up a moment after its join. */
TEST_F(rails, out_of_band)
{
	struct xrma_address theirs;

	ASSERT_EQ(0, DO(self->peer, prepare));
	theirs = board->address;
	ASSERT_EQ(0, prepare());
	BEGIN(self->peer, join);
	ASSERT_OK(xrma_join(ep, &theirs));
	ASSERT_EQ(0, actor_result(self->peer));
	while (working() < 2)
		usleep(1000);
	expect_stripes(_metadata, self->peer, 2);
}

TEST_F(rails, bad_lists_are_refused)
{
	EXPECT_EQ(-EINVAL, connect_over(self->peer, "xt1,xt1"));
	EXPECT_EQ(-EINVAL, connect_over(self->peer, "xt1,"));
	EXPECT_EQ(-EINVAL, connect_over(self->peer, "a,b,c,d,e,f,g,h,i"));
	EXPECT_EQ(-ENODEV, connect_over(self->peer, "xt1,nothing0"));
}

static long was_notified(void)
{
	return !xrma_wait_notify(ep, NULL, 0);
}

static long echo(int nr)
{
	char byte;

	while (nr-- && xrma_recv(ep, &byte, 1, -1) == 1 && !xrma_send(ep, &byte, 1))
		;
	return nr;
}

/* The put is held up on the second device's stripe when that goes; then the first goes too. */
TEST_F(rails, operation_fails_with_its_device_and_later_ones_use_the_rest)
{
	char *theirs = (char *)DO(self->peer, map_small, LENGTH), *ours = map_small(LENGTH), byte;
	struct xrma_queue *queue = xrma_queue_create(ctx, 1);
	struct xrma_cqe cqe;

	ASSERT_EQ(0, connect_over(self->peer, "xt1,xt2,xt3"));
	ASSERT_EQ(0, DO(self->peer, share, theirs, LENGTH, RW));
	ASSERT_OK(xrma_put(ep, ours, STRIPE, &board->key, 0, 0));
	DO(self->peer, stick, theirs + STRIPE, PAGE);
	xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, ours, LENGTH, &board->key, 0)->flags =
		XRMA_F_NOTIFY;
	ASSERT_EQ(1, xrma_submit(queue));
	ASSERT_EQ(1, DO(self->peer, await_fault));
	ASSERT_EQ(0, shell("rdma link delete xt2"));
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	EXPECT_TRUE(cqe.status == -ENODEV || cqe.status == -ECONNRESET) TH_LOG("%d", cqe.status);
	DO(self->peer, unstick);
	EXPECT_EQ(0, DO(self->peer, was_notified));

	for (int left = 2; left; left--) {
		if (left == 1)
			ASSERT_EQ(0, shell("rdma link delete xt1"));
		EXPECT_EQ(left, working());
		fill(ours, LENGTH, left);
		BEGIN(self->peer, check_when_notified, theirs, left);
		ASSERT_OK(xrma_put(ep, ours, LENGTH, &board->key, 0, XRMA_F_NOTIFY));
		EXPECT_EQ(0, actor_result(self->peer));
	}
	/* More than the credits that it had */
	BEGIN(self->peer, echo, 200);
	for (int i = 0; i < 200; i++)
		ASSERT_TRUE(!xrma_send(ep, "x", 1) && xrma_recv(ep, &byte, 1, -1) == 1);
	EXPECT_EQ(-1, actor_result(self->peer));

	ASSERT_EQ(0, shell("rdma link delete xt3"));
	EXPECT_EQ(-1, xrma_recv(ep, &byte, 1, -1));
	EXPECT_TRUE(errno == ENODEV || errno == ECONNRESET);
}

static bool comes_to(long nr)
{
	for (long end = now_ms() + 30000; working() != nr; usleep(5000))
		if (now_ms() > end)
			return false;
	return true;
}

/* This goes on for longer than an endpoint has places for rails. xt1 has the head's own link. */
TEST_F(rails, devices_come_back_many_times_and_nothing_piles_up)
{
	long endpoints;
	char byte;

	ASSERT_EQ(0, connect_over(self->peer, "xt1,xt2"));
	endpoints = objects("endpoints");
	for (int round = 0; round < 4 + 2 * scaled(3); round++) {
		int n = 2 - round % 2;

		ASSERT_EQ(0, shell("rdma link delete xt%d", n));
		ASSERT_EQ(1, working());
		ASSERT_EQ(0, shell("rdma link add xt%d type %s netdev xn%d", n, driver(), n));
		ASSERT_TRUE(comes_to(2)) TH_LOG("round %d", round);
	}
	expect_stripes(_metadata, self->peer, 2);
	BEGIN(self->peer, echo, 200);
	for (int i = 0; i < 200; i++)
		ASSERT_TRUE(!xrma_send(ep, "x", 1) && xrma_recv(ep, &byte, 1, -1) == 1);
	EXPECT_EQ(-1, actor_result(self->peer));
	/* On each side, a rail stands in for the head's link. */
	EXPECT_TRUE(objects_reach("endpoints", endpoints + 2));
	EXPECT_TRUE(objects_reach("links", 4));
}

static long send_tags(long nr)
{
	char *buf = map_small(8 * PAGE);

	for (long tag = 0; tag < nr; tag++)
		must(!xrma_send_tagged(ep, &tag, sizeof(tag), tag));
	fill(buf, 8 * PAGE, 1);
	return xrma_send_tagged(ep, buf, 8 * PAGE, nr);
}

/* These messages take credits, and one is read where the window is full. */
TEST_F(rails, carry_tagged_messages_that_are_read_out_of_order)
{
	char *buf = map_small(8 * PAGE);
	long word;

	ASSERT_EQ(0, connect_over(self->peer, "xt1,xt2"));
	BEGIN(self->peer, send_tags, 64);
	ASSERT_EQ(8, xrma_recv_tagged(ctx, ep, &word, 8, 63, 0, -1, NULL));
	EXPECT_EQ(63, word);
	ASSERT_EQ(8 * PAGE, xrma_recv_tagged(ctx, ep, buf, 8 * PAGE, 64, 0, -1, NULL));
	EXPECT_EQ(0, differs(buf, 8 * PAGE, 1));
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(63, objects("messages"));
}

TEST_HARNESS_MAIN
