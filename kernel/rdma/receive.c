// SPDX-License-Identifier: GPL-2.0
/*
 * The control channel's receiving side. Every message is dealt with at once, or
 * copied out for a worker, so a recall is never stuck behind one and buffers are
 * never short. A message that breaks the protocol ends the link.
 */
#include <linux/nospec.h>

#include "link.h"

#define XRMA_RECEIVE_BUDGET 64

int xrma_receive_post(struct xrma_link *link, unsigned int index)
{
	struct xrma_buffer *buffer = &link->channel.rx[index];
	struct ib_sge sge = { buffer->dma, link->channel.size, link->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	ib_dma_sync_single_for_device(link->device->ib, sge.addr, sge.length, DMA_FROM_DEVICE);
	return xrma_verb(ib_post_recv(link->qp, &wr, NULL));
}

static int xrma_receive_recalls(struct xrma_link *link, u8 type,
				const struct xrma_wire_recall *recalls, size_t len)
{
	size_t i;

	if (len % sizeof(*recalls))
		return -EPROTO;
	spin_lock(&link->lock);
	for (i = 0; i < len / sizeof(*recalls); i++) {
		if (type == XRMA_WIRE_RECALL)
			xrma_import_recalled(link, &recalls[i]);
		else
			xrma_lease_returned(link, &recalls[i]);
	}
	xrma_channel_send(link);
	/* Whoever is polling for the lease's last users may have been preempted. */
	if (link->sendq.wrs)
		__xrma_sendq_arm(link);
	spin_unlock(&link->lock);
	return 0;
}

static int xrma_receive_reply(struct xrma_link *link, u16 tag, int status, const void *body,
			      size_t len)
{
	struct xrma_call *call;

	spin_lock(&link->lock);
	call = link->channel.sent[tag];
	link->channel.sent[tag] = NULL;
	link->channel.tags &= ~BIT_ULL(tag);
	spin_unlock(&link->lock);
	if (!call)
		return -EPROTO;
	call->done(call, status, body, len);
	return 0;
}

/* Returns the status to reply with, or -EINPROGRESS if a worker will. */
static int xrma_receive_for_ep(struct xrma_link *link, struct xrma_ep *ep, u8 type, u16 tag,
			       const void *body, size_t len)
{
	struct xrma_ep *head;
	int status;

	if (type == XRMA_WIRE_CLOSE) {
		WRITE_ONCE(ep->session.closing, true);
		xrma_ep_fail(ep, READ_ONCE(ep->connected) || ep->session.out_of_band ?
				 -ECONNRESET : -ECONNABORTED);
		return 0;
	}
	if (type == XRMA_WIRE_READY)
		return xrma_session_ready(ep, body, len);
	if (!READ_ONCE(ep->session.trusted) && !READ_ONCE(ep->connected))
		return -EPROTO;
	if (type == XRMA_WIRE_RAIL && ++ep->session.rail_calls >= XRMA_MAX_RAILS)
		return -EPROTO;
	if (type >= XRMA_WIRE_RESOLVE)
		return READ_ONCE(ep->error) ? -ECONNRESET :
		       xrma_serve_start(link, ep, type, tag, body, len);
	head = xrma_rail_head(ep);
	if (!head)
		return -ECONNRESET;
	status = xrma_post_receive(head, type, body, len);
	xrma_ep_put(head);
	return status;
}

static int xrma_receive_call(struct xrma_link *link, const struct xrma_wire_header *header,
			     u16 tag, const void *body, size_t len)
{
	struct xrma_ep *ep;
	int status = 0;
	bool owed;

	spin_lock(&link->lock);
	owed = link->channel.answers[tag].owed;
	link->channel.answers[tag].owed = true;
	spin_unlock(&link->lock);
	if (owed)
		return -EPROTO;

	if (header->type > XRMA_WIRE_RAIL) {
		status = -EOPNOTSUPP;
	} else if (header->type == XRMA_WIRE_CONNECT) {
		status = xrma_serve_start(link, NULL, header->type, tag, body, len);
	} else if (header->type != XRMA_WIRE_PING) {
		ep = xrma_session_find(link, le32_to_cpu(header->ep));
		status = ep ? xrma_receive_for_ep(link, ep, header->type, tag, body, len) :
			      -ECONNRESET;
		if (ep)
			xrma_ep_put(ep);
	}
	if (status == -EPROTO)
		return status;
	if (status != -EINPROGRESS)
		xrma_channel_reply(link, tag, status, NULL);
	return 0;
}

static int xrma_receive_message(struct xrma_link *link, const void *data, size_t len)
{
	const void *body = data + sizeof(struct xrma_wire_header);
	struct xrma_wire_header header;
	u16 tag;

	if (len < sizeof(header))
		return -EPROTO;
	memcpy(&header, data, sizeof(header));
	len -= sizeof(header);
	tag = le16_to_cpu(header.tag);
	if (header.version != XRMA_WIRE_VERSION || tag >= XRMA_WIRE_CALLS)
		return -EPROTO;
	tag = array_index_nospec(tag, XRMA_WIRE_CALLS);

	spin_lock(&link->lock);
	link->channel.credits = min_t(u32, link->channel.credits + le16_to_cpu(header.credits),
				      U16_MAX);
	spin_unlock(&link->lock);

	switch (header.type) {
	case XRMA_WIRE_CREDIT:
		return 0;
	case XRMA_WIRE_RECALL:
	case XRMA_WIRE_RETURN:
		return xrma_receive_recalls(link, header.type, body, len);
	case XRMA_WIRE_REPLY:
		return xrma_receive_reply(link, tag, xrma_status_from_wire(header.status), body,
					  len);
	default:
		if (header.type < XRMA_WIRE_PING)
			return -EPROTO;
		return xrma_receive_call(link, &header, tag, body, len);
	}
}

static int xrma_receive_one(struct xrma_link *link, const struct ib_wc *wc)
{
	struct xrma_channel *channel = &link->channel;
	struct xrma_buffer *buffer;
	int err;

	if (wc->status != IB_WC_SUCCESS)
		return wc->status == IB_WC_LOC_LEN_ERR ? -EMSGSIZE : -ECONNRESET;
	/* A write with immediate data takes a buffer too, and leaves old bytes in it. */
	if (wc->opcode != IB_WC_RECV || wc->wc_flags & IB_WC_WITH_INVALIDATE ||
	    wc->byte_len > channel->size)
		return -EPROTO;
	buffer = &channel->rx[wc->wr_id];
	ib_dma_sync_single_for_cpu(link->device->ib, buffer->dma, channel->size, DMA_FROM_DEVICE);
	WRITE_ONCE(link->heard, jiffies);
	if (link->plain)
		return xrma_plain_receive(link, buffer->data, wc->byte_len);

	err = xrma_receive_message(link, buffer->data, wc->byte_len);
	if (err || xrma_receive_post(link, wc->wr_id))
		return err ?: -ECONNRESET;
	spin_lock(&link->lock);
	channel->owed = min_t(u32, channel->owed + 1, U16_MAX);
	xrma_channel_send(link);
	spin_unlock(&link->lock);
	return 0;
}

/* Returns whether there may be more. */
bool xrma_receive_some(struct xrma_link *link)
{
	struct ib_wc wc;
	int i, err;

	for (i = 0; i < XRMA_RECEIVE_BUDGET; i++) {
		if (link->channel.deaf || ib_poll_cq(link->recv_cq, 1, &wc) <= 0)
			return false;
		err = xrma_receive_one(link, &wc);
		if (err) {
			/* The send queue may know better why all is being flushed. */
			xrma_sendq_poll(link);
			xrma_link_fail(link, err);
			link->channel.deaf = true;
		}
	}
	return true;
}

void xrma_receive_work(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, recv_work);
	bool more;

	if (READ_ONCE(link->stopped))
		return;
	more = xrma_receive_some(link);
	if (!more && !link->channel.deaf) {
		/* siw's report of missed events can overlook one. Its poll takes a lock. */
		ib_req_notify_cq(link->recv_cq, IB_CQ_NEXT_COMP);
		more = xrma_receive_some(link);
	}
	if (more)
		queue_work(link->plain ? xrma_wq : xrma_poll_wq, work);
}
