/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_TAG_H
#define XRMA_TAG_H

#include <linux/list.h>
#include <linux/rbtree.h>

/* A message makes two searches for each mask, so the receives in a box have no more than this. */
#define XRMA_MAX_MASKS 64

/**
 * struct xrma_tag_node - a tagged message or receive in a tree, which is sorted by these fields
 * @node: its place in the tree
 * @ignore: the bits of a message's tag that the receive ignores; 0 for a message
 * @tag: the tag, with those bits cleared
 * @order: when the message arrived, or the receive was posted
 */
struct xrma_tag_node {
	struct rb_node node;
	u64 ignore;
	u64 tag;
	u64 order;
};

/**
 * struct xrma_tag_link - a tagged message's place in one box
 * @key: its place in the box's tree
 * @list: its place in the box's list
 */
struct xrma_tag_link {
	struct xrma_tag_node key;
	struct list_head list;
};

/**
 * struct xrma_tag_box - where tagged messages and receives wait for each other
 * @messages: the messages that no receive has taken, by tag
 * @arrivals: the same messages, oldest first
 * @receives: the receives that no message has come for, by mask and tag
 * @posted: the list where those are parked
 *
 * An endpoint's box has the receives that name it, and a queue's box those that name none. A
 * message is in both. The queue's lock protects its own box and those of its endpoints.
 */
struct xrma_tag_box {
	struct rb_root messages;
	struct list_head arrivals;
	struct rb_root receives;
	struct list_head posted;
};

void xrma_tag_box_init(struct xrma_tag_box *box);
void xrma_tag_insert(struct rb_root *tree, struct xrma_tag_node *new);
void xrma_tag_add_message(struct xrma_tag_box *box, struct xrma_tag_link *link, u64 tag, u64 order);
void xrma_tag_remove_message(struct xrma_tag_box *box, struct xrma_tag_link *link);
struct xrma_tag_link *xrma_tag_find_message(struct xrma_tag_box *box, u64 tag, u64 ignore);
bool xrma_tag_takes_mask(const struct xrma_tag_box *box, u64 ignore);
struct xrma_tag_node *xrma_tag_find_receive(struct xrma_tag_box *box, u64 tag,
					    struct xrma_tag_node *best);

#endif /* XRMA_TAG_H */
