/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A RoCE queue pair that is connected to itself, to see which bytes a registration has. */
#ifndef LOOP_H
#define LOOP_H

#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOOP_BYTES ((size_t)1 << 19)
#define LOOP_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

struct loop {
	struct ibv_qp *qp;
	struct ibv_mr *received;
	unsigned char stamp;
};

/* The first device, with a new domain */
static inline struct ibv_pd *loop_domain(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_context *device = list && *list ? ibv_open_device(*list) : NULL;

	return device ? ibv_alloc_pd(device) : NULL;
}

static inline bool loop_connect(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = LOOP_ACCESS,
		.path_mtu = IBV_MTU_1024, .dest_qp_num = qp->qp_num, .max_dest_rd_atomic = 1,
		.max_rd_atomic = 1, .timeout = 20, .retry_cnt = 6, .rnr_retry = 7,
		.ah_attr = { .grh.hop_limit = 1, .is_global = 1, .port_num = 1 },
	};
	struct ibv_global_route *route = &attr.ah_attr.grh;

	while (!ibv_query_gid(qp->context, 1, route->sgid_index, &route->dgid) &&
	       !IN6_IS_ADDR_V4MAPPED((struct in6_addr *)&route->dgid))
		route->sgid_index++;
	if (ibv_modify_qp(qp, &attr,
			  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS))
		return false;
	attr.qp_state = IBV_QPS_RTR;
	if (ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			  IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER))
		return false;
	attr.qp_state = IBV_QPS_RTS;
	return !ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
			      IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

static inline bool loop_open(struct loop *loop, struct ibv_pd *pd)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 2, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	void *buf =
		mmap(NULL, LOOP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	loop->qp = cq ? ibv_create_qp(pd, &attr) : NULL;
	loop->received = ibv_reg_mr(pd, buf, LOOP_BYTES, LOOP_ACCESS);
	return loop->qp && loop->received && loop_connect(loop->qp);
}

/* Gives a buffer bytes that it has not had. */
static inline void loop_stamp(struct loop *loop, void *buf, size_t len)
{
	loop->stamp = loop->stamp % 255 + 1;
	memset(buf, loop->stamp, len);
}

/* Whether the receiver gets @buf's bytes: written by its lkey, or read by its rkey */
static inline bool loop_carries(struct loop *loop, void *buf, size_t len, uint32_t key, bool read)
{
	uintptr_t ours = (uintptr_t)buf, theirs = (uintptr_t)loop->received->addr;
	struct ibv_sge sge = { read ? theirs : ours, len, read ? loop->received->lkey : key };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1,
		.opcode = read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
		.wr.rdma = { read ? ours : theirs, read ? key : loop->received->rkey },
	};
	struct ibv_wc wc;

	if (ibv_post_send(loop->qp, &wr, &bad))
		return false;
	while (!ibv_poll_cq(loop->qp->send_cq, 1, &wc))
		usleep(200);
	return !wc.status && !memcmp(buf, loop->received->addr, len);
}

#endif /* LOOP_H */
