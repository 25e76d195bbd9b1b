// SPDX-License-Identifier: GPL-2.0
/*
 * Faults in windows.
 *
 * A fault holds the attacher's mmap lock and needs the owner's, and two
 * processes may be attached to each other. So it only ever tries the second, and
 * does all its waiting after dropping the first.
 */
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "base/trace.h"
#include "base/user.h"
#include "mm/fault.h"
#include "mm/linger.h"
#include "mm/pagein.h"
#include "mm/pages.h"
#include "mm/window.h"

/* After this many sequential faults, absent pages are faulted in ahead of use. */
#define XRMA_FAULT_STREAK 3

/**
 * struct xrma_fill - the pages that one fault maps; private to the faulting task
 * @vmf: the fault
 * @window: the window that faulted
 * @view: the view of the VMA that faulted
 * @owner: the address space that the pages belong to
 * @snapshot: covers the owner's addresses of all slots
 * @write: the pages are to be mapped writable
 * @huge: the fault may install a PMD
 * @addr: the attacher's address of the first slot
 * @source: the owner's address of the first slot
 * @nr: the number of slots in @pages
 * @at: the slot that faulted
 * @unref_start: the first slot whose page was read from a PTE, and so has no reference.
 *	Such a page is valid only while @snapshot is not stale.
 * @unref_end: the slot after the last of those
 * @pages: a slot for each page, which is NULL if the page is absent
 */
struct xrma_fill {
	struct vm_fault *vmf;
	struct xrma_window *window;
	struct xrma_view *view;
	struct xrma_space *owner;
	struct xrma_snapshot snapshot;
	bool write;
	bool huge;
	unsigned long addr;
	unsigned long source;
	unsigned long nr;
	unsigned long at;
	unsigned long unref_start;
	unsigned long unref_end;
	struct page **pages;
};

/* A fault's PTEs are all in one table. */
static unsigned long xrma_fault_around(void)
{
	return rounddown_pow_of_two(clamp_t(u64, xrma_setting(fault_around_bytes), PAGE_SIZE,
					    PMD_SIZE));
}

/* A process that is attached to itself holds the lock already. */
static bool xrma_owner_trylock(struct xrma_space *owner, const struct vm_area_struct *vma)
{
	return owner->mm == vma->vm_mm || mmap_read_trylock(owner->mm);
}

static void xrma_owner_unlock(struct xrma_space *owner, const struct vm_area_struct *vma)
{
	if (owner->mm != vma->vm_mm)
		mmap_read_unlock(owner->mm);
}

/* Takes the pages that are present. Gaps are crossed in ever longer strides. */
static void xrma_fill_gather(struct xrma_fill *fill, unsigned long i, unsigned long end)
{
	unsigned int flags = fill->write ? FOLL_WRITE : 0;
	struct mm_struct *mm = fill->owner->mm;
	unsigned long misses = 0;

	while (i < end) {
		unsigned long source = fill->source + (i << PAGE_SHIFT);
		struct vm_area_struct *vma = find_vma(mm, source);
		unsigned long got;

		if (!vma)
			return;
		if (source < vma->vm_start) {
			i += (vma->vm_start - source) >> PAGE_SHIFT;
			continue;
		}
		got = xrma_pages_get_in_vma(vma, source, end - i, flags, fill->pages + i);
		if (got) {
			misses = 0;
			i += got;
		} else {
			misses++;
			i += 1UL << (misses / 4);
		}
	}
}

/* Called for the owner's first PTE, with its table locked. Reads all, and stops the walk. */
static int xrma_fill_read_ptes(pte_t *ptep, unsigned long addr, void *data)
{
	struct xrma_fill *fill = data;
	unsigned long i = (addr - fill->source) >> PAGE_SHIFT;

	for (; i < fill->unref_end; i++, ptep++) {
		pte_t pte = ptep_get(ptep);

		if (!pte_present(pte) || (fill->write && !pte_write(pte)))
			continue;
		fill->pages[i] = pte_page(pte);
		if (fill->write && !pte_dirty(pte))
			set_page_dirty(fill->pages[i]);
	}
	return 1;
}

