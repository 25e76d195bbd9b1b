// SPDX-License-Identifier: GPL-2.0
/* Submissions: all that can be refused is refused here, before a byte moves. */
#include <linux/nospec.h>
#include <linux/overflow.h>
#include <linux/uaccess.h>

#include "core/decode.h"
#include "core/dmabuf.h"
#include "core/endpoint.h"

/* These name the fields of a submission that an opcode uses. The others must be zero. */
#define XRMA_USES_ADDR		BIT(0)
#define XRMA_USES_LENGTH	BIT(1)
#define XRMA_USES_KEY		BIT(2)
#define XRMA_USES_VALUE		BIT(3)
#define XRMA_USES_COMPARE	BIT(4)
#define XRMA_USES_OFFSET	BIT(5)
#define XRMA_USES_REGION	(XRMA_USES_KEY | XRMA_USES_OFFSET)
#define XRMA_USES_BUFFER	(XRMA_USES_ADDR | XRMA_USES_LENGTH)
#define XRMA_USES_TRANSFER	(XRMA_USES_BUFFER | XRMA_USES_REGION)
#define XRMA_USES_ATOMIC	(XRMA_USES_LENGTH | XRMA_USES_REGION | XRMA_USES_VALUE)

/**
 * struct xrma_opcode_rule - what an opcode takes, and how it begins
 * @uses: the XRMA_USES_* fields that may be set
 * @flags: the XRMA_F_* flags that it takes, besides XRMA_F_ZCOPY
 * @stage: its first stage
 * @write: its bytes go to the peer
 */
struct xrma_opcode_rule {
	u8 uses;
	u16 flags;
	u8 stage;
	bool write;
};

static const struct xrma_opcode_rule xrma_rules[] = {
	[XRMA_OP_PUT] = {
		.uses = XRMA_USES_TRANSFER,
		.flags = XRMA_F_SCATTER | XRMA_F_NOTIFY | XRMA_F_FENCE,
		.stage = XRMA_STAGE_TRANSFER,
		.write = true,
	},
	[XRMA_OP_GET] = {
		.uses = XRMA_USES_TRANSFER,
		.flags = XRMA_F_SCATTER | XRMA_F_NOTIFY | XRMA_F_FENCE,
		.stage = XRMA_STAGE_TRANSFER,
	},
	[XRMA_OP_FETCH_ADD] = {
		.uses = XRMA_USES_ATOMIC,
		.flags = XRMA_F_FENCE,
		.stage = XRMA_STAGE_TRANSFER,
		.write = true,
	},
	[XRMA_OP_SWAP] = {
		.uses = XRMA_USES_ATOMIC,
		.flags = XRMA_F_FENCE,
		.stage = XRMA_STAGE_TRANSFER,
		.write = true,
	},
	[XRMA_OP_COMPARE_SWAP] = {
		.uses = XRMA_USES_ATOMIC | XRMA_USES_COMPARE,
		.flags = XRMA_F_FENCE,
		.stage = XRMA_STAGE_TRANSFER,
		.write = true,
	},
	[XRMA_OP_SEND] = {
		.uses = XRMA_USES_BUFFER,
		.flags = XRMA_F_NO_STALL | XRMA_F_INTERRUPTIBLE | XRMA_F_SCATTER | XRMA_F_TAGGED |
			 XRMA_F_DATA | XRMA_F_NO_ACK | XRMA_F_MATCHED | XRMA_F_FENCE | XRMA_F_ACK,
		.stage = XRMA_STAGE_SEND,
		.write = true,
	},
	[XRMA_OP_RECV] = {
		.uses = XRMA_USES_BUFFER,
		.flags = XRMA_F_DISCARD | XRMA_F_SCATTER | XRMA_F_TAGGED | XRMA_F_TRUNCATE |
			 XRMA_F_PEEK | XRMA_F_CLAIM,
		.stage = XRMA_STAGE_MATCH,
	},
	[XRMA_OP_NOTIFY] = {
		.uses = XRMA_USES_VALUE,
		.flags = XRMA_F_NO_STALL | XRMA_F_FENCE,
		.stage = XRMA_STAGE_NOTIFY,
	},
	[XRMA_OP_WAIT_NOTIFY] = {
		.stage = XRMA_STAGE_MATCH,
	},
	[XRMA_OP_FLUSH] = {
		.flags = XRMA_F_NOTIFY,
		.stage = XRMA_STAGE_BARRIER,
	},
	[XRMA_OP_PREFETCH_PUT] = {
		.uses = XRMA_USES_TRANSFER,
		.flags = XRMA_F_SCATTER,
		.stage = XRMA_STAGE_TRANSFER,
		.write = true,
	},
	[XRMA_OP_PREFETCH_GET] = {
		.uses = XRMA_USES_TRANSFER,
		.flags = XRMA_F_SCATTER,
		.stage = XRMA_STAGE_TRANSFER,
	},
};

