// SPDX-License-Identifier: GPL-2.0
/* Ranges: the interval tree of everything that depends on a space's pages. */
#include "base/compat.h"
#include "mm/range.h"
#include "mm/region.h"
#include "mm/space.h"

void xrma_range_add(struct xrma_space *space, struct xrma_range *range,
		    const struct xrma_range_ops *ops, unsigned long start, unsigned long end)
{
	lockdep_assert_held(&space->lock);
	range->ops = ops;
	range->node.start = start;
	range->node.last = end - 1;
	refcount_set(&range->refs, 1);
	interval_tree_insert(&range->node, &space->ranges);
	if (range->region)
		list_add_tail(&range->in_region, &range->region->ranges);
}

void xrma_range_put(struct xrma_space *space, struct xrma_range *range)
{
	if (!xrma_put_and_lock(&range->refs, &space->lock))
		return;
	interval_tree_remove(&range->node, &space->ranges);
	if (range->region)
		list_del(&range->in_region);
	spin_unlock(&space->lock);
	range->ops->release(range);
}

/*
 * Steps through the ranges that overlap [start, end). The caller's reference moves from
 * @prev to the result, so it may sleep between steps.
 */
struct xrma_range *xrma_range_next(struct xrma_space *space, struct xrma_range *prev,
				   unsigned long start, unsigned long end)
{
	struct xrma_range *range = NULL;
	struct interval_tree_node *node;

	spin_lock(&space->lock);
	if (prev)
		node = interval_tree_iter_next(&prev->node, start, end - 1);
	else
		node = interval_tree_iter_first(&space->ranges, start, end - 1);
	if (node) {
		range = container_of(node, struct xrma_range, node);
		refcount_inc(&range->refs);
	}
	spin_unlock(&space->lock);
	if (prev)
		xrma_range_put(space, prev);
	cond_resched();
	return range;
}

/* Steps in the same way through the ranges of @region, however many others overlap them. */
struct xrma_range *xrma_range_next_of(struct xrma_region *region, struct xrma_range *prev)
{
	struct xrma_space *space = region->space;
	struct xrma_range *range = NULL;
	struct list_head *next;

	spin_lock(&space->lock);
	next = prev ? prev->in_region.next : region->ranges.next;
	if (next != &region->ranges) {
		range = list_entry(next, struct xrma_range, in_region);
		refcount_inc(&range->refs);
	}
	spin_unlock(&space->lock);
	if (prev)
		xrma_range_put(space, prev);
	cond_resched();
	return range;
}

/* Waits for what the invalidation of @range started. */
void xrma_range_wait(struct xrma_range *range)
{
	/*
	 * What needs waiting for has its pages pinned, so reclaim cannot free
	 * them. Nor may it wait for a network that needs memory to answer.
	 */
	if (range->ops->wait && !(current->flags & PF_MEMALLOC))
		range->ops->wait(range);
}
