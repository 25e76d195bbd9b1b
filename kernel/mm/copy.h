/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_COPY_H
#define XRMA_COPY_H

#include <linux/uio.h>

#include "mm/region.h"

/* A copy follows at most this many windows to the memory behind them. That ends cycles too. */
#define XRMA_MAX_HOPS 4

/**
 * struct xrma_target - where in a region the CPU is to read or write
 * @region: the region, whose rights and bounds the caller has checked
 * @offset: the first byte, counted from the region's start
 * @stop: points to 0, or to the error to give up with. Nothing is touched after whoever set
 *	it has called xrma_space_quiesce().
 * @cached: pin through the owner's cache, so that the next access is quicker
 * @nofault: return -EAGAIN rather than wait for the owner's pages or its mmap lock
 */
struct xrma_target {
	struct xrma_region *region;
	u64 offset;
	const int *stop;
	bool cached;
	bool nofault;
};

/**
 * struct xrma_atomic - an atomic operation on one word
 * @opcode: XRMA_OP_FETCH_ADD, XRMA_OP_SWAP, or else compare-and-swap
 * @size: the size of the word, 4 or 8 bytes
 * @value: what is added or stored
 * @compare: what compare-and-swap expects to find
 */
struct xrma_atomic {
	u8 opcode;
	u8 size;
	u64 value;
	u64 compare;
};

/*
 * These return -ENXIO for a bad address in the region, and -EFAULT for one in @iter. In a worker
 * they also return -EAGAIN after a deferred fault in the region; see mm/pagein.c.
 */
int xrma_copy(const struct xrma_target *target, struct iov_iter *iter, bool write);
int xrma_copy_prefetch(const struct xrma_target *target, u64 len, bool write);
int xrma_copy_atomic(const struct xrma_target *target, const struct xrma_atomic *atomic,
		     u64 *old);
u64 xrma_atomic_apply(const struct xrma_atomic *atomic, u64 old);

#endif /* XRMA_COPY_H */
