// SPDX-License-Identifier: GPL-2.0
/*
 * Spaces: the MMU notifiers of an address space. They pass each mapping change
 * on to the snapshots and the ranges that overlap it.
 */
#include <linux/hashtable.h>
#include <linux/nsproxy.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "base/compat.h"
#include "mm/cache.h"
#include "mm/fate.h"
#include "mm/space.h"
#include "mm/window.h"

static DEFINE_HASHTABLE(xrma_spaces, 8);
static DEFINE_SPINLOCK(xrma_spaces_lock);

static bool xrma_change_overlaps(const struct xrma_change *change, unsigned long start,
				 unsigned long end)
{
	return change->start < end && start < change->end;
}

/* Returns whether an invalidation that overlaps the range is in progress. */
bool xrma_space_changing(struct xrma_space *space, unsigned long start, unsigned long end)
{
	unsigned int i;

	lockdep_assert_held(&space->lock);
	for (i = 0; i < space->nr_changes; i++)
		if (xrma_change_overlaps(&space->changes[i], start, end))
			return true;
	return space->nr_overflow && xrma_change_overlaps(&space->overflow, start, end);
}

/**
 * xrma_space_withdraw() - end the use of the pages in a range, and wait until it has ended
 * @space: the owner
 * @start: first byte
 * @end: byte after the last
 * @fate: which registrations and leases may stay
 * @exit: the owner is going without a revoke
 *
 * Every lease is recalled before any is waited for, so that they share one timeout.
 */
static void xrma_space_withdraw(struct xrma_space *space, unsigned long start, unsigned long end,
				enum xrma_pins_fate fate, bool exit)
{
	struct xrma_range *range = NULL;
	bool wait = false;

	xrma_space_quiesce(space, start, end);
	while ((range = xrma_range_next(space, range, start, end))) {
		if (xrma_pins_spare(fate, range))
			continue;
		if (exit && range->ops->exit)
			range->ops->exit(range);
		range->ops->invalidate(range, start, end);
		wait |= !!range->ops->wait;
	}
	while (wait && (range = xrma_range_next(space, range, start, end)))
		if (!xrma_pins_spare(fate, range))
			xrma_range_wait(range);
}

/* Returns NULL for an invalidation that is not tracked exactly. */
static struct xrma_change *xrma_space_find_change(struct xrma_space *space,
						  const struct mmu_notifier_range *range)
{
	unsigned int i;

	lockdep_assert_held(&space->lock);
	for (i = 0; i < space->nr_changes; i++)
		if (space->changes[i].id == range)
			return &space->changes[i];
	return NULL;
}

/* An event may be left undecided only if its end will know of that. */
static enum xrma_pins_fate xrma_space_predict(struct xrma_space *space,
					      const struct mmu_notifier_range *range)
{
	enum xrma_pins_fate fate = xrma_pins_predict(space, range);
	struct xrma_change *change;

	if (fate != XRMA_PINS_UNDECIDED)
		return fate;
	spin_lock(&space->lock);
	change = xrma_space_find_change(space, range);
	if (change)
		change->undecided = true;
	spin_unlock(&space->lock);
	return change ? XRMA_PINS_UNDECIDED : XRMA_PINS_LOST;
}

static void xrma_space_note_change(struct xrma_space *space,
				   const struct mmu_notifier_range *range)
{
	struct xrma_change change = { range, range->start, range->end };

	if (space->nr_changes < XRMA_SPACE_CHANGES) {
		space->changes[space->nr_changes++] = change;
	} else if (!space->nr_overflow++) {
		space->overflow = change;
	} else {
		space->overflow.start = min(space->overflow.start, change.start);
		space->overflow.end = max(space->overflow.end, change.end);
	}
}

static int xrma_space_start(struct mmu_notifier *mn, const struct mmu_notifier_range *range)
{
	struct xrma_space *space = container_of(mn, struct xrma_space, on_start);
	bool unmap = range->event == MMU_NOTIFY_UNMAP;
	unsigned long start = range->start, end = range->end;
	enum xrma_pins_fate fate = XRMA_PINS_LOST;
	bool used = false, views = false, pins;
	struct xrma_span *view;

	spin_lock(&space->lock);
	xrma_space_note_change(space, range);
	view = xrma_span_from(&space->views, 0, start);
	/*
	 * Zapping one of this process's windows comes back here, with that
	 * window's lock held. Nothing here depends on a window's PTEs.
	 */
	if (start < end && (unmap || !view || start < view->start || view->end < end)) {
		views = unmap && view && view->start < end;
		used = xrma_snapshot_invalidate(space, start, end) ||
		       interval_tree_iter_first(&space->ranges, start, end - 1);
	}
	if (!mmu_notifier_range_blockable(range)) {
		/* Only the OOM reaper cannot block. Pages in use are left to the victim's exit. */
		space->dead = true;
		spin_unlock(&space->lock);
		return used ? -EAGAIN : 0;
	}
	pins = !RB_EMPTY_ROOT(&space->cache.index) || space->cache.nr_retired;
	spin_unlock(&space->lock);

	if (views)
		xrma_window_disarm(space, start, end);
	if (!used)
		return 0;
	if (pins)
		fate = xrma_space_predict(space, range);
	xrma_space_withdraw(space, start, end, fate, false);
	return 0;
}

