// SPDX-License-Identifier: GPL-2.0
/*
 * Leases, on the owner's side: an MR on one link for part of one region.
 *
 * A lease is a range of the owner's space until the peer has returned it, or has
 * lost its link, so that every invalidation which overlaps it finds it and
 * waits. Its MR and its pins go afterwards, in a worker.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "../trace.h"
#include "link.h"

/* Slow answers in a row after which a peer is dropped */
#define XRMA_MAX_STALLS		3
/* What the peer emulates before it asks again */
#define XRMA_REFUSED_BYTES	SZ_256K

enum xrma_lease_state {
	XRMA_LEASE_UNBORN,	/* not yet in the link's hands */
	XRMA_LEASE_NEW,		/* the peer has not been told of it */
	XRMA_LEASE_HELD,
	XRMA_LEASE_RECALLED,
	XRMA_LEASE_GONE,
};

struct xrma_lease {
	struct xrma_range range;
	struct xrma_reg_holder holder;
	struct xrma_link *link;
	struct xrma_reg *reg;
	struct ib_mr *mr;
	struct list_head list;		/* which, depends on the state */
	enum xrma_lease_state state;	/* under the link's lock */
	unsigned long recalled;
	struct xrma_wire_lease wire;
};

#define xrma_lease_trace(event, lease)							\
	trace_xrma_lease_##event((lease)->link->id, le32_to_cpu((lease)->wire.id),	\
				 (lease)->range.node.start, (lease)->range.node.last)

/* The peer gets most of the time. The rest is for taking its link away. */
static unsigned long xrma_lease_patience(void)
{
	return xrma_setting_jiffies(recall_timeout_ms) * 7 / 8;
}

static void xrma_lease_end(struct xrma_lease *lease)
{
	struct xrma_link *link = lease->link;

	lockdep_assert_held(&link->lock);
	xrma_lease_trace(end, lease);
	WRITE_ONCE(lease->state, XRMA_LEASE_GONE);
	list_move_tail(&lease->list, &link->to_release);
	if (!link->stopped)
		queue_work(xrma_wq, &link->release_work);
	wake_up_all(&link->wait);
}

static void __xrma_lease_recall(struct xrma_lease *lease)
{
	struct xrma_link *link = lease->link;

	if (lease->state == XRMA_LEASE_NEW)
		xrma_lease_end(lease);
	if (lease->state != XRMA_LEASE_HELD)
		return;

	if (list_empty(&link->to_recall) && list_empty(&link->recalled) && !link->stopped)
		mod_delayed_work(xrma_stop_wq, &link->recall_timer, xrma_lease_patience());
	lease->state = XRMA_LEASE_RECALLED;
	lease->recalled = jiffies;
	list_move_tail(&lease->list, &link->to_recall);
	xrma_link_kick(link);
	xrma_device_count(link->device, recalls);
	xrma_lease_trace(recall, lease);
}

static void xrma_lease_recall(struct xrma_lease *lease)
{
	spin_lock(&lease->link->lock);
	__xrma_lease_recall(lease);
	spin_unlock(&lease->link->lock);
}

static void xrma_lease_evicted(struct xrma_reg_holder *holder)
{
	xrma_lease_recall(container_of(holder, struct xrma_lease, holder));
}

static void xrma_lease_invalidate(struct xrma_range *range, unsigned long start, unsigned long end)
{
	xrma_lease_recall(container_of(range, struct xrma_lease, range));
}

/*
 * The link's timer sees to it that the lease goes in time. Should the teardown be
 * slow, it is enough that the peer is fenced off. Even that wait has an end, as the
 * device may need what this caller holds; the pages stay pinned meanwhile.
 */
static void xrma_lease_wait(struct xrma_range *range)
{
	struct xrma_lease *lease = container_of(range, struct xrma_lease, range);
	unsigned long timeout = xrma_setting_jiffies(recall_timeout_ms);
	long left = READ_ONCE(lease->recalled) + timeout - jiffies;
	struct xrma_link *link = lease->link;

	if (wait_event_timeout(link->wait, READ_ONCE(lease->state) != XRMA_LEASE_RECALLED,
			       max(left, 0L)))
		return;
	xrma_link_fail(link, -ETIMEDOUT);
	left = READ_ONCE(lease->recalled) + 2 * timeout - jiffies;
	wait_event_timeout(link->wait, READ_ONCE(link->fenced), max(left, 0L));
}

