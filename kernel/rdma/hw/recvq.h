/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RECVQ_H
#define XRMA_RECVQ_H

#include "rdma/hw/buffer.h"

struct xrma_recvq;
struct xrma_sendq;

/* Takes the message in the buffer @index, and sees to its reposting. An error fails the link. */
typedef int (*xrma_recv_fn)(struct xrma_recvq *recvq, unsigned int index, const void *data,
			    size_t len);

/**
 * struct xrma_recvq - the receive side of a queue pair
 * @qp: the queue pair
 * @sendq: its send side
 * @receive: is given each message, in order
 * @buffers: the receive buffers
 * @next: the buffer that xrma_recvq_post_next() posts
 * @wq: where @work runs
 * @work: polls the CQ after an interrupt
 * @armed: the CQ will interrupt; set under @lock, and cleared by the interrupt
 * @lock: is held to poll or arm the CQ, and protects @busy and @stopped
 * @busy: a thread is taking a message. It alone may set the next two, and it polls again.
 * @last_received: when the last message came, in jiffies
 * @broken: a receive has failed, so nothing behind it is read
 * @stopped: the teardown has begun, and nobody else polls
 */
struct xrma_recvq {
	struct xrma_qp *qp;
	struct xrma_sendq *sendq;
	xrma_recv_fn receive;
	struct xrma_buffers buffers;
	unsigned int next;
	struct workqueue_struct *wq;
	struct work_struct work;
	bool armed;
	spinlock_t lock;
	bool busy;
	unsigned long last_received;
	bool broken;
	bool stopped;
};

void xrma_recvq_init(struct xrma_recvq *recvq, struct xrma_qp *qp, struct xrma_sendq *sendq,
		     struct workqueue_struct *wq, xrma_recv_fn receive);
int xrma_recvq_post(struct xrma_recvq *recvq, unsigned int index);
int xrma_recvq_post_next(struct xrma_recvq *recvq);
int xrma_recvq_start(struct xrma_recvq *recvq);
bool xrma_recvq_poll(struct xrma_recvq *recvq);
void xrma_recvq_arm(struct xrma_recvq *recvq);
void xrma_recvq_stop(struct xrma_recvq *recvq);
void xrma_recvq_wait_idle(struct xrma_recvq *recvq);
void xrma_recvq_drain(struct xrma_recvq *recvq);

#endif /* XRMA_RECVQ_H */
