/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RING_H
#define XRMA_RING_H

#include "core/queue.h"

struct file *xrma_ring_create(struct xrma_ctx *ctx, struct xrma_queue_args *args);
int xrma_ring_enter(struct xrma_queue *queue, const struct xrma_enter_args *args);

#endif /* XRMA_RING_H */
