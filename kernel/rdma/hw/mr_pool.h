/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MR_POOL_H
#define XRMA_MR_POOL_H

#include <rdma/ib_verbs.h>

/* Up to this many pages, no driver's ib_alloc_mr() makes a large allocation. */
#define XRMA_MR_ORDER	9
#define XRMA_MR_PAGES	(1U << XRMA_MR_ORDER)

struct xrma_qp;

/**
 * struct xrma_mr_pool - the MRs of a protection domain that nothing uses
 * @lock: protects the fields below
 * @idle: MRs that are not valid, by the order of the pages that each can hold
 * @nr_idle: the length of each of those lists
 * @dead: MRs that are left for the teardown to deregister
 *
 * An MR is on a list by its qp_entry.
 */
struct xrma_mr_pool {
	spinlock_t lock;
	struct list_head idle[XRMA_MR_ORDER + 1];
	u8 nr_idle[XRMA_MR_ORDER + 1];
	struct list_head dead;
};

void xrma_mr_pool_init(struct xrma_mr_pool *pool);
void xrma_mr_pool_destroy(struct xrma_qp *qp);
struct ib_mr *xrma_mr_get(struct xrma_qp *qp, u32 nr_pages);
void xrma_mr_put(struct xrma_qp *qp, struct ib_mr *mr);
void xrma_mr_discard(struct xrma_qp *qp, struct ib_mr *mr);
int xrma_mr_deregister(struct xrma_qp *qp, struct ib_mr *mr);

#endif /* XRMA_MR_POOL_H */
