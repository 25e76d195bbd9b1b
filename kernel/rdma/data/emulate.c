// SPDX-License-Identifier: GPL-2.0
/*
 * Accesses that the owner's CPU makes: atomics, and the emulated path, whose bytes travel in
 * control messages and are copied on both sides.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "base/compat.h"
#include "core/batch.h"
#include "core/buffer.h"
#include "mm/pagein.h"
#include "rdma/control/codec.h"
#include "rdma/data/emulate.h"

/**
 * struct xrma_access - one read, write or atomic that the owner's CPU is to do
 * @call: carries it to the owner
 * @work: copies the bytes of a read to the user
 * @op: the operation that it is part of
 * @extent: the extent of @op that it is part of
 * @rail: the endpoint or rail that it was sent on; @op may have moved to another since
 * @buf: its bytes in the local buffer
 * @len: how many those are
 * @wire: the request, followed by the bytes that are written or have been read
 */
struct xrma_access {
	struct xrma_call call;
	struct xrma_mm_work work;
	struct xrma_op *op;
	const struct xrma_op_extent *extent;
	struct xrma_ep *rail;
	void __user *buf;
	size_t len;
	struct xrma_wire_access wire;
};

static size_t xrma_access_fill(struct xrma_call *call, void *body)
{
	struct xrma_access *access = container_of(call, struct xrma_access, call);
	size_t len = sizeof(access->wire) + (call->type == XRMA_WIRE_WRITE ? access->len : 0);

	unsafe_memcpy(body, &access->wire, len, /* the data follows the struct */);
	return len;
}

static void xrma_access_end(struct xrma_access *access, int err)
{
	struct xrma_ep *rail = xrma_ep_get(access->rail);
	struct xrma_op *op = access->op;

	xrma_op_fail_extent(op, access->extent, err);
	kfree_sensitive(access);
	xrma_op_done(op, 0);
	xrma_throttle_leave(rail);
	xrma_ep_put(rail);
}

static void xrma_access_paged_in(void *arg, int err)
{
	struct xrma_access *access = arg;

	xrma_op_fail(access->op, err == -ENXIO ? -EFAULT : err);
	xrma_mm_work_queue(access->op->queue->ctx->user, &access->work);
}

static void xrma_access_copy_out(struct xrma_mm_work *work, bool alive)
{
	struct xrma_access *access = container_of(work, struct xrma_access, work);
	int err = alive ? READ_ONCE(access->op->error) : -EOWNERDEAD;

	if (!err && copy_to_user(access->buf, access->wire.data, access->len))
		err = -EFAULT;
	if (err == -EFAULT && xrma_fault_was_deferred())
		xrma_fault_hand_over(xrma_access_paged_in, access);
	else
		xrma_access_end(access, err);
}

static size_t xrma_access_reply_size(const struct xrma_access *access)
{
	if (access->call.type == XRMA_WIRE_READ)
		return access->len;
	return access->call.type == XRMA_WIRE_ATOMIC ? sizeof(__le64) : 0;
}

static void xrma_access_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_access *access = container_of(call, struct xrma_access, call);
	struct xrma_ctx *ctx = access->op->queue->ctx;

	if (!status && len != xrma_access_reply_size(access)) {
		status = -EPROTO;
		xrma_link_fail(xrma_ep_link(access->rail), status, "a reply has the wrong length");
	}
	if (!status && call->type == XRMA_WIRE_READ) {
		/* Copying to the user can fault, which the control channel must not. */
		memcpy(access->wire.data, body, len);
		access->work.mm = ctx->space->mm;
		access->work.run = xrma_access_copy_out;
		xrma_mm_work_queue(ctx->user, &access->work);
		return;
	}
	if (!status && call->type == XRMA_WIRE_ATOMIC) {
		access->op->result = le64_to_cpup(body);
		access->op->delivered = true;
	}
	xrma_access_end(access, status);
}

static struct xrma_access *xrma_access_create(const struct xrma_piece *piece, size_t len)
{
	struct xrma_op *op = piece->op;
	struct xrma_access *access;

