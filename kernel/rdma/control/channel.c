// SPDX-License-Identifier: GPL-2.0
/*
 * The control channel: calls, replies and credits on a link's queue pair.
 *
 * What is to be sent waits as an object, and is written out only when there is a buffer and
 * a credit for it, so nothing here sleeps or allocates. Recalls and returns go first, and may
 * use buffers and credits that nothing else can. Each message that arrives is dealt with at
 * once or copied for a worker, so a recall is never stuck behind one.
 */
#include <linux/nospec.h>

#include "rdma/control/channel.h"
#include "rdma/control/codec.h"
#include "rdma/hw/workqueue.h"

/* Each kind of message leaves this many buffers and credits for the more urgent kinds. */
#define XRMA_RESERVE_CREDIT	0
#define XRMA_RESERVE_RECALL	2
#define XRMA_RESERVE_CALL	6

/* When this many credits are owed, they get a message of their own. */
#define XRMA_CREDIT_BATCH (XRMA_WIRE_MIN_CREDITS / 2)

static_assert(XRMA_REG_WRS >= XRMA_WIRE_LEASES);

static bool xrma_channel_can_send(struct xrma_channel *channel, unsigned int reserve)
{
	return XRMA_TX_BUFFERS - hweight_long(channel->tx_busy) > reserve &&
	       (!channel->ops || channel->credits > reserve);
}

static bool xrma_channel_can_grant(struct xrma_channel *channel)
{
	return xrma_sendq_reg_wrs(channel->sendq) + XRMA_WIRE_LEASES <= XRMA_REG_WRS;
}

static void __xrma_channel_send(struct xrma_channel *channel, struct list_head *sent);
static void xrma_channel_finish(struct list_head *sent);

static void xrma_channel_send_done(const struct xrma_send *send, int err)
{
	struct xrma_channel *channel = send->context;
	struct xrma_call *plain_call = send->hold;
	LIST_HEAD(sent);

	spin_lock(&channel->lock);
	__clear_bit(send->value, &channel->tx_busy);
	__xrma_channel_send(channel, &sent);
	spin_unlock(&channel->lock);
	xrma_channel_finish(&sent);
	if (plain_call)
		plain_call->done(plain_call, err, NULL, 0);
}

static void xrma_channel_post(struct xrma_channel *channel, unsigned int index, size_t len,
			      struct xrma_call *plain_call)
{
	struct xrma_send send = {
		.done = xrma_channel_send_done,
		.context = channel,
		.hold = plain_call,
		.value = index,
	};

	__set_bit(index, &channel->tx_busy);
	xrma_sendq_add_message(channel->sendq, xrma_buffer_for_device(&channel->tx, index, len),
			       &send);
}

/* Sends the next call to a plain peer. Returns false if there is none, or no buffer. */
static bool xrma_channel_send_plain(struct xrma_channel *channel)
{
	unsigned int index = ffz(channel->tx_busy);
	struct xrma_call *call;
	size_t len;

	if (list_empty(&channel->calls) || !xrma_channel_can_send(channel, 0))
		return false;
	call = list_first_entry(&channel->calls, struct xrma_call, list);
	list_del(&call->list);
	len = call->fill(call, xrma_buffer_for_cpu(&channel->tx, index));
	xrma_channel_post(channel, index, len, call);
	return true;
}

static size_t xrma_channel_fill_reply(struct xrma_channel *channel, struct xrma_wire_header *header)
{
	struct xrma_reply *reply = list_first_entry(&channel->ready_replies, typeof(*reply), list);
	size_t len = 0;

	list_del(&reply->list);
	header->tag = cpu_to_le16(reply - channel->replies);
	header->status = xrma_status_to_wire(reply->status);
	if (reply->body) {
		len = reply->body->fill(reply->body, header + 1);
		reply->body->release(reply->body);
	}
	memset(reply, 0, sizeof(*reply));
	return len;
}

