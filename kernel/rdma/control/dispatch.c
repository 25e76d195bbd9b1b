// SPDX-License-Identifier: GPL-2.0
/*
 * Which part of a link each control message belongs to. A new type of message is added here.
 * All of this runs on the control channel, so it neither faults nor waits for memory.
 */
#include "rdma/control/dispatch.h"
#include "rdma/control/envelope.h"
#include "rdma/control/handshake.h"
#include "rdma/control/session.h"

static struct xrma_link *xrma_channel_link(struct xrma_channel *channel)
{
	return container_of(channel, struct xrma_link, channel);
}

static u8 xrma_dispatch_urgent_type(struct xrma_channel *channel)
{
	struct xrma_link *link = xrma_channel_link(channel);

	if (xrma_imports_owe_return(&link->imports))
		return XRMA_WIRE_RETURN;
	if (xrma_leases_owe_recall(&link->leases))
		return XRMA_WIRE_RECALL;
	return 0;
}

static size_t xrma_dispatch_fill_urgent(struct xrma_channel *channel, u8 type, void *body)
{
	struct xrma_link *link = xrma_channel_link(channel);

	if (type == XRMA_WIRE_RETURN)
		return xrma_imports_fill_return(&link->imports, body);
	return xrma_leases_fill_recall(&link->leases, body);
}

static int xrma_dispatch_urgent(struct xrma_channel *channel, u8 type, const void *body, size_t len)
{
	struct xrma_link *link = xrma_channel_link(channel);
	size_t nr = len / sizeof(struct xrma_wire_recall);

	if (len % sizeof(struct xrma_wire_recall))
		return -EPROTO;
	if (type == XRMA_WIRE_RETURN) {
		xrma_leases_returned(&link->leases, body, nr);
		return 0;
	}
	xrma_imports_recall(&link->imports, body, nr);
	xrma_channel_send(channel);
	/* The thread that is to post or poll for a lease's last users may have lost the CPU. */
	if (atomic_read(&link->sendq.urgent))
		xrma_sendq_commit(&link->sendq, true);
	return 0;
}

static int xrma_dispatch_one_way(struct xrma_channel *channel,
				 const struct xrma_wire_header *header, const void *body,
				 size_t len)
{
	if (header->type < XRMA_WIRE_POST || header->type > XRMA_WIRE_SLOTS)
		return -EPROTO;
	return xrma_envelope_receive(xrma_channel_link(channel), header, body, len);
}

/* A call that is being received */
struct xrma_incoming_call {
	struct xrma_link *link;
	const struct xrma_wire_header *header;
	const void *body;
	size_t len;
};

/* Replies with @status, unless that says that the peer has broken the protocol. */
static int xrma_dispatch_reply(const struct xrma_incoming_call *call, int status)
{
	if (status == -EPROTO)
		return status;
	xrma_channel_reply(&call->link->channel, le16_to_cpu(call->header->tag), status, NULL);
	return 0;
}

/* Leaves the reply to a worker: to @serve, or if that is NULL to one that may fault. */
static int xrma_dispatch_defer(const struct xrma_incoming_call *call, struct xrma_ep *ep,
			       work_func_t serve)
{
	int err;

	if (ep && READ_ONCE(ep->error))
		err = -ECONNRESET;
	else if (serve)
		err = xrma_request_queue_work(call->link, ep, call->header, call->body, call->len,
					      serve);
	else
		err = xrma_request_queue_access(call->link, ep, call->header, call->body,
						call->len);
	return err ? xrma_dispatch_reply(call, err) : 0;
}

/* Messages that come over a rail belong to its head. */
static int xrma_dispatch_message(const struct xrma_incoming_call *call, struct xrma_ep *ep)
{
	const struct xrma_link_transport *transport =
		container_of(ep->transport, struct xrma_link_transport, core);
	struct xrma_ep *head = xrma_rail_head(ep);
	int status = transport->receive(head, call->header->type, call->body, call->len);

	return xrma_dispatch_reply(call, status);
}

static int xrma_dispatch_to_ep(const struct xrma_incoming_call *call, struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);
	u8 type = call->header->type;

	if (type == XRMA_WIRE_CLOSE) {
		xrma_session_closed_by_peer(ep);
		return xrma_dispatch_reply(call, 0);
	}
	if (type == XRMA_WIRE_READY)
		return xrma_dispatch_reply(call,
					   xrma_handshake_receive_ready(ep, call->body, call->len));
	if (!READ_ONCE(session->peer_authenticated) && !READ_ONCE(ep->connected))
		return -EPROTO;

	switch (type) {
	case XRMA_WIRE_WINDOW:
	case XRMA_WIRE_MESSAGE:
	case XRMA_WIRE_TAKEN:
		return xrma_dispatch_message(call, ep);
	case XRMA_WIRE_RAIL:
		if (!xrma_link_has(call->link, XRMA_WIRE_FEATURE_PATHS) &&
		    ++session->rail.nr_requests >= XRMA_MAX_RAILS)
			return -EPROTO;
		return xrma_dispatch_defer(call, ep, xrma_rail_serve);
	default:
		/* The rest are resolves, reads, writes and atomics. */
		return xrma_dispatch_defer(call, ep, NULL);
	}
}

static int xrma_dispatch_call(struct xrma_channel *channel, const struct xrma_wire_header *header,
			      const void *body, size_t len)
{
	struct xrma_incoming_call call = { xrma_channel_link(channel), header, body, len };
	struct xrma_ep *ep;
	int err;

	if (header->type == XRMA_WIRE_DELIVER &&
	    xrma_link_has(call.link, XRMA_WIRE_FEATURE_ENVELOPES))
		return xrma_envelope_receive(call.link, header, body, len);
	if (header->type > XRMA_WIRE_RAIL)
		return xrma_dispatch_reply(&call, -EOPNOTSUPP);
	if (header->type == XRMA_WIRE_PING)
		return xrma_dispatch_reply(&call, 0);
	if (header->type == XRMA_WIRE_CONNECT)
		return xrma_dispatch_defer(&call, NULL, xrma_handshake_serve_connect);

	ep = xrma_session_find(call.link, le32_to_cpu(header->ep));
	if (!ep)
		return xrma_dispatch_reply(&call, -ECONNRESET);
	err = xrma_dispatch_to_ep(&call, ep);
	xrma_ep_put(ep);
	return err;
}

const struct xrma_channel_ops xrma_dispatch_ops = {
	.urgent_type = xrma_dispatch_urgent_type,
	.fill_urgent = xrma_dispatch_fill_urgent,
	.receive_urgent = xrma_dispatch_urgent,
	.receive_one_way = xrma_dispatch_one_way,
	.receive_call = xrma_dispatch_call,
};

/* Takes one control message, and posts its buffer again at once, so that none is ever short. */
int xrma_dispatch(struct xrma_recvq *recvq, unsigned int index, const void *data, size_t len)
{
	struct xrma_link *link = container_of(recvq, struct xrma_link, recvq);
	int err;

	err = xrma_channel_receive(&link->channel, data, len);
	if (err)
		return err;
	if (xrma_recvq_post(recvq, index))
		return -ECONNRESET;
	xrma_channel_reposted(&link->channel);
	return 0;
}
