/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MESSAGE_H
#define XRMA_MESSAGE_H

#include "endpoint.h"

enum xrma_letter_kind {
	XRMA_LETTER_EAGER,	/* carries its bytes */
	XRMA_LETTER_OFFER,	/* names a region to fetch them from */
	XRMA_LETTER_NOTIFY,
};

/* What one endpoint hands another. @value is a length or a notification's payload. */
struct xrma_letter {
	enum xrma_letter_kind kind;
	bool zcopy;		/* the sender forbids emulation */
	u64 value;
	struct xrma_name name;
	const void *data;
};

/* How the fetching of a long message went, as its receiver saw it */
struct xrma_outcome {
	int status;
	u8 paths;
	u8 cause;
};

/* Stages */
int xrma_message_send(struct xrma_op *op, struct xrma_runner *runner);
int xrma_message_await(struct xrma_op *op);
int xrma_message_withdraw(struct xrma_op *op, struct xrma_runner *runner);
int xrma_message_match(struct xrma_op *op);
int xrma_message_unpack(struct xrma_op *op, struct xrma_runner *runner);

/* For transports */
void xrma_message_letter(const struct xrma_op *op, struct xrma_letter *letter);
int xrma_message_deliver(struct xrma_ep *ep, const struct xrma_letter *letter, gfp_t gfp);
void xrma_message_taken(struct xrma_ep *ep, u64 id, const struct xrma_outcome *outcome);
u32 xrma_message_take_credits(struct xrma_ep *ep);
bool xrma_message_owes_credits(struct xrma_ep *ep);
void xrma_message_credit(struct xrma_ep *ep, u32 credits);

void xrma_message_pump(struct xrma_ep *ep);
void xrma_message_discard(struct xrma_ep *ep);

#endif /* XRMA_MESSAGE_H */
