/* SPDX-License-Identifier: GPL-2.0 */
/* What xrma is to make of the guest's device, which may be modelled on an adapter. */
#ifndef ADAPTER_H
#define ADAPTER_H

#include "helpers.h"

#define MODEL		"/sys/kernel/debug/xrma_adapter/"
#define MODEL_PARAMETER	"/sys/module/xrma_adapter/parameters/"

/* These are the rows of the table in Documentation/drivers.md. */
struct adapter {
	const char *name;
	unsigned int most_inline;
	unsigned int mr_pages;
	bool huge_pages;
	bool reuses_mrs;
	bool atomics;
};

static inline const struct adapter *adapter(void)
{
	static const struct adapter adapters[] = {
		{ "rxe", 512, 512, .huge_pages = true, .atomics = true },
		{ "siw", 64, 256 },
		{ "mlx5", 512, 512, .huge_pages = true, .reuses_mrs = true },
		{ "mlx4", 0, 511, .huge_pages = true, .reuses_mrs = true, .atomics = true },
		{ "bnxt_re", 0, 512, .huge_pages = true, .reuses_mrs = true, .atomics = true },
		{ "hns", 32, 512, .huge_pages = true, .atomics = true },
		{ "irdma", 64, 256, .huge_pages = true, .reuses_mrs = true },
		{ "irdma_roce", 96, 512, .huge_pages = true, .reuses_mrs = true },
		{ "erdma", 64, 256, .reuses_mrs = true },
		{ "cxgb4", 64, 128, .huge_pages = true, .reuses_mrs = true },
		{},
	};
	const char *name = getenv("XRMA_TEST_ADAPTER");
	const struct adapter *found = adapters;

	if (!name || !strcmp(name, "none"))
		name = driver();
	while (found->name && strcmp(found->name, name))
		found++;
	must(found->name);
	return found;
}

/* Whether the device's DMA is bounced, so that every transfer is emulated */
static inline bool bounced(void)
{
	const char *dma = getenv("XRMA_TEST_DMA");

	return dma && !strcmp(dma, "swiotlb");
}

/* Returns what is granted of an inline size that the device could grant exactly, or of more. */
static inline unsigned int granted_inline(unsigned int asked)
{
	return asked < adapter()->most_inline ? asked : adapter()->most_inline;
}

#endif /* ADAPTER_H */
