// SPDX-License-Identifier: GPL-2.0
/* Queue pairs: their sizes, their states, and the completions that belong to them. */
#include <linux/bitfield.h>
#include <linux/sizes.h>
#include <rdma/siw-abi.h>

#include "cq.h"
#include "debugfs.h"
#include "mlx5_builder.h"
#include "mr.h"
#include "qp.h"

/* No attribute reports this. */
#define RXE_MAX_INLINE	512

static DEFINE_XARRAY_ALLOC1(qps);
static u32 next_id;

/*
 * Behind an IOMMU, a request can have more pieces than the carrier has SGEs, and is then split.
 * This many further entries hold more than 128 MiB in single pages. On rxe, each REG_MR takes one
 * more as well.
 */
u32 adapter_qp_spare_entries(const struct adapter_device *dev)
{
	if (!adapter_dma_scatters())
		return adapter_is_iwarp(dev) ? 0 : SZ_64;
	return adapter_is_iwarp(dev) ? SZ_8K : SZ_1K + SZ_64;
}

/* A peer can reach an MR only through a QP of the same PD. */
bool adapter_qp_runs_in(const struct ib_pd *pd)
{
	struct adapter_qp *qp;
	unsigned long id;
	bool runs = false;

	rcu_read_lock();
	xa_for_each(&qps, id, qp)
		runs |= qp->ib->pd == pd && !READ_ONCE(qp->stopped);
	rcu_read_unlock();
	return runs;
}

static void lower_to_carrier(const struct adapter_device *dev, struct ib_qp_cap *cap)
{
	const struct ib_device_attr *attrs = &dev->carrier_attrs;
	u32 max_inline = adapter_is_iwarp(dev) ? SIW_MAX_INLINE : RXE_MAX_INLINE;

	cap->max_send_wr = min_t(u32, cap->max_send_wr, attrs->max_qp_wr);
	cap->max_recv_wr = min_t(u32, cap->max_recv_wr, attrs->max_qp_wr);
	cap->max_send_sge = min_t(u32, cap->max_send_sge, attrs->max_send_sge);
	cap->max_recv_sge = min_t(u32, cap->max_recv_sge, attrs->max_recv_sge);
	cap->max_inline_data = min(cap->max_inline_data, max_inline);
}

static int size_queues(struct adapter_qp *qp, struct ib_qp_cap *cap)
{
	struct adapter_device *dev = qp->dev;
	const struct adapter_profile *profile = dev->profile;
	struct ib_qp_cap asked = *cap, possible = *cap;
	int err;

	qp->room = *cap;
	if (adapter_qp_is_rc(qp) && profile->size_queues) {
		err = profile->size_queues(&profile->attrs, cap, &qp->room);
		if (err)
			return err;
	}
	lower_to_carrier(dev, &possible);
	if (memcmp(&possible, &asked, sizeof(asked)))
		return -EINVAL;
	lower_to_carrier(dev, cap);
	lower_to_carrier(dev, &qp->room);

	qp->carrier_cap = qp->room;
	qp->carrier_cap.max_send_wr += adapter_qp_spare_entries(dev);
	if (adapter_dma_scatters()) {
		qp->carrier_cap.max_send_sge = ADAPTER_MAX_SGE;
		qp->carrier_cap.max_recv_sge = ADAPTER_MAX_SGE;
	}
	lower_to_carrier(dev, &qp->carrier_cap);
	return 0;
}

static void free_parts(struct adapter_qp *qp)
{
	if (adapter_qp_is_rc(qp))
		atomic_dec(&qp->dev->nr_qps);
	if (qp->id) {
		xa_erase(&qps, qp->id);
		synchronize_rcu_expedited();
	}
	mlx5_builder_destroy(qp->builder);
	adapter_queue_free(&qp->rq);
	adapter_queue_free(&qp->sq);
}

