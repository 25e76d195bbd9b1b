/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_EVENT_H
#define XRMA_EVENT_H

#include <net/genetlink.h>

#include "core/monitor.h"

extern const struct xrma_monitor_ops xrma_event_ops;

int xrma_events_subscribe(struct sk_buff *request, struct genl_info *info);
void xrma_events_unsubscribe(const struct net *net, u32 portid);

#endif /* XRMA_EVENT_H */
