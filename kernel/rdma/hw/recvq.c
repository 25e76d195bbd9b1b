// SPDX-License-Identifier: GPL-2.0
/* The receive queue: posting buffers, and handing each message that arrives to its owner. */
#include "rdma/hw/inject.h"
#include "rdma/hw/recvq.h"
#include "rdma/hw/sendq.h"

/* The worker reads this many messages before it lets other work run. */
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

/* Returns whether the budget has run out before the CQ was empty. */
static bool xrma_recvq_poll(struct xrma_recvq *recvq)
{
	struct ib_wc wc;
	int i;

	for (i = 0; i < XRMA_RECV_BUDGET; i++) {
		if (recvq->broken || ib_poll_cq(recvq->qp->recv_cq, 1, &wc) <= 0)
			return false;
		xrma_recvq_complete(recvq, &wc);
	}
	return true;
}

/* Reads what is left in the CQ, after the worker has been stopped. */
void xrma_recvq_drain(struct xrma_recvq *recvq)
{
	while (xrma_recvq_poll(recvq))
		cond_resched();
}

static void xrma_recvq_work(struct work_struct *work)
{
	struct xrma_recvq *recvq = container_of(work, struct xrma_recvq, work);
	bool more;

	if (READ_ONCE(recvq->stopped))
		return;
	more = xrma_recvq_poll(recvq);
	if (!more && !recvq->broken) {
		/* siw's report of missed events can overlook one, whereas its poll takes a lock. */
		ib_req_notify_cq(recvq->qp->recv_cq, IB_CQ_NEXT_COMP);
		more = xrma_recvq_poll(recvq);
	}
	if (more)
		queue_work(recvq->wq, work);
}

void xrma_recvq_init(struct xrma_recvq *recvq, struct xrma_qp *qp, struct xrma_sendq *sendq,
		     struct workqueue_struct *wq, xrma_recv_fn receive)
{
	recvq->qp = qp;
	recvq->sendq = sendq;
	recvq->receive = receive;
	recvq->wq = wq;
	recvq->last_received = jiffies;
	INIT_WORK(&recvq->work, xrma_recvq_work);
}
