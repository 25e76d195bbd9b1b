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
 * @offset: where it begins in the mapping; it ends where the next begins
 */
struct xrma_segment {
	u64 addr;
	u64 offset;
};

/**
 * struct xrma_dma - pinned pages or a dma-buf, as one device sees them
 * @map: links it into its registration, if it has one
 * @device: the device, with a reference
 * @list: links it into the device's mappings, under that lock; empty once it is unmapped
 * @table: the scatterlist that was mapped
 * @direction: the direction that it was mapped for
 * @nr: the number of @segments
 * @segments: the mapped scatterlist again, as an array that can be searched, and then its end
 *
 * That of a dma-buf only describes the exporter's mapping. It has no @list, @table or @direction,
 * and no reference to @device.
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
struct xrma_dma *xrma_dma_describe(struct xrma_device *device, const struct sg_table *table,
				   u64 size);
unsigned long xrma_dma_page_size(const struct xrma_dma *dma, unsigned long most);
void xrma_dma_destroy(struct xrma_dma *dma);
void xrma_dma_unmap_all(struct xrma_device *device);
struct xrma_dma *xrma_dma_get(struct xrma_reg *reg, struct xrma_device *device);
const struct xrma_segment *xrma_dma_seek(const struct xrma_dma *dma, u64 offset);
u32 xrma_dma_gather(const struct xrma_dma *dma, u64 offset, u32 length, u32 lkey,
		    struct ib_sge *sges, int *nr);

/* Returns the offset in the mapping of the byte after the last of @segment. */
static inline u64 xrma_segment_end(const struct xrma_segment *segment)
{
	return segment[1].offset;
}

/* Returns the mapping of @reg for @device, or NULL if it has none yet. */
static inline struct xrma_dma *xrma_dma_find(const struct xrma_reg *reg,
					     const struct xrma_device *device)
{
	struct xrma_reg_map *map = xrma_reg_map_find(&reg->maps, device);

	return map ? container_of(map, struct xrma_dma, map) : NULL;
}

#endif /* XRMA_DMA_H */
