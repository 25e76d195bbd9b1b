// SPDX-License-Identifier: GPL-2.0
/* Adding reads, writes and atomics to the send queue, and taking turns when it is full. */
#include <linux/uaccess.h>
#include <rdma/mr_pool.h>

#include "core/batch.h"
#include "rdma/hw/inject.h"
#include "rdma/hw/sendq_ring.h"

static u32 xrma_sendq_slice(const struct xrma_sendq *sendq)
{
	return READ_ONCE(sendq->shared) ? XRMA_SHARED_SLICE : XRMA_SLICE;
}

static struct xrma_sendq_entry *xrma_sendq_push_data(struct xrma_sendq *sendq,
						     struct xrma_rdma *rdma, u32 bytes, u8 wrs)
{
	struct xrma_sendq_entry *entry = xrma_sendq_push(sendq, &rdma->send);

	entry->data_bytes = bytes;
	entry->data_wrs = wrs;
	sendq->chain->data_bytes += bytes;
	sendq->data_bytes += bytes;
	WRITE_ONCE(sendq->data_wrs, sendq->data_wrs + wrs);
	rdma->length = bytes;
	xrma_op_hold(rdma->op);
	return entry;
}

/* Ends the adding of data. Its thread may lose the CPU before it commits, or while it polls. */
static void xrma_sendq_added(struct xrma_sendq *sendq)
{
	if (likely(!atomic_read(&sendq->urgent)))
		return;
	xrma_sendq_post(sendq);
	xrma_sendq_arm(sendq);
}

/* An iWARP read takes a sink, and a second work request to register that. */
static bool xrma_sendq_has_room(const struct xrma_sendq *sendq)
{
	return sendq->data_wrs + 1 + sendq->qp->iwarp <= sendq->depth &&
	       sendq->data_bytes < XRMA_SLICES * xrma_sendq_slice(sendq) &&
	       sendq->sinks < XRMA_SINKS;
}

/* Returns the flow whose turn is next, or NULL. Flows that no longer wait are dropped here. */
static struct xrma_flow *xrma_sendq_next_flow(struct xrma_sendq *sendq)
{
	struct xrma_flow *flow;

	while ((flow = list_first_entry_or_null(&sendq->flows, struct xrma_flow, list)) &&
	       list_empty(&flow->waiting))
		list_del_init(&flow->list);
	return flow;
}

/* The flow's endpoint has no operations left, and is being freed. */
void xrma_sendq_remove_flow(struct xrma_sendq *sendq, struct xrma_flow *flow)
{
	spin_lock(&sendq->lock);
	WARN_ON_ONCE(!list_empty(&flow->waiting));
	list_del(&flow->list);
	spin_unlock(&sendq->lock);
}

/* Returns whether @rdma may be added now. If not, *@step says what has become of its operation. */
static bool xrma_sendq_admit(struct xrma_sendq *sendq, const struct xrma_rdma *rdma,
			     enum xrma_step *step)
{
	int err = xrma_qp_error(sendq->qp);
	struct xrma_op *op = rdma->op;

	lockdep_assert_held(&sendq->lock);
	*step = xrma_op_end_stage(op, err);
	if (err)
		return false;
	if (xrma_sendq_has_room(sendq) && (op->has_turn || !xrma_sendq_next_flow(sendq)))
		return true;
	op->has_turn = false;
	*step = xrma_op_park_for(op, XRMA_WAITS_SEND_QUEUE, &rdma->flow->waiting, &sendq->lock);
	if (list_empty(&rdma->flow->list))
		list_add_tail(&rdma->flow->list, &sendq->flows);
	return false;
}

/* Parks the operation if @rdma could not be added now, so that it pins no pages too early. */
enum xrma_step xrma_sendq_wait_for_room(struct xrma_sendq *sendq, const struct xrma_rdma *rdma)
{
	enum xrma_step step;

	spin_lock(&sendq->lock);
	xrma_sendq_admit(sendq, rdma, &step);
	spin_unlock(&sendq->lock);
	return step;
}

