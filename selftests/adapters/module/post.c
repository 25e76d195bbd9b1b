// SPDX-License-Identifier: GPL-2.0
/* Posting: each work request is checked, recorded, translated, and handed to the carrier. */
#include <linux/bitfield.h>

#include "debugfs.h"
#include "mr.h"
#include "post.h"
#include "rules.h"

/* The carrier's copy of a send request. */
union request {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_ud_wr ud;
	struct ib_reg_wr reg;
};

/**
 * struct cursor - how far a caller's SGEs have been translated
 * @sge: the first SGE that has not been finished
 * @left: the number of such SGEs
 * @offset: the bytes of @sge that have been translated
 */
struct cursor {
	const struct ib_sge *sge;
	int left;
	u32 offset;
};

static int refuse(int err)
{
	atomic_inc(&adapter_debugfs.refusals);
	return err;
}

static u64 wr_id_of(const struct adapter_qp *qp, const struct adapter_entry *entry)
{
	return FIELD_PREP(WR_ID_QP, qp->id) | (entry->number & WR_ID_NUMBER);
}

/* Fills at most @limit of the QP's SGEs, and returns their number or -EFAULT. */
static int translate(struct adapter_qp *qp, struct adapter_entry *entry, struct cursor *at,
		     int limit)
{
	int count;

	for (count = 0; count < limit && at->left; count++) {
		const struct ib_sge *from = at->sge;
		struct ib_sge *to = &qp->sges[count];

		*to = *from;
		if (from->length && from->lkey == qp->ib->pd->local_dma_lkey) {
			to->length = adapter_dma_translate(from->addr + at->offset,
							   from->length - at->offset, &to->addr,
							   &entry->ends);
			if (ADAPTER_BROKEN(qp->dev, !to->length,
					   "an SGE holds an address that is not mapped for DMA"))
				return -EFAULT;
		}
		at->offset += to->length;
		if (at->offset == from->length)
			*at = (struct cursor){ .sge = from + 1, .left = at->left - 1 };
	}
	return count;
}

static int to_carrier(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	const struct ib_send_wr *bad_wr;

	return qp->dev->carrier.post_send(qp->ib, wr, &bad_wr);
}

/* No MR has the key zero, so the carrier fails this request in its turn, and stops the QP. */
static int post_failure(struct adapter_qp *qp, struct adapter_entry *entry,
			enum ib_wc_status status)
{
	struct ib_send_wr wr = { .wr_id = wr_id_of(qp, entry), .opcode = IB_WR_LOCAL_INV };

	if (!qp->stopped)
		entry->failure = status;
	return to_carrier(qp, &wr);
}

/* Posts the SGEs that have been translated as a request of their own, ahead of the rest. */
static int post_piece(struct adapter_qp *qp, union request *request)
{
	struct ib_rdma_wr piece = request->rdma;

	piece.wr.wr_id |= WR_ID_PIECE;
	piece.wr.send_flags &= IB_SEND_FENCE;
	piece.wr.opcode = adapter_is_read(&piece.wr) ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE;
	request->rdma.remote_addr += adapter_length(&piece.wr);
	return to_carrier(qp, &piece.wr);
}

static int post_translated(struct adapter_qp *qp, struct adapter_entry *entry,
			   union request *request)
{
	struct ib_send_wr *wr = &request->wr;
	struct cursor at = { .sge = wr->sg_list, .left = wr->num_sge };
	int limit = qp->carrier_cap.max_send_sge;
	bool split = false;
	int err;

	if (adapter_is_read(wr))
		limit = min(limit, qp->dev->carrier_attrs.max_sge_rd);
	wr->sg_list = qp->sges;
	for (;;) {
		wr->num_sge = translate(qp, entry, &at, limit);
		if (wr->num_sge < 0)
			return post_failure(qp, entry, IB_WC_LOC_PROT_ERR);
		if (!at.left) {
			err = to_carrier(qp, wr);
			break;
		}
		if (ADAPTER_BROKEN(qp->dev, !adapter_is_read(wr) && !adapter_is_write(wr),
				   "the model cannot carry a SEND of so many pieces"))
			return -EINVAL;
		split = true;
		err = post_piece(qp, request);
		if (err)
			break;
	}
	ADAPTER_BROKEN(qp->dev, split && err == -ENOMEM,
		       "the model cannot carry so many pieces at a time");
	return err;
}

/*
 * After a retransmission rxe would run a REG_MR again, as no adapter does. Its LOCAL_INV waits
 * until nothing is ahead that could be sent again.
 */
static int post_barrier(struct adapter_qp *qp, const struct ib_send_wr *next, struct ib_mr *mr)
{
	struct ib_send_wr wr = {
		.wr_id = next->wr_id | WR_ID_PIECE,
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = adapter_mr_carrier_key(mr),
	};

	return adapter_is_iwarp(qp->dev) ? 0 : to_carrier(qp, &wr);
}

static int post_registration(struct adapter_qp *qp, struct adapter_entry *entry,
			     union request *request)
{
	struct ib_mr *mr = request->reg.mr;
	int err;

	if (!adapter_mr_prepare_registration(qp, &request->reg))
		return post_failure(qp, entry, IB_WC_MW_BIND_ERR);
	err = post_barrier(qp, &request->wr, mr);
	if (!err)
		err = to_carrier(qp, &request->wr);
	if (!err)
		adapter_mr_registered(mr, request->reg.key, request->reg.access);
	return err;
}

static int post_invalidation(struct adapter_qp *qp, struct adapter_entry *entry,
			     const struct ib_send_wr *wr)
{
	int err;

	if (!adapter_mr_may_invalidate(qp, wr))
		return post_failure(qp, entry, IB_WC_MW_BIND_ERR);
	err = to_carrier(qp, wr);
	if (!err)
		adapter_mr_begin_invalidation(qp, entry, wr->ex.invalidate_rkey);
	return err;
}

