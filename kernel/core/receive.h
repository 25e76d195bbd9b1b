/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RECEIVE_H
#define XRMA_RECEIVE_H

#include "core/message.h"

/* Matching calls these, under the lock of the queue of the message's endpoint. */
void xrma_receive_report(struct xrma_op *op, const struct xrma_message *message);
void xrma_receive_take(struct xrma_op *op, struct xrma_message *message);

/* These are stages of an operation. */
enum xrma_step xrma_receive_unpack(struct xrma_op *op, struct xrma_batch *batch);
enum xrma_step xrma_receive_finish_rendezvous(struct xrma_op *op);
enum xrma_step xrma_receive_repost(struct xrma_op *op);

/* Transports call this. */
void xrma_receive_fetch_report(const struct xrma_op *op, struct xrma_fetch_report *report);

#endif /* XRMA_RECEIVE_H */
