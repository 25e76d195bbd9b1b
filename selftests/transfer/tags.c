// SPDX-License-Identifier: GPL-2.0
/* Tagged messages and all else that an envelope carries, on local endpoints and over RDMA. */
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#include "adapter.h"

#define ANY_TAG	(~0UL)
#define LONG	(20 * KIB)
#define DEPTH	128

FIXTURE_VARIANT(tags) { unsigned int flags; };

SUITE(tags, pair_with(self->peer, XRMA_OPTIONS(.flags = variant->flags, .recv_depth = DEPTH)))

FIXTURE_VARIANT_ADD(tags, local) { 0 };
FIXTURE_VARIANT_ADD(tags, rdma) { XRMA_OPT_RDMA };

/* Each process's own */
static struct xrma_queue *queue;
static struct xrma_wide_cqe met;

static struct xrma_sqe *post(enum xrma_opcode opcode, const struct xrma_ep *on, const void *buf,
			     size_t len, uint64_t user_data)
{
	struct xrma_sqe *sqe;

	if (!queue)
		queue = xrma_queue_create_wide(ctx, 512);
	must(queue);
	sqe = xrma_prep(xrma_queue_next(queue), opcode, on, buf, len, NULL, 0);
	sqe->user_data = user_data;
	return sqe;
}

static void submit(void)
{
	must(xrma_submit(queue) > 0);
}

/* Leaves the next completion in @met, and returns its status. */
static long next(void)
{
	must(xrma_wait_wide(queue, &met, 1, 1, -1, 0) == 1);
	return met.cqe.status;
}

static long nr_ready(void)
{
	return xrma_wait_wide(queue, &met, 0, 1, 0, 0);
}

/* Returns how many of the next @nr completions are failures. */
static long failures(long nr)
{
	long failed = 0;

	while (nr--)
		failed += !!next();
	return failed;
}

static char *filled(size_t len, long seed)
{
	char *buf = map_small(len + 1);

	fill(buf, len, seed);
	return buf;
}

/* Submits a send whose bytes are made from @seed, and does not wait for it. */
static long offer(size_t len, uint64_t tag, long seed, unsigned int flags)
{
	xrma_prep_tag(post(XRMA_OP_SEND, ep, filled(len, seed), len, seed), tag, 0)->flags |= flags;
	submit();
	return 0;
}

static long receive_with(void *buf, size_t len, uint64_t tag, uint64_t ignore, unsigned int flags,
			 uint64_t claim)
{
	struct xrma_sqe sqe;

	xrma_prep_tag(xrma_prep(&sqe, XRMA_OP_RECV, ep, buf, len, NULL, 0), tag, ignore);
	sqe.flags |= flags;
	sqe.value = claim;
	return xrma_run_wide(ctx, &sqe, &met) ? -errno : 0;
}

/* Returns 0 if the next message for @tag has @len bytes that are made from @seed. */
static long expect(size_t len, uint64_t tag, uint64_t ignore, long seed)
{
	char *buf = map_small(len + 1);

	return receive_with(buf, len + 1, tag, ignore, 0, 0) ||
	       met.cqe.value != len || differs(buf, len, seed);
}

static long look(uint64_t tag, uint64_t ignore, unsigned int flags, uint64_t claim)
{
	return receive_with(NULL, 0, tag, ignore, XRMA_F_PEEK | flags, claim);
}

static void await_message(uint64_t tag)
{
	while (look(tag, 0, 0, 0) == -ENOMSG)
		usleep(1000);
	must(!met.cqe.status);
}

static long round_trip(void)
{
	struct xrma_sqe sqe;

	return xrma_run(ctx, xrma_prep(&sqe, XRMA_OP_FLUSH, ep, NULL, 0, NULL, 0), NULL);
}

TEST_F(tags, of_any_size_arrive_whole_with_their_tag_and_data)
{
	static const size_t sizes[] = { 0, 1, 4000, 4001, 4048, 4049, 8192, 16384, 16385, 300001 };

	ASSERT_TRUE(has_feature(XRMA_FEATURE_TAGS));
	ASSERT_EQ(0, describe());
	EXPECT_TRUE(board->info.flags & XRMA_EP_TAGS);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		uint64_t tag = ~0UL - i;

		DO(self->peer, offer, sizes[i], tag, i, 0);
		EXPECT_EQ(0, expect(sizes[i], 0, ANY_TAG, i));
		EXPECT_EQ(tag, met.message.tag);
		EXPECT_EQ(XRMA_F_TAGGED, met.message.flags);
		EXPECT_EQ(0, DO(self->peer, next));
	}
}

