/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LINK_H
#define XRMA_LINK_H

#include <rdma/rdma_cm.h>

#include "codec.h"
#include "device.h"

/* The control channel's buffers, and its share of the send queue */
#define XRMA_RX_BUFFERS		64
#define XRMA_TX_BUFFERS		16
#define XRMA_REG_WRS		(2 * XRMA_WIRE_LEASES)
#define XRMA_CONTROL_WRS	(XRMA_TX_BUFFERS + XRMA_REG_WRS + 1 /* a probe */)

/* Calls that may block at the peer: on a link, and of one endpoint */
#define XRMA_LINK_SLOW_CALLS	48
#define XRMA_EP_SLOW_CALLS	8

/* Data that may be posted ahead of a recall, and in one work request */
#define XRMA_LINK_BYTES		SZ_4M
#define XRMA_WR_BYTES		SZ_1M

/* What one resolve asks for, and pins */
#define XRMA_GRANT_BYTES	SZ_16M

#define XRMA_MAX_SGES		32
#define XRMA_CHAIN_WRS		32
#define XRMA_CHAIN_SGES		256
#define XRMA_CHAIN_INLINE	SZ_8K
#define XRMA_SINKS		16

/**
 * struct xrma_piece - what a posted work request holds until it completes
 * @op: whose work it is, or NULL
 * @reg: the local buffer
 * @import: the remote one
 * @sink: the MR of an iWARP read
 * @bytes: counted against XRMA_LINK_BYTES
 * @wrs: counted against the send depth
 * @reg_wrs: counted against XRMA_REG_WRS
 * @buffer: a control buffer's number plus one
 * @unanswered: a read on iWARP, where what is posted later can complete first
 * @atomic: its result is in the link's array, at its own index
 */
struct xrma_piece {
	struct xrma_op *op;
	struct xrma_reg *reg;
	struct xrma_import *import;
	struct ib_mr *sink;
	u32 bytes;
	u8 wrs;
	u8 reg_wrs;
	u8 buffer;
	bool unanswered;
	bool atomic;
};

union xrma_wr {
	struct ib_send_wr wr;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
};

/* Work requests that are gathered under the link's lock, to be posted together */
struct xrma_chain {
	unsigned int nr_wrs;
	unsigned int nr_sges;
	unsigned int nr_inline;
	union xrma_wr wrs[XRMA_CHAIN_WRS];
	struct ib_sge sges[XRMA_CHAIN_SGES];
	struct scatterlist sgl[XRMA_MAX_SGES];
	u8 bytes[XRMA_CHAIN_INLINE];
};

struct xrma_buffer {
	void *data;
	u64 dma;
};

struct xrma_sendq {
	struct xrma_chain *chain;
	struct xrma_piece *pieces;	/* a ring, in the order of posting */
	u32 mask;
	u32 head;
	u32 completed;
	u32 tail;
	u32 depth;
	u32 wrs;
	u32 reg_wrs;
	u32 bytes;
	bool armed;
	bool broken;			/* nothing completes after an error */
	struct list_head waiting;	/* operations, for room */
	struct xrma_buffer results;	/* of atomics */
	struct ib_mr *sinks[XRMA_SINKS];
	unsigned int nr_sinks;
};

/* The answer to a call of the peer's */
struct xrma_reply {
	struct list_head list;
	bool owed;
	int status;
	struct xrma_serve *serve;	/* has the body, or else: */
	u8 len;
	struct xrma_wire_intro intro;
};

struct xrma_channel {
	struct xrma_buffer *rx;
	unsigned int nr_rx;
	unsigned int next_rx;		/* of a plain link, to post */
	struct xrma_buffer tx[XRMA_TX_BUFFERS];
	unsigned long tx_busy;
	size_t size;
	bool deaf;			/* nothing is read after an error */
	u32 credits;			/* messages that may be sent */
	u32 owed;			/* credits, to the peer */
	struct list_head calls;		/* not yet sent */
	struct list_head replies;	/* likewise */
	u64 tags;
	struct xrma_call *sent[XRMA_WIRE_CALLS];
	struct xrma_reply answers[XRMA_WIRE_CALLS];
	unsigned int slow_calls;
	struct list_head waiting;	/* operations, for a slow call */
	struct list_head serving;	/* the peer's slow calls */
};

