/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_COUNTER_H
#define XRMA_COUNTER_H

#include <linux/atomic.h>
#include <linux/percpu.h>

/* These count events since the module was loaded. */
#define XRMA_COUNTERS(X)						\
	X(cache_hits) X(cache_misses) X(cache_evictions)		\
	X(cache_invalidations) X(cache_merges) X(pins) X(dma_maps)	\
	X(window_faults) X(window_huge_faults) X(window_zaps)		\
	X(attaches) X(mr_registrations) X(resolves) X(resolves_served)	\
	X(recalls) X(recall_timeouts) X(control_messages)		\
	X(work_requests) X(doorbells) X(enters) X(cm_connects)		\
	X(links_lost) X(inline_bytes) X(zcopy_bytes) X(local_bytes)	\
	X(emulated_bytes) X(zcopy_refusals) X(resolves_ahead)		\
	X(watches_fired) X(cache_shrunk) X(mr_allocations)		\
	X(dmabuf_attaches) X(dmabuf_moves)

/* Each device also keeps its own share of these. */
#define XRMA_DEVICE_COUNTERS(X)						\
	X(dma_maps) X(mr_registrations) X(resolves) X(resolves_served)	\
	X(recalls) X(recall_timeouts) X(control_messages)		\
	X(work_requests) X(doorbells) X(cm_connects) X(links_lost)	\
	X(inline_bytes) X(zcopy_bytes) X(emulated_bytes)		\
	X(mr_allocations) X(dmabuf_attaches)

/* These count the objects that exist now. */
#define XRMA_OBJECTS(X)							\
	X(contexts) X(regions) X(windows) X(linger_bytes) X(queues)	\
	X(listeners) X(endpoints) X(messages) X(links) X(mrs)		\
	X(queue_bytes) X(spaces) X(registrations) X(pinned_bytes)	\
	X(leases_held) X(users) X(watches) X(requests) X(slots)		\
	X(dmabufs) X(dmabuf_bytes)

#define XRMA_COUNTER_FIELD(name) unsigned long name;
struct xrma_counters {
	XRMA_COUNTERS(XRMA_COUNTER_FIELD)
};

#define XRMA_OBJECT_FIELD(name) atomic_long_t name;
struct xrma_objects {
	XRMA_OBJECTS(XRMA_OBJECT_FIELD)
};

DECLARE_PER_CPU(struct xrma_counters, xrma_counters);
extern struct xrma_objects xrma_objects;

unsigned long xrma_counter_sum(struct xrma_counters __percpu *counters, size_t offset);

#define xrma_count_add(name, n) this_cpu_add(xrma_counters.name, n)
#define xrma_count(name) xrma_count_add(name, 1)
#define xrma_object_add(name, n) atomic_long_add(n, &xrma_objects.name)

#endif /* XRMA_COUNTER_H */
