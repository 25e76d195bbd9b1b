/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MATCH_H
#define XRMA_MATCH_H

#include "core/message.h"

/* These are stages of an operation. */
enum xrma_step xrma_match_receive(struct xrma_op *op);
enum xrma_step xrma_match_unpack(struct xrma_op *op, struct xrma_batch *batch);
enum xrma_step xrma_match_finish_rendezvous(struct xrma_op *op);
enum xrma_step xrma_match_repost(struct xrma_op *op);

/* Transports call these. */
int xrma_match_deliver(struct xrma_ep *ep, const struct xrma_envelope *envelope, gfp_t gfp);
void xrma_match_withdraw(struct xrma_ep *ep, u64 region);
void xrma_match_fetch_report(const struct xrma_op *op, struct xrma_fetch_report *report);
bool xrma_match_owes_credits(struct xrma_ep *ep);
u32 xrma_match_take_credits(struct xrma_ep *ep, enum xrma_match_class window);

bool xrma_match_has_unread(struct xrma_ep *ep);
void xrma_match_move(struct xrma_ep *ep, struct xrma_queue *from);
void xrma_match_close(struct xrma_ep *ep);

#endif /* XRMA_MATCH_H */
