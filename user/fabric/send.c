// SPDX-License-Identifier: LGPL-2.1-or-later
/* Sends, tagged or not. */
#include "endpoint.h"

#define XFI_SEND_FLAGS (XFI_TX_FLAGS | FI_REMOTE_CQ_DATA | FI_MORE | XFI_QUIET)

static void xfi_send_done(struct xfi_ep *ep, struct xfi_request *request,
			  const struct xrma_cqe_message *message)
{
	xfi_complete(ep, request);
}

/* Returns the flag that says when a send completes. Nobody waits for an injected one. */
static uint32_t xfi_send_completion(uint64_t flags)
{
	if (flags & XFI_QUIET)
		return XRMA_F_NO_ACK;
	if (flags & FI_MATCH_COMPLETE)
		return XRMA_F_MATCHED;
	if (flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE))
		return XRMA_F_ACK;
	return XRMA_F_NO_ACK;
}

static int xfi_send_describe(struct xfi_request *request, const struct fi_msg_tagged *msg,
			     uint64_t type)
{
	struct xrma_sqe *sqe = &request->sqe;
	void *copy;

	request->done = xfi_send_done;
	request->entry.flags = type | FI_SEND;
	sqe->opcode = XRMA_OP_SEND;
	sqe->flags = xfi_send_completion(request->flags);
	if (type == FI_TAGGED)
		xrma_prep_tag(sqe, msg->tag, 0);
	if (request->flags & FI_REMOTE_CQ_DATA) {
		sqe->flags |= XRMA_F_DATA;
		sqe->value = msg->data;
	}
	if (!(request->flags & FI_INJECT))
		return xfi_request_set_buffer(request, msg->msg_iov, msg->iov_count);

	sqe->length = xfi_iov_length(msg->msg_iov, msg->iov_count);
	if (sqe->length > XFI_INJECT_SIZE)
		return -FI_EMSGSIZE;
	copy = xfi_request_reserve(request, sqe->length);
	if (!copy)
		return -FI_ENOMEM;
	xfi_iov_gather(copy, msg->msg_iov, msg->iov_count);
	sqe->addr = (uintptr_t)copy;
	return 0;
}

static int xfi_send_locked(struct xfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t type,
			   uint64_t flags)
{
	struct xfi_request *request;
	int err;

	err = xfi_request_start(ep, XFI_SEND, msg->context, flags, &request);
	if (err)
		return err;
	err = xfi_peer_get(ep, msg->addr, &request->peer);
	if (!err)
		err = xfi_send_describe(request, msg, type);
	if (err)
		xfi_request_abandon(ep, request);
	else if (xfi_peer_route(ep, request, msg->addr))
		xfi_enqueue(ep, request);
	return err;
}

ssize_t xfi_send(struct xfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t type, uint64_t flags)
{
	int err;

	if (flags & ~XFI_SEND_FLAGS)
		return -FI_EBADFLAGS;
	if (msg->iov_count > XFI_IOV_LIMIT)
		return -FI_EINVAL;
	pthread_mutex_lock(&ep->domain->lock);
	err = xfi_send_locked(ep, msg, type, flags);
	xfi_submit(ep, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}
