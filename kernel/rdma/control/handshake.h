/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_HANDSHAKE_H
#define XRMA_HANDSHAKE_H

#include "core/endpoint.h"
#include "rdma/control/wire.h"

struct xrma_link;

/* The connecting side uses these. */
int xrma_handshake_start(struct xrma_ep *ep);
void xrma_handshake_retry(struct xrma_ep *ep);
size_t xrma_handshake_fill_connect(struct xrma_ep *ep, struct xrma_wire_identified_connect *body);
void xrma_handshake_connect_done(struct xrma_ep *ep, int status, const void *body, size_t len);

/* The listening side uses this. */
void xrma_handshake_serve_connect(struct work_struct *work);

/* Both sides use these. */
void xrma_handshake_fill_intro(struct xrma_ep *ep, struct xrma_wire_intro *intro);
int xrma_handshake_receive_intro(struct xrma_ep *ep, const struct xrma_link *link,
				 const struct xrma_wire_intro *intro);
void xrma_handshake_send_ready(struct xrma_ep *ep);
size_t xrma_handshake_fill_ready(struct xrma_ep *ep, struct xrma_wire_proof *proof);
void xrma_handshake_ready_done(struct xrma_ep *ep, int status);
int xrma_handshake_receive_ready(struct xrma_ep *ep, const void *body, size_t len);

#endif /* XRMA_HANDSHAKE_H */
