// SPDX-License-Identifier: GPL-2.0
/* An operation's hold on the dma-bufs that its local buffer lies in. */
#include "core/dmabuf.h"
#include "core/queue.h"

/**
 * struct xrma_op_range - a part of a message's buffer, or the local side of an extent
 * @addr: points to its address
 * @length: its length in bytes; an empty one names no dma-buf
 */
struct xrma_op_range {
	u64 *addr;
	u64 length;
};

/* Returns the first extent of a put, a get or a prefetch, however far that has got. */
static struct xrma_op_extent *xrma_op_first_extent(struct xrma_op *op)
{
	if (op->flags & XRMA_F_SCATTER)
		return op->buf;
	return &op->only;
}

static size_t xrma_op_nr_ranges(struct xrma_op *op)
{
	if (xrma_op_is_message(op))
		return op->nr_parts;
	return op->end - xrma_op_first_extent(op);
}

static struct xrma_op_range xrma_op_range(struct xrma_op *op, size_t i)
{
	struct xrma_op_extent *extent;

	if (xrma_op_is_message(op))
		return (struct xrma_op_range) { &op->parts[i].addr, op->parts[i].length };
	extent = xrma_op_first_extent(op) + i;
	return (struct xrma_op_range) { &extent->addr, extent->length };
}

static void xrma_op_put_ranges(struct xrma_op *op, size_t nr)
{
	struct xrma_space *space = op->queue->ctx->space;
	size_t i;

	for (i = 0; i < nr; i++) {
		struct xrma_op_range range = xrma_op_range(op, i);

		if (range.length)
			xrma_dmabuf_put(xrma_dmabuf_at(space, *range.addr));
	}
}

/* Turns the descriptors and offsets of a decoded operation into addresses of its space. */
int xrma_op_import_dmabufs(struct xrma_op *op)
{
	struct xrma_ctx *ctx = op->queue->ctx;
	size_t nr = xrma_op_nr_ranges(op), i;
	int err;

	for (i = 0; i < nr; i++) {
		struct xrma_op_range range = xrma_op_range(op, i);

		if (!range.length)
			continue;
		err = xrma_dmabuf_import(ctx->space, ctx->user, range.addr, range.length,
					 !op->write);
		if (err)
			goto put;
		cond_resched();
	}
	return 0;

put:
	if (!xrma_op_is_message(op))
		xrma_op_fail_extent(op, xrma_op_first_extent(op) + i, err);
	xrma_op_put_ranges(op, i);
	return err;
}

void xrma_op_put_dmabufs(struct xrma_op *op)
{
	xrma_op_put_ranges(op, xrma_op_nr_ranges(op));
}
