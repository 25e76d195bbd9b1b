// SPDX-License-Identifier: GPL-2.0
/*
 * Leases, on the owner's side, from their grant to their end. grant.c makes them.
 *
 * A lease is a range of the owner's space until the peer has returned it or has lost its
 * link, so every invalidation that overlaps it finds it and waits. release.c then gives up its
 * MR and its pins.
 */
#include <linux/slab.h>

#include "base/trace.h"
#include "rdma/control/link.h"
#include "rdma/hw/mr.h"
#include "rdma/hw/workqueue.h"

/* A peer that is slow to answer this many recalls in a row loses its link. */
#define XRMA_MAX_SLOW_RETURNS 3

#define xrma_lease_trace(event, lease)							\
	trace_xrma_lease_##event(xrma_leases_link((lease)->leases)->id,			\
				 le32_to_cpu((lease)->wire.id), (lease)->range.node.start,	\
				 (lease)->range.node.last)

static struct xrma_link *xrma_leases_link(struct xrma_leases *leases)
{
	return container_of(leases, struct xrma_link, leases);
}

/* The peer gets most of the recall timeout. The rest is for taking its link away. */
static unsigned long xrma_return_timeout(void)
{
	return xrma_setting_jiffies(recall_timeout_ms) * 7 / 8;
}

static void xrma_lease_end(struct xrma_lease *lease)
{
	struct xrma_leases *leases = lease->leases;

	lockdep_assert_held(&leases->lock);
	if (WARN_ON_ONCE(lease->state == XRMA_LEASE_PRIVATE || lease->state == XRMA_LEASE_ENDED))
		return;
	xrma_lease_trace(end, lease);
	xrma_release_add(lease);
	WRITE_ONCE(lease->state, XRMA_LEASE_ENDED);
	wake_up_all(&leases->wait);
}

static void __xrma_lease_recall(struct xrma_lease *lease)
{
	struct xrma_leases *leases = lease->leases;

	lockdep_assert_held(&leases->lock);
	/* The peer has not heard of a new lease, so it need not be asked. */
	if (lease->state == XRMA_LEASE_NEW)
		xrma_lease_end(lease);
	if (lease->state != XRMA_LEASE_HELD)
		return;

	if (!leases->stopped && list_empty(&leases->to_recall) && list_empty(&leases->recalled))
		mod_delayed_work(xrma_stop_wq, &leases->recall_timer, xrma_return_timeout());
	lease->state = XRMA_LEASE_RECALLED;
	lease->recalled_at = jiffies;
	list_move_tail(&lease->list, &leases->to_recall);
	/* A worker sends the recall, so that those of one invalidation share a message. */
	if (!leases->stopped)
		xrma_channel_kick(leases->channel);
	xrma_device_count(leases->qp->device, recalls);
	xrma_lease_trace(recall, lease);
}

static void xrma_lease_recall(struct xrma_lease *lease)
{
	spin_lock(&lease->leases->lock);
	__xrma_lease_recall(lease);
	spin_unlock(&lease->leases->lock);
}

static void xrma_lease_evicted(struct xrma_reg_holder *holder)
{
	xrma_lease_recall(container_of(holder, struct xrma_lease, holder));
}

static void xrma_lease_end_turn(struct xrma_atomics_holder *holder)
{
	xrma_lease_recall(container_of(holder, struct xrma_lease, atomics));
}

static void xrma_lease_invalidate(struct xrma_range *range, unsigned long start, unsigned long end)
{
	xrma_lease_recall(container_of(range, struct xrma_lease, range));
}

/*
 * The recall timer sees to it that the lease ends in time. Should the teardown be slow, it
 * is enough that the peer is fenced off. Even that wait has an end, as the device may need
 * what this caller holds; the pages stay pinned meanwhile.
 */
static void xrma_lease_wait(struct xrma_range *range)
{
	struct xrma_lease *lease = container_of(range, struct xrma_lease, range);
	unsigned long timeout = xrma_setting_jiffies(recall_timeout_ms);
	long left = READ_ONCE(lease->recalled_at) + timeout - jiffies;
	struct xrma_leases *leases = lease->leases;

	if (wait_event_timeout(leases->wait, READ_ONCE(lease->state) != XRMA_LEASE_RECALLED,
			       max(left, 0L)))
		return;
	xrma_qp_fail(leases->qp, -ETIMEDOUT, "the peer has not answered a recall");
	left = READ_ONCE(lease->recalled_at) + 2 * timeout - jiffies;
	if (!wait_event_timeout(leases->qp->wait, READ_ONCE(leases->qp->fenced), max(left, 0L)))
		pr_warn_ratelimited(KBUILD_MODNAME ": link %llu is not stopped yet; the old pages stay pinned until it is\n",
				    xrma_leases_link(leases)->id);
}

static void xrma_lease_free(struct xrma_range *range)
{
	struct xrma_lease *lease = container_of(range, struct xrma_lease, range);
	struct xrma_region *region = range->region;

	xrma_reg_put(lease->reg);
	xrma_link_put(xrma_leases_link(lease->leases));
	kfree(lease);
	xrma_region_put(region);
}

