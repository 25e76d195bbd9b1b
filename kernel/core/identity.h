/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_IDENTITY_H
#define XRMA_IDENTITY_H

#include "core/listener.h"

int xrma_identity_expect(struct xrma_listener *listener, u64 identity, u32 *handle);
struct xrma_ep *xrma_identity_arrive(struct xrma_listener *listener, u64 identity,
				     const struct xrma_transport *transport);
bool xrma_identity_forget(struct xrma_ep *ep);
void xrma_identity_stop(struct xrma_listener *listener);

#endif /* XRMA_IDENTITY_H */
