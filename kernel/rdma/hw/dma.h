/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DMA_H
#define XRMA_DMA_H

#include "mm/cache.h"
#include "rdma/hw/device.h"

/* The device would reach a copy of the pages, or reach them past the CPU's caches. */
#define XRMA_EBOUNCED EOPNOTSUPP

/**
 * struct xrma_segment - a run of bytes that is contiguous for the device
 * @addr: its DMA address
 * @offset: where it begins in the mapping
 * @length: its length in bytes
 */
struct xrma_segment {
	u64 addr;
	u32 offset;
	u32 length;
};

/**
 * struct xrma_dma - pinned pages, as one device sees them
 * @map: links it into its registration, if it has one
 * @device: the device, with a reference
 * @list: links it into the device's mappings, under that lock; empty once it is unmapped
 * @table: the scatterlist that was mapped
 * @direction: the direction that it was mapped for
 * @nr: the number of @segments
 * @segments: the mapped scatterlist again, as an array that can be searched
 */
struct xrma_dma {
	struct xrma_reg_map map;
	struct xrma_device *device;
	struct list_head list;
	struct sg_table table;
	enum dma_data_direction direction;
	unsigned int nr;
	struct xrma_segment segments[];
};

unsigned int xrma_dma_max_segment(struct ib_device *ib);
int xrma_dma_check_zero_copy(struct xrma_device *device);
struct xrma_dma *xrma_dma_create(struct xrma_device *device, struct page **pages,
				 unsigned long nr, bool write);
void xrma_dma_destroy(struct xrma_dma *dma);
void xrma_dma_unmap_all(struct xrma_device *device);
struct xrma_dma *xrma_dma_get(struct xrma_reg *reg, struct xrma_device *device);
const struct xrma_segment *xrma_dma_seek(const struct xrma_dma *dma, u32 offset);
u32 xrma_dma_gather(const struct xrma_dma *dma, u32 offset, u32 length, u32 lkey,
		    struct ib_sge *sges, int *nr);

/* Returns the mapping of @reg for @device, or NULL if it has none yet. */
static inline struct xrma_dma *xrma_dma_find(const struct xrma_reg *reg,
					     const struct xrma_device *device)
{
	/* Pairs with the cmpxchg() in xrma_dma_get(). */
	struct xrma_reg_map *map = smp_load_acquire(&reg->maps);

	while (map && map->owner != device)
		map = map->next;
	return map ? container_of(map, struct xrma_dma, map) : NULL;
}

#endif /* XRMA_DMA_H */