static size_t xrma_channel_fill_call(struct xrma_channel *channel, struct xrma_wire_header *header)
{
	struct xrma_call *call = list_first_entry(&channel->calls, struct xrma_call, list);
	unsigned int tag = __ffs64(~channel->tags);

	list_del(&call->list);
	channel->tags |= BIT_ULL(tag);
	channel->sent[tag] = call;
	header->tag = cpu_to_le16(tag);
	header->ep = cpu_to_le32(call->ep);
	return call->fill ? call->fill(call, header + 1) : 0;
}

static size_t xrma_channel_fill_one_way(struct xrma_channel *channel,
					struct xrma_wire_header *header, struct list_head *sent)
{
	struct xrma_call *call = list_first_entry(&channel->calls, struct xrma_call, list);
	size_t len = call->fill(call, header + 1);

	header->ep = cpu_to_le32(call->ep);
	if (!call->unfinished)
		list_move_tail(&call->list, sent);
	return len;
}

/* Returns the type of the reply or the call that can be sent next, or 0. */
static u8 xrma_channel_next_ordinary(struct xrma_channel *channel)
{
	struct xrma_call *call;

	/* A call may rely on the replies that were queued before it. */
	if (!list_empty(&channel->ready_replies))
		return xrma_channel_can_grant(channel) ? XRMA_WIRE_REPLY : 0;
	call = list_first_entry_or_null(&channel->calls, struct xrma_call, list);
	if (!call || (call->type >= XRMA_WIRE_PING && channel->tags == U64_MAX) ||
	    (call->grants && !xrma_channel_can_grant(channel)))
		return 0;
	return call->type;
}

/* Returns the type of the most urgent message that can be sent now, or 0. */
static u8 xrma_channel_next(struct xrma_channel *channel)
{
	u8 type = 0;

	if (xrma_channel_can_send(channel, XRMA_RESERVE_RECALL))
		type = channel->ops->urgent_type(channel);
	if (!type && xrma_channel_can_send(channel, XRMA_RESERVE_CALL))
		type = xrma_channel_next_ordinary(channel);
	if (!type && channel->credits_owed >= XRMA_CREDIT_BATCH &&
	    xrma_channel_can_send(channel, XRMA_RESERVE_CREDIT))
		type = XRMA_WIRE_CREDIT;
	return type;
}

/* Sends the next message. Returns false if none can be sent. */
static bool xrma_channel_send_next(struct xrma_channel *channel, struct list_head *sent)
{
	unsigned int index = ffz(channel->tx_busy);
	u8 type = xrma_channel_next(channel);
	struct xrma_wire_header *header;
	size_t len = 0;

	if (!type)
		return false;
	header = xrma_buffer_for_cpu(&channel->tx, index);
	*header = (struct xrma_wire_header) {
		.version = XRMA_WIRE_VERSION,
		.type = type,
		.credits = cpu_to_le16(channel->credits_owed),
	};
	channel->credits_owed = 0;
	channel->credits--;

	if (type == XRMA_WIRE_RETURN || type == XRMA_WIRE_RECALL)
		len = channel->ops->fill_urgent(channel, type, header + 1);
	else if (type == XRMA_WIRE_REPLY)
		len = xrma_channel_fill_reply(channel, header);
	else if (type >= XRMA_WIRE_PING)
		len = xrma_channel_fill_call(channel, header);
	else if (type != XRMA_WIRE_CREDIT)
		len = xrma_channel_fill_one_way(channel, header, sent);
	xrma_channel_post(channel, index, sizeof(*header) + len, NULL);
	xrma_device_count(channel->sendq->qp->device, control_messages);
	return true;
}

/* Sends all that can be sent, and moves what needs no reply to @sent. */
static void __xrma_channel_send(struct xrma_channel *channel, struct list_head *sent)
{
	bool plain = !channel->ops, any = false, arm;

	lockdep_assert_held(&channel->lock);
	if (!channel->started || channel->stopped)
		return;
	while (plain ? xrma_channel_send_plain(channel) : xrma_channel_send_next(channel, sent))
		any = true;
	if (!any)
		return;

	/* A completion that only frees a buffer or room to register waits until that is short. */
	arm = plain || !xrma_channel_can_grant(channel) ||
	      hweight_long(channel->tx_busy) > XRMA_TX_BUFFERS / 2;
	xrma_sendq_commit(channel->sendq, arm);
}