/*
 * A link fails once, from any context, and is then torn down by a worker. Its
 * memory stays until the last endpoint, lease and served call has let go.
 */
struct xrma_link {
	struct list_head list;		/* in xrma_links, until the teardown */
	refcount_t refs;
	u64 id;
	struct xrma_realm realm;
	struct xrma_options options;
	struct xrma_sockaddr peer;
	struct xrma_sockaddr local;
	bool active;			/* this side connected, and may share it */
	bool plain;
	bool iwarp;
	bool roce;
	bool atomics;
	u8 nonce[16];
	struct xrma_wire_hello hello;	/* the peer's */
	int error;
	bool up;
	bool fenced;			/* the peer has lost its access */

	/* Held for reading to use these outside @lock, and for writing to destroy them */
	struct rw_semaphore verbs_lock;
	struct xrma_device *device;
	u32 port;
	const struct ib_gid_attr *gid;	/* out of band */
	u32 psn;			/* likewise */
	enum ib_mtu mtu;		/* likewise */
	struct rdma_cm_id *cm_id;
	struct rdma_conn_param asked;	/* by a plain peer that awaits approval */
	struct ib_pd *pd;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_qp *qp;
	u32 inline_size;
	u8 max_sges;
	u8 max_read_sges;
	long charged;			/* queue_bytes */

	spinlock_t lock;		/* protects the rest */
	bool stopped;			/* nothing is posted, polled or queued any more */
	struct xrma_sendq sendq;
	struct xrma_channel channel;
	struct xarray eps;
	u32 next_ep;
	unsigned int nr_eps;
	bool approving;			/* a plain peer; keeps @cm_id and @qp */
	bool used;
	unsigned long idle_since;
	unsigned long heard;
	unsigned long pinged;
	bool pinging;
	struct xrma_call ping;

	/* Leases granted to the peer */
	struct xarray leases;
	struct list_head held;		/* oldest first */
	struct list_head to_recall;
	struct list_head recalled;
	struct list_head to_release;
	unsigned long released;
	unsigned int stalls;
	bool silent;			/* it failed since a recall timed out */
	unsigned long judged;		/* when @stalls was last updated */
	struct list_head pins;		/* for a plain peer; under @verbs_lock too */

	/* Leases held from it */
	struct rb_root imports;
	struct list_head import_list;	/* oldest first */
	unsigned long nr_imports;
	struct list_head to_return;
	struct list_head resolves;
	u8 page_shift;

	wait_queue_head_t wait;		/* for a lease, or for the send queue */
	struct work_struct send_work;
	struct work_struct recv_work;
	struct work_struct release_work;
	struct work_struct stop_work;
	struct work_struct teardown_work;
	struct delayed_work tick;
	struct delayed_work recall_timer;
};

/* Lease held from a peer: [span.start, span.end) of the region span.set */
struct xrma_import {
	struct xrma_span span;
	struct list_head list;
	struct xrma_name name;
	u64 space;
	u64 generation;
	u64 iova;
	u32 id;
	u32 rkey;
	u32 rights;
	unsigned int users;		/* the index, and each piece */
	bool looked_ahead;		/* for what follows it */
};

/* A call of the peer's that may block, and its answer */
struct xrma_serve {
	union {
		struct xrma_job job;
		struct work_struct work;
	};
	struct list_head list;		/* empty once it has been answered */
	struct xrma_link *link;
	struct xrma_ep *ep;
	unsigned long deadline;
	int stop;
	u8 type;
	u16 tag;
	struct list_head leases;	/* to be granted */
	size_t len;			/* of the request, and then of the answer */
	u8 body[] __aligned(8);
};

extern struct workqueue_struct *xrma_poll_wq;
/* For taking a peer's access away, which must not wait behind work that blocks */
extern struct workqueue_struct *xrma_stop_wq;

/* link.c */
struct xrma_link *xrma_link_create(const struct xrma_realm *realm,
				   const struct xrma_options *options,
				   const struct xrma_sockaddr *target);
