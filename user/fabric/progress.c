// SPDX-License-Identifier: LGPL-2.1-or-later
/* An endpoint's queue: requests go into it, and completions and events come out. */
#include "cq.h"
#include "endpoint.h"

#define XFI_REAP_BATCH	16
/* One call takes this many batches at most, so that a busy peer cannot keep it. */
#define XFI_REAP_ROUNDS	1024
#define XFI_LINGER_MS	30000
#define XFI_IDLE_READS	32

/* Counts the reads of any CQ that have found nothing, since this thread last had work or slept. */
static __thread unsigned int xfi_idle_reads;

/* Moves the requests that wait for the submission ring into it, as far as it has room. */
static void xfi_fill_ring(struct xfi_ep *ep)
{
	struct xfi_request *request;
	struct xrma_sqe *sqe;

	while ((request = TAILQ_FIRST(&ep->unsubmitted))) {
		sqe = xrma_queue_next(ep->queue);
		if (!sqe)
			return;
		*sqe = request->sqe;
		TAILQ_REMOVE(&ep->unsubmitted, request, to_submit);
	}
}

/* The kernel gets @request at the next xfi_submit() or xfi_progress(), in this order. */
void xfi_enqueue(struct xfi_ep *ep, struct xfi_request *request)
{
	request->enqueued = true;
	TAILQ_INSERT_TAIL(&ep->unsubmitted, request, to_submit);
}

/* What the kernel cannot take now stays in the ring, and xfi_progress() offers it again. */
void xfi_submit(struct xfi_ep *ep, uint64_t flags)
{
	if (flags & FI_MORE)
		return;
	do {
		xfi_fill_ring(ep);
	} while (xrma_submit(ep->queue) > 0 && !TAILQ_EMPTY(&ep->unsubmitted));
}

static void xfi_take_result(struct xfi_ep *ep, const struct xrma_wide_cqe *done)
{
	struct xfi_request *request = (struct xfi_request *)(uintptr_t)done->cqe.user_data;

	request->enqueued = false;
	request->result = done->cqe;
	/* The provider has closed the connection, since the peer has gone. */
	if ((done->cqe.status == -ECANCELED || done->cqe.status == -EBADF) && !request->cancelled &&
	    request->peer)
		request->result.status = request->peer->error ? -request->peer->error : -ECONNRESET;
	request->done(ep, request, &done->message);
	if (done->cqe.opcode == XRMA_OP_RECV)
		xfi_peer_received(ep, done->cqe.ep);
}

/* A peer's write has come with CQ data. */
static void xfi_take_data(struct xfi_ep *ep, const struct xrma_wide_cqe *event)
{
	struct xfi_cq *cq = ep->rx.cq;
	struct xfi_request *request;

	if (!cq)
		return;
	request = xfi_request_alloc(ep->domain);
	if (!request) {
		cq->overrun = true;
		xfi_wait_wake(&cq->wait);
		return;
	}
	request->entry.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA;
	request->entry.data = event->cqe.value;
	request->entry.len = event->message.data;
	xfi_cq_add(cq, request);
}

static void xfi_take(struct xfi_ep *ep, const struct xrma_wide_cqe *done)
{
	switch (done->cqe.type) {
	case XRMA_EVENT_DONE:
		xfi_take_result(ep, done);
		break;
	case XRMA_EVENT_NOTIFY:
		xfi_take_data(ep, done);
		break;
	case XRMA_EVENT_INCOMING:
		xfi_peer_incoming(ep, &done->cqe);
		break;
	case XRMA_EVENT_DISCONNECTED:
		xfi_peer_disconnected(ep, &done->cqe);
		break;
	default:
		break;
	}
}

/* Submits, and takes one batch, for which it may wait. Returns the size of that, or -1. */
static int xfi_reap(struct xfi_ep *ep, int timeout_ms)
{
	struct xrma_wide_cqe batch[XFI_REAP_BATCH];
	int nr;

	xfi_fill_ring(ep);
	nr = xrma_wait_wide(ep->queue, batch, !!timeout_ms, XFI_REAP_BATCH, timeout_ms, 0);
	if (nr > 0)
		xfi_idle_reads = 0;
	if (!nr)
		xfi_peer_forget_closed(ep);
	for (int i = 0; i < nr; i++)
		xfi_take(ep, &batch[i]);
	return nr;
}

/* This makes no system call unless there is something to submit. */
void xfi_progress(struct xfi_ep *ep)
{
	for (int round = 0; round < XFI_REAP_ROUNDS; round++)
		if (xfi_reap(ep, 0) <= 0)
			return;
	xfi_submit(ep, 0);
}

/*
 * The caller has found nothing to report, and FI_XRMA_IDLE_MS lets it sleep. That is done only now
 * and then, since the program may be testing for completions between steps of its work.
 */
void xfi_idle(struct xfi_ep *ep)
{
	if (++xfi_idle_reads < XFI_IDLE_READS)
		return;
	xfi_idle_reads = 0;
	if (xfi_reap(ep, xfi_settings.idle_ms) > 0)
		xfi_progress(ep);
}

static bool xfi_is_injecting(const struct xfi_ep *ep, const struct xfi_peer *peer)
{
	const struct xfi_request *request;

	TAILQ_FOREACH(request, &ep->outstanding, link)
		if (request->flags & XFI_QUIET && (!peer || request->peer == peer))
			return true;
	return false;
}

/*
 * Nothing tells the user when an injected operation has gone, so a connection is not closed before.
 * This waits for those to @peer, or to any if that is NULL.
 */
void xfi_linger(struct xfi_ep *ep, const struct xfi_peer *peer)
{
	int64_t deadline = xfi_deadline(XFI_LINGER_MS);
	int left;

	while (xfi_is_injecting(ep, peer) && (left = xfi_time_left(deadline)))
		if (xfi_reap(ep, left) < 0 && errno != EINTR)
			break;
}
