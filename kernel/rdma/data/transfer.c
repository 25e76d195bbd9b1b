// SPDX-License-Identifier: GPL-2.0
/*
 * Puts, gets and prefetches on a link: cutting an operation into work requests.
 *
 * Each piece makes one pass through xrma_piece_issue(): find the lease, find the buffer, post.
 * If either is missing, the pass lets go of what it holds, has the gap filled, and the piece
 * starts again. So no lease is ever held across a pin or a fault.
 */
#include "core/batch.h"
#include "mm/miss.h"
#include "rdma/control/attachment.h"
#include "rdma/control/resolve.h"
#include "rdma/data/atomic.h"
#include "rdma/data/emulate.h"
#include "rdma/data/piece.h"
#include "rdma/data/transfer.h"

/* A transfer of at least two stripes is spread over the endpoint's rails. */
#define XRMA_STRIPE		SZ_256K
/* After this many sequential bytes, leases are resolved ahead, up to this far. */
#define XRMA_AHEAD_AFTER	SZ_256K
#define XRMA_AHEAD_MOST		SZ_8M
/* This much is emulated for a cause on this side, before pinning is tried again. */
#define XRMA_EMULATE_BYTES	SZ_256K

/* Makes @link the one that @batch posts to, which also keeps it alive until the flush. */
static void xrma_batch_use_link(struct xrma_batch *batch, struct xrma_ep *ep,
				struct xrma_link *link)
{
	if (batch->link == link)
		return;
	xrma_batch_flush(batch);
	batch->transport = ep->transport;
	batch->link = xrma_link_get(link);
}

void xrma_transfer_commit(void *gathered, struct xrma_ep *poller)
{
	struct xrma_link *link = gathered;

	xrma_sendq_commit(&link->sendq, !poller || xrma_ep_link(poller) != link);
	xrma_link_put(link);
}

/* The longer that transfers have followed one another in a region, the further ahead to look. */
static void xrma_transfer_note_stream(struct xrma_op *op)
{
	struct xrma_stream *stream = &xrma_session(op->ep)->stream;
	u64 end = op->only.offset + op->only.length, run = 0;

	if (READ_ONCE(stream->end) == op->only.offset &&
	    READ_ONCE(stream->region) == (u32)op->only.name.id)
		run = min_t(u64, READ_ONCE(stream->run) + op->only.length, XRMA_AHEAD_MOST);
	WRITE_ONCE(stream->end, end);
	WRITE_ONCE(stream->region, op->only.name.id);
	WRITE_ONCE(stream->run, run);
	if (run >= XRMA_AHEAD_AFTER && run > op->only.length)
		xrma_link_op(op)->resolve_ahead_to = end + min(run, op->key_length - end);
}

/* An operation keeps to the rails that it has begun with, and fails with any of them. */
static void xrma_transfer_begin(struct xrma_op *op)
{
	unsigned long rails = xrma_op_take_rails(op);

	if (xrma_op_is_atomic(op) || op->result < 2 * XRMA_STRIPE)
		rails = BIT(__ffs(rails));
	xrma_link_op(op)->rails = rails;
	if ((op->opcode == XRMA_OP_PUT || op->opcode == XRMA_OP_GET) && op->extent == &op->only)
		xrma_transfer_note_stream(op);
}

/* Makes @piece the operation's next bytes, as far as they take one rail. */
static void xrma_piece_cut(struct xrma_piece *piece)
{
	struct xrma_op *op = piece->op;
	struct xrma_link_op *lop = xrma_link_op(op);
	unsigned long rails = lop->rails;
	unsigned int n;

	piece->addr = op->extent->addr + op->moved;
	piece->offset = op->extent->offset + op->moved;
	piece->length = op->extent->length - op->moved;
	if (!is_power_of_2(rails)) {
		piece->length = min_t(u64, piece->length,
				      XRMA_STRIPE - piece->offset % XRMA_STRIPE);
		for (n = piece->offset / XRMA_STRIPE % hweight_long(rails); n; n--)
			rails &= rails - 1;
	}
	lop->rail = xrma_op_rail(op, __ffs(rails));
	piece->link = xrma_ep_link(lop->rail);
	piece->rdma.flow = &xrma_session(lop->rail)->flow;
}

