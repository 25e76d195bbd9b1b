// SPDX-License-Identifier: GPL-2.0
/*
 * Sets of rails: how operations use an endpoint's rails while those are lost and replaced.
 * An endpoint without rails has no set, and NULL stands for the head alone.
 */
#include <linux/slab.h>

#include "rdma/control/link_op.h"
#include "rdma/control/session.h"

bool xrma_rail_works(struct xrma_ep *rail)
{
	return !READ_ONCE(rail->error) && !xrma_link_error(xrma_ep_link(rail));
}

/* Makes a set of what works in @old, and then @rail. Either may be NULL. */
struct xrma_railset *xrma_railset_create(const struct xrma_railset *old, struct xrma_ep *rail)
{
	struct xrma_railset *set = kzalloc(sizeof(*set), GFP_KERNEL_ACCOUNT);
	unsigned int i;

	if (!set)
		return ERR_PTR(-ENOMEM);
	refcount_set(&set->refs, 1);
	for (i = 0; old && i < old->nr; i++)
		if (xrma_rail_works(old->eps[i]))
			set->eps[set->nr++] = xrma_ep_get(old->eps[i]);
	if (rail && set->nr == XRMA_MAX_RAILS) {
		xrma_railset_put(set);
		return ERR_PTR(-EDQUOT);
	}
	if (rail)
		set->eps[set->nr++] = xrma_ep_get(rail);
	if (set->nr)
		return set;
	kfree(set);
	return ERR_PTR(-ECONNRESET);
}

/* This may sleep. */
void xrma_railset_put(struct xrma_railset *set)
{
	if (!set || !refcount_dec_and_test(&set->refs))
		return;
	while (set->nr)
		xrma_ep_put(set->eps[--set->nr]);
	kfree(set);
}

/* Returns the current set of @head with a reference, or NULL. */
struct xrma_railset *xrma_railset_get(struct xrma_ep *head)
{
	struct xrma_rail *rail = &xrma_session(head)->rail;
	struct xrma_railset *set;

	if (likely(!READ_ONCE(rail->set)))
		return NULL;
	spin_lock(&head->lock);
	set = rail->set;
	if (set)
		refcount_inc(&set->refs);
	spin_unlock(&head->lock);
	return set;
}

/* Makes @set the current one, which takes over the caller's reference. */
void xrma_railset_install(struct xrma_ep *head, struct xrma_railset *set)
{
	struct xrma_rail *rail = &xrma_session(head)->rail;
	struct xrma_railset *old = rail->set;

	lockdep_assert_held(&head->work_lock);
	spin_lock(&head->lock);
	WRITE_ONCE(rail->set, set);
	spin_unlock(&head->lock);
	xrma_railset_put(old);
}

/* Returns a bit for each rail that works. If none does, the first is set, to give its error. */
unsigned long xrma_railset_working(const struct xrma_railset *set)
{
	unsigned long working = 0;
	unsigned int i;

	for (i = 0; set && i < set->nr; i++)
		if (xrma_rail_works(set->eps[i]))
			working |= BIT(i);
	return working ? working : BIT(0);
}

struct xrma_ep *xrma_railset_lead(const struct xrma_railset *set, struct xrma_ep *head)
{
	return set ? set->eps[__ffs(xrma_railset_working(set))] : head;
}

/* Returns the id of the lead's link, without sleeping. */
u64 xrma_railset_link_id(struct xrma_ep *head)
{
	u64 id;

	spin_lock(&head->lock);
	id = xrma_ep_link(xrma_railset_lead(xrma_session(head)->rail.set, head))->id;
	spin_unlock(&head->lock);
	return id;
}

static void xrma_op_put_rails(struct xrma_op *op)
{
	xrma_railset_put(op->held);
	op->release = NULL;
}

/* Gives @op, which has no work under way, the current rails. Returns a bit for each that works. */
unsigned long xrma_op_take_rails(struct xrma_op *op)
{
	struct xrma_link_op *lop = xrma_link_op(op);

	if (unlikely(op->release))
		xrma_op_put_rails(op);
	lop->rail = NULL;
	lop->set = xrma_railset_get(op->ep);
	if (likely(!lop->set))
		return BIT(0);
	op->held = lop->set;
	op->release = xrma_op_put_rails;
	return xrma_railset_working(lop->set);
}

/* Returns one of the rails that @op has taken. */
struct xrma_ep *xrma_op_rail(struct xrma_op *op, unsigned int index)
{
	const struct xrma_railset *set = xrma_link_op(op)->set;

	return set ? set->eps[index] : op->ep;
}
