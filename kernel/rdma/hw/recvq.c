// SPDX-License-Identifier: GPL-2.0
/* The receive queue: posting buffers, and handing each message that arrives to its owner. */
#include "rdma/hw/inject.h"
#include "rdma/hw/recvq.h"
#include "rdma/hw/sendq.h"

/* Whoever polls reads this many messages before it lets other work run. */
#define XRMA_RECV_BUDGET 64

int xrma_recvq_post(struct xrma_recvq *recvq, unsigned int index)
{
	struct ib_sge sge = xrma_buffer_for_device(&recvq->buffers, index, recvq->buffers.size);
	struct ib_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	return xrma_verb(ib_post_recv(recvq->qp->ib, &wr, NULL));
}

/* Posts the buffer that has been off the queue longest, for an owner that holds them back. */
int xrma_recvq_post_next(struct xrma_recvq *recvq)
{
	unsigned int index = recvq->next;

	recvq->next = (index + 1) % recvq->buffers.nr;
	return xrma_recvq_post(recvq, index);
}

/* Arms the CQ and posts every buffer, once the queue pair is in the INIT state. */
int xrma_recvq_start(struct xrma_recvq *recvq)
{
	unsigned int i;
	int err;

	WRITE_ONCE(recvq->armed, true);
	err = xrma_verb(ib_req_notify_cq(recvq->qp->recv_cq, IB_CQ_NEXT_COMP));
	for (i = 0; i < recvq->buffers.nr && err >= 0; i++)
		err = xrma_recvq_post(recvq, i);
	return err;
}

static void xrma_recvq_fail(struct xrma_recvq *recvq, int err, const char *cause,
			    const struct ib_wc *wc)
{
	/* If everything is being flushed, the send queue may have the completion that says why. */
	xrma_sendq_poll(recvq->sendq);
	xrma_qp_fail_wc(recvq->qp, err, cause, wc);
	recvq->broken = true;
}

static void xrma_recvq_complete(struct xrma_recvq *recvq, const struct ib_wc *wc)
{
	const void *data;
	int err;

	if (wc->status != IB_WC_SUCCESS) {
		err = wc->status == IB_WC_LOC_LEN_ERR ? -EMSGSIZE : -ECONNRESET;
		xrma_recvq_fail(recvq, err, "a receive has failed", wc);
		return;
	}
	/* A write with immediate data takes a buffer too, and leaves old bytes in it. */
	if (wc->opcode != IB_WC_RECV || wc->wc_flags & IB_WC_WITH_INVALIDATE ||
	    wc->byte_len > recvq->buffers.size) {
		xrma_recvq_fail(recvq, -EPROTO, "the peer has used an unexpected opcode", NULL);
		return;
	}

	WRITE_ONCE(recvq->last_received, jiffies);
	data = xrma_buffer_for_cpu(&recvq->buffers, wc->wr_id);
	err = recvq->receive(recvq, wc->wr_id, data, wc->byte_len);
	if (err)
		xrma_recvq_fail(recvq, err, "a message from the peer could not be taken", NULL);
}

/*
 * Takes the messages in the CQ, unless another thread is doing so, and returns whether there were
 * any. The lock is dropped for each. A thread can thus be preempted with a message in hand, but
 * not while it only looks for one.
 */
static bool __xrma_recvq_poll(struct xrma_recvq *recvq)
{
	struct ib_wc wc;
	int nr;

	lockdep_assert_held(&recvq->lock);
	if (recvq->busy)
		return false;
	for (nr = 0; !recvq->stopped && !recvq->broken; nr++) {
		if (nr == XRMA_RECV_BUDGET) {
			queue_work(recvq->wq, &recvq->work);
			break;
		}
		if (ib_poll_cq(recvq->qp->recv_cq, 1, &wc) <= 0)
			break;
		recvq->busy = true;
		spin_unlock(&recvq->lock);
		xrma_recvq_complete(recvq, &wc);
		spin_lock(&recvq->lock);
		recvq->busy = false;
	}
	if (recvq->stopped)
		wake_up(&recvq->qp->wait);
	return nr;
}

bool xrma_recvq_poll(struct xrma_recvq *recvq)
{
	bool any;

	spin_lock(&recvq->lock);
	any = __xrma_recvq_poll(recvq);
	spin_unlock(&recvq->lock);
	return any;
}

/* Makes sure that each message is taken by whoever polls now, or raises an interrupt. */
void xrma_recvq_arm(struct xrma_recvq *recvq)
{
	if (READ_ONCE(recvq->armed))
		return;
	spin_lock(&recvq->lock);
	if (!recvq->stopped) {
		/* siw's report of missed events can overlook one, whereas its poll takes a lock. */
		WRITE_ONCE(recvq->armed, true);
		ib_req_notify_cq(recvq->qp->recv_cq, IB_CQ_NEXT_COMP);
		__xrma_recvq_poll(recvq);
	}
	spin_unlock(&recvq->lock);
}

static void xrma_recvq_work(struct work_struct *work)
{
	struct xrma_recvq *recvq = container_of(work, struct xrma_recvq, work);

	xrma_recvq_poll(recvq);
	xrma_recvq_arm(recvq);
}

/* The teardown has begun. */
void xrma_recvq_stop(struct xrma_recvq *recvq)
{
	spin_lock(&recvq->lock);
	recvq->stopped = true;
	spin_unlock(&recvq->lock);
}

static bool xrma_recvq_is_idle(struct xrma_recvq *recvq)
{
	bool idle;

	spin_lock(&recvq->lock);
	idle = !recvq->busy;
	spin_unlock(&recvq->lock);
	return idle;
}

/* Waits for the message that was being taken when the queue was stopped. */
void xrma_recvq_wait_idle(struct xrma_recvq *recvq)
{
	wait_event(recvq->qp->wait, xrma_recvq_is_idle(recvq));
}

/* Reads what is left in the CQ, once the queue is stopped and idle. */
void xrma_recvq_drain(struct xrma_recvq *recvq)
{
	struct ib_wc wc;

	while (!recvq->broken && ib_poll_cq(recvq->qp->recv_cq, 1, &wc) > 0) {
		xrma_recvq_complete(recvq, &wc);
		cond_resched();
	}
}

void xrma_recvq_init(struct xrma_recvq *recvq, struct xrma_qp *qp, struct xrma_sendq *sendq,
		     struct workqueue_struct *wq, xrma_recv_fn receive)
{
	recvq->qp = qp;
	recvq->sendq = sendq;
	recvq->receive = receive;
	recvq->wq = wq;
	recvq->last_received = jiffies;
	spin_lock_init(&recvq->lock);
	INIT_WORK(&recvq->work, xrma_recvq_work);
}
