// SPDX-License-Identifier: GPL-2.0
/*
 * Inboxes: finding the oldest message that a shared receive may meet.
 *
 * Only the first message of each endpoint is a candidate, which keeps a sender's order. Its
 * inbox is the interval from @order to the complement of @min_room. The first interval that
 * reaches the complement of a receive's room is then the oldest that the receive does not pass
 * over, and finding it takes no look at those that it does.
 */
#include <linux/interval_tree_generic.h>
#include <linux/limits.h>

#include "core/inbox.h"

#define XRMA_INBOX_START(inbox)	((inbox)->order)
#define XRMA_INBOX_LAST(inbox)	(~(inbox)->min_room)

INTERVAL_TREE_DEFINE(struct xrma_inbox, node, u64, subtree, XRMA_INBOX_START, XRMA_INBOX_LAST,
		     static __maybe_unused, xrma_inbox_tree)

void xrma_inbox_init(struct xrma_inbox *inbox)
{
	INIT_LIST_HEAD(&inbox->unexpected);
	INIT_LIST_HEAD(&inbox->posted);
	RB_CLEAR_NODE(&inbox->node);
}

void xrma_shared_inbox_init(struct xrma_shared_inbox *shared)
{
	shared->inboxes = RB_ROOT_CACHED;
	INIT_LIST_HEAD(&shared->posted);
}

void xrma_shared_inbox_add(struct xrma_shared_inbox *shared, struct xrma_inbox *inbox, u64 order,
			   u64 min_room)
{
	inbox->order = order;
	inbox->min_room = min_room;
	xrma_inbox_tree_insert(inbox, &shared->inboxes);
}

/* This does nothing if @inbox has not been added. */
void xrma_shared_inbox_remove(struct xrma_shared_inbox *shared, struct xrma_inbox *inbox)
{
	if (RB_EMPTY_NODE(&inbox->node))
		return;
	xrma_inbox_tree_remove(inbox, &shared->inboxes);
	RB_CLEAR_NODE(&inbox->node);
}

/* Returns the inbox with the oldest message for a receive that has @room bytes, or NULL. */
struct xrma_inbox *xrma_shared_inbox_first(struct xrma_shared_inbox *shared, u64 room)
{
	return xrma_inbox_tree_iter_first(&shared->inboxes, ~room, U64_MAX);
}