static struct xrma_reg *xrma_lease_reg(struct xrma_range *range)
{
	struct xrma_reg *reg = container_of(range, struct xrma_lease, range)->reg;

	return xrma_reg_is_dmabuf(reg) ? NULL : reg;
}

static const struct xrma_range_ops xrma_lease_ops = {
	.invalidate = xrma_lease_invalidate,
	.wait = xrma_lease_wait,
	.release = xrma_lease_free,
	.reg = xrma_lease_reg,
};

/*
 * Lets invalidations find a lease whose MR begins at the address @start, and puts it on the
 * list of a grant. The caller has checked, under the space's lock, that its pages are good.
 */
void xrma_lease_publish(struct xrma_lease *lease, unsigned long start, struct list_head *granting)
{
	struct xrma_region *region = lease->range.region;

	lockdep_assert_held(&region->space->lock);
	xrma_link_get(xrma_leases_link(lease->leases));
	xrma_region_get(region);
	xrma_region_begin_grant(region);
	refcount_inc(&lease->reg->refs);
	xrma_range_add(region->space, &lease->range, &xrma_lease_ops, start,
		       start + lease->mr->length);
	lease->holder.recall = xrma_lease_evicted;
	list_add(&lease->holder.list, &lease->reg->holders);
	if (xrma_lease_allows_atomics(lease)) {
		lease->atomics.recall = xrma_lease_end_turn;
		list_add(&lease->atomics.list, &region->space->atomics.holders);
	}

	spin_lock(&lease->leases->lock);
	lease->state = XRMA_LEASE_NEW;
	list_add_tail(&lease->list, granting);
	spin_unlock(&lease->leases->lock);
}

static void xrma_lease_add_reg(struct xrma_lease *lease)
{
	int access = xrma_mr_access(lease->wire.rights);
	u32 index;

	if (xrma_lease_allows_atomics(lease))
		access |= IB_ACCESS_REMOTE_ATOMIC;
	lease->mr_valid = true;
	/* The channel has made sure of the room. */
	WARN_ON_ONCE(!xrma_sendq_add_reg(lease->leases->channel->sendq, lease->mr, access,
					 &(struct xrma_send) {}, &index));
}

/*
 * Writes the leases on @granting to @wire, registers their MRs ahead of that on the send queue, and
 * returns how many they are. One that was invalidated while the message waited has left the list.
 */
size_t xrma_leases_grant(struct xrma_leases *leases, struct list_head *granting,
			 struct xrma_wire_lease *wire)
{
	struct xrma_lease *lease;
	size_t nr = 0;

	spin_lock(&leases->lock);
	while ((lease = xrma_lease_first(granting))) {
		xrma_lease_add_reg(lease);
		wire[nr++] = lease->wire;
		xrma_lease_trace(grant, lease);
		lease->state = XRMA_LEASE_HELD;
		list_move_tail(&lease->list, &leases->held);
	}
	spin_unlock(&leases->lock);
	return nr;
}

/* Ends the leases of a grant that is not going to be sent. */
void xrma_leases_discard(struct xrma_leases *leases, struct list_head *granting)
{
	struct xrma_lease *lease, *next;

	spin_lock(&leases->lock);
	list_for_each_entry_safe(lease, next, granting, list)
		xrma_lease_end(lease);
	spin_unlock(&leases->lock);
}

/* Writes the body of a RECALL, and returns its length. */
size_t xrma_leases_fill_recall(struct xrma_leases *leases, struct xrma_wire_recall *recalls)
{
	struct xrma_lease *lease;
	size_t nr = 0;

	spin_lock(&leases->lock);
	while (nr < XRMA_WIRE_RECALLS && (lease = xrma_lease_first(&leases->to_recall))) {
		recalls[nr++] = (struct xrma_wire_recall) {
			.region = cpu_to_le64(lease->range.region->name.id),
			.offset = lease->wire.offset,
			.generation = lease->wire.generation,
			.id = lease->wire.id,
		};
		list_move_tail(&lease->list, &leases->recalled);
	}
	spin_unlock(&leases->lock);
	return nr * sizeof(*recalls);
}

static void xrma_leases_recall_timer(struct work_struct *work)
{
	struct xrma_leases *leases =
		container_of(to_delayed_work(work), struct xrma_leases, recall_timer);
	struct xrma_lease *oldest;
	long left;

	spin_lock(&leases->lock);
	oldest = xrma_lease_first(&leases->recalled);
	if (!oldest)
		oldest = xrma_lease_first(&leases->to_recall);
	if (oldest && !leases->stopped) {
		left = oldest->recalled_at + xrma_return_timeout() - jiffies;
		if (left > 0) {
			queue_delayed_work(xrma_stop_wq, &leases->recall_timer, left);
		} else {
			WRITE_ONCE(leases->timed_out, true);
			xrma_qp_fail(leases->qp, -ETIMEDOUT, "the peer has not answered a recall");
		}
	}
	spin_unlock(&leases->lock);
}

