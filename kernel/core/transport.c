// SPDX-License-Identifier: GPL-2.0
/* The transports that have registered, and the choice among them. */
#include "core/transport.h"

/* The index is the transport's kind. Transports register while the module is loading. */
static const struct xrma_transport *xrma_transports[XRMA_EP_PLAIN + 1] __ro_after_init;

void __init xrma_transport_register(const struct xrma_transport *transport)
{
	if (WARN_ON_ONCE(transport->kind >= ARRAY_SIZE(xrma_transports)))
		return;
	xrma_transports[transport->kind] = transport;
}

const struct xrma_transport *xrma_transport_local(void)
{
	return xrma_transports[XRMA_EP_LOCAL];
}

/* Returns the transport that reaches other hosts with these options. */
const struct xrma_transport *xrma_transport_remote(const struct xrma_options *options)
{
	if (options->flags & XRMA_OPT_PLAIN)
		return xrma_transports[XRMA_EP_PLAIN];
	return xrma_transports[XRMA_EP_LINK];
}

u64 xrma_transport_features(void)
{
	u64 features = 0;
	size_t kind;

	for (kind = 0; kind < ARRAY_SIZE(xrma_transports); kind++)
		if (xrma_transports[kind] && xrma_transports[kind]->features)
			features |= xrma_transports[kind]->features();
	return features;
}

void xrma_transport_settings_changed(void)
{
	size_t kind;

	for (kind = 0; kind < ARRAY_SIZE(xrma_transports); kind++)
		if (xrma_transports[kind] && xrma_transports[kind]->settings_changed)
			xrma_transports[kind]->settings_changed();
}

int xrma_transport_walk_links(xrma_link_fn fn, void *arg)
{
	size_t kind;
	int err = 0;

	for (kind = 0; kind < ARRAY_SIZE(xrma_transports) && !err; kind++)
		if (xrma_transports[kind] && xrma_transports[kind]->walk_links)
			err = xrma_transports[kind]->walk_links(fn, arg);
	return err;
}
