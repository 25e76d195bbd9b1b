// SPDX-License-Identifier: GPL-2.0
/*
 * Probes of the kernel's headers. Vendors backport freely, so a version number says little.
 *
 * Kbuild compiles this file first, and never links it. Each function compiles only where the
 * kernel has one thing, and probes.awk turns the compiler's errors into xrma_probes.h:
 *
 * - have_name() defines XRMA_HAVE_NAME as 1 or 0, for the two compat.h files.
 * - need_name() stops the build if it fails, with the words of the comment above it.
 *
 * The compiler reports a missing function only once, so no two probes may try the same one. A
 * probe must fail by a missing name or a wrong count of arguments, and never by its syntax.
 */
#include <crypto/blake2s.h>
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/iommu.h>
#include <linux/list_lru.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <linux/uio.h>
#include <net/sock.h>
#include <rdma/ib_verbs.h>

#if __has_include("linux/leafops.h")
#include <linux/leafops.h>
#endif

/* 64 bits (CONFIG_64BIT) */
void need_64_bits(void)
{
	_Static_assert(IS_ENABLED(CONFIG_64BIT), "");
}

/* MMU notifiers (CONFIG_MMU_NOTIFIER, which CONFIG_INFINIBAND_ON_DEMAND_PAGING selects) */
void need_mmu_notifiers(void)
{
	_Static_assert(IS_ENABLED(CONFIG_MMU_NOTIFIER), "");
}

/* the RDMA connection manager (CONFIG_INFINIBAND_ADDR_TRANS) */
void need_rdma_cm(void)
{
	_Static_assert(IS_ENABLED(CONFIG_INFINIBAND_ADDR_TRANS), "");
}

/* unpin_user_pages() and the other calls that pin pages, from Linux 5.6 */
void need_pins(void)
{
	unpin_user_pages(NULL, 0);
}

/* mmap_read_trylock() and the other calls of the mmap lock, from Linux 5.8 */
void need_mmap_lock(struct mm_struct *mm)
{
	(void)mmap_read_trylock(mm);
}

/* mmput_async() exported, as in Linux 6.0 and in recent updates of 5.10 and 5.15 */
void need_mmput_async(void)
{
	_Static_assert(!__is_defined(UNEXPORTED_mmput_async), "");
}

/* crypto_memneq() (CONFIG_CRYPTO) */
void need_crypto_memneq(void)
{
	_Static_assert(!__is_defined(UNEXPORTED___crypto_memneq), "");
}

/* ib_uses_virt_dma(), from Linux 5.10.4 */
void need_virt_dma(struct ib_device *ib)
{
	ib_uses_virt_dma(ib);
}

/* Pages and page tables */

void have_anon_exclusive(struct page *page)
{
	PageAnonExclusive(page);
}

void have_folios(struct page *page)
{
	(void)page_folio(page);
}

void have_folio_put_refs(void)
{
	folio_put_refs(NULL, 0);
}

void have_foll_nofault(void)
{
	(void)FOLL_NOFAULT;
}

void have_gup_without_vmas(struct mm_struct *mm)
{
	get_user_pages_remote(mm, 0, 0, 0, NULL, NULL);
}

void have_pte_mkwrite_novma(pte_t pte)
{
	pte_mkwrite_novma(pte);
}

void have_ptep_get_lockless(pte_t *ptep)
{
	ptep_get_lockless(ptep);
}

void have_softleaf(pmd_t pmd)
{
	softleaf_is_migration(softleaf_from_pmd(pmd));
}

void have_swp_offset_pfn(swp_entry_t entry)
{
	swp_offset_pfn(entry);
}

void have_zap_special_vma_range(struct vm_area_struct *vma)
{
	zap_special_vma_range(vma, 0, 0);
}

void have_insert_pmd_without_pfn_t(struct vm_fault *vmf)
{
	vmf_insert_pfn_pmd(vmf, 0UL, false);
}

/* VMAs */

void have_vma_lookup(struct mm_struct *mm)
{
	vma_lookup(mm, 0);
}

void have_vma_iterator(void)
{
	(void)sizeof(struct vma_iterator);
}

void have_vm_flags_set(struct vm_area_struct *vma)
{
	vm_flags_set(vma, 0);
}

void have_vma_set_file(struct vm_area_struct *vma, struct file *file)
{
	vma_set_file(vma, file);
}

void have_vma_is_cow_mapping(struct vm_area_struct *vma)
{
	vma_is_cow_mapping(vma);
}

void have_vm_ops_may_split(const struct vm_operations_struct *ops)
{
	(void)ops->may_split;
}

void have_vm_ops_mprotect(const struct vm_operations_struct *ops)
{
	(void)ops->mprotect;
}

void have_release_fault_lock(struct vm_fault *vmf)
{
	release_fault_lock(vmf);
}

/* Shrinkers */

void have_shrinker_alloc(void)
{
	shrinker_alloc(0, "name");
}

void have_named_shrinkers(struct shrinker *shrinker)
{
	register_shrinker(shrinker, "name");
}

void have_list_lru_add_obj(struct list_lru *lru, struct list_head *item)
{
	list_lru_add_obj(lru, item);
}

void have_lru_walk_without_lock(list_lru_walk_cb visit)
{
	visit(NULL, NULL, NULL);
}

void have_kmem_cache_alloc_lru(struct kmem_cache *cache)
{
	kfree(kmem_cache_alloc_lru(cache, NULL, 0));
}

/* DMA */

void have_sg_alloc_table_from_pages_segment(struct sg_table *table)
{
	sg_alloc_table_from_pages_segment(table, NULL, 0, 0, 0, 0, 0);
}

void have_iommu_is_dma_domain(struct iommu_domain *domain)
{
	iommu_is_dma_domain(domain);
}

void have_ib_dma_map_sgtable(struct ib_device *ib, struct sg_table *table)
{
	ib_dma_map_sgtable_attrs(ib, table, DMA_TO_DEVICE, 0);
}

void have_dma_buf_invalidate_mappings(const struct dma_buf_attach_ops *ops)
{
	(void)ops->invalidate_mappings;
}

void have_dma_resv_usage(void)
{
	(void)DMA_RESV_USAGE_WRITE;
}

void have_erdma(void)
{
	(void)RDMA_DRIVER_ERDMA;
}

/* The rest */

void have_active_memcg_export(void)
{
	_Static_assert(!__is_defined(UNEXPORTED_int_active_memcg), "");
}

void have_blake2s_key_first(u8 *bytes)
{
	_Static_assert(__same_type(blake2s,
				   void (const u8 *, size_t, const u8 *, size_t, u8 *, size_t)),
		       "");
}

void have_const_kobj_type(struct kobject *kobj)
{
	_Static_assert(__same_type(kobj->ktype, const struct kobj_type *), "");
}

void have_exec_state(struct task_struct *task)
{
	(void)task->exec_state;
}

void have_fault_in_iov_iter(struct iov_iter *iter)
{
	fault_in_iov_iter_writeable(iter, 0);
}

void have_get_random_u8(void)
{
	get_random_u8();
}

void have_iov_iter_ubuf(struct iov_iter *iter)
{
	iov_iter_ubuf(iter, READ, NULL, 0);
}

void have_net_cookie(struct net *net)
{
	net->net_cookie = 0;
}

void have_rb_find_add(struct rb_node *node, struct rb_root *root)
{
	rb_find_add(node, root, NULL);
}

void have_sk_error_report(struct sock *sock)
{
	sk_error_report(sock);
}

void have_wq_percpu(void)
{
	(void)WQ_PERCPU;
}