static void xrma_channel_finish(struct list_head *sent)
{
	struct xrma_call *call, *next;

	list_for_each_entry_safe(call, next, sent, list)
		call->done(call, 0, NULL, 0);
}

/* Sends all that can be sent now. The caller holds no spinlock. */
void xrma_channel_send(struct xrma_channel *channel)
{
	LIST_HEAD(sent);

	spin_lock(&channel->lock);
	__xrma_channel_send(channel, &sent);
	spin_unlock(&channel->lock);
	xrma_channel_finish(&sent);
}

/* Has a worker send. The caller must be stopped before the teardown cancels that work. */
void xrma_channel_kick(struct xrma_channel *channel)
{
	queue_work(xrma_poll_wq, &channel->work);
}

static void xrma_channel_work(struct work_struct *work)
{
	xrma_channel_send(container_of(work, struct xrma_channel, work));
}

/* Sends @call as soon as it can be. It may be done before this returns. */
void xrma_channel_call(struct xrma_channel *channel, struct xrma_call *call)
{
	struct xrma_qp *qp = channel->sendq->qp;
	LIST_HEAD(sent);
	bool stopped;

	call->deadline = jiffies + xrma_setting_jiffies(resolve_timeout_ms) + xrma_reply_timeout();
	spin_lock(&channel->lock);
	stopped = channel->stopped;
	if (!stopped) {
		if (!channel->started)
			call->deadline += msecs_to_jiffies(qp->options->connect_timeout_ms);
		list_add_tail(&call->list, &channel->calls);
		__xrma_channel_send(channel, &sent);
	}
	spin_unlock(&channel->lock);
	xrma_channel_finish(&sent);
	if (stopped)
		call->done(call, xrma_qp_error(qp), NULL, 0);
}

/* Takes back a call that waits for the channel to start. Returns false if it is too late. */
bool xrma_channel_cancel(struct xrma_channel *channel, struct xrma_call *call)
{
	bool unsent;

	spin_lock(&channel->lock);
	unsent = !channel->started && !channel->stopped;
	if (unsent)
		list_del(&call->list);
	spin_unlock(&channel->lock);
	return unsent;
}

/* Replies to the peer's call @tag. The channel takes @body, which may be NULL. */
void xrma_channel_reply(struct xrma_channel *channel, u16 tag, int status,
			struct xrma_reply_body *body)
{
	struct xrma_reply *reply = &channel->replies[tag];
	LIST_HEAD(sent);

	spin_lock(&channel->lock);
	if (channel->stopped || WARN_ON_ONCE(!reply->owed)) {
		if (body)
			body->release(body);
	} else {
		reply->status = status;
		reply->body = body;
		list_add_tail(&reply->list, &channel->ready_replies);
		__xrma_channel_send(channel, &sent);
	}
	spin_unlock(&channel->lock);
	xrma_channel_finish(&sent);
}

static int xrma_channel_receive_reply(struct xrma_channel *channel, u16 tag, int status,
				      const void *body, size_t len)
{
	struct xrma_call *call;

	spin_lock(&channel->lock);
	call = channel->sent[tag];
	channel->sent[tag] = NULL;
	channel->tags &= ~BIT_ULL(tag);
	spin_unlock(&channel->lock);
	if (!call)
		return -EPROTO;
	call->done(call, status, body, len);
	return 0;
}

/* Returns false if the peer has used @tag again before it had the reply. */
static bool xrma_channel_claim_tag(struct xrma_channel *channel, u16 tag)
{
	bool free;

	spin_lock(&channel->lock);
	free = !channel->replies[tag].owed;
	channel->replies[tag].owed = true;
	spin_unlock(&channel->lock);
	return free;
}

