/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_COPY_H
#define XRMA_COPY_H

#include <linux/uio.h>

#include "region.h"

/**
 * struct xrma_target - where in a region the CPU is to read or write
 * @region: already checked for rights and bounds
 * @offset: into it
 * @stop: once non-zero, the error to give up with. Nothing is touched after
 *	whoever set it has called xrma_space_quiesce().
 * @cached: pin through the owner's cache, for the next time
 * @nofault: give -EAGAIN rather than wait for the owner's pages or its mmap lock
 */
struct xrma_target {
	struct xrma_region *region;
	u64 offset;
	const int *stop;
	bool cached;
	bool nofault;
};

struct xrma_atomic {
	u8 opcode;
	u8 size;
	u64 value;
	u64 compare;
};

/* These return -ENXIO for a bad address in the region, -EFAULT for one in @iter. */
int xrma_copy(const struct xrma_target *target, struct iov_iter *iter, bool write);
int xrma_copy_prefetch(const struct xrma_target *target, u64 len, bool write);
int xrma_copy_atomic(const struct xrma_target *target, const struct xrma_atomic *atomic,
		     u64 *old);
u64 xrma_atomic_apply(const struct xrma_atomic *atomic, u64 old);

#endif /* XRMA_COPY_H */
