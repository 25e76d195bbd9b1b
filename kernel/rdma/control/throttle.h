/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_THROTTLE_H
#define XRMA_THROTTLE_H

#include "core/op.h"

/**
 * struct xrma_throttle - limits the calls on a link that can block on the peer's page faults
 * @lock: protects these fields, and the slow_calls of each session on the link
 * @slow_calls: how many such calls are outstanding
 * @waiting: the operations that wait to make one, oldest first
 */
struct xrma_throttle {
	spinlock_t lock;
	unsigned int slow_calls;
	struct list_head waiting;
};

void xrma_throttle_init(struct xrma_throttle *throttle);
bool xrma_throttle_try_enter(struct xrma_ep *ep);
bool xrma_throttle_enter(struct xrma_op *op, enum xrma_step *step);
void xrma_throttle_leave(struct xrma_ep *ep);

#endif /* XRMA_THROTTLE_H */
