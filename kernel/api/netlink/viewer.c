// SPDX-License-Identifier: GPL-2.0
/* Who may see what through netlink, and the attributes that dumps and events share. */
#include <linux/pid_namespace.h>
#include <net/sock.h>

#include "api/netlink/viewer.h"
#include "base/compat.h"

/* Describes the sender of @request. This takes no references. */
void xrma_viewer_current(struct xrma_viewer *viewer, const struct sk_buff *request)
{
	*viewer = (struct xrma_viewer) {
		.uid = current_uid(),
		.admin = netlink_capable(request, CAP_SYS_ADMIN),
		.net = sock_net(request->sk),
		.pid_ns = task_active_pid_ns(current),
		.user_ns = current_user_ns(),
	};
}

bool xrma_viewer_sees(const struct xrma_viewer *viewer, const struct xrma_owner *owner)
{
	return (viewer->admin || uid_eq(viewer->uid, owner->uid)) &&
	       (xrma_net_cookie(viewer->net) == owner->net_cookie ||
		(viewer->admin && net_eq(viewer->net, &init_net))) &&
	       (!owner->pid || pid_nr_ns(owner->pid, viewer->pid_ns));
}

/* The caller puts the pid. */
void xrma_owner_of_space(struct xrma_owner *owner, struct xrma_space *space)
{
	spin_lock(&space->lock);
	*owner = (struct xrma_owner) { space->uid, space->net_cookie, get_pid(space->tgid) };
	spin_unlock(&space->lock);
}

void xrma_owner_of_link(struct xrma_owner *owner, const struct xrma_link_info *link)
{
	const struct xrma_tenant *tenant = link->tenant;

	*owner = (struct xrma_owner) { tenant->user->uid, xrma_net_cookie(tenant->net) };
}

int xrma_netlink_put_owner(struct sk_buff *skb, const struct xrma_viewer *viewer,
			   const struct xrma_owner *owner)
{
	char comm[TASK_COMM_LEN] = "";
	struct task_struct *task;

	if (nla_put_u32(skb, XRMA_A_UID, from_kuid_munged(viewer->user_ns, owner->uid)))
		return -EMSGSIZE;
	if (!owner->pid)
		return 0;
	rcu_read_lock();
	task = pid_task(owner->pid, PIDTYPE_TGID);
	if (task)
		get_task_comm(comm, task);
	rcu_read_unlock();
	if (nla_put_u32(skb, XRMA_A_PID, pid_nr_ns(owner->pid, viewer->pid_ns)) ||
	    nla_put_string(skb, XRMA_A_COMM, comm))
		return -EMSGSIZE;
	return 0;
}

int xrma_netlink_put_failures(struct sk_buff *skb, const struct xrma_failures *failures)
{
	struct xrma_failure_count counts[XRMA_FAILURE_KINDS];
	unsigned int nr = xrma_failures_read(failures, counts);

	if (!nr)
		return 0;
	return nla_put_64bit(skb, XRMA_A_FAILURES, nr * sizeof(*counts), counts, XRMA_A_PAD);
}

int xrma_netlink_put_link(struct sk_buff *skb, const struct xrma_link_info *link)
{
	if (xrma_netlink_put_u64(skb, XRMA_A_LINK, link->id) ||
	    xrma_netlink_put_u64(skb, XRMA_A_JOB, link->tenant->job_cgroup) ||
	    nla_put_u32(skb, XRMA_A_FLAGS, link->flags) ||
	    nla_put_u32(skb, XRMA_A_ERROR, -link->error) ||
	    nla_put_u32(skb, XRMA_A_ENDPOINTS, link->nr_endpoints) ||
	    nla_put_u32(skb, XRMA_A_LEASES_HELD, link->nr_leases_held) ||
	    xrma_netlink_put_failures(skb, link->failures))
		return -EMSGSIZE;
	if (!link->device)
		return 0;
	if (nla_put(skb, XRMA_A_PEER, sizeof(link->peer), &link->peer) ||
	    nla_put_string(skb, XRMA_A_DEVICE, link->device) ||
	    nla_put_u32(skb, XRMA_A_PORT, link->port) ||
	    nla_put_u32(skb, XRMA_A_QPN, link->qpn))
		return -EMSGSIZE;
	return 0;
}
