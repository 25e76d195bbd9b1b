/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LISTENER_H
#define XRMA_LISTENER_H

#include "endpoint.h"

/**
 * struct xrma_listener - takes connections, local and remote, to one port
 * @node: in the table of listeners, by port
 * @refs: its handle's, and one for each endpoint that came in through it
 * @ctx: its context
 * @queue: for its endpoints
 * @handle: in the context
 * @id: names it in a published address
 * @published: it keeps any number of peers without being asked to accept them
 * @addr: what it is bound to
 * @options: for its endpoints
 * @realm: likewise
 * @cm_id: NULL if it takes local connections only
 * @cm_id4: for IPv4, beside a wildcard for IPv6
 * @cm_work: gives @cm_id up when its device goes
 * @device_gone: as it has
 * @lock: protects the rest
 * @closed: its handle has gone
 * @backlog: endpoints that have not been accepted
 * @nr_backlog: their number
 * @wait: for one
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
	struct xrma_realm realm;
	struct rdma_cm_id *cm_id;
	struct rdma_cm_id *cm_id4;
	struct work_struct cm_work;
	bool device_gone;

	spinlock_t lock;
	bool closed;
	struct list_head backlog;
	unsigned int nr_backlog;
	wait_queue_head_t wait;
};

int xrma_listener_create(struct xrma_ctx *ctx, struct xrma_listen_args *args);
int xrma_listener_close(struct xrma_ctx *ctx, u32 handle);
int xrma_listener_accept(struct xrma_ctx *ctx, struct xrma_accept_args *args);
struct xrma_listener *xrma_listener_find(struct net *net, const struct xrma_sockaddr *addr,
					 u64 id);
void xrma_listener_put(struct xrma_listener *listener);
struct xrma_ep *xrma_listener_new_ep(struct xrma_listener *listener);
int xrma_listener_admit(struct xrma_ep *ep);
void xrma_listener_forget(struct xrma_ep *ep);

#endif /* XRMA_LISTENER_H */
