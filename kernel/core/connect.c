// SPDX-License-Identifier: GPL-2.0
/* Connecting: finding the peer, choosing the transport for it, and waiting for the result. */
#include "core/address.h"
#include "core/connect.h"
#include "core/listener.h"

/* What a connect has worked out before its endpoint exists */
struct xrma_connect_plan {
	struct xrma_options options;
	struct xrma_tenant tenant;
	struct xrma_sockaddr peer_addr;
	struct xrma_published expanded;
	struct xrma_destination to;
};

/* Looks for the listener on this host. One that asks for RDMA gets it, even from a neighbour. */
static int xrma_connect_find_local(struct xrma_connect_plan *plan, u64 id)
{
	struct xrma_listener *listener;

	if (plan->options.flags & XRMA_OPT_RDMA)
		return 0;
	listener = xrma_listener_find(plan->tenant.net, &plan->peer_addr, id);
	if (!listener)
		return -ECONNREFUSED;
	if (listener->options.flags & XRMA_OPT_RDMA)
		xrma_listener_put(listener);
	else
		plan->to.listener = listener;
	return 0;
}

static int xrma_connect_plan_port(struct xrma_connect_plan *plan, const struct xrma_sockaddr *addr)
{
	int err;

	plan->peer_addr = *addr;
	err = xrma_sockaddr_clean(&plan->peer_addr);
	if (err)
		return err;
	if (!addr->port || xrma_sockaddr_is_any(&plan->peer_addr))
		return -EDESTADDRREQ;
	if (!xrma_sockaddr_is_local(plan->tenant.net, &plan->peer_addr))
		return 0;
	return xrma_connect_find_local(plan, 0);
}

static int xrma_connect_plan_published(struct xrma_connect_plan *plan,
				       const struct xrma_published *published)
{
	int err;

	if (published->magic != cpu_to_le32(XRMA_PUBLISHED_MAGIC) ||
	    published->end != published->magic)
		return -EBADMSG;
	if (published->version != 1)
		return -EPROTONOSUPPORT;
	if (published->nr_ips > XRMA_PUBLISHED_IPS || !published->id)
		return -EBADMSG;
	if (xrma_options_have_secret(&plan->options) || plan->options.flags & XRMA_OPT_PLAIN)
		return -EINVAL;
	memcpy(plan->options.secret, published->secret, sizeof(published->secret));
	plan->peer_addr.port = published->port;

	plan->to.other_host = memcmp(published->host, xrma_host, sizeof(xrma_host));
	if (!plan->to.other_host) {
		err = xrma_connect_find_local(plan, le64_to_cpu(published->id));
		if (err || plan->to.listener)
			return err;
	}
	if (!published->nr_ips)
		return -EHOSTUNREACH;
	plan->to.ips = published->ips;
	plan->to.nr_ips = published->nr_ips;
	return 0;
}

/* A short address is of this host if a listener here has its id, which is random. */
static int xrma_connect_plan_short(struct xrma_connect_plan *plan,
				   const struct xrma_address *address)
{
	struct xrma_published *published = &plan->expanded;
	struct xrma_listener *listener;
	int err;

	err = xrma_address_expand(address, published);
	if (err)
		return err;
	plan->peer_addr.port = published->port;
	listener = xrma_listener_find(plan->tenant.net, &plan->peer_addr,
				      le64_to_cpu(published->id));
	if (listener) {
		memcpy(published->host, xrma_host, sizeof(xrma_host));
		xrma_listener_put(listener);
	}
	return xrma_connect_plan_published(plan, published);
}

static int xrma_connect_plan(struct xrma_connect_plan *plan, const struct xrma_connect_args *args)
{
	if (plan->options.flags & (XRMA_OPT_ASK | XRMA_OPT_REUSEPORT))
		return -EINVAL;
	if (plan->options.identity && args->way != XRMA_CONNECT_PUBLISHED)
		return -EINVAL;
	if (args->way == XRMA_CONNECT_LISTENER)
		return xrma_connect_plan_port(plan, &args->addr);
	if (args->way == XRMA_CONNECT_PUBLISHED && xrma_address_is_short(&args->address))
		return xrma_connect_plan_short(plan, &args->address);
	if (args->way == XRMA_CONNECT_PUBLISHED)
		return xrma_connect_plan_published(plan, (const void *)&args->address);

	/* An out-of-band connect may not know yet where its peer is. */
	plan->options.flags |= XRMA_OPT_PRIVATE;
	plan->peer_addr = args->addr;
	if (!args->addr.family)
		return 0;
	return xrma_sockaddr_clean(&plan->peer_addr);
}

static bool xrma_connect_is_complete(struct xrma_ep *ep)
{
	return xrma_ep_connected(ep) && !atomic_read(&ep->setup_pending);
}

static bool xrma_connect_is_over(struct xrma_ep *ep)
{
	return xrma_connect_is_complete(ep) || READ_ONCE(ep->error);
}

/*
 * The endpoint's timer bounds this wait, as the transport's timers do for the rest of set-up.
 * After -ERESTARTSYS the connect goes on, as a socket's does.
 */
static int xrma_connect_wait(struct xrma_ep *ep)
{
	if (ep->options.flags & XRMA_OPT_NOWAIT)
		return 0;
	if (xrma_ctx_restarts(ep->ctx)) {
		if (wait_var_event_interruptible(&ep->connected, xrma_connect_is_over(ep)))
			return -ERESTARTSYS;
	} else if (wait_var_event_killable(&ep->connected, xrma_connect_is_over(ep))) {
		return -EINTR;
	}
	if (xrma_connect_is_complete(ep))
		return 0;
	return READ_ONCE(ep->error);
}

