/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_POST_H
#define ADAPTER_POST_H

#include <rdma/ib_verbs.h>

int adapter_post_send(struct ib_qp *ib, const struct ib_send_wr *wr,
		      const struct ib_send_wr **bad_wr);
int adapter_post_recv(struct ib_qp *ib, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad_wr);

#endif /* ADAPTER_POST_H */
