/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DEVICE_H
#define XRMA_DEVICE_H

#include <rdma/ib_verbs.h>

#include "../mm/cache.h"
#include "inject.h"
#include "rdma.h"

/**
 * struct xrma_device - an RDMA device that xrma can use
 * @list: in xrma_devices
 * @kobj: its directory in sysfs, and its references; @ib is kept by being in @links or @maps
 * @ib: the device
 * @counters: its share of XRMA_DEVICE_COUNTERS
 * @max_segment: of a scatterlist
 * @gone: it takes no new mapping; under @lock
 * @links: that have not let go of it
 * @lock: protects @maps
 * @maps: DMA mappings to undo before it goes
 */
struct xrma_device {
	struct list_head list;
	struct kobject kobj;
	struct ib_device *ib;
	struct xrma_counters __percpu *counters;
	unsigned int max_segment;
	bool gone;
	atomic_t links;
	struct mutex lock;
	struct list_head maps;
};

struct xrma_segment {
	u64 addr;
	u32 offset;
	u32 length;
};

/* Pinned pages, as one device sees them */
struct xrma_dma {
	struct xrma_reg_map map;
	struct xrma_device *device;
	struct list_head list;		/* empty once it is unmapped */
	struct sg_table table;
	enum dma_data_direction direction;
	unsigned int nr;
	struct xrma_segment segments[];
};

/* Where a queue pair is, for a connect that has no CM to find out */
struct xrma_route {
	struct xrma_device *device;
	u32 port;
	const struct ib_gid_attr *gid;
};

/* Protects xrma_devices, and keeps a device from going */
extern struct rw_semaphore xrma_devices_lock;
extern struct list_head xrma_devices;

/* device.c */
struct xrma_device *xrma_device_of(struct ib_device *ib);

/* dma.c */
struct xrma_dma *xrma_dma_create(struct xrma_device *device, struct page **pages,
				 unsigned long nr, bool write);
void xrma_dma_destroy(struct xrma_dma *dma);
void xrma_dma_unmap_all(struct xrma_device *device);
struct xrma_dma *xrma_dma_get(struct xrma_reg *reg, struct xrma_device *device);
u32 xrma_dma_gather(const struct xrma_dma *dma, u32 offset, u32 length, u32 lkey,
		    struct ib_sge *sges, int *nr);
struct ib_mr *xrma_dma_mr(const struct xrma_dma *dma, struct ib_pd *pd, u32 offset, u32 length,
			  unsigned long page_size);
u32 xrma_mr_pages(const struct ib_device *ib);
int xrma_mr_access(u32 rights);

/* route.c */
bool xrma_route_allows(const struct xrma_options *options, struct ib_device *ib, u32 port);
int xrma_route_source(struct net *net, const struct xrma_options *options,
		      const struct xrma_sockaddr *peer, struct xrma_sockaddr *source);
int xrma_route_find(struct net *net, const struct xrma_options *options,
		    const struct xrma_sockaddr *peer, struct xrma_route *route);
int xrma_route_path(struct net *net, const struct ib_gid_attr *gid,
		    const struct xrma_qp_address *peer, struct rdma_ah_attr *ah);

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

static inline struct xrma_dma *xrma_dma_find(const struct xrma_reg *reg,
					     const struct xrma_device *device)
{
	/* Pairs with the cmpxchg() in xrma_dma_get(). */
	struct xrma_reg_map *map = smp_load_acquire(&reg->maps);

	while (map && map->owner != device)
		map = map->next;
	return map ? container_of(map, struct xrma_dma, map) : NULL;
}

#endif /* XRMA_DEVICE_H */
