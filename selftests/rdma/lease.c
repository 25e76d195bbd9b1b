// SPDX-License-Identifier: GPL-2.0
/* Leases and recalls, with holders that obey and holders that do not. */
#include "mutual.h"
#include "rogue.h"

SUITE(lease, must(!start_listening() && !shell("chmod a+rw /dev/infiniband/*")))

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

static char *share_private_page(int prot)
{
	char *buf = map_privately(PAGE, prot);

	must(*buf != ROGUE_BYTE && !share(buf, PAGE, XRMA_READ));
	return buf;
}

static long rogue_first_byte(void)
{
	must(rogue_read(1));
	return rogue->tx[0];
}

/* Reclaim waits for no holder, and a store to a page that it has unmapped sends no event. */
TEST_F(lease, holder_sees_a_store_to_a_private_file_after_reclaim)
{
	char *buf = share_private_page(PROT_RW);

	enlist(self->peer, PAGE, XRMA_WIRE_MAY_READ);
	ASSERT_EQ(0, madvise(buf, PAGE, MADV_PAGEOUT));
	poke(buf, ROGUE_BYTE);
	EXPECT_EQ(ROGUE_BYTE, DO(self->peer, rogue_first_byte));
}

TEST_F(lease, making_a_private_file_writable_waits_for_the_holder)
{
	char *buf = share_private_page(PROT_READ);

	enlist(self->peer, PAGE, XRMA_WIRE_MAY_READ);
	BEGIN(self->peer, rogue_return_after, 300);
	ASSERT_EQ(0, mprotect(buf, PAGE, PROT_RW));
	ASSERT_EQ(1, board->words[0]);
	EXPECT_EQ(1, actor_result(self->peer));
}

/* This holder never answers, so anything that waited for it would cost it its link. */
TEST_F(lease, silent_holder_delays_nothing_that_keeps_the_pages)
{
	long timeouts = counter("recall_timeouts"), recalls = counter("recalls");
	char *buf = share_new(PAGE, 1, RW);
	pid_t child;

	enlist(self->peer, PAGE, XRMA_WIRE_MAY_WRITE);
	child = fork();
	if (!child)
		_exit(0);
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	ASSERT_EQ(0, write_file("/proc/sys/vm/compact_memory", "1"));
	EXPECT_EQ(recalls, counter("recalls"));
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, 1));
	EXPECT_EQ(ROGUE_BYTE, *buf);
}

static long rnr_naks(void)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s0/ports/1/hw_counters/rcvd_rnr_err",
		 driver());
	return read_number(path);
}

/* iWARP leaves retransmission to TCP, so there the grant only follows the other replies. */
static long resolve_behind_a_retransmission(void)
{
	long lost = counter("links_lost"), messages, naks;

	if (!iwarp())
		rogue_block_queue();
	messages = counter("control_messages");
	rogue_ask(0, PAGE, XRMA_WIRE_MAY_WRITE);
	while (counter("control_messages") == messages)
		usleep(200);
	if (!iwarp())
		for (naks = rnr_naks(); rnr_naks() < naks + 8; usleep(200))
			must(counter("links_lost") == lost);
	while (hear(XRMA_WIRE_REPLY) == XRMA_WIRE_UNSUPPORTED)
		;
	held = ((struct xrma_wire_grant *)in.body)->leases[0];
	return in_len < 0 || in.header.status;
}

TEST_F(lease, grant_survives_a_retransmission_ahead_of_it)
{
	char *buf = share_new(PAGE, 1, RW);

	ASSERT_EQ(0, DO(self->peer, rogue_connect) || take_peer());
	ASSERT_EQ(0, DO(self->peer, resolve_behind_a_retransmission));
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, 1));
	EXPECT_EQ(ROGUE_BYTE, *buf);
}

/* Accepts the next long message, and takes a lease on its buffer. */
static long lease_an_offer(void)
{
	struct xrma_wire_message *offer = (void *)in.body;

	must(!hear(XRMA_WIRE_MESSAGE));
	board->key.id = offer->name.id;
	memcpy(board->key.secret, offer->name.secret, 16);
	next_tag = in.header.tag;
	must(say(XRMA_WIRE_REPLY, "", 0));
	return rogue_resolve(0, PAGE, XRMA_WIRE_MAY_READ);
}

static long send_when_joined(void)
{
	return join_port() || xrma_send(ep, "hello", 6);
}

/* A user has 16 workers, and a receive that was posted before its message came needs one. */
TEST_F(lease, silent_holders_of_long_messages_keep_no_worker)
{
	struct actor *holders[] = { self->peer, actor_start(), actor_start() };
	struct actor *good = actor_start();
	struct xrma_queue *queue = xrma_queue_create(ctx, 32);
	long recalls = counter("recalls");
	char *buf = map_small(4 * PAGE);
	struct xrma_cqe cqes[18];

	set("recall_timeout_ms", "100000");
	for (int i = 0; i < 18; i++) {
		if (i % 6 == 0)
			ASSERT_EQ(0, DO(holders[i / 6], rogue_connect) || take_peer());
		xrma_prep(xrma_queue_next(queue), XRMA_OP_SEND, ep, buf, 2 * PAGE, NULL, 0)
			->user_data = 1;
		ASSERT_EQ(1, xrma_submit(queue));
		ASSERT_EQ(0, DO(holders[i / 6], lease_an_offer));
	}
	ASSERT_OK(xrma_cancel(queue, 1));
	for (long end = now_ms() + 30000; counter("recalls") < recalls + 18; usleep(1000))
		must(now_ms() < end);

	xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, NULL, buf + 3 * PAGE, 6, NULL, 0);
	ASSERT_EQ(1, xrma_submit(queue));
	BEGIN(good, send_when_joined);
	ASSERT_EQ(0, take_peer() || xrma_ep_move(ep, queue, 0) || actor_result(good));
	ASSERT_EQ(1, xrma_wait(queue, cqes, 1, 1, 30000, 0));
	EXPECT_EQ(XRMA_EVENT_DONE, cqes[0].type);
	EXPECT_EQ(XRMA_OP_RECV, cqes[0].opcode);

	/* The sends end only when their buffers are out of the holders' reach. */
	EXPECT_EQ(0, xrma_reap(queue, cqes, 1));
	for (int i = 0; i < 3; i++)
		actor_kill(holders[i]);
	ASSERT_EQ(18, xrma_wait(queue, cqes, 18, 18, -1, 0));
	EXPECT_EQ(-ECANCELED, cqes[17].status);
}

