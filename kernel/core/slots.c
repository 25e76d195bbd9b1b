// SPDX-License-Identifier: GPL-2.0
/*
 * Slots: flow control for messages that are sent without an acknowledgement.
 *
 * Such a message cannot be refused, as its send has completed by the time that it arrives. So the
 * receiver's user is charged for a slot before the sender hears of it, and a sender that has none
 * waits. An endpoint has one slot at first. It gets more as its peer uses them, up to recv_depth
 * and as far as user_max_slots allows, and gives them up again after a burst.
 */
#include "core/endpoint.h"

/* An endpoint gets this many at its first message, if need be from a reserve beyond the quota. */
#define XRMA_FEW_SLOTS	8U
/* It keeps more than this many only while they hold unread messages. */
#define XRMA_IDLE_SLOTS	64U
#define XRMA_SLOTS_RETRY (HZ / 4)

static u32 __xrma_slots_unread(const struct xrma_slots *slots)
{
	lockdep_assert_held(&slots->lock);
	return slots->size - slots->promised - slots->owed;
}

u32 xrma_slots_unread(struct xrma_slots *slots)
{
	u32 unread;

	spin_lock(&slots->lock);
	unread = __xrma_slots_unread(slots);
	spin_unlock(&slots->lock);
	return unread;
}

/* Adds up to @nr slots, as far as that keeps the user's charge within @limit. */
static void xrma_slots_add(struct xrma_ep *ep, u32 nr, s64 limit)
{
	struct xrma_slots *slots = &ep->slots;

	nr = min(nr, ep->options.recv_depth - slots->size);
	while (nr &&
	       __xrma_user_charge(&ep->ctx->user->held.slots, &xrma_objects.slots, nr, limit))
		nr /= 2;
	slots->size += nr;
	WRITE_ONCE(slots->owed, slots->owed + nr);
}

/* The peer is running out. Slots that only keep a stream going get half of the quota at most. */
static void xrma_slots_grow(struct xrma_ep *ep)
{
	s64 quota = xrma_setting(user_max_slots);
	struct xrma_slots *slots = &ep->slots;

	if (slots->size < XRMA_FEW_SLOTS)
		xrma_slots_add(ep, XRMA_FEW_SLOTS - slots->size, 2 * quota);
	else if (2 * __xrma_slots_unread(slots) > slots->size)
		xrma_slots_add(ep, slots->size, quota);
	else if (slots->size < XRMA_IDLE_SLOTS)
		xrma_slots_add(ep, slots->size, quota / 2);

	/* The quota is full. The receiver may be waiting for a message that has yet to be sent. */
	if (!slots->promised && !slots->owed && slots->size < ep->options.recv_depth) {
		xrma_ep_get(ep);
		if (!queue_delayed_work(xrma_wq, &slots->retry, XRMA_SLOTS_RETRY))
			refcount_dec(&ep->refs);
	}
}

static void xrma_slots_retry(struct work_struct *work)
{
	struct xrma_ep *ep = container_of(work, struct xrma_ep, slots.retry.work);
	struct xrma_slots *slots = &ep->slots;

	spin_lock(&slots->lock);
	if (!slots->promised && !READ_ONCE(ep->error))
		xrma_slots_grow(ep);
	spin_unlock(&slots->lock);
	if (xrma_slots_are_due(slots))
		xrma_ep_kick(ep);
	xrma_ep_put(ep);
}

void xrma_slots_init(struct xrma_slots *slots)
{
	INIT_DELAYED_WORK(&slots->retry, xrma_slots_retry);
	spin_lock_init(&slots->lock);
	slots->size = XRMA_FIRST_SLOTS;
	slots->promised = XRMA_FIRST_SLOTS;
}

/* A message has arrived for a slot. Returns -EPROTO if the peer had none. */
int xrma_slots_fill(struct xrma_ep *ep)
{
	struct xrma_slots *slots = &ep->slots;
	int err = -EPROTO;

	spin_lock(&slots->lock);
	if (slots->promised) {
		WRITE_ONCE(slots->promised, slots->promised - 1);
		if (2 * slots->promised < slots->size)
			xrma_slots_grow(ep);
		err = 0;
	}
	spin_unlock(&slots->lock);
	if (xrma_slots_are_due(slots))
		xrma_ep_kick(ep);
	return err;
}

/* A message in a slot has been read, or dropped. */
void xrma_slots_empty(struct xrma_ep *ep)
{
	struct xrma_slots *slots = &ep->slots;

	spin_lock(&slots->lock);
	WRITE_ONCE(slots->owed, slots->owed + 1);
	spin_unlock(&slots->lock);
	if (xrma_slots_are_due(slots))
		xrma_ep_kick(ep);
}

/* Gives up the owed slots that the endpoint can do without. */
static void xrma_slots_shrink(struct xrma_ep *ep)
{
	struct xrma_slots *slots = &ep->slots;
	struct xrma_user *user = ep->ctx->user;
	u32 keep = XRMA_IDLE_SLOTS, nr;

	if (2 * atomic_long_read(&user->held.slots) > xrma_setting(user_max_slots))
		keep = XRMA_FEW_SLOTS;
	keep = max(keep, 4 * __xrma_slots_unread(slots));
	if (slots->size <= keep)
		return;
	nr = min(slots->owed, slots->size - keep);
	slots->size -= nr;
	WRITE_ONCE(slots->owed, slots->owed - nr);
	xrma_user_uncharge(user, slots, nr);
}

/* Returns the number of slots that the caller must now give to the peer. */
u32 xrma_slots_take(struct xrma_ep *ep)
{
	struct xrma_slots *slots = &ep->slots;
	u32 nr;

	if (!READ_ONCE(slots->owed))
		return 0;
	spin_lock(&slots->lock);
	if (slots->size > XRMA_FEW_SLOTS)
		xrma_slots_shrink(ep);
	nr = slots->owed;
	WRITE_ONCE(slots->owed, 0);
	WRITE_ONCE(slots->promised, slots->promised + nr);
	spin_unlock(&slots->lock);
	return nr;
}

/* @ep is being freed. */
void xrma_slots_release(struct xrma_ep *ep)
{
	xrma_user_uncharge(ep->ctx->user, slots, ep->slots.size - XRMA_FIRST_SLOTS);
}
