/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_ATTACHMENT_H
#define XRMA_ATTACHMENT_H

#include "mm/dmabuf.h"
#include "rdma/hw/dma.h"

struct xrma_reg *xrma_attachment_find_reg(const struct xrma_dmabuf *dmabuf,
					  const struct xrma_device *device);
struct xrma_reg *xrma_attachment_get_reg(struct xrma_dmabuf *dmabuf, struct xrma_device *device);
void xrma_attachments_detach_all(struct xrma_device *device);

/* Returns why the device cannot have a dma-buf, if that is what @err says; else XRMA_CAUSE_NONE. */
static inline enum xrma_cause xrma_attachment_cause(int err)
{
	if (err == -EUNATCH)
		return XRMA_CAUSE_ATTACH;
	if (err == -XRMA_EBOUNCED)
		return XRMA_CAUSE_DMA;
	return XRMA_CAUSE_NONE;
}

#endif /* XRMA_ATTACHMENT_H */
