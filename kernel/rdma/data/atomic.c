// SPDX-License-Identifier: GPL-2.0
/*
 * Atomics by the device, for an owner whose module lacks XRMA_WIRE_FEATURE_CPU_ATOMICS. Its
 * other peers use the device, and it does not keep its CPU's atomics apart from theirs.
 *
 * A device has 64-bit fetch-add and compare-and-swap. The other atomics are loops of the latter.
 */
#include "mm/copy.h"
#include "rdma/data/atomic.h"

static bool xrma_atomic_is_native(const struct xrma_op *op)
{
	return op->only.length == sizeof(u64) && op->opcode != XRMA_OP_SWAP;
}

/* Returns the part of the 64-bit @word that the operation is about. */
static u64 xrma_atomic_field(struct xrma_op *op, u64 word)
{
	if (op->only.length == sizeof(u64))
		return word;
	return (u32)(word >> xrma_link_op(op)->shift);
}

/* Returns what the word becomes if it still holds what the loop has last found. */
static u64 xrma_atomic_next_word(struct xrma_op *op)
{
	struct xrma_atomic atomic = { op->opcode, op->only.length, op->value, op->compare };
	struct xrma_link_op *lop = xrma_link_op(op);
	u64 old = xrma_atomic_field(op, lop->expected);

	return lop->expected ^ ((old ^ xrma_atomic_apply(&atomic, old)) << lop->shift);
}

static void xrma_atomic_done(const struct xrma_send *send, int err)
{
	struct xrma_op *op = send->context;
	struct xrma_link_op *lop = xrma_link_op(op);

	if (!err) {
		op->result = xrma_atomic_field(op, send->value);
		op->delivered = xrma_atomic_is_native(op) || send->value == lop->expected;
		op->repeat_stage = !op->delivered;
		lop->expected = send->value;
	}
	xrma_import_put(send->hold);
	xrma_op_done(op, err);
}

/* Each round of a compare-and-swap loop runs the transfer stage from its start. */
void xrma_atomic_rewind(struct xrma_op *op)
{
	op->extent = &op->only;
	op->moved = 0;
}

static void xrma_atomic_use_owner_cpu(struct xrma_piece *piece)
{
	xrma_piece_refuse(piece, piece->op->only.length, XRMA_CAUSE_ATOMIC | XRMA_CAUSE_REMOTE);
}

/* Sends the atomic to the owner's CPU, if it is known beforehand that the device cannot do it. */
void xrma_atomic_choose_path(struct xrma_piece *piece)
{
	if (piece->op->key_flags & XRMA_EXPORT_CPU_ATOMICS || !piece->link->qp.atomics)
		xrma_atomic_use_owner_cpu(piece);
}

static enum xrma_step xrma_atomic_add_wr(struct xrma_piece *piece)
{
	struct xrma_sendq *sendq = &piece->link->sendq;
	struct xrma_rdma *rdma = &piece->rdma;
	struct xrma_op *op = piece->op;

	if (!xrma_atomic_is_native(op))
		return xrma_sendq_add_atomic(sendq, rdma, IB_WR_ATOMIC_CMP_AND_SWP,
					     xrma_link_op(op)->expected, xrma_atomic_next_word(op));
	if (op->opcode == XRMA_OP_FETCH_ADD)
		return xrma_sendq_add_atomic(sendq, rdma, IB_WR_ATOMIC_FETCH_AND_ADD, op->value, 0);
	return xrma_sendq_add_atomic(sendq, rdma, IB_WR_ATOMIC_CMP_AND_SWP, op->compare, op->value);
}

/* Posts one work request on the aligned word that holds the piece, whose lease has been found. */
enum xrma_step xrma_atomic_post(struct xrma_piece *piece)
{
	const struct xrma_span *leased = &piece->import->span;
	struct xrma_rdma *rdma = &piece->rdma;
	/* An iova has the same offset in its page as the owner's address. */
	unsigned int skew = rdma->remote_addr % sizeof(u64);
	struct xrma_op *op = piece->op;
	enum xrma_step step;

	if (skew % op->only.length)
		return xrma_op_end_stage(op, -EINVAL);
	if (piece->offset - leased->start < skew ||
	    leased->end - (piece->offset - skew) < sizeof(u64)) {
		xrma_atomic_use_owner_cpu(piece);
		return XRMA_STEP_DONE;
	}
	if (op->only.length != sizeof(u64))
		xrma_link_op(op)->shift = 8 * (IS_ENABLED(CONFIG_CPU_BIG_ENDIAN) ? 4 - skew : skew);

	rdma->send = (struct xrma_send) { xrma_atomic_done, op, piece->import };
	rdma->remote_addr -= skew;
	step = xrma_atomic_add_wr(piece);
	if (rdma->length) {
		piece->import = NULL;
		op->moved = op->only.length;
		op->paths |= XRMA_PATH_ZCOPY;
	}
	return step;
}
