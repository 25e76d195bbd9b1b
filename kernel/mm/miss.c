// SPDX-License-Identifier: GPL-2.0
/*
 * Decides what a miss in the registration cache pins: a block of a pinned export, the present
 * pages around a small access, or the buffer itself together with its smaller neighbours.
 */
#include <linux/sched/signal.h>

#include "base/compat.h"
#include "mm/miss.h"
#include "mm/pinned.h"

/* No registration is longer than this, and only one of huge pages exceeds a block. */
#define XRMA_REG_MAX SZ_16M

/* A small access pins at least this fraction of the budget, so that MRs do not run out first. */
#define XRMA_AROUND_FRACTION 4096

/*
 * A neighbour is merged by pinning its pages again with the new ones. It must be
 * no larger than they are, so each page is pinned a logarithmic number of times.
 */
static bool xrma_cache_merge(struct xrma_reg *reg, unsigned long *start, unsigned long *end,
			     bool write, unsigned long most)
{
	if (!reg || reg->writable != write || list_empty(&reg->lru) ||
	    refcount_read(&reg->refs) > 1 || xrma_reg_size(reg) > *end - *start ||
	    (min_t(u64, *start, reg->span.start) ^ (max_t(u64, *end, reg->span.end) - 1)) >= most)
		return false;
	*start = min_t(u64, *start, reg->span.start);
	*end = max_t(u64, *end, reg->span.end);
	xrma_count(cache_merges);
	xrma_reg_retire(reg);
	return true;
}

/* Narrows [*start, *end) to the gap around @addr that needs pinning. */
static void xrma_cache_clip(struct xrma_space *space, unsigned long addr, unsigned long *start,
			    unsigned long *end, bool write)
{
	unsigned long pos = *start;
	struct xrma_reg *reg;

	while ((reg = xrma_cache_next(space, pos)) &&
	       reg->span.start < *end) {
		pos = reg->span.end;
		if (reg->span.start <= addr && addr < pos)
			xrma_reg_retire(reg);		/* It is read-only, or it had been a hit. */
		else if (reg->writable < write)
			continue;
		else if (pos <= addr)
			*start = pos;
		else
			*end = reg->span.start;
	}
}

/* Decides what to pin. Returns a registration instead if one has turned up. */
static struct xrma_reg *xrma_cache_plan(struct xrma_space *space, unsigned long addr, bool write,
					unsigned long *start, unsigned long *end,
					unsigned long merge_up_to)
{
	struct xrma_reg *reg;
	bool merged;

	spin_lock(&space->lock);
	reg = xrma_cache_find(space, addr, write);
	if (!reg) {
		xrma_cache_clip(space, addr, start, end, write);
		do {
			merged = xrma_cache_merge(xrma_cache_at(space, *start - 1), start, end,
						  write, merge_up_to);
			if (!merged)
				merged = xrma_cache_merge(xrma_cache_at(space, *end), start, end,
							  write, merge_up_to);
		} while (merged);
	}
	spin_unlock(&space->lock);
	return reg;
}

/* A miss in a pinned export pins a whole block of it, as the export itself would. */
static struct xrma_reg *xrma_cache_pin_block(struct xrma_space *space,
					     const struct xrma_want *want, unsigned long most)
{
	unsigned long size = min_t(u64, most, XRMA_BLOCK_SIZE), page = want->addr & PAGE_MASK;
	unsigned long start = ALIGN_DOWN(page, size), end = start + size;
	unsigned int flags = want->flags;
	bool write = flags & XRMA_CACHE_WRITE;
	struct xrma_reg *reg;

	if (flags & XRMA_CACHE_EXACT || !xrma_pinned_clip(space, want->addr, &start, &end, &write))
		return NULL;
	if (write)
		flags |= XRMA_CACHE_WRITE;
	reg = xrma_cache_plan(space, page, write, &start, &end, 0);
	if (!reg)
		reg = xrma_cache_pin(space, start, end, page, flags, false);
	return IS_ERR(reg) ? NULL : reg;
}

/*
 * Returns how much to pin around a small access at @addr. Nobody has asked for those pages, so
 * they get a quarter of the room that is free, and entries shrink as the cache fills. An access
 * that continues from an entry is likely to go on, and gets twice that entry's size.
 */
