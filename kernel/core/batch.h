/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_BATCH_H
#define XRMA_BATCH_H

#include "core/transport.h"

/**
 * struct xrma_batch - a run of operations that one thread drives
 * @may_fault: the thread has the operations' address space, and may block on it for good
 * @in_space: it has their address space, but copies only to pages that are present
 * @in_worker: the thread cannot be killed, so it must not wait for another process's memory
 * @submitting: the thread submits to a queue, and has other things to get back to
 * @spent: the bytes that a submitting thread has copied or pinned so far
 * @transport: the owner of @link, or NULL if nothing waits to be posted
 * @link: the transport's object that has gathered the work; it is kept until the commit
 *
 * A batch lives on the stack and, like a block plug, lets many operations share one
 * doorbell. Gathered work holds leases, so the thread flushes the batch before it does
 * anything that can fault, and when it has finished. A batch holds no lock.
 */
struct xrma_batch {
	bool may_fault;
	bool in_space;
	bool in_worker;
	bool submitting;
	u64 spent;
	const struct xrma_transport *transport;
	void *link;
};

/* One system call on a queue copies or pins this much at most, and leaves the rest to workers. */
#define XRMA_SUBMIT_BYTES SZ_2M

/* Returns whether the thread may copy or pin @bytes more. If not, the stage needs a worker. */
static inline bool xrma_batch_may_spend(struct xrma_batch *batch, u64 bytes)
{
	if (!batch->submitting)
		return true;
	if (bytes > XRMA_SUBMIT_BYTES - batch->spent)
		return false;
	batch->spent += bytes;
	return true;
}

/* Posts what has been gathered. No interrupt is needed for it if @poller's poll will see it. */
static inline void xrma_batch_flush_and_poll(struct xrma_batch *batch, struct xrma_ep *poller)
{
	if (!batch->transport)
		return;
	batch->transport->commit(batch->link, poller);
	batch->transport = NULL;
	batch->link = NULL;
}

static inline void xrma_batch_flush(struct xrma_batch *batch)
{
	xrma_batch_flush_and_poll(batch, NULL);
}

#endif /* XRMA_BATCH_H */