/*
 * The neighbours of a small anonymous page are read from its page table, which is
 * several times quicker than GUP. Anonymous memory has no page that GUP would refuse,
 * unless userfaultfd is to hear of reads.
 *
 * Two things keep that table in place. The mmap lock keeps khugepaged out. It does not stop
 * MADV_DONTNEED from freeing the table, but the held snapshot keeps the page, and so its table.
 */
static void xrma_fill_around(struct xrma_fill *fill, struct vm_area_struct *vma)
{
	unsigned long source = fill->source + (fill->at << PAGE_SHIFT);
	unsigned long start = max3(source & PMD_MASK, vma->vm_start, fill->source);
	unsigned long end = min3((source & PMD_MASK) + PMD_SIZE, vma->vm_end,
				 fill->source + (fill->nr << PAGE_SHIFT));
	struct page *page = fill->pages[fill->at];

	if (!vma_is_anonymous(vma) || vma->vm_flags & VM_UFFD_RWP ||
	    folio_test_large(page_folio(page)) || !xrma_snapshot_hold(&fill->snapshot)) {
		xrma_fill_gather(fill, fill->at + 1, fill->nr);
		xrma_fill_gather(fill, 0, fill->at);
		return;
	}
	fill->unref_start = (start - fill->source) >> PAGE_SHIFT;
	fill->unref_end = (end - fill->source) >> PAGE_SHIFT;
	apply_to_page_range(vma->vm_mm, start, end - start, xrma_fill_read_ptes, fill);
	xrma_snapshot_release(&fill->snapshot);
	put_page(page);
	xrma_fill_gather(fill, fill->unref_end, fill->nr);
	xrma_fill_gather(fill, 0, fill->unref_start);
}

static void xrma_fill_put(struct xrma_fill *fill, unsigned long i, unsigned long end)
{
	unsigned long n;

	for (; i < end; i += n + 1) {
		for (n = 0; i + n < end && fill->pages[i + n]; n++)
			;
		xrma_pages_put(fill->pages + i, n);
	}
}

/* Returns false if the pages are stale. Otherwise the owner's notifier waits from now on. */
static bool xrma_fill_commit(struct xrma_fill *fill)
{
	struct xrma_view *view = fill->view;
	struct xrma_space *owner = fill->owner;

	spin_lock(&owner->lock);
	WRITE_ONCE(view->lo, min(view->lo, fill->addr));
	WRITE_ONCE(view->hi, max(view->hi, fill->addr + (fill->nr << PAGE_SHIFT)));
	spin_unlock(&owner->lock);
	return !fill->snapshot.space || xrma_snapshot_hold(&fill->snapshot);
}

/* Called for the first PTE, with its table locked. Does them all, and stops the walk. */
static int xrma_fill_ptes(pte_t *ptep, unsigned long addr, void *data)
{
	struct xrma_fill *fill = data;
	struct vm_area_struct *vma = fill->vmf->vma;
	unsigned long i;

	if (!xrma_fill_commit(fill))
		return 1;
	for (i = 0; i < fill->nr; i++, ptep++, addr += PAGE_SIZE) {
		pte_t old = ptep_get(ptep), pte;
		unsigned long pfn;

		if (!fill->pages[i])
			continue;
		pfn = page_to_pfn(fill->pages[i]);
		/* A PTE that is there is for the same page, or it would have been zapped. */
		if (!pte_none(old) && (!fill->write || pte_write(old) || pte_pfn(old) != pfn))
			continue;

		/* vm_page_prot is read-only. Dirty would let mprotect make it writable. */
		pte = pte_mkyoung(pte_mkspecial(pfn_pte(pfn, vma->vm_page_prot)));
		if (fill->write)
			pte = pte_mkdirty(pte_mkwrite_novma(pte));
		set_pte_at(vma->vm_mm, addr, ptep, pte);
	}
	return 1;
}

static bool xrma_fill_is_huge(const struct xrma_fill *fill)
{
	struct page *first = fill->pages[0];
	unsigned long i;

	if (!fill->huge || fill->nr != PMD_SIZE >> PAGE_SHIFT || !first ||
	    !IS_ALIGNED(page_to_pfn(first), fill->nr))
		return false;
	/*
	 * The huge zero page has no mapping, and gets PTEs. Newer kernels take any PMD that maps
	 * it for one of their own, and its zap frees a spare page table that a window's lacks.
	 */
	if (!page_folio(first)->mapping)
		return false;
	for (i = 1; i < fill->nr; i++)
		if (fill->pages[i] != first + i)
			return false;
	return true;
}

