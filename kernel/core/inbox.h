/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_INBOX_H
#define XRMA_INBOX_H

#include <linux/list.h>
#include <linux/rbtree.h>

/* Messages and notifications are matched apart from each other, and have a window each. */
enum xrma_match_class {
	XRMA_MATCH_MESSAGES,
	XRMA_MATCH_NOTIFICATIONS,
	XRMA_MATCH_CLASSES,
};

/**
 * struct xrma_inbox - where an endpoint's messages and the receives that name it wait
 * @unexpected: the messages that no receive has taken yet, oldest first
 * @posted: the receives that are parked until a message comes, oldest first
 * @node: its place in the queue's shared inbox, while a new shared receive may take its message
 * @order: when the first of @unexpected arrived
 * @min_room: shared receives with less room than this pass the endpoint over
 * @subtree: belongs to the tree
 * @nr_fetching: the shared receives that are fetching its long messages
 *
 * The lock of the endpoint's queue protects all of it.
 */
struct xrma_inbox {
	struct list_head unexpected;
	struct list_head posted;
	struct rb_node node;
	u64 order;
	u64 min_room;
	u64 subtree;
	unsigned int nr_fetching;
};

/**
 * struct xrma_shared_inbox - where a queue's receives that name no endpoint find a message
 * @inboxes: the inboxes of its endpoints that have a message
 * @posted: the receives that are parked until one has a message for them, oldest first
 *
 * The queue's lock protects all of it.
 */
struct xrma_shared_inbox {
	struct rb_root_cached inboxes;
	struct list_head posted;
};

void xrma_inbox_init(struct xrma_inbox *inbox);
void xrma_shared_inbox_init(struct xrma_shared_inbox *shared);
void xrma_shared_inbox_add(struct xrma_shared_inbox *shared, struct xrma_inbox *inbox, u64 order,
			   u64 min_room);
void xrma_shared_inbox_remove(struct xrma_shared_inbox *shared, struct xrma_inbox *inbox);
struct xrma_inbox *xrma_shared_inbox_first(struct xrma_shared_inbox *shared, u64 room);

#endif /* XRMA_INBOX_H */
