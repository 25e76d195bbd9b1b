/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CORE_DMABUF_H
#define XRMA_CORE_DMABUF_H

#include "core/op.h"

int xrma_op_import_dmabufs(struct xrma_op *op);
void xrma_op_put_dmabufs(struct xrma_op *op);

#endif /* XRMA_CORE_DMABUF_H */
