/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MISS_H
#define XRMA_MISS_H

#include "mm/cache.h"

/**
 * struct xrma_want - what a caller needs pinned
 * @addr: the first byte, which the result must cover
 * @len: the bytes from @addr that the result should cover if it can
 * @floor: the lowest address at which present pages may be pinned as well
 * @ceiling: the end of the addresses at which they may, or 0 to pin only what is needed
 * @flags: XRMA_CACHE_* flags
 */
struct xrma_want {
	unsigned long addr;
	unsigned long len;
	unsigned long floor;
	unsigned long ceiling;
	unsigned int flags;
};

struct xrma_reg *xrma_cache_get(struct xrma_space *space, const struct xrma_want *want);

#endif /* XRMA_MISS_H */
