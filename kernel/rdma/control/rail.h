/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RAIL_H
#define XRMA_RAIL_H

#include "rdma/control/railset.h"

struct xrma_rails;

/**
 * struct xrma_rail - an endpoint's part in striping, under the work lock of the head
 * @rails: on a head, what it knows of its rails; NULL if it has had none, or has failed
 * @set: on a head, the rails that new operations use; changed under the head's lock too
 * @head: on a rail, its head, with a reference; constant
 * @to_request: on a head, this side has yet to ask for rails
 * @reported: on a rail, its head has been told that it is up; under its own work lock
 * @nr_requests: on a head, the peer's RAIL calls; only the channel uses this
 */
struct xrma_rail {
	struct xrma_rails *rails;
	struct xrma_railset *set;
	struct xrma_ep *head;
	bool to_request;
	bool reported;
	u8 nr_requests;
};

void xrma_rails_plan(struct xrma_ep *ep);
void xrma_rails_update(struct xrma_ep *ep);
void xrma_rail_release(struct xrma_ep *ep);
struct xrma_ep *xrma_rail_head(struct xrma_ep *ep);
void xrma_rail_link_lost(struct xrma_ep *ep, int err);
void xrma_rail_serve(struct work_struct *work);

#endif /* XRMA_RAIL_H */
