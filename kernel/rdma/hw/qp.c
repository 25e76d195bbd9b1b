// SPDX-License-Identifier: GPL-2.0
/*
 * Queue pairs. Every way of connecting makes its queue pair here, and changes its state
 * through xrma_qp_modify(), so that all of them honour the same options.
 */
#include <linux/wait_bit.h>
#include <rdma/mr_pool.h>

#include "rdma/hw/inject.h"
#include "rdma/hw/qp.h"
#include "rdma/hw/route.h"

#define XRMA_MAX_READS		128
#define XRMA_RETRIES		6	/* Soft-RoCE takes 7 to mean for ever */
#define XRMA_RNR_FOR_EVER	7
#define XRMA_RNR_TIMER		12	/* 0.64 ms */
#define XRMA_RETRY_MS		500

void xrma_qp_init(struct xrma_qp *qp, const struct xrma_qp_ops *ops,
		  const struct xrma_options *options, struct xrma_user *user)
{
	qp->ops = ops;
	qp->options = options;
	qp->user = user;
	qp->service_level = options->service_level;
	qp->traffic_class = options->traffic_class;
	init_waitqueue_head(&qp->wait);
	init_rwsem(&qp->lock);
	INIT_LIST_HEAD(&qp->sinks);
	xrma_mr_pool_init(&qp->mr_pool);
}

/* Fails @qp because of the completion @wc, which may be NULL. Only the first failure counts. */
void xrma_qp_fail_wc(struct xrma_qp *qp, int err, const char *cause, const struct ib_wc *wc)
{
	if (WARN_ON_ONCE(err >= 0))
		err = -EIO;
	if (cmpxchg(&qp->error, 0, err))
		return;
	qp->cause = cause;
	if (wc) {
		qp->wc_status = wc->status;
		qp->vendor_err = wc->vendor_err;
	}
	qp->ops->failed(qp);
}

/* This takes no lock, so it can be called from any context. */
void xrma_qp_fail(struct xrma_qp *qp, int err, const char *cause)
{
	xrma_qp_fail_wc(qp, err, cause, NULL);
}

/* Gives the queue pair its device, if that is allowed. The caller holds xrma_devices_lock. */
int xrma_qp_bind(struct xrma_qp *qp, const struct xrma_tenant *tenant, struct ib_device *ib,
		 u32 port)
{
	struct xrma_device *device;
	struct xrma_usage *usage;

	lockdep_assert_held(&qp->lock);
	device = xrma_device_of(ib);
	if (!device || !xrma_route_allows(qp->options, ib, port) ||
	    !rdma_dev_access_netns(ib, tenant->net))
		return -ENODEV;
	if (tenant->barred_devices & device->bit)
		return -EDQUOT;
	usage = xrma_usage_get(device, qp->user);
	if (!usage)
		return -ENOMEM;
	if (xrma_usage_charge_qp(usage)) {
		xrma_usage_put(usage);
		return -EDQUOT;
	}

	atomic_inc(&device->nr_qps);
	qp->usage = usage;
	WRITE_ONCE(qp->device, device);
	qp->port = port;
	qp->iwarp = rdma_protocol_iwarp(ib, port);
	qp->roce = rdma_protocol_roce(ib, port);
	qp->atomics = ib->attrs.atomic_cap != IB_ATOMIC_NONE && !device->quirks.no_atomics;
	return 0;
}

/* Returns how many RDMA reads the queue pair can have outstanding, in either direction. */
u8 xrma_qp_max_reads(const struct xrma_qp *qp)
{
	const struct ib_device_attr *limits = &qp->device->ib->attrs;

	return min3(limits->max_qp_rd_atom, limits->max_qp_init_rd_atom, XRMA_MAX_READS);
}

static void xrma_qp_send_event(struct ib_cq *cq, void *context)
{
	struct xrma_qp *qp = context;

	qp->ops->send_event(qp);
}

static void xrma_qp_recv_event(struct ib_cq *cq, void *context)
{
	struct xrma_qp *qp = context;

	qp->ops->recv_event(qp);
}

