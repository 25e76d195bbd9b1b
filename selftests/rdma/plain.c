// SPDX-License-Identifier: GPL-2.0
/* Plain endpoints, against programs that know nothing of xrma. */
#include "verbs.h"

#define PLAIN XRMA_OPT_PLAIN

SUITE(plain, (void)0)

/* What rping's client sends to name a buffer */
struct advert {
	__be64 addr;
	__be32 rkey;
	__be32 size;
};

static void advertise(const struct xrma_pinned *pinned, size_t size)
{
	struct advert advert = { htobe64(pinned->addr), htobe32(pinned->rkey), htobe32(size) };

	must(!xrma_send(ep, &advert, sizeof(advert)));
	must(xrma_recv(ep, &advert, sizeof(advert), -1) == sizeof(advert));
}

static long run_rping(void)
{
	return shell("exec rping -s -V -S 1000 -a %s -p 7174 2>/dev/null", address());
}

TEST_F(plain, pings_the_stock_rping_server)
{
	char *source = map_small(PAGE), *sink = map_small(PAGE);
	struct xrma_pinned from, to;

	BEGIN(self->peer, run_rping);
	ASSERT_EQ(0,
		  shell("until rdma resource show cm_id | grep -q 'LISTEN.*:7174'; do sleep .1; done"));
	ep = xrma_connect(ctx, address(), "7174", XRMA_OPTIONS(.flags = PLAIN));
	ASSERT_NE(NULL, ep) TH_LOG("%s", xrma_error());
	ASSERT_OK(xrma_pin(ep, source + 3, 1000, XRMA_READ, &from));
	ASSERT_OK(xrma_pin(ep, sink + 5, 1000, XRMA_WRITE, &to));
	for (int ping = 0; ping < 10; ping++) {
		memset(source + 3, 'a' + ping, 999);
		advertise(&from, 1000);
		advertise(&to, 1000);
		EXPECT_EQ(0, memcmp(source + 3, sink + 5, 1000));
	}
	ASSERT_OK(xrma_unpin(ep, &to));
	EXPECT_FAILS(EBADF, xrma_unpin(ep, &to));
	EXPECT_FAILS(EOPNOTSUPP, xrma_notify(ep, 1));
	EXPECT_FAILS(EMSGSIZE, xrma_pin(ep, map_small(8 * MIB), 8 * MIB, RW, &to));
	ASSERT_OK(xrma_disconnect(ep));
	EXPECT_EQ(0, actor_result(self->peer));
}

static struct verbs *peer;

static long peer_connect(void)
{
	peer = verbs_connect(NULL, 0);
	return !!peer;
}

/* Offers its buffer, and then sends more messages than there are receive buffers. */
static long peer_talk(void)
{
	struct advert advert = { (uintptr_t)peer->tx + 1024, peer->mr->rkey, 60000 };
	struct xrma_pinned pinned;

	fill(peer->tx + 1024, 60000, 1);
	memcpy(peer->tx, &advert, sizeof(advert));
	must(verbs_do(peer, IBV_WR_SEND, sizeof(advert), 0, 0));
	must(verbs_recv(peer, &pinned) == sizeof(pinned) && !differs(peer->tx + 1024, 60000, 2));
	must(verbs_do(peer, IBV_WR_RDMA_READ, 1000, pinned.addr, pinned.rkey));
	must(!differs(peer->tx, 1000, 2));
	for (long i = 0; i < 150; i++) {
		memcpy(peer->tx, &i, sizeof(i));
		must(verbs_do(peer, IBV_WR_SEND, sizeof(i), 0, 0));
		/* iWARP has no way to make a sender wait. */
		if (iwarp())
			must(verbs_recv(peer, &pinned) == 1);
	}
	return 0;
}

