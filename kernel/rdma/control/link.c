// SPDX-License-Identifier: GPL-2.0
/* Links: putting their parts together, and tearing them down in the right order. */
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "rdma/control/dispatch.h"
#include "rdma/control/envelope.h"
#include "rdma/control/link.h"
#include "rdma/control/pin.h"
#include "rdma/control/plain.h"
#include "rdma/control/session.h"
#include "rdma/hw/workqueue.h"

LIST_HEAD(xrma_links);
DEFINE_SPINLOCK(xrma_links_lock);
static u64 xrma_last_link_id;

void xrma_link_put(struct xrma_link *link)
{
	struct xrma_tenant tenant;

	if (!refcount_dec_and_test(&link->refs))
		return;
	tenant = link->tenant;
	if (link->qp.usage)
		xrma_usage_put(link->qp.usage);
	xa_destroy(&link->sessions);
	memzero_explicit(link->options.secret, sizeof(link->options.secret));
	kfree_rcu(link, rcu);
	xrma_tenant_put(&tenant);
}

/* Fails the links on @device, or all if that is NULL. */
void xrma_links_fail(const struct xrma_device *device)
{
	struct xrma_link *link;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list)
		if (!device || READ_ONCE(link->qp.device) == device)
			xrma_link_fail(link, -ENODEV, "the device is being removed");
	spin_unlock(&xrma_links_lock);
}

/* Returns the first link whose id is above @id, with a reference, or NULL. */
static struct xrma_link *xrma_link_after(u64 id)
{
	struct xrma_link *link, *next = NULL;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list) {
		if (link->id > id) {
			next = xrma_link_get(link);
			break;
		}
	}
	spin_unlock(&xrma_links_lock);
	return next;
}

/* Fails the links whose work requests hold @reg, which belongs to a dma-buf that is to move. */
void xrma_links_fail_users(const struct xrma_reg *reg)
{
	struct xrma_link *link;
	u64 id = 0;

	while ((link = xrma_link_after(id))) {
		if (xrma_sendq_uses(&link->sendq, reg))
			xrma_link_fail(link, -ETIMEDOUT, "the peer holds up the move of a dma-buf");
		id = link->id;
		xrma_link_put(link);
		cond_resched();
	}
}

/* Describes @link. The caller makes sure that the teardown has not begun. */
static void xrma_link_info(const struct xrma_link *link, struct xrma_link_info *info)
{
	*info = (struct xrma_link_info) {
		.id = link->id,
		.tenant = &link->tenant,
		.flags = link->options.flags,
		.error = xrma_link_error(link),
		.nr_endpoints = READ_ONCE(link->nr_sessions),
		.nr_leases_held = READ_ONCE(link->imports.nr_indexed),
		.failures = &link->failures,
	};
	if (!xrma_link_is_up(link))
		return;
	info->device = link->qp.device->ib->name;
	info->peer = link->peer;
	info->port = link->qp.port;
	info->qpn = link->qp.ib->qp_num;
}

int xrma_links_for_each(xrma_link_fn fn, void *arg)
{
	struct xrma_link_info info;
	struct xrma_link *link;
	int err = 0;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list) {
		xrma_link_info(link, &info);
		err = fn(&info, arg);
		if (err)
			break;
	}
	spin_unlock(&xrma_links_lock);
	return err;
}

static void xrma_link_log_loss(const struct xrma_link *link)
{
	char peer[64] = "an unnamed peer", status[80] = "no failed completion";
	const struct xrma_qp *qp = &link->qp;

	if (link->peer.family)
		snprintf(peer, sizeof(peer), "%pISc", &link->peer);
	if (qp->wc_status != IB_WC_SUCCESS)
		snprintf(status, sizeof(status), "completion status %s (%u), vendor error %#x",
			 ib_wc_status_msg(qp->wc_status), qp->wc_status, qp->vendor_err);
	ibdev_notice_ratelimited(qp->device->ib, "xrma: link %llu to %s is lost: %s (%pe); %s\n",
				 link->id, peer, qp->cause, ERR_PTR(qp->error), status);
}

/* A link counts as lost if it has failed under its endpoints. */
static void xrma_link_report_failure(struct xrma_link *link, bool lost)
{
	bool timed_out = READ_ONCE(link->leases.timed_out);
	struct xrma_link_info info;

	if (!lost && !timed_out)
		return;
	/* A plain peer has no other way to say goodbye than to hang up. */
	if (!link->plain || xrma_link_error(link) != -ECONNRESET)
		xrma_link_log_loss(link);
	xrma_link_info(link, &info);
	if (timed_out) {
		xrma_device_count(link->qp.device, recall_timeouts);
		xrma_monitor->link_event(&info, XRMA_CMD_RECALL_TIMEOUT);
	}
	if (lost) {
		xrma_device_count(link->qp.device, links_lost);
		xrma_monitor->link_event(&info, XRMA_CMD_LINK_LOST);
	}
}