static vm_fault_t xrma_fill_install(struct xrma_fill *fill)
{
	struct vm_fault *vmf = fill->vmf;
	struct xrma_attacher *attacher = vmf->vma->vm_file->private_data;
	struct mutex *lock = &attacher->install_locks[(fill->addr >> PMD_SHIFT) %
						      ARRAY_SIZE(attacher->install_locks)];
	vm_fault_t ret = VM_FAULT_NOPAGE;
	pmd_t pmd;

	mutex_lock(lock);
	pmd = READ_ONCE(*vmf->pmd);
	if (pmd_trans_huge(pmd)) {
		/* Another thread was first. */
	} else if (pmd_none(pmd) && xrma_fill_is_huge(fill)) {
		if (xrma_fill_commit(fill)) {
			ret = xrma_insert_pmd(vmf, page_to_pfn(fill->pages[0]), fill->write);
			xrma_count(window_huge_faults);
		}
	} else if (apply_to_page_range(vmf->vma->vm_mm, fill->addr, fill->nr << PAGE_SHIFT,
				       xrma_fill_ptes, fill) == -ENOMEM) {
		ret = VM_FAULT_OOM;
	}
	mutex_unlock(lock);
	xrma_count(window_faults);
	return ret;
}

static void xrma_fill_note_progress(const struct xrma_fill *fill)
{
	unsigned long i = fill->at;

	while (i < fill->nr && fill->pages[i])
		i++;
	WRITE_ONCE(fill->window->next_page, PFN_DOWN(fill->source) + i);
}

/* Returns how many pages to fault in from @source: one, unless access is sequential. */
static unsigned long xrma_fill_ahead(const struct xrma_fill *fill, unsigned long source)
{
	struct xrma_window *window = fill->window;
	u8 streak = READ_ONCE(window->streak);

	streak = (u16)PFN_DOWN(source) == READ_ONCE(window->next_page) ? min(streak + 1, 16) : 0;
	WRITE_ONCE(window->streak, streak);
	if (streak < XRMA_FAULT_STREAK)
		return 1;
	return min(fill->nr - fill->at, 4UL << (streak - XRMA_FAULT_STREAK));
}

static bool xrma_fault_may_drop_lock(const struct vm_fault *vmf)
{
	return vmf->flags & FAULT_FLAG_ALLOW_RETRY;
}

/*
 * Waits for the owner's lock, for its invalidations, and for @nr of its pages,
 * with the attacher's lock dropped. The window may be unmapped meanwhile.
 */
static vm_fault_t xrma_fault_wait(struct xrma_fill *fill, unsigned long nr)
{
	unsigned long source = fill->source + (fill->at << PAGE_SHIFT);
	struct xrma_window *window = fill->window;
	struct xrma_space *owner = fill->owner;
	struct vm_fault *vmf = fill->vmf;
	struct xrma_snapshot snapshot;
	struct file *file;

	if (!xrma_fault_may_drop_lock(vmf)) {
		cond_resched();
		return VM_FAULT_NOPAGE;
	}
	if (vmf->flags & FAULT_FLAG_RETRY_NOWAIT)
		return VM_FAULT_RETRY;
	if (nr && xrma_fault_must_defer(owner)) {
		xrma_fault_defer(window->range.region, source, nr << PAGE_SHIFT, fill->write);
		return VM_FAULT_SIGBUS;
	}

	file = get_file(vmf->vma->vm_file);	/* This keeps the module loaded. */
	refcount_inc(&window->range.refs);
	mmap_read_unlock(vmf->vma->vm_mm);
	if (!nr) {
		/* Pairs with xrma_linger_collect(). */
		wait_event_killable(owner->wait, smp_load_acquire(&window->collected));
	} else if (!xrma_snapshot_begin(&snapshot, owner, source, source + PAGE_SIZE, true)) {
		/* Without asking for the page, GUP passes over one that it cannot give. */
		long got = xrma_pages_fault_in(owner->mm, source, nr, fill->write, fill->pages);

		xrma_snapshot_end(&snapshot);
		xrma_pages_put(fill->pages, max(got, 0L));
		if (got < 0 && got != -EINTR && !snapshot.stale)
			WRITE_ONCE(window->failed, source | 1);
	}
	xrma_range_put(owner, &window->range);
	fput(file);
	return VM_FAULT_RETRY;
}

