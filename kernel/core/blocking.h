/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_BLOCKING_H
#define XRMA_BLOCKING_H

#include "core/context.h"

int xrma_run_blocking(struct xrma_ctx *ctx, struct xrma_run_args *args);

#endif /* XRMA_BLOCKING_H */
