// SPDX-License-Identifier: GPL-2.0
/* Routes: from IP addresses to devices, GIDs and MACs, with no index configured. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/route.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "rdma/hw/inject.h"
#include "rdma/hw/neighbour.h"
#include "rdma/hw/route.h"

/* A link-local peer is looked for on this many interfaces. */
#define XRMA_ROUTE_INTERFACES 16

/* A source is one of this host's addresses, on a device that the options allow. */
struct xrma_source {
	struct in6_addr ip;
	unsigned int prefix;
	const struct net_device *ndev;	/* is valid during the walk */
	int ifindex;
	struct xrma_route route;
};

typedef bool (*xrma_source_fn)(const struct xrma_source *source, void *arg);

struct xrma_walk {
	const struct xrma_options *options;
	xrma_source_fn fn;
	void *arg;
};

bool xrma_route_allows(const struct xrma_options *options, struct ib_device *ib, u32 port)
{
	char name[XRMA_DEVICE_NAME_MAX];
	bool named = !options->device[0];
	unsigned int i;

	for (i = 0; !named && xrma_options_device(options, i, name); i++)
		named = !strcmp(name, ib->name);
	return named && (!options->port || options->port == port);
}

/* Returns the GID that the RDMA CM would use for an address. */
static const struct ib_gid_attr *xrma_route_gid(struct ib_device *ib, u32 port,
						struct net_device *ndev, const struct in6_addr *ip)
{
	const struct ib_gid_attr *attr;
	union ib_gid gid = {};

	if (rdma_protocol_roce(ib, port)) {
		memcpy(&gid, ip, sizeof(gid));
		attr = rdma_find_gid_by_port(ib, &gid, IB_GID_TYPE_ROCE_UDP_ENCAP, port, ndev);
		if (IS_ERR(attr))
			attr = rdma_find_gid_by_port(ib, &gid, IB_GID_TYPE_ROCE, port, ndev);
		return attr;
	}
	if (rdma_protocol_ib(ib, port) && ndev->type == ARPHRD_INFINIBAND)
		memcpy(&gid, ndev->dev_addr + 4, sizeof(gid));
	else if (rdma_protocol_iwarp(ib, port) && ndev->type == ARPHRD_ETHER)
		memcpy(&gid, ndev->dev_addr, ETH_ALEN);
	else
		return ERR_PTR(-ENOENT);
	return rdma_find_gid_by_port(ib, &gid, IB_GID_TYPE_IB, port, NULL);
}

/* An IPoIB interface has its partition in its broadcast address. RoCE has only the default. */
static u16 xrma_route_pkey(const struct net_device *ndev)
{
	if (ndev->type == ARPHRD_INFINIBAND)
		return ndev->broadcast[8] << 8 | ndev->broadcast[9];
	return IB_DEFAULT_PKEY_FULL;
}

static bool xrma_route_visit(const struct xrma_walk *walk, struct net_device *ndev,
			     struct xrma_source *source)
{
	struct xrma_route *route = &source->route;
	bool stop = false;

	source->ndev = ndev;
	source->ifindex = ndev->ifindex;
	route->pkey = xrma_route_pkey(ndev);
	list_for_each_entry(route->device, &xrma_devices, list) {
		struct ib_device *ib = route->device->ib;

		rdma_for_each_port(ib, route->port) {
			if (!xrma_route_allows(walk->options, ib, route->port) ||
			    !rdma_dev_access_netns(ib, dev_net(ndev)))
				continue;
			route->gid = xrma_route_gid(ib, route->port, ndev, &source->ip);
			if (IS_ERR(route->gid))
				continue;
			stop = walk->fn(source, walk->arg);
			rdma_put_gid_attr(route->gid);
			return stop;
		}
	}
	return stop;
}

static bool xrma_route_walk_v4(const struct xrma_walk *walk, struct net_device *ndev)
{
	struct in_device *in_dev = __in_dev_get_rcu(ndev);
	const struct in_ifaddr *ifa;
	struct xrma_source source;

	if (!in_dev)
		return false;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		ipv6_addr_set_v4mapped(ifa->ifa_local, &source.ip);
		source.prefix = 96 + ifa->ifa_prefixlen;
		if (xrma_route_visit(walk, ndev, &source))
			return true;
	}
	return false;
}

static bool xrma_route_walk_v6(const struct xrma_walk *walk, struct net_device *ndev, u16 scope)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *in_dev = __in6_dev_get(ndev);
	const struct inet6_ifaddr *ifa;
	struct xrma_source source;

	if (!in_dev)
		return false;
	list_for_each_entry_rcu(ifa, &in_dev->addr_list, if_list) {
		source.ip = ifa->addr;
		source.prefix = ifa->prefix_len;
		if (ifa->scope == scope && xrma_route_visit(walk, ndev, &source))
			return true;
	}
