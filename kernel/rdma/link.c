// SPDX-License-Identifier: GPL-2.0
/* Links: sharing them, watching over them, and tearing them down. */
#include <linux/random.h>
#include <linux/siphash.h>
#include <rdma/ib_cache.h>

#include "../address.h"
#include "../netlink/netlink.h"
#include "link.h"

#define XRMA_TICK		(HZ / 4)
#define XRMA_PROBE_AFTER	(5 * HZ)
/* What a peer gets, after connecting a link, to put an endpoint on it */
#define XRMA_UNUSED_GRACE	(5 * HZ)

static LIST_HEAD(xrma_links);
static DEFINE_SPINLOCK(xrma_links_lock);
/* Makes those who connect at once wait for one link, rather than make one each */
static DEFINE_MUTEX(xrma_share_lock);
static u64 xrma_last_link;

void xrma_link_put(struct xrma_link *link)
{
	struct xrma_realm realm = link->realm;

	if (!refcount_dec_and_test(&link->refs))
		return;
	if (link->device)
		xrma_device_put(link->device);
	xa_destroy(&link->eps);
	xa_destroy(&link->leases);
	kfree_sensitive(link);
	xrma_realm_put(&realm);
}

/* From any context. The first error is what the link's endpoints end with. */
void xrma_link_fail(struct xrma_link *link, int err)
{
	if (!cmpxchg(&link->error, 0, err))
		queue_work(xrma_stop_wq, &link->stop_work);
}

/* Those on @device, or all */
void xrma_link_fail_all(const struct xrma_device *device)
{
	struct xrma_link *link;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list)
		if (!device || READ_ONCE(link->device) == device)
			xrma_link_fail(link, -ENODEV);
	spin_unlock(&xrma_links_lock);
}

/* In the order of their ids, until @fn, which may not sleep, fails */
int xrma_link_for_each(int (*fn)(const struct xrma_link *link, void *arg), void *arg)
{
	struct xrma_link *link;
	int err = 0;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list) {
		err = fn(link, arg);
		if (err)
			break;
	}
	spin_unlock(&xrma_links_lock);
	return err;
}

/* What an munmap may be waiting for: the peer loses its access. This waits for nobody. */
static void xrma_link_stop(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, stop_work);
	bool lost;

	spin_lock(&xrma_links_lock);
	list_del(&link->list);
	spin_unlock(&xrma_links_lock);

	if (smp_load_acquire(&link->up))	/* see xrma_link_up() */
		xrma_qp_stop(link);
	spin_lock(&link->lock);
	link->stopped = true;
	lost = link->up && link->nr_eps;
	spin_unlock(&link->lock);
	wake_up_all(&link->wait);
	if (READ_ONCE(link->silent)) {
		xrma_device_count(link->device, recall_timeouts);
		xrma_report_link(link, XRMA_CMD_RECALL_TIMEOUT);
	}
	if (lost) {
		xrma_device_count(link->device, links_lost);
		xrma_report_link(link, XRMA_CMD_LINK_LOST);
	}
	queue_work(xrma_wq, &link->teardown_work);
}

static void xrma_link_teardown(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, teardown_work);

	cancel_work_sync(&link->recv_work);
	cancel_work_sync(&link->send_work);
	cancel_delayed_work_sync(&link->tick);
	cancel_delayed_work_sync(&link->recall_timer);

	/* Whoever takes this lock from now on sees the error, and makes nothing. */
	down_write(&link->verbs_lock);
	up_write(&link->verbs_lock);
	wait_event(link->wait, !READ_ONCE(link->approving));
	/* A plain peer may hang up right behind its last message. */
	while (link->plain && link->up && xrma_receive_some(link))
		;
	if (link->cm_id) {
		if (link->up)
			rdma_disconnect(link->cm_id);
		rdma_destroy_id(link->cm_id);
	}
	xrma_qp_destroy(link);
	cancel_work_sync(&link->recv_work);
	cancel_work_sync(&link->send_work);

	xrma_session_tell_all(link);
	xrma_serve_expire(link, NULL);
	xrma_sendq_abort(link);
	xrma_channel_abort(link);
	xrma_lease_abort(link);
	xrma_import_abort(link);
	xrma_plain_abort(link);
	xrma_qp_free(link);

	if (link->gid)
		rdma_put_gid_attr(link->gid);
	if (link->device && atomic_dec_and_test(&link->device->links))
		wake_up_var(&link->device->links);
	xrma_user_uncharge(link->realm.user, links, 1);
	xrma_link_put(link);
}

static void xrma_link_pong(struct xrma_call *call, int status, const void *body, size_t len)
{
	WRITE_ONCE(container_of(call, struct xrma_link, ping)->pinging, false);
}

