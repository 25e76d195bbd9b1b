// SPDX-License-Identifier: GPL-2.0
/*
 * Watches: ranges whose changes a process reads from memory.
 *
 * A slot is odd while its watch is good, and grows by one when that fires or is
 * removed. A watch that has fired leaves the space's tree, and stays on a list
 * until it is removed, so there is nothing to overflow.
 */

#include <linux/anon_inodes.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "../compat.h"
#include "../ioctl.h"
#include "watch.h"

#define XRMA_WATCHER_SLOTS	16384
#define XRMA_WATCHER_MAX_SLOTS	SZ_16M

struct xrma_watch {
	struct xrma_range range;
	struct xrma_space *space;
	struct xrma_watcher *watcher;	/* NULL once it is removed */
	struct list_head fired;
	u64 user_data;
	u32 slot;
	u32 value;
	refcount_t refs;		/* its slot's, and its range's */
};

static u32 xrma_watch_step(struct xrma_watch *watch)
{
	u32 *slot = &watch->watcher->page->slots[watch->slot];

	lockdep_assert_held(&watch->space->lock);
	WRITE_ONCE(*slot, *slot + 1);
	return *slot;
}

static void xrma_watch_fire(struct xrma_watch *watch)
{
	struct xrma_watcher *watcher = watch->watcher;

	xrma_watch_step(watch);
	list_add_tail(&watch->fired, &watcher->fired);
	WRITE_ONCE(watcher->page->fired, watcher->page->fired + 1);
	wake_up_poll(&watcher->wait, EPOLLIN | EPOLLRDNORM);
	xrma_count(watches_fired);
}

static void xrma_watch_invalidate(struct xrma_range *range, unsigned long start, unsigned long end)
{
	struct xrma_watch *watch = container_of(range, struct xrma_watch, range);

	spin_lock(&watch->space->lock);
	if (watch->watcher && list_empty(&watch->fired)) {
		xrma_watch_fire(watch);
		refcount_dec(&range->refs);	/* the walk has another */
	}
	spin_unlock(&watch->space->lock);
}

static void xrma_watch_put(struct xrma_watch *watch)
{
	if (refcount_dec_and_test(&watch->refs))
		kfree(watch);
}

static void xrma_watch_release(struct xrma_range *range)
{
	xrma_watch_put(container_of(range, struct xrma_watch, range));
}

static const struct xrma_range_ops xrma_watch_ops = {
	.invalidate = xrma_watch_invalidate,
	.release = xrma_watch_release,
};

/* A change that is under way is waited for, and one that begins meanwhile fires it. */
static int xrma_watch_start(struct xrma_watch *watch, struct xrma_watch_args *args)
{
	struct xrma_watcher *watcher = watch->watcher;
	struct xrma_space *space = watch->space;
	struct xrma_probe probe;
	int err;

	err = xrma_space_arm(space) ?:
	      xrma_probe_begin(&probe, space, args->addr, args->addr + args->length, true);
	if (err)
		return err;
	err = xa_alloc(&watcher->watches, &watch->slot, NULL, XA_LIMIT(0, watcher->slots - 1),
		       GFP_KERNEL_ACCOUNT);
	if (!err) {
		args->slot = watch->slot;
		spin_lock(&space->lock);
		watch->value = xrma_watch_step(watch);
		args->value = watch->value;
		refcount_set(&watch->refs, probe.stale ? 1 : 2);
		if (probe.stale)
			xrma_watch_fire(watch);
		else
			xrma_range_add(space, &watch->range, &xrma_watch_ops, probe.start,
				       probe.end);
		spin_unlock(&space->lock);
		xa_store(&watcher->watches, watch->slot, watch, GFP_NOWAIT);
	}
	xrma_probe_end(&probe);
	return err == -EBUSY ? -ENOSPC : err;
}

int xrma_watch_add(struct xrma_watcher *watcher, struct xrma_watch_args *args)
{
	struct xrma_watch *watch;
	int err = -ENOMEM;

	if (args->addr + args->length < args->addr)
		return -EOVERFLOW;
	if (!args->length || args->addr + args->length > TASK_SIZE)
		return -EINVAL;
	if (xrma_user_charge(watcher->user, watches, 1))
		return -EDQUOT;
	watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (watch) {
		watch->space = watcher->space;
		watch->watcher = watcher;
		watch->user_data = args->user_data;
		INIT_LIST_HEAD(&watch->fired);
		err = xrma_watch_start(watch, args);
	}
	if (err) {
		kfree(watch);
		xrma_user_uncharge(watcher->user, watches, 1);
	}
	return err;
}

int xrma_watch_remove(struct xrma_watcher *watcher, u32 slot, u32 value)
{
	struct xrma_space *space = watcher->space;
	struct xrma_watch *watch;
	bool good = false;

	/* The slot must be even before it can be taken again. */
	spin_lock(&space->lock);
	xa_lock(&watcher->watches);
	watch = xa_load(&watcher->watches, slot);
	if (watch && watch->value != value)
		watch = NULL;
	if (watch)
		__xa_erase(&watcher->watches, slot);
	xa_unlock(&watcher->watches);
	if (watch) {
		good = list_empty(&watch->fired);
		if (good)
			xrma_watch_step(watch);
		else
			WRITE_ONCE(watcher->page->fired, watcher->page->fired - 1);
		list_del(&watch->fired);
		watch->watcher = NULL;
	}
	spin_unlock(&space->lock);
	if (!watch)
		return -EBADF;
	if (good)
		xrma_range_put(space, &watch->range);
	xrma_watch_put(watch);
	xrma_user_uncharge(watcher->user, watches, 1);
	return 0;
}

