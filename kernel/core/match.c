// SPDX-License-Identifier: GPL-2.0
/*
 * Matching messages and notifications with receives. message.c gives the outline, and tagged
 * messages are passed on to match_tag.c. The lock of the endpoint's queue protects all lists here.
 *
 * A message that is too long for a shared receive fails that one. It then holds back its own
 * endpoint alone: shared receives pass that over, unless they have more room than the one that
 * has failed.
 *
 * A long message keeps its receive for as long as the sender's pages take to come. So an endpoint
 * that has one shared receive fetching never gets the last one that waits. Receives that truncate
 * are outside this rule: as tagged ones do, they match strictly in the order posted.
 */
#include "core/match.h"
#include "core/match_tag.h"
#include "core/receive.h"

static enum xrma_match_class xrma_message_class(const struct xrma_message *message)
{
	if (message->envelope.kind == XRMA_MESSAGE_NOTIFY)
		return XRMA_MATCH_NOTIFICATIONS;
	return XRMA_MATCH_MESSAGES;
}

static struct xrma_message *xrma_message_first(struct xrma_inbox *inbox)
{
	return list_first_entry_or_null(&inbox->unexpected, struct xrma_message, list);
}

/* Returns the length of the longest message that the receive @op takes. */
static u64 xrma_match_room(const struct xrma_op *op)
{
	return op->flags & (XRMA_F_DISCARD | XRMA_F_TRUNCATE) ? U64_MAX : op->receive.room;
}

static bool xrma_message_fits(const struct xrma_message *message, const struct xrma_op *op)
{
	return op->opcode != XRMA_OP_RECV || message->envelope.value <= xrma_match_room(op);
}

/* Returns whether @message is long, and a shared receive is fetching for its sender already. */
static bool xrma_message_behind_fetch(const struct xrma_message *message)
{
	return message->envelope.kind == XRMA_MESSAGE_RENDEZVOUS &&
	       message->ep->inbox[XRMA_MATCH_MESSAGES].nr_fetching;
}

/* The shared receive @op is too short for @message, so no other as short is to meet it. */
static void xrma_message_hold_back(struct xrma_message *message, const struct xrma_op *op)
{
	message->min_room = min_t(u64, op->receive.room + 1, S64_MAX);
}

/* Moves @message from its inbox to the receive @op. If it does not fit, fails @op instead. */
static bool xrma_match_pair(struct xrma_op *op, struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;

	if (!xrma_message_fits(message, op)) {
		xrma_receive_report(op, message);
		message->reported = true;
		if (op->receive.shared)
			xrma_message_hold_back(message, op);
		xrma_op_fail(op, -EMSGSIZE);
		return false;
	}
	if (op->receive.shared && message->envelope.kind == XRMA_MESSAGE_RENDEZVOUS &&
	    !(op->flags & XRMA_F_TRUNCATE)) {
		op->receive.fetching = true;
		ep->inbox[XRMA_MATCH_MESSAGES].nr_fetching++;
	}
	list_del(&message->list);
	xrma_receive_take(op, message);
	return true;
}

/* Wakes the parked receive @op with @message. Returns whether it has taken that. */
static bool xrma_match_wake(struct xrma_op *op, struct xrma_message *message)
{
	bool paired = false;

	xrma_op_unpark(op);
	if (!READ_ONCE(op->error))
		paired = xrma_match_pair(op, message);
	xrma_op_resume_matched(op);
	return paired;
}

/* Offers @message to the receives that name its endpoint. Returns whether one has taken it. */
static bool xrma_match_offer_named(struct xrma_message *message, struct list_head *posted)
{
	struct xrma_op *op, *next;

	list_for_each_entry_safe(op, next, posted, wait)
		if (xrma_match_wake(op, message))
			return true;
	return false;
}

/* The same for shared receives, of which it fails one at most. */
static bool xrma_match_offer_shared(struct xrma_message *message, struct list_head *posted)
{
	struct xrma_op *op, *next;

	if (xrma_message_behind_fetch(message) && list_is_singular(posted))
		return false;
	list_for_each_entry_safe(op, next, posted, wait) {
		if (xrma_match_room(op) < message->min_room)
			continue;
		if (message->min_room && !xrma_message_fits(message, op))
			xrma_message_hold_back(message, op);
		else if (xrma_match_wake(op, message))
			return true;
	}
	return false;
}

/* Receives that name an endpoint come first, unless a shared one that truncates is older. */
static bool xrma_match_shared_is_first(struct list_head *shared, struct list_head *named)
{
	const struct xrma_op *theirs = list_first_entry_or_null(shared, struct xrma_op, wait);
	const struct xrma_op *ours = list_first_entry_or_null(named, struct xrma_op, wait);

	return theirs && ours && theirs->flags & XRMA_F_TRUNCATE && theirs->order < ours->order;
}

/*
 * The first message of an inbox has changed. Gives its messages to posted receives as far as
 * those take them, and lets later shared receives find the rest.
 */
