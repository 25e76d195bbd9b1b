/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_ENDPOINT_H
#define XRMA_ENDPOINT_H

#include <linux/wait_bit.h>

#include "options.h"
#include "queue.h"

/**
 * struct xrma_transport - how an endpoint reaches its peer
 * @kind: &enum xrma_ep_kind
 * @move: the stage that moves data
 * @call: tell the peer what the operation's current stage has to say
 * @update: from the endpoint's worker: pass on credits, an approval or the end
 * @describe: fill in what only the transport knows
 * @free: optional; the last reference has gone
 */
struct xrma_transport {
	u8 kind;
	int (*move)(struct xrma_op *op, struct xrma_runner *runner);
	void (*call)(struct xrma_op *op);
	void (*update)(struct xrma_ep *ep);
	void (*describe)(struct xrma_ep *ep, struct xrma_ep_info *info);
	void (*free)(struct xrma_ep *ep);
};

/* Links that a connect tries before it gives up */
#define XRMA_SESSION_TRIES 6

/**
 * struct xrma_rails - the ways to one peer over several devices; see rail.c
 * @live: a bit for each that has come up, and has not been lost
 * @nr: used in @eps; changed under the head's work lock
 * @eps: the head, and then a reference to each rail
 */
struct xrma_rails {
	unsigned long live;
	unsigned int nr;
	struct xrma_ep *eps[XRMA_MAX_RAILS];
};

/**
 * struct xrma_session - an endpoint's presence on a link
 * @link: fixed once the endpoint is connected
 * @id: on this side of the link, or 0 once it has left
 * @peer_id: on the other, or 0 while that is unknown
 * @slow_calls: outstanding; under the link's lock
 * @window: the peer's, for messages
 * @returning: credits, in @call
 * @failure: why the connect failed on this link
 * @trusted: the peer has shown the secret, or need not
 * @out_of_band: its link was made without the CM
 * @busy: @call is in use
 * @asked: the peer has been sent a connect, or an approval
 * @believed: the peer has accepted this side's secret
 * @closing: one side has told the other of the end
 * @said_close: this one
 * @fresh: the link was made for this listener, so its failure is final
 * @wanted: this side is yet to ask for rails; of a rail, this side asked for it
 * @reported: the rail's head has been told that it is up
 * @rail_calls: that the peer has made
 * @rail: its place among its head's; 0 if it is no rail
 * @unsettled: rails that a connect still waits for
 * @rails: of a head, or NULL
 * @head: of a rail, until that is freed
 * @tries: links tried
 * @refused: their realms
 * @call: for what the endpoint itself has to say
 */
struct xrma_session {
	struct xrma_link *link;
	u32 id;
	u32 peer_id;
	unsigned int slow_calls;
	u16 window;
	u16 returning;
	int failure;
	bool trusted;
	bool out_of_band;
	bool busy;
	bool asked;
	bool believed;
	bool closing;
	bool said_close;
	bool fresh;
	bool wanted;
	bool reported;
	u8 rail_calls;
	u8 rail;
	atomic_t unsettled;
	struct xrma_rails *rails;
	struct xrma_ep __rcu *head;
	u8 tries;
	u64 refused[XRMA_SESSION_TRIES];
	struct xrma_call call;
};

/* Where the last put or get ended, and how many bytes led there without a gap */
struct xrma_stream {
	u64 end;
	u32 id;
	u32 run;
};

struct xrma_ep_event {
	struct xrma_event event;
	struct xrma_ep *ep;
};

struct xrma_ep {
	refcount_t refs;
	struct xrma_ctx *ctx;
	struct xrma_queue *queue;		/* takes its events and messages */
	const struct xrma_transport *transport;
	u32 handle;				/* 0 until the user may know of it */
	atomic_t ops;				/* that have not completed */
	int unflushed;				/* a failure that the next flush reports */
	struct xrma_options options;
	struct xrma_realm realm;
	struct xrma_sockaddr peer_addr;
	u8 peer_host[16];
	u64 peer_space;				/* whose keys it can use */
	struct xrma_stream stream;		/* a hint, under no lock */
	bool incoming;
	bool claimed;				/* the user has been told its handle */

