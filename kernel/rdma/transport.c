// SPDX-License-Identifier: GPL-2.0
/* The two transports between hosts: links between xrma modules, and plain links. */
#include "core/listener.h"
#include "rdma/control/handshake.h"
#include "rdma/control/link_op.h"
#include "rdma/control/permit.h"
#include "rdma/control/pin.h"
#include "rdma/control/plain.h"
#include "rdma/control/session.h"
#include "rdma/data/envelope.h"
#include "rdma/data/message.h"
#include "rdma/data/transfer.h"
#include "rdma/hw/inject.h"
#include "rdma/hw/route.h"
#include "rdma/hw/workqueue.h"
#include "rdma/rdma.h"

static u64 xrma_rdma_features(void)
{
	return xrma_rdma_permitted() ? XRMA_FEATURE_RDMA : 0;
}

/* Returns whether the caller may use RDMA, and notes in its @tenant on which devices it may not. */
static bool xrma_rdma_admit(struct xrma_tenant *tenant)
{
	if (!xrma_rdma_permitted())
		return false;
	tenant->barred_devices = xrma_usage_barred_devices();
	return true;
}

static int xrma_rdma_listen(struct xrma_listener *listener)
{
	if (!xrma_rdma_admit(&listener->tenant))
		return -EPERM;
	return xrma_cm_listen(listener);
}

static int xrma_rdma_share_port(struct xrma_listener *listener, struct xrma_listener *other)
{
	if (!xrma_rdma_admit(&listener->tenant))
		return -EPERM;
	/* The other has lost the port if its device has been removed. */
	if (!xrma_cm_is_listening(other))
		return xrma_cm_listen(listener);
	xrma_cm_share_port(listener, other);
	return 0;
}

static int xrma_rdma_list_addresses(struct xrma_listener *listener, struct in6_addr *ips, int max)
{
	if (!xrma_cm_is_listening(listener))
		return 0;
	if (xrma_sockaddr_is_any(&listener->addr))
		return xrma_route_list(listener->tenant.net, &listener->options, ips, max);
	ips[0] = xrma_sockaddr_ip(&listener->addr);
	return 1;
}

static int xrma_rdma_connect(struct xrma_ep *ep, const struct xrma_destination *to)
{
	if (!xrma_rdma_admit(&ep->tenant))
		return -EPERM;
	if (to->nr_ips)
		xrma_route_pick(ep->tenant.net, &ep->options, to->ips, to->nr_ips, to->other_host,
				&ep->peer_addr);
	else
		xrma_route_scope(ep->tenant.net, &ep->options, false, &ep->peer_addr);
	xrma_rails_plan(ep);
	return xrma_handshake_start(ep);
}

static int xrma_rdma_prepare(struct xrma_ep *ep, struct xrma_address *address)
{
	if (!xrma_rdma_admit(&ep->tenant))
		return -EPERM;
	xrma_route_scope(ep->tenant.net, &ep->options, false, &ep->peer_addr);
	return xrma_oob_prepare(ep, address);
}

static void xrma_rdma_describe(struct xrma_ep *ep, struct xrma_ep_info *info)
{
	struct xrma_railset *set = xrma_railset_get(ep);
	struct xrma_link *link = xrma_ep_link(xrma_railset_lead(set, ep));
	u8 page_shift = READ_ONCE(link->imports.page_shift);

	info->link = link->id;
	info->devices = hweight_long(xrma_railset_working(set));
	info->send_depth = link->sendq.depth;
	if (page_shift)
		info->page_size = BIT_ULL(page_shift);
	if (!link->plain) {
		if (link->qp.atomics && !xrma_link_has(link, XRMA_WIRE_FEATURE_CPU_ATOMICS))
			info->flags |= XRMA_EP_DEVICE_ATOMICS;
		else
			info->flags |= XRMA_EP_CPU_ATOMICS;
	}
	xrma_qp_describe(&link->qp, info);
	xrma_railset_put(set);
}

/* A striped operation counts against the rail that it has used last. */
static void xrma_rdma_count_failure(struct xrma_op *op, int err)
{
	struct xrma_link_op *lop = xrma_link_op(op);

	if (!lop->rail)
		lop->rail = xrma_op_rail(op, __ffs(xrma_op_take_rails(op)));
	xrma_failures_add(&xrma_ep_link(lop->rail)->failures, err);
}

