// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * An endpoint's connections. Each carries operations one way, from the side that has made it at
 * its first use, so it is no conflict when two peers connect at once. They are the module's
 * endpoints, which take no queue pair of their own.
 *
 * Sends go on a connection that has the sender's identity. A directed receive names that
 * connection, and can do so before it has been made, by expecting that identity.
 *
 * RMA has a second connection. A flush or a fence waits for all that is earlier on its
 * connection, and must not wait for a long send that the peer has yet to receive.
 */
#include <search.h>

#include "endpoint.h"

static int xfi_inbound_compare(const void *left, const void *right)
{
	const struct xfi_inbound *a = left, *b = right;

	return (a->handle > b->handle) - (a->handle < b->handle);
}

static struct xfi_inbound *xfi_inbound_find(const struct xfi_ep *ep, uint32_t handle)
{
	struct xfi_inbound wanted = { handle }, **found;

	found = tfind(&wanted, &ep->inbound, xfi_inbound_compare);
	return found ? *found : NULL;
}

/* Returns the record of @connection. If none can be made, it ends the connection. */
static struct xfi_inbound *xfi_inbound_get(struct xfi_ep *ep, struct xrma_ep *connection,
					   uint64_t identity)
{
	struct xfi_inbound *inbound = xfi_inbound_find(ep, xrma_ep_handle(connection));

	if (inbound)
		return inbound;
	inbound = malloc(sizeof(*inbound));
	if (inbound)
		*inbound = (struct xfi_inbound) {
			xrma_ep_handle(connection), connection, identity,
		};
	if (inbound && tsearch(inbound, &ep->inbound, xfi_inbound_compare))
		return inbound;
	free(inbound);
	xrma_disconnect(connection);
	return NULL;
}

static void xfi_inbound_free(void *record)
{
	struct xfi_inbound *inbound = record;

	if (inbound->connection)
		xrma_disconnect(inbound->connection);
	free(inbound);
}

static struct xfi_peer *xfi_peer_at(const struct xfi_ep *ep, fi_addr_t index)
{
	return index < ep->nr_peers ? ep->peers[index] : NULL;
}

static struct xfi_peer *xfi_inbound_peer(const struct xfi_ep *ep, const struct xfi_inbound *inbound)
{
	return ep->av ? xfi_peer_at(ep, xfi_av_find(ep->av, inbound->identity)) : NULL;
}

/* Closes @inbound if it has failed with nothing unread, or if @unawaited and it has yet to come. */
static void xfi_inbound_tidy(struct xfi_ep *ep, struct xfi_inbound *inbound, bool unawaited)
{
	struct xfi_peer *peer = xfi_inbound_peer(ep, inbound);
	struct xrma_ep_info info;

	if (!inbound->connection || xrma_ep_get_info(inbound->connection, &info, sizeof(info)) ||
	    info.flags & (XRMA_EP_CONNECTED | XRMA_EP_UNREAD) || !(info.status || unawaited))
		return;
	if (peer && peer->inbound == inbound)
		peer->inbound = NULL;
	xrma_disconnect(inbound->connection);
	inbound->connection = NULL;
	ep->nr_ended -= inbound->ended;
	inbound->next_closed = ep->closed;
	ep->closed = inbound;
}

/* The queue has been emptied, so no completion names a connection that has been closed. */
void xfi_peer_forget_closed(struct xfi_ep *ep)
{
	struct xfi_inbound *inbound;

	while ((inbound = ep->closed)) {
		ep->closed = inbound->next_closed;
		tdelete(inbound, &ep->inbound, xfi_inbound_compare);
		free(inbound);
	}
}

/* Finds or makes the record of the peer at @index of the address vector. */
int xfi_peer_get(struct xfi_ep *ep, fi_addr_t index, struct xfi_peer **peer)
{
	size_t nr = ep->av->size;
	struct xfi_peer **peers;

	if (!xfi_av_entry(ep->av, index))
		return -FI_EINVAL;
	*peer = xfi_peer_at(ep, index);
	if (*peer)
		return 0;
	if (ep->nr_peers < nr) {
		peers = reallocarray(ep->peers, nr, sizeof(void *));
		if (!peers)
			return -FI_ENOMEM;
		memset(peers + ep->nr_peers, 0, (nr - ep->nr_peers) * sizeof(void *));
		ep->peers = peers;
		ep->nr_peers = nr;
	}
	*peer = calloc(1, sizeof(**peer));
	if (!*peer)
		return -FI_ENOMEM;
	TAILQ_INIT(&(*peer)->unflushed);
	TAILQ_INIT(&(*peer)->flushing);
	ep->peers[index] = *peer;
	return 0;
}

/* Starts to make @connection, unless it exists. Returns 0 or a positive errno. */
static int xfi_peer_connect(struct xfi_ep *ep, struct xfi_peer *peer, fi_addr_t index,
			    struct xrma_ep **connection)
{
	struct xrma_options options;

	if (*connection)
		return 0;
	xfi_ep_options(ep, &options);
	options.flags = XRMA_OPT_NOWAIT;
	options.user_data = (uintptr_t)peer;
	if (connection == &peer->messages)
		options.identity = xfi_identity(&ep->address);
	*connection = xrma_connect_short(ep->domain->ctx, &ep->av->table[index]->bytes, &options);
	if (!*connection) {
		xfi_library_error(FI_LOG_EP_CTRL);
		return errno;
	}
	if (connection == &peer->messages)
		peer->error = 0;
	return 0;
}

