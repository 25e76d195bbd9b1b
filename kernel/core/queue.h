/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_QUEUE_H
#define XRMA_QUEUE_H

#include "core/inbox.h"
#include "core/op.h"

/* This many of an endpoint's operations can wait for its peer without counting as in flight. */
#define XRMA_MAX_SET_ASIDE 1024

/**
 * struct xrma_queue - where operations are submitted, and where they complete
 * @refs: one for its file, and one for each operation, listener and endpoint
 * @ctx: the context that it belongs to
 * @id: its index in the context
 * @ring: the indices that are shared with the user, who is trusted with none of them. The
 *	context's own queue has no rings, and this is NULL.
 * @sqes: the submission ring, in the same mapping as @ring
 * @cqes: the completion ring, in the same mapping as @ring
 * @cqe_size: the size of an entry of that ring
 * @size: the size of that mapping
 * @sq_entries: the size of the submission ring, a power of two
 * @cq_entries: the size of the completion ring, and the most operations in flight
 * @ops: every operation that it has allocated, for dumps to walk
 * @submit_lock: protects @sq_head
 * @sq_head: the kernel's own copy of the next submission to take
 * @last_ep: the handle of the endpoint that was last submitted to, which a waiter polls
 * @nr_set_aside: those of @nr_busy that wait for a peer, and do not count as in flight
 * @waiter_lock: protects @waiter and @matched
 * @waiter: a thread that waits for completions, and runs @matched meanwhile; or NULL
 * @matched: the receives that have met their messages, and that @waiter has yet to take
 * @lock: protects the fields below, and the inboxes and boxes of the queue's endpoints
 * @closed: the file has gone, so completions are dropped
 * @cq_tail: the kernel's own copy of the next completion to fill
 * @nr_busy: the operations that are in use
 * @nr_free: the length of @free
 * @active: the operations in flight, oldest first
 * @free: the operations that can be used again
 * @backlog: the events that found the completion ring full
 * @inbox: where the receives that name no endpoint meet the messages of all its endpoints
 * @tags: the same for tagged messages
 * @wait: woken when there are completions
 * @rcu: delays freeing, since lookups take no lock
 */
struct xrma_queue {
	refcount_t refs;
	struct xrma_ctx *ctx;
	u32 id;
	struct xrma_ring *ring;
	struct xrma_sqe *sqes;
	void *cqes;
	size_t cqe_size;
	size_t size;
	u32 sq_entries;
	u32 cq_entries;
	struct xarray ops;

	struct mutex submit_lock;
	u32 sq_head;
	u32 last_ep;
	atomic_t nr_set_aside;

	spinlock_t waiter_lock;
	struct task_struct *waiter;
	struct list_head matched;

	spinlock_t lock;
	bool closed;
	u32 cq_tail;
	u32 nr_busy;
	u32 nr_free;
	struct list_head active;
	struct list_head free;
	struct list_head backlog;
	struct xrma_shared_inbox inbox[XRMA_MATCH_CLASSES];
	struct xrma_tag_box tags;
	wait_queue_head_t wait;
	struct rcu_head rcu;
};

struct xrma_queue *xrma_queue_alloc(struct xrma_ctx *ctx);
struct xrma_queue *xrma_queue_find(struct xrma_ctx *ctx, u32 id);
struct xrma_queue *xrma_queue_for_endpoint(struct xrma_ctx *ctx, u32 id);
void xrma_queue_close(struct xrma_queue *queue);
void xrma_queue_put(struct xrma_queue *queue);
struct xrma_op *xrma_queue_get_op(struct xrma_queue *queue);
void xrma_queue_put_op(struct xrma_op *op);
void xrma_queue_activate(struct xrma_op *op);
bool xrma_queue_set_aside(struct xrma_op *op);
void xrma_queue_complete(struct xrma_op *op);
void xrma_queue_add_waiter(struct xrma_queue *queue);
bool xrma_queue_hand_to_waiter(struct xrma_op *op);
void xrma_queue_run_matched(struct xrma_queue *queue, bool leave);
bool xrma_queue_post(struct xrma_queue *queue, struct xrma_event *event);
void xrma_queue_defer(struct xrma_queue *queue, struct xrma_event *event);
void xrma_queue_take_back(struct xrma_queue *queue, struct xrma_event *event);
void xrma_queue_drain_backlog(struct xrma_queue *queue);
int xrma_queue_cancel(struct xrma_queue *queue, const struct xrma_cancel_args *args);
void xrma_queue_cancel_ep(struct xrma_ep *ep, int err);

static inline struct xrma_queue *xrma_queue_get(struct xrma_queue *queue)
{
	refcount_inc(&queue->refs);
	return queue;
}

#endif /* XRMA_QUEUE_H */
