// SPDX-License-Identifier: GPL-2.0
/*
 * Windows: how they come, go, and are emptied when the owner's pages change.
 * Their PTEs hold no reference, so each must be gone before its page is.
 */
#include <linux/anon_inodes.h>
#include <linux/mman.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "base/user.h"
#include "mm/fault.h"
#include "mm/linger.h"
#include "mm/window.h"

static struct kmem_cache *xrma_window_slab;

static void xrma_view_zap(struct xrma_view *view, unsigned long start, unsigned long end)
{
	lockdep_assert_held(&view->window->lock);
	start = max(start, READ_ONCE(view->lo));
	end = min(end, READ_ONCE(view->hi));
	if (start >= end)
		return;

	/*
	 * Lockdep has one map for all invalidations, and sees recursion in this
	 * one inside another. It cannot recur: xrma_space_start() ignores it.
	 */
	lockdep_off();
	zap_special_vma_range(view->vma, start, end - start);
	lockdep_on();
	xrma_count(window_zaps);
}

static void xrma_window_invalidate(struct xrma_range *range, unsigned long start,
				   unsigned long end)
{
	struct xrma_window *window = container_of(range, struct xrma_window, range);
	struct xrma_view *view;

	mutex_lock(&window->lock);
	for (view = &window->view; view; view = view->next) {
		unsigned long first, last, shift;

		if (!view->vma)
			continue;
		first = view->vma->vm_pgoff << PAGE_SHIFT;
		shift = view->span.start - first;
		last = min_t(u64, end, view->span.end - shift);
		first = max(first, start);
		if (first < last)
			xrma_view_zap(view, (first & PAGE_MASK) + shift, PAGE_ALIGN(last) + shift);
	}
	mutex_unlock(&window->lock);

	/* Tell the library's cache of windows to check its keys again. */
	if (xrma_region_check(range->region, 0, 0, 0)) {
		struct xrma_space *space = window->attacher->space;

		spin_lock(&space->lock);
		WRITE_ONCE(space->status->epoch, space->status->epoch + 1);
		spin_unlock(&space->lock);
	}
}

static void xrma_window_owner_exit(struct xrma_range *range)
{
	xrma_linger_collect(container_of(range, struct xrma_window, range));
}

static void xrma_attacher_put(struct xrma_attacher *attacher)
{
	if (!refcount_dec_and_test(&attacher->refs))
		return;
	xrma_space_put(attacher->space);
	xrma_user_put(attacher->user);
	kfree(attacher);
}

static void xrma_window_release(struct xrma_range *range)
{
	struct xrma_window *window = container_of(range, struct xrma_window, range);
	struct xrma_region *region = range->region;
	struct xrma_attacher *attacher = window->attacher;
	struct xrma_view *view;

	WARN_ON_ONCE(window->view.vma);
	while ((view = window->view.next)) {
		window->view.next = view->next;
		kfree(view);
	}
	xrma_linger_free(window);
	kmem_cache_free(xrma_window_slab, window);
	xrma_region_put(region);
	xrma_attacher_put(attacher);
}

static const struct xrma_range_ops xrma_window_range_ops = {
	.invalidate = xrma_window_invalidate,
	.exit = xrma_window_owner_exit,
	.release = xrma_window_release,
};

/* Returns the view of @vma, which stays armed while the caller holds the mmap lock. */
struct xrma_view *xrma_window_arm(struct xrma_window *window, struct vm_area_struct *vma)
{
	struct xrma_space *space = window->attacher->space;
	struct xrma_view *view, *spare;

	mmap_assert_locked(vma->vm_mm);
	for (;;) {
		spare = NULL;
		mutex_lock(&window->lock);
		for (view = &window->view; view && view->vma != vma; view = view->next)
			if (!view->vma)
				spare = view;
		if (view || spare)
			break;
		mutex_unlock(&window->lock);

		spare = kzalloc(sizeof(*spare), GFP_KERNEL_ACCOUNT);
		if (!spare)
			return NULL;
		spare->window = window;
		mutex_lock(&window->lock);
		spare->next = window->view.next;
		window->view.next = spare;
		mutex_unlock(&window->lock);
	}

