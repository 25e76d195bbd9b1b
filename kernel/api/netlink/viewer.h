/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_VIEWER_H
#define XRMA_VIEWER_H

#include <net/netlink.h>

#include "core/monitor.h"

/**
 * struct xrma_viewer - who has asked for a dump or for events
 * @uid: its user
 * @admin: it sees every user, and from the initial network namespace every other one
 * @net: its network namespace
 * @pid_ns: the namespace in which it is shown process ids
 * @user_ns: the namespace in which it is shown user ids
 */
struct xrma_viewer {
	kuid_t uid;
	bool admin;
	struct net *net;
	struct pid_namespace *pid_ns;
	struct user_namespace *user_ns;
};

/**
 * struct xrma_owner - whose an object is
 * @uid: the user
 * @net_cookie: names the network namespace
 * @pid: the process, or NULL for a link
 */
struct xrma_owner {
	kuid_t uid;
	u64 net_cookie;
	struct pid *pid;
};

void xrma_viewer_current(struct xrma_viewer *viewer, const struct sk_buff *request);
bool xrma_viewer_sees(const struct xrma_viewer *viewer, const struct xrma_owner *owner);
void xrma_owner_of_space(struct xrma_owner *owner, struct xrma_space *space);
void xrma_owner_of_link(struct xrma_owner *owner, const struct xrma_link_info *link);
int xrma_netlink_put_owner(struct sk_buff *skb, const struct xrma_viewer *viewer,
			   const struct xrma_owner *owner);
int xrma_netlink_put_failures(struct sk_buff *skb, const struct xrma_failures *failures);
int xrma_netlink_put_link(struct sk_buff *skb, const struct xrma_link_info *link);

static inline int xrma_netlink_put_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, XRMA_A_PAD);
}

#endif /* XRMA_VIEWER_H */
