/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SEND_H
#define XRMA_SEND_H

#include "core/message.h"

/* These are stages of an operation. */
enum xrma_step xrma_send_start(struct xrma_op *op, struct xrma_batch *batch);
enum xrma_step xrma_send_await_fetch(struct xrma_op *op);
enum xrma_step xrma_send_revoke_source(struct xrma_op *op, struct xrma_batch *batch);

/* Transports call these. */
bool xrma_send_takes_slot(const struct xrma_op *op);
void xrma_send_envelope(const struct xrma_op *op, struct xrma_envelope *envelope);
void xrma_send_acknowledged(struct xrma_op *op, int status);
void xrma_send_fetched(struct xrma_ep *ep, const struct xrma_fetch_report *report);
void xrma_send_withdrawn(struct xrma_ep *ep, u64 region);
void xrma_send_open_windows(struct xrma_ep *ep, u32 credits);
void xrma_send_add_credits(struct xrma_ep *ep, enum xrma_match_class window, u32 credits);
void xrma_send_add_slots(struct xrma_ep *ep, u32 slots);

void xrma_send_keep_place(struct xrma_op *op);
bool xrma_send_is_interruptible(const struct xrma_op *op);
bool xrma_send_retract(struct xrma_op *op);
void xrma_send_flush_outbox(struct xrma_ep *ep);

#endif /* XRMA_SEND_H */
