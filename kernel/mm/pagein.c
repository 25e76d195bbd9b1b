// SPDX-License-Identifier: GPL-2.0
/*
 * Page-ins: faults that are taken by a worker of the user who owns the memory.
 *
 * A fault can block for good (userfaultfd, FUSE), so a worker waits only for the address space
 * that it has adopted. Where a window leads it to absent pages of another, it defers the fault:
 * the access fails, and the worker keeps a note of the pages. Whoever gets that failure asks
 * xrma_fault_was_deferred(), calls xrma_fault_hand_over(), and tries again when that is done.
 */
#include <linux/slab.h>

#include "mm/copy.h"
#include "mm/pagein.h"

bool xrma_fault_must_defer(const struct xrma_space *space)
{
	return space->mm != current->mm && xrma_worker_current();
}

/* Notes that the calling worker needs @addr of @region, and could use @len bytes. */
void xrma_fault_defer(const struct xrma_region *region, unsigned long addr, unsigned long len,
		      bool write)
{
	struct xrma_worker *worker = xrma_worker_current();

	if (WARN_ON_ONCE(!worker))
		return;
	worker->deferred = (struct xrma_deferred_fault) {
		.region = region->name.id,
		.offset = addr - region->start,
		.length = len,
		.write = write,
	};
}

bool xrma_fault_was_deferred(void)
{
	struct xrma_worker *worker = xrma_worker_current();

	return worker && worker->deferred.region;
}

/* On success, xrma_pagein_queue() or xrma_pagein_abandon() must follow. */
int xrma_pagein_init(struct xrma_pagein *pagein, struct xrma_region *region, u64 offset,
		     u64 length, bool write)
{
	if (xrma_user_charge(region->user, requests, 1))
		return -ENOBUFS;
	*pagein = (struct xrma_pagein) {
		.region = xrma_region_get(region),
		.offset = offset,
		.length = length,
		.write = write,
	};
	return 0;
}

/* Like xrma_pagein_init(), for the fault that the calling worker has deferred. */
static int xrma_pagein_init_deferred(struct xrma_pagein *pagein)
{
	struct xrma_worker *worker = xrma_worker_current();
	struct xrma_deferred_fault *fault;
	struct xrma_region *region;
	int err;

	if (WARN_ON_ONCE(!xrma_fault_was_deferred()))
		return -ENXIO;
	fault = &worker->deferred;
	region = xrma_region_lookup(fault->region);
	fault->region = 0;
	if (IS_ERR(region))
		return -ENXIO;
	err = xrma_pagein_init(pagein, region, fault->offset, fault->length, fault->write);
	if (!err)
		pagein->deferred = true;
	xrma_region_put(region);
	return err;
}

void xrma_pagein_abandon(struct xrma_pagein *pagein)
{
	xrma_user_uncharge(pagein->region->user, requests, 1);
	xrma_region_put(pagein->region);
}

static int xrma_pagein_fault(const struct xrma_pagein *pagein)
{
	static const int never;
	struct xrma_target target = {
		.region = pagein->region,
		.offset = pagein->offset,
		.stop = &never,
		.cached = !pagein->deferred,
	};
	int err;

	err = xrma_copy_prefetch(&target, pagein->length, pagein->write);
	if (!err || !pagein->deferred)
		return err;
	err = xrma_copy_prefetch(&target, 1, pagein->write);
	/* The requester has a window of this region, and knows nothing of its key. */
	if (err == -EKEYREVOKED || err == -EOWNERDEAD)
		return -ENXIO;
	return err;
}

/* The pages lie behind a window of this user's, so the request goes on to their owner. */
static int xrma_pagein_pass_on(struct xrma_pagein *pagein)
{
	void (*done)(struct xrma_pagein *pagein, int err) = pagein->done;
	u8 hops = pagein->hops;
	int err;

	if (hops == XRMA_MAX_HOPS)
		return -ENXIO;
	err = xrma_pagein_init_deferred(pagein);
	if (err)
		return err;
	pagein->hops = hops + 1;
	xrma_pagein_queue(pagein, done);
	return 0;
}

static void xrma_pagein_work(struct xrma_mm_work *work, bool alive)
{
	struct xrma_pagein *pagein = container_of(work, struct xrma_pagein, work);
	int err = pagein->deferred ? -ENXIO : -EOWNERDEAD;

	if (alive)
		err = xrma_pagein_fault(pagein);
	xrma_pagein_abandon(pagein);
	if (err == -EAGAIN) {
		err = xrma_pagein_pass_on(pagein);
		if (!err)
			return;
	}
	pagein->done(pagein, err);
}

void xrma_pagein_queue(struct xrma_pagein *pagein,
		       void (*done)(struct xrma_pagein *pagein, int err))
{
	pagein->done = done;
	pagein->work.mm = pagein->region->space->mm;
	pagein->work.run = xrma_pagein_work;
	xrma_mm_work_queue(pagein->region->user, &pagein->work);
}

/**
 * struct xrma_handover - the page-in for a deferred fault
 * @pagein: brings the pages in
 * @retry: told of the result
 * @arg: the argument of @retry
 */
struct xrma_handover {
	struct xrma_pagein pagein;
	void (*retry)(void *arg, int err);
	void *arg;
};

static void xrma_handover_done(struct xrma_pagein *pagein, int err)
{
	struct xrma_handover *handover = container_of(pagein, struct xrma_handover, pagein);

	handover->retry(handover->arg, err);
	kfree(handover);
}

/**
 * xrma_fault_hand_over() - have the fault that this worker deferred taken by the pages' owner
 * @retry: called once, perhaps from a worker of the owner's, so it must not touch user memory
 * @arg: the first argument of @retry; the second is 0, -ENXIO for a bad address, or another error
 */
void xrma_fault_hand_over(void (*retry)(void *arg, int err), void *arg)
{
	struct xrma_handover *handover = kmalloc(sizeof(*handover), GFP_KERNEL_ACCOUNT);
	int err = -ENOMEM;

	if (handover)
		err = xrma_pagein_init_deferred(&handover->pagein);
	if (err) {
		kfree(handover);
		retry(arg, err);
		return;
	}
	handover->retry = retry;
	handover->arg = arg;
	xrma_pagein_queue(&handover->pagein, xrma_handover_done);
}
