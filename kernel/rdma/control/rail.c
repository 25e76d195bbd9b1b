// SPDX-License-Identifier: GPL-2.0
/*
 * Rails: an endpoint's links on further devices.
 *
 * A rail is an endpoint without a handle, on a private link whose addresses were
 * swapped over a link of its head. Long transfers are striped over the rails that work,
 * the head among them. One side asks for the rails, and asks again for any that is lost,
 * the head's own link included. The head ends when it is closed, or with its last rail.
 *
 * The head's worker makes all decisions. A rail's worker only wakes it.
 */

#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "core/address.h"
#include "core/message.h"
#include "core/send.h"
#include "rdma/control/permit.h"
#include "rdma/control/session.h"
#include "rdma/hw/route.h"

/* A lost rail is asked for after this long, which doubles with each request that fails. */
#define XRMA_RAIL_RETRY		(HZ / 2)
#define XRMA_RAIL_MAX_DOUBLINGS	3

/**
 * struct xrma_rail_slot - one place in the asking side's list of devices
 * @ep: its rail, with a reference, or NULL
 * @serial: what both sides call that rail
 * @joined: @ep has come up, and has been put in the head's set
 * @required: the connect waits for @ep, and fails with it
 * @nr_tries: the requests since a rail last came up here
 * @retry_at: when to ask next, in jiffies
 * @device: on the answering side, the device that the place's rail has had, if any
 */
struct xrma_rail_slot {
	struct xrma_ep *ep;
	u32 serial;
	bool joined;
	bool required;
	u8 nr_tries;
	unsigned long retry_at;
	char device[XRMA_DEVICE_NAME_MAX];
};

/**
 * struct xrma_rails - what a head knows of its rails, under its work lock
 * @head: the head
 * @timer: wakes the head's worker to ask again; cancelled before this is freed
 * @asks: this side asks for the rails
 * @head_lost: the loss of the head's own link has been dealt with
 * @device: the device of that link
 * @nr_requests: the rails that this side has asked for
 * @slots: the rails. The place of the head's device has none until the head's link is lost.
 */
struct xrma_rails {
	struct xrma_ep *head;
	struct delayed_work timer;
	bool asks;
	bool head_lost;
	char device[XRMA_DEVICE_NAME_MAX];
	u32 nr_requests;
	struct xrma_rail_slot slots[XRMA_MAX_RAILS];
};

/**
 * struct xrma_rail_request - a RAIL call of this side's
 * @call: carries it over the lead's link
 * @work: joins the peer's address, once the reply has brought that
 * @rail: the rail that is asked for, with a reference; NULL if the call reports a loss
 * @status: how the peer has answered
 * @wire: holds this side's address, and is then overwritten with the peer's
 */
struct xrma_rail_request {
	struct xrma_call call;
	struct work_struct work;
	struct xrma_ep *rail;
	int status;
	struct xrma_wire_rail wire __aligned(8);
};

static struct xrma_rail *xrma_rail(struct xrma_ep *ep)
{
	return &xrma_session(ep)->rail;
}

/* Returns the endpoint that the user knows @ep as. It lives as long as @ep. */
struct xrma_ep *xrma_rail_head(struct xrma_ep *ep)
{
	return xrma_rail(ep)->head ? xrma_rail(ep)->head : ep;
}

static struct xrma_ep *xrma_rails_lead(struct xrma_ep *head)
{
	lockdep_assert_held(&head->work_lock);
	return xrma_railset_lead(xrma_rail(head)->set, head);
}

static bool xrma_rails_replaceable(struct xrma_ep *head)
{
	return xrma_link_has(xrma_ep_link(head), XRMA_WIRE_FEATURE_PATHS);
}

/* The link of a connected endpoint has failed. A head that has rails leaves it to its worker. */
void xrma_rail_link_lost(struct xrma_ep *ep, int err)
{
	if (!READ_ONCE(xrma_rail(ep)->set))
		xrma_ep_fail(ep, err);
}

static void xrma_rails_wake(struct work_struct *work)
{
	xrma_ep_kick(container_of(work, struct xrma_rails, timer.work)->head);
}

