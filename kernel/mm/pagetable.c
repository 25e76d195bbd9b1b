// SPDX-License-Identifier: GPL-2.0
/*
 * Reads a process's page tables where GUP cannot be used, as inside an MMU notifier. No page is
 * touched: frame numbers are only compared.
 *
 * The caller, or the sender of a CLEAR event, holds the mmap lock, the VMA's lock or an rmap
 * lock. Each keeps the upper tables from being freed. A table of PTEs can go even so, when it is
 * empty, but only through RCU, and interrupts are off during a walk.
 */
#include <linux/mm.h>

#include "base/compat.h"
#include "mm/pagetable.h"

/**
 * struct xrma_leaf - an entry at the end of a page table walk
 * @pfn: the first frame that it maps
 * @size: the bytes that it maps, or 0 if it maps nothing
 * @present: it is not a migration entry
 * @protnone: it faults although it is present, as for NUMA hinting
 * @writable: a store would not fault
 */
struct xrma_leaf {
	unsigned long pfn;
	unsigned long size;
	bool present;
	bool protnone;
	bool writable;
};

/* A migration entry counts as a mapping, since a pinned page is always put back. */
static struct xrma_leaf xrma_leaf_of_soft(softleaf_t entry, unsigned long size)
{
	if (!softleaf_is_migration(entry))
		return (struct xrma_leaf) {};
	return (struct xrma_leaf) { softleaf_to_pfn(entry), size };
}

static struct xrma_leaf xrma_leaf_in_pmd(pmd_t pmd, unsigned long addr)
{
	pte_t pte;

	if (!pmd_present(pmd))
		return xrma_leaf_of_soft(softleaf_from_pmd(pmd), PMD_SIZE);
	if (pmd_leaf(pmd) || pmd_trans_huge(pmd))
		return (struct xrma_leaf) { pmd_pfn(pmd), PMD_SIZE, true, pmd_protnone(pmd),
					    pmd_write(pmd) };

	pte = ptep_get_lockless(pte_offset_kernel(&pmd, addr));
	if (!pte_present(pte))
		return xrma_leaf_of_soft(softleaf_from_pte(pte), PAGE_SIZE);
	return (struct xrma_leaf) { pte_pfn(pte), PAGE_SIZE, true, pte_protnone(pte),
				    pte_write(pte) };
}

static struct xrma_leaf xrma_leaf_walk(struct mm_struct *mm, unsigned long addr)
{
	pgd_t *pgdp = pgd_offset(mm, addr), pgd = READ_ONCE(*pgdp);
	p4d_t *p4dp, p4d;
	pud_t *pudp, pud;

	lockdep_assert_irqs_disabled();
	if (pgd_none(pgd))
		return (struct xrma_leaf) {};
	p4dp = p4d_offset_lockless(pgdp, pgd, addr);
	p4d = READ_ONCE(*p4dp);
	if (!p4d_present(p4d))
		return (struct xrma_leaf) {};
	pudp = pud_offset_lockless(p4dp, p4d, addr);
	pud = READ_ONCE(*pudp);
	if (!pud_present(pud))
		return (struct xrma_leaf) {};
	if (pud_leaf(pud))
		return (struct xrma_leaf) { pud_pfn(pud), PUD_SIZE };
	return xrma_leaf_in_pmd(READ_ONCE(*pmd_offset_lockless(pudp, pud, addr)), addr);
}

static struct xrma_leaf xrma_leaf_find(struct mm_struct *mm, unsigned long addr)
{
	struct xrma_leaf leaf;
	unsigned long flags;

	local_irq_save(flags);
	leaf = xrma_leaf_walk(mm, addr);
	local_irq_restore(flags);
	return leaf;
}

/*
 * Returns whether [start, end) is mapped to @pages, which the caller has pinned. An entry
 * that another CPU is rewriting may give a false "no", but never a false "yes".
 */
bool xrma_pagetable_maps(struct mm_struct *mm, unsigned long start, unsigned long end,
			 struct page **pages)
{
	struct xrma_leaf leaf = {};
	unsigned long addr;

	for (addr = start & PAGE_MASK; addr < end; addr += PAGE_SIZE, pages++) {
		if (!leaf.size || IS_ALIGNED(addr, leaf.size))
			leaf = xrma_leaf_find(mm, addr);
		if (!leaf.size)
			return false;
		if (page_to_pfn(*pages) != leaf.pfn + PFN_DOWN(addr & (leaf.size - 1)))
			return false;
	}
	return true;
}

/* Returns how many of @nr pages GUP could take without a fault. This is not for hugetlb memory. */
unsigned long xrma_pagetable_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
				     unsigned int gup_flags)
{
	unsigned long done = 0;

	mmap_assert_locked(mm);
	while (done < nr) {
		unsigned long at = addr + (done << PAGE_SHIFT);
		struct xrma_leaf leaf = xrma_leaf_find(mm, at);

		if (!leaf.present || (leaf.protnone && !(gup_flags & FOLL_FORCE)) ||
		    (!leaf.writable && gup_flags & FOLL_WRITE))
			return done;
		done += PFN_UP(leaf.size - (at & (leaf.size - 1)));
	}
	return nr;
}
