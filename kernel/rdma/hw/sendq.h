/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SENDQ_H
#define XRMA_SENDQ_H

#include <linux/sockptr.h>

#include "core/op.h"
#include "rdma/hw/buffer.h"
#include "rdma/hw/dma.h"

/* These work requests are set aside, so that data never holds up the control channel. */
#define XRMA_CONTROL_SENDS	16
#define XRMA_REG_WRS		32
#define XRMA_INVALIDATE_WRS	15
#define XRMA_KEEPALIVE_WRS	1
#define XRMA_CONTROL_WRS \
	(XRMA_CONTROL_SENDS + XRMA_REG_WRS + XRMA_INVALIDATE_WRS + XRMA_KEEPALIVE_WRS)

/**
 * struct xrma_send - what the owner of a work request wants back when that has completed
 * @done: optional; called once, without locks, with 0 or the queue pair's error
 * @context: is for @done to use
 * @hold: is for @done to release: the lease beneath data, or the call behind a plain message
 * @reg: is for @done to release; it keeps the local memory in place
 * @value: is for @done to use. An atomic replaces it with the word that it has found.
 */
struct xrma_send {
	void (*done)(const struct xrma_send *send, int err);
	void *context;
	void *hold;
	struct xrma_reg *reg;
	u64 value;
};

/**
 * struct xrma_flow - one endpoint's place in a send queue, under that queue's lock
 * @list: links it into the queue's flows while it may have operations that wait
 * @waiting: its operations that wait for room, oldest first
 */
struct xrma_flow {
	struct list_head list;
	struct list_head waiting;
};

/**
 * struct xrma_rdma - an RDMA read, write or atomic, on behalf of an operation
 * @op: the operation, which is parked if there is no room, and held if there is
 * @flow: where it is parked
 * @send: what to call when it has completed
 * @remote_addr: where in the peer's MR it begins
 * @rkey: the key of that MR
 * @length: the bytes to move. This is set to those that were taken, which is 0 if none were.
 */
struct xrma_rdma {
	struct xrma_op *op;
	struct xrma_flow *flow;
	struct xrma_send send;
	u64 remote_addr;
	u32 rkey;
	u32 length;
};

/**
 * struct xrma_sendq - the send side of a queue pair
 * @qp: the queue pair
 * @depth: the work requests of data that it can hold
 * @mask: the size of @entries, less one
 * @work: polls the CQ after an interrupt
 * @armed: the CQ will interrupt; set under @lock, and cleared by the interrupt
 * @urgent: while this is not 0, data is posted and the CQ armed at once, as a recall waits
 * @shared: several endpoints use it; its owner sets this without the lock
 * @lock: protects the fields below, and serialises posting and polling
 * @stopped: nothing is posted or polled any more
 * @broken: a post or a completion has failed, so further completions are ignored
 * @chain: the work requests that have been added, and not yet posted
 * @entries: a ring of what has been added and not yet retired, in that order
 * @head: the index of the oldest entry; the indices run freely
 * @completed: the index after the last entry that is known to have completed
 * @tail: the index of the next entry to add
 * @data_wrs: the work requests of data in the ring
 * @data_bytes: the bytes that they move
 * @reg_wrs: the registrations in the ring, apart from those of sinks
 * @sinks: the sink MRs that reads in the ring have taken from the pool
 * @flows: the flows that wait for room, in the order of their turns
 * @results: one buffer with a word for each entry, which an atomic's result is written to
 */
struct xrma_sendq {
	struct xrma_qp *qp;
	u32 depth;
	u32 mask;
	struct work_struct work;
	bool armed;
	atomic_t urgent;
	bool shared;

	spinlock_t lock;
	bool stopped;
	bool broken;
	struct xrma_chain *chain;
	struct xrma_sendq_entry *entries;
	u32 head;
	u32 completed;
	u32 tail;
	u32 data_wrs;
	u32 data_bytes;
	u32 reg_wrs;
	u32 sinks;
	struct list_head flows;
	struct xrma_buffers results;
};

void xrma_sendq_init(struct xrma_sendq *sendq, struct xrma_qp *qp);
int xrma_sendq_alloc(struct xrma_sendq *sendq, u32 depth);
void xrma_sendq_stop(struct xrma_sendq *sendq);
void xrma_sendq_return_sinks(struct xrma_sendq *sendq);
void xrma_sendq_abort(struct xrma_sendq *sendq);
void xrma_sendq_free(struct xrma_sendq *sendq);
void xrma_sendq_remove_flow(struct xrma_sendq *sendq, struct xrma_flow *flow);

/* These add data. The caller commits afterwards. */
enum xrma_step xrma_sendq_wait_for_room(struct xrma_sendq *sendq, const struct xrma_rdma *rdma);
enum xrma_step xrma_sendq_add_inline(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				     sockptr_t from);
enum xrma_step xrma_sendq_add_zcopy(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				    const struct xrma_dma *dma, u64 offset);
enum xrma_step xrma_sendq_add_atomic(struct xrma_sendq *sendq, struct xrma_rdma *rdma,
				     enum ib_wr_opcode opcode, u64 compare_add, u64 swap);

/* These use the room that is set aside. The caller commits after all but the last. */
void xrma_sendq_add_message(struct xrma_sendq *sendq, struct ib_sge sge,
			    const struct xrma_send *send);
bool xrma_sendq_add_reg(struct xrma_sendq *sendq, struct ib_mr *mr, int access,
			const struct xrma_send *send, u32 *index);
void xrma_sendq_add_invalidate(struct xrma_sendq *sendq, const struct ib_mr *mr,
			       const struct xrma_send *send);
bool xrma_sendq_keepalive(struct xrma_sendq *sendq);

void xrma_sendq_commit(struct xrma_sendq *sendq, bool arm);
bool xrma_sendq_poll(struct xrma_sendq *sendq);
bool xrma_sendq_uses(struct xrma_sendq *sendq, const struct xrma_reg *reg);

/* Returns how many of the queue pair's work requests data cannot have. */
static inline int xrma_sendq_reserved_wrs(const struct xrma_qp *qp)
{
	return XRMA_CONTROL_WRS + (qp->device->quirks.repeats_reg ? XRMA_REG_WRS : 0);
}

static inline void xrma_flow_init(struct xrma_flow *flow)
{
	INIT_LIST_HEAD(&flow->list);
	INIT_LIST_HEAD(&flow->waiting);
}

static inline void xrma_sendq_set_shared(struct xrma_sendq *sendq, bool shared)
{
	WRITE_ONCE(sendq->shared, shared);
}

static inline bool xrma_sendq_has_data(const struct xrma_sendq *sendq)
{
	return READ_ONCE(sendq->data_wrs);
}

/* Returns whether data that is added now is likely to wait. This takes no lock. */
static inline bool xrma_sendq_is_crowded(const struct xrma_sendq *sendq)
{
	return READ_ONCE(sendq->data_wrs) >= sendq->depth || !list_empty(&sendq->flows);
}

static inline u32 xrma_sendq_reg_wrs(const struct xrma_sendq *sendq)
{
	return READ_ONCE(sendq->reg_wrs);
}

/* Returns whether the entry that was given @index has been retired. */
static inline bool xrma_sendq_retired(const struct xrma_sendq *sendq, u32 index)
{
	return (s32)(READ_ONCE(sendq->head) - index) > 0;
}

#endif /* XRMA_SENDQ_H */
