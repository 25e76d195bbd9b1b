// SPDX-License-Identifier: GPL-2.0
/*
 * Where MRs come from and go to. On most adapters it takes a firmware command to allocate an MR
 * and another to deregister it, whereas work requests register and invalidate one. So each
 * protection domain keeps the MRs that have been invalidated.
 *
 * The RDMA core's pool would not do: it has a fixed size, and must go before its queue pair.
 */
#include <linux/random.h>

#include "base/compat.h"
#include "rdma/hw/inject.h"
#include "rdma/hw/mr_pool.h"
#include "rdma/hw/qp.h"

/* A pool keeps this many MRs of each order. */
#define XRMA_IDLE_MRS 64
/* All the pools on a device keep at most this fraction of its MRs. */
#define XRMA_IDLE_FRACTION 16

void xrma_mr_pool_init(struct xrma_mr_pool *pool)
{
	unsigned int order;

	spin_lock_init(&pool->lock);
	for (order = 0; order <= XRMA_MR_ORDER; order++)
		INIT_LIST_HEAD(&pool->idle[order]);
	INIT_LIST_HEAD(&pool->dead);
}

/* Takes the MR that has been idle longest, so that an rkey comes back as late as it can. */
static struct ib_mr *xrma_mr_take_idle(struct xrma_qp *qp, unsigned int order)
{
	struct xrma_mr_pool *pool = &qp->mr_pool;
	struct ib_mr *mr;

	spin_lock(&pool->lock);
	mr = list_first_entry_or_null(&pool->idle[order], struct ib_mr, qp_entry);
	if (mr) {
		list_del(&mr->qp_entry);
		pool->nr_idle[order]--;
		atomic_dec(&qp->device->nr_idle_mrs);
	}
	spin_unlock(&pool->lock);
	return mr;
}

/* Returns an MR that is not valid, has room for @nr_pages, and has a new key. */
struct ib_mr *xrma_mr_get(struct xrma_qp *qp, u32 nr_pages)
{
	struct xrma_device *device = qp->device;
	unsigned int order = order_base_2(nr_pages);
	struct ib_mr *mr = xrma_mr_take_idle(qp, order);

	if (mr) {
		ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
		return mr;
	}
	if (!device->quirks.no_mr_reuse)
		nr_pages = min(1U << order, device->max_mr_pages);
	mr = xrma_verb_ptr(ib_alloc_mr(qp->pd, IB_MR_TYPE_MEM_REG, nr_pages));
	if (IS_ERR(mr))
		return mr;
	xrma_device_count(device, mr_allocations);
	/* The invalidation that goes before the registration must name the driver's own key. */
	if (!device->quirks.repeats_reg)
		ib_update_fast_reg_key(mr, get_random_u8());
	return mr;
}

static void xrma_mr_leave_for_teardown(struct xrma_qp *qp, struct ib_mr *mr)
{
	spin_lock(&qp->mr_pool.lock);
	list_add(&mr->qp_entry, &qp->mr_pool.dead);
	spin_unlock(&qp->mr_pool.lock);
}

/* Frees an MR that no peer can use. */
void xrma_mr_discard(struct xrma_qp *qp, struct ib_mr *mr)
{
	if (ib_dereg_mr(mr))
		xrma_mr_leave_for_teardown(qp, mr);
}

static bool xrma_mr_keep(struct xrma_qp *qp, struct ib_mr *mr)
{
	u64 skew = mr->iova & (mr->page_size - 1);
	unsigned int order = order_base_2(DIV_ROUND_UP_ULL(skew + mr->length, mr->page_size));
	struct xrma_mr_pool *pool = &qp->mr_pool;
	struct xrma_device *device = qp->device;
	bool keep;

	if (device->quirks.no_mr_reuse || WARN_ON_ONCE(order > XRMA_MR_ORDER))
		return false;
	spin_lock(&pool->lock);
	keep = pool->nr_idle[order] < XRMA_IDLE_MRS &&
	       atomic_add_unless(&device->nr_idle_mrs, 1, device->max_mrs / XRMA_IDLE_FRACTION);
	if (keep) {
		list_add_tail(&mr->qp_entry, &pool->idle[order]);
		pool->nr_idle[order]++;
	}
	spin_unlock(&pool->lock);
	return keep;
}

/* Takes back an MR that has been mapped, and then either invalidated or never registered. */
void xrma_mr_put(struct xrma_qp *qp, struct ib_mr *mr)
{
	if (!xrma_mr_keep(qp, mr))
		xrma_mr_discard(qp, mr);
}

/*
 * Ends the peer's access through an MR that may be valid, and frees it. If the device refuses,
 * only the end of the queue pair can stop that access. The link then fails, and the caller
 * keeps the MR and its pages until the teardown calls this again.
 */
int xrma_mr_deregister(struct xrma_qp *qp, struct ib_mr *mr)
{
	int err = ib_dereg_mr(mr);

	if (!err)
		return 0;
	if (READ_ONCE(qp->fenced)) {
		xrma_mr_leave_for_teardown(qp, mr);
		return 0;
	}
	xrma_qp_fail(qp, -ECONNRESET, "the device has refused to deregister an MR");
	return err;
}

/* Frees every MR, after the queue pair has been destroyed and before its PD can be reused. */
void xrma_mr_pool_destroy(struct xrma_qp *qp)
{
	struct xrma_mr_pool *pool = &qp->mr_pool;
	struct ib_mr *mr, *next;
	unsigned int order;
	int err;

	for (order = 0; order <= XRMA_MR_ORDER; order++)
		while ((mr = xrma_mr_take_idle(qp, order)))
			xrma_mr_discard(qp, mr);
	list_for_each_entry_safe(mr, next, &pool->dead, qp_entry)
		while ((err = ib_dereg_mr(mr)))
			if (!xrma_qp_wait_to_retry(qp, "deregister an MR", err))
				break;
}
