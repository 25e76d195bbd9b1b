/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_GRANT_H
#define XRMA_GRANT_H

#include <linux/types.h>

struct xrma_link;
struct xrma_region;
struct xrma_request;

int xrma_grant(struct xrma_request *request);
bool xrma_grant_offer(struct xrma_link *link, struct xrma_region *parts, struct list_head *leases);

#endif /* XRMA_GRANT_H */
