/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PLAIN_H
#define XRMA_PLAIN_H

#include "core/endpoint.h"
#include "rdma/hw/recvq.h"

struct xrma_link;

int xrma_plain_incoming(struct xrma_link *link, struct xrma_listener *listener);
int xrma_plain_approve(struct xrma_ep *ep);
int xrma_plain_receive(struct xrma_recvq *recvq, unsigned int index, const void *data, size_t len);
void xrma_plain_update(struct xrma_ep *ep);
int xrma_plain_wait_closed(struct xrma_ep *ep);

#endif /* XRMA_PLAIN_H */
