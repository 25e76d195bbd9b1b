// SPDX-License-Identifier: GPL-2.0
/*
 * A link's send queue.
 *
 * Work requests are gathered under the link's lock and posted as one chain, of
 * which only the last is signalled. A ring of pieces remembers what each holds.
 * The completion queue is armed on demand, since a waiter that polls it directly
 * is quicker than its interrupt.
 */
#include "link.h"

#define XRMA_POLL_BATCH 16

void xrma_runner_lock(struct xrma_runner *runner, struct xrma_link *link)
{
	if (runner->link == link)
		return;
	xrma_runner_flush(runner);
	spin_lock(&link->lock);
	__release(&link->lock);		/* it is the runner's */
	runner->link = link;
}

void __xrma_sendq_arm(struct xrma_link *link)
{
	struct xrma_sendq *sendq = &link->sendq;

	lockdep_assert_held(&link->lock);
	if (link->stopped || sendq->head == sendq->tail || READ_ONCE(sendq->armed))
		return;
	WRITE_ONCE(sendq->armed, true);
	if (ib_req_notify_cq(link->send_cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS))
		xrma_link_kick(link);
}

bool xrma_sendq_has_data(const struct xrma_link *link)
{
	return READ_ONCE(link->sendq.wrs);
}

/* After polling. The control channel arms for itself, when it needs its buffers back. */
void xrma_sendq_arm(struct xrma_link *link)
{
	if (!xrma_sendq_has_data(link))
		return;
	spin_lock(&link->lock);
	__xrma_sendq_arm(link);
	spin_unlock(&link->lock);
}

/* Returns whether there was anything to post. */
bool xrma_sendq_post(struct xrma_link *link)
{
	struct xrma_chain *chain = link->sendq.chain;
	struct ib_send_wr *last;

	lockdep_assert_held(&link->lock);
	if (link->stopped || !chain || !chain->nr_wrs)
		return false;
	last = &chain->wrs[chain->nr_wrs - 1].wr;
	last->send_flags |= IB_SEND_SIGNALED;
	last->wr_id = link->sendq.tail;
	if (xrma_verb(ib_post_send(link->qp, &chain->wrs[0].wr, NULL)))
		xrma_link_fail(link, -ECONNRESET);
	xrma_device_count_add(link->device, work_requests, chain->nr_wrs);
	xrma_device_count(link->device, doorbells);
	chain->nr_wrs = 0;
	chain->nr_sges = 0;
	chain->nr_inline = 0;
	return true;
}

void __xrma_runner_flush(struct xrma_runner *runner)
{
	struct xrma_link *link = runner->link;

	xrma_sendq_post(link);
	if (!runner->will_poll)
		__xrma_sendq_arm(link);
	runner->link = NULL;
	__acquire(&link->lock);		/* from the runner */
	spin_unlock(&link->lock);
}

/* Before each piece: makes sure that its work requests will fit in the chain. */
void xrma_sendq_make_room(struct xrma_link *link, unsigned int wrs, unsigned int bytes)
{
	struct xrma_chain *chain = link->sendq.chain;

	if (chain->nr_wrs + wrs > XRMA_CHAIN_WRS || chain->nr_inline + bytes > XRMA_CHAIN_INLINE ||
	    chain->nr_sges + XRMA_MAX_SGES > XRMA_CHAIN_SGES)
		xrma_sendq_post(link);
}

/* Adds a work request, which takes the chain's next @nr_sges entries. */
union xrma_wr *xrma_sendq_wr(struct xrma_link *link, enum ib_wr_opcode opcode, int nr_sges)
{
	struct xrma_chain *chain = link->sendq.chain;
	union xrma_wr *wr = &chain->wrs[chain->nr_wrs];

	lockdep_assert_held(&link->lock);
	memset(wr, 0, sizeof(*wr));
	wr->wr.opcode = opcode;
	wr->wr.sg_list = &chain->sges[chain->nr_sges];
	wr->wr.num_sge = nr_sges;
	if (chain->nr_wrs++)
		wr[-1].wr.next = &wr->wr;
	chain->nr_sges += nr_sges;
	return wr;
}

void xrma_sendq_reg(struct xrma_link *link, struct ib_mr *mr, int access)
{
	struct ib_reg_wr *wr = &xrma_sendq_wr(link, IB_WR_REG_MR, 0)->reg;

	wr->mr = mr;
	wr->key = mr->rkey;
	wr->access = access;
}

/* Records the work requests that were added since the last piece. */
struct xrma_piece *xrma_sendq_piece(struct xrma_link *link)
{
	struct xrma_piece *piece = &link->sendq.pieces[link->sendq.tail++ & link->sendq.mask];

	memset(piece, 0, sizeof(*piece));
	return piece;
}

/* Gives back what the oldest piece holds, but for its operation, which it returns. */
static struct xrma_op *xrma_sendq_retire(struct xrma_link *link, bool completed)
{
	struct xrma_sendq *sendq = &link->sendq;
	u32 index = sendq->head++ & sendq->mask;
	struct xrma_piece *piece = &sendq->pieces[index];

