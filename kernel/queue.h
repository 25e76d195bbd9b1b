/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_QUEUE_H
#define XRMA_QUEUE_H

#include "op.h"

/* Unread messages or notifications, and the operations that wait for one */
struct xrma_mailbox {
	struct list_head messages;
	struct list_head waiting;
};

enum { XRMA_MAIL_MESSAGES, XRMA_MAIL_NOTIFICATIONS, XRMA_MAIL_KINDS };

/**
 * struct xrma_queue - where operations are submitted, and complete
 * @refs: its file's, and one for each operation, listener and endpoint
 * @ctx: its context
 * @id: in the context
 * @ring: shared with the user, who is trusted with none of it; or NULL
 * @sqes: in the same mapping
 * @cqes: likewise
 * @size: of that mapping
 * @sq_entries: a power of two
 * @cq_entries: a power of two, and the most operations in flight
 * @submit_lock: protects @sq_head
 * @sq_head: the true one
 * @last_ep: whose link a waiter polls
 * @lock: protects the rest, and the mailboxes of its endpoints
 * @closed: completions go nowhere
 * @cq_tail: the true one
 * @nr_ops: allocated
 * @active: operations, oldest first
 * @free: operations to use again
 * @backlog: events that found the ring full
 * @mail: of all its endpoints
 * @wait: for completions
 * @rcu: lookups are lockless
 */
struct xrma_queue {
	refcount_t refs;
	struct xrma_ctx *ctx;
	u32 id;
	struct xrma_ring *ring;
	struct xrma_sqe *sqes;
	struct xrma_cqe *cqes;
	size_t size;
	u32 sq_entries;
	u32 cq_entries;

	struct mutex submit_lock;
	u32 sq_head;
	u32 last_ep;

	spinlock_t lock;
	bool closed;
	u32 cq_tail;
	u32 nr_ops;
	struct list_head active;
	struct list_head free;
	struct list_head backlog;
	struct xrma_mailbox mail[XRMA_MAIL_KINDS];
	wait_queue_head_t wait;
	struct rcu_head rcu;
};

/* queue.c */
struct xrma_queue *xrma_queue_alloc(struct xrma_ctx *ctx);
struct xrma_queue *xrma_queue_find(struct xrma_ctx *ctx, u32 id);
void xrma_queue_close(struct xrma_queue *queue);
void xrma_queue_put(struct xrma_queue *queue);
struct xrma_op *xrma_queue_get_op(struct xrma_queue *queue);
void xrma_queue_put_op(struct xrma_op *op);
void xrma_queue_activate(struct xrma_op *op);
void xrma_queue_complete(struct xrma_op *op);
void xrma_queue_post(struct xrma_queue *queue, struct xrma_event *event);
void xrma_queue_drain_backlog(struct xrma_queue *queue);
int xrma_queue_cancel(struct xrma_queue *queue, const struct xrma_cancel_args *args);
void xrma_queue_cancel_ep(struct xrma_ep *ep, int err);

/* submit.c */
struct file *xrma_queue_create(struct xrma_ctx *ctx, struct xrma_queue_args *args);
int xrma_queue_enter(struct xrma_queue *queue, const struct xrma_enter_args *args);
int xrma_queue_run(struct xrma_queue *queue, const struct xrma_sqe *sqe, struct xrma_cqe *cqe);

static inline struct xrma_queue *xrma_queue_get(struct xrma_queue *queue)
{
	refcount_inc(&queue->refs);
	return queue;
}

static inline void xrma_mail_init(struct xrma_mailbox *mail)
{
	int i;

	for (i = 0; i < XRMA_MAIL_KINDS; i++) {
		INIT_LIST_HEAD(&mail[i].messages);
		INIT_LIST_HEAD(&mail[i].waiting);
	}
}

#endif /* XRMA_QUEUE_H */
