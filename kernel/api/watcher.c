// SPDX-License-Identifier: GPL-2.0
/* A watcher's file, through which a process polls its watches and maps their slots. */
#include <linux/anon_inodes.h>
#include <linux/poll.h>
#include <linux/vmalloc.h>

#include "api/ioctl.h"
#include "api/watcher.h"
#include "base/compat.h"
#include "mm/watch.h"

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

struct file *xrma_watcher_file_create(struct xrma_ctx *ctx, struct xrma_watcher_args *args)
{
	struct xrma_watcher *watcher = xrma_watcher_create(ctx->space, ctx->user, args);
	struct file *file;

	if (IS_ERR(watcher))
		return ERR_CAST(watcher);
	file = anon_inode_getfile("[xrma-watcher]", &xrma_watcher_fops, watcher, O_RDONLY);
	if (IS_ERR(file))
		xrma_watcher_free(watcher);
	return file;
}
