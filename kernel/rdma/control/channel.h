/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CHANNEL_H
#define XRMA_CHANNEL_H

#include "rdma/control/wire.h"
#include "rdma/hw/recvq.h"
#include "rdma/hw/sendq.h"

#define XRMA_RX_BUFFERS	64
#define XRMA_TX_BUFFERS	XRMA_CONTROL_SENDS

struct xrma_channel;

/**
 * struct xrma_call - a message to the peer, which replies to it if the type is that of a call
 * @list: links it into the channel until it is sent
 * @type: its &enum xrma_wire_type
 * @grants: @fill may add up to XRMA_WIRE_LEASES registrations to the send queue
 * @unfinished: @fill has set this, as it has a further message to write, which is sent next
 * @ep: the peer's id of the endpoint that it concerns
 * @deadline: a peer that has not replied by then loses its link
 * @fill: optional; writes the body and returns its length, under the channel's lock
 * @done: called once, without locks, with the reply or the link's error; if there is no reply,
 *	when the message has been posted. It holds up the channel, so it neither faults nor
 *	waits for memory.
 */
struct xrma_call {
	struct list_head list;
	u8 type;
	bool grants;
	bool unfinished;
	u32 ep;
	unsigned long deadline;
	size_t (*fill)(struct xrma_call *call, void *body);
	void (*done)(struct xrma_call *call, int status, const void *body, size_t len);
};

/**
 * struct xrma_reply_body - what a reply carries; both functions run under the channel's lock
 * @fill: writes the body and returns its length. It may add up to XRMA_WIRE_LEASES
 *	registrations to the send queue, which then precede the reply.
 * @release: called once, when the reply has been sent or never will be
 */
struct xrma_reply_body {
	size_t (*fill)(struct xrma_reply_body *reply, void *body);
	void (*release)(struct xrma_reply_body *reply);
};

/**
 * struct xrma_reply - the state of one of the peer's tags
 * @list: links it into the channel once the reply is ready, until it is sent
 * @owed: the peer has made a call with this tag, and has not been sent the reply
 * @status: 0 or the error to reply with
 * @body: what to send with it, or NULL
 */
struct xrma_reply {
	struct list_head list;
	bool owed;
	int status;
	struct xrma_reply_body *body;
};

/**
 * struct xrma_channel_ops - what the channel asks of the link above it
 * @urgent_type: returns XRMA_WIRE_RETURN or XRMA_WIRE_RECALL if one is due, and otherwise 0
 * @fill_urgent: writes the body of that message and returns its length. That is 0 if the
 *	lease to recall has come back meanwhile, and the empty message does no harm.
 * @receive_urgent: takes a return or a recall from the peer
 * @receive_one_way: takes another message from the peer that is not answered
 * @receive_call: takes a call from the peer, and sees to it that xrma_channel_reply() follows
 *
 * The first two run under the channel's lock. An error from the others ends the link.
 */
struct xrma_channel_ops {
	u8 (*urgent_type)(struct xrma_channel *channel);
	size_t (*fill_urgent)(struct xrma_channel *channel, u8 type, void *body);
	int (*receive_urgent)(struct xrma_channel *channel, u8 type, const void *body, size_t len);
	int (*receive_one_way)(struct xrma_channel *channel, const struct xrma_wire_header *header,
			       const void *body, size_t len);
	int (*receive_call)(struct xrma_channel *channel, const struct xrma_wire_header *header,
			    const void *body, size_t len);
};

/**
 * struct xrma_channel - the control messages of a link
 * @ops: the link above it, or NULL if the peer is plain. Such a peer is sent the bodies of
 *	calls alone, needs no credits, and does not reply.
 * @sendq: where messages are sent
 * @tx: the buffers that they are sent from
 * @work: sends for a caller that cannot take @lock
 * @lock: protects the fields below
 * @started: the queue pair can send
 * @stopped: the link has failed, and nothing more is queued or sent
 * @tx_busy: has a bit for each of @tx that the device is reading
 * @credits: the messages that the peer has buffers for
 * @credits_owed: the buffers that have been posted again since the peer was last told
 * @calls: the calls that wait to be sent, oldest first
 * @tags: has a bit for each entry of @sent that is in use
 * @sent: the calls that wait for their replies, by tag
 * @ready_replies: the replies that wait to be sent, oldest first
 * @replies: the peer's calls, by tag
 */
struct xrma_channel {
	const struct xrma_channel_ops *ops;
	struct xrma_sendq *sendq;
	struct xrma_buffers tx;
	struct work_struct work;

	spinlock_t lock;
	bool started;
	bool stopped;
	unsigned long tx_busy;
	u32 credits;
	u32 credits_owed;
	struct list_head calls;
	u64 tags;
	struct xrma_call *sent[XRMA_WIRE_CALLS];
	struct list_head ready_replies;
	struct xrma_reply replies[XRMA_WIRE_CALLS];
};

void xrma_channel_init(struct xrma_channel *channel, struct xrma_sendq *sendq,
		       const struct xrma_channel_ops *ops);
void xrma_channel_start(struct xrma_channel *channel, u32 credits);
void xrma_channel_stop(struct xrma_channel *channel);
void xrma_channel_abort(struct xrma_channel *channel);

void xrma_channel_call(struct xrma_channel *channel, struct xrma_call *call);
bool xrma_channel_cancel(struct xrma_channel *channel, struct xrma_call *call);
void xrma_channel_reply(struct xrma_channel *channel, u16 tag, int status,
			struct xrma_reply_body *body);
void xrma_channel_send(struct xrma_channel *channel);
void xrma_channel_kick(struct xrma_channel *channel);
int xrma_channel_receive(struct xrma_channel *channel, const void *data, size_t len);
void xrma_channel_reposted(struct xrma_channel *channel);
bool xrma_channel_overdue(struct xrma_channel *channel);

/* Returns how long, in jiffies, the peer may take over a reply that needs no page fault. */
static inline unsigned long xrma_reply_timeout(void)
{
	return max(3 * xrma_setting_jiffies(recall_timeout_ms), 10UL * HZ);
}

#endif /* XRMA_CHANNEL_H */
