// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Receives, tagged or not.
 *
 * The kernel has no multi-receive, so one is a receive into what is left of its buffer, which is
 * posted again after each message. A later receive for the same sender is held back meanwhile.
 */
#include "endpoint.h"

#define XFI_MSG_FLAGS	 (XFI_RX_FLAGS | FI_MORE)
#define XFI_TAGGED_FLAGS (FI_COMPLETION | FI_MORE | FI_PEEK | FI_CLAIM | FI_DISCARD)
/* These mean nothing for a receive, but programs pass the same flags to both sides. */
#define XFI_IGNORED_FLAGS (XFI_TX_FLAGS | FI_REMOTE_CQ_DATA)

/* Returns whether a message could meet both @request and one in @list that is before it. */
static bool xfi_receive_is_behind(const struct xfi_request *request, struct xfi_requests *list)
{
	const struct xfi_request *earlier;

	TAILQ_FOREACH(earlier, list, turn) {
		if (earlier == request)
			break;
		if (!earlier->peer || !request->peer || earlier->peer == request->peer)
			return true;
	}
	return false;
}

static bool xfi_receive_must_wait(struct xfi_ep *ep, const struct xfi_request *request)
{
	return request->entry.flags & FI_MSG &&
	       (xfi_receive_is_behind(request, &ep->multi_receives) ||
		xfi_receive_is_behind(request, &ep->held_receives));
}

static void xfi_receive_begin(struct xfi_ep *ep, struct xfi_request *request)
{
	xfi_request_leave(request);
	if (request->flags & FI_MULTI_RECV)
		xfi_request_wait_in(request, &ep->multi_receives);
	xfi_enqueue(ep, request);
}

static void xfi_receive_release_held(struct xfi_ep *ep)
{
	struct xfi_request *request, *next;

	for (request = TAILQ_FIRST(&ep->held_receives); request; request = next) {
		next = TAILQ_NEXT(request, turn);
		if (!xfi_receive_must_wait(ep, request))
			xfi_receive_begin(ep, request);
	}
}

/* Completes the entry of @request from the result of its receive. */
static void xfi_receive_fill_entry(struct xfi_ep *ep, struct xfi_request *request,
				   const struct xrma_cqe_message *message)
{
	struct fi_cq_tagged_entry *entry = &request->entry;
	int status = request->result.status;

	if (status && status != -EMSGSIZE) {
		entry->len = 0;
		return;
	}
	/* After a truncation, the length stays that of the buffer. */
	if (!status)
		entry->len = request->result.value;
	entry->tag = message->tag;
	entry->data = message->data;
	if (message->flags & XRMA_F_DATA)
		entry->flags |= FI_REMOTE_CQ_DATA;
	if (ep->caps & FI_SOURCE)
		request->source = xfi_peer_source(ep, request->result.ep);
}

static void xfi_receive_done(struct xfi_ep *ep, struct xfi_request *request,
			     const struct xrma_cqe_message *message)
{
	struct fi_context *claim = request->entry.op_context;

	xfi_receive_fill_entry(ep, request, message);
	/* A claim's context is the provider's, and notes the connection that has the message. */
	if (request->flags & FI_PEEK && request->flags & FI_CLAIM)
		claim->internal[0] = (void *)(uintptr_t)request->result.ep;
	xfi_complete(ep, request);
}

static void xfi_multi_receive_done(struct xfi_ep *ep, struct xfi_request *request,
				   const struct xrma_cqe_message *message)
{
	size_t len = request->result.value, left = request->sqe.length - len;
	struct xfi_request *part = NULL;

	if (!request->result.status && !request->cancelled && left && left >= ep->min_multi_recv)
		part = xfi_request_alloc(ep->domain);
	if (!part) {
		/* The user must hear that the buffer is free. */
		request->flags |= FI_COMPLETION;
		xfi_receive_done(ep, request, message);
		xfi_receive_release_held(ep);
		return;
	}
	part->kind = XFI_RECV;
	part->flags = request->flags;
	part->result = request->result;
	part->entry = request->entry;
	part->entry.flags &= ~FI_MULTI_RECV;
	xfi_receive_fill_entry(ep, part, message);
	xfi_report(ep, part);

	request->entry.buf = (char *)request->entry.buf + len;
	request->entry.len = left;
	request->sqe.addr += len;
	request->sqe.length = left;
	xfi_enqueue(ep, request);
}

