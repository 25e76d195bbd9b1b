// SPDX-License-Identifier: GPL-2.0
/* Memory regions: fast-registration MRs for parts of DMA mappings. */
#include <linux/slab.h>
#include <uapi/linux/xrma.h>

#include "rdma/hw/inject.h"
#include "rdma/hw/mr.h"

/* Returns the access flags that give a peer XRMA_READ or XRMA_WRITE. */
int xrma_mr_access(u32 rights)
{
	int access = 0;

	if (rights & XRMA_READ)
		access |= IB_ACCESS_REMOTE_READ;
	if (rights & XRMA_WRITE)
		access |= IB_ACCESS_REMOTE_WRITE | IB_ACCESS_LOCAL_WRITE;
	return access;
}

/* Returns the largest page size, up to @most, that the device takes and the segments allow. */
static unsigned long xrma_mr_page_size(const struct xrma_device *device, struct scatterlist *sgl,
				       int nr, unsigned long most)
{
	u64 boundaries = most, sizes;
	int i;

	for (i = 1; i < nr; i++)
		boundaries |= sg_dma_address(&sgl[i]) |
			      (sg_dma_address(&sgl[i - 1]) + sg_dma_len(&sgl[i - 1]));
	sizes = device->page_sizes & GENMASK_ULL(__ffs64(boundaries), PAGE_SHIFT);
	return sizes ? BIT(__fls(sizes)) : device->base_page_size;
}

/* Fills @sgl with the parts of @nr segments that lie in [@offset, @offset + @length). */
static void xrma_mr_fill_sgl(struct scatterlist *sgl, const struct xrma_segment *segments, int nr,
			     u64 offset, u32 length)
{
	int i;

	sg_init_table(sgl, nr);
	for (i = 0; i < nr; i++) {
		u64 from = max(offset, segments[i].offset);
		u64 to = min(offset + length, xrma_segment_end(&segments[i]));

		sg_dma_address(&sgl[i]) = segments[i].addr + (from - segments[i].offset);
		sg_dma_len(&sgl[i]) = to - from;
	}
}

static struct ib_mr *xrma_mr_map(struct xrma_qp *qp, struct scatterlist *sgl, int nr,
				 unsigned long page_size)
{
	u64 skew = sg_dma_address(sgl) & (page_size - 1);
	u64 room = qp->device->max_mr_pages * page_size - skew, length = 0;
	struct ib_mr *mr;
	int i;

	for (i = 0; i < nr && length < room; i++) {
		sg_dma_len(&sgl[i]) = min_t(u64, sg_dma_len(&sgl[i]), room - length);
		length += sg_dma_len(&sgl[i]);
	}
	mr = xrma_mr_get(qp, DIV_ROUND_UP(skew + length, page_size));
	if (IS_ERR(mr))
		return mr;
	if (xrma_verb(ib_map_mr_sg(mr, sgl, i, NULL, page_size)) <= 0) {
		xrma_mr_discard(qp, mr);
		return ERR_PTR(-EIO);
	}
	/* A DMA address would tell the peer about this host's memory. */
	mr->iova = page_size + skew;
	return mr;
}

/*
 * Makes an MR for as much of a range of @dma as one can hold; its length says how much.
 * @page_size is that of the pages. The MR is ready for an IB_WR_REG_MR.
 */
struct ib_mr *xrma_mr_create(struct xrma_qp *qp, const struct xrma_dma *dma, u64 offset, u32 length,
			     unsigned long page_size)
{
	const struct xrma_segment *first = xrma_dma_seek(dma, offset);
	int nr = xrma_dma_seek(dma, offset + length - 1) - first + 1;
	struct scatterlist *sgl;
	struct ib_mr *mr;

	nr = min_t(int, nr, qp->device->max_mr_pages);
	sgl = kvmalloc_array(nr, sizeof(*sgl), GFP_KERNEL);
	if (!sgl)
		return ERR_PTR(-ENOMEM);
	xrma_mr_fill_sgl(sgl, first, nr, offset, length);
	mr = xrma_mr_map(qp, sgl, nr, xrma_mr_page_size(qp->device, sgl, nr, page_size));
	kvfree(sgl);
	if (!IS_ERR(mr))
		xrma_device_count(dma->device, mr_registrations);
	return mr;
}