#endif
	return false;
}

/* Calls @fn, which may not sleep, until it returns true. IPv4 is first, and link-local last. */
static bool xrma_route_walk(struct net *net, const struct xrma_options *options,
			    xrma_source_fn fn, void *arg)
{
	struct xrma_walk walk = { options, fn, arg };
	struct net_device *ndev;
	bool stop = false;

	lockdep_assert_held(&xrma_devices_lock);
	rcu_read_lock();
	for_each_netdev_rcu(net, ndev)
		stop = stop || (netif_running(ndev) && xrma_route_walk_v4(&walk, ndev));
	for_each_netdev_rcu(net, ndev)
		stop = stop || (netif_running(ndev) && xrma_route_walk_v6(&walk, ndev, 0));
	for_each_netdev_rcu(net, ndev)
		stop = stop || (netif_running(ndev) && xrma_route_walk_v6(&walk, ndev, IFA_LINK));
	rcu_read_unlock();
	return stop;
}

struct xrma_ip_list {
	struct in6_addr *ips;
	int nr;
	int max;
};

static bool xrma_route_collect(const struct xrma_source *source, void *arg)
{
	struct xrma_ip_list *list = arg;

	list->ips[list->nr++] = source->ip;
	return list->nr == list->max;
}

int xrma_route_list(struct net *net, const struct xrma_options *options, struct in6_addr *ips,
		    int max)
{
	struct xrma_ip_list list = { ips, 0, max };

	down_read(&xrma_devices_lock);
	xrma_route_walk(net, options, xrma_route_collect, &list);
	up_read(&xrma_devices_lock);
	return list.nr;
}

/* This says how close a source must be to the address that is looked for. */
enum xrma_nearness { XRMA_NEAR_EXACT, XRMA_NEAR_SUBNET, XRMA_NEAR_FAMILY, XRMA_NEAR_ANY };

struct xrma_search {
	struct in6_addr ip;
	int scope;		/* the interface of a link-local @ip, or 0 for any */
	enum xrma_nearness match;
	struct xrma_source found;
};

static bool xrma_route_match(const struct xrma_source *source, void *arg)
{
	struct xrma_search *search = arg;
	unsigned int bits = 0;

	if (xrma_ip_is_link_local(&source->ip) != xrma_ip_is_link_local(&search->ip) ||
	    (search->scope && search->scope != source->ifindex))
		return false;
	if (search->match == XRMA_NEAR_EXACT)
		bits = 128;
	else if (search->match == XRMA_NEAR_SUBNET)
		bits = source->prefix;
	if (search->match != XRMA_NEAR_ANY &&
	    (ipv6_addr_v4mapped(&source->ip) != ipv6_addr_v4mapped(&search->ip) ||
	     !ipv6_prefix_equal(&source->ip, &search->ip, bits)))
		return false;
	search->found = *source;
	rdma_hold_gid_attr(source->route.gid);
	return true;
}

/* Finds the closest source that is no further than @worst. The caller puts its GID. */
static bool xrma_route_search(struct net *net, const struct xrma_options *options,
			      struct xrma_search *search, enum xrma_nearness worst)
{
	for (search->match = XRMA_NEAR_EXACT; search->match <= worst; search->match++)
		if (xrma_route_walk(net, options, xrma_route_match, search))
			return true;
	return false;
}

static bool xrma_route_near(struct net *net, const struct xrma_options *options,
			    struct xrma_search *search, enum xrma_nearness worst)
{
	bool found;

	down_read(&xrma_devices_lock);
	found = xrma_route_search(net, options, search, worst);
	if (found)
		rdma_put_gid_attr(search->found.route.gid);
	up_read(&xrma_devices_lock);
	return found;
}

/* Returns the MTU of the route to @ip, or 0 if there is none. An @ifindex of 0 allows any. */
static unsigned int xrma_route_lookup(struct net *net, int ifindex, const struct in6_addr *ip)
{
	struct flowi4 flow4 = { .flowi4_oif = ifindex, .daddr = ip->s6_addr32[3] };
	struct flowi6 flow6 = { .flowi6_oif = ifindex, .daddr = *ip };
	struct dst_entry *dst;
	unsigned int mtu = 0;
	struct rtable *rt;

	if (ipv6_addr_v4mapped(ip)) {
		rt = ip_route_output_key(net, &flow4);
		if (IS_ERR(rt))
			return 0;
		dst = &rt->dst;
	} else if (IS_REACHABLE(CONFIG_IPV6) && ipv6_mod_enabled()) {
		dst = ip6_route_output(net, NULL, &flow6);
	} else {
		return 0;
	}
	if (!dst->error)
		mtu = dst_mtu(dst);
	dst_release(dst);
	return mtu;
}

