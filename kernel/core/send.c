// SPDX-License-Identifier: GPL-2.0
/* The sending side of messages and notifications. message.c gives the outline. */
#include "core/batch.h"
#include "core/buffer.h"
#include "core/send.h"
#include "mm/pages.h"

/* A peer takes a send with any of these only if its module has tags. */
#define XRMA_ENVELOPE_FLAGS (XRMA_F_TAGGED | XRMA_F_DATA | XRMA_F_MATCHED)

static enum xrma_match_class xrma_send_class(const struct xrma_op *op)
{
	return op->opcode == XRMA_OP_SEND ? XRMA_MATCH_MESSAGES : XRMA_MATCH_NOTIFICATIONS;
}

/* Returns the window that @op takes its credit from, unless it takes a slot. */
static enum xrma_match_class xrma_send_window(const struct xrma_op *op)
{
	return READ_ONCE(op->ep->notify_window) ? xrma_send_class(op) : XRMA_MATCH_MESSAGES;
}

/* Returns whether @op goes without an acknowledgement. That is known once it is connected. */
bool xrma_send_takes_slot(const struct xrma_op *op)
{
	if (op->flags & XRMA_F_ACK)
		return false;
	return op->flags & (XRMA_F_TAGGED | XRMA_F_NO_ACK) && READ_ONCE(op->ep->has_slots);
}

void xrma_send_envelope(const struct xrma_op *op, struct xrma_envelope *envelope)
{
	*envelope = (struct xrma_envelope) {
		.kind = XRMA_MESSAGE_NOTIFY,
		.window = xrma_send_window(op),
		.value = op->value,
		.data = op->result,
	};
	if (op->opcode != XRMA_OP_SEND)
		return;
	envelope->in_slot = xrma_send_takes_slot(op);
	envelope->strict_zcopy = op->strict_zcopy || op->device_memory;
	envelope->flags = op->flags & (XRMA_F_TAGGED | XRMA_F_DATA);
	envelope->value = op->only.length;
	envelope->tag = op->tag;
	envelope->data = op->value;
	envelope->bytes = op->buf;
	if (op->rendezvous.source) {
		envelope->kind = XRMA_MESSAGE_RENDEZVOUS;
		envelope->size = op->nr_parts * sizeof(struct xrma_offered_part);
	} else {
		envelope->kind = XRMA_MESSAGE_EAGER;
		envelope->size = op->only.length;
	}
}

/* Returns whether @op asks for something that the module of its connected peer cannot do. */
static bool xrma_send_is_unsupported(const struct xrma_op *op)
{
	if (likely(READ_ONCE(op->ep->takes_tags)))
		return false;
	return op->flags & XRMA_ENVELOPE_FLAGS || (op->rendezvous.source && op->nr_parts > 1);
}

/* Returns the credits or the slots that @op takes one of, or NULL if it needs none. */
static u32 *xrma_send_credits(const struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;

	lockdep_assert_held(&ep->lock);
	if (xrma_send_takes_slot(op))
		return &ep->peer_slots;
	if (ep->transport->foreign_peer || xrma_send_is_unsupported(op))
		return NULL;
	return &ep->credits[xrma_send_window(op)].available;
}

static bool xrma_send_has_credit(const struct xrma_op *op)
{
	const u32 *credits = xrma_send_credits(op);

	return !credits || *credits;
}

/* Returns whether @op is a send that has been submitted after a fenced one, which still waits. */
static bool xrma_send_is_held_back(const struct xrma_op *op)
{
	const struct list_head *fenced = &op->ep->fenced;

	return !list_empty(fenced) && op->opcode == XRMA_OP_SEND &&
	       list_first_entry(fenced, struct xrma_op, fenced)->order < op->order;
}

/* Returns the oldest operation in the outbox that can be sent, or NULL. */
static struct xrma_op *xrma_send_next(struct xrma_ep *ep)
{
	struct xrma_op *op, *next = NULL;
	int class;

