/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_DEVICE_H
#define ADAPTER_DEVICE_H

#include <linux/xarray.h>

#include "profiles.h"

/* No carrier takes more SGEs in a request. */
#define ADAPTER_MAX_SGE		32
/* The index of the default partition, in a device that has two. */
#define ADAPTER_PKEY_INDEX	1

/**
 * struct adapter_device - an rxe or siw device that the model has taken over
 * @carrier: the operations that it had
 * @ib: the device, whose attributes and operations are now the model's
 * @profile: what it behaves as
 * @carrier_attrs: the attributes that it had
 * @mrs: each struct adapter_mr by the index in its key; this array's lock guards their states
 * @nr_mrs: the number of @mrs, and of those that are being made
 * @nr_qps: the number of kernel RC QPs likewise
 * @pkeys: the port has two partitions
 * @umr_modify_atomic_disabled: the parameter of that name, when the device was added
 */
struct adapter_device {
	typeof_member(struct ib_device, ops) carrier;
	struct ib_device *ib;
	const struct adapter_profile *profile;
	struct ib_device_attr carrier_attrs;
	struct xarray mrs;
	atomic_t nr_mrs;
	atomic_t nr_qps;
	bool pkeys;
	bool umr_modify_atomic_disabled;
};

/* Warns, once for each rule, if a caller has broken it. The value is that of the condition. */
#define ADAPTER_BROKEN(dev, condition, rule) \
	WARN_ONCE(condition, "xrma_adapter: %s: " rule "\n", (dev)->profile->name)

int adapter_device_add(struct ib_device *ib, const struct adapter_profile *profile);
struct adapter_device *adapter_device_of(const struct ib_device *ib);
void adapter_device_command(struct adapter_device *dev, enum adapter_command command);

static inline bool adapter_has(const struct adapter_device *dev, enum adapter_quirk quirk)
{
	return dev->profile->quirks & quirk;
}

static inline bool adapter_is_iwarp(const struct adapter_device *dev)
{
	return dev->carrier.driver_id == RDMA_DRIVER_SIW;
}

/* The RDMA core allocates QPs and CQs, and the model's part of each follows the carrier's. */
static inline size_t adapter_offset(size_t carrier_size)
{
	return ALIGN(carrier_size, sizeof(u64));
}

#endif /* ADAPTER_DEVICE_H */
