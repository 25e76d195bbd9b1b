// SPDX-License-Identifier: GPL-2.0
/*
 * The record of outstanding work requests. A carrier frees a request's entry when it has run the
 * request. A real driver frees it only when a completion of that request or a later one is polled.
 */
#include <linux/slab.h>

#include "mr.h"
#include "queue.h"

int adapter_queue_init(struct adapter_queue *queue, u32 depth)
{
	u32 length = roundup_pow_of_two(2 * depth + 1);

	queue->entries = kvcalloc(length, sizeof(*queue->entries), GFP_KERNEL);
	if (!queue->entries)
		return -ENOMEM;
	queue->mask = length - 1;
	queue->depth = depth;
	return 0;
}

void adapter_queue_free(struct adapter_queue *queue)
{
	kvfree(queue->entries);
}

/* Returns NULL if the queue is full. The entry counts once the caller has advanced the head. */
struct adapter_entry *adapter_queue_next(struct adapter_queue *queue, u64 wr_id)
{
	struct adapter_entry *entry = adapter_queue_entry(queue, queue->head);

	if (queue->head - queue->tail >= queue->depth || entry->awaited)
		return NULL;
	*entry = (struct adapter_entry){ .wr_id = wr_id, .number = queue->head };
	return entry;
}

static void check_mapping(struct adapter_device *dev, const struct adapter_entry *entry)
{
	ADAPTER_BROKEN(dev, !adapter_dma_is_mapped(&entry->ends),
		       "memory was unmapped before its work request had completed");
}

static void retire(struct adapter_device *dev, struct adapter_entry *entry, bool ran, bool live)
{
	if (live)
		check_mapping(dev, entry);
	if (entry->registration)
		adapter_mr_end_invalidation(dev, entry->invalidated_key, entry->registration, ran);
	entry->ends = (struct adapter_dma_ends){};
	entry->registration = 0;
	entry->awaited = false;
}

/**
 * adapter_queue_complete() - turn a carrier's completion into the caller's
 * @dev: the device
 * @queue: the queue that the request was posted to
 * @number: the request's number, of which only the bits that select an entry matter
 * @wc: the completion
 * @live: the QP has not been stopped, so the device may still reach what its requests name
 */
void adapter_queue_complete(struct adapter_device *dev, struct adapter_queue *queue, u32 number,
			    struct ib_wc *wc, bool live)
{
	struct adapter_entry *entry = adapter_queue_entry(queue, number);

	/* An unsignalled request that had failed would have had a completion of its own. */
	while (adapter_queue_is_outstanding(queue, entry->number)) {
		struct adapter_entry *oldest = adapter_queue_entry(queue, queue->tail++);

		if (oldest != entry && !oldest->awaited)
			retire(dev, oldest, true, live);
	}
	retire(dev, entry, wc->status == IB_WC_SUCCESS, live);

	wc->wr_id = entry->wr_id;
	/* rxe reports even the request that it has failed as flushed. */
	if (entry->piece_status)
		wc->status = entry->piece_status;
	else if (entry->failure && !queue->failed)
		wc->status = entry->failure;
	queue->failed |= wc->status != IB_WC_SUCCESS;
}

void adapter_queue_check_mappings(struct adapter_device *dev, struct adapter_queue *queue)
{
	for (u32 number = queue->tail; number != queue->head; number++)
		check_mapping(dev, adapter_queue_entry(queue, number));
}
