// SPDX-License-Identifier: GPL-2.0
/* Which IP addresses are this host's, and the short form of a published address. */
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

/* Replaces a published address with its short form, which keeps the first of its IP addresses. */
void xrma_address_shorten(struct xrma_address *address)
{
	const struct xrma_published *published = (const void *)address;
	const struct in6_addr *ip = published->ips;
	struct xrma_short_published brief = {
		.magic = cpu_to_le16(XRMA_SHORT_MAGIC),
		.version = 1,
		.port = published->port,
		.end = cpu_to_le16(XRMA_SHORT_MAGIC),
	};

	memcpy(brief.id, &published->id, sizeof(brief.id));
	memcpy(brief.secret, published->secret, sizeof(brief.secret));
	if (published->nr_ips && !ipv6_addr_v4mapped(ip))
		memcpy(brief.ips, ip, sizeof(*ip));
	else
		for (; ip < published->ips + published->nr_ips && brief.nr_ip4s < 4; ip++)
			if (ipv6_addr_v4mapped(ip))
				memcpy(brief.ips + 4 * brief.nr_ip4s++, &ip->s6_addr32[3], 4);
	memset(address, 0, sizeof(*address));
	memcpy(address, &brief, sizeof(brief));
}

bool xrma_address_is_short(const struct xrma_address *address)
{
	return le16_to_cpup((const void *)address) == XRMA_SHORT_MAGIC;
}

/* Fills in @published from a short address, but for the host, which that does not name. */
int xrma_address_expand(const struct xrma_address *address, struct xrma_published *published)
{
	const struct xrma_short_published *brief = (const void *)address;
	__be32 ip4;
	int i;

	if (brief->end != brief->magic ||
	    memchr_inv(brief + 1, 0, sizeof(*address) - sizeof(*brief)))
		return -EBADMSG;
	if (brief->version != 1)
		return -EPROTONOSUPPORT;
	if (brief->nr_ip4s > 4)
		return -EBADMSG;

	*published = (struct xrma_published) {
		.magic = cpu_to_le32(XRMA_PUBLISHED_MAGIC),
		.version = 1,
		.nr_ips = brief->nr_ip4s,
		.port = brief->port,
		.end = cpu_to_le32(XRMA_PUBLISHED_MAGIC),
	};
	memcpy(&published->id, brief->id, sizeof(brief->id));
	memcpy(published->secret, brief->secret, sizeof(brief->secret));
	for (i = 0; i < brief->nr_ip4s; i++) {
		memcpy(&ip4, brief->ips + 4 * i, sizeof(ip4));
		ipv6_addr_set_v4mapped(ip4, &published->ips[i]);
	}
	if (!brief->nr_ip4s && memchr_inv(brief->ips, 0, sizeof(brief->ips)))
		memcpy(&published->ips[published->nr_ips++], brief->ips, sizeof(brief->ips));
	return 0;
}
