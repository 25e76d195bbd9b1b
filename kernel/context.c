// SPDX-License-Identifier: GPL-2.0
/* Contexts: the life of an open /dev/xrma. */
#include <linux/file.h>
#include <linux/slab.h>

#include "compat.h"
#include "endpoint.h"
#include "ioctl.h"
#include "listener.h"
#include "mm/window.h"

static DEFINE_XARRAY_ALLOC1(xrma_contexts);
static u32 xrma_next_context;

bool xrma_loaded;

/* The first open context from @id on, with a reference */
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

static int xrma_ctx_open(struct inode *inode, struct file *file)
{
	struct xrma_ctx *ctx;
	int err = -ENOMEM;

	if (!smp_load_acquire(&xrma_loaded))	/* see xrma_init() */
		return -ENODEV;
	if (!current->mm)
		return -EINVAL;
	ctx = kzalloc(sizeof(*ctx), GFP_KERNEL_ACCOUNT);
	if (!ctx)
		return -ENOMEM;
	refcount_set(&ctx->refs, 1);
	xa_init_flags(&ctx->regions, XA_FLAGS_ALLOC1);
	xa_init_flags(&ctx->queues, XA_FLAGS_ALLOC1);
	xa_init_flags(&ctx->listeners, XA_FLAGS_ALLOC1);
	xa_init_flags(&ctx->eps, XA_FLAGS_ALLOC1);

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

	file->private_data = ctx;
	return nonseekable_open(inode, file);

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
	return err;
}

/*
 * Ends the context's listeners, endpoints and regions. If its user asks for that,
 * regions are revoked and operations are waited for. If the file is going, this
 * waits for peers up to the recall timeout, and for no operation or fault.
 */
void xrma_ctx_empty(struct xrma_ctx *ctx, bool asked)
{
	struct xrma_region *region, *stopped = NULL;
	unsigned long id;
	void *entry;

	/* Under the lock that an incoming endpoint takes to get its handle */
	xa_lock(&ctx->eps);
	WRITE_ONCE(ctx->closed, true);
	xa_unlock(&ctx->eps);

	xa_for_each(&ctx->listeners, id, entry)
		xrma_listener_close(ctx, id);
	xa_for_each(&ctx->eps, id, entry) {
		xrma_ep_close(ctx, id, asked);
		cond_resched();
	}
	/* All are recalled before any is waited for, so that they share one timeout. */
	xa_for_each(&ctx->regions, id, region) {
		if (xa_cmpxchg(&ctx->regions, id, region, NULL, 0) != region)
			continue;
		xrma_region_stop(region, asked);
		region->next = stopped;
		stopped = region;
	}
	while ((region = stopped)) {
		stopped = region->next;
		xrma_region_finish(region);
		cond_resched();
	}
}

/* A child may keep the file open, but peers must hear of the opener's exit or exec. */
static int xrma_ctx_flush(struct file *file, fl_owner_t id)
{
	struct xrma_ctx *ctx = file->private_data;

	if (task_tgid(current) == ctx->opener &&
	    (current->mm ? xrma_ctx_check(ctx) : !atomic_read(&current->signal->live)))
		xrma_ctx_empty(ctx, false);
	return 0;
}

static int xrma_ctx_release(struct inode *inode, struct file *file)
{
	struct xrma_ctx *ctx = file->private_data;

	xa_erase(&xrma_contexts, ctx->id);
	xrma_ctx_empty(ctx, false);
	xrma_queue_close(ctx->own_queue);
	fput(ctx->attacher);
	xrma_space_close(ctx->space);
	xrma_ctx_put(ctx);
	return 0;
}

/* Maps the status page, which belongs to the address space and outlives the context. */
static int xrma_ctx_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct xrma_ctx *ctx = file->private_data;
	int err = xrma_ctx_check(ctx);

	if (err)
		return err;
	if (vma->vm_pgoff || vma_pages(vma) != 1 || vma->vm_flags & VM_WRITE)
		return -EINVAL;
	vm_flags_clear(vma, VM_EXEC | VM_MAYWRITE | VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTCOPY | VM_IO);
	err = vm_insert_page(vma, vma->vm_start, virt_to_page(ctx->space->status));
	if (!err)
		vma_set_file(vma, ctx->attacher);
	return err;
}

const struct file_operations xrma_ctx_fops = {
	.owner = THIS_MODULE,
	.open = xrma_ctx_open,
	.flush = xrma_ctx_flush,
	.release = xrma_ctx_release,
	.mmap = xrma_ctx_mmap,
	.unlocked_ioctl = xrma_ctx_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};
