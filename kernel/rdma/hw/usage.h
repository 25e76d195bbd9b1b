/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_USAGE_H
#define XRMA_USAGE_H

#include "base/user.h"
#include "rdma/hw/device.h"

/**
 * struct xrma_usage - what one user holds of one device
 * @list: links it into the device's usages, under xrma_usage_lock
 * @refs: one for each queue pair that has been bound and not yet freed
 * @device: the device, with a reference
 * @user: the user, whom those queue pairs keep alive
 * @qps: the queue pairs that are bound
 * @mrs: the MRs of leases and pins
 */
struct xrma_usage {
	struct list_head list;
	refcount_t refs;
	struct xrma_device *device;
	struct xrma_user *user;
	atomic_t qps;
	atomic_t mrs;
};

struct xrma_usage *xrma_usage_get(struct xrma_device *device, struct xrma_user *user);
void xrma_usage_put(struct xrma_usage *usage);
int xrma_usage_charge_qp(struct xrma_usage *usage);
void xrma_usage_uncharge_qp(struct xrma_usage *usage);
int xrma_usage_charge_mr(struct xrma_usage *usage);
void xrma_usage_uncharge_mr(struct xrma_usage *usage);
u64 xrma_usage_barred_devices(void);

#endif /* XRMA_USAGE_H */