/* Three silent holders share one timeout. The old pages stay visible through a file. */
TEST_F(lease, silent_holders_lose_their_links)
{
	struct actor *holders[] = { self->peer, actor_start(), actor_start() };
	long timeouts = counter("recall_timeouts"), took;
	int fd = memfd_create("old", 0);
	char *buf, byte;
	long status;

	/* The holders answer no iWARP ping, and this setting also bounds the wait for that. */
	set("recall_timeout_ms", "60000");
	ASSERT_EQ(0, ftruncate(fd, PAGE));
	buf = mmap(NULL, PAGE, PROT_RW, MAP_SHARED, fd, 0);
	ASSERT_EQ(0, share(buf, PAGE, RW));
	for (int i = 0; i < 3; i++)
		enlist(holders[i], PAGE, XRMA_WIRE_MAY_WRITE);
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, 1));
	ASSERT_EQ(1, pread(fd, &byte, 1, 0));
	ASSERT_EQ(ROGUE_BYTE, byte);
	buf[0] = 0;
	for (int i = 0; i < 3; i++)
		ASSERT_EQ(XRMA_WIRE_UNSUPPORTED, DO(holders[i], unknown_call));

	set("recall_timeout_ms", "4000");
	took = now_ms();
	ASSERT_EQ(0, munmap(buf, PAGE));
	took = now_ms() - took;
	EXPECT_LE(3000, took);
	/* The bound is the timeout; the rest is for this process to be run again. */
	EXPECT_GT(5000, took);
	EXPECT_EQ(3, counter("recall_timeouts") - timeouts);

	/* The same write now finds nobody. On iWARP, the holder has lost its connection too. */
	status = DO(self->peer, rogue_write, 0, 1);
	EXPECT_NE(IBV_WC_SUCCESS, status);
	if (!iwarp())
		EXPECT_EQ(IBV_WC_RETRY_EXC_ERR, status);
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
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, PAGE));
	ASSERT_EQ(ROGUE_BYTE, buf[PAGE - 1]);
	fill(buf, PAGE, 1);
	BEGIN(self->peer, rogue_return_after, 0);
	ASSERT_OK(xrma_revoke(ctx, &board->key));
	EXPECT_EQ(0, objects("mrs"));
	ASSERT_EQ(1, actor_result(self->peer));

	/* The link still works, so it is the rkey that fails. */
	ASSERT_EQ(XRMA_WIRE_UNSUPPORTED, DO(self->peer, unknown_call));
	EXPECT_TRUE(refused(DO(self->peer, rogue_write, 0, PAGE)));
	EXPECT_EQ(0, differs(buf, PAGE, 1));
}

/* The pins cover whole pages, and are writable for another region's sake. */
TEST_F(lease, rkey_gives_the_region_and_its_rights_alone)
{
	static const struct {
		bool writable;
		long offset;
	} writes[] = { { true, -1 }, { true, 200 }, { false, 0 } };
	char *buf = share_new(2 * PAGE, 1, RW | XRMA_EXPORT_PIN);

	for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
		int rights = writes[i].writable ? XRMA_WIRE_MAY_WRITE : XRMA_WIRE_MAY_READ;
		struct actor *actor = actor_start();

		ASSERT_EQ(0, share(buf + 100, 200, writes[i].writable ? RW : XRMA_READ));
		enlist(actor, 200, rights);
		ASSERT_EQ(XRMA_WIRE_OUT_OF_RANGE, DO(actor, rogue_resolve, 0, 201, rights));
		ASSERT_EQ(0, DO(actor, rogue_resolve, 0, 200, rights));
		ASSERT_EQ(1, DO(actor, rogue_read, 200));
		if (writes[i].writable) {
			ASSERT_EQ(IBV_WC_SUCCESS, DO(actor, rogue_write, 0, 200));
			ASSERT_TRUE(buf[100] == ROGUE_BYTE && buf[299] == ROGUE_BYTE);
			fill(buf, 2 * PAGE, 1);
		}
		EXPECT_TRUE(refused(DO(actor, rogue_write, writes[i].offset, 1)));
		EXPECT_EQ(0, differs(buf, 2 * PAGE, 1));
		actor_kill(actor);
	}
}

TEST_F(lease, strangers_are_refused)
{
	EXPECT_EQ(0, DO(self->peer, greet, XRMA_WIRE_VERSION + 1, VERBS_SLOTS));
	EXPECT_EQ(0, DO(self->peer, greet, XRMA_WIRE_VERSION, 1));
	EXPECT_EQ(0, DO(self->peer, verbs_connect, "hello", 6));
	EXPECT_EQ(0, DO(self->peer, rogue_connect));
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
	long rounds = scaled(100);

	BEGIN(self->peer, remap_while_reading, rounds);
	EXPECT_EQ(0, remap_while_reading(rounds));
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
	EXPECT_LE(2 * MUTUAL_RECALLS(rounds), counter("recalls") - recalls);
}

TEST_HARNESS_MAIN
