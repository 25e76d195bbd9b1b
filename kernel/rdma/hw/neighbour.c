// SPDX-License-Identifier: GPL-2.0
/* Finding the interface that a link-local address is on, by asking on all of them at once. */
#include <linux/slab.h>
#include <rdma/ib_addr.h>

#include "rdma/hw/neighbour.h"

/**
 * struct xrma_probe - the search for one address on one interface
 * @addr: the request to the RDMA core
 * @peer: the address, with the interface as its scope
 * @status: how the request has ended; valid once it has been cancelled
 * @done: is completed once by each probe of the search that ends
 */
struct xrma_probe {
	struct rdma_dev_addr addr;
	struct xrma_sockaddr peer;
	int status;
	struct completion *done;
};

static void xrma_probe_ended(int status, struct sockaddr *source, struct rdma_dev_addr *addr,
			     void *context)
{
	struct xrma_probe *probe = context;

	WRITE_ONCE(probe->status, status);
	complete(probe->done);
}

/* Returns whether the probe is under way. An address that this host has there is no peer's. */
static bool xrma_probe_start(struct xrma_probe *probe, struct net *net, int ifindex,
			     u32 timeout_ms)
{
	struct xrma_sockaddr any = { .family = AF_INET6 };

	xrma_sockaddr_set_scope(&probe->peer, ifindex);
	if (!xrma_sockaddr_scope(&probe->peer) || xrma_sockaddr_is_local(net, &probe->peer))
		return false;
	probe->addr = (struct rdma_dev_addr) { .net = net, .bound_dev_if = ifindex };
	probe->status = -EINPROGRESS;
	return !rdma_resolve_ip(xrma_sockaddr(&any), xrma_sockaddr(&probe->peer), &probe->addr,
				timeout_ms, xrma_probe_ended, false, probe);
}

/* Returns the first of @nr probes to be answered, or NULL. */
static struct xrma_probe *xrma_probes_wait(struct xrma_probe *probes, int nr)
{
	int ended, i;

	for (ended = 0; ended < nr; ended++) {
		if (wait_for_completion_killable(probes->done))
			break;
		for (i = 0; i < nr; i++)
			if (!READ_ONCE(probes[i].status))
				return &probes[i];
	}
	return NULL;
}

/* Sets @peer, but for its port, to the first link-local one of @ips that a neighbour has. */
int xrma_neighbour_find(struct net *net, const int *interfaces, int nr_interfaces,
			const struct in6_addr *ips, int nr_ips, struct xrma_sockaddr *peer,
			u32 timeout_ms)
{
	DECLARE_COMPLETION_ONSTACK(done);
	struct xrma_probe *probes, *found;
	int nr = 0, i;

	probes = kcalloc(nr_interfaces * nr_ips, sizeof(*probes), GFP_KERNEL_ACCOUNT);
	if (!probes)
		return -ENOMEM;
	for (i = 0; i < nr_interfaces * nr_ips; i++) {
		probes[nr].peer = xrma_sockaddr_make(&ips[i % nr_ips], peer->port);
		probes[nr].done = &done;
		if (xrma_probe_start(&probes[nr], net, interfaces[i / nr_ips], timeout_ms))
			nr++;
	}
	found = xrma_probes_wait(probes, nr);
	for (i = 0; i < nr; i++)
		rdma_addr_cancel(&probes[i].addr);
	if (found)
		*peer = found->peer;
	kfree(probes);
	return found ? 0 : -EHOSTUNREACH;
}
