/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_EMULATE_H
#define XRMA_EMULATE_H

#include "rdma/data/piece.h"

enum xrma_step xrma_access_atomic(struct xrma_piece *piece, struct xrma_batch *batch);
enum xrma_step xrma_emulate(struct xrma_piece *piece, struct xrma_batch *batch);

#endif /* XRMA_EMULATE_H */