static void xrma_lease_free(struct xrma_range *range)
{
	struct xrma_lease *lease = container_of(range, struct xrma_lease, range);
	struct xrma_region *region = range->region;

	xrma_link_put(lease->link);
	kfree(lease);
	xrma_region_put(region);
}

static const struct xrma_range_ops xrma_lease_ops = {
	.invalidate = xrma_lease_invalidate,
	.wait = xrma_lease_wait,
	.release = xrma_lease_free,
};

void xrma_lease_timer(struct work_struct *work)
{
	struct xrma_link *link =
		container_of(to_delayed_work(work), struct xrma_link, recall_timer);
	struct xrma_lease *oldest;
	long left;

	spin_lock(&link->lock);
	oldest = list_first_entry_or_null(&link->recalled, struct xrma_lease, list) ?:
		 list_first_entry_or_null(&link->to_recall, struct xrma_lease, list);
	if (oldest && !link->stopped) {
		left = oldest->recalled + xrma_lease_patience() - jiffies;
		if (left > 0) {
			queue_delayed_work(xrma_stop_wq, &link->recall_timer, left);
		} else {
			WRITE_ONCE(link->silent, true);
			xrma_link_fail(link, -ETIMEDOUT);
		}
	}
	spin_unlock(&link->lock);
}

size_t xrma_lease_fill_recall(struct xrma_link *link, struct xrma_wire_recall *recalls)
{
	struct xrma_lease *lease;
	size_t nr = 0;

	while (nr < XRMA_WIRE_RECALLS &&
	       (lease = list_first_entry_or_null(&link->to_recall, struct xrma_lease, list))) {
		recalls[nr++] = (struct xrma_wire_recall) {
			.region = cpu_to_le64(lease->range.region->name.id),
			.offset = lease->wire.offset,
			.generation = lease->wire.generation,
			.id = lease->wire.id,
		};
		list_move_tail(&lease->list, &link->recalled);
	}
	return nr * sizeof(*recalls);
}

/*
 * Generations are random, so a peer that names one has received its grant, and
 * the work request that registers the MR has been carried out.
 */
void xrma_lease_returned(struct xrma_link *link, const struct xrma_wire_recall *wire)
{
	struct xrma_lease *lease;

	lockdep_assert_held(&link->lock);
	xa_lock(&link->leases);
	lease = xa_load(&link->leases, le32_to_cpu(wire->id));
	if (lease && (lease->wire.generation != wire->generation ||
		      (lease->state != XRMA_LEASE_HELD && lease->state != XRMA_LEASE_RECALLED)))
		lease = NULL;
	xa_unlock(&link->leases);
	if (!lease)
		return;

	/* One slow answer returns many leases, and counts once. */
	if (lease->state == XRMA_LEASE_RECALLED && !time_before(lease->recalled, link->judged)) {
		bool slow = time_after(jiffies, lease->recalled + xrma_lease_patience() / 2);

		link->judged = jiffies;
		link->stalls = slow ? link->stalls + 1 : 0;
		if (link->stalls == XRMA_MAX_STALLS)
			xrma_link_fail(link, -ETIMEDOUT);
	}
	xrma_lease_end(lease);
}

/* Undoes the charge and the registration, as far as they got. */
static void xrma_lease_unregister(struct xrma_lease *lease)
{
	struct xrma_link *link = lease->link;

	if (lease->wire.id)
		xa_erase(&link->leases, le32_to_cpu(lease->wire.id));
	if (lease->mr)
		ib_dereg_mr(lease->mr);
	xrma_user_uncharge(link->realm.user, mrs, 1);
}

void xrma_lease_release_work(struct work_struct *work)
{
	struct xrma_link *link = container_of(work, struct xrma_link, release_work);
	struct xrma_lease *lease;

	spin_lock(&link->lock);
	while ((lease = list_first_entry_or_null(&link->to_release, struct xrma_lease, list))) {
		struct xrma_region *region = lease->range.region;
		struct xrma_space *space = region->space;

		list_del(&lease->list);
		spin_unlock(&link->lock);

		xrma_lease_unregister(lease);
		if (atomic_dec_and_test(&region->mrs))
			wake_up_var(&region->mrs);
		spin_lock(&space->lock);
		list_del(&lease->holder.list);
		spin_unlock(&space->lock);
		xrma_reg_put(lease->reg);
		xrma_range_put(space, &lease->range);
		cond_resched();

		spin_lock(&link->lock);
		link->released++;
		wake_up_all(&link->wait);
	}
	spin_unlock(&link->lock);
}

