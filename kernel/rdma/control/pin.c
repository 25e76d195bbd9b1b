// SPDX-License-Identifier: GPL-2.0
/* Buffers that are pinned for a plain peer. It cannot be recalled, so a pin names pages. */
#include <linux/slab.h>

#include "rdma/control/pin.h"
#include "rdma/control/plain.h"
#include "rdma/control/session.h"
#include "rdma/hw/mr.h"

/**
 * struct xrma_pin - a buffer that a plain peer has an rkey for
 * @list: links it into its link's pins, under the link's lock and the queue pair's
 * @space: the owner, whose memlock limit it is charged to
 * @dma: the pages, as the device sees them
 * @mr: what gives the peer its access
 * @rights: the XRMA_READ and XRMA_WRITE that the peer has
 * @registered: the user has its rkey, and has not unpinned it; under the link's lock
 * @charged: the bytes that have been charged
 * @nr: the number of @pages that have been pinned
 * @pages: the pages
 */
struct xrma_pin {
	struct list_head list;
	struct xrma_space *space;
	struct xrma_dma *dma;
	struct ib_mr *mr;
	u32 rights;
	bool registered;
	unsigned long charged;
	unsigned long nr;
	struct page *pages[];
};

/* The peer cannot use the pin's MR, if it still has one. */
static void xrma_pin_free(struct xrma_link *link, struct xrma_pin *pin)
{
	if (pin->mr)
		xrma_mr_discard(&link->qp, pin->mr);
	if (pin->dma)
		xrma_dma_destroy(pin->dma);
	unpin_user_pages_dirty_lock(pin->pages, pin->nr, pin->rights & XRMA_WRITE);
	xrma_cache_uncharge(pin->space, pin->charged);
	xrma_usage_uncharge_mr(link->qp.usage);
	xrma_space_put(pin->space);
	kvfree(pin);
}

/* The queue pair has been destroyed. */
void xrma_pins_abort(struct xrma_link *link)
{
	struct xrma_pin *pin, *next;

	list_for_each_entry_safe(pin, next, &link->pins, list)
		xrma_pin_free(link, pin);
}

static int xrma_pin_pages(struct xrma_pin *pin, unsigned long start, unsigned long nr)
{
	bool write = pin->rights & XRMA_WRITE;
	enum xrma_pin_use use = write ? XRMA_PIN_WRITE : XRMA_PIN_READ_BLIND;
	long ret;

	ret = xrma_cache_charge(pin->space, nr << PAGE_SHIFT, true);
	if (ret)
		return ret;
	pin->charged = nr << PAGE_SHIFT;
	while (pin->nr < nr) {
		unsigned long addr = start + (pin->nr << PAGE_SHIFT);

		/* Otherwise Linux 6.1 would pin a page that the owner's next store replaces. */
		if (!write)
			xrma_pages_fault_in(current->mm, addr, nr - pin->nr, true, NULL);
		ret = xrma_pages_pin(current->mm, addr, nr - pin->nr, use, pin->pages + pin->nr);
		if (ret < 0)
			return ret;
		pin->nr += ret;
	}
	return 0;
}

static struct xrma_pin *xrma_pin_create(struct xrma_ep *ep, const struct xrma_pin_args *args)
{
	unsigned long nr = PFN_UP(args->addr + args->length) - PFN_DOWN(args->addr);
	struct xrma_link *link = xrma_ep_link(ep);
	struct xrma_pin *pin;
	int err;

	if (!link->qp.device->zero_copy)
		return ERR_PTR(-XRMA_EBOUNCED);
	if (xrma_usage_charge_mr(link->qp.usage))
		return ERR_PTR(-EDQUOT);
	pin = kvzalloc(struct_size(pin, pages, nr), GFP_KERNEL_ACCOUNT);
	if (!pin) {
		xrma_usage_uncharge_mr(link->qp.usage);
		return ERR_PTR(-ENOMEM);
	}
	pin->space = xrma_space_get(ep->ctx->space);
	pin->rights = args->flags;
	err = xrma_pin_pages(pin, args->addr & PAGE_MASK, nr);
	if (err) {
		xrma_pin_free(link, pin);
		return ERR_PTR(err);
	}
	return pin;
}