static void xrma_match_settle(struct xrma_ep *ep, enum xrma_match_class class)
{
	struct xrma_shared_inbox *shared = &ep->queue->inbox[class];
	struct xrma_inbox *inbox = &ep->inbox[class];
	struct xrma_message *message;

	lockdep_assert_held(&ep->queue->lock);
	xrma_shared_inbox_remove(shared, inbox);
	while ((message = xrma_message_first(inbox))) {
		if (xrma_match_shared_is_first(&shared->posted, &inbox->posted) &&
		    xrma_match_offer_shared(message, &shared->posted))
			continue;
		if (xrma_match_offer_named(message, &inbox->posted) ||
		    xrma_match_offer_shared(message, &shared->posted))
			continue;
		if (!xrma_message_behind_fetch(message))
			xrma_shared_inbox_add(shared, inbox, message->order, message->min_room);
		break;
	}
}

/* The receive @op fetches no more, so its endpoint's next long message may have its turn. */
void xrma_match_end_fetch(struct xrma_op *op)
{
	struct xrma_queue *queue;

	if (!op->receive.fetching)
		return;
	op->receive.fetching = false;
	queue = xrma_ep_lock_queue(op->ep);
	op->ep->inbox[XRMA_MATCH_MESSAGES].nr_fetching--;
	xrma_match_settle(op->ep, XRMA_MATCH_MESSAGES);
	spin_unlock(&queue->lock);
}

static void xrma_notification_posted(struct xrma_event *event)
{
	xrma_message_free(container_of(event, struct xrma_message, event));
}

/* A queue that has rings reports notifications as events. */
static struct xrma_event *xrma_notification_event(struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;

	lockdep_assert_held(&ep->queue->lock);
	message->event.posted = xrma_notification_posted;
	message->transfer = (struct xrma_cqe_message) { .data = message->envelope.data };
	message->event.message = &message->transfer;
	message->event.cqe = (struct xrma_cqe) {
		.user_data = ep->options.user_data,
		.value = message->envelope.value,
		.ep = ep->handle,
		.type = XRMA_EVENT_NOTIFY,
	};
	return &message->event;
}

/*
 * Gives @message to its endpoint: ahead of the others if a receive has @put_back. Frees it and
 * returns false if the user has closed the endpoint.
 */
static bool xrma_match_message(struct xrma_message *message, bool put_back)
{
	enum xrma_match_class class = xrma_message_class(message);
	struct xrma_ep *ep = message->ep;
	struct xrma_inbox *inbox = &ep->inbox[class];
	struct xrma_queue *queue = xrma_ep_lock_queue(ep);
	bool closed = ep->closed, done = false;

	if (closed) {
		done = true;
	} else if (class == XRMA_MATCH_NOTIFICATIONS && queue->ring) {
		done = xrma_queue_post(queue, xrma_notification_event(message));
	} else if (message->envelope.flags & XRMA_F_TAGGED) {
		xrma_match_tag_offer(message);
	} else {
		list_add(&message->list, put_back ? &inbox->unexpected : inbox->unexpected.prev);
		if (message == xrma_message_first(inbox))
			xrma_match_settle(ep, class);
	}
	spin_unlock(&queue->lock);
	if (done)
		xrma_message_free(message);
	return !closed;
}

/* @message has all its bytes. Returns the status that the sender is to get. */
int xrma_match_arrive(struct xrma_message *message)
{
	message->order = xrma_ctx_tick(message->ep->ctx);
	return xrma_match_message(message, false) ? 0 : -ECONNRESET;
}

/* Takes what the peer of @ep has sent, in one piece. Returns the status for the sender. */
int xrma_match_deliver(struct xrma_ep *ep, const struct xrma_envelope *envelope, gfp_t gfp)
{
	struct xrma_message *message = xrma_message_create(ep, envelope, gfp);

	if (IS_ERR(message))
		return PTR_ERR(message);
	xrma_message_append(message, envelope->bytes, envelope->size);
	return xrma_match_arrive(message);
}

/* The receive @op has failed before it could consume @message, which another may now have. */
void xrma_match_put_back(struct xrma_op *op, struct xrma_message *message)
{
	xrma_match_message(message, true);
	xrma_match_end_fetch(op);
}

/* Takes out and returns the long message without a tag that is in @region, or NULL. */
static struct xrma_message *xrma_match_withdraw_untagged(struct xrma_ep *ep, u64 region)
{
	struct xrma_message *message;

	list_for_each_entry(message, &ep->inbox[XRMA_MATCH_MESSAGES].unexpected, list) {
		if (xrma_message_offers(message, region)) {
			list_del(&message->list);
			xrma_match_settle(ep, XRMA_MATCH_MESSAGES);
			return message;
		}
	}
	return NULL;
}