static void xrma_plain_count_emulated(struct xrma_ep *ep, size_t len)
{
	/* A message can be packed while its endpoint is still connecting, and has no device. */
	if (xrma_ep_connected(ep))
		xrma_device_count_add(xrma_ep_link(ep)->qp.device, emulated_bytes, len);
	else
		xrma_count_add(emulated_bytes, len);
}

static bool xrma_rdma_poll(struct xrma_ep *ep)
{
	return xrma_poller_poll(&xrma_ep_link(ep)->poller);
}

static void xrma_rdma_start_polling(struct xrma_ep *ep)
{
	xrma_poller_start(&xrma_ep_link(ep)->poller);
}

static bool xrma_rdma_is_busy(struct xrma_ep *ep)
{
	struct xrma_link *link = xrma_ep_link(ep);

	return !link->qp.device->is_software && xrma_sendq_has_data(&link->sendq);
}

static bool xrma_rdma_arm(struct xrma_ep *ep)
{
	return xrma_poller_arm(&xrma_ep_link(ep)->poller);
}

static bool xrma_rdma_has_event(struct xrma_ep *ep)
{
	return xrma_poller_has_event(&xrma_ep_link(ep)->poller);
}

static void xrma_rdma_stop_polling(struct xrma_ep *ep)
{
	xrma_poller_stop(&xrma_ep_link(ep)->poller);
}

/* The two transports have these in common. */
#define XRMA_RDMA_TRANSPORT_OPS					\
	.listen = xrma_rdma_listen,				\
	.share_port = xrma_rdma_share_port,			\
	.unlisten = xrma_cm_unlisten,				\
	.list_addresses = xrma_rdma_list_addresses,		\
	.init = xrma_session_init,				\
	.connect = xrma_rdma_connect,				\
	.prepare = xrma_rdma_prepare,				\
	.join = xrma_oob_join,					\
	.release = xrma_session_release,			\
	.describe = xrma_rdma_describe,				\
	.count_failure = xrma_rdma_count_failure,		\
	.link_id = xrma_railset_link_id,			\
	.transfer = xrma_transfer,				\
	.commit = xrma_transfer_commit,				\
	.poll = xrma_rdma_poll,					\
	.start_polling = xrma_rdma_start_polling,		\
	.is_busy = xrma_rdma_is_busy,				\
	.arm = xrma_rdma_arm,					\
	.has_event = xrma_rdma_has_event,			\
	.stop_polling = xrma_rdma_stop_polling

static const struct xrma_link_transport xrma_link_transport = {
	.core = {
		XRMA_RDMA_TRANSPORT_OPS,
		.kind = XRMA_EP_LINK,
		.key_kind = XRMA_KEY_SECRET,
		.max_eager_in_slot = XRMA_WIRE_MAX_EAGER,
		.features = xrma_rdma_features,
		/* These two cover the plain links as well. */
		.settings_changed = xrma_keepalive_run_all,
		.walk_links = xrma_links_for_each,
		.update = xrma_session_update,
		.lease_source = xrma_envelope_lease_source,
		.send = xrma_link_send,
		.fence = xrma_link_fence,
		.finish_rendezvous = xrma_link_finish_rendezvous,
		.withdraw = xrma_link_withdraw,
	},
	.receive = xrma_link_receive,
};

static const struct xrma_transport xrma_plain_transport = {
	XRMA_RDMA_TRANSPORT_OPS,
	.kind = XRMA_EP_PLAIN,
	.key_kind = XRMA_KEY_VERBS,
	.foreign_peer = true,
	.approve = xrma_plain_approve,
	.update = xrma_plain_update,
	.wait_closed = xrma_plain_wait_closed,
	.send = xrma_plain_send,
	.count_emulated = xrma_plain_count_emulated,
	.pin = xrma_pin,
	.unpin = xrma_unpin,
};

int __init xrma_rdma_init(void)
{
	int err = xrma_workqueues_init();

	if (err)
		return err;
	xrma_inject_init();
	xrma_transport_register(&xrma_link_transport.core);
	xrma_transport_register(&xrma_plain_transport);
	return 0;
}

void xrma_rdma_exit(void)
{
	xrma_inject_exit();
	/* Each link has a user, and so has each endpoint whose worker may yet make a link. */
	while (atomic_long_read(&xrma_objects.users)) {
		xrma_links_fail(NULL);
		schedule_timeout_uninterruptible(1);
	}
	xrma_workqueues_exit();
}
