// SPDX-License-Identifier: GPL-2.0
/*
 * Connecting links through the RDMA CM. The queue pair is not the CM's, so that
 * the options are applied to it as they are out of band.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "base/compat.h"
#include "core/address.h"
#include "core/listener.h"
#include "rdma/control/codec.h"
#include "rdma/control/link.h"
#include "rdma/control/plain.h"
#include "rdma/hw/inject.h"
#include "rdma/hw/route.h"

#define XRMA_CM_BACKLOG 1024

/**
 * struct xrma_cm_listener - takes peers from other hosts, for all the listeners on a port
 * @refs: one for each listener that has it as its private area
 * @net: the network namespace, which those listeners keep alive
 * @addr: the address and port that they are bound to
 * @traffic_class: that of the first listener, or -1 if it has asked for none
 * @id: listens on its address; whoever exchanges this for NULL destroys it
 * @id4: listens for IPv4, beside a wildcard for IPv6
 * @remove_work: destroys @id when its device is removed, which its own handler may not do
 * @device_removed: the CM has reported that removal
 * @rcu: delays freeing for xrma_cm_is_listening()
 */
struct xrma_cm_listener {
	refcount_t refs;
	struct net *net;
	struct xrma_sockaddr addr;
	int traffic_class;
	struct rdma_cm_id *id;
	struct rdma_cm_id *id4;
	struct work_struct remove_work;
	bool device_removed;
	struct rcu_head rcu;
};

static int xrma_cm_modify_qp(struct xrma_link *link, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err;

	err = xrma_verb(rdma_init_qp_attr(link->cm.id, &attr, &mask));
	if (err)
		return err;
	if (link->cm.mtu)
		attr.path_mtu = link->cm.mtu;
	return xrma_link_modify_qp(link, &attr, mask);
}

/* On RoCE, the CM looks at the connecting side's interface alone. This is what both must do. */
static enum ib_mtu xrma_cm_local_mtu(struct xrma_link *link)
{
	struct rdma_route *route = &link->cm.id->route;

	return xrma_route_mtu(link->tenant.net, route->addr.dev_addr.bound_dev_if, &link->peer,
			      route->path_rec->mtu);
}

/* Lowers the MTU that a peer has asked for. Only one that has the feature can be told so. */
static void xrma_cm_answer_mtu(struct xrma_link *link)
{
	enum ib_mtu asked = link->cm.id->route.path_rec->mtu, mtu = xrma_cm_local_mtu(link);

	if (mtu == asked)
		return;
	if (xrma_link_has(link, XRMA_WIRE_FEATURE_PATHS))
		link->cm.mtu = mtu;
	else
		ibdev_warn_ratelimited(link->cm.id->device,
				       "xrma: %pISc insists on an MTU of %d, and packets over %d will be lost\n",
				       &link->peer, ib_mtu_enum_to_int(asked),
				       ib_mtu_enum_to_int(mtu));
}

/* Takes the MTU of the listener's reply, whose hello has been received. */
static int xrma_cm_receive_mtu(struct xrma_link *link, const struct rdma_conn_param *params)
{
	const struct xrma_wire_accept *reply = params->private_data;

	if (!xrma_link_has(link, XRMA_WIRE_FEATURE_PATHS))
		return 0;
	if (params->private_data_len < sizeof(*reply) ||
	    reply->mtu > link->cm.id->route.path_rec->mtu)
		return -EPROTO;
	link->cm.mtu = reply->mtu;
	return 0;
}

static int xrma_cm_make_ready(struct xrma_link *link)
{
	int err = xrma_cm_modify_qp(link, IB_QPS_RTR);

	/* On iWARP, the connection itself takes the queue pair to RTS. */
	if (err || link->qp.iwarp)
		return err;
	return xrma_cm_modify_qp(link, IB_QPS_RTS);
}