/*
 * Returns the lease that the peer names, if it holds that. Generations are random, so a peer
 * that knows one has had its grant, and the work request that registers the MR has been done.
 */
static struct xrma_lease *xrma_lease_find(struct xrma_leases *leases,
					  const struct xrma_wire_recall *wire)
{
	struct xrma_lease *lease;

	lockdep_assert_held(&leases->lock);
	xa_lock(&leases->by_id);
	lease = xa_load(&leases->by_id, le32_to_cpu(wire->id));
	if (lease && (lease->wire.generation != wire->generation ||
		      (lease->state != XRMA_LEASE_HELD && lease->state != XRMA_LEASE_RECALLED)))
		lease = NULL;
	xa_unlock(&leases->by_id);
	return lease;
}

/* Notes how long the peer took over a recall. One slow answer for many leases counts once. */
static void xrma_lease_time_return(struct xrma_lease *lease)
{
	struct xrma_leases *leases = lease->leases;

	if (lease->state != XRMA_LEASE_RECALLED ||
	    time_before(lease->recalled_at, leases->last_return))
		return;
	leases->last_return = jiffies;
	if (!time_after(jiffies, lease->recalled_at + xrma_return_timeout() / 2))
		leases->slow_returns = 0;
	else if (++leases->slow_returns == XRMA_MAX_SLOW_RETURNS)
		xrma_qp_fail(leases->qp, -ETIMEDOUT, "the peer keeps stalling recalls");
}

/* The peer has returned leases, whether they were recalled or not. */
void xrma_leases_returned(struct xrma_leases *leases, const struct xrma_wire_recall *returns,
			  size_t nr)
{
	struct xrma_lease *lease;
	size_t i;

	spin_lock(&leases->lock);
	for (i = 0; i < nr; i++) {
		lease = xrma_lease_find(leases, &returns[i]);
		if (!lease)
			continue;
		xrma_lease_time_return(lease);
		xrma_lease_end(lease);
	}
	xrma_release_post(leases);
	spin_unlock(&leases->lock);
}

/* Recalls the oldest lease, unless one is on its way out already. Returns false if none is. */
static bool xrma_leases_reclaim(struct xrma_leases *leases, unsigned long *nr_freed)
{
	bool leaving;

	spin_lock(&leases->lock);
	*nr_freed = leases->release.nr_freed;
	leaving = !list_empty(&leases->to_recall) || !list_empty(&leases->recalled) ||
		  xrma_release_is_busy(&leases->release);
	if (!leaving && !list_empty(&leases->held)) {
		__xrma_lease_recall(xrma_lease_first(&leases->held));
		leaving = true;
	}
	spin_unlock(&leases->lock);
	return leaving;
}

/*
 * Charges the user for one more MR. At the limit, a caller that may @wait takes the place of
 * this link's oldest lease. Returns -EDQUOT if there is no place to be had.
 */
int xrma_leases_charge(struct xrma_leases *leases, bool wait)
{
	unsigned long nr_freed;

	while (xrma_usage_charge_mr(leases->qp->usage)) {
		if (!wait)
			return -EDQUOT;
		if (!xrma_leases_reclaim(leases, &nr_freed))
			return xrma_usage_charge_mr(leases->qp->usage);
		wait_event_timeout(leases->wait, READ_ONCE(leases->release.nr_freed) != nr_freed,
				   HZ / 10);
		if (xrma_qp_error(leases->qp))
			return -ECONNRESET;
	}
	return 0;
}

void xrma_leases_init(struct xrma_leases *leases, struct xrma_qp *qp, struct xrma_channel *channel)
{
	leases->qp = qp;
	leases->channel = channel;
	xa_init_flags(&leases->by_id, XA_FLAGS_ALLOC1);
	init_waitqueue_head(&leases->wait);
	INIT_DELAYED_WORK(&leases->recall_timer, xrma_leases_recall_timer);
	spin_lock_init(&leases->lock);
	INIT_LIST_HEAD(&leases->held);
	INIT_LIST_HEAD(&leases->to_recall);
	INIT_LIST_HEAD(&leases->recalled);
	xrma_release_init(&leases->release);
	leases->last_return = jiffies;
}

void xrma_leases_stop(struct xrma_leases *leases)
{
	spin_lock(&leases->lock);
	leases->stopped = true;
	spin_unlock(&leases->lock);
}

/* Ends and releases every lease. The queue pair has been destroyed, and none is being made. */
void xrma_leases_abort(struct xrma_leases *leases)
{
	struct xrma_lease *lease;
	unsigned long id;

	cancel_delayed_work_sync(&leases->recall_timer);
	xrma_release_cancel(&leases->release);
	spin_lock(&leases->lock);
	xa_for_each(&leases->by_id, id, lease)
		if (lease->state != XRMA_LEASE_ENDED)
			xrma_lease_end(lease);
	spin_unlock(&leases->lock);
	xrma_release_all(leases);
	WARN_ON_ONCE(!xa_empty(&leases->by_id));
}