/*
 * One-sided traffic is not heard. An empty write asks the peer's device alone,
 * and fails when its retries run out; TCP would retry for far too long.
 */
static int xrma_link_probe(struct xrma_link *link)
{
	if (link->iwarp) {
		if (!READ_ONCE(link->pinging)) {
			link->pinging = true;
			link->pinged = jiffies;
			xrma_channel_queue(link, &link->ping);
			xrma_link_kick(link);
		}
		/* This host may have stalled, and so have asked late. */
		if (time_before(jiffies, link->pinged + xrma_link_patience()))
			return 0;
		return time_after(jiffies, READ_ONCE(link->heard) + XRMA_PROBE_AFTER +
					   xrma_link_patience()) ? -ETIMEDOUT : 0;
	}

	/* Whatever is on the queue serves as well. */
	if (link->sendq.head == link->sendq.tail) {
		xrma_sendq_wr(link, IB_WR_RDMA_WRITE, 0);
		xrma_sendq_piece(link);
		xrma_sendq_post(link);
		WRITE_ONCE(link->heard, jiffies);
	}
	__xrma_sendq_arm(link);
	return 0;
}

/* Returns why the link should end, if it should. */
static int xrma_link_check(struct xrma_link *link)
{
	unsigned long idle = xrma_setting_jiffies(link_idle_ms);

	lockdep_assert_held(&link->lock);
	if (!link->up)
		idle = msecs_to_jiffies(link->options.connect_timeout_ms);
	else if (link->used && link->options.flags & XRMA_OPT_PRIVATE)
		idle = min_t(unsigned long, idle, XRMA_TICK);	/* for a last reply to leave */
	else if (!link->used && !link->active)
		idle = max_t(unsigned long, idle, XRMA_UNUSED_GRACE);
	if (!link->nr_eps && time_after_eq(jiffies, link->idle_since + idle))
		return -ECONNRESET;

	if (!link->up || link->plain)
		return 0;
	if (xrma_channel_overdue(link))
		return -ETIMEDOUT;
	if (!link->nr_eps)
		WRITE_ONCE(link->heard, jiffies);
	return time_after(jiffies, READ_ONCE(link->heard) + XRMA_PROBE_AFTER) ?
	       xrma_link_probe(link) : 0;
}

static void xrma_link_tick(struct work_struct *work)
{
	struct xrma_link *link = container_of(to_delayed_work(work), struct xrma_link, tick);
	int err = 0;

	spin_lock(&link->lock);
	if (!link->stopped) {
		err = xrma_link_check(link);
		queue_delayed_work(xrma_wq, &link->tick,
				   list_empty(&link->channel.serving) ? 4 * XRMA_TICK : XRMA_TICK);
	}
	spin_unlock(&link->lock);
	if (err)
		xrma_link_fail(link, err);
	else
		xrma_serve_expire(link, NULL);
}

/* After the idle time has been changed */
void xrma_link_tick_all(void)
{
	struct xrma_link *link;

	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list)
		mod_delayed_work(xrma_wq, &link->tick, 0);
	spin_unlock(&xrma_links_lock);
}

static void xrma_link_init(struct xrma_link *link)
{
	struct list_head *lists[] = {
		&link->sendq.waiting, &link->channel.calls, &link->channel.replies,
		&link->channel.waiting, &link->channel.serving, &link->held, &link->to_recall,
		&link->recalled, &link->to_release, &link->pins, &link->import_list,
		&link->to_return, &link->resolves,
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(lists); i++)
		INIT_LIST_HEAD(lists[i]);
	init_rwsem(&link->verbs_lock);
	spin_lock_init(&link->lock);
	xa_init_flags(&link->eps, XA_FLAGS_ALLOC1);
	xa_init_flags(&link->leases, XA_FLAGS_ALLOC1);
	init_waitqueue_head(&link->wait);
	INIT_WORK(&link->send_work, xrma_sendq_work);
	INIT_WORK(&link->recv_work, xrma_receive_work);
	INIT_WORK(&link->release_work, xrma_lease_release_work);
	INIT_WORK(&link->stop_work, xrma_link_stop);
	INIT_WORK(&link->teardown_work, xrma_link_teardown);
	INIT_DELAYED_WORK(&link->tick, xrma_link_tick);
	INIT_DELAYED_WORK(&link->recall_timer, xrma_lease_timer);
	link->ping.type = XRMA_WIRE_PING;
	link->ping.done = xrma_link_pong;
}

/*
 * @target is where this side will connect to, if it will. The result has one
 * reference for the caller, and one that the teardown drops.
 */
