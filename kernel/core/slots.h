/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SLOTS_H
#define XRMA_SLOTS_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

/* Each end of an endpoint begins with this many slots, which are part of the endpoint's charge. */
#define XRMA_FIRST_SLOTS 1

struct xrma_ep;

/**
 * struct xrma_slots - the room that an endpoint has for messages that it cannot refuse
 * @retry: tries again to add slots, while the peer has none; holds a reference to the endpoint
 * @lock: protects the fields below
 * @size: the number of slots. Each is promised, holds an unread message, or is owed.
 * @promised: the slots that the peer has been given, and has not used as far as is known here
 * @owed: the empty slots that the peer has yet to be told of
 */
struct xrma_slots {
	struct delayed_work retry;
	spinlock_t lock;
	u32 size;
	u32 promised;
	u32 owed;
};

void xrma_slots_init(struct xrma_slots *slots);
int xrma_slots_fill(struct xrma_ep *ep);
void xrma_slots_empty(struct xrma_ep *ep);
u32 xrma_slots_take(struct xrma_ep *ep);
u32 xrma_slots_unread(struct xrma_slots *slots);
void xrma_slots_release(struct xrma_ep *ep);

/* Slots ride on the endpoint's other messages, until the peer has fewer left than it is owed. */
static inline bool xrma_slots_are_due(const struct xrma_slots *slots)
{
	return READ_ONCE(slots->owed) > READ_ONCE(slots->promised);
}

#endif /* XRMA_SLOTS_H */
