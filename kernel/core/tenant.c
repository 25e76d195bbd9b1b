// SPDX-License-Identifier: GPL-2.0
/* Tenants: the user, network namespace and batch job that a connection belongs to. */
#include <linux/cgroup.h>
#include <linux/memcontrol.h>
#include <linux/nsproxy.h>
#include <net/net_namespace.h>

#include "core/tenant.h"

static u64 xrma_current_job_cgroup(void)
{
	u64 id = 0;
#ifdef CONFIG_CGROUPS
	struct cgroup *cgroup;

	rcu_read_lock();
	cgroup = cgroup_ancestor(task_dfl_cgroup(current), xrma_setting(job_cgroup_depth));
	if (!cgroup)
		cgroup = task_dfl_cgroup(current);
	id = cgroup_id(cgroup);
	rcu_read_unlock();
#endif
	return id;
}

/* Fills in the caller's tenant. As with a copy, xrma_tenant_put() must follow. */
void xrma_tenant_get_current(struct xrma_tenant *tenant, struct xrma_ctx *ctx)
{
	*tenant = (struct xrma_tenant) {
		.user = xrma_user_get(ctx->user),
		.net = get_net(current->nsproxy->net_ns),
		.job_cgroup = xrma_current_job_cgroup(),
		.memcg = get_mem_cgroup_from_mm(current->mm),
	};
}

void xrma_tenant_copy(struct xrma_tenant *to, const struct xrma_tenant *from)
{
	*to = *from;
	xrma_user_get(to->user);
	get_net(to->net);
#ifdef CONFIG_MEMCG
	if (to->memcg)
		css_get(&to->memcg->css);
#endif
}

void xrma_tenant_put(struct xrma_tenant *tenant)
{
	mem_cgroup_put(tenant->memcg);
	put_net(tenant->net);
	xrma_user_put(tenant->user);
}
