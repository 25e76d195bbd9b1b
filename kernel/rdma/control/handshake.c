// SPDX-License-Identifier: GPL-2.0
/*
 * Connecting two endpoints over a link. To reach a listener, one side sends a CONNECT, and
 * the other may follow its reply with a READY once the user approves. Out of band, the sides
 * have each other's intros already, and each sends a READY with its proof of the secret.
 */
#include <linux/sched/mm.h>

#include "base/compat.h"
#include "core/listener.h"
#include "core/send.h"
#include "rdma/control/handshake.h"
#include "rdma/control/session.h"
#include "rdma/control/share.h"

void xrma_handshake_fill_intro(struct xrma_ep *ep, struct xrma_wire_intro *intro)
{
	*intro = (struct xrma_wire_intro) {
		.ep = cpu_to_le32(xrma_session(ep)->id),
		.window = cpu_to_le16(ep->options.recv_depth),
		.space = cpu_to_le64(ep->ctx->space->id),
	};
	if (xrma_options_stripe(&ep->options))
		intro->flags |= cpu_to_le16(XRMA_WIRE_INTRO_STRIPES);
	memcpy(intro->host, xrma_host, sizeof(xrma_host));
}

int xrma_handshake_receive_intro(struct xrma_ep *ep, const struct xrma_link *link,
				 const struct xrma_wire_intro *intro)
{
	bool envelopes = xrma_link_has(link, XRMA_WIRE_FEATURE_ENVELOPES);
	struct xrma_session *session = xrma_session(ep);

	if (!intro->ep || !intro->window)
		return -EPROTO;
	session->peer_id = le32_to_cpu(intro->ep);
	session->peer_window = min_t(u32, le16_to_cpu(intro->window), XRMA_MAX_RECV_DEPTH);
	ep->peer_space = le64_to_cpu(intro->space);
	memcpy(ep->peer_host, intro->host, sizeof(ep->peer_host));
	WRITE_ONCE(ep->notify_window, xrma_link_has(link, XRMA_WIRE_FEATURE_NOTIFY_WINDOW));
	WRITE_ONCE(ep->can_withdraw, xrma_link_has(link, XRMA_WIRE_FEATURE_WITHDRAW));
	WRITE_ONCE(ep->takes_short_keys, xrma_link_has(link, XRMA_WIRE_FEATURE_SHORT_KEYS));
	WRITE_ONCE(ep->takes_tags, envelopes);
	/* An endpoint outlives the loss of a rail, and its user must hear what was lost. */
	WRITE_ONCE(ep->has_slots, envelopes && !xrma_options_stripe(&ep->options) &&
				  !(intro->flags & cpu_to_le16(XRMA_WIRE_INTRO_STRIPES)));
	xrma_send_open_windows(ep, session->peer_window);
	return 0;
}

/* Makes a link for @ep alone. The endpoint is on it first, to hear the peer's first word. */
static int xrma_handshake_own_link(struct xrma_ep *ep)
{
	struct xrma_options options = ep->options;
	struct xrma_link *link;
	int err;

	options.flags |= XRMA_OPT_PRIVATE;
	link = xrma_link_create(&ep->tenant, &options, &ep->peer_addr);
	memzero_explicit(options.secret, sizeof(options.secret));
	if (IS_ERR(link))
		return PTR_ERR(link);
	xrma_session(ep)->dedicated_link = true;
	err = xrma_session_attach(ep, link);
	if (err)
		xrma_link_fail(link, err, "its endpoint could not be added");
	else
		err = xrma_cm_connect(link);
	xrma_link_put(link);
	return err;
}

static int xrma_handshake_shared_link(struct xrma_ep *ep)
{
	struct xrma_link *link = xrma_share_link(ep, &xrma_session(ep)->dedicated_link);
	int err;

	if (IS_ERR(link))
		return PTR_ERR(link);
	err = xrma_session_attach(ep, link);
	/* A link that has just been ended for want of endpoints says nothing of the listener. */
	if (xrma_link_error(link) == -ECONNRESET)
		xrma_session(ep)->dedicated_link = false;
	xrma_link_put(link);
	return err;
}

