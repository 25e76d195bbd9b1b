/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_QUOTA_H
#define XRMA_QUOTA_H

struct xrma_ep;

int xrma_quota_charge(struct xrma_ep *ep);
void xrma_quota_uncharge(struct xrma_ep *ep);
void xrma_quota_release(struct xrma_ep *ep);

#endif /* XRMA_QUOTA_H */
