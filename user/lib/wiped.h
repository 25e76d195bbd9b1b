/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Static memory that is all zero again in a forked child.
 *
 * A page from mmap() would do that too, but the kernel could put it in a hole that the caller
 * has exported, or is about to map over. So the page is part of the library's own .bss.
 */
#ifndef XRMA_WIPED_H
#define XRMA_WIPED_H

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define XRMA_LARGEST_PAGE (64 * 1024)

/* It holds a whole page wherever the loader puts it. The rest is never touched. */
struct xrma_wiped {
	char bytes[2 * XRMA_LARGEST_PAGE];
};

/* Returns the page within @wiped that fork will wipe from now on, or NULL. */
static inline void *xrma_wiped_page(struct xrma_wiped *wiped)
{
	size_t size = (size_t)getpagesize();
	char *page = wiped->bytes + (-(uintptr_t)wiped->bytes & (size - 1));

	if (size > XRMA_LARGEST_PAGE || madvise(page, size, MADV_WIPEONFORK))
		return NULL;
	return page;
}

#endif /* XRMA_WIPED_H */
