// SPDX-License-Identifier: GPL-2.0
/* Plain endpoints: each is alone on a link whose other end is an ordinary verbs program. */
#include "core/listener.h"
#include "core/match.h"
#include "rdma/control/plain.h"
#include "rdma/control/session.h"

/* Ids on a link begin at 1, and a plain link only ever has one endpoint. */
#define XRMA_PLAIN_SESSION_ID 1

/* The buffer stays off the queue until the message has been read, which is the flow control. */
int xrma_plain_receive(struct xrma_recvq *recvq, unsigned int index, const void *data, size_t len)
{
	struct xrma_envelope envelope = {
		.kind = XRMA_MESSAGE_EAGER, .size = len, .value = len, .bytes = data,
	};
	struct xrma_link *link = container_of(recvq, struct xrma_link, recvq);
	struct xrma_ep *ep = xrma_session_find(link, XRMA_PLAIN_SESSION_ID);
	int err;

	if (!ep)
		return -ECONNRESET;
	err = xrma_match_deliver(ep, &envelope, GFP_KERNEL);
	xrma_ep_put(ep);
	return err;
}

/* Posts a buffer again for each message that has been read. */
static int xrma_plain_repost(struct xrma_ep *ep)
{
	struct xrma_link *link = xrma_ep_link(ep);
	u32 credits = xrma_message_take_credits(ep, XRMA_MATCH_MESSAGES);
	int err;

	down_read(&link->qp.lock);
	err = xrma_link_error(link);
	for (; credits && !err; credits--)
		err = xrma_recvq_post_next(&link->recvq);
	up_read(&link->qp.lock);
	return err;
}

void xrma_plain_update(struct xrma_ep *ep)
{
	struct xrma_link *link = xrma_ep_link(ep);
	int err;

	if (READ_ONCE(ep->error) || !link) {
		xrma_session_detach(ep);
		return;
	}
	err = xrma_plain_repost(ep);
	if (!err) {
		if (xrma_link_is_up(link))
			xrma_ep_established(ep);
		return;
	}
	xrma_link_fail(link, err, "a receive buffer could not be posted");
	/* The teardown fails a connected endpoint, after it has read the last messages. */
	if (!READ_ONCE(ep->connected))
		xrma_ep_fail(ep, err);
}

/* A plain peer has connected @link to @listener. This runs in the CM's handler. */
int xrma_plain_incoming(struct xrma_link *link, struct xrma_listener *listener)
{
	struct xrma_ep *ep = xrma_listener_new_ep(listener, listener->remote, 0);
	bool needs_approval = listener->options.flags & XRMA_OPT_ASK;
	int err;

	if (IS_ERR(ep))
		return PTR_ERR(ep);
	ep->peer_addr = link->peer;
	xrma_session(ep)->announced = !needs_approval;
	err = xrma_session_attach(ep, link);
	if (!err)
		err = xrma_listener_admit(ep);
	if (!err && !needs_approval)
		err = xrma_cm_accept(link);
	if (err)
		xrma_ep_fail(ep, err);
	xrma_ep_put(ep);
	return err;
}

int xrma_plain_approve(struct xrma_ep *ep)
{
	struct xrma_session *session = xrma_session(ep);
	struct xrma_link *link = session->link;
	bool first;
	int err;

	/* The id's lock comes before the queue pair's, so a flag holds the teardown off instead. */
	spin_lock(&link->lock);
	first = !link->stopped && !session->announced;
	session->announced = true;
	if (first)
		link->cm.approving = true;
	spin_unlock(&link->lock);
	if (!first)
		return xrma_link_error(link);

	rdma_lock_handler(link->cm.id);
	err = xrma_cm_accept(link);
	rdma_unlock_handler(link->cm.id);
	if (err)
		xrma_link_fail(link, err, "the peer could not be accepted");
	WRITE_ONCE(link->cm.approving, false);
	wake_up_all(&link->wait);
	return err;
}

/* @ep or its link has failed. A plain peer keeps its access for a moment longer. */
int xrma_plain_wait_closed(struct xrma_ep *ep)
{
	struct xrma_qp *qp;

	if (!xrma_ep_connected(ep))
		return 0;
	qp = &xrma_ep_link(ep)->qp;
	if (wait_event_killable(qp->wait, READ_ONCE(qp->fenced)))
		return -EINTR;
	return 0;
}