struct xrma_link *xrma_link_create(const struct xrma_realm *realm,
				   const struct xrma_options *options,
				   const struct xrma_sockaddr *target)
{
	struct xrma_link *link;

	if (xrma_user_charge(realm->user, links, 1))
		return ERR_PTR(-EDQUOT);
	link = kzalloc(sizeof(*link), GFP_KERNEL_ACCOUNT);
	if (!link) {
		xrma_user_uncharge(realm->user, links, 1);
		return ERR_PTR(-ENOMEM);
	}
	xrma_link_init(link);
	refcount_set(&link->refs, 2);
	xrma_realm_copy(&link->realm, realm);
	link->options = *options;
	link->active = target;
	if (target)
		link->peer = *target;
	link->plain = options->flags & XRMA_OPT_PLAIN;
	link->idle_since = jiffies;
	link->heard = jiffies;
	link->judged = jiffies;
	get_random_bytes(link->nonce, sizeof(link->nonce));

	spin_lock(&xrma_links_lock);
	link->id = ++xrma_last_link;
	list_add_tail(&link->list, &xrma_links);
	queue_delayed_work(xrma_wq, &link->tick, XRMA_TICK);
	spin_unlock(&xrma_links_lock);
	return link;
}

/* Gives the link its device. The caller holds xrma_devices_lock and the verbs lock. */
int xrma_link_bind(struct xrma_link *link, struct ib_device *ib, u32 port)
{
	struct xrma_device *device = xrma_device_of(ib);

	if (!device || !xrma_route_allows(&link->options, ib, port) ||
	    !rdma_dev_access_netns(ib, link->realm.net))
		return -ENODEV;
	xrma_device_get(device);
	atomic_inc(&device->links);
	WRITE_ONCE(link->device, device);
	link->port = port;
	link->iwarp = rdma_protocol_iwarp(ib, port);
	link->roce = rdma_protocol_roce(ib, port);
	link->atomics = ib->attrs.atomic_cap != IB_ATOMIC_NONE;
	return 0;
}

/* Of a link that has been up. Returns its error if it has let go of the device. */
int xrma_link_device_name(struct xrma_link *link, char name[XRMA_DEVICE_NAME_MAX])
{
	int err;

	down_read(&link->verbs_lock);
	err = READ_ONCE(link->error);
	if (!err)
		strscpy(name, link->device->ib->name, XRMA_DEVICE_NAME_MAX);
	up_read(&link->verbs_lock);
	return err;
}

/* The queue pair can send. */
void xrma_link_up(struct xrma_link *link)
{
	spin_lock(&link->lock);
	/* Whoever sees this may use the peer's hello and the queue pair. */
	smp_store_release(&link->up, true);
	link->idle_since = jiffies;
	xrma_link_kick(link);
	spin_unlock(&link->lock);
	xrma_session_tell_all(link);
}

/* The options that belong to the queue pair, and so to all who share it */
struct xrma_fabric {
	u32 send_depth;
	u32 inline_size;
	u16 pkey;
	u8 port;
	u8 traffic_class;
	u8 service_level;
	u8 ack_timeout;
	u8 flags;
	u8 padding;
	char device[XRMA_DEVICE_LIST_MAX];
};

static void xrma_fabric_of(struct xrma_fabric *fabric, const struct xrma_options *o)
{
	*fabric = (struct xrma_fabric) {
		o->send_depth, o->inline_size, o->pkey, o->port, o->traffic_class,
		o->service_level, o->ack_timeout, o->flags & XRMA_OPT_PLAIN,
	};
	memcpy(fabric->device, o->device, sizeof(fabric->device));
}

bool xrma_link_suits(const struct xrma_link *link, const struct xrma_realm *realm,
		     const struct xrma_options *options)
{
	struct xrma_fabric ours, theirs;

	if (!xrma_realm_equal(&link->realm, realm))
		return false;
	xrma_fabric_of(&ours, &link->options);
	xrma_fabric_of(&theirs, options);
	return !memcmp(&ours, &theirs, sizeof(ours));
}

void xrma_link_hello(const struct xrma_link *link, struct xrma_wire_hello *hello)
{
	static siphash_key_t key;
	struct xrma_fabric fabric __aligned(SIPHASH_ALIGNMENT);
	u64 realm;

	get_random_once(&key, sizeof(key));
	xrma_fabric_of(&fabric, &link->options);
	realm = siphash_4u64(__kuid_val(link->realm.user->uid), link->realm.net->net_cookie,
			     link->realm.job, siphash(&fabric, sizeof(fabric), &key), &key);
	*hello = (struct xrma_wire_hello) {
		.magic = cpu_to_le32(XRMA_WIRE_MAGIC),
		.version = XRMA_WIRE_VERSION,
		.min_version = XRMA_WIRE_VERSION,
		.credits = cpu_to_le16(XRMA_RX_BUFFERS),
		/* Zero: never to be shared */
		.realm = link->options.flags & XRMA_OPT_PRIVATE ? 0 : cpu_to_le64(realm | 1),
	};
	memcpy(hello->nonce, link->nonce, sizeof(hello->nonce));
}

