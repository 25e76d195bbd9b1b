// SPDX-License-Identifier: GPL-2.0
/*
 * The quota of unread messages, and how the processes that send to a user share it.
 *
 * Any sender may fill user_max_messages. As many again are a reserve for senders that have
 * only a few unread, so one that has filled the quota holds back nobody but itself.
 */
#include <linux/slab.h>

#include "base/compat.h"
#include "core/endpoint.h"
#include "core/quota.h"

/* A sender may use the reserve until it has this many unread, or a quarter of the quota. */
#define XRMA_RESERVE_SHARE 64

/**
 * struct xrma_sender_key - names a process that sends to a user
 * @user: the user who receives, which is only compared
 * @space: the sender's address space
 * @host: the sender's host
 */
struct xrma_sender_key {
	const struct xrma_user *user;
	u64 space;
	u8 host[16];
};

/**
 * struct xrma_sender - what one process has sent to one user, over all their connections
 * @node: its place in xrma_senders, under xrma_senders_lock
 * @key: names it; constant
 * @nr_eps: the endpoints that point to it, under xrma_senders_lock
 * @unread: its messages and notifications that the user is charged for
 */
struct xrma_sender {
	struct rb_node node;
	struct xrma_sender_key key;
	unsigned int nr_eps;
	atomic_long_t unread;
};

static struct rb_root xrma_senders = RB_ROOT;
static DEFINE_SPINLOCK(xrma_senders_lock);

static int xrma_sender_compare(struct rb_node *a, const struct rb_node *b)
{
	return memcmp(&rb_entry(a, struct xrma_sender, node)->key,
		      &rb_entry(b, struct xrma_sender, node)->key, sizeof(struct xrma_sender_key));
}

/* Finds the sender of @ep, at its first message. Messages are delivered without sleeping. */
static struct xrma_sender *xrma_sender_attach(struct xrma_ep *ep)
{
	struct xrma_sender *new = kzalloc(sizeof(*new), GFP_ATOMIC | __GFP_NOWARN), *sender;
	struct rb_node *old;

	if (!new)
		return NULL;
	new->key.user = ep->ctx->user;
	new->key.space = READ_ONCE(ep->peer_space);
	/* A peer that has not said which process it is counts as one of its own. */
	if (new->key.space)
		memcpy(new->key.host, ep->peer_host, sizeof(new->key.host));
	else
		new->key.space = (uintptr_t)ep;

	spin_lock(&xrma_senders_lock);
	sender = ep->sender;
	if (!sender) {
		old = rb_find_add(&new->node, &xrma_senders, xrma_sender_compare);
		sender = old ? rb_entry(old, struct xrma_sender, node) : new;
		sender->nr_eps++;
		/* Pairs with xrma_quota_charge(). */
		smp_store_release(&ep->sender, sender);
	}
	spin_unlock(&xrma_senders_lock);
	if (sender != new)
		kfree(new);
	return sender;
}

/* Charges the user of @ep for one more unread message from its peer. */
int xrma_quota_charge(struct xrma_ep *ep)
{
	s64 limit = xrma_setting(user_max_messages);
	s64 share = min_t(s64, DIV_ROUND_UP(limit, 4), XRMA_RESERVE_SHARE);
	struct xrma_sender *sender;
	int err;

	/* Pairs with xrma_sender_attach(). */
	sender = smp_load_acquire(&ep->sender);
	if (!sender)
		sender = xrma_sender_attach(ep);
	if (!sender)
		return -ENOMEM;
	if (atomic_long_inc_return(&sender->unread) <= share)
		limit *= 2;
	err = __xrma_user_charge(&ep->ctx->user->held.messages, &xrma_objects.messages, 1, limit);
	if (err)
		atomic_long_dec(&sender->unread);
	return err;
}

void xrma_quota_uncharge(struct xrma_ep *ep)
{
	atomic_long_dec(&ep->sender->unread);
	xrma_user_uncharge(ep->ctx->user, messages, 1);
}

/* @ep is being freed, so none of its messages is left. */
void xrma_quota_release(struct xrma_ep *ep)
{
	struct xrma_sender *sender = ep->sender;

	if (!sender)
		return;
	spin_lock(&xrma_senders_lock);
	if (!--sender->nr_eps) {
		rb_erase(&sender->node, &xrma_senders);
		kfree(sender);
	}
	spin_unlock(&xrma_senders_lock);
}