	if (!view) {
		view = spare;
		view->vma = vma;
		view->span.start = vma->vm_start;
		view->span.end = vma->vm_end;
		view->lo = ULONG_MAX;
		view->hi = 0;
		spin_lock(&space->lock);
		xrma_span_insert(&space->views, &view->span);
		spin_unlock(&space->lock);
	}
	mutex_unlock(&window->lock);
	return view;
}

/*
 * Empties and forgets the views in a range of the attacher's. The caller is
 * changing or removing their VMAs, so nothing else disarms or frees them.
 */
void xrma_window_disarm(struct xrma_space *space, unsigned long start, unsigned long end)
{
	for (;;) {
		struct xrma_span *span;
		struct xrma_view *view;

		spin_lock(&space->lock);
		span = xrma_span_from(&space->views, 0, start);
		if (span && span->start >= end)
			span = NULL;
		spin_unlock(&space->lock);
		if (!span)
			return;

		view = container_of(span, struct xrma_view, span);
		mutex_lock(&view->window->lock);
		xrma_view_zap(view, 0, ULONG_MAX);
		spin_lock(&space->lock);
		rb_erase(&span->node, &space->views);
		spin_unlock(&space->lock);
		view->vma = NULL;
		mutex_unlock(&view->window->lock);
	}
}

static int xrma_window_may_split(struct vm_area_struct *vma, unsigned long addr)
{
	struct xrma_window *window = vma->vm_private_data;

	xrma_window_disarm(window->attacher->space, vma->vm_start, vma->vm_end);
	return 0;
}

#if XRMA_EXPORTED_WINDOWS
/*
 * A copy through an export of the window does not use its page tables, and mprotect does not
 * notify where there are none. The mmap lock keeps new copies out until the rights have changed.
 */
static int xrma_window_mprotect(struct vm_area_struct *vma, unsigned long start,
				unsigned long end, unsigned long new_flags)
{
	struct xrma_window *window = vma->vm_private_data;

	xrma_space_quiesce(window->attacher->space, start, end);
	return 0;
}
#endif

static void xrma_window_open(struct vm_area_struct *vma)
{
	struct xrma_window *window = vma->vm_private_data;

	refcount_inc(&window->vmas);
}

static void xrma_window_put(struct xrma_window *window)
{
	if (!refcount_dec_and_test(&window->vmas))
		return;
	xrma_user_uncharge(window->attacher->user, windows, 1);
	xrma_range_put(window->range.region->space, &window->range);
}

static void xrma_window_close(struct vm_area_struct *vma)
{
	xrma_window_put(vma->vm_private_data);
}

static const char *xrma_window_name(struct vm_area_struct *vma)
{
	return "[xrma]";
}

const struct vm_operations_struct xrma_window_vm_ops = {
	.open = xrma_window_open,
	.close = xrma_window_close,
	.may_split = xrma_window_may_split,
#if XRMA_EXPORTED_WINDOWS
	.mprotect = xrma_window_mprotect,
#endif
	.fault = xrma_window_fault,
#if XRMA_HUGE_WINDOWS
	.huge_fault = xrma_window_huge_fault,
#endif
	.pfn_mkwrite = xrma_window_mkwrite,
	.access = xrma_window_access,
	.name = xrma_window_name,
};

