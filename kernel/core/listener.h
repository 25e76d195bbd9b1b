/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LISTENER_H
#define XRMA_LISTENER_H

#include "core/endpoint.h"

/**
 * struct xrma_listener - takes connections, local and remote, to one port
 * @node: links it into the table of listeners, under that table's lock
 * @refs: one for its handle, and one for each endpoint that came in through it
 * @ctx: the context that it belongs to
 * @queue: the queue that its endpoints get
 * @handle: its index in the context
 * @id: names it in a published address
 * @published: it keeps any number of peers without being asked to accept them
 * @addr: the address and port that it is bound to
 * @options: the options that its endpoints get
 * @tenant: the tenant that its endpoints belong to
 * @remote: the transport that brings it peers from other hosts
 * @priv: that transport's state, or NULL if only local peers can connect
 * @turn: when it was last given a peer, which decides among listeners that share a port
 * @identity_lock: protects @identities
 * @identities: the endpoints of the peers that have an identity, sorted by that
 * @lock: protects the fields below
 * @closed: its handle has gone
 * @backlog: the endpoints that have not been accepted
 * @nr_backlog: the length of @backlog
 * @wait: woken when an endpoint comes in, or the listener closes
 */
struct xrma_listener {
	struct hlist_node node;
	refcount_t refs;
	struct xrma_ctx *ctx;
	struct xrma_queue *queue;
	u32 handle;
	u64 id;
	bool published;
	struct xrma_sockaddr addr;
	struct xrma_options options;
	struct xrma_tenant tenant;
	const struct xrma_transport *remote;
	void *priv;
	u64 turn;

	struct mutex identity_lock;
	struct rb_root identities;

	spinlock_t lock;
	bool closed;
	struct list_head backlog;
	unsigned int nr_backlog;
	wait_queue_head_t wait;
};

typedef bool (*xrma_listener_fn)(struct xrma_listener *listener, const void *arg);

int xrma_listener_create(struct xrma_ctx *ctx, struct xrma_listen_args *args);
int xrma_listener_close(struct xrma_ctx *ctx, u32 handle);
int xrma_listener_accept(struct xrma_ctx *ctx, struct xrma_accept_args *args);
int xrma_listener_expect(struct xrma_ctx *ctx, struct xrma_expect_args *args);
struct xrma_listener *xrma_listener_find(struct net *net, const struct xrma_sockaddr *addr,
					 u64 id);
struct xrma_listener *xrma_listener_choose(struct net *net, const struct xrma_sockaddr *addr,
					   xrma_listener_fn suits, const void *arg);
void xrma_listener_put(struct xrma_listener *listener);
struct xrma_ep *xrma_listener_new_ep(struct xrma_listener *listener,
				     const struct xrma_transport *transport, u64 identity);
int xrma_listener_admit(struct xrma_ep *ep);
void xrma_listener_forget(struct xrma_ep *ep);

#endif /* XRMA_LISTENER_H */
