// SPDX-License-Identifier: GPL-2.0
/* Submissions: all that can be refused is refused here, before a byte moves. */
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "endpoint.h"

/* Sequential bytes after which leases are resolved ahead, and how far at most */
#define XRMA_AHEAD_AFTER	SZ_256K
#define XRMA_AHEAD_MOST		SZ_8M

/* The fields of a submission that an opcode uses. The others must be zero. */
#define XRMA_USES_ADDR		BIT(0)
#define XRMA_USES_LENGTH	BIT(1)
#define XRMA_USES_KEY		BIT(2)
#define XRMA_USES_VALUE		BIT(3)
#define XRMA_USES_COMPARE	BIT(4)
#define XRMA_USES_BUFFER	(XRMA_USES_ADDR | XRMA_USES_LENGTH)
#define XRMA_USES_TRANSFER	(XRMA_USES_BUFFER | XRMA_USES_KEY)
#define XRMA_USES_ATOMIC	(XRMA_USES_LENGTH | XRMA_USES_KEY | XRMA_USES_VALUE)

static const struct xrma_opcode_rule {
	u8 uses;
	u8 flags;
	u8 stage;
	bool write;
} xrma_rules[] = {
	[XRMA_OP_PUT] = {
		XRMA_USES_TRANSFER, XRMA_F_SCATTER | XRMA_F_NOTIFY, XRMA_STAGE_MOVE, true,
	},
	[XRMA_OP_GET] = { XRMA_USES_TRANSFER, XRMA_F_SCATTER | XRMA_F_NOTIFY, XRMA_STAGE_MOVE },
	[XRMA_OP_FETCH_ADD] = { XRMA_USES_ATOMIC, 0, XRMA_STAGE_MOVE, true },
	[XRMA_OP_SWAP] = { XRMA_USES_ATOMIC, 0, XRMA_STAGE_MOVE, true },
	[XRMA_OP_COMPARE_SWAP] = { XRMA_USES_ATOMIC | XRMA_USES_COMPARE, 0, XRMA_STAGE_MOVE, true },
	[XRMA_OP_SEND] = { XRMA_USES_BUFFER, 0, XRMA_STAGE_SEND, true },
	[XRMA_OP_RECV] = { XRMA_USES_BUFFER, 0, XRMA_STAGE_MATCH },
	[XRMA_OP_NOTIFY] = { XRMA_USES_VALUE, 0, XRMA_STAGE_NOTIFY },
	[XRMA_OP_WAIT_NOTIFY] = { 0, 0, XRMA_STAGE_MATCH },
	[XRMA_OP_FLUSH] = { 0, XRMA_F_NOTIFY, XRMA_STAGE_BARRIER },
	[XRMA_OP_PREFETCH_PUT] = { XRMA_USES_TRANSFER, XRMA_F_SCATTER, XRMA_STAGE_MOVE, true },
	[XRMA_OP_PREFETCH_GET] = { XRMA_USES_TRANSFER, XRMA_F_SCATTER, XRMA_STAGE_MOVE },
};

static int xrma_decode_buffer(u64 addr, u64 length)
{
	if (addr + length < addr || length > S64_MAX)
		return -EOVERFLOW;
	return length && addr + length > TASK_SIZE ? -EFAULT : 0;
}

static int xrma_decode_part(struct xrma_op *op, struct xrma_part *part, u64 addr, u64 length,
			    u64 offset, const struct xrma_key *key)
{
	bool plain = op->ep->options.flags & XRMA_OPT_PLAIN;
	int err;

	err = xrma_key_parse(key, &part->name);
	if (err)
		return err;
	if (key->kind != (plain ? XRMA_KEY_VERBS : XRMA_KEY_SECRET))
		return -EXDEV;
	if (offset + length < offset || check_add_overflow(op->result, length, &op->result))
		return -EOVERFLOW;
	err = xrma_decode_buffer(addr, length);
	if (err)
		return err;
	/* The owner checks each piece too, but by then earlier ones have moved. */
	if (offset + length > le64_to_cpu(key->length))
		return -ERANGE;
	if (xrma_op_rights(op) & ~le16_to_cpu(key->flags))
		return -EACCES;
	if (!plain && smp_load_acquire(&op->ep->connected) &&	/* see xrma_ep_up() */
	    memcmp(key->host, op->ep->peer_host, sizeof(key->host)))
		return -EXDEV;

	if (plain)
		part->rkey = le32_to_cpu(key->skew);
	part->addr = addr;
	part->length = length;
	part->offset = offset;
	return 0;
}

static int xrma_decode_scatter(struct xrma_op *op, const struct xrma_sqe *sqe)
{
	const struct xrma_extent __user *extents = u64_to_user_ptr(sqe->addr);
	struct xrma_extent extent;
	int err;
	u64 i;

	if (sqe->length > XRMA_MAX_PARTS)
		return -E2BIG;
	err = xrma_op_reserve(op, sqe->length * sizeof(struct xrma_part));
	if (err)
		return err;
	op->part = op->buf;
	op->end = op->part + sqe->length;
	for (i = 0; i < sqe->length && !err; i++) {
		if (copy_from_user(&extent, extents + i, sizeof(extent)))
			return -EFAULT;
		if (extent.reserved)
			return -EINVAL;
		err = xrma_decode_part(op, op->part + i, extent.addr, extent.length, extent.offset,
				       &extent.key);
	}
	return err;
}

