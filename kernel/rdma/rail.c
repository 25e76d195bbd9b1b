// SPDX-License-Identifier: GPL-2.0
/*
 * Rails: an endpoint's links on further devices.
 *
 * A rail is an endpoint without a handle, on a private link whose addresses were
 * swapped over the link of its head. The head counts as rail 0. Long transfers
 * are striped over the rails that work, and all else takes the first of them.
 * The head ends when it is closed, or with its last rail.
 */

#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "../address.h"
#include "../message.h"
#include "link.h"

#define XRMA_STRIPE SZ_256K

struct xrma_rail_request {
	struct xrma_call call;
	struct work_struct work;
	struct xrma_ep *rail;
	int status;
	struct xrma_wire_rail wire __aligned(8);	/* ours, and then the peer's */
};

/* The endpoint that the user knows @ep as, with a reference; NULL if that has gone */
struct xrma_ep *xrma_rail_head(struct xrma_ep *ep)
{
	if (!ep->session.rail)
		return xrma_ep_get(ep);
	return xrma_ep_get_rcu(&ep->session.head);
}

static bool xrma_rail_works(const struct xrma_ep *rail)
{
	return !READ_ONCE(rail->error) && !READ_ONCE(rail->session.link->error);
}

/* A bit for each. If none works, the head is left to give its error. */
unsigned long xrma_rails_working(const struct xrma_ep *head)
{
	const struct xrma_rails *rails = xrma_rails_of(head);
	unsigned long live, i;

	if (!rails)
		return 1;
	live = smp_load_acquire(&rails->live);	/* see xrma_rail_report() */
	for_each_set_bit(i, &live, XRMA_MAX_RAILS)
		if (!xrma_rail_works(rails->eps[i]))
			__clear_bit(i, &live);
	return live ?: 1;
}

struct xrma_ep *xrma_rail_at(struct xrma_ep *head, unsigned int index)
{
	return index ? head->session.rails->eps[index] : head;
}

/* The rail for @op's bytes at @offset. Clips @length to what that rail is to carry. */
struct xrma_ep *__xrma_rail_pick(struct xrma_op *op, u64 offset, u64 *length)
{
	unsigned long rails;
	unsigned int n;

	/* An operation keeps to the rails that it began with, and fails with any of them. */
	if (!op->rails) {
		op->rails = xrma_rails_working(op->ep);
		if (xrma_op_is_atomic(op) || op->result < 2 * XRMA_STRIPE)
			op->rails &= -op->rails;
	}
	rails = op->rails;
	if (!is_power_of_2(rails))
		*length = min_t(u64, *length, XRMA_STRIPE - offset % XRMA_STRIPE);
	for (n = offset / XRMA_STRIPE % hweight_long(rails); n; n--)
		rails &= rails - 1;
	return xrma_rail_at(op->ep, __ffs(rails));
}

static void xrma_rails_drop(struct xrma_ep *head, unsigned int index, int err)
{
	struct xrma_rails *rails = head->session.rails;

	if (!test_and_clear_bit(index, &rails->live))
		return;
	if (!READ_ONCE(rails->live)) {
		xrma_ep_fail(head, err);
		return;
	}
	/* Credits may have gone with it. The peer allows for a window more of them. */
	xrma_message_credit(head, head->session.window);
	xrma_ep_kick(head);
}

/* The link of a connected endpoint has failed. */
void xrma_rail_lost(struct xrma_ep *ep, int err)
{
	if (xrma_rails_of(ep))
		xrma_rails_drop(ep, 0, err);
	else
		xrma_ep_fail(ep, err);
}

static void xrma_rails_settle(struct xrma_ep *head)
{
	if (atomic_dec_and_test(&head->session.unsettled))
		wake_up_var(&head->connected);
}

/* From a rail's worker. A rail that this side asked for, and did not get, fails its head. */
static void xrma_rail_report(struct xrma_ep *rail, struct xrma_ep *head)
{
	struct xrma_session *session = &rail->session;
	int error = READ_ONCE(rail->error);

	if (!session->reported && READ_ONCE(rail->connected)) {
		session->reported = true;
		smp_mb__before_atomic();	/* whoever sees the bit may use the rail */
		set_bit(session->rail, &head->session.rails->live);
		if (session->wanted)
			xrma_rails_settle(head);
	}
	if (error && session->reported)
		xrma_rails_drop(head, session->rail, error);
	else if (error && session->wanted)
		xrma_ep_fail(head, error);
}

