// SPDX-License-Identifier: GPL-2.0
/* The workqueues that links have to themselves. */
#include "base/compat.h"
#include "rdma/hw/workqueue.h"

struct workqueue_struct *xrma_poll_wq;
struct workqueue_struct *xrma_stop_wq;

int __init xrma_workqueues_init(void)
{
	xrma_poll_wq = alloc_workqueue("xrma_poll", WQ_PERCPU | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!xrma_poll_wq)
		return -ENOMEM;
	xrma_stop_wq = alloc_workqueue("xrma_stop", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!xrma_stop_wq) {
		destroy_workqueue(xrma_poll_wq);
		return -ENOMEM;
	}
	return 0;
}

void xrma_workqueues_exit(void)
{
	destroy_workqueue(xrma_stop_wq);
	destroy_workqueue(xrma_poll_wq);
}
