/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MESSAGE_H
#define XRMA_MESSAGE_H

#include "core/endpoint.h"

/* The bytes of a message are kept in pieces, since it is allocated atomically. */
#define XRMA_PIECE_SIZE		SZ_4K
#define XRMA_MESSAGE_PIECES	4
#define XRMA_MAX_MESSAGE_BYTES	(XRMA_MESSAGE_PIECES * XRMA_PIECE_SIZE)

enum xrma_message_kind {
	XRMA_MESSAGE_EAGER,		/* its bytes travel with it */
	XRMA_MESSAGE_RENDEZVOUS,	/* it names regions that the receiver fetches them from */
	XRMA_MESSAGE_NOTIFY,		/* it is a 64-bit value */
};

/* A rendezvous message has one of these for each part of its buffer. It is sent as it is. */
struct xrma_offered_part {
	__le64 id;
	u8 secret[16];
	__le64 length;
};

/**
 * struct xrma_envelope - what a transport carries from one endpoint to another
 * @kind: what the other fields mean
 * @window: the &enum xrma_match_class of the window that it has taken a credit from
 * @in_slot: it has taken a slot instead, and cannot be refused
 * @strict_zcopy: the sender forbids an emulated fetch
 * @flags: XRMA_F_TAGGED and XRMA_F_DATA, if the send had them
 * @size: the size of @bytes
 * @value: the length of a message, or the value of a notification
 * @tag: the tag of a tagged message
 * @data: its immediate data; or the length of the transfer that a notification follows
 * @bytes: those of an eager message, or the &struct xrma_offered_part array of a rendezvous
 */
struct xrma_envelope {
	enum xrma_message_kind kind;
	u8 window;
	bool in_slot;
	bool strict_zcopy;
	u32 flags;
	u32 size;
	u64 value;
	u64 tag;
	u64 data;
	const void *bytes;
};

/**
 * struct xrma_fetch_report - how the fetch of a rendezvous message went, as its receiver saw it
 * @region: the id of the region that held the message, or its first part
 * @status: 0 or an error
 * @paths: the XRMA_PATH_* that the bytes took
 * @cause: why zero-copy could not be had
 */
struct xrma_fetch_report {
	u64 region;
	int status;
	u8 paths;
	u8 cause;
};

/**
 * struct xrma_message - a message or a notification that has arrived, and has not been read
 * @ep: the endpoint that it came in on, with a reference
 * @envelope: what the sender said, but for the bytes
 * @order: when it arrived
 * @filled: how many of the envelope's bytes it has
 * @claimed: it is tagged, and has been reserved for the receive that names @claim
 * @claim: that name
 * @event: reports a notification to a queue that has rings
 * @transfer: the rest of that report, for a wide queue
 * @list: links one without a tag into the unexpected messages of the endpoint's inbox
 * @min_room: shared receives with less room than this pass it over
 * @reported: a receive has failed because it is too long, so it can be discarded
 * @in_ep: links a tagged one into the endpoint's box, or into its claimed messages
 * @in_queue: links a tagged one into the queue's box
 * @pieces: hold the envelope's bytes, unless the first is NULL
 * @bytes: holds them then
 */
struct xrma_message {
	struct xrma_ep *ep;
	struct xrma_envelope envelope;
	u64 order;
	u32 filled;
	bool claimed;
	u64 claim;
	union {
		struct {
			struct xrma_event event;
			struct xrma_cqe_message transfer;
		};
		struct {
			struct list_head list;
			u64 min_room;
			bool reported;
		};
		struct {
			struct xrma_tag_link in_ep;
			struct xrma_tag_link in_queue;
		};
	};
	u8 *pieces[XRMA_MESSAGE_PIECES];
	u8 bytes[] __aligned(8);
};

struct xrma_message *xrma_message_create(struct xrma_ep *ep, const struct xrma_envelope *envelope,
					 gfp_t gfp);
void xrma_message_append(struct xrma_message *message, const void *bytes, size_t len);
void *xrma_message_at(struct xrma_message *message, size_t offset, size_t *len);
void xrma_message_free(struct xrma_message *message);
bool xrma_message_owes_credits(struct xrma_ep *ep);
u32 xrma_message_take_credits(struct xrma_ep *ep, enum xrma_match_class window);
bool xrma_message_has_unread(struct xrma_ep *ep);

static inline const struct xrma_offered_part *xrma_message_parts(const struct xrma_message *message)
{
	return (const struct xrma_offered_part *)message->bytes;
}

/* Returns whether @message is the long one whose first part is in the region @region. */
static inline bool xrma_message_offers(const struct xrma_message *message, u64 region)
{
	return message->envelope.kind == XRMA_MESSAGE_RENDEZVOUS &&
	       le64_to_cpu(xrma_message_parts(message)->id) == region;
}

#endif /* XRMA_MESSAGE_H */