/* A range in a dma-buf is checked when that is imported. */
static int xrma_decode_buffer(const struct xrma_op *op, u64 addr, u64 length)
{
	if (op->in_dmabuf)
		return 0;
	if (addr + length < addr || length > S64_MAX)
		return -EOVERFLOW;
	if (length && addr + length > TASK_SIZE)
		return -EFAULT;
	return 0;
}

/* Checks an extent whose addresses and length are set, and gives it the region of @key. */
static int xrma_decode_extent(struct xrma_op *op, struct xrma_op_extent *extent,
			      const struct xrma_key *key)
{
	u64 end = extent->offset + extent->length;
	struct xrma_ep *ep = op->ep;
	int err;

	err = xrma_key_parse(key, &extent->name);
	if (err)
		return err;
	if (key->kind == XRMA_KEY_SHORT && !ep->transport->foreign_peer)
		op->short_key = true;
	else if (key->kind != ep->transport->key_kind)
		return -EXDEV;
	if (end < extent->offset || check_add_overflow(op->result, extent->length, &op->result))
		return -EOVERFLOW;
	err = xrma_decode_buffer(op, extent->addr, extent->length);
	if (err)
		return err;

	/* The owner checks each piece too, but by then earlier ones have moved. */
	if (end > le64_to_cpu(key->length))
		return -ERANGE;
	if (xrma_op_rights(op) & ~le16_to_cpu(key->flags))
		return -EACCES;
	if (key->kind == XRMA_KEY_VERBS)
		extent->rkey = le32_to_cpu(key->skew);
	else if (key->kind == XRMA_KEY_SECRET && xrma_ep_connected(ep) &&
		 memcmp(key->host, ep->peer_host, sizeof(key->host)))
		return -EXDEV;
	return 0;
}

static int xrma_decode_user_extent(struct xrma_op *op, struct xrma_op_extent *extent,
				   const struct xrma_extent __user *user)
{
	struct xrma_extent from;

	if (copy_from_user(&from, user, sizeof(from)))
		return -EFAULT;
	if (from.reserved)
		return -EINVAL;
	extent->addr = from.addr;
	extent->length = from.length;
	extent->offset = from.offset;
	return xrma_decode_extent(op, extent, &from.key);
}

static int xrma_decode_scatter(struct xrma_op *op, const struct xrma_sqe *sqe)
{
	const struct xrma_extent __user *extents = u64_to_user_ptr(sqe->addr);
	int err;
	u64 i;

	if (sqe->length > XRMA_MAX_EXTENTS)
		return -E2BIG;
	err = xrma_op_reserve(op, sqe->length * sizeof(struct xrma_op_extent));
	if (err)
		return err;
	op->extent = op->buf;
	op->end = op->extent + sqe->length;
	for (i = 0; i < sqe->length; i++) {
		err = xrma_decode_user_extent(op, op->extent + i, extents + i);
		if (err) {
			xrma_op_fail_extent(op, op->extent + i, err);
			return err;
		}
	}
	return 0;
}

