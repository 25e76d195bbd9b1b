// SPDX-License-Identifier: GPL-2.0
/* Wrappers of get_user_pages(). The caller holds the mm's mm_users, and no mmap lock. */
#include <linux/pagemap.h>
#include <linux/userfaultfd_k.h>

#include "base/compat.h"
#include "mm/pages.h"
#include "mm/pagetable.h"
#include "mm/window.h"

/*
 * Returns how many of @nr pages GUP may be asked for with @flags. It is kept out of holes: below
 * a stack it would grow the stack, or complain.
 */
static unsigned long xrma_pages_askable(struct vm_area_struct *vma, unsigned long addr,
					unsigned long nr, unsigned int flags)
{
	if (!vma)
		return 0;
	nr = min(nr, (vma->vm_end - addr) >> PAGE_SHIFT);
	if (!XRMA_HAVE_FOLL_NOFAULT && flags & FOLL_NOFAULT && !is_vm_hugetlb_page(vma))
		return xrma_pagetable_present(vma->vm_mm, addr, nr, flags);
	return nr;
}

/*
 * Takes references to the pages at @addr in @vma, which may be NULL, up to the first that would
 * need a fault. Returns their number. This one's caller does hold the mmap lock.
 */
unsigned long xrma_pages_get_in_vma(struct vm_area_struct *vma, unsigned long addr,
				    unsigned long nr, unsigned int flags, struct page **pages)
{
	long got;

	flags |= FOLL_NOFAULT;
	nr = xrma_pages_askable(vma, addr, nr, flags);
	if (!nr)
		return 0;
	got = get_user_pages_remote(vma->vm_mm, addr, nr, flags, pages, NULL);
	return max(got, 0L);
}

static bool xrma_vma_may_userfault(struct vm_area_struct *vma)
{
	return vma && userfaultfd_armed(vma) && !(vma->vm_flags & (VM_IO | VM_PFNMAP));
}

/*
 * While the closing of a userfaultfd waits for the mmap lock, a fault in its range succeeds
 * without a page. Before Linux 6.15, GUP then retries for ever with the lock held. So this drops
 * the lock after each fault. It returns 0 if the first page has left the userfaultfd's care.
 */
static long xrma_pages_fault_in_singly(struct mm_struct *mm, unsigned long addr, unsigned long nr,
				       bool write, struct page **pages)
{
	unsigned int flags = FAULT_FLAG_REMOTE | (write ? FAULT_FLAG_WRITE : 0);
	unsigned long got = 0, faults = 0;
	int err = 0;

	while (got < nr && !err) {
		unsigned long at = addr + (got << PAGE_SHIFT), more;
		struct vm_area_struct *vma;
		bool unlocked = false;

		err = mmap_read_lock_killable(mm);
		if (err)
			break;
		vma = vma_lookup(mm, at);
		if (!xrma_vma_may_userfault(vma) || vma->vm_start > addr) {
			mmap_read_unlock(mm);
			break;
		}
		more = xrma_pages_get_in_vma(vma, at, nr - got, write ? FOLL_WRITE : 0,
					     pages ? pages + got : NULL);
		if (!more)
			err = fixup_user_fault(mm, at, flags, &unlocked);
		mmap_read_unlock(mm);

		got += more;
		faults = more ? 0 : faults + 1;
		/* GUP refuses some pages however often they fault, such as secret ones. */
		if (faults > HZ)
			err = -EFAULT;
		else if (faults > 1)
			schedule_timeout_killable(1);
	}
	if (!got)
		return err;
	return got;
}

/*
 * Faults up to @nr pages in, killably, and without the mmap lock while a fault
 * waits. Takes references if @pages is not NULL.
 */
long xrma_pages_fault_in(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			 bool write, struct page **pages)
{
	struct vm_area_struct *vma;
	int locked = 1;
	long got = 0;

	for (;;) {
		if (mmap_read_lock_killable(mm))
			return -EINTR;
		vma = vma_lookup(mm, addr);
		if (!xrma_vma_may_userfault(vma))
			break;
		mmap_read_unlock(mm);
		got = xrma_pages_fault_in_singly(mm, addr, nr, write, pages);
		if (got)
			return got;
	}
	nr = xrma_pages_askable(vma, addr, nr, 0);
	if (nr)
		got = get_user_pages_remote(mm, addr, nr, write ? FOLL_WRITE : 0, pages, &locked);
	if (locked)
		mmap_read_unlock(mm);
	if (!got)
		return -EFAULT;
	return got;
}

/* Takes references to the pages that are present. Returns -EAGAIN rather than wait. */
long xrma_pages_get_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    bool write, struct page **pages)
{
	if (!mmap_read_trylock(mm))
		return -EAGAIN;
	nr = xrma_pages_get_in_vma(vma_lookup(mm, addr), addr, nr, write ? FOLL_WRITE : 0, pages);
	mmap_read_unlock(mm);
	if (!nr)
		return -EAGAIN;
	return nr;
}

/* A device's writes to a page that is written back would go unnoticed. */
static bool xrma_page_may_write(struct page *page)
{
	struct folio *folio = page_folio(page);

	return folio_test_anon(folio) || folio_test_swapbacked(folio) ||
	       folio_test_hugetlb(folio);
}

