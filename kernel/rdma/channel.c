// SPDX-License-Identifier: GPL-2.0
/*
 * The control channel's sending side.
 *
 * What is to be sent waits as an object, and is written out only when there is a
 * buffer and a credit for it, so nothing here sleeps or allocates. Recalls and
 * returns go first, and may use buffers and credits that nothing else can.
 */
#include "link.h"

enum xrma_urgency { XRMA_FOR_CREDITS, XRMA_FOR_RECALLS, XRMA_FOR_CALLS };

/* Buffers and credits that each class must leave for the more urgent ones */
static const u8 xrma_reserve[] = { 0, 2, 6 };

#define XRMA_CREDIT_BATCH (XRMA_WIRE_MIN_CREDITS / 2)

static bool xrma_channel_can_send(struct xrma_link *link, enum xrma_urgency urgency)
{
	struct xrma_channel *channel = &link->channel;

	return XRMA_TX_BUFFERS - hweight_long(channel->tx_busy) > xrma_reserve[urgency] &&
	       (link->plain || channel->credits > xrma_reserve[urgency]);
}

static struct xrma_buffer *xrma_channel_buffer(struct xrma_link *link)
{
	struct xrma_buffer *buffer = &link->channel.tx[ffz(link->channel.tx_busy)];

	xrma_sendq_make_room(link, XRMA_WIRE_LEASES + 1, 0);
	ib_dma_sync_single_for_cpu(link->device->ib, buffer->dma, link->channel.size,
				   DMA_TO_DEVICE);
	return buffer;
}

static struct xrma_piece *xrma_channel_post(struct xrma_link *link, struct xrma_buffer *buffer,
					    size_t len)
{
	struct ib_send_wr *wr = &xrma_sendq_wr(link, IB_WR_SEND, !!len)->wr;
	struct xrma_piece *piece = xrma_sendq_piece(link);
	unsigned int index = buffer - link->channel.tx;

	ib_dma_sync_single_for_device(link->device->ib, buffer->dma, link->channel.size,
				      DMA_TO_DEVICE);
	wr->sg_list[0] = (struct ib_sge) { buffer->dma, len, link->pd->local_dma_lkey };
	__set_bit(index, &link->channel.tx_busy);
	piece->buffer = index + 1;
	return piece;
}

static size_t xrma_channel_fill_reply(struct xrma_link *link, struct xrma_wire_header *header)
{
	struct xrma_channel *channel = &link->channel;
	struct xrma_reply *reply = list_first_entry(&channel->replies, struct xrma_reply, list);
	struct xrma_serve *serve = reply->serve;
	size_t len = reply->len;

	list_del(&reply->list);
	header->type = XRMA_WIRE_REPLY;
	header->tag = cpu_to_le16(reply - channel->answers);
	header->status = xrma_status_to_wire(reply->status);
	if (!serve) {
		memcpy(header + 1, &reply->intro, len);
	} else if (serve->type == XRMA_WIRE_RESOLVE) {
		len = xrma_lease_grant(serve, header + 1);
	} else {
		len = serve->len;
		memcpy(header + 1, serve->body, len);
	}
	if (serve)
		xrma_serve_free(serve);
	memset(reply, 0, sizeof(*reply));
	return len;
}

static size_t xrma_channel_fill_call(struct xrma_link *link, struct xrma_wire_header *header)
{
	struct xrma_channel *channel = &link->channel;
	struct xrma_call *call = list_first_entry(&channel->calls, struct xrma_call, list);
	unsigned int tag = __ffs64(~channel->tags);

	list_del(&call->list);
	channel->tags |= BIT_ULL(tag);
	channel->sent[tag] = call;
	header->type = call->type;
	header->tag = cpu_to_le16(tag);
	header->ep = cpu_to_le32(call->ep);
	return call->fill ? call->fill(call, header + 1) : 0;
}

