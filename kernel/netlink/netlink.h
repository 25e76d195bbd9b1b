/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_NETLINK_H
#define XRMA_NETLINK_H

#include <net/genetlink.h>
#include <uapi/linux/xrma_netlink.h>

struct ib_device;
struct xrma_link;
struct xrma_op;
struct xrma_space;

/* Who asks. An administrator sees every user, and from the host every network namespace. */
struct xrma_viewer {
	kuid_t uid;
	bool admin;
	struct net *net;
	struct pid_namespace *pid_ns;
	struct user_namespace *user_ns;
};

/* Whose an object is. A link has no @pid. */
struct xrma_owner {
	kuid_t uid;
	u64 net_cookie;
	struct pid *pid;
};

extern struct genl_family xrma_family;

/* family.c */
int xrma_netlink_init(void);
void xrma_netlink_exit(void);
void xrma_viewer_current(struct xrma_viewer *viewer, const struct sk_buff *request);
bool xrma_viewer_sees(const struct xrma_viewer *viewer, const struct xrma_owner *owner);
void xrma_owner_of_space(struct xrma_owner *owner, struct xrma_space *space);
void xrma_owner_of_link(struct xrma_owner *owner, const struct xrma_link *link);
int xrma_netlink_put_owner(struct sk_buff *skb, const struct xrma_viewer *viewer,
			   const struct xrma_owner *owner);
int xrma_netlink_put_link(struct sk_buff *skb, const struct xrma_link *link);

/* dump.c */
int xrma_dump(struct sk_buff *skb, struct netlink_callback *cb);

/* event.c */
int xrma_events_subscribe(struct sk_buff *request, struct genl_info *info);
void xrma_events_unsubscribe(const struct net *net, u32 portid);
void xrma_report_fallback(struct xrma_op *op, int err);
void xrma_report_link(const struct xrma_link *link, enum xrma_command what);
void xrma_report_device_lost(struct ib_device *ib);

static inline int xrma_netlink_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, XRMA_A_PAD);
}

#endif /* XRMA_NETLINK_H */
