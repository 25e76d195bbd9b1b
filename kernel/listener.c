// SPDX-License-Identifier: GPL-2.0
/* Listeners. As with TCP, a connect succeeds without waiting for an accept. */
#include <linux/hashtable.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <net/ip.h>

#include "address.h"
#include "listener.h"
#include "rdma/rdma.h"

#define XRMA_BACKLOG 4096

static DEFINE_HASHTABLE(xrma_listeners, 8);
static DEFINE_SPINLOCK(xrma_listeners_lock);

/* The IPv6 wildcard covers IPv4 too. */
static bool xrma_listener_covers(const struct xrma_sockaddr *bound,
				 const struct xrma_sockaddr *addr)
{
	return xrma_sockaddr_same_host(bound, addr) ||
	       (xrma_sockaddr_is_any(bound) &&
		(bound->family == AF_INET6 || addr->family == AF_INET));
}

/* With an @id, finds a published listener in any namespace. */
struct xrma_listener *xrma_listener_find(struct net *net, const struct xrma_sockaddr *addr,
					 u64 id)
{
	struct xrma_listener *listener;

	spin_lock(&xrma_listeners_lock);
	hash_for_each_possible(xrma_listeners, listener, node, ntohs(addr->port)) {
		if (id ? listener->id == id :
			 listener->realm.net == net && listener->addr.port == addr->port &&
			 xrma_listener_covers(&listener->addr, addr)) {
			refcount_inc(&listener->refs);
			break;
		}
	}
	spin_unlock(&xrma_listeners_lock);
	return listener;
}

void xrma_listener_put(struct xrma_listener *listener)
{
	struct xrma_ctx *ctx = listener->ctx;

	if (!refcount_dec_and_test(&listener->refs))
		return;
	xrma_queue_put(listener->queue);
	xrma_realm_put(&listener->realm);
	kfree_sensitive(listener);
	xrma_ctx_put(ctx);
}

static bool xrma_listener_try_add(struct xrma_listener *new)
{
	u16 port = ntohs(new->addr.port);
	struct xrma_listener *listener;

	spin_lock(&xrma_listeners_lock);
	hash_for_each_possible(xrma_listeners, listener, node, port)
		if (listener->realm.net == new->realm.net &&
		    listener->addr.port == new->addr.port &&
		    (xrma_listener_covers(&listener->addr, &new->addr) ||
		     xrma_listener_covers(&new->addr, &listener->addr)))
			break;
	if (!listener)
		hash_add(xrma_listeners, &new->node, port);
	spin_unlock(&xrma_listeners_lock);
	return !listener;
}

/* Where the RDMA CM may not or cannot listen, local peers can still connect. */
static int xrma_listener_bind(struct xrma_listener *listener)
{
	struct xrma_sockaddr *addr = &listener->addr;
	struct net *net = listener->realm.net;
	__be16 wanted = addr->port;
	int tries, err;

	if (wanted && ntohs(wanted) < PROT_SOCK && !capable(CAP_NET_BIND_SERVICE))
		return -EACCES;
	if (!xrma_sockaddr_is_any(addr) && !xrma_sockaddr_is_local(net, addr))
		return -EADDRNOTAVAIL;

	for (tries = wanted ? 1 : 32; tries; tries--) {
		addr->port = wanted;
		err = xrma_rdma_permitted() ? xrma_cm_listen(listener) : -EPERM;
		/* The CM's port may be taken for the other family, or for TCP. */
		if (err == -EADDRINUSE)
			continue;
		if (err && (listener->options.flags & XRMA_OPT_RDMA ||
			    (err != -EPERM && err != -ENODEV)))
			return err;
		if (!addr->port)
			addr->port = htons(32768 + get_random_u32() % 28000);
		if (xrma_listener_try_add(listener))
			return 0;
		xrma_cm_unlisten(listener);
	}
	return -EADDRINUSE;
}

