/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_FAILURE_H
#define XRMA_FAILURE_H

#include <linux/atomic.h>
#include <uapi/linux/xrma_netlink.h>

#define XRMA_FAILURE_KINDS 12

/**
 * struct xrma_failures - counts of failed operations by errno; it starts zeroed, and has no lock
 * @errors: the errnos, in the order in which they first came. The last stays 0.
 * @counts: the count for each. The last is for the errnos that have found no room.
 */
struct xrma_failures {
	u32 errors[XRMA_FAILURE_KINDS];
	atomic_long_t counts[XRMA_FAILURE_KINDS];
};

void xrma_failures_add(struct xrma_failures *failures, int err);
unsigned int xrma_failures_read(const struct xrma_failures *failures,
				struct xrma_failure_count counts[XRMA_FAILURE_KINDS]);

#endif /* XRMA_FAILURE_H */
