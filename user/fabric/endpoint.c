// SPDX-License-Identifier: LGPL-2.1-or-later
/* Endpoints: opening, binding, setting and closing them. */
#include <stdio.h>

#include "counter.h"
#include "cq.h"
#include "endpoint.h"

/* As many of a peer's messages as the module allows may be unexpected before that peer waits. */
#define XFI_UNEXPECTED		4096
#define XFI_MIN_MULTI_RECV	64

static const uint64_t xfi_counter_flags[XFI_KINDS] = {
	[XFI_SEND] = FI_SEND, [XFI_RECV] = FI_RECV, [XFI_WRITE] = FI_WRITE, [XFI_READ] = FI_READ,
};

static struct xfi_ep *xfi_ep_of(struct fid *fid)
{
	return container_of(fid, struct xfi_ep, fid.fid);
}

/* Fills in what the endpoint's listener and its connections have in common. */
void xfi_ep_options(const struct xfi_ep *ep, struct xrma_options *options)
{
	*options = (struct xrma_options) {
		.size = sizeof(*options),
		.queue = xrma_queue_id(ep->queue),
		.recv_depth = XFI_UNEXPECTED,
	};
	if (xfi_settings.device)
		snprintf(options->device, sizeof(options->device), "%s", xfi_settings.device);
}

static int xfi_ep_bind_cq(struct xfi_ep *ep, struct xfi_cq *cq, uint64_t flags)
{
	struct xfi_side *sides[] = { &ep->tx, &ep->rx };
	const uint64_t wanted[] = { flags & FI_TRANSMIT, flags & FI_RECV };
	int err;

	if (flags & ~(FI_TRANSMIT | FI_RECV | FI_SELECTIVE_COMPLETION) || !(wanted[0] | wanted[1]))
		return -FI_EBADFLAGS;
	if (cq->domain != ep->domain || (wanted[0] && ep->tx.cq) || (wanted[1] && ep->rx.cq))
		return -FI_EINVAL;
	err = xfi_wait_add_ep(&cq->wait, ep);
	for (int i = 0; i < 2 && !err; i++) {
		if (!wanted[i])
			continue;
		sides[i]->cq = cq;
		sides[i]->selective = flags & FI_SELECTIVE_COMPLETION;
	}
	return err;
}

/* Peers access memory without the process, so there is no counting that. */
static int xfi_ep_bind_counter(struct xfi_ep *ep, struct xfi_counter *counter, uint64_t flags)
{
	int err;

	if (!flags || flags & ~(FI_SEND | FI_RECV | FI_WRITE | FI_READ))
		return -FI_EBADFLAGS;
	if (counter->domain != ep->domain)
		return -FI_EINVAL;
	for (int kind = 0; kind < XFI_KINDS; kind++)
		if (flags & xfi_counter_flags[kind] && ep->counters[kind])
			return -FI_EINVAL;
	err = xfi_wait_add_ep(&counter->wait, ep);
	for (int kind = 0; kind < XFI_KINDS && !err; kind++)
		if (flags & xfi_counter_flags[kind])
			ep->counters[kind] = counter;
	return err;
}

static int xfi_ep_bind_av(struct xfi_ep *ep, struct xfi_av *av)
{
	if (av->domain != ep->domain || ep->av)
		return -FI_EINVAL;
	ep->av = av;
	LIST_INSERT_HEAD(&av->eps, ep, av_link);
	av->nr_eps++;
	return 0;
}

