// SPDX-License-Identifier: GPL-2.0
/* The local transport: two endpoints on one host that point at each other. */
#include <crypto/algapi.h>

#include "core/listener.h"
#include "core/match.h"
#include "core/receive.h"
#include "core/send.h"
#include "local/copy.h"
#include "local/local.h"

static void xrma_local_ep_init(struct xrma_ep *ep)
{
	INIT_LIST_HEAD(&xrma_local_ep(ep)->faulting);
}

static void xrma_local_set_peer(struct xrma_ep *ep, struct xrma_ep *peer)
{
	xrma_send_open_windows(ep, peer->options.recv_depth);
	ep->notify_window = true;
	ep->can_withdraw = true;
	ep->takes_tags = true;
	ep->takes_short_keys = true;
	ep->has_slots = true;
	xrma_local_ep(ep)->admitted_to = xrma_ep_admitted_to(peer);
	ep->peer_space = peer->ctx->space->id;
	memcpy(ep->peer_host, xrma_host, sizeof(xrma_host));
	rcu_assign_pointer(xrma_local_ep(ep)->peer, xrma_ep_get(peer));
}

static int xrma_local_connect(struct xrma_ep *ep, const struct xrma_destination *to)
{
	const struct xrma_options *theirs = &to->listener->options;
	struct xrma_ep *peer;
	int err;

	if (xrma_options_have_secret(theirs) &&
	    crypto_memneq(theirs->secret, ep->options.secret, sizeof(theirs->secret)))
		return -EKEYREJECTED;
	peer = xrma_listener_new_ep(to->listener, ep->transport, ep->options.identity);
	if (IS_ERR(peer))
		return PTR_ERR(peer);
	xrma_local_set_peer(ep, peer);
	xrma_local_set_peer(peer, ep);

	err = xrma_listener_admit(peer);
	if (!err && !(theirs->flags & XRMA_OPT_ASK))
		xrma_ep_established(ep);
	xrma_ep_put(peer);
	return err;
}

static void xrma_local_update(struct xrma_ep *ep)
{
	struct xrma_local_ep *local = xrma_local_ep(ep);
	struct xrma_ep *peer;
	int window;

	peer = rcu_dereference_protected(local->peer, lockdep_is_held(&ep->work_lock));
	if (!peer)
		return;
	/* The listener's side has been approved. */
	if (ep->listener && READ_ONCE(ep->connected))
		xrma_ep_established(peer);
	if (READ_ONCE(ep->error)) {
		RCU_INIT_POINTER(local->peer, NULL);
		xrma_ep_fail(peer, READ_ONCE(peer->connected) ? -ECONNRESET : -ECONNABORTED);
		xrma_ep_put(peer);
		return;
	}
	for (window = 0; window < XRMA_MATCH_CLASSES; window++)
		xrma_send_add_credits(peer, window, xrma_message_take_credits(ep, window));
	xrma_send_add_slots(peer, xrma_slots_take(ep));
}

static void xrma_local_describe(struct xrma_ep *ep, struct xrma_ep_info *info)
{
	info->flags |= XRMA_EP_CPU_ATOMICS;
}

static void xrma_local_send(struct xrma_op *op)
{
	struct xrma_ep *peer = xrma_ep_get_rcu(&xrma_local_ep(op->ep)->peer);
	struct xrma_envelope envelope;

	if (!peer) {
		xrma_op_fail(op, -ECONNRESET);
		return;
	}
	xrma_send_add_slots(peer, xrma_slots_take(op->ep));
	xrma_send_envelope(op, &envelope);
	xrma_send_acknowledged(op, xrma_match_deliver(peer, &envelope, GFP_ATOMIC));
	xrma_ep_put(peer);
}

/* A copy is visible as soon as it has completed, so it is enough that the peer is there. */
static void xrma_local_fence(struct xrma_op *op)
{
	if (!rcu_access_pointer(xrma_local_ep(op->ep)->peer))
		xrma_op_fail(op, -ECONNRESET);
}

static void xrma_local_finish_rendezvous(struct xrma_op *op)
{
	struct xrma_ep *peer = xrma_ep_get_rcu(&xrma_local_ep(op->ep)->peer);
	struct xrma_fetch_report report;

	if (!peer)
		return;
	xrma_receive_fetch_report(op, &report);
	xrma_send_fetched(peer, &report);
	xrma_ep_put(peer);
}

static void xrma_local_withdraw(struct xrma_ep *ep, u64 region)
{
	struct xrma_ep *peer = xrma_ep_get_rcu(&xrma_local_ep(ep)->peer);

	if (!peer)
		return;
	if (!xrma_match_withdraw(peer, region))
		xrma_send_withdrawn(ep, region);
	xrma_ep_put(peer);
}

static const struct xrma_transport xrma_local_transport = {
	.kind = XRMA_EP_LOCAL,
	.key_kind = XRMA_KEY_SECRET,
	.init = xrma_local_ep_init,
	.connect = xrma_local_connect,
	.update = xrma_local_update,
	.describe = xrma_local_describe,
	.transfer = xrma_local_transfer,
	.send = xrma_local_send,
	.fence = xrma_local_fence,
	.finish_rendezvous = xrma_local_finish_rendezvous,
	.withdraw = xrma_local_withdraw,
};

void __init xrma_local_init(void)
{
	xrma_transport_register(&xrma_local_transport);
}