/* The set keeps the head alive from here, until the head fails. */
static int xrma_rails_create(struct xrma_ep *head, bool asks)
{
	struct xrma_rails *rails = kzalloc(sizeof(*rails), GFP_KERNEL_ACCOUNT);
	struct xrma_railset *set;
	int err;

	if (!rails)
		return -ENOMEM;
	err = xrma_qp_device_name(&xrma_ep_link(head)->qp, rails->device);
	if (err)
		goto free;
	set = xrma_railset_create(NULL, head);
	err = PTR_ERR_OR_ZERO(set);
	if (err)
		goto free;
	rails->head = head;
	rails->asks = asks;
	INIT_DELAYED_WORK(&rails->timer, xrma_rails_wake);
	xrma_rail(head)->rails = rails;
	xrma_railset_install(head, set);
	return 0;

free:
	kfree(rails);
	return err;
}

/* Puts a rail on @device, which is not yet prepared, in the empty @slot. */
static int xrma_rail_create(struct xrma_ep *head, struct xrma_rail_slot *slot, const char *device)
{
	struct xrma_options options = head->options;
	struct xrma_ep *rail;

	lockdep_assert_held(&head->work_lock);
	/* It needs no secret, since its address goes only to a peer that the head has admitted. */
	memzero_explicit(options.secret, sizeof(options.secret));
	strscpy_pad(options.device, device, sizeof(options.device));
	options.flags |= XRMA_OPT_PRIVATE;
	rail = xrma_ep_create(head->transport, head->queue, &options, &head->tenant);
	if (IS_ERR(rail))
		return PTR_ERR(rail);
	rail->closed = true;
	xrma_rail(rail)->head = xrma_ep_get(head);
	slot->ep = rail;
	xrma_ep_start_timer(rail);
	return 0;
}

/* A sender that loses a rail takes another window, for the credits lost with it. */
static void xrma_rails_allow_window(struct xrma_ep *head)
{
	spin_lock(&head->lock);
	if (head->recv_windows < U32_MAX / XRMA_MAX_RECV_DEPTH)
		WRITE_ONCE(head->recv_windows, head->recv_windows + 1);
	spin_unlock(&head->lock);
}

static int xrma_rail_prepare(struct xrma_ep *rail, struct xrma_address *address)
{
	/* The worker of a rail that has timed out already would not come back for its link. */
	int err = READ_ONCE(rail->error);

	if (err)
		return err;
	if (!xrma_rdma_permitted())
		return -EPERM;
	return xrma_oob_prepare(rail, address);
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

	if (!request->rail) {
		kfree(request);
		return;
	}
	if (!status && len != sizeof(request->wire))
		status = -EPROTO;
	if (!status)
		memcpy(&request->wire, body, len);
	request->status = status;
	queue_work(xrma_wq, &request->work);
}

static void xrma_rail_join(struct work_struct *work)
{
	struct xrma_rail_request *request = container_of(work, struct xrma_rail_request, work);
	struct xrma_ep *rail = request->rail;
	int err = request->status;

	if (!err)
		xrma_rails_allow_window(xrma_rail_head(rail));
	mutex_lock(&rail->work_lock);
	if (!err)
		err = xrma_oob_join(rail, (void *)request->wire.address);
	mutex_unlock(&rail->work_lock);
	if (err)
		xrma_ep_fail(rail, err);
	kfree(request);
	xrma_ep_put(rail);
}

static void xrma_rail_call(struct xrma_ep *head, struct xrma_rail_request *request)
{
	struct xrma_ep *lead = xrma_rails_lead(head);

	request->call = (struct xrma_call) {
		.type = XRMA_WIRE_RAIL,
		.ep = xrma_session(lead)->peer_id,
		.fill = xrma_rail_fill,
		.done = xrma_rail_answered,
	};
	xrma_channel_call(&xrma_ep_link(lead)->channel, &request->call);
}

