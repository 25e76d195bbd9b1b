/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_OP_H
#define XRMA_OP_H

#include <linux/completion.h>

#include "context.h"
#include "rdma/call.h"

#define XRMA_MAX_PARTS	65536
#define XRMA_MAX_EAGER	4000

/* What a stage returns, besides 0 and errors, once it has parked its operation */
#define XRMA_PARKED	1

/* An operation goes through those of these that it needs, in this order. */
enum xrma_stage {
	XRMA_STAGE_BARRIER,	/* a flush waits for earlier operations */
	XRMA_STAGE_MATCH,	/* a receive waits for a message */
	XRMA_STAGE_UNPACK,
	XRMA_STAGE_SEND,
	XRMA_STAGE_MOVE,
	XRMA_STAGE_FENCE,	/* a round trip behind the data */
	XRMA_STAGE_NOTIFY,
	XRMA_STAGE_OFFERED,	/* a long message waits to be fetched */
	XRMA_STAGE_WITHDRAW,
	XRMA_STAGE_TAKEN,	/* a receive reports that it has fetched one */
};

/* The thread that made a blocking call drives its operation in place of a job. */
enum xrma_caller {
	XRMA_CALLER_NONE,
	XRMA_CALLER_WAITING,
	XRMA_CALLER_WANTED,	/* it is the driver, and is being woken */
};

/* One extent of a transfer */
struct xrma_part {
	u64 addr;
	u64 length;
	u64 offset;
	struct xrma_name name;
	u32 rkey;			/* for a plain peer, whose address is name.id */
};

/* Why [start, end) of a region cannot go zero-copy: an error, or else a cause */
struct xrma_verdict {
	u64 id;
	u64 start;
	u64 end;
	int error;
	u8 cause;
};

/**
 * struct xrma_event - something to be put in a completion ring
 * @list: in the queue's backlog, while the ring is full
 * @cqe: what to put there
 * @posted: called without locks once it is there, or the queue has closed
 */
struct xrma_event {
	struct list_head list;
	struct xrma_cqe cqe;
	void (*posted)(struct xrma_event *event);
};

/**
 * struct xrma_runner - the context in which operations are being driven
 * @may_fault: it has the owner's address space, and may block for good
 * @is_job: it cannot be killed, so it must not wait for another's memory
 * @will_poll: it will poll for the completions itself
 * @link: whose lock it holds, with work requests not yet posted
 */
struct xrma_runner {
	bool may_fault;
	bool is_job;
	bool will_poll;
	struct xrma_link *link;
};

/*
 * One thread at a time drives an operation through its current stage. Until the
 * stage has issued all its work, the operation is being driven, or handed to a
 * job or its caller, or parked on exactly one list. Whoever takes it off that list
 * drives it next; and after the stage, whoever ends its last piece of work.
 */
struct xrma_op {
	struct xrma_queue *queue;
	struct list_head list;		/* in the queue: active, or free */
	refcount_t refs;
	void *buf;			/* kept for the next operation */
	size_t buf_size;
	struct delayed_work timer;