static unsigned long xrma_cache_around_size(struct xrma_space *space, unsigned long addr)
{
	u64 budget = xrma_cache_budget(space), size = budget / XRMA_AROUND_FRACTION;
	struct xrma_reg *before;

	spin_lock(&space->lock);
	if (space->cache.bytes < budget)
		size = max(size, (budget - space->cache.bytes) / 4);
	before = xrma_cache_at(space, (addr & PAGE_MASK) - 1);
	if (before)
		size = max_t(u64, size, 2 * xrma_reg_size(before));
	spin_unlock(&space->lock);
	return min_t(u64, size, xrma_setting(pin_around_bytes));
}

/* Pins the present pages around a small access, so that a peer need not ask for each. */
static struct xrma_reg *xrma_cache_pin_around(struct xrma_space *space,
					      const struct xrma_want *want, unsigned long most)
{
	unsigned long size, start, end;
	struct xrma_reg *reg;

	if (!want->ceiling)
		return NULL;
	size = min(xrma_cache_around_size(space, want->addr), most);
	if (size < 2 * PAGE_SIZE)
		return NULL;
	size = rounddown_pow_of_two(size);
	if (want->len >= size)
		return NULL;
	start = max(ALIGN_DOWN(want->addr, size), want->floor & PAGE_MASK);
	end = min(ALIGN_DOWN(want->addr, size) + size, PAGE_ALIGN(want->ceiling));
	reg = xrma_cache_plan(space, want->addr, want->flags & XRMA_CACHE_WRITE, &start, &end, 0);
	if (!reg)
		reg = xrma_cache_pin(space, start, end, want->addr, want->flags, true);
	return IS_ERR(reg) ? NULL : reg;
}

/**
 * xrma_cache_get() - find or make the registration that holds an address
 * @space: the owner, whose mm_users the caller holds
 * @want: what is needed
 *
 * May fault, and so may block for good. A caller that holds a registration must
 * pass XRMA_CACHE_NOWAIT.
 *
 * Return: a registration, which may end short of @want, or an error of pages.h
 */
struct xrma_reg *xrma_cache_get(struct xrma_space *space, const struct xrma_want *want)
{
	bool write = want->flags & XRMA_CACHE_WRITE;
	unsigned long page = want->addr & PAGE_MASK, last = PAGE_ALIGN(want->addr + want->len);
	unsigned long most, start, end;
	struct xrma_reg *reg;
	int err;

	reg = xrma_cache_find(space, page, write);
	if (reg) {
		xrma_count(cache_hits);
		return reg;
	}
	xrma_count(cache_misses);
	err = xrma_space_arm(space);
	if (err)
		return ERR_PTR(err);

	most = min_t(u64, xrma_cache_share(space), XRMA_REG_MAX);
	reg = xrma_cache_pin_block(space, want, most);
	if (reg)
		return reg;
	reg = xrma_cache_pin_around(space, want, most);
	if (reg)
		return reg;
	if (most > XRMA_BLOCK_SIZE &&
	    (last - page <= XRMA_BLOCK_SIZE || !xrma_pages_huge(space->mm, page, write)))
		most = XRMA_BLOCK_SIZE;

	for (;;) {
		start = page;
		/* A short buffer gets one entry, wherever it lies. */
		if (last - page <= most)
			end = last;
		else
			end = ALIGN_DOWN(page, min_t(u64, most, XRMA_BLOCK_SIZE)) + most;
		reg = xrma_cache_plan(space, page, write, &start, &end, most);
		if (!reg)
			reg = xrma_cache_pin(space, start, end, page, want->flags, false);

		if (reg == ERR_PTR(-XRMA_EMEMLOCK) && end - start > PAGE_SIZE &&
		    !(want->flags & XRMA_CACHE_NOWAIT))
			most = rounddown_pow_of_two(end - start - 1);
		else if (reg != ERR_PTR(-EAGAIN))
			return reg;
		if (fatal_signal_pending(current))
			return ERR_PTR(-EINTR);
		cond_resched();
	}
}