static long send_untagged(size_t len, unsigned int flags, uint64_t data)
{
	struct xrma_sqe *sqe = post(XRMA_OP_SEND, ep, filled(len, len), len, 0);

	sqe->flags = flags;
	sqe->value = data;
	submit();
	return 0;
}

TEST_F(tags, untagged_ones_carry_data_and_meet_no_tagged_receive)
{
	char *buf = map_small(LONG);

	xrma_prep_tag(post(XRMA_OP_RECV, ep, buf, LONG, 77), 0, ANY_TAG);
	submit();
	DO(self->peer, send_untagged, 8, XRMA_F_DATA, 0xfedcba9876543210);
	DO(self->peer, send_untagged, LONG, XRMA_F_DATA | XRMA_F_NO_ACK, 1);
	DO(self->peer, send_untagged, 5000, XRMA_F_NO_ACK, 0);
	DO(self->peer, send_untagged, 9, 0, 0);
	for (int i = 0; i < 4; i++) {
		static const size_t lengths[] = { 8, LONG, 5000, 9 };
		static const uint64_t data[] = { 0xfedcba9876543210, 1, 0, 0 };

		post(XRMA_OP_RECV, ep, buf, LONG, i);
		ASSERT_EQ(0, next());
		EXPECT_EQ(i, met.cqe.user_data);
		EXPECT_EQ(lengths[i], met.cqe.value);
		EXPECT_EQ(0, differs(buf, lengths[i], lengths[i]));
		EXPECT_EQ(data[i], met.message.data);
		EXPECT_EQ(i < 2 ? XRMA_F_DATA : 0, met.message.flags);
	}
	EXPECT_EQ(0, DO(self->peer, failures, 4));

	/* The tagged receive is still there, until it is cancelled. */
	ASSERT_OK(xrma_cancel(queue, 77));
	EXPECT_EQ(-ECANCELED, next());
	DO(self->peer, offer, 8, 5, 1, 0);
	await_message(5);
	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, buf, LONG, 0));
	EXPECT_EQ(0, expect(8, 5, 0, 1));
}

TEST_F(tags, a_receive_takes_the_oldest_message_that_matches)
{
	static const size_t sizes[] = { LONG, 8, 8192, 0, LONG, 100 };
	static const uint64_t tags[] = { 0x11, 0x12, 0x11, 0x21, 0x12, 0x11 };

	for (int i = 0; i < 6; i++)
		DO(self->peer, offer, sizes[i], tags[i], i, 0);
	DO(self->peer, offer, 0, 0x99, 0, 0);
	await_message(0x99);
	EXPECT_EQ(0, expect(sizes[1], 0x12, 0, 1));
	EXPECT_EQ(0, expect(sizes[3], 0x2f, 0x0f, 3));
	EXPECT_EQ(0x21, met.message.tag);
	EXPECT_EQ(0, expect(sizes[0], 0x01, 0xf0, 0));
	EXPECT_EQ(0, expect(sizes[2], 0x11, 0, 2));
	EXPECT_EQ(0, expect(sizes[4], 0, ANY_TAG, 4));
	EXPECT_EQ(0, expect(sizes[5], 0, ANY_TAG, 5));
	EXPECT_EQ(0, DO(self->peer, failures, 7));
}

TEST_F(tags, a_message_takes_the_oldest_receive_that_matches)
{
	static const uint64_t tags[] = { 2, 0, 1, 0x101, 1, 0 };
	static const uint64_t ignores[] = { 0, 0xf0, 0, 0x100, 0, ANY_TAG };
	/* Which receive each message with the tag 1 meets, and then one with each of 2 and 0x30 */
	static const int order[] = { 2, 3, 4, 5, 0, 1 };

	post(XRMA_OP_FLUSH, ep, NULL, 0, 0);
	ASSERT_EQ(0, next());
	ASSERT_OK(xrma_ep_move(ep, queue, 0));
	for (int i = 0; i < 6; i++)
		xrma_prep_tag(post(XRMA_OP_RECV, i % 3 ? NULL : ep, NULL, 0, i), tags[i],
			      ignores[i]);
	submit();
	for (int i = 0; i < 6; i++) {
		DO(self->peer, offer, 0, i < 4 ? 1 : i == 4 ? 2 : 0x30, 0, 0);
		EXPECT_EQ(0, next());
		EXPECT_EQ(order[i], met.cqe.user_data);
		EXPECT_EQ(xrma_ep_handle(ep), met.cqe.ep);
	}
}