/* The queue pair has been destroyed, and no lease is being made. */
void xrma_lease_abort(struct xrma_link *link)
{
	struct xrma_lease *lease;
	unsigned long id;

	cancel_work_sync(&link->release_work);
	spin_lock(&link->lock);
	xa_for_each(&link->leases, id, lease)
		if (lease->state != XRMA_LEASE_GONE)
			xrma_lease_end(lease);
	spin_unlock(&link->lock);
	xrma_lease_release_work(&link->release_work);
}

/*
 * Writes the reply to a resolve, and registers its MRs ahead of it on the queue.
 * A lease that was invalidated while the reply waited has left the list.
 */
size_t xrma_lease_grant(struct xrma_serve *serve, void *body)
{
	struct xrma_wire_grant *grant = body;
	struct xrma_link *link = serve->link;
	struct xrma_lease *lease, *next;
	size_t nr = 0;

	memcpy(grant, serve->body, sizeof(*grant));
	list_for_each_entry_safe(lease, next, &serve->leases, list) {
		xrma_sendq_reg(link, lease->mr, xrma_mr_access(lease->wire.rights));
		link->sendq.reg_wrs++;
		grant->leases[nr++] = lease->wire;
		xrma_lease_trace(grant, lease);
		lease->state = XRMA_LEASE_HELD;
		list_move_tail(&lease->list, &link->held);
	}
	grant->nr = cpu_to_le16(nr);
	return struct_size(grant, leases, nr);
}

void xrma_lease_discard(struct xrma_serve *serve)
{
	struct xrma_lease *lease, *next;

	list_for_each_entry_safe(lease, next, &serve->leases, list)
		xrma_lease_end(lease);
}

/* At the user's limit, gives up this link's oldest lease for the new one. */
static int xrma_lease_charge(struct xrma_link *link, bool wait)
{
	while (xrma_user_charge(link->realm.user, mrs, 1)) {
		unsigned long released;
		bool hope;

		if (!wait)
			return -ENOSPC;
		spin_lock(&link->lock);
		released = link->released;
		hope = !list_empty(&link->to_recall) || !list_empty(&link->recalled) ||
		       !list_empty(&link->to_release) || work_busy(&link->release_work);
		if (!hope && !list_empty(&link->held)) {
			__xrma_lease_recall(list_first_entry(&link->held, struct xrma_lease, list));
			hope = true;
		}
		spin_unlock(&link->lock);
		if (!hope)
			return xrma_user_charge(link->realm.user, mrs, 1) ? -ENOSPC : 0;
		wait_event_timeout(link->wait, READ_ONCE(link->released) != released, HZ / 10);
		if (READ_ONCE(link->error))
			return -ECONNRESET;
	}
	return 0;
}

/* Covers all that @reg has of the region if one MR can, and else starts at @addr. */
static int xrma_lease_register(struct xrma_lease *lease, unsigned long addr)
{
	struct xrma_region *region = lease->range.region;
	struct xrma_link *link = lease->link;
	struct xrma_reg *reg = lease->reg;
	unsigned long start = max_t(u64, reg->span.start, region->start);
	unsigned long end = min_t(u64, reg->span.end, region->start + region->length);
	unsigned long page = link->device->ib->attrs.page_size_cap & reg->page_size ?: PAGE_SIZE;
	unsigned long reach = xrma_mr_pages(link->device->ib) * page;
	struct xrma_dma *dma;
	struct ib_mr *mr;
	u32 id;
	int err;

	dma = xrma_dma_get(reg, link->device);
	if (IS_ERR(dma))
		return PTR_ERR(dma);
	start = max(start, (start & -page) + rounddown(addr - (start & -page), reach));
	for (;; start = addr) {
		mr = xrma_dma_mr(dma, link->pd, start - reg->span.start, end - start,
				 reg->page_size);
		if (IS_ERR(mr))
			return -ENOSPC;
		if (addr < start + mr->length)
			break;
		ib_dereg_mr(mr);
	}
	lease->mr = mr;
	lease->wire.rkey = cpu_to_le32(mr->rkey);
	lease->wire.generation = cpu_to_le64(get_random_u64());
	lease->wire.offset = cpu_to_le64(start - region->start);
	lease->wire.length = cpu_to_le64(mr->length);
	lease->wire.iova = cpu_to_le64(mr->iova);
	lease->wire.page_shift = ilog2(mr->page_size);

	err = xa_alloc(&link->leases, &id, lease, xa_limit_32b, GFP_KERNEL_ACCOUNT);
	if (!err)
		lease->wire.id = cpu_to_le32(id);
	return err;
}

