// SPDX-License-Identifier: GPL-2.0
/* The sending side of messages and notifications. message.c gives the outline. */
#include <linux/uaccess.h>

#include "core/batch.h"
#include "core/send.h"
#include "mm/pages.h"

static enum xrma_match_class xrma_send_class(const struct xrma_op *op)
{
	return op->opcode == XRMA_OP_SEND ? XRMA_MATCH_MESSAGES : XRMA_MATCH_NOTIFICATIONS;
}

/* Returns the window that @op takes its credit from. */
static enum xrma_match_class xrma_send_window(const struct xrma_op *op)
{
	return READ_ONCE(op->ep->notify_window) ? xrma_send_class(op) : XRMA_MATCH_MESSAGES;
}

void xrma_send_envelope(const struct xrma_op *op, struct xrma_envelope *envelope)
{
	*envelope = (struct xrma_envelope) {
		.kind = XRMA_MESSAGE_NOTIFY,
		.window = xrma_send_window(op),
		.value = op->value,
	};
	if (op->opcode != XRMA_OP_SEND)
		return;
	envelope->value = op->only.length;
	envelope->strict_zcopy = op->strict_zcopy || op->device_memory;
	if (op->rendezvous.source) {
		envelope->kind = XRMA_MESSAGE_RENDEZVOUS;
		envelope->name = op->rendezvous.source->name;
	} else {
		envelope->kind = XRMA_MESSAGE_EAGER;
		envelope->data = op->buf;
	}
}

static bool xrma_send_has_credit(const struct xrma_op *op)
{
	lockdep_assert_held(&op->ep->lock);
	return op->ep->transport->foreign_peer || op->ep->credits[xrma_send_window(op)].available;
}

/* Returns the oldest operation in the outbox that has a credit, or NULL. */
static struct xrma_op *xrma_send_next(struct xrma_ep *ep)
{
	struct xrma_op *op, *next = NULL;
	int class;

	for (class = 0; class < XRMA_MATCH_CLASSES; class++) {
		op = list_first_entry_or_null(&ep->outbox[class], struct xrma_op, wait);
		if (op && xrma_send_has_credit(op) && (!next || op->order < next->order))
			next = op;
	}
	return next;
}

/* Sends what the credits allow, in order. The caller holds a reference, and no lock. */
void xrma_send_flush_outbox(struct xrma_ep *ep)
{
	struct xrma_op *op;

	spin_lock(&ep->lock);
	if (ep->sending || !ep->connected)
		goto unlock;
	ep->sending = true;
	while ((op = xrma_send_next(ep))) {
		xrma_op_unpark(op);
		if (!ep->transport->foreign_peer)
			ep->credits[xrma_send_window(op)].available--;
		spin_unlock(&ep->lock);
		ep->transport->send(op);
		xrma_op_done(op, 0);
		spin_lock(&ep->lock);
	}
	ep->sending = false;
unlock:
	spin_unlock(&ep->lock);
}

/* The peer has said how many it lets wait unread in each window. */
void xrma_send_open_windows(struct xrma_ep *ep, u32 credits)
{
	int window;

	spin_lock(&ep->lock);
	for (window = 0; window < XRMA_MATCH_CLASSES; window++)
		ep->credits[window].available = credits;
	spin_unlock(&ep->lock);
}

void xrma_send_add_credits(struct xrma_ep *ep, enum xrma_match_class window, u32 credits)
{
	u32 *available = &ep->credits[window].available;

	if (!credits)
		return;
	spin_lock(&ep->lock);
	*available = min_t(u64, (u64)*available + credits, XRMA_MAX_RECV_DEPTH);
	spin_unlock(&ep->lock);
	xrma_send_flush_outbox(ep);
}

/* The peer has accepted the operation's envelope, or has refused it with @status. */
void xrma_send_acknowledged(struct xrma_op *op, int status)
{
	/* An envelope for which the peer had no room has not used its credit. */
	if (status == -ENOBUFS)
		xrma_send_add_credits(op->ep, xrma_send_window(op), 1);
	if (!status && op->rendezvous.source)
		op->rendezvous.offered = true;
	else if (!status)
		op->delivered = true;
	xrma_op_fail(op, status);
}

static int xrma_send_copy_in(struct xrma_op *op)
{
	size_t len = op->only.length;
	int err;

	err = xrma_message_check_buffer(op, len, false);
	if (err)
		return err;
	err = xrma_op_reserve(op, len);
	if (err)
		return err;
	if (copy_from_user(op->buf, u64_to_user_ptr(op->only.addr), len))
		return -EFAULT;
	return 0;
}

static int xrma_send_export_source(struct xrma_op *op)
{
	struct xrma_ctx *ctx = op->queue->ctx;
	struct xrma_region *source;
	int err;

	/* A bad buffer is refused now, before the peer spends a receive on it. */
	err = xrma_pages_check(current->mm, op->only.addr, op->only.length, false);
	if (err)
		return err == -XRMA_EUNPINNABLE ? -EOPNOTSUPP : err;
	source = xrma_region_create(ctx->space, ctx->user, op->only.addr, op->only.length,
				    XRMA_READ, 0);
	if (IS_ERR(source))
		return PTR_ERR(source);

	op->rendezvous.source = source;
	op->stages |= BIT(XRMA_STAGE_AWAIT_FETCH) | BIT(XRMA_STAGE_REVOKE_SOURCE);
	spin_lock(&op->ep->lock);
	list_add_tail(&op->rendezvous.list, &op->ep->rendezvous);
	spin_unlock(&op->ep->lock);
	return 0;
}