/* The peer withdraws the long message in @region. Returns -EBUSY if a receive has it. */
int xrma_match_withdraw(struct xrma_ep *ep, u64 region)
{
	struct xrma_queue *queue = xrma_ep_lock_queue(ep);
	struct xrma_message *message;

	message = xrma_match_withdraw_untagged(ep, region);
	if (!message)
		message = xrma_match_tag_withdraw(ep, region);
	spin_unlock(&queue->lock);
	if (!message)
		return -EBUSY;
	xrma_message_free(message);
	return 0;
}

static enum xrma_step xrma_match_receive_locked(struct xrma_op *op, struct xrma_queue *queue)
{
	enum xrma_match_class class = XRMA_MATCH_MESSAGES;
	struct xrma_message *message = NULL;
	struct list_head *posted;
	struct xrma_inbox *inbox;

	lockdep_assert_held(&queue->lock);
	if (op->opcode == XRMA_OP_WAIT_NOTIFY) {
		/* A queue that has rings reports notifications as events. */
		if (queue->ring)
			return xrma_op_end_stage(op, -EINVAL);
		class = XRMA_MATCH_NOTIFICATIONS;
	}
	if (!op->order)
		op->order = xrma_ctx_tick(queue->ctx);
	if (op->flags & XRMA_F_TAGGED)
		return xrma_match_tag_receive(op, queue);

	if (op->receive.shared) {
		inbox = xrma_shared_inbox_first(&queue->inbox[class], xrma_match_room(op));
		posted = &queue->inbox[class].posted;
	} else {
		inbox = &op->ep->inbox[class];
		posted = &inbox->posted;
	}
	if (inbox)
		message = xrma_message_first(inbox);
	if (op->flags & XRMA_F_DISCARD && (!message || !message->reported))
		return xrma_op_end_stage(op, -ENOMSG);
	if (!message)
		return xrma_op_park_in_order(op, posted, &queue->lock);
	xrma_match_pair(op, message);
	xrma_match_settle(op->ep, class);
	return XRMA_STEP_DONE;
}

/* Finds the message for a receive. What arrived before its endpoint failed still counts. */
enum xrma_step xrma_match_receive(struct xrma_op *op)
{
	struct xrma_queue *queue = op->queue;
	enum xrma_step step;

	if (op->message || READ_ONCE(op->error))
		return XRMA_STEP_DONE;
	if (op->receive.shared)
		spin_lock(&queue->lock);
	else
		queue = xrma_ep_lock_queue(op->ep);
	step = xrma_match_receive_locked(op, queue);
	spin_unlock(&queue->lock);
	return step;
}

/* @ep has come to a queue that has rings. Its notifications become events, and their waits end. */
static void xrma_match_move_notifications(struct xrma_ep *ep)
{
	struct xrma_inbox *inbox = &ep->inbox[XRMA_MATCH_NOTIFICATIONS];
	struct xrma_message *message;
	struct xrma_op *op;

	while ((message = xrma_message_first(inbox))) {
		list_del(&message->list);
		xrma_queue_defer(ep->queue, xrma_notification_event(message));
	}
	while ((op = xrma_op_unpark_first(&inbox->posted)))
		xrma_op_resume(op);
}

/* @ep has left @from for another queue, and takes its inboxes along. Both queues are locked. */
void xrma_match_move(struct xrma_ep *ep, struct xrma_queue *from)
{
	struct xrma_message *message;
	struct xrma_op *op;
	int class;

	lockdep_assert_held(&from->lock);
	for (class = 0; class < XRMA_MATCH_CLASSES; class++) {
		struct xrma_inbox *inbox = &ep->inbox[class];

		xrma_shared_inbox_remove(&from->inbox[class], inbox);
		list_for_each_entry(op, &inbox->posted, wait)
			WRITE_ONCE(op->wait_lock, &ep->queue->lock);
		if (class == XRMA_MATCH_NOTIFICATIONS && ep->queue->ring)
			xrma_match_move_notifications(ep);
		/* The new queue's user has yet to hear of a message that is too long. */
		message = xrma_message_first(inbox);
		if (message)
			message->min_room = 0;
		xrma_match_settle(ep, class);
	}
	xrma_match_tag_move(ep, from);
}

/* The user has closed @ep, so what it has not read is dropped, and so is what comes later. */
void xrma_match_close(struct xrma_ep *ep)
{
	struct xrma_queue *queue = xrma_ep_lock_queue(ep);
	struct xrma_message *message, *next;
	LIST_HEAD(unread);
	int class;

	WRITE_ONCE(ep->closed, true);
	for (class = 0; class < XRMA_MATCH_CLASSES; class++) {
		xrma_shared_inbox_remove(&queue->inbox[class], &ep->inbox[class]);
		list_splice_init(&ep->inbox[class].unexpected, &unread);
	}
	xrma_match_tag_close(ep, &unread);
	spin_unlock(&queue->lock);

	list_for_each_entry_safe(message, next, &unread, list)
		xrma_message_free(message);
}