TEST_F(tags, a_receive_names_one_source_or_takes_any)
{
	struct actor *other = actor_start();
	struct xrma_ep *first = ep;
	char buf[8];

	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, DO(other, join_port));
	ASSERT_EQ(0, take_peer());
	DO(other, offer, 8, 1, 10, 0);
	DO(other, offer, 8, 1, 11, 0);
	DO(other, offer, 0, 2, 0, 0);
	await_message(2);
	DO(self->peer, offer, 8, 1, 20, 0);

	ASSERT_EQ(8, xrma_recv_tagged(ctx, first, buf, 8, 1, 0, -1, NULL));
	EXPECT_EQ(0, differs(buf, 8, 20));
	ASSERT_EQ(8, xrma_recv_tagged(ctx, NULL, buf, 8, 1, 0, -1, &met));
	EXPECT_EQ(0, differs(buf, 8, 10));
	EXPECT_EQ(xrma_ep_handle(ep), met.cqe.ep);

	/* Unread messages go with their endpoint to another queue, where a receive waits. */
	xrma_prep_tag(post(XRMA_OP_RECV, NULL, buf, 8, 0), 1, 0);
	submit();
	ASSERT_OK(xrma_ep_move(ep, queue, 0));
	ASSERT_EQ(0, next());
	EXPECT_EQ(0, differs(buf, 8, 11));
	EXPECT_FAILS(ETIMEDOUT, xrma_recv_tagged(ctx, NULL, buf, 8, 2, 0, 0, NULL));
	EXPECT_EQ(0, expect(0, 2, 0, 0));
}

TEST_F(tags, a_short_buffer_takes_what_fits)
{
	char *buf = map_small(LONG);

	for (size_t len = 100; len <= LONG; len = len < LONG ? LONG : len + 1) {
		for (size_t room = 0; room <= 50; room += 50) {
			fill(buf, LONG, 9);
			DO(self->peer, offer, len, 1, 1, 0);
			EXPECT_EQ(-EMSGSIZE, receive_with(buf, room, 1, 0, 0, 0));
			EXPECT_EQ(len, met.cqe.value);
			EXPECT_EQ(0, differs(buf, room, 1));
			EXPECT_EQ(0, differs_at(buf + room, LONG - room, 9, room));
			EXPECT_EQ(0, DO(self->peer, next));
		}
	}
	EXPECT_EQ(-ENOMSG, look(0, ANY_TAG, 0, 0));

	DO(self->peer, send_untagged, 100, 0, 0);
	post(XRMA_OP_RECV, ep, buf, 50, 0)->flags = XRMA_F_TRUNCATE;
	EXPECT_EQ(-EMSGSIZE, next());
	EXPECT_EQ(0, differs(buf, 50, 100));
	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, buf, LONG, 0));
}

TEST_F(tags, a_bad_buffer_leaves_the_message_in_its_place)
{
	char *gone = (char *)map_small(PAGE) + PAGE;

	DO(self->peer, offer, 8, 1, 1, 0);
	DO(self->peer, offer, 8, 1, 2, 0);
	DO(self->peer, offer, 0, 2, 0, 0);
	await_message(2);
	EXPECT_EQ(-EFAULT, receive_with(gone, 8, 1, 0, 0, 0));
	EXPECT_EQ(0, expect(8, 0, ANY_TAG, 1));
	EXPECT_EQ(0, expect(8, 1, 0, 2));
	EXPECT_FAILS(EFAULT, xrma_send_tagged(ep, gone, 8, 1));
	EXPECT_FAILS(EFAULT, xrma_send_tagged(ep, gone - PAGE, 2 * PAGE, 1));
}

