/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DECODE_H
#define XRMA_DECODE_H

#include "core/op.h"

int xrma_decode(struct xrma_op *op, const struct xrma_sqe *sqe);

#endif /* XRMA_DECODE_H */
