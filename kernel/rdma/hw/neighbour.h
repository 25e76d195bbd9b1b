/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_NEIGHBOUR_H
#define XRMA_NEIGHBOUR_H

#include "core/address.h"

int xrma_neighbour_find(struct net *net, const int *interfaces, int nr_interfaces,
			const struct in6_addr *ips, int nr_ips, struct xrma_sockaddr *peer,
			u32 timeout_ms);

#endif /* XRMA_NEIGHBOUR_H */
