// SPDX-License-Identifier: GPL-2.0
/*
 * Endpoints: their life, whatever the transport. An endpoint is established once and
 * fails once, and its worker then does all that follows from that.
 */
#include <linux/slab.h>

#include "core/endpoint.h"
#include "core/handle.h"
#include "core/listener.h"
#include "core/match.h"
#include "core/quota.h"
#include "core/send.h"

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

/* This may sleep. */
void xrma_ep_put(struct xrma_ep *ep)
{
	struct xrma_ctx *ctx = ep->ctx;

	if (!refcount_dec_and_test(&ep->refs))
		return;
	WARN_ON_ONCE(atomic_read(&ep->ops));
	if (ep->transport->release)
		ep->transport->release(ep);
	if (ep->listener)
		xrma_listener_put(ep->listener);
	xrma_quota_release(ep);
	xrma_slots_release(ep);
	xrma_queue_put(ep->queue);
	xrma_tenant_put(&ep->tenant);
	xrma_user_uncharge(ctx->user, endpoints, 1);
	memzero_explicit(ep->options.secret, sizeof(ep->options.secret));
	call_rcu(&ep->rcu, xrma_ep_free);
	xrma_ctx_put(ctx);
}

/* Has the endpoint's worker look at its state. The caller holds a reference. */
void xrma_ep_kick(struct xrma_ep *ep)
{
	xrma_ep_get(ep);
	if (!queue_work(xrma_wq, &ep->work))
		refcount_dec(&ep->refs);
}

/*
 * Locks and returns the endpoint's queue. A move changes that under the work lock and the locks
 * of both queues, so the holder of any of them can read it.
 */
struct xrma_queue *xrma_ep_lock_queue(struct xrma_ep *ep)
	__acquires(&ep->queue->lock)
{
	struct xrma_queue *queue;

	rcu_read_lock();
	for (;;) {
		queue = READ_ONCE(ep->queue);
		spin_lock(&queue->lock);
		if (queue == READ_ONCE(ep->queue))
			break;
		spin_unlock(&queue->lock);
	}
	rcu_read_unlock();
	return queue;
}

static void xrma_ep_event_posted(struct xrma_event *event)
{
	xrma_ep_put(container_of(event, struct xrma_ep_event, event)->ep);
}

static void xrma_ep_event_init(struct xrma_ep_event *event, struct xrma_ep *ep)
{
	event->ep = ep;
	event->event.posted = xrma_ep_event_posted;
	INIT_LIST_HEAD(&event->event.list);
}

/* Readies @event to be reported. Returns false if the endpoint reports no events. */
static bool xrma_ep_event_prepare(struct xrma_ep_event *event, u8 type, u64 value, int status)
{
	struct xrma_ep *ep = event->ep;

	lockdep_assert_held(&ep->queue->lock);
	if (!ep->queue->ring || ep->closed)
		return false;
	xrma_ep_get(ep);
	event->event.cqe = (struct xrma_cqe) {
		.user_data = ep->options.user_data,
		.value = value,
		.status = status,
		.ep = ep->handle,
		.type = type,
	};
	return true;
}

static void xrma_ep_post_event(struct xrma_ep *ep, struct xrma_ep_event *event, u8 type, u64 value,
			       int status)
{
	struct xrma_queue *queue = xrma_ep_lock_queue(ep);
	bool posted = false;

	if (xrma_ep_event_prepare(event, type, value, status))
		posted = xrma_queue_post(queue, &event->event);
	spin_unlock(&queue->lock);
	if (posted)
		xrma_ep_event_posted(&event->event);
}

static void xrma_ep_work(struct work_struct *work)
{
	struct xrma_ep *ep = container_of(work, struct xrma_ep, work);
	int error;

	mutex_lock(&ep->work_lock);
	error = READ_ONCE(ep->error);
	if ((error || READ_ONCE(ep->connected)) && cancel_delayed_work(&ep->connect_timer))
		refcount_dec(&ep->refs);
	ep->transport->update(ep);
	if (error && !ep->failure_reported) {
		ep->failure_reported = true;
		xrma_queue_cancel_ep(ep, 0);
		if (ep->handle)
			xrma_ep_post_event(ep, &ep->disconnect_event, XRMA_EVENT_DISCONNECTED, 0,
					   error);
		if (ep->listener)
			xrma_listener_forget(ep);
	}
	mutex_unlock(&ep->work_lock);
	xrma_ep_put(ep);
}

static void xrma_ep_expire(struct work_struct *work)
{
	struct xrma_ep *ep = container_of(to_delayed_work(work), struct xrma_ep, connect_timer);

	if (!READ_ONCE(ep->connected))
		xrma_ep_fail(ep, -ETIMEDOUT);
	xrma_ep_put(ep);
}

