// SPDX-License-Identifier: GPL-2.0
/* Kernel buffers that a device sends from or receives into. */
#include <linux/slab.h>

#include "rdma/hw/buffer.h"
#include "rdma/hw/inject.h"

static long xrma_buffers_charge(unsigned int nr, size_t size)
{
	return nr * roundup_pow_of_two(size);
}

static int xrma_buffer_alloc(const struct xrma_buffers *buffers, struct xrma_buffer *buffer)
{
	void *data = kzalloc(buffers->size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	struct ib_device *ib = buffers->qp->device->ib;

	if (!data)
		return -ENOMEM;
	buffer->dma = ib_dma_map_single(ib, data, buffers->size, buffers->direction);
	if (xrma_verb(ib_dma_mapping_error(ib, buffer->dma))) {
		kfree(data);
		return -ENOMEM;
	}
	buffer->data = data;
	return 0;
}

/* Even if this fails, xrma_buffers_free() must follow. */
int xrma_buffers_alloc(struct xrma_buffers *buffers, struct xrma_qp *qp, unsigned int nr,
		       size_t size, enum dma_data_direction direction)
{
	unsigned int i;
	int err;

	err = xrma_user_charge(qp->user, queue_bytes, xrma_buffers_charge(nr, size));
	if (err)
		return err;
	*buffers = (struct xrma_buffers) { qp, nr, size, direction };
	buffers->at = kvcalloc(nr, sizeof(*buffers->at), GFP_KERNEL_ACCOUNT);
	if (!buffers->at)
		return -ENOMEM;
	for (i = 0; i < nr && !err; i++)
		err = xrma_buffer_alloc(buffers, &buffers->at[i]);
	return err;
}

/* The device no longer uses them. They need not have been allocated. */
void xrma_buffers_free(struct xrma_buffers *buffers)
{
	struct xrma_qp *qp = buffers->qp;
	unsigned int i;

	if (!qp)
		return;
	for (i = 0; buffers->at && i < buffers->nr && buffers->at[i].data; i++) {
		ib_dma_unmap_single(qp->device->ib, buffers->at[i].dma, buffers->size,
				    buffers->direction);
		kfree_sensitive(buffers->at[i].data);
	}
	kvfree(buffers->at);
	xrma_user_uncharge(qp->user, queue_bytes, xrma_buffers_charge(buffers->nr, buffers->size));
}
