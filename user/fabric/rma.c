// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Reads and writes. A put completes when its buffer is free, so a write that is to complete on
 * delivery waits for a flush too. A peer has one flush under way, for all writes before it.
 */
#include "endpoint.h"

#define XFI_RMA_FLAGS (XFI_TX_FLAGS | FI_REMOTE_CQ_DATA | FI_MORE | XFI_QUIET)

static void xfi_flush_done(struct xfi_ep *ep, struct xfi_request *flush,
			   const struct xrma_cqe_message *message);

static void xfi_flush_enqueue(struct xfi_ep *ep, struct xfi_peer *peer)
{
	struct xfi_request *flush = peer->flush, *write;

	while ((write = TAILQ_FIRST(&peer->unflushed))) {
		flush->sqe.ep = write->sqe.ep;
		xfi_request_wait_in(write, &peer->flushing);
	}
	flush->done = xfi_flush_done;
	flush->peer = peer;
	/* This is a fence with nothing behind it. XRMA_OP_FLUSH would report old failures again. */
	flush->sqe.opcode = XRMA_OP_PUT;
	flush->sqe.flags = XRMA_F_SCATTER | XRMA_F_FENCE;
	xfi_enqueue(ep, flush);
}

static bool xfi_peer_is_connected(const struct xfi_peer *peer)
{
	struct xrma_ep_info info;

	return peer->memory && !xrma_ep_get_info(peer->memory, &info, sizeof(info)) && !info.status;
}

static void xfi_flush_done(struct xfi_ep *ep, struct xfi_request *flush,
			   const struct xrma_cqe_message *message)
{
	struct xfi_peer *peer = flush->peer;
	struct xfi_request *write;

	/* A flush also fails if any operation that it waits for does. Then it goes again. */
	if (!flush->result.status || !xfi_peer_is_connected(peer) ||
	    flush->sqe.ep != xrma_ep_handle(peer->memory)) {
		while ((write = TAILQ_FIRST(&peer->flushing))) {
			xfi_request_leave(write);
			write->result.status = flush->result.status;
			/* A flush that has been refused is reported before the write. */
			if (!write->enqueued)
				xfi_complete(ep, write);
		}
	}
	if (!TAILQ_EMPTY(&peer->flushing) || !TAILQ_EMPTY(&peer->unflushed))
		xfi_flush_enqueue(ep, peer);
}

/* A write that waits for a flush completes with that, unless it has failed. */
static void xfi_rma_done(struct xfi_ep *ep, struct xfi_request *request,
			 const struct xrma_cqe_message *message)
{
	if (request->result.status || !request->waits_in)
		xfi_complete(ep, request);
}

/* CQ data is acknowledged, and follows its write, so that needs no flush. */
static bool xfi_rma_needs_flush(const struct xfi_request *request)
{
	return request->kind == XFI_WRITE && !(request->flags & FI_REMOTE_CQ_DATA) &&
	       request->flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE);
}

/* Cuts a transfer into extents, wherever a part ends on either side. Returns their number. */
static size_t xfi_rma_cut(struct xrma_extent *extents, const struct iovec *local, size_t nr_local,
			  const struct fi_rma_iov *remote, size_t nr_remote)
{
	size_t nr = 0, local_done = 0, remote_done = 0;

	while (nr_local && nr_remote) {
		size_t len = local->iov_len - local_done;

		if (len > remote->len - remote_done)
			len = remote->len - remote_done;
		extents[nr] = (struct xrma_extent) {
			.addr = (uintptr_t)local->iov_base + local_done,
			.length = len,
			.offset = remote->addr + remote_done,
		};
		xrma_key_expand(&extents[nr].key, remote->key);
		nr += !!len;
		local_done += len;
		remote_done += len;
		if (local_done == local->iov_len) {
			local++;
			nr_local--;
			local_done = 0;
		} else {
			remote++;
			nr_remote--;
			remote_done = 0;
		}
	}
	return nr;
}