static int xrma_pin_map(struct xrma_link *link, struct xrma_pin *pin,
			const struct xrma_pin_args *args)
{
	int err = xrma_link_error(link);
	struct xrma_dma *dma;
	struct ib_mr *mr;

	lockdep_assert_held(&link->qp.lock);
	if (err)
		return err;
	dma = xrma_dma_create(link->qp.device, pin->pages, pin->nr, pin->rights & XRMA_WRITE);
	if (IS_ERR(dma))
		return PTR_ERR(dma);
	pin->dma = dma;
	mr = xrma_mr_create(&link->qp, dma, offset_in_page(args->addr), args->length,
			    min_t(u64, xrma_pages_size(pin->pages, pin->nr), XRMA_BLOCK_SIZE));
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	pin->mr = mr;
	return mr->length == args->length ? 0 : -EMSGSIZE;
}

static void xrma_pin_reg_done(const struct xrma_send *send, int err)
{
	struct xrma_link *link = send->context;

	wake_up_all(&link->wait);
}

/* Posts the work request that registers the MR. Once that has succeeded, the pin is the link's. */
static int xrma_pin_post(struct xrma_link *link, struct xrma_pin *pin, u32 *index)
{
	struct xrma_send send = { .done = xrma_pin_reg_done, .context = link };
	struct xrma_sendq *sendq = &link->sendq;

	while (!xrma_sendq_add_reg(sendq, pin->mr, xrma_mr_access(pin->rights), &send, index)) {
		if (wait_event_killable(link->wait, xrma_link_error(link) ||
					xrma_sendq_reg_wrs(sendq) < XRMA_REG_WRS))
			return -EINTR;
		if (xrma_link_error(link))
			return xrma_link_error(link);
	}
	xrma_sendq_commit(sendq, true);
	spin_lock(&link->lock);
	list_add(&pin->list, &link->pins);
	spin_unlock(&link->lock);
	return 0;
}

/* Takes @pin. The link's failure ends every wait here, so the teardown gets the lock. */
static int xrma_pin_register(struct xrma_link *link, struct xrma_pin *pin,
			     struct xrma_pin_args *args)
{
	u32 index;
	int err;

	err = xrma_pin_map(link, pin, args);
	if (!err)
		err = xrma_pin_post(link, pin, &index);
	if (err) {
		xrma_pin_free(link, pin);
		return err;
	}
	if (wait_event_killable(link->wait,
				xrma_link_error(link) || xrma_sendq_retired(&link->sendq, index)))
		return -EINTR;
	err = xrma_link_error(link);
	if (err)
		return err;

	args->iova = pin->mr->iova;
	args->rkey = pin->mr->rkey;
	spin_lock(&link->lock);
	pin->registered = true;
	spin_unlock(&link->lock);
	return 0;
}

int xrma_pin(struct xrma_ep *ep, struct xrma_pin_args *args)
{
	struct xrma_pin *pin = xrma_pin_create(ep, args);
	struct xrma_link *link = xrma_ep_link(ep);
	int err;

	if (IS_ERR(pin))
		return PTR_ERR(pin);
	down_read(&link->qp.lock);
	err = xrma_pin_register(link, pin, args);
	up_read(&link->qp.lock);
	return err;
}

/* A pin whose pages the device may still reach stays on the list, until the link ends. */
static int xrma_pin_remove(struct xrma_link *link, u32 rkey)
{
	struct xrma_pin *pin, *found = NULL;

	lockdep_assert_held(&link->qp.lock);
	spin_lock(&link->lock);
	list_for_each_entry(pin, &link->pins, list)
		if (pin->registered && pin->mr->rkey == rkey)
			found = pin;
	if (!found) {
		spin_unlock(&link->lock);
		return -EBADF;
	}
	found->registered = false;
	spin_unlock(&link->lock);

	if (xrma_mr_deregister(&link->qp, found->mr))
		return 0;
	found->mr = NULL;
	if (found->rights & XRMA_READ && link->qp.device->quirks.reads_outlive_mr)
		return 0;
	spin_lock(&link->lock);
	list_del(&found->list);
	spin_unlock(&link->lock);
	xrma_pin_free(link, found);
	return 0;
}

int xrma_unpin(struct xrma_ep *ep, const struct xrma_pin_args *args)
{
	struct xrma_link *link = xrma_ep_link(ep);
	int err = 0;

	down_read(&link->qp.lock);
	if (!xrma_link_error(link))
		err = xrma_pin_remove(link, args->rkey);
	up_read(&link->qp.lock);
	/* A link that has failed lets go of all its pins. */
	if (xrma_link_error(link))
		return xrma_plain_wait_closed(ep);
	return err;
}