static int xrma_cm_create_qp(struct xrma_link *link)
{
	struct rdma_cm_id *id = link->cm.id;
	struct mem_cgroup *old;
	int err;

	down_read(&xrma_devices_lock);
	err = xrma_qp_bind(&link->qp, &link->tenant, id->device, id->port_num);
	up_read(&xrma_devices_lock);
	if (err)
		return err;
	old = set_active_memcg(link->tenant.memcg);
	err = xrma_link_create_qp(link);
	if (!err)
		err = xrma_cm_modify_qp(link, IB_QPS_INIT);
	set_active_memcg(old);
	return err;
}

static void xrma_cm_params(struct xrma_link *link, struct rdma_conn_param *params,
			   struct xrma_wire_hello *hello)
{
	u8 reads = xrma_qp_max_reads(&link->qp);

	xrma_hello_fill(link, hello);
	*params = (struct rdma_conn_param) {
		.private_data = link->plain ? NULL : hello,
		.private_data_len = link->plain ? 0 : sizeof(*hello),
		.responder_resources = reads,
		.initiator_depth = reads,
		.retry_count = 7,
		.rnr_retry_count = 7,
		.qp_num = link->qp.ib->qp_num,
	};
}

static int xrma_cm_request(struct xrma_link *link)
{
	struct rdma_conn_param params;
	struct xrma_wire_hello hello;
	int err;

	err = xrma_cm_create_qp(link);
	if (!err && link->qp.iwarp)
		err = xrma_cm_make_ready(link);
	if (err)
		return err;
	if (link->qp.roce)
		link->cm.id->route.path_rec->mtu = xrma_cm_local_mtu(link);
	xrma_cm_params(link, &params, &hello);
	xrma_device_count(link->qp.device, cm_connects);
	return xrma_verb(rdma_connect_locked(link->cm.id, &params));
}

/* Accepts the connection that a peer has asked for. The caller holds the id's handler lock. */
int xrma_cm_accept(struct xrma_link *link)
{
	struct rdma_conn_param params;
	struct xrma_wire_accept reply = {};
	int err;

	if (link->qp.roce)
		xrma_cm_answer_mtu(link);
	reply.mtu = link->cm.mtu;
	xrma_cm_params(link, &params, &reply.hello);
	if (!link->plain)
		params.private_data_len = sizeof(reply);
	params.responder_resources = min(params.responder_resources, link->cm.responder_resources);
	params.initiator_depth = min(params.initiator_depth, link->cm.initiator_depth);
	err = xrma_cm_make_ready(link);
	if (err)
		return err;
	err = xrma_verb(rdma_accept(link->cm.id, &params));
	/* The peer's first message may overtake the end of the handshake. */
	if (!err && !link->qp.iwarp)
		xrma_link_set_up(link);
	return err;
}

/* Returns why a connect was rejected. A peer that runs xrma says why; otherwise nobody listens. */
static int xrma_cm_refusal(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	const struct xrma_wire_refusal *refusal;
	u8 len;

	refusal = rdma_consumer_reject_data(id, event, &len);
	if (!refusal || len < sizeof(*refusal) || refusal->magic != cpu_to_le32(XRMA_WIRE_MAGIC) ||
	    !refusal->status)
		return -ECONNREFUSED;
	return xrma_status_from_wire(refusal->status);
}

static int xrma_cm_rejected(struct xrma_link *link, struct rdma_cm_event *event)
{
	struct rdma_cm_id *id = link->cm.id;

	if (link->up)
		return -ECONNRESET;
	/* A plain endpoint keeps its first link, so any rejection of that is a refusal. */
	if (!link->active || link->plain || !rdma_cap_ib_cm(id->device, id->port_num) ||
	    event->status != IB_CM_REJ_STALE_CONN)
		return xrma_cm_refusal(id, event);
	/* The link's next check fails it, which leaves a pause before the connect's next try. */
	WRITE_ONCE(link->cm.stale, true);
	return 0;
}

static void xrma_cm_refuse(struct rdma_cm_id *id, int err)
{
	struct xrma_wire_refusal refusal = {
		.magic = cpu_to_le32(XRMA_WIRE_MAGIC),
		.status = xrma_status_to_wire(err == -ENODEV ? -ECONNREFUSED : err),
	};

	rdma_reject(id, &refusal, sizeof(refusal), IB_CM_REJ_CONSUMER_DEFINED);
}

