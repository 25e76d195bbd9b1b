// SPDX-License-Identifier: GPL-2.0
/*
 * Boxes of tagged messages and receives: finding the oldest that matches.
 *
 * A message finds its receive with two searches of a tree for each mask that is in use, and a
 * receive that ignores no bit finds its message with one. Only a receive with a mask looks
 * at the messages in turn.
 */
#include <linux/kernel.h>

#include "core/tag.h"

void xrma_tag_box_init(struct xrma_tag_box *box)
{
	box->messages = RB_ROOT;
	INIT_LIST_HEAD(&box->arrivals);
	box->receives = RB_ROOT;
	INIT_LIST_HEAD(&box->posted);
}

static bool xrma_tag_is_before(const struct xrma_tag_node *node, u64 ignore, u64 tag, u64 order)
{
	if (node->ignore != ignore)
		return node->ignore < ignore;
	if (node->tag != tag)
		return node->tag < tag;
	return node->order < order;
}

void xrma_tag_insert(struct rb_root *tree, struct xrma_tag_node *new)
{
	struct rb_node **place = &tree->rb_node, *parent = NULL;

	while (*place) {
		parent = *place;
		if (xrma_tag_is_before(rb_entry(parent, struct xrma_tag_node, node), new->ignore,
				       new->tag, new->order))
			place = &parent->rb_right;
		else
			place = &parent->rb_left;
	}
	rb_link_node(&new->node, parent, place);
	rb_insert_color(&new->node, tree);
}

/* Returns the first node that is not before @ignore and @tag, or NULL. */
static struct xrma_tag_node *xrma_tag_from(const struct rb_root *tree, u64 ignore, u64 tag)
{
	struct xrma_tag_node *found = NULL;
	struct rb_node *at = tree->rb_node;

	while (at) {
		struct xrma_tag_node *node = rb_entry(at, struct xrma_tag_node, node);

		if (xrma_tag_is_before(node, ignore, tag, 0)) {
			at = at->rb_right;
		} else {
			found = node;
			at = at->rb_left;
		}
	}
	return found;
}

/* Returns the oldest node that has just this mask and this tag, or NULL. */
static struct xrma_tag_node *xrma_tag_oldest(const struct rb_root *tree, u64 ignore, u64 tag)
{
	struct xrma_tag_node *node = xrma_tag_from(tree, ignore, tag);

	if (node && node->ignore == ignore && node->tag == tag)
		return node;
	return NULL;
}

/* A message that a receive has put back gets its old place. Any other is the newest. */
void xrma_tag_add_message(struct xrma_tag_box *box, struct xrma_tag_link *link, u64 tag, u64 order)
{
	struct xrma_tag_link *earlier;

	link->key.ignore = 0;
	link->key.tag = tag;
	link->key.order = order;
	xrma_tag_insert(&box->messages, &link->key);
	list_for_each_entry_reverse(earlier, &box->arrivals, list)
		if (earlier->key.order < order)
			break;
	list_add(&link->list, &earlier->list);
}

void xrma_tag_remove_message(struct xrma_tag_box *box, struct xrma_tag_link *link)
{
	rb_erase(&link->key.node, &box->messages);
	list_del(&link->list);
}

/* Returns the oldest message whose tag is @tag but for the bits of @ignore, or NULL. */
struct xrma_tag_link *xrma_tag_find_message(struct xrma_tag_box *box, u64 tag, u64 ignore)
{
	struct xrma_tag_link *link;
	struct xrma_tag_node *node;

	if (!ignore) {
		node = xrma_tag_oldest(&box->messages, 0, tag);
		return node ? container_of(node, struct xrma_tag_link, key) : NULL;
	}
	list_for_each_entry(link, &box->arrivals, list)
		if (!((link->key.tag ^ tag) & ~ignore))
			return link;
	return NULL;
}

/* Returns whether a receive that ignores the bits of @ignore may be added to the box. */
bool xrma_tag_takes_mask(const struct xrma_tag_box *box, u64 ignore)
{
	const struct xrma_tag_node *node;
	unsigned int nr = 0;
	u64 from = 1;

	if (!ignore)
		return true;
	while (from && (node = xrma_tag_from(&box->receives, from, 0))) {
		if (node->ignore == ignore)
			return true;
		from = node->ignore + 1;
		nr++;
	}
	return nr < XRMA_MAX_MASKS;
}

/* Returns the oldest of @best, which may be NULL, and the box's receives that take @tag. */
struct xrma_tag_node *xrma_tag_find_receive(struct xrma_tag_box *box, u64 tag,
					    struct xrma_tag_node *best)
{
	struct xrma_tag_node *node;
	u64 ignore = 0;

	while ((node = xrma_tag_from(&box->receives, ignore, 0))) {
		ignore = node->ignore;
		node = xrma_tag_oldest(&box->receives, ignore, tag & ~ignore);
		if (node && (!best || node->order < best->order))
			best = node;
		if (!++ignore)
			break;
	}
	return best;
}
