// SPDX-License-Identifier: GPL-2.0
/*
 * Lingering: when an owner goes without revoking, a window keeps the pages of the
 * blocks that it has touched. It remembers blocks rather than reading its own
 * PTEs, which any passing invalidation may have zapped.
 */
#include <linux/slab.h>

#include "base/compat.h"
#include "base/user.h"
#include "mm/linger.h"
#include "mm/pages.h"
#include "mm/window.h"

/* An entry of a window's xarray marks this many blocks. The first entry needs no node. */
#define XRMA_LINGER_BITS 32

/**
 * struct xrma_linger - the pages that a window keeps after its owner has gone
 * @pages: the pages, each with a reference, by the owner's page number
 * @bytes: what the attacher's user has been charged for them
 * @last: the folio that was charged last, so that a large one is charged once
 *
 * It is filled under the owner's mmap write lock, and is constant afterwards.
 */
struct xrma_linger {
	struct xarray pages;
	long bytes;
	const struct folio *last;
};

static unsigned long xrma_linger_base(const struct xrma_window *window)
{
	return ALIGN_DOWN(window->range.node.start, XRMA_BLOCK_SIZE);
}

static int xrma_linger_mark(struct xrma_window *window, unsigned long source)
{
	unsigned long block = (source - xrma_linger_base(window)) / XRMA_BLOCK_SIZE;
	unsigned long index = block / XRMA_LINGER_BITS, bit = BIT(block % XRMA_LINGER_BITS);
	void *seen = xa_load(&window->touched, index), *old;

	do {
		old = seen;
		if (xa_to_value(old) & bit)
			return 0;
		seen = xa_cmpxchg(&window->touched, index, old,
				  xa_mk_value(xa_to_value(old) | bit), GFP_KERNEL);
	} while (seen != old && !xa_is_err(seen));
	return xa_err(seen);
}

/* A fault's pages span two of the owner's blocks where the alignments differ. */
int xrma_linger_touch(struct xrma_window *window, unsigned long start, unsigned long end)
{
	int err;

	if (!(window->range.region->flags & XRMA_EXPORT_LINGER))
		return 0;
	err = xrma_linger_mark(window, start);
	if (err)
		return err;
	return xrma_linger_mark(window, end - 1);
}

static int xrma_linger_get(struct xrma_window *window, unsigned long source, struct page *page)
{
	struct xrma_linger *linger = window->lingering;
	struct folio *folio = page_folio(page);
	/* One page's reference keeps all of its folio. */
	long bytes = folio == linger->last && folio_test_large(folio) ? 0 : folio_size(folio);
	int err;

	/* A file's page would stop following the file, which is still there. */
	if (!folio_test_anon(folio) && !folio_test_swapbacked(folio) &&
	    !folio_test_hugetlb(folio) && !folio_test_reserved(folio) && folio->mapping) {
		put_page(page);
		return 0;
	}

	err = xrma_user_charge(window->attacher->user, linger_bytes, bytes);
	if (!err) {
		/* The owner may be exiting for want of memory. */
		err = xa_insert(&linger->pages, source >> PAGE_SHIFT, page, GFP_NOWAIT |
				__GFP_HIGH);
		if (err)
			xrma_user_uncharge(window->attacher->user, linger_bytes, bytes);
	}
	if (err) {
		put_page(page);
		return err;
	}
	linger->bytes += bytes;
	linger->last = folio;
	return 0;
}

/* The owner may have no users left, and most faults cannot cope with that. */
static int xrma_linger_get_block(struct xrma_window *window, unsigned long block)
{
	unsigned long end = min(block + XRMA_BLOCK_SIZE, window->range.node.last + 1);
	unsigned long source = max(block, window->range.node.start);
	struct mm_struct *mm = window->range.region->space->mm;
	int err = 0;

	for (; source < end && !err; source += PAGE_SIZE) {
		struct vm_area_struct *vma = vma_lookup(mm, source);
		struct page *page;

		/* FOLL_FORCE sees past NUMA hinting, but would also see past PROT_NONE. */
		if (!vma || !(vma->vm_flags & VM_READ))
			continue;
		if (xrma_pages_get_in_vma(vma, source, 1, FOLL_FORCE, &page))
			err = xrma_linger_get(window, source, page);
	}
	return err;
}

static void xrma_linger_get_all(struct xrma_window *window)
{
	unsigned long index, bit, bits;
	void *entry;

	xa_for_each(&window->touched, index, entry) {
		bits = xa_to_value(entry);
		for_each_set_bit(bit, &bits, XRMA_LINGER_BITS) {
			if (xrma_linger_get_block(window, xrma_linger_base(window) +
					(index * XRMA_LINGER_BITS + bit) * XRMA_BLOCK_SIZE))
				return;
			cond_resched();
		}
	}
}

/*
 * Called when the owner's context closes and when its address space goes, in
 * either order or at once. The first to get the mmap lock collects, and until
 * then the second keeps the page tables from going.
 */
void xrma_linger_collect(struct xrma_window *window)
{
	struct xrma_region *region = window->range.region;
	struct xrma_space *owner = region->space;
	struct xrma_linger *linger;

	if (!(region->flags & XRMA_EXPORT_LINGER) || READ_ONCE(region->ended) == -EKEYREVOKED ||
	    READ_ONCE(window->collected))
		return;
	linger = kzalloc(sizeof(*linger), GFP_KERNEL);
	if (linger)
		xa_init(&linger->pages);

	mmap_write_lock(owner->mm);
	if (!window->collected) {
		window->lingering = linger;
		if (linger)
			xrma_linger_get_all(window);
		linger = NULL;
		/* Faults read @lingering without a lock once they see this. */
		smp_store_release(&window->collected, true);
	}
	mmap_write_unlock(owner->mm);
	kfree(linger);
	wake_up_all(&owner->wait);
}

struct page *xrma_linger_page(struct xrma_window *window, unsigned long source)
{
	if (!window->lingering)
		return NULL;
	return xa_load(&window->lingering->pages, source >> PAGE_SHIFT);
}

void xrma_linger_free(struct xrma_window *window)
{
	struct xrma_linger *linger = window->lingering;
	unsigned long index;
	struct page *page;

	xa_destroy(&window->touched);
	if (!linger)
		return;
	xa_for_each(&linger->pages, index, page)
		put_page(page);
	xa_destroy(&linger->pages);
	xrma_user_uncharge(window->attacher->user, linger_bytes, linger->bytes);
	kfree(linger);
}
