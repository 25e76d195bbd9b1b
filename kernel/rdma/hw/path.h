/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PATH_H
#define XRMA_PATH_H

#include "core/address.h"
#include "core/options.h"
#include "rdma/hw/device.h"

/**
 * struct xrma_path - how packets get to a peer on RoCE
 * @source: this side's address, with its interface as the scope
 * @dmac: the MAC of the next hop
 * @hop_limit: the route's
 * @traffic_class: the one that was asked for, or else the administrator's
 * @service_level: the priority that @traffic_class maps to
 */
struct xrma_path {
	struct xrma_sockaddr source;
	u8 dmac[ETH_ALEN];
	u8 hop_limit;
	u8 traffic_class;
	u8 service_level;
};

void xrma_path_init(struct xrma_path *path, const struct ib_gid_attr *gid);
int xrma_path_resolve(struct xrma_path *path, struct net *net, const struct xrma_options *options,
		      const struct xrma_qp_address *peer);
void xrma_path_fill_ah(const struct xrma_path *path, const struct ib_gid_attr *gid,
		       const struct xrma_qp_address *peer, struct rdma_ah_attr *ah);

#endif /* XRMA_PATH_H */
