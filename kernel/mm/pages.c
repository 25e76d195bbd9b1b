// SPDX-License-Identifier: GPL-2.0
/* Getting at a process's pages. Callers hold its mm_users, and no mmap lock. */
#include <linux/pagemap.h>

#include "../compat.h"
#include "pages.h"
#include "window.h"

/* GUP is kept out of holes: below a stack it would grow the stack, or complain. */
static unsigned long xrma_pages_in_vma(struct mm_struct *mm, unsigned long addr, unsigned long nr)
{
	struct vm_area_struct *vma = vma_lookup(mm, addr);

	return vma ? min(nr, (vma->vm_end - addr) >> PAGE_SHIFT) : 0;
}

/*
 * Faults up to @nr pages in, killably, and without the mmap lock while a fault
 * waits. Takes references if @pages is not NULL.
 */
long xrma_pages_fault_in(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			 bool write, struct page **pages)
{
	int locked = 1;
	long got;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	nr = xrma_pages_in_vma(mm, addr, nr);
	got = nr ? get_user_pages_remote(mm, addr, nr, write ? FOLL_WRITE : 0, pages, &locked) : 0;
	if (locked)
		mmap_read_unlock(mm);
	return got ?: -EFAULT;
}

/* Like xrma_pages_fault_in(), but gives -EAGAIN rather than wait for anything. */
long xrma_pages_get_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    bool write, struct page **pages)
{
	long got = 0;

	if (!mmap_read_trylock(mm))
		return -EAGAIN;
	nr = xrma_pages_in_vma(mm, addr, nr);
	if (nr)
		got = get_user_pages_remote(mm, addr, nr, FOLL_NOFAULT | (write ? FOLL_WRITE : 0),
					    pages, NULL);
	mmap_read_unlock(mm);
	return got > 0 ? got : -EAGAIN;
}

/* A device's writes to a page that is written back would go unnoticed. */
static bool xrma_page_may_write(struct page *page)
{
	struct folio *folio = page_folio(page);

	return folio_test_anon(folio) || folio_test_swapbacked(folio) ||
	       folio_test_hugetlb(folio);
}

static long __xrma_pages_pin(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			     unsigned int flags, struct page **pages)
{
	long got = -EFAULT, good = 0;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	flags |= FOLL_LONGTERM;
	nr = xrma_pages_in_vma(mm, addr, nr);
	if (nr && mm != current->mm)
		got = pin_user_pages_remote(mm, addr, nr, flags, pages, NULL);
	mmap_read_unlock(mm);
	if (nr && mm == current->mm)
		got = pin_user_pages_fast(addr, nr, flags, pages);
	if (got <= 0 || !(flags & FOLL_WRITE))
		return got ?: -EFAULT;

	while (good < got && xrma_page_may_write(pages[good]))
		good++;
	unpin_user_pages(pages + good, got - good);
	return good ?: -EFAULT;
}

/* Pins pages up to the first one that would need a fault. */
long xrma_pages_pin_present(struct mm_struct *mm, unsigned long addr, unsigned long nr,
			    bool write, struct page **pages)
{
	return max(__xrma_pages_pin(mm, addr, nr, FOLL_NOFAULT | (write ? FOLL_WRITE : 0), pages),
		   0L);
}

/* Pins as many of @nr pages as it can. If that is none, the error says why. */
long xrma_pages_pin(struct mm_struct *mm, unsigned long addr, unsigned long nr, bool write,
		    struct page **pages)
{
	long got = xrma_pages_pin_present(mm, addr, nr, write, pages), more;

	if (got == nr)
		return got;

	/* A long-term pin may not wait for a fault killably, so fault first. */
	addr += got << PAGE_SHIFT;
	more = xrma_pages_fault_in(mm, addr, nr - got, write, NULL);
	if (more > 0) {
		more = __xrma_pages_pin(mm, addr, more, write ? FOLL_WRITE : 0, pages + got);
		if (more == -EFAULT || more == -EOPNOTSUPP)
			more = -XRMA_EUNPINNABLE;
	} else if (more == -EFAULT && !got) {
		more = xrma_pages_check(mm, addr, PAGE_SIZE, write) ?: -EFAULT;
	}
	return got ? got + max(more, 0L) : more;
}

/*
 * What the mappings of a range allow: 0 for ordinary memory, -XRMA_EUNPINNABLE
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
 * Whether the caller's range, of a page at most, is present in ordinary memory.
 * Never sleeps.
 */
bool xrma_pages_ordinary(unsigned long addr, unsigned long len)
{
	int nr = PFN_UP(addr + len) - PFN_DOWN(addr), got;
	struct page *pages[2];

	got = get_user_pages_fast_only(addr & PAGE_MASK, nr, 0, pages);
	if (got > 0)
		xrma_pages_put(pages, got);
	return got == nr;
}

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

/* Of the smallest folio among them */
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
