/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_WAIT_H
#define XRMA_WAIT_H

#include "core/endpoint.h"

/**
 * struct xrma_spin - a wait that polls the device instead of sleeping
 * @ep: the endpoint whose device is polled, or NULL
 * @ns: how long it may go on
 * @insist: it goes on even if another task wants the CPU
 * @done: returns whether the wait is over
 */
struct xrma_spin {
	struct xrma_ep *ep;
	u64 ns;
	bool insist;
	bool (*done)(const struct xrma_spin *spin);
};

u64 xrma_spin(const struct xrma_spin *spin, struct xrma_batch *batch);
int xrma_run_blocking(struct xrma_ctx *ctx, const struct xrma_sqe *sqe, struct xrma_cqe *cqe);

#endif /* XRMA_WAIT_H */
