// SPDX-License-Identifier: GPL-2.0
/*
 * Sessions: endpoints on links. Each has one call of its own out at a time, and
 * its worker decides what that is, under the endpoint's work lock.
 */
#include <crypto/algapi.h>
#include <crypto/blake2s.h>
#include <linux/sched/mm.h>

#include "../listener.h"
#include "../message.h"
#include "link.h"

struct xrma_ep *xrma_session_find(struct xrma_link *link, u32 id)
{
	struct xrma_ep *ep;

	xa_lock(&link->eps);
	ep = xa_load(&link->eps, id);
	if (ep)
		xrma_ep_get(ep);
	xa_unlock(&link->eps);
	return ep;
}

/* The link has come up, or failed. */
void xrma_session_tell_all(struct xrma_link *link)
{
	int error = READ_ONCE(link->error);
	struct xrma_ep *ep;
	unsigned long id;

	xa_for_each(&link->eps, id, ep) {
		ep = xrma_session_find(link, id);
		if (!ep)
			continue;
		if (error && READ_ONCE(ep->connected))
			xrma_rail_lost(ep, error);
		else if (!error && link->plain && ep->handle)
			xrma_ep_up(ep);
		xrma_ep_kick(ep);
		xrma_ep_put(ep);
	}
}

/* Even if this fails, @ep has the link and a transport. */
int xrma_session_join(struct xrma_ep *ep, struct xrma_link *link)
{
	struct xrma_session *session = &ep->session;
	int err;

	if (session->link)
		xrma_link_put(session->link);
	session->link = xrma_link_get(link);
	ep->transport = link->plain ? &xrma_plain_transport : &xrma_session_transport;
	if (link->plain)
		ep->credits = 1;
	err = xa_alloc_cyclic(&link->eps, &session->id, xrma_ep_get(ep), xa_limit_32b,
			      &link->next_ep, GFP_KERNEL_ACCOUNT);
	if (err < 0) {
		session->id = 0;
		refcount_dec(&ep->refs);
		return err;
	}
	spin_lock(&link->lock);
	link->nr_eps++;
	link->used = true;
	spin_unlock(&link->lock);
	/* It may have come up or failed too early to say so. */
	if (READ_ONCE(link->error) || (link->plain && READ_ONCE(link->up)))
		xrma_ep_kick(ep);
	return 0;
}

void xrma_session_leave(struct xrma_ep *ep)
{
	struct xrma_session *session = &ep->session;
	struct xrma_link *link = session->link;
	bool last;

	if (!session->id)
		return;
	xa_erase(&link->eps, session->id);
	session->id = 0;
	xrma_serve_expire(link, ep);

	spin_lock(&link->lock);
	last = !--link->nr_eps;
	link->idle_since = jiffies;
	spin_unlock(&link->lock);
	/* A peer that has closed waits for the reply, and then hangs up itself. */
	if (last && (!READ_ONCE(link->up) || link->plain ||
		     (link->options.flags & XRMA_OPT_PRIVATE && session->said_close)))
		xrma_link_fail(link, -ECONNRESET);
	refcount_dec(&ep->refs);
}

void xrma_session_free(struct xrma_ep *ep)
{
	xrma_rails_free(ep);
	xrma_link_put(ep->session.link);
}

void xrma_session_introduce(const struct xrma_ep *ep, struct xrma_wire_intro *intro)
{
	*intro = (struct xrma_wire_intro) {
		.ep = cpu_to_le32(ep->session.id),
		.window = cpu_to_le16(ep->options.recv_depth),
		.flags = cpu_to_le16(xrma_options_stripe(&ep->options) ?
				     XRMA_WIRE_INTRO_STRIPES : 0),
		.space = cpu_to_le64(ep->ctx->space->id),
	};
	memcpy(intro->host, xrma_host, sizeof(xrma_host));
}

