// SPDX-License-Identifier: GPL-2.0
/* Completion queues: polling, arming, and handlers that run in a hardware interrupt. */
#include "cq.h"
#include "dma.h"
#include "qp.h"

static struct adapter_cq *cq_of(struct adapter_device *dev, struct ib_cq *ib)
{
	return (void *)ib + adapter_offset(dev->carrier.size_ib_cq);
}

static void call_handler(struct irq_work *work)
{
	struct adapter_cq *cq = container_of(work, struct adapter_cq, interrupt);

	spin_lock(&cq->handler_lock);
	cq->handler(cq->ib, cq->ib->cq_context);
	spin_unlock(&cq->handler_lock);
}

static void raise_interrupt(struct ib_cq *ib, void *context)
{
	struct adapter_cq *cq = cq_of(adapter_device_of(ib->device), ib);

	if (atomic_xchg(&cq->armed, 0))
		irq_work_queue(&cq->interrupt);
}

int adapter_cq_create(struct ib_cq *ib, const struct ib_cq_init_attr *attr,
		      struct uverbs_attr_bundle *bundle)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_cq *cq = cq_of(dev, ib);
	struct ib_cq_init_attr deeper = *attr;
	int err;

	if (bundle)
		return dev->carrier.create_cq(ib, attr, bundle);
	if (attr->cqe > dev->ib->attrs.max_cqe)
		return -EINVAL;
	adapter_device_command(dev, COMMAND_CQ);

	cq->ib = ib;
	spin_lock_init(&cq->poll_lock);
	spin_lock_init(&cq->handler_lock);
	init_irq_work(&cq->interrupt, call_handler);
	/* ib_alloc_cq() sets its handler later, and copes with every convention. */
	cq->handler = ib->comp_handler;
	if (cq->handler)
		ib->comp_handler = raise_interrupt;

	/* A flush completes each piece of a request that has been split. */
	deeper.cqe = min_t(u32, attr->cqe + adapter_qp_spare_entries(dev),
			   dev->carrier_attrs.max_cqe);
	err = dev->carrier.create_cq(ib, &deeper, NULL);
	if (!err && deeper.cqe != attr->cqe)
		ib->cqe = attr->cqe;
	return err;
}

int adapter_cq_destroy(struct ib_cq *ib, struct ib_udata *udata)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_cq *cq = cq_of(dev, ib);

	if (cq->ib) {
		adapter_device_command(dev, COMMAND_CQ);
		irq_work_sync(&cq->interrupt);
	}
	return dev->carrier.destroy_cq(ib, udata);
}

int adapter_cq_poll(struct ib_cq *ib, int count, struct ib_wc *wc)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	struct adapter_cq *cq = cq_of(dev, ib);
	unsigned long flags;
	int found = 0;

	if (!cq->ib)
		return dev->carrier.poll_cq(ib, count, wc);

	spin_lock_irqsave(&cq->poll_lock, flags);
	while (found < count && dev->carrier.poll_cq(ib, 1, &wc[found]) > 0) {
		if (adapter_qp_complete(&wc[found]))
			found++;
	}
	spin_unlock_irqrestore(&cq->poll_lock, flags);
	return found;
}

void adapter_cq_wait_for_poll(struct ib_cq *ib)
{
	struct adapter_cq *cq = cq_of(adapter_device_of(ib->device), ib);

	spin_lock_irq(&cq->poll_lock);
	spin_unlock_irq(&cq->poll_lock);
}

int adapter_cq_notify(struct ib_cq *ib, enum ib_cq_notify_flags flags)
{
	struct adapter_device *dev = adapter_device_of(ib->device);
	enum adapter_notify convention = dev->profile->notify;
	struct adapter_cq *cq = cq_of(dev, ib);

	if (!cq->handler)
		return dev->carrier.req_notify_cq(ib, flags);
	if (convention == NOTIFY_REPORT_ONLY && (flags & IB_CQ_REPORT_MISSED_EVENTS) &&
	    dev->carrier.peek_cq(ib, 1))
		return 1;

	atomic_xchg(&cq->armed, 1);
	if (convention == NOTIFY_ARM_AND_REPORT || !(flags & IB_CQ_NEXT_COMP))
		return dev->carrier.req_notify_cq(ib, flags) > 0;

	/* The doorbell says how far the caller has read, so the device knows what it has missed. */
	if (dev->carrier.req_notify_cq(ib, flags | IB_CQ_REPORT_MISSED_EVENTS) > 0)
		raise_interrupt(ib, NULL);
	return 0;
}