static size_t xfi_rma_remote_length(const struct fi_msg_rma *msg)
{
	size_t len = 0;

	for (size_t i = 0; i < msg->rma_iov_count; i++)
		if (__builtin_add_overflow(len, msg->rma_iov[i].len, &len))
			return SIZE_MAX;
	return len;
}

/* The extents, and after them the copy of an injected buffer, are in the request's extra memory. */
static int xfi_rma_set_buffer(struct xfi_request *request, const struct fi_msg_rma *msg)
{
	size_t len = xfi_iov_length(msg->msg_iov, msg->iov_count), nr_local = msg->iov_count;
	bool inject = request->flags & FI_INJECT && request->kind == XFI_WRITE;
	bool scatter = msg->rma_iov_count != 1 || (nr_local != 1 && !inject);
	size_t nr_extents = scatter ? nr_local + msg->rma_iov_count + 1 : 0;
	const struct iovec *local = msg->msg_iov;
	struct xrma_sqe *sqe = &request->sqe;
	struct iovec copy = { .iov_len = len };
	struct xrma_extent *extents;

	if (len > xfi_rma_remote_length(msg))
		return -FI_EINVAL;
	if (inject && len > XFI_INJECT_SIZE)
		return -FI_EMSGSIZE;
	extents = xfi_request_reserve(request, nr_extents * sizeof(*extents) + (inject ? len : 0));
	if (!extents)
		return -FI_ENOMEM;
	if (inject) {
		copy.iov_base = extents + nr_extents;
		xfi_iov_gather(copy.iov_base, local, nr_local);
		local = &copy;
		nr_local = 1;
	}
	if (scatter) {
		sqe->flags |= XRMA_F_SCATTER;
		sqe->addr = (uintptr_t)extents;
		sqe->length = xfi_rma_cut(extents, local, nr_local, msg->rma_iov,
					  msg->rma_iov_count);
	} else {
		sqe->addr = (uintptr_t)local->iov_base;
		sqe->length = len;
		sqe->offset = msg->rma_iov->addr;
		xrma_key_expand(&sqe->key, msg->rma_iov->key);
	}
	return 0;
}

static int xfi_rma_describe(struct xfi_ep *ep, struct xfi_request *request,
			    const struct fi_msg_rma *msg)
{
	struct xrma_sqe *sqe = &request->sqe;
	bool write = request->kind == XFI_WRITE;
	struct xfi_peer *peer = request->peer;

	request->done = xfi_rma_done;
	request->entry.flags = FI_RMA | (write ? FI_WRITE : FI_READ);
	sqe->opcode = write ? XRMA_OP_PUT : XRMA_OP_GET;
	if (ep->order & (XFI_RMA_ORDER | XFI_BOTH_ORDER))
		sqe->flags = XRMA_F_FENCE;
	if (write && request->flags & FI_REMOTE_CQ_DATA) {
		sqe->flags |= XRMA_F_NOTIFY;
		sqe->value = msg->data;
	}
	if (xfi_rma_needs_flush(request) && !peer->flush) {
		peer->flush = xfi_request_alloc(ep->domain);
		if (!peer->flush)
			return -FI_ENOMEM;
	}
	return xfi_rma_set_buffer(request, msg);
}

static int xfi_rma_locked(struct xfi_ep *ep, enum xfi_kind kind, const struct fi_msg_rma *msg,
			  uint64_t flags)
{
	struct xfi_request *request;
	int err;

	err = xfi_request_start(ep, kind, msg->context, flags, &request);
	if (err)
		return err;
	err = xfi_peer_get(ep, msg->addr, &request->peer);
	if (!err)
		err = xfi_rma_describe(ep, request, msg);
	if (err) {
		xfi_request_abandon(ep, request);
		return err;
	}
	if (!xfi_peer_route(ep, request, msg->addr))
		return 0;
	xfi_enqueue(ep, request);
	if (!xfi_rma_needs_flush(request))
		return 0;
	xfi_request_wait_in(request, &request->peer->unflushed);
	if (!request->peer->flush->enqueued)
		xfi_flush_enqueue(ep, request->peer);
	return 0;
}

