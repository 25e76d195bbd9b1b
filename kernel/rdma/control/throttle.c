// SPDX-License-Identifier: GPL-2.0
/*
 * Slow calls are resolves and emulated accesses, which can block at the peer for as long as
 * its process's faults do. They are limited, so that one stuck process leaves tags for the
 * other endpoints of the link.
 */
#include "core/batch.h"
#include "rdma/control/link_op.h"
#include "rdma/control/session.h"

#define XRMA_LINK_SLOW_CALLS	48
#define XRMA_EP_SLOW_CALLS	8

void xrma_throttle_init(struct xrma_throttle *throttle)
{
	spin_lock_init(&throttle->lock);
	INIT_LIST_HEAD(&throttle->waiting);
}

static bool xrma_throttle_has_room(const struct xrma_session *session)
{
	lockdep_assert_held(&session->link->throttle.lock);
	return session->link->throttle.slow_calls < XRMA_LINK_SLOW_CALLS &&
	       session->slow_calls < XRMA_EP_SLOW_CALLS;
}

static bool xrma_throttle_take(struct xrma_session *session)
{
	if (!xrma_throttle_has_room(session))
		return false;
	session->link->throttle.slow_calls++;
	session->slow_calls++;
	return true;
}

/* Takes a place for a slow call on @ep, and returns false if there is none. */
bool xrma_throttle_try_enter(struct xrma_ep *ep)
{
	struct xrma_throttle *throttle = &xrma_ep_link(ep)->throttle;
	bool entered;

	spin_lock(&throttle->lock);
	entered = xrma_throttle_take(xrma_session(ep));
	spin_unlock(&throttle->lock);
	return entered;
}

/* Takes a place for a slow call of @op's. If it returns false, *@step says what became of @op. */
bool xrma_throttle_enter(struct xrma_op *op, enum xrma_step *step)
{
	struct xrma_session *session = xrma_session(xrma_link_op(op)->rail);
	struct xrma_throttle *throttle = &session->link->throttle;
	int err = xrma_link_error(session->link);
	bool entered;

	*step = xrma_op_end_stage(op, err);
	if (err)
		return false;
	spin_lock(&throttle->lock);
	entered = xrma_throttle_take(session);
	if (!entered)
		*step = xrma_op_park_for(op, XRMA_WAITS_THROTTLE, &throttle->waiting,
					 &throttle->lock);
	spin_unlock(&throttle->lock);
	return entered;
}

static struct xrma_op *xrma_throttle_next_waiter(struct xrma_throttle *throttle)
{
	struct xrma_op *op, *next = NULL;

	spin_lock(&throttle->lock);
	list_for_each_entry(op, &throttle->waiting, wait) {
		if (xrma_throttle_has_room(xrma_session(xrma_link_op(op)->rail))) {
			next = xrma_op_unpark(op);
			break;
		}
	}
	spin_unlock(&throttle->lock);
	return next;
}

/* A slow call on @ep has ended. The caller holds a reference to @ep, and no lock. */
void xrma_throttle_leave(struct xrma_ep *ep)
{
	struct xrma_throttle *throttle = &xrma_ep_link(ep)->throttle;
	struct xrma_batch batch = {};
	struct xrma_op *op;

	spin_lock(&throttle->lock);
	throttle->slow_calls--;
	xrma_session(ep)->slow_calls--;
	spin_unlock(&throttle->lock);

	/* An operation that is woken may turn out not to need the place. */
	while ((op = xrma_throttle_next_waiter(throttle)))
		xrma_op_run(op, &batch);
	xrma_batch_flush(&batch);
}
