/* SPDX-License-Identifier: GPL-2.0 */
/* A peer on librdmacm and libibverbs alone, as others write them. */
#ifndef VERBS_H
#define VERBS_H

#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#include "helpers.h"

#define VERBS_SLOTS 64

struct verbs {
	struct rdma_cm_id *id;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	char rx[VERBS_SLOTS][4096];
	char tx[65536];
};

static const struct ibv_qp_cap verbs_cap = {
	.max_send_wr = 4, .max_recv_wr = VERBS_SLOTS, .max_send_sge = 1, .max_recv_sge = 1,
};

static inline void verbs_post_recv(struct verbs *v, int slot)
{
	struct ibv_sge sge = { (uintptr_t)v->rx[slot], sizeof(v->rx[slot]), v->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 }, *bad;

	ibv_post_recv(v->qp, &wr, &bad);
}

static inline void verbs_register(struct verbs *v)
{
	v->mr = ibv_reg_mr(v->qp->pd, v, sizeof(*v),
			   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			   IBV_ACCESS_REMOTE_WRITE);
	must(v->mr);
	for (int i = 0; i < VERBS_SLOTS; i++)
		verbs_post_recv(v, i);
}

/* To the board's port. NULL if it is refused. */
static inline struct verbs *verbs_connect(const void *data, size_t len)
{
	struct ibv_qp_init_attr attr = { .cap = verbs_cap, .sq_sig_all = 1 };
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *info;
	struct rdma_conn_param params = {
		.private_data = data, .private_data_len = len, .responder_resources = 4,
		.initiator_depth = 4, .retry_count = 6, .rnr_retry_count = 7,
	};
	struct verbs *v = calloc(1, sizeof(*v));

	must(!rdma_getaddrinfo(address(), board->port, &hints, &info));
	must(!rdma_create_ep(&v->id, info, NULL, &attr));
	v->qp = v->id->qp;
	verbs_register(v);
	return rdma_connect(v->id, &params) ? NULL : v;
}

static inline bool verbs_broken(struct verbs *v)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	must(!ibv_query_qp(v->qp, &attr, IBV_QP_STATE, &init));
	return attr.qp_state == IBV_QPS_ERR;
}

/* A lost completion is to be told from a hang of the module, which ends in the timeout. */
static inline long verbs_deadline(void)
{
	return now_ms() + TEST_SECONDS * 1000 / 2;
}

/* How the oldest send ended. siw does not flush what a user posts after an error. */
static inline enum ibv_wc_status verbs_status(struct verbs *v)
{
	long deadline = verbs_deadline();
	bool broken = false;
	struct ibv_wc wc;

	while (!ibv_poll_cq(v->qp->send_cq, 1, &wc)) {
		if (broken)
			return IBV_WC_WR_FLUSH_ERR;
		must(now_ms() < deadline);
		broken = verbs_broken(v);
		usleep(200);
	}
	return wc.status;
}

static inline bool verbs_sent(struct verbs *v)
{
	return verbs_status(v) == IBV_WC_SUCCESS;
}

static inline struct ibv_sge verbs_sge(struct verbs *v, size_t len)
{
	return (struct ibv_sge) { (uintptr_t)v->tx, len, v->mr->lkey };
}

static inline struct ibv_send_wr verbs_wr(struct ibv_sge *sge, enum ibv_wr_opcode opcode,
					  uint64_t addr, uint32_t rkey)
{
	return (struct ibv_send_wr) {
		.sg_list = sge, .num_sge = 1, .opcode = opcode, .wr.rdma = { addr, rkey },
	};
}

/* From or to the start of @v->tx. Returns whether it worked. */
static inline bool verbs_do(struct verbs *v, enum ibv_wr_opcode opcode, size_t len, uint64_t addr,
			    uint32_t rkey)
{
	struct ibv_sge sge = verbs_sge(v, len);
	struct ibv_send_wr wr = verbs_wr(&sge, opcode, addr, rkey), *bad;

	return !ibv_post_send(v->qp, &wr, &bad) && verbs_sent(v);
}

/* Returns the length, or -1 once the connection has gone. */
static inline long verbs_recv(struct verbs *v, void *buf)
{
	long deadline = verbs_deadline();
	struct ibv_wc wc;

	while (!ibv_poll_cq(v->qp->recv_cq, 1, &wc)) {
		must(now_ms() < deadline);
		usleep(200);
	}
	if (wc.status)
		return -1;
	memcpy(buf, v->rx[wc.wr_id], wc.byte_len);
	verbs_post_recv(v, wc.wr_id);
	return wc.byte_len;
}

#endif /* VERBS_H */