	struct_group(state,
		struct xrma_ep *ep;
		struct xrma_ep *via;		/* @ep, or the rail of it that is in use */
		struct xrma_event event;
		struct completion wake;		/* of its caller, at the end or to drive it */
		enum xrma_caller caller;
		unsigned long stages;		/* the lowest bit is the current one */
		atomic_t pending;		/* the driver, and work under way */
		int error;			/* the first */
		int give_up;			/* fails it only if it has not begun */
		unsigned long deadline;		/* in jiffies, or 0 */
		struct xrma_op *flush;		/* that waits for this one */
		struct xrma_op *next_cancel;
		bool cancelling;

		spinlock_t *wait_lock;		/* of the list where it is parked */
		struct list_head wait;
		struct xrma_job job;

		u8 opcode;
		bool write;			/* to the region */
		bool device;			/* the local buffer is device memory */
		bool zcopy;
		bool cpu_atomics;		/* says the key */
		bool asked;			/* for a resolve; the struct is reused */
		bool has_turn;			/* has waited for the send queue */
		bool faulted;			/* its inline bytes have been faulted in */
		bool warmed;			/* has pinned while a resolve was out */
		bool repeat;			/* the stage must run again */
		bool delivered;			/* too late to fail */
		u8 rails;			/* a bit for each that it is striped over */
		u8 unfenced;			/* those that a round trip is to follow */
		u8 paths;
		u8 cause;
		u64 value;
		u64 compare;
		u64 result;
		u64 guess;			/* of the word, in a compare-and-swap loop */
		u8 shift;			/* of a 32-bit atomic within it */

		struct xrma_part *part;		/* the current one */
		struct xrma_part *end;
		u64 moved;			/* of the current one */
		u64 horizon;			/* what may be resolved ahead ends here */
		struct xrma_part only;
		struct xrma_verdict verdict;

		const void *fetch;		/* that it waits for; only compared */
		struct xrma_message *message;	/* that a receive has matched */
		struct xrma_region *offer;	/* the buffer of a long message */
		struct list_head offer_list;
		int taken;			/* 1, or how fetching it failed */
		struct xrma_call call;
	);
};

struct xrma_op *xrma_op_alloc(struct xrma_queue *queue);
void xrma_op_free(struct xrma_op *op);
int xrma_op_reserve(struct xrma_op *op, size_t size);
void xrma_op_prepare(struct xrma_op *op, const struct xrma_sqe *sqe);
void xrma_op_run(struct xrma_op *op, struct xrma_runner *runner);
void xrma_op_resume(struct xrma_op *op);
void xrma_op_done(struct xrma_op *op, int err);
void xrma_op_cancel(struct xrma_op *op, int err);
void xrma_op_give_up(struct xrma_op *op, int err);
int xrma_op_park(struct xrma_op *op, struct list_head *list, spinlock_t *lock);
int xrma_op_status(const struct xrma_op *op);
int xrma_op_emulate(struct xrma_op *op, u8 cause);
int xrma_op_decode(struct xrma_op *op, const struct xrma_sqe *sqe);

static inline void xrma_op_fail(struct xrma_op *op, int err)
{
	if (err)
		cmpxchg(&op->error, 0, err);
}

/* The caller holds the list's lock, and becomes the driver. */
static inline struct xrma_op *xrma_op_unpark(struct xrma_op *op)
{
	lockdep_assert_held(op->wait_lock);
	list_del(&op->wait);
	WRITE_ONCE(op->wait_lock, NULL);
	return op;
}

static inline struct xrma_op *xrma_op_unpark_first(struct list_head *list)
{
	return list_empty(list) ? NULL :
	       xrma_op_unpark(list_first_entry(list, struct xrma_op, wait));
}

/* One more piece of work is under way; xrma_op_done() ends it. */
static inline void xrma_op_hold(struct xrma_op *op)
{
	atomic_inc(&op->pending);
}

static inline bool xrma_op_is_atomic(const struct xrma_op *op)
{
	return op->opcode >= XRMA_OP_FETCH_ADD && op->opcode <= XRMA_OP_COMPARE_SWAP;
}

static inline bool xrma_op_is_receive(const struct xrma_op *op)
{
	return op->opcode == XRMA_OP_RECV || op->opcode == XRMA_OP_WAIT_NOTIFY;
}

static inline bool xrma_op_is_prefetch(const struct xrma_op *op)
{
	return op->opcode == XRMA_OP_PREFETCH_PUT || op->opcode == XRMA_OP_PREFETCH_GET;
}

/* Bytes in all its parts */
static inline u64 xrma_op_length(const struct xrma_op *op)
{
	return xrma_op_is_atomic(op) ? op->only.length : op->result;
}

static inline u32 xrma_op_rights(const struct xrma_op *op)
{
	return xrma_op_is_atomic(op) ? XRMA_RIGHTS : op->write ? XRMA_WRITE : XRMA_READ;
}

#endif /* XRMA_OP_H */