int xrma_watch_list_fired(struct xrma_watcher *watcher, struct xrma_fired_args *args)
{
	struct xrma_watch *watch;

	if (args->reserved)
		return -EINVAL;
	args->nr = 0;
	spin_lock(&watcher->space->lock);
	list_for_each_entry(watch, &watcher->fired, fired) {
		if (args->nr == ARRAY_SIZE(args->user_data))
			break;
		args->user_data[args->nr++] = watch->user_data;
	}
	spin_unlock(&watcher->space->lock);
	return 0;
}

static __poll_t xrma_watcher_poll(struct file *file, poll_table *wait)
{
	struct xrma_watcher *watcher = file->private_data;

	poll_wait(file, &watcher->wait, wait);
	return READ_ONCE(watcher->page->fired) ? EPOLLIN | EPOLLRDNORM : 0;
}

/* A forked child reads zeroes, so every watch has fired there. */
static vm_fault_t xrma_watcher_fault(struct vm_fault *vmf)
{
	struct xrma_watcher *watcher = vmf->vma->vm_file->private_data;
	size_t offset = watcher->size;

	if (vmf->vma->vm_mm == watcher->space->mm && vmf->pgoff < PFN_DOWN(watcher->size))
		offset = vmf->pgoff << PAGE_SHIFT;
	vmf->page = vmalloc_to_page((void *)watcher->page + offset);
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct xrma_watcher_vm_ops = {
	.fault = xrma_watcher_fault,
};

static int xrma_watcher_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct xrma_watcher *watcher = file->private_data;
	int err = xrma_space_check(watcher->space);

	if (err)
		return err;
	if (vma->vm_pgoff || vma_pages(vma) > PFN_DOWN(watcher->size) || vma->vm_flags & VM_WRITE)
		return -EINVAL;
	vm_flags_clear(vma, VM_EXEC | VM_MAYWRITE | VM_MAYEXEC);
	vm_flags_set(vma, VM_DONTEXPAND | VM_WIPEONFORK | VM_IO);
	vma->vm_ops = &xrma_watcher_vm_ops;
	return 0;
}

static void xrma_watcher_free(struct xrma_watcher *watcher)
{
	struct xrma_watch *watch;
	unsigned long slot;

	xa_for_each(&watcher->watches, slot, watch) {
		xrma_watch_remove(watcher, slot, watch->value);
		cond_resched();
	}
	xa_destroy(&watcher->watches);
	vfree(watcher->page);
	xrma_user_uncharge(watcher->user, queue_bytes, watcher->size + PAGE_SIZE);
	xrma_space_put(watcher->space);
	xrma_user_put(watcher->user);
	kfree(watcher);
}

static int xrma_watcher_release(struct inode *inode, struct file *file)
{
	xrma_watcher_free(file->private_data);
	return 0;
}

static const struct file_operations xrma_watcher_fops = {
	.owner = THIS_MODULE,
	.poll = xrma_watcher_poll,
	.mmap = xrma_watcher_mmap,
	.unlocked_ioctl = xrma_watcher_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = xrma_watcher_release,
};

struct file *xrma_watcher_create(struct xrma_space *space, struct xrma_user *user,
				 struct xrma_watcher_args *args)
{
	struct file *file = ERR_PTR(-ENOMEM);
	struct xrma_watcher *watcher;

	if (args->flags || args->slots > XRMA_WATCHER_MAX_SLOTS)
		return ERR_PTR(-EINVAL);
	args->slots = args->slots ?: XRMA_WATCHER_SLOTS;
	args->map_size = PAGE_ALIGN(struct_size(watcher->page, slots, args->slots));
	watcher = kzalloc(sizeof(*watcher), GFP_KERNEL_ACCOUNT);
	if (!watcher)
		return file;
	if (xrma_user_charge(user, queue_bytes, args->map_size + PAGE_SIZE)) {
		kfree(watcher);
		return ERR_PTR(-EDQUOT);
	}
	watcher->space = xrma_space_get(space);
	watcher->user = xrma_user_get(user);
	watcher->size = args->map_size;
	watcher->slots = args->slots;
	xa_init_flags(&watcher->watches, XA_FLAGS_ALLOC);
	INIT_LIST_HEAD(&watcher->fired);
	init_waitqueue_head(&watcher->wait);

	watcher->page = __vmalloc(watcher->size + PAGE_SIZE,
				  GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (watcher->page) {
		watcher->page->ours = 1;
		file = anon_inode_getfile("[xrma-watcher]", &xrma_watcher_fops, watcher, O_RDONLY);
	}
	if (IS_ERR(file))
		xrma_watcher_free(watcher);
	return file;
}
