// SPDX-License-Identifier: GPL-2.0
/*
 * The receiving side of messages and notifications: matching them with receives.
 * message.c gives the outline. The lock of the endpoint's queue protects all lists here.
 *
 * A message that is too long for a shared receive fails that one. It then holds back its own
 * endpoint alone: shared receives pass that over, unless they have more room than the one that
 * has failed.
 *
 * A long message keeps its receive for as long as the sender's pages take to come. So an endpoint
 * that has one shared receive fetching never gets the last one that waits.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "core/batch.h"
#include "core/match.h"
#include "core/quota.h"

/**
 * struct xrma_message - a message or a notification that has arrived, and has not been read
 * @ep: the endpoint that it came in on, with a reference
 * @envelope: what the sender said
 * @event: reports a notification to a queue that has rings
 * @list: links it into the unexpected messages of the endpoint's inbox
 * @order: when it arrived
 * @min_room: shared receives with less room than this pass it over
 * @reported: a receive has failed because it is too long, so it can be discarded
 * @data: the bytes of an eager message
 */
struct xrma_message {
	struct xrma_ep *ep;
	struct xrma_envelope envelope;
	union {
		struct xrma_event event;
		struct {
			struct list_head list;
			u64 order;
			u64 min_room:63;
			u64 reported:1;
			u8 data[];
		};
	};
};

/* A message is allocated atomically, so it must not need more than a page. */
static_assert(offsetof(struct xrma_message, data) + XRMA_MAX_EAGER <= SZ_4K);

/* Credits go back to the peer when half of a window has been read. */
bool xrma_match_owes_credits(struct xrma_ep *ep)
{
	int window;

	for (window = 0; window < XRMA_MATCH_CLASSES; window++)
		if (2 * atomic_read(&ep->credits[window].owed) >= ep->options.recv_depth)
			return true;
	return false;
}

/* Returns the credits of @window that the caller must now give back to the peer. */
u32 xrma_match_take_credits(struct xrma_ep *ep, enum xrma_match_class window)
{
	int credits = atomic_xchg(&ep->credits[window].owed, 0);

	atomic_sub(credits, &ep->credits[window].used);
	return credits;
}

bool xrma_match_has_unread(struct xrma_ep *ep)
{
	struct xrma_credits *credits;

	for (credits = ep->credits; credits < ep->credits + XRMA_MATCH_CLASSES; credits++)
		if (atomic_read(&credits->used) != atomic_read(&credits->owed))
			return true;
	return false;
}

static struct xrma_message *xrma_message_alloc(struct xrma_ep *ep,
					       const struct xrma_envelope *envelope, gfp_t gfp)
{
	size_t len = envelope->kind == XRMA_MESSAGE_EAGER ? envelope->value : 0;
	struct xrma_message *message;

	if (xrma_quota_charge(ep))
		return NULL;
	message = kmalloc(max(sizeof(*message), offsetof(struct xrma_message, data) + len),
			  gfp | __GFP_NOWARN);
	if (!message) {
		xrma_quota_uncharge(ep);
		return NULL;
	}
	atomic_inc(&ep->credits[envelope->window].used);
	message->ep = xrma_ep_get(ep);
	message->envelope = *envelope;
	message->order = xrma_ctx_tick(ep->ctx);
	message->min_room = 0;
	message->reported = false;
	if (len)
		memcpy(message->data, envelope->data, len);
	return message;
}

static void xrma_message_free(struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;

	xrma_quota_uncharge(ep);
	atomic_inc(&ep->credits[message->envelope.window].owed);
	kfree(message);
	if (xrma_match_owes_credits(ep))
		xrma_ep_kick(ep);
	xrma_ep_put(ep);
}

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

static bool xrma_message_fits(const struct xrma_message *message, const struct xrma_op *op)
{
	return op->opcode != XRMA_OP_RECV || op->flags & XRMA_F_DISCARD ||
	       message->envelope.value <= op->receive.room;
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

	lockdep_assert_held(&ep->queue->lock);
	if (op->receive.shared)
		xrma_ep_bind(xrma_ep_get(ep), op);
	WRITE_ONCE(ep->known_to_user, true);
	op->result = message->envelope.value;
	if (!xrma_message_fits(message, op)) {
		message->reported = true;
		if (op->receive.shared)
			xrma_message_hold_back(message, op);
		xrma_op_fail(op, -EMSGSIZE);
		return false;
	}
	if (op->receive.shared && message->envelope.kind == XRMA_MESSAGE_RENDEZVOUS) {
		op->receive.fetching = true;
		ep->inbox[XRMA_MATCH_MESSAGES].nr_fetching++;
	}
	list_del(&message->list);
	op->message = message;
	op->stages |= BIT(XRMA_STAGE_UNPACK);
	return true;
}