static int xrma_connect_start(struct xrma_ep *ep, const struct xrma_destination *to,
			      struct xrma_connect_args *args)
{
	int err;

	lockdep_assert_held(&ep->work_lock);
	err = xrma_ep_install(ep);
	if (err)
		return err;
	args->ep = ep->handle;
	if (args->way == XRMA_CONNECT_PREPARE)
		return ep->transport->prepare(ep, &args->address);
	xrma_ep_start_timer(ep);
	return ep->transport->connect(ep, to);
}

static int xrma_connect_execute(const struct xrma_connect_plan *plan, struct xrma_queue *queue,
				struct xrma_connect_args *args)
{
	const struct xrma_transport *transport;
	struct xrma_ep *ep;
	int err;

	if (plan->to.listener)
		transport = xrma_transport_local();
	else
		transport = xrma_transport_remote(&plan->options);
	ep = xrma_ep_create(transport, queue, &plan->options, &plan->tenant);
	if (IS_ERR(ep))
		return PTR_ERR(ep);
	ep->peer_addr = plan->peer_addr;
	ep->checks_secret = args->way == XRMA_CONNECT_PREPARE;

	/* Once the endpoint has a handle, another thread can close it. */
	mutex_lock(&ep->work_lock);
	err = xrma_connect_start(ep, &plan->to, args);
	mutex_unlock(&ep->work_lock);
	if (!err && args->way != XRMA_CONNECT_PREPARE)
		err = xrma_connect_wait(ep);
	if (err && err != -ERESTARTSYS)
		xrma_ep_close(ep->ctx, ep->handle, false);
	xrma_ep_put(ep);
	return err;
}

static int xrma_connect_new(struct xrma_ctx *ctx, struct xrma_connect_args *args)
{
	struct xrma_connect_plan plan = {};
	struct xrma_queue *queue;
	int err;

	err = xrma_options_load(&plan.options, u64_to_user_ptr(args->options));
	if (err)
		return err;
	queue = xrma_queue_for_endpoint(ctx, plan.options.queue);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	xrma_tenant_get_current(&plan.tenant, ctx);

	err = xrma_connect_plan(&plan, args);
	if (!err)
		err = xrma_connect_execute(&plan, queue, args);

	if (plan.to.listener)
		xrma_listener_put(plan.to.listener);
	xrma_tenant_put(&plan.tenant);
	xrma_queue_put(queue);
	return err;
}

static int xrma_connect_approve(struct xrma_ep *ep)
{
	int err = READ_ONCE(ep->error);

	if (!ep->listener || !(ep->options.flags & XRMA_OPT_ASK))
		return -EINVAL;
	if (err)
		return err;
	/* The peer of an expected endpoint has yet to ask. Pairs with xrma_listener_admit(). */
	if (!smp_load_acquire(&ep->admitted))
		return -ENOTCONN;
	if (!ep->transport->approve) {
		/* The worker passes the approval on to the peer. */
		xrma_ep_established(ep);
		xrma_ep_kick(ep);
		return 0;
	}
	err = ep->transport->approve(ep);
	if (err)
		return err;
	return xrma_connect_wait(ep);
}

static int xrma_connect_join(struct xrma_ep *ep, const struct xrma_address *address)
{
	int err;

	if (!ep->transport->join)
		return -EINVAL;
	if (mutex_lock_killable(&ep->work_lock))
		return -EINTR;
	err = ep->transport->join(ep, address);
	mutex_unlock(&ep->work_lock);
	if (err)
		return err;
	return xrma_connect_wait(ep);
}

/* Returns whether the way is known, and every field that it does not use is zero. */
static bool xrma_connect_is_clean(const struct xrma_connect_args *args)
{
	bool has_addr = memchr_inv(&args->addr, 0, sizeof(args->addr));
	bool has_address = memchr_inv(&args->address, 0, sizeof(args->address));

	switch (args->way) {
	case XRMA_CONNECT_LISTENER:
	case XRMA_CONNECT_PREPARE:
		return !args->ep && !has_address;
	case XRMA_CONNECT_PUBLISHED:
		return !args->ep && !has_addr;
	case XRMA_CONNECT_JOIN:
		return !args->options && !has_addr;
	case XRMA_CONNECT_APPROVE:
	case XRMA_CONNECT_WAIT:
		return !args->options && !has_addr && !has_address;
	default:
		return false;
	}
}

static int xrma_connect_existing(struct xrma_ctx *ctx, const struct xrma_connect_args *args)
{
	struct xrma_ep *ep = xrma_ep_find(ctx, args->ep);
	int err;

	if (!ep)
		return -EBADF;
	if (args->way == XRMA_CONNECT_APPROVE)
		err = xrma_connect_approve(ep);
	else if (args->way == XRMA_CONNECT_JOIN)
		err = xrma_connect_join(ep, &args->address);
	else
		err = xrma_connect_wait(ep);
	xrma_ep_put(ep);
	return err;
}

int xrma_connect(struct xrma_ctx *ctx, struct xrma_connect_args *args)
{
	int err;

	if (!xrma_connect_is_clean(args))
		return -EINVAL;
	if (args->way <= XRMA_CONNECT_PREPARE)
		err = xrma_connect_new(ctx, args);
	else
		err = xrma_connect_existing(ctx, args);
	/* When the call is restarted, it waits for this connect, and does not make another. */
	if (err == -ERESTARTSYS)
		*args = (struct xrma_connect_args) { .way = XRMA_CONNECT_WAIT, .ep = args->ep };
	return err;
}