/* The result is prepared towards @peer, has its work lock held, and is the head's to put. */
static struct xrma_ep *xrma_rail_create(struct xrma_ep *head, const char *device,
					const struct xrma_sockaddr *peer,
					struct xrma_address *address)
{
	struct xrma_rails *rails = head->session.rails;
	struct xrma_options options = head->options;
	struct xrma_ep *rail;
	int err;

	lockdep_assert_held(&head->work_lock);
	if (!rails) {
		rails = kzalloc(sizeof(*rails), GFP_KERNEL_ACCOUNT);
		if (!rails)
			return ERR_PTR(-ENOMEM);
		*rails = (struct xrma_rails) { .live = 1, .nr = 1, .eps = { head } };
		smp_store_release(&head->session.rails, rails);	/* see xrma_rails_of() */
	}
	if (rails->nr == XRMA_MAX_RAILS)
		return ERR_PTR(-EDQUOT);

	/* Its address reaches none but a peer that the head has admitted. */
	memzero_explicit(options.secret, sizeof(options.secret));
	strscpy_pad(options.device, device, sizeof(options.device));
	rail = xrma_ep_create(head->ctx, head->queue, &options, &head->realm);
	if (IS_ERR(rail))
		return rail;
	rail->deaf = true;
	rail->session.rail = rails->nr;
	RCU_INIT_POINTER(rail->session.head, head);
	rails->eps[rails->nr] = rail;
	WRITE_ONCE(rails->nr, rails->nr + 1);

	mutex_lock_nested(&rail->work_lock, SINGLE_DEPTH_NESTING);
	xrma_ep_start_timer(rail);
	err = xrma_oob_prepare(rail, peer, address);
	if (!err)
		return rail;
	xrma_ep_fail(rail, err);
	mutex_unlock(&rail->work_lock);
	return ERR_PTR(err);
}

static size_t xrma_rail_fill(struct xrma_call *call, void *body)
{
	struct xrma_rail_request *request = container_of(call, struct xrma_rail_request, call);

	memcpy(body, &request->wire, sizeof(request->wire));
	return sizeof(request->wire);
}

static void xrma_rail_answered(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_rail_request *request = container_of(call, struct xrma_rail_request, call);

	request->status = status ?: len == sizeof(request->wire) ? 0 : -EPROTO;
	if (!request->status)
		memcpy(&request->wire, body, len);
	queue_work(xrma_wq, &request->work);
}

static void xrma_rail_join(struct work_struct *work)
{
	struct xrma_rail_request *request = container_of(work, struct xrma_rail_request, work);
	struct xrma_ep *rail = request->rail;
	int err;

	mutex_lock(&rail->work_lock);
	err = request->status ?: xrma_oob_join(rail, (void *)request->wire.address);
	mutex_unlock(&rail->work_lock);
	if (err)
		xrma_ep_fail(rail, err);
	kfree(request);
	xrma_ep_put(rail);
}

static int xrma_rail_ask(struct xrma_ep *head, const char *device, u8 place)
{
	struct xrma_rail_request *request = kzalloc(sizeof(*request), GFP_KERNEL_ACCOUNT);
	struct xrma_sockaddr any = { .family = head->peer_addr.family };
	struct xrma_ep *rail;

	if (!request)
		return -ENOMEM;
	request->wire.place = place;
	rail = xrma_rail_create(head, device, &any, (void *)request->wire.address);
	if (IS_ERR(rail)) {
		kfree(request);
		return PTR_ERR(rail);
	}
	rail->session.wanted = true;
	rail->session.trusted = true;
	atomic_inc(&head->session.unsettled);
	mutex_unlock(&rail->work_lock);

	request->rail = xrma_ep_get(rail);
	INIT_WORK(&request->work, xrma_rail_join);
	request->call = (struct xrma_call) {
		.type = XRMA_WIRE_RAIL,
		.ep = head->session.peer_id,
		.fill = xrma_rail_fill,
		.done = xrma_rail_answered,
	};
	xrma_channel_call(head->session.link, &request->call);
	return 0;
}

