// SPDX-License-Identifier: GPL-2.0
/* Memory as a device sees it: DMA mappings, and gather lists for those. */
#include <linux/dma-map-ops.h>
#include <linux/iommu.h>
#include <linux/slab.h>

#include "rdma/hw/compat.h"
#include "rdma/hw/dma.h"
#include "rdma/hw/inject.h"

/*
 * Only mappings that need no sync are kept, and several may have the same page. Syncing one that
 * is refused would copy its bounce buffer over what the process has stored since.
 */
#define XRMA_DMA_ATTRS DMA_ATTR_SKIP_CPU_SYNC

unsigned int xrma_dma_max_segment(struct ib_device *ib)
{
	size_t most = ib_dma_max_seg_size(ib);

	if (!ib_uses_virt_dma(ib))
		most = min(most, dma_max_mapping_size(ib->dma_device));
	return max_t(size_t, most, PAGE_SIZE);
}

/*
 * Returns whether the device and the CPU see the same bytes in the whole pages mapped at @addr,
 * with no sync between. A peer's access gives this host no moment to make one.
 */
static bool xrma_dma_is_shared(struct ib_device *ib, u64 addr)
{
	struct device *dev = ib->dma_device;
	struct iommu_domain *domain;

	if (ib_uses_virt_dma(ib) || !dma_need_sync(dev, addr))
		return true;
	/* Behind an IOMMU that answer is only "perhaps", and whole pages are never bounced. */
	domain = iommu_get_domain_for_dev(dev);
	return domain && iommu_is_dma_domain(domain) && dev_is_dma_coherent(dev);
}

/* Finds out whether the device can do zero-copy at all, so that nothing is pinned in vain. */
int xrma_dma_check_zero_copy(struct xrma_device *device)
{
	struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	struct ib_device *ib = device->ib;
	int err = -ENOMEM;
	u64 addr;

	if (!page)
		return -ENOMEM;
	addr = ib_dma_map_page(ib, page, 0, PAGE_SIZE, DMA_BIDIRECTIONAL);
	if (!ib_dma_mapping_error(ib, addr)) {
		device->zero_copy = xrma_dma_is_shared(ib, addr);
		ib_dma_unmap_page(ib, addr, PAGE_SIZE, DMA_BIDIRECTIONAL);
		err = 0;
	}
	__free_page(page);
	return err;
}

/* A device with a narrow DMA mask has only some pages bounced, so each mapping is checked. */
static int xrma_dma_map(struct xrma_dma *dma)
{
	struct ib_device *ib = dma->device->ib;
	struct scatterlist *sg;
	int i;

	lockdep_assert_held(&dma->device->lock);
	if (dma->device->removed)
		return -ENODEV;
	if (xrma_verb(ib_dma_map_sgtable_attrs(ib, &dma->table, dma->direction, XRMA_DMA_ATTRS)))
		return -ENOMEM;
	for_each_sgtable_dma_sg(&dma->table, sg, i) {
		if (xrma_dma_is_shared(ib, sg_dma_address(sg)))
			continue;
		ib_dma_unmap_sgtable_attrs(ib, &dma->table, dma->direction, XRMA_DMA_ATTRS);
		return -XRMA_EBOUNCED;
	}
	list_add(&dma->list, &dma->device->maps);
	return 0;
}

static void xrma_dma_unmap(struct xrma_dma *dma)
{
	lockdep_assert_held(&dma->device->lock);
	list_del_init(&dma->list);
	ib_dma_unmap_sgtable_attrs(dma->device->ib, &dma->table, dma->direction, XRMA_DMA_ATTRS);
}

/* The device is being removed. The pages stay pinned, since other devices may use them. */
void xrma_dma_unmap_all(struct xrma_device *device)
{
	struct xrma_dma *dma, *next;

	mutex_lock(&device->lock);
	device->removed = true;
	list_for_each_entry_safe(dma, next, &device->maps, list) {
		xrma_dma_unmap(dma);
		cond_resched();
	}
	mutex_unlock(&device->lock);
}

void xrma_dma_destroy(struct xrma_dma *dma)
{
	struct xrma_device *device = dma->device;

	mutex_lock(&device->lock);
	if (!list_empty(&dma->list))
		xrma_dma_unmap(dma);
	mutex_unlock(&device->lock);
	sg_free_table(&dma->table);
	kvfree(dma);
	xrma_device_put(device);
}

static void xrma_dma_release(struct xrma_reg_map *map)
{
	xrma_dma_destroy(container_of(map, struct xrma_dma, map));
}

static void xrma_dma_index(struct xrma_dma *dma)
{
	struct scatterlist *sg;
	u64 offset = 0;
	int i;

	for_each_sgtable_dma_sg(&dma->table, sg, i) {
		dma->segments[i] = (struct xrma_segment) { sg_dma_address(sg), offset };
		offset += sg_dma_len(sg);
	}
	dma->nr = dma->table.nents;
	dma->segments[dma->nr].offset = offset;
}

