// SPDX-License-Identifier: GPL-2.0
/*
 * Releasing the leases that have ended: first the MR stops being valid, and then the pins go.
 *
 * A work request invalidates the MR, so that it can be used again. That request completes only
 * after those ahead of it, which the peer must acknowledge. A revoke does not rely on the peer,
 * so one that holds the request up loses its link, within the recall timeout as a whole.
 */
#include <linux/sched/mm.h>

#include "rdma/control/lease.h"
#include "rdma/hw/workqueue.h"

/* Further MRs would not fit in the pool, and their wait would count against the peer. */
#define XRMA_MAX_TO_INVALIDATE 128

/* The MR of a lease that took longer than this to come back is deregistered instead. */
static unsigned long xrma_prompt_return(void)
{
	return xrma_setting_jiffies(recall_timeout_ms) / 8;
}

/* Returns the jiffies that the oldest invalidation has left, of which there must be one. */
static long xrma_invalidate_time_left(struct xrma_release *release)
{
	unsigned long timeout = xrma_setting_jiffies(recall_timeout_ms) * 3 / 4;

	return max_t(long, xrma_lease_first(&release->invalidating)->ended_at + timeout - jiffies,
		     0);
}

static struct xrma_leases *xrma_release_leases(struct xrma_release *release)
{
	return container_of(release, struct xrma_leases, release);
}

static void xrma_release_queue(struct xrma_lease *lease)
{
	struct xrma_leases *leases = lease->leases;

	list_move_tail(&lease->list, &leases->release.to_free);
	if (!leases->stopped)
		queue_work(xrma_wq, &leases->release.work);
}

/* Takes over a lease that is ending. If the peer has held it, xrma_release_post() must follow. */
void xrma_release_add(struct xrma_lease *lease)
{
	struct xrma_leases *leases = lease->leases;
	bool slow = lease->state == XRMA_LEASE_RECALLED &&
		    time_after(jiffies, lease->recalled_at + xrma_prompt_return());

	lockdep_assert_held(&leases->lock);
	if (!lease->mr_valid || slow || leases->qp->device->quirks.no_mr_reuse ||
	    leases->release.nr_to_invalidate == XRMA_MAX_TO_INVALIDATE) {
		xrma_release_queue(lease);
		return;
	}
	lease->ended_at = jiffies;
	leases->release.nr_to_invalidate++;
	list_move_tail(&lease->list, &leases->release.to_invalidate);
}

/*
 * Invalidations complete in order, so the oldest has. A poller may come here only after the
 * teardown has freed the lease, which is why the work request does not name it.
 */
static void xrma_release_invalidated(const struct xrma_send *send, int err)
{
	struct xrma_leases *leases = send->context;
	struct xrma_lease *lease;

	spin_lock(&leases->lock);
	if (!leases->stopped && !WARN_ON_ONCE(err)) {
		lease = xrma_lease_first(&leases->release.invalidating);
		lease->mr_valid = false;
		leases->release.nr_invalidating--;
		xrma_release_queue(lease);
		xrma_release_post(leases);
	}
	spin_unlock(&leases->lock);
}

/* Posts the invalidations that there is room for. */
void xrma_release_post(struct xrma_leases *leases)
{
	struct xrma_sendq *sendq = leases->channel->sendq;
	struct xrma_release *release = &leases->release;
	struct xrma_send send = { .done = xrma_release_invalidated, .context = leases };
	struct xrma_lease *lease;

	lockdep_assert_held(&leases->lock);
	if (leases->stopped || list_empty(&release->to_invalidate))
		return;
	while (release->nr_invalidating < XRMA_INVALIDATE_WRS &&
	       (lease = xrma_lease_first(&release->to_invalidate))) {
		xrma_sendq_add_invalidate(sendq, lease->mr, &send);
		list_move_tail(&lease->list, &release->invalidating);
		release->nr_to_invalidate--;
		release->nr_invalidating++;
	}
	xrma_sendq_commit(sendq, true);
	queue_delayed_work(xrma_stop_wq, &release->timer, xrma_invalidate_time_left(release));
}