	access = kzalloc(struct_size(access, wire.data, len), GFP_KERNEL_ACCOUNT);
	if (!access)
		return ERR_PTR(-ENOMEM);
	access->op = op;
	access->extent = op->extent;
	access->rail = xrma_link_op(op)->rail;
	access->buf = u64_to_user_ptr(piece->addr);
	access->len = len;
	access->call.ep = xrma_session(access->rail)->peer_id;
	access->call.fill = xrma_access_fill;
	access->call.done = xrma_access_done;
	access->wire.timeout_ms = cpu_to_le32(xrma_op_timeout_ms(op));
	access->wire.length = cpu_to_le16(len);
	access->wire.offset = cpu_to_le64(piece->offset);
	xrma_name_to_wire(&access->wire.name, &op->extent->name);

	if (xrma_op_is_atomic(op)) {
		access->call.type = XRMA_WIRE_ATOMIC;
		access->wire.opcode = op->opcode;
		access->wire.value = cpu_to_le64(op->value);
		access->wire.compare = cpu_to_le64(op->compare);
	} else if (op->write) {
		access->call.type = XRMA_WIRE_WRITE;
		if (copy_from_user(access->wire.data, access->buf, len)) {
			kfree_sensitive(access);
			return ERR_PTR(-EFAULT);
		}
	} else {
		access->call.type = XRMA_WIRE_READ;
	}
	return access;
}

/* The refusal may be the owner's, in which case this side's buffer has not been looked at. */
static int xrma_emulate_check_buffer(const struct xrma_piece *piece, size_t len)
{
	return xrma_op_is_atomic(piece->op) ? 0 : xrma_op_check_part(piece->op, piece->addr, len);
}

/* Sends the first @len bytes of the piece to the owner's CPU, and counts them for @path. */
static enum xrma_step xrma_access_send(struct xrma_piece *piece, struct xrma_batch *batch,
				       size_t len, u8 path)
{
	struct xrma_op *op = piece->op;
	struct xrma_access *access;
	enum xrma_step step;
	int err;

	if (!batch->may_fault)
		return XRMA_STEP_NEEDS_FAULT;
	xrma_batch_flush(batch);
	err = xrma_emulate_check_buffer(piece, len);
	if (err)
		return xrma_op_end_at_extent(op, err);
	access = xrma_access_create(piece, len);
	if (xrma_op_wait_for_buffer(op, PTR_ERR_OR_ZERO(access)))
		return XRMA_STEP_PARKED;
	if (IS_ERR(access))
		return xrma_op_end_at_extent(op, PTR_ERR(access));
	if (!xrma_throttle_enter(op, &step)) {
		kfree_sensitive(access);
		return step;
	}

	xrma_op_hold(op);
	op->moved += len;
	op->paths |= path;
	if (path == XRMA_PATH_EMULATED)
		xrma_device_count_add(piece->link->qp.device, emulated_bytes, len);
	xrma_channel_call(&piece->link->channel, &access->call);
	return XRMA_STEP_DONE;
}

/* An atomic has no buffer to copy, so it is not emulated, and strict zero-copy allows it. */
enum xrma_step xrma_access_atomic(struct xrma_piece *piece, struct xrma_batch *batch)
{
	return xrma_access_send(piece, batch, piece->length, XRMA_PATH_ZCOPY);
}

/* Deals with a piece that the operation's refusal covers: it fails, or some of it is copied. */
enum xrma_step xrma_emulate(struct xrma_piece *piece, struct xrma_batch *batch)
{
	struct xrma_op *op = piece->op;
	const struct xrma_refusal *refusal = &xrma_link_op(op)->refusal;
	u64 len = min(op->extent->length - op->moved, refusal->end - piece->offset);
	int err;

	xrma_piece_put_buffer(piece);
	if (refusal->error)
		return xrma_op_end_at_extent(op, refusal->error);
	err = xrma_op_allow_emulation(op, refusal->cause);
	if (err)
		return xrma_op_end_at_extent(op, err);
	if (piece->link->plain)
		return xrma_op_end_at_extent(op, -EOPNOTSUPP);
	if (xrma_op_is_prefetch(op)) {
		op->moved += len;
		return XRMA_STEP_DONE;
	}
	return xrma_access_send(piece, batch, min_t(u64, len, XRMA_WIRE_DATA), XRMA_PATH_EMULATED);
}