/* Finds the piece's address and rkey at the peer. Returns false if there is no lease for it. */
static bool xrma_piece_find_lease(struct xrma_piece *piece)
{
	struct xrma_op *op = piece->op;
	struct xrma_import *import;

	if (piece->link->plain) {
		piece->rdma.remote_addr = op->extent->name.id + piece->offset;
		piece->rdma.rkey = op->extent->rkey;
		return true;
	}
	import = xrma_import_get(&piece->link->imports, op, piece->offset);
	if (!import)
		return false;
	if (import->span.end < xrma_link_op(op)->resolve_ahead_to &&
	    !READ_ONCE(import->resolved_ahead))
		xrma_resolve_ahead(op, import);
	piece->import = import;
	piece->length = min(piece->length, import->span.end - piece->offset);
	piece->rdma.remote_addr = import->iova + (piece->offset - import->span.start);
	piece->rdma.rkey = import->rkey;
	return true;
}

static bool xrma_piece_wants_inline(const struct xrma_piece *piece)
{
	const struct xrma_op *op = piece->op;

	return op->opcode == XRMA_OP_PUT && !op->device_memory &&
	       op->extent->length <= piece->link->qp.inline_size;
}

/*
 * An inline put that is likely to wait copies its bytes first. Whoever makes room can then post
 * it, with the others that wait, and without the process's address space.
 */
static void xrma_piece_copy_before_waiting(const struct xrma_piece *piece, struct xrma_batch *batch)
{
	struct xrma_op *op = piece->op;
	const struct xrma_op_extent *only = &op->only;

	if (!xrma_piece_wants_inline(piece) || op->extent != only || !batch->may_fault ||
	    xrma_link_op(op)->has_copy || !xrma_pages_ordinary(only->addr, only->length))
		return;
	if (only->length > op->buf_size) {
		xrma_batch_flush(batch);
		if (xrma_op_reserve(op, only->length))
			return;
	}
	pagefault_disable();
	if (!copy_from_user(op->buf, u64_to_user_ptr(only->addr), only->length))
		xrma_link_op(op)->has_copy = true;
	pagefault_enable();
}

static sockptr_t xrma_piece_inline_bytes(const struct xrma_piece *piece)
{
	struct xrma_op *op = piece->op;

	if (xrma_link_op(op)->has_copy)
		return KERNEL_SOCKPTR(op->buf + op->moved);
	return USER_SOCKPTR(u64_to_user_ptr(piece->addr));
}

static struct xrma_dmabuf *xrma_piece_dmabuf(const struct xrma_piece *piece)
{
	return xrma_dmabuf_at(piece->op->queue->ctx->space, piece->addr);
}

/* Finds the device's mapping of the piece's dma-buf. Returns false if none is ready. */
static bool xrma_piece_find_dmabuf(struct xrma_piece *piece)
{
	struct xrma_device *device = piece->link->qp.device;

	piece->reg = xrma_attachment_find_reg(xrma_piece_dmabuf(piece), device);
	if (piece->reg)
		piece->dma = xrma_dma_find(piece->reg, device);
	return piece->reg;
}

/* Finds the piece's local bytes. Returns false if they are neither present nor pinned. */
static bool xrma_piece_find_buffer(struct xrma_piece *piece, const struct xrma_batch *batch)
{
	struct xrma_op *op = piece->op;

	/* What has just been pinned is used even if it has been evicted since, so as to get on. */
	if (piece->reg)
		return true;
	if (xrma_piece_wants_inline(piece))
		return xrma_link_op(op)->has_copy ||
		       (batch->may_fault && xrma_pages_ordinary(piece->addr, piece->length));

	piece->reg = xrma_cache_find(op->queue->ctx->space, piece->addr, !op->write);
	if (!piece->reg)
		return op->in_dmabuf && xrma_piece_find_dmabuf(piece);
	piece->dma = xrma_dma_find(piece->reg, piece->link->qp.device);
	if (!piece->dma)
		xrma_piece_put_buffer(piece);
	return piece->reg;
}

