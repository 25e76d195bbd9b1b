/* SPDX-License-Identifier: GPL-2.0 */
/*
 * This file hides all that differs between kernels, but for the RDMA core, which is left to
 * rdma/hw/compat.h. The module is written for the newest kernel, and an older one gets here
 * what it lacks. The XRMA_HAVE_* macros come from probes.c.
 */
#ifndef XRMA_COMPAT_H
#define XRMA_COMPAT_H

#include <crypto/blake2s.h>
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/file.h>
#include <linux/hugetlb.h>
#include <linux/kobject.h>
#include <linux/list_lru.h>
#include <linux/mm.h>
#include <linux/sched/coredump.h>
#include <linux/sched/mm.h>
#include <linux/shrinker.h>
#include <linux/slab.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <linux/uio.h>
#include <net/net_namespace.h>

#include <xrma_probes.h>

/* What xrma does without on a kernel that lacks the means. Each has an XRMA_FEATURE_* bit. */

/*
 * Without pmd_special, fast GUP would take a window's PMD for a huge page. A fault
 * maps 2 MiB at most, which is less than a PMD where pages are larger than 4 KiB.
 */
#if defined(CONFIG_ARCH_SUPPORTS_PMD_PFNMAP) && !defined(CONFIG_PAGE_TABLE_CHECK) && PMD_SHIFT <= 21
#define XRMA_HUGE_WINDOWS 1
#else
#define XRMA_HUGE_WINDOWS 0
#endif

/* A copy through an exported window must learn of mprotect, which sends no event there. */
#define XRMA_EXPORTED_WINDOWS XRMA_HAVE_VM_OPS_MPROTECT

/* Where anonymous pages are not marked exclusive, any write fault may replace a pinned one. */
#define XRMA_LASTING_PINS XRMA_HAVE_ANON_EXCLUSIVE

#define XRMA_DMABUF IS_ENABLED(CONFIG_DMA_SHARED_BUFFER)

/* Pages and page tables */

#if !XRMA_HAVE_FOLIOS
struct folio {
	union {
		struct page page;
		struct {
			unsigned long flags;
			struct list_head lru;
			struct address_space *mapping;
		};
	};
};

static_assert(offsetof(struct folio, mapping) == offsetof(struct page, mapping));

#define page_folio(p)			((struct folio *)compound_head(p))
#define folio_nr_pages(f)		compound_nr(&(f)->page)
#define folio_size(f)			page_size(&(f)->page)
#define folio_test_anon(f)		PageAnon(&(f)->page)
#define folio_test_hugetlb(f)		PageHuge(&(f)->page)
#define folio_test_large(f)		PageHead(&(f)->page)
#define folio_test_locked(f)		PageLocked(&(f)->page)
#define folio_test_reserved(f)		PageReserved(&(f)->page)
#define folio_test_swapbacked(f)	PageSwapBacked(&(f)->page)
#endif

#if !XRMA_HAVE_FOLIO_PUT_REFS
#undef folio_page_idx
#define folio_page_idx(f, p) ((p) - &(f)->page)

static inline void folio_put_refs(struct folio *folio, int refs)
{
	while (refs--)
		put_page(&folio->page);
}
#endif

/*
 * FOLL_NOWAIT does take faults, though it waits for none. So mm/pages.c first reads the page
 * tables, and asks only for pages that are present.
 */
#if !XRMA_HAVE_FOLL_NOFAULT
#define FOLL_NOFAULT FOLL_NOWAIT
#endif

#if !XRMA_HAVE_GUP_WITHOUT_VMAS
#define get_user_pages_remote(mm, addr, nr, flags, pages, locked) \
	get_user_pages_remote(mm, addr, nr, flags, pages, NULL, locked)
#define pin_user_pages_remote(mm, addr, nr, flags, pages, locked) \
	pin_user_pages_remote(mm, addr, nr, flags, pages, NULL, locked)
#endif

#if !XRMA_HAVE_PTE_MKWRITE_NOVMA
#define pte_mkwrite_novma pte_mkwrite
#endif

#if !XRMA_HAVE_PTEP_GET_LOCKLESS
#define ptep_get_lockless ptep_get
#endif