TEST_F(tags, peek_claim_and_discard)
{
	char *buf = map_small(LONG);

	EXPECT_EQ(-ENOMSG, look(0, ANY_TAG, 0, 0));
	for (int i = 0; i < 5; i++)
		DO(self->peer, offer, i % 2 ? 10 + i : LONG - i, 7, i, 0);
	DO(self->peer, offer, 0, 8, 0, 0);
	await_message(8);

	ASSERT_EQ(0, look(0, 7, 0, 0));
	EXPECT_EQ(LONG, met.cqe.value);
	EXPECT_EQ(7, met.message.tag);
	EXPECT_EQ(xrma_ep_handle(ep), met.cqe.ep);
	ASSERT_EQ(0, look(7, 0, XRMA_F_CLAIM, 100));
	EXPECT_EQ(LONG, met.cqe.value);
	ASSERT_EQ(0, look(7, 0, XRMA_F_CLAIM, 101));
	EXPECT_EQ(11, met.cqe.value);
	ASSERT_EQ(0, look(7, 0, XRMA_F_DISCARD, 0));
	EXPECT_EQ(LONG - 2, met.cqe.value);
	EXPECT_EQ(0, expect(13, 7, 0, 3));
	EXPECT_EQ(0, expect(LONG - 4, 7, 0, 4));
	EXPECT_EQ(-ENOMSG, look(7, 0, 0, 0));

	EXPECT_EQ(-ENOMSG, receive_with(buf, LONG, 0, 0, XRMA_F_CLAIM, 7));
	ASSERT_EQ(0, receive_with(NULL, 0, 0, 0, XRMA_F_CLAIM | XRMA_F_DISCARD, 101));
	ASSERT_EQ(0, receive_with(buf, LONG, 0, 0, XRMA_F_CLAIM, 100));
	EXPECT_EQ(0, differs(buf, LONG, 0));
	EXPECT_EQ(7, met.message.tag);
	EXPECT_EQ(-ENOMSG, receive_with(buf, LONG, 0, 0, XRMA_F_CLAIM, 100));
	EXPECT_EQ(0, DO(self->peer, failures, 6));

	/* A claim that is never used goes with the endpoint. */
	ASSERT_EQ(0, look(8, 0, XRMA_F_CLAIM, 102));
}

TEST_F(tags, fields_that_do_not_go_together_are_refused)
{
	struct xrma_iovec parts[XRMA_MAX_IOVECS + 1] = {};
	char byte;

	EXPECT_EQ(-EINVAL, receive_with(&byte, 1, 0, 0, XRMA_F_PEEK, 0));
	EXPECT_EQ(-EINVAL, look(0, 0, XRMA_F_CLAIM | XRMA_F_DISCARD, 0));
	EXPECT_EQ(-EINVAL, look(0, 0, 0, 1));
	EXPECT_EQ(-EINVAL, receive_with(&byte, 1, 1, 0, XRMA_F_CLAIM, 1));
	EXPECT_EQ(-E2BIG, receive_with(parts, ARRAY_SIZE(parts), 0, 0, XRMA_F_SCATTER, 0));
	post(XRMA_OP_RECV, ep, NULL, 0, 0)->flags = XRMA_F_PEEK;
	EXPECT_EQ(-EINVAL, next());
	xrma_prep_tag(post(XRMA_OP_SEND, ep, NULL, 0, 0), 1, 1);
	EXPECT_EQ(-EINVAL, next());
	post(XRMA_OP_SEND, ep, NULL, 0, 0)->offset = 1;
	EXPECT_EQ(-EINVAL, next());
	xrma_prep_tag(post(XRMA_OP_RECV, NULL, NULL, 0, 0), 0, 0)->flags |= XRMA_F_CLAIM;
	EXPECT_EQ(-EBADF, next());
	EXPECT_FAILS(EINVAL, xrma_wait_wide(xrma_queue_create(ctx, 1), &met, 0, 1, 0, 0));
}

/* Cuts @len bytes into @nr parts of unequal lengths, of which one is empty, with gaps between. */
static void cut(struct xrma_iovec *parts, size_t nr, size_t len)
{
	for (size_t i = 0; i < nr; i++) {
		size_t part = i == 1 ? 0 : i + 1 < nr ? len / (nr - i + 1) : len;

		parts[i] = (struct xrma_iovec) { (uintptr_t)map_small(part + 9) + 3, part };
		len -= part;
	}
}

/* The second send of a long message finds its pages in the cache, and so carries leases. */
static long send_gathered_twice(size_t len, size_t nr)
{
	struct xrma_iovec parts[XRMA_MAX_IOVECS];
	char *whole = filled(len, len);
	long failed = 0;

	cut(parts, nr, len);
	for (size_t i = 0; i < nr; whole += parts[i++].length)
		memcpy((void *)(uintptr_t)parts[i].addr, whole, parts[i].length);
	for (int round = 0; round < 2; round++) {
		xrma_prep_tag(post(XRMA_OP_SEND, ep, parts, nr, 0), 1, 0)->flags |= XRMA_F_SCATTER;
		failed += !!next();
	}
	return failed;
}

