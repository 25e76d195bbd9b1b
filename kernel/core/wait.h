/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_WAIT_H
#define XRMA_WAIT_H

#include "core/endpoint.h"

/**
 * struct xrma_wait - a wait during which the waiting thread polls the device itself
 * @ep: the endpoint whose device is polled, or NULL
 * @wq: is woken when @done may have become true; or NULL, if the thread itself is woken
 * @state: the task state to sleep in, which says what signals end the wait
 * @spin_ns: how long it polls before it sleeps; the wait lowers this as it goes
 * @insist: it goes on polling even if another task wants the CPU
 * @expires: when the wait ends, by ktime_get(); or KTIME_MAX
 * @done: returns whether the wait is over
 */
struct xrma_wait {
	struct xrma_ep *ep;
	wait_queue_head_t *wq;
	unsigned int state;
	u64 spin_ns;
	bool insist;
	ktime_t expires;
	bool (*done)(const struct xrma_wait *wait);
};

int xrma_wait(struct xrma_wait *wait, struct xrma_batch *batch);

#endif /* XRMA_WAIT_H */