/* On InfiniBand and RoCE, the listener has accepted. */
static int xrma_cm_response(struct xrma_link *link, const struct rdma_conn_param *params)
{
	int err;

	err = xrma_hello_receive(link, params->private_data, params->private_data_len);
	if (err)
		return err;
	err = xrma_cm_receive_mtu(link, params);
	if (err)
		return err;
	err = xrma_cm_make_ready(link);
	if (err)
		return err;
	err = xrma_verb(rdma_accept(link->cm.id, NULL));
	if (err)
		return err;
	xrma_link_set_up(link);
	return 0;
}

/* Only on iWARP does a link wait for this event before it is up. */
static int xrma_cm_established(struct xrma_link *link, const struct rdma_conn_param *params)
{
	int err = 0;

	if (link->up)
		return 0;
	if (link->active)
		err = xrma_hello_receive(link, params->private_data, params->private_data_len);
	if (!err)
		xrma_link_set_up(link);
	return err;
}

static int xrma_cm_handle_event(struct xrma_link *link, struct rdma_cm_event *event)
{
	struct rdma_cm_id *id = link->cm.id;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return xrma_verb(rdma_resolve_route(id, link->options.connect_timeout_ms));
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return xrma_cm_request(link);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		return xrma_cm_response(link, &event->param.conn);
	case RDMA_CM_EVENT_ESTABLISHED:
		return xrma_cm_established(link, &event->param.conn);
	case RDMA_CM_EVENT_ADDR_ERROR:
		if (event->status == -ENODEV || event->status == -ETIMEDOUT)
			return event->status;
		return -EHOSTUNREACH;
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		return -EHOSTUNREACH;
	case RDMA_CM_EVENT_REJECTED:
		return xrma_cm_rejected(link, event);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return -ECONNRESET;
	default:
		return 0;
	}
}

static int xrma_cm_link_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct xrma_link *link = id->context;
	int err;

	down_read(&link->qp.lock);
	err = xrma_link_error(link);
	if (!err)
		err = xrma_cm_handle_event(link, event);
	up_read(&link->qp.lock);
	if (err)
		xrma_link_fail(link, err, rdma_event_msg(event->event));
	return 0;
}

static int xrma_cm_resolve_addr(struct xrma_link *link)
{
	const struct xrma_options *options = &link->options;
	struct sockaddr *source = NULL;
	struct rdma_cm_id *id;
	int err;

	if (list_empty_careful(&xrma_devices))
		return -ENODEV;
	if (options->device[0] || options->port) {
		err = xrma_route_source(link->tenant.net, options, &link->peer, &link->local);
		if (err)
			return err;
		source = xrma_sockaddr(&link->local);
	}
	id = xrma_verb_ptr(rdma_create_id(link->tenant.net, xrma_cm_link_event, link, RDMA_PS_TCP,
					  IB_QPT_RC));
	if (IS_ERR(id))
		return PTR_ERR(id);
	if (options->flags & XRMA_OPT_TRAFFIC_CLASS)
		rdma_set_service_type(id, options->traffic_class);

	down_read(&link->qp.lock);
	err = xrma_link_error(link);
	if (!err) {
		link->cm.id = id;
		/*
		 * The RDMA core misses a neighbour's answer that comes before it has queued the
		 * request, and looks again only at the timeout. That must leave time to connect.
		 */
		err = xrma_verb(rdma_resolve_addr(id, source, xrma_sockaddr(&link->peer),
						  DIV_ROUND_UP(options->connect_timeout_ms, 2)));
	}
	up_read(&link->qp.lock);
	if (!link->cm.id)
		rdma_destroy_id(id);
	return err;
}

/* Starts to connect @link to its peer's address. If that fails, so does the link. */
int xrma_cm_connect(struct xrma_link *link)
{
	int err = xrma_cm_resolve_addr(link);

	if (err)
		xrma_link_fail(link, err, "the peer's address could not be resolved");
	return err;
}

