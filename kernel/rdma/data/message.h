/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RDMA_MESSAGE_H
#define XRMA_RDMA_MESSAGE_H

#include "core/endpoint.h"

void xrma_link_send(struct xrma_op *op);
void xrma_link_fence(struct xrma_op *op);
void xrma_link_finish_rendezvous(struct xrma_op *op);
void xrma_link_withdraw(struct xrma_ep *ep, u64 region);
int xrma_link_receive(struct xrma_ep *ep, u8 type, const void *body, size_t len);
void xrma_plain_send(struct xrma_op *op);

#endif /* XRMA_RDMA_MESSAGE_H */