struct xrma_link *xrma_link_for(struct xrma_ep *ep, bool *unstarted);
void xrma_link_put(struct xrma_link *link);
void xrma_link_up(struct xrma_link *link);
void xrma_link_fail(struct xrma_link *link, int err);
void xrma_link_fail_all(const struct xrma_device *device);
int xrma_link_for_each(int (*fn)(const struct xrma_link *link, void *arg), void *arg);
int xrma_link_bind(struct xrma_link *link, struct ib_device *ib, u32 port);
int xrma_link_device_name(struct xrma_link *link, char name[XRMA_DEVICE_NAME_MAX]);
bool xrma_link_suits(const struct xrma_link *link, const struct xrma_realm *realm,
		     const struct xrma_options *options);
void xrma_link_hello(const struct xrma_link *link, struct xrma_wire_hello *hello);
int xrma_link_greet(struct xrma_link *link, const void *data, size_t len);

/* qp.c */
int xrma_qp_create(struct xrma_link *link);
int xrma_qp_move(struct xrma_link *link, struct ib_qp_attr *attr, int mask);
void xrma_qp_stop(struct xrma_link *link);
void xrma_qp_destroy(struct xrma_link *link);
void xrma_qp_free(struct xrma_link *link);
void xrma_qp_describe(struct xrma_ep *ep, struct xrma_ep_info *info);
u8 xrma_qp_max_reads(const struct ib_device *ib);

/* cm.c */
int xrma_cm_connect(struct xrma_link *link);
int xrma_cm_accept(struct xrma_link *link);

/* sendq.c */
void xrma_runner_lock(struct xrma_runner *runner, struct xrma_link *link);
void xrma_sendq_make_room(struct xrma_link *link, unsigned int wrs, unsigned int bytes);
union xrma_wr *xrma_sendq_wr(struct xrma_link *link, enum ib_wr_opcode opcode, int nr_sges);
struct xrma_piece *xrma_sendq_piece(struct xrma_link *link);
void xrma_sendq_reg(struct xrma_link *link, struct ib_mr *mr, int access);
bool xrma_sendq_post(struct xrma_link *link);
void __xrma_sendq_arm(struct xrma_link *link);
void xrma_sendq_resume(struct list_head *ops);
void xrma_sendq_work(struct work_struct *work);
void xrma_sendq_abort(struct xrma_link *link);

/* channel.c */
void xrma_channel_send(struct xrma_link *link);
void xrma_channel_queue(struct xrma_link *link, struct xrma_call *call);
bool xrma_channel_overdue(struct xrma_link *link);
void xrma_channel_call(struct xrma_link *link, struct xrma_call *call);
void xrma_channel_answer(struct xrma_link *link, u16 tag, int status, struct xrma_serve *serve);
void xrma_channel_reply(struct xrma_link *link, u16 tag, int status,
			const struct xrma_wire_intro *intro);
bool xrma_channel_has_slow_room(const struct xrma_ep *ep);
int xrma_channel_slow_begin(struct xrma_op *op);
void xrma_channel_slow_end(struct xrma_ep *ep);
void xrma_channel_abort(struct xrma_link *link);

/* receive.c */
int xrma_receive_post(struct xrma_link *link, unsigned int index);
bool xrma_receive_some(struct xrma_link *link);
void xrma_receive_work(struct work_struct *work);

/* lease.c */
int xrma_lease_resolve(struct xrma_serve *serve);
size_t xrma_lease_grant(struct xrma_serve *serve, void *body);
void xrma_lease_discard(struct xrma_serve *serve);
size_t xrma_lease_fill_recall(struct xrma_link *link, struct xrma_wire_recall *recalls);
void xrma_lease_returned(struct xrma_link *link, const struct xrma_wire_recall *wire);
void xrma_lease_release_work(struct work_struct *work);
void xrma_lease_timer(struct work_struct *work);
void xrma_lease_abort(struct xrma_link *link);

/* import.c */
struct xrma_import *xrma_import_find(struct xrma_op *op, const struct xrma_name *name, u64 offset);
void xrma_import_put(struct xrma_link *link, struct xrma_import *import);
int xrma_import_resolve(struct xrma_op *op, bool wait);
void xrma_import_look_ahead(struct xrma_op *op, struct xrma_import *import);
void xrma_import_recalled(struct xrma_link *link, const struct xrma_wire_recall *wire);
size_t xrma_import_fill_return(struct xrma_link *link, struct xrma_wire_recall *returns);
void xrma_import_abort(struct xrma_link *link);

/* serve.c */
int xrma_serve_start(struct xrma_link *link, struct xrma_ep *ep, u8 type, u16 tag,
		     const void *body, size_t len);
