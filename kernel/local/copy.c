// SPDX-License-Identifier: GPL-2.0
/* Transfers between two processes of one host: one copy, by the initiator's CPU. */
#include <linux/slab.h>

#include "base/compat.h"
#include "core/batch.h"
#include "core/buffer.h"
#include "local/copy.h"
#include "mm/cache.h"
#include "mm/copy.h"
#include "mm/pagein.h"
#include "mm/pages.h"

/**
 * struct xrma_fault_in - brings in a region's pages for an operation that must not wait for them
 * @pagein: runs on a worker of the region's user, so that its faults hold up nobody else
 * @ep: the endpoint where the operation is parked, with a reference
 */
struct xrma_fault_in {
	struct xrma_pagein pagein;
	struct xrma_ep *ep;
};

/**
 * struct xrma_local_op - the private area of an operation on a local endpoint
 * @fault_in: what it last waited for. That may have been freed, so this is only compared.
 */
struct xrma_local_op {
	const struct xrma_fault_in *fault_in;
};

static_assert(sizeof(struct xrma_local_op) <= XRMA_OP_PRIV_SIZE);

static struct xrma_local_op *xrma_local_op(struct xrma_op *op)
{
	return (struct xrma_local_op *)op->priv;
}

static void xrma_fault_in_free(struct xrma_fault_in *fault_in)
{
	xrma_ep_put(fault_in->ep);
	kfree(fault_in);
}

static void xrma_fault_in_done(struct xrma_pagein *pagein, int err)
{
	struct xrma_fault_in *fault_in = container_of(pagein, struct xrma_fault_in, pagein);
	struct xrma_ep *ep = fault_in->ep;
	struct xrma_op *op;

	/* The operation is not on the list if it has been cancelled meanwhile. */
	spin_lock(&ep->lock);
	list_for_each_entry(op, &xrma_local_ep(ep)->faulting, wait) {
		if (xrma_local_op(op)->fault_in == fault_in) {
			xrma_op_fail_extent(op, op->extent, err);
			xrma_op_resume(xrma_op_unpark(op));
			break;
		}
	}
	spin_unlock(&ep->lock);
	xrma_fault_in_free(fault_in);
}

/* Parks @op until its next pages of @region are present. */
static enum xrma_step xrma_fault_in_start(struct xrma_op *op, struct xrma_region *region)
{
	u64 length = min_t(u64, op->extent->length - op->moved, XRMA_BLOCK_SIZE);
	struct xrma_fault_in *fault_in;
	struct xrma_ep *ep = op->ep;
	enum xrma_step step;
	int err;

	fault_in = kmalloc(sizeof(*fault_in), GFP_KERNEL_ACCOUNT);
	if (!fault_in)
		return xrma_op_end_stage(op, -ENOMEM);
	err = xrma_pagein_init(&fault_in->pagein, region, op->extent->offset + op->moved, length,
			       op->write);
	if (err) {
		kfree(fault_in);
		return xrma_op_end_stage(op, err);
	}
	fault_in->ep = xrma_ep_get(ep);
	xrma_local_op(op)->fault_in = fault_in;
	if (xrma_op_is_prefetch(op))
		op->moved += length;

	spin_lock(&ep->lock);
	step = xrma_op_park_for(op, XRMA_WAITS_FAULT, &xrma_local_ep(ep)->faulting, &ep->lock);
	spin_unlock(&ep->lock);
	if (step == XRMA_STEP_PARKED) {
		xrma_pagein_queue(&fault_in->pagein, xrma_fault_in_done);
	} else {
		xrma_pagein_abandon(&fault_in->pagein);
		xrma_fault_in_free(fault_in);
	}
	return step;
}

static int xrma_local_copy(struct xrma_op *op, const struct xrma_target *target)
{
	u64 addr = op->extent->addr + op->moved, length = op->extent->length - op->moved;
	struct iov_iter iter;
	int err;

	if (op->device_memory)
		return xrma_op_refuse_cpu(op, XRMA_CAUSE_LOCAL);
	err = xrma_op_check_part(op, addr, length);
	if (err)
		return err;
	iov_iter_ubuf(&iter, op->write ? ITER_SOURCE : ITER_DEST, u64_to_user_ptr(addr), length);
	err = xrma_copy(target, &iter, op->write);
	op->moved += length - iov_iter_count(&iter);
	xrma_count_add(local_bytes, length - iov_iter_count(&iter));
	return err;
}

/* Does the rest of the current extent. With @nofault, -EAGAIN says that a page is absent. */
static int xrma_local_access(struct xrma_op *op, struct xrma_region *region, bool nofault)
{
	struct xrma_atomic atomic = { op->opcode, op->extent->length, op->value, op->compare };
	struct xrma_target target = {
		.region = region,
		.offset = op->extent->offset + op->moved,
		.stop = &op->error,
		.cached = true,
		.nofault = nofault,
	};
	int err;

	if (region->space->id != op->ep->peer_space)
		return -EXDEV;
	err = xrma_region_check(region, op->extent->offset, op->extent->length, xrma_op_rights(op));
	if (err)
		return err;
	if (region->dmabuf)
		return xrma_op_refuse_cpu(op, XRMA_CAUSE_LOCAL);

	if (xrma_op_is_atomic(op))
		return xrma_copy_atomic(&target, &atomic, &op->result);
	if (!xrma_op_is_prefetch(op))
		return xrma_local_copy(op, &target);
	if (nofault)
		return -EAGAIN;
	return xrma_copy_prefetch(&target, op->extent->length, op->write);
}

static enum xrma_step xrma_local_extent(struct xrma_op *op, bool nofault)
{
	struct xrma_region *region;
	enum xrma_step step;
	int err;

	region = xrma_region_find_for(&op->extent->name, xrma_local_ep(op->ep)->admitted_to);
	if (IS_ERR(region))
		return xrma_op_end_at_extent(op, PTR_ERR(region));
	err = xrma_local_access(op, region, nofault);
	if (err == -EAGAIN && nofault)
		step = xrma_fault_in_start(op, region);
	else if (xrma_op_wait_for_buffer(op, err))
		step = XRMA_STEP_PARKED;
	else
		step = xrma_op_end_at_extent(op, err);
	xrma_region_put(region);
	return step;
}

enum xrma_step xrma_local_transfer(struct xrma_op *op, struct xrma_batch *batch)
{
	/* A receiver has not chosen whose memory it waits for, so it stays open to a cancel. */
	bool nofault = batch->in_worker || xrma_op_is_receive(op);

	if (!batch->may_fault)
		return XRMA_STEP_NEEDS_FAULT;
	xrma_batch_flush(batch);
	op->paths = XRMA_PATH_LOCAL;
	for (; op->extent < op->end; op->extent++, op->moved = 0) {
		if (op->moved == op->extent->length)
			continue;
		if (!xrma_batch_may_spend(batch, op->extent->length - op->moved))
			return XRMA_STEP_NEEDS_FAULT;
		if (xrma_local_extent(op, nofault) == XRMA_STEP_PARKED)
			return XRMA_STEP_PARKED;
		if (READ_ONCE(op->error))
			break;
	}
	return XRMA_STEP_DONE;
}
