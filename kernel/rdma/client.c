// SPDX-License-Identifier: GPL-2.0
/* The ib_client: RDMA devices as they come and go. */
#include <linux/wait_bit.h>

#include "rdma/control/attachment.h"
#include "rdma/control/link.h"
#include "rdma/rdma.h"

static struct ib_client xrma_client;
static struct kobject *xrma_devices_dir;

static int xrma_client_add(struct ib_device *ib)
{
	struct xrma_device *device = xrma_device_create(ib, xrma_devices_dir);

	if (IS_ERR(device))
		return PTR_ERR(device);
	ib_set_client_data(ib, &xrma_client, device);
	return 0;
}

struct xrma_lost_device {
	struct xrma_device_info info;
	struct ib_device *ib;
};

static bool xrma_lost_device_visible_in(const struct xrma_device_info *info, const struct net *net)
{
	return rdma_dev_access_netns(container_of(info, struct xrma_lost_device, info)->ib, net);
}

/* This waits for the device's links to be torn down, which waits for no process and no fault. */
static void xrma_client_remove(struct ib_device *ib, void *data)
{
	struct xrma_lost_device lost = { { ib->name, xrma_lost_device_visible_in }, ib };
	struct xrma_device *device = data;

	xrma_device_unlist(device);
	xrma_monitor->device_lost(&lost.info);
	xrma_links_fail(device);
	wait_var_event(&device->nr_qps, !atomic_read(&device->nr_qps));
	xrma_dma_unmap_all(device);
	xrma_attachments_detach_all(device);
	xrma_device_put(device);
}

static void xrma_client_rename(struct ib_device *ib, void *data)
{
	struct xrma_device *device = data;

	if (kobject_rename(&device->kobj, dev_name(&ib->dev)))
		dev_warn(&ib->dev, "xrma's counters keep the old name\n");
}

static struct ib_client xrma_client = {
	.name = KBUILD_MODNAME,
	.add = xrma_client_add,
	.remove = xrma_client_remove,
	.rename = xrma_client_rename,
};

/* Each device gets a folder in the folder "devices" of @parent. */
int __init xrma_rdma_register_client(struct kobject *parent)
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

void xrma_rdma_unregister_client(void)
{
	ib_unregister_client(&xrma_client);
	kobject_put(xrma_devices_dir);
}