/* Returns where the lease ends, or -EAGAIN if its pages are no longer good. */
static long xrma_lease_publish(struct xrma_lease *lease, struct xrma_serve *serve)
{
	struct xrma_region *region = lease->range.region;
	unsigned long start = region->start + le64_to_cpu(lease->wire.offset);
	unsigned long end = start + lease->mr->length;
	struct xrma_space *space = region->space;
	long ret;

	spin_lock(&space->lock);
	ret = READ_ONCE(region->ended) ?: space->dead ? -EOWNERDEAD :
	      !lease->reg->live || xrma_space_changing(space, start, end) ? -EAGAIN : 0;
	if (!ret) {
		xrma_link_get(lease->link);
		xrma_region_get(region);
		refcount_inc(&lease->reg->refs);
		atomic_inc(&region->mrs);
		xrma_range_add(space, &lease->range, &xrma_lease_ops, start, end);
		list_add(&lease->holder.list, &lease->reg->holders);
		spin_lock(&lease->link->lock);
		lease->state = XRMA_LEASE_NEW;
		list_add_tail(&lease->list, &serve->leases);
		spin_unlock(&lease->link->lock);
	}
	spin_unlock(&space->lock);
	return ret ?: (long)end;
}

/* One resolve's progress */
struct xrma_grantor {
	struct xrma_serve *serve;
	struct xrma_region *region;
	u8 want;
	u32 rights;
	unsigned int nr;
	u64 bytes;
	struct xrma_span made[XRMA_WIRE_LEASES];
};

static long xrma_lease_create(struct xrma_grantor *grantor, struct xrma_reg *reg,
			      unsigned long addr)
{
	struct xrma_link *link = grantor->serve->link;
	struct xrma_region *region = grantor->region;
	struct xrma_lease *lease;
	unsigned long start = 0;
	long ret;

	lease = kzalloc(sizeof(*lease), GFP_KERNEL_ACCOUNT);
	ret = lease ? xrma_lease_charge(link, !grantor->nr) : -ENOMEM;
	if (ret) {
		kfree(lease);
		return ret;
	}
	lease->range.region = region;
	lease->holder.recall = xrma_lease_evicted;
	lease->link = link;
	lease->reg = reg;
	lease->wire.want = grantor->want;
	lease->wire.rights = (region->flags & (reg->writable ? XRMA_RIGHTS : XRMA_READ)) |
			     grantor->rights;

	down_read(&link->verbs_lock);
	ret = READ_ONCE(link->error) ? -ECONNRESET : xrma_lease_register(lease, addr);
	if (!ret) {
		start = region->start + le64_to_cpu(lease->wire.offset);
		ret = xrma_lease_publish(lease, grantor->serve);
	}
	if (ret < 0) {
		xrma_lease_unregister(lease);
		kfree(lease);
	}
	up_read(&link->verbs_lock);

	if (ret > 0) {
		grantor->made[grantor->nr++] = (struct xrma_span) {
			.set = region->name.id, .start = start, .end = ret,
		};
		grantor->bytes += ret - start;
	}
	return ret;
}

