/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_FAMILY_H
#define XRMA_FAMILY_H

#include <net/genetlink.h>

extern struct genl_family xrma_family;

int xrma_netlink_init(void);
void xrma_netlink_exit(void);

#endif /* XRMA_FAMILY_H */
