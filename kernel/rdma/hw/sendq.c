// SPDX-License-Identifier: GPL-2.0
/*
 * The send queue.
 *
 * Work requests are gathered in a chain and posted together, and only the last of a chain
 * is signalled. A ring of entries remembers whom each belongs to. The CQ is armed on demand,
 * since a waiter that polls it is quicker than its interrupt. sendq_data.c adds the data.
 */
#include <linux/slab.h>
#include <rdma/mr_pool.h>

#include "rdma/hw/inject.h"
#include "rdma/hw/sendq_ring.h"
#include "rdma/hw/workqueue.h"

/* This many entries are retired under one hold of the lock. */
#define XRMA_RETIRE_BATCH	8

void xrma_sendq_post(struct xrma_sendq *sendq)
{
	struct xrma_chain *chain = sendq->chain;
	struct xrma_qp *qp = sendq->qp;
	struct ib_send_wr *last;

	lockdep_assert_held(&sendq->lock);
	if (sendq->stopped || !chain->nr_wrs)
		return;
	/* A work request's id is the index that follows its entry. */
	last = &chain->wrs[chain->nr_wrs - 1].wr;
	last->send_flags |= IB_SEND_SIGNALED;
	last->wr_id = sendq->tail;
	if (xrma_verb(ib_post_send(qp->ib, &chain->wrs[0].wr, NULL))) {
		/* A later completion would otherwise stand for these too. */
		sendq->broken = true;
		xrma_qp_fail(qp, -ECONNRESET, "the device has refused a work request");
	}
	xrma_device_count_add(qp->device, work_requests, chain->nr_wrs);
	xrma_device_count(qp->device, doorbells);
	xrma_chain_reset(chain);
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

static void xrma_sendq_note_completion(struct xrma_sendq *sendq, const struct ib_wc *wc)
{
	u32 id = wc->wr_id;

	if (wc->status != IB_WC_SUCCESS) {
		sendq->broken = true;
		xrma_qp_fail_wc(sendq->qp, xrma_wc_error(wc->status), "a work request has failed",
				wc);
		return;
	}
	/* On iWARP, a later completion may have retired this entry already. */
	if (id - 1 - sendq->head >= sendq->tail - sendq->head)
		return;
	xrma_sendq_entry(sendq, id - 1)->needs_own_wc = false;
	if ((s32)(id - sendq->completed) > 0)
		sendq->completed = id;
}

static void xrma_sendq_poll_cq(struct xrma_sendq *sendq)
{
	struct ib_wc wcs[4];
	int nr, i;

	lockdep_assert_held(&sendq->lock);
	do {
		nr = ib_poll_cq(sendq->qp->send_cq, ARRAY_SIZE(wcs), wcs);
		for (i = 0; i < nr && !sendq->broken; i++)
			xrma_sendq_note_completion(sendq, &wcs[i]);
	} while (nr == ARRAY_SIZE(wcs));
}

static bool xrma_sendq_head_completed(struct xrma_sendq *sendq)
{
	return (s32)(sendq->completed - sendq->head) > 0 &&
	       !xrma_sendq_entry(sendq, sendq->head)->needs_own_wc;
}

/*
 * A completion that comes before the arming raises no interrupt, so the CQ is polled once more.
 * IB_CQ_REPORT_MISSED_EVENTS would not do: siw can overlook one, and bnxt_re does not arm.
 */
void xrma_sendq_arm(struct xrma_sendq *sendq)
{
	lockdep_assert_held(&sendq->lock);
	if (sendq->stopped || sendq->head == sendq->tail || READ_ONCE(sendq->armed))
		return;
	WRITE_ONCE(sendq->armed, true);
	xrma_inject_arm_delay();
	ib_req_notify_cq(sendq->qp->send_cq, IB_CQ_NEXT_COMP);
	xrma_sendq_poll_cq(sendq);
	if (xrma_sendq_head_completed(sendq))
		queue_work(xrma_poll_wq, &sendq->work);
}

/* Posts what has been added. With @arm, completions will be handled though nobody polls. */
void xrma_sendq_commit(struct xrma_sendq *sendq, bool arm)
{
	spin_lock(&sendq->lock);
	xrma_sendq_post(sendq);
	if (arm)
		xrma_sendq_arm(sendq);
	spin_unlock(&sendq->lock);
}

/* Adds a SEND. The caller has at most XRMA_CONTROL_SENDS out, and stops before this queue does. */
void xrma_sendq_add_message(struct xrma_sendq *sendq, struct ib_sge sge,
			    const struct xrma_send *send)
{
	spin_lock(&sendq->lock);
	if (!WARN_ON_ONCE(sendq->stopped)) {
		struct xrma_chain *chain = xrma_sendq_chain(sendq, 0);

		if (sendq->qp->device->quirks.lone_sends)
			xrma_sendq_post(sendq);
		/* To some devices, an entry of length 0 means 2 GiB. */
		xrma_chain_add(chain, IB_WR_SEND, !!sge.length)->wr.sg_list[0] = sge;
		xrma_sendq_push(sendq, send);
	}
	spin_unlock(&sendq->lock);
}

/* Adds the registration of @mr and sets *@index, unless there is no room for it now. */
bool xrma_sendq_add_reg(struct xrma_sendq *sendq, struct ib_mr *mr, int access,
			const struct xrma_send *send, u32 *index)
{
	bool room;

	spin_lock(&sendq->lock);
	room = !sendq->stopped && sendq->reg_wrs < XRMA_REG_WRS;
	if (room) {
		struct xrma_chain *chain = xrma_sendq_chain(sendq, 0);

		if (sendq->qp->device->quirks.repeats_reg)
			xrma_chain_add_invalidate(chain, mr);
		xrma_chain_add_reg(chain, mr, access);
		*index = sendq->tail;
		xrma_sendq_push(sendq, send)->is_reg = true;
		WRITE_ONCE(sendq->reg_wrs, sendq->reg_wrs + 1);
	}
	spin_unlock(&sendq->lock);
	return room;
}

/* Adds the invalidation of @mr. The caller has at most XRMA_INVALIDATE_WRS out, and stops first. */
void xrma_sendq_add_invalidate(struct xrma_sendq *sendq, const struct ib_mr *mr,
			       const struct xrma_send *send)
{
	spin_lock(&sendq->lock);
	if (!WARN_ON_ONCE(sendq->stopped)) {
		xrma_chain_add_invalidate(xrma_sendq_chain(sendq, 0), mr);
		xrma_sendq_push(sendq, send);
	}
	spin_unlock(&sendq->lock);
}

/*
 * Makes sure that the peer's device has something to acknowledge, and that a failure of that
 * is heard. Returns whether the queue was idle, so that it took an empty write.
 */
bool xrma_sendq_keepalive(struct xrma_sendq *sendq)
{
	bool idle;

	spin_lock(&sendq->lock);
	idle = !sendq->stopped && sendq->head == sendq->tail;
	if (idle) {
		/* irdma takes the first entry, even of a write that has none. */
		*xrma_chain_next_sges(sendq->chain) = (struct ib_sge) {};
		xrma_chain_add(sendq->chain, IB_WR_RDMA_WRITE, 0);
		xrma_sendq_push(sendq, &(struct xrma_send) {});
	}
	xrma_sendq_post(sendq);
	xrma_sendq_arm(sendq);
	spin_unlock(&sendq->lock);
	return idle;
}

static void xrma_sendq_return_sink(struct xrma_sendq *sendq, struct xrma_sendq_entry *entry)
{
	if (!entry->sink)
		return;
	ib_mr_pool_put(sendq->qp->ib, &sendq->qp->sinks, entry->sink);
	entry->sink = NULL;
	sendq->sinks--;
}

/* Takes the oldest entry out of the ring. The caller calls @send back, after unlocking. */
static void xrma_sendq_retire(struct xrma_sendq *sendq, struct xrma_send *send)
{
	struct xrma_sendq_entry *entry = xrma_sendq_entry(sendq, sendq->head);

	lockdep_assert_held(&sendq->lock);
	*send = entry->send;
	if (entry->is_atomic) {
		size_t offset = xrma_sendq_result_offset(sendq, sendq->head);

		ib_dma_sync_single_for_cpu(sendq->qp->device->ib, sendq->results.at->dma + offset,
					   sizeof(u64), DMA_FROM_DEVICE);
		send->value = *(u64 *)(sendq->results.at->data + offset);
	}
	xrma_sendq_return_sink(sendq, entry);
	sendq->data_bytes -= entry->data_bytes;
	WRITE_ONCE(sendq->data_wrs, sendq->data_wrs - entry->data_wrs);
	WRITE_ONCE(sendq->reg_wrs, sendq->reg_wrs - entry->is_reg);
	WRITE_ONCE(sendq->head, sendq->head + 1);
}

/* Completes what the device has finished, and returns whether there was any. No lock is held. */
bool xrma_sendq_poll(struct xrma_sendq *sendq)
{
	struct xrma_send sends[XRMA_RETIRE_BATCH];
	bool any = false, waiters = false;
	int nr, i;

	while (READ_ONCE(sendq->head) != READ_ONCE(sendq->tail)) {
		nr = 0;
		spin_lock(&sendq->lock);
		if (!sendq->stopped && !xrma_sendq_head_completed(sendq))
			xrma_sendq_poll_cq(sendq);
		while (nr < ARRAY_SIZE(sends) && !sendq->stopped &&
		       xrma_sendq_head_completed(sendq))
			xrma_sendq_retire(sendq, &sends[nr++]);
		waiters = !list_empty(&sendq->flows);
		spin_unlock(&sendq->lock);
		if (!nr)
			break;

		any = true;
		for (i = 0; i < nr; i++)
			if (sends[i].done)
				sends[i].done(&sends[i], 0);
	}
	if (any && waiters)
		xrma_sendq_wake(sendq);
	return any;
}

/* Returns whether a work request that is still to complete has its local bytes in @reg. */
bool xrma_sendq_uses(struct xrma_sendq *sendq, const struct xrma_reg *reg)
{
	bool found = false;
	u32 index;

	spin_lock(&sendq->lock);
	for (index = sendq->head; index != sendq->tail && !found; index++)
		found = xrma_sendq_entry(sendq, index)->send.reg == reg;
	spin_unlock(&sendq->lock);
	return found;
}

static void xrma_sendq_work(struct work_struct *work)
{
	struct xrma_sendq *sendq = container_of(work, struct xrma_sendq, work);

	xrma_sendq_poll(sendq);
	spin_lock(&sendq->lock);
	xrma_sendq_arm(sendq);
	spin_unlock(&sendq->lock);
}

void xrma_sendq_init(struct xrma_sendq *sendq, struct xrma_qp *qp)
{
	sendq->qp = qp;
	INIT_WORK(&sendq->work, xrma_sendq_work);
	spin_lock_init(&sendq->lock);
	INIT_LIST_HEAD(&sendq->flows);
}

static long xrma_sendq_charge(u32 nr_entries)
{
	return nr_entries * sizeof(struct xrma_sendq_entry) + sizeof(struct xrma_chain);
}

/* Makes room for @depth work requests of data. Even if this fails, xrma_sendq_free() follows. */
int xrma_sendq_alloc(struct xrma_sendq *sendq, u32 depth)
{
	u32 nr = roundup_pow_of_two(depth + XRMA_CONTROL_WRS);
	int err;

	err = xrma_user_charge(sendq->qp->user, queue_bytes, xrma_sendq_charge(nr));
	if (err)
		return err;
	sendq->depth = depth;
	sendq->mask = nr - 1;
	sendq->chain = kvzalloc(sizeof(*sendq->chain), GFP_KERNEL_ACCOUNT);
	sendq->entries = kvcalloc(nr, sizeof(*sendq->entries), GFP_KERNEL_ACCOUNT);
	if (!sendq->chain || !sendq->entries)
		return -ENOMEM;
	return xrma_buffers_alloc(&sendq->results, sendq->qp, 1, nr * sizeof(u64), DMA_FROM_DEVICE);
}

/* The queue pair has failed. From now on its verbs objects are not touched from here. */
void xrma_sendq_stop(struct xrma_sendq *sendq)
{
	spin_lock(&sendq->lock);
	sendq->stopped = true;
	spin_unlock(&sendq->lock);
}

/* Gives back the sinks of unfinished reads, since a queue pair cannot be destroyed without. */
void xrma_sendq_return_sinks(struct xrma_sendq *sendq)
{
	u32 index;

	spin_lock(&sendq->lock);
	for (index = sendq->head; index != sendq->tail; index++)
		xrma_sendq_return_sink(sendq, xrma_sendq_entry(sendq, index));
	spin_unlock(&sendq->lock);
}

/* Ends every entry and every operation that waits, once the queue pair has been destroyed. */
void xrma_sendq_abort(struct xrma_sendq *sendq)
{
	struct xrma_send send;
	int err;

	spin_lock(&sendq->lock);
	while (sendq->head != sendq->tail) {
		err = xrma_sendq_head_completed(sendq) ? 0 : xrma_qp_error(sendq->qp);
		xrma_sendq_retire(sendq, &send);
		spin_unlock(&sendq->lock);
		if (send.done)
			send.done(&send, err);
		spin_lock(&sendq->lock);
	}
	spin_unlock(&sendq->lock);
	xrma_sendq_wake(sendq);
}

void xrma_sendq_free(struct xrma_sendq *sendq)
{
	if (!sendq->depth)
		return;
	WARN_ON_ONCE(sendq->data_wrs || sendq->reg_wrs || sendq->sinks);
	xrma_buffers_free(&sendq->results);
	kvfree(sendq->entries);
	kvfree(sendq->chain);
	xrma_user_uncharge(sendq->qp->user, queue_bytes, xrma_sendq_charge(sendq->mask + 1));
}
