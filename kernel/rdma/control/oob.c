// SPDX-License-Identifier: GPL-2.0
/* Connecting a private link by addresses that the application carries, with no CM. */
#include <linux/random.h>

#include "rdma/control/handshake.h"
#include "rdma/control/session.h"
#include "rdma/hw/inject.h"
#include "rdma/hw/route.h"

/* A plain peer fills in the first part alone, and pads that with zeroes. */
struct xrma_oob_address {
	struct xrma_qp_address qp;
	struct xrma_wire_hello hello;
	struct xrma_wire_intro intro;
	u8 reserved[140];
	__le32 end;
};

static_assert(sizeof(struct xrma_oob_address) == sizeof(struct xrma_address));

/* Binds the queue pair to a device, and sets *@pkey to the partition of its route, or 0. */
static int xrma_oob_bind(struct xrma_link *link, u16 *pkey)
{
	struct xrma_sockaddr source;
	struct xrma_route route;
	int err;

	err = xrma_route_towards(link->tenant.net, &link->peer, &source);
	if (err)
		return err;

	down_read(&xrma_devices_lock);
	err = xrma_route_find(link->tenant.net, &link->options, &source, &route);
	if (err)
		goto unlock;
	err = xrma_qp_bind(&link->qp, &link->tenant, route.device->ib, route.port);
	if (err)
		rdma_put_gid_attr(route.gid);
	else
		link->oob.gid = route.gid;
	*pkey = route.pkey;
unlock:
	up_read(&xrma_devices_lock);
	return err;
}

static void xrma_oob_fill_address(struct xrma_link *link, u32 lid, struct xrma_oob_address *address)
{
	*address = (struct xrma_oob_address) {
		.qp = {
			.magic = cpu_to_le32(XRMA_QP_ADDRESS_MAGIC),
			.version = 1,
			.mtu = link->oob.mtu,
			.max_reads = xrma_qp_max_reads(&link->qp),
			.plain = link->plain,
			.qpn = cpu_to_le32(link->qp.ib->qp_num),
			.psn = cpu_to_le32(link->oob.psn),
			.lid = cpu_to_le32(lid),
		},
		.end = cpu_to_le32(XRMA_QP_ADDRESS_MAGIC),
	};
	memcpy(address->qp.gid, &link->oob.gid->gid, sizeof(address->qp.gid));
	xrma_hello_fill(link, &address->hello);
}

/* Makes the queue pair, takes it to the INIT state, and describes it in @address. */
static int xrma_oob_create_qp(struct xrma_link *link, struct xrma_oob_address *address)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT };
	struct ib_port_attr port;
	u16 pkey;
	int err;

	err = xrma_link_error(link);
	if (err)
		return err;
	err = xrma_oob_bind(link, &pkey);
	if (err)
		return err;
	if (link->qp.iwarp)
		return -EOPNOTSUPP;
	if (pkey && ib_find_pkey(link->qp.device->ib, link->qp.port, pkey, &attr.pkey_index))
		return -ENOKEY;
	err = xrma_verb(ib_query_port(link->qp.device->ib, link->qp.port, &port));
	if (err)
		return err;
	err = xrma_link_create_qp(link);
	if (err)
		return err;
	attr.port_num = link->qp.port;
	err = xrma_link_modify_qp(link, &attr,
				  IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	if (err)
		return err;

	link->oob.psn = get_random_u32() & 0xffffff;
	link->oob.mtu = port.active_mtu;
	if (link->qp.roce) {
		xrma_path_init(&link->oob.path, link->oob.gid);
		link->oob.mtu = xrma_route_mtu(link->tenant.net, xrma_route_ifindex(link->oob.gid),
					       &link->peer, port.active_mtu);
	}
	xrma_oob_fill_address(link, port.lid, address);
	return 0;
}

/* Gives @ep a link of its own towards its peer_addr, which may be unset, and makes its address. */
int xrma_oob_prepare(struct xrma_ep *ep, struct xrma_address *address)
{
	struct xrma_session *session = xrma_session(ep);
	struct xrma_oob_address *ours = (void *)address;
	struct xrma_link *link;
	int err;

	link = xrma_link_create(&ep->tenant, &ep->options, NULL);
	if (IS_ERR(link))
		return PTR_ERR(link);
	link->peer = ep->peer_addr;
	session->out_of_band = true;
	session->dedicated_link = true;
	err = xrma_session_attach(ep, link);
	if (!err) {
		down_read(&link->qp.lock);
		err = xrma_oob_create_qp(link, ours);
		up_read(&link->qp.lock);
	}
	if (err)
		xrma_link_fail(link, err, "its queue pair could not be made");
	else
		xrma_handshake_fill_intro(ep, &ours->intro);
	xrma_link_put(link);
	return err;
}

