// SPDX-License-Identifier: GPL-2.0
/*
 * Matching tagged messages with receives. A message goes to the oldest receive that takes its
 * tag and its endpoint, and a receive takes the oldest such message, whatever their lengths.
 *
 * A claim moves a message to a box of its endpoint's own, where the claim's name stands for its
 * tag. Only a receive that gives this name finds it there.
 */
#include "core/match_tag.h"
#include "core/receive.h"

static void xrma_match_tag_add(struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;
	u64 tag = message->envelope.tag;

	if (message->claimed) {
		xrma_tag_add_message(&ep->claims, &message->in_ep, message->claim, message->order);
		return;
	}
	xrma_tag_add_message(&ep->tags, &message->in_ep, tag, message->order);
	xrma_tag_add_message(&ep->queue->tags, &message->in_queue, tag, message->order);
}

static void xrma_match_tag_remove(struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;

	if (message->claimed) {
		xrma_tag_remove_message(&ep->claims, &message->in_ep);
		return;
	}
	xrma_tag_remove_message(&ep->tags, &message->in_ep);
	xrma_tag_remove_message(&ep->queue->tags, &message->in_queue);
}

/* Returns the oldest parked receive that takes @message, or NULL. */
static struct xrma_op *xrma_match_tag_oldest_receive(const struct xrma_message *message)
{
	struct xrma_tag_node *node;

	node = xrma_tag_find_receive(&message->ep->tags, message->envelope.tag, NULL);
	node = xrma_tag_find_receive(&message->ep->queue->tags, message->envelope.tag, node);
	return node ? container_of(node, struct xrma_op, receive.key) : NULL;
}

/* Gives @message to a receive that waits for it, or leaves it where a later one finds it. */
void xrma_match_tag_offer(struct xrma_message *message)
{
	struct xrma_op *op;

	lockdep_assert_held(&message->ep->queue->lock);
	while (!message->claimed && (op = xrma_match_tag_oldest_receive(message))) {
		bool failed = READ_ONCE(op->error);

		xrma_op_unpark(op);
		if (!failed)
			xrma_receive_take(op, message);
		xrma_op_resume_matched(op);
		if (!failed)
			return;
	}
	xrma_match_tag_add(message);
}

static struct xrma_message *xrma_match_tag_find(struct xrma_op *op, struct xrma_tag_box *box)
{
	struct xrma_tag_link *link;

	link = xrma_tag_find_message(box, op->receive.key.tag, op->receive.key.ignore);
	if (!link)
		return NULL;
	if (op->receive.shared)
		return container_of(link, struct xrma_message, in_queue);
	return container_of(link, struct xrma_message, in_ep);
}

/* Reports @message, and leaves it where it is, or reserves it. */
static void xrma_match_tag_peek(struct xrma_op *op, struct xrma_message *message)
{
	xrma_receive_report(op, message);
	op->delivered = true;
	if (!(op->flags & XRMA_F_CLAIM))
		return;
	xrma_match_tag_remove(message);
	message->claimed = true;
	message->claim = op->value;
	xrma_match_tag_add(message);
}

static enum xrma_step xrma_match_tag_park(struct xrma_op *op, struct xrma_tag_box *box,
					  struct xrma_queue *queue)
{
	enum xrma_step step;

	if (!xrma_tag_takes_mask(box, op->receive.key.ignore))
		return xrma_op_end_stage(op, -ENOSPC);
	step = xrma_op_park(op, &box->posted, &queue->lock);
	if (step == XRMA_STEP_PARKED) {
		op->receive.key.order = op->order;
		op->receive.tree = &box->receives;
		xrma_tag_insert(&box->receives, &op->receive.key);
	}
	return step;
}

/* Finds the message for a tagged receive. Neither a peek nor a claim waits for one. */
enum xrma_step xrma_match_tag_receive(struct xrma_op *op, struct xrma_queue *queue)
{
	struct xrma_tag_box *box = op->receive.shared ? &queue->tags : &op->ep->tags;
	u32 way = op->flags & (XRMA_F_PEEK | XRMA_F_CLAIM);
	struct xrma_message *message;

	lockdep_assert_held(&queue->lock);
	if (way == XRMA_F_CLAIM)
		box = &op->ep->claims;
	message = xrma_match_tag_find(op, box);
	if (!message && !way)
		return xrma_match_tag_park(op, box, queue);
	if (!message) {
		/* The first error stands, so a failed endpoint is reported instead of -ENOMSG. */
		xrma_op_should_stop(op);
		return xrma_op_end_stage(op, -ENOMSG);
	}

	if (op->flags & XRMA_F_PEEK && !(op->flags & XRMA_F_DISCARD)) {
		xrma_match_tag_peek(op, message);
	} else {
		xrma_match_tag_remove(message);
		xrma_receive_take(op, message);
	}
	return XRMA_STEP_DONE;
}

/* Takes out and returns the long message in @region, unless a receive has it or has claimed it. */
struct xrma_message *xrma_match_tag_withdraw(struct xrma_ep *ep, u64 region)
{
	struct xrma_message *message;

	list_for_each_entry(message, &ep->tags.arrivals, in_ep.list) {
		if (xrma_message_offers(message, region)) {
			xrma_match_tag_remove(message);
			return message;
		}
	}
	return NULL;
}

/* @ep has left @from. To its new queue, its messages are as if they had just arrived. */
void xrma_match_tag_move(struct xrma_ep *ep, struct xrma_queue *from)
{
	struct xrma_message *message, *next;
	struct xrma_op *op;
	LIST_HEAD(moving);

	list_for_each_entry(op, &ep->tags.posted, wait)
		WRITE_ONCE(op->wait_lock, &ep->queue->lock);
	list_splice_init(&ep->tags.arrivals, &moving);
	ep->tags.messages = RB_ROOT;
	list_for_each_entry_safe(message, next, &moving, in_ep.list) {
		xrma_tag_remove_message(&from->tags, &message->in_queue);
		message->order = xrma_ctx_tick(ep->ctx);
		xrma_match_tag_offer(message);
	}
}

/* Moves all the tagged messages of @ep to @unread, where they are linked as untagged ones are. */
void xrma_match_tag_close(struct xrma_ep *ep, struct list_head *unread)
{
	struct xrma_tag_box *boxes[] = { &ep->tags, &ep->claims };
	struct xrma_message *message, *next;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(boxes); i++) {
		list_for_each_entry_safe(message, next, &boxes[i]->arrivals, in_ep.list) {
			xrma_match_tag_remove(message);
			list_add(&message->list, unread);
		}
	}
}