int xrma_session_meet(struct xrma_ep *ep, const struct xrma_wire_intro *intro)
{
	if (!intro->ep || !intro->window)
		return -EPROTO;
	ep->session.peer_id = le32_to_cpu(intro->ep);
	ep->peer_space = le64_to_cpu(intro->space);
	memcpy(ep->peer_host, intro->host, sizeof(ep->peer_host));
	ep->session.window = min_t(u32, le16_to_cpu(intro->window), XRMA_MAX_RECV_DEPTH);
	spin_lock(&ep->lock);
	ep->credits = ep->session.window;
	spin_unlock(&ep->lock);
	return 0;
}

/*
 * Shows knowledge of a secret: for the endpoint @id of this side, if @ours, or of
 * the peer's; and to the listener on @port, which is 0 out of band.
 */
static void xrma_session_prove(struct xrma_wire_proof *proof, const struct xrma_options *options,
			       const struct xrma_link *link, bool ours, u32 id, __be16 port)
{
	struct xrma_wire_claim text = { .ep = cpu_to_le32(id), .port = port };
	u8 key[BLAKE2S_HASH_SIZE];

	if (!xrma_options_have_secret(options)) {
		memset(proof, 0, sizeof(*proof));
		return;
	}
	memcpy(text.prover, ours ? link->nonce : link->hello.nonce, sizeof(text.prover));
	memcpy(text.verifier, ours ? link->hello.nonce : link->nonce, sizeof(text.verifier));
	blake2s(key, options->secret, NULL, sizeof(key), sizeof(options->secret), 0);
	blake2s(proof->bytes, (u8 *)&text, key, sizeof(proof->bytes), sizeof(text), sizeof(key));
	memzero_explicit(key, sizeof(key));
}

static bool xrma_session_believes(const struct xrma_wire_proof *proof,
				  const struct xrma_options *options, const struct xrma_link *link,
				  u32 id, __be16 port)
{
	struct xrma_wire_proof right;

	xrma_session_prove(&right, options, link, false, id, port);
	return !xrma_options_have_secret(options) || !crypto_memneq(&right, proof, sizeof(right));
}

static size_t xrma_session_fill(struct xrma_call *call, void *body)
{
	struct xrma_ep *ep = container_of(call, struct xrma_ep, session.call);
	const struct xrma_link *link = ep->session.link;
	struct xrma_wire_connect *connect = body;
	struct xrma_wire_window *window = body;

	switch (call->type) {
	case XRMA_WIRE_CONNECT:
		*connect = (struct xrma_wire_connect) { .port = ep->peer_addr.port };
		xrma_session_introduce(ep, &connect->intro);
		xrma_session_prove(&connect->proof, &ep->options, link, true, ep->session.id,
				   connect->port);
		return sizeof(*connect);
	case XRMA_WIRE_READY:
		/* A listener does not prove its secret to a stranger's nonce. */
		memset(body, 0, sizeof(struct xrma_wire_proof));
		if (ep->session.out_of_band)
			xrma_session_prove(body, &ep->options, link, true, ep->session.id, 0);
		return sizeof(struct xrma_wire_proof);
	case XRMA_WIRE_WINDOW:
		*window = (struct xrma_wire_window) { cpu_to_le32(ep->session.returning) };
		return sizeof(*window);
	default:
		return 0;
	}
}

static void xrma_session_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_ep *ep = container_of(call, struct xrma_ep, session.call);
	const struct xrma_wire_intro *intro = body;

	if (call->type == XRMA_WIRE_CONNECT) {
		status = status ?: len == sizeof(*intro) ? xrma_session_meet(ep, intro) : -EPROTO;
		ep->session.failure = status;
		if (!status && !(intro->flags & cpu_to_le16(XRMA_WIRE_INTRO_PENDING)))
			xrma_ep_up(ep);
	} else if (call->type == XRMA_WIRE_READY && ep->session.out_of_band) {
		if (status)
			xrma_ep_fail(ep, status);
		WRITE_ONCE(ep->session.believed, !status);
		if (!status && READ_ONCE(ep->session.trusted))
			xrma_ep_up(ep);
	}
	/* The worker reads the above once it sees this. */
	smp_store_release(&ep->session.busy, false);
	xrma_ep_kick(ep);
	xrma_ep_put(ep);
}

