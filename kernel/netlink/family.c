// SPDX-License-Identifier: GPL-2.0
/* The generic netlink family, and who may see what through it. */

#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <net/sock.h>

#include "../rdma/link.h"
#include "netlink.h"

/* Takes no references. */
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
	       (viewer->net->net_cookie == owner->net_cookie ||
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

void xrma_owner_of_link(struct xrma_owner *owner, const struct xrma_link *link)
{
	*owner = (struct xrma_owner) { link->realm.user->uid, link->realm.net->net_cookie };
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
	return nla_put_u32(skb, XRMA_A_PID, pid_nr_ns(owner->pid, viewer->pid_ns)) ?:
	       nla_put_string(skb, XRMA_A_COMM, comm);
}

/* The link's teardown has not got as far as its queue pair. */
int xrma_netlink_put_link(struct sk_buff *skb, const struct xrma_link *link)
{
	int err = xrma_netlink_put_u64(skb, XRMA_A_LINK, link->id) ?:
		  xrma_netlink_put_u64(skb, XRMA_A_JOB, link->realm.job) ?:
		  nla_put_u32(skb, XRMA_A_FLAGS, link->options.flags) ?:
		  nla_put_u32(skb, XRMA_A_ERROR, -READ_ONCE(link->error)) ?:
		  nla_put_u32(skb, XRMA_A_ENDPOINTS, READ_ONCE(link->nr_eps)) ?:
		  nla_put_u32(skb, XRMA_A_LEASES_HELD, READ_ONCE(link->nr_imports));

	if (err || !smp_load_acquire(&link->up))	/* see xrma_link_up() */
		return err;
	return nla_put(skb, XRMA_A_PEER, sizeof(link->peer), &link->peer) ?:
	       nla_put_string(skb, XRMA_A_DEVICE, link->device->ib->name) ?:
	       nla_put_u32(skb, XRMA_A_PORT, link->port) ?:
	       nla_put_u32(skb, XRMA_A_QPN, link->qp->qp_num);
}

static const struct genl_small_ops xrma_commands[] = {
	{ .cmd = XRMA_CMD_CONTEXT_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_REGION_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_WINDOW_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_REGISTRATION_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_LINK_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_ENDPOINT_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_SUBSCRIBE, .doit = xrma_events_subscribe },
};

/* With no policy, a request that has an attribute is refused. */
struct genl_family xrma_family __ro_after_init = {
	.name = XRMA_GENL_NAME,
	.version = XRMA_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.small_ops = xrma_commands,
	.n_small_ops = ARRAY_SIZE(xrma_commands),
};

static int xrma_netlink_released(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *notify = data;

	if (event == NETLINK_URELEASE && notify->protocol == NETLINK_GENERIC)
		xrma_events_unsubscribe(notify->net, notify->portid);
	return NOTIFY_DONE;
}

static struct notifier_block xrma_netlink_notifier = {
	.notifier_call = xrma_netlink_released,
};

int __init xrma_netlink_init(void)
{
	int err = netlink_register_notifier(&xrma_netlink_notifier);

	if (err)
		return err;
	err = genl_register_family(&xrma_family);
	if (err)
		netlink_unregister_notifier(&xrma_netlink_notifier);
	return err;
}

void xrma_netlink_exit(void)
{
	genl_unregister_family(&xrma_family);
	netlink_unregister_notifier(&xrma_netlink_notifier);
	xrma_events_unsubscribe(NULL, 0);
}