/* The kernel counts on getting such a page back at once, so it takes no lasting pin. */
static bool xrma_page_must_move(struct page *page)
{
	return page_zonenum(page) == ZONE_MOVABLE || is_zone_device_page(page);
}

/* Returns how many of @nr pages, from the first on, are anonymous. */
static long xrma_pages_count_anon(struct page **pages, long nr)
{
	long i = 0;

	while (i < nr && PageAnon(pages[i]))
		i++;
	return i;
}

/*
 * Pins pages of a private mapping of a file for reading. From Linux 6.2 on, a long-term pin would
 * first replace each of the file's pages with a copy. So those get ordinary pins, which the caller
 * gives up at a copy on write or an attempt at migration. The caller holds the mmap lock.
 */
static long xrma_pages_pin_private(struct mm_struct *mm, unsigned long addr, unsigned long nr,
				   unsigned int flags, struct page **pages)
{
	long got = pin_user_pages_remote(mm, addr, nr, flags, pages, NULL), good = 0;

	if (got <= 0)
		return got;
	while (good < got) {
		long anon = xrma_pages_count_anon(pages + good, got - good), again;

		if (!anon) {
			if (xrma_page_must_move(pages[good]))
				break;
			good++;
			continue;
		}
		/* These are copies already, and their pins outlast an attempt at migration. */
		unpin_user_pages(pages + good, anon);
		again = pin_user_pages_remote(mm, addr + (good << PAGE_SHIFT), anon,
					      flags | FOLL_LONGTERM, pages + good, NULL);
		if (again < anon) {
			unpin_user_pages(pages + good + anon, got - good - anon);
			if (!good)
				return again;
			return good + max(again, 0L);
		}
		good += anon;
	}
	unpin_user_pages(pages + good, got - good);
	return good;
}

bool xrma_vma_is_private_file(struct vm_area_struct *vma)
{
	return !vma_is_anonymous(vma) && vma_is_cow_mapping(vma);
}

static long __xrma_pages_pin(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			     enum xrma_pin_use use, unsigned int flags, struct page **pages)
{
	/* Fast GUP refuses the flag that stands in for FOLL_NOFAULT. */
	bool fast = XRMA_HAVE_FOLL_NOFAULT && mm == current->mm;
	long got = -EFAULT, good = 0;
	struct vm_area_struct *vma;

	if (use == XRMA_PIN_WRITE)
		flags |= FOLL_WRITE;
	if (mmap_read_lock_killable(mm))
		return -EINTR;
	vma = vma_lookup(mm, addr);
	nr = xrma_pages_askable(vma, addr, nr, flags);
	if (nr && use == XRMA_PIN_READ && xrma_vma_is_private_file(vma)) {
		got = xrma_pages_pin_private(mm, addr, nr, flags, pages);
		fast = false;
	} else if (nr && !fast) {
		got = pin_user_pages_remote(mm, addr, nr, flags | FOLL_LONGTERM, pages, NULL);
	}
	mmap_read_unlock(mm);
	if (nr && fast)
		got = pin_user_pages_fast(addr, nr, flags | FOLL_LONGTERM, pages);
	if (!got)
		return -EFAULT;
	if (got < 0 || !(flags & FOLL_WRITE))
		return got;

	while (good < got && xrma_page_may_write(pages[good]))
		good++;
	unpin_user_pages(pages + good, got - good);
	if (!good)
		return -EFAULT;
	return good;
}

/* Pins pages up to the first one that would need a fault. */
long xrma_pages_pin_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    enum xrma_pin_use use, struct page **pages)
{
	return max(__xrma_pages_pin(mm, addr, nr, use, FOLL_NOFAULT, pages), 0L);
}

/* Pins as many of @nr pages as it can. If that is none, the error says why. */
long xrma_pages_pin(struct mm_struct *mm, unsigned long addr, unsigned long nr,
		    enum xrma_pin_use use, struct page **pages)
{
	long got = xrma_pages_pin_present(mm, addr, nr, use, pages), more;
	bool write = use == XRMA_PIN_WRITE;

	if (got == nr)
		return got;

	/* A long-term pin may not wait for a fault killably, so fault first. */
	addr += got << PAGE_SHIFT;
	more = xrma_pages_fault_in(mm, addr, nr - got, write, NULL);
	if (more > 0) {
		more = __xrma_pages_pin(mm, addr, more, use, 0, pages + got);
		if (more == -EFAULT || more == -EOPNOTSUPP)
			more = -XRMA_EUNPINNABLE;
	} else if (more == -EFAULT && !got) {
		more = xrma_pages_check(mm, addr, PAGE_SIZE, write);
		if (!more)
			more = -EFAULT;
	}
	if (!got)
		return more;
	return got + max(more, 0L);
}

/*
 * Looks at the VMAs of a range. Returns 0 for ordinary memory, -XRMA_EUNPINNABLE
 * if a window is among them, -EOPNOTSUPP for device memory, or -EFAULT.
 */