/* Wakes the parked receive @op with @message. Returns whether it has taken that. */
static bool xrma_match_wake(struct xrma_op *op, struct xrma_message *message)
{
	bool paired = false;

	xrma_op_unpark(op);
	if (!READ_ONCE(op->error))
		paired = xrma_match_pair(op, message);
	xrma_op_resume(op);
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
		if (op->receive.room < message->min_room)
			continue;
		if (message->min_room && !xrma_message_fits(message, op))
			xrma_message_hold_back(message, op);
		else if (xrma_match_wake(op, message))
			return true;
	}
	return false;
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
		if (xrma_match_offer_named(message, &inbox->posted) ||
		    xrma_match_offer_shared(message, &shared->posted))
			continue;
		if (!xrma_message_behind_fetch(message))
			xrma_shared_inbox_add(shared, inbox, message->order, message->min_room);
		break;
	}
}

/* The receive @op fetches no more, so its endpoint's next long message may have its turn. */
static void xrma_match_end_fetch(struct xrma_op *op)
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

/* Takes what the peer of @ep has sent. Returns the status that the sender is to get. */
int xrma_match_deliver(struct xrma_ep *ep, const struct xrma_envelope *envelope, gfp_t gfp)
{
	struct xrma_message *message;

	if (READ_ONCE(ep->error))
		return -ECONNRESET;
	if (atomic_read(&ep->credits[envelope->window].used) >=
	    ep->options.recv_depth * READ_ONCE(ep->recv_windows))
		return -EPROTO;
	message = xrma_message_alloc(ep, envelope, gfp);
	if (!message)
		return -ENOBUFS;
	if (!xrma_match_message(message, false))
		return -ECONNRESET;
	return 0;
}

/* The peer has withdrawn the long message in @region. It is dropped, unless a receive has it. */
void xrma_match_withdraw(struct xrma_ep *ep, u64 region)
{
	struct xrma_inbox *inbox = &ep->inbox[XRMA_MATCH_MESSAGES];
	struct xrma_queue *queue = xrma_ep_lock_queue(ep);
	struct xrma_message *message, *found = NULL;

	list_for_each_entry(message, &inbox->unexpected, list) {
		if (message->envelope.kind == XRMA_MESSAGE_RENDEZVOUS &&
		    message->envelope.name.id == region) {
			found = message;
			break;
		}
	}
	if (found) {
		list_del(&found->list);
		xrma_match_settle(ep, XRMA_MATCH_MESSAGES);
	}
	spin_unlock(&queue->lock);
	if (found)
		xrma_message_free(found);
}

/* Parks a receive on @posted. One that has been posted before gets its old place back. */
static enum xrma_step xrma_match_park(struct xrma_op *op, struct list_head *posted,
				      struct xrma_queue *queue)
{
	enum xrma_step step = xrma_op_park(op, posted, &queue->lock);
	struct xrma_op *later;

	if (step != XRMA_STEP_PARKED || list_is_first(&op->wait, posted) ||
	    list_prev_entry(op, wait)->order < op->order)
		return step;
	list_for_each_entry(later, posted, wait)
		if (later->order > op->order)
			break;
	list_move_tail(&op->wait, &later->wait);
	return step;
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

