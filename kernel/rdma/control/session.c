// SPDX-License-Identifier: GPL-2.0
/*
 * Sessions: endpoints on links. Each has one call of its own outstanding at a time, and its
 * worker decides what that is. handshake.c has the calls that make a connection.
 */
#include "core/message.h"
#include "rdma/control/handshake.h"
#include "rdma/control/session.h"

void xrma_session_init(struct xrma_ep *ep)
{
	xrma_flow_init(&xrma_session(ep)->flow);
}

/* Returns the endpoint that this side knows as @id, with a reference, or NULL. */
struct xrma_ep *xrma_session_find(struct xrma_link *link, u32 id)
{
	struct xrma_ep *ep;

	xa_lock(&link->sessions);
	ep = xa_load(&link->sessions, id);
	if (ep)
		xrma_ep_get(ep);
	xa_unlock(&link->sessions);
	return ep;
}

/* Tells the link's endpoints that it has come up, or has failed. */
void xrma_sessions_notify(struct xrma_link *link)
{
	int error = xrma_link_error(link);
	struct xrma_ep *ep;
	unsigned long id;

	xa_for_each(&link->sessions, id, ep) {
		ep = xrma_session_find(link, id);
		if (!ep)
			continue;
		/* A connect may have left this link meanwhile, and succeeded on another. */
		if (error && xrma_ep_connected(ep) && xrma_ep_link(ep) == link)
			xrma_rail_link_lost(ep, error);
		else if (!error && link->plain && ep->handle)
			xrma_ep_established(ep);
		xrma_ep_kick(ep);
		xrma_ep_put(ep);
	}
}

/* Puts @ep on @link, in place of one that it has left. Even if this fails, @ep has the link. */
int xrma_session_attach(struct xrma_ep *ep, struct xrma_link *link)
{
	struct xrma_session *session = xrma_session(ep);
	int err;

	if (session->link)
		xrma_link_put(session->link);
	session->link = xrma_link_get(link);
	err = xa_alloc_cyclic(&link->sessions, &session->id, xrma_ep_get(ep), xa_limit_32b,
			      &link->next_session, GFP_KERNEL_ACCOUNT);
	if (err < 0) {
		session->id = 0;
		refcount_dec(&ep->refs);
		return err;
	}
	spin_lock(&link->lock);
	WRITE_ONCE(link->nr_sessions, link->nr_sessions + 1);
	xrma_sendq_set_shared(&link->sendq, link->nr_sessions > 1);
	WRITE_ONCE(link->used, true);
	spin_unlock(&link->lock);

	/* The link may have come up or failed before it could find the endpoint. */
	if (xrma_link_error(link) || (link->plain && xrma_link_is_up(link)))
		xrma_ep_kick(ep);
	return 0;
}

/* Takes @ep off its link, if it is on one. The caller holds a reference of its own. */
void xrma_session_detach(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);
	struct xrma_link *link = session->link;
	bool last;

	if (!session->id)
		return;
	xa_erase(&link->sessions, session->id);
	session->id = 0;
	xrma_requests_expire(link, ep);

	spin_lock(&link->lock);
	WRITE_ONCE(link->nr_sessions, link->nr_sessions - 1);
	xrma_sendq_set_shared(&link->sendq, link->nr_sessions > 1);
	last = !link->nr_sessions;
	link->idle_since = jiffies;
	/*
	 * On a private link, the side that has closed waits for the reply and then hangs up. The
	 * lock ensures that an endpoint which joins now either keeps the link or sees it failed.
	 */
	if (last && (!xrma_link_is_up(link) || link->plain ||
		     (xrma_link_is_private(link) && session->sent_close)))
		xrma_link_fail(link, -ECONNRESET, "its last endpoint has left");
	spin_unlock(&link->lock);
	refcount_dec(&ep->refs);
}

void xrma_session_release(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);

	xrma_rail_release(ep);
	if (!session->link)
		return;
	xrma_sendq_remove_flow(&session->link->sendq, &session->flow);
	xrma_link_put(session->link);
}

static struct xrma_ep *xrma_ep_of_call(struct xrma_call *call)
{
	return container_of((void *)container_of(call, struct xrma_session, call), struct xrma_ep,
			    priv);
}

