// SPDX-License-Identifier: GPL-2.0
/*
 * The fate of pinned pages: which MMU notifier events leave them where they are.
 *
 * Such an event need not end a registration or recall a lease, and so waits for no peer.
 * "Events that leave pinned pages in place" in Documentation/locking.md proves each case.
 */
#include <linux/hugetlb.h>
#include <linux/pkeys.h>

#include "base/compat.h"
#include "mm/cache.h"
#include "mm/fate.h"
#include "mm/pagetable.h"

/* Returns whether the event's range has a page that was pinned while no store could replace it. */
static bool xrma_pins_expect_no_store(struct xrma_space *space,
				      const struct mmu_notifier_range *event)
{
	struct xrma_range *range = NULL;

	while ((range = xrma_range_next(space, range, event->start, event->end))) {
		const struct xrma_reg *reg = xrma_range_reg(range);

		if (reg && reg->cow == XRMA_COW_ANNOUNCED) {
			xrma_range_put(space, range);
			return true;
		}
	}
	return false;
}

/*
 * mprotect, NUMA hinting and userfaultfd's write protection share this event. Each holds the
 * mmap lock, and mprotect has already given the VMA its new rights.
 */
static enum xrma_pins_fate xrma_pins_predict_protection(struct xrma_space *space,
							const struct mmu_notifier_range *event)
{
	struct vm_area_struct *vma = vma_lookup(event->mm, event->start);

	if (!vma || vma->vm_end < event->end || !(vma->vm_flags & VM_READ) || vma_pkey(vma))
		return XRMA_PINS_LOST;
	/* userfaultfd is to hear of every access here, reads too. */
	if (vma->vm_flags & VM_UFFD_RWP)
		return XRMA_PINS_LOST;
	/* A PMD table that is shared with other processes is unmapped instead of being changed. */
	if (is_vm_hugetlb_page(vma) && vma->vm_flags & VM_MAYSHARE)
		return XRMA_PINS_LOST;
	if (vma->vm_flags & VM_WRITE && xrma_vma_is_private_file(vma) &&
	    xrma_pins_expect_no_store(space, event))
		return XRMA_PINS_LOST;
	if (!(vma->vm_flags & VM_WRITE) || vma->vm_flags & VM_UFFD_WP)
		return XRMA_PINS_READ_ONLY;
	return XRMA_PINS_KEPT;
}

/* Migration, KSM and reclaim work on one folio at a time, and hold its lock. */
static bool xrma_pins_folio_is_target(const struct xrma_range *range, struct xrma_reg *reg,
				      const struct mmu_notifier_range *event)
{
	struct page **page = xrma_reg_pages(reg, max(event->start, range->node.start));
	struct folio *folio = page_folio(*page);

	return event->end - event->start <= folio_size(folio) && folio_test_locked(folio);
}

/*
 * fork holds this lock while it splits a pinned huge page's PMD, or copies a hugetlb VMA, and
 * that makes madvise unlikely. A writer that only waits fails the trylock too, and must not count.
 */
static bool xrma_mmap_is_write_locked(struct mm_struct *mm)
{
	/* The count is odd while fork copies page tables. */
	if (raw_read_seqcount(&mm->write_protect_seq) & 1)
		return true;
	if (!mmap_read_trylock(mm))
		return !mmap_lock_is_contended(mm);
	mmap_read_unlock(mm);
	return false;
}

static bool xrma_pins_may_wait_for_end(struct xrma_range *range,
				       const struct mmu_notifier_range *event, bool write_locked)
{
	struct xrma_reg *reg = xrma_range_reg(range);

	if (!reg)
		return true;
	if (reg->cow)
		return false;
	if (!xrma_pins_folio_is_target(range, reg, event))
		return write_locked;
	/* If the owner itself moves a page, as by mbind, an idle pin gets out of its way. */
	return current->mm != event->mm || !xrma_reg_is_idle(reg);
}

/*
 * A real discard and an attempt that the pin will defeat share this event. The signs that are
 * used here only choose when to decide: a wrong guess is caught at the event's end.
 */
static enum xrma_pins_fate xrma_pins_predict_clear(struct xrma_space *space,
						   const struct mmu_notifier_range *event)
{
	bool write_locked = xrma_mmap_is_write_locked(event->mm);
	struct xrma_range *range = NULL;

	while ((range = xrma_range_next(space, range, event->start, event->end))) {
		if (!xrma_pins_may_wait_for_end(range, event, write_locked)) {
			xrma_range_put(space, range);
			return XRMA_PINS_LOST;
		}
	}
	return XRMA_PINS_UNDECIDED;
}

/* Called at the start of a blockable event, once no new pin or lease can be made in its range. */
enum xrma_pins_fate xrma_pins_predict(struct xrma_space *space,
				      const struct mmu_notifier_range *event)
{
	if (!XRMA_LASTING_PINS)
		return XRMA_PINS_LOST;

	switch (event->event) {
	case MMU_NOTIFY_PROTECTION_PAGE:
		return XRMA_PINS_KEPT;
	case MMU_NOTIFY_SOFT_DIRTY:
		return XRMA_PINS_READ_ONLY;
	case MMU_NOTIFY_PROTECTION_VMA:
		return xrma_pins_predict_protection(space, event);
	case MMU_NOTIFY_CLEAR:
		return xrma_pins_predict_clear(space, event);
	default:
		return XRMA_PINS_LOST;
	}
}

/* Returns whether the start of an event leaves @range alone. Windows and watches have no pins. */
bool xrma_pins_spare(enum xrma_pins_fate fate, struct xrma_range *range)
{
	const struct xrma_reg *reg = xrma_range_reg(range);

	if (!reg || fate == XRMA_PINS_LOST)
		return false;
	return fate != XRMA_PINS_READ_ONLY || !reg->writable;
}

/* Called at the end of an undecided event. Returns whether it left every pinned page in place. */
bool xrma_pins_still_mapped(struct xrma_space *space, unsigned long start, unsigned long end)
{
	struct xrma_range *range = NULL;

	while ((range = xrma_range_next(space, range, start, end))) {
		unsigned long from = max(start, range->node.start);
		unsigned long to = min(end, range->node.last + 1);
		struct xrma_reg *reg = xrma_range_reg(range);

		if (reg && !xrma_pagetable_maps(space->mm, from, to, xrma_reg_pages(reg, from))) {
			xrma_range_put(space, range);
			return false;
		}
	}
	return true;
}
