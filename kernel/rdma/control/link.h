/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_LINK_H
#define XRMA_LINK_H

#include "core/monitor.h"
#include "core/transport.h"
#include "rdma/control/channel.h"
#include "rdma/control/cm.h"
#include "rdma/control/hello.h"
#include "rdma/control/import.h"
#include "rdma/control/keepalive.h"
#include "rdma/control/lease.h"
#include "rdma/control/oob.h"
#include "rdma/control/request.h"
#include "rdma/control/throttle.h"
#include "rdma/hw/poller.h"

/**
 * struct xrma_link - a queue pair between two hosts, and all that runs on it
 * @list: links it into xrma_links until it has failed
 * @refs: one for the teardown, and one for each endpoint, lease, request and batch
 * @rcu: delays freeing, since a cancel may be about to take one of its locks
 * @id: its number, which is never used again
 * @tenant: whose link it is
 * @options: those of the endpoint or listener that it was made for
 * @peer: the peer's address
 * @local: this side's address, where the CM has given one
 * @active: this side has connected it, and so may put further endpoints on it
 * @plain: the peer is an ordinary verbs program
 * @qp: the verbs objects, and the link's error
 * @sendq: what has been posted
 * @recvq: the receive buffers
 * @poller: who polls those two
 * @channel: the control messages
 * @partial: a message whose fragments are arriving, for whoever takes a message of @recvq
 * @throttle: the limit on slow calls
 * @leases: the leases that it has granted
 * @imports: the leases that it holds
 * @requests: the peer's calls that are being served
 * @hello: what the two sides have told each other
 * @cm: its connection, if that is made by the RDMA CM
 * @oob: its connection, if that is made out of band
 * @keepalive: the checks that the link is still in use and its peer alive
 * @failures: counts the operations that have failed on it
 * @sessions: its endpoints, by this side's id for each
 * @next_session: the next id to try in @sessions
 * @stop_work: takes the peer's access away after a failure
 * @teardown_work: then destroys and ends everything else
 * @wait: woken when the link stops, and when a pin is registered or an approval ends
 * @lock: protects the fields below
 * @up: the queue pair has been connected; this stays set after a failure
 * @stopped: @stop_work has run
 * @nr_sessions: the endpoints that are on it
 * @nr_reserved: the peer's connects that are being admitted, and may become endpoints on it
 * @used: it has had an endpoint
 * @idle_since: when it came up, or when an endpoint last left, in jiffies
 * @pins: the buffers that are pinned for a plain peer
 *
 * A link fails once, from any context, and workers then tear it down. Its memory stays until
 * the last reference has gone, so its parts can be asked after that, and answer with its error.
 */
struct xrma_link {
	struct list_head list;
	refcount_t refs;
	struct rcu_head rcu;
	u64 id;
	struct xrma_tenant tenant;
	struct xrma_options options;
	struct xrma_sockaddr peer;
	struct xrma_sockaddr local;
	bool active;
	bool plain;

	struct xrma_qp qp;
	struct xrma_sendq sendq;
	struct xrma_recvq recvq;
	struct xrma_poller poller;
	struct xrma_channel channel;
	struct xrma_message *partial;
	struct xrma_throttle throttle;
	struct xrma_leases leases;
	struct xrma_imports imports;
	struct xrma_requests requests;
	struct xrma_hello hello;
	struct xrma_cm cm;
	struct xrma_oob oob;
	struct xrma_keepalive keepalive;
	struct xrma_failures failures;

	struct xarray sessions;
	u32 next_session;
	struct work_struct stop_work;
	struct work_struct teardown_work;
	wait_queue_head_t wait;

	spinlock_t lock;
	bool up;
	bool stopped;
	unsigned int nr_sessions;
	unsigned int nr_reserved;
	bool used;
	unsigned long idle_since;
	struct list_head pins;
};

/* These are the links that have not failed, in the order of their ids. */
extern struct list_head xrma_links;
extern spinlock_t xrma_links_lock;

struct xrma_link *xrma_link_create(const struct xrma_tenant *tenant,
				   const struct xrma_options *options,
				   const struct xrma_sockaddr *target);
void xrma_link_put(struct xrma_link *link);
int xrma_link_create_qp(struct xrma_link *link);
int xrma_link_modify_qp(struct xrma_link *link, struct ib_qp_attr *attr, int mask);
void xrma_link_set_up(struct xrma_link *link);
void xrma_links_fail(const struct xrma_device *device);
void xrma_links_fail_users(const struct xrma_reg *reg);
int xrma_links_for_each(xrma_link_fn fn, void *arg);

static inline struct xrma_link *xrma_link_get(struct xrma_link *link)
{
	refcount_inc(&link->refs);
	return link;
}

/* Once this is true, the queue pair and the peer's hello can be read without a lock. */
static inline bool xrma_link_is_up(const struct xrma_link *link)
{
	/* Pairs with xrma_link_set_up(). */
	return smp_load_acquire(&link->up);
}

/* A private link is for one endpoint alone. */
static inline bool xrma_link_is_private(const struct xrma_link *link)
{
	return link->options.flags & XRMA_OPT_PRIVATE;
}

/* Returns whether the peer has one of this module's XRMA_WIRE_FEATURE_*, once it has said hello. */
static inline bool xrma_link_has(const struct xrma_link *link, u64 feature)
{
	return link->hello.peer.features & cpu_to_le64(feature);
}

static inline int xrma_link_error(const struct xrma_link *link)
{
	return xrma_qp_error(&link->qp);
}

/* The first error is what the link's endpoints end with, and its @cause is what is logged. */
static inline void xrma_link_fail(struct xrma_link *link, int err, const char *cause)
{
	xrma_qp_fail(&link->qp, err, cause);
}

#endif /* XRMA_LINK_H */
