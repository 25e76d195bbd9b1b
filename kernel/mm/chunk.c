// SPDX-License-Identifier: GPL-2.0
/*
 * Chunks: the pages that the CPU copies to or from.
 *
 * A region may cover a window that its owner has attached. The pages are then taken from the
 * region behind that window, with a snapshot in each address space on the way, so that a change
 * or a revoke in any of them waits for the copy.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "mm/chunk.h"
#include "mm/miss.h"
#include "mm/pagein.h"
#include "mm/window.h"

/**
 * struct xrma_lookup - where the search for a chunk has got to
 * @region: the region that is being looked at
 * @addr: the first byte wanted, as an address of that region's owner
 * @len: the bytes wanted
 * @write: they are to be written
 * @cached: pin them through the owner's cache
 * @nofault: return -EAGAIN rather than wait for the owner's pages or its mmap lock
 */
struct xrma_lookup {
	struct xrma_region *region;
	unsigned long addr;
	unsigned long len;
	bool write;
	bool cached;
	bool nofault;
};

/* Returns the number of pages, or an error. */
static long xrma_chunk_get_pages(struct xrma_chunk *chunk, const struct xrma_lookup *at)
{
	unsigned long start = at->addr & PAGE_MASK, end = PAGE_ALIGN(at->addr + at->len);
	unsigned long nr = min_t(u64, PFN_DOWN(end - start), XRMA_CHUNK_PAGES);
	struct xrma_space *space = at->region->space;
	struct xrma_want want = {
		.addr = at->addr,
		.len = at->len,
		.flags = XRMA_CACHE_NOWAIT | (at->write ? XRMA_CACHE_WRITE : 0),
	};
	struct xrma_reg *reg = NULL;

	if (at->nofault)
		reg = xrma_cache_find(space, start, at->write);
	else if (at->cached)
		reg = xrma_cache_get(space, &want);
	if (!IS_ERR_OR_NULL(reg)) {
		chunk->reg = reg;
		chunk->pages = xrma_reg_pages(reg, start);
		return PFN_DOWN(min_t(u64, end, reg->span.end) - start);
	}
	chunk->pages = chunk->own;
	if (at->nofault)
		return xrma_pages_get_present(space->mm, start, nr, at->write, chunk->own);
	return xrma_pages_fault_in(space->mm, start, nr, at->write, chunk->own);
}

/*
 * There are no pages at @at, because of @err. If a window is there, this moves @at to the
 * region behind it. Otherwise it returns an error.
 */
static int xrma_chunk_follow(struct xrma_chunk *chunk, struct xrma_lookup *at, int err)
{
	struct mm_struct *mm = at->region->space->mm;
	struct xrma_region *next;

	if (at->nofault && !mmap_read_trylock(mm))
		return -EAGAIN;
	if (!at->nofault && mmap_read_lock_killable(mm))
		return -EINTR;
	next = xrma_window_follow(mm, &at->addr, &at->len, at->write);
	mmap_read_unlock(mm);
	if (!next)
		return err;
	if (chunk->hops == XRMA_MAX_HOPS || !mmget_not_zero(next->space->mm)) {
		xrma_region_put(next);
		return -EFAULT;
	}
	chunk->regions[chunk->hops++] = next;
	at->region = next;
	at->nofault |= xrma_fault_must_defer(next->space);
	return 0;
}

/* Fills @chunk, as far as it gets. Whatever the result, xrma_chunk_put() must follow. */
static int xrma_chunk_find(struct xrma_chunk *chunk, struct xrma_lookup *at, const int *stop)
{
	for (;;) {
		long ret;

		ret = xrma_snapshot_begin(&chunk->snapshots[chunk->nr_snapshots], at->region->space,
					  at->addr, at->addr + at->len, !at->nofault);
		if (ret)
			return ret;
		chunk->nr_snapshots++;

		/* Whoever sets either of these after the check makes a snapshot stale. */
		ret = READ_ONCE(at->region->ended);
		if (ret)
			return ret;
		ret = READ_ONCE(*stop);
		if (ret)
			return ret;

		ret = xrma_chunk_get_pages(chunk, at);
		if (ret > 0) {
			chunk->nr = ret;
			return 0;
		}
		if (ret != -EFAULT && ret != -EAGAIN)
			return ret;
		ret = xrma_chunk_follow(chunk, at, ret);
		if (ret)
			return ret;
	}
}

static bool xrma_chunk_hold(struct xrma_chunk *chunk)
{
	unsigned int i;

	for (i = 0; i < chunk->nr_snapshots; i++)
		if (!xrma_snapshot_hold(&chunk->snapshots[i]))
			return false;
	return true;
}

void xrma_chunk_put(struct xrma_chunk *chunk, bool dirty)
{
	unsigned long i;

	/* The snapshots keep the pages mapped. A page lock could be held up by the owner. */
	for (i = 0; dirty && !chunk->reg && i < chunk->nr; i++)
		set_page_dirty(chunk->own[i]);
	for (i = 0; i < chunk->nr_snapshots; i++)
		xrma_snapshot_end(&chunk->snapshots[i]);
	if (chunk->reg)
		xrma_reg_put(chunk->reg);
	else
		xrma_pages_put(chunk->own, chunk->nr);
	for (i = 0; i < chunk->hops; i++) {
		mmput_async(chunk->regions[i]->space->mm);
		xrma_region_put(chunk->regions[i]);
	}
}

/*
 * Gets the pages at the start of a range of the target's region, whose mm_users the caller
 * holds. They stay mapped until xrma_chunk_put(), and until then the caller must not block.
 */
int xrma_chunk_get(struct xrma_chunk *chunk, const struct xrma_target *target,
		   unsigned long addr, unsigned long len, bool write)
{
	bool cached = target->cached;

	while (!fatal_signal_pending(current)) {
		struct xrma_lookup at = {
			.region = target->region,
			.addr = addr,
			.len = min_t(u64, len, XRMA_BLOCK_SIZE),
			.write = write,
			.cached = cached,
			.nofault = target->nofault,
		};
		int err;

		chunk->hops = 0;
		chunk->nr_snapshots = 0;
		chunk->reg = NULL;
		chunk->nr = 0;
		err = xrma_chunk_find(chunk, &at, target->stop);
		if (!err && xrma_chunk_hold(chunk))
			return 0;
		/* A caller that asked for no faults starts a page-in of the target by itself. */
		if (err == -EAGAIN && at.nofault && !target->nofault)
			xrma_fault_defer(at.region, at.addr, at.len, write);
		/* A pin that fails can make the snapshot stale, by trying to migrate the page. */
		cached = chunk->reg;
		xrma_chunk_put(chunk, false);
		/* The target's key is good even if a window's is not. */
		if (err == -EFAULT || (chunk->hops && (err == -EKEYREVOKED || err == -EOWNERDEAD)))
			return -ENXIO;
		if (err)
			return err;
		cond_resched();
	}
	return -EINTR;
}