/* Returns how many pages to wait for, 0 if the fault's own is in @fill, or an error. */
static long xrma_fill_from_owner(struct xrma_fill *fill)
{
	unsigned long source = fill->source + (fill->at << PAGE_SHIFT);
	struct mm_struct *mm = fill->owner->mm;
	struct vm_area_struct *vma;
	long ret = 0;

	if (!xrma_owner_trylock(fill->owner, fill->vmf->vma))
		return 1;
	vma = vma_lookup(mm, source);
	if (!vma || vma->vm_flags & (VM_IO | VM_PFNMAP) ||
	    !(vma->vm_flags & (fill->write ? VM_WRITE : VM_READ))) {
		ret = -EFAULT;
		goto unlock;
	}

	xrma_fill_gather(fill, fill->at, fill->at + 1);
	if (fill->pages[fill->at])
		xrma_fill_around(fill, vma);
	else if (xrma_fault_may_drop_lock(fill->vmf))
		ret = xrma_fill_ahead(fill, source);
	else if (get_user_pages_remote(mm, source, 1, fill->write ? FOLL_WRITE : 0,
				       fill->pages + fill->at, NULL) != 1)
		ret = -EFAULT;
unlock:
	xrma_owner_unlock(fill->owner, fill->vmf->vma);
	return ret;
}

/* Returns 0 if the owner turns out to be dying. */
static vm_fault_t xrma_fault_live(struct xrma_fill *fill)
{
	unsigned long source = fill->source + (fill->at << PAGE_SHIFT);
	struct xrma_window *window = fill->window;
	vm_fault_t ret = VM_FAULT_NOPAGE;
	long wait;

	if (READ_ONCE(window->failed) == (source | 1)) {
		WRITE_ONCE(window->failed, 0);
		if (fill->vmf->flags & FAULT_FLAG_TRIED)
			return VM_FAULT_SIGBUS;
	}
	if (xrma_linger_touch(window, fill->source, fill->source + (fill->nr << PAGE_SHIFT)))
		return VM_FAULT_OOM;

	wait = xrma_snapshot_begin(&fill->snapshot, fill->owner, fill->source,
				   fill->source + (fill->nr << PAGE_SHIFT), false);
	if (wait == -EAGAIN) {
		/* The change may be a neighbour's, and a long one. */
		fill->addr += fill->at << PAGE_SHIFT;
		fill->source = source;
		fill->at = 0;
		fill->nr = 1;
		wait = xrma_snapshot_begin(&fill->snapshot, fill->owner, source,
					   source + PAGE_SIZE, false);
	}
	if (wait == -EAGAIN)
		return xrma_fault_wait(fill, 1);
	if (wait) {
		/* The OOM killer has chosen the owner, who must be let go to exit. */
		fill->snapshot.space = NULL;
		return 0;
	}

	/* A region that ends after this check makes the snapshot stale. */
	if (!READ_ONCE(window->range.region->ended)) {
		wait = xrma_fill_from_owner(fill);
		if (!wait)
			ret = xrma_fill_install(fill);
	}
	xrma_snapshot_end(&fill->snapshot);
	if (wait < 0)
		return VM_FAULT_SIGBUS;
	if (wait)
		return xrma_fault_wait(fill, wait);
	xrma_fill_note_progress(fill);
	xrma_fill_put(fill, 0, fill->unref_start);
	xrma_fill_put(fill, fill->unref_end, fill->nr);
	return ret;
}

