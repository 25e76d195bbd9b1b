/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SNAPSHOT_H
#define XRMA_SNAPSHOT_H

#include <linux/types.h>

struct xrma_space;

/**
 * struct xrma_snapshot - tells whether the pages of a range have changed since a lookup
 * began
 * @list: its entry in the space's list, under the space's lock
 * @space: the address space; constant
 * @start: the first byte; constant
 * @end: the byte after the last; constant
 * @stale: an overlapping invalidation has started since xrma_snapshot_begin(); set under
 *	the space's lock
 * @busy: the pages are in use, and invalidations wait for xrma_snapshot_end(), so the user
 *	must not block; set under the space's lock
 */
struct xrma_snapshot {
	struct list_head list;
	struct xrma_space *space;
	unsigned long start;
	unsigned long end;
	bool stale;
	bool busy;
};

int xrma_snapshot_begin(struct xrma_snapshot *snapshot, struct xrma_space *space,
			unsigned long start, unsigned long end, bool wait);
bool xrma_snapshot_hold(struct xrma_snapshot *snapshot);
void xrma_snapshot_release(struct xrma_snapshot *snapshot);
void xrma_snapshot_end(struct xrma_snapshot *snapshot);
bool xrma_snapshot_invalidate(struct xrma_space *space, unsigned long start, unsigned long end);
void xrma_space_quiesce(struct xrma_space *space, unsigned long start, unsigned long end);

#endif /* XRMA_SNAPSHOT_H */
