/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_TENANT_H
#define XRMA_TENANT_H

#include "core/context.h"

/**
 * struct xrma_tenant - whose a connection is; different tenants never share a link
 * @user: the user who is charged
 * @net: the network namespace
 * @job_cgroup: the id of the cgroup at job_cgroup_depth, which stands for a batch job
 * @memcg: the memory cgroup that is charged; it plays no part in comparing tenants
 * @barred_devices: the devices that its cgroup has no room on, as the transport numbers them
 */
struct xrma_tenant {
	struct xrma_user *user;
	struct net *net;
	u64 job_cgroup;
	struct mem_cgroup *memcg;
	u64 barred_devices;
};

void xrma_tenant_get_current(struct xrma_tenant *tenant, struct xrma_ctx *ctx);
void xrma_tenant_copy(struct xrma_tenant *to, const struct xrma_tenant *from);
void xrma_tenant_put(struct xrma_tenant *tenant);

static inline bool xrma_tenant_equal(const struct xrma_tenant *a, const struct xrma_tenant *b)
{
	return a->user == b->user && a->net == b->net && a->job_cgroup == b->job_cgroup;
}

#endif /* XRMA_TENANT_H */