static void xrma_qp_async_event(struct ib_event *event, void *context)
{
	if (event->event == IB_EVENT_QP_FATAL || event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR || event->event == IB_EVENT_CQ_ERR)
		xrma_qp_fail(context, -ECONNRESET, ib_event_msg(event->event));
}

static int xrma_qp_create_cq(struct xrma_qp *qp, struct ib_cq **cq, ib_comp_handler handler,
			     u32 entries, u32 comp_vector)
{
	struct ib_device *ib = qp->device->ib;
	struct ib_cq_init_attr attr = {
		.cqe = entries,
		.comp_vector = comp_vector % max(ib->num_comp_vectors, 1),
	};
	struct ib_cq *new;

	new = xrma_verb_ptr(ib_create_cq(ib, handler, xrma_qp_async_event, qp, &attr));
	if (IS_ERR(new))
		return PTR_ERR(new);
	*cq = new;
	return 0;
}

static int xrma_qp_try_create(struct xrma_qp *qp, const struct ib_qp_cap *cap)
{
	struct ib_qp_init_attr attr = {
		.event_handler = xrma_qp_async_event,
		.qp_context = qp,
		.send_cq = qp->send_cq,
		.recv_cq = qp->recv_cq,
		.cap = *cap,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = qp->port,
	};
	struct ib_qp *new;

	if (cap->max_inline_data > READ_ONCE(xrma_inject_inline_limit))
		return -EINVAL;
	new = xrma_verb_ptr(ib_create_qp(qp->pd, &attr));
	if (IS_ERR(new))
		return PTR_ERR(new);
	qp->ib = new;
	qp->send_wrs = cap->max_send_wr;
	qp->inline_size = min(cap->max_inline_data, attr.cap.max_inline_data);
	qp->max_sges = cap->max_send_sge;
	qp->max_read_sges = clamp_t(int, qp->pd->device->attrs.max_sge_rd, 1, qp->max_sges);
	return 0;
}

/* Asks for fewer and fewer gather entries, until the device agrees. */
static int xrma_qp_negotiate_sges(struct xrma_qp *qp, struct ib_qp_cap *cap)
{
	int err;

	cap->max_send_sge = clamp_t(int, qp->device->ib->attrs.max_send_sge, 1, XRMA_MAX_SGES);
	while ((err = xrma_qp_try_create(qp, cap)) && cap->max_send_sge > 1)
		cap->max_send_sge /= 2;
	return err;
}

static u32 xrma_next_inline_size(u32 size)
{
	if (size > 128)
		return rounddown_pow_of_two(size - 1);
	return round_down(size - 1, 32);
}

/*
 * No device says how much it takes inline, and some limit the size of a work request rather
 * than its parts. Inline data saves more than gather entries do, so it is given up after them.
 */
static int xrma_qp_negotiate_inline(struct xrma_qp *qp, struct ib_qp_cap *cap)
{
	int err;

	cap->max_inline_data = min_t(u32, qp->options->inline_size, SZ_4K);
	if (qp->device->quirks.limits_inline)
		cap->max_inline_data = min(cap->max_inline_data, qp->device->quirks.max_inline);
	while ((err = xrma_qp_negotiate_sges(qp, cap)) && cap->max_inline_data)
		cap->max_inline_data = xrma_next_inline_size(cap->max_inline_data);
	return err;
}

/* Some devices count their max_qp_wr in blocks, of which any work request takes several. */
static int xrma_qp_negotiate(struct xrma_qp *qp, u32 send_wrs, u32 least_send_wrs, u32 recv_wrs)
{
	struct ib_qp_cap cap = {
		.max_send_wr = send_wrs,
		.max_recv_wr = recv_wrs,
		.max_recv_sge = 1,
	};
	int err;

	while ((err = xrma_qp_negotiate_inline(qp, &cap)) && cap.max_send_wr / 2 >= least_send_wrs)
		cap.max_send_wr /= 2;
	return err;
}

/*
 * Makes the verbs objects, with a send queue that is as near to @send_wrs as the device allows.
 * What a failure leaves is removed by the teardown.
 */
