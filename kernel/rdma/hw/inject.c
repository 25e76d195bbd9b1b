// SPDX-License-Identifier: GPL-2.0
/* Fault injection: tests can make the device seem to refuse. The controls are in debugfs. */
#include <linux/debugfs.h>
#include <linux/fault-inject.h>
#include <linux/kernel.h>

#include "rdma/hw/inject.h"

u32 xrma_inject_inline_limit = U32_MAX;
u8 xrma_inject_arm_delay_ms;
u32 xrma_inject_driver_id;

static struct dentry *xrma_debugfs;

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
static DECLARE_FAULT_ATTR(xrma_fail_verbs);

/* A run of calls from one place, as for a link's buffers, counts as one. */
noinline bool xrma_inject_verb(void)
{
	static unsigned long last;

	return READ_ONCE(xrma_fail_verbs.probability) && xchg(&last, _RET_IP_) != _RET_IP_ &&
	       should_fail(&xrma_fail_verbs, 1);
}
#endif

void __init xrma_inject_init(void)
{
	xrma_debugfs = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_u32("inline_limit", 0600, xrma_debugfs, &xrma_inject_inline_limit);
	debugfs_create_u8("arm_delay_ms", 0600, xrma_debugfs, &xrma_inject_arm_delay_ms);
	debugfs_create_u32("driver_id", 0600, xrma_debugfs, &xrma_inject_driver_id);
#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
	fault_create_debugfs_attr("fail_verbs", xrma_debugfs, &xrma_fail_verbs);
#endif
}

void xrma_inject_exit(void)
{
	debugfs_remove(xrma_debugfs);
}
