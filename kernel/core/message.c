// SPDX-License-Identifier: GPL-2.0
/*
 * Messages and notifications that have arrived, whatever the transport. send.c has the sending
 * side. match.c and match_tag.c find each its receive, and receive.c then moves the bytes.
 *
 * Each endpoint has a window of credits, which bounds the messages that can wait unread at its
 * peer, and another for notifications, unless the peer's module has only one for both. A message
 * that is not acknowledged takes a slot instead; see slots.c. An eager message is copied on both
 * sides. A longer one stays in the sender's buffer, which is exported for the purpose, until a
 * receive has matched it and fetches it: a rendezvous.
 *
 * A sender that gives up withdraws its long message: it revokes the export and tells the peer,
 * which drops the message. A receive that has matched it first finds the export gone, and is
 * posted again.
 */
#include <linux/slab.h>

#include "base/compat.h"
#include "core/message.h"
#include "core/quota.h"

/*
 * Credits go back to the peer when half of a window has been read. Tagged messages are read out of
 * order, so there a single one goes back too if the peer has none left.
 */
bool xrma_message_owes_credits(struct xrma_ep *ep)
{
	struct xrma_credits *credits = &ep->credits[XRMA_MATCH_MESSAGES];
	int window;

	for (window = 0; window < XRMA_MATCH_CLASSES; window++)
		if (2 * atomic_read(&ep->credits[window].owed) >= ep->options.recv_depth)
			return true;
	return READ_ONCE(ep->skips_messages) && atomic_read(&credits->owed) &&
	       atomic_read(&credits->used) >= ep->options.recv_depth;
}

/* Returns the credits of @window that the caller must now give back to the peer. */
u32 xrma_message_take_credits(struct xrma_ep *ep, enum xrma_match_class window)
{
	int credits = atomic_xchg(&ep->credits[window].owed, 0);

	atomic_sub(credits, &ep->credits[window].used);
	return credits;
}

bool xrma_message_has_unread(struct xrma_ep *ep)
{
	struct xrma_credits *credits;

	for (credits = ep->credits; credits < ep->credits + XRMA_MATCH_CLASSES; credits++)
		if (atomic_read(&credits->used) != atomic_read(&credits->owed))
			return true;
	return xrma_slots_unread(&ep->slots);
}

/* The parts of a rendezvous must add up to its length. */
static bool xrma_envelope_is_valid(const struct xrma_envelope *envelope)
{
	const struct xrma_offered_part *parts = envelope->bytes;
	size_t nr = envelope->size / sizeof(*parts), i;
	u64 left = envelope->value;

	if (envelope->kind != XRMA_MESSAGE_RENDEZVOUS)
		return true;
	for (i = 0; i < nr; i++) {
		if (le64_to_cpu(parts[i].length) > left)
			return false;
		left -= le64_to_cpu(parts[i].length);
	}
	return nr && nr <= XRMA_MAX_IOVECS && !left;
}

static void xrma_message_free_memory(struct xrma_message *message)
{
	int i;

	for (i = 0; i < XRMA_MESSAGE_PIECES && message->pieces[i]; i++)
		kfree(message->pieces[i]);
	kfree(message);
}

/* Only a caller that may sleep can have more than XRMA_MAX_MESSAGE_BYTES. */
static struct xrma_message *xrma_message_alloc(size_t size, gfp_t gfp)
{
	struct xrma_message *message;
	size_t in_pieces = size, i;

	if (sizeof(*message) + size <= XRMA_PIECE_SIZE || gfpflags_allow_blocking(gfp))
		in_pieces = 0;
	if (WARN_ON_ONCE(in_pieces > XRMA_MAX_MESSAGE_BYTES))
		return NULL;
	message = kmalloc(sizeof(*message) + size - in_pieces, gfp);
	if (!message)
		return NULL;
	memset(message->pieces, 0, sizeof(message->pieces));
	for (i = 0; i * XRMA_PIECE_SIZE < in_pieces; i++) {
		message->pieces[i] = kmalloc(XRMA_PIECE_SIZE, gfp);
		if (!message->pieces[i]) {
			xrma_message_free_memory(message);
			return NULL;
		}
	}
	return message;
}

