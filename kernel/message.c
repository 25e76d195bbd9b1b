// SPDX-License-Identifier: GPL-2.0
/*
 * Messages and notifications, for local endpoints and links alike.
 *
 * Each endpoint has a window of credits, so what is unread waits in a bounded
 * mailbox and holds up nobody else. A short message is carried whole. A long one
 * stays in the sender's buffer, exported for the purpose, until a receive has
 * been matched with it and fetches it.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "message.h"
#include "mm/pages.h"
#include "rdma/rdma.h"

struct xrma_message {
	struct xrma_ep *ep;
	struct xrma_letter letter;
	union {
		struct xrma_event event;
		struct {
			struct list_head in_ep;
			struct list_head in_queue;
			u8 data[];
		};
	};
};

/* It is allocated atomically. */
static_assert(offsetof(struct xrma_message, data) + XRMA_MAX_EAGER <= SZ_4K);

/* Sending */

void xrma_message_letter(const struct xrma_op *op, struct xrma_letter *letter)
{
	*letter = (struct xrma_letter) { .kind = XRMA_LETTER_NOTIFY, .value = op->value };
	if (op->opcode != XRMA_OP_SEND)
		return;
	letter->kind = op->offer ? XRMA_LETTER_OFFER : XRMA_LETTER_EAGER;
	letter->value = op->only.length;
	letter->zcopy = op->zcopy || op->device;
	if (op->offer)
		letter->name = op->offer->name;
	else
		letter->data = op->buf;
}

/* Sends what the credits allow, in order. The caller holds a reference, and no lock. */
void xrma_message_pump(struct xrma_ep *ep)
{
	struct xrma_op *op;

	spin_lock(&ep->lock);
	if (!ep->pumping && ep->connected) {
		ep->pumping = true;
		while (ep->credits && (op = xrma_op_unpark_first(&ep->outbox))) {
			ep->credits -= !(ep->options.flags & XRMA_OPT_PLAIN);
			spin_unlock(&ep->lock);
			ep->transport->call(op);
			xrma_op_done(op, 0);
			spin_lock(&ep->lock);
		}
		ep->pumping = false;
	}
	spin_unlock(&ep->lock);
}

void xrma_message_credit(struct xrma_ep *ep, u32 credits)
{
	spin_lock(&ep->lock);
	ep->credits = min_t(u64, (u64)ep->credits + credits, XRMA_MAX_RECV_DEPTH);
	spin_unlock(&ep->lock);
	xrma_message_pump(ep);
}

/* Whether the CPU may copy to or from the operation's buffer */
static int xrma_message_check_buffer(struct xrma_op *op, size_t len, bool write)
{
	int err;

	op->paths = XRMA_PATH_INLINE;
	if (len && op->device)
		return -EOPNOTSUPP;
	if (len > SZ_4K) {
		/* Only a plain peer's can be this long. */
		err = xrma_op_emulate(op, XRMA_CAUSE_PLAIN);
		if (err)
			return err;
		op->paths = XRMA_PATH_EMULATED;
		xrma_count_emulated(op->ep, len);
	} else if (!len || xrma_pages_ordinary(op->only.addr, len)) {
		return 0;
	}
	err = xrma_pages_check(current->mm, op->only.addr, len, write);
	return err == -XRMA_EUNPINNABLE ? 0 : err;
}

static int xrma_message_pack(struct xrma_op *op)
{
	bool plain = op->ep->options.flags & XRMA_OPT_PLAIN;
	struct xrma_ctx *ctx = op->queue->ctx;
	struct xrma_part *part = &op->only;
	struct xrma_region *offer;
	int err;

	if (plain && part->length > op->ep->options.plain_size)
		return -EMSGSIZE;
	if (plain || !part->length || (part->length <= XRMA_MAX_EAGER && !op->device)) {
		err = xrma_message_check_buffer(op, part->length, false) ?:
		      xrma_op_reserve(op, part->length);
		if (!err && copy_from_user(op->buf, u64_to_user_ptr(part->addr), part->length))
			err = -EFAULT;
		return err;
	}

	/* Refuse a bad buffer now, before a receive is spent on it. */
	err = xrma_pages_check(current->mm, part->addr, part->length, false);
	if (err)
		return err == -XRMA_EUNPINNABLE ? -EOPNOTSUPP : err;
	offer = xrma_region_create(ctx->space, ctx->user, part->addr, part->length, XRMA_READ, 0);
	if (IS_ERR(offer))
		return PTR_ERR(offer);
	op->offer = offer;
	op->stages |= BIT(XRMA_STAGE_OFFERED) | BIT(XRMA_STAGE_WITHDRAW);
	spin_lock(&op->ep->lock);
	list_add_tail(&op->offer_list, &op->ep->offers);
	spin_unlock(&op->ep->lock);
	return 0;
}

