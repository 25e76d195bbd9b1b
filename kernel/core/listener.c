// SPDX-License-Identifier: GPL-2.0
/*
 * Listeners. As with TCP, a connect succeeds without waiting for an accept. Several of one user
 * can share a port, and are then given its peers in turn.
 */
#include <crypto/algapi.h>
#include <linux/hashtable.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <net/ip.h>

#include "core/address.h"
#include "core/identity.h"
#include "core/listener.h"
#include "core/message.h"

#define XRMA_BACKLOG		4096
#define XRMA_EPHEMERAL_FIRST	32768
#define XRMA_EPHEMERAL_PORTS	28000
#define XRMA_BIND_TRIES		32

static DEFINE_HASHTABLE(xrma_listeners, 8);
static DEFINE_SPINLOCK(xrma_listeners_lock);
static atomic64_t xrma_listener_turns;

/* Listeners that may share a port bind and unbind under this, so that none finds it half made. */
static DEFINE_MUTEX(xrma_shared_ports_lock);

/* The IPv6 wildcard covers IPv4 too. */
static bool xrma_listener_covers(const struct xrma_sockaddr *bound,
				 const struct xrma_sockaddr *addr)
{
	return xrma_sockaddr_same_host(bound, addr) ||
	       (xrma_sockaddr_is_any(bound) &&
		(bound->family == AF_INET6 || addr->family == AF_INET));
}

static bool xrma_listener_serves(const struct xrma_listener *listener, const struct net *net,
				 const struct xrma_sockaddr *addr)
{
	return listener->tenant.net == net && listener->addr.port == addr->port &&
	       xrma_listener_covers(&listener->addr, addr);
}

static bool xrma_listener_is_full(const struct xrma_listener *listener)
{
	return !listener->published && READ_ONCE(listener->nr_backlog) >= XRMA_BACKLOG;
}

/* A listener that has room comes first, and then the one that has waited longest for a peer. */
static bool xrma_listener_is_before(const struct xrma_listener *a, const struct xrma_listener *b)
{
	if (xrma_listener_is_full(a) != xrma_listener_is_full(b))
		return xrma_listener_is_full(b);
	return READ_ONCE(a->turn) < READ_ONCE(b->turn);
}

/*
 * Returns the listener for @addr whose turn it is, with a reference, or NULL. If any @suits the
 * caller, it is one of those. @suits may be NULL, and is called under a spinlock.
 */
struct xrma_listener *xrma_listener_choose(struct net *net, const struct xrma_sockaddr *addr,
					   xrma_listener_fn suits, const void *arg)
{
	struct xrma_listener *listener, *best = NULL, *unsuited = NULL;

	spin_lock(&xrma_listeners_lock);
	hash_for_each_possible(xrma_listeners, listener, node, ntohs(addr->port)) {
		if (!xrma_listener_serves(listener, net, addr))
			continue;
		if (suits && !suits(listener, arg))
			unsuited = listener;
		else if (!best || xrma_listener_is_before(listener, best))
			best = listener;
	}
	if (!best)
		best = unsuited;
	if (best)
		refcount_inc(&best->refs);
	spin_unlock(&xrma_listeners_lock);
	return best;
}

/*
 * Returns a listener for @addr with a reference, or NULL. Given an @id, it finds the
 * published listener with that id and port instead, in any network namespace.
 */
struct xrma_listener *xrma_listener_find(struct net *net, const struct xrma_sockaddr *addr,
					 u64 id)
{
	struct xrma_listener *listener;

	if (!id)
		return xrma_listener_choose(net, addr, NULL, NULL);
	spin_lock(&xrma_listeners_lock);
	hash_for_each_possible(xrma_listeners, listener, node, ntohs(addr->port))
		if (listener->id == id)
			break;
	if (listener)
		refcount_inc(&listener->refs);
	spin_unlock(&xrma_listeners_lock);
	return listener;
}

void xrma_listener_put(struct xrma_listener *listener)
{
	struct xrma_ctx *ctx = listener->ctx;

	if (!refcount_dec_and_test(&listener->refs))
		return;
	xrma_queue_put(listener->queue);
	xrma_tenant_put(&listener->tenant);
	kfree_sensitive(listener);
	xrma_ctx_put(ctx);
}

/* Listeners share a port only if it makes no difference to a peer which of them it gets. */
static bool xrma_listener_may_share(const struct xrma_listener *a, const struct xrma_listener *b)
{
	u32 must_agree = XRMA_OPT_REUSEPORT | XRMA_OPT_RDMA | XRMA_OPT_PRIVATE | XRMA_OPT_PLAIN;

	return a->options.flags & XRMA_OPT_REUSEPORT &&
	       !((a->options.flags ^ b->options.flags) & must_agree) &&
	       !strcmp(a->options.device, b->options.device) &&
	       a->options.port == b->options.port &&
	       a->tenant.user == b->tenant.user && xrma_sockaddr_same_host(&a->addr, &b->addr) &&
	       !crypto_memneq(a->options.secret, b->options.secret, sizeof(a->options.secret));
}