static void xrma_session_say(struct xrma_ep *ep, u8 type)
{
	struct xrma_session *session = &ep->session;

	session->busy = true;
	session->call = (struct xrma_call) {
		.type = type,
		.ep = session->peer_id,
		.fill = xrma_session_fill,
		.done = xrma_session_done,
	};
	xrma_ep_get(ep);
	xrma_channel_call(session->link, &session->call);
}

void xrma_session_say_ready(struct xrma_ep *ep)
{
	ep->session.asked = true;
	xrma_session_say(ep, XRMA_WIRE_READY);
}

/* The peer has approved a connect, or has joined out of band. */
int xrma_session_ready(struct xrma_ep *ep, const void *body, size_t len)
{
	struct xrma_session *session = &ep->session;

	if (len != sizeof(struct xrma_wire_proof) || ep->incoming || !session->peer_id)
		return -EPROTO;
	if (session->out_of_band &&
	    !xrma_session_believes(body, &ep->options, session->link, session->peer_id, 0)) {
		xrma_ep_fail(ep, -EKEYREJECTED);
		return -EKEYREJECTED;
	}
	WRITE_ONCE(session->trusted, true);
	if (!session->out_of_band || READ_ONCE(session->believed))
		xrma_ep_up(ep);
	/* Messages may have come, and been read, ahead of this. */
	xrma_ep_kick(ep);
	return 0;
}

static int xrma_session_try_link(struct xrma_ep *ep)
{
	struct xrma_link *link;
	bool unstarted;
	int err;

	link = xrma_link_for(ep, &unstarted);
	if (IS_ERR(link))
		return PTR_ERR(link);
	ep->session.trusted = true;
	ep->session.asked = !link->plain;
	ep->session.failure = 0;
	ep->session.peer_id = 0;
	err = xrma_session_join(ep, link);
	if (unstarted) {
		err = err ?: xrma_cm_connect(link);
		if (err)
			xrma_link_fail(link, err);
	}
	/* The call waits for the link to come up. */
	if (!err && !link->plain)
		xrma_session_say(ep, XRMA_WIRE_CONNECT);
	xrma_link_put(link);
	return err;
}

/* The caller holds the endpoint's work lock. */
int xrma_session_connect(struct xrma_ep *ep)
{
	xrma_rails_plan(ep);
	return xrma_rdma_permitted() ? xrma_session_try_link(ep) : -EPERM;
}

/* A link that was borrowed may be stale, or belong to another job at the peer. */
static void xrma_session_retry(struct xrma_ep *ep, int err)
{
	struct xrma_session *session = &ep->session;
	struct xrma_link *link = session->link;
	bool elsewhere = err == -EXDEV;

	if (!session->fresh && !session->peer_id && (elsewhere || READ_ONCE(link->error)) &&
	    session->tries < XRMA_SESSION_TRIES - 1) {
		session->refused[session->tries++] = elsewhere ? le64_to_cpu(link->hello.realm) : 0;
		xrma_session_leave(ep);
		err = xrma_session_try_link(ep);
	} else if (elsewhere) {
		err = -ECONNREFUSED;
	}
	if (err)
		xrma_ep_fail(ep, err);
}

/* A connect that has not left yet need not be waited for. */
static bool xrma_session_recant(struct xrma_ep *ep)
{
	struct xrma_link *link = ep->session.link;
	bool unsent;

	spin_lock(&link->lock);
	unsent = !link->up && !link->stopped;
	if (unsent)
		list_del(&ep->session.call.list);
	spin_unlock(&link->lock);
	if (unsent) {
		ep->session.busy = false;
		refcount_dec(&ep->refs);
	}
	return unsent;
}

static void xrma_session_return_credits(struct xrma_ep *ep)
{
	struct xrma_ep *head = xrma_rail_head(ep);

	if (!head)
		return;
	if (xrma_message_owes_credits(head)) {
		ep->session.returning = xrma_message_take_credits(head);
		xrma_session_say(ep, XRMA_WIRE_WINDOW);
	}
	xrma_ep_put(head);
}

