/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_ENDPOINT_H
#define XRMA_ENDPOINT_H

#include <linux/wait_bit.h>

#include "base/failure.h"
#include "core/options.h"
#include "core/queue.h"
#include "core/slots.h"
#include "core/tenant.h"
#include "core/transport.h"

#define XRMA_EP_PRIV_SIZE 264

/* An event that keeps its endpoint alive until it is in the completion ring */
struct xrma_ep_event {
	struct xrma_event event;
	struct xrma_ep *ep;
};

/**
 * struct xrma_credits - one of the windows that bound what waits unread at either end
 * @available: how many this side may send, under the endpoint's lock
 * @used: how many the peer has sent, and has not been given back
 * @owed: how many of those have been read
 */
struct xrma_credits {
	u32 available;
	atomic_t used;
	atomic_t owed;
};

/* struct xrma_ep - one end of a connection between two processes */
struct xrma_ep {
	refcount_t refs;
	struct xrma_ctx *ctx;
	struct xrma_queue *queue;		/* takes its events; see xrma_ep_lock_queue() */
	const struct xrma_transport *transport;	/* changes when an expected peer arrives */
	struct xrma_listener *listener;		/* set if the peer connected to this side */
	u64 peer_identity;			/* is what that peer calls itself, or 0 */
	struct xrma_options options;
	struct xrma_tenant tenant;
	u32 handle;				/* is 0 until it has been installed */
	bool checks_secret;			/* it is a listener's, or is made out of band */
	bool admitted;				/* its listener has had the peer's connect */
	bool known_to_user;			/* the user has been told its handle */
	atomic_t ops;				/* counts operations that have not completed */
	atomic_t nr_set_aside;			/* counts those that their queues have set aside */
	int unflushed;				/* holds a failure for the next flush to report */
	atomic_t setup_pending;			/* counts what else a blocking connect waits for */

	/* The transport sets these before the endpoint is connected. */
	struct xrma_sockaddr peer_addr;
	u8 peer_host[16];			/* is in each of the peer's keys */
	u64 peer_space;				/* names the process whose keys it can use */
	bool notify_window;			/* the peer has a window for notifications */
	bool can_withdraw;			/* the peer takes word of a withdrawn message */
	bool takes_tags;			/* it takes all that an envelope can say */
	bool takes_short_keys;			/* it serves short keys */
	bool has_slots;				/* either side sends without acknowledgements */

	spinlock_t lock;			/* protects this group */
	bool connected;				/* stays set after a failure */
	int error;				/* says why it has failed */
	bool sending;				/* a thread is emptying @outbox */
	u32 peer_slots;				/* counts the peer's slots that it may fill */
	struct list_head fenced;		/* has the fenced sends that hold back @outbox */
	struct list_head waiting;		/* operations wait here for the connection, */
	struct list_head outbox[XRMA_MATCH_CLASSES];	/* here for a credit, */
	struct list_head awaiting_fetch;	/* and here for a rendezvous to finish */
	struct list_head rendezvous;		/* has each send whose buffer is exported */

	/* The queue's lock protects this group, and the user_data of @options. */
	struct xrma_inbox inbox[XRMA_MATCH_CLASSES];
	struct xrma_tag_box tags;
	struct xrma_tag_box claims;		/* has the tagged messages that are reserved */
	bool closed;				/* the user wants no more events or messages */

	struct xrma_credits credits[XRMA_MATCH_CLASSES];
	struct xrma_slots slots;
	struct xrma_sender *sender;		/* counts unread messages; set at the first */
	bool skips_messages;			/* a tagged message has taken a credit */
	unsigned int recv_windows;		/* the peer may spend this many windows */

	struct mutex work_lock;			/* is held by the worker, a connect or a move */
	struct work_struct work;
	struct delayed_work connect_timer;
	bool failure_reported;			/* set under @work_lock */
	struct xrma_ep_event connect_event;
	struct xrma_ep_event disconnect_event;

	struct list_head backlog;		/* is under the listener's lock */
	struct rb_node identity_node;		/* is under the listener's identity_lock */
	bool expected;				/* its peer has yet to come; under that lock */
	struct xrma_failures failures;		/* counts its operations that have failed */
	struct rcu_head rcu;

	/* This belongs to the transport. */
	u8 priv[XRMA_EP_PRIV_SIZE] __aligned(8);
};

struct xrma_ep *xrma_ep_create(const struct xrma_transport *transport, struct xrma_queue *queue,
			       const struct xrma_options *options,
			       const struct xrma_tenant *tenant);
int xrma_ep_install(struct xrma_ep *ep);
struct xrma_ep *xrma_ep_find(struct xrma_ctx *ctx, u32 handle);
void xrma_ep_put(struct xrma_ep *ep);
void xrma_ep_kick(struct xrma_ep *ep);
void xrma_ep_start_timer(struct xrma_ep *ep);
void xrma_ep_established(struct xrma_ep *ep);
void xrma_ep_end_setup(struct xrma_ep *ep);
void xrma_ep_announce(struct xrma_ep *ep, u32 listener);
void xrma_ep_fail(struct xrma_ep *ep, int err);
bool xrma_ep_has_failed(struct xrma_ep *ep);
int xrma_ep_close(struct xrma_ctx *ctx, u32 handle, bool wait);
struct xrma_queue *xrma_ep_lock_queue(struct xrma_ep *ep) __acquires(&ep->queue->lock);
int xrma_ep_set(struct xrma_ctx *ctx, const struct xrma_ep_set_args *args);
int xrma_ep_describe(struct xrma_ctx *ctx, struct xrma_ep_info *info);
int xrma_ep_init(void);
void xrma_ep_exit(void);

static inline struct xrma_ep *xrma_ep_get(struct xrma_ep *ep)
{
	refcount_inc(&ep->refs);
	return ep;
}

/* Returns the endpoint that @pointer leads to, with a reference, or NULL if it has gone. */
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

/* Once this is true, what the transport has set up no longer changes, and needs no lock. */
static inline bool xrma_ep_connected(const struct xrma_ep *ep)
{
	/* Pairs with xrma_ep_established(). */
	return smp_load_acquire(&ep->connected);
}

/*
 * Returns the id of the context whose short keys the peer of @ep may use, or 0. The peer must have
 * proved the secret, which a listener never does for those that connect to it.
 */
static inline u32 xrma_ep_admitted_to(const struct xrma_ep *ep)
{
	if (!ep->checks_secret || !xrma_options_have_secret(&ep->options))
		return 0;
	return ep->ctx->id;
}

/* Makes @op one of the endpoint's operations. It takes over the caller's reference. */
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

#endif /* XRMA_ENDPOINT_H */