struct xrma_dma *xrma_dma_create(struct xrma_device *device, struct page **pages,
				 unsigned long nr, bool write)
{
	struct xrma_dma *dma;
	struct sg_table table;
	int err;

	err = sg_alloc_table_from_pages_segment(&table, pages, nr, 0, nr << PAGE_SHIFT,
						device->max_segment, GFP_KERNEL_ACCOUNT);
	if (err)
		return ERR_PTR(err);
	dma = kvmalloc(struct_size(dma, segments, table.orig_nents + 1), GFP_KERNEL_ACCOUNT);
	if (!dma) {
		sg_free_table(&table);
		return ERR_PTR(-ENOMEM);
	}
	dma->map = (struct xrma_reg_map) { .owner = device, .release = xrma_dma_release };
	dma->device = xrma_device_get(device);
	INIT_LIST_HEAD(&dma->list);
	dma->table = table;
	dma->direction = write ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;

	mutex_lock(&device->lock);
	err = xrma_dma_map(dma);
	if (!err)
		xrma_dma_index(dma);
	mutex_unlock(&device->lock);
	if (err) {
		xrma_dma_destroy(dma);
		return ERR_PTR(err);
	}
	xrma_device_count(device, dma_maps);
	return dma;
}

/* Adds @sg to the segments of @dma. Exporters often give an entry for each page, so runs merge. */
static int xrma_dma_append(struct xrma_dma *dma, struct scatterlist *sg)
{
	struct xrma_segment *end = &dma->segments[dma->nr];
	u64 addr = sg_dma_address(sg), length = sg_dma_len(sg), last_length = 0;

	if (!PAGE_ALIGNED(addr | length))
		return -EINVAL;
	if (!length)
		return 0;
	if (!xrma_dma_is_shared(dma->device->ib, addr))
		return -XRMA_EBOUNCED;
	if (dma->nr)
		last_length = end->offset - end[-1].offset;
	if (last_length && end[-1].addr + last_length == addr &&
	    last_length + length <= dma->device->max_segment) {
		end->offset += length;
		return 0;
	}
	end->addr = addr;
	end[1].offset = end->offset + length;
	dma->nr++;
	return 0;
}

/*
 * Describes the mapping that an exporter has made of its @size bytes. Returns -EINVAL if that is
 * too short, or is not of whole pages. kvfree() frees the result.
 */
struct xrma_dma *xrma_dma_describe(struct xrma_device *device, const struct sg_table *table,
				   u64 size)
{
	struct scatterlist *sg;
	struct xrma_dma *dma;
	int err, i;

	dma = kvzalloc(struct_size(dma, segments, table->nents + 1UL),
		       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!dma)
		return ERR_PTR(-ENOMEM);
	dma->map.owner = device;
	dma->device = device;
	for_each_sgtable_dma_sg(table, sg, i) {
		err = xrma_dma_append(dma, sg);
		if (err)
			goto free;
		cond_resched();
	}
	if (dma->segments[dma->nr].offset >= size)
		return dma;
	err = -EINVAL;
free:
	kvfree(dma);
	return ERR_PTR(err);
}

/* Returns the largest page size, up to @most, of which the mapping is an array. */
unsigned long xrma_dma_page_size(const struct xrma_dma *dma, unsigned long most)
{
	u64 boundaries = most;
	unsigned int i;

	for (i = 0; i < dma->nr; i++)
		boundaries |= dma->segments[i].addr | dma->segments[i].offset;
	return BIT(__ffs64(boundaries));
}

/* Returns the mapping of @reg for @device, and makes it if need be. It lives as long as @reg. */
struct xrma_dma *xrma_dma_get(struct xrma_reg *reg, struct xrma_device *device)
{
	struct xrma_dma *dma = xrma_dma_find(reg, device);

	if (dma)
		return dma;
	dma = xrma_dma_create(device, reg->pages, PFN_DOWN(xrma_reg_size(reg)), reg->writable);
	if (IS_ERR(dma))
		return dma;
	return container_of(xrma_reg_map_add(&reg->maps, &dma->map), struct xrma_dma, map);
}

/* Returns the segment that holds the byte at @offset. */
const struct xrma_segment *xrma_dma_seek(const struct xrma_dma *dma, u64 offset)
{
	unsigned int lo = 0, hi = dma->nr;

	while (hi - lo > 1) {
		unsigned int mid = (lo + hi) / 2;

		if (dma->segments[mid].offset <= offset)
			lo = mid;
		else
			hi = mid;
	}
	return &dma->segments[lo];
}

/* Fills up to *@nr entries, and sets *@nr. Returns the bytes that they cover. */
u32 xrma_dma_gather(const struct xrma_dma *dma, u64 offset, u32 length, u32 lkey,
		    struct ib_sge *sges, int *nr)
{
	const struct xrma_segment *segment = xrma_dma_seek(dma, offset);
	u32 done = 0;
	int i;

	for (i = 0; i < *nr && done < length; i++, segment++) {
		u64 at = offset + done;

		sges[i].addr = segment->addr + (at - segment->offset);
		sges[i].length = min_t(u64, xrma_segment_end(segment) - at, length - done);
		sges[i].lkey = lkey;
		done += sges[i].length;
	}
	*nr = i;
	return done;
}
