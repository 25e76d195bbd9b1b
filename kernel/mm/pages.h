/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PAGES_H
#define XRMA_PAGES_H

#include <linux/mm.h>

/* The unit of fault-around and of registration: a huge page, with 4 KiB pages */
#define XRMA_BLOCK_SIZE		SZ_2M

/*
 * Why pages cannot be pinned, besides -EFAULT for no accessible mapping and
 * -EOPNOTSUPP for device memory. The CPU can still copy in both of these cases.
 */
#define XRMA_EUNPINNABLE	EMEDIUMTYPE
#define XRMA_EMEMLOCK		EDQUOT

long xrma_pages_fault_in(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			 bool write, struct page **pages);
long xrma_pages_get_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    bool write, struct page **pages);
long xrma_pages_pin_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    bool write, struct page **pages);
long xrma_pages_pin(struct mm_struct *mm, unsigned long addr, unsigned long nr, bool write,
		    struct page **pages);
int xrma_pages_check(struct mm_struct *mm, unsigned long addr, unsigned long len, bool write);
bool xrma_pages_ordinary(unsigned long addr, unsigned long len);
bool xrma_pages_huge(struct mm_struct *mm, unsigned long addr, bool write);
unsigned long xrma_pages_size(struct page **pages, unsigned long nr);
void xrma_pages_put(struct page **pages, unsigned long nr);

#endif /* XRMA_PAGES_H */
