/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The transport interface. This table is all that core/ and api/ know of how an
 * endpoint reaches its peer.
 */
#ifndef XRMA_TRANSPORT_H
#define XRMA_TRANSPORT_H

#include "core/op.h"

struct in6_addr;
struct xrma_link_info;
struct xrma_listener;

/**
 * struct xrma_destination - where a connect leads, besides the endpoint's peer_addr
 * @listener: the listener, if it is on this host
 * @ips: the addresses to choose among, if the peer has published several
 * @nr_ips: the number of @ips, or 0 if peer_addr is complete
 * @other_host: @ips are known to be those of another host
 */
struct xrma_destination {
	struct xrma_listener *listener;
	const struct in6_addr *ips;
	unsigned int nr_ips;
	bool other_host;
};

typedef int (*xrma_link_fn)(const struct xrma_link_info *link, void *arg);

/**
 * struct xrma_transport - one way for an endpoint to reach its peer
 * @kind: what users know it as
 * @key_kind: the kind of key that names its peers' memory
 * @foreign_peer: the peer does not run xrma, so there are no atomics, notifications,
 *	fences or credits, and every message is copied
 * @max_eager_in_slot: the longest message that is copied if it takes a slot
 *
 * @features: optional; returns the XRMA_FEATURE_* bits that it gives the caller
 * @settings_changed: optional; applies a setting that has been written
 * @walk_links: optional; calls a function that does not sleep for each link, in the
 *	order of their ids, until that fails
 *
 * @listen: takes connections from other hosts to the listener's address, chooses the port if
 *	that is 0, and sets the listener's priv. Returns -EPERM or -ENODEV if the transport
 *	is of no use to this listener. The local transport has no need of these four.
 * @share_port: like @listen, for a listener that joins another on its port
 * @unlisten: undoes a successful @listen or @share_port, and clears priv
 * @list_addresses: fills in where peers can reach a listener, and returns how many there are
 *
 * @init: optional; initialises the private area of a new endpoint, which is zeroed
 * @connect: starts to connect, under the endpoint's work lock. The transport later calls
 *	xrma_ep_established() or xrma_ep_fail().
 * @prepare: makes the address of an out-of-band connect, under the work lock. The local
 *	transport has no need of it.
 * @join: optional; connects a prepared endpoint to its peer's address, under the work lock
 * @approve: optional; finishes the handshake of a peer that waits for approval. Without it,
 *	the endpoint is established at once, and @update tells the peer.
 * @update: acts on the endpoint's state, from its worker: returns credits, or passes on an
 *	approval or a failure
 * @wait_closed: optional; waits until the peer of a failed endpoint has lost its access
 * @release: optional; frees what the private area holds, after the last reference has gone
 * @describe: fills in what only the transport knows of a connected endpoint
 * @count_failure: optional; counts a failed operation of a connected endpoint against its link
 * @link_id: optional; returns the id of the link that a connected endpoint uses
 *
 * @transfer: runs the stage that moves the bytes of a put, a get, an atomic, a prefetch or
 *	a rendezvous
 * @lease_source: optional; readies leases to go with a long message, and returns whether any will
 * @send: hands the operation's message or notification to the peer
 * @fence: makes a round trip behind all that the operation's endpoint has written
 * @finish_rendezvous: tells the sender of a long message how fetching it went
 * @withdraw: asks the peer to drop the long message in a region, and waits for no answer. If the
 *	peer does so, xrma_send_withdrawn() is called.
 * @count_emulated: for a foreign peer, counts copied bytes against the endpoint's device too
 *
 * @commit: posts what @transfer has gathered on the link that it put in a batch. The caller
 *	is going to poll @poller, unless that is NULL.
 * @poll: optional; takes what the device has finished or received, and returns whether there was
 *	any. The five below come with it, and the caller holds no lock for any of them.
 * @start_polling: the calling thread is going to poll, so interrupts need not start a worker
 * @is_busy: returns whether the device is moving data, for which it needs no CPU
 * @arm: the thread is going to sleep. Returns true if an interrupt will wake it, and otherwise
 *	does what @stop_polling does.
 * @has_event: returns whether there has been an interrupt since the last poll; never sleeps
 * @stop_polling: leaves the device's further work to interrupts and workers
 *
 * @pin: optional; gives a foreign peer access to a buffer
 * @unpin: takes that access back
 *
 * @send, @fence, @finish_rendezvous and @withdraw never fault or wait for memory. The first three
 * report a failure with xrma_op_fail(), and use xrma_op_hold() and xrma_op_done() for work
 * that goes on.
 */
struct xrma_transport {
	enum xrma_ep_kind kind;
	enum xrma_key_kind key_kind;
	bool foreign_peer;
	u32 max_eager_in_slot;

	u64 (*features)(void);
	void (*settings_changed)(void);
	int (*walk_links)(xrma_link_fn fn, void *arg);

	int (*listen)(struct xrma_listener *listener);
	int (*share_port)(struct xrma_listener *listener, struct xrma_listener *other);
	void (*unlisten)(struct xrma_listener *listener);
	int (*list_addresses)(struct xrma_listener *listener, struct in6_addr *ips, int max);

	void (*init)(struct xrma_ep *ep);
	int (*connect)(struct xrma_ep *ep, const struct xrma_destination *to);
	int (*prepare)(struct xrma_ep *ep, struct xrma_address *address);
	int (*join)(struct xrma_ep *ep, const struct xrma_address *address);
	int (*approve)(struct xrma_ep *ep);
	void (*update)(struct xrma_ep *ep);
	int (*wait_closed)(struct xrma_ep *ep);
	void (*release)(struct xrma_ep *ep);
	void (*describe)(struct xrma_ep *ep, struct xrma_ep_info *info);
	void (*count_failure)(struct xrma_op *op, int err);
	u64 (*link_id)(struct xrma_ep *ep);

	enum xrma_step (*transfer)(struct xrma_op *op, struct xrma_batch *batch);
	bool (*lease_source)(struct xrma_op *op);
	void (*send)(struct xrma_op *op);
	void (*fence)(struct xrma_op *op);
	void (*finish_rendezvous)(struct xrma_op *op);
	void (*withdraw)(struct xrma_ep *ep, u64 region);
	void (*count_emulated)(struct xrma_ep *ep, size_t len);

	void (*commit)(void *link, struct xrma_ep *poller);
	bool (*poll)(struct xrma_ep *ep);
	void (*start_polling)(struct xrma_ep *ep);
	bool (*is_busy)(struct xrma_ep *ep);
	bool (*arm)(struct xrma_ep *ep);
	bool (*has_event)(struct xrma_ep *ep);
	void (*stop_polling)(struct xrma_ep *ep);

	int (*pin)(struct xrma_ep *ep, struct xrma_pin_args *args);
	int (*unpin)(struct xrma_ep *ep, const struct xrma_pin_args *args);
};

void xrma_transport_register(const struct xrma_transport *transport);
const struct xrma_transport *xrma_transport_local(void);
const struct xrma_transport *xrma_transport_remote(const struct xrma_options *options);
u64 xrma_transport_features(void);
void xrma_transport_settings_changed(void);
int xrma_transport_walk_links(xrma_link_fn fn, void *arg);

#endif /* XRMA_TRANSPORT_H */