TEST_F(tags, sends_gather_and_receives_scatter)
{
	static const size_t sizes[] = { 300, 12000, 100000 }, counts[] = { 1, 3, XRMA_MAX_IOVECS };
	struct xrma_iovec parts[XRMA_MAX_IOVECS];

	for (int i = 0; i < 9; i++) {
		size_t len = sizes[i / 3], nr = counts[(i + i / 3) % 3];

		BEGIN(self->peer, send_gathered_twice, len, counts[i % 3]);
		for (int round = 0; round < 2; round++) {
			size_t at = 0;

			cut(parts, nr, len);
			must(!receive_with(parts, nr, 1, 0, XRMA_F_SCATTER, 0));
			EXPECT_EQ(len, met.cqe.value);
			for (size_t j = 0; j < nr; at += parts[j++].length) {
				char *part = (char *)(uintptr_t)parts[j].addr;

				EXPECT_EQ(0, differs_at(part, parts[j].length, len, at));
				EXPECT_EQ(0, part[-1] | part[parts[j].length]);
			}
		}
		EXPECT_EQ(0, actor_result(self->peer));
	}
	EXPECT_EQ(0, objects("regions"));
}

TEST_F(tags, a_matched_send_waits_for_its_receive)
{
	for (size_t len = 0; len <= 8; len += 8) {
		DO(self->peer, offer, len, 1, 1, XRMA_F_MATCHED);
		DO(self->peer, offer, len, 2, 2, 0);
		await_message(2);
		ASSERT_EQ(0, look(1, 0, 0, 0));
		ASSERT_EQ(0, round_trip());
		EXPECT_EQ(1, DO(self->peer, nr_ready));
		EXPECT_EQ(0, DO(self->peer, nr_ready));
		EXPECT_EQ(0, expect(len, 1, 0, 1));
		EXPECT_EQ(0, DO(self->peer, next));
		EXPECT_EQ(0, expect(len, 2, 0, 2));
	}
}

/* The first send waits for its receive, and each later operation for the one before it. */
TEST_F(tags, a_fence_waits_for_earlier_operations_and_keeps_sends_in_order)
{
	char *owned = (char *)DO(self->peer, share_new, PAGE, 1, RW);
	struct xrma_sqe *put;

	offer(8, 9, 0, XRMA_F_MATCHED);
	put = post(XRMA_OP_PUT, ep, filled(PAGE, 3), PAGE, 0);
	put->key = board->key;
	put->flags = XRMA_F_FENCE;
	offer(8, 1, 1, XRMA_F_FENCE);
	offer(8, 1, 2, 0);
	ASSERT_EQ(0, round_trip());
	EXPECT_EQ(-ENOMSG, DO(self->peer, look, 1, 0, 0, 0));
	EXPECT_EQ(0, DO(self->peer, differs, owned, PAGE, 1));
	EXPECT_EQ(0, nr_ready());

	EXPECT_EQ(0, DO(self->peer, expect, 8, 9, 0, 0));
	EXPECT_EQ(0, DO(self->peer, expect, 8, 1, 0, 1));
	EXPECT_EQ(0, DO(self->peer, differs, owned, PAGE, 3));
	EXPECT_EQ(0, DO(self->peer, expect, 8, 1, 0, 2));
	EXPECT_EQ(0, failures(4));
}

TEST_F(tags, a_fenced_operation_fails_with_one_that_it_waits_for)
{
	offer(LONG, 1, 1, 0);
	offer(8, 2, 3, XRMA_F_FENCE);
	offer(8, 2, 4, 0);
	ASSERT_OK(xrma_cancel(queue, 1));
	for (int i = 0; i < 3; i++) {
		long status = next();

		EXPECT_EQ(met.cqe.user_data == 4 ? 0 : -ECANCELED, status);
	}
	EXPECT_EQ(0, DO(self->peer, expect, 8, 2, 0, 4));
}

static long flood(long nr)
{
	static long values[512];

	for (long i = 0; i < nr; i++) {
		values[i] = i;
		xrma_prep_tag(post(XRMA_OP_SEND, ep, &values[i], 8, i), 1, 0);
	}
	submit();
	return 0;
}

