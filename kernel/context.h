/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CONTEXT_H
#define XRMA_CONTEXT_H

#include <linux/fs.h>
#include <linux/xarray.h>

#include "mm/region.h"
#include "user.h"

/**
 * struct xrma_ctx - an open /dev/xrma
 * @refs: the file's, and one for each queue, listener and endpoint
 * @id: in the table of open contexts
 * @space: the only address space that may use it
 * @opener: that process
 * @user: who is charged
 * @flags: XRMA_CONFIG_*
 * @closed: it takes no further call, and no new endpoint
 * @attacher: the file behind its windows
 * @own_queue: has no rings; for blocking calls, and endpoints that name no queue
 * @regions: its exports
 * @queues: by id
 * @listeners: by handle
 * @eps: by handle
 * @next_queue: handles are not reused soon, so that a stale one is an error
 * @next_region: likewise
 * @next_listener: likewise
 * @next_ep: likewise
 */
struct xrma_ctx {
	refcount_t refs;
	u32 id;
	struct xrma_space *space;
	struct pid *opener;
	struct xrma_user *user;
	u32 flags;
	bool closed;
	struct file *attacher;
	struct xrma_queue *own_queue;
	struct xarray regions;
	struct xarray queues;
	struct xarray listeners;
	struct xarray eps;
	u32 next_queue;
	u32 next_region;
	u32 next_listener;
	u32 next_ep;
};

extern const struct file_operations xrma_ctx_fops;
extern bool xrma_loaded;

struct xrma_ctx *xrma_ctx_from(unsigned long id);
void xrma_ctx_empty(struct xrma_ctx *ctx, bool asked);
void xrma_ctx_put(struct xrma_ctx *ctx);

static inline struct xrma_ctx *xrma_ctx_get(struct xrma_ctx *ctx)
{
	refcount_inc(&ctx->refs);
	return ctx;
}

static inline int xrma_ctx_check(const struct xrma_ctx *ctx)
{
	return xrma_space_check(ctx->space);
}

/* Whether zero-copy is strict on an endpoint with these XRMA_OPT_* flags */
static inline bool xrma_ctx_zcopy(const struct xrma_ctx *ctx, u32 options)
{
	return options & XRMA_OPT_ZCOPY || READ_ONCE(ctx->flags) & XRMA_CONFIG_ZCOPY ||
	       xrma_setting(force_zcopy);
}

#endif /* XRMA_CONTEXT_H */