static void xrma_piece_done(const struct xrma_send *send, int err)
{
	struct xrma_import *import = send->hold;

	if (send->reg)
		xrma_reg_put(send->reg);
	if (import)
		xrma_import_put(import);
	xrma_op_done(send->context, err);
}

/*
 * An iWARP write completes when it has been sent, not when it has arrived. And what is said
 * on the first rail could overtake a write on another. A round trip must follow both.
 */
static void xrma_piece_note_write(const struct xrma_piece *piece)
{
	struct xrma_link_op *lop = xrma_link_op(piece->op);

	lop->unfenced |= lop->rails & (lop->rails - 1);
	if (piece->link->qp.iwarp)
		lop->unfenced |= lop->rails;
	if (lop->unfenced)
		piece->op->stages |= BIT(XRMA_STAGE_FENCE);
}

/* The piece's work request has been added, and has taken over its references. */
static void xrma_piece_posted(struct xrma_piece *piece)
{
	struct xrma_device *device = piece->link->qp.device;
	u32 length = piece->rdma.length;
	struct xrma_op *op = piece->op;

	op->moved += length;
	if (op->opcode == XRMA_OP_PUT && piece->import)
		xrma_piece_note_write(piece);
	if (piece->reg) {
		op->paths |= XRMA_PATH_ZCOPY;
		xrma_device_count_add(device, zcopy_bytes, length);
	} else {
		op->paths |= XRMA_PATH_INLINE;
		xrma_device_count_add(device, inline_bytes, length);
	}
	piece->import = NULL;
	piece->reg = NULL;
	piece->faulted_in = false;
}

/* xrma_cache_get() has counted the lookup of a buffer that the operation had to pin. */
static void xrma_piece_count_hit(struct xrma_op *op)
{
	if (!xrma_link_op(op)->just_pinned)
		xrma_count(cache_hits);
	xrma_link_op(op)->just_pinned = false;
}

static enum xrma_step xrma_piece_post(struct xrma_piece *piece)
{
	struct xrma_sendq *sendq = &piece->link->sendq;
	struct xrma_rdma *rdma = &piece->rdma;
	struct xrma_reg *reg = piece->reg;
	enum xrma_step step;

	rdma->send = (struct xrma_send) { xrma_piece_done, piece->op, piece->import, reg };
	if (reg) {
		rdma->length = min3(piece->length, reg->span.end - piece->addr, (u64)U32_MAX);
		step = xrma_sendq_add_zcopy(sendq, rdma, piece->dma, piece->addr - reg->span.start);
	} else {
		rdma->length = piece->length;
		step = xrma_sendq_add_inline(sendq, rdma, xrma_piece_inline_bytes(piece));
	}
	if (!rdma->length)
		return step;
	if (reg)
		xrma_piece_count_hit(piece->op);
	xrma_piece_posted(piece);
	return step;
}

/* A prefetch has done its work once it has found both the lease and the buffer. */
static enum xrma_step xrma_piece_skip(struct xrma_piece *piece)
{
	xrma_piece_count_hit(piece->op);
	piece->op->moved += min(piece->length, piece->reg->span.end - piece->addr);
	return XRMA_STEP_DONE;
}

/* Returns whether it has faulted in all the bytes of an inline put, which then need no pin. */
static bool xrma_piece_fault_in(const struct xrma_piece *piece)
{
	unsigned long page;

	for (page = piece->addr & PAGE_MASK; page < piece->addr + piece->length; page += PAGE_SIZE)
		if (xrma_pages_fault_in(current->mm, page, 1, false, NULL) <= 0)
			return false;
	return true;
}

/* The device cannot have the buffer, for @err. If the CPU can reach it, the piece is emulated. */
static int xrma_piece_fall_back(const struct xrma_piece *piece, int err)
{
	u64 length = min_t(u64, piece->length, XRMA_EMULATE_BYTES);
	u8 cause;

	if (err == -XRMA_EUNPINNABLE)
		cause = XRMA_CAUSE_UNPINNABLE;
	else if (err == -XRMA_EMEMLOCK)
		cause = XRMA_CAUSE_MEMLOCK;
	else if (err == -XRMA_EBOUNCED)
		cause = XRMA_CAUSE_DMA;
	else
		return err;
	err = xrma_pages_check(current->mm, piece->addr, length, !piece->op->write);
	if (err && err != -XRMA_EUNPINNABLE)
		return err;
	xrma_piece_refuse(piece, length, cause);
	return 0;
}

