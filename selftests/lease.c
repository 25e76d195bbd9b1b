// SPDX-License-Identifier: GPL-2.0
/* Leases and recalls, with holders that obey and holders that do not. */
#include "mutual.h"
#include "rogue.h"

SUITE(lease, must(!start_listening() && !shell("chmod a+rw /dev/infiniband/*")))

/* A write counts as done when a read behind it is. Returns whether both were. */
static long rogue_access(int opcode, long offset, size_t len)
{
	struct ibv_sge sges[] = { verbs_sge(rogue, len), verbs_sge(rogue, 1) };
	struct ibv_send_wr behind = verbs_wr(&sges[1], IBV_WR_RDMA_READ, held.iova, held.rkey);
	struct ibv_send_wr wr = verbs_wr(&sges[0], opcode, held.iova + offset, held.rkey), *bad;

	memset(rogue->tx, 0xee, len);
	wr.next = &behind;
	return !ibv_post_send(rogue->qp, &wr, &bad) && verbs_sent(rogue) && verbs_sent(rogue);
}

static long rogue_return_after(long ms)
{
	struct xrma_wire_recall recall;

	must(!hear(XRMA_WIRE_RECALL));
	memcpy(&recall, in.body, sizeof(recall));
	usleep(ms * 1000);
	board->words[0] = 1;
	return say(XRMA_WIRE_RETURN, &recall, sizeof(recall));
}

static void enlist(struct actor *actor, size_t len, int rights)
{
	must(!DO(actor, become, 1001) && !DO(actor, rogue_connect) && !take_peer() &&
	     !DO(actor, rogue_resolve, 0, len, rights));
}

TEST_F(lease, munmap_waits_for_the_holder)
{
	char *buf = share_new(PAGE, 1, RW);

	enlist(self->peer, PAGE, XRMA_WIRE_MAY_READ);
	BEGIN(self->peer, rogue_return_after, 300);
	ASSERT_EQ(0, munmap(buf, PAGE));
	EXPECT_EQ(1, board->words[0]);
	EXPECT_EQ(1, actor_result(self->peer));
	EXPECT_EQ(XRMA_WIRE_UNMAPPED, DO(self->peer, rogue_resolve, 0, PAGE, XRMA_WIRE_MAY_READ));
}

/* Three silent holders share one timeout. The old pages stay visible through a file. */
TEST_F(lease, silent_holders_lose_their_links)
{
	struct actor *holders[] = { self->peer, actor_start(), actor_start() };
	long timeouts = counter("recall_timeouts"), took;
	int fd = memfd_create("old", 0);
	char *buf, byte;

	set("recall_timeout_ms", "4000");
	ASSERT_EQ(0, ftruncate(fd, PAGE));
	buf = mmap(NULL, PAGE, PROT_RW, MAP_SHARED, fd, 0);
	ASSERT_EQ(0, share(buf, PAGE, RW));
	for (int i = 0; i < 3; i++)
		enlist(holders[i], PAGE, XRMA_WIRE_MAY_WRITE);

	took = now_ms();
	ASSERT_EQ(0, munmap(buf, PAGE));
	took = now_ms() - took;
	EXPECT_LE(3000, took);
	/* The bound is the timeout; the rest is for this process to be run again. */
	EXPECT_GT(5000, took);
	EXPECT_EQ(3, counter("recall_timeouts") - timeouts);

	BEGIN(self->peer, rogue_access, IBV_WR_RDMA_WRITE, 0, 1);
	actor_busy(self->peer, 500);
	ASSERT_EQ(1, pread(fd, &byte, 1, 0));
	EXPECT_EQ(0, byte);
	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, &byte, 1, -1));
}

TEST_F(lease, holder_that_keeps_stalling_is_dropped)
{
	char *buf = share_new(PAGE, 1, RW), byte;

	set("recall_timeout_ms", "3000");
	enlist(self->peer, PAGE, XRMA_WIRE_MAY_READ);
	for (int i = 0; i < 3; i++) {
		if (i)
			ASSERT_EQ(0, DO(self->peer, rogue_resolve, 0, PAGE, XRMA_WIRE_MAY_READ));
		BEGIN(self->peer, rogue_return_after, 1400);
		remap(buf, PAGE, 1);
		actor_result(self->peer);
	}
	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, &byte, 1, -1));
}

TEST_F(lease, rkey_is_dead_after_a_revoke)
{
	char *buf = share_new(PAGE, 1, RW);

	enlist(self->peer, PAGE, XRMA_WIRE_MAY_WRITE);
	EXPECT_EQ(1, DO(self->peer, rogue_access, IBV_WR_RDMA_READ, 0, PAGE));
	BEGIN(self->peer, rogue_return_after, 0);
	ASSERT_OK(xrma_revoke(ctx, &board->key));
	EXPECT_EQ(0, objects("mrs"));
	actor_result(self->peer);
	EXPECT_EQ(0, DO(self->peer, rogue_access, IBV_WR_RDMA_WRITE, 0, PAGE));
	EXPECT_EQ(0, differs(buf, PAGE, 1));
}

/* The pins cover whole pages, and are writable for another region's sake. */
TEST_F(lease, rkey_gives_the_region_and_its_rights_alone)
{
	char *buf = share_new(2 * PAGE, 1, RW | XRMA_EXPORT_PIN);

	for (int i = 0; i < 3; i++) {
		struct actor *actor = actor_start();

		ASSERT_EQ(0, share(buf + 100, 200, i < 2 ? RW : XRMA_READ));
		enlist(actor, 200, XRMA_WIRE_MAY_READ);
		ASSERT_EQ(XRMA_WIRE_OUT_OF_RANGE,
			  DO(actor, rogue_resolve, 0, 201, XRMA_WIRE_MAY_READ));
		ASSERT_EQ(0, DO(actor, rogue_resolve, 0, 200, XRMA_WIRE_MAY_READ));
		ASSERT_EQ(1, DO(actor, rogue_access, IBV_WR_RDMA_READ, 0, 200));
		EXPECT_EQ(0, DO(actor, rogue_access, IBV_WR_RDMA_WRITE, ((int []){ -1, 200, 0 })[i],
				1));
		actor_kill(actor);
	}
	EXPECT_EQ(0, differs(buf, 2 * PAGE, 1));
}

TEST_F(lease, strangers_are_refused)
{
	EXPECT_EQ(0, DO(self->peer, greet, XRMA_WIRE_VERSION + 1, VERBS_SLOTS));
	EXPECT_EQ(0, DO(self->peer, greet, XRMA_WIRE_VERSION, 1));
	EXPECT_EQ(0, DO(self->peer, verbs_connect, "hello", 6));
	EXPECT_EQ(0, DO(self->peer, rogue_connect));
}

static long unknown_call(void)
{
	must(say(200, "", 0));
	return hear(XRMA_WIRE_REPLY);
}

TEST_F(lease, unknown_call_is_answered)
{
	DO(self->peer, rogue_connect);
	EXPECT_EQ(XRMA_WIRE_UNSUPPORTED, DO(self->peer, unknown_call));
}

SUITE(mutual, pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA)))

TEST_F(mutual, both_unmap_while_reading_each_other)
{
	long timeouts = counter("recall_timeouts"), recalls = counter("recalls");

	BEGIN(self->peer, remap_while_reading, 100);
	EXPECT_EQ(0, remap_while_reading(100));
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
	EXPECT_LE(2 * MUTUAL_RECALLS(100), counter("recalls") - recalls);
}

TEST_HARNESS_MAIN
