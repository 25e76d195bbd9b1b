/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RAILSET_H
#define XRMA_RAILSET_H

#include "core/endpoint.h"

/**
 * struct xrma_railset - the rails that an endpoint had at one time; it never changes
 * @refs: one while it is the endpoint's current set, and one for each operation that uses it
 * @nr: the number of @eps, at least one
 * @eps: the rails, oldest first, each with a reference. The head counts as one of them.
 *
 * The first rail that works is the lead, and carries whatever is not striped. A new rail goes
 * last, so the lead changes only when it is lost, and messages stay in order.
 */
struct xrma_railset {
	refcount_t refs;
	unsigned int nr;
	struct xrma_ep *eps[XRMA_MAX_RAILS];
};

struct xrma_railset *xrma_railset_create(const struct xrma_railset *old, struct xrma_ep *rail);
struct xrma_railset *xrma_railset_get(struct xrma_ep *head);
void xrma_railset_put(struct xrma_railset *set);
void xrma_railset_install(struct xrma_ep *head, struct xrma_railset *set);
unsigned long xrma_railset_working(const struct xrma_railset *set);
struct xrma_ep *xrma_railset_lead(const struct xrma_railset *set, struct xrma_ep *head);
u64 xrma_railset_link_id(struct xrma_ep *head);
unsigned long xrma_op_take_rails(struct xrma_op *op);
struct xrma_ep *xrma_op_rail(struct xrma_op *op, unsigned int index);
bool xrma_rail_works(struct xrma_ep *rail);

#endif /* XRMA_RAILSET_H */
