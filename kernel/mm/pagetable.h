/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PAGETABLE_H
#define XRMA_PAGETABLE_H

#include <linux/mm_types.h>

bool xrma_pagetable_maps(struct mm_struct *mm, unsigned long start, unsigned long end,
			 struct page **pages);
unsigned long xrma_pagetable_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
				     unsigned int gup_flags);

#endif /* XRMA_PAGETABLE_H */
