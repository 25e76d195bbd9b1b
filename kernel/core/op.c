// SPDX-License-Identifier: GPL-2.0
/* Operations: driving them from stage to stage, parking and cancelling them. */
#include <linux/mm.h>
#include <linux/slab.h>

#include "base/trace.h"
#include "core/batch.h"
#include "core/decode.h"
#include "core/dmabuf.h"
#include "core/endpoint.h"
#include "core/match.h"
#include "core/monitor.h"
#include "core/receive.h"
#include "core/send.h"
#include "mm/pagein.h"

/* An operation that has one of these stages ahead of it can be interrupted without loss. */
#define XRMA_INTERRUPTIBLE_STAGES \
	(BIT(XRMA_STAGE_MATCH) | BIT(XRMA_STAGE_SEND) | BIT(XRMA_STAGE_NOTIFY))

/* Returns whether the driver must issue no more work. If so, the operation has its error. */
bool xrma_op_should_stop(struct xrma_op *op)
{
	int interrupt = READ_ONCE(op->interrupt);

	if (op->ep)
		xrma_op_fail(op, READ_ONCE(op->ep->error));
	if (interrupt && (op->stages & XRMA_INTERRUPTIBLE_STAGES || xrma_send_retract(op)))
		xrma_op_fail(op, interrupt);
	return READ_ONCE(op->error);
}

/*
 * Parks @op on @list, unless it should stop. A parked operation is no longer the
 * caller's once @lock is dropped, and its stage runs again when it is resumed.
 */
enum xrma_step xrma_op_park(struct xrma_op *op, struct list_head *list, spinlock_t *lock)
{
	lockdep_assert_held(lock);
	WARN_ON_ONCE(op->wait_lock);
	WRITE_ONCE(op->wait_lock, lock);
	smp_mb();	/* pairs with xrma_op_cancel() */
	if (xrma_op_should_stop(op)) {
		WRITE_ONCE(op->wait_lock, NULL);
		return XRMA_STEP_DONE;
	}
	WRITE_ONCE(op->driver, XRMA_DRIVER_NONE);
	list_add_tail(&op->wait, list);
	return XRMA_STEP_PARKED;
}

/* Like xrma_op_park(), for a list that is sorted by order. Nearly always, @op is the newest. */
enum xrma_step xrma_op_park_in_order(struct xrma_op *op, struct list_head *list, spinlock_t *lock)
{
	enum xrma_step step = xrma_op_park(op, list, lock);
	struct xrma_op *later;

	if (step != XRMA_STEP_PARKED || list_is_first(&op->wait, list) ||
	    list_prev_entry(op, wait)->order < op->order)
		return step;
	list_for_each_entry(later, list, wait)
		if (later->order > op->order)
			break;
	list_move_tail(&op->wait, &later->wait);
	return step;
}

/*
 * Takes @op off the list where it is parked. Returns false if it is not parked. A receive can
 * move to another lock and let go of the old one's owner, so those are freed through RCU.
 */
static bool xrma_op_try_unpark(struct xrma_op *op)
{
	spinlock_t *lock;	/* guards the list where it is parked */
	bool parked = false;

	rcu_read_lock();
	while (!parked && (lock = READ_ONCE(op->wait_lock))) {
		spin_lock(lock);
		parked = READ_ONCE(op->wait_lock) == lock;
		if (parked)
			xrma_op_unpark(op);
		spin_unlock(lock);
	}
	rcu_read_unlock();
	return parked;
}

/*
 * Fails @op with @err, and runs it if it is parked. Work that is under way runs to its
 * end. If @err is 0, a parked operation only looks again at whether it should stop. The
 * caller holds a reference.
 */
void xrma_op_cancel(struct xrma_op *op, int err)
{
	struct xrma_batch batch = {};

	xrma_op_abort(op, err);
	smp_mb();	/* pairs with xrma_op_park() */
	if (xrma_op_try_unpark(op)) {
		xrma_op_run(op, &batch);
		xrma_batch_flush(&batch);
	}
}

/*
 * Fails @op if it is still waiting for a message or a credit. A message that is on its
 * way is seen through, since it would otherwise be lost or sent twice.
 */
void xrma_op_interrupt(struct xrma_op *op, int err)
{
	WRITE_ONCE(op->interrupt, err);
	xrma_op_cancel(op, 0);
}