static int post_transfer(struct adapter_qp *qp, struct adapter_entry *entry,
			 union request *request)
{
	struct ib_send_wr *wr = &request->wr;
	struct adapter_device *dev = qp->dev;
	u32 sink = 0;
	int err;

	entry->length = adapter_length(wr);
	if (wr->send_flags & IB_SEND_INLINE)
		return to_carrier(qp, wr);
	if (!adapter_mr_use(qp, entry, wr))
		return post_failure(qp, entry, IB_WC_LOC_ACCESS_ERR);

	if (wr->opcode == IB_WR_RDMA_READ_WITH_INV && wr->num_sge) {
		sink = wr->sg_list[0].lkey;
		if (ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_READ_WITH_INV_HAS_KEY) &&
				   wr->ex.invalidate_rkey != sink,
				   "a READ_WITH_INV invalidates ex.invalidate_rkey, not its sink"))
			wr->opcode = IB_WR_RDMA_READ;
	}
	err = post_translated(qp, entry, request);
	if (!err && wr->opcode == IB_WR_RDMA_READ_WITH_INV)
		adapter_mr_begin_invalidation(qp, entry, sink);
	return err;
}

static void copy_request(struct adapter_qp *qp, union request *to, const struct ib_send_wr *wr)
{
	if (qp->ib->qp_type == IB_QPT_GSI || qp->ib->qp_type == IB_QPT_UD)
		to->ud = *ud_wr(wr);
	else if (adapter_is_read(wr) || adapter_is_write(wr))
		to->rdma = *rdma_wr(wr);
	else if (wr->opcode == IB_WR_ATOMIC_CMP_AND_SWP || wr->opcode == IB_WR_ATOMIC_FETCH_AND_ADD)
		to->atomic = *atomic_wr(wr);
	else if (wr->opcode == IB_WR_REG_MR)
		to->reg = *reg_wr(wr);
	else
		to->wr = *wr;
	to->wr.next = NULL;

	if (adapter_is_write(wr) && adapter_has(qp->dev, QUIRK_WRITE_IGNORES_FENCE))
		to->wr.send_flags &= ~IB_SEND_FENCE;
}

static int post_one_send(struct adapter_qp *qp, const struct ib_send_wr *wr)
{
	struct adapter_entry *entry = adapter_queue_next(&qp->sq, wr->wr_id);
	union request request = {};
	int err;

	if (!entry)
		return refuse(-ENOMEM);
	if (adapter_qp_is_rc(qp)) {
		err = adapter_rules_check_send(qp, wr);
		if (err)
			return refuse(err);
	}

	copy_request(qp, &request, wr);
	request.wr.wr_id = wr_id_of(qp, entry);
	if (wr->opcode == IB_WR_REG_MR)
		err = post_registration(qp, entry, &request);
	else if (wr->opcode == IB_WR_LOCAL_INV)
		err = post_invalidation(qp, entry, &request.wr);
	else
		err = post_transfer(qp, entry, &request);
	if (err)
		return err;

	entry->awaited = qp->signals_all || (wr->send_flags & IB_SEND_SIGNALED);
	qp->sq.head++;
	return 0;
}

int adapter_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
		      const struct ib_send_wr **bad_wr)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_qp *qp = adapter_qp_of(dev, ib);
	unsigned long flags;
	int err;

	if (!qp->ib || !wr)
		return dev->carrier.post_send(ib, wr, bad_wr);
	err = adapter_rules_check_chain(qp, wr);
	if (err) {
		*bad_wr = wr;
		return refuse(err);
	}

	spin_lock_irqsave(&qp->lock, flags);
	for (; wr; wr = wr->next) {
		err = post_one_send(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	spin_unlock_irqrestore(&qp->lock, flags);
	return err;
}

static int post_one_recv(struct adapter_qp *qp, const struct ib_recv_wr *wr)
{
	struct adapter_entry *entry = adapter_queue_next(&qp->rq, wr->wr_id);
	struct cursor at = { .sge = wr->sg_list, .left = wr->num_sge };
	struct ib_recv_wr copy = { .sg_list = qp->sges };
	struct adapter_device *dev = qp->dev;
	const struct ib_recv_wr *bad_wr;
	int err;

	if (!entry) {
		ADAPTER_BROKEN(dev, adapter_has(dev, QUIRK_RECV_QUEUE_UNCHECKED),
			       "a receive that is posted to a full queue overwrites another");
		return refuse(-ENOMEM);
	}
	if (adapter_qp_is_rc(qp)) {
		err = adapter_rules_check_recv(qp, wr);
		if (err)
			return refuse(err);
	}

	copy.wr_id = wr_id_of(qp, entry) | WR_ID_RECV;
	copy.num_sge = translate(qp, entry, &at, qp->carrier_cap.max_recv_sge);
	if (copy.num_sge < 0)
		return copy.num_sge;
	if (ADAPTER_BROKEN(dev, at.left, "the model cannot carry a receive of so many pieces"))
		return -EINVAL;
	err = dev->carrier.post_recv(qp->ib, &copy, &bad_wr);
	if (err)
		return err;

	entry->awaited = true;
	qp->rq.head++;
	return 0;
}

int adapter_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad_wr)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_qp *qp = adapter_qp_of(dev, ib);
	unsigned long flags;
	int err = 0;

	if (!qp->ib)
		return dev->carrier.post_recv(ib, wr, bad_wr);

	spin_lock_irqsave(&qp->lock, flags);
	for (; wr; wr = wr->next) {
		err = post_one_recv(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	spin_unlock_irqrestore(&qp->lock, flags);
	return err;
}
