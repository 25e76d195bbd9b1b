/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LINK_OP_H
#define XRMA_LINK_OP_H

#include "core/op.h"
#include "rdma/control/channel.h"
#include "rdma/control/railset.h"

/**
 * struct xrma_refusal - why a range of a region cannot be moved with zero copies
 * @region: the region's id
 * @start: the first byte of the range
 * @end: the byte after its last
 * @error: what an access to the range fails with, or 0 if it can be emulated
 * @cause: the &enum xrma_cause that makes it need emulation
 */
struct xrma_refusal {
	u64 region;
	u64 start;
	u64 end;
	int error;
	u8 cause;
};

/**
 * struct xrma_link_op - the private area of an operation on a link, which its driver owns
 * @set: the rails that it has taken, which the operation holds; NULL if its endpoint has none
 * @rail: the endpoint, or the rail of it that the current piece takes
 * @call: carries the operation's message, fence or report
 * @leases: the leases that are to go with its long message, under the lock of the link's leases
 * @refusal: what the owner, or this side, has last refused
 * @resolve_ahead_to: for a sequential transfer, the offset up to which leases are asked for early
 * @expected: what a compare-and-swap loop last found in its 64-bit word
 * @shift: the position of a 32-bit atomic within that word, in bits
 * @rails: has a bit for each rail that it is striped over; 0 until it has begun
 * @unfenced: has a bit for each rail on which a round trip must follow its writes
 * @has_resolved: it has sent a resolve, so a failure of that is its own
 * @just_pinned: it has pinned the buffer of its next piece
 * @has_copy: it is an inline put, and the operation's buffer has a copy of its bytes
 */
struct xrma_link_op {
	struct xrma_railset *set;
	struct xrma_ep *rail;
	struct xrma_call call;
	struct list_head leases;
	struct xrma_refusal refusal;
	u64 resolve_ahead_to;
	u64 expected;
	u8 shift;
	u8 rails;
	u8 unfenced;
	bool has_resolved;
	bool just_pinned;
	bool has_copy;
};

static_assert(sizeof(struct xrma_link_op) <= XRMA_OP_PRIV_SIZE);

static inline struct xrma_link_op *xrma_link_op(struct xrma_op *op)
{
	return (struct xrma_link_op *)op->priv;
}

static inline struct xrma_op *xrma_op_of_call(struct xrma_call *call)
{
	return container_of((void *)container_of(call, struct xrma_link_op, call), struct xrma_op,
			    priv);
}

/* Returns the XRMA_WIRE_MAY_* rights that a lease must have for @op. */
static inline u32 xrma_op_wire_rights(const struct xrma_op *op)
{
	return xrma_op_rights(op) | (xrma_op_is_atomic(op) ? XRMA_WIRE_MAY_ATOMIC : 0);
}

/* Returns how long the owner may take over a slow call for @op. */
static inline u32 xrma_op_timeout_ms(const struct xrma_op *op)
{
	u32 most = xrma_setting(resolve_timeout_ms);

	if (!op->deadline || xrma_op_is_receive(op))
		return most;
	return min(most, jiffies_to_msecs(max_t(long, op->deadline - jiffies, 1)));
}

#endif /* XRMA_LINK_OP_H */