void xrma_ep_start_timer(struct xrma_ep *ep)
{
	xrma_ep_get(ep);
	if (!queue_delayed_work(xrma_wq, &ep->connect_timer,
				msecs_to_jiffies(ep->options.connect_timeout_ms)))
		refcount_dec(&ep->refs);
}

/* The connection is made. The caller has set the peer's identity and credits, and holds no lock. */
void xrma_ep_established(struct xrma_ep *ep)
{
	struct xrma_op *op;
	bool first;

	spin_lock(&ep->lock);
	first = !ep->connected && !ep->error;
	if (first) {
		/* Pairs with xrma_ep_connected(). */
		smp_store_release(&ep->connected, true);
		while ((op = xrma_op_unpark_first(&ep->waiting)))
			xrma_op_resume(op);
	}
	spin_unlock(&ep->lock);
	if (!first)
		return;

	smp_mb();	/* wake_up_var() needs a barrier after the store */
	wake_up_var(&ep->connected);
	if (cancel_delayed_work(&ep->connect_timer))
		refcount_dec(&ep->refs);
	if (!ep->listener)
		xrma_ep_post_event(ep, &ep->connect_event, XRMA_EVENT_CONNECTED, 0, 0);
	xrma_send_flush_outbox(ep);
}

/* Ends one of the things that setup_pending counts. */
void xrma_ep_end_setup(struct xrma_ep *ep)
{
	if (atomic_dec_and_test(&ep->setup_pending))
		wake_up_var(&ep->connected);
}

/* Tells a queue that has rings of an endpoint that has come in through @listener. */
void xrma_ep_announce(struct xrma_ep *ep, u32 listener)
{
	xrma_ep_post_event(ep, &ep->connect_event, XRMA_EVENT_INCOMING, listener, 0);
}

/* Ends the endpoint. The first error is what its operations and its user get. */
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
	smp_mb();	/* wake_up_var() needs a barrier after the store */
	wake_up_var(&ep->connected);
	xrma_ep_kick(ep);
}

/* If this returns false, the worker that a failure starts sees all that the caller has set. */
bool xrma_ep_has_failed(struct xrma_ep *ep)
{
	bool failed;

	spin_lock(&ep->lock);
	failed = ep->error;
	spin_unlock(&ep->lock);
	return failed;
}

struct xrma_ep *xrma_ep_create(const struct xrma_transport *transport, struct xrma_queue *queue,
			       const struct xrma_options *options,
			       const struct xrma_tenant *tenant)
{
	struct xrma_ctx *ctx = queue->ctx;
	struct xrma_ep *ep;
	int class;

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
	ep->transport = transport;
	ep->options = *options;
	xrma_tenant_copy(&ep->tenant, tenant);
	ep->recv_windows = 1;
	spin_lock_init(&ep->lock);
	ep->peer_slots = XRMA_FIRST_SLOTS;
	INIT_LIST_HEAD(&ep->fenced);
	INIT_LIST_HEAD(&ep->waiting);
	INIT_LIST_HEAD(&ep->awaiting_fetch);
	INIT_LIST_HEAD(&ep->rendezvous);
	INIT_LIST_HEAD(&ep->backlog);
	for (class = 0; class < XRMA_MATCH_CLASSES; class++) {
		INIT_LIST_HEAD(&ep->outbox[class]);
		xrma_inbox_init(&ep->inbox[class]);
	}
	xrma_tag_box_init(&ep->tags);
	xrma_tag_box_init(&ep->claims);
	xrma_slots_init(&ep->slots);
	xrma_ep_event_init(&ep->connect_event, ep);
	xrma_ep_event_init(&ep->disconnect_event, ep);
	mutex_init(&ep->work_lock);
	INIT_WORK(&ep->work, xrma_ep_work);
	INIT_DELAYED_WORK(&ep->connect_timer, xrma_ep_expire);
	if (transport->init)
		transport->init(ep);
	return ep;
}

/* Gives @ep a handle, which holds a reference until xrma_ep_close(). */
int xrma_ep_install(struct xrma_ep *ep)
{
	struct xrma_ctx *ctx = ep->ctx;
	u32 handle;
	int err;

	err = xrma_handle_reserve(&ctx->eps, &ctx->next_ep, &handle);
	if (err)
		return err;
	xa_lock(&ctx->eps);
	if (ctx->closed) {
		__xa_erase(&ctx->eps, handle);
		err = -ECONNREFUSED;
	} else {
		ep->handle = handle;
		__xa_store(&ctx->eps, handle, xrma_ep_get(ep), GFP_NOWAIT);
	}
	xa_unlock(&ctx->eps);
	return err;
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

	xrma_match_close(ep);
	xrma_ep_fail(ep, -ECANCELED);
	xrma_queue_cancel_ep(ep, -ECANCELED);
	if (ep->listener)
		xrma_listener_forget(ep);
	if (wait && wait_var_event_killable(&ep->ops, !atomic_read(&ep->ops)))
		err = -EINTR;
	else if (wait && ep->transport->wait_closed)
		err = ep->transport->wait_closed(ep);
	xrma_ep_put(ep);
	return err;
}

