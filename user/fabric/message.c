// SPDX-License-Identifier: LGPL-2.1-or-later
/* libfabric's calls for messages, each of which is a form of xfi_send() or xfi_receive(). */
#include "endpoint.h"

#define XFI_MSG(iov, count, ...) \
	(&(struct fi_msg_tagged) { .msg_iov = iov, .iov_count = count, __VA_ARGS__ })

static uint64_t xfi_tx_flags(struct fid_ep *ep)
{
	return xfi_ep(ep)->tx.op_flags;
}

static ssize_t xfi_recvmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	return xfi_receive(xfi_ep(ep), XFI_MSG(msg->msg_iov, msg->iov_count, .addr = msg->addr,
					       .context = msg->context), FI_MSG, flags);
}

static ssize_t xfi_recvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t from, void *context)
{
	return xfi_receive(xfi_ep(ep), XFI_MSG(iov, count, .addr = from, .context = context),
			   FI_MSG, xfi_ep(ep)->rx.op_flags);
}

static ssize_t xfi_recv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from,
			void *context)
{
	return xfi_recvv(ep, XFI_IOV(buf, len), NULL, 1, from, context);
}

static ssize_t xfi_sendmsg(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	if (flags & XFI_QUIET)
		return -FI_EBADFLAGS;
	return xfi_send(xfi_ep(ep), XFI_MSG(msg->msg_iov, msg->iov_count, .addr = msg->addr,
					    .context = msg->context, .data = msg->data),
			FI_MSG, flags);
}

static ssize_t xfi_sendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			 fi_addr_t to, void *context)
{
	return xfi_send(xfi_ep(ep), XFI_MSG(iov, count, .addr = to, .context = context), FI_MSG,
			xfi_tx_flags(ep));
}

static ssize_t xfi_send_one(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    fi_addr_t to, void *context)
{
	return xfi_sendv(ep, XFI_IOV(buf, len), NULL, 1, to, context);
}

static ssize_t xfi_senddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			    uint64_t data, fi_addr_t to, void *context)
{
	return xfi_send(xfi_ep(ep),
			XFI_MSG(XFI_IOV(buf, len), 1, .addr = to, .context = context, .data = data),
			FI_MSG, xfi_tx_flags(ep) | FI_REMOTE_CQ_DATA);
}

static ssize_t xfi_inject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to)
{
	return xfi_send(xfi_ep(ep), XFI_MSG(XFI_IOV(buf, len), 1, .addr = to), FI_MSG,
			xfi_inject_flags(ep));
}

static ssize_t xfi_injectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			      fi_addr_t to)
{
	return xfi_send(xfi_ep(ep), XFI_MSG(XFI_IOV(buf, len), 1, .addr = to, .data = data), FI_MSG,
			xfi_inject_flags(ep) | FI_REMOTE_CQ_DATA);
}

struct fi_ops_msg xfi_msg_ops = {
	.size = sizeof(struct fi_ops_msg),
	.recv = xfi_recv,
	.recvv = xfi_recvv,
	.recvmsg = xfi_recvmsg,
	.send = xfi_send_one,
	.sendv = xfi_sendv,
	.sendmsg = xfi_sendmsg,
	.inject = xfi_inject,
	.senddata = xfi_senddata,
	.injectdata = xfi_injectdata,
};

static ssize_t xfi_trecvmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	return xfi_receive(xfi_ep(ep), msg, FI_TAGGED, flags);
}

static ssize_t xfi_trecvv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	return xfi_trecvmsg(ep, XFI_MSG(iov, count, .addr = from, .tag = tag, .ignore = ignore,
					.context = context),
			    xfi_ep(ep)->rx.op_flags & ~FI_MULTI_RECV);
}

static ssize_t xfi_trecv(struct fid_ep *ep, void *buf, size_t len, void *desc, fi_addr_t from,
			 uint64_t tag, uint64_t ignore, void *context)
{
	return xfi_trecvv(ep, XFI_IOV(buf, len), NULL, 1, from, tag, ignore, context);
}

static ssize_t xfi_tsendmsg(struct fid_ep *ep, const struct fi_msg_tagged *msg, uint64_t flags)
{
	if (flags & XFI_QUIET)
		return -FI_EBADFLAGS;
	return xfi_send(xfi_ep(ep), msg, FI_TAGGED, flags);
}

static ssize_t xfi_tsendv(struct fid_ep *ep, const struct iovec *iov, void **desc, size_t count,
			  fi_addr_t to, uint64_t tag, void *context)
{
	return xfi_tsendmsg(ep, XFI_MSG(iov, count, .addr = to, .tag = tag, .context = context),
			    xfi_tx_flags(ep));
}

static ssize_t xfi_tsend(struct fid_ep *ep, const void *buf, size_t len, void *desc, fi_addr_t to,
			 uint64_t tag, void *context)
{
	return xfi_tsendv(ep, XFI_IOV(buf, len), NULL, 1, to, tag, context);
}

static ssize_t xfi_tsenddata(struct fid_ep *ep, const void *buf, size_t len, void *desc,
			     uint64_t data, fi_addr_t to, uint64_t tag, void *context)
{
	return xfi_tsendmsg(ep, XFI_MSG(XFI_IOV(buf, len), 1, .addr = to, .tag = tag,
					.context = context, .data = data),
			    xfi_tx_flags(ep) | FI_REMOTE_CQ_DATA);
}

static ssize_t xfi_tinject(struct fid_ep *ep, const void *buf, size_t len, fi_addr_t to,
			   uint64_t tag)
{
	return xfi_send(xfi_ep(ep), XFI_MSG(XFI_IOV(buf, len), 1, .addr = to, .tag = tag),
			FI_TAGGED, xfi_inject_flags(ep));
}

static ssize_t xfi_tinjectdata(struct fid_ep *ep, const void *buf, size_t len, uint64_t data,
			       fi_addr_t to, uint64_t tag)
{
	return xfi_send(xfi_ep(ep),
			XFI_MSG(XFI_IOV(buf, len), 1, .addr = to, .tag = tag, .data = data),
			FI_TAGGED, xfi_inject_flags(ep) | FI_REMOTE_CQ_DATA);
}

struct fi_ops_tagged xfi_tagged_ops = {
	.size = sizeof(struct fi_ops_tagged),
	.recv = xfi_trecv,
	.recvv = xfi_trecvv,
	.recvmsg = xfi_trecvmsg,
	.send = xfi_tsend,
	.sendv = xfi_tsendv,
	.sendmsg = xfi_tsendmsg,
	.inject = xfi_tinject,
	.senddata = xfi_tsenddata,
	.injectdata = xfi_tinjectdata,
};
