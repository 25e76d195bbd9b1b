// SPDX-License-Identifier: GPL-2.0
/*
 * MRs as hardware needs them: used again, and sure to be closed when their pages go.
 * Needs: adapter
 */
#include "adapter.h"
#include "rogue.h"

SUITE(mr_pool, must(!start_listening() && !shell("chmod a+rw /dev/infiniband/*")))

static long borrow(size_t len, long seed)
{
	static char ours[MIB];

	if (xrma_get(ep, ours, len, &board->key, 0, XRMA_F_ZCOPY))
		return -errno;
	return differs(ours, len, seed);
}

static long join_by_rdma(void)
{
	ep = xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	return ep ? 0 : -errno;
}

TEST_F(mr_pool, loans_take_no_firmware_commands)
{
	static const size_t sizes[] = { 1, 3 * 4096, 20 * 4096, 5 * 4096 + 1 };
	long rounds = scaled(400), commands = 0, registrations = 0;
	char *buf = map_small(MIB);

	ASSERT_EQ(0, DO(self->peer, join_by_rdma));
	ASSERT_EQ(0, take_peer());
	for (long i = -(long)ARRAY_SIZE(sizes); i < rounds; i++) {
		size_t len = sizes[i & 3];
		/* Each loan is of other pages than its MR had last. */
		char *at = buf + (i & 4 ? MIB / 2 : 0);

		if (!i) {
			commands = read_number(MODEL "firmware_commands");
			registrations = counter("mr_registrations");
		}
		fill(at, len, i);
		ASSERT_EQ(0, share(at, len, XRMA_READ));
		ASSERT_EQ(0, DO(self->peer, borrow, len, i));
		ASSERT_LT(0, read_number(MODEL "valid_mrs"));
		ASSERT_OK(xrma_revoke(ctx, &board->key));
		ASSERT_EQ(0, read_number(MODEL "valid_mrs"));
	}
	commands = read_number(MODEL "firmware_commands") - commands;
	registrations = counter("mr_registrations") - registrations;
	EXPECT_LE(rounds, registrations);
	EXPECT_EQ(adapter()->reuses_mrs ? 0 : 2 * registrations, commands);
}

static long rogue_rkey(void)
{
	return held.rkey;
}

static long rogue_read_by(uint32_t rkey)
{
	held.rkey = rkey;
	return rogue_read(PAGE);
}

/* A refused access ends the link, so the old rights and the old rkey each get a peer. */
TEST_F(mr_pool, reused_mr_keeps_neither_rights_nor_rkey)
{
	for (int try_rkey = 0; try_rkey < 2; try_rkey++) {
		struct actor *actor = actor_start();
		char *first = share_new(PAGE, 1, RW), *second;
		long old_rkey, allocations;
		bool kept_out;

		enlist(actor, PAGE, XRMA_WIRE_MAY_WRITE);
		ASSERT_EQ(IBV_WC_SUCCESS, DO(actor, rogue_write, 0, PAGE));
		old_rkey = DO(actor, rogue_rkey);
		/* The return counts as prompt, however slow the guest is. */
		set("recall_timeout_ms", "100000");
		BEGIN(actor, rogue_return_after, 0);
		ASSERT_OK(xrma_revoke(ctx, &board->key));
		ASSERT_EQ(1, actor_result(actor));
		fill(first, PAGE, 1);

		allocations = counter("mr_allocations");
		second = share_new(PAGE, 2, XRMA_READ);
		ASSERT_EQ(0, DO(actor, rogue_resolve, 0, PAGE, XRMA_WIRE_MAY_READ));
		ASSERT_EQ(!adapter()->reuses_mrs, counter("mr_allocations") - allocations);
		ASSERT_EQ(1, DO(actor, rogue_read, PAGE));
		ASSERT_NE(old_rkey, DO(actor, rogue_rkey));

		if (try_rkey)
			kept_out = !DO(actor, rogue_read_by, old_rkey);
		else
			kept_out = refused(DO(actor, rogue_write, 0, PAGE));
		EXPECT_TRUE(kept_out);
		EXPECT_EQ(0, differs(first, PAGE, 1));
		EXPECT_EQ(0, differs(second, PAGE, 2));
		actor_kill(actor);
		ASSERT_TRUE(objects_reach("mrs", 0));
	}
}

/* More than one batch of invalidations, and more MRs than a pool keeps */
TEST_F(mr_pool, many_leases_end_at_once)
{
	const size_t nr = 100;
	char *buf = map_small(nr * PAGE);
	long mrs;

	ASSERT_EQ(0, DO(self->peer, join_by_rdma));
	ASSERT_EQ(0, take_peer());
	mrs = read_number(MODEL "mrs");
	set("recall_timeout_ms", "100000");
	for (size_t i = 0; i < nr; i++) {
		fill(buf + i * PAGE, PAGE, i);
		ASSERT_EQ(0, share(buf + i * PAGE, PAGE, XRMA_READ));
		ASSERT_EQ(0, DO(self->peer, borrow, PAGE, i));
	}
	ASSERT_EQ(nr, read_number(MODEL "valid_mrs"));
	ASSERT_EQ(0, munmap(buf, nr * PAGE));
	ASSERT_TRUE(objects_reach("mrs", 0));
	EXPECT_EQ(0, read_number(MODEL "valid_mrs"));
	EXPECT_EQ(adapter()->reuses_mrs ? 64 : 0, read_number(MODEL "mrs") - mrs);
}