#if XRMA_HAVE_SOFTLEAF
#include <linux/leafops.h>
#else
/* Stable kernels have some of these names, which accept less. */
#undef softleaf_from_pte
#undef softleaf_to_pfn
#define softleaf_t swp_entry_t
#define softleaf_from_pte(pte) (is_swap_pte(pte) ? pte_to_swp_entry(pte) : swp_entry(0, 0))
#define softleaf_from_pmd(pmd) (is_swap_pmd(pmd) ? pmd_to_swp_entry(pmd) : swp_entry(0, 0))
#define softleaf_is_migration is_migration_entry
#if XRMA_HAVE_SWP_OFFSET_PFN
#define softleaf_to_pfn swp_offset_pfn
#else
#define softleaf_to_pfn swp_offset
#endif
#endif

#if !XRMA_HAVE_ZAP_SPECIAL_VMA_RANGE
#define zap_special_vma_range zap_vma_ptes
#endif

#if !XRMA_HUGE_WINDOWS
#define xrma_insert_pmd(vmf, pfn, write) VM_FAULT_FALLBACK
#elif XRMA_HAVE_INSERT_PMD_WITHOUT_PFN_T
#define xrma_insert_pmd vmf_insert_pfn_pmd
#else
#include <linux/pfn_t.h>
#define xrma_insert_pmd(vmf, pfn, write) vmf_insert_pfn_pmd(vmf, pfn_to_pfn_t(pfn), write)
#endif

/* VMAs */

#if !XRMA_HAVE_VMA_LOOKUP
static inline struct vm_area_struct *vma_lookup(struct mm_struct *mm, unsigned long addr)
{
	struct vm_area_struct *vma = find_vma(mm, addr);

	return vma && vma->vm_start <= addr ? vma : NULL;
}
#endif

#if !XRMA_HAVE_VMA_ITERATOR
struct vma_iterator {
	struct mm_struct *mm;
	unsigned long addr;
};

static inline struct vm_area_struct *vma_find(struct vma_iterator *vmi, unsigned long end)
{
	struct vm_area_struct *vma = find_vma(vmi->mm, vmi->addr);

	if (!vma || max(vma->vm_start, vmi->addr) >= end)
		return NULL;
	vmi->addr = vma->vm_end;
	return vma;
}

#define VMA_ITERATOR(name, mm, addr) struct vma_iterator name = { mm, addr }
#define for_each_vma_range(vmi, vma, end) while (((vma) = vma_find(&(vmi), end)))
#endif

#if !XRMA_HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}

static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#if !XRMA_HAVE_VMA_SET_FILE
static inline void vma_set_file(struct vm_area_struct *vma, struct file *file)
{
	struct file *old = vma->vm_file;

	vma->vm_file = get_file(file);
	fput(old);
}
#endif

#if !XRMA_HAVE_VMA_IS_COW_MAPPING
static inline bool vma_is_cow_mapping(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & (VM_SHARED | VM_MAYWRITE)) == VM_MAYWRITE;
}
#endif

#if !XRMA_HAVE_VM_OPS_MAY_SPLIT
#define may_split split
#endif

#ifndef VM_UFFD_RWP
#define VM_UFFD_RWP VM_NONE
#endif

/* If a fault has only its VMA's lock, drops that, and the fault must be retried. */
static inline bool xrma_fault_needs_mmap_lock(struct vm_fault *vmf)
{
#if XRMA_HAVE_RELEASE_FAULT_LOCK
	if (vmf->flags & FAULT_FLAG_VMA_LOCK) {
		release_fault_lock(vmf);
		return true;
	}
#endif
	return false;
}

/* Shrinkers */

typedef unsigned long (*xrma_shrink_fn)(struct shrinker *shrinker, struct shrink_control *control);

#define XRMA_SHRINKER_FLAGS (SHRINKER_MEMCG_AWARE | SHRINKER_NUMA_AWARE)

/* This registers a shrinker for @lru, and initialises @lru. */
#if XRMA_HAVE_SHRINKER_ALLOC
static inline struct shrinker *xrma_shrinker_create(struct list_lru *lru, xrma_shrink_fn count,
						    xrma_shrink_fn scan)
{
	struct shrinker *shrinker = shrinker_alloc(XRMA_SHRINKER_FLAGS, KBUILD_MODNAME);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = count;
	shrinker->scan_objects = scan;
	if (list_lru_init_memcg(lru, shrinker)) {
		shrinker_free(shrinker);
		return NULL;
	}
	shrinker_register(shrinker);
	return shrinker;
}
#else
#if !XRMA_HAVE_NAMED_SHRINKERS
#define register_shrinker(shrinker, name) register_shrinker(shrinker)
#endif