static void xrma_channel_add_credits(struct xrma_channel *channel, u32 credits)
{
	spin_lock(&channel->lock);
	channel->credits = min_t(u32, channel->credits + credits, U16_MAX);
	spin_unlock(&channel->lock);
}

/* Takes one message from the peer. An error means that the peer has broken the protocol. */
int xrma_channel_receive(struct xrma_channel *channel, const void *data, size_t len)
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
	header.tag = cpu_to_le16(tag);
	xrma_channel_add_credits(channel, le16_to_cpu(header.credits));

	switch (header.type) {
	case XRMA_WIRE_CREDIT:
		return 0;
	case XRMA_WIRE_RECALL:
	case XRMA_WIRE_RETURN:
		return channel->ops->receive_urgent(channel, header.type, body, len);
	case XRMA_WIRE_REPLY:
		return xrma_channel_receive_reply(channel, tag,
						  xrma_status_from_wire(header.status), body, len);
	default:
		if (header.type < XRMA_WIRE_PING)
			return channel->ops->receive_one_way(channel, &header, body, len);
		if (!xrma_channel_claim_tag(channel, tag))
			return -EPROTO;
		return channel->ops->receive_call(channel, &header, body, len);
	}
}

/* A receive buffer has been posted again. This also sends what its message has made possible. */
void xrma_channel_reposted(struct xrma_channel *channel)
{
	LIST_HEAD(sent);

	spin_lock(&channel->lock);
	channel->credits_owed = min_t(u32, channel->credits_owed + 1, U16_MAX);
	__xrma_channel_send(channel, &sent);
	spin_unlock(&channel->lock);
	xrma_channel_finish(&sent);
}

/* Returns whether a call has passed its deadline. */
bool xrma_channel_overdue(struct xrma_channel *channel)
{
	struct xrma_call *call;
	bool overdue;
	size_t tag;

	spin_lock(&channel->lock);
	call = list_first_entry_or_null(&channel->calls, struct xrma_call, list);
	overdue = !channel->stopped && call && time_after(jiffies, call->deadline);
	for (tag = 0; tag < XRMA_WIRE_CALLS && !channel->stopped; tag++)
		if (channel->sent[tag] && time_after(jiffies, channel->sent[tag]->deadline))
			overdue = true;
	spin_unlock(&channel->lock);
	return overdue;
}

void xrma_channel_init(struct xrma_channel *channel, struct xrma_sendq *sendq,
		       const struct xrma_channel_ops *ops)
{
	channel->ops = ops;
	channel->sendq = sendq;
	INIT_WORK(&channel->work, xrma_channel_work);
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->calls);
	INIT_LIST_HEAD(&channel->ready_replies);
}

/* The queue pair can send, and the peer has begun with @credits receive buffers. */
void xrma_channel_start(struct xrma_channel *channel, u32 credits)
{
	spin_lock(&channel->lock);
	channel->credits = min_t(u32, channel->credits + credits, U16_MAX);
	channel->started = true;
	if (!channel->stopped)
		xrma_channel_kick(channel);
	spin_unlock(&channel->lock);
}

void xrma_channel_stop(struct xrma_channel *channel)
{
	spin_lock(&channel->lock);
	channel->stopped = true;
	spin_unlock(&channel->lock);
}

/* Drops the replies and fails the calls. The channel has stopped, so none is added meanwhile. */
void xrma_channel_abort(struct xrma_channel *channel)
{
	int err = xrma_qp_error(channel->sendq->qp);
	struct xrma_call *call, *next;
	struct xrma_reply *reply;
	size_t tag;

	spin_lock(&channel->lock);
	list_for_each_entry(reply, &channel->ready_replies, list)
		if (reply->body)
			reply->body->release(reply->body);
	spin_unlock(&channel->lock);

	for (tag = 0; tag < XRMA_WIRE_CALLS; tag++)
		if (channel->sent[tag])
			channel->sent[tag]->done(channel->sent[tag], err, NULL, 0);
	list_for_each_entry_safe(call, next, &channel->calls, list)
		call->done(call, err, NULL, 0);
}
