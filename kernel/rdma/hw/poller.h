/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_POLLER_H
#define XRMA_POLLER_H

#include "rdma/hw/recvq.h"
#include "rdma/hw/sendq.h"

/**
 * struct xrma_poller - lets a thread that waits on a queue pair poll it in place of the workers
 * @sendq: the queue pair's send side
 * @recvq: its receive side
 * @task: the thread that interrupts wake, or NULL if they start a worker; changed atomically
 * @event: a CQ has interrupted since @task last polled
 * @rearm_send: the send CQ has interrupted, so somebody wants it armed while it has entries
 * @backstop: starts the workers soon after an interrupt, since @task may not get the CPU
 */
struct xrma_poller {
	struct xrma_sendq *sendq;
	struct xrma_recvq *recvq;
	struct task_struct *task;
	bool event;
	bool rearm_send;
	struct delayed_work backstop;
};

void xrma_poller_init(struct xrma_poller *poller, struct xrma_sendq *sendq,
		      struct xrma_recvq *recvq);
void xrma_poller_send_event(struct xrma_poller *poller);
void xrma_poller_recv_event(struct xrma_poller *poller);
void xrma_poller_cancel(struct xrma_poller *poller);

void xrma_poller_start(struct xrma_poller *poller);
bool xrma_poller_poll(struct xrma_poller *poller);
bool xrma_poller_arm(struct xrma_poller *poller);
void xrma_poller_stop(struct xrma_poller *poller);

static inline bool xrma_poller_has_event(const struct xrma_poller *poller)
{
	return READ_ONCE(poller->event);
}

#endif /* XRMA_POLLER_H */