/* The longer that transfers have followed one another in a region, the further to look. */
static void xrma_decode_stream(struct xrma_op *op, u64 region_length)
{
	struct xrma_stream *stream = &op->ep->stream;
	u64 end = op->only.offset + op->only.length, run = 0;

	if (READ_ONCE(stream->end) == op->only.offset &&
	    READ_ONCE(stream->id) == (u32)op->only.name.id)
		run = min_t(u64, READ_ONCE(stream->run) + op->only.length, XRMA_AHEAD_MOST);
	WRITE_ONCE(stream->end, end);
	WRITE_ONCE(stream->id, op->only.name.id);
	WRITE_ONCE(stream->run, run);
	if (run >= XRMA_AHEAD_AFTER && run > op->only.length)
		op->horizon = end + min(run, region_length - end);
}

static bool xrma_decode_is_clean(const struct xrma_sqe *sqe, const struct xrma_opcode_rule *rule)
{
	u8 uses = rule->uses;

	if (sqe->flags & XRMA_F_NOTIFY)
		uses |= XRMA_USES_VALUE;
	if (sqe->flags & XRMA_F_SCATTER)
		uses &= ~XRMA_USES_KEY;
	return !sqe->reserved && !(sqe->flags & ~(rule->flags | XRMA_F_ZCOPY)) &&
	       sqe->memory <= XRMA_MEMORY_DMABUF &&
	       (uses & XRMA_USES_ADDR || (!sqe->addr && !sqe->memory)) &&
	       (uses & XRMA_USES_LENGTH || !sqe->length) &&
	       (uses & XRMA_USES_VALUE || !sqe->value) &&
	       (uses & XRMA_USES_COMPARE || !sqe->compare) &&
	       (uses & XRMA_USES_KEY ||
		(!sqe->offset && !memchr_inv(&sqe->key, 0, sizeof(sqe->key))));
}

/* Fills @op in from a private copy of a submission. */
int xrma_op_decode(struct xrma_op *op, const struct xrma_sqe *sqe)
{
	struct xrma_ctx *ctx = op->queue->ctx;
	const struct xrma_opcode_rule *rule;
	u32 options = 0;
	int err;

	if (!sqe->opcode || sqe->opcode >= ARRAY_SIZE(xrma_rules))
		return -EINVAL;
	rule = &xrma_rules[array_index_nospec(sqe->opcode, ARRAY_SIZE(xrma_rules))];
	if (!xrma_decode_is_clean(sqe, rule))
		return -EINVAL;
	if (sqe->memory == XRMA_MEMORY_DMABUF)
		return -EOPNOTSUPP;

	if (sqe->ep || rule->stage != XRMA_STAGE_MATCH) {
		struct xrma_ep *ep = xrma_ep_find(ctx, sqe->ep);

		if (!ep)
			return -EBADF;
		xrma_ep_bind(ep, op);
		options = ep->options.flags;
	}
	op->opcode = sqe->opcode;
	op->write = rule->write;
	op->device = sqe->memory == XRMA_MEMORY_DEVICE;
	op->zcopy = sqe->flags & XRMA_F_ZCOPY || xrma_ctx_zcopy(ctx, options);
	op->value = sqe->value;
	op->compare = sqe->compare;
	op->stages = BIT(rule->stage) | (sqe->flags & XRMA_F_NOTIFY ? BIT(XRMA_STAGE_NOTIFY) : 0);
	op->part = &op->only;
	op->end = op->part + 1;

	if (options & XRMA_OPT_PLAIN) {
		if (op->stages & BIT(XRMA_STAGE_NOTIFY) || xrma_op_is_atomic(op) ||
		    op->opcode == XRMA_OP_WAIT_NOTIFY)
			return -EOPNOTSUPP;
	} else if (op->opcode == XRMA_OP_FLUSH) {
		op->stages |= BIT(XRMA_STAGE_FENCE);
	}

	if (xrma_op_is_atomic(op)) {
		if (sqe->length != 4 && sqe->length != 8)
			return -EINVAL;
		op->cpu_atomics = le16_to_cpu(sqe->key.flags) & XRMA_EXPORT_CPU_ATOMICS;
	}
	if (sqe->flags & XRMA_F_SCATTER)
		return xrma_decode_scatter(op, sqe);
	if (rule->uses & XRMA_USES_KEY) {
		err = xrma_decode_part(op, op->part, sqe->addr, sqe->length, sqe->offset,
				       &sqe->key);
		if (!err && op->opcode <= XRMA_OP_GET)
			xrma_decode_stream(op, le64_to_cpu(sqe->key.length));
		return err;
	}
	op->only.addr = sqe->addr;
	op->only.length = sqe->length;
	op->result = sqe->length;
	return xrma_decode_buffer(sqe->addr, sqe->length);
}
