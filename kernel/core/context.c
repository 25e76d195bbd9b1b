// SPDX-License-Identifier: GPL-2.0
/* Contexts: the owners of a process's regions, queues, listeners and endpoints. */
#include <linux/file.h>
#include <linux/slab.h>

#include "core/endpoint.h"
#include "core/listener.h"
#include "mm/window.h"

static DEFINE_XARRAY_ALLOC1(xrma_contexts);
static u32 xrma_next_context;

/* Returns the first open context whose id is at least @id, with a reference. */
struct xrma_ctx *xrma_ctx_from(unsigned long id)
{
	struct xrma_ctx *ctx;

	xa_lock(&xrma_contexts);
	ctx = xa_find(&xrma_contexts, &id, ULONG_MAX, XA_PRESENT);
	if (ctx)
		xrma_ctx_get(ctx);
	xa_unlock(&xrma_contexts);
	return ctx;
}

void xrma_ctx_put(struct xrma_ctx *ctx)
{
	if (!refcount_dec_and_test(&ctx->refs))
		return;
	put_pid(ctx->opener);
	xrma_space_put(ctx->space);
	xrma_user_uncharge(ctx->user, contexts, 1);
	xrma_user_put(ctx->user);
	xa_destroy(&ctx->regions);
	xa_destroy(&ctx->listeners);
	xa_destroy(&ctx->queues);
	xa_destroy(&ctx->eps);
	kfree(ctx);
}

/* Makes a context for the caller's address space. */
struct xrma_ctx *xrma_ctx_create(void)
{
	struct xrma_ctx *ctx;
	int err = -ENOMEM;

	ctx = kzalloc(sizeof(*ctx), GFP_KERNEL_ACCOUNT);
	if (!ctx)
		return ERR_PTR(-ENOMEM);
	refcount_set(&ctx->refs, 1);
	xa_init_flags(&ctx->regions, XA_FLAGS_ALLOC1);
	xa_init(&ctx->queues);
	xa_init_flags(&ctx->listeners, XA_FLAGS_ALLOC1);
	xa_init(&ctx->eps);

	ctx->user = xrma_user_get_current();
	if (!ctx->user)
		goto free;
	if (xrma_user_charge(ctx->user, contexts, 1)) {
		err = -EDQUOT;
		goto put_user;
	}
	ctx->space = xrma_space_open();
	if (!ctx->space)
		goto uncharge;
	ctx->attacher = xrma_attacher_create(ctx->space, ctx->user);
	if (IS_ERR(ctx->attacher)) {
		err = PTR_ERR(ctx->attacher);
		goto close_space;
	}
	if (xa_alloc_cyclic(&xrma_contexts, &ctx->id, NULL, xa_limit_31b, &xrma_next_context,
			    GFP_KERNEL) < 0)
		goto put_attacher;
	ctx->own_queue = xrma_queue_alloc(ctx);
	if (!ctx->own_queue)
		goto release_id;
	ctx->opener = get_pid(task_tgid(current));
	xa_store(&xrma_contexts, ctx->id, ctx, GFP_NOWAIT);
	return ctx;

release_id:
	xa_erase(&xrma_contexts, ctx->id);
put_attacher:
	fput(ctx->attacher);
close_space:
	xrma_space_close(ctx->space);
	xrma_space_put(ctx->space);
uncharge:
	xrma_user_uncharge(ctx->user, contexts, 1);
put_user:
	xrma_user_put(ctx->user);
free:
	kfree(ctx);
	return ERR_PTR(err);
}

static struct xrma_region *xrma_ctx_create_region(struct xrma_ctx *ctx,
						  const struct xrma_export_args *args)
{
	bool in_dmabuf = args->flags & XRMA_EXPORT_DMABUF;
	struct xrma_region *region;
	u64 addr = args->addr;
	int err;

	if (in_dmabuf) {
		err = xrma_dmabuf_import(ctx->space, ctx->user, &addr, args->length,
					 args->flags & XRMA_WRITE);
		if (err)
			return ERR_PTR(err);
	}
	region = xrma_region_create(ctx->space, ctx->user, addr, args->length, args->flags,
				    args->mode);
	if (in_dmabuf)
		xrma_dmabuf_put(xrma_dmabuf_at(ctx->space, addr));
	return region;
}

int xrma_ctx_export(struct xrma_ctx *ctx, struct xrma_export_args *args)
{
	struct xrma_region *region;
	int err;

	region = xrma_ctx_create_region(ctx, args);
	if (IS_ERR(region))
		return PTR_ERR(region);
	xrma_region_key(region, &args->key);
	WRITE_ONCE(region->ctx, ctx);
	if (region->flags & XRMA_EXPORT_FOR_PEERS)
		WRITE_ONCE(region->peers_of, ctx->id);
	err = xa_alloc_cyclic(&ctx->regions, &region->handle, region, xa_limit_31b,
			      &ctx->next_region, GFP_KERNEL_ACCOUNT);
	if (err < 0) {
		xrma_region_revoke(region);
		return -ENOMEM;
	}
	return 0;
}

int xrma_ctx_revoke(struct xrma_ctx *ctx, const struct xrma_key *key)
{
	struct xrma_region *region = xrma_region_open(key, 0);
	int err = 0;

	if (IS_ERR(region))
		return PTR_ERR(region);
	if (READ_ONCE(region->ctx) != ctx)
		err = -EPERM;
	else if (xa_cmpxchg(&ctx->regions, region->handle, region, NULL, 0) != region)
		err = -EKEYREVOKED;
	else
		xrma_region_revoke(region);
	xrma_region_put(region);
	return err;
}

/*
 * Ends the context's listeners, endpoints and regions. If its user has @requested that,
 * regions are revoked and operations are waited for. If the file is going, this
 * waits for peers up to the recall timeout, and for no operation or fault.
 */
void xrma_ctx_shutdown(struct xrma_ctx *ctx, bool requested)
{
	struct xrma_region *region, *stopped = NULL;
	unsigned long id;
	void *entry;

	/* An incoming endpoint takes this lock to get its handle. */
	xa_lock(&ctx->eps);
	WRITE_ONCE(ctx->closed, true);
	xa_unlock(&ctx->eps);

	xa_for_each(&ctx->listeners, id, entry)
		xrma_listener_close(ctx, id);
	xa_for_each(&ctx->eps, id, entry) {
		xrma_ep_close(ctx, id, requested);
		cond_resched();
	}
	/* All are recalled before any is waited for, so that they share one timeout. */
	xa_for_each(&ctx->regions, id, region) {
		if (xa_cmpxchg(&ctx->regions, id, region, NULL, 0) != region)
			continue;
		xrma_region_stop(region, requested);
		region->next = stopped;
		stopped = region;
	}
	while ((region = stopped)) {
		stopped = region->next;
		xrma_region_finish(region);
		cond_resched();
	}
}

/* The context's file has been released. This drops the file's reference. */
void xrma_ctx_close(struct xrma_ctx *ctx)
{
	xa_erase(&xrma_contexts, ctx->id);
	xrma_ctx_shutdown(ctx, false);
	xrma_queue_close(ctx->own_queue);
	fput(ctx->attacher);
	xrma_space_close(ctx->space);
	xrma_ctx_put(ctx);
}