static void xrma_space_end(struct mmu_notifier *mn, const struct mmu_notifier_range *range)
{
	struct xrma_space *space = container_of(mn, struct xrma_space, on_end);
	struct xrma_change *change;

	spin_lock(&space->lock);
	change = xrma_space_find_change(space, range);
	if (change && change->undecided) {
		unsigned long start = change->start, end = change->end;

		/* The change stays listed, so nothing is pinned or leased there meanwhile. */
		spin_unlock(&space->lock);
		if (!xrma_pins_still_mapped(space, start, end))
			xrma_space_withdraw(space, start, end, XRMA_PINS_LOST, false);
		spin_lock(&space->lock);
		change = xrma_space_find_change(space, range);
	}
	if (change)
		*change = space->changes[--space->nr_changes];
	else if (space->nr_overflow)	/* or else it began before the notifiers went in */
		space->nr_overflow--;
	spin_unlock(&space->lock);
	if (wq_has_sleeper(&space->wait))
		wake_up_all(&space->wait);
}

static void xrma_space_release(struct mmu_notifier *mn, struct mm_struct *mm)
{
	struct xrma_space *space = container_of(mn, struct xrma_space, on_start);

	spin_lock(&space->lock);
	space->dead = true;
	spin_unlock(&space->lock);
	wake_up_all(&space->wait);

	xrma_window_disarm(space, 0, ULONG_MAX);
	xrma_space_withdraw(space, 0, ULONG_MAX, XRMA_PINS_LOST, true);
}

static void xrma_space_free(struct xrma_space *space)
{
	WARN_ON_ONCE(!RB_EMPTY_ROOT(&space->ranges.rb_root));
	WARN_ON_ONCE(!list_empty(&space->snapshots));
	WARN_ON_ONCE(!xa_empty(&space->dmabufs.by_id));
	free_page((unsigned long)space->status);
	put_pid(space->tgid);
	kfree(space);
	xrma_object_add(spaces, -1);
}

static void xrma_space_free_start(struct mmu_notifier *mn)
{
	struct xrma_space *space = container_of(mn, struct xrma_space, on_start);

	if (atomic_dec_and_test(&space->notifiers))
		xrma_space_free(space);
}

static void xrma_space_free_end(struct mmu_notifier *mn)
{
	struct xrma_space *space = container_of(mn, struct xrma_space, on_end);

	if (atomic_dec_and_test(&space->notifiers))
		xrma_space_free(space);
}

static const struct mmu_notifier_ops xrma_space_start_ops = {
	.invalidate_range_start = xrma_space_start,
	.release = xrma_space_release,
	.free_notifier = xrma_space_free_start,
};

static const struct mmu_notifier_ops xrma_space_end_ops = {
	.invalidate_range_end = xrma_space_end,
	.free_notifier = xrma_space_free_end,
};

/* The end notifier is registered first, so that every start has its end. */
static int xrma_space_register(struct xrma_space *space)
{
	struct mmu_notifier *order[] = { &space->on_end, &space->on_start };
	int err = 0, n;

	if (xrma_space_is_armed(space))
		return 0;
	if (mmap_write_lock_killable(space->mm))
		return -EINTR;
	for (n = atomic_read(&space->notifiers); !err && n < ARRAY_SIZE(order); n++) {
		err = __mmu_notifier_register(order[n], space->mm);
		if (!err)
			atomic_set_release(&space->notifiers, n + 1);
	}
	mmap_write_unlock(space->mm);
	return err;
}

static void xrma_space_arm_work(struct xrma_mm_work *work, bool alive)
{
	struct xrma_space *space = container_of(work, struct xrma_space, arm_work);

	if (alive)
		xrma_space_register(space);
	clear_bit_unlock(0, &space->arming);
	wake_up_all(&space->wait);
	xrma_space_put(space);
}

/* Registering a notifier gives up on any signal, even a handled one. A worker gets none. */
static int xrma_space_arm_in_worker(struct xrma_space *space)
{
	struct xrma_user *user = xrma_user_get_current();

	if (!user)
		return -ENOMEM;
	if (!test_and_set_bit_lock(0, &space->arming)) {
		space->arm_work.mm = xrma_space_get(space)->mm;
		xrma_mm_work_queue(user, &space->arm_work);
	}
	xrma_user_put(user);
	if (wait_event_killable(space->wait, !test_bit(0, &space->arming)))
		return -EINTR;
	return 0;
}

