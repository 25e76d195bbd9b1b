// SPDX-License-Identifier: GPL-2.0
/* xrma: cross-process and remote memory access. See Documentation/design.md. */
#include <linux/module.h>

#include "api/device.h"
#include "api/netlink/family.h"
#include "core/endpoint.h"
#include "local/local.h"
#include "mm/cache.h"
#include "mm/dmabuf.h"
#include "mm/window.h"
#include "rdma/rdma.h"

#define CREATE_TRACE_POINTS
#include "base/trace.h"

static int __init xrma_init(void)
{
	int err;

	/* Pages are reached through the direct map, and addresses are u64. */
	BUILD_BUG_ON(!IS_ENABLED(CONFIG_64BIT));

	err = xrma_region_init();
	if (err)
		return err;
	err = xrma_cache_init();
	if (err)
		goto exit_region;
	err = xrma_window_init();
	if (err)
		goto exit_cache;
	err = xrma_ep_init();
	if (err)
		goto exit_window;
	err = xrma_dmabuf_init();
	if (err)
		goto exit_ep;
	err = xrma_user_init();
	if (err)
		goto exit_dmabuf;
	xrma_local_init();
	err = xrma_rdma_init();
	if (err)
		goto exit_user;
	err = xrma_netlink_init();
	if (err)
		goto exit_rdma;
	err = xrma_dev_init();
	if (err)
		goto exit_netlink;
	err = xrma_rdma_register_client(xrma_dev_kobj());
	if (err)
		goto exit_dev;
	xrma_dev_enable();
	return 0;

exit_dev:
	xrma_dev_exit();
exit_netlink:
	xrma_netlink_exit();
exit_rdma:
	xrma_rdma_exit();
exit_user:
	xrma_user_exit();
exit_dmabuf:
	xrma_dmabuf_exit();
exit_ep:
	xrma_ep_exit();
exit_window:
	xrma_window_exit();
exit_cache:
	xrma_cache_exit();
exit_region:
	xrma_region_exit();
	return err;
}

static void __exit xrma_exit(void)
{
	xrma_rdma_unregister_client();
	xrma_dev_exit();
	xrma_netlink_exit();
	xrma_rdma_exit();
	xrma_user_exit();
	xrma_dmabuf_exit();
	mmu_notifier_synchronize();
	xrma_ep_exit();
	xrma_window_exit();
	xrma_cache_exit();
	xrma_region_exit();
}

module_init(xrma_init);
module_exit(xrma_exit);
MODULE_DESCRIPTION("Cross-process and remote memory access");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.2.0");