int xrma_qp_create(struct xrma_qp *qp, u32 send_wrs, u32 least_send_wrs, u32 recv_wrs,
		   u32 comp_vector)
{
	struct ib_pd *pd;
	int err;

	lockdep_assert_held(&qp->lock);
	pd = xrma_verb_ptr(ib_alloc_pd(qp->device->ib, 0));
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	qp->pd = pd;
	err = xrma_qp_create_cq(qp, &qp->send_cq, xrma_qp_send_event, send_wrs, comp_vector);
	if (err)
		return err;
	err = xrma_qp_create_cq(qp, &qp->recv_cq, xrma_qp_recv_event, recv_wrs, comp_vector);
	if (err)
		return err;
	err = xrma_qp_negotiate(qp, send_wrs, least_send_wrs, recv_wrs);
	if (err || !qp->iwarp)
		return err;
	return xrma_verb(ib_mr_pool_init(qp->ib, &qp->sinks, XRMA_SINKS, IB_MR_TYPE_MEM_REG,
					 qp->device->max_mr_pages, 0));
}

/* The path's classes stand unless the options have others, since they may be the lossless ones. */
static void xrma_qp_apply_classes(struct xrma_qp *qp, struct rdma_ah_attr *ah)
{
	const struct xrma_options *options = qp->options;

	if (options->flags & XRMA_OPT_SERVICE_LEVEL)
		rdma_ah_set_sl(ah, options->service_level);
	if (options->flags & XRMA_OPT_TRAFFIC_CLASS && rdma_ah_get_ah_flags(ah) & IB_AH_GRH)
		ah->grh.traffic_class = options->traffic_class;
	qp->service_level = rdma_ah_get_sl(ah);
	qp->traffic_class = ah->grh.traffic_class;
	qp->gid_index = ah->grh.sgid_index;
}

static int xrma_qp_apply_pkey(struct xrma_qp *qp, struct ib_qp_attr *attr, int mask)
{
	u16 pkey = qp->options->pkey;

	if (!pkey)
		return 0;
	if (qp->iwarp)
		return -ENOKEY;
	if (mask & IB_QP_PKEY_INDEX &&
	    ib_find_pkey(qp->device->ib, qp->port, pkey, &attr->pkey_index))
		return -ENOKEY;
	return 0;
}

/* @attr has what the CM or the peer's address decides, and the options decide the rest. */
int xrma_qp_modify(struct xrma_qp *qp, struct ib_qp_attr *attr, int mask)
{
	const struct xrma_options *options = qp->options;
	int err;

	if (mask & IB_QP_ACCESS_FLAGS) {
		attr->qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
		if (qp->atomics)
			attr->qp_access_flags |= IB_ACCESS_REMOTE_ATOMIC;
	}
	if (mask & IB_QP_AV)
		xrma_qp_apply_classes(qp, &attr->ah_attr);
	attr->min_rnr_timer = XRMA_RNR_TIMER;
	attr->timeout = options->ack_timeout;
	attr->retry_cnt = XRMA_RETRIES;
	attr->rnr_retry = XRMA_RNR_FOR_EVER;
	attr->max_rd_atomic = min(attr->max_rd_atomic, xrma_qp_max_reads(qp));
	attr->max_dest_rd_atomic = min(attr->max_dest_rd_atomic, xrma_qp_max_reads(qp));
	err = xrma_qp_apply_pkey(qp, attr, mask);
	if (err)
		return err;
	if (mask & IB_QP_PKEY_INDEX)
		qp->pkey_index = attr->pkey_index;
	return xrma_verb(ib_modify_qp(qp->ib, attr, mask));
}

static void xrma_qp_set_fenced(struct xrma_qp *qp)
{
	WRITE_ONCE(qp->fenced, true);
	wake_up_all(&qp->wait);
}

/* Ends the peer's access by entering the error state. If that fails, destroying does it. */
void xrma_qp_fence(struct xrma_qp *qp)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	int err;

	err = xrma_verb(ib_modify_qp(qp->ib, &attr, IB_QP_STATE));
	if (qp->device->quirks.late_fence)
		return;
	if (err)
		ibdev_warn_ratelimited(qp->device->ib, "xrma: cannot stop queue pair %u (%pe)\n",
				       qp->ib->qp_num, ERR_PTR(err));
	else
		xrma_qp_set_fenced(qp);
}

