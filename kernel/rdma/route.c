// SPDX-License-Identifier: GPL-2.0
/* Routes: from IP addresses to devices, GIDs and MACs, with no index configured. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "../address.h"
#include "device.h"

#define XRMA_ROUTE_TIMEOUT_MS 3000

/* An address of this host's, on a device that the options allow */
struct xrma_source {
	struct in6_addr ip;
	unsigned int prefix;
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

/* The GID that the RDMA CM would use for an address */
static const struct ib_gid_attr *xrma_route_gid(struct ib_device *ib, u32 port,
						struct net_device *ndev, const struct in6_addr *ip)
{
	const struct ib_gid_attr *attr;
	union ib_gid gid = {};

	if (rdma_protocol_roce(ib, port)) {
		memcpy(&gid, ip, sizeof(gid));
		attr = rdma_find_gid_by_port(ib, &gid, IB_GID_TYPE_ROCE_UDP_ENCAP, port, ndev);
		return IS_ERR(attr) ?
		       rdma_find_gid_by_port(ib, &gid, IB_GID_TYPE_ROCE, port, ndev) :
				      attr;
	}
	if (rdma_protocol_ib(ib, port) && ndev->type == ARPHRD_INFINIBAND)
		memcpy(&gid, ndev->dev_addr + 4, sizeof(gid));
	else if (rdma_protocol_iwarp(ib, port) && ndev->type == ARPHRD_ETHER)
		memcpy(&gid, ndev->dev_addr, ETH_ALEN);
	else
		return ERR_PTR(-ENOENT);
	return rdma_find_gid_by_port(ib, &gid, IB_GID_TYPE_IB, port, NULL);
}

static bool xrma_route_visit(const struct xrma_walk *walk, struct net_device *ndev,
			     struct xrma_source *source)
{
	struct xrma_route *route = &source->route;
	bool stop = false;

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

static bool xrma_route_walk_v6(const struct xrma_walk *walk, struct net_device *ndev)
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
		if (!ifa->scope && xrma_route_visit(walk, ndev, &source))
			return true;
	}
#endif
	return false;
}

/* Calls @fn, which may not sleep, for IPv4 addresses first, until it returns true. */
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
		stop = stop || (netif_running(ndev) && xrma_route_walk_v6(&walk, ndev));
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

/* How close a source must be to the address that is looked for */
enum xrma_match { XRMA_MATCH_EXACT, XRMA_MATCH_SUBNET, XRMA_MATCH_FAMILY, XRMA_MATCH_ANY };

struct xrma_search {
	struct in6_addr ip;
	enum xrma_match match;
	struct xrma_source found;
};

static bool xrma_route_match(const struct xrma_source *source, void *arg)
{
	struct xrma_search *search = arg;
	unsigned int bits = search->match == XRMA_MATCH_EXACT ? 128 :
			    search->match == XRMA_MATCH_SUBNET ? source->prefix : 0;

	if (search->match != XRMA_MATCH_ANY &&
	    (ipv6_addr_v4mapped(&source->ip) != ipv6_addr_v4mapped(&search->ip) ||
	     !ipv6_prefix_equal(&source->ip, &search->ip, bits)))
		return false;
	search->found = *source;
	rdma_hold_gid_attr(source->route.gid);
	return true;
}

/* Finds the closest source that is no further than @worst. The caller puts its GID. */
static bool xrma_route_search(struct net *net, const struct xrma_options *options,
			      struct xrma_search *search, enum xrma_match worst)
{
	for (search->match = XRMA_MATCH_EXACT; search->match <= worst; search->match++)
		if (xrma_route_walk(net, options, xrma_route_match, search))
			return true;
	return false;
}

static bool xrma_route_near(struct net *net, const struct xrma_options *options,
			    struct xrma_search *search, enum xrma_match worst)
{
	bool found;

	down_read(&xrma_devices_lock);
	found = xrma_route_search(net, options, search, worst);
	if (found)
		rdma_put_gid_attr(search->found.route.gid);
	up_read(&xrma_devices_lock);
	return found;
}

