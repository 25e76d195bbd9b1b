/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_DMA_H
#define ADAPTER_DMA_H

#include <linux/types.h>

struct device;

/**
 * struct adapter_dma_ends - where the first and the last byte of some memory were mapped
 * @dma: the DMA addresses of the two bytes
 * @virt: the kernel addresses that those led to, or zero while no memory has been translated
 */
struct adapter_dma_ends {
	u64 dma[2];
	u64 virt[2];
};

int adapter_dma_init(void);
struct device *adapter_dma_device(void);
bool adapter_dma_scatters(void);
u64 adapter_dma_translate(u64 dma, u64 length, u64 *virt, struct adapter_dma_ends *ends);
bool adapter_dma_is_mapped(const struct adapter_dma_ends *ends);

#endif /* ADAPTER_DMA_H */
