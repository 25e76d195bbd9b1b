/* SPDX-License-Identifier: GPL-2.0 */
/* The send queue's ring, which only sendq.c and sendq_data.c use. */
#ifndef XRMA_SENDQ_RING_H
#define XRMA_SENDQ_RING_H

#include "rdma/hw/chain.h"
#include "rdma/hw/sendq.h"

/*
 * A queue pair works in order, so whatever is added waits for all the data ahead of it. Data is
 * cut into slices, and four at a time are posted. Where one endpoint could hold up another,
 * the slices are short.
 */
#define XRMA_SLICE		SZ_1M
#define XRMA_SHARED_SLICE	SZ_128K
#define XRMA_SLICES		4

/**
 * struct xrma_sendq_entry - the work requests of one send, until they have completed
 * @send: what their owner wants back
 * @sink: the MR that an iWARP read writes to
 * @data_bytes: their share of the queue's data_bytes
 * @data_wrs: their share of the queue's data_wrs
 * @is_reg: it counts in the queue's reg_wrs
 * @is_atomic: its result is written to the queue's results, at the entry's own index
 * @needs_own_wc: it is an iWARP read, which later work requests can complete ahead of
 */
struct xrma_sendq_entry {
	struct xrma_send send;
	struct ib_mr *sink;
	u32 data_bytes;
	u8 data_wrs;
	bool is_reg;
	bool is_atomic;
	bool needs_own_wc;
};

void xrma_sendq_post(struct xrma_sendq *sendq);
void xrma_sendq_arm(struct xrma_sendq *sendq);
void xrma_sendq_wake(struct xrma_sendq *sendq);

static inline struct xrma_sendq_entry *xrma_sendq_entry(struct xrma_sendq *sendq, u32 index)
{
	return &sendq->entries[index & sendq->mask];
}

static inline size_t xrma_sendq_result_offset(const struct xrma_sendq *sendq, u32 index)
{
	return (index & sendq->mask) * sizeof(u64);
}

/* Returns the chain, with room in it for the work requests of one more entry. */
static inline struct xrma_chain *xrma_sendq_chain(struct xrma_sendq *sendq, u32 inline_len)
{
	/* A chain completes as a whole, and a shared queue must not drain between slices. */
	if (!xrma_chain_has_room(sendq->chain, inline_len) ||
	    (READ_ONCE(sendq->shared) && sendq->chain->data_bytes >= XRMA_SHARED_SLICE))
		xrma_sendq_post(sendq);
	return sendq->chain;
}

/* Makes the entry for the work requests that have been chained since the last one. */
static inline struct xrma_sendq_entry *xrma_sendq_push(struct xrma_sendq *sendq,
						       const struct xrma_send *send)
{
	struct xrma_sendq_entry *entry = xrma_sendq_entry(sendq, sendq->tail);

	lockdep_assert_held(&sendq->lock);
	WARN_ON_ONCE(sendq->tail - sendq->head > sendq->mask);
	WRITE_ONCE(sendq->tail, sendq->tail + 1);
	*entry = (struct xrma_sendq_entry) { .send = *send };
	return entry;
}

#endif /* XRMA_SENDQ_RING_H */
