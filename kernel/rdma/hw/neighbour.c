// SPDX-License-Identifier: GPL-2.0
/* Finding the interface that a link-local address is on, by asking on all of them at once. */
#include <linux/slab.h>
#include <rdma/ib_addr.h>

#include "rdma/hw/neighbour.h"

/**
 * struct xrma_query - the search for one address on one interface
 * @addr: the request to the RDMA core
 * @peer: the address, with the interface as its scope
 * @status: how the request has ended; valid once it has been cancelled
 * @done: is completed once by each query of the search that ends
 */
struct xrma_query {
	struct rdma_dev_addr addr;
	struct xrma_sockaddr peer;
	int status;
	struct completion *done;
};

static void xrma_query_ended(int status, struct sockaddr *source, struct rdma_dev_addr *addr,
			     void *context)
{
	struct xrma_query *query = context;

	WRITE_ONCE(query->status, status);
	complete(query->done);
}

/* Returns whether the query is under way. An address that this host has there is no peer's. */
static bool xrma_query_start(struct xrma_query *query, struct net *net, int ifindex,
			     u32 timeout_ms)
{
	struct xrma_sockaddr any = { .family = AF_INET6 };

	xrma_sockaddr_set_scope(&query->peer, ifindex);
	if (!xrma_sockaddr_scope(&query->peer) || xrma_sockaddr_is_local(net, &query->peer))
		return false;
	query->addr = (struct rdma_dev_addr) { .net = net, .bound_dev_if = ifindex };
	query->status = -EINPROGRESS;
	return !rdma_resolve_ip(xrma_sockaddr(&any), xrma_sockaddr(&query->peer), &query->addr,
				timeout_ms, xrma_query_ended, false, query);
}

/* Returns the first of @nr queries to be answered, or NULL. */
static struct xrma_query *xrma_queries_wait(struct xrma_query *queries, int nr)
{
	int ended, i;

	for (ended = 0; ended < nr; ended++) {
		if (wait_for_completion_killable(queries->done))
			break;
		for (i = 0; i < nr; i++)
			if (!READ_ONCE(queries[i].status))
				return &queries[i];
	}
	return NULL;
}

/* Sets @peer, but for its port, to the first link-local one of @ips that a neighbour has. */
int xrma_neighbour_find(struct net *net, const int *interfaces, int nr_interfaces,
			const struct in6_addr *ips, int nr_ips, struct xrma_sockaddr *peer,
			u32 timeout_ms)
{
	DECLARE_COMPLETION_ONSTACK(done);
	struct xrma_query *queries, *found;
	int nr = 0, i;

	queries = kcalloc(nr_interfaces * nr_ips, sizeof(*queries), GFP_KERNEL_ACCOUNT);
	if (!queries)
		return -ENOMEM;
	for (i = 0; i < nr_interfaces * nr_ips; i++) {
		queries[nr].peer = xrma_sockaddr_make(&ips[i % nr_ips], peer->port);
		queries[nr].done = &done;
		if (xrma_query_start(&queries[nr], net, interfaces[i / nr_ips], timeout_ms))
			nr++;
	}
	found = xrma_queries_wait(queries, nr);
	for (i = 0; i < nr; i++)
		rdma_addr_cancel(&queries[i].addr);
	if (found)
		*peer = found->peer;
	kfree(queries);
	return found ? 0 : -EHOSTUNREACH;
}
