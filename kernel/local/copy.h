/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LOCAL_COPY_H
#define XRMA_LOCAL_COPY_H

#include "core/endpoint.h"

/**
 * struct xrma_local_ep - the private area of a local endpoint
 * @peer: the other end, with a reference; cleared by the endpoint's worker after a failure
 * @admitted_to: the context whose short keys it may use, as xrma_ep_admitted_to() gives it
 * @faulting: the operations that wait for the peer's pages, under the endpoint's lock
 */
struct xrma_local_ep {
	struct xrma_ep __rcu *peer;
	u32 admitted_to;
	struct list_head faulting;
};

static_assert(sizeof(struct xrma_local_ep) <= XRMA_EP_PRIV_SIZE);

static inline struct xrma_local_ep *xrma_local_ep(struct xrma_ep *ep)
{
	return (struct xrma_local_ep *)ep->priv;
}

enum xrma_step xrma_local_transfer(struct xrma_op *op, struct xrma_batch *batch);

#endif /* XRMA_LOCAL_COPY_H */
