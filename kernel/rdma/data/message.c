// SPDX-License-Identifier: GPL-2.0
/* Messages, notifications and fences, carried as calls on a link. */
#include <linux/slab.h>

#include "core/match.h"
#include "core/receive.h"
#include "core/send.h"
#include "rdma/control/codec.h"
#include "rdma/control/link_op.h"
#include "rdma/control/session.h"
#include "rdma/data/envelope.h"
#include "rdma/data/message.h"

static_assert(XRMA_WIRE_EAGER == (int)XRMA_MESSAGE_EAGER &&
	      XRMA_WIRE_OFFER == (int)XRMA_MESSAGE_RENDEZVOUS &&
	      XRMA_WIRE_NOTIFY == (int)XRMA_MESSAGE_NOTIFY);

/* Returns the rail that now carries whatever is not striped. @op keeps it alive. */
static struct xrma_ep *xrma_op_lead(struct xrma_op *op)
{
	unsigned int lead = __ffs(xrma_op_take_rails(op));

	/* Slots, and the leases that go with a message, belong to the endpoint's own link. */
	return op->ep->has_slots ? op->ep : xrma_op_rail(op, lead);
}

/* Makes the operation's call on @rail. @call has its type and its functions. */
static void xrma_op_call(struct xrma_op *op, struct xrma_ep *rail, const struct xrma_call *call)
{
	struct xrma_link_op *lop = xrma_link_op(op);

	lop->rail = rail;
	lop->call = *call;
	lop->call.ep = xrma_session(rail)->peer_id;
	xrma_op_hold(op);
	xrma_channel_call(&xrma_ep_link(rail)->channel, &lop->call);
}

/* Writes a notification, or a message for a peer without envelopes, which has one part at most. */
static size_t xrma_message_fill(struct xrma_call *call, void *body)
{
	struct xrma_wire_message *wire = body;
	struct xrma_envelope envelope;

	xrma_send_envelope(xrma_op_of_call(call), &envelope);
	*wire = (struct xrma_wire_message) {
		.kind = envelope.kind,
		.zcopy = envelope.strict_zcopy,
		.value = cpu_to_le64(envelope.value),
	};
	if (envelope.kind == XRMA_MESSAGE_RENDEZVOUS) {
		wire->name = ((const struct xrma_wire_part *)envelope.bytes)->name;
		return sizeof(*wire);
	}
	if (envelope.kind == XRMA_MESSAGE_NOTIFY && xrma_op_of_call(call)->ep->takes_tags)
		wire->name.id = cpu_to_le64(envelope.data);
	if (envelope.size)
		memcpy(wire->data, envelope.bytes, envelope.size);
	return sizeof(*wire) + envelope.size;
}

static void xrma_message_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_op *op = xrma_op_of_call(call);

	xrma_send_acknowledged(op, status);
	xrma_op_done(op, 0);
}

void xrma_link_send(struct xrma_op *op)
{
	struct xrma_call call = {
		.type = XRMA_WIRE_MESSAGE,
		.grants = op->rendezvous.leased,
		.fill = xrma_message_fill,
		.done = xrma_message_done,
	};

	if (op->opcode == XRMA_OP_SEND && op->ep->takes_tags) {
		call.type = xrma_send_takes_slot(op) ? XRMA_WIRE_POST : XRMA_WIRE_DELIVER;
		call.fill = xrma_envelope_fill;
	}
	xrma_op_call(op, xrma_op_lead(op), &call);
}

/* A plain peer gets the bytes of a message alone. */
static size_t xrma_plain_fill(struct xrma_call *call, void *body)
{
	struct xrma_op *op = xrma_op_of_call(call);

	if (op->only.length)
		memcpy(body, op->buf, op->only.length);
	return op->only.length;
}

static void xrma_op_call_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	xrma_op_done(xrma_op_of_call(call), status);
}

void xrma_plain_send(struct xrma_op *op)
{
	xrma_op_call(op, op->ep, &(struct xrma_call) {
		.fill = xrma_plain_fill,
		.done = xrma_op_call_done,
	});
}

/* A ping is answered only after the writes ahead of it. Each unfenced rail gets one in turn. */
void xrma_link_fence(struct xrma_op *op)
{
	struct xrma_link_op *lop = xrma_link_op(op);
	struct xrma_ep *rail;

	if (lop->unfenced) {
		rail = xrma_op_rail(op, __ffs(lop->unfenced));
		lop->unfenced &= lop->unfenced - 1;
		op->repeat_stage = lop->unfenced;
	} else {
		rail = xrma_op_lead(op);
	}
	xrma_op_call(op, rail, &(struct xrma_call) {
		.type = XRMA_WIRE_PING,
		.done = xrma_op_call_done,
	});
}

static size_t xrma_taken_fill(struct xrma_call *call, void *body)
{
	struct xrma_fetch_report report;

	xrma_receive_fetch_report(xrma_op_of_call(call), &report);
	xrma_report_to_wire(body, &report);
	return sizeof(struct xrma_wire_taken);
}

static void xrma_taken_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_op *op = xrma_op_of_call(call);
	struct xrma_ep *used = xrma_link_op(op)->rail;

	/* The sender waits for the report, so if its rail has been lost, the next one takes it. */
	if (status && !xrma_rail_works(used))
		op->repeat_stage = xrma_rail_works(xrma_op_lead(op));
	xrma_op_done(op, 0);
}

