// SPDX-License-Identifier: GPL-2.0
/*
 * Writing the messages of XRMA_WIRE_FEATURE_ENVELOPES. message.c chooses among them, and
 * control/envelope.c reads them. They are written under the channel's lock.
 */
#include "core/receive.h"
#include "core/send.h"
#include "rdma/control/codec.h"
#include "rdma/control/grant.h"
#include "rdma/control/session.h"
#include "rdma/data/envelope.h"

#define XRMA_WIRE_BODY (XRMA_WIRE_SIZE - sizeof(struct xrma_wire_header))

static_assert(sizeof(struct xrma_wire_envelope) + XRMA_MAX_EAGER <= XRMA_WIRE_BODY);
static_assert(sizeof(struct xrma_wire_fetched) +
	      XRMA_WIRE_RECALLS * sizeof(struct xrma_wire_recall) <= XRMA_WIRE_BODY);

/* Makes leases on those pages of a long message that are in the cache, to go with its offer. */
bool xrma_envelope_lease_source(struct xrma_op *op)
{
	struct xrma_link_op *lop = xrma_link_op(op);

	/* An endpoint that has slots has no rails, so its messages take this link. */
	if (!op->ep->has_slots)
		return false;
	INIT_LIST_HEAD(&lop->leases);
	return xrma_grant_offer(xrma_ep_link(op->ep), op->rendezvous.source, &lop->leases);
}

/* Writes as many of an eager message's next bytes as fit, and has the call go on if any remain. */
static size_t xrma_envelope_fill_bytes(struct xrma_call *call, void *to, size_t room)
{
	struct xrma_op *op = xrma_op_of_call(call);
	size_t len = min_t(u64, room, op->only.length - op->moved);

	if (len)
		memcpy(to, op->buf + op->moved, len);
	op->moved += len;
	call->unfinished = op->moved < op->only.length;
	if (call->unfinished)
		call->type = XRMA_WIRE_FRAGMENT;
	return len;
}

static size_t xrma_envelope_fill_offer(struct xrma_op *op, struct xrma_wire_envelope *wire,
				       const struct xrma_envelope *envelope)
{
	struct xrma_wire_lease *leases = (void *)wire->bytes + envelope->size;

	wire->nr_parts = op->nr_parts;
	memcpy(wire->bytes, envelope->bytes, envelope->size);
	if (op->rendezvous.leased)
		wire->nr_leases = xrma_leases_grant(&xrma_ep_link(op->ep)->leases,
						    &xrma_link_op(op)->leases, leases);
	return envelope->size + wire->nr_leases * sizeof(*leases);
}

/* Writes the body of a POST, a FRAGMENT or a DELIVER. */
size_t xrma_envelope_fill(struct xrma_call *call, void *body)
{
	struct xrma_op *op = xrma_op_of_call(call);
	struct xrma_wire_envelope *wire = body;
	struct xrma_envelope envelope;

	if (call->type == XRMA_WIRE_FRAGMENT)
		return xrma_envelope_fill_bytes(call, body, XRMA_WIRE_BODY);

	xrma_send_envelope(op, &envelope);
	*wire = (struct xrma_wire_envelope) {
		.kind = envelope.kind,
		.slots = cpu_to_le32(xrma_slots_take(op->ep)),
		.length = cpu_to_le64(envelope.value),
		.tag = cpu_to_le64(envelope.tag),
		.data = cpu_to_le64(envelope.data),
	};
	if (envelope.strict_zcopy)
		wire->flags |= XRMA_WIRE_ENVELOPE_ZCOPY;
	if (envelope.flags & XRMA_F_TAGGED)
		wire->flags |= XRMA_WIRE_ENVELOPE_TAGGED;
	if (envelope.flags & XRMA_F_DATA)
		wire->flags |= XRMA_WIRE_ENVELOPE_DATA;
	if (envelope.kind == XRMA_MESSAGE_RENDEZVOUS)
		return sizeof(*wire) + xrma_envelope_fill_offer(op, wire, &envelope);
	return sizeof(*wire) +
	       xrma_envelope_fill_bytes(call, wire->bytes, XRMA_WIRE_BODY - sizeof(*wire));
}

/* Writes the body of a FETCHED, which returns the message's leases before they are recalled. */
size_t xrma_envelope_fill_fetched(struct xrma_call *call, void *body)
{
	struct xrma_op *op = xrma_op_of_call(call);
	struct xrma_imports *imports = &xrma_ep_link(op->ep)->imports;
	const struct xrma_op_extent *extent;
	struct xrma_wire_fetched *wire = body;
	struct xrma_fetch_report report;

	xrma_receive_fetch_report(op, &report);
	*wire = (struct xrma_wire_fetched) { .slots = cpu_to_le32(xrma_slots_take(op->ep)) };
	xrma_report_to_wire(&wire->taken, &report);

	xrma_imports_give_up(imports, report.region);
	for (extent = op->receive.extents; extent < op->end; extent++)
		if (extent->name.id != report.region)
			xrma_imports_give_up(imports, extent->name.id);
	return sizeof(*wire) + xrma_imports_fill_return(imports, wire->returns);
}
