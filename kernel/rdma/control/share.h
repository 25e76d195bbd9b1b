/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SHARE_H
#define XRMA_SHARE_H

#include "core/endpoint.h"

struct xrma_link *xrma_share_link(struct xrma_ep *ep, bool *dedicated);

#endif /* XRMA_SHARE_H */
