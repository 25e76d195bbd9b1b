// SPDX-License-Identifier: GPL-2.0
/* Sharing links: which of those to a peer a new endpoint gets, and when another is made. */
#include "core/address.h"
#include "rdma/control/session.h"
#include "rdma/control/share.h"

/* This makes endpoints that connect at once wait for one link, rather than make one each. */
static DEFINE_MUTEX(xrma_share_lock);

/* Returns whether @link might lead to the listener that @ep is connecting to. */
static bool xrma_share_is_candidate(const struct xrma_link *link, struct xrma_ep *ep)
{
	const struct xrma_session *session = xrma_session(ep);
	u64 peer_tenant;
	int i;

	if (!link->active || xrma_link_is_private(link) || xrma_link_error(link) ||
	    !xrma_sockaddr_same_host(&link->peer, &ep->peer_addr) ||
	    !xrma_link_suits(link, &ep->tenant, &ep->options))
		return false;
	if (!xrma_link_is_up(link))
		return true;
	peer_tenant = le64_to_cpu(link->hello.peer.tenant);
	for (i = 0; i < session->nr_tries; i++)
		if (session->wrong_tenants[i] == peer_tenant)
			return false;
	return peer_tenant;
}

/* A link that is up comes first, and then the one with the fewest endpoints. */
static bool xrma_share_is_better(const struct xrma_link *link, const struct xrma_link *best)
{
	if (READ_ONCE(link->up) != READ_ONCE(best->up))
		return READ_ONCE(link->up);
	return READ_ONCE(link->nr_sessions) < READ_ONCE(best->nr_sessions);
}

/* Returns the best candidate with a reference, or NULL, and says whether there should be more. */
static struct xrma_link *xrma_share_find(struct xrma_ep *ep, bool *want_more)
{
	s64 most = xrma_setting(links_per_peer);
	struct xrma_link *link, *best = NULL;
	bool all_busy = true;
	unsigned int nr = 0;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list) {
		if (!xrma_share_is_candidate(link, ep))
			continue;
		nr++;
		if (!READ_ONCE(link->up) || !READ_ONCE(link->nr_sessions))
			all_busy = false;
		if (!best || xrma_share_is_better(link, best))
			best = link;
	}
	if (best)
		xrma_link_get(best);
	spin_unlock(&xrma_links_lock);

	if (!most)
		most = num_online_cpus();
	*want_more = all_busy && nr < most;
	return best;
}

static struct xrma_link *xrma_share_start_link(const struct xrma_ep *ep)
{
	struct xrma_link *link = xrma_link_create(&ep->tenant, &ep->options, &ep->peer_addr);
	int err;

	if (IS_ERR(link))
		return link;
	err = xrma_cm_connect(link);
	if (!err)
		return link;
	xrma_link_put(link);
	return ERR_PTR(err);
}

/*
 * Returns a link for @ep to connect on, which may not be up yet. It is *@dedicated if it is
 * being made to @ep's own port, so that its failure is the listener's answer.
 *
 * No connect waits for a handshake where a link exists. If all are in use and there may be
 * more, the next is made in the background, for whoever comes after.
 */
struct xrma_link *xrma_share_link(struct xrma_ep *ep, bool *dedicated)
{
	struct xrma_link *best, *next;
	bool want_more;

	mutex_lock(&xrma_share_lock);
	best = xrma_share_find(ep, &want_more);
	*dedicated = !best || (!READ_ONCE(best->up) && best->peer.port == ep->peer_addr.port);
	if (!best) {
		best = xrma_share_start_link(ep);
	} else if (want_more) {
		next = xrma_share_start_link(ep);
		if (!IS_ERR(next))
			xrma_link_put(next);
	}
	mutex_unlock(&xrma_share_lock);
	return best;
}