	for (class = 0; class < XRMA_MATCH_CLASSES; class++) {
		op = list_first_entry_or_null(&ep->outbox[class], struct xrma_op, wait);
		if (op && xrma_send_has_credit(op) && !xrma_send_is_held_back(op) &&
		    (!next || op->order < next->order))
			next = op;
	}
	return next;
}

/* Sends what the credits allow, in order. This drops the lock while it sends each. */
static void __xrma_send_flush_outbox(struct xrma_ep *ep)
	__must_hold(&ep->lock)
{
	struct xrma_op *op;
	u32 *credits;

	lockdep_assert_held(&ep->lock);
	if (ep->sending || !ep->connected)
		return;
	ep->sending = true;
	while ((op = xrma_send_next(ep))) {
		xrma_op_unpark(op);
		credits = xrma_send_credits(op);
		if (credits)
			(*credits)--;
		spin_unlock(&ep->lock);
		if (xrma_send_is_unsupported(op))
			xrma_op_fail(op, -EOPNOTSUPP);
		else
			ep->transport->send(op);
		xrma_op_done(op, 0);
		spin_lock(&ep->lock);
	}
	ep->sending = false;
}

/* The caller holds a reference, and no lock. */
void xrma_send_flush_outbox(struct xrma_ep *ep)
{
	spin_lock(&ep->lock);
	__xrma_send_flush_outbox(ep);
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

static void xrma_send_add(struct xrma_ep *ep, u32 *available, u32 nr)
{
	if (!nr)
		return;
	spin_lock(&ep->lock);
	*available = min_t(u64, (u64)*available + nr, XRMA_MAX_RECV_DEPTH);
	__xrma_send_flush_outbox(ep);
	spin_unlock(&ep->lock);
}

void xrma_send_add_credits(struct xrma_ep *ep, enum xrma_match_class window, u32 credits)
{
	xrma_send_add(ep, &ep->credits[window].available, credits);
}

void xrma_send_add_slots(struct xrma_ep *ep, u32 slots)
{
	xrma_send_add(ep, &ep->peer_slots, slots);
}

/*
 * The peer has accepted the operation's envelope, or has refused it with @status. For one that
 * takes a slot, it is enough that the transport has it.
 */
void xrma_send_acknowledged(struct xrma_op *op, int status)
{
	/* An envelope for which the peer had no room has not used its credit. */
	if (status == -ENOBUFS && xrma_send_takes_slot(op))
		xrma_send_add_slots(op->ep, 1);
	else if (status == -ENOBUFS)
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

	err = xrma_op_check_buffer(op, len);
	if (err)
		return err;
	err = xrma_op_reserve(op, len);
	if (err)
		return err;
	return xrma_op_copy_buffer(op, 0, op->buf, len);
}

/* A bad buffer is refused now, before the peer spends a receive on it. */
static int xrma_send_check_part(struct xrma_op *op, const struct xrma_iovec *part)
{
	int err;

	if (op->in_dmabuf) {
		if (part->length && op->ep->transport->kind == XRMA_EP_LOCAL)
			return xrma_op_refuse_cpu(op, XRMA_CAUSE_LOCAL);
		return 0;
	}
	err = xrma_pages_check(current->mm, part->addr, part->length, false);
	return err == -XRMA_EUNPINNABLE ? -EOPNOTSUPP : err;
}

/* Exports one part of the buffer, and describes that in @offered. */
static struct xrma_region *xrma_send_export_part(struct xrma_op *op,
						 const struct xrma_iovec *part,
						 struct xrma_offered_part *offered)
{
	struct xrma_ctx *ctx = op->ep->ctx;
	struct xrma_region *region;
	u32 flags = XRMA_READ;
	int err;

	err = xrma_send_check_part(op, part);
	if (err)
		return ERR_PTR(err);
	if (op->in_dmabuf && part->length)
		flags |= XRMA_EXPORT_DMABUF;
	region = xrma_region_create(ctx->space, ctx->user, part->addr, part->length, flags, 0);
	if (IS_ERR(region))
		return region;
	offered->id = cpu_to_le64(region->name.id);
	memcpy(offered->secret, region->name.secret, sizeof(offered->secret));
	offered->length = cpu_to_le64(part->length);
	return region;
}

/* What has been exported is revoked by a later stage, even if this fails. */
static int xrma_send_export_source(struct xrma_op *op)
{
	struct xrma_region **place = &op->rendezvous.source, *region;
	struct xrma_offered_part *offered;
	struct xrma_ep *ep = op->ep;
	bool goes_now;
	int err, i;

	err = xrma_op_reserve(op, op->nr_parts * sizeof(*offered));
	offered = op->buf;
	for (i = 0; i < op->nr_parts && !err; i++) {
		region = xrma_send_export_part(op, &op->parts[i], &offered[i]);
		err = PTR_ERR_OR_ZERO(region);
		if (!err) {
			*place = region;
			place = &region->next;
		}
	}
	if (!op->rendezvous.source)
		return err;

	op->stages |= BIT(XRMA_STAGE_AWAIT_FETCH) | BIT(XRMA_STAGE_REVOKE_SOURCE);
	spin_lock(&ep->lock);
	list_add_tail(&op->rendezvous.list, &ep->rendezvous);
	goes_now = ep->connected && xrma_send_has_credit(op) && !xrma_send_is_held_back(op) &&
		   list_empty(&ep->outbox[XRMA_MATCH_MESSAGES]);
	spin_unlock(&ep->lock);
	/* A lease that waits in the outbox cannot be reclaimed. */
	if (!err && goes_now && ep->transport->lease_source)
		op->rendezvous.leased = ep->transport->lease_source(op);
	return err;
}

static bool xrma_send_is_eager(const struct xrma_op *op)
{
	u64 len = op->only.length;

	if (op->flags & XRMA_F_MATCHED || (len && op->device_memory))
		return false;
	if (len <= XRMA_MAX_EAGER)
		return true;
	return len <= op->ep->transport->max_eager_in_slot && !op->strict_zcopy &&
	       xrma_ep_connected(op->ep) && xrma_send_takes_slot(op);
}

/* Chooses between an eager message and a rendezvous, and readies the buffer for that. */
static int xrma_send_pack(struct xrma_op *op)
{
	if (op->ep->transport->foreign_peer) {
		if (op->only.length > op->ep->options.plain_size)
			return -EMSGSIZE;
		return xrma_send_copy_in(op);
	}
	if (xrma_send_is_eager(op))
		return xrma_send_copy_in(op);
	return xrma_send_export_source(op);
}

/* Returns whether it is up to the peer's program when @op completes. */
static bool xrma_send_waits_for_peer(const struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;

	/* Nothing tells whether a foreign peer has a buffer posted. */
	return op->rendezvous.source || ep->transport->foreign_peer || !xrma_send_has_credit(op) ||
	       !list_empty(&ep->outbox[xrma_send_class(op)]) || xrma_send_is_held_back(op);
}

/* @op waits for earlier operations. If it is a send, later sends must not overtake it. */
void xrma_send_keep_place(struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;
	struct xrma_op *earlier;

	if (op->opcode != XRMA_OP_SEND || op->keeps_place)
		return;
	spin_lock(&ep->lock);
	op->keeps_place = true;
	list_for_each_entry_reverse(earlier, &ep->fenced, fenced)
		if (earlier->order < op->order)
			break;
	list_add(&op->fenced, &earlier->fenced);
	spin_unlock(&ep->lock);
}

/* Puts a message or a notification in the endpoint's outbox, unless it has failed. */
enum xrma_step xrma_send_start(struct xrma_op *op, struct xrma_batch *batch)
{
	struct xrma_ep *ep = op->ep;
	enum xrma_step step;
	int err;

	if (!xrma_op_should_stop(op) && op->opcode == XRMA_OP_SEND) {
		if (!batch->may_fault)
			return XRMA_STEP_NEEDS_FAULT;
		err = xrma_send_pack(op);
		if (xrma_op_wait_for_buffer(op, err))
			return XRMA_STEP_PARKED;
		xrma_op_fail(op, err);
	}

	/* Once it is parked, the operation can complete and drop its reference. */
	xrma_ep_get(ep);
	spin_lock(&ep->lock);
	if (op->keeps_place)
		list_del(&op->fenced);
	op->keeps_place = false;
	/* The notification of a put or a flush takes its place only now. */
	if (!op->order)
		op->order = xrma_ctx_tick(ep->ctx);
	if (xrma_send_waits_for_peer(op) && !xrma_queue_set_aside(op) &&
	    op->flags & XRMA_F_NO_STALL)
		xrma_op_fail(op, -EAGAIN);
	step = xrma_op_park_in_order(op, &ep->outbox[xrma_send_class(op)], &ep->lock);
	__xrma_send_flush_outbox(ep);
	spin_unlock(&ep->lock);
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
 * Returns whether the receiver of a long send can take the message without looking its region up,
 * so that only the receiver can say whether it has.
 */
static bool xrma_send_must_ask_back(const struct xrma_op *op)
{
	return op->rendezvous.leased || op->flags & (XRMA_F_TAGGED | XRMA_F_MATCHED);
}

/*
 * A signal has interrupted @op. Returns true if that is a long send whose message can now never
 * be delivered. One that a receive has begun to fetch is seen through.
 */
bool xrma_send_retract(struct xrma_op *op)
{
	return xrma_send_is_interruptible(op) && !xrma_send_must_ask_back(op) &&
	       xrma_region_retract(op->rendezvous.source);
}

enum xrma_step xrma_send_await_fetch(struct xrma_op *op)
{
	u64 region = op->rendezvous.source->name.id;
	struct xrma_ep *ep = op->ep;
	enum xrma_step step;
	bool ask = false;

	spin_lock(&ep->lock);
	if (op->rendezvous.finished) {
		op->delivered = !op->rendezvous.status;
		step = xrma_op_end_stage(op, op->rendezvous.status);
	} else {
		step = xrma_op_park(op, &ep->awaiting_fetch, &ep->lock);
	}
	/* An interrupt that comes after this look finds the operation parked, and runs it again. */
	if (step == XRMA_STEP_PARKED && READ_ONCE(op->interrupt) && !op->rendezvous.asked_back &&
	    xrma_send_is_interruptible(op) && xrma_send_must_ask_back(op)) {
		op->rendezvous.asked_back = true;
		ask = true;
		xrma_ep_get(ep);
	}
	spin_unlock(&ep->lock);
	if (ask) {
		ep->transport->withdraw(ep, region);
		xrma_ep_put(ep);
	}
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

/* The peer has dropped the long message in @region, as it was asked to. */
void xrma_send_withdrawn(struct xrma_ep *ep, u64 region)
{
	xrma_send_fetched(ep, &(struct xrma_fetch_report) { .region = region, .status = -EINTR });
}

static void xrma_send_source_revoked(void *op)
{
	xrma_op_done(op, 0);
}

/* A revoke waits for the copies that are under way, which a completion's thread must not. */
enum xrma_step xrma_send_revoke_source(struct xrma_op *op, struct xrma_batch *batch)
{
	struct xrma_region *region, *next;
	struct xrma_ep *ep = op->ep;

	if (!batch->may_fault)
		return XRMA_STEP_NEEDS_FAULT;
	spin_lock(&ep->lock);
	list_del(&op->rendezvous.list);
	spin_unlock(&ep->lock);
	if (op->rendezvous.offered && !op->rendezvous.finished && ep->can_withdraw)
		ep->transport->withdraw(ep, op->rendezvous.source->name.id);
	for (region = op->rendezvous.source; region; region = next) {
		next = region->next;
		xrma_op_hold(op);
		xrma_region_revoke_async(region, xrma_send_source_revoked, op);
	}
	return XRMA_STEP_DONE;
}