/* This is part of the link's teardown, and waits for the id's handler. */
void xrma_cm_disconnect(struct xrma_link *link)
{
	if (!link->cm.id)
		return;
	if (link->up)
		rdma_disconnect(link->cm.id);
	rdma_destroy_id(link->cm.id);
}

static int xrma_cm_incoming(struct xrma_link *link, struct xrma_listener *listener,
			    const struct rdma_conn_param *params)
{
	struct rdma_addr *addr = &link->cm.id->route.addr;
	int err;

	memcpy(&link->peer, &addr->dst_addr, sizeof(struct sockaddr_in6));
	memcpy(&link->local, &addr->src_addr, sizeof(struct sockaddr_in6));
	link->cm.responder_resources = params->responder_resources;
	link->cm.initiator_depth = params->initiator_depth;
	if (xrma_sockaddr_clean(&link->peer) || xrma_sockaddr_clean(&link->local))
		return -EAFNOSUPPORT;
	/* A request carries no scope, but it has come in on an interface. */
	xrma_sockaddr_set_scope(&link->peer, addr->dev_addr.bound_dev_if);
	xrma_sockaddr_set_scope(&link->local, addr->dev_addr.bound_dev_if);
	err = xrma_hello_receive(link, params->private_data, params->private_data_len);
	if (err)
		return err;
	err = xrma_cm_create_qp(link);
	if (err)
		return err;
	if (link->plain)
		return xrma_plain_incoming(link, listener);
	return xrma_cm_accept(link);
}

/* Makes a link for a peer's request. An error has the CM destroy the new @id. */
static int xrma_cm_connect_request(struct xrma_listener *listener, struct rdma_cm_id *id,
				   const struct rdma_conn_param *params)
{
	struct xrma_link *link = ERR_PTR(-ECONNREFUSED);
	int err;

	if (xrma_setting(rdma))
		link = xrma_link_create(&listener->tenant, &listener->options, NULL);
	if (IS_ERR(link)) {
		xrma_cm_refuse(id, PTR_ERR(link));
		return PTR_ERR(link);
	}

	down_read(&link->qp.lock);
	err = xrma_link_error(link);
	if (!err) {
		/* The id is the link's from here, and its teardown waits for this handler. */
		link->cm.id = id;
		id->context = link;
		id->event_handler = xrma_cm_link_event;
		err = xrma_cm_incoming(link, listener, params);
	}
	up_read(&link->qp.lock);
	if (err) {
		xrma_cm_refuse(id, err);
		xrma_link_fail(link, err, "the peer could not be accepted");
	}
	if (link->cm.id)
		err = 0;
	xrma_link_put(link);
	return err;
}

static bool xrma_cm_serves(struct xrma_listener *listener, const void *cm)
{
	return READ_ONCE(listener->priv) == cm;
}

/* The new link takes its tenant and its options from the listener whose turn it is. */
static int xrma_cm_route_request(struct xrma_cm_listener *cm, struct rdma_cm_id *id,
				 const struct rdma_conn_param *params)
{
	struct xrma_listener *listener;
	int err = -ECONNREFUSED;

	listener = xrma_listener_choose(cm->net, &cm->addr, xrma_cm_serves, cm);
	if (listener && xrma_cm_serves(listener, cm))
		err = xrma_cm_connect_request(listener, id, params);
	else
		xrma_cm_refuse(id, err);
	if (listener)
		xrma_listener_put(listener);
	return err;
}

static int xrma_cm_listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct xrma_cm_listener *cm = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return xrma_cm_route_request(cm, id, &event->param.conn);
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		WRITE_ONCE(cm->device_removed, true);
		queue_work(xrma_wq, &cm->remove_work);
	}
	return 0;
}

static void xrma_cm_destroy_listen_id(struct work_struct *work)
{
	struct xrma_cm_listener *cm = container_of(work, struct xrma_cm_listener, remove_work);
	struct rdma_cm_id *id = xchg(&cm->id, NULL);

	if (id)
		rdma_destroy_id(id);
}

