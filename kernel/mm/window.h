/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_WINDOW_H
#define XRMA_WINDOW_H

#include <linux/fs.h>
#include <linux/xarray.h>

#include "region.h"

/**
 * struct xrma_attacher - the file that a context's windows are mappings of
 * @space: where they are
 * @user: who is charged
 * @mapping: private, so that attachers do not share an i_mmap lock
 * @attach_lock: one mmap at a time
 * @task: who is making it
 * @pending: and for what
 * @install_locks: keep a PMD and PTEs out of the same block, hashed by block
 */
struct xrma_attacher {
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
 * @span: the VMA's addresses, in the attacher's space
 * @next: the window's next
 * @window: which it is part of
 * @vma: NULL once it is disarmed
 * @lo: nothing is mapped below this
 * @hi: or from this on
 *
 * Page tables are freed before a VMA is closed, and VMAs are split without
 * notice to anyone but their driver. So a view is armed by a fault, and disarmed
 * before its VMA changes in any way.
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
 * struct xrma_window - an attach
 * @range: the owner's addresses; a VMA's vm_pgoff is the owner's page number
 * @vmas: munmap and mprotect can split it
 * @streak: faults in a row that were sequential
 * @settled: whatever lingers has been collected
 * @user: the attacher's
 * @space: the attacher's
 * @lock: protects the views; taken by notifiers, so nothing allocates under it
 * @view: the first, and the head of the list
 * @next: where the last fault's pages ended
 * @bad: a page that could not be faulted in, to tell the retry of the fault
 * @touched: blocks that have faulted, if the region lingers
 * @lingering: their pages, after the owner
 */
struct xrma_window {
	struct xrma_range range;
	refcount_t vmas;
	u8 streak;
	bool settled;
	struct xrma_user *user;
	struct xrma_space *space;
	struct mutex lock;
	struct xrma_view view;
	unsigned long next;
	unsigned long bad;
	struct xarray touched;
	struct xrma_linger *lingering;
};

extern const struct vm_operations_struct xrma_window_vm_ops;

/* window.c */
struct file *xrma_attacher_create(struct xrma_space *space, struct xrma_user *user);
int xrma_window_attach(struct file *attacher, struct xrma_attach_args *args);
int xrma_window_detach(const struct xrma_detach_args *args);
struct xrma_view *xrma_window_arm(struct xrma_window *window, struct vm_area_struct *vma);
void xrma_window_disarm(struct xrma_space *space, unsigned long start, unsigned long end);
int xrma_window_init(void);
void xrma_window_exit(void);

/* fault.c */
vm_fault_t xrma_window_fault(struct vm_fault *vmf);
vm_fault_t xrma_window_huge_fault(struct vm_fault *vmf, unsigned int order);
vm_fault_t xrma_window_mkwrite(struct vm_fault *vmf);
int xrma_window_access(struct vm_area_struct *vma, unsigned long addr, void *buf, int len,
		       int write);
void xrma_window_populate(struct xrma_region *region, unsigned long source, unsigned long addr,
			  unsigned long len, bool write);

/* linger.c */
int xrma_linger_touch(struct xrma_window *window, unsigned long start, unsigned long end);
void xrma_linger_collect(struct xrma_window *window);
struct page *xrma_linger_page(struct xrma_window *window, unsigned long source);
void xrma_linger_free(struct xrma_window *window);

/* The owner's address for one of the attacher's */
static inline unsigned long xrma_window_source(const struct vm_area_struct *vma,
					       unsigned long addr)
{
	return (vma->vm_pgoff << PAGE_SHIFT) + (addr - vma->vm_start);
}

#endif /* XRMA_WINDOW_H */