/* Asks for a rail on @device, for the empty slot at @place. */
static int xrma_rail_request(struct xrma_ep *head, const char *device, u8 place)
{
	struct xrma_rails *rails = xrma_rail(head)->rails;
	struct xrma_rail_slot *slot = &rails->slots[place];
	struct xrma_rail_request *request;
	struct xrma_ep *rail;
	int err;

	request = kzalloc(sizeof(*request), GFP_KERNEL_ACCOUNT);
	if (!request)
		return -ENOMEM;
	err = xrma_rail_create(head, slot, device);
	if (err)
		goto free;
	rail = slot->ep;
	mutex_lock_nested(&rail->work_lock, SINGLE_DEPTH_NESTING);
	rail->peer_addr.family = head->peer_addr.family;
	xrma_session(rail)->peer_authenticated = true;
	err = xrma_rail_prepare(rail, (void *)request->wire.address);
	mutex_unlock(&rail->work_lock);
	if (err) {
		xrma_ep_fail(rail, err);
		goto free;
	}

	slot->serial = ++rails->nr_requests;
	slot->nr_tries = min(slot->nr_tries + 1, XRMA_MAX_RAILS);
	request->wire.place = place;
	if (xrma_rails_replaceable(head)) {
		request->wire.flags = slot->required ? 0 : XRMA_WIRE_RAIL_AGAIN;
		request->wire.serial = cpu_to_le32(slot->serial);
	}
	request->rail = xrma_ep_get(rail);
	INIT_WORK(&request->work, xrma_rail_join);
	xrma_rail_call(head, request);
	return 0;

free:
	kfree(request);
	return err;
}

/* Asks for a rail on each device of the options but the head's own. A failure fails them all. */
static void xrma_rails_start(struct xrma_ep *head)
{
	int err = xrma_rails_create(head, true);
	struct xrma_rails *rails = xrma_rail(head)->rails;
	char name[XRMA_DEVICE_NAME_MAX];
	unsigned int i;

	for (i = 0; !err && xrma_options_device(&head->options, i, name); i++) {
		if (!strcmp(name, rails->device))
			continue;
		rails->slots[i].required = true;
		atomic_inc(&head->setup_pending);
		err = xrma_rail_request(head, name, i);
	}
	if (err)
		xrma_ep_fail(head, err);
	else
		xrma_ep_end_setup(head);
}

/* This side is to ask for rails, if it has several devices, once @ep is connected. */
void xrma_rails_plan(struct xrma_ep *ep)
{
	if (xrma_rail(ep)->head || !xrma_options_stripe(&ep->options))
		return;
	xrma_rail(ep)->to_request = true;
	atomic_set(&ep->setup_pending, 1);
}

/* Tells the peer of a loss, which it would otherwise learn only from a timeout. */
static void xrma_rails_report_loss(struct xrma_ep *head, u32 serial)
{
	struct xrma_rail_request *request = kzalloc(sizeof(*request), GFP_KERNEL_ACCOUNT);

	if (!request)
		return;
	request->wire.flags = XRMA_WIRE_RAIL_LOST;
	request->wire.serial = cpu_to_le32(serial);
	xrma_rail_call(head, request);
}

/* @rail was in use and has been lost. The head goes on if another works. */
static void xrma_rails_drop(struct xrma_ep *head, struct xrma_ep *rail, u32 serial)
{
	struct xrma_railset *set;
	int err = READ_ONCE(rail->error);

	if (!err)
		err = xrma_link_error(xrma_ep_link(rail));
	if (!xrma_rail_works(xrma_rails_lead(head))) {
		xrma_ep_fail(head, err);
		return;
	}
	/* Without memory, the old set serves: it skips a rail that does not work. */
	set = xrma_railset_create(xrma_rail(head)->set, NULL);
	if (!IS_ERR(set))
		xrma_railset_install(head, set);
	if (xrma_rails_replaceable(head) && !READ_ONCE(xrma_session(rail)->closing))
		xrma_rails_report_loss(head, serial);
	/* Credits may have gone with it. The peer allows for a window more of them. */
	xrma_send_add_credits(head, XRMA_MATCH_MESSAGES, xrma_session(head)->peer_window);
	xrma_send_add_credits(head, XRMA_MATCH_NOTIFICATIONS, xrma_session(head)->peer_window);
}

