/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RDMA_WORKQUEUE_H
#define XRMA_RDMA_WORKQUEUE_H

#include <linux/workqueue.h>

/* This one polls completion queues. It works under memory pressure, as recalls depend on it. */
extern struct workqueue_struct *xrma_poll_wq;
/* This one takes a peer's access away, which must not wait behind work that blocks. */
extern struct workqueue_struct *xrma_stop_wq;

int xrma_workqueues_init(void);
void xrma_workqueues_exit(void);

#endif /* XRMA_RDMA_WORKQUEUE_H */
