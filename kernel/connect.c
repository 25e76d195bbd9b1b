// SPDX-License-Identifier: GPL-2.0
/* The connect ioctl: which transport an endpoint gets, and waiting for it. */
#include <net/addrconf.h>
#include <net/route.h>

#include "address.h"
#include "listener.h"
#include "rdma/rdma.h"

bool xrma_sockaddr_is_local(struct net *net, const struct xrma_sockaddr *addr)
{
	struct in6_addr ip = xrma_sockaddr_ip(addr);

	if (addr->family == AF_INET)
		return ipv4_is_loopback(ip.s6_addr32[3]) ||
		       inet_addr_type(net, ip.s6_addr32[3]) == RTN_LOCAL;
	return ipv6_addr_loopback(&ip) ||
	       (IS_REACHABLE(CONFIG_IPV6) && ipv6_chk_addr(net, &ip, NULL, 0));
}

static int xrma_connect_local(struct xrma_ep *ep, u64 id)
{
	struct xrma_listener *listener = xrma_listener_find(ep->realm.net, &ep->peer_addr, id);
	int err = -ECONNREFUSED;

	if (!listener)
		return err;
	/* A listener that asks for RDMA gets it, even from a neighbour. */
	if (listener->options.flags & XRMA_OPT_RDMA)
		err = -EREMOTE;
	else
		err = xrma_local_connect(ep, listener);
	xrma_listener_put(listener);
	return err;
}

static int xrma_connect_listener(struct xrma_ep *ep, const struct xrma_sockaddr *addr)
{
	int err;

	ep->peer_addr = *addr;
	err = xrma_sockaddr_clean(&ep->peer_addr);
	if (err)
		return err;
	if (!addr->port || xrma_sockaddr_is_any(&ep->peer_addr))
		return -EDESTADDRREQ;
	if (!(ep->options.flags & XRMA_OPT_RDMA) &&
	    xrma_sockaddr_is_local(ep->realm.net, &ep->peer_addr)) {
		err = xrma_connect_local(ep, 0);
		if (err != -EREMOTE)
			return err;
	}
	return xrma_session_connect(ep);
}

static int xrma_connect_published(struct xrma_ep *ep, const struct xrma_address *address)
{
	const struct xrma_published *published = (const void *)address;
	int err;

	if (published->magic != cpu_to_le32(XRMA_PUBLISHED_MAGIC) ||
	    published->end != published->magic)
		return -EBADMSG;
	if (published->version != 1)
		return -EPROTONOSUPPORT;
	if (published->nr_ips > XRMA_PUBLISHED_IPS || !published->id)
		return -EBADMSG;
	if (xrma_options_have_secret(&ep->options) || ep->options.flags & XRMA_OPT_PLAIN)
		return -EINVAL;
	memcpy(ep->options.secret, published->secret, sizeof(published->secret));

	ep->peer_addr.port = published->port;
	if (!(ep->options.flags & XRMA_OPT_RDMA) &&
	    !memcmp(published->host, xrma_host, sizeof(xrma_host))) {
		err = xrma_connect_local(ep, le64_to_cpu(published->id));
		if (err != -EREMOTE)
			return err;
	}
	if (!published->nr_ips)
		return -EHOSTUNREACH;
	ep->peer_addr = xrma_sockaddr_make(xrma_route_pick(ep->realm.net, &ep->options,
							   published->ips, published->nr_ips),
					   published->port);
	return xrma_session_connect(ep);
}

static bool xrma_connect_is_whole(struct xrma_ep *ep)
{
	/* See xrma_ep_up(). */
	return smp_load_acquire(&ep->connected) && !atomic_read(&ep->session.unsettled);
}

/* The timers of the endpoint and its rails bound this. */
static int xrma_connect_wait(struct xrma_ep *ep)
{
	if (ep->options.flags & XRMA_OPT_NOWAIT)
		return 0;
	if (wait_var_event_killable(&ep->connected,
				    xrma_connect_is_whole(ep) || READ_ONCE(ep->error)))
		return -EINTR;
	return xrma_connect_is_whole(ep) ? 0 : READ_ONCE(ep->error);
}

