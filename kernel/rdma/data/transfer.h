/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_TRANSFER_H
#define XRMA_TRANSFER_H

#include "core/endpoint.h"

enum xrma_step xrma_transfer(struct xrma_op *op, struct xrma_batch *batch);
void xrma_transfer_commit(void *gathered, struct xrma_ep *poller);

#endif /* XRMA_TRANSFER_H */
