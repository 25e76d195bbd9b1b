// SPDX-License-Identifier: GPL-2.0
/*
 * A PCI function for callers to map their memory for, and the way back from its DMA addresses to
 * the kernel addresses that the carriers expect. That way leads where a device's access would:
 * through the IOMMU's tables, or into a bounce buffer.
 *
 * A user program's MRs are mapped too, but the carriers reach their pages directly. With bounce
 * buffers, such an MR therefore gets its first contents back when it is deregistered.
 */
#include <linux/dma-direct.h>
#include <linux/iommu.h>
#include <linux/pci.h>
#include <linux/sizes.h>

#include "dma.h"

#define PCI_DEVICE_ID_QEMU_TESTDEV	0x0005

static struct device *function;
/* This is set only if an IOMMU translates the function's addresses. */
static struct iommu_domain *domain;

static int probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct iommu_domain *attached = iommu_get_domain_for_dev(&pci->dev);
	int err;

	if (function)
		return -EBUSY;
	err = dma_set_mask_and_coherent(&pci->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	/* mlx5 and hns set this size, mlx4 sets 1 GiB, and the others set no limit. */
	dma_set_max_seg_size(&pci->dev, SZ_2G);

	if (attached && (attached->type & __IOMMU_DOMAIN_PAGING))
		domain = attached;
	function = get_device(&pci->dev);
	dev_info(function, "DMA is %s\n", domain ? "translated" : "direct");
	return 0;
}

static const struct pci_device_id ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT, PCI_DEVICE_ID_QEMU_TESTDEV) },
	{}
};

static struct pci_driver driver = {
	.name = "xrma_adapter",
	.id_table = ids,
	.probe = probe,
	.driver = {
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
		.suppress_bind_attrs = true,
	},
};

int adapter_dma_init(void)
{
	int err = pci_register_driver(&driver);

	if (err)
		return err;
	if (!function) {
		pr_err("xrma_adapter: dma=1 needs QEMU's pci-testdev\n");
		pci_unregister_driver(&driver);
		return -ENODEV;
	}
	return 0;
}

/* With NULL as its DMA device, the RDMA core hands out kernel addresses. */
struct device *adapter_dma_device(void)
{
	return function;
}

/* Tells whether neighbouring DMA addresses can lead to pages that lie apart. */
bool adapter_dma_scatters(void)
{
	return domain;
}

/* Returns zero for an address that leads to no memory. */
static u64 to_virt(u64 dma)
{
	phys_addr_t phys;

	if (!function)
		return dma;
	if (domain)
		phys = iommu_iova_to_phys(domain, dma);
	else
		phys = dma_to_phys(function, dma);
	if (!phys || !pfn_valid(PHYS_PFN(phys)))
		return 0;
	return (uintptr_t)phys_to_virt(phys);
}

/**
 * adapter_dma_translate() - find the first contiguous piece of a range of DMA addresses
 * @dma: the start of the range
 * @length: its length, which is not zero
 * @virt: is set to the kernel address of the piece
 * @ends: is extended to the end of the piece
 *
 * Return: The length of the piece, or zero if @dma is not mapped.
 */
u64 adapter_dma_translate(u64 dma, u64 length, u64 *virt, struct adapter_dma_ends *ends)
{
	u64 piece = length;

	*virt = to_virt(dma);
	if (!*virt)
		return 0;
	if (domain) {
		piece = PAGE_SIZE - offset_in_page(dma);
		while (piece < length && to_virt(dma + piece) == *virt + piece)
			piece += PAGE_SIZE;
		piece = min(piece, length);
	}

	if (!ends->virt[0]) {
		ends->dma[0] = dma;
		ends->virt[0] = *virt;
	}
	ends->dma[1] = dma + piece - 1;
	ends->virt[1] = *virt + piece - 1;
	return piece;
}

/* Only an IOMMU shows that a mapping has gone. */
bool adapter_dma_is_mapped(const struct adapter_dma_ends *ends)
{
	if (!domain || !ends->virt[0])
		return true;
	return to_virt(ends->dma[0]) == ends->virt[0] && to_virt(ends->dma[1]) == ends->virt[1];
}
