/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DEVICE_H
#define XRMA_DEVICE_H

#include <rdma/ib_verbs.h>

#include "base/counter.h"
#include "rdma/hw/quirk.h"

/* On iWARP, each queue pair has this many MRs for the targets of its reads. */
#define XRMA_SINKS 16

/**
 * struct xrma_device - an RDMA device that xrma can use
 * @list: links it into xrma_devices, under xrma_devices_lock
 * @kobj: its folder in sysfs, which also counts the references to this struct
 * @ib: the device. It is valid while the caller is counted in @nr_qps, or is on a list here.
 * @counters: its share of XRMA_DEVICE_COUNTERS
 * @slot: its number among the devices that exist
 * @bit: stands for it in a set of devices; from the 64th on, devices share the last bit
 * @quirks: what its driver cannot do
 * @is_software: it runs on this host's CPUs
 * @zero_copy: it reaches a process's pages themselves, with no bounce buffer or cache between
 * @max_segment: the longest segment that it takes in a scatterlist
 * @page_sizes: a bit for each page size that an MR can have
 * @base_page_size: the largest of those that is no larger than PAGE_SIZE
 * @max_mr_pages: the pages that xrma puts in one MR at most
 * @max_mrs: the MRs that it has
 * @max_qps: the queue pairs that it has room for, with all that belongs to each
 * @nr_idle_mrs: the MRs that are in the pools of its protection domains
 * @usages: what each user holds of it, under the lock in usage.c
 * @nr_qps: the queue pairs that are bound to it; its removal waits for them
 * @leaving: its removal has begun, and waits for @nr_qps
 * @lock: protects the fields below
 * @removed: the device is being removed, and takes no new DMA mapping or attachment
 * @maps: the DMA mappings that must be undone before it goes
 * @attachments: the dma-bufs that must be detached before it goes
 */
struct xrma_device {
	struct list_head list;
	struct kobject kobj;
	struct ib_device *ib;
	struct xrma_counters __percpu *counters;
	int slot;
	u64 bit;
	struct xrma_quirks quirks;
	bool is_software;
	bool zero_copy;
	unsigned int max_segment;
	u64 page_sizes;
	u32 base_page_size;
	u32 max_mr_pages;
	u32 max_mrs;
	u32 max_qps;
	atomic_t nr_idle_mrs;
	struct list_head usages;
	atomic_t nr_qps;
	bool leaving;

	struct mutex lock;
	bool removed;
	struct list_head maps;
	struct list_head attachments;
};

/* This lock protects xrma_devices, and so keeps a device on that list from being removed. */
extern struct rw_semaphore xrma_devices_lock;
extern struct list_head xrma_devices;

struct xrma_device *xrma_device_create(struct ib_device *ib, struct kobject *parent);
void xrma_device_unlist(struct xrma_device *device);
struct xrma_device *xrma_device_of(struct ib_device *ib);
bool xrma_device_exists(const char *name);

#define xrma_device_count_add(device, name, n)			\
	do {							\
		unsigned long __n = (n);			\
								\
		xrma_count_add(name, __n);			\
		this_cpu_add((device)->counters->name, __n);	\
	} while (0)
#define xrma_device_count(device, name) xrma_device_count_add(device, name, 1)

static inline struct xrma_device *xrma_device_get(struct xrma_device *device)
{
	kobject_get(&device->kobj);
	return device;
}

static inline void xrma_device_put(struct xrma_device *device)
{
	kobject_put(&device->kobj);
}

#endif /* XRMA_DEVICE_H */