/*
 * Registers the notifiers. That is put off until the pages are first used, so that a
 * process which only exports pays nothing. The caller holds mm_users.
 */
int xrma_space_arm(struct xrma_space *space)
{
	int err;

	for (;;) {
		err = xrma_space_register(space);
		if (err != -EINTR || fatal_signal_pending(current))
			return err;
		err = xrma_space_arm_in_worker(space);
		if (err)
			return err;
	}
}

static struct xrma_space *xrma_space_alloc(void)
{
	struct xrma_space *space = kzalloc(sizeof(*space), GFP_KERNEL_ACCOUNT);

	if (!space)
		return NULL;
	space->status = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!space->status) {
		kfree(space);
		return NULL;
	}
	refcount_set(&space->refs, 1);
	space->mm = current->mm;
	space->arm_work.run = xrma_space_arm_work;
	space->id = get_random_u64() >> 1;
	space->on_start.ops = &xrma_space_start_ops;
	space->on_end.ops = &xrma_space_end_ops;
	xrma_dmabufs_init(&space->dmabufs);
	spin_lock_init(&space->lock);
	INIT_LIST_HEAD(&space->snapshots);
	INIT_LIST_HEAD(&space->cache.lru);
	INIT_LIST_HEAD(&space->atomics.holders);
	init_waitqueue_head(&space->wait);
	xrma_object_add(spaces, 1);
	return space;
}

/* Returns the caller's space with a reference, and counts a new context in it. */
struct xrma_space *xrma_space_open(void)
{
	struct xrma_space *space, *new = xrma_space_alloc();
	struct pid *tgid;

	if (!new)
		return NULL;

	spin_lock(&xrma_spaces_lock);
	hash_for_each_possible(xrma_spaces, space, node, (unsigned long)new->mm)
		if (space->mm == new->mm)
			break;
	if (space) {
		xrma_space_get(space);
	} else {
		space = new;
		mmgrab(space->mm);
		hash_add(xrma_spaces, &space->node, (unsigned long)space->mm);
	}
	spin_unlock(&xrma_spaces_lock);
	if (space != new)
		xrma_space_free(new);

	tgid = get_pid(task_tgid(current));
	spin_lock(&space->lock);
	space->contexts++;
	space->exec_id = current->self_exec_id;
	space->uid = current_uid();
	space->net_cookie = xrma_net_cookie(current->nsproxy->net_ns);
	swap(space->tgid, tgid);
	spin_unlock(&space->lock);
	put_pid(tgid);
	return space;
}

/* The caller keeps its reference. Closing the last context empties the cache. */
void xrma_space_close(struct xrma_space *space)
{
	spin_lock(&space->lock);
	if (!WARN_ON_ONCE(!space->contexts))
		space->contexts--;
	spin_unlock(&space->lock);
	xrma_cache_trim(space);
	xrma_dmabufs_close(space);
}

void xrma_space_put(struct xrma_space *space)
{
	struct mm_struct *mm = space->mm;
	int notifiers;

	if (!xrma_put_and_lock(&space->refs, &xrma_spaces_lock))
		return;
	hash_del(&space->node);
	spin_unlock(&xrma_spaces_lock);

	/* Callbacks may be running; the notifiers free the space after them. */
	notifiers = atomic_read(&space->notifiers);
	if (notifiers > 1)
		mmu_notifier_put(&space->on_start);
	if (notifiers)
		mmu_notifier_put(&space->on_end);
	else
		xrma_space_free(space);
	mmdrop(mm);
}

/* Returns the first space from @cursor on, with a reference, and moves @cursor to it. */
struct xrma_space *xrma_space_from(struct xrma_space_cursor *cursor)
{
	struct xrma_space *space, *first = NULL;

	spin_lock(&xrma_spaces_lock);
	for (; cursor->bucket < HASH_SIZE(xrma_spaces); cursor->bucket++, cursor->id = 0) {
		hlist_for_each_entry(space, &xrma_spaces[cursor->bucket], node)
			if (space->id >= cursor->id && (!first || space->id < first->id))
				first = space;
		if (first) {
			cursor->id = xrma_space_get(first)->id;
			break;
		}
	}
	spin_unlock(&xrma_spaces_lock);
	return first;
}

/* Calls @fn, which may sleep, for every space. */
void xrma_space_for_each(void (*fn)(struct xrma_space *space, void *arg), void *arg)
{
	struct xrma_space_cursor cursor = {};
	struct xrma_space *space;

	for (; (space = xrma_space_from(&cursor)); cursor.id++) {
		fn(space, arg);
		xrma_space_put(space);
		cond_resched();
	}
}