/* Puts @ep on a link to its peer's address, and asks the listener there. */
int xrma_handshake_start(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);
	int err;

	lockdep_assert_held(&ep->work_lock);
	session->peer_authenticated = true;
	session->announced = true;
	session->connect_status = 0;
	session->peer_id = 0;
	/* The last try goes to the listener's own port, so that its answer is final. */
	if (ep->options.flags & XRMA_OPT_PRIVATE || session->nr_tries == XRMA_SESSION_TRIES - 1)
		err = xrma_handshake_own_link(ep);
	else
		err = xrma_handshake_shared_link(ep);
	/*
	 * The call waits for the link to come up. A link that has failed might still deliver it,
	 * and the listener would then admit both this try and the next.
	 */
	if (!err && !session->link->plain && !xrma_link_error(session->link))
		xrma_session_call(ep, XRMA_WIRE_CONNECT);
	return err;
}

/* Returns whether the link has failed for a reason that says nothing of the listener. */
static bool xrma_handshake_link_is_stale(const struct xrma_session *session)
{
	const struct xrma_link *link = session->link;
	int err = xrma_link_error(link);

	if (!session->dedicated_link)
		return err;
	/* Another connect may have had the link first, and the peer hangs up when that one ends. */
	return err == -ECONNRESET && xrma_link_is_up(link) && !xrma_link_is_private(link);
}

/*
 * The connect has failed on its link. That may be stale, or another tenant's. Even a dedicated
 * one may have gone to another connect that waited for it, if the listener is private.
 */
void xrma_handshake_retry(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);
	struct xrma_link *link = session->link;
	bool stale = xrma_handshake_link_is_stale(session);
	bool wrong_tenant = session->connect_status == -EXDEV;
	int err = session->connect_status;
	bool taken;

	if (!err)
		err = xrma_link_error(link);
	/* A listener that has sent a message has taken the connect, though its reply is lost. */
	taken = session->peer_id || !READ_ONCE(ep->slots.promised);

	if (err == -ESTALE) {
		/*
		 * The peer's CM ends the connection that is in the way. A device may give out the
		 * same number each time until then, so only the connect's timeout limits this.
		 */
		xrma_session_detach(ep);
		err = xrma_handshake_start(ep);
	} else if ((wrong_tenant || stale) && !taken &&
		   session->nr_tries < XRMA_SESSION_TRIES - 1) {
		if (wrong_tenant)
			session->wrong_tenants[session->nr_tries] =
				le64_to_cpu(link->hello.peer.tenant);
		session->nr_tries++;
		xrma_session_detach(ep);
		err = xrma_handshake_start(ep);
	} else if (err == -EXDEV) {
		err = -ECONNREFUSED;
	}
	if (err)
		xrma_ep_fail(ep, err);
}

size_t xrma_handshake_fill_connect(struct xrma_ep *ep, struct xrma_wire_identified_connect *body)
{
	struct xrma_wire_connect *connect = &body->connect;
	struct xrma_session *session = xrma_session(ep);

	*connect = (struct xrma_wire_connect) { .port = ep->peer_addr.port };
	xrma_handshake_fill_intro(ep, &connect->intro);
	xrma_proof_make(&connect->proof, &session->link->hello, &ep->options, session->id,
			connect->port);
	if (!ep->options.identity || !xrma_link_has(session->link, XRMA_WIRE_FEATURE_IDENTITIES))
		return sizeof(*connect);
	body->identity = cpu_to_le64(ep->options.identity);
	return sizeof(*body);
}

