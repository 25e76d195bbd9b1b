// SPDX-License-Identifier: GPL-2.0
/* What tests read from the model, and the failures that they order from it. */
#include <linux/debugfs.h>

#include "debugfs.h"

struct adapter_debugfs adapter_debugfs;

#define CREATE(dir, name, mode) debugfs_create_atomic_t(#name, mode, dir, &adapter_debugfs.name)

void adapter_debugfs_init(void)
{
	struct dentry *dir = debugfs_create_dir("xrma_adapter", NULL);

	CREATE(dir, driver_id, 0444);
	CREATE(dir, firmware_commands, 0444);
	CREATE(dir, refusals, 0444);
	CREATE(dir, mrs, 0444);
	CREATE(dir, valid_mrs, 0444);
	CREATE(dir, valid_atomic_mrs, 0444);
	CREATE(dir, fail_qp_error, 0644);
	CREATE(dir, fail_destroy_qp, 0644);
	CREATE(dir, fail_dereg_mr, 0644);
	CREATE(dir, last_sl, 0444);
	CREATE(dir, last_traffic_class, 0444);
	CREATE(dir, last_pkey_index, 0444);
}
