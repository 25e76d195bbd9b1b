/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CACHE_H
#define XRMA_CACHE_H

#include <linux/completion.h>
#include <linux/workqueue.h>

#include "mm/pages.h"
#include "mm/space.h"

/* Flags of xrma_cache_get() and xrma_cache_pin() */
#define XRMA_CACHE_WRITE	BIT(0)	/* Pin for writing. */
#define XRMA_CACHE_NOWAIT	BIT(1)	/* At the limit, do not wait for an unpin. */
#define XRMA_CACHE_EXACT	BIT(2)	/* Pin nothing around what is wanted. */

/**
 * struct xrma_reg_holder - something that keeps a registration for longer than an operation
 * @list: its entry in the registration's list, under the space's lock
 * @recall: asks it to drop the registration; called once, with the space's lock held
 */
struct xrma_reg_holder {
	struct list_head list;
	void (*recall)(struct xrma_reg_holder *holder);
};

/**
 * struct xrma_reg_map - what one device has of a registration or a dma-buf
 * @next: the next device's; constant once it is in the list
 * @owner: the device, which is only compared here; constant
 * @release: undoes the mapping or the attachment; called before the memory is let go
 */
struct xrma_reg_map {
	struct xrma_reg_map *next;
	const void *owner;
	void (*release)(struct xrma_reg_map *map);
};

/**
 * struct xrma_reg - a registration: a run of pinned pages, or a device's mapping of a dma-buf
 * @span: its addresses, which are constant; in the cache's index while it is live
 * @refs: the reference count; the pages stay pinned until it is zero
 * @writable: the pages are pinned for writing; constant
 * @cow: whether a store by the owner could replace a page, as an &enum xrma_cow; constant
 * @live: the pages are still those that are mapped at @span; cleared under the space's lock
 * @used: it has been hit since the eviction clock last passed it; written without a lock
 * @comebacks: how often in a row it has been wanted again soon after its eviction; constant
 * @passes: how many more passes of the clock it survives without a hit; written without a lock
 * @wanted: the page whose miss made it, by which its eviction is remembered; constant
 * @page_size: the size of the smallest folio among @pages; constant
 * @maps: its DMA mappings, in a list that only grows, by cmpxchg()
 * @pages: the pinned pages; constant
 * @space: the owner; constant
 * @range: its entry in the space's tree
 * @lru: its entry in the LRU list, or empty if it may not be evicted; under the space's
 *	lock
 * @shrinker_lru: its entry in the shrinker's list, for as long as it is on the LRU list
 * @holders: those to recall when it stops being live; under the space's lock
 * @work: unpins the pages after the last reference has gone
 * @rcu: delays the freeing, since lookups take no lock
 * @unused: for a dma-buf, is completed when the last reference has gone; else NULL; constant
 *
 * That of a dma-buf has no @pages, and is in no index, tree or LRU list. Its maker frees it.
 */
struct xrma_reg {
	struct xrma_span span;
	refcount_t refs;
	bool writable;
	u8 cow;
	bool live;
	bool used;
	u8 comebacks;
	u8 passes;
	unsigned long wanted;
	unsigned long page_size;
	struct xrma_reg_map *maps;
	struct page **pages;
	struct xrma_space *space;
	struct xrma_range range;
	struct list_head lru;
	struct list_head shrinker_lru;
	struct list_head holders;
	union {
		struct work_struct work;
		struct rcu_head rcu;
	};
	struct completion *unused;
};

struct xrma_reg *xrma_cache_at(struct xrma_space *space, unsigned long addr);
struct xrma_reg *xrma_cache_next(struct xrma_space *space, unsigned long addr);
struct xrma_reg *xrma_cache_from(struct xrma_space *space, unsigned long addr);
struct xrma_reg *xrma_cache_find(struct xrma_space *space, unsigned long addr, bool write);
struct xrma_reg *xrma_cache_pin(struct xrma_space *space, unsigned long start, unsigned long end,
				unsigned long need, unsigned int flags, bool present_only);
u64 xrma_cache_budget(struct xrma_space *space);
u64 xrma_cache_share(struct xrma_space *space);
u64 xrma_cache_limit(struct xrma_space *space);
void xrma_cache_update_lru(struct xrma_space *space, unsigned long start, unsigned long end);
void xrma_cache_trim(struct xrma_space *space);
void xrma_cache_trim_all(void);
int xrma_cache_charge(struct xrma_space *space, unsigned long bytes, bool wait);
void xrma_cache_uncharge(struct xrma_space *space, unsigned long bytes);
void xrma_reg_put(struct xrma_reg *reg);
void xrma_reg_retire(struct xrma_reg *reg);
void xrma_reg_withdraw(struct xrma_reg *reg);
struct xrma_reg_map *xrma_reg_map_add(struct xrma_reg_map **list, struct xrma_reg_map *new);
bool xrma_reg_is_idle(struct xrma_reg *reg);
bool xrma_reg_age(struct xrma_reg *reg);
bool xrma_reg_try_evict(struct xrma_reg *reg);
int xrma_cache_init(void);
void xrma_cache_exit(void);

static inline unsigned long xrma_reg_size(const struct xrma_reg *reg)
{
	return reg->span.end - reg->span.start;
}

static inline bool xrma_reg_is_dmabuf(const struct xrma_reg *reg)
{
	return reg->unused;
}

/* Returns the entry that @owner has in @list, or NULL. */
static inline struct xrma_reg_map *xrma_reg_map_find(struct xrma_reg_map *const *list,
						     const void *owner)
{
	/* Pairs with the cmpxchg() in xrma_reg_map_add(). */
	struct xrma_reg_map *map = smp_load_acquire(list);

	while (map && map->owner != owner)
		map = map->next;
	return map;
}

/* Returns the pages of @reg from the one that holds @addr on. */
static inline struct page **xrma_reg_pages(const struct xrma_reg *reg, unsigned long addr)
{
	return reg->pages + PFN_DOWN(addr - reg->span.start);
}

#endif /* XRMA_CACHE_H */