/* These are the interfaces on which a link-local peer may be. */
struct xrma_interfaces {
	int index[XRMA_ROUTE_INTERFACES];
	int nr;
};

static bool xrma_route_collect_interface(const struct xrma_source *source, void *arg)
{
	struct xrma_interfaces *list = arg;

	/* Without neighbour discovery, any address would seem to be there. */
	if (xrma_ip_is_link_local(&source->ip) && !(source->ndev->flags & IFF_NOARP) &&
	    (!list->nr || list->index[list->nr - 1] != source->ifindex))
		list->index[list->nr++] = source->ifindex;
	return list->nr == XRMA_ROUTE_INTERFACES;
}

/* Looks for one of a link-local peer's addresses on each interface that the options allow. */
static int xrma_route_discover(struct net *net, const struct xrma_options *options,
			       const struct in6_addr *ips, int nr, struct xrma_sockaddr *peer)
{
	struct xrma_interfaces list = {};

	down_read(&xrma_devices_lock);
	xrma_route_walk(net, options, xrma_route_collect_interface, &list);
	up_read(&xrma_devices_lock);
	return xrma_neighbour_find(net, list.index, list.nr, ips, nr, peer,
				   min_t(u32, options->connect_timeout_ms, XRMA_ROUTE_TIMEOUT_MS));
}

/*
 * Sets @peer to the best of a host's addresses: one on a subnet of this host, then one with a
 * route, then a link-local one with its scope, and else the first. The port stays. Unless they
 * are known to be those of an @other_host, the addresses may be this host's own.
 */
void xrma_route_pick(struct net *net, const struct xrma_options *options,
		     const struct in6_addr *ips, int nr, bool other_host,
		     struct xrma_sockaddr *peer)
{
	struct xrma_search search = {};
	int i;

	for (i = 0; i < nr; i++) {
		search.ip = ips[i];
		if (!xrma_ip_is_link_local(&ips[i]) &&
		    xrma_route_near(net, options, &search, XRMA_NEAR_SUBNET))
			goto found;
	}
	for (i = 0; i < nr; i++) {
		search.ip = ips[i];
		if (!xrma_ip_is_link_local(&ips[i]) && xrma_route_lookup(net, 0, &ips[i]) &&
		    xrma_route_near(net, options, &search, XRMA_NEAR_FAMILY))
			goto found;
	}
	for (i = 0; i < nr && !other_host; i++) {
		search.ip = ips[i];
		if (xrma_route_near(net, options, &search, XRMA_NEAR_EXACT))
			goto found;
	}
	if (xrma_route_discover(net, options, ips, nr, peer))
		*peer = xrma_sockaddr_make(ips, peer->port);
	return;

found:
	*peer = xrma_sockaddr_make(&search.ip, peer->port);
	xrma_sockaddr_set_scope(peer, search.found.ifindex);
}

/* Gives @peer its scope, if it is link-local, has none, and can be found. */
void xrma_route_scope(struct net *net, const struct xrma_options *options, bool other_host,
		      struct xrma_sockaddr *peer)
{
	struct in6_addr ip = xrma_sockaddr_ip(peer);

	if (xrma_ip_is_link_local(&ip) && !xrma_sockaddr_scope(peer))
		xrma_route_pick(net, options, &ip, 1, other_host, peer);
}

/* Finds the address to bind to, so that the CM uses the device that the options name. */
int xrma_route_source(struct net *net, const struct xrma_options *options,
		      const struct xrma_sockaddr *peer, struct xrma_sockaddr *source)
{
	struct xrma_search search = { xrma_sockaddr_ip(peer), xrma_sockaddr_scope(peer) };

	if (!xrma_route_near(net, options, &search, XRMA_NEAR_FAMILY))
		return -ENODEV;
	*source = xrma_sockaddr_make(&search.found.ip, 0);
	xrma_sockaddr_set_scope(source, search.found.ifindex);
	return 0;
}

struct xrma_resolution {
	struct completion done;
	struct xrma_sockaddr *source;
	int status;
};

static void xrma_route_resolved(int status, struct sockaddr *source, struct rdma_dev_addr *addr,
				void *context)
{
	struct xrma_resolution *resolution = context;

	resolution->status = status;
	if (!status)
		memcpy(resolution->source, source, rdma_addr_size(source));
	complete(&resolution->done);
}

