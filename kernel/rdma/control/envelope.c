// SPDX-License-Identifier: GPL-2.0
/*
 * Taking the messages of XRMA_WIRE_FEATURE_ENVELOPES from the peer. data/envelope.c sends them.
 *
 * The leases that they grant or return belong to the link, and so are dealt with even if their
 * endpoint has gone. All of this runs on the control channel.
 */
#include "core/match.h"
#include "core/send.h"
#include "rdma/control/codec.h"
#include "rdma/control/envelope.h"
#include "rdma/control/session.h"

static_assert(XRMA_WIRE_MAX_EAGER <= XRMA_MAX_MESSAGE_BYTES);
static_assert(XRMA_WIRE_PARTS == XRMA_MAX_IOVECS);
static_assert(sizeof(struct xrma_wire_part) == sizeof(struct xrma_offered_part));

/* Records the leases that follow the parts of an offer, which has @len bytes after its head. */
static int xrma_envelope_take_leases(struct xrma_link *link, struct xrma_ep *ep,
				     const struct xrma_wire_envelope *wire, size_t len)
{
	const struct xrma_wire_part *parts = (const void *)wire->bytes;
	const struct xrma_wire_lease *leases = (const void *)(parts + wire->nr_parts);

	if (wire->nr_leases > XRMA_WIRE_LEASES ||
	    len != wire->nr_parts * sizeof(*parts) + wire->nr_leases * sizeof(*leases))
		return -EPROTO;
	if (!wire->nr_leases)
		return 0;
	return xrma_imports_take_offer(&link->imports, parts, wire->nr_parts, leases,
				       wire->nr_leases, ep ? ep->peer_space : 0);
}

/* Fills in @envelope. Its size is that of all its bytes, of which the first *@len are at hand. */
static int xrma_envelope_parse(struct xrma_link *link, struct xrma_ep *ep,
			       const struct xrma_wire_envelope *wire, size_t *len,
			       struct xrma_envelope *envelope)
{
	int err;

	if (*len < sizeof(*wire) || wire->kind > XRMA_WIRE_OFFER || link->partial)
		return -EPROTO;
	*len -= sizeof(*wire);
	envelope->kind = wire->kind;
	envelope->strict_zcopy = wire->flags & XRMA_WIRE_ENVELOPE_ZCOPY;
	envelope->value = le64_to_cpu(wire->length);
	if (wire->flags & XRMA_WIRE_ENVELOPE_TAGGED) {
		envelope->flags |= XRMA_F_TAGGED;
		envelope->tag = le64_to_cpu(wire->tag);
	}
	if (wire->flags & XRMA_WIRE_ENVELOPE_DATA) {
		envelope->flags |= XRMA_F_DATA;
		envelope->data = le64_to_cpu(wire->data);
	}
	envelope->bytes = wire->bytes;

	if (wire->kind == XRMA_WIRE_OFFER) {
		err = xrma_envelope_take_leases(link, ep, wire, *len);
		*len = wire->nr_parts * sizeof(struct xrma_wire_part);
		envelope->size = *len;
		return err;
	}
	/* Only a POST is followed by fragments. */
	if (envelope->value < *len ||
	    envelope->value > (envelope->in_slot ? XRMA_WIRE_MAX_EAGER : *len))
		return -EPROTO;
	envelope->size = envelope->value;
	return 0;
}

/* Adds bytes to the message that is arriving. Those of one that has been dropped are ignored. */
static int xrma_envelope_fragment(struct xrma_link *link, const void *bytes, size_t len)
{
	struct xrma_message *message = link->partial;

	if (!message)
		return 0;
	if (len > message->envelope.size - message->filled)
		return -EPROTO;
	xrma_message_append(message, bytes, len);
	if (message->filled == message->envelope.size) {
		link->partial = NULL;
		xrma_match_arrive(message);
	}
	return 0;
}

/* The sender does not hear what becomes of this message, so an endpoint that loses it fails. */
static int xrma_envelope_post(struct xrma_link *link, struct xrma_ep *ep,
			      const struct xrma_wire_envelope *wire, size_t len)
{
	struct xrma_envelope envelope = { .in_slot = true };
	struct xrma_message *message;
	int err;

	err = xrma_envelope_parse(link, ep, wire, &len, &envelope);
	if (err || !ep)
		return err;
	xrma_send_add_slots(ep, le32_to_cpu(wire->slots));
	message = xrma_message_create(ep, &envelope, GFP_ATOMIC);
	if (message == ERR_PTR(-EPROTO))
		return -EPROTO;
	if (IS_ERR(message)) {
		xrma_ep_fail(ep, -ENOMEM);
		return 0;
	}
	link->partial = message;
	return xrma_envelope_fragment(link, wire->bytes, len);
}