/* Zero-copy cannot be had, for @cause. Returns 0 if the CPU may copy instead. */
int xrma_op_allow_emulation(struct xrma_op *op, u8 cause)
{
	bool first = !op->cause;
	int err = 0;

	/* Only some keys tell that the region is a dma-buf. Its owner refuses the copy anyway. */
	if (op->device_memory || op->key_flags & XRMA_EXPORT_DMABUF ||
	    (cause & ~XRMA_CAUSE_REMOTE) == XRMA_CAUSE_ATTACH) {
		err = -EOPNOTSUPP;
	} else if (op->strict_zcopy) {
		err = -EMEDIUMTYPE;
		xrma_count(zcopy_refusals);
	}
	op->cause = cause;
	if (first) {
		trace_xrma_fallback(op->ep->handle, op->opcode, xrma_op_length(op), cause, err);
		xrma_monitor->fallback(op, err);
	}
	return err;
}

static void xrma_op_expire(struct work_struct *work)
{
	struct xrma_op *op = container_of(to_delayed_work(work), struct xrma_op, timer);

	if (xrma_op_is_receive(op))
		xrma_op_interrupt(op, -ETIMEDOUT);
	else
		xrma_op_cancel(op, -ETIMEDOUT);
	xrma_queue_put_op(op);
}

static void xrma_op_count_failure(struct xrma_op *op, int err)
{
	struct xrma_ep *ep = op->ep;

	if (!ep)
		return;
	xrma_failures_add(&ep->failures, err);
	if (xrma_ep_connected(ep) && ep->transport->count_failure)
		ep->transport->count_failure(op, err);
}

static void xrma_op_complete(struct xrma_op *op)
{
	struct xrma_cqe *cqe = &op->event.cqe;

	WARN_ON_ONCE(op->wait_lock);
	if (op->deadline && cancel_delayed_work(&op->timer))
		xrma_queue_put_op(op);
	cqe->status = xrma_op_status(op);
	if (!cqe->status && op->truncated)
		cqe->status = -EMSGSIZE;
	if (!cqe->status || cqe->status == -EMSGSIZE)
		cqe->value = op->result;
	else if (cqe->status == -EMEDIUMTYPE)
		cqe->value = xrma_op_length(op);
	cqe->paths = op->paths;
	cqe->cause = op->cause;
	if (op->ep)
		cqe->ep = op->ep->handle;
	if (unlikely(cqe->status))
		xrma_op_count_failure(op, cqe->status);
	if (unlikely(op->release))
		op->release(op);
	if (unlikely(op->in_dmabuf))
		xrma_op_put_dmabufs(op);
	xrma_queue_complete(op);
}

/* Moves on from a stage that has no work left. After the last, completes @op and returns false. */
static bool xrma_op_advance(struct xrma_op *op)
{
	if (!op->repeat_stage)
		op->stages &= op->stages - 1;
	op->repeat_stage = false;
	atomic_set(&op->pending, 1);
	if (op->stages)
		return true;
	xrma_op_complete(op);
	return false;
}

/* If this does not park @op, its endpoint is connected or the operation has failed. */
static enum xrma_step xrma_op_wait_connected(struct xrma_op *op)
{
	enum xrma_step step = XRMA_STEP_DONE;
	struct xrma_ep *ep = op->ep;

	if (likely(xrma_ep_connected(ep)))
		return step;
	spin_lock(&ep->lock);
	if (!ep->connected)
		step = xrma_op_park(op, &ep->waiting, &ep->lock);
	spin_unlock(&ep->lock);
	return step;
}

static enum xrma_step xrma_op_transfer(struct xrma_op *op, struct xrma_batch *batch)
{
	if (xrma_op_wait_connected(op) == XRMA_STEP_PARKED)
		return XRMA_STEP_PARKED;
	if (xrma_op_should_stop(op))
		return XRMA_STEP_DONE;
	if (unlikely(op->short_key && !op->ep->takes_short_keys))
		return xrma_op_end_stage(op, -EOPNOTSUPP);
	return op->ep->transport->transfer(op, batch);
}

/* An operation that has failed is fenced too, since no byte may land after its completion. */
static enum xrma_step xrma_op_fence(struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;
	int err;

	if (xrma_op_wait_connected(op) == XRMA_STEP_PARKED)
		return XRMA_STEP_PARKED;
	err = READ_ONCE(ep->error);
	if (!err && xrma_ep_connected(ep))
		ep->transport->fence(op);
	return xrma_op_end_stage(op, err);
}

static enum xrma_step xrma_op_run_stage(struct xrma_op *op, struct xrma_batch *batch)
{
	enum xrma_stage stage = __ffs(op->stages);

	/* Only transfers share a doorbell. The other stages may fault. */
	if (stage != XRMA_STAGE_TRANSFER)
		xrma_batch_flush(batch);

