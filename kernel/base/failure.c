// SPDX-License-Identifier: GPL-2.0
/* Counting failures by errno, in little room and without allocating. */
#include "base/failure.h"

void xrma_failures_add(struct xrma_failures *failures, int err)
{
	unsigned int i;

	for (i = 0; i < XRMA_FAILURE_KINDS - 1; i++) {
		u32 old = cmpxchg(&failures->errors[i], 0, -err);

		if (!old || old == -err)
			break;
	}
	/* Whoever sees the count sees its errno. Pairs with xrma_failures_read(). */
	atomic_long_inc_return_release(&failures->counts[i]);
}

/* Copies out the counts that are not zero, and returns how many those are. */
unsigned int xrma_failures_read(const struct xrma_failures *failures,
				struct xrma_failure_count counts[XRMA_FAILURE_KINDS])
{
	unsigned int nr = 0, i;

	for (i = 0; i < XRMA_FAILURE_KINDS; i++) {
		unsigned long count = atomic_long_read_acquire(&failures->counts[i]);

		if (count)
			counts[nr++] = (struct xrma_failure_count) {
				.error = READ_ONCE(failures->errors[i]),
				.count = count,
			};
	}
	return nr;
}
