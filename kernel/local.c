// SPDX-License-Identifier: GPL-2.0
/* Endpoints between processes of one host: one copy, by the initiator's CPU. */
#include <crypto/algapi.h>

#include "listener.h"
#include "message.h"
#include "mm/cache.h"
#include "mm/copy.h"
#include "mm/pages.h"
#include "rdma/rdma.h"

/* Brings a region's pages in, as a job of its own user, for an operation that cannot wait */
struct xrma_fetch {
	struct xrma_job job;
	struct xrma_ep *ep;
	struct xrma_region *region;
	u64 offset;
	u64 length;
	bool write;
};

static void xrma_fetch_free(struct xrma_fetch *fetch)
{
	xrma_user_uncharge(fetch->region->user, requests, 1);
	xrma_region_put(fetch->region);
	xrma_ep_put(fetch->ep);
	kfree(fetch);
}

static void xrma_fetch_run(struct xrma_job *job, bool alive)
{
	struct xrma_fetch *fetch = container_of(job, struct xrma_fetch, job);
	struct xrma_ep *ep = fetch->ep;
	struct xrma_target target = { fetch->region, fetch->offset, &ep->error, .cached = true };
	int err = alive ? xrma_copy_prefetch(&target, fetch->length, fetch->write) : -EOWNERDEAD;
	struct xrma_op *op;

	spin_lock(&ep->lock);
	list_for_each_entry(op, &ep->fetching, wait) {
		if (op->fetch == fetch) {
			xrma_op_fail(op, err);
			xrma_op_resume(xrma_op_unpark(op));
			break;
		}
	}
	spin_unlock(&ep->lock);
	xrma_fetch_free(fetch);
}

static int xrma_fetch_start(struct xrma_op *op, struct xrma_region *region)
{
	struct xrma_fetch *fetch;
	struct xrma_ep *ep = op->ep;
	int ret;

	if (xrma_user_charge(region->user, requests, 1))
		return -ENOBUFS;
	fetch = kmalloc(sizeof(*fetch), GFP_KERNEL_ACCOUNT);
	if (!fetch) {
		xrma_user_uncharge(region->user, requests, 1);
		return -ENOMEM;
	}
	*fetch = (struct xrma_fetch) {
		.job = { .space = region->space, .run = xrma_fetch_run },
		.ep = xrma_ep_get(ep),
		.region = xrma_region_get(region),
		.offset = op->part->offset + op->moved,
		.length = min_t(u64, op->part->length - op->moved, XRMA_BLOCK_SIZE),
		.write = op->write,
	};
	op->fetch = fetch;
	if (xrma_op_is_prefetch(op))
		op->moved += fetch->length;

	spin_lock(&ep->lock);
	ret = xrma_op_park(op, &ep->fetching, &ep->lock);
	spin_unlock(&ep->lock);
	if (ret == XRMA_PARKED)
		xrma_job_queue(region->user, &fetch->job);
	else
		xrma_fetch_free(fetch);
	return ret;
}

static int xrma_local_copy(struct xrma_op *op, const struct xrma_target *target)
{
	u64 addr = op->part->addr + op->moved, length = op->part->length - op->moved;
	struct iov_iter iter;
	int err;

	if (op->device)
		return -EOPNOTSUPP;
	if (length > PAGE_SIZE || !xrma_pages_ordinary(addr, length)) {
		err = xrma_pages_check(current->mm, addr, length, !op->write);
		if (err && err != -XRMA_EUNPINNABLE)
			return err;
	}
	iov_iter_ubuf(&iter, op->write ? ITER_SOURCE : ITER_DEST, u64_to_user_ptr(addr), length);
	err = xrma_copy(target, &iter, op->write);
	op->moved += length - iov_iter_count(&iter);
	xrma_count_add(local_bytes, length - iov_iter_count(&iter));
	return err;
}

static int xrma_local_access(struct xrma_op *op, struct xrma_region *region, bool nofault)
{
	struct xrma_atomic atomic = { op->opcode, op->part->length, op->value, op->compare };
	struct xrma_target target = {
		.region = region,
		.offset = op->part->offset + op->moved,
		.stop = &op->error,
		.cached = true,
		.nofault = nofault,
	};

	if (xrma_op_is_atomic(op))
		return xrma_copy_atomic(&target, &atomic, &op->result);
	if (xrma_op_is_prefetch(op))
		return nofault ? -EAGAIN : xrma_copy_prefetch(&target, op->part->length, op->write);
	return xrma_local_copy(op, &target);
}

static int xrma_local_move(struct xrma_op *op, struct xrma_runner *runner)
{
	/* A receiver has not chosen whose memory it waits for, so it stays open to a cancel. */
	bool nofault = runner->is_job || xrma_op_is_receive(op);
	struct xrma_region *region;
	int err;

	if (!runner->may_fault)
		return -EWOULDBLOCK;
	xrma_runner_flush(runner);
	op->paths = XRMA_PATH_LOCAL;
	for (; op->part < op->end; op->part++, op->moved = 0) {
		if (op->moved == op->part->length)
			continue;
		region = xrma_region_find(&op->part->name);
		if (IS_ERR(region))
			return PTR_ERR(region);
		err = region->space->id != op->ep->peer_space ? -EXDEV :
		      xrma_region_check(region, op->part->offset, op->part->length,
					xrma_op_rights(op)) ?:
		      xrma_local_access(op, region, nofault);
		if (err == -EAGAIN && nofault)
			err = xrma_fetch_start(op, region);
		xrma_region_put(region);
		if (err)
			return err;
	}
	return 0;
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
	xrma_op_fail(op, err);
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
