// SPDX-License-Identifier: GPL-2.0
/* A receive from when it has met its message: copying that out, or fetching it from the sender. */
#include <linux/uaccess.h>

#include "core/batch.h"
#include "core/buffer.h"
#include "core/match.h"
#include "core/receive.h"

/* Has the completion of @op describe @message. */
void xrma_receive_report(struct xrma_op *op, const struct xrma_message *message)
{
	const struct xrma_envelope *envelope = &message->envelope;
	struct xrma_ep *ep = message->ep;

	lockdep_assert_held(&ep->queue->lock);
	if (op->receive.shared)
		xrma_ep_bind(xrma_ep_get(ep), op);
	WRITE_ONCE(ep->known_to_user, true);
	op->result = envelope->value;
	op->met.tag = envelope->tag;
	op->met.data = envelope->data;
	op->met.flags = envelope->flags;
}

/* Gives @message, which is on no list, to @op. */
void xrma_receive_take(struct xrma_op *op, struct xrma_message *message)
{
	xrma_receive_report(op, message);
	op->message = message;
	op->stages |= BIT(XRMA_STAGE_UNPACK);
}

static int xrma_receive_copy_out(struct xrma_op *op, size_t len)
{
	size_t offset, n;
	int err = 0;

	for (offset = 0; offset < len && !err; offset += n) {
		void *bytes;

		n = len - offset;
		bytes = xrma_message_at(op->message, offset, &n);
		err = xrma_op_copy_buffer(op, offset, bytes, n);
	}
	return err;
}

/* Copies out the first @len bytes of an eager message. */
static enum xrma_step xrma_receive_eager(struct xrma_op *op, struct xrma_batch *batch, size_t len)
{
	int err;

	if (!batch->may_fault && !batch->in_space)
		return XRMA_STEP_NEEDS_FAULT;
	/* Checking a foreign peer's long message counts it, so that is done only once. */
	if (!batch->may_fault && op->ep->transport->foreign_peer)
		return XRMA_STEP_NEEDS_FAULT;
	err = xrma_op_check_buffer(op, len);
	if (err)
		return xrma_op_end_stage(op, err);

	if (!batch->may_fault) {
		pagefault_disable();
		err = xrma_receive_copy_out(op, len);
		pagefault_enable();
		return err ? XRMA_STEP_NEEDS_FAULT : XRMA_STEP_DONE;
	}
	err = xrma_receive_copy_out(op, len);
	if (xrma_op_wait_for_buffer(op, err))
		return XRMA_STEP_PARKED;
	return xrma_op_end_stage(op, err);
}

static void xrma_name_from_part(struct xrma_name *name, const struct xrma_offered_part *part)
{
	name->id = le64_to_cpu(part->id);
	memcpy(name->secret, part->secret, sizeof(name->secret));
}

/* Cuts the first @len bytes into extents, wherever a part ends on either side. */
static void xrma_receive_cut(struct xrma_op *op, u64 len)
{
	const struct xrma_offered_part *from = xrma_message_parts(op->message);
	const struct xrma_iovec *to = op->parts;
	u64 read = 0, written = 0;

	op->end = op->extent;
	while (len) {
		u64 n = min3(len, le64_to_cpu(from->length) - read, to->length - written);

		if (n) {
			op->end->addr = to->addr + written;
			op->end->length = n;
			op->end->offset = read;
			xrma_name_from_part(&op->end->name, from);
			op->end++;
		}
		len -= n;
		read += n;
		written += n;
		if (read == le64_to_cpu(from->length)) {
			from++;
			read = 0;
		} else {
			to++;
			written = 0;
		}
	}
}

/* Turns the receive into a get of @len bytes from the sender's buffer. */
static enum xrma_step xrma_receive_rendezvous(struct xrma_op *op, struct xrma_batch *batch, u64 len)
{
	const struct xrma_envelope *envelope = &op->message->envelope;
	size_t most = envelope->size / sizeof(struct xrma_offered_part) + op->nr_parts - 1;