	switch (stage) {
	case XRMA_STAGE_BARRIER:
		/* xrma_queue_activate() has counted each earlier operation as work of this one. */
		xrma_send_keep_place(op);
		return XRMA_STEP_DONE;
	case XRMA_STAGE_SETTLE:
		return xrma_op_should_stop(op) ? XRMA_STEP_DONE : xrma_op_fence(op);
	case XRMA_STAGE_MATCH:
		return xrma_match_receive(op);
	case XRMA_STAGE_UNPACK:
		return xrma_receive_unpack(op, batch);
	case XRMA_STAGE_SEND:
	case XRMA_STAGE_NOTIFY:
		return xrma_send_start(op, batch);
	case XRMA_STAGE_TRANSFER:
		return xrma_op_transfer(op, batch);
	case XRMA_STAGE_FENCE:
		return xrma_op_fence(op);
	case XRMA_STAGE_AWAIT_FETCH:
		return xrma_send_await_fetch(op);
	case XRMA_STAGE_REVOKE_SOURCE:
		return xrma_send_revoke_source(op, batch);
	case XRMA_STAGE_FINISH_RENDEZVOUS:
		/* An offer can come early, and one with no bytes to fetch has not waited yet. */
		if (xrma_op_wait_connected(op) == XRMA_STEP_PARKED)
			return XRMA_STEP_PARKED;
		return xrma_receive_finish_rendezvous(op);
	case XRMA_STAGE_REPOST:
		return xrma_receive_repost(op);
	}
	WARN_ON_ONCE(1);
	return xrma_op_end_stage(op, -EINVAL);
}

/* Drives @op as far as it will go. The caller holds no lock, and flushes @batch afterwards. */
void xrma_op_run(struct xrma_op *op, struct xrma_batch *batch)
{
	do {
		enum xrma_step step;

		WRITE_ONCE(op->driver, XRMA_DRIVER_RUNNING);
		step = xrma_op_run_stage(op, batch);
		if (step == XRMA_STEP_PARKED)
			return;
		if (step == XRMA_STEP_NEEDS_FAULT) {
			xrma_op_resume(op);
			return;
		}
		WRITE_ONCE(op->driver, XRMA_DRIVER_NONE);
	} while (atomic_dec_and_test(&op->pending) && xrma_op_advance(op));
}

/* Drives operations that have been unparked and put on a list of the caller's. */
void xrma_op_run_list(struct list_head *ops)
{
	struct xrma_batch batch = {};
	struct xrma_op *op, *next;

	list_for_each_entry_safe(op, next, ops, wait)
		xrma_op_run(op, &batch);
	xrma_batch_flush(&batch);
}

static void xrma_op_work(struct xrma_mm_work *work, bool alive)
{
	struct xrma_op *op = container_of(work, struct xrma_op, work);
	struct xrma_batch batch = { .may_fault = true, .in_worker = true };

	/* Every stage checks for an error before it touches user memory. */
	if (!alive)
		xrma_op_abort(op, -EOWNERDEAD);
	xrma_op_run(op, &batch);
	xrma_batch_flush(&batch);
}

/* Tells the caller of a blocking operation @why its wait is over. Returns whether one waits. */
bool xrma_op_wake_caller(struct xrma_op *op, enum xrma_caller why)
{
	struct task_struct *task;
	bool waits;

	/* The caller may leave as soon as it is told, but its task is freed through RCU. */
	rcu_read_lock();
	task = READ_ONCE(op->task);
	waits = task && cmpxchg(&op->caller, XRMA_CALLER_WAITING, why) == XRMA_CALLER_WAITING;
	if (waits && task != current)
		wake_up_process(task);
	rcu_read_unlock();
	return waits;
}

/* Has a worker run the current stage of @op again, even if a caller waits for it. */
void xrma_op_hand_to_worker(struct xrma_op *op)
{
	struct xrma_ctx *ctx = op->queue->ctx;

	WRITE_ONCE(op->driver, XRMA_DRIVER_WANTED);
	op->work.mm = ctx->space->mm;
	op->work.run = xrma_op_work;
	xrma_mm_work_queue(ctx->user, &op->work);
}

/* Hands @op to a thread that may fault. The caller may hold any spinlock but the user's. */
void xrma_op_resume(struct xrma_op *op)
{
	WRITE_ONCE(op->driver, XRMA_DRIVER_WANTED);
	if (!xrma_op_wake_caller(op, XRMA_CALLER_WANTED))
		xrma_op_hand_to_worker(op);
}

/* Like xrma_op_resume(), for a receive that has met its message. */
void xrma_op_resume_matched(struct xrma_op *op)
{
	if (!xrma_queue_hand_to_waiter(op))
		xrma_op_resume(op);
}