/* free_parts() undoes this, whether it succeeds or fails. */
static int make_parts(struct adapter_qp *qp, struct ib_qp_cap *cap)
{
	struct adapter_device *dev = qp->dev;
	struct ib_qp_cap asked = *cap;
	int err;

	if (adapter_qp_is_rc(qp) && atomic_inc_return(&dev->nr_qps) > dev->ib->attrs.max_qp)
		return -ENOMEM;
	err = size_queues(qp, cap);
	if (err)
		return err;
	if (adapter_qp_is_rc(qp) && dev->profile->driver_id == RDMA_DRIVER_MLX5) {
		struct mlx5_builder *builder;

		builder = mlx5_builder_create(&asked, dev->umr_modify_atomic_disabled);
		if (IS_ERR(builder))
			return PTR_ERR(builder);
		qp->builder = builder;
	}
	err = adapter_queue_init(&qp->sq, qp->room.max_send_wr);
	if (err)
		return err;
	err = adapter_queue_init(&qp->rq, qp->room.max_recv_wr);
	if (err)
		return err;
	err = xa_alloc_cyclic(&qps, &qp->id, qp, xa_limit_31b, &next_id, GFP_KERNEL);
	return min(err, 0);
}

int adapter_qp_create(struct ib_qp *ib, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_qp *qp = adapter_qp_of(dev, ib);
	struct ib_qp_init_attr carrier_init = *init;
	struct ib_qp_cap cap = init->cap;
	int err;

	if (udata)
		return dev->carrier.create_qp(ib, init, udata);
	/* Shared receive queues are not modelled. */
	if (init->srq)
		return -EOPNOTSUPP;

	qp->ib = ib;
	qp->dev = dev;
	qp->signals_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	spin_lock_init(&qp->lock);
	err = make_parts(qp, &cap);
	if (err)
		goto free_parts;

	adapter_device_command(dev, COMMAND_CREATE_QP);
	carrier_init.cap = qp->carrier_cap;
	err = dev->carrier.create_qp(ib, &carrier_init, NULL);
	if (err)
		goto free_parts;
	init->cap = cap;
	return 0;

free_parts:
	free_parts(qp);
	return err;
}

/* This is the last moment at which the device could reach what outstanding requests name. */
static void check_before_stopping(struct adapter_qp *qp)
{
	struct ib_qp_init_attr init = {};
	struct ib_qp_attr attr = {};

	if (!adapter_dma_scatters() || qp->dev->carrier.query_qp(qp->ib, &attr, IB_QP_STATE, &init))
		return;
	if (attr.qp_state != IB_QPS_RTR && attr.qp_state != IB_QPS_RTS)
		return;

	spin_lock_irq(&qp->lock);
	if (!qp->stopped) {
		adapter_queue_check_mappings(qp->dev, &qp->sq);
		adapter_queue_check_mappings(qp->dev, &qp->rq);
	}
	spin_unlock_irq(&qp->lock);
}

/* Each RoCE driver's modify_qp holds the numbers of reads to the device's. */
static int check_attrs(struct adapter_device *dev, const struct ib_qp_attr *attr, int mask)
{
	const struct ib_device_attr *limits = &dev->ib->attrs;

	if ((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > limits->max_qp_init_rd_atom &&
	    !adapter_has(dev, QUIRK_CLAMPS_RD_ATOMIC))
		return -EINVAL;
	if ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > limits->max_qp_rd_atom)
		return -EINVAL;
	if ((mask & IB_QP_PKEY_INDEX) && !adapter_is_iwarp(dev) &&
	    attr->pkey_index >= dev->ib->port_data[1].immutable.pkey_tbl_len)
		return -EINVAL;
	return 0;
}

static void record_attrs(struct adapter_device *dev, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_AV) {
		atomic_set(&adapter_debugfs.last_sl, rdma_ah_get_sl(&attr->ah_attr));
		atomic_set(&adapter_debugfs.last_traffic_class,
			   rdma_ah_read_grh(&attr->ah_attr)->traffic_class);
	}
	if (mask & IB_QP_PKEY_INDEX) {
		atomic_set(&adapter_debugfs.last_pkey_index, attr->pkey_index);
		ADAPTER_BROKEN(dev, dev->pkeys && attr->pkey_index != ADAPTER_PKEY_INDEX,
			       "a QP was given a P_Key index that is not its route's");
	}
}