/* Asks for a rail on each device of the options but the head's own. */
static void xrma_rails_start(struct xrma_ep *head)
{
	struct mem_cgroup *old = set_active_memcg(head->realm.memcg);
	char name[XRMA_DEVICE_NAME_MAX], own[XRMA_DEVICE_NAME_MAX];
	int err = xrma_link_device_name(head->session.link, own);
	unsigned int i;

	for (i = 0; !err && xrma_options_device(&head->options, i, name); i++)
		if (strcmp(name, own))
			err = xrma_rail_ask(head, name, i);
	set_active_memcg(old);
	if (err)
		xrma_ep_fail(head, err);
	else
		xrma_rails_settle(head);
}

/* This side is to ask for rails, if it has several devices, once @ep is connected. */
void xrma_rails_plan(struct xrma_ep *ep)
{
	if (ep->session.rail || !xrma_options_stripe(&ep->options))
		return;
	ep->session.wanted = true;
	atomic_set(&ep->session.unsettled, 1);
}

/* On RoCE the route decides the device. Elsewhere, the same place in this side's list. */
static int xrma_rail_answer(struct xrma_ep *head, struct xrma_wire_rail *wire)
{
	struct xrma_address *address = (void *)wire->address;
	struct xrma_address theirs = *address;
	char device[XRMA_DEVICE_LIST_MAX];
	struct xrma_sockaddr peer = {};
	struct xrma_ep *rail;
	int err;

	if (head->session.link->roce)
		peer = xrma_sockaddr_make((void *)((struct xrma_qp_address *)&theirs)->gid, 0);
	if (peer.family || !xrma_options_device(&head->options, wire->place, device))
		memcpy(device, head->options.device, sizeof(device));
	rail = xrma_rail_create(head, device, &peer, address);
	if (IS_ERR(rail))
		return PTR_ERR(rail);
	/* The peer cannot receive yet, so it speaks first, and that is enough. */
	rail->session.believed = true;
	rail->session.asked = true;
	err = xrma_oob_join(rail, &theirs);
	if (err)
		xrma_ep_fail(rail, err);
	mutex_unlock(&rail->work_lock);
	return err;
}

/* Serves a RAIL. */
void xrma_rail_accept(struct work_struct *work)
{
	struct xrma_serve *serve = container_of(work, struct xrma_serve, work);
	struct xrma_link *link = serve->link;
	struct xrma_ep *head = serve->ep;
	struct mem_cgroup *old = set_active_memcg(head->realm.memcg);
	int err;

	mutex_lock(&head->work_lock);
	err = READ_ONCE(head->error) ? -ECONNRESET : head->session.rail ? -EINVAL :
	      xrma_rail_answer(head, (void *)serve->body);
	mutex_unlock(&head->work_lock);
	set_active_memcg(old);

	spin_lock(&link->lock);
	xrma_channel_answer(link, serve->tag, err, err ? NULL : serve);
	if (err)
		xrma_serve_free(serve);
	spin_unlock(&link->lock);
	xrma_ep_put(head);
	xrma_link_put(link);
}

/* From the worker of any endpoint on a link */
void xrma_rails_update(struct xrma_ep *ep)
{
	struct xrma_session *session = &ep->session;
	struct xrma_rails *rails = session->rails;
	struct xrma_ep *other;
	unsigned int i;

	if (session->rail) {
		other = xrma_rail_head(ep);
		if (other) {
			xrma_rail_report(ep, other);
			xrma_ep_put(other);
		}
	} else if (READ_ONCE(ep->error)) {
		for (i = 1; rails && i < rails->nr; i++)
			xrma_ep_fail(rails->eps[i], -ECANCELED);
	} else if (session->wanted && READ_ONCE(ep->connected)) {
		session->wanted = false;
		xrma_rails_start(ep);
	} else if (xrma_message_owes_credits(ep)) {
		other = xrma_rail_lead(ep);
		if (other != ep)
			xrma_ep_kick(other);
	}
}

/* The head is being freed. Its rails have been failed, and may still be saying so. */
void xrma_rails_free(struct xrma_ep *head)
{
	struct xrma_rails *rails = head->session.rails;
	unsigned int i;

	for (i = 1; rails && i < rails->nr; i++) {
		RCU_INIT_POINTER(rails->eps[i]->session.head, NULL);
		xrma_ep_put(rails->eps[i]);
	}
	kfree(rails);
}