/*
 * Returns whether the address of @new overlaps that of a listener in the table. If it has @named
 * its port, those that it may share that with do not count.
 */
static bool xrma_listener_conflicts(const struct xrma_listener *new, bool named)
{
	struct xrma_listener *listener;

	lockdep_assert_held(&xrma_listeners_lock);
	hash_for_each_possible(xrma_listeners, listener, node, ntohs(new->addr.port)) {
		if (named && xrma_listener_may_share(new, listener))
			continue;
		if (xrma_listener_serves(listener, new->tenant.net, &new->addr) ||
		    xrma_listener_serves(new, listener->tenant.net, &listener->addr))
			return true;
	}
	return false;
}

static bool xrma_listener_port_is_taken(const struct xrma_listener *new)
{
	bool taken;

	spin_lock(&xrma_listeners_lock);
	taken = xrma_listener_conflicts(new, true);
	spin_unlock(&xrma_listeners_lock);
	return taken;
}

/* Puts @new in the table. Returns false if it conflicts with another listener. */
static bool xrma_listener_try_add(struct xrma_listener *new, bool named)
{
	bool free;

	spin_lock(&xrma_listeners_lock);
	free = !xrma_listener_conflicts(new, named);
	if (free)
		hash_add(xrma_listeners, &new->node, ntohs(new->addr.port));
	spin_unlock(&xrma_listeners_lock);
	return free;
}

static bool xrma_listener_has_port_for(struct xrma_listener *listener, const void *new)
{
	return xrma_listener_may_share(new, listener) && listener->priv;
}

/* Has the remote transport listen, or share the port if it does so already for another. */
static int xrma_listener_listen_remote(struct xrma_listener *listener)
{
	struct xrma_listener *other;
	int err;

	other = xrma_listener_choose(listener->tenant.net, &listener->addr,
				     xrma_listener_has_port_for, listener);
	if (other && xrma_listener_has_port_for(other, listener))
		err = listener->remote->share_port(listener, other);
	else
		err = listener->remote->listen(listener);
	if (other)
		xrma_listener_put(other);
	return err;
}

/* Where the remote transport may not or cannot listen, local peers can still connect. */
static int xrma_listener_try_bind(struct xrma_listener *listener)
{
	bool named = listener->addr.port;
	int err;

	/* The RDMA CM reports a clash with a wildcard as it does an address without a device. */
	if (named && xrma_listener_port_is_taken(listener))
		return -EADDRINUSE;
	err = xrma_listener_listen_remote(listener);
	if ((err == -EPERM || err == -ENODEV) && !(listener->options.flags & XRMA_OPT_RDMA))
		err = 0;
	if (err)
		return err;
	if (!listener->addr.port)
		listener->addr.port = htons(XRMA_EPHEMERAL_FIRST +
					    get_random_u32() % XRMA_EPHEMERAL_PORTS);
	if (xrma_listener_try_add(listener, named))
		return 0;
	if (listener->priv)
		listener->remote->unlisten(listener);
	return -EADDRINUSE;
}

static void xrma_listener_lock_port(const struct xrma_listener *listener)
{
	if (listener->options.flags & XRMA_OPT_REUSEPORT)
		mutex_lock(&xrma_shared_ports_lock);
}

static void xrma_listener_unlock_port(const struct xrma_listener *listener)
{
	if (listener->options.flags & XRMA_OPT_REUSEPORT)
		mutex_unlock(&xrma_shared_ports_lock);
}

static int xrma_listener_bind(struct xrma_listener *listener)
{
	struct xrma_sockaddr *addr = &listener->addr;
	__be16 wanted = addr->port;
	int tries = wanted ? 1 : XRMA_BIND_TRIES;
	int err;

	if (wanted && ntohs(wanted) < PROT_SOCK && !capable(CAP_NET_BIND_SERVICE))
		return -EACCES;
	if (!xrma_sockaddr_is_any(addr) && !xrma_sockaddr_is_local(listener->tenant.net, addr))
		return -EADDRNOTAVAIL;

	/* A port that the transport chooses may be taken for the other family, or for TCP. */
	xrma_listener_lock_port(listener);
	do {
		addr->port = wanted;
		err = xrma_listener_try_bind(listener);
	} while (err == -EADDRINUSE && --tries);
	xrma_listener_unlock_port(listener);
	return err;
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
	if (listener->priv)
		published->nr_ips = listener->remote->list_addresses(listener, published->ips,
								     XRMA_PUBLISHED_IPS);
}

