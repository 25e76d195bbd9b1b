/* SPDX-License-Identifier: GPL-2.0 */
/* What older kernels lack of the RDMA core and of DMA. base/compat.h has all else. */
#ifndef XRMA_HW_COMPAT_H
#define XRMA_HW_COMPAT_H

#include <linux/iommu.h>
#include <rdma/ib_verbs.h>

#include "base/compat.h"

#if !XRMA_HAVE_SG_ALLOC_TABLE_FROM_PAGES_SEGMENT
#define sg_alloc_table_from_pages_segment(table, pages, nr, offset, size, max_segment, gfp)	\
	PTR_ERR_OR_ZERO(__sg_alloc_table_from_pages(table, pages, nr, offset, size,		\
						    max_segment, NULL, 0, gfp))
#endif

#if !XRMA_HAVE_IOMMU_IS_DMA_DOMAIN
#define iommu_is_dma_domain(domain) ((domain)->type & __IOMMU_DOMAIN_DMA_API)
#endif

#if !XRMA_HAVE_IB_DMA_MAP_SGTABLE
static inline int ib_dma_map_sgtable_attrs(struct ib_device *ib, struct sg_table *table,
					   enum dma_data_direction direction, unsigned long attrs)
{
	int nents = ib_dma_map_sg_attrs(ib, table->sgl, table->orig_nents, direction, attrs);

	if (!nents)
		return -EIO;
	table->nents = nents;
	return 0;
}

static inline void ib_dma_unmap_sgtable_attrs(struct ib_device *ib, struct sg_table *table,
					      enum dma_data_direction direction,
					      unsigned long attrs)
{
	ib_dma_unmap_sg_attrs(ib, table->sgl, table->orig_nents, direction, attrs);
}
#endif

/*
 * Before Linux 6.0, rxe goes on with a read whose MR has been deregistered. Its headers show
 * nothing of that, but an RDMA stack that knows erdma is at least that new.
 */
#define XRMA_RXE_READS_OUTLIVE_MR (!XRMA_HAVE_ERDMA)

/* The number is ABI, so the driver has it too where it is built outside the kernel. */
#if !XRMA_HAVE_ERDMA
#define RDMA_DRIVER_ERDMA 19
#endif

#endif /* XRMA_HW_COMPAT_H */
