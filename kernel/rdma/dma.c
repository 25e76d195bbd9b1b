// SPDX-License-Identifier: GPL-2.0
/* Pinned pages as a device sees them: DMA mappings, gather lists and MRs. */
#include <linux/slab.h>

#include "device.h"
#include "wire.h"

/* Below what any driver's ib_alloc_mr() makes a large allocation for */
#define XRMA_MR_PAGES 512

u32 xrma_mr_pages(const struct ib_device *ib)
{
	return min_t(u32, ib->attrs.max_fast_reg_page_list_len, XRMA_MR_PAGES);
}

int xrma_mr_access(u32 rights)
{
	return (rights & XRMA_WIRE_MAY_READ ? IB_ACCESS_REMOTE_READ : 0) |
	       (rights & XRMA_WIRE_MAY_WRITE ? IB_ACCESS_REMOTE_WRITE | IB_ACCESS_LOCAL_WRITE : 0) |
	       (rights & XRMA_WIRE_MAY_ATOMIC ? IB_ACCESS_REMOTE_ATOMIC : 0);
}

static void xrma_dma_unmap(struct xrma_dma *dma)
{
	lockdep_assert_held(&dma->device->lock);
	list_del_init(&dma->list);
	ib_dma_unmap_sgtable_attrs(dma->device->ib, &dma->table, dma->direction, 0);
}

void xrma_dma_unmap_all(struct xrma_device *device)
{
	struct xrma_dma *dma, *next;

	mutex_lock(&device->lock);
	device->gone = true;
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
	u32 offset = 0;
	int i;

	for_each_sgtable_dma_sg(&dma->table, sg, i) {
		dma->segments[i] =
			(struct xrma_segment) { sg_dma_address(sg), offset, sg_dma_len(sg) };
		offset += sg_dma_len(sg);
	}
	dma->nr = dma->table.nents;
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
	dma = kvmalloc(struct_size(dma, segments, table.orig_nents), GFP_KERNEL_ACCOUNT);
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
	if (device->gone)
		err = -ENODEV;
	else if (xrma_verb(ib_dma_map_sgtable_attrs(device->ib, &dma->table, dma->direction, 0)))
		err = -ENOMEM;
	else
		list_add(&dma->list, &device->maps);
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

/* The result lives as long as @reg. */
struct xrma_dma *xrma_dma_get(struct xrma_reg *reg, struct xrma_device *device)
{
	struct xrma_dma *dma, *new = NULL;

	for (;;) {
		struct xrma_reg_map *head = READ_ONCE(reg->maps);

		dma = xrma_dma_find(reg, device);
		if (dma) {
			if (new)
				xrma_dma_destroy(new);
			return dma;
		}
		new = new ?: xrma_dma_create(device, reg->pages, xrma_reg_size(reg) >> PAGE_SHIFT,
					     reg->writable);
		if (IS_ERR(new))
			return new;
		new->map.next = head;
		if (cmpxchg(&reg->maps, head, &new->map) == head)
			return new;
	}
}

static const struct xrma_segment *xrma_dma_seek(const struct xrma_dma *dma, u32 offset)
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
u32 xrma_dma_gather(const struct xrma_dma *dma, u32 offset, u32 length, u32 lkey,
		    struct ib_sge *sges, int *nr)
{
	const struct xrma_segment *segment = xrma_dma_seek(dma, offset);
	u32 done = 0;
	int i;

	for (i = 0; i < *nr && done < length; i++, segment++) {
		u32 skip = offset + done - segment->offset;

		sges[i].addr = segment->addr + skip;
		sges[i].length = min(segment->length - skip, length - done);
		sges[i].lkey = lkey;
		done += sges[i].length;
	}
	*nr = i;
	return done;
}

/* The largest size that the device takes, the pages have, and the joints allow */
static unsigned long xrma_dma_page_size(const struct ib_device *ib, struct scatterlist *sgl, int nr,
					unsigned long most)
{
	u64 joints = most, sizes;
	int i;

	for (i = 1; i < nr; i++)
		joints |= sg_dma_address(&sgl[i]) |
			  (sg_dma_address(&sgl[i - 1]) + sg_dma_len(&sgl[i - 1]));
	sizes = ib->attrs.page_size_cap & GENMASK_ULL(__ffs64(joints), PAGE_SHIFT);
	return sizes ? BIT(__fls(sizes)) : PAGE_SIZE;
}

/*
 * An MR for as much of a range as one can hold; its length says how much. It is
 * ready for an IB_WR_REG_MR.
 */
struct ib_mr *xrma_dma_mr(const struct xrma_dma *dma, struct ib_pd *pd, u32 offset, u32 length,
			  unsigned long page_size)
{
	const struct xrma_segment *first = xrma_dma_seek(dma, offset);
	int nr = xrma_dma_seek(dma, offset + length - 1) - first + 1, i;
	struct scatterlist *sgl;
	struct ib_mr *mr;
	u64 skew;

	nr = min_t(int, nr, xrma_mr_pages(pd->device));
	sgl = kvmalloc_array(nr, sizeof(*sgl), GFP_KERNEL);
	if (!sgl)
		return ERR_PTR(-ENOMEM);
	sg_init_table(sgl, nr);
	for (i = 0; i < nr; i++) {
		u32 from = max(offset, first[i].offset);

		sg_dma_address(&sgl[i]) = first[i].addr + (from - first[i].offset);
		sg_dma_len(&sgl[i]) =
			min(offset + length, first[i].offset + first[i].length) - from;
	}

	page_size = xrma_dma_page_size(pd->device, sgl, nr, page_size);
	skew = sg_dma_address(sgl) & (page_size - 1);
	length = min_t(u64, length, xrma_mr_pages(pd->device) * page_size - skew);
	for (i = 0, offset = 0; i < nr && offset < length; offset += sg_dma_len(&sgl[i++]))
		sg_dma_len(&sgl[i]) = min(sg_dma_len(&sgl[i]), length - offset);

	mr = xrma_verb_ptr(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG,
				       DIV_ROUND_UP(skew + offset, page_size)));
	if (!IS_ERR(mr) && xrma_verb(ib_map_mr_sg(mr, sgl, i, NULL, page_size)) <= 0) {
		ib_dereg_mr(mr);
		mr = ERR_PTR(-EIO);
	}
	kvfree(sgl);
	if (IS_ERR(mr))
		return mr;
	/* A DMA address would tell the peer about this host's memory. */
	mr->iova = page_size + skew;
	ib_update_fast_reg_key(mr, get_random_u8());
	xrma_device_count(dma->device, mr_registrations);
	return mr;
}