/* Of a peer's addresses, the first on one of this host's subnets, or else the first */
const struct in6_addr *xrma_route_pick(struct net *net, const struct xrma_options *options,
				       const struct in6_addr *ips, int nr)
{
	struct xrma_search search;
	int i;

	for (i = 0; i < nr; i++) {
		search.ip = ips[i];
		if (xrma_route_near(net, options, &search, XRMA_MATCH_SUBNET))
			return &ips[i];
	}
	return ips;
}

/* The address to bind to, so that the CM uses the device that the options name */
int xrma_route_source(struct net *net, const struct xrma_options *options,
		      const struct xrma_sockaddr *peer, struct xrma_sockaddr *source)
{
	struct xrma_search search = { .ip = xrma_sockaddr_ip(peer) };

	if (!xrma_route_near(net, options, &search, XRMA_MATCH_FAMILY))
		return -ENODEV;
	*source = xrma_sockaddr_make(&search.found.ip, 0);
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

/* Fills in @source if it is a wildcard, and the next hop's MAC. */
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
			route->gid = rdma_get_gid_attr(ib, route->port, 0);
			return PTR_ERR_OR_ZERO(route->gid);
		}
	}
	return -ENODEV;
}

/*
 * Where a queue pair towards @peer belongs, or towards anyone if @peer is a
 * wildcard. On success the caller holds xrma_devices_lock and the GID.
 */
int xrma_route_find(struct net *net, const struct xrma_options *options,
		    const struct xrma_sockaddr *peer, struct xrma_route *route)
{
	struct xrma_sockaddr source = { .family = peer->family };
	struct rdma_dev_addr addr = { .net = net };
	bool any = xrma_sockaddr_is_any(peer);
	struct xrma_search search;
	int err = 0;

	if (!any)
		err = xrma_route_resolve(&source, peer, &addr);
	if (err)
		return err;
	search.ip = xrma_sockaddr_ip(&source);

	down_read(&xrma_devices_lock);
	if (xrma_route_search(net, options, &search, any ? XRMA_MATCH_ANY :
			      options->device[0] ? XRMA_MATCH_FAMILY : XRMA_MATCH_EXACT))
		*route = search.found.route;
	else
		err = xrma_route_find_ib(net, options, route);
	if (err)
		up_read(&xrma_devices_lock);
	return err;
}

/* For kernel callers, ib_modify_qp() does not look for the MAC. */
int xrma_route_path(struct net *net, const struct ib_gid_attr *gid,
		    const struct xrma_qp_address *peer, struct rdma_ah_attr *ah)
{
	struct rdma_dev_addr addr = { .net = net };
	struct xrma_sockaddr source, target;
	struct net_device *ndev;
	union ib_gid dgid;
	int err;

	memcpy(&dgid, peer->gid, sizeof(dgid));
	ah->type = rdma_ah_find_type(gid->device, gid->port_num);
	rdma_ah_set_port_num(ah, gid->port_num);
	if (!rdma_protocol_roce(gid->device, gid->port_num)) {
		rdma_ah_set_dlid(ah, le32_to_cpu(peer->lid));
		if (rdma_is_grh_required(gid->device, gid->port_num) ||
		    dgid.global.subnet_prefix != gid->gid.global.subnet_prefix)
			rdma_ah_set_grh(ah, &dgid, 0, gid->index, IPV6_DEFAULT_HOPLIMIT, 0);
		return 0;
	}

	source = xrma_sockaddr_make((const struct in6_addr *)&gid->gid, 0);
	target = xrma_sockaddr_make((const struct in6_addr *)&dgid, 0);
	if (source.family != target.family)
		return -EAFNOSUPPORT;
	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	if (!IS_ERR(ndev))
		addr.bound_dev_if = ndev->ifindex;
	rcu_read_unlock();
	err = IS_ERR(ndev) ? -EADDRNOTAVAIL : xrma_route_resolve(&source, &target, &addr);
	if (err)
		return err;

	rdma_ah_set_grh(ah, &dgid, 0, gid->index, addr.hoplimit, 0);
	ah->grh.sgid_attr = gid;
	memcpy(ah->roce.dmac, addr.dst_dev_addr, ETH_ALEN);
	return 0;
}