	op->extent = &op->only;
	if (most > 1) {
		if (!batch->may_fault && most * sizeof(*op->extent) > op->buf_size)
			return XRMA_STEP_NEEDS_FAULT;
		xrma_op_fail(op, xrma_op_reserve(op, most * sizeof(*op->extent)));
		if (READ_ONCE(op->error))
			return XRMA_STEP_DONE;
		op->extent = op->buf;
	}
	op->receive.extents = op->extent;
	op->receive.region = le64_to_cpu(xrma_message_parts(op->message)->id);
	xrma_receive_cut(op, len);
	if (envelope->strict_zcopy || op->ep->options.flags & XRMA_OPT_ZCOPY)
		op->strict_zcopy = true;

	/* A message that is dropped has arrived, as far as its sender is concerned. */
	op->stages |= BIT(XRMA_STAGE_FINISH_RENDEZVOUS);
	if (len)
		op->stages |= BIT(XRMA_STAGE_TRANSFER) | BIT(XRMA_STAGE_REPOST);
	return XRMA_STEP_DONE;
}

/* Consumes the message that a receive has matched. If that fails, the message is put back. */
enum xrma_step xrma_receive_unpack(struct xrma_op *op, struct xrma_batch *batch)
{
	struct xrma_message *message = op->message;
	enum xrma_message_kind kind = message->envelope.kind;
	u64 len = min(message->envelope.value, op->receive.room);
	enum xrma_step step = XRMA_STEP_DONE;
	bool failed = READ_ONCE(op->error);

	if (!failed && kind == XRMA_MESSAGE_RENDEZVOUS) {
		step = xrma_receive_rendezvous(op, batch, len);
		failed = !(op->stages & BIT(XRMA_STAGE_FINISH_RENDEZVOUS));
	} else if (!failed && kind == XRMA_MESSAGE_EAGER && !(op->flags & XRMA_F_DISCARD)) {
		step = xrma_receive_eager(op, batch, len);
		if (step == XRMA_STEP_DONE)
			failed = READ_ONCE(op->error);
	}
	if (step != XRMA_STEP_DONE)
		return step;

	op->message = NULL;
	if (failed) {
		xrma_match_put_back(op, message);
		return step;
	}
	op->truncated = kind != XRMA_MESSAGE_NOTIFY && !(op->flags & XRMA_F_DISCARD) &&
			len < message->envelope.value;
	op->delivered = kind != XRMA_MESSAGE_RENDEZVOUS;
	xrma_message_free(message);
	return step;
}

enum xrma_step xrma_receive_finish_rendezvous(struct xrma_op *op)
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
static bool xrma_receive_fetched_nothing(const struct xrma_op *op)
{
	int err = xrma_op_status(op);

	return err == -EKEYREVOKED || err == -EOWNERDEAD || err == -ECONNRESET ||
	       (err && err == READ_ONCE(op->ep->error));
}

/* A receive whose message has gone is as it was before it met that, with the same deadline. */
enum xrma_step xrma_receive_repost(struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;

	if (!xrma_receive_fetched_nothing(op))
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
	op->moved = 0;
	op->paths = 0;
	op->cause = 0;
	op->truncated = false;
	memset(&op->met, 0, sizeof(op->met));
	memset(op->priv, 0, sizeof(op->priv));
	op->stages = BIT(XRMA_STAGE_MATCH);
	op->repeat_stage = true;

	WRITE_ONCE(op->error, 0);
	smp_mb();	/* pairs with xrma_op_abort() */
	return xrma_op_end_stage(op, READ_ONCE(op->aborted));
}

void xrma_receive_fetch_report(const struct xrma_op *op, struct xrma_fetch_report *report)
{
	*report = (struct xrma_fetch_report) {
		.region = op->receive.region,
		.status = xrma_op_status(op),
		.paths = op->paths,
		.cause = op->cause,
	};
}
