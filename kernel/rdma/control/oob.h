/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_OOB_H
#define XRMA_OOB_H

#include <rdma/ib_cache.h>

#include "core/endpoint.h"
#include "rdma/hw/path.h"

/**
 * struct xrma_oob - what a link keeps between making its address and joining the peer's
 * @gid: its source GID, with a reference until the teardown
 * @path: on RoCE, the path to the peer
 * @psn: its first packet sequence number
 * @mtu: the largest MTU that its port and its route take
 */
struct xrma_oob {
	const struct ib_gid_attr *gid;
	struct xrma_path path;
	u32 psn;
	enum ib_mtu mtu;
};

int xrma_oob_prepare(struct xrma_ep *ep, struct xrma_address *address);
int xrma_oob_join(struct xrma_ep *ep, const struct xrma_address *address);

static inline void xrma_oob_release(struct xrma_oob *oob)
{
	if (oob->gid)
		rdma_put_gid_attr(oob->gid);
}

#endif /* XRMA_OOB_H */