	if (op->receive.shared) {
		inbox = xrma_shared_inbox_first(&queue->inbox[class], op->receive.room);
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
		return xrma_match_park(op, posted, queue);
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

static int xrma_match_copy_out(struct xrma_op *op, const struct xrma_message *message)
{
	size_t len = message->envelope.value;
	int err = xrma_message_check_buffer(op, len, true);

	if (err)
		return err;
	if (copy_to_user(u64_to_user_ptr(op->only.addr), message->data, len))
		return -EFAULT;
	return 0;
}

/* Turns the receive into a get from the sender's buffer. */
static void xrma_match_start_rendezvous(struct xrma_op *op, const struct xrma_envelope *envelope)
{
	op->only.name = envelope->name;
	op->stages |= BIT(XRMA_STAGE_FINISH_RENDEZVOUS);
	/* A message that is dropped has arrived, as far as its sender is concerned. */
	if (op->flags & XRMA_F_DISCARD)
		return;
	op->only.length = envelope->value;
	if (envelope->strict_zcopy || op->ep->options.flags & XRMA_OPT_ZCOPY)
		op->strict_zcopy = true;
	op->stages |= BIT(XRMA_STAGE_TRANSFER) | BIT(XRMA_STAGE_REPOST);
}

/* Consumes the message that a receive has matched. If that fails, the message is put back. */
enum xrma_step xrma_match_unpack(struct xrma_op *op, struct xrma_batch *batch)
{
	struct xrma_message *message = op->message;
	int err = READ_ONCE(op->error);

	if (!err && message->envelope.kind == XRMA_MESSAGE_EAGER && !(op->flags & XRMA_F_DISCARD)) {
		if (!batch->may_fault)
			return XRMA_STEP_NEEDS_FAULT;
		err = xrma_match_copy_out(op, message);
		if (xrma_op_wait_for_buffer(op, err))
			return XRMA_STEP_PARKED;
	}
	op->message = NULL;
	if (err) {
		xrma_match_message(message, true);
		xrma_match_end_fetch(op);
		return xrma_op_end_stage(op, err);
	}

	if (message->envelope.kind == XRMA_MESSAGE_RENDEZVOUS)
		xrma_match_start_rendezvous(op, &message->envelope);
	else
		op->delivered = true;
	xrma_message_free(message);
	return XRMA_STEP_DONE;
}

enum xrma_step xrma_match_finish_rendezvous(struct xrma_op *op)
{
	int err = READ_ONCE(op->error);

	xrma_match_end_fetch(op);
	if (!err)
		op->delivered = true;
	/* A sender that has gone, or has withdrawn the message, needs no report. */
	if (err != -EKEYREVOKED && xrma_ep_connected(op->ep) && !READ_ONCE(op->ep->error))
		op->ep->transport->finish_rendezvous(op);
	return XRMA_STEP_DONE;
}

/* Returns whether the fetch of a long message has failed because it, or its sender, has gone. */
static bool xrma_match_fetched_nothing(const struct xrma_op *op)
{
	int err = xrma_op_status(op);

	return err == -EKEYREVOKED || err == -EOWNERDEAD || err == -ECONNRESET ||
	       (err && err == READ_ONCE(op->ep->error));
}

/* A receive whose message has gone is as it was before it met that, with the same deadline. */
enum xrma_step xrma_match_repost(struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;

	if (!xrma_match_fetched_nothing(op))
		return XRMA_STEP_DONE;
	if (op->release)
		op->release(op);
	if (op->receive.shared) {
		/* A cancel of the endpoint's operations looks at this under the lock. */
		spin_lock(&op->queue->lock);
		WRITE_ONCE(op->ep, NULL);
		spin_unlock(&op->queue->lock);
		xrma_ep_unbind(ep);
		xrma_ep_put(ep);
	}
	op->strict_zcopy = op->receive.strict_zcopy;
	op->extent = &op->only;
	op->moved = 0;
	op->paths = 0;
	op->cause = 0;
	memset(op->priv, 0, sizeof(op->priv));
	op->stages = BIT(XRMA_STAGE_MATCH);
	op->repeat_stage = true;

	WRITE_ONCE(op->error, 0);
	smp_mb();	/* pairs with xrma_op_abort() */
	return xrma_op_end_stage(op, READ_ONCE(op->aborted));
}

void xrma_match_fetch_report(const struct xrma_op *op, struct xrma_fetch_report *report)
{
	*report = (struct xrma_fetch_report) {
		.region = op->only.name.id,
		.status = xrma_op_status(op),
		.paths = op->paths,
		.cause = op->cause,
	};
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
	spin_unlock(&queue->lock);

	list_for_each_entry_safe(message, next, &unread, list)
		xrma_message_free(message);
}