/* A memory cgroup refuses no atomic allocation, so a message that has a slot can be charged. */
static struct xrma_message *xrma_message_alloc_in_slot(struct xrma_ep *ep, size_t size)
{
	struct mem_cgroup *old = set_active_memcg(ep->tenant.memcg);
	struct xrma_message *message;
	int err;

	message = xrma_message_alloc(size, GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
	set_active_memcg(old);
	if (!message)
		return ERR_PTR(-ENOBUFS);
	err = xrma_slots_fill(ep);
	if (!err)
		return message;
	xrma_message_free_memory(message);
	return ERR_PTR(err);
}

static struct xrma_message *xrma_message_alloc_in_window(struct xrma_ep *ep, u8 window, size_t size,
							 gfp_t gfp)
{
	struct xrma_credits *credits = &ep->credits[window];
	struct xrma_message *message;

	if (atomic_read(&credits->used) >= ep->options.recv_depth * READ_ONCE(ep->recv_windows))
		return ERR_PTR(-EPROTO);
	if (xrma_quota_charge(ep))
		return ERR_PTR(-ENOBUFS);
	message = xrma_message_alloc(size, gfp | __GFP_NOWARN);
	if (!message) {
		xrma_quota_uncharge(ep);
		return ERR_PTR(-ENOBUFS);
	}
	atomic_inc(&credits->used);
	return message;
}

/*
 * Makes a message for what the peer of @ep has sent, which the caller then appends the bytes to.
 * After -ENOBUFS, the envelope has used neither a credit nor a slot.
 */
struct xrma_message *xrma_message_create(struct xrma_ep *ep, const struct xrma_envelope *envelope,
					 gfp_t gfp)
{
	struct xrma_message *message;

	if (READ_ONCE(ep->error))
		return ERR_PTR(-ECONNRESET);
	if (!xrma_envelope_is_valid(envelope))
		return ERR_PTR(-EPROTO);
	if (envelope->in_slot)
		message = xrma_message_alloc_in_slot(ep, envelope->size);
	else
		message = xrma_message_alloc_in_window(ep, envelope->window, envelope->size, gfp);
	if (IS_ERR(message))
		return message;
	if (!envelope->in_slot && envelope->flags & XRMA_F_TAGGED)
		WRITE_ONCE(ep->skips_messages, true);
	if (READ_ONCE(ep->skips_messages)) {
		smp_mb();	/* either this or xrma_message_free() sees both counts */
		if (xrma_message_owes_credits(ep))
			xrma_ep_kick(ep);
	}
	message->ep = xrma_ep_get(ep);
	message->envelope = *envelope;
	message->envelope.bytes = NULL;
	message->filled = 0;
	message->claimed = false;
	message->min_room = 0;
	message->reported = false;
	return message;
}

/* Returns where the byte at @offset is kept, and lowers *@len to what follows it there. */
void *xrma_message_at(struct xrma_message *message, size_t offset, size_t *len)
{
	if (!message->pieces[0])
		return message->bytes + offset;
	*len = min_t(size_t, *len, XRMA_PIECE_SIZE - offset % XRMA_PIECE_SIZE);
	return message->pieces[offset / XRMA_PIECE_SIZE] + offset % XRMA_PIECE_SIZE;
}

/* The caller has checked that the message lacks at least @len bytes. */
void xrma_message_append(struct xrma_message *message, const void *bytes, size_t len)
{
	while (len) {
		size_t n = len;
		void *to = xrma_message_at(message, message->filled, &n);

		memcpy(to, bytes, n);
		message->filled += n;
		bytes += n;
		len -= n;
	}
}

/* This may sleep. */
void xrma_message_free(struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;

	if (message->envelope.in_slot) {
		xrma_slots_empty(ep);
	} else {
		xrma_quota_uncharge(ep);
		atomic_inc(&ep->credits[message->envelope.window].owed);
		smp_mb__after_atomic();	/* pairs with xrma_message_create() */
		if (xrma_message_owes_credits(ep))
			xrma_ep_kick(ep);
	}
	xrma_message_free_memory(message);
	xrma_ep_put(ep);
}