static long receive_in_order(long nr)
{
	long value, wrong = 0;

	for (long i = 0; i < nr; i++)
		wrong += receive_with(&value, 8, 1, 0, 0, 0) || value != i;
	return wrong;
}

TEST_F(tags, at_the_bound_the_sender_waits_and_nothing_is_dropped)
{
	flood(300);
	EXPECT_EQ(0, failures(DEPTH));
	ASSERT_EQ(0, DO(self->peer, round_trip));
	EXPECT_EQ(0, nr_ready());
	/* The first slot is part of the endpoint. */
	EXPECT_EQ(DEPTH - 1, objects("slots"));
	EXPECT_EQ(0, objects("messages"));
	EXPECT_EQ(0, DO(self->peer, receive_in_order, 300));
	EXPECT_EQ(0, failures(300 - DEPTH));
}

TEST_F(tags, at_the_users_quota_too_the_sender_waits)
{
	set("user_max_slots", "0");
	flood(20);
	EXPECT_EQ(0, next());
	ASSERT_EQ(0, DO(self->peer, round_trip));
	EXPECT_EQ(0, nr_ready());
	EXPECT_EQ(0, objects("slots"));
	EXPECT_EQ(0, DO(self->peer, receive_in_order, 20));
	EXPECT_EQ(0, failures(19));

	/* It goes on when the quota has room again, though nothing has been read. */
	offer(8, 1, 1, 0);
	offer(8, 2, 2, 0);
	EXPECT_EQ(0, next());
	ASSERT_EQ(0, round_trip());
	EXPECT_EQ(0, nr_ready());
	set("user_max_slots", "100");
	EXPECT_EQ(0, DO(self->peer, expect, 8, 2, 0, 2));
}

TEST_F(tags, receives_have_a_bounded_number_of_masks)
{
	for (int i = 0; i <= 65; i++)
		xrma_prep_tag(post(XRMA_OP_RECV, ep, NULL, 0, i), 0, i);
	xrma_prep_tag(post(XRMA_OP_RECV, ep, NULL, 0, 66), 0, 64);
	EXPECT_EQ(-ENOSPC, next());
	EXPECT_EQ(65, met.cqe.user_data);
	EXPECT_EQ(0, nr_ready());
}

static long greet_each(long nr)
{
	while (nr--)
		must(!take_peer() && !xrma_send_tagged(ep, NULL, 0, 1));
	return 0;
}

/* Over RDMA, such a message races with the reply to the connect. */
TEST_F(tags, a_listener_can_send_as_soon_as_it_has_accepted)
{
	long rounds = from_env("XRMA_ROUNDS", 30);

	BEGIN(self->peer, greet_each, rounds);
	while (rounds--)
		must(!join_port() && !expect(0, 1, 0, 0));
	EXPECT_EQ(0, actor_result(self->peer));
}

static void *send_when_present(void *buf)
{
	return (void *)(long)xrma_send_tagged(ep, buf, 8, 1);
}

static void *send_fenced(void *unused)
{
	struct xrma_sqe sqe;

	xrma_prep_tag(xrma_prep(&sqe, XRMA_OP_SEND, ep, NULL, 0, NULL, 0), 1, 0);
	sqe.flags |= XRMA_F_FENCE;
	return (void *)(long)xrma_run(ctx, &sqe, NULL);
}

TEST_F(tags, a_fenced_send_does_not_hold_back_one_that_it_waits_for)
{
	char *buf = map_small(PAGE);
	pthread_t first, second;
	void *failed[2];
	long enters;

	stick(buf, PAGE);
	must(!pthread_create(&first, NULL, send_when_present, buf) && await_fault());
	enters = counter("enters");
	must(!pthread_create(&second, NULL, send_fenced, NULL));
	while (counter("enters") == enters)
		usleep(1000);
	ASSERT_EQ(-ENOMSG, DO(self->peer, look, 1, 0, 0, 0));
	must(!ioctl(stuck_descriptor(), UFFDIO_ZEROPAGE,
		    &(struct uffdio_zeropage) { { (uintptr_t)buf, PAGE } }));
	must(!pthread_join(first, &failed[0]) && !pthread_join(second, &failed[1]));
	EXPECT_TRUE(!failed[0] && !failed[1]);
	EXPECT_EQ(0, DO(self->peer, receive_with, board->bytes, 8, 1, 0, 0, 0));
	EXPECT_EQ(0, DO(self->peer, expect, 0, 1, 0, 0));
}