static int xfi_ep_bind(struct fid *fid, struct fid *bound, uint64_t flags)
{
	struct xfi_ep *ep = xfi_ep_of(fid);
	int err = 0;

	pthread_mutex_lock(&ep->domain->lock);
	if (ep->enabled)
		err = -FI_EOPBADSTATE;
	else if (bound->fclass == FI_CLASS_CQ)
		err = xfi_ep_bind_cq(ep, container_of(bound, struct xfi_cq, fid.fid), flags);
	else if (bound->fclass == FI_CLASS_CNTR)
		err = xfi_ep_bind_counter(ep, container_of(bound, struct xfi_counter, fid.fid),
					  flags);
	else if (bound->fclass == FI_CLASS_AV)
		err = xfi_ep_bind_av(ep, container_of(bound, struct xfi_av, fid.fid));
	else if (bound->fclass != FI_CLASS_EQ)
		err = -FI_EINVAL;
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

/* An endpoint makes progress through a CQ or a counter, so it needs one of them. */
static int xfi_ep_enable(struct xfi_ep *ep)
{
	bool reports = ep->tx.cq || ep->rx.cq;

	for (int kind = 0; kind < XFI_KINDS; kind++)
		reports |= !!ep->counters[kind];
	if (!reports)
		return -FI_ENOCQ;
	if (!ep->av)
		return -FI_ENOAV;
	ep->enabled = true;
	return 0;
}

static int xfi_ep_op_flags(struct xfi_ep *ep, int command, uint64_t *flags)
{
	uint64_t which = *flags & (FI_TRANSMIT | FI_RECV);
	struct xfi_side *side = which == FI_RECV ? &ep->rx : &ep->tx;
	uint64_t allowed = which == FI_RECV ? XFI_RX_FLAGS : XFI_TX_FLAGS;

	if (which != FI_TRANSMIT && which != FI_RECV)
		return -FI_EINVAL;
	if (command == FI_GETOPSFLAG) {
		*flags = side->op_flags;
		return 0;
	}
	if (*flags & ~(allowed | which))
		return -FI_EBADFLAGS;
	side->op_flags = *flags & allowed;
	return 0;
}

static int xfi_ep_control(struct fid *fid, int command, void *arg)
{
	struct xfi_ep *ep = xfi_ep_of(fid);
	int err = -FI_ENOSYS;

	pthread_mutex_lock(&ep->domain->lock);
	if (command == FI_ENABLE)
		err = xfi_ep_enable(ep);
	else if (command == FI_GETOPSFLAG || command == FI_SETOPSFLAG)
		err = xfi_ep_op_flags(ep, command, arg);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

static int xfi_ep_getopt(struct fid *fid, int level, int name, void *value, size_t *len)
{
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (*len < sizeof(size_t))
		return -FI_ETOOSMALL;
	*len = sizeof(size_t);
	*(size_t *)value = xfi_ep_of(fid)->min_multi_recv;
	return 0;
}

static int xfi_ep_setopt(struct fid *fid, int level, int name, const void *value, size_t len)
{
	if (level != FI_OPT_ENDPOINT || name != FI_OPT_MIN_MULTI_RECV)
		return -FI_ENOPROTOOPT;
	if (len != sizeof(size_t))
		return -FI_EINVAL;
	xfi_ep_of(fid)->min_multi_recv = *(const size_t *)value;
	return 0;
}

static int xfi_ep_getname(struct fid *fid, void *addr, size_t *len)
{
	return xfi_copy_address(&xfi_ep_of(fid)->address, addr, len) ? 0 : -FI_ETOOSMALL;
}

static void xfi_ep_unbind(struct xfi_ep *ep)
{
	if (ep->tx.cq)
		xfi_wait_remove_ep(&ep->tx.cq->wait, ep);
	if (ep->rx.cq)
		xfi_wait_remove_ep(&ep->rx.cq->wait, ep);
	for (int kind = 0; kind < XFI_KINDS; kind++)
		if (ep->counters[kind])
			xfi_wait_remove_ep(&ep->counters[kind]->wait, ep);
	ep->tx.cq = NULL;
	ep->rx.cq = NULL;
	memset(ep->counters, 0, sizeof(ep->counters));
	if (!ep->av)
		return;
	LIST_REMOVE(ep, av_link);
	ep->av->nr_eps--;
}

/* What is still outstanding is dropped, with no completion. */
static int xfi_ep_close(struct fid *fid)
{
	struct xfi_ep *ep = xfi_ep_of(fid);
	struct xfi_domain *domain = ep->domain;

	pthread_mutex_lock(&domain->lock);
	xfi_linger(ep, NULL);
	xfi_ep_unbind(ep);
	/* This takes the last peers that have come in, so that all of them are disconnected. */
	xrma_unlisten(ep->listener);
	xfi_progress(ep);
	xrma_queue_destroy(ep->queue);
	while (!TAILQ_EMPTY(&ep->outstanding))
		xfi_request_abandon(ep, TAILQ_FIRST(&ep->outstanding));
	xfi_peer_close_all(ep);
	domain->users--;
	pthread_mutex_unlock(&domain->lock);
	free(ep);
	return 0;
}

static struct fi_ops xfi_ep_fid_ops = XFI_FID_OPS(xfi_ep_close, xfi_ep_bind, xfi_ep_control);

static struct fi_ops_ep xfi_ep_ops = {
	.size = sizeof(struct fi_ops_ep),
	.cancel = xfi_receive_cancel,
	.getopt = xfi_ep_getopt,
	.setopt = xfi_ep_setopt,
	.tx_ctx = XFI_UNSUPPORTED,
	.rx_ctx = XFI_UNSUPPORTED,
	.rx_size_left = XFI_UNSUPPORTED,
	.tx_size_left = XFI_UNSUPPORTED,
};

static struct fi_ops_cm xfi_cm_ops = {
	.size = sizeof(struct fi_ops_cm),
	.setname = XFI_UNSUPPORTED,
	.getname = xfi_ep_getname,
	.getpeer = XFI_UNSUPPORTED,
	.connect = XFI_UNSUPPORTED,
	.listen = XFI_UNSUPPORTED,
	.accept = XFI_UNSUPPORTED,
	.reject = XFI_UNSUPPORTED,
	.shutdown = XFI_UNSUPPORTED,
	.join = XFI_UNSUPPORTED,
};

/* A queue holds twice its entries in flight, and each write can have a flush behind it. */
static int xfi_ep_listen(struct xfi_ep *ep)
{
	size_t entries = ep->tx.size + (ep->rx.size + 1) / 2;
	struct xrma_options options;
	int err;

	ep->queue = xrma_queue_create_wide(ep->domain->ctx, (unsigned int)entries);
	if (!ep->queue)
		return xfi_library_error(FI_LOG_EP_CTRL);
	xfi_ep_options(ep, &options);
	ep->listener = xrma_publish_short(ep->domain->ctx, &options, &ep->address);
	if (ep->listener)
		return 0;
	err = xfi_library_error(FI_LOG_EP_CTRL);
	xrma_queue_destroy(ep->queue);
	return err;
}

static size_t xfi_ep_size(size_t wanted, size_t most)
{
	return wanted && wanted < most ? wanted : most;
}

int xfi_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		void *context)
{
	struct xfi_ep *ep;
	int err;

	if (!info || !info->ep_attr || !info->tx_attr || !info->rx_attr ||
	    info->ep_attr->type != FI_EP_RDM)
		return -FI_EINVAL;
	ep = calloc(1, sizeof(*ep));
	if (!ep)
		return -FI_ENOMEM;
	ep->fid = (struct fid_ep) {
		.fid = { FI_CLASS_EP, context, &xfi_ep_fid_ops },
		.ops = &xfi_ep_ops,
		.cm = &xfi_cm_ops,
		.msg = &xfi_msg_ops,
		.rma = &xfi_rma_ops,
		.tagged = &xfi_tagged_ops,
		.atomic = &xfi_atomic_ops,
	};
	ep->domain = xfi_domain(domain);
	ep->caps = info->caps;
	ep->order = info->tx_attr->msg_order;
	ep->min_multi_recv = XFI_MIN_MULTI_RECV;
	ep->tx.op_flags = info->tx_attr->op_flags & XFI_TX_FLAGS;
	ep->rx.op_flags = info->rx_attr->op_flags & XFI_RX_FLAGS;
	ep->tx.size = xfi_ep_size(info->tx_attr->size, xfi_settings.tx_size);
	ep->rx.size = xfi_ep_size(info->rx_attr->size, xfi_settings.rx_size);
	TAILQ_INIT(&ep->outstanding);
	TAILQ_INIT(&ep->unsubmitted);
	TAILQ_INIT(&ep->multi_receives);
	TAILQ_INIT(&ep->held_receives);
	err = xfi_ep_listen(ep);
	if (err) {
		free(ep);
		return err;
	}
	xfi_domain_add_user(ep->domain);
	*fid = &ep->fid;
	return 0;
}
