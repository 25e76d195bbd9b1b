/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_QUEUE_H
#define ADAPTER_QUEUE_H

#include "device.h"
#include "dma.h"

/**
 * struct adapter_entry - a work request that has been posted
 * @wr_id: the caller's identifier
 * @ends: the memory that it names by DMA address
 * @number: its place in the sequence of its queue
 * @length: the bytes of all its SGEs
 * @invalidated_key: the key of the MR that it invalidates
 * @registration: the registration of that MR which it ends, or zero if it ends none
 * @failure: the status that it completes with, unless an earlier request has failed
 * @piece_status: the first error of its pieces, if it has been split
 * @awaited: it is signalled, and its completion has not been polled
 */
struct adapter_entry {
	u64 wr_id;
	struct adapter_dma_ends ends;
	u32 number;
	u32 length;
	u32 invalidated_key;
	u32 registration;
	enum ib_wc_status failure;
	enum ib_wc_status piece_status;
	bool awaited;
};

/**
 * struct adapter_queue - a send or a receive queue, guarded by its QP's lock
 * @entries: a ring that is longer than @depth, because siw can complete a READ after later requests
 * @mask: the length of the ring, less one
 * @depth: the number of requests that the caller may have outstanding
 * @head: the number of the next request
 * @tail: the number of the oldest request that no polled completion has covered
 * @failed: a completion with an error has been polled
 */
struct adapter_queue {
	struct adapter_entry *entries;
	u32 mask;
	u32 depth;
	u32 head;
	u32 tail;
	bool failed;
};

int adapter_queue_init(struct adapter_queue *queue, u32 depth);
void adapter_queue_free(struct adapter_queue *queue);
struct adapter_entry *adapter_queue_next(struct adapter_queue *queue, u64 wr_id);
void adapter_queue_complete(struct adapter_device *dev, struct adapter_queue *queue, u32 number,
			    struct ib_wc *wc, bool live);
void adapter_queue_check_mappings(struct adapter_device *dev, struct adapter_queue *queue);

static inline struct adapter_entry *adapter_queue_entry(struct adapter_queue *queue, u32 number)
{
	return &queue->entries[number & queue->mask];
}

static inline bool adapter_queue_is_outstanding(const struct adapter_queue *queue, u32 number)
{
	return number - queue->tail < queue->head - queue->tail;
}

#endif /* ADAPTER_QUEUE_H */
