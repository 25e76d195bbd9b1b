// SPDX-License-Identifier: GPL-2.0
/*
 * Connecting links through the RDMA CM. The queue pair is not the CM's, so that
 * the options are applied to it as they are out of band.
 */
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <rdma/ib_cm.h>

#include "../address.h"
#include "../listener.h"
#include "link.h"

#define XRMA_CM_BACKLOG 1024

static int xrma_cm_move(struct xrma_link *link, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask;

	return xrma_verb(rdma_init_qp_attr(link->cm_id, &attr, &mask)) ?:
	       xrma_qp_move(link, &attr, mask);
}

/* On iWARP, the connection itself takes the queue pair to RTS. */
static int xrma_cm_ready(struct xrma_link *link)
{
	return xrma_cm_move(link, IB_QPS_RTR) ?: link->iwarp ? 0 : xrma_cm_move(link, IB_QPS_RTS);
}

static int xrma_cm_make_qp(struct xrma_link *link)
{
	struct rdma_cm_id *id = link->cm_id;
	struct mem_cgroup *old;
	int err;

	down_read(&xrma_devices_lock);
	err = xrma_link_bind(link, id->device, id->port_num);
	up_read(&xrma_devices_lock);
	if (err)
		return err;
	old = set_active_memcg(link->realm.memcg);
	err = xrma_qp_create(link) ?: xrma_cm_move(link, IB_QPS_INIT);
	set_active_memcg(old);
	return err;
}

static void xrma_cm_params(struct xrma_link *link, struct rdma_conn_param *params,
			   struct xrma_wire_hello *hello)
{
	u8 reads = xrma_qp_max_reads(link->device->ib);

	xrma_link_hello(link, hello);
	*params = (struct rdma_conn_param) {
		.private_data = link->plain ? NULL : hello,
		.private_data_len = link->plain ? 0 : sizeof(*hello),
		.responder_resources = reads,
		.initiator_depth = reads,
		.retry_count = 7,
		.rnr_retry_count = 7,
		.qp_num = link->qp->qp_num,
	};
}

static int xrma_cm_request(struct xrma_link *link)
{
	struct rdma_conn_param params;
	struct xrma_wire_hello hello;
	int err;

	err = xrma_cm_make_qp(link) ?: link->iwarp ? xrma_cm_ready(link) : 0;
	if (err)
		return err;
	xrma_cm_params(link, &params, &hello);
	xrma_device_count(link->device, cm_connects);
	return xrma_verb(rdma_connect_locked(link->cm_id, &params));
}

/* The caller holds the id's handler lock. */
int xrma_cm_accept(struct xrma_link *link)
{
	struct rdma_conn_param params;
	struct xrma_wire_hello hello;
	int err;

	xrma_cm_params(link, &params, &hello);
	params.responder_resources =
		min(params.responder_resources, link->asked.responder_resources);
	params.initiator_depth = min(params.initiator_depth, link->asked.initiator_depth);
	err = xrma_cm_ready(link) ?: xrma_verb(rdma_accept(link->cm_id, &params));
	/* The peer's first message may overtake the end of the handshake. */
	if (!err && !link->iwarp)
		xrma_link_up(link);
	return err;
}

/* A peer of ours says why. Otherwise nobody listens there. */
static int xrma_cm_refusal(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	const struct xrma_wire_refusal *refusal;
	u8 len;

	refusal = rdma_consumer_reject_data(id, event, &len);
	if (refusal && len >= sizeof(*refusal) && refusal->magic == cpu_to_le32(XRMA_WIRE_MAGIC))
		return xrma_status_from_wire(refusal->status) ?: -ECONNREFUSED;
	return -ECONNREFUSED;
}

static void xrma_cm_refuse(struct rdma_cm_id *id, int err)
{
	struct xrma_wire_refusal refusal = {
		.magic = cpu_to_le32(XRMA_WIRE_MAGIC),
		.status = xrma_status_to_wire(err == -ENODEV ? -ECONNREFUSED : err),
	};

	rdma_reject(id, &refusal, sizeof(refusal), IB_CM_REJ_CONSUMER_DEFINED);
}

static int xrma_cm_step(struct xrma_link *link, struct rdma_cm_event *event)
{
	struct rdma_conn_param *params = &event->param.conn;
	struct rdma_cm_id *id = link->cm_id;
	int err = 0;

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		return xrma_verb(rdma_resolve_route(id, link->options.connect_timeout_ms));
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return xrma_cm_request(link);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		err = xrma_link_greet(link, params->private_data, params->private_data_len) ?:
		      xrma_cm_ready(link) ?: xrma_verb(rdma_accept(id, NULL));
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (link->up)
			return 0;
		if (link->active)
			err = xrma_link_greet(link, params->private_data, params->private_data_len);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
		return event->status == -ENODEV ? -ENODEV : -EHOSTUNREACH;
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		return -EHOSTUNREACH;
	case RDMA_CM_EVENT_REJECTED:
		return link->up ? -ECONNRESET : xrma_cm_refusal(id, event);
	case RDMA_CM_EVENT_CONNECT_ERROR:
		return -ECONNRESET;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_ADDR_CHANGE:
		return -ECONNRESET;
	default:
		return 0;
	}
	if (!err)
		xrma_link_up(link);
	return err;
}

static int xrma_cm_link_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct xrma_link *link = id->context;
	int err;

	down_read(&link->verbs_lock);
	err = READ_ONCE(link->error) ?: xrma_cm_step(link, event);
	up_read(&link->verbs_lock);
	if (err)
		xrma_link_fail(link, err);
	return 0;
}