int xrma_message_send(struct xrma_op *op, struct xrma_runner *runner)
{
	struct xrma_ep *ep = op->ep;
	int ret;

	if (op->opcode == XRMA_OP_SEND) {
		ret = runner->may_fault ? xrma_message_pack(op) : -EWOULDBLOCK;
		if (ret)
			return ret;
	}
	xrma_ep_get(ep);
	spin_lock(&ep->lock);
	ret = xrma_op_park(op, &ep->outbox, &ep->lock);
	spin_unlock(&ep->lock);
	xrma_message_pump(ep);
	xrma_ep_put(ep);
	return ret;
}

int xrma_message_await(struct xrma_op *op)
{
	struct xrma_ep *ep = op->ep;
	int ret;

	spin_lock(&ep->lock);
	op->delivered = op->taken > 0;
	if (op->taken)
		ret = min(op->taken, 0);
	else
		ret = xrma_op_park(op, &ep->offered, &ep->lock);
	spin_unlock(&ep->lock);
	return ret;
}

/* The peer has fetched a long message, or failed to, as @outcome says. */
void xrma_message_taken(struct xrma_ep *ep, u64 id, const struct xrma_outcome *outcome)
{
	struct xrma_op *op;

	spin_lock(&ep->lock);
	list_for_each_entry(op, &ep->offers, offer_list) {
		if (op->offer->name.id != id || op->taken)
			continue;
		/* The receiver's bad buffer is a remote one here. */
		op->taken = outcome->status == -EFAULT ? -ENXIO :
			    outcome->status == -ENXIO ? -EFAULT : outcome->status ?: 1;
		op->paths = outcome->paths;
		op->cause = outcome->cause ? outcome->cause ^ XRMA_CAUSE_REMOTE : 0;
		if (op->wait_lock && !(op->stages & BIT(XRMA_STAGE_SEND)))
			xrma_op_resume(xrma_op_unpark(op));
		break;
	}
	spin_unlock(&ep->lock);
}

int xrma_message_withdraw(struct xrma_op *op, struct xrma_runner *runner)
{
	if (!runner->may_fault)
		return -EWOULDBLOCK;
	spin_lock(&op->ep->lock);
	list_del(&op->offer_list);
	spin_unlock(&op->ep->lock);
	xrma_region_revoke(op->offer);
	return 0;
}

/* Receiving */

bool xrma_message_owes_credits(struct xrma_ep *ep)
{
	return 2 * atomic_read(&ep->read) >= ep->options.recv_depth;
}

u32 xrma_message_take_credits(struct xrma_ep *ep)
{
	int credits = atomic_xchg(&ep->read, 0);

	atomic_sub(credits, &ep->unread);
	return credits;
}

static void xrma_message_free(struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;

	kfree(message);
	xrma_user_uncharge(ep->ctx->user, messages, 1);
	atomic_inc(&ep->read);
	if (xrma_message_owes_credits(ep))
		xrma_ep_kick(ep);
	xrma_ep_put(ep);
}

static void xrma_message_posted(struct xrma_event *event)
{
	xrma_message_free(container_of(event, struct xrma_message, event));
}

static int xrma_message_kind(const struct xrma_message *message)
{
	return message->letter.kind == XRMA_LETTER_NOTIFY ? XRMA_MAIL_NOTIFICATIONS :
							    XRMA_MAIL_MESSAGES;
}

/* Under the queue's lock. A message that does not fit stays for the next receive. */
static bool xrma_message_pair(struct xrma_op *op, struct xrma_message *message)
{
	struct xrma_ep *ep = message->ep;

	if (!op->ep)
		xrma_ep_bind(xrma_ep_get(ep), op);
	WRITE_ONCE(ep->claimed, true);
	op->result = message->letter.value;
	if (op->opcode == XRMA_OP_RECV && message->letter.value > op->only.length) {
		xrma_op_fail(op, -EMSGSIZE);
		return false;
	}
	op->message = message;
	op->stages |= BIT(XRMA_STAGE_UNPACK);
	return true;
}

/* Gives @message to a receive that waits, or files it. Returns false if nobody listens. */
static bool xrma_message_file(struct xrma_message *message, bool first)
{
	struct xrma_ep *ep = message->ep;
	struct xrma_queue *queue = ep->queue;
	int kind = xrma_message_kind(message);
	bool heard, paired = false;
	struct xrma_op *op;

	spin_lock(&queue->lock);
	heard = !ep->deaf;
	while (heard && !paired && (op = xrma_op_unpark_first(&ep->mail[kind].waiting) ?:
					 xrma_op_unpark_first(&queue->mail[kind].waiting))) {
		paired = !READ_ONCE(op->error) && xrma_message_pair(op, message);
		xrma_op_resume(op);
	}
	if (heard && !paired) {
		list_add(&message->in_ep,
			 first ? &ep->mail[kind].messages : ep->mail[kind].messages.prev);
		list_add(&message->in_queue,
			 first ? &queue->mail[kind].messages : queue->mail[kind].messages.prev);
	}
	spin_unlock(&queue->lock);
	return heard;
}