/* Ends a rail that the peer has given up. Nothing that is posted on its link could complete. */
static void xrma_rail_abandon(struct xrma_ep *rail)
{
	if (xrma_ep_connected(rail))
		xrma_link_fail(xrma_ep_link(rail), -ECONNRESET, "the peer has lost it");
	else
		xrma_ep_fail(rail, -ECONNRESET);
}

/* Empties @slot, whose rail has failed. */
static void xrma_slot_clear(struct xrma_ep *head, struct xrma_rail_slot *slot)
{
	unsigned int doublings = slot->nr_tries;

	if (slot->joined)
		xrma_rails_drop(head, slot->ep, slot->serial);
	else if (slot->required)
		xrma_ep_fail(head, READ_ONCE(slot->ep->error));
	/* The few requests that an older peer allows are spread over a longer time. */
	if (xrma_rails_replaceable(head))
		doublings = min_t(unsigned int, doublings, XRMA_RAIL_MAX_DOUBLINGS);
	slot->retry_at = jiffies + (XRMA_RAIL_RETRY << doublings);
	slot->joined = false;
	xrma_ep_put(slot->ep);
	slot->ep = NULL;
}

/* Puts the rail of @slot, which has come up, to use. */
static void xrma_slot_join(struct xrma_ep *head, struct xrma_rail_slot *slot)
{
	struct xrma_railset *set = xrma_railset_create(xrma_rail(head)->set, slot->ep);

	if (IS_ERR(set)) {
		xrma_ep_fail(slot->ep, PTR_ERR(set));
		return;
	}
	xrma_railset_install(head, set);
	slot->joined = true;
	slot->nr_tries = 0;
	if (slot->required)
		xrma_ep_end_setup(head);
	slot->required = false;
}

/* Takes in the rails that have come up, and lets go of those that have failed. */
static void xrma_rails_review(struct xrma_ep *head)
{
	struct xrma_rails *rails = xrma_rail(head)->rails;
	struct xrma_rail_slot *slot;

	for (slot = rails->slots; slot < rails->slots + XRMA_MAX_RAILS; slot++) {
		if (slot->ep && !slot->joined && xrma_ep_connected(slot->ep))
			xrma_slot_join(head, slot);
		/* A connect's rails join in the order of its list. */
		if (slot->required)
			break;
	}
	for (slot = rails->slots; slot < rails->slots + XRMA_MAX_RAILS; slot++)
		if (slot->ep && READ_ONCE(slot->ep->error))
			xrma_slot_clear(head, slot);
	if (!rails->head_lost && xrma_link_error(xrma_ep_link(head))) {
		rails->head_lost = true;
		xrma_rails_drop(head, head, 0);
	}
}

/* An older peer takes seven requests, on the head's link alone, and ends that link at the next. */
static bool xrma_rails_may_ask(struct xrma_ep *head)
{
	struct xrma_rails *rails = xrma_rail(head)->rails;

	if (!rails->asks || READ_ONCE(head->error))
		return false;
	return xrma_rails_replaceable(head) ||
	       (xrma_rail_works(head) && rails->nr_requests < XRMA_MAX_RAILS - 1);
}

/* Asks again for each rail that is missing and due, and comes back for the rest. */
static void xrma_rails_replace(struct xrma_ep *head)
{
	struct xrma_rails *rails = xrma_rail(head)->rails;
	char name[XRMA_DEVICE_NAME_MAX];
	unsigned int i;

	for (i = 0; xrma_rails_may_ask(head) && xrma_options_device(&head->options, i, name); i++) {
		struct xrma_rail_slot *slot = &rails->slots[i];

		if (slot->ep || (!rails->head_lost && !strcmp(name, rails->device)))
			continue;
		if ((!slot->retry_at || time_after_eq(jiffies, slot->retry_at)) &&
		    xrma_device_exists(name) && !xrma_rail_request(head, name, i))
			continue;
		queue_delayed_work(xrma_wq, &rails->timer, XRMA_RAIL_RETRY);
	}
}

