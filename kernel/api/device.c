// SPDX-License-Identifier: GPL-2.0
/* /dev/xrma: each open file is a context. */
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/sched/signal.h>

#include "api/device.h"
#include "api/ioctl.h"
#include "api/sysfs.h"
#include "base/compat.h"
#include "core/context.h"

/* Opens fail until loading has succeeded, since an open file would outlive a failure. */
static bool xrma_dev_enabled;

static int xrma_dev_open(struct inode *inode, struct file *file)
{
	struct xrma_ctx *ctx;

	/* Pairs with xrma_dev_enable(). */
	if (!smp_load_acquire(&xrma_dev_enabled))
		return -ENODEV;
	if (!current->mm)
		return -EINVAL;
	ctx = xrma_ctx_create();
	if (IS_ERR(ctx))
		return PTR_ERR(ctx);
	file->private_data = ctx;
	return nonseekable_open(inode, file);
}

/* A child may keep the file open, but peers must hear of the opener's exit or exec. */
static int xrma_dev_flush(struct file *file, fl_owner_t id)
{
	struct xrma_ctx *ctx = file->private_data;
	bool exited, execed;

	if (task_tgid(current) != ctx->opener)
		return 0;
	exited = !current->mm && !atomic_read(&current->signal->live);
	execed = current->mm && current->mm != ctx->space->mm;
	if (exited || execed)
		xrma_ctx_shutdown(ctx, false);
	return 0;
}

static int xrma_dev_release(struct inode *inode, struct file *file)
{
	xrma_ctx_close(file->private_data);
	return 0;
}

/* Maps the status page, which belongs to the address space and outlives the context. */
static int xrma_dev_mmap(struct file *file, struct vm_area_struct *vma)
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

static const struct file_operations xrma_dev_fops = {
	.owner = THIS_MODULE,
	.open = xrma_dev_open,
	.flush = xrma_dev_flush,
	.release = xrma_dev_release,
	.mmap = xrma_dev_mmap,
	.unlocked_ioctl = xrma_ctx_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static const struct attribute_group *xrma_dev_groups[] = {
	&xrma_setting_group,
	&xrma_counter_group,
	&xrma_object_group,
	NULL
};

static struct miscdevice xrma_dev = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "xrma",
	.fops = &xrma_dev_fops,
	.groups = xrma_dev_groups,
	.mode = 0666,
};

int __init xrma_dev_init(void)
{
	return misc_register(&xrma_dev);
}

/* Returns /sys/class/misc/xrma. */
struct kobject *xrma_dev_kobj(void)
{
	return &xrma_dev.this_device->kobj;
}

void __init xrma_dev_enable(void)
{
	/* Whoever sees this also sees every part of the module initialised. */
	smp_store_release(&xrma_dev_enabled, true);
}

void xrma_dev_exit(void)
{
	misc_deregister(&xrma_dev);
}