	sendq->wrs -= piece->wrs;
	sendq->reg_wrs -= piece->reg_wrs;
	sendq->bytes -= piece->bytes;
	if (piece->buffer)
		__clear_bit(piece->buffer - 1, &link->channel.tx_busy);
	if (piece->sink)
		sendq->sinks[sendq->nr_sinks++] = piece->sink;
	if (piece->reg)
		xrma_reg_put(piece->reg);
	if (piece->import)
		xrma_import_put(link, piece->import);
	if (piece->atomic && completed) {
		ib_dma_sync_single_for_cpu(link->device->ib, sendq->results.dma +
					   index * sizeof(u64),
					   sizeof(u64), DMA_FROM_DEVICE);
		xrma_transfer_atomic_done(piece->op, ((u64 *)sendq->results.data)[index]);
	}
	return piece->op;
}

static int xrma_wc_error(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RNR_RETRY_EXC_ERR:
		return -ETIMEDOUT;
	case IB_WC_REM_ACCESS_ERR:
		return -EREMOTEIO;
	default:
		return -ECONNRESET;
	}
}

/* A work request's id is the ring's tail just after its piece. */
static void xrma_sendq_note(struct xrma_sendq *sendq, u32 id)
{
	if (id - 1 - sendq->head >= sendq->tail - sendq->head)
		return;
	sendq->pieces[(id - 1) & sendq->mask].unanswered = false;
	if ((s32)(id - sendq->completed) > 0)
		sendq->completed = id;
}

static bool xrma_sendq_head_done(const struct xrma_sendq *sendq)
{
	return (s32)(sendq->completed - sendq->head) > 0 &&
	       !sendq->pieces[sendq->head & sendq->mask].unanswered;
}

/* Moves @completed up to the last piece that has. */
static void xrma_sendq_reap(struct xrma_link *link)
{
	struct xrma_sendq *sendq = &link->sendq;
	struct ib_wc wcs[4];
	int nr, i;

	do {
		nr = ib_poll_cq(link->send_cq, ARRAY_SIZE(wcs), wcs);
		for (i = 0; i < nr && !sendq->broken; i++) {
			sendq->broken = wcs[i].status != IB_WC_SUCCESS;
			if (sendq->broken)
				xrma_link_fail(link, xrma_wc_error(wcs[i].status));
			else
				xrma_sendq_note(sendq, wcs[i].wr_id);
		}
	} while (nr == ARRAY_SIZE(wcs));
}

/* Drives operations that have been taken off a list. The caller holds no lock. */
void xrma_sendq_resume(struct list_head *ops)
{
	struct xrma_runner runner = {};
	struct xrma_op *op, *next;

	list_for_each_entry_safe(op, next, ops, wait)
		xrma_op_run(op, &runner);
	xrma_runner_flush(&runner);
}

/* Waiters take turns: one that fills the queue again goes to the back. */
static void xrma_sendq_wake(struct xrma_link *link)
{
	struct xrma_runner runner = {};
	struct xrma_op *op;

	do {
		xrma_runner_lock(&runner, link);
		op = NULL;
		if (link->stopped || xrma_sendq_has_room(link))
			op = xrma_op_unpark_first(&link->sendq.waiting);
		if (op) {
			op->has_turn = true;
			xrma_op_run(op, &runner);
		}
	} while (op);
	xrma_runner_flush(&runner);
}

/* Returns whether anything had completed. The caller holds a reference, and no lock. */
bool xrma_sendq_poll(struct xrma_link *link)
{
	struct xrma_sendq *sendq = &link->sendq;
	struct xrma_op *ops[XRMA_POLL_BATCH];
	bool any = false, more, wake = false;
	int nr, i;

	if (READ_ONCE(sendq->head) == READ_ONCE(sendq->tail))
		return false;
	do {
		spin_lock(&link->lock);
		if (!link->stopped && !xrma_sendq_head_done(sendq))
			xrma_sendq_reap(link);
		for (nr = 0; nr < XRMA_POLL_BATCH && !link->stopped && xrma_sendq_head_done(sendq);
		     nr++)
			ops[nr] = xrma_sendq_retire(link, true);
		if (nr) {
			xrma_channel_send(link);
			wake = !list_empty(&sendq->waiting);
		}
		more = nr && sendq->head != sendq->tail;
		spin_unlock(&link->lock);

		for (i = 0; i < nr; i++)
			if (ops[i])
				xrma_op_done(ops[i], 0);
		any |= nr;
	} while (more);

	if (wake)
		xrma_sendq_wake(link);
	if (any && link->plain)
		wake_up_all(&link->wait);
	return any;
}

void xrma_sendq_work(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, send_work);

	xrma_sendq_poll(link);
	spin_lock(&link->lock);
	xrma_channel_send(link);
	__xrma_sendq_arm(link);
	spin_unlock(&link->lock);
}

/* The queue pair has been destroyed. */
void xrma_sendq_abort(struct xrma_link *link)
{
	struct xrma_sendq *sendq = &link->sendq;

	spin_lock(&link->lock);
	while (sendq->head != sendq->tail) {
		bool completed = xrma_sendq_head_done(sendq);
		struct xrma_op *op = xrma_sendq_retire(link, completed);

		spin_unlock(&link->lock);
		if (op)
			xrma_op_done(op, completed ? 0 : link->error);
		spin_lock(&link->lock);
	}
	spin_unlock(&link->lock);
	xrma_sendq_wake(link);
}