static int xrma_envelope_deliver(struct xrma_link *link, struct xrma_ep *ep, u16 tag,
				 const struct xrma_wire_envelope *wire, size_t len)
{
	struct xrma_envelope envelope = { .window = XRMA_MATCH_MESSAGES };
	int err, status = -ECONNRESET;

	err = xrma_envelope_parse(link, ep, wire, &len, &envelope);
	if (err)
		return err;
	if (ep) {
		xrma_send_add_slots(ep, le32_to_cpu(wire->slots));
		/* Messages that come over a rail belong to its head. */
		status = xrma_match_deliver(xrma_rail_head(ep), &envelope, GFP_ATOMIC);
	}
	if (status == -EPROTO)
		return status;
	xrma_channel_reply(&link->channel, tag, status, NULL);
	return 0;
}

static int xrma_envelope_fetched(struct xrma_link *link, struct xrma_ep *ep,
				 const struct xrma_wire_fetched *wire, size_t len)
{
	struct xrma_fetch_report report;

	if (len < sizeof(*wire) || (len - sizeof(*wire)) % sizeof(*wire->returns))
		return -EPROTO;
	xrma_leases_returned(&link->leases, wire->returns,
			     (len - sizeof(*wire)) / sizeof(*wire->returns));
	if (!ep)
		return 0;
	xrma_report_from_wire(&report, &wire->taken);
	xrma_send_fetched(ep, &report);
	xrma_send_add_slots(ep, le32_to_cpu(wire->slots));
	return 0;
}

static int xrma_envelope_slots(struct xrma_ep *ep, const struct xrma_wire_slots *wire, size_t len)
{
	if (len != sizeof(*wire))
		return -EPROTO;
	if (ep)
		xrma_send_add_slots(ep, le32_to_cpu(wire->slots));
	return 0;
}

/* Returns whether the peer may send a message of @type to @ep. */
static bool xrma_envelope_is_allowed(struct xrma_ep *ep, u8 type)
{
	if (!READ_ONCE(ep->connected) && !READ_ONCE(xrma_session(ep)->peer_authenticated))
		return false;
	if (type == XRMA_WIRE_DELIVER)
		return true;
	/* A listener's first message can overtake the reply that says whether there are slots. */
	return (READ_ONCE(ep->has_slots) || !READ_ONCE(xrma_session(ep)->peer_id)) &&
	       xrma_rail_head(ep) == ep;
}

/* Takes a POST, a FRAGMENT, a FETCHED, a SLOTS or a DELIVER. An error ends the link. */
int xrma_envelope_receive(struct xrma_link *link, const struct xrma_wire_header *header,
			  const void *body, size_t len)
{
	struct xrma_ep *ep;
	int err;

	if (!xrma_link_has(link, XRMA_WIRE_FEATURE_ENVELOPES) || !READ_ONCE(link->used))
		return -EPROTO;
	if (header->type == XRMA_WIRE_FRAGMENT)
		return xrma_envelope_fragment(link, body, len);

	ep = xrma_session_find(link, le32_to_cpu(header->ep));
	if (ep && !xrma_envelope_is_allowed(ep, header->type))
		err = -EPROTO;
	else if (header->type == XRMA_WIRE_POST)
		err = xrma_envelope_post(link, ep, body, len);
	else if (header->type == XRMA_WIRE_DELIVER)
		err = xrma_envelope_deliver(link, ep, le16_to_cpu(header->tag), body, len);
	else if (header->type == XRMA_WIRE_FETCHED)
		err = xrma_envelope_fetched(link, ep, body, len);
	else
		err = xrma_envelope_slots(ep, body, len);
	if (ep)
		xrma_ep_put(ep);
	return err;
}

/* The link has been torn down, so the rest of a message that was arriving will never come. */
void xrma_envelope_abort(struct xrma_link *link)
{
	if (link->partial)
		xrma_message_free(link->partial);
}
