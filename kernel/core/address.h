/* SPDX-License-Identifier: GPL-2.0 */
/* IP addresses, and the format of a published address. */
#ifndef XRMA_ADDRESS_H
#define XRMA_ADDRESS_H

#include <net/ipv6.h>
#include <uapi/linux/xrma.h>

#define XRMA_PUBLISHED_MAGIC	0x504d5258U	/* "XRMP" */
#define XRMA_PUBLISHED_IPS	10

/* This tells peers anywhere how to reach a listener. IPv4 addresses are mapped into IPv6. */
struct xrma_published {
	__le32 magic;
	u8 version;
	u8 nr_ips;
	__be16 port;
	u8 host[16];
	__le64 id;
	u8 secret[32];
	struct in6_addr ips[XRMA_PUBLISHED_IPS];
	u8 reserved[28];
	__le32 end;
};

#define XRMA_SHORT_MAGIC	0x5358U		/* "XS" */

/* The short form of the same. It has up to four IPv4 addresses, or one IPv6 address. */
struct xrma_short_published {
	__le16 magic;
	u8 version;
	u8 nr_ip4s;
	__be16 port;
	u8 id[8];
	u8 secret[32];
	u8 ips[16];
	__le16 end;
};

static_assert(sizeof(struct xrma_published) == sizeof(struct xrma_address));
static_assert(sizeof(struct xrma_short_published) == sizeof(struct xrma_short_address));

static inline struct sockaddr *xrma_sockaddr(const struct xrma_sockaddr *addr)
{
	return (struct sockaddr *)addr;
}

static inline struct in6_addr xrma_sockaddr_ip(const struct xrma_sockaddr *addr)
{
	struct in6_addr ip;

	if (addr->family == AF_INET6)
		return ((const struct sockaddr_in6 *)addr)->sin6_addr;
	ipv6_addr_set_v4mapped(((const struct sockaddr_in *)addr)->sin_addr.s_addr, &ip);
	return ip;
}

static inline struct xrma_sockaddr xrma_sockaddr_make(const struct in6_addr *ip, __be16 port)
{
	struct xrma_sockaddr addr = { .family = AF_INET6, .port = port };

	if (ipv6_addr_v4mapped(ip)) {
		addr.family = AF_INET;
		((struct sockaddr_in *)&addr)->sin_addr.s_addr = ip->s6_addr32[3];
	} else {
		((struct sockaddr_in6 *)&addr)->sin6_addr = *ip;
	}
	return addr;
}

static inline bool xrma_ip_is_link_local(const struct in6_addr *ip)
{
	return ip->s6_addr16[0] == htons(0xfe80);
}

/* Returns the index of the interface that a link-local address is on, or 0. */
static inline u32 xrma_sockaddr_scope(const struct xrma_sockaddr *addr)
{
	return ((const struct sockaddr_in6 *)addr)->sin6_scope_id;
}

/* Only a link-local address takes a scope. */
static inline void xrma_sockaddr_set_scope(struct xrma_sockaddr *addr, u32 ifindex)
{
	struct in6_addr ip = xrma_sockaddr_ip(addr);

	if (xrma_ip_is_link_local(&ip))
		((struct sockaddr_in6 *)addr)->sin6_scope_id = ifindex;
}

/* Puts an address in its canonical form, so that equal addresses have equal bytes. */
static inline int xrma_sockaddr_clean(struct xrma_sockaddr *addr)
{
	struct in6_addr ip = xrma_sockaddr_ip(addr);
	u32 scope = xrma_sockaddr_scope(addr);

	if (addr->family != AF_INET && addr->family != AF_INET6)
		return -EAFNOSUPPORT;
	*addr = xrma_sockaddr_make(&ip, addr->port);
	xrma_sockaddr_set_scope(addr, scope);
	return 0;
}

static inline bool xrma_sockaddr_same_host(const struct xrma_sockaddr *a,
					   const struct xrma_sockaddr *b)
{
	return a->family == b->family && !memcmp(a->data, b->data, sizeof(a->data));
}

static inline bool xrma_sockaddr_is_any(const struct xrma_sockaddr *addr)
{
	return !memchr_inv(addr->data, 0, sizeof(addr->data));
}

void xrma_address_shorten(struct xrma_address *address);
bool xrma_address_is_short(const struct xrma_address *address);
int xrma_address_expand(const struct xrma_address *address, struct xrma_published *published);
bool xrma_sockaddr_is_local(struct net *net, const struct xrma_sockaddr *addr);

#endif /* XRMA_ADDRESS_H */
