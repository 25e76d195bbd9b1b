/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_OP_H
#define XRMA_OP_H

#include <uapi/linux/xrma_netlink.h>

#include "core/context.h"
#include "core/tag.h"

#define XRMA_MAX_EXTENTS	65536
#define XRMA_MAX_EAGER		4000
#define XRMA_OP_PRIV_SIZE	144

struct xrma_batch;

/* An operation goes through those of these stages that it needs, in this order. */
enum xrma_stage {
	XRMA_STAGE_BARRIER,		/* a flush or a fenced one waits for earlier ones */
	XRMA_STAGE_SETTLE,		/* a round trip shows that those have taken effect */
	XRMA_STAGE_MATCH,		/* a receive waits for a message */
	XRMA_STAGE_UNPACK,		/* it copies an eager one out, or starts a rendezvous */
	XRMA_STAGE_SEND,		/* a message waits for a credit, and is sent */
	XRMA_STAGE_TRANSFER,		/* the transport moves bytes to or from a region */
	XRMA_STAGE_FENCE,		/* a round trip shows that the bytes have arrived */
	XRMA_STAGE_NOTIFY,		/* a notification waits for a credit, and is sent */
	XRMA_STAGE_AWAIT_FETCH,		/* a long message waits for its receiver to fetch it */
	XRMA_STAGE_REVOKE_SOURCE,	/* its buffer is taken back from the receiver */
	XRMA_STAGE_FINISH_RENDEZVOUS,	/* the receiver tells the sender how fetching went */
	XRMA_STAGE_REPOST,		/* it starts again if the message has been withdrawn */
};

/* How far a stage has got. A failure is recorded in the operation, by xrma_op_fail(). */
enum xrma_step {
	XRMA_STEP_DONE,		/* it has issued all that it is going to */
	XRMA_STEP_PARKED,	/* the operation waits on a list, and is no longer the caller's */
	XRMA_STEP_NEEDS_FAULT,	/* it must be run again, by a thread that may fault */
};

/* The thread that has made a blocking call drives its operation, in place of a worker. */
enum xrma_caller {
	XRMA_CALLER_NONE,	/* there is no such thread */
	XRMA_CALLER_WAITING,	/* it waits for the operation to complete, or to need it */
	XRMA_CALLER_WANTED,	/* it is the driver, and is being woken */
	XRMA_CALLER_DONE,	/* the operation has completed */
};

/* Who has an operation. Only reports use this. */
enum xrma_driver {
	XRMA_DRIVER_NONE,	/* it is parked, or waits for the work that it has issued */
	XRMA_DRIVER_RUNNING,	/* a thread is running its stage */
	XRMA_DRIVER_WANTED,	/* it has been handed to a thread that has yet to begin */
};

/**
 * struct xrma_op_extent - one contiguous part of a transfer
 * @addr: where it is in the local buffer
 * @length: its length in bytes
 * @offset: where it is in the region
 * @name: the region. For a foreign peer, the id is the address of its buffer.
 * @rkey: what a foreign peer has given as the key of its buffer
 */
struct xrma_op_extent {
	u64 addr;
	u64 length;
	u64 offset;
	struct xrma_name name;
	u32 rkey;
};

/**
 * struct xrma_event - something to be put in a completion ring
 * @list: links it into the queue's backlog while the ring is full
 * @cqe: the entry to put there
 * @message: what follows it in a wide ring, or NULL for zeroes
 * @posted: called without locks once the entry is in the ring, or the queue has closed
 */
struct xrma_event {
	struct list_head list;
	struct xrma_cqe cqe;
	const struct xrma_cqe_message *message;
	void (*posted)(struct xrma_event *event);
};

/**
 * struct xrma_rendezvous - the sender's state for a message that its receiver fetches
 * @source: the first part of the message's buffer, exported for the purpose, with the others
 *	chained behind it; NULL for an eager message
 * @list: links the operation into the endpoint's rendezvous list, under the endpoint's lock
 * @leased: the message carries leases, so the receiver can fetch it without asking
 * @offered: the peer has acknowledged the message, or need not
 * @asked_back: the peer has been asked to drop the message; set under the endpoint's lock
 * @finished: the receiver has reported; set under the endpoint's lock
 * @status: what the receiver has reported
 */
struct xrma_rendezvous {
	struct xrma_region *source;
	struct list_head list;
	bool leased;
	bool offered;
	bool asked_back;
	bool finished;
	int status;
};

/**
 * struct xrma_receive - the state of a receive
 * @room: the length of its buffer
 * @key: the tag or the claim that it takes
 * @tree: the tree that @key is in while the receive is parked, or NULL
 * @region: the id of the region that holds its long message, or the first part of that
 * @extents: the first of the extents that fetch that message
 * @shared: it names no endpoint
 * @strict_zcopy: it forbids an emulated fetch, whatever the sender says
 * @fetching: it counts in the nr_fetching of its endpoint's inbox
 */
struct xrma_receive {
	u64 room;
	struct xrma_tag_node key;
	struct rb_root *tree;
	u64 region;
	struct xrma_op_extent *extents;
	bool shared;
	bool strict_zcopy;
	bool fetching;
};