/* Reads the parts of a message's buffer. The empty ones are left out, unless all are. */
static int xrma_decode_parts(struct xrma_op *op, const struct xrma_sqe *sqe)
{
	struct xrma_iovec *parts = op->parts;
	u64 nr = 1, i;
	int err;

	parts[0] = (struct xrma_iovec) { sqe->addr, sqe->length };
	if (sqe->flags & XRMA_F_SCATTER) {
		nr = sqe->length;
		if (nr > XRMA_MAX_IOVECS)
			return -E2BIG;
		if (copy_from_user(parts, u64_to_user_ptr(sqe->addr), nr * sizeof(*parts)))
			return -EFAULT;
	}
	for (i = 0; i < nr; i++) {
		err = xrma_decode_buffer(op, parts[i].addr, parts[i].length);
		if (err)
			return err;
		op->result += parts[i].length;
		if (parts[i].length)
			parts[op->nr_parts++] = parts[i];
	}
	if (!op->nr_parts)
		parts[op->nr_parts++] = (struct xrma_iovec) {};
	op->only.length = op->result;
	op->receive.room = op->result;
	return 0;
}

/* Returns the XRMA_USES_* fields that may be set, with the submission's flags. */
static u8 xrma_decode_uses(const struct xrma_sqe *sqe, const struct xrma_opcode_rule *rule)
{
	u8 uses = rule->uses;
	u32 flags = sqe->flags;

	if (flags & (XRMA_F_NOTIFY | XRMA_F_DATA | XRMA_F_CLAIM))
		uses |= XRMA_USES_VALUE;
	if (flags & XRMA_F_SCATTER)
		uses &= ~XRMA_USES_REGION;
	if (flags & (XRMA_F_DISCARD | XRMA_F_PEEK))
		uses &= ~XRMA_USES_BUFFER;
	/* The receive of a claimed message names the claim in place of a tag. */
	if (flags & XRMA_F_TAGGED && (flags & XRMA_F_PEEK || !(flags & XRMA_F_CLAIM)))
		uses |= XRMA_USES_OFFSET | (sqe->opcode == XRMA_OP_RECV ? XRMA_USES_COMPARE : 0);
	return uses;
}

/* Returns whether the flags of a send or a receive go together. */
static bool xrma_decode_flags_agree(u32 flags)
{
	const u32 all_ways = XRMA_F_PEEK | XRMA_F_CLAIM | XRMA_F_DISCARD;

	if (flags & XRMA_F_ACK && flags & XRMA_F_NO_ACK)
		return false;
	if (flags & (XRMA_F_PEEK | XRMA_F_CLAIM) && !(flags & XRMA_F_TAGGED))
		return false;
	return (flags & all_ways) != all_ways;
}

/* Only a receive can do without an endpoint, and not one that is about a certain message. */
static bool xrma_decode_needs_ep(const struct xrma_sqe *sqe, const struct xrma_opcode_rule *rule)
{
	if (rule->stage != XRMA_STAGE_MATCH)
		return true;
	if (sqe->flags & XRMA_F_TAGGED)
		return (sqe->flags & (XRMA_F_PEEK | XRMA_F_CLAIM)) == XRMA_F_CLAIM;
	return sqe->flags & XRMA_F_DISCARD;
}

static void xrma_decode_receive(struct xrma_op *op, const struct xrma_sqe *sqe)
{
	op->receive.shared = !sqe->ep;
	op->receive.strict_zcopy = op->strict_zcopy;
	op->receive.key.ignore = sqe->compare;
	op->receive.key.tag = sqe->offset & ~sqe->compare;
	if ((sqe->flags & (XRMA_F_PEEK | XRMA_F_CLAIM)) == XRMA_F_CLAIM)
		op->receive.key.tag = sqe->value;
}

