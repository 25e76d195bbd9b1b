// SPDX-License-Identifier: GPL-2.0
/* Queues: the operations in flight, and the way out for their completions. */
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "core/batch.h"
#include "core/endpoint.h"
#include "core/handle.h"

struct xrma_queue *xrma_queue_alloc(struct xrma_ctx *ctx)
{
	struct xrma_queue *queue = kzalloc(sizeof(*queue), GFP_KERNEL_ACCOUNT);
	int class;

	if (!queue)
		return NULL;
	refcount_set(&queue->refs, 1);
	queue->ctx = ctx;
	queue->cq_entries = U32_MAX;
	xa_init_flags(&queue->ops, XA_FLAGS_ALLOC);
	mutex_init(&queue->submit_lock);
	spin_lock_init(&queue->waiter_lock);
	INIT_LIST_HEAD(&queue->matched);
	spin_lock_init(&queue->lock);
	INIT_LIST_HEAD(&queue->active);
	INIT_LIST_HEAD(&queue->free);
	INIT_LIST_HEAD(&queue->backlog);
	for (class = 0; class < XRMA_MATCH_CLASSES; class++)
		xrma_shared_inbox_init(&queue->inbox[class]);
	xrma_tag_box_init(&queue->tags);
	init_waitqueue_head(&queue->wait);
	if (xrma_handle_reserve(&ctx->queues, &ctx->next_queue, &queue->id)) {
		kfree(queue);
		return NULL;
	}
	xrma_ctx_get(ctx);
	xa_store(&ctx->queues, queue->id, queue, GFP_NOWAIT);
	return queue;
}

/* Returns the queue with a reference, or NULL. Id 0 is the context's own queue. */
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

/* Returns the queue that is to take an endpoint's events and messages, with a reference. */
struct xrma_queue *xrma_queue_for_endpoint(struct xrma_ctx *ctx, u32 id)
{
	struct xrma_queue *queue = xrma_queue_find(ctx, id);

	if (!queue)
		return ERR_PTR(-EBADF);
	/* A queue that is still being made has no rings yet. Pairs with xrma_ring_create(). */
	if (!id || smp_load_acquire(&queue->ring))
		return queue;
	xrma_queue_put(queue);
	return ERR_PTR(-EBADF);
}