/*
 * struct xrma_op - one submission, from its decoding to its completion
 *
 * One thread at a time, the driver, runs an operation's current stage, and owns every
 * field that names no other guard. Until the stage has issued all its work, the operation
 * is being driven, or has been handed to a worker or its caller, or is parked on exactly
 * one list. Whoever takes it off that list drives it next. After the stage, whoever ends
 * its last piece of work does.
 */
struct xrma_op {
	struct xrma_queue *queue;
	struct list_head list;		/* in the queue's active or free list, under its lock */
	refcount_t refs;
	void *buf;			/* holds extents or copied bytes; kept for reuse */
	size_t buf_size;
	u32 index;			/* in the queue's table of operations */
	struct delayed_work timer;	/* fires at @deadline */
	struct xrma_iovec parts[XRMA_MAX_IOVECS];	/* a message's buffer */

	/* These are zeroed each time that the operation is used. */
	struct_group(state,
		/* What was submitted */
		struct xrma_ep *ep;		/* a shared receive has none until it matches */
		u32 flags;			/* XRMA_F_* */
		u8 opcode;
		bool write;			/* it writes to the region */
		bool device_memory;		/* the CPU must not touch the local buffer */
		bool in_dmabuf;			/* that lies in dma-bufs, whose user it is */
		bool strict_zcopy;		/* it must fail rather than be emulated */
		bool short_key;			/* it names a region by a short key */
		u8 nr_parts;			/* counts those of @parts that are set */
		u16 key_flags;			/* the export's flags, as the key gives them */
		u64 key_length;			/* the region's length, as the key gives it */
		u64 value;			/* the submission's value */
		u64 compare;			/* what a compare-and-swap expects */
		u64 tag;			/* a send's tag */
		unsigned long deadline;		/* in jiffies, or 0 for none */
		struct xrma_op_extent only;	/* the extent, unless it is scattered */
		struct xrma_receive receive;

		/* How far it has got */
		unsigned long stages;		/* a bit for each; the lowest is the current one */
		bool repeat_stage;		/* the current stage must run once more */
		atomic_t pending;		/* counts the driver, and each piece of work */
		struct xrma_op_extent *extent;	/* the one that is being moved */
		struct xrma_op_extent *end;	/* points just past the last */
		u64 moved;			/* bytes of @extent that have been issued */
		u64 order;			/* when it was posted, or submitted for sending */
		bool set_aside;			/* its queue does not count it as in flight */
		struct xrma_message *message;	/* what a receive has matched */
		struct xrma_rendezvous rendezvous;
		struct list_head fenced;	/* links a send into the endpoint's fenced ones, */
		bool keeps_place;		/* while this is set */

		/* How it ends */
		int error;			/* the first failure; anyone may set it */
		int aborted;			/* a failure that outlasts a repost */
		int interrupt;			/* a failure that ends only a harmless wait */
		bool delivered;			/* it has taken effect, so it cannot fail */
		bool truncated;			/* its message was longer than its buffer */
		u64 result;			/* its length, or an atomic's old value */
		u8 paths;			/* the XRMA_PATH_* that its bytes have taken */
		u8 cause;			/* why zero-copy could not be had */
		struct xrma_cqe_message met;	/* describes the message that it has met */
		struct xrma_event event;

		/* Who drives it next */
		spinlock_t *wait_lock;		/* guards the list where it is parked */
		struct list_head wait;		/* links it into that list */
		bool has_turn;			/* it goes ahead of a send queue's waiters */
		enum xrma_caller caller;	/* changed atomically */
		struct task_struct *task;	/* the caller, who clears this before leaving */
		struct xrma_mm_work work;

		/* These are under the queue's lock. */
		struct xrma_op *flush;		/* the barrier that waits for this operation */
		bool cancelling;		/* a cancel has put it on its own list */
		struct xrma_op *next_cancel;	/* links that list */

		/* These are for reports. */
		bool in_flight;			/* set under the queue's lock */
		u8 driver;			/* an enum xrma_driver */
		u8 parked_for;			/* why its transfer was last parked */
		unsigned long submitted;	/* in jiffies; set under the queue's lock */

		/* These belong to the endpoint's transport. */
		void (*release)(struct xrma_op *op);	/* if set, drops @held at the end */
		void *held;			/* a reference that outlasts a reset of @priv */
		u8 priv[XRMA_OP_PRIV_SIZE] __aligned(8);
	);
};