/*
 * The device has refused to free something, and may still use memory for it. Returns whether to
 * try again. A driver may refuse until it has reset the device, which it first has removed.
 */
bool xrma_qp_wait_to_retry(struct xrma_qp *qp, const char *what, int err)
{
	bool again = !READ_ONCE(qp->device->leaving);

	ibdev_warn_ratelimited(qp->device->ib, "xrma: cannot %s (%pe); %s\n", what, ERR_PTR(err),
			       again ? "trying again" : "leaving it to the driver");
	if (again)
		msleep(XRMA_RETRY_MS);
	return again;
}

/*
 * After this the device touches no memory for the queue pair, or is being removed. In that case
 * @qp may have been abandoned, and must then never be freed. Each sink is back in its pool.
 */
void xrma_qp_destroy(struct xrma_qp *qp)
{
	struct ib_mr *sink, *next;
	int err;

	while (qp->ib && (err = ib_destroy_qp(qp->ib))) {
		qp->abandoned = !xrma_qp_wait_to_retry(qp, "destroy a queue pair", err);
		if (qp->abandoned)
			break;
		if (!READ_ONCE(qp->fenced))
			xrma_qp_fence(qp);
	}
	xrma_qp_set_fenced(qp);
	/* ib_mr_pool_destroy() would have to come first, while a read might still use a sink. */
	list_for_each_entry_safe(sink, next, &qp->sinks, qp_entry)
		xrma_mr_discard(qp, sink);
	if (qp->abandoned)
		return;
	if (qp->recv_cq)
		ib_destroy_cq(qp->recv_cq);
	if (qp->send_cq)
		ib_destroy_cq(qp->send_cq);
}

/* Lets the device go, once every MR and buffer has. The owner puts the usage later. */
void xrma_qp_unbind(struct xrma_qp *qp)
{
	if (!qp->device)
		return;
	xrma_mr_pool_destroy(qp);
	if (qp->pd && !qp->abandoned)
		ib_dealloc_pd(qp->pd);
	xrma_usage_uncharge_qp(qp->usage);
	if (atomic_dec_and_test(&qp->device->nr_qps))
		wake_up_var(&qp->device->nr_qps);
}

/* Copies out the name of the device. A queue pair that has failed gives its error instead. */
int xrma_qp_device_name(struct xrma_qp *qp, char name[XRMA_DEVICE_NAME_MAX])
{
	int err;

	down_read(&qp->lock);
	err = xrma_qp_error(qp);
	if (!err)
		strscpy(name, qp->device->ib->name, XRMA_DEVICE_NAME_MAX);
	up_read(&qp->lock);
	return err;
}

static void xrma_qp_query(struct xrma_qp *qp, struct xrma_ep_info *info)
{
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr attr = {};

	if (xrma_verb(ib_query_qp(qp->ib, &attr, IB_QP_PATH_MTU, &init)))
		return;
	info->qpn = qp->ib->qp_num;
	info->mtu = max(ib_mtu_enum_to_int(attr.path_mtu), 0);
	if (!qp->iwarp)
		ib_query_pkey(qp->device->ib, qp->port, qp->pkey_index, &info->pkey);
}

/* Reports what is in force on a queue pair that has been connected. */
void xrma_qp_describe(struct xrma_qp *qp, struct xrma_ep_info *info)
{
	info->inline_size = qp->inline_size;
	info->port = qp->port;
	/* Several drivers do not report these as they were given. */
	info->service_level = qp->service_level;
	info->traffic_class = qp->traffic_class;
	info->gid_index = qp->gid_index;
	if (!qp->iwarp)
		info->ack_timeout = qp->options->ack_timeout;
	xrma_qp_device_name(qp, info->device);

	down_read(&qp->lock);
	if (!xrma_qp_error(qp))
		xrma_qp_query(qp, info);
	up_read(&qp->lock);
}
