// SPDX-License-Identifier: GPL-2.0
/* The list of RDMA devices that xrma can use, and their counters in sysfs. */
#include <linux/slab.h>

#include "base/compat.h"
#include "rdma/hw/dma.h"
#include "rdma/hw/mr_pool.h"

#define XRMA_SMALL_PAGE_SIZES GENMASK(PAGE_SHIFT, 12)

DECLARE_RWSEM(xrma_devices_lock);
LIST_HEAD(xrma_devices);
static DEFINE_IDA(xrma_device_slots);

struct xrma_device_attr {
	struct attribute attr;
	size_t offset;
};

#define XRMA_DEVICE_ATTR(counter)						\
	&(&(struct xrma_device_attr) {						\
		{ .name = #counter, .mode = 0444 }, offsetof(struct xrma_counters, counter) \
	})->attr,

static struct attribute xrma_zero_copy_attr = { .name = "zero_copy", .mode = 0444 };

static struct attribute *xrma_device_attrs[] = {
	&xrma_zero_copy_attr,
	XRMA_DEVICE_COUNTERS(XRMA_DEVICE_ATTR)
	NULL
};
ATTRIBUTE_GROUPS(xrma_device);

static ssize_t xrma_device_show(struct kobject *kobj, struct attribute *attr, char *buf)
{
	struct xrma_device *device = container_of(kobj, struct xrma_device, kobj);
	size_t offset;

	if (attr == &xrma_zero_copy_attr)
		return sysfs_emit(buf, "%c\n", device->zero_copy ? 'Y' : 'N');
	offset = container_of(attr, struct xrma_device_attr, attr)->offset;
	return sysfs_emit(buf, "%lu\n", xrma_counter_sum(device->counters, offset));
}

static void xrma_device_release(struct kobject *kobj)
{
	struct xrma_device *device = container_of(kobj, struct xrma_device, kobj);

	free_percpu(device->counters);
	kfree(device);
}

static const struct sysfs_ops xrma_device_sysfs_ops = {
	.show = xrma_device_show,
};

static const struct kobj_type xrma_device_type = {
	.release = xrma_device_release,
	.sysfs_ops = &xrma_device_sysfs_ops,
	.default_groups = xrma_device_groups,
};

static void xrma_device_set_limits(struct xrma_device *device)
{
	struct ib_device *ib = device->ib;
	const struct ib_device_attr *attrs = &ib->attrs;

	device->quirks = xrma_quirks_of(ib);
	device->is_software = ib_uses_virt_dma(ib);
	device->max_segment = xrma_dma_max_segment(ib);
	device->page_sizes = attrs->page_size_cap;
	if (device->quirks.small_pages)
		device->page_sizes = PAGE_SIZE;
	device->base_page_size = BIT(__fls(device->page_sizes & XRMA_SMALL_PAGE_SIZES));
	device->max_mr_pages = min_t(u32, attrs->max_fast_reg_page_list_len, XRMA_MR_PAGES);
	/* Some drivers report these as -1, for want of a limit. */
	device->max_mrs = attrs->max_mr;
	device->max_qps = min3((u32)attrs->max_qp, (u32)attrs->max_pd, (u32)attrs->max_cq / 2);
	if (rdma_protocol_iwarp(ib, rdma_start_port(ib)))
		device->max_qps = min(device->max_qps, device->max_mrs / XRMA_SINKS);
	if (device->quirks.shares_reads && attrs->max_qp_rd_atom)
		device->max_qps = min_t(u32, device->max_qps,
					attrs->max_res_rd_atom / attrs->max_qp_rd_atom);
}

/* Puts @ib on the list, if it has fast registration, with a folder in @parent. */
struct xrma_device *xrma_device_create(struct ib_device *ib, struct kobject *parent)
{
	struct xrma_device *device;
	int err = -ENOMEM;

	if (!(ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    ib->attrs.max_fast_reg_page_list_len < 2 ||
	    !(ib->attrs.page_size_cap & XRMA_SMALL_PAGE_SIZES))
		return ERR_PTR(-EOPNOTSUPP);
	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return ERR_PTR(-ENOMEM);
	kobject_init(&device->kobj, &xrma_device_type);
	device->counters = alloc_percpu(struct xrma_counters);
	if (!device->counters)
		goto put;
	device->ib = ib;
	xrma_device_set_limits(device);
	INIT_LIST_HEAD(&device->usages);
	mutex_init(&device->lock);
	INIT_LIST_HEAD(&device->maps);
	INIT_LIST_HEAD(&device->attachments);
	err = xrma_dma_check_zero_copy(device);
	if (err)
		goto put;
	err = ida_alloc(&xrma_device_slots, GFP_KERNEL);
	if (err < 0)
		goto put;
	device->slot = err;
	device->bit = BIT_ULL(min(device->slot, 63));
	err = kobject_add(&device->kobj, parent, "%s", dev_name(&ib->dev));
	if (err)
		goto free_slot;

	down_write(&xrma_devices_lock);
	list_add_tail(&device->list, &xrma_devices);
	up_write(&xrma_devices_lock);
	return device;

free_slot:
	ida_free(&xrma_device_slots, device->slot);
put:
	xrma_device_put(device);
	return ERR_PTR(err);
}

/* After this, no further queue pair is bound to the device. */
void xrma_device_unlist(struct xrma_device *device)
{
	down_write(&xrma_devices_lock);
	list_del(&device->list);
	up_write(&xrma_devices_lock);
	WRITE_ONCE(device->leaving, true);
	kobject_del(&device->kobj);
	ida_free(&xrma_device_slots, device->slot);
}

struct xrma_device *xrma_device_of(struct ib_device *ib)
{
	struct xrma_device *device;

	lockdep_assert_held(&xrma_devices_lock);
	list_for_each_entry(device, &xrma_devices, list)
		if (device->ib == ib)
			return device;
	return NULL;
}

bool xrma_device_exists(const char *name)
{
	struct xrma_device *device;
	bool found = false;

	down_read(&xrma_devices_lock);
	list_for_each_entry(device, &xrma_devices, list)
		found = found || !strcmp(device->ib->name, name);
	up_read(&xrma_devices_lock);
	return found;
}