int xrma_link_greet(struct xrma_link *link, const void *data, size_t len)
{
	struct xrma_wire_hello *hello = &link->hello;

	if (link->plain)
		return 0;
	if (!data || len < sizeof(*hello))
		return -EPROTO;
	memcpy(hello, data, sizeof(*hello));
	if (hello->magic != cpu_to_le32(XRMA_WIRE_MAGIC) ||
	    le16_to_cpu(hello->credits) < XRMA_WIRE_MIN_CREDITS ||
	    !memcmp(hello->nonce, link->nonce, sizeof(link->nonce)))
		return -EPROTO;
	if (hello->version < XRMA_WIRE_VERSION || hello->min_version > XRMA_WIRE_VERSION)
		return -EPROTONOSUPPORT;
	link->channel.credits = le16_to_cpu(hello->credits);
	return 0;
}

/* Whether the peer's listener might be served by @link */
static bool xrma_link_shareable(const struct xrma_link *link, const struct xrma_ep *ep)
{
	int i;

	if (!link->active || link->options.flags & XRMA_OPT_PRIVATE || READ_ONCE(link->error) ||
	    !xrma_sockaddr_same_host(&link->peer, &ep->peer_addr) ||
	    !xrma_link_suits(link, &ep->realm, &ep->options))
		return false;
	if (!smp_load_acquire(&link->up))	/* see xrma_link_up() */
		return true;
	for (i = 0; i < ep->session.tries; i++)
		if (ep->session.refused[i] == le64_to_cpu(link->hello.realm))
			return false;
	return link->hello.realm;
}

static bool xrma_link_better(const struct xrma_link *link, const struct xrma_link *best)
{
	if (!best || READ_ONCE(link->up) != READ_ONCE(best->up))
		return !best || READ_ONCE(link->up);
	return READ_ONCE(link->nr_eps) < READ_ONCE(best->nr_eps);
}

static struct xrma_link *xrma_link_start(const struct xrma_ep *ep)
{
	struct xrma_link *link = xrma_link_create(&ep->realm, &ep->options, &ep->peer_addr);
	int err;

	if (IS_ERR(link))
		return link;
	err = xrma_cm_connect(link);
	if (!err)
		return link;
	xrma_link_fail(link, err);
	xrma_link_put(link);
	return ERR_PTR(err);
}

/*
 * A link for @ep to connect on, which may not be up yet. No connect waits for a
 * handshake where a link exists: if all are in use and there may be more, the
 * next is made in the background, for whoever comes after. One that is *@unstarted
 * is for the caller to connect, once @ep is on it to hear the peer's first word.
 */
struct xrma_link *xrma_link_for(struct xrma_ep *ep, bool *unstarted)
{
	s64 most = xrma_setting(links_per_peer) ?: num_online_cpus();
	struct xrma_link *link, *best = NULL;
	bool all_busy = true;
	unsigned int nr = 0;

	/* The last try asks the listener itself, whose answer is final. */
	*unstarted = ep->options.flags & XRMA_OPT_PRIVATE ||
		     ep->session.tries == XRMA_SESSION_TRIES - 1;
	if (*unstarted) {
		ep->session.fresh = true;
		return xrma_link_create(&ep->realm, &ep->options, &ep->peer_addr);
	}

	mutex_lock(&xrma_share_lock);
	spin_lock(&xrma_links_lock);
	list_for_each_entry(link, &xrma_links, list) {
		if (!xrma_link_shareable(link, ep))
			continue;
		nr++;
		all_busy &= READ_ONCE(link->up) && READ_ONCE(link->nr_eps);
		if (xrma_link_better(link, best))
			best = link;
	}
	if (best)
		xrma_link_get(best);
	spin_unlock(&xrma_links_lock);

	ep->session.fresh = !best ||
			    (!READ_ONCE(best->up) && best->peer.port == ep->peer_addr.port);
	if (!best) {
		best = xrma_link_start(ep);
	} else if (all_busy && nr < most) {
		link = xrma_link_start(ep);
		if (!IS_ERR(link))
			xrma_link_put(link);
	}
	mutex_unlock(&xrma_share_lock);
	return best;
}
