/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_DEBUGFS_H
#define ADAPTER_DEBUGFS_H

#include <linux/atomic.h>

/**
 * struct adapter_debugfs - the files of /sys/kernel/debug/xrma_adapter, over all devices
 * @driver_id: the profile's driver, for which the guest makes xrma take the devices
 * @firmware_commands: kernel callers' calls that the real driver would send to firmware
 * @refusals: work requests that the profile has refused with an errno
 * @mrs: MRs from ib_alloc_mr() that exist
 * @valid_mrs: those that have a remote right, from the posting of their REG_MR until they are
 *	deregistered or a completion has shown that they are invalid
 * @valid_atomic_mrs: those of @valid_mrs that have the atomic right
 * @fail_qp_error: so many more moves of a kernel RC QP to the error state will fail
 * @fail_destroy_qp: so many more destructions of a kernel RC QP will fail
 * @fail_dereg_mr: so many more deregistrations of one of @mrs will fail
 * @last_sl: the service level that a kernel RC QP was last given
 * @last_traffic_class: the traffic class likewise
 * @last_pkey_index: the P_Key index likewise
 */
struct adapter_debugfs {
	atomic_t driver_id;
	atomic_t firmware_commands;
	atomic_t refusals;
	atomic_t mrs;
	atomic_t valid_mrs;
	atomic_t valid_atomic_mrs;
	atomic_t fail_qp_error;
	atomic_t fail_destroy_qp;
	atomic_t fail_dereg_mr;
	atomic_t last_sl;
	atomic_t last_traffic_class;
	atomic_t last_pkey_index;
};

extern struct adapter_debugfs adapter_debugfs;

void adapter_debugfs_init(void);

static inline bool adapter_should_fail(atomic_t *failures)
{
	return atomic_dec_if_positive(failures) >= 0;
}

#endif /* ADAPTER_DEBUGFS_H */
