/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_BUFFER_H
#define XRMA_BUFFER_H

#include "rdma/hw/qp.h"

struct xrma_buffer {
	void *data;
	u64 dma;
};

/**
 * struct xrma_buffers - kernel buffers of one size, mapped for a queue pair's device
 * @qp: the queue pair, whose user is charged for them; NULL until they are allocated
 * @nr: how many there are
 * @size: the size of each
 * @direction: what they are mapped for
 * @at: the buffers
 */
struct xrma_buffers {
	struct xrma_qp *qp;
	unsigned int nr;
	size_t size;
	enum dma_data_direction direction;
	struct xrma_buffer *at;
};

int xrma_buffers_alloc(struct xrma_buffers *buffers, struct xrma_qp *qp, unsigned int nr,
		       size_t size, enum dma_data_direction direction);
void xrma_buffers_free(struct xrma_buffers *buffers);

/* Takes a buffer back from the device, and returns its bytes. */
static inline void *xrma_buffer_for_cpu(const struct xrma_buffers *buffers, unsigned int index)
{
	ib_dma_sync_single_for_cpu(buffers->qp->device->ib, buffers->at[index].dma, buffers->size,
				   buffers->direction);
	return buffers->at[index].data;
}

/* Hands a buffer to the device, and returns the entry that names its first @len bytes. */
static inline struct ib_sge xrma_buffer_for_device(const struct xrma_buffers *buffers,
						   unsigned int index, u32 len)
{
	ib_dma_sync_single_for_device(buffers->qp->device->ib, buffers->at[index].dma,
				      buffers->size, buffers->direction);
	return (struct ib_sge) { buffers->at[index].dma, len, buffers->qp->pd->local_dma_lkey };
}

#endif /* XRMA_BUFFER_H */
