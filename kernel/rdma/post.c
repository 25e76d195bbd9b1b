// SPDX-License-Identifier: GPL-2.0
/* Messages, notifications and fences, carried over a link. */
#include "../message.h"
#include "link.h"

static_assert(XRMA_WIRE_EAGER == (int)XRMA_LETTER_EAGER &&
	      XRMA_WIRE_OFFER == (int)XRMA_LETTER_OFFER &&
	      XRMA_WIRE_NOTIFY == (int)XRMA_LETTER_NOTIFY);

static size_t xrma_post_fill_message(struct xrma_call *call, void *body)
{
	struct xrma_wire_message *wire = body;
	struct xrma_letter letter;
	size_t len;

	xrma_message_letter(container_of(call, struct xrma_op, call), &letter);
	*wire = (struct xrma_wire_message) {
		.kind = letter.kind,
		.zcopy = letter.zcopy,
		.value = cpu_to_le64(letter.value),
	};
	xrma_name_to_wire(&wire->name, &letter.name);
	len = letter.kind == XRMA_LETTER_EAGER ? letter.value : 0;
	if (len)
		memcpy(wire->data, letter.data, len);
	return sizeof(*wire) + len;
}

static size_t xrma_post_fill_taken(struct xrma_call *call, void *body)
{
	struct xrma_op *op = container_of(call, struct xrma_op, call);
	struct xrma_wire_taken *wire = body;

	*wire = (struct xrma_wire_taken) {
		.id = cpu_to_le64(op->only.name.id),
		.status = xrma_status_to_wire(op->delivered ? 0 : READ_ONCE(op->error)),
		.paths = op->paths,
		.cause = op->cause,
	};
	return sizeof(*wire);
}

static void xrma_post_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_op *op = container_of(call, struct xrma_op, call);

	if (call->type == XRMA_WIRE_MESSAGE && status == -ENOBUFS)
		xrma_message_credit(op->ep, 1);
	else if (call->type == XRMA_WIRE_MESSAGE && !status && !op->offer)
		op->delivered = true;
	/* The sender waits for this, so another rail takes it if there is one. */
	else if (call->type == XRMA_WIRE_TAKEN && status)
		op->repeat = xrma_rail_lead(op->ep)->session.rail > op->via->session.rail;
	xrma_op_done(op, call->type == XRMA_WIRE_TAKEN ? 0 : status);
}

void xrma_post_call(struct xrma_op *op)
{
	enum xrma_stage stage = __ffs(op->stages);
	struct xrma_call *call = &op->call;

	op->via = xrma_rail_lead(op->ep);
	if (stage == XRMA_STAGE_FENCE && op->unfenced) {
		op->via = xrma_rail_at(op->ep, __ffs(op->unfenced));
		op->unfenced &= op->unfenced - 1;
		op->repeat = op->unfenced;
	}
	*call = (struct xrma_call) {
		.type = XRMA_WIRE_MESSAGE,
		.ep = op->via->session.peer_id,
		.fill = xrma_post_fill_message,
		.done = xrma_post_done,
	};
	if (stage == XRMA_STAGE_FENCE) {
		call->type = XRMA_WIRE_PING;
		call->fill = NULL;
	} else if (stage == XRMA_STAGE_TAKEN) {
		call->type = XRMA_WIRE_TAKEN;
		call->fill = xrma_post_fill_taken;
	}
	xrma_op_hold(op);
	xrma_channel_call(op->via->session.link, call);
}

static int xrma_post_receive_message(struct xrma_ep *ep, const struct xrma_wire_message *wire,
				     size_t len)
{
	struct xrma_letter letter;

	if (len < sizeof(*wire))
		return -EPROTO;
	letter = (struct xrma_letter) {
		.kind = wire->kind,
		.zcopy = wire->zcopy,
		.value = le64_to_cpu(wire->value),
		.data = wire->data,
	};
	xrma_name_from_wire(&letter.name, &wire->name);
	if (wire->kind > XRMA_WIRE_NOTIFY ||
	    len - sizeof(*wire) != (wire->kind == XRMA_WIRE_EAGER ? letter.value : 0))
		return -EPROTO;
	return xrma_message_deliver(ep, &letter, GFP_ATOMIC);
}

/* Returns the status to reply with. */
int xrma_post_receive(struct xrma_ep *ep, u8 type, const void *body, size_t len)
{
	const struct xrma_wire_window *window = body;
	const struct xrma_wire_taken *taken = body;

	if (type == XRMA_WIRE_MESSAGE)
		return xrma_post_receive_message(ep, body, len);
	if (type == XRMA_WIRE_WINDOW && len == sizeof(*window)) {
		xrma_message_credit(ep, le32_to_cpu(window->credits));
	} else if (type == XRMA_WIRE_TAKEN && len == sizeof(*taken)) {
		struct xrma_outcome outcome = {
			xrma_status_from_wire(taken->status),
			taken->paths & (XRMA_PATH_ZCOPY | XRMA_PATH_EMULATED),
			taken->cause,
		};

		xrma_message_taken(ep, le64_to_cpu(taken->id), &outcome);
	} else {
		return -EPROTO;
	}
	return 0;
}
