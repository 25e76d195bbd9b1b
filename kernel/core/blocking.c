// SPDX-License-Identifier: GPL-2.0
/* The blocking call: one operation, which its caller drives to its completion. */
#include <linux/sched/signal.h>

#include "core/batch.h"
#include "core/blocking.h"
#include "core/send.h"
#include "core/wait.h"

/*
 * After a signal, a receive that is ready has this long to begin fetching a long message. A fast
 * timer could otherwise have it withdrawn and offered again for ever.
 */
#define XRMA_FETCH_GRACE_MS 20

struct xrma_op_wait {
	struct xrma_wait wait;
	struct xrma_op *op;
};

static bool xrma_op_needs_caller(const struct xrma_op *op)
{
	/* Pairs with xrma_op_wake_caller(). */
	return smp_load_acquire(&op->caller) != XRMA_CALLER_WAITING;
}

static bool xrma_op_wait_done(const struct xrma_wait *wait)
{
	return xrma_op_needs_caller(container_of(wait, struct xrma_op_wait, wait)->op);
}

/* A handled signal interrupts only a wait for a message or for the peer, which loses nothing. */
static int xrma_op_wait(struct xrma_op *op, struct xrma_ep *ep, struct xrma_batch *batch)
{
	struct xrma_op_wait wait = {
		.wait.ep = ep,
		.wait.spin_ns = xrma_setting(spin_us) * NSEC_PER_USEC,
		.wait.expires = KTIME_MAX,
		.wait.done = xrma_op_wait_done,
		.op = op,
	};

	/* The operation remembers an interrupt, and the signal is still pending afterwards. */
	if (xrma_op_is_message(op) && !READ_ONCE(op->interrupt)) {
		wait.wait.state = TASK_INTERRUPTIBLE;
		if (!xrma_wait(&wait.wait, batch))
			return 0;
		wait.wait.state = TASK_KILLABLE;
		wait.wait.expires = ktime_add_ms(ktime_get(), XRMA_FETCH_GRACE_MS);
		if (xrma_send_is_interruptible(op) && !xrma_wait(&wait.wait, batch))
			return 0;
		xrma_op_interrupt(op, -EINTR);
	}
	wait.wait.state = TASK_KILLABLE;
	wait.wait.expires = KTIME_MAX;
	return xrma_wait(&wait.wait, batch);
}

/* Drives @op, and waits until it has completed or needs its caller again. */
static int xrma_op_drive_and_wait(struct xrma_op *op)
{
	struct xrma_batch batch = { .may_fault = true };
	struct xrma_queue *queue = op->queue;
	struct xrma_ep *ep = op->ep;
	int err = 0;

	/* A shared receive has no endpoint until it matches, and may let go of it again. */
	if (op->receive.shared)
		ep = ep ? xrma_ep_get(ep) : xrma_ep_find(queue->ctx, READ_ONCE(queue->last_ep));
	WRITE_ONCE(op->caller, XRMA_CALLER_WAITING);
	xrma_op_run(op, &batch);
	if (xrma_op_needs_caller(op))
		xrma_batch_flush(&batch);
	else
		err = xrma_op_wait(op, ep, &batch);
	if (op->receive.shared && ep)
		xrma_ep_put(ep);
	return err;
}

/* The caller of @op has been killed, and leaves the rest of it to workers. */
static void xrma_op_abandon(struct xrma_op *op)
{
	xrma_op_cancel(op, -EINTR);
	WRITE_ONCE(op->task, NULL);
	if (xchg(&op->caller, XRMA_CALLER_NONE) == XRMA_CALLER_WANTED)
		xrma_op_resume(op);
}

/* Runs one operation to its completion. The operation's own failure is in its completion. */
int xrma_run_blocking(struct xrma_ctx *ctx, struct xrma_run_args *args)
{
	struct xrma_op *op = xrma_queue_get_op(ctx->own_queue);
	int err;

	if (IS_ERR(op))
		return PTR_ERR(op);
	xrma_count(enters);
	refcount_inc(&op->refs);
	op->task = current;
	xrma_op_prepare(op, &args->sqe);
	do {
		err = xrma_op_drive_and_wait(op);
	} while (!err && READ_ONCE(op->caller) == XRMA_CALLER_WANTED);

	if (err) {
		xrma_op_abandon(op);
		err = -EINTR;
	} else {
		args->cqe = op->event.cqe;
		args->message = op->met;
		/* An operation that a signal has ended has had no effect, so it can run again. */
		if (args->cqe.status == -EINTR && !op->deadline && xrma_ctx_restarts(ctx) &&
		    signal_pending(current))
			err = -ERESTARTSYS;
	}
	xrma_queue_put_op(op);
	return err;
}