int adapter_qp_modify(struct ib_qp *ib, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	bool stops = (mask & IB_QP_STATE) && attr->qp_state == IB_QPS_ERR;
	struct adapter_qp *qp = adapter_qp_of(dev, ib);
	int err;

	if (!adapter_qp_is_rc(qp))
		return dev->carrier.modify_qp(ib, attr, mask, udata);
	/* The record of outstanding requests would have to be emptied, and the CQs with it. */
	if ((mask & IB_QP_STATE) && attr->qp_state == IB_QPS_RESET && (qp->sq.head || qp->rq.head))
		return -EOPNOTSUPP;
	err = check_attrs(dev, attr, mask);
	if (err)
		return err;

	adapter_device_command(dev, COMMAND_MODIFY_QP);
	if (stops) {
		if (adapter_should_fail(&adapter_debugfs.fail_qp_error))
			return -EIO;
		if (adapter_has(dev, QUIRK_ERROR_STATE_IS_LATE))
			return 0;
		check_before_stopping(qp);
	}
	err = dev->carrier.modify_qp(ib, attr, mask, udata);
	if (err)
		return err;

	record_attrs(dev, attr, mask);
	spin_lock_irq(&qp->lock);
	qp->stopped |= stops;
	spin_unlock_irq(&qp->lock);
	return 0;
}

int adapter_qp_query(struct ib_qp *ib, struct ib_qp_attr *attr, int mask,
		     struct ib_qp_init_attr *init)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_qp *qp = adapter_qp_of(dev, ib);
	int err = dev->carrier.query_qp(ib, attr, mask, init);

	if (err || !qp->ib)
		return err;
	adapter_device_command(dev, COMMAND_QUERY_QP);
	attr->cap = qp->room;
	init->cap = qp->room;
	return 0;
}

int adapter_qp_destroy(struct ib_qp *ib, struct ib_udata *udata)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_qp *qp = adapter_qp_of(dev, ib);
	int err;

	if (!qp->ib)
		return dev->carrier.destroy_qp(ib, udata);
	adapter_device_command(dev, COMMAND_DESTROY_QP);
	if (adapter_qp_is_rc(qp) && adapter_should_fail(&adapter_debugfs.fail_destroy_qp))
		return -EIO;
	check_before_stopping(qp);
	err = dev->carrier.destroy_qp(ib, udata);
	if (err)
		return err;

	xa_erase(&qps, qp->id);
	qp->id = 0;
	if (adapter_dma_scatters())
		synchronize_rcu_expedited();
	adapter_cq_wait_for_poll(ib->send_cq);
	adapter_cq_wait_for_poll(ib->recv_cq);
	free_parts(qp);
	return 0;
}

static void complete_recv(struct adapter_qp *qp, u32 number, struct ib_wc *wc)
{
	adapter_queue_complete(qp->dev, &qp->rq, number, wc, !qp->stopped);
	if (wc->status != IB_WC_SUCCESS)
		return;
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE)
		adapter_mr_invalidated_by_peer(qp->dev, wc->ex.invalidate_rkey);
	if (qp->dev->pkeys)
		wc->pkey_index = ADAPTER_PKEY_INDEX;
}

/**
 * adapter_qp_complete() - turn a carrier's completion into the caller's
 * @wc: the completion
 *
 * No real driver returns a completion of a QP that has been destroyed.
 *
 * Context: The poll lock of the CQ is held, which keeps the QP from being freed.
 * Return: Whether the caller is to see the completion.
 */
bool adapter_qp_complete(struct ib_wc *wc)
{
	struct adapter_qp *qp = xa_load(&qps, FIELD_GET(WR_ID_QP, wc->wr_id));
	u32 number = FIELD_GET(WR_ID_NUMBER, wc->wr_id);
	bool piece = wc->wr_id & WR_ID_PIECE;
	struct adapter_entry *entry;

	if (!qp)
		return false;

	spin_lock(&qp->lock);
	qp->stopped |= wc->status != IB_WC_SUCCESS;
	entry = adapter_queue_entry(&qp->sq, number);
	if (wc->wr_id & WR_ID_RECV) {
		complete_recv(qp, number, wc);
	} else if (!piece) {
		adapter_queue_complete(qp->dev, &qp->sq, number, wc, !qp->stopped);
		wc->byte_len = entry->length;
	} else if (!entry->piece_status) {
		entry->piece_status = wc->status;
	}
	spin_unlock(&qp->lock);
	return !piece;
}