/* Chooses between an eager message and a rendezvous, and readies the buffer for that. */
static int xrma_send_pack(struct xrma_op *op)
{
	u64 len = op->only.length;

	if (op->ep->transport->foreign_peer) {
		if (len > op->ep->options.plain_size)
			return -EMSGSIZE;
		return xrma_send_copy_in(op);
	}
	if (!len || (len <= XRMA_MAX_EAGER && !op->device_memory))
		return xrma_send_copy_in(op);
	return xrma_send_export_source(op);
}

/* Returns whether it is up to the peer's program when @op completes. */
static bool xrma_send_waits_for_peer(const struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;

	/* Nothing tells whether a foreign peer has a buffer posted. */
	return op->rendezvous.source || ep->transport->foreign_peer || !xrma_send_has_credit(op) ||
	       !list_empty(&ep->outbox[xrma_send_class(op)]);
}

/* Puts a message or a notification in the endpoint's outbox. */
enum xrma_step xrma_send_start(struct xrma_op *op, struct xrma_batch *batch)
{
	struct xrma_ep *ep = op->ep;
	enum xrma_step step;
	int err;

	if (xrma_op_should_stop(op))
		return XRMA_STEP_DONE;
	if (op->opcode == XRMA_OP_SEND) {
		if (!batch->may_fault)
			return XRMA_STEP_NEEDS_FAULT;
		err = xrma_send_pack(op);
		if (xrma_op_wait_for_buffer(op, err))
			return XRMA_STEP_PARKED;
		if (err)
			return xrma_op_end_stage(op, err);
	}

	/* Once it is parked, the operation can complete and drop its reference. */
	xrma_ep_get(ep);
	spin_lock(&ep->lock);
	if (xrma_send_waits_for_peer(op) && !xrma_queue_set_aside(op) &&
	    op->flags & XRMA_F_NO_STALL)
		xrma_op_fail(op, -EAGAIN);
	op->order = xrma_ctx_tick(ep->ctx);
	step = xrma_op_park(op, &ep->outbox[xrma_send_class(op)], &ep->lock);
	spin_unlock(&ep->lock);
	xrma_send_flush_outbox(ep);
	xrma_ep_put(ep);
	return step;
}

/*
 * Returns whether @op is a long send that a handled signal may withdraw. A send that is merely to
 * be restarted must not cost a peer that knows no withdrawals a receive each time.
 */
bool xrma_send_is_interruptible(const struct xrma_op *op)
{
	if (!op->rendezvous.source)
		return false;
	return op->flags & XRMA_F_INTERRUPTIBLE ||
	       (xrma_ctx_restarts(op->queue->ctx) && READ_ONCE(op->ep->can_withdraw));
}

/*
 * A signal has interrupted @op. Returns true if that is a long send whose message can now never
 * be delivered. One that a receive has begun to fetch is seen through.
 */
bool xrma_send_retract(struct xrma_op *op)
{
	return xrma_send_is_interruptible(op) && xrma_region_retract(op->rendezvous.source);
}

enum xrma_step xrma_send_await_fetch(struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;
	enum xrma_step step;

	spin_lock(&ep->lock);
	if (op->rendezvous.finished) {
		op->delivered = !op->rendezvous.status;
		step = xrma_op_end_stage(op, op->rendezvous.status);
	} else {
		step = xrma_op_park(op, &ep->awaiting_fetch, &ep->lock);
	}
	spin_unlock(&ep->lock);
	return step;
}

/* What is the local buffer to the receiver is the remote one to the sender, and the reverse. */
static int xrma_send_mirror_status(int status)
{
	if (status == -EFAULT)
		return -ENXIO;
	if (status == -ENXIO)
		return -EFAULT;
	return status;
}

/* The peer has fetched a rendezvous message, or has failed to. */
void xrma_send_fetched(struct xrma_ep *ep, const struct xrma_fetch_report *report)
{
	struct xrma_op *op;

	spin_lock(&ep->lock);
	list_for_each_entry(op, &ep->rendezvous, rendezvous.list) {
		if (op->rendezvous.source->name.id != report->region || op->rendezvous.finished)
			continue;
		op->rendezvous.finished = true;
		op->rendezvous.status = xrma_send_mirror_status(report->status);
		op->paths = report->paths;
		if (report->cause)
			op->cause = report->cause ^ XRMA_CAUSE_REMOTE;
		if (op->wait_lock && !(op->stages & BIT(XRMA_STAGE_SEND)))
			xrma_op_resume(xrma_op_unpark(op));
		break;
	}
	spin_unlock(&ep->lock);
}

static void xrma_send_source_revoked(void *op)
{
	xrma_op_done(op, 0);
}

/* A revoke waits for the copies that are under way, which a completion's thread must not. */
enum xrma_step xrma_send_revoke_source(struct xrma_op *op, struct xrma_batch *batch)
{
	struct xrma_ep *ep = op->ep;

	if (!batch->may_fault)
		return XRMA_STEP_NEEDS_FAULT;
	spin_lock(&ep->lock);
	list_del(&op->rendezvous.list);
	spin_unlock(&ep->lock);
	if (op->rendezvous.offered && !op->rendezvous.finished && ep->can_withdraw)
		ep->transport->withdraw(ep, op->rendezvous.source->name.id);
	xrma_op_hold(op);
	xrma_region_revoke_async(op->rendezvous.source, xrma_send_source_revoked, op);
	return XRMA_STEP_DONE;
}
