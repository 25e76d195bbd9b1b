/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SESSION_H
#define XRMA_SESSION_H

#include "core/endpoint.h"
#include "rdma/control/link.h"
#include "rdma/control/rail.h"

/* A connect tries this many links before it gives up. */
#define XRMA_SESSION_TRIES 6

/**
 * struct xrma_link_transport - a transport whose endpoints are on links
 * @core: what core/ knows of it
 * @receive: takes a call that is about an endpoint's messages, and returns the reply's status
 */
struct xrma_link_transport {
	struct xrma_transport core;
	int (*receive)(struct xrma_ep *ep, u8 type, const void *body, size_t len);
};

/**
 * struct xrma_stream - notices sequential transfers; it is only a hint, and has no lock
 * @end: the offset at which the last put or get ended
 * @region: the low bits of the id of its region
 * @run: how many bytes led up to @end without a gap
 */
struct xrma_stream {
	u64 end;
	u32 region;
	u32 run;
};

/**
 * struct xrma_session - the private area of an endpoint on a link
 * @link: its link, with a reference. This does not change once the endpoint is connected.
 * @id: its id on this side of the link, or 0 once it has left
 * @peer_id: its id on the other side, or 0 while that is unknown
 * @peer_window: the messages that the peer lets wait unread
 * @peer_context: the peer's context, once that has granted a lease on a short key to this
 *	endpoint; under the lock of the link's imports
 * @slow_calls: those that it has outstanding, under the lock of the link's throttle
 * @flow: its place in the link's send queue
 * @stream: where its transfers have got to
 * @rail: its part in striping over several devices
 * @call: carries what the endpoint itself has to say, one thing at a time
 * @call_busy: @call is outstanding. Its reply sets the fields that it concerns, then clears this.
 * @credits_in_call: the credits of each window that @call gives back, if it is a WINDOW
 * @out_of_band: its link has been made without the CM
 * @dedicated_link: the link was made to this connect's port, so a failure to come up is final
 * @announced: the peer has been sent a CONNECT or a READY, or is not owed one. The approval
 *	of a plain peer sets this under the link's lock.
 * @peer_authenticated: the peer has proved the secret, or need not
 * @proof_accepted: the peer has accepted this side's proof of the secret
 * @connect_status: how the peer has answered the CONNECT
 * @closing: one side has told the other that the endpoint has ended
 * @sent_close: it was this side
 * @nr_tries: the links that the connect has tried and left
 * @wrong_tenants: for each of those, the peer's tenant if the listener asked for another link
 *
 * The endpoint's work lock protects these fields, unless they say otherwise.
 */
struct xrma_session {
	struct xrma_link *link;
	u32 id;
	u32 peer_id;
	u32 peer_window;
	u32 peer_context;
	unsigned int slow_calls;
	struct xrma_flow flow;
	struct xrma_stream stream;
	struct xrma_rail rail;

	struct xrma_call call;
	bool call_busy;
	u32 credits_in_call[XRMA_MATCH_CLASSES];

	bool out_of_band;
	bool dedicated_link;
	bool announced;
	bool peer_authenticated;
	bool proof_accepted;
	int connect_status;
	bool closing;
	bool sent_close;
	u8 nr_tries;
	u64 wrong_tenants[XRMA_SESSION_TRIES];
};

static_assert(sizeof(struct xrma_session) <= XRMA_EP_PRIV_SIZE);

void xrma_session_init(struct xrma_ep *ep);
int xrma_session_attach(struct xrma_ep *ep, struct xrma_link *link);
void xrma_session_detach(struct xrma_ep *ep);
struct xrma_ep *xrma_session_find(struct xrma_link *link, u32 id);
void xrma_sessions_notify(struct xrma_link *link);
void xrma_session_call(struct xrma_ep *ep, u8 type);
void xrma_session_update(struct xrma_ep *ep);
void xrma_session_closed_by_peer(struct xrma_ep *ep);
void xrma_session_release(struct xrma_ep *ep);

static inline struct xrma_session *xrma_session(struct xrma_ep *ep)
{
	return (struct xrma_session *)ep->priv;
}

static inline struct xrma_link *xrma_ep_link(struct xrma_ep *ep)
{
	return xrma_session(ep)->link;
}

#endif /* XRMA_SESSION_H */