static long rogue_block_and_return(void)
{
	struct xrma_wire_recall recall = { .generation = held.generation, .id = held.id };

	rogue_block_queue();
	return say(XRMA_WIRE_RETURN, &recall, sizeof(recall));
}

/* This needs a fabric that retries a message for which there is no buffer, as iWARP does not. */
TEST_F(mr_pool, revoke_does_not_rely_on_a_peer_that_blocks_the_queue)
{
	long timeouts = counter("recall_timeouts"), took;
	char *buf = share_new(PAGE, 1, RW);

	set("recall_timeout_ms", "4000");
	trace_start("xrma:xrma_lease_end");
	enlist(self->peer, PAGE, XRMA_WIRE_MAY_WRITE);
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, PAGE));
	fill(buf, PAGE, 1);
	ASSERT_EQ(1, DO(self->peer, rogue_block_and_return));
	while (!traced("lease_end"))
		usleep(1000);

	took = now_ms();
	ASSERT_OK(xrma_revoke(ctx, &board->key));
	/* The bound is the timeout; the rest is for this process to be run again. */
	EXPECT_GT(5000, now_ms() - took);
	EXPECT_EQ(0, read_number(MODEL "valid_mrs"));
	EXPECT_EQ(adapter()->reuses_mrs, counter("recall_timeouts") - timeouts);
	EXPECT_NE(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, PAGE));
	EXPECT_EQ(0, differs(buf, PAGE, 1));
}

/* The holder is slow, so that its lease's MR is deregistered on any adapter. */
TEST_F(mr_pool, revoke_holds_though_deregistering_fails)
{
	char *buf = share_new(PAGE, 1, RW);

	set("recall_timeout_ms", "8000");
	enlist(self->peer, PAGE, XRMA_WIRE_MAY_WRITE);
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, PAGE));
	fill(buf, PAGE, 1);
	set_file(MODEL "fail_dereg_mr", "1000000");
	BEGIN(self->peer, rogue_return_after, 1200);
	ASSERT_OK(xrma_revoke(ctx, &board->key));
	/* The link may end before the return is acknowledged. The count shows that it arrived. */
	actor_result(self->peer);

	ASSERT_GT(1000000, read_number(MODEL "fail_dereg_mr"));
	EXPECT_NE(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, PAGE));
	EXPECT_EQ(0, differs(buf, PAGE, 1));
	EXPECT_EQ(0, shell("dmesg | grep -q 'is lost: the device has refused to deregister'"));
	ASSERT_EQ(0, write_file(MODEL "fail_dereg_mr", "0"));
}

TEST_F(mr_pool, pages_stay_pinned_while_a_queue_pair_cannot_be_stopped)
{
	char *buf = share_new(PAGE, 1, RW);

	enlist(self->peer, PAGE, XRMA_WIRE_MAY_WRITE);
	set("recall_timeout_ms", "500");
	set_file(MODEL "fail_qp_error", "1000000");
	set_file(MODEL "fail_destroy_qp", "1000000");
	ASSERT_EQ(0, munmap(buf, PAGE));
	while (read_number(MODEL "fail_destroy_qp") > 1000000 - 2)
		usleep(1000);

	EXPECT_EQ(PAGE, pinned_by(getpid()));
	EXPECT_EQ(1, objects("mrs"));
	EXPECT_EQ(0, shell("dmesg | grep -q 'cannot destroy a queue pair'"));
	EXPECT_EQ(0, shell("dmesg | grep -q 'the old pages stay pinned'"));
	ASSERT_EQ(0, write_file(MODEL "fail_destroy_qp", "0"));
	EXPECT_TRUE(objects_reach("pinned_bytes", 0));
	EXPECT_EQ(0, read_number(MODEL "valid_mrs"));
}

static long write_to(uint64_t addr, uint32_t rkey)
{
	held = (struct xrma_wire_lease) { .iova = addr, .rkey = rkey };
	return rogue_write(0, PAGE);
}

static long connect_plain(void)
{
	rogue = verbs_connect(NULL, 0);
	return rogue && verbs_do(rogue, IBV_WR_SEND, 1, 0, 0);
}

TEST_F(mr_pool, unpin_holds_though_deregistering_fails)
{
	char *buf = map_small(PAGE);
	struct xrma_pinned pinned;

	board->options = *XRMA_OPTIONS(.flags = XRMA_OPT_PLAIN);
	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(1, DO(self->peer, connect_plain));
	ASSERT_EQ(0, take_peer());
	ASSERT_OK(xrma_pin(ep, buf, PAGE, RW, &pinned));
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, write_to, pinned.addr, pinned.rkey));
	fill(buf, PAGE, 1);

	set_file(MODEL "fail_dereg_mr", "1000000");
	ASSERT_OK(xrma_unpin(ep, &pinned));
	ASSERT_GT(1000000, read_number(MODEL "fail_dereg_mr"));
	EXPECT_NE(IBV_WC_SUCCESS, DO(self->peer, write_to, pinned.addr, pinned.rkey));
	EXPECT_EQ(0, differs(buf, PAGE, 1));
	ASSERT_EQ(0, write_file(MODEL "fail_dereg_mr", "0"));
}

TEST_HARNESS_MAIN
