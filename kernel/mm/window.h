/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_WINDOW_H
#define XRMA_WINDOW_H

#include <linux/fs.h>
#include <linux/xarray.h>

#include "mm/region.h"

/**
 * struct xrma_attacher - the file of which a context's windows are mappings
 * @refs: one for the file, and one for each window
 * @space: the address space that the windows are in; constant
 * @user: who is charged for them; constant
 * @mapping: a private address_space, so that attachers do not share an i_mmap lock
 * @attach_lock: allows one mmap() of the file at a time, and guards @task and @pending
 * @task: the task that is in mmap(), or NULL
 * @pending: the window that @task is mapping
 * @install_locks: keep a PMD and PTEs from being set for the same block; hashed by block
 */
struct xrma_attacher {
	refcount_t refs;
	struct xrma_space *space;
	struct xrma_user *user;
	struct address_space mapping;
	struct mutex attach_lock;
	struct task_struct *task;
	struct xrma_window *pending;
	struct mutex install_locks[8];
};

/**
 * struct xrma_view - a VMA of a window, while it may have PTEs
 * @span: the VMA's addresses; in the attacher's tree of views, under that space's lock
 * @next: the window's next view; under the window's lock
 * @window: the window that it is part of; constant
 * @vma: the VMA, or NULL while the view is disarmed; under the window's lock
 * @lo: the lowest address that may have a PTE; lowered under the owner's space lock
 * @hi: the end of the addresses that may have one; raised under the owner's space lock
 *
 * Page tables are freed before a VMA is closed, and VMAs are split without notice to anyone
 * but their driver. So a view is armed by a fault, and disarmed before its VMA changes in
 * any way.
 */
struct xrma_view {
	struct xrma_span span;
	struct xrma_view *next;
	struct xrma_window *window;
	struct vm_area_struct *vma;
	unsigned long lo;
	unsigned long hi;
};

/**
 * struct xrma_window - a mapping of part of a region into another, or the same, process
 * @range: the owner's addresses. A VMA's vm_pgoff is the owner's page number.
 * @vmas: the number of its VMAs, since munmap and mprotect can split it
 * @next_page: the low bits of the owner's page number at which the last fault's pages ended; a
 *	hint, like @streak
 * @streak: the number of sequential faults in a row; a hint, written without a lock
 * @collected: @lingering is complete; set under the owner's mmap write lock
 * @attacher: has the address space that it is in, and the user who is charged; constant
 * @lock: guards the views. Notifiers take it, so nothing allocates under it.
 * @view: the first view, and the head of their list
 * @failed: the owner's address, with bit 0 set, of a page that could not be faulted in. It
 *	tells the retry of that fault to give SIGBUS, and is written without a lock.
 * @touched: a bitmap of the blocks that have faulted, if the region lingers
 * @lingering: the pages of those blocks once the owner has gone; constant after @collected
 */
struct xrma_window {
	struct xrma_range range;
	refcount_t vmas;
	u16 next_page;
	u8 streak;
	bool collected;
	struct xrma_attacher *attacher;
	struct mutex lock;
	struct xrma_view view;
	unsigned long failed;
	struct xarray touched;
	struct xrma_linger *lingering;
};

extern const struct vm_operations_struct xrma_window_vm_ops;

struct file *xrma_attacher_create(struct xrma_space *space, struct xrma_user *user);
int xrma_window_attach(struct file *attacher, struct xrma_attach_args *args);
int xrma_window_detach(const struct xrma_detach_args *args);
struct xrma_view *xrma_window_arm(struct xrma_window *window, struct vm_area_struct *vma);
void xrma_window_disarm(struct xrma_space *space, unsigned long start, unsigned long end);
struct xrma_region *xrma_window_follow(struct mm_struct *mm, unsigned long *addr,
				       unsigned long *len, bool write);
int xrma_window_init(void);
void xrma_window_exit(void);

/* Translates an address of the attacher's into the owner's. */
static inline unsigned long xrma_window_source(const struct vm_area_struct *vma,
					       unsigned long addr)
{
	return (vma->vm_pgoff << PAGE_SHIFT) + (addr - vma->vm_start);
}

#endif /* XRMA_WINDOW_H */
