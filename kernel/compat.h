/* SPDX-License-Identifier: GPL-2.0 */
/* All that differs between the supported kernels. */
#ifndef XRMA_COMPAT_H
#define XRMA_COMPAT_H

#include <linux/mm.h>
#include <linux/pfn_t.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/version.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 5, 0)
#define get_user_pages_remote(mm, addr, nr, flags, pages, locked) \
	get_user_pages_remote(mm, addr, nr, flags, pages, NULL, locked)
#define pin_user_pages_remote(mm, addr, nr, flags, pages, locked) \
	pin_user_pages_remote(mm, addr, nr, flags, pages, NULL, locked)
#endif

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 6, 0)
#define pte_mkwrite_novma pte_mkwrite
#endif

typedef unsigned long (*xrma_shrink_fn)(struct shrinker *shrinker, struct shrink_control *control);

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 7, 0)
static inline struct shrinker *xrma_shrinker_create(xrma_shrink_fn count, xrma_shrink_fn scan)
{
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = count;
	shrinker->scan_objects = scan;
	shrinker->seeks = DEFAULT_SEEKS;
	if (!register_shrinker(shrinker, KBUILD_MODNAME))
		return shrinker;
	kfree(shrinker);
	return NULL;
}

static inline void shrinker_free(struct shrinker *shrinker)
{
	unregister_shrinker(shrinker);
	kfree(shrinker);
}
#else
static inline struct shrinker *xrma_shrinker_create(xrma_shrink_fn count, xrma_shrink_fn scan)
{
	struct shrinker *shrinker = shrinker_alloc(0, KBUILD_MODNAME);

	if (shrinker) {
		shrinker->count_objects = count;
		shrinker->scan_objects = scan;
		shrinker_register(shrinker);
	}
	return shrinker;
}
#endif

/* Sparse cannot follow the kernel's own annotation of this. */
#define xrma_put_and_lock(refs, lock) __cond_lock(lock, refcount_dec_and_lock(refs, lock))

/* Until 6.14, an anonymous mapping's page tables go only under the mmap write lock. */
#define XRMA_TABLES_STAY (LINUX_VERSION_CODE < KERNEL_VERSION(6, 14, 0))

/* If a fault has only its VMA's lock, drops that, and the fault must be retried. */
static inline bool xrma_fault_needs_mmap_lock(struct vm_fault *vmf)
{
#ifdef CONFIG_PER_VMA_LOCK
	if (vmf->flags & FAULT_FLAG_VMA_LOCK) {
		release_fault_lock(vmf);
		return true;
	}
#endif
	return false;
}

/*
 * Without pmd_special, fast GUP would take a window's PMD for a huge page. A fault
 * maps 2 MiB at most, which is less than a PMD where pages are larger than 4 KiB.
 */
#if defined(CONFIG_ARCH_SUPPORTS_PMD_PFNMAP) && !defined(CONFIG_PAGE_TABLE_CHECK) && PMD_SHIFT <= 21
#define XRMA_HUGE_WINDOWS 1

static inline vm_fault_t xrma_insert_pmd(struct vm_fault *vmf, unsigned long pfn,
					 bool write)
{
	return vmf_insert_pfn_pmd(vmf, pfn_to_pfn_t(pfn), write);
}
#else
#define XRMA_HUGE_WINDOWS 0

static inline vm_fault_t xrma_insert_pmd(struct vm_fault *vmf, unsigned long pfn,
					 bool write)
{
	return VM_FAULT_FALLBACK;
}
#endif

#endif /* XRMA_COMPAT_H */
