/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MATCH_H
#define XRMA_MATCH_H

#include "core/message.h"

/* This is a stage of an operation. */
enum xrma_step xrma_match_receive(struct xrma_op *op);

/* Transports call these. */
int xrma_match_deliver(struct xrma_ep *ep, const struct xrma_envelope *envelope, gfp_t gfp);
int xrma_match_arrive(struct xrma_message *message);
int xrma_match_withdraw(struct xrma_ep *ep, u64 region);

void xrma_match_put_back(struct xrma_op *op, struct xrma_message *message);
void xrma_match_end_fetch(struct xrma_op *op);
void xrma_match_move(struct xrma_ep *ep, struct xrma_queue *from);
void xrma_match_close(struct xrma_ep *ep);

#endif /* XRMA_MATCH_H */