	spinlock_t lock;			/* protects this group */
	bool connected;				/* or was, once */
	int error;				/* why it has ended */
	bool pumping;
	u32 credits;				/* messages that it may send */
	struct list_head waiting;		/* operations, for the connection */
	struct list_head fetching;		/* operations, for a local peer's pages */
	struct list_head outbox;		/* operations, for credits */
	struct list_head offered;		/* operations, for the receiver */
	struct list_head offers;		/* long messages not yet fetched */

	/* Under the queue's lock */
	struct xrma_mailbox mail[XRMA_MAIL_KINDS];
	bool deaf;				/* the user has closed it */
	atomic_t unread;			/* counts against the peer's credits */
	atomic_t read;				/* of those; to be returned */

	struct mutex work_lock;			/* the worker, or a connect; protects this group */
	struct work_struct work;
	struct delayed_work timer;
	bool told_down;
	struct xrma_ep_event up;
	struct xrma_ep_event down;

	struct xrma_listener *listener;		/* that it came in through */
	struct list_head backlog;		/* under that listener's lock */
	struct xrma_ep __rcu *peer;		/* on the same host */
	struct xrma_session session;
	struct rcu_head rcu;
};

/* endpoint.c */
struct xrma_ep *xrma_ep_create(struct xrma_ctx *ctx, struct xrma_queue *queue,
			       const struct xrma_options *options, const struct xrma_realm *realm);
int xrma_ep_install(struct xrma_ep *ep);
struct xrma_ep *xrma_ep_find(struct xrma_ctx *ctx, u32 handle);
void xrma_ep_put(struct xrma_ep *ep);
void xrma_ep_kick(struct xrma_ep *ep);
void xrma_ep_start_timer(struct xrma_ep *ep);
void xrma_ep_up(struct xrma_ep *ep);
void xrma_ep_announce(struct xrma_ep *ep, u32 listener);
void xrma_ep_fail(struct xrma_ep *ep, int err);
int xrma_ep_close(struct xrma_ctx *ctx, u32 handle, bool wait);
int xrma_ep_describe(struct xrma_ctx *ctx, struct xrma_ep_info *info);
int xrma_ep_init(void);
void xrma_ep_exit(void);

/* connect.c */
int xrma_connect(struct xrma_ctx *ctx, struct xrma_connect_args *args);

/* local.c */
int xrma_local_connect(struct xrma_ep *ep, struct xrma_listener *listener);

static inline struct xrma_ep *xrma_ep_get(struct xrma_ep *ep)
{
	refcount_inc(&ep->refs);
	return ep;
}

static inline struct xrma_ep *xrma_ep_get_rcu(struct xrma_ep __rcu **pointer)
{
	struct xrma_ep *ep;

	rcu_read_lock();
	ep = rcu_dereference(*pointer);
	if (ep && !refcount_inc_not_zero(&ep->refs))
		ep = NULL;
	rcu_read_unlock();
	return ep;
}

static inline struct xrma_rails *xrma_rails_of(const struct xrma_ep *ep)
{
	return smp_load_acquire(&ep->session.rails);	/* see xrma_rail_create() */
}

/* Gives the caller's reference to @op. */
static inline void xrma_ep_bind(struct xrma_ep *ep, struct xrma_op *op)
{
	atomic_inc(&ep->ops);
	WRITE_ONCE(op->ep, ep);
}

static inline void xrma_ep_unbind(struct xrma_ep *ep)
{
	if (atomic_dec_and_test(&ep->ops) && READ_ONCE(ep->error))
		wake_up_var(&ep->ops);
}

/* NULL if it has none, or might yet change it */
static inline struct xrma_link *xrma_ep_link(struct xrma_ep *ep)
{
	/* See xrma_ep_up(). */
	return smp_load_acquire(&ep->connected) ? ep->session.link : NULL;
}

#endif /* XRMA_ENDPOINT_H */
