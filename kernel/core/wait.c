// SPDX-License-Identifier: GPL-2.0
/* Waiting for operations: polling the device for a while, and the blocking call. */
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "core/batch.h"
#include "core/send.h"
#include "core/wait.h"

/*
 * After a signal, a receive that is ready has this long to begin fetching a long message. A fast
 * timer could otherwise have it withdrawn and offered again for ever.
 */
#define XRMA_FETCH_GRACE_MS 20

/*
 * Flushes @batch and polls the device, which is quicker than its interrupt and a worker.
 * Whatever remains afterwards is left to those. Returns the nanoseconds that it took.
 */
u64 xrma_spin(const struct xrma_spin *spin, struct xrma_batch *batch)
{
	struct xrma_ep *ep = spin->ep;
	u64 start, took = 0;

	if (ep && !(xrma_ep_connected(ep) && ep->transport->has_posted))
		ep = NULL;
	xrma_batch_flush_and_poll(batch, ep);

	start = local_clock();
	while (!spin->done(spin) && took < spin->ns && !signal_pending(current)) {
		bool posted = ep && ep->transport->has_posted(ep);

		/* Anything but posted data needs another task, which may want this CPU. */
		if (!spin->insist && !posted && !single_task_running())
			break;
		if (!ep || !ep->transport->poll(ep))
			cpu_relax();
		cond_resched();
		/* After a migration, the new CPU's clock may be behind. */
		took = max_t(s64, local_clock() - start, 0);
	}
	if (ep)
		ep->transport->arm(ep);
	return min(took, spin->ns);
}

struct xrma_op_spin {
	struct xrma_spin spin;
	struct xrma_op *op;
};

static bool xrma_op_woken(const struct xrma_spin *spin)
{
	return READ_ONCE(container_of(spin, struct xrma_op_spin, spin)->op->wake.done);
}

/* A handled signal interrupts only a wait for a message or for the peer, which loses nothing. */
static int xrma_op_sleep(struct xrma_op *op)
{
	unsigned long grace = msecs_to_jiffies(XRMA_FETCH_GRACE_MS);

	/* The operation remembers an interrupt, and the signal is still pending afterwards. */
	if (xrma_op_is_message(op) && !READ_ONCE(op->interrupt)) {
		if (!wait_for_completion_interruptible(&op->wake))
			return 0;
		if (xrma_send_is_interruptible(op) &&
		    wait_for_completion_killable_timeout(&op->wake, grace) > 0)
			return 0;
		xrma_op_interrupt(op, -EINTR);
	}
	return wait_for_completion_killable(&op->wake);
}

/* Drives @op, and waits until it has completed or needs its caller again. */
static int xrma_op_drive_and_wait(struct xrma_op *op)
{
	struct xrma_batch batch = { .may_fault = true };
	struct xrma_op_spin wait = {
		.spin.ep = op->ep,
		.spin.ns = xrma_setting(spin_us) * NSEC_PER_USEC,
		.spin.done = xrma_op_woken,
		.op = op,
	};
	struct xrma_ep *borrowed = NULL;

	/* A shared receive lets go of its endpoint if the message is withdrawn. */
	if (op->receive.shared && op->ep)
		borrowed = xrma_ep_get(op->ep);
	WRITE_ONCE(op->caller, XRMA_CALLER_WAITING);
	xrma_op_run(op, &batch);
	xrma_spin(&wait.spin, &batch);
	if (borrowed)
		xrma_ep_put(borrowed);
	return xrma_op_sleep(op);
}

/* The caller of @op has been killed, and leaves the rest of it to workers. */
static void xrma_op_abandon(struct xrma_op *op)
{
	xrma_op_cancel(op, -EINTR);
	if (xchg(&op->caller, XRMA_CALLER_NONE) == XRMA_CALLER_WANTED) {
		wait_for_completion(&op->wake);
		xrma_op_resume(op);
	}
}

/* Runs one operation to its completion. The operation's own failure is in @cqe. */
int xrma_run_blocking(struct xrma_ctx *ctx, const struct xrma_sqe *sqe, struct xrma_cqe *cqe)
{
	struct xrma_op *op = xrma_queue_get_op(ctx->own_queue);
	int err;

	if (IS_ERR(op))
		return PTR_ERR(op);
	xrma_count(enters);
	refcount_inc(&op->refs);
	xrma_op_prepare(op, sqe);
	do {
		err = xrma_op_drive_and_wait(op);
	} while (!err && READ_ONCE(op->caller) == XRMA_CALLER_WANTED);

	if (err) {
		xrma_op_abandon(op);
		err = -EINTR;
	} else {
		*cqe = op->event.cqe;
		/* An operation that a signal has ended has had no effect, so it can run again. */
		if (cqe->status == -EINTR && !op->deadline && xrma_ctx_restarts(ctx) &&
		    signal_pending(current))
			err = -ERESTARTSYS;
	}
	xrma_queue_put_op(op);
	return err;
}
