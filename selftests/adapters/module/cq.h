/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_CQ_H
#define ADAPTER_CQ_H

#include <linux/irq_work.h>

#include "device.h"

/**
 * struct adapter_cq - the model's part of a CQ
 * @ib: the CQ, or NULL if it is a user program's
 * @poll_lock: is held while completions are taken from the carrier and matched with their QPs
 * @handler: the caller's completion handler, or NULL if the RDMA core polls this CQ
 * @handler_lock: lets @handler run on one CPU at a time
 * @interrupt: calls @handler
 * @armed: the caller has asked for an interrupt, and has not had it
 */
struct adapter_cq {
	struct ib_cq *ib;
	spinlock_t poll_lock;
	ib_comp_handler handler;
	spinlock_t handler_lock;
	struct irq_work interrupt;
	atomic_t armed;
};

int adapter_cq_create(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		      struct uverbs_attr_bundle *bundle);
int adapter_cq_destroy(struct ib_cq *ib, struct ib_udata *udata);
int adapter_cq_poll(struct ib_cq *ib, int count, struct ib_wc *wc);
int adapter_cq_notify(struct ib_cq *ib, enum ib_cq_notify_flags flags);
void adapter_cq_wait_for_poll(struct ib_cq *ib);

#endif /* ADAPTER_CQ_H */
