/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CACHE_H
#define XRMA_CACHE_H

#include <linux/workqueue.h>

#include "pages.h"
#include "space.h"

/* The longest registration. Only those of huge pages exceed a block. */
#define XRMA_REG_MAX SZ_16M

/* Flags of xrma_cache_get() */
#define XRMA_CACHE_WRITE	BIT(0)
#define XRMA_CACHE_NOWAIT	BIT(1)	/* for others to unpin */

/**
 * struct xrma_reg_holder - keeps a registration for longer than an operation
 * @list: in the registration, under the space's lock
 * @recall: asks it to let go; called once, with that lock held
 */
struct xrma_reg_holder {
	struct list_head list;
	void (*recall)(struct xrma_reg_holder *holder);
};

/**
 * struct xrma_reg_map - how one device sees a registration
 * @next: the registration's next
 * @owner: the device
 * @release: called before the pages are unpinned
 */
struct xrma_reg_map {
	struct xrma_reg_map *next;
	const void *owner;
	void (*release)(struct xrma_reg_map *map);
};

/**
 * struct xrma_reg - a run of pinned pages
 * @span: its addresses, in the cache's index while it is live
 * @refs: keeps the pages pinned
 * @writable: pinned for writing
 * @live: the pages are still the ones at @span
 * @used: hit since the eviction hand last passed
 * @page_size: of the smallest folio among @pages
 * @maps: only ever grows
 * @pages: the pages
 * @space: the owner
 * @range: in the space's tree
 * @lru: empty if it is exempt from eviction
 * @holders: who must be recalled when it stops being live
 * @work: unpins
 * @rcu: lookups are lockless
 */
struct xrma_reg {
	struct xrma_span span;
	refcount_t refs;
	bool writable;
	bool live;
	bool used;
	unsigned long page_size;
	struct xrma_reg_map *maps;
	struct page **pages;
	struct xrma_space *space;
	struct xrma_range range;
	struct list_head lru;
	struct list_head holders;
	union {
		struct work_struct work;
		struct rcu_head rcu;
	};
};

/**
 * struct xrma_want - what a caller needs pinned
 * @addr: this byte at least
 * @len: and as many as can be had from there
 * @floor: present pages from here
 * @ceiling: to here may be pinned too; 0 for none
 * @flags: XRMA_CACHE_*
 */
struct xrma_want {
	unsigned long addr;
	unsigned long len;
	unsigned long floor;
	unsigned long ceiling;
	unsigned int flags;
};

/* Entries that may be evicted, in all spaces */
extern atomic_long_t xrma_cache_evictable;

struct xrma_reg *xrma_cache_from(struct xrma_space *space, unsigned long addr);
struct xrma_reg *xrma_cache_find(struct xrma_space *space, unsigned long addr, bool write);
struct xrma_reg *xrma_cache_get(struct xrma_space *space, const struct xrma_want *want);
u64 xrma_cache_share(struct xrma_space *space);
int xrma_cache_keep(struct xrma_space *space, struct interval_tree_node *keep,
		    unsigned long start, unsigned long len, bool write);
void xrma_cache_unkeep(struct xrma_space *space, struct interval_tree_node *keep);
void xrma_cache_trim(struct xrma_space *space);
void xrma_cache_trim_all(void);
unsigned long xrma_cache_shrink(struct xrma_space *space, unsigned long nr);
int xrma_cache_charge(struct xrma_space *space, unsigned long bytes, bool wait);
void xrma_cache_uncharge(struct xrma_space *space, unsigned long bytes);
void xrma_reg_put(struct xrma_reg *reg);

int xrma_shrinker_init(void);
void xrma_shrinker_exit(void);

static inline unsigned long xrma_reg_size(const struct xrma_reg *reg)
{
	return reg->span.end - reg->span.start;
}

#endif /* XRMA_CACHE_H */
