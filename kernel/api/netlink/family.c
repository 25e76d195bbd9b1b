// SPDX-License-Identifier: GPL-2.0
/* The generic netlink family, and its commands. */
#include <linux/module.h>

#include "api/netlink/dump.h"
#include "api/netlink/event.h"
#include "api/netlink/family.h"

static const struct genl_small_ops xrma_commands[] = {
	{ .cmd = XRMA_CMD_CONTEXT_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_REGION_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_WINDOW_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_REGISTRATION_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_LINK_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_ENDPOINT_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_LISTENER_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_OPERATION_GET, .dumpit = xrma_dump },
	{ .cmd = XRMA_CMD_SUBSCRIBE, .doit = xrma_events_subscribe },
};

/* A request that has an attribute is refused. With no policy, older kernels would ignore it. */
static const struct nla_policy xrma_policy[] = { { .type = NLA_REJECT }, { .type = NLA_REJECT } };

struct genl_family xrma_family __ro_after_init = {
	.name = XRMA_GENL_NAME,
	.version = XRMA_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.policy = xrma_policy,
	.maxattr = ARRAY_SIZE(xrma_policy) - 1,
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
	int err;

	xrma_monitor = &xrma_event_ops;
	err = netlink_register_notifier(&xrma_netlink_notifier);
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
