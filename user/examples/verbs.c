// SPDX-License-Identifier: LGPL-2.1-or-later
/* A verbs client: sends each line of its input to HOST PORT, from a buffer of its own. */

#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .sq_sig_all = 1 };
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *info;
	struct rdma_cm_id *id;

	if (argc != 3)
		errx(2, "usage: %s HOST PORT", argv[0]);
	if (rdma_getaddrinfo(argv[1], argv[2], &hints, &info) ||
	    rdma_create_ep(&id, info, NULL, &attr) || rdma_connect(id, NULL))
		err(1, "cannot connect");

	for (;;) {
		char *line = NULL;
		ssize_t len = getline(&line, &(size_t) { 0 }, stdin);
		struct ibv_mr *mr;
		struct ibv_wc wc;

		if (len <= 0)
			break;
		mr = ibv_reg_mr(id->pd, line, (size_t)len, 0);
		if (!mr || rdma_post_send(id, NULL, line, (size_t)len, mr, 0) ||
		    rdma_get_send_comp(id, &wc) != 1 || wc.status)
			errx(1, "cannot send");
		ibv_dereg_mr(mr);
		free(line);
	}
	return !!rdma_disconnect(id);
}
