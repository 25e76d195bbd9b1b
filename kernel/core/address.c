// SPDX-License-Identifier: GPL-2.0
/* Which IP addresses are this host's. */
#include <net/addrconf.h>
#include <net/route.h>

#include "core/address.h"

/* A link-local address of one interface may be another host's on the next. */
static bool xrma_ip6_is_local(struct net *net, const struct in6_addr *ip, u32 scope)
{
	struct net_device *ndev;
	bool local;

	if (!scope)
		return ipv6_chk_addr(net, ip, NULL, 0);
	rcu_read_lock();
	ndev = dev_get_by_index_rcu(net, scope);
	local = ndev && ipv6_chk_addr(net, ip, ndev, 1);
	rcu_read_unlock();
	return local;
}

bool xrma_sockaddr_is_local(struct net *net, const struct xrma_sockaddr *addr)
{
	struct in6_addr ip = xrma_sockaddr_ip(addr);

	if (addr->family == AF_INET)
		return ipv4_is_loopback(ip.s6_addr32[3]) ||
		       inet_addr_type(net, ip.s6_addr32[3]) == RTN_LOCAL;
	return ipv6_addr_loopback(&ip) ||
	       (IS_REACHABLE(CONFIG_IPV6) &&
		xrma_ip6_is_local(net, &ip, xrma_sockaddr_scope(addr)));
}