static inline struct shrinker *xrma_shrinker_create(struct list_lru *lru, xrma_shrink_fn count,
						    xrma_shrink_fn scan)
{
	struct shrinker *shrinker = kzalloc(sizeof(*shrinker), GFP_KERNEL);

	if (!shrinker)
		return NULL;
	shrinker->count_objects = count;
	shrinker->scan_objects = scan;
	shrinker->seeks = DEFAULT_SEEKS;
	shrinker->flags = XRMA_SHRINKER_FLAGS;
	if (list_lru_init_memcg(lru, NULL))
		goto free;
	if (register_shrinker(shrinker, KBUILD_MODNAME))
		goto destroy_lru;
#ifdef CONFIG_MEMCG_KMEM
	/* Only registering gives a module the id, and by then the list must exist. */
	if (shrinker->flags & SHRINKER_MEMCG_AWARE)
		lru->shrinker_id = shrinker->id;
#endif
	return shrinker;

destroy_lru:
	list_lru_destroy(lru);
free:
	kfree(shrinker);
	return NULL;
}

static inline void shrinker_free(struct shrinker *shrinker)
{
	unregister_shrinker(shrinker);
	kfree(shrinker);
}
#endif

#if !XRMA_HAVE_LIST_LRU_ADD_OBJ
#define list_lru_add_obj list_lru_add
#define list_lru_del_obj list_lru_del
#endif

#if XRMA_HAVE_LRU_WALK_WITHOUT_LOCK
#define XRMA_LRU_WALK_PARAMETERS(item, arg) \
	struct list_head *item, struct list_lru_one *list, void *arg
#else
#define XRMA_LRU_WALK_PARAMETERS(item, arg) \
	struct list_head *item, struct list_lru_one *list, spinlock_t *lock, void *arg
#endif

#if !XRMA_HAVE_KMEM_CACHE_ALLOC_LRU
#define kmem_cache_alloc_lru(cache, lru, gfp) kmem_cache_alloc(cache, gfp)
#endif

/* Iterators */

#ifndef ITER_SOURCE
#define ITER_SOURCE WRITE
#define ITER_DEST READ
#endif

/* The vector lasts until the end of the caller's block, as the iterator does. */
#if !XRMA_HAVE_IOV_ITER_UBUF
#define iov_iter_ubuf(iter, direction, buf, len) \
	iov_iter_init(iter, direction, &(struct iovec) { buf, len }, 1, len)
#endif

#if !XRMA_HAVE_FAULT_IN_IOV_ITER
/* Returns how many of @size bytes were not faulted in. The iterator has one segment. */
static inline size_t xrma_fault_in_iov(const struct iov_iter *iter, size_t size, unsigned int flags)
{
	unsigned long addr = (unsigned long)iter->iov->iov_base + iter->iov_offset;
	unsigned long end = addr + size;
	bool unlocked;

	if (mmap_read_lock_killable(current->mm))
		return size;
	while (addr < end && !fixup_user_fault(current->mm, addr, flags, &unlocked))
		addr = PAGE_ALIGN(addr + 1);
	mmap_read_unlock(current->mm);
	return end - min(addr, end);
}

#define fault_in_iov_iter_readable(iter, size) xrma_fault_in_iov(iter, size, 0)
#define fault_in_iov_iter_writeable(iter, size) xrma_fault_in_iov(iter, size, FAULT_FLAG_WRITE)
#endif

/* dma-bufs */

#if !XRMA_HAVE_DMA_BUF_INVALIDATE_MAPPINGS
#define invalidate_mappings move_notify
#endif

/* The exclusive fence stands for every move and write. The caller holds the lock of @resv. */
#if !XRMA_HAVE_DMA_RESV_USAGE
static inline int xrma_resv_get_exclusive(struct dma_resv *resv, struct dma_fence **fence)
{
	*fence = dma_fence_get(rcu_dereference_protected(resv->fence_excl, dma_resv_held(resv)));
	return 0;
}

#define dma_resv_get_singleton(resv, usage, fence) xrma_resv_get_exclusive(resv, fence)
#endif