static void xrma_listener_publish(struct xrma_listener *listener, struct xrma_address *address)
{
	struct xrma_published *published = (void *)address;

	*published = (struct xrma_published) {
		.magic = cpu_to_le32(XRMA_PUBLISHED_MAGIC),
		.version = 1,
		.port = listener->addr.port,
		.id = cpu_to_le64(listener->id),
		.end = cpu_to_le32(XRMA_PUBLISHED_MAGIC),
	};
	memcpy(published->host, xrma_host, sizeof(xrma_host));
	memcpy(published->secret, listener->options.secret, sizeof(published->secret));
	if (listener->cm_id && xrma_sockaddr_is_any(&listener->addr))
		published->nr_ips = xrma_route_list(listener->realm.net, &listener->options,
						    published->ips, XRMA_PUBLISHED_IPS);
	else if (listener->cm_id)
		published->ips[published->nr_ips++] = xrma_sockaddr_ip(&listener->addr);
}

static void xrma_listener_stop(struct xrma_listener *listener)
{
	struct xrma_ep *ep;

	spin_lock(&xrma_listeners_lock);
	hash_del(&listener->node);
	spin_unlock(&xrma_listeners_lock);
	xrma_cm_unlisten(listener);

	spin_lock(&listener->lock);
	listener->closed = true;
	while ((ep = list_first_entry_or_null(&listener->backlog, struct xrma_ep, backlog))) {
		u32 handle = READ_ONCE(ep->claimed) ? 0 : ep->handle;

		list_del_init(&ep->backlog);
		spin_unlock(&listener->lock);
		xrma_ep_close(listener->ctx, handle, false);
		spin_lock(&listener->lock);
	}
	spin_unlock(&listener->lock);
	wake_up_all(&listener->wait);
	xrma_user_uncharge(listener->ctx->user, listeners, 1);
	xrma_listener_put(listener);
}

static struct xrma_listener *xrma_listener_alloc(struct xrma_ctx *ctx, u64 options)
{
	struct xrma_listener *listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	struct xrma_queue *queue;

	if (!listener)
		return ERR_PTR(-ENOMEM);
	queue = xrma_options_load(ctx, &listener->options, options);
	if (IS_ERR(queue)) {
		kfree_sensitive(listener);
		return ERR_CAST(queue);
	}
	refcount_set(&listener->refs, 1);
	listener->ctx = xrma_ctx_get(ctx);
	listener->queue = queue;
	xrma_realm_current(&listener->realm, ctx);
	spin_lock_init(&listener->lock);
	INIT_LIST_HEAD(&listener->backlog);
	init_waitqueue_head(&listener->wait);
	xrma_cm_listener_init(listener);
	return listener;
}

int xrma_listener_create(struct xrma_ctx *ctx, struct xrma_listen_args *args)
{
	struct xrma_listener *listener;
	int err;

	err = args->flags & ~XRMA_LISTEN_PUBLISH ? -EINVAL : xrma_sockaddr_clean(&args->addr);
	if (err)
		return err;
	listener = xrma_listener_alloc(ctx, args->options);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	listener->addr = args->addr;
	listener->published = args->flags & XRMA_LISTEN_PUBLISH;
	if (listener->published && (xrma_options_have_secret(&listener->options) ||
				    listener->options.flags & XRMA_OPT_PLAIN))
		err = -EINVAL;
	else
		err = xrma_user_charge(ctx->user, listeners, 1);
	if (err) {
		xrma_listener_put(listener);
		return err;
	}
	if (listener->published) {
		listener->id = get_random_u64() | 1;
		get_random_bytes(listener->options.secret,
				 sizeof_field(struct xrma_published, secret));
	}

	err = xa_alloc_cyclic(&ctx->listeners, &listener->handle, NULL, xa_limit_31b,
			      &ctx->next_listener, GFP_KERNEL_ACCOUNT);
	if (err >= 0)
		err = xrma_listener_bind(listener);
	if (err) {
		xa_erase(&ctx->listeners, listener->handle);
		xrma_listener_stop(listener);
		return err;
	}
	if (listener->published)
		xrma_listener_publish(listener, &args->address);
	args->addr = listener->addr;
	args->listener = listener->handle;
	xa_store(&ctx->listeners, listener->handle, listener, GFP_NOWAIT);
	return 0;
}

static struct xrma_listener *xrma_listener_lookup(struct xrma_ctx *ctx, u32 handle, bool erase)
{
	struct xrma_listener *listener;

	xa_lock(&ctx->listeners);
	listener = xa_load(&ctx->listeners, handle);
	if (listener && erase)
		__xa_erase(&ctx->listeners, handle);
	else if (listener)
		refcount_inc(&listener->refs);
	xa_unlock(&ctx->listeners);
	return listener;
}