/*
 * Chooses the devices that may answer @wire. A replacement goes where the lost rail was, and one
 * for a place that has had none replaces the head. Otherwise the route decides on RoCE, and
 * elsewhere the same place in this side's list does.
 */
static void xrma_rail_choose(struct xrma_ep *head, const struct xrma_wire_rail *wire,
			     char device[XRMA_DEVICE_LIST_MAX])
{
	struct xrma_rails *rails = xrma_rail(head)->rails;
	const char *before = rails->slots[wire->place].device;

	if (wire->flags & XRMA_WIRE_RAIL_AGAIN)
		strscpy(device, before[0] ? before : rails->device, XRMA_DEVICE_LIST_MAX);
	else if (xrma_ep_link(head)->qp.roce ||
		 !xrma_options_device(&head->options, wire->place, device))
		strscpy(device, head->options.device, XRMA_DEVICE_LIST_MAX);
}

/* Makes the rail that the peer asks for, in place of any before it. Returns it with a reference. */
static struct xrma_ep *xrma_rail_admit(struct xrma_ep *head, const struct xrma_wire_rail *wire)
{
	char device[XRMA_DEVICE_LIST_MAX];
	struct xrma_rail_slot *slot;
	int err = 0;

	if (READ_ONCE(head->error))
		return ERR_PTR(-ECONNRESET);
	if (!xrma_rail(head)->rails)
		err = xrma_rails_create(head, false);
	if (err)
		return ERR_PTR(err);
	if (xrma_rail(head)->rails->asks || wire->place >= XRMA_MAX_RAILS)
		return ERR_PTR(-EINVAL);

	slot = &xrma_rail(head)->rails->slots[wire->place];
	if (slot->ep) {
		xrma_rail_abandon(slot->ep);
		xrma_slot_clear(head, slot);
	}
	xrma_rail_choose(head, wire, device);
	if (wire->flags & XRMA_WIRE_RAIL_AGAIN && !xrma_device_exists(device))
		return ERR_PTR(-ENODEV);
	err = xrma_rail_create(head, slot, device);
	if (err)
		return ERR_PTR(err);
	slot->serial = le32_to_cpu(wire->serial);
	return xrma_ep_get(slot->ep);
}

/* Joins @rail to the peer's @address, and overwrites that with this side's. */
static int xrma_rail_connect(struct xrma_ep *rail, struct xrma_address *address)
{
	struct xrma_ep *head = xrma_rail_head(rail);
	bool other_host = memcmp(head->peer_host, xrma_host, sizeof(xrma_host));
	struct xrma_address theirs = *address;
	const void *gid = ((struct xrma_qp_address *)&theirs)->gid;
	int err;

	mutex_lock(&rail->work_lock);
	if (xrma_ep_link(head)->qp.roce) {
		rail->peer_addr = xrma_sockaddr_make(gid, 0);
		xrma_route_scope(rail->tenant.net, &rail->options, other_host, &rail->peer_addr);
	}
	/* The peer cannot receive yet, so it sends the only READY. */
	xrma_session(rail)->proof_accepted = true;
	xrma_session(rail)->announced = true;
	err = xrma_rail_prepare(rail, address);
	if (!err)
		err = xrma_oob_join(rail, &theirs);
	mutex_unlock(&rail->work_lock);
	return err;
}

/* The head's lock is not held while neighbours are looked for, since its credits would wait. */
static int xrma_rail_answer(struct xrma_ep *head, struct xrma_wire_rail *wire)
{
	char device[XRMA_DEVICE_NAME_MAX];
	struct xrma_ep *rail;
	int err;

	mutex_lock(&head->work_lock);
	rail = xrma_rail_admit(head, wire);
	mutex_unlock(&head->work_lock);
	if (IS_ERR(rail))
		return PTR_ERR(rail);
	err = xrma_rail_connect(rail, (void *)wire->address);
	if (!err)
		err = xrma_qp_device_name(&xrma_ep_link(rail)->qp, device);
	if (err) {
		xrma_ep_fail(rail, err);
		goto put;
	}

	xrma_rails_allow_window(head);
	mutex_lock(&head->work_lock);
	if (xrma_rail(head)->rails)
		strscpy(xrma_rail(head)->rails->slots[wire->place].device, device, sizeof(device));
	mutex_unlock(&head->work_lock);
put:
	xrma_ep_put(rail);
	return err;
}

