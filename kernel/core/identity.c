// SPDX-License-Identifier: GPL-2.0
/*
 * Peers that say who they are when they connect to a published listener.
 *
 * The endpoint of such a peer is made by whichever comes first: the peer, or the listener's user,
 * who expects it. So a receive can name a peer that has yet to connect, and takes its messages
 * with no further call. An endpoint that is only expected has the local transport, which does
 * nothing while there is no peer, and gets its real one when the peer arrives.
 *
 * An endpoint leaves the listener's tree before its handle's reference is dropped.
 */
#include "base/compat.h"
#include "core/identity.h"

static struct xrma_ep *xrma_identity_ep(const struct rb_node *node)
{
	return rb_entry(node, struct xrma_ep, identity_node);
}

static int xrma_identity_compare(struct rb_node *new, const struct rb_node *old)
{
	u64 a = xrma_identity_ep(new)->peer_identity, b = xrma_identity_ep(old)->peer_identity;

	return (a > b) - (a < b);
}

static struct xrma_ep *xrma_identity_find(struct xrma_listener *listener, u64 identity)
{
	struct rb_node *node = listener->identities.rb_node;

	lockdep_assert_held(&listener->identity_lock);
	while (node) {
		struct xrma_ep *ep = xrma_identity_ep(node);

		if (identity == ep->peer_identity)
			return ep;
		node = identity < ep->peer_identity ? node->rb_left : node->rb_right;
	}
	return NULL;
}

static void xrma_identity_erase(struct xrma_ep *ep)
{
	lockdep_assert_held(&ep->listener->identity_lock);
	if (RB_EMPTY_NODE(&ep->identity_node))
		return;
	rb_erase(&ep->identity_node, &ep->listener->identities);
	RB_CLEAR_NODE(&ep->identity_node);
}

/* Makes an endpoint that is expected, for an identity that has none. Returns a reference. */
static struct xrma_ep *xrma_identity_add(struct xrma_listener *listener, u64 identity)
{
	struct xrma_ep *ep;
	int err;

	lockdep_assert_held(&listener->identity_lock);
	if (READ_ONCE(listener->closed))
		return ERR_PTR(-ECONNREFUSED);
	ep = xrma_listener_new_ep(listener, xrma_transport_local(), 0);
	if (IS_ERR(ep))
		return ep;
	ep->peer_identity = identity;
	ep->expected = true;
	RB_CLEAR_NODE(&ep->identity_node);
	err = xrma_ep_install(ep);
	if (err) {
		xrma_ep_put(ep);
		return ERR_PTR(err);
	}
	rb_find_add(&ep->identity_node, &listener->identities, xrma_identity_compare);
	return ep;
}

/* Gives the @handle of the endpoint that the peer with @identity has, or is going to have. */
int xrma_identity_expect(struct xrma_listener *listener, u64 identity, u32 *handle)
{
	struct xrma_ep *ep;

	if (!listener->published || !identity)
		return -EINVAL;
	mutex_lock(&listener->identity_lock);
	ep = xrma_identity_find(listener, identity);
	if (ep)
		xrma_ep_get(ep);
	else
		ep = xrma_identity_add(listener, identity);
	if (!IS_ERR(ep))
		WRITE_ONCE(ep->known_to_user, true);
	mutex_unlock(&listener->identity_lock);
	if (IS_ERR(ep))
		return PTR_ERR(ep);
	*handle = ep->handle;
	xrma_ep_put(ep);
	return 0;
}

/* Operations look at an endpoint's transport only for what the two agree on, until it connects. */
static void xrma_identity_set_transport(struct xrma_ep *ep, const struct xrma_transport *transport)
{
	if (transport == ep->transport)
		return;
	mutex_lock(&ep->work_lock);
	memset(ep->priv, 0, sizeof(ep->priv));
	if (transport->init)
		transport->init(ep);
	WRITE_ONCE(ep->transport, transport);
	mutex_unlock(&ep->work_lock);
}

/*
 * Returns the endpoint for a peer that is connecting with @identity, with a reference. If a peer
 * has come with it before, that one keeps its endpoint, and the identity passes to the new one.
 */
struct xrma_ep *xrma_identity_arrive(struct xrma_listener *listener, u64 identity,
				     const struct xrma_transport *transport)
{
	struct xrma_ep *ep;

	mutex_lock(&listener->identity_lock);
	ep = xrma_identity_find(listener, identity);
	if (ep && ep->expected && !READ_ONCE(ep->error)) {
		xrma_ep_get(ep);
	} else {
		if (ep)
			xrma_identity_erase(ep);
		ep = xrma_identity_add(listener, identity);
	}
	if (!IS_ERR(ep))
		ep->expected = false;
	mutex_unlock(&listener->identity_lock);
	if (!IS_ERR(ep))
		xrma_identity_set_transport(ep, transport);
	return ep;
}

/* Frees the identity of @ep, which has failed. Returns false if the user holds that open. */
bool xrma_identity_forget(struct xrma_ep *ep)
{
	bool unwanted;

	mutex_lock(&ep->listener->identity_lock);
	unwanted = READ_ONCE(ep->closed) || !READ_ONCE(ep->known_to_user);
	if (unwanted)
		xrma_identity_erase(ep);
	mutex_unlock(&ep->listener->identity_lock);
	return unwanted;
}

/* The listener has closed, so the peers that are still expected cannot come. */
void xrma_identity_stop(struct xrma_listener *listener)
{
	struct rb_node *node;

	mutex_lock(&listener->identity_lock);
	for (node = rb_first(&listener->identities); node; node = rb_next(node))
		if (xrma_identity_ep(node)->expected)
			xrma_ep_fail(xrma_identity_ep(node), -ECANCELED);
	mutex_unlock(&listener->identity_lock);
}
