// SPDX-License-Identifier: GPL-2.0
/* Operations: driving them from stage to stage, parking and cancelling them. */
#include <linux/slab.h>

#include "endpoint.h"
#include "message.h"
#include "netlink/netlink.h"
#include "rdma/rdma.h"
#include "trace.h"

/* Non-zero once no more work should be issued */
int xrma_op_status(const struct xrma_op *op)
{
	unsigned long unbegun = BIT(XRMA_STAGE_MATCH) | BIT(XRMA_STAGE_SEND) |
				BIT(XRMA_STAGE_NOTIFY);

	return READ_ONCE(op->error) ?: (op->ep ? READ_ONCE(op->ep->error) : 0) ?:
	       op->stages & unbegun ? READ_ONCE(op->give_up) : 0;
}

/*
 * Returns XRMA_PARKED, after which @op is no longer the caller's once @lock is
 * dropped. The stage runs again when it is resumed.
 */
int xrma_op_park(struct xrma_op *op, struct list_head *list, spinlock_t *lock)
{
	int err;

	lockdep_assert_held(lock);
	WRITE_ONCE(op->wait_lock, lock);
	smp_mb();	/* pairs with xrma_op_cancel() */
	err = xrma_op_status(op);
	if (err) {
		WRITE_ONCE(op->wait_lock, NULL);
		return err;
	}
	list_add_tail(&op->wait, list);
	return XRMA_PARKED;
}

/*
 * Work that is under way runs to its end. With no @err, this only makes a parked
 * operation look at its endpoint again. The caller holds a reference.
 */
void xrma_op_cancel(struct xrma_op *op, int err)
{
	struct xrma_runner runner = {};
	spinlock_t *lock;	/* of the list where it is parked */
	bool parked;

	xrma_op_fail(op, err);
	smp_mb();	/* pairs with xrma_op_park() */
	lock = READ_ONCE(op->wait_lock);
	if (!lock)
		return;
	spin_lock(lock);
	parked = READ_ONCE(op->wait_lock) == lock;
	if (parked)
		xrma_op_unpark(op);
	spin_unlock(lock);
	if (parked) {
		xrma_op_run(op, &runner);
		xrma_runner_flush(&runner);
	}
}

/* A message that is on its way is seen through, or it would be lost or doubled. */
void xrma_op_give_up(struct xrma_op *op, int err)
{
	WRITE_ONCE(op->give_up, err);
	xrma_op_cancel(op, 0);
}

/* Asks whether the CPU may do what zero-copy cannot, for @cause. */
int xrma_op_emulate(struct xrma_op *op, u8 cause)
{
	int err = op->device ? -EOPNOTSUPP : op->zcopy ? -EMEDIUMTYPE : 0;
	bool first = !op->cause;

	op->cause = cause;
	if (first) {
		trace_xrma_fallback(op->ep->handle, op->opcode, xrma_op_length(op), cause, err);
		xrma_report_fallback(op, err);
	}
	if (err == -EMEDIUMTYPE)
		xrma_count(zcopy_refusals);
	return err;
}

static void xrma_op_expire(struct work_struct *work)
{
	struct xrma_op *op = container_of(to_delayed_work(work), struct xrma_op, timer);

	if (xrma_op_is_receive(op))
		xrma_op_give_up(op, -ETIMEDOUT);
	else
		xrma_op_cancel(op, -ETIMEDOUT);
	xrma_queue_put_op(op);
}

static void xrma_op_complete(struct xrma_op *op)
{
	struct xrma_cqe *cqe = &op->event.cqe;

	if (op->deadline && cancel_delayed_work(&op->timer))
		xrma_queue_put_op(op);
	cqe->status = op->delivered ? 0 : READ_ONCE(op->error);
	if (!cqe->status || cqe->status == -EMSGSIZE)
		cqe->value = op->result;
	else if (cqe->status == -EMEDIUMTYPE)
		cqe->value = xrma_op_length(op);
	cqe->paths = op->paths;
	cqe->cause = op->cause;
	if (op->ep)
		cqe->ep = op->ep->handle;
	xrma_queue_complete(op);
}

/* The current stage has no work left. Returns false if it was the last. */
static bool xrma_op_advance(struct xrma_op *op)
{
	if (!op->repeat)
		op->stages &= op->stages - 1;
	op->repeat = false;
	atomic_set(&op->pending, 1);
	if (op->stages)
		return true;
	xrma_op_complete(op);
	return false;
}

static int xrma_op_wait_connected(struct xrma_op *op, struct xrma_runner *runner)
{
	struct xrma_ep *ep = op->ep;
	int ret = 0;

	if (likely(smp_load_acquire(&ep->connected)))	/* see xrma_ep_up() */
		return 0;
	xrma_runner_flush(runner);
	spin_lock(&ep->lock);
	if (!ep->connected)
		ret = xrma_op_park(op, &ep->waiting, &ep->lock);
	spin_unlock(&ep->lock);
	return ret;
}

