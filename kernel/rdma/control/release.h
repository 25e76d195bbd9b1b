/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RELEASE_H
#define XRMA_RELEASE_H

#include <linux/workqueue.h>

struct xrma_lease;
struct xrma_leases;

/**
 * struct xrma_release - a link's leases that have ended, under the lock of its leases
 * @to_invalidate: those that wait for room in the send queue, oldest first
 * @nr_to_invalidate: the length of that list
 * @invalidating: those whose invalidation has been posted, oldest first
 * @nr_invalidating: the length of that list
 * @timer: fails the link if the oldest invalidation does not complete in time
 * @to_free: those that @work has yet to take
 * @work: gives up their MRs and their pins
 * @nr_freed: counts those that @work has finished with
 */
struct xrma_release {
	struct list_head to_invalidate;
	unsigned int nr_to_invalidate;
	struct list_head invalidating;
	unsigned int nr_invalidating;
	struct delayed_work timer;
	struct list_head to_free;
	struct work_struct work;
	unsigned long nr_freed;
};

void xrma_release_init(struct xrma_release *release);
void xrma_release_add(struct xrma_lease *lease);
void xrma_release_post(struct xrma_leases *leases);
bool xrma_release_is_busy(struct xrma_release *release);
void xrma_release_cancel(struct xrma_release *release);
void xrma_release_all(struct xrma_leases *leases);
int xrma_lease_deregister(struct xrma_lease *lease);

#endif /* XRMA_RELEASE_H */
