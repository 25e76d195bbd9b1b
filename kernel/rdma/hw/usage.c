// SPDX-License-Identifier: GPL-2.0
/* Each user's share of a device, whose queue pairs and MRs all programs on the host draw on. */
#include <linux/cgroup_rdma.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "rdma/hw/usage.h"

static DEFINE_SPINLOCK(xrma_usage_lock);
/* A look at a cgroup takes its room for a moment, which another look must not see. */
static DEFINE_MUTEX(xrma_cgroup_lock);

struct xrma_usage *xrma_usage_get(struct xrma_device *device, struct xrma_user *user)
{
	struct xrma_usage *usage, *new = kzalloc(sizeof(*new), GFP_KERNEL);

	if (!new)
		return NULL;
	spin_lock(&xrma_usage_lock);
	list_for_each_entry(usage, &device->usages, list) {
		if (usage->user == user) {
			refcount_inc(&usage->refs);
			spin_unlock(&xrma_usage_lock);
			kfree(new);
			return usage;
		}
	}
	refcount_set(&new->refs, 1);
	new->device = xrma_device_get(device);
	new->user = user;
	list_add(&new->list, &device->usages);
	spin_unlock(&xrma_usage_lock);
	return new;
}

void xrma_usage_put(struct xrma_usage *usage)
{
	if (!xrma_put_and_lock(&usage->refs, &xrma_usage_lock))
		return;
	list_del(&usage->list);
	spin_unlock(&xrma_usage_lock);
	WARN_ON_ONCE(atomic_read(&usage->qps) || atomic_read(&usage->mrs));
	xrma_device_put(usage->device);
	kfree(usage);
}

/* Counts one more in @held, unless that would pass a user's share of the device's @total. */
static int xrma_usage_charge(atomic_t *held, u32 total)
{
	u64 share = DIV_ROUND_UP_ULL(total * xrma_setting(user_max_device_percent), 100);

	if (atomic_inc_return(held) <= share)
		return 0;
	atomic_dec(held);
	return -EDQUOT;
}

int xrma_usage_charge_qp(struct xrma_usage *usage)
{
	return xrma_usage_charge(&usage->qps, usage->device->max_qps);
}

void xrma_usage_uncharge_qp(struct xrma_usage *usage)
{
	atomic_dec(&usage->qps);
}

/* Charges an MR to both the user's limit and the user's share of the device. */
int xrma_usage_charge_mr(struct xrma_usage *usage)
{
	int err = xrma_user_charge(usage->user, mrs, 1);

	if (err)
		return err;
	err = xrma_usage_charge(&usage->mrs, usage->device->max_mrs);
	if (err)
		xrma_user_uncharge(usage->user, mrs, 1);
	return err;
}

void xrma_usage_uncharge_mr(struct xrma_usage *usage)
{
	atomic_dec(&usage->mrs);
	xrma_user_uncharge(usage->user, mrs, 1);
}

static bool xrma_cgroup_has_room(struct ib_device *ib)
{
#ifdef CONFIG_CGROUP_RDMA
	enum rdmacg_resource_type resource;
	struct rdma_cgroup *cgroup;

	for (resource = 0; resource < RDMACG_RESOURCE_MAX; resource++) {
		if (rdmacg_try_charge(&cgroup, &ib->cg_device, resource))
			return false;
		rdmacg_uncharge(cgroup, &ib->cg_device, resource);
	}
#endif
	return true;
}

/*
 * Returns the bits of the devices on which the caller's rdma cgroup has no room left. Only the
 * running task can be charged, and workers make most queue pairs and MRs. So the cgroup decides
 * whether a connection may use a device, and the share decides how much of it.
 */
u64 xrma_usage_barred_devices(void)
{
	struct xrma_device *device;
	u64 barred = 0;

	down_read(&xrma_devices_lock);
	mutex_lock(&xrma_cgroup_lock);
	list_for_each_entry(device, &xrma_devices, list)
		if (!xrma_cgroup_has_room(device->ib))
			barred |= device->bit;
	mutex_unlock(&xrma_cgroup_lock);
	up_read(&xrma_devices_lock);
	return barred;
}
