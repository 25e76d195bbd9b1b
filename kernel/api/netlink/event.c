// SPDX-License-Identifier: GPL-2.0
/*
 * Events. A multicast group would tell every member about every user, so each
 * subscriber is sent what it may see. It is known by its socket rather than by a
 * port id, which another could take as soon as that is closed.
 */

#include <linux/pid_namespace.h>
#include <linux/user_namespace.h>
#include <net/sock.h>

#include "api/netlink/event.h"
#include "api/netlink/family.h"
#include "api/netlink/viewer.h"
#include "base/compat.h"
#include "core/endpoint.h"

#define XRMA_USER_SUBSCRIBERS	64
#define XRMA_EVENT_SIZE		640

struct xrma_subscriber {
	struct list_head list;
	struct sock *sock;
	u32 portid;
	struct xrma_viewer viewer;
};

/* A report is about exactly one of an operation, a link and a device. */
struct xrma_report {
	enum xrma_command what;
	struct xrma_owner owner;
	const struct xrma_op *op;
	int error;
	const struct xrma_link_info *link;
	const struct xrma_device_info *device;
};

static LIST_HEAD(xrma_subscribers);
static DEFINE_SPINLOCK(xrma_subscribers_lock);

static void xrma_subscriber_free(struct xrma_subscriber *subscriber)
{
	put_pid_ns(subscriber->viewer.pid_ns);
	put_user_ns(subscriber->viewer.user_ns);
	sock_put(subscriber->sock);
	kfree(subscriber);
}

int xrma_events_subscribe(struct sk_buff *request, struct genl_info *info)
{
	struct xrma_subscriber *new = kzalloc(sizeof(*new), GFP_KERNEL_ACCOUNT), *old;
	unsigned int nr = 0;
	int err = 0;

	if (!new)
		return -ENOMEM;
	xrma_viewer_current(&new->viewer, request);
	get_pid_ns(new->viewer.pid_ns);
	get_user_ns(new->viewer.user_ns);
	new->sock = NETLINK_CB(request).sk;
	new->portid = info->snd_portid;
	sock_hold(new->sock);

	spin_lock(&xrma_subscribers_lock);
	list_for_each_entry(old, &xrma_subscribers, list) {
		nr += uid_eq(old->viewer.uid, new->viewer.uid);
		if (old->sock == new->sock)
			err = -EALREADY;
	}
	if (!err && nr >= XRMA_USER_SUBSCRIBERS)
		err = -EDQUOT;
	if (!err)
		list_add_tail(&new->list, &xrma_subscribers);
	spin_unlock(&xrma_subscribers_lock);
	if (err)
		xrma_subscriber_free(new);
	return err;
}

/* Forgets the closed socket that had @portid, or every subscriber if @net is NULL. */
void xrma_events_unsubscribe(const struct net *net, u32 portid)
{
	struct xrma_subscriber *subscriber, *next;
	LIST_HEAD(gone);

	spin_lock(&xrma_subscribers_lock);
	list_for_each_entry_safe(subscriber, next, &xrma_subscribers, list)
		if (!net || (net_eq(subscriber->viewer.net, net) && subscriber->portid == portid &&
			     sock_flag(subscriber->sock, SOCK_DEAD)))
			list_move(&subscriber->list, &gone);
	spin_unlock(&xrma_subscribers_lock);
	list_for_each_entry_safe(subscriber, next, &gone, list)
		xrma_subscriber_free(subscriber);
}

static int xrma_report_fill(struct sk_buff *skb, const struct xrma_viewer *viewer,
			    const struct xrma_report *report)
{
	const struct xrma_op *op = report->op;
	int err;

	if (report->device)
		return nla_put_string(skb, XRMA_A_DEVICE, report->device->name);
	err = xrma_netlink_put_owner(skb, viewer, &report->owner);
	if (err)
		return err;
	if (report->link)
		return xrma_netlink_put_link(skb, report->link);
	if (nla_put_u32(skb, XRMA_A_CONTEXT, op->ep->ctx->id) ||
	    nla_put_u32(skb, XRMA_A_ID, op->ep->handle) ||
	    nla_put_u32(skb, XRMA_A_OPCODE, op->opcode) ||
	    xrma_netlink_put_u64(skb, XRMA_A_LENGTH, xrma_op_length(op)) ||
	    nla_put_u32(skb, XRMA_A_CAUSE, op->cause) ||
	    nla_put_u32(skb, XRMA_A_ERROR, -report->error))
		return -EMSGSIZE;
	return 0;
}

/* As with multicast, a subscriber that misses an event reads ENOBUFS. */
static void xrma_report_to(struct xrma_subscriber *subscriber, const struct xrma_report *report)
{
	struct sk_buff *skb = genlmsg_new(XRMA_EVENT_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	void *header = NULL;
	int err = -ENOMEM;

	if (skb)
		header = genlmsg_put(skb, 0, 0, &xrma_family, 0, report->what);
	if (header)
		err = xrma_report_fill(skb, &subscriber->viewer, report);
	if (!err) {
		genlmsg_end(skb, header);
		err = sock_queue_rcv_skb(subscriber->sock, skb);
	}
	if (err)
		kfree_skb(skb);
	/* An event that the socket's own filter has dropped does not count as missed. */
	if (!err || err == -EPERM)
		return;
	WRITE_ONCE(subscriber->sock->sk_err, ENOBUFS);
	sk_error_report(subscriber->sock);
}

static bool xrma_report_is_visible(const struct xrma_report *report,
				   const struct xrma_viewer *viewer)
{
	if (report->device)
		return report->device->visible_in(report->device, viewer->net);
	return xrma_viewer_sees(viewer, &report->owner);
}

static void xrma_report(const struct xrma_report *report)
{
	struct xrma_subscriber *subscriber;

	spin_lock(&xrma_subscribers_lock);
	list_for_each_entry(subscriber, &xrma_subscribers, list)
		if (xrma_report_is_visible(report, &subscriber->viewer))
			xrma_report_to(subscriber, report);
	spin_unlock(&xrma_subscribers_lock);
}

static void xrma_report_fallback(const struct xrma_op *op, int err)
{
	struct xrma_report report = { .what = XRMA_CMD_FALLBACK, .op = op, .error = err };

	if (list_empty_careful(&xrma_subscribers))
		return;
	xrma_owner_of_space(&report.owner, op->ep->ctx->space);
	report.owner.uid = op->ep->ctx->user->uid;
	xrma_report(&report);
	put_pid(report.owner.pid);
}

static void xrma_report_link(const struct xrma_link_info *link, enum xrma_command what)
{
	struct xrma_report report = { .what = what, .link = link };

	xrma_owner_of_link(&report.owner, link);
	xrma_report(&report);
}

static void xrma_report_device_lost(const struct xrma_device_info *device)
{
	xrma_report(&(struct xrma_report) { .what = XRMA_CMD_DEVICE_LOST, .device = device });
}

const struct xrma_monitor_ops xrma_event_ops = {
	.fallback = xrma_report_fallback,
	.link_event = xrma_report_link,
	.device_lost = xrma_report_device_lost,
};
