/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_HELLO_H
#define XRMA_HELLO_H

#include "core/tenant.h"
#include "rdma/control/wire.h"

struct xrma_link;

/**
 * struct xrma_hello - the first thing that the two sides of a link tell each other
 * @nonce: this side's random number, which proofs of a secret are bound to
 * @peer: the peer's hello; set before the link is up
 */
struct xrma_hello {
	u8 nonce[16];
	struct xrma_wire_hello peer;
};

void xrma_hello_init(struct xrma_hello *hello);
void xrma_hello_fill(const struct xrma_link *link, struct xrma_wire_hello *wire);
int xrma_hello_receive(struct xrma_link *link, const void *data, size_t len);
bool xrma_link_suits(const struct xrma_link *link, const struct xrma_tenant *tenant,
		     const struct xrma_options *options);

void xrma_proof_make(struct xrma_wire_proof *proof, const struct xrma_hello *hello,
		     const struct xrma_options *options, u32 id, __be16 port);
bool xrma_proof_check(const struct xrma_wire_proof *proof, const struct xrma_hello *hello,
		      const struct xrma_options *options, u32 id, __be16 port);

#endif /* XRMA_HELLO_H */
