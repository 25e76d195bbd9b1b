/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DUMP_H
#define XRMA_DUMP_H

#include <linux/netlink.h>

int xrma_dump(struct sk_buff *skb, struct netlink_callback *cb);

#endif /* XRMA_DUMP_H */