/* No descriptor names this file, but remap_file_pages() can get here. */
static int xrma_attacher_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct xrma_attacher *attacher = file->private_data;

	if (READ_ONCE(attacher->task) != current)
		return -EINVAL;
	refcount_inc(&attacher->pending->vmas);
	vma->vm_private_data = attacher->pending;
	vma->vm_ops = &xrma_window_vm_ops;
	vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_DONTEXPAND | VM_DONTCOPY | VM_DONTDUMP |
		     (XRMA_HUGE_WINDOWS ? VM_HUGEPAGE : 0));
	vm_flags_clear(vma, VM_EXEC | VM_MAYEXEC);
	if (!(vma->vm_flags & VM_WRITE))
		vm_flags_clear(vma, VM_MAYWRITE);
	return 0;
}

static int xrma_attacher_release(struct inode *inode, struct file *file)
{
	struct xrma_attacher *attacher = file->private_data;

	file->f_mapping = inode->i_mapping;
	xrma_attacher_put(attacher);
	return 0;
}

static const struct file_operations xrma_attacher_fops = {
	.owner = THIS_MODULE,
	.mmap = xrma_attacher_mmap,
#ifdef CONFIG_TRANSPARENT_HUGEPAGE
	.get_unmapped_area = thp_get_unmapped_area,
#endif
	.release = xrma_attacher_release,
};

/* Windows do not map the context's own file, as they would keep it from being closed. */
struct file *xrma_attacher_create(struct xrma_space *space, struct xrma_user *user)
{
	struct xrma_attacher *attacher = kzalloc(sizeof(*attacher), GFP_KERNEL_ACCOUNT);
	struct file *file;
	size_t i;

	if (!attacher)
		return ERR_PTR(-ENOMEM);
	file = anon_inode_getfile("[xrma]", &xrma_attacher_fops, attacher, O_RDWR);
	if (IS_ERR(file)) {
		kfree(attacher);
		return file;
	}
	refcount_set(&attacher->refs, 1);
	attacher->space = xrma_space_get(space);
	attacher->user = xrma_user_get(user);
	mutex_init(&attacher->attach_lock);
	for (i = 0; i < ARRAY_SIZE(attacher->install_locks); i++)
		mutex_init(&attacher->install_locks[i]);
	address_space_init_once(&attacher->mapping);
	attacher->mapping.host = file_inode(file);
	attacher->mapping.a_ops = &empty_aops;
	file->f_mapping = &attacher->mapping;
	return file;
}

static struct xrma_window *xrma_window_create(struct xrma_attacher *attacher,
					      struct xrma_region *region,
					      unsigned long start, unsigned long end)
{
	struct xrma_space *owner = region->space;
	struct xrma_window *window;
	int err;

	err = xrma_space_arm(attacher->space);
	if (err)
		return ERR_PTR(err);
	err = xrma_space_arm(owner);
	if (err)
		return ERR_PTR(err);
	err = xrma_user_charge(attacher->user, windows, 1);
	if (err)
		return ERR_PTR(err);
	window = kmem_cache_zalloc(xrma_window_slab, GFP_KERNEL);
	if (!window) {
		xrma_user_uncharge(attacher->user, windows, 1);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&window->vmas, 1);
	window->range.region = xrma_region_get(region);
	refcount_inc(&attacher->refs);
	window->attacher = attacher;
	window->view.window = window;
	mutex_init(&window->lock);
	xa_init_flags(&window->touched, XA_FLAGS_ACCOUNT);

	spin_lock(&owner->lock);
	xrma_range_add(owner, &window->range, &xrma_window_range_ops, start, end);
	spin_unlock(&owner->lock);
	return window;
}

/* A fixed window may replace ordinary memory, but not a window or its own source. */
static int xrma_window_check_fixed(struct xrma_region *region, unsigned long source,
				   unsigned long addr, unsigned long len)
{
	struct mm_struct *mm = current->mm;
	struct vm_area_struct *vma;
	int err = 0;

	VMA_ITERATOR(vmi, mm, addr);

	if (!addr || addr + len < addr || addr + len > TASK_SIZE ||
	    (region->space->mm == mm && addr < source + len && source < addr + len))
		return -EINVAL;
	if (mmap_read_lock_killable(mm))
		return -EINTR;
	for_each_vma_range(vmi, vma, addr + len)
		if (vma->vm_ops == &xrma_window_vm_ops)
			err = -EINVAL;
	mmap_read_unlock(mm);
	return err;
}