/* Leases the first part of [addr, end), and returns where that part ends. */
static long xrma_lease_next(struct xrma_grantor *grantor, unsigned long addr, unsigned long end)
{
	struct xrma_region *region = grantor->region;
	struct xrma_want want = {
		.addr = addr,
		.len = end - addr,
		.floor = region->start,
		.ceiling = region->start + region->length,
		.flags = (grantor->rights & XRMA_WRITE ? XRMA_CACHE_WRITE : 0) |
			 (grantor->nr ? XRMA_CACHE_NOWAIT : 0),
	};
	struct xrma_probe probe;
	struct xrma_reg *reg;
	unsigned int i;
	long ret;

	for (i = 0; i < grantor->nr; i++)
		if (grantor->made[i].set == region->name.id && grantor->made[i].start <= addr &&
		    addr < grantor->made[i].end)
			return grantor->made[i].end;

	for (;;) {
		reg = xrma_cache_get(region->space, &want);
		if (IS_ERR(reg))
			return PTR_ERR(reg);
		ret = xrma_lease_create(grantor, reg, addr);
		if (ret == -EAGAIN &&
		    !xrma_probe_begin(&probe, region->space, reg->span.start, reg->span.end, true))
			xrma_probe_end(&probe);
		xrma_reg_put(reg);
		if (ret != -EAGAIN || grantor->nr)
			return ret;
		if (READ_ONCE(grantor->serve->stop))
			return -ETIMEDOUT;
	}
}

/* The device's atomics act on whole aligned words, and not against the CPU's. */
static bool xrma_lease_allows_atomic(const struct xrma_grantor *grantor, unsigned long addr)
{
	const struct xrma_region *region = grantor->region;

	addr = ALIGN_DOWN(addr, sizeof(u64));
	return grantor->serve->link->atomics && !(region->flags & XRMA_EXPORT_CPU_ATOMICS) &&
	       addr >= region->start && addr + sizeof(u64) <= region->start + region->length;
}

static int xrma_lease_want(struct xrma_grantor *grantor, const struct xrma_wire_want *want)
{
	u64 offset = le64_to_cpu(want->offset), length = le64_to_cpu(want->length);
	struct xrma_region *region;
	unsigned long end;
	long addr;

	grantor->rights = le32_to_cpu(want->rights);
	if (!length ||
	    (grantor->rights != XRMA_WIRE_MAY_READ && grantor->rights != XRMA_WIRE_MAY_WRITE &&
	     grantor->rights != (XRMA_RIGHTS | XRMA_WIRE_MAY_ATOMIC)))
		return -EINVAL;
	region = xrma_serve_region(grantor->serve, &want->name, offset, length,
				   grantor->rights & XRMA_RIGHTS);
	if (IS_ERR(region))
		return PTR_ERR(region);

	grantor->region = region;
	addr = region->start + offset;
	end = addr + length;
	if (grantor->rights & XRMA_WIRE_MAY_ATOMIC && !xrma_lease_allows_atomic(grantor, addr))
		addr = -EDOM;
	while (addr >= 0 && addr < end && grantor->nr < XRMA_WIRE_LEASES &&
	       grantor->bytes < min_t(u64, xrma_cache_share(region->space), XRMA_GRANT_BYTES))
		addr = xrma_lease_next(grantor, addr, end);
	xrma_region_put(region);
	return addr < 0 ? addr : addr < end;
}

/* Only the first byte wanted is owed an answer. The rest is as far as is convenient. */
int xrma_lease_resolve(struct xrma_serve *serve)
{
	const struct xrma_wire_resolve *resolve = (void *)serve->body;
	struct xrma_grantor *grantor = kzalloc(sizeof(*grantor), GFP_KERNEL);
	struct xrma_wire_grant grant = { .refused = cpu_to_le32(XRMA_REFUSED_BYTES) };
	int err = 0;

	if (!grantor)
		return -ENOMEM;
	grantor->serve = serve;
	for (; grantor->want < le32_to_cpu(resolve->nr) && !err; grantor->want++)
		err = xrma_lease_want(grantor, &resolve->wants[grantor->want]);
	if (grantor->nr)
		err = 0;
	kfree(grantor);
	xrma_device_count(serve->link->device, resolves_served);

	grant.cause = err == -XRMA_EUNPINNABLE ? XRMA_CAUSE_UNPINNABLE :
		      err == -XRMA_EMEMLOCK ? XRMA_CAUSE_MEMLOCK :
		      err == -ENOSPC ? XRMA_CAUSE_MRS : err == -EDOM ? XRMA_CAUSE_ATOMIC : 0;
	memcpy(serve->body, &grant, sizeof(grant));
	return grant.cause ? 0 : err == -EFAULT ? -ENXIO : err;
}
