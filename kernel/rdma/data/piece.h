/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PIECE_H
#define XRMA_PIECE_H

#include "rdma/control/link_op.h"
#include "rdma/control/session.h"

/**
 * struct xrma_piece - the next bytes of an operation, which one work request is to move
 * @op: the operation
 * @link: the link of the rail that they take
 * @addr: where they are in the local buffer
 * @offset: where they are in the region
 * @length: how many there are; each step of finding them can lower this
 * @import: the lease on them, with a reference; a plain peer needs none
 * @reg: the registration of the local buffer, with a reference; NULL if they go inline
 * @dma: the mapping of @reg for the link's device
 * @faulted_in: the bytes of an inline put have been faulted in once
 * @rdma: the work request
 */
struct xrma_piece {
	struct xrma_op *op;
	struct xrma_link *link;
	u64 addr;
	u64 offset;
	u64 length;
	struct xrma_import *import;
	struct xrma_reg *reg;
	struct xrma_dma *dma;
	bool faulted_in;
	struct xrma_rdma rdma;
};

/* Returns whether a refusal stands in the way of moving the piece with zero copies. */
static inline bool xrma_piece_is_refused(const struct xrma_piece *piece)
{
	const struct xrma_refusal *refusal = &xrma_link_op(piece->op)->refusal;

	return refusal->start <= piece->offset && piece->offset < refusal->end &&
	       refusal->region == piece->op->extent->name.id;
}

/* Notes that the first @length bytes of the piece must be emulated, for @cause. */
static inline void xrma_piece_refuse(const struct xrma_piece *piece, u64 length, u8 cause)
{
	xrma_link_op(piece->op)->refusal = (struct xrma_refusal) {
		.region = piece->op->extent->name.id,
		.start = piece->offset,
		.end = piece->offset + length,
		.cause = cause,
	};
}

static inline void xrma_piece_put_lease(struct xrma_piece *piece)
{
	if (piece->import)
		xrma_import_put(piece->import);
	piece->import = NULL;
}

static inline void xrma_piece_put_buffer(struct xrma_piece *piece)
{
	if (piece->reg)
		xrma_reg_put(piece->reg);
	piece->reg = NULL;
}

#endif /* XRMA_PIECE_H */