static void xfi_receive_describe_tagged(struct xfi_request *request,
					const struct fi_msg_tagged *msg)
{
	const struct fi_context *claim = msg->context;
	struct xrma_sqe *sqe = &request->sqe;
	uint64_t flags = request->flags;

	request->entry.tag = msg->tag;
	sqe->flags = XRMA_F_TAGGED;
	if (flags & FI_PEEK)
		sqe->flags |= XRMA_F_PEEK;
	if (flags & FI_DISCARD)
		sqe->flags |= XRMA_F_DISCARD;
	if (flags & FI_CLAIM) {
		sqe->flags |= XRMA_F_CLAIM;
		sqe->value = (uintptr_t)claim;
	}
	if (flags & FI_CLAIM && !(flags & FI_PEEK))
		sqe->ep = (uint32_t)(uintptr_t)claim->internal[0];
	else
		xrma_prep_tag(sqe, msg->tag, msg->ignore);
}

static int xfi_receive_describe(struct xfi_request *request, const struct fi_msg_tagged *msg,
				uint64_t type)
{
	bool multi = request->flags & FI_MULTI_RECV;

	request->done = multi ? xfi_multi_receive_done : xfi_receive_done;
	request->entry.flags = type | FI_RECV | (request->flags & FI_MULTI_RECV);
	request->sqe.opcode = XRMA_OP_RECV;
	if (type == FI_TAGGED)
		xfi_receive_describe_tagged(request, msg);
	else
		request->sqe.flags = XRMA_F_TRUNCATE;
	if (request->flags & (FI_PEEK | FI_DISCARD))
		return 0;
	request->entry.len = xfi_iov_length(msg->msg_iov, msg->iov_count);
	if (multi)
		request->entry.buf = msg->msg_iov->iov_base;
	return xfi_request_set_buffer(request, msg->msg_iov, msg->iov_count);
}

static int xfi_receive_locked(struct xfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t type,
			      uint64_t flags)
{
	bool directed = ep->caps & FI_DIRECTED_RECV && msg->addr != FI_ADDR_UNSPEC &&
			(flags & (FI_PEEK | FI_CLAIM)) != FI_CLAIM;
	struct xfi_request *request;
	int err;

	err = xfi_request_start(ep, XFI_RECV, msg->context, flags, &request);
	if (err)
		return err;
	if (directed)
		err = xfi_peer_get(ep, msg->addr, &request->peer);
	if (!err)
		err = xfi_receive_describe(request, msg, type);
	if (err) {
		xfi_request_abandon(ep, request);
		return err;
	}
	if (directed && !xfi_peer_route(ep, request, msg->addr))
		return 0;
	if (xfi_receive_must_wait(ep, request))
		xfi_request_wait_in(request, &ep->held_receives);
	else
		xfi_receive_begin(ep, request);
	return 0;
}

static int xfi_receive_check(const struct fi_msg_tagged *msg, uint64_t type, uint64_t flags)
{
	const uint64_t all_ways = FI_PEEK | FI_CLAIM | FI_DISCARD;

	if (flags & ~(type == FI_TAGGED ? XFI_TAGGED_FLAGS : XFI_MSG_FLAGS) ||
	    (flags & all_ways) == all_ways || (flags & all_ways) == FI_DISCARD)
		return -FI_EBADFLAGS;
	if (msg->iov_count > XFI_IOV_LIMIT || (flags & FI_MULTI_RECV && msg->iov_count != 1) ||
	    (flags & FI_CLAIM && !msg->context))
		return -FI_EINVAL;
	return 0;
}

ssize_t xfi_receive(struct xfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t type,
		    uint64_t flags)
{
	int err;

	flags &= ~XFI_IGNORED_FLAGS | FI_COMPLETION;
	err = xfi_receive_check(msg, type, flags);
	if (err)
		return err;
	pthread_mutex_lock(&ep->domain->lock);
	err = xfi_receive_locked(ep, msg, type, flags);
	xfi_submit(ep, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

/* Only a receive can be cancelled, and one that has met its message completes as usual. */
ssize_t xfi_receive_cancel(struct fid *fid, void *context)
{
	struct xfi_ep *ep = container_of(fid, struct xfi_ep, fid.fid);
	struct xfi_request *request;

	pthread_mutex_lock(&ep->domain->lock);
	xfi_progress(ep);
	TAILQ_FOREACH(request, &ep->outstanding, link)
		if (request->kind == XFI_RECV && request->entry.op_context == context &&
		    !request->cancelled)
			break;
	if (request && request->enqueued) {
		request->cancelled = true;
		xrma_cancel_waiting(ep->queue, request->sqe.user_data);
	} else if (request) {
		request->entry.len = 0;
		xfi_fail(ep, request, ECANCELED);
		xfi_receive_release_held(ep);
	}
	xfi_progress(ep);
	pthread_mutex_unlock(&ep->domain->lock);
	return 0;
}