/* Serves a fault after the region has ended, from the pages that linger. */
static vm_fault_t xrma_fault_lingering(struct xrma_fill *fill)
{
	struct xrma_window *window = fill->window;
	struct xrma_region *region = window->range.region;
	unsigned long i;

	if (!(region->flags & XRMA_EXPORT_LINGER) || READ_ONCE(region->ended) == -EKEYREVOKED ||
	    fill->write)
		return VM_FAULT_SIGBUS;
	/* Pairs with xrma_linger_collect(). */
	if (!smp_load_acquire(&window->collected))
		return xrma_fault_wait(fill, 0);

	for (i = 0; i < fill->nr; i++)
		fill->pages[i] = xrma_linger_page(window, fill->source + (i << PAGE_SHIFT));
	if (!fill->pages[fill->at])
		return VM_FAULT_SIGBUS;
	return xrma_fill_install(fill);
}

static vm_fault_t xrma_fault(struct vm_fault *vmf, bool huge)
{
	unsigned long size = xrma_fault_around();
	struct vm_area_struct *vma = vmf->vma;
	struct xrma_window *window = vma->vm_private_data;
	struct xrma_fill fill = {
		.vmf = vmf,
		.window = window,
		.owner = window->range.region->space,
		.write = vmf->flags & FAULT_FLAG_WRITE,
		.huge = huge,
	};
	unsigned long source = xrma_window_source(vma, vmf->address);
	struct mm_struct *mm = fill.owner->mm;
	unsigned long block;
	vm_fault_t ret = 0;

	block = ALIGN_DOWN(vmf->address, size);
	fill.addr = max(block, vma->vm_start);
	fill.source = xrma_window_source(vma, fill.addr);
	fill.nr = (min(block + size, vma->vm_end) - fill.addr) >> PAGE_SHIFT;
	fill.at = (vmf->address - fill.addr) >> PAGE_SHIFT;
	fill.view = xrma_window_arm(window, vma);
	fill.pages = kcalloc(fill.nr, sizeof(struct page *), GFP_KERNEL);

	if (!fill.view || !fill.pages) {
		ret = VM_FAULT_OOM;
	} else if (!READ_ONCE(window->range.region->ended) && mmget_not_zero(mm)) {
		ret = xrma_fault_live(&fill);
		mmput_async(mm);
	}
	if (!ret)
		ret = xrma_fault_lingering(&fill);
	kfree(fill.pages);
	trace_xrma_fault(vmf->address, source, fill.write, (__force unsigned int)ret);
	return ret;
}

/* Without ->map_pages, the core calls this under the mmap lock only. */
vm_fault_t xrma_window_fault(struct vm_fault *vmf)
{
	return xrma_fault(vmf, false);
}

#if XRMA_HUGE_WINDOWS
vm_fault_t xrma_window_huge_fault(struct vm_fault *vmf, unsigned int order)
{
	if (order != PMD_SHIFT - PAGE_SHIFT)
		return VM_FAULT_FALLBACK;
	if (xrma_fault_needs_mmap_lock(vmf))
		return VM_FAULT_RETRY;
	if (!pmd_trans_huge(vmf->orig_pmd)) {
		if (!xrma_setting(huge_windows))
			return VM_FAULT_FALLBACK;
		return xrma_fault(vmf, true);
	}

	/*
	 * This is a write to a read-only PMD. The core's fall-back would clear it too, but
	 * in a way that lets the owner's zap return before the TLB is flushed.
	 */
	zap_special_vma_range(vmf->vma, vmf->address & PMD_MASK, PMD_SIZE);
	return xrma_fault(vmf, xrma_setting(huge_windows));
}
#endif

/*
 * The page may be a shared or a clean one, so the write is served afresh. It must be served here:
 * an instruction that reads the page before it writes would get it read-only again, for ever.
 * VM_FAULT_NOPAGE keeps the core from touching the PTE, whatever else is returned.
 */
vm_fault_t xrma_window_mkwrite(struct vm_fault *vmf)
{
	zap_special_vma_range(vmf->vma, vmf->address & PAGE_MASK, PAGE_SIZE);
	return xrma_fault(vmf, false) | VM_FAULT_NOPAGE;
}

static int xrma_access_copy(struct page *page, unsigned long source, void *buf, int len, int write)
{
	void *addr = page_address(page) + offset_in_page(source);

	if (write)
		memcpy(addr, buf, len);
	else
		memcpy(buf, addr, len);
	return len;
}