int xrma_pages_check(struct mm_struct *mm, unsigned long addr, unsigned long len, bool write)
{
	unsigned long end = addr + len;
	int err = 0;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	while (addr < end && (!err || err == -XRMA_EUNPINNABLE)) {
		struct vm_area_struct *vma = vma_lookup(mm, addr);

		if (!vma || !(vma->vm_flags & (write ? VM_WRITE : VM_READ))) {
			err = -EFAULT;
			break;
		}
		if (vma->vm_ops == &xrma_window_vm_ops)
			err = -XRMA_EUNPINNABLE;
		else if (vma->vm_flags & (VM_IO | VM_PFNMAP))
			err = -EOPNOTSUPP;
		addr = vma->vm_end;
	}
	mmap_read_unlock(mm);
	return err;
}

/*
 * Narrows [*start, *end) to the VMA, or the hole, that holds @addr. Returns whether that VMA
 * is worth pinning unasked: it has the rights, and a pin would not dirty a file in vain.
 */
bool xrma_pages_clip_to_vma(struct mm_struct *mm, unsigned long addr, unsigned long *start,
			    unsigned long *end, bool write)
{
	struct vm_area_struct *vma;
	bool suitable = false;

	if (mmap_read_lock_killable(mm))
		return false;
	vma = find_vma(mm, addr);
	if (vma && addr < vma->vm_start) {
		*end = min(*end, vma->vm_start);
	} else if (vma) {
		*start = max(*start, vma->vm_start);
		*end = min(*end, vma->vm_end);
		suitable = vma->vm_flags & (write ? VM_WRITE : VM_READ) &&
			   !(vma->vm_flags & (VM_IO | VM_PFNMAP));
		if (write && vma->vm_flags & VM_SHARED && vma->vm_ops && vma->vm_ops->page_mkwrite)
			suitable = false;
	}
	mmap_read_unlock(mm);
	return suitable;
}

/* Returns what xrma_pages_cow() would say of a page in @vma that is not anonymous. */
static enum xrma_cow xrma_vma_cow(struct vm_area_struct *vma)
{
	if (xrma_vma_is_private_file(vma) && vma->vm_flags & VM_WRITE)
		return XRMA_COW_SILENT;
	return vma_is_cow_mapping(vma) ? XRMA_COW_ANNOUNCED : XRMA_COW_NONE;
}

/*
 * Returns whether a store could replace one of *@nr @pages, although they are pinned for reading.
 * A pinned anonymous page is exclusive, but such a pin can also get a file's page in a private
 * mapping, and until Linux 6.2 the zero page. The answer may be for fewer pages, which sets *@nr.
 */
enum xrma_cow xrma_pages_cow(struct mm_struct *mm, unsigned long addr, long *nr,
			     struct page **pages)
{
	enum xrma_cow cow = XRMA_COW_SILENT;
	struct vm_area_struct *vma;

	if (xrma_pages_count_anon(pages, *nr) == *nr)
		return XRMA_COW_NONE;
	if (mmap_read_lock_killable(mm))
		return cow;
	vma = vma_lookup(mm, addr);
	if (vma) {
		*nr = xrma_pages_askable(vma, addr, *nr, 0);
		cow = xrma_vma_cow(vma);
	}
	mmap_read_unlock(mm);
	return cow;
}

/*
 * Returns whether a range of the caller's, no longer than a page, is present in
 * ordinary memory. It never sleeps.
 */
bool xrma_pages_ordinary(unsigned long addr, unsigned long len)
{
	int nr = PFN_UP(addr + len) - PFN_DOWN(addr), got;
	struct page *pages[2];

	if (WARN_ON_ONCE(nr > ARRAY_SIZE(pages)))
		return false;
	got = get_user_pages_fast_only(addr & PAGE_MASK, nr, 0, pages);
	if (got > 0)
		xrma_pages_put(pages, got);
	return got == nr;
}

/* Faults @addr in, and returns whether its folio is at least a block long. */
bool xrma_pages_huge(struct mm_struct *mm, unsigned long addr, bool write)
{
	struct page *page;
	bool huge;

	if (xrma_pages_fault_in(mm, addr, 1, write, &page) < 0)
		return false;
	huge = folio_size(page_folio(page)) >= XRMA_BLOCK_SIZE;
	put_page(page);
	return huge;
}

/* Returns the size of the smallest folio among @pages. */
unsigned long xrma_pages_size(struct page **pages, unsigned long nr)
{
	unsigned long size = ULONG_MAX, i;

	for (i = 0; i < nr && size > PAGE_SIZE; i++)
		size = min(size, folio_size(page_folio(pages[i])));
	return size;
}

/* Drops references a folio at a time. */
void xrma_pages_put(struct page **pages, unsigned long nr)
{
	unsigned long i, n;

	for (i = 0; i < nr; i += n) {
		struct folio *folio = page_folio(pages[i]);
		unsigned long left = folio_nr_pages(folio) - folio_page_idx(folio, pages[i]);

		left = min(left, nr - i);
		for (n = 1; n < left && pages[i + n] == pages[i] + n; n++)
			;
		if (n == 1)
			put_page(pages[i]);
		else
			folio_put_refs(folio, n);
	}
}