/* An munmap may be waiting for the peer to lose its access, so this waits for nobody. */
static void xrma_link_stop(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, stop_work);
	/* The move of a dma-buf may wait for this, and file-system reclaim can start one. */
	unsigned int nofs = memalloc_nofs_save();
	bool lost;

	spin_lock(&xrma_links_lock);
	list_del(&link->list);
	spin_unlock(&xrma_links_lock);

	if (xrma_link_is_up(link)) {
		xrma_qp_fence(&link->qp);
		/* What has completed before the failure has not failed. */
		xrma_sendq_poll(&link->sendq);
	}
	/* Each part is stopped before the one that it sends through. */
	xrma_recvq_stop(&link->recvq);
	xrma_leases_stop(&link->leases);
	xrma_channel_stop(&link->channel);
	xrma_sendq_stop(&link->sendq);

	spin_lock(&link->lock);
	link->stopped = true;
	lost = link->up && link->nr_sessions;
	spin_unlock(&link->lock);
	wake_up_all(&link->wait);
	xrma_link_report_failure(link, lost);
	queue_work(xrma_wq, &link->teardown_work);
	memalloc_nofs_restore(nofs);
}

static void xrma_link_destroy_qp(struct xrma_link *link)
{
	xrma_poller_cancel(&link->poller);
	cancel_work_sync(&link->channel.work);
	cancel_delayed_work_sync(&link->keepalive.work);

	/* Whoever takes this lock from now on sees the error, and makes nothing. */
	down_write(&link->qp.lock);
	up_write(&link->qp.lock);
	wait_event(link->wait, !READ_ONCE(link->cm.approving));

	/* A plain peer may hang up right behind its last message. */
	if (link->plain && link->up)
		xrma_recvq_drain(&link->recvq);
	xrma_cm_disconnect(link);
	xrma_sendq_return_sinks(&link->sendq);
	xrma_qp_destroy(&link->qp);
	if (link->qp.abandoned) {
		xrma_link_get(link);
		__module_get(THIS_MODULE);
	}
	/* The CQs could interrupt until now. */
	xrma_poller_cancel(&link->poller);
}

static void xrma_link_teardown(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, teardown_work);
	unsigned int nofs = memalloc_nofs_save();	/* as in xrma_link_stop() */

	xrma_link_destroy_qp(link);

	/* The device now touches no memory for the link, so all that it held can go. */
	xrma_envelope_abort(link);
	xrma_sessions_notify(link);
	xrma_requests_expire(link, NULL);
	xrma_sendq_abort(&link->sendq);
	xrma_channel_abort(&link->channel);
	xrma_leases_abort(&link->leases);
	xrma_imports_abort(&link->imports);
	xrma_pins_abort(link);
	memalloc_nofs_restore(nofs);

	xrma_buffers_free(&link->channel.tx);
	xrma_buffers_free(&link->recvq.buffers);
	xrma_sendq_free(&link->sendq);
	xrma_oob_release(&link->oob);
	xrma_qp_unbind(&link->qp);
	xrma_user_uncharge(link->tenant.user, links, 1);
	xrma_link_put(link);
}

static void xrma_link_send_event(struct xrma_qp *qp)
{
	xrma_poller_send_event(&container_of(qp, struct xrma_link, qp)->poller);
}

static void xrma_link_recv_event(struct xrma_qp *qp)
{
	xrma_poller_recv_event(&container_of(qp, struct xrma_link, qp)->poller);
}

static void xrma_link_failed(struct xrma_qp *qp)
{
	queue_work(xrma_stop_wq, &container_of(qp, struct xrma_link, qp)->stop_work);
}

static const struct xrma_qp_ops xrma_link_qp_ops = {
	.send_event = xrma_link_send_event,
	.recv_event = xrma_link_recv_event,
	.failed = xrma_link_failed,
};