void xrma_link_finish_rendezvous(struct xrma_op *op)
{
	struct xrma_call call = {
		.type = XRMA_WIRE_TAKEN,
		.fill = xrma_taken_fill,
		.done = xrma_taken_done,
	};

	if (op->ep->has_slots) {
		call.type = XRMA_WIRE_FETCHED;
		call.fill = xrma_envelope_fill_fetched;
	}
	xrma_op_call(op, xrma_op_lead(op), &call);
}

/**
 * struct xrma_withdrawal - word of a withdrawn message, which outlasts the send
 * @call: carries it to the peer
 * @ep: keeps the link alive, with a reference
 * @region: the id of the region that held the message
 */
struct xrma_withdrawal {
	struct xrma_call call;
	struct xrma_ep *ep;
	u64 region;
};

static size_t xrma_withdrawal_fill(struct xrma_call *call, void *body)
{
	struct xrma_wire_message *wire = body;

	*wire = (struct xrma_wire_message) {
		.kind = XRMA_WIRE_WITHDRAW,
		.name.id = cpu_to_le64(container_of(call, struct xrma_withdrawal, call)->region),
	};
	return sizeof(*wire);
}

static void xrma_withdrawal_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_withdrawal *withdrawal = container_of(call, struct xrma_withdrawal, call);

	if (!status)
		xrma_send_withdrawn(xrma_rail_head(withdrawal->ep), withdrawal->region);
	xrma_ep_put(withdrawal->ep);
	kfree(withdrawal);
}

/* If the word does not get there, the receive that meets the message finds its region gone. */
void xrma_link_withdraw(struct xrma_ep *ep, u64 region)
{
	struct xrma_withdrawal *withdrawal;
	struct xrma_railset *set;
	struct xrma_ep *rail;

	if (READ_ONCE(ep->error))
		return;
	withdrawal = kmalloc(sizeof(*withdrawal), GFP_ATOMIC | __GFP_NOWARN);
	if (!withdrawal)
		return;
	set = xrma_railset_get(ep);
	rail = xrma_railset_lead(set, ep);
	*withdrawal = (struct xrma_withdrawal) {
		.call.type = XRMA_WIRE_MESSAGE,
		.call.ep = xrma_session(rail)->peer_id,
		.call.fill = xrma_withdrawal_fill,
		.call.done = xrma_withdrawal_done,
		.ep = xrma_ep_get(rail),
		.region = region,
	};
	xrma_channel_call(&xrma_ep_link(rail)->channel, &withdrawal->call);
	xrma_railset_put(set);
}

static int xrma_receive_withdrawal(struct xrma_ep *ep, const struct xrma_wire_message *wire,
				   size_t len)
{
	if (len != sizeof(*wire) || !xrma_link_has(xrma_ep_link(ep), XRMA_WIRE_FEATURE_WITHDRAW))
		return -EPROTO;
	return xrma_match_withdraw(ep, le64_to_cpu(wire->name.id));
}

static int xrma_receive_message(struct xrma_ep *ep, const struct xrma_wire_message *wire,
				size_t len)
{
	struct xrma_envelope envelope;
	struct xrma_wire_part part;

	if (len < sizeof(*wire) || wire->kind > XRMA_WIRE_WITHDRAW)
		return -EPROTO;
	if (wire->kind == XRMA_WIRE_WITHDRAW)
		return xrma_receive_withdrawal(ep, wire, len);
	envelope = (struct xrma_envelope) {
		.kind = wire->kind,
		.strict_zcopy = wire->zcopy,
		.size = len - sizeof(*wire),
		.value = le64_to_cpu(wire->value),
		.bytes = wire->data,
	};
	if (envelope.size != (envelope.kind == XRMA_MESSAGE_EAGER ? envelope.value : 0))
		return -EPROTO;
	if (envelope.kind == XRMA_MESSAGE_NOTIFY &&
	    xrma_link_has(xrma_ep_link(ep), XRMA_WIRE_FEATURE_NOTIFY_WINDOW))
		envelope.window = XRMA_MATCH_NOTIFICATIONS;
	if (envelope.kind == XRMA_MESSAGE_NOTIFY && ep->takes_tags)
		envelope.data = le64_to_cpu(wire->name.id);
	if (envelope.kind == XRMA_MESSAGE_RENDEZVOUS) {
		part = (struct xrma_wire_part) { wire->name, wire->value };
		envelope.bytes = &part;
		envelope.size = sizeof(part);
	}
	return xrma_match_deliver(ep, &envelope, GFP_ATOMIC);
}

static int xrma_receive_window(struct xrma_ep *ep, const struct xrma_wire_window *wire, size_t len)
{
	if (len != sizeof(*wire))
		return -EPROTO;
	xrma_send_add_credits(ep, XRMA_MATCH_MESSAGES, le32_to_cpu(wire->credits));
	/* Without the feature, nothing takes a credit from this window. */
	xrma_send_add_credits(ep, XRMA_MATCH_NOTIFICATIONS, le32_to_cpu(wire->notifications));
	return 0;
}

static int xrma_receive_taken(struct xrma_ep *ep, const struct xrma_wire_taken *wire, size_t len)
{
	struct xrma_fetch_report report;

	if (len != sizeof(*wire))
		return -EPROTO;
	xrma_report_from_wire(&report, wire);
	xrma_send_fetched(ep, &report);
	return 0;
}

/* Takes a MESSAGE, a WINDOW or a TAKEN, and returns the status to reply with. */
int xrma_link_receive(struct xrma_ep *ep, u8 type, const void *body, size_t len)
{
	if (type == XRMA_WIRE_MESSAGE)
		return xrma_receive_message(ep, body, len);
	if (type == XRMA_WIRE_WINDOW)
		return xrma_receive_window(ep, body, len);
	return xrma_receive_taken(ep, body, len);
}
