/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PIN_H
#define XRMA_PIN_H

#include "core/endpoint.h"

struct xrma_link;

int xrma_pin(struct xrma_ep *ep, struct xrma_pin_args *args);
int xrma_unpin(struct xrma_ep *ep, const struct xrma_pin_args *args);
void xrma_pins_abort(struct xrma_link *link);

#endif /* XRMA_PIN_H */