/* Makes the piece's dma-buf usable for the next pass. Only a worker maps one. */
static enum xrma_step xrma_piece_map_dmabuf(struct xrma_piece *piece, struct xrma_batch *batch)
{
	struct xrma_dmabuf *dmabuf = xrma_piece_dmabuf(piece);
	struct xrma_device *device = piece->link->qp.device;
	struct xrma_op *op = piece->op;
	enum xrma_cause cause;
	struct xrma_reg *reg;

	if (!xrma_piece_find_dmabuf(piece)) {
		if (!batch->in_worker) {
			xrma_op_hand_to_worker(op);
			return XRMA_STEP_PARKED;
		}
		xrma_batch_flush(batch);
		while ((reg = xrma_attachment_get_reg(dmabuf, device)) == ERR_PTR(-EAGAIN))
			if (xrma_op_should_stop(op))
				return XRMA_STEP_DONE;
		cause = xrma_attachment_cause(PTR_ERR_OR_ZERO(reg));
		if (cause)
			return xrma_op_end_at_extent(op, xrma_op_allow_emulation(op, cause));
		if (IS_ERR(reg))
			return xrma_op_end_at_extent(op, PTR_ERR(reg));
		piece->reg = reg;
		piece->dma = xrma_dma_find(reg, device);
	}
	xrma_link_op(op)->just_pinned = true;
	return XRMA_STEP_DONE;
}

/* Makes the local bytes usable for the next pass. This may fault, so the piece holds no lease. */
static enum xrma_step xrma_piece_pin(struct xrma_piece *piece, struct xrma_batch *batch)
{
	struct xrma_device *device = piece->link->qp.device;
	struct xrma_op *op = piece->op;
	struct xrma_want want = {
		.addr = piece->addr,
		.len = op->extent->length - op->moved,
		.flags = op->write ? 0 : XRMA_CACHE_WRITE,
	};
	struct xrma_reg *reg = ERR_PTR(-XRMA_EBOUNCED);

	if (op->in_dmabuf)
		return xrma_piece_map_dmabuf(piece, batch);
	if (!batch->may_fault)
		return XRMA_STEP_NEEDS_FAULT;
	if (!xrma_batch_may_spend(batch, min_t(u64, want.len, XRMA_BLOCK_SIZE)))
		return XRMA_STEP_NEEDS_FAULT;
	xrma_batch_flush(batch);
	if (xrma_piece_wants_inline(piece) && !piece->faulted_in && xrma_piece_fault_in(piece)) {
		piece->faulted_in = true;
		return XRMA_STEP_DONE;
	}

	if (device->zero_copy)
		reg = xrma_cache_get(op->queue->ctx->space, &want);
	if (IS_ERR(reg))
		return xrma_op_end_at_extent(op, xrma_piece_fall_back(piece, PTR_ERR(reg)));
	piece->reg = reg;
	piece->dma = xrma_dma_get(reg, device);
	if (piece->dma == ERR_PTR(-XRMA_EBOUNCED)) {
		xrma_piece_put_buffer(piece);
		return xrma_op_end_at_extent(op, xrma_piece_fall_back(piece, -XRMA_EBOUNCED));
	}
	xrma_link_op(op)->just_pinned = true;
	return xrma_op_end_stage(op, PTR_ERR_OR_ZERO(piece->dma));
}

/* Asks for the piece's lease. The first time, the buffer is pinned while the answer is awaited. */
static enum xrma_step xrma_piece_resolve(struct xrma_piece *piece, struct xrma_batch *batch)
{
	struct xrma_op *op = piece->op;

	if (!batch->may_fault || xrma_link_op(op)->just_pinned || xrma_op_is_atomic(op) ||
	    xrma_piece_wants_inline(piece))
		return xrma_resolve(op, true);
	if (xrma_resolve(op, false) == XRMA_STEP_PARKED)
		return XRMA_STEP_PARKED;
	if (xrma_op_should_stop(op))
		return XRMA_STEP_DONE;
	return xrma_piece_pin(piece, batch);
}