/* The peer has lost the rail with this @serial, which may have been replaced since. */
static void xrma_rail_lost_by_peer(struct xrma_ep *head, u32 serial)
{
	struct xrma_rails *rails;
	unsigned int i;

	mutex_lock(&head->work_lock);
	rails = xrma_rail(head)->rails;
	if (rails && !serial)
		xrma_rail_abandon(head);
	for (i = 0; rails && i < XRMA_MAX_RAILS; i++)
		if (rails->slots[i].ep && rails->slots[i].serial == serial)
			xrma_rail_abandon(rails->slots[i].ep);
	mutex_unlock(&head->work_lock);
}

/* Serves the peer's RAIL call. */
void xrma_rail_serve(struct work_struct *work)
{
	struct xrma_request *request = container_of(work, struct xrma_request, work);
	struct xrma_ep *head = xrma_rail_head(request->ep);
	struct mem_cgroup *old = set_active_memcg(head->tenant.memcg);
	struct xrma_wire_rail *wire = (void *)request->body;
	int err = 0;

	if (!xrma_rails_replaceable(head))
		wire->flags = 0;
	if (wire->flags & XRMA_WIRE_RAIL_LOST)
		xrma_rail_lost_by_peer(head, le32_to_cpu(wire->serial));
	else
		err = xrma_rail_answer(head, wire);
	set_active_memcg(old);
	xrma_request_finish(request, err);
}

/* The head has failed, and its rails go with it. Each keeps it alive until it has said so. */
static void xrma_rails_destroy(struct xrma_ep *head)
{
	struct xrma_rails *rails = xrma_rail(head)->rails;
	unsigned int i;

	cancel_delayed_work_sync(&rails->timer);
	for (i = 0; i < XRMA_MAX_RAILS; i++) {
		if (!rails->slots[i].ep)
			continue;
		xrma_ep_fail(rails->slots[i].ep, -ECANCELED);
		xrma_ep_put(rails->slots[i].ep);
	}
	xrma_railset_install(head, NULL);
	xrma_rail(head)->rails = NULL;
	kfree(rails);
}

static void xrma_rails_maintain(struct xrma_ep *head)
{
	struct mem_cgroup *old = set_active_memcg(head->tenant.memcg);
	struct xrma_rail *rail = xrma_rail(head);

	if (rail->to_request) {
		rail->to_request = false;
		if (!rail->rails)
			xrma_rails_start(head);
		else
			xrma_ep_end_setup(head);
	} else {
		xrma_rails_review(head);
		xrma_rails_replace(head);
	}
	set_active_memcg(old);
	if (xrma_message_owes_credits(head) && xrma_rails_lead(head) != head)
		xrma_ep_kick(xrma_rails_lead(head));
}

/* Does what the state of a head or a rail means for the others. This runs in its worker. */
void xrma_rails_update(struct xrma_ep *ep)
{
	struct xrma_rail *rail = xrma_rail(ep);
	bool failed = READ_ONCE(ep->error);

	if (rail->head) {
		/* The head wakes its lead for credits, so only news may wake the head in turn. */
		if (failed || (!rail->reported && xrma_ep_connected(ep))) {
			rail->reported = true;
			xrma_ep_kick(rail->head);
		}
	} else if (failed) {
		if (rail->rails)
			xrma_rails_destroy(ep);
	} else if (rail->to_request ? xrma_ep_connected(ep) : !!rail->rails) {
		xrma_rails_maintain(ep);
	}
}

/* @ep is being freed. */
void xrma_rail_release(struct xrma_ep *ep)
{
	if (xrma_rail(ep)->head)
		xrma_ep_put(xrma_rail(ep)->head);
}
