// SPDX-License-Identifier: GPL-2.0
/* xrma: cross-process and remote memory access. See Documentation/design.md. */
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "endpoint.h"
#include "mm/cache.h"
#include "mm/window.h"
#include "netlink/netlink.h"
#include "rdma/rdma.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

static const struct attribute_group *xrma_groups[] = {
	&xrma_setting_group,
	&xrma_counter_group,
	&xrma_object_group,
	NULL
};

static struct miscdevice xrma_misc = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "xrma",
	.fops = &xrma_ctx_fops,
	.groups = xrma_groups,
	.mode = 0666,
};

static int __init xrma_init(void)
{
	int err;

	/* Pages are reached through the direct map, and addresses are u64. */
	BUILD_BUG_ON(!IS_ENABLED(CONFIG_64BIT));

	err = xrma_region_init();
	if (err)
		return err;
	err = xrma_window_init();
	if (err)
		goto exit_region;
	err = xrma_ep_init();
	if (err)
		goto exit_window;
	err = xrma_user_init();
	if (err)
		goto exit_ep;
	err = xrma_rdma_init();
	if (err)
		goto exit_user;
	err = xrma_shrinker_init();
	if (err)
		goto exit_rdma;
	err = xrma_netlink_init();
	if (err)
		goto exit_shrinker;
	err = misc_register(&xrma_misc);
	if (err)
		goto exit_netlink;
	err = xrma_devices_init(&xrma_misc.this_device->kobj);
	if (err)
		goto deregister;
	/* A file that was opened before this would outlive a failure. */
	smp_store_release(&xrma_loaded, true);
	return 0;

deregister:
	misc_deregister(&xrma_misc);
exit_netlink:
	xrma_netlink_exit();
exit_shrinker:
	xrma_shrinker_exit();
exit_rdma:
	xrma_rdma_exit();
exit_user:
	xrma_user_exit();
exit_ep:
	xrma_ep_exit();
exit_window:
	xrma_window_exit();
exit_region:
	xrma_region_exit();
	return err;
}

static void __exit xrma_exit(void)
{
	xrma_devices_exit();
	misc_deregister(&xrma_misc);
	xrma_netlink_exit();
	xrma_shrinker_exit();
	xrma_rdma_exit();
	xrma_user_exit();
	mmu_notifier_synchronize();
	xrma_ep_exit();
	xrma_window_exit();
	xrma_region_exit();
}

module_init(xrma_init);
module_exit(xrma_exit);
MODULE_DESCRIPTION("Cross-process and remote memory access");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.1.0");
