/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DISPATCH_H
#define XRMA_DISPATCH_H

#include "rdma/control/channel.h"

extern const struct xrma_channel_ops xrma_dispatch_ops;

int xrma_dispatch(struct xrma_recvq *recvq, unsigned int index, const void *data, size_t len);

#endif /* XRMA_DISPATCH_H */