struct xrma_op *xrma_op_alloc(struct xrma_queue *queue);
void xrma_op_free(struct xrma_op *op);
int xrma_op_reserve(struct xrma_op *op, size_t size);
void xrma_op_prepare(struct xrma_op *op, const struct xrma_sqe *sqe);
void xrma_op_run(struct xrma_op *op, struct xrma_batch *batch);
void xrma_op_run_list(struct list_head *ops);
bool xrma_op_wake_caller(struct xrma_op *op, enum xrma_caller why);
void xrma_op_hand_to_worker(struct xrma_op *op);
void xrma_op_resume(struct xrma_op *op);
void xrma_op_resume_matched(struct xrma_op *op);
bool xrma_op_wait_for_buffer(struct xrma_op *op, int err);
void xrma_op_done(struct xrma_op *op, int err);
void xrma_op_cancel(struct xrma_op *op, int err);
void xrma_op_interrupt(struct xrma_op *op, int err);
enum xrma_step xrma_op_park(struct xrma_op *op, struct list_head *list, spinlock_t *lock);
enum xrma_step xrma_op_park_in_order(struct xrma_op *op, struct list_head *list, spinlock_t *lock);
bool xrma_op_should_stop(struct xrma_op *op);
int xrma_op_allow_emulation(struct xrma_op *op, u8 cause);

/* Records @err, unless it is 0 or the operation has failed already. */
static inline void xrma_op_fail(struct xrma_op *op, int err)
{
	if (err)
		cmpxchg(&op->error, 0, err);
}

/* The CPU would have to touch device memory, for @cause. Returns the error to fail with. */
static inline int xrma_op_refuse_cpu(struct xrma_op *op, u8 cause)
{
	op->cause = cause;
	return -EOPNOTSUPP;
}

/* Parks a transfer as xrma_op_park() does. Its stage does not tell reports the @reason. */
static inline enum xrma_step xrma_op_park_for(struct xrma_op *op, enum xrma_waits_for reason,
					      struct list_head *list, spinlock_t *lock)
{
	WRITE_ONCE(op->parked_for, reason);
	return xrma_op_park(op, list, lock);
}

/* Fails @op on behalf of its own side, which a receive that starts again does not forget. */
static inline void xrma_op_abort(struct xrma_op *op, int err)
{
	if (!err)
		return;
	WRITE_ONCE(op->aborted, err);
	smp_mb();	/* pairs with xrma_receive_repost() */
	xrma_op_fail(op, err);
}

/* Ends the current stage with the status @err. */
static inline enum xrma_step xrma_op_end_stage(struct xrma_op *op, int err)
{
	xrma_op_fail(op, err);
	return XRMA_STEP_DONE;
}

/* Like xrma_op_fail(), for a failure that is about one extent, which the completion names. */
static inline void xrma_op_fail_extent(struct xrma_op *op, const struct xrma_op_extent *extent,
				       int err)
{
	if (err && !cmpxchg(&op->error, 0, err) && extent != &op->only &&
	    op->opcode != XRMA_OP_RECV)
		op->event.cqe.extent = extent - (struct xrma_op_extent *)op->buf + 1;
}

/* Ends the current stage with the status @err, which is about the current extent. */
static inline enum xrma_step xrma_op_end_at_extent(struct xrma_op *op, int err)
{
	xrma_op_fail_extent(op, op->extent, err);
	return XRMA_STEP_DONE;
}

static inline int xrma_op_status(const struct xrma_op *op)
{
	return op->delivered ? 0 : READ_ONCE(op->error);
}

/* The caller holds the list's lock, and becomes the driver. */
static inline struct xrma_op *xrma_op_unpark(struct xrma_op *op)
{
	lockdep_assert_held(op->wait_lock);
	list_del(&op->wait);
	if (op->receive.tree) {
		rb_erase(&op->receive.key.node, op->receive.tree);
		op->receive.tree = NULL;
	}
	WRITE_ONCE(op->wait_lock, NULL);
	return op;
}

static inline struct xrma_op *xrma_op_unpark_first(struct list_head *list)
{
	if (list_empty(list))
		return NULL;
	return xrma_op_unpark(list_first_entry(list, struct xrma_op, wait));
}

/* Counts one more piece of work as under way. xrma_op_done() ends it. */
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

/* Returns whether it waits for the earlier operations on its endpoint. */
static inline bool xrma_op_is_barrier(const struct xrma_op *op)
{
	return op->opcode == XRMA_OP_FLUSH || (op->opcode && op->flags & XRMA_F_FENCE);
}

/* Returns whether it sends or receives a message or a notification. */
static inline bool xrma_op_is_message(const struct xrma_op *op)
{
	return op->opcode == XRMA_OP_SEND || op->opcode == XRMA_OP_NOTIFY || xrma_op_is_receive(op);
}

static inline bool xrma_op_is_prefetch(const struct xrma_op *op)
{
	return op->opcode == XRMA_OP_PREFETCH_PUT || op->opcode == XRMA_OP_PREFETCH_GET;
}

/* Returns the bytes in all its extents. */
static inline u64 xrma_op_length(const struct xrma_op *op)
{
	if (op->opcode == XRMA_OP_WAIT_NOTIFY)
		return 0;
	return xrma_op_is_atomic(op) ? op->only.length : op->result;
}

/* Returns the rights that it needs on the region. */
static inline u32 xrma_op_rights(const struct xrma_op *op)
{
	if (xrma_op_is_atomic(op))
		return XRMA_RIGHTS;
	return op->write ? XRMA_WRITE : XRMA_READ;
}

#endif /* XRMA_OP_H */
