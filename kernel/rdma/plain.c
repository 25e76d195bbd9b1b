// SPDX-License-Identifier: GPL-2.0
/*
 * Plain endpoints: a private link to an ordinary verbs program. Such a peer
 * cannot be recalled, so a buffer that is pinned for it names pages.
 */
#include <linux/slab.h>

#include "../listener.h"
#include "../message.h"
#include "link.h"

struct xrma_pin {
	struct list_head list;
	struct xrma_space *space;
	struct xrma_dma *dma;
	struct ib_mr *mr;
	bool write;
	bool ready;			/* registered, and not yet unpinned */
	bool readable;
	unsigned long charged;
	unsigned long nr;
	struct page *pages[];
};

int xrma_plain_receive(struct xrma_link *link, const void *data, size_t len)
{
	struct xrma_letter letter = { .kind = XRMA_LETTER_EAGER, .value = len, .data = data };
	struct xrma_ep *ep = xrma_session_find(link, 1);
	int err;

	if (!ep)
		return -ECONNRESET;
	err = xrma_message_deliver(ep, &letter, GFP_KERNEL);
	xrma_ep_put(ep);
	return err;
}

/* Unread messages keep their buffers off the queue, which is the flow control. */
static void xrma_plain_update(struct xrma_ep *ep)
{
	struct xrma_link *link = ep->session.link;
	struct xrma_channel *channel = &link->channel;
	u32 credits;
	int err;

	if (READ_ONCE(ep->error)) {
		xrma_session_leave(ep);
		return;
	}
	down_read(&link->verbs_lock);
	err = READ_ONCE(link->error);
	for (credits = xrma_message_take_credits(ep); credits && !err; credits--) {
		err = xrma_receive_post(link, channel->next_rx);
		channel->next_rx = (channel->next_rx + 1) % channel->nr_rx;
	}
	up_read(&link->verbs_lock);

	/* The teardown tells a connected one, after reading its last messages. */
	if (err)
		xrma_link_fail(link, err);
	if (err && !READ_ONCE(ep->connected))
		xrma_ep_fail(ep, err);
	else if (!err && READ_ONCE(link->up))
		xrma_ep_up(ep);
}

const struct xrma_transport xrma_plain_transport = {
	.kind = XRMA_EP_PLAIN,
	.move = xrma_transfer_move,
	.call = xrma_post_call,
	.update = xrma_plain_update,
	.describe = xrma_qp_describe,
	.free = xrma_session_free,
};

/* In the CM's handler */
int xrma_plain_incoming(struct xrma_link *link, struct xrma_listener *listener)
{
	struct xrma_ep *ep = xrma_listener_new_ep(listener);
	int err;

	if (IS_ERR(ep))
		return PTR_ERR(ep);
	ep->peer_addr = link->peer;
	ep->session.asked = !(ep->options.flags & XRMA_OPT_ASK);
	err = xrma_session_join(ep, link) ?: xrma_listener_admit(ep);
	if (!err && !(ep->options.flags & XRMA_OPT_ASK))
		err = xrma_cm_accept(link);
	if (err)
		xrma_ep_fail(ep, err);
	xrma_ep_put(ep);
	return err;
}

/* @ep or its link has failed. A plain peer keeps its access for a moment longer. */
int xrma_plain_wait_fenced(struct xrma_ep *ep)
{
	struct xrma_link *link = xrma_ep_link(ep);

	if (!link || !link->plain)
		return 0;
	return wait_event_killable(link->wait, READ_ONCE(link->fenced)) ? -EINTR : 0;
}

int xrma_plain_approve(struct xrma_ep *ep)
{
	struct xrma_link *link = ep->session.link;
	bool live;
	int err;

	/* The id's lock comes before the verbs lock, so the teardown is held off by count. */
	spin_lock(&link->lock);
	live = !link->stopped && !ep->session.asked;
	ep->session.asked = true;
	link->approving |= live;
	spin_unlock(&link->lock);
	if (!live)
		return READ_ONCE(link->error);

	rdma_lock_handler(link->cm_id);
	err = xrma_cm_accept(link);
	rdma_unlock_handler(link->cm_id);
	if (err)
		xrma_link_fail(link, err);
	WRITE_ONCE(link->approving, false);
	wake_up_all(&link->wait);
	return err;
}

