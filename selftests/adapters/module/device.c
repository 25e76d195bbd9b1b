// SPDX-License-Identifier: GPL-2.0
/*
 * Taking a device over: its attributes, its identity, its P_Key table and its operations.
 *
 * ops.driver_id stays the carrier's, because rxe finds its device by that for every packet, and
 * user programs choose their provider by it. The vendor and the part are the adapter's. The real
 * driver's identity is in debugfs.
 */
#include <linux/slab.h>
#include <rdma/ib_mad.h>

#include "cq.h"
#include "debugfs.h"
#include "device.h"
#include "dma.h"
#include "main.h"
#include "mr.h"
#include "post.h"
#include "qp.h"

#define OTHER_PKEY	0x8001

static DEFINE_XARRAY(devices);

struct adapter_device *adapter_device_of(const struct ib_device *ib)
{
	return xa_load(&devices, ib->index);
}

void adapter_device_command(struct adapter_device *dev, enum adapter_command command)
{
	might_sleep();
	if (dev->profile->commands & command)
		atomic_inc(&adapter_debugfs.firmware_commands);
}

static int alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct adapter_device *dev = adapter_device_of(pd->device);

	if (!udata)
		adapter_device_command(dev, COMMAND_PD);
	return dev->carrier.alloc_pd(pd, udata);
}

static int dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct adapter_device *dev = adapter_device_of(pd->device);

	if (!pd->uobject)
		adapter_device_command(dev, COMMAND_PD);
	return dev->carrier.dealloc_pd(pd, udata);
}

static int query_port(struct ib_device *ib, u32 port, struct ib_port_attr *attr)
{
	int err = adapter_device_of(ib)->carrier.query_port(ib, port, attr);

	attr->pkey_tbl_len = ADAPTER_PKEY_INDEX + 1;
	return err;
}

static int query_pkey(struct ib_device *ib, u32 port, u16 index, u16 *pkey)
{
	if (index > ADAPTER_PKEY_INDEX)
		return -EINVAL;
	*pkey = index == ADAPTER_PKEY_INDEX ? IB_DEFAULT_PKEY_FULL : OTHER_PKEY;
	return 0;
}

/* rxe puts the default P_Key in every packet, whatever index a QP has. */
static void add_partition(struct adapter_device *dev)
{
	struct ib_device *ib = dev->ib;
	struct ib_event event = {
		.device = ib,
		.element.port_num = 1,
		.event = IB_EVENT_PKEY_CHANGE,
	};

	dev->pkeys = true;
	ib->ops.query_port = query_port;
	ib->ops.query_pkey = query_pkey;
	ib->port_data[1].immutable.pkey_tbl_len = ADAPTER_PKEY_INDEX + 1;
	/* The core has cached the old table already, and a worker reads the new one. */
	ib_dispatch_event(&event);
	flush_workqueue(ib_wq);
}

/* This is the last of a device's operations that the core calls. */
static void dealloc_driver(struct ib_device *ib)
{
	struct adapter_device *dev = adapter_device_of(ib);

	dev->carrier.dealloc_driver(ib);
	xa_erase(&devices, ib->index);
	ADAPTER_BROKEN(dev, !xa_empty(&dev->mrs), "an MR has outlived its device");
	xa_destroy(&dev->mrs);
	kfree(dev);
}

static void lower(int *value, int limit)
{
	if (limit > 0)
		*value = min(*value, limit);
}

static void set_attrs(struct adapter_device *dev)
{
	const struct ib_device_attr *real = &dev->profile->attrs;
	struct ib_device_attr *attrs = &dev->ib->attrs;

	attrs->vendor_id = real->vendor_id;
	attrs->vendor_part_id = real->vendor_part_id;
	attrs->device_cap_flags &= real->device_cap_flags;
	attrs->atomic_cap = real->atomic_cap;
	lower(&attrs->max_qp, real->max_qp);
	lower(&attrs->max_mr, real->max_mr);
	lower(&attrs->max_cqe, real->max_cqe);
	lower(&attrs->max_qp_wr, real->max_qp_wr);
	lower(&attrs->max_send_sge, real->max_send_sge);
	lower(&attrs->max_recv_sge, real->max_recv_sge);
	lower(&attrs->max_sge_rd, real->max_sge_rd);
	lower(&attrs->max_qp_rd_atom, real->max_qp_rd_atom);
	lower(&attrs->max_qp_init_rd_atom, real->max_qp_init_rd_atom);
	attrs->page_size_cap = real->page_size_cap & PAGE_MASK;

	/* rxe takes a longer page list than it reports. */
	if (!adapter_is_iwarp(dev) ||
	    real->max_fast_reg_page_list_len < attrs->max_fast_reg_page_list_len)
		attrs->max_fast_reg_page_list_len = real->max_fast_reg_page_list_len;
	/* Behind an IOMMU, one large page can be more pieces than an MR of siw's holds. */
	if (adapter_is_iwarp(dev) && adapter_dma_scatters())
		attrs->page_size_cap = PAGE_SIZE;
}

static void set_ops(struct ib_device *ib)
{
	ib->ops.dealloc_driver = dealloc_driver;
	ib->ops.alloc_pd = alloc_pd;
	ib->ops.dealloc_pd = dealloc_pd;

	ib->ops.size_ib_cq = adapter_offset(ib->ops.size_ib_cq) + sizeof(struct adapter_cq);
	ib->ops.create_cq = adapter_cq_create;
	ib->ops.destroy_cq = adapter_cq_destroy;
	ib->ops.poll_cq = adapter_cq_poll;
	ib->ops.req_notify_cq = adapter_cq_notify;

	ib->ops.size_ib_qp = adapter_offset(ib->ops.size_ib_qp) + sizeof(struct adapter_qp);
	ib->ops.create_qp = adapter_qp_create;
	ib->ops.modify_qp = adapter_qp_modify;
	ib->ops.query_qp = adapter_qp_query;
	ib->ops.destroy_qp = adapter_qp_destroy;
	ib->ops.post_send = adapter_post_send;
	ib->ops.post_recv = adapter_post_recv;

	ib->ops.alloc_mr = adapter_mr_alloc;
	ib->ops.map_mr_sg = adapter_mr_map;
	ib->ops.dereg_mr = adapter_mr_dereg;
}

int adapter_device_add(struct ib_device *ib, const struct adapter_profile *profile)
{
	struct adapter_device *dev = kzalloc(sizeof(*dev), GFP_KERNEL | __GFP_NOFAIL);
	int err;

	dev->ib = ib;
	dev->profile = profile;
	dev->carrier = ib->ops;
	dev->carrier_attrs = ib->attrs;
	dev->umr_modify_atomic_disabled = READ_ONCE(adapter_parameters.umr_modify_atomic_disabled);
	xa_init_flags(&dev->mrs, XA_FLAGS_LOCK_IRQ);
	err = xa_insert(&devices, ib->index, dev, GFP_KERNEL | __GFP_NOFAIL);
	if (err) {
		kfree(dev);
		return err;
	}

	if (profile != &adapter_profile_none)
		set_attrs(dev);
	lower(&ib->attrs.max_mr, READ_ONCE(adapter_parameters.max_mr));
	lower(&ib->attrs.max_qp, READ_ONCE(adapter_parameters.max_qp));
	ib->dma_device = adapter_dma_device();
	set_ops(ib);
	if (READ_ONCE(adapter_parameters.pkeys) && !adapter_is_iwarp(dev))
		add_partition(dev);
	dev_info(&ib->dev, "behaves as adapter %s\n", profile->name);
	return 0;
}