void xrma_handshake_connect_done(struct xrma_ep *ep, int status, const void *body, size_t len)
{
	const struct xrma_wire_intro *intro = body;

	if (!status && len != sizeof(*intro))
		status = -EPROTO;
	if (!status)
		status = xrma_handshake_receive_intro(ep, xrma_ep_link(ep), intro);
	xrma_session(ep)->connect_status = status;
	if (!status && !(intro->flags & cpu_to_le16(XRMA_WIRE_INTRO_PENDING)))
		xrma_ep_established(ep);
}

static bool xrma_handshake_suits(struct xrma_listener *listener, const void *link)
{
	return xrma_cm_is_listening(listener) &&
	       xrma_link_suits(link, &listener->tenant, &listener->options);
}

/* Returns 0 if @listener takes this connect on such a link. -EXDEV asks for another link. */
static int xrma_handshake_check_listener(struct xrma_listener *listener, struct xrma_link *link,
					 const struct xrma_wire_connect *connect)
{
	bool private = listener->options.flags & XRMA_OPT_PRIVATE;

	if (!xrma_cm_is_listening(listener) || !xrma_setting(rdma))
		return -ECONNREFUSED;
	if (!xrma_link_suits(link, &listener->tenant, &listener->options) ||
	    private != xrma_link_is_private(link))
		return -EXDEV;
	if (!xrma_proof_check(&connect->proof, &link->hello, &listener->options,
			      le32_to_cpu(connect->intro.ep), connect->port))
		return -EKEYREJECTED;
	return 0;
}

/* Returns the listener that takes the connect in @request, with a reference, or an error. */
static struct xrma_listener *xrma_handshake_find_listener(const struct xrma_request *request)
{
	const struct xrma_wire_connect *connect = (const void *)request->body;
	struct xrma_link *link = request->link;
	struct xrma_sockaddr addr = link->local;
	struct xrma_listener *listener;
	int err;

	/* Only the side that the CM has asked has listeners to offer. */
	if (link->active || !addr.family)
		return ERR_PTR(-ECONNREFUSED);
	addr.port = connect->port;
	listener = xrma_listener_choose(link->tenant.net, &addr, xrma_handshake_suits, link);
	if (!listener)
		return ERR_PTR(-ECONNREFUSED);
	err = xrma_handshake_check_listener(listener, link, connect);
	if (!err)
		return listener;
	xrma_listener_put(listener);
	return ERR_PTR(err);
}

/*
 * Keeps @link from ending as idle while a connect is admitted, and keeps other connects off a
 * private one. Returns false if the connect needs another link.
 */
static bool xrma_handshake_reserve_link(struct xrma_link *link)
{
	bool taken, reserved;

	spin_lock(&link->lock);
	taken = xrma_link_is_private(link) && (link->used || link->nr_reserved);
	reserved = !taken && !xrma_link_error(link);
	if (reserved)
		link->nr_reserved++;
	spin_unlock(&link->lock);
	return reserved;
}

static void xrma_handshake_unreserve_link(struct xrma_link *link)
{
	spin_lock(&link->lock);
	link->nr_reserved--;
	spin_unlock(&link->lock);
}

static u64 xrma_handshake_identity(const struct xrma_request *request)
{
	const struct xrma_wire_identified_connect *body = (const void *)request->body;

	return request->len == sizeof(*body) ? le64_to_cpu(body->identity) : 0;
}

/* Hands @ep to its listener, and turns @request into the reply. */
static int xrma_handshake_admit(struct xrma_ep *ep, struct xrma_request *request)
{
	const struct xrma_wire_connect *connect = (void *)request->body;
	struct xrma_wire_intro *reply = (void *)request->body;
	bool needs_approval = ep->options.flags & XRMA_OPT_ASK;
	int err;

	ep->peer_addr = request->link->peer;
	xrma_session(ep)->announced = !needs_approval;
	err = xrma_handshake_receive_intro(ep, request->link, &connect->intro);
	if (err)
		return err;
	err = xrma_session_attach(ep, request->link);
	if (err)
		return err;
	err = xrma_listener_admit(ep);
	if (err)
		return err;

	xrma_handshake_fill_intro(ep, reply);
	if (needs_approval)
		reply->flags |= cpu_to_le16(XRMA_WIRE_INTRO_PENDING);
	request->len = sizeof(*reply);
	return 0;
}

