// SPDX-License-Identifier: GPL-2.0
/* Queues: the operations in flight, and the way out for their completions. */
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "endpoint.h"

struct xrma_queue *xrma_queue_alloc(struct xrma_ctx *ctx)
{
	struct xrma_queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);

	if (!queue)
		return NULL;
	refcount_set(&queue->refs, 1);
	queue->ctx = ctx;
	queue->cq_entries = U32_MAX;
	mutex_init(&queue->submit_lock);
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->active);
	INIT_LIST_HEAD(&queue->free);
	INIT_LIST_HEAD(&queue->backlog);
	xrma_mail_init(queue->mail);
	init_waitqueue_head(&queue->wait);
	if (xa_alloc_cyclic(&ctx->queues, &queue->id, queue, xa_limit_31b, &ctx->next_queue,
			    GFP_KERNEL_ACCOUNT) < 0) {
		kfree(queue);
		return NULL;
	}
	xrma_ctx_get(ctx);
	return queue;
}

/* Id 0 is the context's own. */
struct xrma_queue *xrma_queue_find(struct xrma_ctx *ctx, u32 id)
{
	struct xrma_queue *queue;

	rcu_read_lock();
	queue = id ? xa_load(&ctx->queues, id) : ctx->own_queue;
	if (queue && !refcount_inc_not_zero(&queue->refs))
		queue = NULL;
	rcu_read_unlock();
	return queue;
}

void xrma_queue_put(struct xrma_queue *queue)
{
	struct xrma_ctx *ctx = queue->ctx;
	struct xrma_op *op, *next;

	if (!refcount_dec_and_test(&queue->refs))
		return;
	list_for_each_entry_safe(op, next, &queue->free, list)
		xrma_op_free(op);
	if (queue->ring) {
		vfree(queue->ring);
		xrma_user_uncharge(ctx->user, queue_bytes, queue->size);
		xrma_user_uncharge(ctx->user, queues, 1);
	}
	kfree_rcu(queue, rcu);
	xrma_ctx_put(ctx);
}

/* -EBUSY if as many are in flight as the completion ring holds */
struct xrma_op *xrma_queue_get_op(struct xrma_queue *queue)
{
	struct xrma_op *op;

	spin_lock(&queue->lock);
	op = list_first_entry_or_null(&queue->free, struct xrma_op, list);
	if (op)
		list_del(&op->list);
	else if (queue->nr_ops == queue->cq_entries)
		op = ERR_PTR(-EBUSY);
	else
		queue->nr_ops++;
	spin_unlock(&queue->lock);

	if (!op) {
		op = xrma_op_alloc(queue);
		if (IS_ERR(op)) {
			spin_lock(&queue->lock);
			queue->nr_ops--;
			spin_unlock(&queue->lock);
		}
	}
	if (IS_ERR(op))
		return op;
	memset(&op->state, 0, sizeof(op->state));
	refcount_set(&op->refs, 1);
	init_completion(&op->wake);
	xrma_queue_get(queue);
	return op;
}

void xrma_queue_put_op(struct xrma_op *op)
{
	struct xrma_queue *queue = op->queue;
	struct xrma_ep *ep;

	if (!refcount_dec_and_test(&op->refs))
		return;
	ep = op->ep;
	spin_lock(&queue->lock);
	list_add(&op->list, &queue->free);
	spin_unlock(&queue->lock);
	if (ep)
		xrma_ep_put(ep);
	xrma_queue_put(queue);
}

void xrma_queue_activate(struct xrma_op *op)
{
	struct xrma_queue *queue = op->queue;
	struct xrma_op *earlier;

	spin_lock(&queue->lock);
	if (op->opcode == XRMA_OP_FLUSH) {
		op->error = xchg(&op->ep->unflushed, 0);
		/* An earlier flush already waits for all before it. */
		list_for_each_entry_reverse(earlier, &queue->active, list) {
			if (READ_ONCE(earlier->ep) != op->ep || xrma_op_is_receive(earlier))
				continue;
			earlier->flush = op;
			xrma_op_hold(op);
			if (earlier->opcode == XRMA_OP_FLUSH)
				break;
		}
	}
	list_add_tail(&op->list, &queue->active);
	spin_unlock(&queue->lock);
}

static bool xrma_queue_fill(struct xrma_queue *queue, const struct xrma_event *event)
{
	struct xrma_ring *ring = queue->ring;

	lockdep_assert_held(&queue->lock);
	if (queue->closed)
		return true;
	/* The barriers are those of struct xrma_ring. */
	if (queue->cq_tail - smp_load_acquire(&ring->cq_head) >= queue->cq_entries)
		return false;
	queue->cqes[queue->cq_tail & (queue->cq_entries - 1)] = event->cqe;
	smp_store_release(&ring->cq_tail, ++queue->cq_tail);	/* likewise */
	return true;
}

