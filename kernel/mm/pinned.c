// SPDX-License-Identifier: GPL-2.0
/*
 * Pinned exports (XRMA_EXPORT_PIN). Their registrations are exempt from eviction. When a
 * mapping change ends one, a worker pins whatever is at its addresses afterwards.
 */
#include "mm/miss.h"
#include "mm/pinned.h"
#include "mm/region.h"

static struct xrma_region *xrma_pinned_region(struct interval_tree_node *node)
{
	return container_of(node, struct xrma_region, pinned.node);
}

/* Pins [start, end) with the region's rights, and stops at the first error. */
static int xrma_pinned_fill(struct xrma_region *region, unsigned long start, unsigned long end)
{
	struct xrma_want want = { .addr = start, .flags = XRMA_CACHE_EXACT };

	if (region->flags & XRMA_WRITE)
		want.flags |= XRMA_CACHE_WRITE;
	while (want.addr < end && !READ_ONCE(region->ended)) {
		struct xrma_reg *reg;

		want.len = end - want.addr;
		reg = xrma_cache_get(region->space, &want);
		if (IS_ERR(reg))
			return PTR_ERR(reg);
		want.addr = reg->span.end;
		xrma_reg_put(reg);
		cond_resched();
	}
	return 0;
}

/* What cannot be pinned now is passed over. An access to it will try again. */
static void xrma_pinned_refill(struct xrma_region *region, unsigned long start, unsigned long end)
{
	struct xrma_space *space = region->space;
	bool write = region->flags & XRMA_WRITE;
	struct xrma_snapshot snapshot;

	/* The change that caused this may still be under way. */
	if (xrma_snapshot_begin(&snapshot, space, start, end, true))
		return;
	xrma_snapshot_end(&snapshot);

	while (start < end) {
		unsigned long next = end;

		if (xrma_pages_clip_to_vma(space->mm, start, &start, &next, write))
			xrma_pinned_fill(region, start, next);
		start = next;
	}
}

static void xrma_pinned_work(struct xrma_mm_work *work, bool alive)
{
	struct xrma_region *region = container_of(work, struct xrma_region, pinned.work);
	struct xrma_pinned *pinned = &region->pinned;
	struct xrma_space *space = region->space;

	spin_lock(&space->lock);
	while (alive && pinned->lost_end) {
		unsigned long start = pinned->lost_start, end = pinned->lost_end;

		pinned->lost_end = 0;
		spin_unlock(&space->lock);
		xrma_pinned_refill(region, start, end);
		spin_lock(&space->lock);
	}
	pinned->queued = false;
	spin_unlock(&space->lock);
	xrma_region_put(region);
}

/* Tells the pinned exports that a mapping change has ended the registration of a range. */
void xrma_pinned_lost(struct xrma_space *space, unsigned long start, unsigned long end)
{
	struct interval_tree_node *node;

	lockdep_assert_held(&space->lock);
	if (space->dead)
		return;
	for (node = interval_tree_iter_first(&space->cache.exempt, start, end - 1); node;
	     node = interval_tree_iter_next(node, start, end - 1)) {
		unsigned long from = max(start, node->start), to = min(end, node->last + 1);
		struct xrma_region *region = xrma_pinned_region(node);
		struct xrma_pinned *pinned = &region->pinned;

		pinned->lost_start = pinned->lost_end ? min(pinned->lost_start, from) : from;
		pinned->lost_end = max(pinned->lost_end, to);
		if (pinned->queued)
			continue;
		pinned->queued = true;
		xrma_region_get(region);
		xrma_mm_work_queue(region->user, &pinned->work);
	}
}

/*
 * Returns whether @addr is in a pinned export, and in a VMA that suits it. If so, narrows
 * [*start, *end) to the pages of both, and sets *@write if the export is writable.
 */
bool xrma_pinned_clip(struct xrma_space *space, unsigned long addr, unsigned long *start,
		      unsigned long *end, bool *write)
{
	struct interval_tree_node *node;

	spin_lock(&space->lock);
	node = interval_tree_iter_first(&space->cache.exempt, addr, addr);
	if (node) {
		*start = max(*start, node->start & PAGE_MASK);
		*end = min(*end, PAGE_ALIGN(node->last + 1));
		if (xrma_pinned_region(node)->flags & XRMA_WRITE)
			*write = true;
	}
	spin_unlock(&space->lock);
	return node && xrma_pages_clip_to_vma(space->mm, addr, start, end, *write);
}

/* Pins a new region of the caller's. Even if that fails, xrma_pinned_stop() must follow. */
int xrma_pinned_start(struct xrma_region *region)
{
	unsigned long start = region->start, end = start + region->length;
	struct xrma_pinned *pinned = &region->pinned;
	struct xrma_space *space = region->space;

	pinned->work.mm = space->mm;
	pinned->work.run = xrma_pinned_work;
	pinned->node.start = start;
	pinned->node.last = end - 1;
	spin_lock(&space->lock);
	interval_tree_insert(&pinned->node, &space->cache.exempt);
	xrma_cache_update_lru(space, start, end);
	spin_unlock(&space->lock);

	if (region->length > xrma_cache_limit(space))
		return -XRMA_EMEMLOCK;
	return xrma_pinned_fill(region, start, end);
}

/* This does not wait for the worker, whose fault may block for good. */
void xrma_pinned_stop(struct xrma_region *region)
{
	struct xrma_space *space = region->space;

	spin_lock(&space->lock);
	interval_tree_remove(&region->pinned.node, &space->cache.exempt);
	xrma_cache_update_lru(space, region->start, region->start + region->length);
	spin_unlock(&space->lock);
	xrma_cache_trim(space);
}