static long send_and_exit(void)
{
	for (long i = 0; i < 10; i++)
		must(!xrma_send_tagged(ep, &i, 8, 1));
	xrma_close(ctx);
	ctx = NULL;
	return 0;
}

TEST_F(tags, outlive_their_sender)
{
	ASSERT_EQ(0, DO(self->peer, send_and_exit));
	EXPECT_EQ(-ECONNRESET, receive_with(NULL, 0, 2, 0, 0, 0));
	EXPECT_EQ(0, receive_in_order(10));
	EXPECT_EQ(-ECONNRESET, look(1, 0, 0, 0));
}

static long post_long(char *buf, size_t len, enum xrma_opcode opcode)
{
	xrma_prep_tag(post(opcode, ep, buf, len, 0), 1, 0);
	submit();
	return 0;
}

static void stop(struct actor *actor)
{
	int status;

	must(!kill(actor->pid, SIGSTOP) && waitpid(actor->pid, &status, WUNTRACED) == actor->pid);
}

/* Returns a copy of one of the actor's descriptors. */
static int take_descriptor(struct actor *actor, int fd)
{
	int copy = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, actor->pid, 0), fd, 0);

	must(copy >= 0);
	return copy;
}

/* This process holds the first page of the message back until both have stopped. */
TEST_F(tags, a_long_message_arrives_while_both_processes_are_stopped)
{
	size_t len = 16 * MIB / from_env("XRMA_SHRINK", 1) / PAGE * PAGE;
	char *to = mmap(NULL, len, PROT_RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct actor *receiver = actor_start(), *sender = actor_start();
	long end = now_ms() + 1000 * TEST_SECONDS / 2;
	char *from = (char *)DO(sender, map_small, len);
	int uffd;

	ASSERT_EQ(0, DO(receiver, start_listening));
	ASSERT_EQ(0, DO(sender, join_port));
	ASSERT_EQ(0, DO(receiver, take_peer));
	DO(sender, fill, from + PAGE, len - PAGE, 5);
	DO(sender, stick, from, PAGE);
	uffd = take_descriptor(sender, DO(sender, stuck_descriptor));
	DO(receiver, post_long, to, len, XRMA_OP_RECV);
	stop(receiver);
	DO(sender, post_long, from, len, XRMA_OP_SEND);
	stop(sender);

	EXPECT_EQ(0, to[PAGE] | to[PAGE + 1] | to[PAGE + 2]);
	ASSERT_EQ(0, ioctl(uffd, UFFDIO_ZEROPAGE,
			   &(struct uffdio_zeropage) { { (uintptr_t)from, PAGE } }));
	/* The send's region goes when the receiver has reported that it has all. */
	while (objects("regions") && now_ms() < end)
		usleep(10000);
	EXPECT_EQ(0, differs(to + PAGE, len - PAGE, 5));
	must(!kill(sender->pid, SIGCONT) && !kill(receiver->pid, SIGCONT));
	EXPECT_EQ(1, DO(sender, nr_ready));
	EXPECT_EQ(0, DO(receiver, next));
}

static void ignore(int signal)
{
}

static long send_under_a_signal(char *buf)
{
	struct itimerval every = { { 0, 50000 }, { 0, 50000 } };
	struct xrma_sqe sqe;
	long err;

	signal(SIGALRM, ignore);
	xrma_prep_tag(xrma_prep(&sqe, XRMA_OP_SEND, ep, buf, LONG, NULL, 0), 1, 0);
	sqe.flags |= XRMA_F_INTERRUPTIBLE;
	setitimer(ITIMER_REAL, &every, NULL);
	err = xrma_run(ctx, &sqe, NULL) ? errno : 0;
	setitimer(ITIMER_REAL, &(struct itimerval) {}, NULL);
	return err;
}

/* The first send puts the buffer in the cache, so the others carry leases. */
TEST_F(tags, a_long_send_is_withdrawn_by_a_signal_or_a_cancel)
{
	char *buf = filled(LONG, 1);

	post_long(buf, LONG, XRMA_OP_SEND);
	EXPECT_EQ(0, DO(self->peer, expect, LONG, 1, 0, 1));
	ASSERT_EQ(0, next());

	EXPECT_EQ(EINTR, send_under_a_signal(buf));
	EXPECT_EQ(-ENOMSG, DO(self->peer, look, 1, 0, 0, 0));
	post_long(buf, LONG, XRMA_OP_SEND);
	ASSERT_EQ(0, round_trip());
	ASSERT_EQ(0, DO(self->peer, look, 1, 0, 0, 0));
	ASSERT_OK(xrma_cancel(queue, 0));
	EXPECT_EQ(-ECANCELED, next());
	offer(8, 1, 2, 0);
	EXPECT_EQ(0, DO(self->peer, expect, 8, 1, 0, 2));
	EXPECT_EQ(0, objects("regions"));
	EXPECT_EQ(0, objects("leases_held"));
}

SUITE(wire, (quiet_memory(), pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA))))

