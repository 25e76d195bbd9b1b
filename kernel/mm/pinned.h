/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PINNED_H
#define XRMA_PINNED_H

#include <linux/interval_tree.h>

#include "base/user.h"

struct xrma_region;
struct xrma_space;

/**
 * struct xrma_pinned - the part of a region that keeps it pinned, with XRMA_EXPORT_PIN
 * @node: the region's addresses, in the cache's tree of exempt ranges
 * @work: pins again what has been lost; it holds a reference to the region
 * @queued: @work is queued or running
 * @lost_start: the first byte that @work has yet to look at
 * @lost_end: the byte after the last, or 0 if there is none
 *
 * The space's lock guards every field.
 */
struct xrma_pinned {
	struct interval_tree_node node;
	struct xrma_mm_work work;
	bool queued;
	unsigned long lost_start;
	unsigned long lost_end;
};

int xrma_pinned_start(struct xrma_region *region);
void xrma_pinned_stop(struct xrma_region *region);
void xrma_pinned_lost(struct xrma_space *space, unsigned long start, unsigned long end);
bool xrma_pinned_clip(struct xrma_space *space, unsigned long addr, unsigned long *start,
		      unsigned long *end, bool *write);

#endif /* XRMA_PINNED_H */