static unsigned long xrma_window_map(struct file *file, struct xrma_window *window,
				     unsigned long addr, u32 flags)
{
	unsigned long source = window->range.node.start;
	struct xrma_attacher *attacher = file->private_data;

	if (mutex_lock_killable(&attacher->attach_lock))
		return -EINTR;
	attacher->pending = window;
	WRITE_ONCE(attacher->task, current);
	addr = vm_mmap(file, addr, window->range.node.last + 1 - source,
		       PROT_READ | (flags & XRMA_WRITE ? PROT_WRITE : 0),
		       MAP_SHARED | (flags & XRMA_ATTACH_FIXED ? MAP_FIXED : 0), source);
	WRITE_ONCE(attacher->task, NULL);
	mutex_unlock(&attacher->attach_lock);
	return addr;
}

static int xrma_window_place(struct file *file, struct xrma_region *region,
			     struct xrma_attach_args *args)
{
	unsigned long source = region->start + args->offset;
	unsigned long start = source & PAGE_MASK, end = PAGE_ALIGN(source + args->length);
	unsigned long addr = args->addr - offset_in_page(source);
	struct xrma_window *window;
	int err = 0;

	/* A page that is only partly in the region would give away the rest. */
	if (start < region->start || end > region->start + region->length)
		return -EDOM;
	if (!(args->flags & XRMA_ATTACH_FIXED))
		addr = 0;
	else if (offset_in_page(addr))
		err = -EINVAL;
	else
		err = xrma_window_check_fixed(region, start, addr, end - start);
	if (err)
		return err;

	window = xrma_window_create(file->private_data, region, start, end);
	if (IS_ERR(window))
		return PTR_ERR(window);
	/* A region that ends from now on finds the window. */
	err = READ_ONCE(region->ended);
	if (!err)
		addr = xrma_window_map(file, window, addr, args->flags);
	xrma_window_put(window);
	if (err)
		return err;
	if (IS_ERR_VALUE(addr))
		return (long)addr;

	args->addr = addr + offset_in_page(source);
	xrma_count(attaches);
	if (args->flags & XRMA_ATTACH_POPULATE)
		xrma_window_populate(region, start, addr, end - start, args->flags & XRMA_WRITE);
	return 0;
}

int xrma_window_attach(struct file *attacher, struct xrma_attach_args *args)
{
	struct xrma_region *region;
	int err;

	if (args->flags & ~(XRMA_RIGHTS | XRMA_ATTACH_FIXED | XRMA_ATTACH_POPULATE) ||
	    !(args->flags & XRMA_RIGHTS) || args->reserved || !args->length ||
	    (args->addr && !(args->flags & XRMA_ATTACH_FIXED)))
		return -EINVAL;
	/* No MMU can allow writes and not reads. */
	region = xrma_region_open(&args->key, (args->flags & XRMA_WRITE) | XRMA_READ);
	if (IS_ERR(region))
		return PTR_ERR(region);

	err = xrma_region_check(region, args->offset, args->length, 0);
	if (!err && region->dmabuf)
		err = -EOPNOTSUPP;
	if (!err && !mmget_not_zero(region->space->mm))
		err = -EOWNERDEAD;
	if (!err) {
		err = xrma_window_place(attacher, region, args);
		mmput_async(region->space->mm);
	}
	xrma_region_put(region);
	return err;
}

static struct xrma_window *xrma_window_of(const struct vm_area_struct *vma)
{
	return vma->vm_ops == &xrma_window_vm_ops ? vma->vm_private_data : NULL;
}