static int xrma_oob_connect_qp(struct xrma_link *link, const struct xrma_qp_address *peer)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTR,
		.path_mtu = min_t(int, link->oob.mtu, peer->mtu),
		.dest_qp_num = le32_to_cpu(peer->qpn),
		.rq_psn = le32_to_cpu(peer->psn),
		.max_dest_rd_atomic = U8_MAX,
	};
	int err;

	err = xrma_link_error(link);
	if (err)
		return err;
	xrma_path_fill_ah(&link->oob.path, link->oob.gid, peer, &attr.ah_attr);
	err = xrma_link_modify_qp(link, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				  IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC |
				  IB_QP_MIN_RNR_TIMER);
	if (err)
		return err;
	attr = (struct ib_qp_attr) {
		.qp_state = IB_QPS_RTS,
		.sq_psn = link->oob.psn,
		.max_rd_atomic = peer->max_reads,
	};
	return xrma_link_modify_qp(link, &attr, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
				   IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC);
}

static bool xrma_oob_is_valid(const struct xrma_oob_address *address, bool plain)
{
	const struct xrma_qp_address *qp = &address->qp;

	return qp->magic == cpu_to_le32(XRMA_QP_ADDRESS_MAGIC) &&
	       qp->plain == plain && (plain || address->end == qp->magic) &&
	       qp->mtu >= IB_MTU_256 && qp->mtu <= IB_MTU_4096 && le32_to_cpu(qp->qpn) > 1 &&
	       !(le32_to_cpu(qp->qpn | qp->psn) >> 24) && (plain || qp->max_reads) &&
	       memchr_inv(qp->gid, 0, sizeof(qp->gid)) && qp->gid[0] != 0xff;
}

/* Takes in the peer's address. One that is malformed leaves the endpoint free to try another. */
static int xrma_oob_read_address(struct xrma_ep *ep, const struct xrma_oob_address *peer)
{
	struct xrma_link *link = xrma_ep_link(ep);

	if (peer->qp.magic == cpu_to_le32(XRMA_QP_ADDRESS_MAGIC) && peer->qp.version != 1)
		return -EPROTONOSUPPORT;
	if (!xrma_oob_is_valid(peer, link->plain))
		return -EBADMSG;
	if (link->plain)
		return 0;
	if (xrma_hello_receive(link, &peer->hello, sizeof(peer->hello)) ||
	    xrma_handshake_receive_intro(ep, link, &peer->intro))
		return -EBADMSG;
	return 0;
}

/* Where both sides have several devices, the one with the lower nonce asks for the rails. */
static bool xrma_oob_requests_rails(const struct xrma_link *link,
				    const struct xrma_oob_address *peer)
{
	return !(peer->intro.flags & cpu_to_le16(XRMA_WIRE_INTRO_STRIPES)) ||
	       memcmp(link->hello.nonce, peer->hello.nonce, sizeof(link->hello.nonce)) < 0;
}

int xrma_oob_join(struct xrma_ep *ep, const struct xrma_address *address)
{
	const struct xrma_oob_address *peer = (const void *)address;
	struct xrma_session *session = xrma_session(ep);
	struct xrma_link *link = session->link;
	int err = READ_ONCE(ep->error);

	lockdep_assert_held(&ep->work_lock);
	if (!session->out_of_band)
		return -EINVAL;
	if (err)
		return err;
	if (link->up)
		return -EISCONN;
	err = xrma_oob_read_address(ep, peer);
	if (err)
		return err;

	xrma_ep_start_timer(ep);
	/* This takes a lock of the CM's, and those come before the queue pair's. */
	if (link->qp.roce)
		err = xrma_path_resolve(&link->oob.path, link->tenant.net, &link->options,
					&peer->qp);
	down_read(&link->qp.lock);
	if (!err)
		err = xrma_oob_connect_qp(link, &peer->qp);
	if (!err) {
		if (xrma_oob_requests_rails(link, peer))
			xrma_rails_plan(ep);
		if (!link->plain && !session->announced)
			xrma_handshake_send_ready(ep);
		xrma_link_set_up(link);
	}
	up_read(&link->qp.lock);
	if (err)
		xrma_ep_fail(ep, err);
	return err;
}