static bool xrma_queue_fill_or_keep(struct xrma_queue *queue, struct xrma_event *event)
{
	if (list_empty(&queue->backlog) && xrma_queue_fill(queue, event))
		return true;
	list_add_tail(&event->list, &queue->backlog);
	WRITE_ONCE(queue->ring->flags, XRMA_RING_BACKLOG);
	return false;
}

static void xrma_queue_wake(struct xrma_queue *queue)
{
	if (wq_has_sleeper(&queue->wait))
		wake_up_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
}

/* For a queue with rings, which the caller keeps alive */
void xrma_queue_post(struct xrma_queue *queue, struct xrma_event *event)
{
	bool posted;

	spin_lock(&queue->lock);
	posted = xrma_queue_fill_or_keep(queue, event);
	spin_unlock(&queue->lock);
	xrma_queue_wake(queue);
	if (posted)
		event->posted(event);
}

void xrma_queue_drain_backlog(struct xrma_queue *queue)
{
	while (!list_empty_careful(&queue->backlog)) {
		struct xrma_event *event;

		spin_lock(&queue->lock);
		event = list_first_entry_or_null(&queue->backlog, struct xrma_event, list);
		if (event && xrma_queue_fill(queue, event))
			list_del(&event->list);
		else
			event = NULL;
		if (list_empty(&queue->backlog))
			WRITE_ONCE(queue->ring->flags, 0);
		spin_unlock(&queue->lock);
		if (!event)
			return;
		event->posted(event);
	}
}

static void xrma_op_posted(struct xrma_event *event)
{
	xrma_queue_put_op(container_of(event, struct xrma_op, event));
}

void xrma_queue_complete(struct xrma_op *op)
{
	struct xrma_queue *queue = op->queue;
	bool posted = true;

	op->event.posted = xrma_op_posted;
	spin_lock(&queue->lock);
	list_del(&op->list);
	if (op->event.cqe.status && queue->ring && op->ep && !op->flush &&
	    op->opcode != XRMA_OP_FLUSH && !xrma_op_is_receive(op))
		cmpxchg(&op->ep->unflushed, 0, op->event.cqe.status);
	if (queue->ring)
		posted = xrma_queue_fill_or_keep(queue, &op->event);
	if (!posted)
		refcount_inc(&op->refs);
	spin_unlock(&queue->lock);

	if (queue->ring)
		xrma_queue_wake(queue);
	else
		complete(&op->wake);
	if (op->flush)
		xrma_op_done(op->flush, op->event.cqe.status);
	if (op->ep)
		xrma_ep_unbind(op->ep);
	xrma_queue_put_op(op);
}

/* Returns how many matched. They are cancelled outside the lock, which that takes. */
static int xrma_queue_cancel_some(struct xrma_queue *queue, const struct xrma_ep *ep,
				  const u64 *user_data, int err)
{
	struct xrma_op *op, *found = NULL, **last = &found;
	int nr = 0;

	spin_lock(&queue->lock);
	list_for_each_entry(op, &queue->active, list) {
		if ((ep && READ_ONCE(op->ep) != ep) ||
		    (user_data && op->event.cqe.user_data != *user_data))
			continue;
		nr++;
		xrma_op_fail(op, err);
		/* Whoever came first wakes it, and it parks no more after that. */
		if (op->cancelling)
			continue;
		op->cancelling = true;
		refcount_inc(&op->refs);
		*last = op;
		last = &op->next_cancel;
	}
	spin_unlock(&queue->lock);

	while ((op = found)) {
		found = op->next_cancel;
		xrma_op_cancel(op, 0);
		xrma_queue_put_op(op);
	}
	return nr;
}

int xrma_queue_cancel(struct xrma_queue *queue, const struct xrma_cancel_args *args)
{
	if (args->flags & ~XRMA_CANCEL_ALL || args->reserved || (args->flags && args->user_data))
		return -EINVAL;
	if (!args->flags)
		return xrma_queue_cancel_some(queue, NULL, &args->user_data, -ECANCELED) ?
		       0 : -ESRCH;
	xrma_queue_cancel_some(queue, NULL, NULL, -ECANCELED);
	return wait_event_killable(queue->wait, list_empty_careful(&queue->active));
}

/* With no @err, only wakes those that are parked, to find that @ep has ended. */
void xrma_queue_cancel_ep(struct xrma_ep *ep, int err)
{
	unsigned long id;
	void *entry;

	xa_for_each(&ep->ctx->queues, id, entry) {
		struct xrma_queue *queue;

		if (!atomic_read(&ep->ops))
			return;
		queue = xrma_queue_find(ep->ctx, id);
		if (queue) {
			xrma_queue_cancel_some(queue, ep, NULL, err);
			xrma_queue_put(queue);
		}
	}
}

/* Drops the creator's reference. */
void xrma_queue_close(struct xrma_queue *queue)
{
	spin_lock(&queue->lock);
	queue->closed = true;
	spin_unlock(&queue->lock);
	xrma_queue_cancel_some(queue, NULL, NULL, -ECANCELED);
	xa_erase(&queue->ctx->queues, queue->id);
	xrma_queue_drain_backlog(queue);
	xrma_queue_put(queue);
}