/* The type of the message to send next, XRMA_WIRE_PING for any call, or 0 */
static u8 xrma_channel_next(struct xrma_link *link)
{
	struct xrma_channel *channel = &link->channel;

	if (xrma_channel_can_send(link, XRMA_FOR_RECALLS)) {
		if (!list_empty(&link->to_return))
			return XRMA_WIRE_RETURN;
		if (!list_empty(&link->to_recall))
			return XRMA_WIRE_RECALL;
	}
	if (xrma_channel_can_send(link, XRMA_FOR_CALLS)) {
		/* A call may rely on the replies that were queued before it. */
		if (list_empty(&channel->replies)) {
			if (!list_empty(&channel->calls) && ~channel->tags)
				return XRMA_WIRE_PING;
		} else if (link->sendq.reg_wrs + XRMA_WIRE_LEASES <= XRMA_REG_WRS) {
			return XRMA_WIRE_REPLY;
		}
	}
	if (channel->owed >= XRMA_CREDIT_BATCH && xrma_channel_can_send(link, XRMA_FOR_CREDITS))
		return XRMA_WIRE_CREDIT;
	return 0;
}

static void xrma_channel_send_one(struct xrma_link *link, u8 type)
{
	struct xrma_buffer *buffer = xrma_channel_buffer(link);
	struct xrma_wire_header *header = buffer->data;
	struct xrma_channel *channel = &link->channel;
	u32 reg_wrs = link->sendq.reg_wrs;
	size_t len = 0;

	*header = (struct xrma_wire_header) {
		.version = XRMA_WIRE_VERSION,
		.type = type,
		.credits = cpu_to_le16(channel->owed),
	};
	channel->owed = 0;
	channel->credits--;
	if (type == XRMA_WIRE_RETURN)
		len = xrma_import_fill_return(link, (void *)(header + 1));
	else if (type == XRMA_WIRE_RECALL)
		len = xrma_lease_fill_recall(link, (void *)(header + 1));
	else if (type == XRMA_WIRE_REPLY)
		len = xrma_channel_fill_reply(link, header);
	else if (type == XRMA_WIRE_PING)
		len = xrma_channel_fill_call(link, header);
	xrma_channel_post(link, buffer, sizeof(*header) + len)->reg_wrs =
		link->sendq.reg_wrs - reg_wrs;
	xrma_device_count(link->device, control_messages);
}

/* A plain peer gets an operation's bytes alone, and does not reply. */
static void xrma_channel_send_plain(struct xrma_link *link)
{
	struct xrma_op *op = list_first_entry(&link->channel.calls, struct xrma_op, call.list);
	struct xrma_buffer *buffer = xrma_channel_buffer(link);

	list_del(&op->call.list);
	if (op->only.length)
		memcpy(buffer->data, op->buf, op->only.length);
	xrma_channel_post(link, buffer, op->only.length)->op = op;
}

/* Sends all that can be sent now. */
void xrma_channel_send(struct xrma_link *link)
{
	struct xrma_channel *channel = &link->channel;
	u32 tail = link->sendq.tail;
	u8 type;

	lockdep_assert_held(&link->lock);
	if (!link->up || link->stopped)
		return;
	if (link->plain)
		while (!list_empty(&channel->calls) &&
		       xrma_channel_can_send(link, XRMA_FOR_CREDITS))
			xrma_channel_send_plain(link);
	else
		while ((type = xrma_channel_next(link)))
			xrma_channel_send_one(link, type);
	if (tail == link->sendq.tail)
		return;
	xrma_sendq_post(link);

	/* These completions only free buffers, and can wait until those are short. */
	if (link->plain || link->sendq.reg_wrs ||
	    hweight_long(channel->tx_busy) > XRMA_TX_BUFFERS / 2)
		__xrma_sendq_arm(link);
}

/* The caller has checked that the link has not stopped, and will have it sent. */
void xrma_channel_queue(struct xrma_link *link, struct xrma_call *call)
{
	lockdep_assert_held(&link->lock);
	call->deadline = jiffies + xrma_setting_jiffies(resolve_timeout_ms) + xrma_link_patience() +
			 (link->up ? 0 : msecs_to_jiffies(link->options.connect_timeout_ms));
	list_add_tail(&call->list, &link->channel.calls);
}