static void xrma_op_paged_in(void *arg, int err)
{
	struct xrma_op *op = arg;

	xrma_op_fail(op, err == -ENXIO ? -EFAULT : err);
	xrma_op_resume(op);
}

/*
 * An access to the local buffer has ended with @err. If that is because the buffer is a window
 * whose pages a worker must not wait for, this returns true. The operation is then no longer the
 * caller's, and its stage runs again when the pages are present, or with an error.
 */
bool xrma_op_wait_for_buffer(struct xrma_op *op, int err)
{
	if (err != -EFAULT || !xrma_fault_was_deferred())
		return false;
	xrma_fault_hand_over(xrma_op_paged_in, op);
	return true;
}

/* Ends a piece of work that xrma_op_hold() has counted. The caller holds no lock. */
void xrma_op_done(struct xrma_op *op, int err)
{
	struct xrma_batch batch = {};

	xrma_op_fail(op, err);
	if (!atomic_dec_and_test(&op->pending))
		return;
	if (op->stages & BIT(XRMA_STAGE_BARRIER)) {
		/* Each barrier may wait for another, and such a chain must not end by recursion. */
		atomic_set(&op->pending, 1);
		xrma_op_resume(op);
	} else if (xrma_op_advance(op)) {
		xrma_op_run(op, &batch);
		xrma_batch_flush(&batch);
	}
}

/* Makes @op ready to run. A bad submission gives an operation that only completes. */
void xrma_op_prepare(struct xrma_op *op, const struct xrma_sqe *sqe)
{
	u32 timeout = sqe->timeout_ms;

	op->event.cqe.user_data = sqe->user_data;
	op->event.cqe.opcode = sqe->opcode;
	op->event.cqe.ep = sqe->ep;
	op->event.message = &op->met;
	if (sqe->ep && sqe->ep != READ_ONCE(op->queue->last_ep))
		WRITE_ONCE(op->queue->last_ep, sqe->ep);
	atomic_set(&op->pending, 1);
	op->error = xrma_decode(op, sqe);
	if (op->error) {
		op->opcode = 0;
		op->in_dmabuf = false;
		op->stages = BIT(XRMA_STAGE_BARRIER);
		timeout = 0;
	} else if (!timeout && !xrma_op_is_receive(op)) {
		timeout = op->ep->options.op_timeout_ms;
	}

	xrma_queue_activate(op);
	if (timeout) {
		op->deadline = (jiffies + msecs_to_jiffies(timeout)) | 1;
		refcount_inc(&op->refs);
		queue_delayed_work(xrma_wq, &op->timer, msecs_to_jiffies(timeout));
	}
}

/* Makes the operation's buffer hold at least @size bytes. Its contents are lost. */
int xrma_op_reserve(struct xrma_op *op, size_t size)
{
	struct xrma_user *user = op->queue->ctx->user;
	void *buf;

	if (size <= op->buf_size)
		return 0;
	size = roundup_pow_of_two(size);
	if (xrma_user_charge(user, queue_bytes, size))
		return -EDQUOT;
	buf = kvmalloc(size, GFP_KERNEL_ACCOUNT);
	if (!buf) {
		xrma_user_uncharge(user, queue_bytes, size);
		return -ENOMEM;
	}
	kvfree(op->buf);
	xrma_user_uncharge(user, queue_bytes, op->buf_size);
	op->buf = buf;
	op->buf_size = size;
	return 0;
}

struct xrma_op *xrma_op_alloc(struct xrma_queue *queue)
{
	struct xrma_op *op;

	if (xrma_user_charge(queue->ctx->user, queue_bytes, sizeof(*op)))
		return ERR_PTR(-EDQUOT);
	op = kzalloc(sizeof(*op), GFP_KERNEL_ACCOUNT);
	if (!op)
		goto uncharge;
	op->queue = queue;
	INIT_DELAYED_WORK(&op->timer, xrma_op_expire);
	if (xa_alloc(&queue->ops, &op->index, op, xa_limit_31b, GFP_KERNEL_ACCOUNT))
		goto free;
	return op;

free:
	kfree(op);
uncharge:
	xrma_user_uncharge(queue->ctx->user, queue_bytes, sizeof(*op));
	return ERR_PTR(-ENOMEM);
}

void xrma_op_free(struct xrma_op *op)
{
	xa_erase(&op->queue->ops, op->index);
	xrma_user_uncharge(op->queue->ctx->user, queue_bytes, sizeof(*op) + op->buf_size);
	kvfree(op->buf);
	kfree(op);
}