/* The buffer is not ready. It is pinned only when the send queue has room for the piece. */
static enum xrma_step xrma_piece_prepare_buffer(struct xrma_piece *piece, struct xrma_batch *batch)
{
	struct xrma_op *op = piece->op;

	xrma_piece_put_lease(piece);
	if (!xrma_op_is_prefetch(op) &&
	    xrma_sendq_wait_for_room(&piece->link->sendq, &piece->rdma) == XRMA_STEP_PARKED)
		return XRMA_STEP_PARKED;
	if (xrma_op_should_stop(op))
		return XRMA_STEP_DONE;
	return xrma_piece_pin(piece, batch);
}

static bool xrma_piece_is_bounced(const struct xrma_piece *piece)
{
	return !piece->link->qp.device->zero_copy && !xrma_op_is_atomic(piece->op) &&
	       !xrma_piece_wants_inline(piece);
}

/* Makes one pass. If that neither moves the operation on nor fails it, it has filled a gap. */
static enum xrma_step xrma_piece_issue(struct xrma_piece *piece, struct xrma_batch *batch)
{
	struct xrma_op *op = piece->op;
	enum xrma_step step;

	if (xrma_op_is_atomic(op)) {
		if (xrma_link_has(piece->link, XRMA_WIRE_FEATURE_CPU_ATOMICS))
			return xrma_access_atomic(piece, batch);
		xrma_atomic_choose_path(piece);
	}
	if (unlikely(xrma_piece_is_refused(piece)))
		return xrma_emulate(piece, batch);
	/* A lease is of no use if the device cannot have the buffer, so none is asked for. */
	if (unlikely(xrma_piece_is_bounced(piece)))
		return xrma_piece_pin(piece, batch);
	if (!xrma_piece_find_lease(piece))
		return xrma_piece_resolve(piece, batch);

	if (xrma_op_is_atomic(op))
		step = xrma_atomic_post(piece);
	else if (!xrma_piece_find_buffer(piece, batch))
		return xrma_piece_prepare_buffer(piece, batch);
	else if (xrma_op_is_prefetch(op))
		step = xrma_piece_skip(piece);
	else
		step = xrma_piece_post(piece);

	/* The bytes of an inline put may have gone since they were found. */
	if (step == XRMA_STEP_NEEDS_FAULT)
		return xrma_piece_prepare_buffer(piece, batch);
	/* Whatever no work request has taken over is let go. */
	xrma_piece_put_lease(piece);
	xrma_piece_put_buffer(piece);
	return step;
}

enum xrma_step xrma_transfer(struct xrma_op *op, struct xrma_batch *batch)
{
	struct xrma_link_op *lop = xrma_link_op(op);
	enum xrma_step step = XRMA_STEP_DONE;
	struct xrma_piece piece = { .op = op, .rdma.op = op };
	bool prefetch = xrma_op_is_prefetch(op);

	if (!lop->rails)
		xrma_transfer_begin(op);
	if (xrma_op_is_atomic(op))
		xrma_atomic_rewind(op);

	while (step == XRMA_STEP_DONE && op->extent < op->end) {
		if (op->moved == op->extent->length) {
			op->extent++;
			op->moved = 0;
			lop->refusal.end = 0;
			continue;
		}
		xrma_piece_cut(&piece);
		if (xrma_op_should_stop(op))
			break;
		if (xrma_link_error(piece.link)) {
			xrma_op_fail(op, xrma_link_error(piece.link));
			break;
		}
		if (xrma_sendq_is_crowded(&piece.link->sendq))
			xrma_piece_copy_before_waiting(&piece, batch);
		xrma_batch_use_link(batch, op->ep, piece.link);
		step = xrma_piece_issue(&piece, batch);
		/* A prefetch never waits for room in the send queue, so nothing else bounds it. */
		if (prefetch)
			cond_resched();
	}
	xrma_piece_put_buffer(&piece);
	return step;
}
