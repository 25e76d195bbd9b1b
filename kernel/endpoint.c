// SPDX-License-Identifier: GPL-2.0
/*
 * Endpoints: their life, whatever the transport. One comes up once and fails
 * once, from any context; its worker then does all that follows from that.
 */
#include <linux/slab.h>

#include "endpoint.h"
#include "listener.h"
#include "message.h"
#include "rdma/rdma.h"

static struct kmem_cache *xrma_ep_slab;

struct xrma_ep *xrma_ep_find(struct xrma_ctx *ctx, u32 handle)
{
	struct xrma_ep *ep;

	rcu_read_lock();
	ep = xa_load(&ctx->eps, handle);
	if (ep && !refcount_inc_not_zero(&ep->refs))
		ep = NULL;
	rcu_read_unlock();
	return ep;
}

static void xrma_ep_free(struct rcu_head *rcu)
{
	kmem_cache_free(xrma_ep_slab, container_of(rcu, struct xrma_ep, rcu));
}

/* May sleep. */
void xrma_ep_put(struct xrma_ep *ep)
{
	struct xrma_ctx *ctx = ep->ctx;

	if (!refcount_dec_and_test(&ep->refs))
		return;
	if (ep->transport && ep->transport->free)
		ep->transport->free(ep);
	if (ep->listener)
		xrma_listener_put(ep->listener);
	xrma_queue_put(ep->queue);
	xrma_realm_put(&ep->realm);
	xrma_user_uncharge(ctx->user, endpoints, 1);
	memzero_explicit(ep->options.secret, sizeof(ep->options.secret));
	call_rcu(&ep->rcu, xrma_ep_free);
	xrma_ctx_put(ctx);
}

/* The caller holds a reference. */
void xrma_ep_kick(struct xrma_ep *ep)
{
	xrma_ep_get(ep);
	if (!queue_work(xrma_wq, &ep->work))
		refcount_dec(&ep->refs);
}

static void xrma_ep_event_posted(struct xrma_event *event)
{
	xrma_ep_put(container_of(event, struct xrma_ep_event, event)->ep);
}

static void xrma_ep_tell(struct xrma_ep *ep, struct xrma_ep_event *event, u8 type, u64 value,
			 int status)
{
	if (!ep->queue->ring || READ_ONCE(ep->deaf))
		return;
	event->ep = xrma_ep_get(ep);
	event->event.posted = xrma_ep_event_posted;
	event->event.cqe = (struct xrma_cqe) {
		.user_data = ep->options.user_data,
		.value = value,
		.status = status,
		.ep = ep->handle,
		.type = type,
	};
	xrma_queue_post(ep->queue, &event->event);
}

static void xrma_ep_work(struct work_struct *work)
{
	struct xrma_ep *ep = container_of(work, struct xrma_ep, work);
	int error;

	mutex_lock(&ep->work_lock);
	error = READ_ONCE(ep->error);
	if ((error || READ_ONCE(ep->connected)) && cancel_delayed_work(&ep->timer))
		refcount_dec(&ep->refs);
	if (ep->transport)
		ep->transport->update(ep);
	if (error && !ep->told_down) {
		ep->told_down = true;
		xrma_queue_cancel_ep(ep, 0);
		if (ep->handle)
			xrma_ep_tell(ep, &ep->down, XRMA_EVENT_DISCONNECTED, 0, error);
		if (ep->listener)
			xrma_listener_forget(ep);
	}
	mutex_unlock(&ep->work_lock);
	xrma_ep_put(ep);
}

static void xrma_ep_expire(struct work_struct *work)
{
	struct xrma_ep *ep = container_of(to_delayed_work(work), struct xrma_ep, timer);

	if (!READ_ONCE(ep->connected))
		xrma_ep_fail(ep, -ETIMEDOUT);
	xrma_ep_put(ep);
}

void xrma_ep_start_timer(struct xrma_ep *ep)
{
	xrma_ep_get(ep);
	if (!queue_delayed_work(xrma_wq, &ep->timer,
				msecs_to_jiffies(ep->options.connect_timeout_ms)))
		refcount_dec(&ep->refs);
}

/* The caller has set the transport's fields and the credits, and holds no lock. */
void xrma_ep_up(struct xrma_ep *ep)
{
	struct xrma_op *op;
	bool up;

	spin_lock(&ep->lock);
	up = !ep->connected && !ep->error;
	if (up) {
		/* Whoever sees this may use those fields without the lock. */
		smp_store_release(&ep->connected, true);
		while ((op = xrma_op_unpark_first(&ep->waiting)))
			xrma_op_resume(op);
	}
	spin_unlock(&ep->lock);
	if (!up)
		return;

	smp_mb();	/* for wake_up_var() */
	wake_up_var(&ep->connected);
	if (cancel_delayed_work(&ep->timer))
		refcount_dec(&ep->refs);
	if (!ep->incoming)
		xrma_ep_tell(ep, &ep->up, XRMA_EVENT_CONNECTED, 0, 0);
	xrma_message_pump(ep);
}

void xrma_ep_announce(struct xrma_ep *ep, u32 listener)
{
	xrma_ep_tell(ep, &ep->up, XRMA_EVENT_INCOMING, listener, 0);
}

