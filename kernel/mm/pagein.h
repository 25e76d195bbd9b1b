/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PAGEIN_H
#define XRMA_PAGEIN_H

#include "mm/region.h"

/**
 * struct xrma_pagein - a request that a region's own user fault its pages in
 * @work: runs on a worker of that user's
 * @region: the region, with a reference
 * @offset: the first byte, counted from the region's start
 * @length: the number of bytes
 * @write: the pages are needed for writing
 * @deferred: it stands for a deferred fault, so it needs the first byte only, and pins
 *	nothing
 * @hops: the number of windows that it has been passed on through
 * @done: told of the result, in the worker; -ENXIO is a bad address
 *
 * The requester owns it until xrma_pagein_queue(), and again from the call of @done.
 */
struct xrma_pagein {
	struct xrma_mm_work work;
	struct xrma_region *region;
	u64 offset;
	u64 length;
	bool write;
	bool deferred;
	u8 hops;
	void (*done)(struct xrma_pagein *pagein, int err);
};

bool xrma_fault_must_defer(const struct xrma_space *space);
void xrma_fault_defer(const struct xrma_region *region, unsigned long addr, unsigned long len,
		      bool write);
bool xrma_fault_was_deferred(void);
void xrma_fault_hand_over(void (*retry)(void *arg, int err), void *arg);

int xrma_pagein_init(struct xrma_pagein *pagein, struct xrma_region *region, u64 offset,
		     u64 length, bool write);
void xrma_pagein_queue(struct xrma_pagein *pagein,
		       void (*done)(struct xrma_pagein *pagein, int err));
void xrma_pagein_abandon(struct xrma_pagein *pagein);

#endif /* XRMA_PAGEIN_H */
