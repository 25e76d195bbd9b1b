/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RESOLVE_H
#define XRMA_RESOLVE_H

#include "rdma/control/import.h"

/* One resolve asks for this much at most, and one grant pins this much at most. */
#define XRMA_GRANT_BYTES SZ_16M

enum xrma_step xrma_resolve(struct xrma_op *op, bool wait);
void xrma_resolve_ahead(struct xrma_op *op, struct xrma_import *import);

#endif /* XRMA_RESOLVE_H */
