// SPDX-License-Identifier: GPL-2.0
/*
 * Waiting for operations. The thread that waits takes the device's completions and messages
 * itself, so that no worker stands between them and it. It polls for a while, and then sleeps
 * until the device's interrupt wakes it to poll again.
 */
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>

#include "core/batch.h"
#include "core/wait.h"

/* Polling must not keep the CPU from a task that the wait may well depend on. */
static bool xrma_wait_may_spin(const struct xrma_wait *wait, struct xrma_ep *ep)
{
	if (!wait->spin_ns || signal_pending(current))
		return false;
	return wait->insist || single_task_running() || (ep && ep->transport->is_busy(ep));
}

static void xrma_wait_spin(struct xrma_wait *wait, struct xrma_ep *ep)
{
	u64 last = 0, now;

	while (!wait->done(wait) && xrma_wait_may_spin(wait, ep)) {
		now = local_clock();
		/* After a migration, the new CPU's clock may be behind. */
		if (last && now > last)
			wait->spin_ns -= min(now - last, wait->spin_ns);
		last = now;
		if (!ep || !ep->transport->poll(ep))
			cpu_relax();
		if (!wait->done(wait))
			cond_resched();
	}
}

/* Sleeps once, unless there is something to do. Returns an error if the wait is to end. */
static int xrma_wait_sleep(struct xrma_wait *wait, struct xrma_ep *ep)
{
	ktime_t *expires = wait->expires == KTIME_MAX ? NULL : &wait->expires;
	DEFINE_WAIT(entry);

	if (expires && !ktime_before(ktime_get(), *expires))
		return -ETIMEDOUT;
	if (signal_pending_state(wait->state, current))
		return -ERESTARTSYS;

	if (wait->wq)
		prepare_to_wait(wait->wq, &entry, wait->state);
	else
		set_current_state(wait->state);
	if (!wait->done(wait) && !(ep && ep->transport->has_event(ep)))
		schedule_hrtimeout_range(expires, current->timer_slack_ns, HRTIMER_MODE_ABS);
	if (wait->wq)
		finish_wait(wait->wq, &entry);
	else
		__set_current_state(TASK_RUNNING);
	return 0;
}

/* Flushes @batch and waits. Returns 0, -ETIMEDOUT, or -ERESTARTSYS for a signal. */
int xrma_wait(struct xrma_wait *wait, struct xrma_batch *batch)
{
	struct xrma_ep *ep = wait->ep;
	int err = 0;

	if (ep && !(xrma_ep_connected(ep) && ep->transport->poll))
		ep = NULL;
	if (wait->done(wait)) {
		xrma_batch_flush(batch);
		return 0;
	}
	if (ep)
		ep->transport->start_polling(ep);
	xrma_batch_flush_and_poll(batch, ep);
	xrma_wait_spin(wait, ep);

	while (!err && !wait->done(wait)) {
		if (ep && !ep->transport->arm(ep))
			ep = NULL;
		err = xrma_wait_sleep(wait, ep);
		if (ep && ep->transport->poll(ep) && !wait->done(wait))
			cond_resched();
	}
	if (ep)
		ep->transport->stop_polling(ep);
	return wait->done(wait) ? 0 : err;
}
