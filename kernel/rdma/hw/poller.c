// SPDX-License-Identifier: GPL-2.0
/*
 * Who polls a queue pair's CQs: the workers, or a thread that waits for an operation.
 *
 * Any waiting thread may poll. One at a time also takes the interrupts, which then start no
 * worker. That thread may be preempted or frozen, and the queue pair carries recalls, so the
 * workers still run a jiffy after each interrupt.
 */
#include "rdma/hw/poller.h"
#include "rdma/hw/workqueue.h"

/* Wakes the thread that takes the interrupts. Returns false if there is none. */
static bool xrma_poller_wake(struct xrma_poller *poller)
{
	struct task_struct *task;

	/* A thread that leaves now finds the CQ disarmed. Pairs with xrma_poller_stop(). */
	smp_mb();
	rcu_read_lock();
	task = READ_ONCE(poller->task);
	if (task) {
		WRITE_ONCE(poller->event, true);
		wake_up_process(task);
		if (!delayed_work_pending(&poller->backstop))
			queue_delayed_work(xrma_poll_wq, &poller->backstop, 1);
	}
	rcu_read_unlock();
	return task;
}

/* The send CQ has interrupted, and is no longer armed. */
void xrma_poller_send_event(struct xrma_poller *poller)
{
	WRITE_ONCE(poller->sendq->armed, false);
	/* Whoever clears this finds the CQ disarmed. Pairs with __xrma_poller_arm(). */
	smp_store_release(&poller->rearm_send, true);
	if (!xrma_poller_wake(poller))
		queue_work(xrma_poll_wq, &poller->sendq->work);
}

/* The receive CQ has interrupted, and is no longer armed. */
void xrma_poller_recv_event(struct xrma_poller *poller)
{
	WRITE_ONCE(poller->recvq->armed, false);
	if (!xrma_poller_wake(poller))
		queue_work(poller->recvq->wq, &poller->recvq->work);
}

static void xrma_poller_backstop(struct work_struct *work)
{
	struct xrma_poller *poller = container_of(work, struct xrma_poller, backstop.work);

	if (READ_ONCE(poller->rearm_send))
		queue_work(xrma_poll_wq, &poller->sendq->work);
	if (!READ_ONCE(poller->recvq->armed))
		queue_work(poller->recvq->wq, &poller->recvq->work);
}

/* Has interrupts wake the calling thread, unless they wake another. xrma_poller_stop() follows. */
void xrma_poller_start(struct xrma_poller *poller)
{
	if (!READ_ONCE(poller->task))
		cmpxchg(&poller->task, NULL, current);
}

/* Takes what both CQs have, and returns whether there was any. */
bool xrma_poller_poll(struct xrma_poller *poller)
{
	bool any;

	if (READ_ONCE(poller->event) && READ_ONCE(poller->task) == current)
		smp_store_mb(poller->event, false);	/* a later interrupt sets it again */
	any = xrma_sendq_poll(poller->sendq);
	return xrma_recvq_poll(poller->recvq) || any;
}

/* The control channel arms the send CQ for itself, when it needs its buffers back. */
static void __xrma_poller_arm(struct xrma_poller *poller)
{
	bool rearm;

	xrma_recvq_arm(poller->recvq);
	rearm = READ_ONCE(poller->rearm_send) && xchg(&poller->rearm_send, false);
	if (rearm || xrma_sendq_has_data(poller->sendq))
		xrma_sendq_commit(poller->sendq, true);
}

/* The calling thread has done with polling. */
void xrma_poller_stop(struct xrma_poller *poller)
{
	if (READ_ONCE(poller->task) == current)
		smp_store_mb(poller->task, NULL);	/* pairs with xrma_poller_wake() */
	__xrma_poller_arm(poller);
}

/*
 * The calling thread is going to sleep. Returns whether interrupts will wake it. Where several
 * endpoints share the queue pair they start a worker, so that none waits for another's thread.
 */
bool xrma_poller_arm(struct xrma_poller *poller)
{
	if (READ_ONCE(poller->task) != current || READ_ONCE(poller->sendq->shared)) {
		xrma_poller_stop(poller);
		return false;
	}
	__xrma_poller_arm(poller);
	return true;
}

void xrma_poller_init(struct xrma_poller *poller, struct xrma_sendq *sendq,
		      struct xrma_recvq *recvq)
{
	poller->sendq = sendq;
	poller->recvq = recvq;
	INIT_DELAYED_WORK(&poller->backstop, xrma_poller_backstop);
}

/* Waits for those that poll. Both queues have been stopped, so later ones touch no CQ. */
void xrma_poller_cancel(struct xrma_poller *poller)
{
	xrma_recvq_wait_idle(poller->recvq);
	cancel_delayed_work_sync(&poller->backstop);
	cancel_work_sync(&poller->recvq->work);
	cancel_work_sync(&poller->sendq->work);
}