static ssize_t xfi_rma(struct fid_ep *fid, enum xfi_kind kind, const struct fi_msg_rma *msg,
		       uint64_t flags)
{
	struct xfi_ep *ep = xfi_ep(fid);
	int err;

	if (flags & ~XFI_RMA_FLAGS)
		return -FI_EBADFLAGS;
	if (msg->iov_count > XFI_IOV_LIMIT || msg->rma_iov_count > XFI_IOV_LIMIT)
		return -FI_EINVAL;
	pthread_mutex_lock(&ep->domain->lock);
	err = xfi_rma_locked(ep, kind, msg, flags);
	xfi_submit(ep, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

/* Describes a transfer with one remote part. */
#define XFI_RMA(iov, count, peer, offset, key, ...)					\
	(&(struct fi_msg_rma) {								\
		.msg_iov = iov, .iov_count = count, .addr = peer, .rma_iov_count = 1,	\
		.rma_iov = &(struct fi_rma_iov) { offset, SIZE_MAX, key }, __VA_ARGS__	\
	})

static ssize_t xfi_readmsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return flags & XFI_QUIET ? -FI_EBADFLAGS : xfi_rma(ep, XFI_READ, msg, flags);
}

static ssize_t xfi_readv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t from, uint64_t offset, uint64_t key, void *context)
{
	return xfi_readmsg(ep, XFI_RMA(iov, count, from, offset, key, .context = context),
			   xfi_ep(ep)->tx.op_flags);
}

static ssize_t xfi_read(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from,
			uint64_t offset, uint64_t key, void *context)
{
	return xfi_readv(ep, XFI_IOV(buf, len), NULL, 1, from, offset, key, context);
}

static ssize_t xfi_writemsg(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return flags & XFI_QUIET ? -FI_EBADFLAGS : xfi_rma(ep, XFI_WRITE, msg, flags);
}

static ssize_t xfi_writev(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t to, uint64_t offset, uint64_t key, void *context)
{
	return xfi_writemsg(ep, XFI_RMA(iov, count, to, offset, key, .context = context),
			    xfi_ep(ep)->tx.op_flags);
}

static ssize_t xfi_write(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to,
			 uint64_t offset, uint64_t key, void *context)
{
	return xfi_writev(ep, XFI_IOV(buf, len), NULL, 1, to, offset, key, context);
}

static ssize_t xfi_writedata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t to, uint64_t offset, uint64_t key,
			     void *context)
{
	return xfi_writemsg(ep, XFI_RMA(XFI_IOV(buf, len), 1, to, offset, key, .context = context,
					.data = data),
			    xfi_ep(ep)->tx.op_flags | FI_REMOTE_CQ_DATA);
}

static ssize_t xfi_inject_write(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to,
				uint64_t offset, uint64_t key)
{
	return xfi_rma(ep, XFI_WRITE, XFI_RMA(XFI_IOV(buf, len), 1, to, offset, key),
		       xfi_inject_flags(ep));
}

static ssize_t xfi_inject_writedata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
				    fi_addr_t to, uint64_t offset, uint64_t key)
{
	return xfi_rma(ep, XFI_WRITE, XFI_RMA(XFI_IOV(buf, len), 1, to, offset, key, .data = data),
		       xfi_inject_flags(ep) | FI_REMOTE_CQ_DATA);
}

struct fi_ops_rma xfi_rma_ops = {
	.size = sizeof(struct fi_ops_rma),
	.read = xfi_read,
	.readv = xfi_readv,
	.readmsg = xfi_readmsg,
	.write = xfi_write,
	.writev = xfi_writev,
	.writemsg = xfi_writemsg,
	.inject = xfi_inject_write,
	.writedata = xfi_writedata,
	.injectdata = xfi_inject_writedata,
};
