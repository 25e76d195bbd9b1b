// SPDX-License-Identifier: GPL-2.0
/* The path to a peer's queue pair, for a connect that is made out of band. */
#include <rdma/ib_sa.h>
#include <rdma/rdma_cm.h>

#include "rdma/hw/inject.h"
#include "rdma/hw/path.h"
#include "rdma/hw/route.h"

/**
 * struct xrma_path_query - a CM id that resolves a route, and never connects
 * @done: is completed by the first event that is not a step on the way
 * @status: 0 if that event has brought the route
 */
struct xrma_path_query {
	struct completion done;
	int status;
};

static int xrma_path_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct xrma_path_query *query = id->context;

	if (event->event == RDMA_CM_EVENT_ADDR_RESOLVED &&
	    !rdma_resolve_route(id, XRMA_ROUTE_TIMEOUT_MS))
		return 0;
	if (event->event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		WRITE_ONCE(query->status, 0);
	complete(&query->done);
	return 0;
}

/* Notes the source of a RoCE path, so that resolving it needs no hold on the device. */
void xrma_path_init(struct xrma_path *path, const struct ib_gid_attr *gid)
{
	path->source = xrma_sockaddr_make((const struct in6_addr *)&gid->gid, 0);
	xrma_sockaddr_set_scope(&path->source, xrma_route_ifindex(gid));
}

static void xrma_path_from_route(struct xrma_path *path, const struct rdma_route *route)
{
	memcpy(path->dmac, route->addr.dev_addr.dst_dev_addr, ETH_ALEN);
	path->hop_limit = route->addr.dev_addr.hoplimit;
	/* The CM may have chosen an iWARP device on that interface, which has no path record. */
	if (!route->path_rec)
		return;
	path->traffic_class = route->path_rec->traffic_class;
	path->service_level = route->path_rec->sl;
}

/*
 * For kernel callers, ib_modify_qp() does not look for the MAC. And only the RDMA CM knows the
 * administrator's traffic class and the priority that it maps to. So the CM is asked for both.
 */
int xrma_path_resolve(struct xrma_path *path, struct net *net, const struct xrma_options *options,
		      const struct xrma_qp_address *peer)
{
	struct xrma_sockaddr target = xrma_sockaddr_make((const void *)peer->gid, 0);
	struct xrma_path_query query = { .status = -EHOSTUNREACH };
	struct rdma_cm_id *id;
	int err;

	if (path->source.family != target.family)
		return -EAFNOSUPPORT;
	xrma_sockaddr_set_scope(&target, xrma_sockaddr_scope(&path->source));

	init_completion(&query.done);
	id = xrma_verb_ptr(rdma_create_id(net, xrma_path_event, &query, RDMA_PS_TCP, IB_QPT_RC));
	if (IS_ERR(id))
		return PTR_ERR(id);
	if (options->flags & XRMA_OPT_TRAFFIC_CLASS)
		rdma_set_service_type(id, options->traffic_class);
	err = xrma_verb(rdma_resolve_addr(id, xrma_sockaddr(&path->source), xrma_sockaddr(&target),
					  XRMA_ROUTE_TIMEOUT_MS));
	if (!err) {
		wait_for_completion(&query.done);
		err = READ_ONCE(query.status);
	}
	if (!err)
		xrma_path_from_route(path, &id->route);
	rdma_destroy_id(id);
	return err;
}

/* Fills in the address vector from @gid to @peer. On RoCE, @path must have been resolved. */
void xrma_path_fill_ah(const struct xrma_path *path, const struct ib_gid_attr *gid,
		       const struct xrma_qp_address *peer, struct rdma_ah_attr *ah)
{
	union ib_gid dgid;

	memcpy(&dgid, peer->gid, sizeof(dgid));
	ah->type = rdma_ah_find_type(gid->device, gid->port_num);
	rdma_ah_set_port_num(ah, gid->port_num);
	if (rdma_protocol_roce(gid->device, gid->port_num)) {
		rdma_ah_set_grh(ah, &dgid, 0, gid->index, path->hop_limit, path->traffic_class);
		rdma_ah_set_sl(ah, path->service_level);
		ah->grh.sgid_attr = gid;
		memcpy(ah->roce.dmac, path->dmac, ETH_ALEN);
		return;
	}

	rdma_ah_set_dlid(ah, le32_to_cpu(peer->lid));
	if (rdma_is_grh_required(gid->device, gid->port_num) ||
	    dgid.global.subnet_prefix != gid->gid.global.subnet_prefix)
		rdma_ah_set_grh(ah, &dgid, 0, gid->index, IPV6_DEFAULT_HOPLIMIT, 0);
}