static struct ib_send_wr *xrma_chain_add_rdma(struct xrma_chain *chain,
					      const struct xrma_rdma *rdma,
					      enum ib_wr_opcode opcode, int nr_sges)
{
	struct ib_rdma_wr *wr = &xrma_chain_add(chain, opcode, nr_sges)->rdma;

	wr->remote_addr = rdma->remote_addr;
	wr->rkey = rdma->rkey;
	return &wr->wr;
}

/* Adds a write that carries its bytes. It needs a fault if they are not present at @from. */
enum xrma_step xrma_sendq_add_inline(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				     sockptr_t from)
{
	u32 length = rdma->length;
	struct xrma_chain *chain;
	struct ib_send_wr *wr;
	enum xrma_step step;
	u8 *data;

	rdma->length = 0;
	spin_lock(&sendq->lock);
	if (!xrma_sendq_admit(sendq, rdma, &step))
		goto unlock;
	chain = xrma_sendq_chain(sendq, length);
	data = chain->inline_data + chain->nr_inline;
	pagefault_disable();
	if (copy_from_sockptr(data, from, length))
		step = XRMA_STEP_NEEDS_FAULT;
	pagefault_enable();
	if (step != XRMA_STEP_DONE)
		goto unlock;

	chain->nr_inline += length;
	wr = xrma_chain_add_rdma(chain, rdma, IB_WR_RDMA_WRITE, 1);
	wr->send_flags = IB_SEND_INLINE;
	wr->sg_list[0] = (struct ib_sge) { (uintptr_t)data, length };
	xrma_sendq_push_data(sendq, rdma, length, 1);
	xrma_sendq_added(sendq);
unlock:
	spin_unlock(&sendq->lock);
	return step;
}

/* Maps a sink from the pool onto @nr entries. */
static struct ib_mr *xrma_sendq_map_sink(struct xrma_sendq *sendq, const struct ib_sge *sges,
					 int nr)
{
	u32 page_size = sendq->qp->device->base_page_size;
	struct ib_mr *mr = ib_mr_pool_get(sendq->qp->ib, &sendq->qp->sinks);
	struct scatterlist *sgl = sendq->chain->sgl;
	int i;

	if (WARN_ON_ONCE(!mr))
		return NULL;
	sg_init_table(sgl, nr);
	for (i = 0; i < nr; i++) {
		sg_dma_address(&sgl[i]) = sges[i].addr;
		sg_dma_len(&sgl[i]) = sges[i].length;
	}
	if (xrma_verb(ib_map_mr_sg(mr, sgl, nr, NULL, page_size)) != nr) {
		ib_mr_pool_put(sendq->qp->ib, &sendq->qp->sinks, mr);
		return NULL;
	}
	sendq->sinks++;
	mr->iova = page_size + (sges[0].addr & (page_size - 1));
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	return mr;
}

