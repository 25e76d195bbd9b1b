/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CORE_BUFFER_H
#define XRMA_CORE_BUFFER_H

#include "core/op.h"

int xrma_op_check_part(const struct xrma_op *op, unsigned long addr, size_t len);
int xrma_op_check_buffer(struct xrma_op *op, size_t len);
int xrma_op_copy_buffer(const struct xrma_op *op, u64 offset, void *bytes, size_t len);

#endif /* XRMA_CORE_BUFFER_H */
