// SPDX-License-Identifier: GPL-2.0
/* Connecting a private link by addresses that the application carries, with no CM. */
#include <linux/random.h>
#include <rdma/ib_cache.h>

#include "../address.h"
#include "link.h"

struct xrma_oob_address {
	struct xrma_qp_address qp;
	struct xrma_wire_hello hello;
	struct xrma_wire_intro intro;
	u8 reserved[140];
	__le32 end;
};

static_assert(sizeof(struct xrma_oob_address) == sizeof(struct xrma_address));

static int xrma_oob_make_qp(struct xrma_link *link, struct xrma_oob_address *address)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = link->port };
	struct ib_device *ib = link->device->ib;
	struct ib_port_attr port;
	int err;

	if (link->iwarp)
		return -EOPNOTSUPP;
	err = xrma_verb(ib_query_port(ib, link->port, &port)) ?: xrma_qp_create(link) ?:
	      xrma_qp_move(link, &attr,
			   IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	if (err)
		return err;

	link->psn = get_random_u32() & 0xffffff;
	link->mtu = port.active_mtu;
	*address = (struct xrma_oob_address) {
		.qp = {
			.magic = cpu_to_le32(XRMA_QP_ADDRESS_MAGIC),
			.version = 1,
			.mtu = link->mtu,
			.max_reads = xrma_qp_max_reads(ib),
			.plain = link->plain,
			.qpn = cpu_to_le32(link->qp->qp_num),
			.psn = cpu_to_le32(link->psn),
			.lid = cpu_to_le32(port.lid),
		},
		.end = cpu_to_le32(XRMA_QP_ADDRESS_MAGIC),
	};
	memcpy(address->qp.gid, &link->gid->gid, sizeof(address->qp.gid));
	xrma_link_hello(link, &address->hello);
	return 0;
}

static int xrma_oob_place(struct xrma_link *link, struct xrma_oob_address *address)
{
	struct xrma_route route;
	int err;

	err = xrma_route_find(link->realm.net, &link->options, &link->peer, &route);
	if (err)
		return err;
	link->gid = route.gid;
	err = xrma_link_bind(link, route.device->ib, route.port);
	up_read(&xrma_devices_lock);
	return err ?: xrma_oob_make_qp(link, address);
}

int xrma_oob_prepare(struct xrma_ep *ep, const struct xrma_sockaddr *peer,
		     struct xrma_address *address)
{
	struct xrma_oob_address *ours = (void *)address;
	struct xrma_link *link;
	int err;

	ep->peer_addr = *peer;
	err = !xrma_rdma_permitted() ? -EPERM : peer->family ? xrma_sockaddr_clean(&ep->peer_addr) :
	      0;
	if (err)
		return err;
	ep->options.flags |= XRMA_OPT_PRIVATE;
	link = xrma_link_create(&ep->realm, &ep->options, NULL);
	if (IS_ERR(link))
		return PTR_ERR(link);
	link->peer = ep->peer_addr;
	ep->session.out_of_band = true;
	ep->session.fresh = true;
	err = xrma_session_join(ep, link);

	down_read(&link->verbs_lock);
	err = err ?: READ_ONCE(link->error) ?: xrma_oob_place(link, ours);
	up_read(&link->verbs_lock);
	if (err)
		xrma_link_fail(link, err);
	else
		xrma_session_introduce(ep, &ours->intro);
	xrma_link_put(link);
	return err;
}

static int xrma_oob_connect_qp(struct xrma_link *link, const struct xrma_qp_address *peer)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_RTR,
		.path_mtu = min_t(int, link->mtu, peer->mtu),
		.dest_qp_num = le32_to_cpu(peer->qpn),
		.rq_psn = le32_to_cpu(peer->psn),
		.max_dest_rd_atomic = U8_MAX,
	};
	int err;

	err = xrma_route_path(link->realm.net, link->gid, peer, &attr.ah_attr) ?:
	      xrma_qp_move(link, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
			   IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (err)
		return err;
	attr = (struct ib_qp_attr) {
		.qp_state = IB_QPS_RTS,
		.sq_psn = link->psn,
		.max_rd_atomic = peer->max_reads,
	};
	return xrma_qp_move(link, &attr, IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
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

/* The caller holds the endpoint's work lock. A malformed address changes nothing. */
int xrma_oob_join(struct xrma_ep *ep, const struct xrma_address *address)
{
	const struct xrma_oob_address *peer = (const void *)address;
	struct xrma_link *link = ep->session.link;
	int err;

	if (!ep->session.out_of_band)
		return -EINVAL;
	if (READ_ONCE(ep->error) || link->up)
		return READ_ONCE(ep->error) ?: -EISCONN;
	if (peer->qp.magic == cpu_to_le32(XRMA_QP_ADDRESS_MAGIC) && peer->qp.version != 1)
		return -EPROTONOSUPPORT;
	if (!xrma_oob_is_valid(peer, link->plain) ||
	    xrma_link_greet(link, &peer->hello, sizeof(peer->hello)) ||
	    (!link->plain && xrma_session_meet(ep, &peer->intro)))
		return -EBADMSG;

	xrma_ep_start_timer(ep);
	down_read(&link->verbs_lock);
	err = READ_ONCE(link->error) ?: xrma_oob_connect_qp(link, &peer->qp);
	/* Where both sides have several devices, the nonces say which asks for rails. */
	if (!(peer->intro.flags & cpu_to_le16(XRMA_WIRE_INTRO_STRIPES)) ||
	    memcmp(link->nonce, peer->hello.nonce, sizeof(link->nonce)) < 0)
		xrma_rails_plan(ep);
	if (!err && !link->plain && !ep->session.asked)
		xrma_session_say_ready(ep);
	if (!err)
		xrma_link_up(link);
	up_read(&link->verbs_lock);
	if (err)
		xrma_ep_fail(ep, err);
	return err;
}