void xrma_ep_fail(struct xrma_ep *ep, int err)
{
	bool first;

	spin_lock(&ep->lock);
	first = !ep->error;
	if (first)
		WRITE_ONCE(ep->error, err);
	spin_unlock(&ep->lock);
	if (!first)
		return;
	smp_mb();	/* for wake_up_var() */
	wake_up_var(&ep->connected);
	xrma_ep_kick(ep);
}

struct xrma_ep *xrma_ep_create(struct xrma_ctx *ctx, struct xrma_queue *queue,
			       const struct xrma_options *options, const struct xrma_realm *realm)
{
	struct xrma_ep *ep;

	if (xrma_user_charge(ctx->user, endpoints, 1))
		return ERR_PTR(-EDQUOT);
	ep = kmem_cache_zalloc(xrma_ep_slab, GFP_KERNEL);
	if (!ep) {
		xrma_user_uncharge(ctx->user, endpoints, 1);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&ep->refs, 1);
	ep->ctx = xrma_ctx_get(ctx);
	ep->queue = xrma_queue_get(queue);
	ep->options = *options;
	xrma_realm_copy(&ep->realm, realm);
	spin_lock_init(&ep->lock);
	INIT_LIST_HEAD(&ep->waiting);
	INIT_LIST_HEAD(&ep->fetching);
	INIT_LIST_HEAD(&ep->outbox);
	INIT_LIST_HEAD(&ep->offered);
	INIT_LIST_HEAD(&ep->offers);
	INIT_LIST_HEAD(&ep->backlog);
	xrma_mail_init(ep->mail);
	mutex_init(&ep->work_lock);
	INIT_WORK(&ep->work, xrma_ep_work);
	INIT_DELAYED_WORK(&ep->timer, xrma_ep_expire);
	return ep;
}

/* Gives @ep a handle, which holds a reference until xrma_ep_close(). */
int xrma_ep_install(struct xrma_ep *ep)
{
	struct xrma_ctx *ctx = ep->ctx;
	u32 handle;
	int err;

	xa_lock(&ctx->eps);
	err = __xa_alloc_cyclic(&ctx->eps, &handle, NULL, xa_limit_31b, &ctx->next_ep,
				GFP_KERNEL_ACCOUNT);
	if (err >= 0 && ctx->closed) {
		__xa_erase(&ctx->eps, handle);
		err = -ECONNREFUSED;
	} else if (err >= 0) {
		ep->handle = handle;
		__xa_store(&ctx->eps, handle, xrma_ep_get(ep), GFP_NOWAIT);
	}
	xa_unlock(&ctx->eps);
	return min(err, 0);
}

/* With @wait, nothing touches its pins or its operations' buffers after this returns. */
int xrma_ep_close(struct xrma_ctx *ctx, u32 handle, bool wait)
{
	struct xrma_ep *ep;
	int err = 0;

	xa_lock(&ctx->eps);
	ep = xa_load(&ctx->eps, handle);
	if (ep)
		__xa_erase(&ctx->eps, handle);
	xa_unlock(&ctx->eps);
	if (!ep)
		return -EBADF;

	xrma_message_discard(ep);
	xrma_ep_fail(ep, -ECANCELED);
	xrma_queue_cancel_ep(ep, -ECANCELED);
	if (ep->listener)
		xrma_listener_forget(ep);
	if (wait && wait_var_event_killable(&ep->ops, !atomic_read(&ep->ops)))
		err = -EINTR;
	else if (wait)
		err = xrma_plain_wait_fenced(ep);
	xrma_ep_put(ep);
	return err;
}

int xrma_ep_describe(struct xrma_ctx *ctx, struct xrma_ep_info *info)
{
	struct xrma_ep *ep = xrma_ep_find(ctx, info->ep);
	u32 options;

	if (!ep)
		return -EBADF;
	options = ep->options.flags;
	*info = (struct xrma_ep_info) {
		.ep = ep->handle,
		.flags = (xrma_ctx_zcopy(ctx, options) ? XRMA_EP_ZCOPY : 0) |
			 (options & XRMA_OPT_HUGE_PAGES ? XRMA_EP_HUGE_PAGES : 0),
		.status = READ_ONCE(ep->error),
		.recv_depth = ep->options.recv_depth,
		.connect_timeout_ms = ep->options.connect_timeout_ms,
		.op_timeout_ms = ep->options.op_timeout_ms,
		.peer = ep->peer_addr,
	};
	if (smp_load_acquire(&ep->connected)) {		/* see xrma_ep_up() */
		info->kind = ep->transport->kind;
		if (!info->status)
			info->flags |= XRMA_EP_CONNECTED;
		ep->transport->describe(ep, info);
	}
	xrma_ep_put(ep);
	return 0;
}

int __init xrma_ep_init(void)
{
	xrma_ep_slab = KMEM_CACHE(xrma_ep, SLAB_ACCOUNT);
	return xrma_ep_slab ? 0 : -ENOMEM;
}

void xrma_ep_exit(void)
{
	rcu_barrier();
	kmem_cache_destroy(xrma_ep_slab);
}
