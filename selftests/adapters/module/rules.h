/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_RULES_H
#define ADAPTER_RULES_H

#include "qp.h"

int adapter_rules_check_chain(struct adapter_qp *qp, const struct ib_send_wr *wr);
int adapter_rules_check_send(struct adapter_qp *qp, const struct ib_send_wr *wr);
int adapter_rules_check_recv(struct adapter_qp *qp, const struct ib_recv_wr *wr);

static inline bool adapter_is_read(const struct ib_send_wr *wr)
{
	return wr->opcode == IB_WR_RDMA_READ || wr->opcode == IB_WR_RDMA_READ_WITH_INV;
}

static inline bool adapter_is_write(const struct ib_send_wr *wr)
{
	return wr->opcode == IB_WR_RDMA_WRITE || wr->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
}

static inline u64 adapter_length(const struct ib_send_wr *wr)
{
	u64 length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

#endif /* ADAPTER_RULES_H */