/* The queue that @ep has moved to hears of its end, even if that came before the move. */
static void xrma_ep_repeat_end(struct xrma_ep *ep, struct xrma_queue *from)
{
	struct xrma_ep_event *event = &ep->disconnect_event;

	if (!list_empty(&event->event.list)) {
		xrma_queue_take_back(from, &event->event);
		refcount_dec(&ep->refs);
	}
	if (xrma_ep_event_prepare(event, XRMA_EVENT_DISCONNECTED, 0, READ_ONCE(ep->error)))
		xrma_queue_defer(ep->queue, &event->event);
}

/* Gives @ep to @to, which is another queue than its own. Its events there have @user_data. */
static void xrma_ep_move(struct xrma_ep *ep, struct xrma_queue *to, u64 user_data)
{
	struct xrma_queue *from = ep->queue;

	lockdep_assert_held(&ep->work_lock);
	spin_lock(&min(from, to)->lock);
	spin_lock_nested(&max(from, to)->lock, SINGLE_DEPTH_NESTING);
	ep->options.user_data = user_data;
	WRITE_ONCE(ep->queue, xrma_queue_get(to));
	xrma_match_move(ep, from);
	if (ep->failure_reported)
		xrma_ep_repeat_end(ep, from);
	spin_unlock(&from->lock);
	spin_unlock(&to->lock);

	xrma_queue_drain_backlog(to);
	xrma_queue_put(from);
}

/* Changes the queue of @ep, unless @to is NULL, and its user_data if @args say so. */
static int xrma_ep_apply(struct xrma_ep *ep, struct xrma_queue *to,
			 const struct xrma_ep_set_args *args)
{
	u64 user_data = args->user_data;

	if (mutex_lock_killable(&ep->work_lock))
		return -EINTR;
	if (!(args->flags & XRMA_EP_SET_USER_DATA))
		user_data = ep->options.user_data;
	if (to && to != ep->queue) {
		xrma_ep_move(ep, to, user_data);
	} else {
		spin_lock(&ep->queue->lock);
		ep->options.user_data = user_data;
		spin_unlock(&ep->queue->lock);
	}
	mutex_unlock(&ep->work_lock);
	return 0;
}

int xrma_ep_set(struct xrma_ctx *ctx, const struct xrma_ep_set_args *args)
{
	struct xrma_queue *to = NULL;
	struct xrma_ep *ep;
	int err = -EBADF;

	if (args->flags & ~(XRMA_EP_SET_USER_DATA | XRMA_EP_SET_QUEUE) || args->reserved ||
	    (args->user_data && !(args->flags & XRMA_EP_SET_USER_DATA)) ||
	    (args->queue && !(args->flags & XRMA_EP_SET_QUEUE)))
		return -EINVAL;
	if (args->flags & XRMA_EP_SET_QUEUE)
		to = xrma_queue_for_endpoint(ctx, args->queue);
	if (IS_ERR(to))
		return PTR_ERR(to);
	ep = xrma_ep_find(ctx, args->ep);
	if (ep) {
		err = xrma_ep_apply(ep, to, args);
		xrma_ep_put(ep);
	}
	if (to)
		xrma_queue_put(to);
	return err;
}

int xrma_ep_describe(struct xrma_ctx *ctx, struct xrma_ep_info *info)
{
	struct xrma_ep *ep = xrma_ep_find(ctx, info->ep);

	if (!ep)
		return -EBADF;
	*info = (struct xrma_ep_info) {
		.ep = ep->handle,
		.status = READ_ONCE(ep->error),
		.recv_depth = ep->options.recv_depth,
		.connect_timeout_ms = ep->options.connect_timeout_ms,
		.op_timeout_ms = ep->options.op_timeout_ms,
		.peer = ep->peer_addr,
		.peer_identity = ep->peer_identity,
	};
	if (xrma_ctx_zcopy(ctx, ep->options.flags))
		info->flags |= XRMA_EP_ZCOPY;
	if (ep->options.flags & XRMA_OPT_HUGE_PAGES)
		info->flags |= XRMA_EP_HUGE_PAGES;
	if (xrma_message_has_unread(ep))
		info->flags |= XRMA_EP_UNREAD;
	if (xrma_ep_connected(ep)) {
		info->kind = ep->transport->kind;
		if (!info->status)
			info->flags |= XRMA_EP_CONNECTED;
		if (ep->takes_tags)
			info->flags |= XRMA_EP_TAGS;
		if (ep->takes_short_keys)
			info->flags |= XRMA_EP_SHORT_KEYS;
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