static void xrma_listener_stop(struct xrma_listener *listener)
{
	struct xrma_ep *ep;

	xrma_listener_lock_port(listener);
	spin_lock(&xrma_listeners_lock);
	hash_del(&listener->node);
	spin_unlock(&xrma_listeners_lock);
	if (listener->priv)
		listener->remote->unlisten(listener);
	xrma_listener_unlock_port(listener);

	spin_lock(&listener->lock);
	WRITE_ONCE(listener->closed, true);
	while ((ep = list_first_entry_or_null(&listener->backlog, struct xrma_ep, backlog))) {
		u32 handle = READ_ONCE(ep->known_to_user) ? 0 : ep->handle;

		list_del_init(&ep->backlog);
		spin_unlock(&listener->lock);
		xrma_ep_close(listener->ctx, handle, false);
		spin_lock(&listener->lock);
	}
	spin_unlock(&listener->lock);
	xrma_identity_stop(listener);
	wake_up_all(&listener->wait);
	xrma_user_uncharge(listener->ctx->user, listeners, 1);
	xrma_listener_put(listener);
}

static struct xrma_listener *xrma_listener_alloc(struct xrma_ctx *ctx, u64 options)
{
	struct xrma_listener *listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	struct xrma_queue *queue;
	int err;

	if (!listener)
		return ERR_PTR(-ENOMEM);
	err = xrma_options_load(&listener->options, u64_to_user_ptr(options));
	if (!err && listener->options.identity)
		err = -EINVAL;
	if (err)
		goto free;
	queue = xrma_queue_for_endpoint(ctx, listener->options.queue);
	if (IS_ERR(queue)) {
		err = PTR_ERR(queue);
		goto free;
	}
	refcount_set(&listener->refs, 1);
	listener->ctx = xrma_ctx_get(ctx);
	listener->queue = queue;
	xrma_tenant_get_current(&listener->tenant, ctx);
	mutex_init(&listener->identity_lock);
	spin_lock_init(&listener->lock);
	INIT_LIST_HEAD(&listener->backlog);
	init_waitqueue_head(&listener->wait);
	listener->remote = xrma_transport_remote(&listener->options);
	return listener;

free:
	kfree_sensitive(listener);
	return ERR_PTR(err);
}