static void xrma_session_update(struct xrma_ep *ep)
{
	struct xrma_session *session = &ep->session;
	int link_error = READ_ONCE(session->link->error);
	int error = READ_ONCE(ep->error);

	xrma_rails_update(ep);
	if (!session->id)
		return;
	/* See xrma_session_done(). */
	if (smp_load_acquire(&session->busy) && !(error && xrma_session_recant(ep)))
		return;

	if (error) {
		if (!session->peer_id || link_error || !READ_ONCE(session->link->up) ||
		    READ_ONCE(session->closing)) {
			xrma_session_leave(ep);
			return;
		}
		session->closing = true;
		session->said_close = true;
		xrma_session_say(ep, XRMA_WIRE_CLOSE);
	} else if (!READ_ONCE(ep->connected) && !ep->incoming && (session->failure || link_error)) {
		xrma_session_retry(ep, session->failure ?: link_error);
	} else if (link_error) {
		xrma_rail_lost(ep, link_error);
	} else if (!READ_ONCE(ep->connected)) {
		return;
	} else if (!session->asked) {
		xrma_session_say_ready(ep);
	} else {
		xrma_session_return_credits(ep);
	}
}

const struct xrma_transport xrma_session_transport = {
	.kind = XRMA_EP_LINK,
	.move = xrma_transfer_move,
	.call = xrma_post_call,
	.update = xrma_session_update,
	.describe = xrma_qp_describe,
	.free = xrma_session_free,
};

static struct xrma_ep *xrma_session_new_ep(struct xrma_link *link,
					   const struct xrma_wire_connect *connect)
{
	struct xrma_sockaddr addr = link->local;
	struct xrma_listener *listener;
	struct xrma_ep *ep;

	addr.port = connect->port;
	/* Only the side that the CM asked has listeners to offer. */
	listener = addr.family && !link->active ? xrma_listener_find(link->realm.net, &addr, 0) :
		   NULL;
	if (!listener)
		return ERR_PTR(-ECONNREFUSED);
	if (!READ_ONCE(listener->cm_id) || !xrma_setting(rdma))
		ep = ERR_PTR(-ECONNREFUSED);
	else if (!xrma_link_suits(link, &listener->realm, &listener->options) ||
		 (link->used && (listener->options.flags | link->options.flags) & XRMA_OPT_PRIVATE))
		ep = ERR_PTR(-EXDEV);
	else if (!xrma_session_believes(&connect->proof, &listener->options, link,
					le32_to_cpu(connect->intro.ep), connect->port))
		ep = ERR_PTR(-EKEYREJECTED);
	else
		ep = xrma_listener_new_ep(listener);
	xrma_listener_put(listener);
	return ep;
}

/* Serves a CONNECT. */
void xrma_session_accept(struct work_struct *work)
{
	struct xrma_serve *serve = container_of(work, struct xrma_serve, work);
	const struct xrma_wire_connect *connect = (void *)serve->body;
	struct xrma_link *link = serve->link;
	struct mem_cgroup *old = set_active_memcg(link->realm.memcg);
	struct xrma_ep *ep = xrma_session_new_ep(link, connect);
	struct xrma_wire_intro intro;
	bool ask;
	int err;

	if (IS_ERR(ep)) {
		xrma_channel_reply(link, serve->tag, PTR_ERR(ep), NULL);
		goto out;
	}

	/* The lock keeps an approval or a close behind the reply. */
	mutex_lock(&ep->work_lock);
	ask = ep->options.flags & XRMA_OPT_ASK;
	ep->peer_addr = link->peer;
	ep->session.asked = !ask;
	err = xrma_session_meet(ep, &connect->intro) ?: xrma_session_join(ep, link) ?:
	      xrma_listener_admit(ep);
	xrma_session_introduce(ep, &intro);
	intro.flags |= cpu_to_le16(ask ? XRMA_WIRE_INTRO_PENDING : 0);
	xrma_channel_reply(link, serve->tag, err, err ? NULL : &intro);
	if (err) {
		ep->session.closing = true;
		xrma_ep_fail(ep, err);
	}
	mutex_unlock(&ep->work_lock);
	xrma_ep_put(ep);
out:
	set_active_memcg(old);
	kfree_sensitive(serve);
	xrma_link_put(link);
}
