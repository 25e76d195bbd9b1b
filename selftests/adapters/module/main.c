// SPDX-License-Identifier: GPL-2.0
/*
 * A test module that makes Soft-RoCE or siw behave as a named adapter does. It is never installed.
 *
 *	kernel caller --> the profile's limits and rules --> DMA translation --> rxe or siw
 *	user program  --------------------------------------------------------> rxe or siw
 *
 * The software driver is called the carrier. What the real driver refuses gets that driver's errno.
 * What the hardware fails gets an error completion. What would silently give wrong bytes, or leave
 * memory open, gets a warning that names the rule.
 *
 * The module takes over each rxe or siw device that is added after it has been loaded. Those
 * devices keep pointers into it, so it cannot be unloaded.
 */
#include <linux/module.h>

#include "debugfs.h"
#include "device.h"
#include "dma.h"
#include "main.h"

struct adapter_parameters adapter_parameters = { .umr_modify_atomic_disabled = true };

static char *profile_name = "none";
module_param_named(profile, profile_name, charp, 0444);
MODULE_PARM_DESC(profile,
		 "mlx5, mlx4, bnxt_re, hns, irdma_roce (on rxe); irdma, erdma, cxgb4 (on siw); none");

static bool dma;
module_param(dma, bool, 0444);
MODULE_PARM_DESC(dma, "Map memory for QEMU's pci-testdev, through the DMA API");

module_param_named(max_mr, adapter_parameters.max_mr, uint, 0644);
MODULE_PARM_DESC(max_mr, "Lower the number of MRs of devices that are added later (0: do not)");

module_param_named(max_qp, adapter_parameters.max_qp, uint, 0644);
MODULE_PARM_DESC(max_qp, "Lower the number of QPs of devices that are added later (0: do not)");

module_param_named(pkeys, adapter_parameters.pkeys, bool, 0644);
MODULE_PARM_DESC(pkeys, "Put the default partition at index 1 in rxe devices that are added later");

module_param_named(umr_modify_atomic_disabled, adapter_parameters.umr_modify_atomic_disabled,
		   bool, 0644);
MODULE_PARM_DESC(umr_modify_atomic_disabled,
		 "mlx5 devices that are added later refuse a REG_MR with the atomic right");

static const struct adapter_profile *profile;
static bool loaded;

/*
 * ib_register_device() calls this through device_add(), when it has read the device's attributes
 * and has not yet shown the device to any client.
 */
static int class_device_added(struct device *dev)
{
	struct ib_device *ib = rdma_device_to_ibdev(dev);
	int err;

	/* An older device may be in use, and each network namespace has an alias of a device. */
	if (!READ_ONCE(loaded) || dev != &ib->dev)
		return 0;
	if (ib->ops.driver_id != RDMA_DRIVER_RXE && ib->ops.driver_id != RDMA_DRIVER_SIW)
		return 0;

	if (ib->ops.driver_id == profile->carrier)
		err = adapter_device_add(ib, profile);
	else
		err = adapter_device_add(ib, &adapter_profile_none);
	/* The driver core ignores the result, and a test must not pass on the bare carrier. */
	WARN(err, "xrma_adapter: cannot take over %s: %d\n", dev_name(dev), err);
	return err;
}

static struct class_interface interface = { .add_dev = class_device_added };

/* The RDMA core does not export its class, but every device that it allocates points to it. */
static const struct class *find_class(void)
{
	struct ib_device *ib = _ib_alloc_device(sizeof(*ib));
	const struct class *class;

	if (!ib)
		return NULL;
	class = ib->dev.class;
	ib_dealloc_device(ib);
	return class;
}

static int __init adapter_init(void)
{
	int err;

	profile = adapter_profile_find(profile_name);
	if (!profile) {
		pr_err("xrma_adapter: there is no profile %s\n", profile_name);
		return -EINVAL;
	}
	interface.class = find_class();
	if (!interface.class)
		return -ENOMEM;

	err = class_interface_register(&interface);
	if (err)
		return err;
	if (dma) {
		err = adapter_dma_init();
		if (err)
			goto unregister_interface;
	}
	atomic_set(&adapter_debugfs.driver_id, profile->driver_id);
	adapter_debugfs_init();
	WRITE_ONCE(loaded, true);
	return 0;

unregister_interface:
	class_interface_unregister(&interface);
	return err;
}
module_init(adapter_init);

MODULE_DESCRIPTION("Models of RDMA adapters, for the tests of xrma");
MODULE_LICENSE("GPL");
