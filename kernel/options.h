/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_OPTIONS_H
#define XRMA_OPTIONS_H

#include "context.h"

/* Whose a link is. Endpoints of different realms share nothing. */
struct xrma_realm {
	struct xrma_user *user;
	struct net *net;
	u64 job;
	struct mem_cgroup *memcg;	/* charged, but not compared */
};

#define XRMA_MAX_RECV_DEPTH	4096
#define XRMA_MAX_RAILS		8

struct xrma_queue *xrma_options_load(struct xrma_ctx *ctx, struct xrma_options *options,
				     u64 uptr);
bool xrma_options_have_secret(const struct xrma_options *options);
bool xrma_options_device(const struct xrma_options *options, unsigned int n,
			 char name[XRMA_DEVICE_NAME_MAX]);
void xrma_realm_current(struct xrma_realm *realm, struct xrma_ctx *ctx);
void xrma_realm_copy(struct xrma_realm *to, const struct xrma_realm *from);
void xrma_realm_put(struct xrma_realm *realm);

static inline bool xrma_options_stripe(const struct xrma_options *options)
{
	return strchr(options->device, ',');
}

static inline bool xrma_realm_equal(const struct xrma_realm *a, const struct xrma_realm *b)
{
	return a->user == b->user && a->net == b->net && a->job == b->job;
}

#endif /* XRMA_OPTIONS_H */