/* Makes an endpoint of @listener for the connect in @request, and replies. */
static void xrma_handshake_accept(struct xrma_listener *listener, struct xrma_request *request)
{
	struct xrma_ep *ep;
	int err;

	ep = xrma_listener_new_ep(listener, listener->remote, xrma_handshake_identity(request));
	if (IS_ERR(ep)) {
		xrma_request_finish(request, PTR_ERR(ep));
		return;
	}

	/* The lock keeps an approval or a close behind the reply. */
	mutex_lock(&ep->work_lock);
	err = xrma_handshake_admit(ep, request);
	xrma_request_finish(request, err);
	if (err) {
		WRITE_ONCE(xrma_session(ep)->closing, true);
		xrma_ep_fail(ep, err);
	}
	mutex_unlock(&ep->work_lock);
	xrma_ep_put(ep);
}

void xrma_handshake_serve_connect(struct work_struct *work)
{
	struct xrma_request *request = container_of(work, struct xrma_request, work);
	struct xrma_link *link = xrma_link_get(request->link);
	struct mem_cgroup *old = set_active_memcg(link->tenant.memcg);
	struct xrma_listener *listener = xrma_handshake_find_listener(request);

	if (IS_ERR(listener)) {
		xrma_request_finish(request, PTR_ERR(listener));
		goto out;
	}
	/* This comes after the check of the secret, so that a stranger cannot keep a link alive. */
	if (xrma_handshake_reserve_link(link)) {
		xrma_handshake_accept(listener, request);
		xrma_handshake_unreserve_link(link);
	} else {
		xrma_request_finish(request, -EXDEV);
	}
	xrma_listener_put(listener);
out:
	set_active_memcg(old);
	xrma_link_put(link);
}

void xrma_handshake_send_ready(struct xrma_ep *ep)
{
	xrma_session(ep)->announced = true;
	xrma_session_call(ep, XRMA_WIRE_READY);
}

size_t xrma_handshake_fill_ready(struct xrma_ep *ep, struct xrma_wire_proof *proof)
{
	struct xrma_session *session = xrma_session(ep);

	/* A listener does not prove its secret to a stranger's nonce. */
	if (session->out_of_band)
		xrma_proof_make(proof, &session->link->hello, &ep->options, session->id, 0);
	else
		memset(proof, 0, sizeof(*proof));
	return sizeof(*proof);
}

void xrma_handshake_ready_done(struct xrma_ep *ep, int status)
{
	struct xrma_session *session = xrma_session(ep);

	if (!session->out_of_band)
		return;
	if (status) {
		xrma_ep_fail(ep, status);
		return;
	}
	WRITE_ONCE(session->proof_accepted, true);
	if (READ_ONCE(session->peer_authenticated))
		xrma_ep_established(ep);
}

/* The peer has approved a connect, or has joined out of band. Returns the reply's status. */
int xrma_handshake_receive_ready(struct xrma_ep *ep, const void *body, size_t len)
{
	struct xrma_session *session = xrma_session(ep);

	if (len != sizeof(struct xrma_wire_proof) || ep->listener || !session->peer_id)
		return -EPROTO;
	if (session->out_of_band &&
	    !xrma_proof_check(body, &session->link->hello, &ep->options, session->peer_id, 0)) {
		xrma_ep_fail(ep, -EKEYREJECTED);
		return -EKEYREJECTED;
	}
	WRITE_ONCE(session->peer_authenticated, true);
	if (!session->out_of_band || READ_ONCE(session->proof_accepted))
		xrma_ep_established(ep);
	/* Messages may have come, and been read, ahead of this. */
	xrma_ep_kick(ep);
	return 0;
}