static long echo(long nr)
{
	long word;

	while (nr--)
		must(!receive_with(&word, 8, 1, 0, 0, 0) && !xrma_send_tagged(ep, &word, 8, 1));
	return 0;
}

static long messages_for_round_trips(struct actor *peer, long nr)
{
	long before = counter("control_messages"), word;

	BEGIN(peer, echo, nr);
	for (long i = 0; i < nr; i++)
		must(!xrma_send_tagged(ep, &i, 8, 1) && !receive_with(&word, 8, 1, 0, 0, 0) &&
		     word == i);
	actor_result(peer);
	return counter("control_messages") - before;
}

TEST_F(wire, an_eager_message_is_one_send)
{
	messages_for_round_trips(self->peer, 20);
	ASSERT_EQ(0, round_trip());
	EXPECT_EQ(200, messages_for_round_trips(self->peer, 100));
}

TEST_F(wire, a_long_message_from_the_cache_is_offered_and_answered_once)
{
	long resolves, recalls, messages;
	char *buf = filled(LONG, 1);

	messages_for_round_trips(self->peer, 20);
	for (int round = 0; round < 3; round++) {
		ASSERT_EQ(0, round_trip());
		resolves = counter("resolves");
		recalls = counter("recalls");
		messages = counter("control_messages");
		BEGIN(self->peer, expect, LONG, 1, 0, 1);
		ASSERT_OK(xrma_send_tagged(ep, buf, LONG, 1));
		ASSERT_EQ(0, actor_result(self->peer));
		/* The peer has no access once the send has completed. */
		EXPECT_EQ(0, objects("leases_held") + objects("mrs") + objects("regions"));
		if (!round || bounced())
			continue;
		EXPECT_EQ(resolves, counter("resolves"));
		EXPECT_EQ(recalls, counter("recalls"));
		EXPECT_EQ(messages + 2, counter("control_messages"));
	}

	/* The lease that has gone with a message is recalled when its pages change. */
	post_long(buf, LONG, XRMA_OP_SEND);
	ASSERT_EQ(0, round_trip());
	EXPECT_EQ(!bounced(), objects("leases_held") > 0);
	remap(buf, LONG, 2);
	EXPECT_EQ(0, objects("leases_held"));
	EXPECT_EQ(0, DO(self->peer, expect, LONG, 1, 0, 2));
	EXPECT_EQ(0, next());
}

static long hang_up(void)
{
	return xrma_disconnect(ep);
}

/* The receiving endpoint may have gone when the offer comes, and its leases still come back. */
TEST_F(wire, an_offer_to_a_closed_endpoint_keeps_the_link)
{
	long lost = counter("links_lost"), timeouts = counter("recall_timeouts");
	struct xrma_ep *other = ep;
	char *buf = filled(LONG, 1);

	BEGIN(self->peer, expect, LONG, 1, 0, 1);
	ASSERT_OK(xrma_send_tagged(ep, buf, LONG, 1));
	ASSERT_EQ(0, actor_result(self->peer));
	set("links_per_peer", "1");
	for (int round = 0; round < 10; round++) {
		must(!join_port() && !DO(self->peer, take_peer));
		BEGIN(self->peer, hang_up);
		usleep(round * 200);
		EXPECT_FAILS(ECONNRESET, xrma_send_tagged(ep, buf, LONG, 1));
		must(!actor_result(self->peer) && !hang_up());
	}
	ep = other;
	EXPECT_EQ(0, round_trip());
	EXPECT_EQ(lost, counter("links_lost"));
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
}

TEST_HARNESS_MAIN