static void talk(struct __test_metadata *_metadata, struct actor *actor)
{
	char *ours = map_small(64 * KIB);
	struct xrma_pinned pinned;
	struct advert advert;
	struct xrma_key key;

	BEGIN(actor, peer_talk);
	ASSERT_EQ(sizeof(advert), xrma_recv(ep, &advert, sizeof(advert), -1));
	xrma_verbs_key(&key, advert.addr, advert.size, advert.rkey);
	ASSERT_OK(xrma_get(ep, ours, 60000, &key, 0, XRMA_F_ZCOPY));
	EXPECT_EQ(0, differs(ours, 60000, 1));
	fill(ours, 60000, 2);
	ASSERT_OK(xrma_put(ep, ours, 60000, &key, 0, XRMA_F_ZCOPY));
	EXPECT_FAILS(ERANGE, xrma_put(ep, ours, 60000, &key, 1, 0));
	EXPECT_FAILS(EMSGSIZE, xrma_send(ep, ours, 5000));
	ASSERT_OK(xrma_pin(ep, ours, 1000, XRMA_READ, &pinned));
	ASSERT_OK(xrma_send(ep, &pinned, sizeof(pinned)));
	for (long i = 0, value; i < 150; i++) {
		ASSERT_EQ(sizeof(value), xrma_recv(ep, &value, sizeof(value), -1));
		EXPECT_EQ(i, value);
		if (iwarp())
			ASSERT_OK(xrma_send(ep, "", 1));
	}
	EXPECT_EQ(0, actor_result(actor));

	/* As in verbs, a wrong rkey ends the connection. */
	xrma_verbs_key(&key, advert.addr, advert.size, advert.rkey ^ 0x10000);
	EXPECT_EQ(-1, xrma_get(ep, ours, 8, &key, 0, 0));
	EXPECT_EQ(-1, xrma_send(ep, "", 1));
}

TEST_F(plain, accepts_a_librdmacm_client)
{
	board->options = *XRMA_OPTIONS(.flags = PLAIN);
	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(1, DO(self->peer, peer_connect));
	ASSERT_EQ(0, take_peer());
	talk(_metadata, self->peer);
}

TEST_F(plain, can_be_rejected_or_approved)
{
	board->options = *XRMA_OPTIONS(.flags = PLAIN | XRMA_OPT_ASK);
	ASSERT_EQ(0, start_listening());
	BEGIN(self->peer, peer_connect);
	ASSERT_EQ(0, take_peer());
	ASSERT_OK(xrma_disconnect(ep));
	EXPECT_EQ(0, actor_result(self->peer));

	BEGIN(self->peer, peer_connect);
	ASSERT_EQ(0, take_peer());
	ASSERT_OK(xrma_approve(ep));
	ASSERT_EQ(1, actor_result(self->peer));
	talk(_metadata, self->peer);
}

/* Takes xrma's address from the board, and leaves its own there. */
static long peer_by_hand(const char *device)
{
	struct xrma_qp_address *address = (void *)&board->address;
	struct ibv_qp_init_attr init = { .cap = verbs_cap, .qp_type = IBV_QPT_RC, .sq_sig_all = 1 };
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .path_mtu = address->mtu,
		.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
		.dest_qp_num = address->qpn, .rq_psn = address->psn, .sq_psn = 77,
		.max_dest_rd_atomic = 4, .max_rd_atomic = 4, .min_rnr_timer = 12, .timeout = 18,
		.retry_cnt = 7, .rnr_retry = 7,
		.ah_attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 64 },
	};
	struct ibv_context *context = ibv_open_device(*list);
	union ibv_gid gid;

	/* Both ends are on one address of one device. */
	while (!ibv_query_gid(context, 1, attr.ah_attr.grh.sgid_index, &gid) &&
	       memcmp(&gid, address->gid, sizeof(gid)))
		attr.ah_attr.grh.sgid_index++;
	attr.ah_attr.grh.dgid = gid;
	init.send_cq = ibv_create_cq(context, 8, NULL, NULL, 0);
	init.recv_cq = ibv_create_cq(context, VERBS_SLOTS, NULL, NULL, 0);
	peer = calloc(1, sizeof(*peer));
	peer->qp = ibv_create_qp(ibv_alloc_pd(context), &init);
	must(!ibv_modify_qp(peer->qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
	verbs_register(peer);
	attr.qp_state = IBV_QPS_RTR;
	must(!ibv_modify_qp(peer->qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
			    IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
			    IBV_QP_MIN_RNR_TIMER));
	attr.qp_state = IBV_QPS_RTS;
	must(!ibv_modify_qp(peer->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
			    IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC));

	memset(&board->address, 0, sizeof(board->address));
	*address = (struct xrma_qp_address) {
		XRMA_QP_ADDRESS_MAGIC, 1, attr.path_mtu, 4, 1, peer->qp->qp_num, 77,
	};
	memcpy(address->gid, &gid, sizeof(gid));
	return 0;
}

TEST_F(plain, joins_a_libibverbs_peer_out_of_band)
{
	ep = xrma_prepare(ctx, address(), XRMA_OPTIONS(.flags = PLAIN), &board->address);
	if (iwarp()) {
		EXPECT_NONE(EOPNOTSUPP, ep);
		return;
	}
	ASSERT_NE(NULL, ep);
	DO(self->peer, peer_by_hand);
	ASSERT_OK(xrma_join(ep, &board->address));
	talk(_metadata, self->peer);
}

TEST_HARNESS_MAIN
