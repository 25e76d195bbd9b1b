/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_PEER_H
#define XFI_PEER_H

#include "av.h"
#include "request.h"

/* A connection that a peer has made to an endpoint, or is expected to make */
struct xfi_inbound {
	uint32_t handle;
	struct xrma_ep *connection;	/* NULL once it has been closed */
	uint64_t identity;		/* 0 if it carries RMA */
	bool ended;			/* it has failed, and stays open for its unread messages */
	struct xfi_inbound *next_closed;
};

/* What an endpoint keeps for an entry of its address vector. It lasts as long as the endpoint. */
struct xfi_peer {
	struct xrma_ep *messages;	/* carries the sends to the peer, or is NULL */
	struct xrma_ep *memory;		/* carries the RMA and atomics, or is NULL */
	struct xfi_inbound *inbound;	/* brings the peer's sends, or is NULL */
	int error;			/* says why @messages has ended; a positive errno */
	struct xfi_requests unflushed;	/* writes that wait for the next flush */
	struct xfi_requests flushing;	/* writes that wait for the flush that is under way */
	struct xfi_request *flush;	/* serves for each flush; NULL before the first */
};

int xfi_peer_get(struct xfi_ep *ep, fi_addr_t index, struct xfi_peer **peer);
bool xfi_peer_route(struct xfi_ep *ep, struct xfi_request *request, fi_addr_t index);
fi_addr_t xfi_peer_source(const struct xfi_ep *ep, uint32_t handle);
void xfi_peer_incoming(struct xfi_ep *ep, const struct xrma_cqe *event);
void xfi_peer_disconnected(struct xfi_ep *ep, const struct xrma_cqe *event);
void xfi_peer_received(struct xfi_ep *ep, uint32_t handle);
void xfi_peer_forget_closed(struct xfi_ep *ep);
void xfi_peer_remove(struct xfi_ep *ep, const struct xfi_address *address);
void xfi_peer_close_all(struct xfi_ep *ep);

#endif /* XFI_PEER_H */