/* -EWOULDBLOCK asks for a runner that may fault. */
static int xrma_op_step(struct xrma_op *op, struct xrma_runner *runner)
{
	enum xrma_stage stage = __ffs(op->stages);
	int ret;

	if (stage == XRMA_STAGE_MOVE)
		return xrma_op_status(op) ?: xrma_op_wait_connected(op, runner) ?:
		       op->ep->transport->move(op, runner);

	xrma_runner_flush(runner);
	switch (stage) {
	case XRMA_STAGE_MATCH:
		return xrma_message_match(op);
	case XRMA_STAGE_UNPACK:
		return xrma_message_unpack(op, runner);
	case XRMA_STAGE_SEND:
	case XRMA_STAGE_NOTIFY:
		return xrma_op_status(op) ?: xrma_message_send(op, runner);
	case XRMA_STAGE_OFFERED:
		return xrma_message_await(op);
	case XRMA_STAGE_WITHDRAW:
		return xrma_message_withdraw(op, runner);
	case XRMA_STAGE_FENCE:
	case XRMA_STAGE_TAKEN:
		op->delivered |= stage == XRMA_STAGE_TAKEN && !READ_ONCE(op->error);
		/* After an error too: what was sent must have landed, or been reported. */
		if (!READ_ONCE(op->ep->connected) && READ_ONCE(op->error))
			return 0;
		ret = READ_ONCE(op->ep->error) ?: xrma_op_wait_connected(op, runner);
		if (!ret)
			op->ep->transport->call(op);
		/* A sender that has gone needs no report. */
		return stage == XRMA_STAGE_TAKEN ? 0 : ret;
	default:
		return 0;
	}
}

/* The caller is the driver, and flushes @runner afterwards. */
void xrma_op_run(struct xrma_op *op, struct xrma_runner *runner)
{
	do {
		int ret = xrma_op_step(op, runner);

		if (ret == XRMA_PARKED)
			return;
		/* Only a link that works is sure to outlive this hold on its lock. */
		if (ret)
			xrma_runner_flush(runner);
		if (ret == -EWOULDBLOCK && !runner->may_fault) {
			xrma_op_resume(op);
			return;
		}
		xrma_op_fail(op, ret);
		if (!atomic_dec_and_test(&op->pending))
			return;
		xrma_runner_flush(runner);
	} while (xrma_op_advance(op));
}

static void xrma_op_job(struct xrma_job *job, bool alive)
{
	struct xrma_op *op = container_of(job, struct xrma_op, job);
	struct xrma_runner runner = { .may_fault = true, .is_job = true };

	/* Every stage checks for an error before it touches user memory. */
	if (!alive)
		xrma_op_fail(op, -EOWNERDEAD);
	xrma_op_run(op, &runner);
	xrma_runner_flush(&runner);
}

/* Hands the driving to a thread that may fault. Any spinlock but the user's may be held. */
void xrma_op_resume(struct xrma_op *op)
{
	struct xrma_ctx *ctx = op->queue->ctx;

	if (cmpxchg(&op->caller, XRMA_CALLER_WAITING, XRMA_CALLER_WANTED) == XRMA_CALLER_WAITING) {
		complete(&op->wake);
		return;
	}
	op->job.space = ctx->space;
	op->job.run = xrma_op_job;
	xrma_job_queue(ctx->user, &op->job);
}

/* Ends a piece of work. The caller holds no lock. */
void xrma_op_done(struct xrma_op *op, int err)
{
	struct xrma_runner runner = {};

	xrma_op_fail(op, err);
	if (!atomic_dec_and_test(&op->pending))
		return;
	if (op->stages & BIT(XRMA_STAGE_BARRIER)) {
		/* Flushes form chains, which must not end by recursion. */
		atomic_set(&op->pending, 1);
		xrma_op_resume(op);
	} else if (xrma_op_advance(op)) {
		xrma_op_run(op, &runner);
		xrma_runner_flush(&runner);
	}
}

/* Makes @op ready to run. A bad submission gives one that only completes. */
void xrma_op_prepare(struct xrma_op *op, const struct xrma_sqe *sqe)
{
	u32 timeout = sqe->timeout_ms;

	op->event.cqe.user_data = sqe->user_data;
	op->event.cqe.opcode = sqe->opcode;
	op->event.cqe.ep = sqe->ep;
	atomic_set(&op->pending, 1);
	op->error = xrma_op_decode(op, sqe);
	if (op->error) {
		op->opcode = 0;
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
	if (!op) {
		xrma_user_uncharge(queue->ctx->user, queue_bytes, sizeof(*op));
		return ERR_PTR(-ENOMEM);
	}
	op->queue = queue;
	INIT_DELAYED_WORK(&op->timer, xrma_op_expire);
	return op;
}

void xrma_op_free(struct xrma_op *op)
{
	xrma_user_uncharge(op->queue->ctx->user, queue_bytes, sizeof(*op) + op->buf_size);
	kvfree(op->buf);
	kfree(op);
}