static void xrma_pin_free(struct xrma_link *link, struct xrma_pin *pin)
{
	if (pin->mr)
		ib_dereg_mr(pin->mr);
	if (pin->dma)
		xrma_dma_destroy(pin->dma);
	unpin_user_pages_dirty_lock(pin->pages, pin->nr, pin->write);
	xrma_cache_uncharge(pin->space, pin->charged);
	xrma_user_uncharge(link->realm.user, mrs, 1);
	xrma_space_put(pin->space);
	kvfree(pin);
}

void xrma_plain_abort(struct xrma_link *link)
{
	struct xrma_pin *pin, *next;

	list_for_each_entry_safe(pin, next, &link->pins, list)
		xrma_pin_free(link, pin);
}

static struct xrma_pin *xrma_pin_create(struct xrma_ep *ep, const struct xrma_pin_args *args)
{
	unsigned long nr = PFN_UP(args->addr + args->length) - PFN_DOWN(args->addr);
	struct xrma_pin *pin;
	long ret;

	if (xrma_user_charge(ep->ctx->user, mrs, 1))
		return ERR_PTR(-EDQUOT);
	pin = kvzalloc(struct_size(pin, pages, nr), GFP_KERNEL_ACCOUNT);
	if (!pin) {
		xrma_user_uncharge(ep->ctx->user, mrs, 1);
		return ERR_PTR(-ENOMEM);
	}
	pin->space = xrma_space_get(ep->ctx->space);
	pin->write = args->flags & XRMA_WRITE;
	pin->readable = args->flags & XRMA_READ;
	ret = xrma_cache_charge(pin->space, nr << PAGE_SHIFT, true);
	if (!ret)
		pin->charged = nr << PAGE_SHIFT;
	while (ret >= 0 && pin->nr < nr) {
		unsigned long addr = (args->addr & PAGE_MASK) + (pin->nr << PAGE_SHIFT);

		/* Or 6.1 would pin a page that the owner's next store replaces. */
		if (!pin->write)
			xrma_pages_fault_in(current->mm, addr, nr - pin->nr, true, NULL);
		ret = xrma_pages_pin(current->mm, addr, nr - pin->nr, pin->write,
				     pin->pages + pin->nr);
		pin->nr += max(ret, 0L);
	}
	if (ret >= 0)
		return pin;
	xrma_pin_free(ep->session.link, pin);
	return ERR_PTR(ret);
}

static int xrma_pin_map(struct xrma_link *link, struct xrma_pin *pin,
			const struct xrma_pin_args *args)
{
	struct xrma_dma *dma;
	struct ib_mr *mr;

	dma = xrma_dma_create(link->device, pin->pages, pin->nr, pin->write);
	if (IS_ERR(dma))
		return PTR_ERR(dma);
	pin->dma = dma;
	mr = xrma_dma_mr(dma, link->pd, offset_in_page(args->addr), args->length,
			 min_t(u64, xrma_pages_size(pin->pages, pin->nr), XRMA_BLOCK_SIZE));
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	pin->mr = mr;
	return mr->length == args->length ? 0 : -EMSGSIZE;
}

/* Once its work request is posted, the pin is the link's. Returns false if there is no room. */
static bool xrma_pin_post(struct xrma_link *link, struct xrma_pin *pin, u32 rights, u32 *tail)
{
	bool room;

	spin_lock(&link->lock);
	room = !link->stopped && link->sendq.reg_wrs < XRMA_REG_WRS;
	if (room) {
		xrma_sendq_reg(link, pin->mr, xrma_mr_access(rights));
		xrma_sendq_piece(link)->reg_wrs = 1;
		link->sendq.reg_wrs++;
		*tail = link->sendq.tail;
		xrma_sendq_post(link);
		__xrma_sendq_arm(link);
		list_add(&pin->list, &link->pins);
	}
	spin_unlock(&link->lock);
	return room;
}

