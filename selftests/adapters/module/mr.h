/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_MR_H
#define ADAPTER_MR_H

#include "qp.h"

struct ib_mr *adapter_mr_alloc(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int adapter_mr_dereg(struct ib_mr *ib, struct ib_udata *udata);
int adapter_mr_map(struct ib_mr *ib, struct scatterlist *sg, int count, unsigned int *offset);
u32 adapter_mr_pages(struct ib_mr *ib);
u32 adapter_mr_carrier_key(struct ib_mr *ib);

/* The caller of these holds the lock of the QP that the request is posted to. */
bool adapter_mr_prepare_registration(struct adapter_qp *qp, struct ib_reg_wr *wr);
void adapter_mr_registered(struct ib_mr *ib, u32 key, int access);
bool adapter_mr_use(struct adapter_qp *qp, const struct adapter_entry *entry,
		    const struct ib_send_wr *wr);
bool adapter_mr_may_invalidate(struct adapter_qp *qp, const struct ib_send_wr *wr);
void adapter_mr_begin_invalidation(struct adapter_qp *qp, struct adapter_entry *entry, u32 key);
void adapter_mr_end_invalidation(struct adapter_device *dev, u32 key, u32 registration, bool ran);
void adapter_mr_invalidated_by_peer(struct adapter_device *dev, u32 key);

#endif /* ADAPTER_MR_H */
