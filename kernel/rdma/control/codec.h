/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CODEC_H
#define XRMA_CODEC_H

#include "mm/region.h"
#include "rdma/control/wire.h"

struct xrma_fetch_report;

__le16 xrma_status_to_wire(int err);
int xrma_status_from_wire(__le16 status);
void xrma_report_to_wire(struct xrma_wire_taken *wire, const struct xrma_fetch_report *report);
void xrma_report_from_wire(struct xrma_fetch_report *report, const struct xrma_wire_taken *wire);
size_t xrma_request_size(u8 type, const void *body, size_t len);

static inline void xrma_name_to_wire(struct xrma_wire_name *wire, const struct xrma_name *name)
{
	wire->id = cpu_to_le64(name->id);
	memcpy(wire->secret, name->secret, sizeof(wire->secret));
}

static inline void xrma_name_from_wire(struct xrma_name *name, const struct xrma_wire_name *wire)
{
	name->id = le64_to_cpu(wire->id);
	memcpy(name->secret, wire->secret, sizeof(name->secret));
}

#endif /* XRMA_CODEC_H */