/* Returns whether every field and flag that the opcode does not use is zero. */
static bool xrma_decode_is_clean(const struct xrma_sqe *sqe, const struct xrma_opcode_rule *rule)
{
	u8 uses = xrma_decode_uses(sqe, rule);

	return !sqe->reserved && !(sqe->flags & ~(rule->flags | XRMA_F_ZCOPY)) &&
	       xrma_decode_flags_agree(sqe->flags) && sqe->memory <= XRMA_MEMORY_DMABUF &&
	       (uses & XRMA_USES_ADDR || (!sqe->addr && !sqe->memory)) &&
	       (uses & XRMA_USES_LENGTH || !sqe->length) &&
	       (uses & XRMA_USES_VALUE || !sqe->value) &&
	       (uses & XRMA_USES_COMPARE || !sqe->compare) &&
	       (uses & XRMA_USES_OFFSET || !sqe->offset) &&
	       (uses & XRMA_USES_KEY || !memchr_inv(&sqe->key, 0, sizeof(sqe->key)));
}

/* Chooses the stages that the operation begins with. A stage can add later ones. */
static int xrma_decode_stages(struct xrma_op *op, const struct xrma_sqe *sqe,
			      const struct xrma_opcode_rule *rule)
{
	op->stages = BIT(rule->stage);
	if (sqe->flags & XRMA_F_NOTIFY)
		op->stages |= BIT(XRMA_STAGE_NOTIFY);
	if (sqe->flags & XRMA_F_FENCE)
		op->stages |= BIT(XRMA_STAGE_BARRIER);
	if (!op->ep)
		return 0;

	if (sqe->flags & XRMA_F_TAGGED && xrma_ep_connected(op->ep) && !op->ep->takes_tags)
		return -EOPNOTSUPP;
	if (op->ep->transport->foreign_peer) {
		if (op->stages & BIT(XRMA_STAGE_NOTIFY) || xrma_op_is_atomic(op) ||
		    op->opcode == XRMA_OP_WAIT_NOTIFY)
			return -EOPNOTSUPP;
	} else if (op->opcode == XRMA_OP_FLUSH) {
		op->stages |= BIT(XRMA_STAGE_FENCE);
	} else if (sqe->flags & XRMA_F_FENCE) {
		op->stages |= BIT(XRMA_STAGE_SETTLE);
	}
	return 0;
}

static int xrma_decode_extents(struct xrma_op *op, const struct xrma_sqe *sqe,
			       const struct xrma_opcode_rule *rule)
{
	if (!(rule->uses & XRMA_USES_KEY))
		return xrma_decode_parts(op, sqe);
	if (sqe->flags & XRMA_F_SCATTER)
		return xrma_decode_scatter(op, sqe);
	if (xrma_op_is_atomic(op) && sqe->length != 4 && sqe->length != 8)
		return -EINVAL;

	op->extent = &op->only;
	op->end = op->extent + 1;
	op->only.addr = sqe->addr;
	op->only.length = sqe->length;
	op->only.offset = sqe->offset;
	op->key_flags = le16_to_cpu(sqe->key.flags);
	op->key_length = le64_to_cpu(sqe->key.length);
	return xrma_decode_extent(op, &op->only, &sqe->key);
}

/* Fills in @op from a private copy of a submission. */
int xrma_decode(struct xrma_op *op, const struct xrma_sqe *sqe)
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

	if (sqe->ep || xrma_decode_needs_ep(sqe, rule)) {
		struct xrma_ep *ep = xrma_ep_find(ctx, sqe->ep);

		if (!ep)
			return -EBADF;
		xrma_ep_bind(ep, op);
		options = ep->options.flags;
	}
	op->opcode = sqe->opcode;
	op->write = rule->write;
	op->device_memory = sqe->memory != XRMA_MEMORY_HOST;
	op->in_dmabuf = sqe->memory == XRMA_MEMORY_DMABUF;
	op->strict_zcopy = sqe->flags & XRMA_F_ZCOPY || xrma_ctx_zcopy(ctx, options);
	op->flags = sqe->flags;
	op->value = sqe->value;
	op->compare = sqe->compare;
	op->tag = sqe->offset;
	if (xrma_op_is_receive(op))
		xrma_decode_receive(op, sqe);

	err = xrma_decode_stages(op, sqe, rule);
	if (err)
		return err;
	err = xrma_decode_extents(op, sqe, rule);
	if (err || likely(!op->in_dmabuf))
		return err;
	return xrma_op_import_dmabufs(op);
}