static void xrma_release_timer(struct work_struct *work)
{
	struct xrma_release *release =
		container_of(to_delayed_work(work), struct xrma_release, timer);
	struct xrma_leases *leases = xrma_release_leases(release);
	long left;

	spin_lock(&leases->lock);
	if (release->nr_invalidating && !leases->stopped) {
		left = xrma_invalidate_time_left(release);
		if (left) {
			queue_delayed_work(xrma_stop_wq, &release->timer, left);
		} else {
			WRITE_ONCE(leases->timed_out, true);
			xrma_qp_fail(leases->qp, -ETIMEDOUT, "the peer holds up an invalidation");
		}
	}
	spin_unlock(&leases->lock);
}

/* Undoes the MR, the id and the charge of a lease, as far as it has them. An error undoes none. */
int xrma_lease_deregister(struct xrma_lease *lease)
{
	struct xrma_qp *qp = lease->leases->qp;
	int err = 0;

	if (lease->mr_valid)
		err = xrma_mr_deregister(qp, lease->mr);
	else if (lease->mr)
		xrma_mr_put(qp, lease->mr);
	if (err)
		return err;
	if (lease->wire.id)
		xa_erase(&lease->leases->by_id, le32_to_cpu(lease->wire.id));
	xrma_usage_uncharge_mr(qp->usage);
	return 0;
}

static int xrma_lease_release(struct xrma_lease *lease)
{
	struct xrma_region *region = lease->range.region;
	struct xrma_space *space = region->space;
	int err;

	err = xrma_lease_deregister(lease);
	if (err)
		return err;
	if (lease->offered)
		atomic_dec(&lease->leases->nr_offered);
	if (xrma_lease_allows_atomics(lease))
		xrma_atomics_leave(space, &lease->atomics);
	xrma_region_end_grant(region);
	spin_lock(&space->lock);
	list_del(&lease->holder.list);
	spin_unlock(&space->lock);
	xrma_range_put(space, &lease->range);
	return 0;
}

static void xrma_release_work(struct work_struct *work)
{
	struct xrma_release *release = container_of(work, struct xrma_release, work);
	struct xrma_leases *leases = xrma_release_leases(release);
	/* The move of a dma-buf may wait for this, and file-system reclaim can start one. */
	unsigned int nofs = memalloc_nofs_save();
	struct xrma_lease *lease;
	int err;

	spin_lock(&leases->lock);
	while ((lease = xrma_lease_first(&release->to_free))) {
		list_del(&lease->list);
		spin_unlock(&leases->lock);
		err = xrma_lease_release(lease);
		cond_resched();
		spin_lock(&leases->lock);
		/* The link has failed, and its teardown takes over. */
		if (err) {
			list_add(&lease->list, &release->to_free);
			break;
		}
		WRITE_ONCE(release->nr_freed, release->nr_freed + 1);
		wake_up_all(&leases->wait);
	}
	spin_unlock(&leases->lock);
	memalloc_nofs_restore(nofs);
}

/* Returns whether any lease is on its way out. The caller holds the lock of the leases. */
bool xrma_release_is_busy(struct xrma_release *release)
{
	return release->nr_invalidating || !list_empty(&release->to_free) ||
	       work_busy(&release->work);
}

void xrma_release_init(struct xrma_release *release)
{
	INIT_LIST_HEAD(&release->to_invalidate);
	INIT_LIST_HEAD(&release->invalidating);
	INIT_DELAYED_WORK(&release->timer, xrma_release_timer);
	INIT_LIST_HEAD(&release->to_free);
	INIT_WORK(&release->work, xrma_release_work);
}

/* The leases have been stopped, so nothing is queued after this. */
void xrma_release_cancel(struct xrma_release *release)
{
	cancel_delayed_work_sync(&release->timer);
	cancel_work_sync(&release->work);
}

/* Releases all that have ended. The queue pair has been destroyed. */
void xrma_release_all(struct xrma_leases *leases)
{
	struct xrma_release *release = &leases->release;

	spin_lock(&leases->lock);
	list_splice_tail_init(&release->invalidating, &release->to_free);
	list_splice_tail_init(&release->to_invalidate, &release->to_free);
	release->nr_invalidating = 0;
	release->nr_to_invalidate = 0;
	spin_unlock(&leases->lock);
	xrma_release_work(&release->work);
}