int xrma_cm_connect(struct xrma_link *link)
{
	const struct xrma_options *options = &link->options;
	bool bound = options->device[0] || options->port;
	struct rdma_cm_id *id;
	int err = 0;

	if (list_empty_careful(&xrma_devices))
		return -ENODEV;
	if (bound)
		err = xrma_route_source(link->realm.net, options, &link->peer, &link->local);
	if (err)
		return err;
	id = xrma_verb_ptr(rdma_create_id(link->realm.net, xrma_cm_link_event, link, RDMA_PS_TCP,
					  IB_QPT_RC));
	if (IS_ERR(id))
		return PTR_ERR(id);
	rdma_set_service_type(id, options->traffic_class);

	down_read(&link->verbs_lock);
	err = READ_ONCE(link->error);
	if (!err) {
		link->cm_id = id;
		err = xrma_verb(rdma_resolve_addr(id, bound ? xrma_sockaddr(&link->local) : NULL,
						  xrma_sockaddr(&link->peer),
						  options->connect_timeout_ms));
	}
	up_read(&link->verbs_lock);
	if (!link->cm_id)
		rdma_destroy_id(id);
	return err;
}

static int xrma_cm_incoming(struct xrma_link *link, struct xrma_listener *listener,
			    const struct rdma_conn_param *params)
{
	struct rdma_addr *addr = &link->cm_id->route.addr;
	int err;

	memcpy(&link->peer, &addr->dst_addr, sizeof(struct sockaddr_in6));
	memcpy(&link->local, &addr->src_addr, sizeof(struct sockaddr_in6));
	link->asked.responder_resources = params->responder_resources;
	link->asked.initiator_depth = params->initiator_depth;
	err = xrma_sockaddr_clean(&link->peer) ?: xrma_sockaddr_clean(&link->local) ?:
	      xrma_link_greet(link, params->private_data, params->private_data_len) ?:
	      xrma_cm_make_qp(link);
	if (err)
		return err;
	return link->plain ? xrma_plain_incoming(link, listener) : xrma_cm_accept(link);
}

static int xrma_cm_listener_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct xrma_listener *listener = id->context;
	struct xrma_link *link;
	int err;

	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL) {
		WRITE_ONCE(listener->device_gone, true);
		queue_work(xrma_wq, &listener->cm_work);
	}
	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;

	link = xrma_setting(rdma) ? xrma_link_create(&listener->realm, &listener->options, NULL) :
				    ERR_PTR(-ECONNREFUSED);
	if (IS_ERR(link)) {
		xrma_cm_refuse(id, PTR_ERR(link));
		return PTR_ERR(link);
	}

	down_read(&link->verbs_lock);
	err = READ_ONCE(link->error);
	if (!err) {
		/* The id is the link's from here, and its teardown waits for this handler. */
		link->cm_id = id;
		id->context = link;
		id->event_handler = xrma_cm_link_event;
		err = xrma_cm_incoming(link, listener, &event->param.conn);
	}
	up_read(&link->verbs_lock);
	if (err) {
		xrma_cm_refuse(id, err);
		xrma_link_fail(link, err);
	}
	if (link->cm_id)
		err = 0;
	xrma_link_put(link);
	return err;
}

static void xrma_cm_drop_id(struct work_struct *work)
{
	struct xrma_listener *listener = container_of(work, struct xrma_listener, cm_work);
	struct rdma_cm_id *id = xchg(&listener->cm_id, NULL);

	if (id)
		rdma_destroy_id(id);
}

void xrma_cm_listener_init(struct xrma_listener *listener)
{
	INIT_WORK(&listener->cm_work, xrma_cm_drop_id);
}

static struct rdma_cm_id *xrma_cm_listen_on(struct xrma_listener *listener,
					    const struct xrma_sockaddr *addr)
{
	struct rdma_cm_id *id;
	int err;

	id = xrma_verb_ptr(rdma_create_id(listener->realm.net, xrma_cm_listener_event, listener,
					  RDMA_PS_TCP, IB_QPT_RC));
	if (IS_ERR(id))
		return id;
	rdma_set_service_type(id, listener->options.traffic_class);
	err = rdma_set_afonly(id, 1) ?: xrma_verb(rdma_bind_addr(id, xrma_sockaddr(addr))) ?:
	      xrma_verb(rdma_listen(id, XRMA_CM_BACKLOG));
	if (!err)
		return id;
	rdma_destroy_id(id);
	return ERR_PTR(err == -EADDRNOTAVAIL ? -ENODEV : err);
}

/* In the caller's context, since binding to a low port checks its capabilities */
int xrma_cm_listen(struct xrma_listener *listener)
{
	struct xrma_sockaddr any4 = { .family = AF_INET };
	struct rdma_cm_id *id, *id4 = NULL;

	id = xrma_cm_listen_on(listener, &listener->addr);
	if (IS_ERR(id))
		return PTR_ERR(id);
	any4.port = ((struct sockaddr_in *)&id->route.addr.src_addr)->sin_port;
	/* On iWARP, the CM cannot take an IPv4 peer on an IPv6 id. */
	if (listener->addr.family == AF_INET6 && xrma_sockaddr_is_any(&listener->addr))
		id4 = xrma_cm_listen_on(listener, &any4);
	if (IS_ERR(id4)) {
		rdma_destroy_id(id);
		return PTR_ERR(id4);
	}
	listener->addr.port = any4.port;
	listener->cm_id4 = id4;
	xchg(&listener->cm_id, id);
	/* The device may have gone before the worker could see the id. */
	if (READ_ONCE(listener->device_gone))
		queue_work(xrma_wq, &listener->cm_work);
	return 0;
}

void xrma_cm_unlisten(struct xrma_listener *listener)
{
	xrma_cm_drop_id(&listener->cm_work);
	flush_work(&listener->cm_work);
	if (listener->cm_id4)
		rdma_destroy_id(listener->cm_id4);
	listener->cm_id4 = NULL;
}