/* Such a kernel declares these and lacks them. It imports no dma-buf, so none is reached. */
#if !XRMA_DMABUF
#undef dma_resv_get_singleton
#define dma_buf_put(buf)				((void)(buf))
#define dma_buf_dynamic_attach(buf, dev, ops, priv)	((void)(ops), ERR_PTR(-EOPNOTSUPP))
#define dma_buf_detach(buf, attach)			((void)(buf))
#define dma_buf_map_attachment(attach, dir)		ERR_PTR(-EOPNOTSUPP)
#define dma_buf_unmap_attachment(attach, table, dir)	((void)(table))
#define dma_resv_get_singleton(resv, usage, fence)	(*(fence) = NULL, -EOPNOTSUPP)
#define dma_fence_is_signaled(fence)			true
#define dma_fence_wait_timeout(fence, intr, timeout)	((void)(fence), 0)
#define dma_fence_put(fence)				((void)(fence))
#endif

/* The rest */

/*
 * Returns the user namespace in which @task started the program that has @mm, or NULL if that
 * program cannot be dumped. The caller holds RCU.
 */
#if XRMA_HAVE_EXEC_STATE
#include <linux/sched/exec_state.h>

static inline struct user_namespace *xrma_dumpable_ns(struct task_struct *task,
						      struct mm_struct *mm)
{
	struct user_namespace *ns = NULL;
	struct task_exec_state *state;

	/* An exec changes the two together, under this lock. */
	task_lock(task);
	state = rcu_dereference(task->exec_state);
	if (task->mm == mm && READ_ONCE(state->dumpable) == TASK_DUMPABLE_OWNER)
		ns = state->user_ns;
	task_unlock(task);
	return ns;
}
#else
static inline struct user_namespace *xrma_dumpable_ns(struct task_struct *task,
						      struct mm_struct *mm)
{
	return get_dumpable(mm) == SUID_DUMP_USER ? mm->user_ns : NULL;
}
#endif

/* The kernel's own has a branch for interrupts, which needs that export. No caller is in one. */
#if defined(CONFIG_MEMCG) && !XRMA_HAVE_ACTIVE_MEMCG_EXPORT
static inline struct mem_cgroup *xrma_set_active_memcg(struct mem_cgroup *memcg)
{
	swap(current->active_memcg, memcg);
	return memcg;
}

#define set_active_memcg xrma_set_active_memcg
#endif

/* Returns a number that names @net, and no namespace that comes after it. */
static inline u64 xrma_net_cookie(const struct net *net)
{
#if XRMA_HAVE_NET_COOKIE
	return net->net_cookie;
#else
	/* The inode number is reused, but the other half is random. */
	return (u64)net->hash_mix << 32 | net->ns.inum;
#endif
}

/* Sparse cannot follow the kernel's own annotation of this, where it has the older kind. */
#ifdef __cond_lock
#define xrma_put_and_lock(refs, lock) __cond_lock(lock, refcount_dec_and_lock(refs, lock))
#else
#define xrma_put_and_lock refcount_dec_and_lock
#endif

#if !XRMA_HAVE_BLAKE2S_KEY_FIRST
#define blake2s(key, key_len, in, in_len, out, out_len) \
	blake2s(out, in, key, out_len, in_len, key_len)
#endif

#if !XRMA_HAVE_CONST_KOBJ_TYPE
#define kobject_init(kobj, type) kobject_init(kobj, (void *)(type))
#endif

#if !XRMA_HAVE_GET_RANDOM_U8
#define get_random_u8() ((u8)get_random_u32())
#endif

#if !XRMA_HAVE_RB_FIND_ADD
static inline struct rb_node *rb_find_add(struct rb_node *node, struct rb_root *root,
					  int (*compare)(struct rb_node *, const struct rb_node *))
{
	struct rb_node **place = &root->rb_node, *parent = NULL;

	while (*place) {
		int order = compare(node, *place);

		if (!order)
			return *place;
		parent = *place;
		place = order < 0 ? &parent->rb_left : &parent->rb_right;
	}
	rb_link_node(node, parent, place);
	rb_insert_color(node, root);
	return NULL;
}
#endif

#if !XRMA_HAVE_SK_ERROR_REPORT
#define sk_error_report(sock) ((sock)->sk_error_report(sock))
#endif

#if !XRMA_HAVE_WQ_PERCPU
#define WQ_PERCPU 0
#endif

#ifndef unsafe_memcpy
#define unsafe_memcpy(to, from, len, reason) memcpy(to, from, len)
#endif

#endif /* XRMA_COMPAT_H */
