/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CONNECT_H
#define XRMA_CONNECT_H

#include "core/context.h"

int xrma_connect(struct xrma_ctx *ctx, struct xrma_connect_args *args);

#endif /* XRMA_CONNECT_H */
