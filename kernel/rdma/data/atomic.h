/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RDMA_ATOMIC_H
#define XRMA_RDMA_ATOMIC_H

#include "rdma/data/piece.h"

void xrma_atomic_choose_path(struct xrma_piece *piece);
enum xrma_step xrma_atomic_post(struct xrma_piece *piece);
void xrma_atomic_rewind(struct xrma_op *op);

#endif /* XRMA_RDMA_ATOMIC_H */