void xrma_queue_put(struct xrma_queue *queue)
{
	struct xrma_ctx *ctx = queue->ctx;
	struct xrma_op *op, *next;

	if (!refcount_dec_and_test(&queue->refs))
		return;
	WARN_ON_ONCE(!list_empty(&queue->active));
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

/* Returns a blank operation, or -EBUSY if as many are in flight as the completion ring holds. */
struct xrma_op *xrma_queue_get_op(struct xrma_queue *queue)
{
	struct xrma_op *op;

	spin_lock(&queue->lock);
	if (queue->nr_busy - atomic_read(&queue->nr_set_aside) >= queue->cq_entries) {
		spin_unlock(&queue->lock);
		return ERR_PTR(-EBUSY);
	}
	queue->nr_busy++;
	op = list_first_entry_or_null(&queue->free, struct xrma_op, list);
	if (op) {
		list_del(&op->list);
		queue->nr_free--;
	}
	spin_unlock(&queue->lock);

	if (!op)
		op = xrma_op_alloc(queue);
	if (IS_ERR(op)) {
		spin_lock(&queue->lock);
		queue->nr_busy--;
		spin_unlock(&queue->lock);
		return op;
	}
	memset(&op->state, 0, sizeof(op->state));
	refcount_set(&op->refs, 1);
	xrma_queue_get(queue);
	return op;
}

void xrma_queue_put_op(struct xrma_op *op)
{
	struct xrma_queue *queue = op->queue;
	struct xrma_ep *ep;
	bool keep;

	if (!refcount_dec_and_test(&op->refs))
		return;
	ep = op->ep;
	spin_lock(&queue->lock);
	queue->nr_busy--;
	/* There are more than this only after many have been set aside. */
	keep = queue->nr_free < queue->cq_entries;
	if (keep) {
		list_add(&op->list, &queue->free);
		queue->nr_free++;
	}
	spin_unlock(&queue->lock);
	if (!keep)
		xrma_op_free(op);
	if (ep)
		xrma_ep_put(ep);
	xrma_queue_put(queue);
}

/* Makes @op, a flush or a fenced operation, wait for the earlier ones on its endpoint. */
static void xrma_queue_add_barrier(struct xrma_queue *queue, struct xrma_op *op)
{
	struct xrma_op *earlier;

	lockdep_assert_held(&queue->lock);
	if (op->opcode == XRMA_OP_FLUSH)
		op->error = xchg(&op->ep->unflushed, 0);
	list_for_each_entry_reverse(earlier, &queue->active, list) {
		if (READ_ONCE(earlier->ep) != op->ep || xrma_op_is_receive(earlier))
			continue;
		earlier->flush = op;
		xrma_op_hold(op);
		/* It waits for as long as the peer leaves any of these unread. */
		if (xrma_op_is_message(earlier) || earlier->flags & XRMA_F_NOTIFY ||
		    READ_ONCE(earlier->set_aside))
			xrma_queue_set_aside(op);
		/* An earlier barrier already waits for all before it. */
		if (xrma_op_is_barrier(earlier))
			break;
	}
}

/* Puts @op in flight. */
void xrma_queue_activate(struct xrma_op *op)
{
	struct xrma_queue *queue = op->queue;

	spin_lock(&queue->lock);
	/* A send that a barrier waits for is then never held back behind that. */
	if (op->opcode == XRMA_OP_SEND || op->opcode == XRMA_OP_NOTIFY)
		op->order = xrma_ctx_tick(queue->ctx);
	if (xrma_op_is_barrier(op))
		xrma_queue_add_barrier(queue, op);
	list_add_tail(&op->list, &queue->active);
	op->in_flight = true;
	op->submitted = jiffies;
	spin_unlock(&queue->lock);
}

/*
 * @op is going to wait for its peer. From now on it does not count as in flight, so that it
 * keeps no other peer waiting. Returns false if its endpoint has too many such operations.
 */
bool xrma_queue_set_aside(struct xrma_op *op)
{
	/* Blocking calls have no limit to count against. */
	if (!op->queue->ring || op->set_aside)
		return true;
	if (!atomic_add_unless(&op->ep->nr_set_aside, 1, XRMA_MAX_SET_ASIDE))
		return false;
	WRITE_ONCE(op->set_aside, true);
	atomic_inc(&op->queue->nr_set_aside);
	return true;
}

/* The calling thread is going to wait for completions. xrma_queue_run_matched() ends that. */
void xrma_queue_add_waiter(struct xrma_queue *queue)
{
	spin_lock(&queue->waiter_lock);
	if (!queue->waiter)
		WRITE_ONCE(queue->waiter, current);
	spin_unlock(&queue->waiter_lock);
}

/* Has the thread that waits on the queue of @op drive it. Returns false if there is none. */
bool xrma_queue_hand_to_waiter(struct xrma_op *op)
{
	struct xrma_queue *queue = op->queue;
	struct task_struct *waiter;

	if (!READ_ONCE(queue->waiter))
		return false;
	spin_lock(&queue->waiter_lock);
	waiter = queue->waiter;
	if (waiter) {
		WRITE_ONCE(op->driver, XRMA_DRIVER_WANTED);
		list_add_tail(&op->wait, &queue->matched);
		if (waiter != current)
			wake_up_process(waiter);
	}
	spin_unlock(&queue->waiter_lock);
	return waiter;
}

/* Drives the receives that have been handed to the waiter. With @leave, it takes no more. */
void xrma_queue_run_matched(struct xrma_queue *queue, bool leave)
{
	struct xrma_batch batch = { .in_space = true };
	struct xrma_op *op, *next;
	LIST_HEAD(ops);

	spin_lock(&queue->waiter_lock);
	list_splice_init(&queue->matched, &ops);
	if (leave && queue->waiter == current)
		WRITE_ONCE(queue->waiter, NULL);
	spin_unlock(&queue->waiter_lock);
	list_for_each_entry_safe(op, next, &ops, wait)
		xrma_op_run(op, &batch);
	xrma_batch_flush(&batch);
}

/* Puts @event in the completion ring. Returns false if that is full. */
static bool xrma_queue_fill(struct xrma_queue *queue, const struct xrma_event *event)
{
	struct xrma_ring *ring = queue->ring;
	struct xrma_wide_cqe *entry;

	lockdep_assert_held(&queue->lock);
	if (queue->closed)
		return true;
	/* Pairs with the user's release of cq_head; see struct xrma_ring. */
	if (queue->cq_tail - smp_load_acquire(&ring->cq_head) >= queue->cq_entries)
		return false;
	entry = queue->cqes + (queue->cq_tail & (queue->cq_entries - 1)) * queue->cqe_size;
	entry->cqe = event->cqe;
	if (queue->cqe_size == sizeof(*entry))
		entry->message = event->message ? *event->message : (struct xrma_cqe_message) {};
	/* Pairs with the user's acquire of cq_tail. */
	smp_store_release(&ring->cq_tail, ++queue->cq_tail);
	return true;
}

static void xrma_queue_keep(struct xrma_queue *queue, struct xrma_event *event)
{
	lockdep_assert_held(&queue->lock);
	list_add_tail(&event->list, &queue->backlog);
	WRITE_ONCE(queue->ring->flags, XRMA_RING_BACKLOG);
}

static bool xrma_queue_fill_or_keep(struct xrma_queue *queue, struct xrma_event *event)
{
	if (list_empty(&queue->backlog) && xrma_queue_fill(queue, event))
		return true;
	xrma_queue_keep(queue, event);
	return false;
}

static void xrma_queue_wake(struct xrma_queue *queue)
{
	if (wq_has_sleeper(&queue->wait))
		wake_up_poll(&queue->wait, EPOLLIN | EPOLLRDNORM);
}

/*
 * Reports an event on a queue that has rings, whose lock the caller holds. If this returns true,
 * the caller calls the event's posted() after unlocking.
 */
bool xrma_queue_post(struct xrma_queue *queue, struct xrma_event *event)
{
	bool posted = xrma_queue_fill_or_keep(queue, event);

	xrma_queue_wake(queue);
	return posted;
}

/* The same for one of several events. The caller drains the backlog after unlocking. */
void xrma_queue_defer(struct xrma_queue *queue, struct xrma_event *event)
{
	xrma_queue_keep(queue, event);
	xrma_queue_wake(queue);
}

/* Takes @event out of the backlog. */
void xrma_queue_take_back(struct xrma_queue *queue, struct xrma_event *event)
{
	lockdep_assert_held(&queue->lock);
	list_del_init(&event->list);
	if (list_empty(&queue->backlog))
		WRITE_ONCE(queue->ring->flags, 0);
}

void xrma_queue_drain_backlog(struct xrma_queue *queue)
{
	while (!list_empty_careful(&queue->backlog)) {
		struct xrma_event *event;

		spin_lock(&queue->lock);
		event = list_first_entry_or_null(&queue->backlog, struct xrma_event, list);
		if (event && xrma_queue_fill(queue, event))
			xrma_queue_take_back(queue, event);
		else
			event = NULL;
		spin_unlock(&queue->lock);
		if (!event)
			return;
		/* A waiter may have looked at the ring before this, and at the backlog after. */
		xrma_queue_wake(queue);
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
	op->in_flight = false;
	list_del(&op->list);
	if (op->set_aside) {
		atomic_dec(&queue->nr_set_aside);
		atomic_dec(&op->ep->nr_set_aside);
	}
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
		xrma_op_wake_caller(op, XRMA_CALLER_DONE);
	if (op->flush)
		xrma_op_done(op->flush, op->event.cqe.status);
	if (op->ep)
		xrma_ep_unbind(op->ep);
	xrma_queue_put_op(op);
}

/* Returns how many operations matched. They are woken outside the lock, which they take. */
static int xrma_queue_cancel_some(struct xrma_queue *queue, const struct xrma_ep *ep,
				  const struct xrma_cancel_args *which, int err)
{
	struct xrma_op *op, *found = NULL, **last = &found;
	int nr = 0;

	spin_lock(&queue->lock);
	list_for_each_entry(op, &queue->active, list) {
		if ((ep && READ_ONCE(op->ep) != ep) ||
		    (which && op->event.cqe.user_data != which->user_data))
			continue;
		nr++;
		if (which && which->flags & XRMA_CANCEL_WAITING)
			WRITE_ONCE(op->interrupt, err);
		/* A shared receive only has the endpoint's message, and is posted again. */
		else if (!ep || !xrma_op_is_receive(op) || !op->receive.shared)
			xrma_op_abort(op, err);
		/* Another cancel has yet to wake it. */
		if (op->cancelling)
			continue;
		op->cancelling = true;
		refcount_inc(&op->refs);
		*last = op;
		last = &op->next_cancel;
	}
	spin_unlock(&queue->lock);

	while ((op = found)) {
		spin_lock(&queue->lock);
		found = op->next_cancel;
		op->next_cancel = NULL;
		op->cancelling = false;
		spin_unlock(&queue->lock);
		xrma_op_cancel(op, 0);
		xrma_queue_put_op(op);
	}
	return nr;
}

int xrma_queue_cancel(struct xrma_queue *queue, const struct xrma_cancel_args *args)
{
	if (args->reserved)
		return -EINVAL;
	if (!args->flags || args->flags == XRMA_CANCEL_WAITING)
		return xrma_queue_cancel_some(queue, NULL, args, -ECANCELED) ? 0 : -ESRCH;
	if (args->flags != XRMA_CANCEL_ALL || args->user_data)
		return -EINVAL;
	xrma_queue_cancel_some(queue, NULL, NULL, -ECANCELED);
	return wait_event_killable(queue->wait, list_empty_careful(&queue->active));
}

/* Cancels @ep's operations. If @err is 0, only wakes them to find that @ep has failed. */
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