/* Takes @pin. The link's failure ends both waits, so the teardown gets its lock. */
static int xrma_pin_register(struct xrma_link *link, struct xrma_pin *pin,
			     struct xrma_pin_args *args)
{
	bool posted = false;
	u32 tail = 0;
	int err;

	down_read(&link->verbs_lock);
	err = READ_ONCE(link->error) ?: xrma_pin_map(link, pin, args);
	if (!err)
		err = wait_event_killable(link->wait, READ_ONCE(link->stopped) ||
					  (posted = xrma_pin_post(link, pin, args->flags, &tail)));
	if (posted && wait_event_killable(link->wait, READ_ONCE(link->stopped) ||
					  (s32)(READ_ONCE(link->sendq.head) - tail) >= 0))
		err = -EINTR;
	err = err ?: READ_ONCE(link->error);
	if (!err) {
		args->iova = pin->mr->iova;
		args->rkey = pin->mr->rkey;
		WRITE_ONCE(pin->ready, true);
	} else if (!posted) {
		xrma_pin_free(link, pin);
	}
	up_read(&link->verbs_lock);
	return err;
}

static struct xrma_ep *xrma_plain_find(struct xrma_ctx *ctx, const struct xrma_pin_args *args)
{
	struct xrma_ep *ep = xrma_ep_find(ctx, args->ep);
	int err;

	if (!ep)
		return ERR_PTR(-EBADF);
	if (args->reserved || !(ep->options.flags & XRMA_OPT_PLAIN))
		err = -EINVAL;
	else if (!xrma_ep_link(ep))
		err = -ENOTCONN;
	else
		return ep;
	xrma_ep_put(ep);
	return ERR_PTR(err);
}

int xrma_plain_pin(struct xrma_ctx *ctx, struct xrma_pin_args *args)
{
	struct xrma_pin *pin;
	struct xrma_ep *ep;
	int err;

	if (args->flags & ~XRMA_RIGHTS || !args->flags || !args->length)
		return -EINVAL;
	if (args->length > SZ_1G)
		return -EMSGSIZE;
	if (args->addr > TASK_SIZE - args->length)
		return -EFAULT;
	ep = xrma_plain_find(ctx, args);
	if (IS_ERR(ep))
		return PTR_ERR(ep);
	pin = xrma_pin_create(ep, args);
	err = IS_ERR(pin) ? PTR_ERR(pin) : xrma_pin_register(ep->session.link, pin, args);
	xrma_ep_put(ep);
	return err;
}

int xrma_plain_unpin(struct xrma_ctx *ctx, const struct xrma_pin_args *args)
{
	struct xrma_pin *pin, *found = NULL;
	struct xrma_link *link;
	struct xrma_ep *ep;
	int err = 0;
	bool keep;

	if (args->flags || args->addr || args->length)
		return -EINVAL;
	ep = xrma_plain_find(ctx, args);
	if (IS_ERR(ep))
		return PTR_ERR(ep);
	link = ep->session.link;

	/* A link that has failed lets go of all its pins. */
	down_read(&link->verbs_lock);
	if (!READ_ONCE(link->error)) {
		spin_lock(&link->lock);
		list_for_each_entry(pin, &link->pins, list)
			if (READ_ONCE(pin->ready) && pin->mr->rkey == args->rkey)
				found = pin;
		/* siw goes on with a read whose MR has gone, so its pages stay for the link. */
		keep = found && found->readable && link->iwarp &&
		       ib_uses_virt_dma(link->device->ib);
		if (found)
			found->ready = false;
		if (found && !keep)
			list_del(&found->list);
		spin_unlock(&link->lock);
		if (keep)
			ib_dereg_mr(xchg(&found->mr, NULL));
		else if (found)
			xrma_pin_free(link, found);
		else
			err = -EBADF;
	}
	up_read(&link->verbs_lock);
	if (!found && !err)
		err = xrma_plain_wait_fenced(ep);
	xrma_ep_put(ep);
	return err;
}