int xrma_listener_create(struct xrma_ctx *ctx, struct xrma_listen_args *args)
{
	struct xrma_listener *listener;
	int err;

	if (args->flags & ~(XRMA_LISTEN_PUBLISH | XRMA_LISTEN_SHORT) ||
	    args->flags == XRMA_LISTEN_SHORT)
		return -EINVAL;
	err = xrma_sockaddr_clean(&args->addr);
	if (err)
		return err;
	listener = xrma_listener_alloc(ctx, args->options);
	if (IS_ERR(listener))
		return PTR_ERR(listener);
	listener->addr = args->addr;
	listener->published = args->flags & XRMA_LISTEN_PUBLISH;
	if (listener->published &&
	    (xrma_options_have_secret(&listener->options) ||
	     listener->options.flags & (XRMA_OPT_PLAIN | XRMA_OPT_REUSEPORT)))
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
	if (args->flags & XRMA_LISTEN_SHORT)
		xrma_address_shorten(&args->address);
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

/* Returns the endpoint for a peer that is connecting through @transport. @identity may be 0. */
struct xrma_ep *xrma_listener_new_ep(struct xrma_listener *listener,
				     const struct xrma_transport *transport, u64 identity)
{
	struct xrma_ep *ep;

	if (identity && listener->published)
		return xrma_identity_arrive(listener, identity, transport);
	if (xrma_listener_is_full(listener))
		return ERR_PTR(-EBUSY);
	WRITE_ONCE(listener->turn, atomic64_inc_return(&xrma_listener_turns));
	ep = xrma_ep_create(transport, listener->queue, &listener->options, &listener->tenant);
	if (IS_ERR(ep))
		return ep;
	ep->listener = listener;
	ep->checks_secret = true;
	refcount_inc(&listener->refs);
	return ep;
}

/*
 * Hands a new endpoint to the user; if that fails, so does the endpoint. A foreign peer has a
 * handshake to finish, so its transport establishes the endpoint later.
 */
int xrma_listener_admit(struct xrma_ep *ep)
{
	struct xrma_listener *listener = ep->listener;
	bool ask = listener->options.flags & XRMA_OPT_ASK;
	bool closed;
	int err = 0;

	/* Pairs with xrma_connect_approve(). */
	smp_store_release(&ep->admitted, true);
	if (listener->queue->ring)
		WRITE_ONCE(ep->known_to_user, true);
	/* One with an identity has its handle already, and may have been closed through that. */
	if (!ep->peer_identity)
		err = xrma_ep_install(ep);
	else if (xrma_ep_has_failed(ep))
		err = -ECONNREFUSED;
	if (err) {
		xrma_ep_fail(ep, err);
		xrma_ep_kick(ep);
		return err;
	}
	if (ask)
		xrma_ep_start_timer(ep);
	else if (!ep->transport->foreign_peer)
		xrma_ep_established(ep);

	spin_lock(&listener->lock);
	closed = listener->closed;
	if (!closed && !listener->queue->ring && !READ_ONCE(ep->closed)) {
		list_add_tail(&ep->backlog, &listener->backlog);
		listener->nr_backlog++;
	}
	spin_unlock(&listener->lock);
	if (closed) {
		/* The user may hold the handle of one that has an identity. */
		if (ep->peer_identity)
			xrma_ep_fail(ep, -ECANCELED);
		else
			xrma_ep_close(ep->ctx, ep->handle, false);
		return -ECONNREFUSED;
	}
	/* An endpoint that is accepted can move to a queue at once, and is no news there. */
	if (listener->queue->ring)
		xrma_ep_announce(ep, listener->handle);
	else
		wake_up(&listener->wait);
	return 0;
}

/*
 * @ep has failed. If the user has not heard of it and it left nothing to read, it
 * goes now, or a listener that never accepts would fill up with failed endpoints.
 */
void xrma_listener_forget(struct xrma_ep *ep)
{
	struct xrma_listener *listener = ep->listener;
	bool idle = listener->published && !READ_ONCE(ep->known_to_user) &&
		    !xrma_message_has_unread(ep);
	bool listed;

	if (ep->peer_identity && (idle || READ_ONCE(ep->closed)) && !xrma_identity_forget(ep))
		idle = false;
	spin_lock(&listener->lock);
	/* An accept may have taken it meanwhile. */
	if (READ_ONCE(ep->known_to_user))
		idle = false;
	listed = !list_empty(&ep->backlog) && (idle || READ_ONCE(ep->closed));
	if (listed) {
		list_del_init(&ep->backlog);
		listener->nr_backlog--;
	}
	spin_unlock(&listener->lock);
	if (idle && (listed || ep->peer_identity))
		xrma_ep_close(ep->ctx, ep->handle, false);
}

/* Takes the oldest endpoint off the backlog. Returns false if an accept must go on waiting. */
static bool xrma_listener_pop(struct xrma_listener *listener, u32 *handle)
{
	struct xrma_ep *ep;
	bool over;

	spin_lock(&listener->lock);
	ep = list_first_entry_or_null(&listener->backlog, struct xrma_ep, backlog);
	if (ep) {
		list_del_init(&ep->backlog);
		listener->nr_backlog--;
		WRITE_ONCE(ep->known_to_user, true);
		*handle = ep->handle;
	}
	over = ep || listener->closed;
	spin_unlock(&listener->lock);
	return over;
}

static int xrma_listener_wait(struct xrma_listener *listener, s32 timeout_ms, u32 *handle)
{
	long left = timeout_ms < 0 ? MAX_SCHEDULE_TIMEOUT : msecs_to_jiffies(timeout_ms);

	*handle = 0;
	left = wait_event_interruptible_timeout(listener->wait, xrma_listener_pop(listener, handle),
						left);
	if (*handle)
		return 0;
	if (left < 0)
		return xrma_ctx_interrupted(listener->ctx, timeout_ms >= 0);
	return left ? -ECANCELED : -ETIMEDOUT;
}

int xrma_listener_accept(struct xrma_ctx *ctx, struct xrma_accept_args *args)
{
	struct xrma_listener *listener = xrma_listener_lookup(ctx, args->listener, false);
	int err = -EINVAL;

	if (!listener)
		return -EBADF;
	/* A queue that has rings reports its endpoints as events. */
	if (!args->reserved && !listener->queue->ring)
		err = xrma_listener_wait(listener, args->timeout_ms, &args->ep);
	xrma_listener_put(listener);
	return err;
}

int xrma_listener_expect(struct xrma_ctx *ctx, struct xrma_expect_args *args)
{
	struct xrma_listener *listener = xrma_listener_lookup(ctx, args->listener, false);
	int err;

	if (!listener)
		return -EBADF;
	err = xrma_identity_expect(listener, args->identity, &args->ep);
	xrma_listener_put(listener);
	return err;
}