int xrma_message_deliver(struct xrma_ep *ep, const struct xrma_letter *letter, gfp_t gfp)
{
	size_t len = letter->kind == XRMA_LETTER_EAGER ? letter->value : 0;
	const struct xrma_rails *rails = xrma_rails_of(ep);
	struct xrma_message *message;

	if (READ_ONCE(ep->error))
		return -ECONNRESET;
	/* A sender that loses a rail takes a window of credits for those lost with it. */
	if (atomic_read(&ep->unread) >= ep->options.recv_depth * (rails ? READ_ONCE(rails->nr) : 1))
		return -EPROTO;
	if (xrma_user_charge(ep->ctx->user, messages, 1))
		return -ENOBUFS;
	message = kmalloc(max(sizeof(*message), offsetof(struct xrma_message, data) + len),
			  gfp | __GFP_NOWARN);
	if (!message) {
		xrma_user_uncharge(ep->ctx->user, messages, 1);
		return -ENOBUFS;
	}
	atomic_inc(&ep->unread);
	message->ep = xrma_ep_get(ep);
	message->letter = *letter;
	if (len)
		memcpy(message->data, letter->data, len);

	if (letter->kind == XRMA_LETTER_NOTIFY && ep->queue->ring) {
		message->event.posted = xrma_message_posted;
		message->event.cqe = (struct xrma_cqe) {
			.user_data = ep->options.user_data,
			.value = letter->value,
			.ep = ep->handle,
			.type = XRMA_EVENT_NOTIFY,
		};
		xrma_queue_post(ep->queue, &message->event);
	} else if (!xrma_message_file(message, false)) {
		xrma_message_free(message);
		return -ECONNRESET;
	}
	return 0;
}

/* What arrived before an endpoint ended can still be received. */
int xrma_message_match(struct xrma_op *op)
{
	int kind = op->opcode == XRMA_OP_RECV ? XRMA_MAIL_MESSAGES : XRMA_MAIL_NOTIFICATIONS;
	struct xrma_queue *queue = op->ep ? op->ep->queue : op->queue;
	struct xrma_mailbox *mail = op->ep ? &op->ep->mail[kind] : &queue->mail[kind];
	struct xrma_message *message;
	int ret = 0;

	if (op->message || READ_ONCE(op->error))
		return 0;
	/* A queue with rings reports notifications as events. */
	if (kind == XRMA_MAIL_NOTIFICATIONS && queue->ring)
		return -EINVAL;

	spin_lock(&queue->lock);
	if (list_empty(&mail->messages)) {
		ret = xrma_op_park(op, &mail->waiting, &queue->lock);
	} else {
		message = op->ep ? list_first_entry(&mail->messages, struct xrma_message, in_ep) :
				   list_first_entry(&mail->messages, struct xrma_message, in_queue);
		if (xrma_message_pair(op, message)) {
			list_del(&message->in_ep);
			list_del(&message->in_queue);
		}
	}
	spin_unlock(&queue->lock);
	return ret;
}

int xrma_message_unpack(struct xrma_op *op, struct xrma_runner *runner)
{
	struct xrma_message *message = op->message;
	const struct xrma_letter *letter = &message->letter;
	int err = READ_ONCE(op->error);

	if (!err && letter->kind == XRMA_LETTER_EAGER) {
		if (!runner->may_fault)
			return -EWOULDBLOCK;
		err = xrma_message_check_buffer(op, letter->value, true);
		if (!err && copy_to_user(u64_to_user_ptr(op->only.addr), message->data,
					 letter->value))
			err = -EFAULT;
	}
	op->message = NULL;
	if (err) {
		if (!xrma_message_file(message, true))
			xrma_message_free(message);
		return err;
	}

	if (letter->kind == XRMA_LETTER_OFFER) {
		op->only.name = letter->name;
		op->only.length = letter->value;
		op->zcopy |= letter->zcopy || op->ep->options.flags & XRMA_OPT_ZCOPY;
		op->stages |= BIT(XRMA_STAGE_MOVE) | BIT(XRMA_STAGE_TAKEN);
	} else {
		op->delivered = true;
	}
	xrma_message_free(message);
	return 0;
}

/* The user has closed @ep. */
void xrma_message_discard(struct xrma_ep *ep)
{
	struct xrma_message *message, *next;
	LIST_HEAD(unread);
	int kind;

	spin_lock(&ep->queue->lock);
	WRITE_ONCE(ep->deaf, true);
	for (kind = 0; kind < XRMA_MAIL_KINDS; kind++)
		list_splice_init(&ep->mail[kind].messages, &unread);
	list_for_each_entry(message, &unread, in_ep)
		list_del(&message->in_queue);
	spin_unlock(&ep->queue->lock);

	list_for_each_entry_safe(message, next, &unread, in_ep)
		xrma_message_free(message);
}