/* A peer that cannot be reached is not going to connect, so the receives that wait for it fail. */
static void xfi_peer_give_up(struct xfi_ep *ep, struct xfi_peer *peer)
{
	if (peer->error && peer->inbound)
		xfi_inbound_tidy(ep, peer->inbound, true);
}

/* Connecting to the peer is how a receive hears of its death, should that come before its send. */
static int xfi_peer_expect(struct xfi_ep *ep, struct xfi_peer *peer, fi_addr_t index)
{
	uint64_t identity = ep->av->table[index]->identity;
	struct xrma_ep *connection;

	if (peer->inbound)
		return 0;
	if (!peer->messages)
		peer->error = xfi_peer_connect(ep, peer, index, &peer->messages);
	/* Even a peer that cannot be reached may have sent before it went. */
	connection = xrma_expect(ep->listener, identity);
	if (!connection)
		return errno;
	peer->inbound = xfi_inbound_get(ep, connection, identity);
	if (!peer->inbound)
		return ENOMEM;
	xfi_peer_give_up(ep, peer);
	return peer->inbound ? 0 : peer->error;
}

/*
 * Names the connection in @request, which is for the peer at @index. If there can be none, this
 * completes the request with the reason, and returns false.
 */
bool xfi_peer_route(struct xfi_ep *ep, struct xfi_request *request, fi_addr_t index)
{
	struct xfi_peer *peer = request->peer;
	struct xrma_ep **connection = request->kind == XFI_SEND ? &peer->messages : &peer->memory;
	int err;

	if (request->kind == XFI_RECV)
		err = xfi_peer_expect(ep, peer, index);
	else
		err = xfi_peer_connect(ep, peer, index, connection);
	if (err)
		xfi_fail(ep, request, err);
	else if (request->kind == XFI_RECV)
		request->sqe.ep = peer->inbound->handle;
	else
		request->sqe.ep = xrma_ep_handle(*connection);
	return !err;
}

/* Returns the index of the peer that has made the connection with @handle. */
fi_addr_t xfi_peer_source(const struct xfi_ep *ep, uint32_t handle)
{
	const struct xfi_inbound *inbound = xfi_inbound_find(ep, handle);

	return inbound ? xfi_av_find(ep->av, inbound->identity) : FI_ADDR_NOTAVAIL;
}

void xfi_peer_incoming(struct xfi_ep *ep, const struct xrma_cqe *event)
{
	struct xrma_ep *connection = xrma_ep_of(ep->domain->ctx, event->ep);
	struct xfi_inbound *inbound;
	struct xrma_ep_info info;
	struct xfi_peer *peer;

	if (!connection || xrma_ep_get_info(connection, &info, sizeof(info)))
		return;
	inbound = xfi_inbound_get(ep, connection, info.peer_identity);
	if (!inbound)
		return;
	/* A peer connects again if it has removed this endpoint's address and inserted it anew. */
	peer = xfi_inbound_peer(ep, inbound);
	if (peer && peer->inbound)
		peer->inbound = inbound;
}

void xfi_peer_disconnected(struct xfi_ep *ep, const struct xrma_cqe *event)
{
	struct xfi_peer *peer = (struct xfi_peer *)(uintptr_t)event->user_data;
	struct xfi_inbound *inbound = xfi_inbound_find(ep, event->ep);

	if (inbound && inbound->connection) {
		inbound->ended = true;
		ep->nr_ended++;
		xfi_inbound_tidy(ep, inbound, false);
	}
	if (!peer || !peer->messages || xrma_ep_handle(peer->messages) != event->ep)
		return;
	peer->error = -event->status;
	xfi_peer_give_up(ep, peer);
}

/* A message has been read from the connection with @handle, and may have been its last. */
void xfi_peer_received(struct xfi_ep *ep, uint32_t handle)
{
	struct xfi_inbound *inbound = ep->nr_ended ? xfi_inbound_find(ep, handle) : NULL;

	if (inbound && inbound->ended)
		xfi_inbound_tidy(ep, inbound, false);
}

static void xfi_peer_disconnect(struct xfi_peer *peer)
{
	if (peer->messages)
		xrma_disconnect(peer->messages);
	if (peer->memory)
		xrma_disconnect(peer->memory);
	peer->messages = NULL;
	peer->memory = NULL;
}

/* @address is leaving the address vector. The peer can go on sending, if it lives. */
void xfi_peer_remove(struct xfi_ep *ep, const struct xfi_address *address)
{
	struct xfi_peer *peer = xfi_peer_at(ep, address->index);

	if (!peer)
		return;
	xfi_linger(ep, peer);
	xfi_peer_disconnect(peer);
	if (peer->inbound)
		xfi_inbound_tidy(ep, peer->inbound, true);
	peer->inbound = NULL;
	peer->error = 0;
	xfi_progress(ep);
}

void xfi_peer_close_all(struct xfi_ep *ep)
{
	for (size_t i = 0; i < ep->nr_peers; i++) {
		struct xfi_peer *peer = ep->peers[i];

		if (!peer)
			continue;
		xfi_peer_disconnect(peer);
		if (peer->flush)
			xfi_request_free(ep->domain, peer->flush);
		free(peer);
	}
	free(ep->peers);
	tdestroy(ep->inbound, xfi_inbound_free);
}
