/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CHUNK_H
#define XRMA_CHUNK_H

#include "mm/copy.h"

/* A chunk that does not come from the cache has at most this many pages. */
#define XRMA_CHUNK_PAGES 32

/**
 * struct xrma_chunk - a run of a region's pages that stay mapped while the CPU uses them
 * @regions: the region behind each window that was followed, with a reference and mm_users
 * @hops: the number of entries in @regions
 * @snapshots: one in the target's address space, and one in that of each of @regions; all
 *	are busy while the chunk is held
 * @nr_snapshots: the number of @snapshots that have begun
 * @reg: the registration that the pages come from, or NULL if they are in @own
 * @pages: the pages
 * @nr: the number of pages
 * @own: pages to which the chunk holds references of its own
 *
 * A chunk is private to the task that holds it.
 */
struct xrma_chunk {
	struct xrma_region *regions[XRMA_MAX_HOPS];
	unsigned int hops;
	struct xrma_snapshot snapshots[1 + XRMA_MAX_HOPS];
	unsigned int nr_snapshots;
	struct xrma_reg *reg;
	struct page **pages;
	unsigned long nr;
	struct page *own[XRMA_CHUNK_PAGES];
};

int xrma_chunk_get(struct xrma_chunk *chunk, const struct xrma_target *target,
		   unsigned long addr, unsigned long len, bool write);
void xrma_chunk_put(struct xrma_chunk *chunk, bool dirty);

/* Returns the address space that the pages belong to, behind any windows. */
static inline struct xrma_space *xrma_chunk_owner(const struct xrma_chunk *chunk)
{
	return chunk->snapshots[chunk->hops].space;
}

#endif /* XRMA_CHUNK_H */