/* On iWARP, the target of a read must be one segment of an MR that the peer may write to. */
static int xrma_sendq_add_iwarp_read(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				     const struct xrma_dma *dma, u64 offset, u32 length)
{
	struct xrma_chain *chain = xrma_sendq_chain(sendq, 0);
	const struct xrma_device *device = sendq->qp->device;
	struct ib_sge *sges = xrma_chain_next_sges(chain);
	struct xrma_sendq_entry *entry;
	int nr = XRMA_MAX_SGES;
	struct ib_send_wr *wr;
	struct ib_mr *sink;

	length = min(length, (device->max_mr_pages - 1) * device->base_page_size);
	length = xrma_dma_gather(dma, offset, length, 0, sges, &nr);
	sink = xrma_sendq_map_sink(sendq, sges, nr);
	if (!sink)
		return -EIO;

	xrma_chain_add_reg(chain, sink, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	wr = xrma_chain_add_rdma(chain, rdma, IB_WR_RDMA_READ_WITH_INV, 1);
	wr->sg_list[0] = (struct ib_sge) { sink->iova, sink->length, sink->lkey };
	/* Some drivers take the key to invalidate from here, and others from the entry. */
	wr->ex.invalidate_rkey = sink->lkey;
	entry = xrma_sendq_push_data(sendq, rdma, length, 2);
	entry->sink = sink;
	entry->needs_own_wc = true;
	wr->send_flags = IB_SEND_SIGNALED;
	wr->wr_id = sendq->tail;
	return 0;
}

static void xrma_sendq_add_gather(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				  const struct xrma_dma *dma, u64 offset, u32 length)
{
	struct xrma_chain *chain = xrma_sendq_chain(sendq, 0);
	struct xrma_qp *qp = sendq->qp;
	bool write = rdma->op->write;
	int nr = write ? qp->max_sges : qp->max_read_sges;

	length = xrma_dma_gather(dma, offset, length, qp->pd->local_dma_lkey,
				 xrma_chain_next_sges(chain), &nr);
	xrma_chain_add_rdma(chain, rdma, write ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ, nr);
	xrma_sendq_push_data(sendq, rdma, length, 1);
}

/* Adds a read or a write for as many of the bytes from @offset in @dma as one can move. */
enum xrma_step xrma_sendq_add_zcopy(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				    const struct xrma_dma *dma, u64 offset)
{
	u32 length = min(rdma->length, xrma_sendq_slice(sendq));
	struct xrma_op *op = rdma->op;
	enum xrma_step step;
	int err = 0;

	rdma->length = 0;
	spin_lock(&sendq->lock);
	if (xrma_sendq_admit(sendq, rdma, &step)) {
		if (sendq->qp->iwarp && !op->write)
			err = xrma_sendq_add_iwarp_read(sendq, rdma, dma, offset, length);
		else
			xrma_sendq_add_gather(sendq, rdma, dma, offset, length);
		xrma_op_fail(op, err);
		xrma_sendq_added(sendq);
	}
	spin_unlock(&sendq->lock);
	return step;
}

/* Adds an atomic on one aligned 64-bit word. */
enum xrma_step xrma_sendq_add_atomic(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				     enum ib_wr_opcode opcode, u64 compare_add, u64 swap)
{
	struct xrma_qp *qp = sendq->qp;
	struct ib_atomic_wr *wr;
	enum xrma_step step;
	u64 result;

	rdma->length = 0;
	spin_lock(&sendq->lock);
	if (!xrma_sendq_admit(sendq, rdma, &step))
		goto unlock;
	result = sendq->results.at->dma + xrma_sendq_result_offset(sendq, sendq->tail);
	ib_dma_sync_single_for_device(qp->device->ib, result, sizeof(u64), DMA_FROM_DEVICE);

	wr = &xrma_chain_add(xrma_sendq_chain(sendq, 0), opcode, 1)->atomic;
	wr->wr.sg_list[0] = (struct ib_sge) { result, sizeof(u64), qp->pd->local_dma_lkey };
	wr->remote_addr = rdma->remote_addr;
	wr->rkey = rdma->rkey;
	wr->compare_add = compare_add;
	wr->swap = swap;
	xrma_sendq_push_data(sendq, rdma, sizeof(u64), 1)->is_atomic = true;
	xrma_sendq_added(sendq);
unlock:
	spin_unlock(&sendq->lock);
	return step;
}

static struct xrma_op *xrma_sendq_next_waiter(struct xrma_sendq *sendq)
{
	struct xrma_op *op = NULL;
	struct xrma_flow *flow;

	spin_lock(&sendq->lock);
	flow = xrma_sendq_next_flow(sendq);
	if (flow && (sendq->stopped || xrma_sendq_has_room(sendq))) {
		op = xrma_op_unpark_first(&flow->waiting);
		list_move_tail(&flow->list, &sendq->flows);
	}
	spin_unlock(&sendq->lock);
	return op;
}

/* Flows take turns, as do a flow's operations: one that fills the queue goes to the back. */
void xrma_sendq_wake(struct xrma_sendq *sendq)
{
	struct xrma_batch batch = {};
	struct xrma_op *op;

	while ((op = xrma_sendq_next_waiter(sendq))) {
		op->has_turn = true;
		xrma_op_run(op, &batch);
	}
	xrma_batch_flush(&batch);
}