static struct rdma_cm_id *xrma_cm_listen_on(struct xrma_cm_listener *cm,
					    const struct xrma_sockaddr *addr)
{
	struct rdma_cm_id *id;
	int err;

	id = xrma_verb_ptr(rdma_create_id(cm->net, xrma_cm_listener_event, cm, RDMA_PS_TCP,
					  IB_QPT_RC));
	if (IS_ERR(id))
		return id;
	if (cm->traffic_class >= 0)
		rdma_set_service_type(id, cm->traffic_class);
	err = rdma_set_afonly(id, 1);
	if (err)
		goto destroy;
	err = xrma_verb(rdma_bind_addr(id, xrma_sockaddr(addr)));
	if (err)
		goto destroy;
	err = xrma_verb(rdma_listen(id, XRMA_CM_BACKLOG));
	if (err)
		goto destroy;
	return id;

destroy:
	rdma_destroy_id(id);
	return ERR_PTR(err == -EADDRNOTAVAIL ? -ENODEV : err);
}

static int xrma_cm_create_listen_ids(struct xrma_cm_listener *cm, struct xrma_sockaddr *addr)
{
	struct xrma_sockaddr any4 = { .family = AF_INET };
	struct rdma_cm_id *id, *id4 = NULL;

	id = xrma_cm_listen_on(cm, addr);
	if (IS_ERR(id))
		return PTR_ERR(id);
	any4.port = ((struct sockaddr_in *)&id->route.addr.src_addr)->sin_port;
	/* On iWARP, the CM cannot take an IPv4 peer on an IPv6 id. */
	if (addr->family == AF_INET6 && xrma_sockaddr_is_any(addr))
		id4 = xrma_cm_listen_on(cm, &any4);
	if (IS_ERR(id4)) {
		rdma_destroy_id(id);
		return PTR_ERR(id4);
	}
	addr->port = any4.port;
	cm->addr = *addr;
	cm->id4 = id4;
	xchg(&cm->id, id);
	/* The device may have gone before the worker could see the id. */
	if (READ_ONCE(cm->device_removed))
		queue_work(xrma_wq, &cm->remove_work);
	return 0;
}

static void xrma_cm_listener_free(struct xrma_cm_listener *cm)
{
	xrma_cm_destroy_listen_id(&cm->remove_work);
	flush_work(&cm->remove_work);
	if (cm->id4)
		rdma_destroy_id(cm->id4);
	kfree_rcu(cm, rcu);
}

/* This runs in the caller's context, since binding to a low port checks its capabilities. */
int xrma_cm_listen(struct xrma_listener *listener)
{
	struct xrma_cm_listener *cm = kzalloc(sizeof(*cm), GFP_KERNEL_ACCOUNT);
	int err;

	if (!cm)
		return -ENOMEM;
	refcount_set(&cm->refs, 1);
	cm->net = listener->tenant.net;
	cm->traffic_class = -1;
	if (listener->options.flags & XRMA_OPT_TRAFFIC_CLASS)
		cm->traffic_class = listener->options.traffic_class;
	INIT_WORK(&cm->remove_work, xrma_cm_destroy_listen_id);
	err = xrma_cm_create_listen_ids(cm, &listener->addr);
	if (err)
		xrma_cm_listener_free(cm);
	else
		WRITE_ONCE(listener->priv, cm);
	return err;
}

/* @other is listening, and cannot stop meanwhile. */
void xrma_cm_share_port(struct xrma_listener *listener, struct xrma_listener *other)
{
	struct xrma_cm_listener *cm = other->priv;

	refcount_inc(&cm->refs);
	WRITE_ONCE(listener->priv, cm);
}

void xrma_cm_unlisten(struct xrma_listener *listener)
{
	struct xrma_cm_listener *cm = xchg(&listener->priv, NULL);

	if (refcount_dec_and_test(&cm->refs))
		xrma_cm_listener_free(cm);
}

/* The listener may be closing meanwhile. */
bool xrma_cm_is_listening(struct xrma_listener *listener)
{
	struct xrma_cm_listener *cm;
	bool listening;

	rcu_read_lock();
	cm = READ_ONCE(listener->priv);
	listening = cm && READ_ONCE(cm->id);
	rcu_read_unlock();
	return listening;
}