/**
 * xrma_window_follow() - find what a window maps at an address
 * @mm: the attacher, whose mmap lock the caller holds
 * @addr: an address of the attacher's, which becomes the owner's
 * @len: a length from there, which is cut to the end of the VMA
 * @write: the access is a write
 *
 * A window's VMA never has more rights than the key that it was attached with.
 *
 * Return: the window's region, with a reference, or NULL if no window there allows the access
 */
struct xrma_region *xrma_window_follow(struct mm_struct *mm, unsigned long *addr,
				       unsigned long *len, bool write)
{
	struct vm_area_struct *vma = vma_lookup(mm, *addr);

	mmap_assert_locked(mm);
	if (!XRMA_EXPORTED_WINDOWS)
		return NULL;
	if (!vma || !xrma_window_of(vma) || !(vma->vm_flags & (write ? VM_WRITE : VM_READ)))
		return NULL;
	*len = min(*len, vma->vm_end - *addr);
	*addr = xrma_window_source(vma, *addr);
	return xrma_region_get(xrma_window_of(vma)->range.region);
}

/*
 * Drops the caller's mmap write lock. A zap from munmap's notifier would be
 * nested in its TLB batch, which turns both flushes into full ones; so it comes first.
 */
static int xrma_window_unmap_vma(struct vm_area_struct *vma)
{
	unsigned long start = vma->vm_start, end = vma->vm_end;

	xrma_window_disarm(xrma_window_of(vma)->attacher->space, start, end);
	mmap_write_unlock(vma->vm_mm);
	return vm_munmap(start, end - start);
}

/* Matches the window @only, which may have been freed, or if that is NULL any of @region. */
static bool xrma_window_matches(const struct xrma_window *window, const void *only, u64 region)
{
	if (only)
		return window == only;
	return window && window->range.region->name.id == region;
}

/* Unmaps the VMAs in a range whose window matches. */
static int xrma_window_unmap(unsigned long addr, unsigned long end, const void *only, u64 region)
{
	struct mm_struct *mm = current->mm;
	int err = 0;

	while (!err && addr < end) {
		struct vm_area_struct *vma;

		if (mmap_write_lock_killable(mm))
			return -EINTR;
		vma = find_vma_intersection(mm, addr, end);
		addr = vma ? vma->vm_end : end;
		if (vma && xrma_window_matches(xrma_window_of(vma), only, region))
			err = xrma_window_unmap_vma(vma);
		else
			mmap_write_unlock(mm);
	}
	return err;
}

/* Unmaps a window, but not what has since been mapped in place of a part of it. */
int xrma_window_detach(const struct xrma_detach_args *args)
{
	unsigned long start = 0, end = 0, source;
	struct xrma_window *window = NULL;
	struct vm_area_struct *vma;

	if (args->addr + args->length < args->addr || (args->region && !args->length))
		return -EINVAL;
	if (args->length)
		return xrma_window_unmap(args->addr, args->addr + args->length, NULL, args->region);

	if (mmap_write_lock_killable(current->mm))
		return -EINTR;
	vma = vma_lookup(current->mm, args->addr);
	if (vma)
		window = xrma_window_of(vma);
	if (window) {
		source = xrma_window_source(vma, args->addr);
		start = args->addr - min_t(u64, args->addr, source - window->range.node.start);
		end = args->addr + (window->range.node.last - source) + 1;
		if (start == vma->vm_start && end == vma->vm_end)
			return xrma_window_unmap_vma(vma);
	}
	mmap_write_unlock(current->mm);
	if (!vma)
		return -ENXIO;
	if (!window)
		return -EINVAL;
	return xrma_window_unmap(start, end, window, 0);
}

int __init xrma_window_init(void)
{
	xrma_window_slab = KMEM_CACHE(xrma_window, SLAB_ACCOUNT);
	return xrma_window_slab ? 0 : -ENOMEM;
}

void xrma_window_exit(void)
{
	kmem_cache_destroy(xrma_window_slab);
}
