/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CONTEXT_H
#define XRMA_CONTEXT_H

#include <linux/fs.h>
#include <linux/xarray.h>

#include "base/user.h"
#include "mm/region.h"

/**
 * struct xrma_ctx - an open /dev/xrma
 * @refs: one for the file, and one for each queue, listener and endpoint
 * @id: its index in the table of open contexts
 * @space: the only address space that may use it
 * @opener: the process that opened it
 * @user: the user who is charged for its objects
 * @flags: XRMA_CONFIG_* flags
 * @closed: it takes no further call and no new endpoint; set under the lock of @eps
 * @attacher: the file that its windows are mappings of
 * @own_queue: a queue without rings, for blocking calls and for endpoints that name no queue
 * @regions: its exports, by handle
 * @queues: its queues, by id
 * @listeners: its listeners, by handle
 * @eps: its endpoints, by handle
 * @next_queue: the next id to try in @queues. Ids and handles are allocated cyclically, so
 *	that using a stale one is an error.
 * @next_region: the next handle to try in @regions
 * @next_listener: the next handle to try in @listeners
 * @next_ep: the next handle to try in @eps
 * @clock: puts its messages, sends and receives in order, whichever queue they are on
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
	atomic64_t clock;
};

struct xrma_ctx *xrma_ctx_create(void);
struct xrma_ctx *xrma_ctx_from(unsigned long id);
int xrma_ctx_export(struct xrma_ctx *ctx, struct xrma_export_args *args);
int xrma_ctx_revoke(struct xrma_ctx *ctx, const struct xrma_key *key);
void xrma_ctx_shutdown(struct xrma_ctx *ctx, bool requested);
void xrma_ctx_close(struct xrma_ctx *ctx);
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

/* Returns a number that is above 0, and above all that it has returned before. */
static inline u64 xrma_ctx_tick(struct xrma_ctx *ctx)
{
	return atomic64_inc_return(&ctx->clock);
}

static inline bool xrma_ctx_restarts(const struct xrma_ctx *ctx)
{
	return READ_ONCE(ctx->flags) & XRMA_CONFIG_RESTART;
}

/* Returns the error of a wait that a signal has ended. As on a socket, a timeout bars a restart. */
static inline int xrma_ctx_interrupted(const struct xrma_ctx *ctx, bool has_timeout)
{
	return xrma_ctx_restarts(ctx) && !has_timeout ? -ERESTARTSYS : -EINTR;
}

/* Returns whether zero-copy is strict on an endpoint with these XRMA_OPT_* flags. */
static inline bool xrma_ctx_zcopy(const struct xrma_ctx *ctx, u32 options)
{
	return options & XRMA_OPT_ZCOPY || READ_ONCE(ctx->flags) & XRMA_CONFIG_ZCOPY ||
	       xrma_setting(force_zcopy);
}

#endif /* XRMA_CONTEXT_H */