/* Fills in @source, which is a wildcard, and the interface in @addr. */
static int xrma_route_resolve(struct xrma_sockaddr *source, const struct xrma_sockaddr *peer,
			      struct rdma_dev_addr *addr)
{
	struct xrma_resolution resolution = { .source = source };
	int err;

	init_completion(&resolution.done);
	err = xrma_verb(rdma_resolve_ip(xrma_sockaddr(source), xrma_sockaddr(peer), addr,
					XRMA_ROUTE_TIMEOUT_MS, xrma_route_resolved, false,
					&resolution));
	if (err)
		return err;
	wait_for_completion(&resolution.done);
	return resolution.status ? -EHOSTUNREACH : 0;
}

/* InfiniBand needs no IP address. */
static int xrma_route_find_ib(struct net *net, const struct xrma_options *options,
			      struct xrma_route *route)
{
	enum ib_port_state state;

	list_for_each_entry(route->device, &xrma_devices, list) {
		struct ib_device *ib = route->device->ib;

		rdma_for_each_port(ib, route->port) {
			if (!rdma_protocol_ib(ib, route->port) || !rdma_dev_access_netns(ib, net) ||
			    !xrma_route_allows(options, ib, route->port) ||
			    ib_get_cached_port_state(ib, route->port, &state) ||
			    state != IB_PORT_ACTIVE)
				continue;
			route->pkey = 0;
			route->gid = rdma_get_gid_attr(ib, route->port, 0);
			return PTR_ERR_OR_ZERO(route->gid);
		}
	}
	return -ENODEV;
}

/* Asks the routing table for the source address towards @peer. A wildcard gives a wildcard. */
int xrma_route_towards(struct net *net, const struct xrma_sockaddr *peer,
		       struct xrma_sockaddr *source)
{
	struct rdma_dev_addr addr = { .net = net, .bound_dev_if = xrma_sockaddr_scope(peer) };
	int err;

	*source = (struct xrma_sockaddr) { .family = peer->family };
	if (xrma_sockaddr_is_any(peer))
		return 0;
	err = xrma_route_resolve(source, peer, &addr);
	xrma_sockaddr_set_scope(source, addr.bound_dev_if);
	return err;
}

/*
 * Finds where a queue pair with the address @source belongs; for a wildcard, any place will
 * do. The caller holds xrma_devices_lock, and puts the GID.
 */
int xrma_route_find(struct net *net, const struct xrma_options *options,
		    const struct xrma_sockaddr *source, struct xrma_route *route)
{
	struct xrma_search search = { xrma_sockaddr_ip(source), xrma_sockaddr_scope(source) };
	enum xrma_nearness worst = XRMA_NEAR_EXACT;

	if (xrma_sockaddr_is_any(source))
		worst = XRMA_NEAR_ANY;
	else if (options->device[0])
		worst = XRMA_NEAR_FAMILY;
	if (!xrma_route_search(net, options, &search, worst)) {
		int err = xrma_route_find_ib(net, options, route);

		if (err != -ENODEV || worst != XRMA_NEAR_ANY)
			return err;
		/* A link-local address is the last choice, since it reaches the fewest peers. */
		search.ip.s6_addr16[0] = htons(0xfe80);
		if (!xrma_route_search(net, options, &search, worst))
			return -ENODEV;
	}
	*route = search.found.route;
	return 0;
}

/* Returns the index of the interface that a RoCE GID belongs to, or 0 if that has gone. */
int xrma_route_ifindex(const struct ib_gid_attr *gid)
{
	struct net_device *ndev;
	int ifindex = 0;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	if (!IS_ERR(ndev))
		ifindex = ndev->ifindex;
	rcu_read_unlock();
	return ifindex;
}

/* Lowers a RoCE path's @mtu to what the interface takes, and the route to @peer if that is set. */
enum ib_mtu xrma_route_mtu(struct net *net, int ifindex, const struct xrma_sockaddr *peer,
			   enum ib_mtu mtu)
{
	struct in6_addr ip = xrma_sockaddr_ip(peer);
	unsigned int bytes = 0;
	struct net_device *ndev;

	if (!xrma_sockaddr_is_any(peer))
		bytes = xrma_route_lookup(net, ifindex, &ip);
	rcu_read_lock();
	ndev = dev_get_by_index_rcu(net, ifindex);
	if (ndev)
		bytes = min_not_zero(bytes, READ_ONCE(ndev->mtu));
	rcu_read_unlock();
	return min_not_zero(mtu, iboe_get_mtu(bytes));
}