bool xrma_channel_overdue(struct xrma_link *link)
{
	struct xrma_channel *channel = &link->channel;
	struct xrma_call *call = list_first_entry_or_null(&channel->calls, struct xrma_call, list);
	bool overdue = call && time_after(jiffies, call->deadline);
	size_t tag;

	lockdep_assert_held(&link->lock);
	for (tag = 0; tag < XRMA_WIRE_CALLS; tag++)
		overdue |= channel->sent[tag] && time_after(jiffies, channel->sent[tag]->deadline);
	return overdue;
}

void xrma_channel_call(struct xrma_link *link, struct xrma_call *call)
{
	bool stopped;

	spin_lock(&link->lock);
	stopped = link->stopped;
	if (!stopped) {
		xrma_channel_queue(link, call);
		xrma_channel_send(link);
	}
	spin_unlock(&link->lock);
	if (stopped)
		call->done(call, link->error, NULL, 0);
}

/* Takes @serve, which has the body, unless that is NULL. */
void xrma_channel_answer(struct xrma_link *link, u16 tag, int status, struct xrma_serve *serve)
{
	struct xrma_reply *reply = &link->channel.answers[tag];

	lockdep_assert_held(&link->lock);
	if (link->stopped) {
		if (serve)
			xrma_serve_free(serve);
		return;
	}
	reply->status = status;
	reply->serve = serve;
	list_add_tail(&reply->list, &link->channel.replies);
	xrma_channel_send(link);
}

void xrma_channel_reply(struct xrma_link *link, u16 tag, int status,
			const struct xrma_wire_intro *intro)
{
	struct xrma_reply *reply = &link->channel.answers[tag];

	spin_lock(&link->lock);
	if (intro) {
		reply->intro = *intro;
		reply->len = sizeof(*intro);
	}
	xrma_channel_answer(link, tag, status, NULL);
	spin_unlock(&link->lock);
}

bool xrma_channel_has_slow_room(const struct xrma_ep *ep)
{
	return ep->session.link->channel.slow_calls < XRMA_LINK_SLOW_CALLS &&
	       ep->session.slow_calls < XRMA_EP_SLOW_CALLS;
}

/*
 * Takes a place for a call that may block at the peer, or parks @op. These are
 * capped so that one stuck process leaves tags for the link's other endpoints.
 */
int xrma_channel_slow_begin(struct xrma_op *op)
{
	struct xrma_link *link = op->via->session.link;

	lockdep_assert_held(&link->lock);
	if (link->stopped)
		return link->error;
	if (!xrma_channel_has_slow_room(op->via))
		return xrma_op_park(op, &link->channel.waiting, &link->lock);
	link->channel.slow_calls++;
	op->via->session.slow_calls++;
	return 0;
}

/* The caller holds no lock. */
void xrma_channel_slow_end(struct xrma_ep *ep)
{
	struct xrma_link *link = ep->session.link;
	struct xrma_runner runner = {};
	struct xrma_op *op, *next;

	xrma_runner_lock(&runner, link);
	link->channel.slow_calls--;
	ep->session.slow_calls--;
	/* One that is woken may turn out not to need the place. */
	do {
		xrma_runner_lock(&runner, link);
		next = NULL;
		list_for_each_entry(op, &link->channel.waiting, wait) {
			if (xrma_channel_has_slow_room(op->via)) {
				next = xrma_op_unpark(op);
				break;
			}
		}
		if (next)
			xrma_op_run(next, &runner);
	} while (next);
	xrma_runner_flush(&runner);
}

/* The link has stopped, so nothing is added meanwhile. */
void xrma_channel_abort(struct xrma_link *link)
{
	struct xrma_channel *channel = &link->channel;
	struct xrma_call *call, *next;
	struct xrma_reply *reply;
	size_t tag;

	spin_lock(&link->lock);
	list_for_each_entry(reply, &channel->replies, list)
		if (reply->serve)
			xrma_serve_free(reply->serve);
	spin_unlock(&link->lock);

	for (tag = 0; tag < XRMA_WIRE_CALLS; tag++)
		if (channel->sent[tag])
			channel->sent[tag]->done(channel->sent[tag], link->error, NULL, 0);
	list_for_each_entry_safe(call, next, &channel->calls, list)
		call->done(call, link->error, NULL, 0);
}
