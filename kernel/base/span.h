/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Spans: disjoint ranges in a red-black tree, ordered by (@set, @start).
 * Inserting and removing allocate nothing, as notifiers need, and a lookup may
 * run under RCU alone, at the price of a rare false miss.
 */
#ifndef XRMA_SPAN_H
#define XRMA_SPAN_H

#include <linux/rbtree.h>

/**
 * struct xrma_span - a range in a tree of disjoint ones
 * @node: its entry in the tree, under whatever lock guards the tree
 * @set: separates the spans of several objects that share a tree
 * @start: the first position
 * @end: the position after the last
 */
struct xrma_span {
	struct rb_node node;
	u64 set;
	u64 start;
	u64 end;
};

/* Returns the first span of @set that ends after @pos. It holds @pos if any does. */
static inline struct xrma_span *xrma_span_from(struct rb_root *root, u64 set, u64 pos)
{
	struct rb_node *node = READ_ONCE(root->rb_node);
	struct xrma_span *next = NULL;

	while (node) {
		struct xrma_span *span = rb_entry(node, struct xrma_span, node);

		if (span->set < set || (span->set == set && span->end <= pos)) {
			node = READ_ONCE(node->rb_right);
			continue;
		}
		if (span->set == set) {
			next = span;
			if (span->start <= pos)
				break;
		}
		node = READ_ONCE(node->rb_left);
	}
	return next;
}

/* Returns the span of @set that holds @pos, or NULL. */
static inline struct xrma_span *xrma_span_at(struct rb_root *root, u64 set, u64 pos)
{
	struct xrma_span *span = xrma_span_from(root, set, pos);

	return span && span->start <= pos ? span : NULL;
}

/* The caller has removed whatever overlaps @new. */
static inline void xrma_span_insert(struct rb_root *root, struct xrma_span *new)
{
	struct rb_node **link = &root->rb_node, *parent = NULL;

	while (*link) {
		struct xrma_span *span = rb_entry(*link, struct xrma_span, node);

		parent = *link;
		if (span->set < new->set || (span->set == new->set && span->start < new->start))
			link = &parent->rb_right;
		else
			link = &parent->rb_left;
	}
	rb_link_node_rcu(&new->node, parent, link);
	rb_insert_color(&new->node, root);
}

#endif /* XRMA_SPAN_H */