struct xrma_region *xrma_serve_region(struct xrma_serve *serve, const struct xrma_wire_name *wire,
				      u64 offset, u64 length, u32 rights);
void xrma_serve_free(struct xrma_serve *serve);
void xrma_serve_expire(struct xrma_link *link, const struct xrma_ep *ep);

/* transfer.c */
int xrma_transfer_move(struct xrma_op *op, struct xrma_runner *runner);
void xrma_transfer_atomic_done(struct xrma_op *op, u64 seen);

/* emulate.c */
int xrma_emulate_piece(struct xrma_op *op, struct xrma_runner *runner);
u32 xrma_op_timeout_ms(const struct xrma_op *op);

/* session.c */
extern const struct xrma_transport xrma_session_transport;
int xrma_session_join(struct xrma_ep *ep, struct xrma_link *link);
void xrma_session_leave(struct xrma_ep *ep);
void xrma_session_free(struct xrma_ep *ep);
struct xrma_ep *xrma_session_find(struct xrma_link *link, u32 id);
void xrma_session_tell_all(struct xrma_link *link);
void xrma_session_introduce(const struct xrma_ep *ep, struct xrma_wire_intro *intro);
int xrma_session_meet(struct xrma_ep *ep, const struct xrma_wire_intro *intro);
void xrma_session_accept(struct work_struct *work);
void xrma_session_say_ready(struct xrma_ep *ep);
int xrma_session_ready(struct xrma_ep *ep, const void *body, size_t len);

/* rail.c */
void xrma_rails_plan(struct xrma_ep *ep);
void xrma_rails_update(struct xrma_ep *ep);
void xrma_rails_free(struct xrma_ep *head);
unsigned long xrma_rails_working(const struct xrma_ep *head);
struct xrma_ep *xrma_rail_head(struct xrma_ep *ep);
struct xrma_ep *xrma_rail_at(struct xrma_ep *head, unsigned int index);
struct xrma_ep *__xrma_rail_pick(struct xrma_op *op, u64 offset, u64 *length);
void xrma_rail_lost(struct xrma_ep *ep, int err);
void xrma_rail_accept(struct work_struct *work);

/* post.c */
void xrma_post_call(struct xrma_op *op);
int xrma_post_receive(struct xrma_ep *ep, u8 type, const void *body, size_t len);

/* plain.c */
extern const struct xrma_transport xrma_plain_transport;
int xrma_plain_incoming(struct xrma_link *link, struct xrma_listener *listener);
int xrma_plain_receive(struct xrma_link *link, const void *data, size_t len);
void xrma_plain_abort(struct xrma_link *link);

static inline struct xrma_link *xrma_link_get(struct xrma_link *link)
{
	refcount_inc(&link->refs);
	return link;
}

/* The rail that carries whatever is not striped */
static inline struct xrma_ep *xrma_rail_lead(struct xrma_ep *head)
{
	return xrma_rail_at(head, __ffs(xrma_rails_working(head)));
}

static inline struct xrma_ep *xrma_rail_pick(struct xrma_op *op, u64 offset, u64 *length)
{
	return xrma_rails_of(op->ep) ? __xrma_rail_pick(op, offset, length) : op->ep;
}

/* For a reply that the peer can give at once */
static inline unsigned long xrma_link_patience(void)
{
	return max(3 * xrma_setting_jiffies(recall_timeout_ms), 10UL * HZ);
}

/* Has the worker poll the send queue, and send what the channel has waiting. */
static inline void xrma_link_kick(struct xrma_link *link)
{
	lockdep_assert_held(&link->lock);
	if (!link->stopped)
		queue_work(xrma_poll_wq, &link->send_work);
}

/* For any one piece of data */
static inline bool xrma_sendq_has_room(const struct xrma_link *link)
{
	const struct xrma_sendq *sendq = &link->sendq;

	return sendq->wrs + 1 + link->iwarp <= sendq->depth && sendq->bytes < XRMA_LINK_BYTES &&
	       (!link->iwarp || sendq->nr_sinks);
}

static inline u32 xrma_op_wire_rights(const struct xrma_op *op)
{
	return xrma_op_rights(op) | (xrma_op_is_atomic(op) ? XRMA_WIRE_MAY_ATOMIC : 0);
}

#endif /* XRMA_LINK_H */
