/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_ENVELOPE_H
#define XRMA_ENVELOPE_H

#include "rdma/control/link.h"

int xrma_envelope_receive(struct xrma_link *link, const struct xrma_wire_header *header,
			  const void *body, size_t len);
void xrma_envelope_abort(struct xrma_link *link);

#endif /* XRMA_ENVELOPE_H */