static size_t xrma_session_fill(struct xrma_call *call, void *body)
{
	struct xrma_ep *ep = xrma_ep_of_call(call);
	const u32 *credits = xrma_session(ep)->credits_in_call;
	struct xrma_wire_window *window = body;
	struct xrma_wire_slots *slots = body;

	switch (call->type) {
	case XRMA_WIRE_CONNECT:
		return xrma_handshake_fill_connect(ep, body);
	case XRMA_WIRE_READY:
		return xrma_handshake_fill_ready(ep, body);
	case XRMA_WIRE_WINDOW:
		*window = (struct xrma_wire_window) {
			.credits = cpu_to_le32(credits[XRMA_MATCH_MESSAGES]),
			.notifications = cpu_to_le32(credits[XRMA_MATCH_NOTIFICATIONS]),
		};
		return sizeof(*window);
	case XRMA_WIRE_SLOTS:
		*slots = (struct xrma_wire_slots) { .slots = cpu_to_le32(xrma_slots_take(ep)) };
		return sizeof(*slots);
	default:
		return 0;
	}
}

static void xrma_session_call_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_ep *ep = xrma_ep_of_call(call);

	if (call->type == XRMA_WIRE_CONNECT)
		xrma_handshake_connect_done(ep, status, body, len);
	else if (call->type == XRMA_WIRE_READY)
		xrma_handshake_ready_done(ep, status);
	/* Pairs with xrma_session_update(), which then reads what the reply has set. */
	smp_store_release(&xrma_session(ep)->call_busy, false);
	xrma_ep_kick(ep);
	xrma_ep_put(ep);
}

/* Sends the endpoint's own call. Its worker runs again when that has been answered. */
void xrma_session_call(struct xrma_ep *ep, u8 type)
{
	struct xrma_session *session = xrma_session(ep);

	lockdep_assert_held(&ep->work_lock);
	if (WARN_ON_ONCE(session->call_busy))
		return;
	session->call_busy = true;
	session->call = (struct xrma_call) {
		.type = type,
		.ep = session->peer_id,
		.fill = xrma_session_fill,
		.done = xrma_session_call_done,
	};
	xrma_ep_get(ep);
	xrma_channel_call(&session->link->channel, &session->call);
}

/* Takes back a call that still waits for the link to come up. Returns false if it is too late. */
static bool xrma_session_cancel_call(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);

	if (!xrma_channel_cancel(&session->link->channel, &session->call))
		return false;
	session->call_busy = false;
	refcount_dec(&ep->refs);
	return true;
}

/* The endpoint has failed. It tells the peer if it can, and then leaves the link. */
static void xrma_session_close(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);

	if (!session->peer_id || xrma_link_error(session->link) ||
	    !xrma_link_is_up(session->link) || READ_ONCE(session->closing)) {
		xrma_session_detach(ep);
		return;
	}
	WRITE_ONCE(session->closing, true);
	session->sent_close = true;
	xrma_session_call(ep, XRMA_WIRE_CLOSE);
}

/* The peer has sent a CLOSE. Before an approval, that is a rejection. */
void xrma_session_closed_by_peer(struct xrma_ep *ep)
{
	bool rejected = !READ_ONCE(ep->connected) && !xrma_session(ep)->out_of_band;

	WRITE_ONCE(xrma_session(ep)->closing, true);
	xrma_ep_fail(ep, rejected ? -ECONNABORTED : -ECONNRESET);
}

static void xrma_session_return_credits(struct xrma_ep *ep)
{
	struct xrma_ep *head = xrma_rail_head(ep);
	u32 *credits = xrma_session(ep)->credits_in_call;
	int window;

	if (xrma_message_owes_credits(head)) {
		for (window = 0; window < XRMA_MATCH_CLASSES; window++)
			credits[window] = xrma_message_take_credits(head, window);
		xrma_session_call(ep, XRMA_WIRE_WINDOW);
	} else if (xrma_slots_are_due(&ep->slots)) {
		xrma_session_call(ep, XRMA_WIRE_SLOTS);
	}
}

/* Does the one thing that the endpoint's state calls for next. This runs in its worker. */
void xrma_session_update(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);
	int error = READ_ONCE(ep->error), link_error;
	bool connected;

	xrma_rails_update(ep);
	if (!session->id)
		return;
	/* Pairs with xrma_session_call_done(). */
	if (smp_load_acquire(&session->call_busy) && !(error && xrma_session_cancel_call(ep)))
		return;
	link_error = xrma_link_error(session->link);
	connected = READ_ONCE(ep->connected);

	if (error)
		xrma_session_close(ep);
	else if (!connected && !ep->listener && (session->connect_status || link_error))
		xrma_handshake_retry(ep);
	else if (link_error)
		xrma_rail_link_lost(ep, link_error);
	else if (connected && !session->announced)
		xrma_handshake_send_ready(ep);
	else if (connected)
		xrma_session_return_credits(ep);
}
