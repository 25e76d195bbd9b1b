// SPDX-License-Identifier: GPL-2.0
/* The checks that end a link when it has been idle for too long, or its peer has gone silent. */
#include "rdma/control/link.h"

/* The checks run once a second, and four times as often while the peer's requests can expire. */
#define XRMA_CHECK_INTERVAL	HZ
#define XRMA_CHECK_SOON		(HZ / 4)
/* A peer that has been quiet for this long is asked for a sign of life. */
#define XRMA_KEEPALIVE_AFTER	(5 * HZ)
/* A peer that has connected a link gets this long to put an endpoint on it. */
#define XRMA_UNUSED_GRACE	(5 * HZ)

static void xrma_keepalive_pong(struct xrma_call *call, int status, const void *body, size_t len)
{
	/* The call may be used again from here on. Pairs with xrma_keepalive_ping(). */
	smp_store_release(&container_of(call, struct xrma_keepalive, ping)->pinging, false);
}

/* TCP would retry for far too long, so on iWARP the peer's module has to answer in time. */
static void xrma_keepalive_ping(struct xrma_link *link)
{
	struct xrma_keepalive *keepalive = &link->keepalive;

	/* Pairs with xrma_keepalive_pong(). */
	if (!smp_load_acquire(&keepalive->pinging)) {
		keepalive->pinging = true;
		keepalive->pinged_at = jiffies;
		xrma_channel_call(&link->channel, &keepalive->ping);
	}
	/* This host may have stalled, and so have asked late. */
	if (time_before(jiffies, keepalive->pinged_at + xrma_reply_timeout()))
		return;
	if (time_after(jiffies,
		       keepalive->quiet_since + XRMA_KEEPALIVE_AFTER + xrma_reply_timeout()))
		xrma_link_fail(link, -ETIMEDOUT, "the peer has not answered a ping");
}

/*
 * One-sided traffic is not heard, so silence proves nothing. An empty write asks the peer's
 * device alone, and fails the link when its retries run out.
 */
static void xrma_keepalive_check_peer(struct xrma_link *link)
{
	unsigned long last_received = READ_ONCE(link->recvq.last_received);
	struct xrma_keepalive *keepalive = &link->keepalive;

	if (xrma_channel_overdue(&link->channel)) {
		xrma_link_fail(link, -ETIMEDOUT, "the peer has not answered a call");
		return;
	}
	if (!READ_ONCE(link->nr_sessions))
		keepalive->quiet_since = jiffies;
	if (time_after(last_received, keepalive->quiet_since))
		keepalive->quiet_since = last_received;
	if (!time_after(jiffies, keepalive->quiet_since + XRMA_KEEPALIVE_AFTER))
		return;

	if (link->qp.iwarp)
		xrma_keepalive_ping(link);
	else if (xrma_sendq_keepalive(&link->sendq))
		keepalive->quiet_since = jiffies;
}

/* Returns how long the link may be without an endpoint, in jiffies. */
static unsigned long xrma_link_idle_limit(const struct xrma_link *link)
{
	unsigned long limit = xrma_setting_jiffies(link_idle_ms);

	lockdep_assert_held(&link->lock);
	if (!link->up)
		return msecs_to_jiffies(link->options.connect_timeout_ms);
	/* A private link is kept only for its last reply to leave. */
	if (link->used && xrma_link_is_private(link))
		return min_t(unsigned long, limit, XRMA_CHECK_SOON);
	if (!link->used && !link->active)
		return max_t(unsigned long, limit, XRMA_UNUSED_GRACE);
	return limit;
}

static void xrma_keepalive_work(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, keepalive.work.work);
	bool serving = !list_empty(&link->requests.list);
	bool stopped;

	if (READ_ONCE(link->cm.stale))
		xrma_link_fail(link, -ESTALE, "the peer knows its queue pair's number already");

	spin_lock(&link->lock);
	stopped = link->stopped;
	if (!link->nr_sessions && !link->nr_reserved &&
	    time_after_eq(jiffies, link->idle_since + xrma_link_idle_limit(link)))
		xrma_link_fail(link, -ECONNRESET, "it is idle");
	if (!stopped)
		queue_delayed_work(xrma_wq, &link->keepalive.work,
				   serving ? XRMA_CHECK_SOON : XRMA_CHECK_INTERVAL);
	spin_unlock(&link->lock);

	if (xrma_link_error(link) || !xrma_link_is_up(link) || link->plain)
		return;
	xrma_keepalive_check_peer(link);
	xrma_requests_expire(link, NULL);
}

void xrma_keepalive_init(struct xrma_keepalive *keepalive)
{
	INIT_DELAYED_WORK(&keepalive->work, xrma_keepalive_work);
	keepalive->quiet_since = jiffies;
	keepalive->ping.type = XRMA_WIRE_PING;
	keepalive->ping.done = xrma_keepalive_pong;
}

void xrma_keepalive_start(struct xrma_keepalive *keepalive)
{
	queue_delayed_work(xrma_wq, &keepalive->work, XRMA_CHECK_SOON);
}

/* Checks every link now, since link_idle_ms may have been lowered. */
void xrma_keepalive_run_all(void)
{
	struct xrma_link *link;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list)
		mod_delayed_work(xrma_wq, &link->keepalive.work, 0);
	spin_unlock(&xrma_links_lock);
}
