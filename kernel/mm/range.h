/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_RANGE_H
#define XRMA_RANGE_H

#include <linux/interval_tree.h>
#include <linux/refcount.h>

struct xrma_range;
struct xrma_reg;
struct xrma_region;
struct xrma_space;

/**
 * struct xrma_range_ops - what a kind of range does when its pages change
 * @invalidate: stops the use of [start, end), or starts to. It may sleep, but may neither
 *	allocate nor take a lock under which anyone allocates.
 * @wait: waits for what @invalidate started; optional
 * @exit: called before @invalidate when the owner goes without a revoke, while its page
 *	tables still exist; optional
 * @release: called when the last reference has gone, under the rules of @invalidate
 * @reg: returns the registration that pins its pages, which lives as long as the range;
 *	optional
 */
struct xrma_range_ops {
	void (*invalidate)(struct xrma_range *range, unsigned long start, unsigned long end);
	void (*wait)(struct xrma_range *range);
	void (*exit)(struct xrma_range *range);
	void (*release)(struct xrma_range *range);
	struct xrma_reg *(*reg)(struct xrma_range *range);
};

/**
 * struct xrma_range - a window, registration, lease or watch, as an invalidation sees it
 * @node: its entry in the space's tree, under the space's lock. It stays there until the
 *	last reference goes, so that a walk can sleep and then continue from it.
 * @ops: the operations of its kind; constant
 * @region: the region whose revoke also invalidates it, or NULL; constant
 * @in_region: its entry in that region's list, for as long as @node is in the tree
 * @refs: the reference count: one for its creator, and one for each walk that is visiting
 *	it
 */
struct xrma_range {
	struct interval_tree_node node;
	const struct xrma_range_ops *ops;
	struct xrma_region *region;
	struct list_head in_region;
	refcount_t refs;
};

void xrma_range_add(struct xrma_space *space, struct xrma_range *range,
		    const struct xrma_range_ops *ops, unsigned long start, unsigned long end);
void xrma_range_put(struct xrma_space *space, struct xrma_range *range);
struct xrma_range *xrma_range_next(struct xrma_space *space, struct xrma_range *prev,
				   unsigned long start, unsigned long end);
struct xrma_range *xrma_range_next_of(struct xrma_region *region, struct xrma_range *prev);
void xrma_range_wait(struct xrma_range *range);

/* Returns the registration that pins the range's pages, or NULL if none does. */
static inline struct xrma_reg *xrma_range_reg(struct xrma_range *range)
{
	return range->ops->reg ? range->ops->reg(range) : NULL;
}

#endif /* XRMA_RANGE_H */
