// SPDX-License-Identifier: GPL-2.0
/* The ib_client: devices as they come and go. */
#include <linux/cred.h>

#include "../netlink/netlink.h"
#include "link.h"

DECLARE_RWSEM(xrma_devices_lock);
LIST_HEAD(xrma_devices);
struct workqueue_struct *xrma_poll_wq;
struct workqueue_struct *xrma_stop_wq;

static struct ib_client xrma_client;
static struct kobject *xrma_devices_dir;

bool xrma_rdma_permitted(void)
{
	s64 group = xrma_setting(rdma_group);

	return xrma_setting(rdma) &&
	       (group < 0 || in_egroup_p(make_kgid(&init_user_ns, group)) ||
		ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN));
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

static void xrma_device_release(struct kobject *kobj)
{
	struct xrma_device *device = container_of(kobj, struct xrma_device, kobj);

	free_percpu(device->counters);
	kfree(device);
}

static ssize_t xrma_device_show(struct kobject *kobj, struct attribute *attr, char *buf)
{
	return xrma_counter_emit(container_of(kobj, struct xrma_device, kobj)->counters, attr, buf);
}

static const struct sysfs_ops xrma_device_sysfs_ops = {
	.show = xrma_device_show,
};

static const struct attribute_group *xrma_device_groups[] = {
	&xrma_device_counter_group,
	NULL
};

static const struct kobj_type xrma_device_type = {
	.release = xrma_device_release,
	.sysfs_ops = &xrma_device_sysfs_ops,
	.default_groups = xrma_device_groups,
};

static int xrma_device_add(struct ib_device *ib)
{
	struct xrma_device *device;
	int err;

	if (!(ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS) ||
	    ib->attrs.max_fast_reg_page_list_len < 2)
		return -EOPNOTSUPP;
	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return -ENOMEM;
	kobject_init(&device->kobj, &xrma_device_type);
	device->counters = alloc_percpu(struct xrma_counters);
	err = !device->counters ? -ENOMEM :
	      kobject_add(&device->kobj, xrma_devices_dir, "%s", dev_name(&ib->dev));
	if (err) {
		xrma_device_put(device);
		return err;
	}
	device->ib = ib;
	device->max_segment = max_t(unsigned int, ib_dma_max_seg_size(ib), PAGE_SIZE);
	mutex_init(&device->lock);
	INIT_LIST_HEAD(&device->maps);
	ib_set_client_data(ib, &xrma_client, device);

	down_write(&xrma_devices_lock);
	list_add_tail(&device->list, &xrma_devices);
	up_write(&xrma_devices_lock);
	return 0;
}

/* Waits for links to be torn down, which waits for no process and no fault. */
static void xrma_device_remove(struct ib_device *ib, void *data)
{
	struct xrma_device *device = data;

	down_write(&xrma_devices_lock);
	list_del(&device->list);
	up_write(&xrma_devices_lock);

	kobject_del(&device->kobj);
	xrma_report_device_lost(ib);
	xrma_link_fail_all(device);
	wait_var_event(&device->links, !atomic_read(&device->links));
	xrma_dma_unmap_all(device);
	xrma_device_put(device);
}

static void xrma_device_rename(struct ib_device *ib, void *data)
{
	struct xrma_device *device = data;

	if (kobject_rename(&device->kobj, dev_name(&ib->dev)))
		dev_warn(&ib->dev, "xrma's counters keep the old name\n");
}

static struct ib_client xrma_client = {
	.name = KBUILD_MODNAME,
	.add = xrma_device_add,
	.remove = xrma_device_remove,
	.rename = xrma_device_rename,
};

int __init xrma_devices_init(struct kobject *parent)
{
	int err;

	xrma_devices_dir = kobject_create_and_add("devices", parent);
	if (!xrma_devices_dir)
		return -ENOMEM;
	err = ib_register_client(&xrma_client);
	if (err)
		kobject_put(xrma_devices_dir);
	return err;
}

void xrma_devices_exit(void)
{
	ib_unregister_client(&xrma_client);
	kobject_put(xrma_devices_dir);
}

int __init xrma_rdma_init(void)
{
	/* A process that waits for a recall may be what holds memory up. */
	xrma_poll_wq = alloc_workqueue("xrma_poll", WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!xrma_poll_wq)
		return -ENOMEM;
	xrma_stop_wq = alloc_workqueue("xrma_stop", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!xrma_stop_wq) {
		destroy_workqueue(xrma_poll_wq);
		return -ENOMEM;
	}
	xrma_inject_init();
	return 0;
}

void xrma_rdma_exit(void)
{
	xrma_inject_exit();
	/* A link has its user, as has an endpoint whose worker may yet make one. */
	while (atomic_long_read(&xrma_objects.users)) {
		xrma_link_fail_all(NULL);
		schedule_timeout_uninterruptible(1);
	}
	destroy_workqueue(xrma_stop_wq);
	destroy_workqueue(xrma_poll_wq);
}