/* Endpoints that the user has not heard of go with it. */
int xrma_listener_close(struct xrma_ctx *ctx, u32 handle)
{
	struct xrma_listener *listener = xrma_listener_lookup(ctx, handle, true);

	if (!listener)
		return -EBADF;
	xrma_listener_stop(listener);
	return 0;
}

struct xrma_ep *xrma_listener_new_ep(struct xrma_listener *listener)
{
	struct xrma_ep *ep;

	if (!listener->published && READ_ONCE(listener->nr_backlog) >= XRMA_BACKLOG)
		return ERR_PTR(-EBUSY);
	ep = xrma_ep_create(listener->ctx, listener->queue, &listener->options, &listener->realm);
	if (IS_ERR(ep))
		return ep;
	ep->incoming = true;
	ep->listener = listener;
	refcount_inc(&listener->refs);
	return ep;
}

/* Hands an endpoint, whose transport is set, to the user. If that fails, so does it. */
int xrma_listener_admit(struct xrma_ep *ep)
{
	struct xrma_listener *listener = ep->listener;
	bool ask = listener->options.flags & XRMA_OPT_ASK;
	bool closed;
	int err;

	ep->claimed = listener->queue->ring;
	err = xrma_ep_install(ep);
	if (err) {
		xrma_ep_fail(ep, err);
		return err;
	}
	if (ask)
		xrma_ep_start_timer(ep);
	else if (!(ep->options.flags & XRMA_OPT_PLAIN))
		xrma_ep_up(ep);

	spin_lock(&listener->lock);
	closed = listener->closed;
	if (!closed && !listener->queue->ring && !READ_ONCE(ep->deaf)) {
		list_add_tail(&ep->backlog, &listener->backlog);
		listener->nr_backlog++;
	}
	spin_unlock(&listener->lock);
	if (closed) {
		xrma_ep_close(ep->ctx, ep->handle, false);
		return -ECONNREFUSED;
	}
	wake_up(&listener->wait);
	xrma_ep_announce(ep, listener->handle);
	return 0;
}

/*
 * @ep has ended. If the user has not heard of it and it left nothing to read, it
 * goes now, or a listener that never accepts would fill up with the dead.
 */
void xrma_listener_forget(struct xrma_ep *ep)
{
	struct xrma_listener *listener = ep->listener;
	bool idle = listener->published && !READ_ONCE(ep->claimed) &&
		    atomic_read(&ep->unread) == atomic_read(&ep->read);
	bool listed;

	spin_lock(&listener->lock);
	listed = !list_empty(&ep->backlog) && (idle || READ_ONCE(ep->deaf));
	if (listed) {
		list_del_init(&ep->backlog);
		listener->nr_backlog--;
	}
	spin_unlock(&listener->lock);
	if (listed && idle)
		xrma_ep_close(ep->ctx, ep->handle, false);
}

static bool xrma_listener_pop(struct xrma_listener *listener, u32 *handle)
{
	struct xrma_ep *ep;
	bool over;

	spin_lock(&listener->lock);
	ep = list_first_entry_or_null(&listener->backlog, struct xrma_ep, backlog);
	if (ep) {
		list_del_init(&ep->backlog);
		listener->nr_backlog--;
		WRITE_ONCE(ep->claimed, true);
		*handle = ep->handle;
	}
	over = ep || listener->closed;
	spin_unlock(&listener->lock);
	return over;
}

int xrma_listener_accept(struct xrma_ctx *ctx, struct xrma_accept_args *args)
{
	long left = args->timeout_ms < 0 ? MAX_SCHEDULE_TIMEOUT :
		    msecs_to_jiffies(args->timeout_ms);
	struct xrma_listener *listener = xrma_listener_lookup(ctx, args->listener, false);

	if (!listener)
		return -EBADF;
	args->ep = 0;
	/* A queue with rings reports its endpoints as events. */
	if (args->reserved || listener->queue->ring)
		left = -EINVAL;
	else
		left = wait_event_interruptible_timeout(listener->wait,
							xrma_listener_pop(listener, &args->ep),
							left);
	xrma_listener_put(listener);
	if (args->ep)
		return 0;
	return left == -ERESTARTSYS ? -EINTR : left > 0 ? -ECANCELED : left ?: -ETIMEDOUT;
}
