// SPDX-License-Identifier: GPL-2.0
/* Endpoints between processes of one host: one copy, by the initiator's CPU. */
#include <crypto/algapi.h>

#include "listener.h"
#include "message.h"
#include "mm/cache.h"
#include "mm/copy.h"
#include "rdma/rdma.h"

static int xrma_local_copy(struct xrma_op *op, const struct xrma_target *target)
{
	const struct xrma_part *part = op->part;
	struct iov_iter iter;
	int err;

	if (op->device)
		return -EOPNOTSUPP;
	if (part->length > PAGE_SIZE || !xrma_pages_ordinary(part->addr, part->length)) {
		err = xrma_pages_check(current->mm, part->addr, part->length, !op->write);
		if (err && err != -XRMA_EUNPINNABLE)
			return err;
	}
	iov_iter_ubuf(&iter, op->write ? ITER_SOURCE : ITER_DEST, u64_to_user_ptr(part->addr),
		      part->length);
	err = xrma_copy(target, &iter, op->write);
	xrma_count_add(local_bytes, part->length - iov_iter_count(&iter));
	return err;
}

static int xrma_local_access(struct xrma_op *op, struct xrma_region *region)
{
	struct xrma_atomic atomic = { op->opcode, op->part->length, op->value, op->compare };
	struct xrma_target target = {
		.region = region,
		.offset = op->part->offset,
		.stop = &op->error,
		.cached = true,
	};

	if (xrma_op_is_atomic(op))
		return xrma_copy_atomic(&target, &atomic, &op->result);
	if (xrma_op_is_prefetch(op))
		return xrma_copy_prefetch(&target, op->part->length, op->write);
	return xrma_local_copy(op, &target);
}

static int xrma_local_move(struct xrma_op *op, struct xrma_runner *runner)
{
	struct xrma_region *region;
	int err = 0;

	if (!runner->may_fault)
		return -EWOULDBLOCK;
	xrma_runner_flush(runner);
	op->paths = XRMA_PATH_LOCAL;
	for (; op->part < op->end && !err; op->part++) {
		if (!op->part->length)
			continue;
		region = xrma_region_find(&op->part->name);
		if (IS_ERR(region))
			return PTR_ERR(region);
		err = region->space->id != op->ep->peer_space ? -EXDEV :
		      xrma_region_check(region, op->part->offset, op->part->length,
					xrma_op_rights(op)) ?:
		      xrma_local_access(op, region);
		xrma_region_put(region);
	}
	return err;
}

static void xrma_local_call(struct xrma_op *op)
{
	struct xrma_outcome outcome = {
		op->delivered ? 0 : READ_ONCE(op->error), op->paths, op->cause,
	};
	enum xrma_stage stage = __ffs(op->stages);
	struct xrma_ep *peer = xrma_ep_get_rcu(&op->ep->peer);
	struct xrma_letter letter;
	int err = peer ? 0 : -ECONNRESET;

	if (stage == XRMA_STAGE_TAKEN) {
		if (peer)
			xrma_message_taken(peer, op->only.name.id, &outcome);
		err = 0;
	} else if (peer && stage != XRMA_STAGE_FENCE) {
		xrma_message_letter(op, &letter);
		err = xrma_message_deliver(peer, &letter, GFP_ATOMIC);
		if (err == -ENOBUFS)
			xrma_message_credit(op->ep, 1);
		op->delivered = !err && !op->offer;
	}
	if (peer)
		xrma_ep_put(peer);
	if (err)
		cmpxchg(&op->error, 0, err);
}

static void xrma_local_update(struct xrma_ep *ep)
{
	struct xrma_ep *peer = rcu_dereference_protected(ep->peer, true);	/* ours to change */

	if (!peer)
		return;
	if (ep->incoming && READ_ONCE(ep->connected))
		xrma_ep_up(peer);
	if (READ_ONCE(ep->error)) {
		RCU_INIT_POINTER(ep->peer, NULL);
		xrma_ep_fail(peer, READ_ONCE(peer->connected) ? -ECONNRESET : -ECONNABORTED);
		xrma_ep_put(peer);
		return;
	}
	xrma_message_credit(peer, xrma_message_take_credits(ep));
}

static void xrma_local_describe(struct xrma_ep *ep, struct xrma_ep_info *info)
{
	info->flags |= XRMA_EP_CPU_ATOMICS;
}

static const struct xrma_transport xrma_local_transport = {
	.kind = XRMA_EP_LOCAL,
	.move = xrma_local_move,
	.call = xrma_local_call,
	.update = xrma_local_update,
	.describe = xrma_local_describe,
};

static void xrma_local_introduce(struct xrma_ep *ep, struct xrma_ep *peer)
{
	ep->transport = &xrma_local_transport;
	ep->credits = peer->options.recv_depth;
	ep->peer_space = peer->ctx->space->id;
	memcpy(ep->peer_host, xrma_host, sizeof(xrma_host));
	rcu_assign_pointer(ep->peer, xrma_ep_get(peer));
}

/* Nobody else knows of @ep yet. */
int xrma_local_connect(struct xrma_ep *ep, struct xrma_listener *listener)
{
	const struct xrma_options *theirs = &listener->options;
	struct xrma_ep *peer;
	int err;

	if (xrma_options_have_secret(theirs) &&
	    crypto_memneq(theirs->secret, ep->options.secret, sizeof(theirs->secret)))
		return -EKEYREJECTED;
	peer = xrma_listener_new_ep(listener);
	if (IS_ERR(peer))
		return PTR_ERR(peer);
	xrma_local_introduce(ep, peer);
	xrma_local_introduce(peer, ep);

	err = xrma_listener_admit(peer);
	if (!err && !(theirs->flags & XRMA_OPT_ASK))
		xrma_ep_up(ep);
	xrma_ep_put(peer);
	return err;
}
