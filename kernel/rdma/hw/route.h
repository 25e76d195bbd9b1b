/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_ROUTE_H
#define XRMA_ROUTE_H

#include "core/address.h"
#include "core/options.h"
#include "rdma/hw/device.h"

#define XRMA_ROUTE_TIMEOUT_MS 3000

/**
 * struct xrma_route - where a queue pair belongs, for a connect that has no CM to find out
 * @device: the device
 * @port: its port
 * @gid: the source GID
 * @pkey: the partition of the interface that has the source address, or 0 if none has
 */
struct xrma_route {
	struct xrma_device *device;
	u32 port;
	const struct ib_gid_attr *gid;
	u16 pkey;
};

bool xrma_route_allows(const struct xrma_options *options, struct ib_device *ib, u32 port);
int xrma_route_list(struct net *net, const struct xrma_options *options, struct in6_addr *ips,
		    int max);
void xrma_route_pick(struct net *net, const struct xrma_options *options,
		     const struct in6_addr *ips, int nr, bool other_host,
		     struct xrma_sockaddr *peer);
void xrma_route_scope(struct net *net, const struct xrma_options *options, bool other_host,
		      struct xrma_sockaddr *peer);
int xrma_route_ifindex(const struct ib_gid_attr *gid);
enum ib_mtu xrma_route_mtu(struct net *net, int ifindex, const struct xrma_sockaddr *peer,
			   enum ib_mtu mtu);
int xrma_route_source(struct net *net, const struct xrma_options *options,
		      const struct xrma_sockaddr *peer, struct xrma_sockaddr *source);
int xrma_route_towards(struct net *net, const struct xrma_sockaddr *peer,
		       struct xrma_sockaddr *source);
int xrma_route_find(struct net *net, const struct xrma_options *options,
		    const struct xrma_sockaddr *source, struct xrma_route *route);

#endif /* XRMA_ROUTE_H */