static void xrma_link_init_parts(struct xrma_link *link)
{
	xrma_qp_init(&link->qp, &xrma_link_qp_ops, &link->options, link->tenant.user);
	xrma_sendq_init(&link->sendq, &link->qp);
	if (link->plain) {
		/* A plain link has no recalls to keep moving, and sleeps to allocate messages. */
		xrma_recvq_init(&link->recvq, &link->qp, &link->sendq, xrma_wq, xrma_plain_receive);
		xrma_channel_init(&link->channel, &link->sendq, NULL);
	} else {
		xrma_recvq_init(&link->recvq, &link->qp, &link->sendq, xrma_poll_wq, xrma_dispatch);
		xrma_channel_init(&link->channel, &link->sendq, &xrma_dispatch_ops);
	}
	xrma_poller_init(&link->poller, &link->sendq, &link->recvq);
	xrma_throttle_init(&link->throttle);
	xrma_leases_init(&link->leases, &link->qp, &link->channel);
	xrma_imports_init(&link->imports, &link->channel);
	xrma_requests_init(&link->requests);
	xrma_hello_init(&link->hello);
	xrma_keepalive_init(&link->keepalive);
}

/*
 * @target is where this side will connect to, if it will. The result has one reference for
 * the caller, and one that the teardown drops.
 */
struct xrma_link *xrma_link_create(const struct xrma_tenant *tenant,
				   const struct xrma_options *options,
				   const struct xrma_sockaddr *target)
{
	struct xrma_link *link;

	if (xrma_user_charge(tenant->user, links, 1))
		return ERR_PTR(-EDQUOT);
	link = kzalloc(sizeof(*link), GFP_KERNEL_ACCOUNT);
	if (!link) {
		xrma_user_uncharge(tenant->user, links, 1);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&link->refs, 2);
	xrma_tenant_copy(&link->tenant, tenant);
	link->options = *options;
	link->active = target;
	if (target)
		link->peer = *target;
	link->plain = options->flags & XRMA_OPT_PLAIN;
	xa_init_flags(&link->sessions, XA_FLAGS_ALLOC1);
	INIT_WORK(&link->stop_work, xrma_link_stop);
	INIT_WORK(&link->teardown_work, xrma_link_teardown);
	init_waitqueue_head(&link->wait);
	spin_lock_init(&link->lock);
	link->idle_since = jiffies;
	INIT_LIST_HEAD(&link->pins);
	xrma_link_init_parts(link);

	spin_lock(&xrma_links_lock);
	link->id = ++xrma_last_link_id;
	list_add_tail(&link->list, &xrma_links);
	xrma_keepalive_start(&link->keepalive);
	spin_unlock(&xrma_links_lock);
	return link;
}

/* Makes the queue pair and its buffers, once it is bound. The teardown removes what is left. */
int xrma_link_create_qp(struct xrma_link *link)
{
	const struct ib_device_attr *limits = &link->qp.device->ib->attrs;
	int most = min(limits->max_qp_wr, limits->max_cqe);
	u32 nr_recv = link->plain ? link->options.recv_depth : XRMA_RX_BUFFERS;
	u32 size = link->plain ? link->options.plain_size : XRMA_WIRE_SIZE;
	int reserved = xrma_sendq_reserved_wrs(&link->qp);
	u32 depth;
	int err;

	if (most < max_t(int, nr_recv, reserved + 2))
		return -EOPNOTSUPP;
	depth = clamp_t(int, link->options.send_depth, 2, most - reserved);

	err = xrma_qp_create(&link->qp, depth + reserved, reserved + 2, nr_recv, link->id);
	if (err)
		return err;
	err = xrma_sendq_alloc(&link->sendq, link->qp.send_wrs - reserved);
	if (err)
		return err;
	err = xrma_buffers_alloc(&link->recvq.buffers, &link->qp, nr_recv, size, DMA_FROM_DEVICE);
	if (err)
		return err;
	return xrma_buffers_alloc(&link->channel.tx, &link->qp, XRMA_TX_BUFFERS, size,
				  DMA_TO_DEVICE);
}

/* Changes the queue pair's state, and posts the receive buffers as soon as that allows it. */
int xrma_link_modify_qp(struct xrma_link *link, struct ib_qp_attr *attr, int mask)
{
	int err = xrma_qp_modify(&link->qp, attr, mask);

	if (err || attr->qp_state != IB_QPS_INIT)
		return err;
	return xrma_recvq_start(&link->recvq);
}

/* The queue pair is connected, and can send. */
void xrma_link_set_up(struct xrma_link *link)
{
	spin_lock(&link->lock);
	/* Pairs with xrma_link_is_up(). */
	smp_store_release(&link->up, true);
	link->idle_since = jiffies;
	spin_unlock(&link->lock);
	xrma_channel_start(&link->channel, le16_to_cpu(link->hello.peer.credits));
	xrma_sessions_notify(link);
}
