/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DATA_ENVELOPE_H
#define XRMA_DATA_ENVELOPE_H

#include "rdma/control/link_op.h"

bool xrma_envelope_lease_source(struct xrma_op *op);
size_t xrma_envelope_fill(struct xrma_call *call, void *body);
size_t xrma_envelope_fill_fetched(struct xrma_call *call, void *body);

#endif /* XRMA_DATA_ENVELOPE_H */
