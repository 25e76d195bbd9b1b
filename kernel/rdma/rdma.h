/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RDMA_H
#define XRMA_RDMA_H

struct kobject;

int xrma_rdma_init(void);
void xrma_rdma_exit(void);
int xrma_rdma_register_client(struct kobject *parent);
void xrma_rdma_unregister_client(void);

#endif /* XRMA_RDMA_H */