static int xrma_access_live(struct vm_area_struct *vma, unsigned long source, void *buf, int len,
			    int write)
{
	struct xrma_region *region = ((struct xrma_window *)vma->vm_private_data)->range.region;
	struct xrma_space *owner = region->space;
	struct xrma_snapshot snapshot;
	struct page *page = NULL;
	int ret;

	ret = xrma_snapshot_begin(&snapshot, owner, source, source + len, false);
	if (ret)
		return ret;
	ret = -EAGAIN;
	if (READ_ONCE(region->ended)) {
		ret = READ_ONCE(region->ended);
	} else if (xrma_owner_trylock(owner, vma)) {
		if (!vma_lookup(owner->mm, source) ||
		    get_user_pages_remote(owner->mm, source & PAGE_MASK, 1, write ? FOLL_WRITE : 0,
					  &page, NULL) != 1)
			ret = -EFAULT;
		xrma_owner_unlock(owner, vma);
	}
	if (page && xrma_snapshot_hold(&snapshot))
		ret = xrma_access_copy(page, source, buf, len, write);
	xrma_snapshot_end(&snapshot);
	if (page && write)
		set_page_dirty_lock(page);
	if (page)
		put_page(page);
	return ret;
}

/* This serves debuggers. The caller's mmap lock cannot be dropped, so the wait is bounded. */
int xrma_window_access(struct vm_area_struct *vma, unsigned long addr, void *buf, int len,
		       int write)
{
	unsigned long source = xrma_window_source(vma, addr);
	struct xrma_window *window = vma->vm_private_data;
	struct xrma_region *region = window->range.region;
	struct page *page = NULL;
	int tries = HZ, ret;

	if (write && !(vma->vm_flags & VM_MAYWRITE))
		return -EACCES;
	len = min_t(int, len, PAGE_SIZE - offset_in_page(addr));
	if (READ_ONCE(region->ended) || !mmget_not_zero(region->space->mm)) {
		/* Pairs with xrma_linger_collect(). */
		if (!write && smp_load_acquire(&window->collected))
			page = xrma_linger_page(window, source);
		if (!page)
			return -EFAULT;
		return xrma_access_copy(page, source, buf, len, write);
	}

	do
		ret = xrma_access_live(vma, source, buf, len, write);
	while (ret == -EAGAIN && --tries && !schedule_timeout_killable(1));
	mmput_async(region->space->mm);
	return ret;
}

/* Returns where the owner's mapping at or after @source begins or ends. */
static unsigned long xrma_populate_skip(struct mm_struct *mm, unsigned long source)
{
	struct vm_area_struct *vma;
	unsigned long next = ULONG_MAX;

	if (mmap_read_lock_killable(mm))
		return next;
	vma = find_vma(mm, source);
	if (vma)
		next = source < vma->vm_start ? vma->vm_start : vma->vm_end;
	mmap_read_unlock(mm);
	return next;
}

/* Like MAP_POPULATE, this passes over what it cannot have. */
void xrma_window_populate(struct xrma_region *region, unsigned long source, unsigned long addr,
			  unsigned long len, bool write)
{
	unsigned long size = xrma_fault_around();
	struct mm_struct *mm = region->space->mm;
	unsigned long done = 0;

	while (done < len && !READ_ONCE(region->ended) && !READ_ONCE(region->space->dead) &&
	       !fatal_signal_pending(current)) {
		unsigned long nr = min(len - done, size - (addr + done) % size) >> PAGE_SHIFT;
		bool writable = write, unlocked = false;
		long got = xrma_pages_fault_in(mm, source + done, nr, write, NULL);

		if (got < 0 && write) {
			writable = false;
			got = xrma_pages_fault_in(mm, source + done, nr, false, NULL);
		}
		if (got < 0) {
			done = xrma_populate_skip(mm, source + done) - source;
			continue;
		}
		if (mmap_read_lock_killable(current->mm))
			return;
		fixup_user_fault(current->mm, addr + done, writable ? FAULT_FLAG_WRITE : 0,
				 &unlocked);
		mmap_read_unlock(current->mm);
		done += got << PAGE_SHIFT;
	}
}
