/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PAGES_H
#define XRMA_PAGES_H

#include <linux/mm.h>

/* Fault-around and registration work in blocks, of the size of an x86 huge page. */
#define XRMA_BLOCK_SIZE		SZ_2M

/*
 * A pin fails with -EFAULT where there is no accessible mapping, and with -EOPNOTSUPP on
 * device memory. It can also fail with these two, and then the CPU can still copy.
 */
#define XRMA_EUNPINNABLE	EMEDIUMTYPE
#define XRMA_EMEMLOCK		EDQUOT

/* Whether a store by the owner could replace a page that is pinned for reading */
enum xrma_cow {
	XRMA_COW_NONE,
	XRMA_COW_ANNOUNCED,	/* yes, but only after an event that waits for the page's users */
	XRMA_COW_SILENT,	/* yes; if reclaim has unmapped the page, with no event at all */
};

/* What pages are pinned for */
enum xrma_pin_use {
	XRMA_PIN_READ,		/* reading, until the notifier reports a change */
	XRMA_PIN_READ_BLIND,	/* reading, by a holder that hears of no change */
	XRMA_PIN_WRITE,		/* writing too */
};

unsigned long xrma_pages_get_in_vma(struct vm_area_struct *vma, unsigned long addr,
				    unsigned long nr, unsigned int flags, struct page **pages);
long xrma_pages_fault_in(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			 bool write, struct page **pages);
long xrma_pages_get_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    bool write, struct page **pages);
long xrma_pages_pin_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    enum xrma_pin_use use, struct page **pages);
long xrma_pages_pin(struct mm_struct *mm, unsigned long addr, unsigned long nr,
		    enum xrma_pin_use use, struct page **pages);
int xrma_pages_check(struct mm_struct *mm, unsigned long addr, unsigned long len, bool write);
bool xrma_pages_clip_to_vma(struct mm_struct *mm, unsigned long addr, unsigned long *start,
			    unsigned long *end, bool write);
enum xrma_cow xrma_pages_cow(struct mm_struct *mm, unsigned long addr, long *nr,
			     struct page **pages);
bool xrma_vma_is_private_file(struct vm_area_struct *vma);
bool xrma_pages_ordinary(unsigned long addr, unsigned long len);
bool xrma_pages_huge(struct mm_struct *mm, unsigned long addr, bool write);
unsigned long xrma_pages_size(struct page **pages, unsigned long nr);
void xrma_pages_put(struct page **pages, unsigned long nr);

#endif /* XRMA_PAGES_H */
