/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MR_H
#define XRMA_MR_H

#include "rdma/hw/dma.h"
#include "rdma/hw/qp.h"

int xrma_mr_access(u32 rights);
struct ib_mr *xrma_mr_create(struct xrma_qp *qp, const struct xrma_dma *dma, u64 offset, u32 length,
			     unsigned long page_size);

#endif /* XRMA_MR_H */