static int xrma_connect_start(struct xrma_ep *ep, struct xrma_connect_args *args)
{
	if (args->way == XRMA_CONNECT_PREPARE)
		return xrma_oob_prepare(ep, &args->addr, &args->address);
	xrma_ep_start_timer(ep);
	if (args->way == XRMA_CONNECT_PUBLISHED)
		return xrma_connect_published(ep, &args->address);
	return xrma_connect_listener(ep, &args->addr);
}

static int xrma_connect_new(struct xrma_ctx *ctx, struct xrma_connect_args *args)
{
	struct xrma_options options;
	struct xrma_queue *queue;
	struct xrma_realm realm;
	struct xrma_ep *ep;
	int err;

	queue = xrma_options_load(ctx, &options, args->options);
	if (IS_ERR(queue))
		return PTR_ERR(queue);
	xrma_realm_current(&realm, ctx);
	ep = options.flags & XRMA_OPT_ASK ? ERR_PTR(-EINVAL) :
					    xrma_ep_create(ctx, queue, &options, &realm);
	xrma_realm_put(&realm);
	xrma_queue_put(queue);
	if (IS_ERR(ep))
		return PTR_ERR(ep);

	/* Once it has a handle, another thread can close it. */
	mutex_lock(&ep->work_lock);
	err = xrma_ep_install(ep);
	if (!err) {
		args->ep = ep->handle;
		err = xrma_connect_start(ep, args);
	}
	mutex_unlock(&ep->work_lock);
	if (!err && args->way != XRMA_CONNECT_PREPARE)
		err = xrma_connect_wait(ep);
	if (err)
		xrma_ep_close(ctx, ep->handle, false);
	xrma_ep_put(ep);
	return err;
}

static int xrma_connect_approve(struct xrma_ep *ep)
{
	if (!ep->incoming || !(ep->options.flags & XRMA_OPT_ASK))
		return -EINVAL;
	if (READ_ONCE(ep->error))
		return READ_ONCE(ep->error);
	if (ep->options.flags & XRMA_OPT_PLAIN)
		return xrma_plain_approve(ep) ?: xrma_connect_wait(ep);
	xrma_ep_up(ep);
	xrma_ep_kick(ep);
	return 0;
}

/* What a way does not use must be zero. */
static bool xrma_connect_is_clean(const struct xrma_connect_args *args)
{
	bool by_address = args->way == XRMA_CONNECT_PUBLISHED || args->way == XRMA_CONNECT_JOIN;
	bool by_addr = args->way == XRMA_CONNECT_LISTENER || args->way == XRMA_CONNECT_PREPARE;

	return args->way <= XRMA_CONNECT_APPROVE &&
	       !(args->way <= XRMA_CONNECT_PREPARE ? args->ep : args->options) &&
	       (by_addr || !memchr_inv(&args->addr, 0, sizeof(args->addr))) &&
	       (by_address || !memchr_inv(&args->address, 0, sizeof(args->address)));
}

int xrma_connect(struct xrma_ctx *ctx, struct xrma_connect_args *args)
{
	struct xrma_ep *ep;
	int err;

	if (!xrma_connect_is_clean(args))
		return -EINVAL;
	if (args->way <= XRMA_CONNECT_PREPARE)
		return xrma_connect_new(ctx, args);

	ep = xrma_ep_find(ctx, args->ep);
	if (!ep)
		return -EBADF;
	if (args->way == XRMA_CONNECT_APPROVE) {
		err = xrma_connect_approve(ep);
	} else {
		err = mutex_lock_killable(&ep->work_lock);
		if (!err) {
			err = xrma_oob_join(ep, &args->address);
			mutex_unlock(&ep->work_lock);
		}
		err = err ?: xrma_connect_wait(ep);
	}
	xrma_ep_put(ep);
	return err;
}
