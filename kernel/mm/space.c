// SPDX-License-Identifier: GPL-2.0
/*
 * Spaces: the one place that hears of mapping changes, and tells the ranges that
 * depend on them.
 *
 * Whoever takes pages from a space does so inside a probe. A probe begins only
 * when no overlapping invalidation is in progress, and goes stale when one
 * starts. So a range added, or a PTE set, under a probe that is not stale is
 * seen by every invalidation that concerns it.
 */
#include <linux/hashtable.h>
#include <linux/nsproxy.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "../compat.h"
#include "cache.h"
#include "space.h"
#include "window.h"

static DEFINE_HASHTABLE(xrma_spaces, 8);
static DEFINE_SPINLOCK(xrma_spaces_lock);

void xrma_range_add(struct xrma_space *space, struct xrma_range *range,
		    const struct xrma_range_ops *ops, unsigned long start, unsigned long end)
{
	lockdep_assert_held(&space->lock);
	range->ops = ops;
	range->node.start = start;
	range->node.last = end - 1;
	refcount_set(&range->refs, 1);
	interval_tree_insert(&range->node, &space->ranges);
}

void xrma_range_put(struct xrma_space *space, struct xrma_range *range)
{
	if (!xrma_put_and_lock(&range->refs, &space->lock))
		return;
	interval_tree_remove(&range->node, &space->ranges);
	spin_unlock(&space->lock);
	range->ops->release(range);
}

/* Moves the caller's reference from @prev to the next range of @region, or of any. */
static struct xrma_range *xrma_range_next(struct xrma_space *space, struct xrma_range *prev,
					  unsigned long start, unsigned long end,
					  const struct xrma_region *region)
{
	struct xrma_range *range = NULL;
	struct interval_tree_node *node;

	spin_lock(&space->lock);
	node = prev ? interval_tree_iter_next(&prev->node, start, end - 1) :
		      interval_tree_iter_first(&space->ranges, start, end - 1);
	for (; node; node = interval_tree_iter_next(node, start, end - 1)) {
		if (!region || container_of(node, struct xrma_range, node)->region == region) {
			range = container_of(node, struct xrma_range, node);
			refcount_inc(&range->refs);
			break;
		}
	}
	spin_unlock(&space->lock);
	if (prev)
		xrma_range_put(space, prev);
	cond_resched();
	return range;
}

static bool xrma_change_overlaps(const struct xrma_change *change, unsigned long start,
				 unsigned long end)
{
	return change->start < end && start < change->end;
}

bool xrma_space_changing(struct xrma_space *space, unsigned long start, unsigned long end)
{
	unsigned int i;

	lockdep_assert_held(&space->lock);
	for (i = 0; i < space->nr_changes; i++)
		if (xrma_change_overlaps(&space->changes[i], start, end))
			return true;
	return space->nr_more && xrma_change_overlaps(&space->more, start, end);
}

static int xrma_probe_try(struct xrma_probe *probe)
{
	struct xrma_space *space = probe->space;
	int err = 0;

	spin_lock(&space->lock);
	if (space->dead)
		err = -EOWNERDEAD;
	else if (xrma_space_changing(space, probe->start, probe->end))
		err = -EAGAIN;
	else
		list_add(&probe->list, &space->probes);
	spin_unlock(&space->lock);
	return err;
}

/* A caller that holds an mmap lock may not @wait, and gets -EAGAIN instead. */
int xrma_probe_begin(struct xrma_probe *probe, struct xrma_space *space,
		     unsigned long start, unsigned long end, bool wait)
{
	int err;

	*probe = (struct xrma_probe) { .space = space, .start = start, .end = end };
	err = xrma_probe_try(probe);
	if (err != -EAGAIN || !wait)
		return err;
	wait_event_killable(space->wait, (err = xrma_probe_try(probe)) != -EAGAIN);
	return err == -EAGAIN ? -EINTR : err;
}

/* On success, the pages stay the owner's until xrma_probe_end(). */
bool xrma_probe_enter(struct xrma_probe *probe)
{
	spin_lock(&probe->space->lock);
	probe->busy = !probe->stale;
	spin_unlock(&probe->space->lock);
	return probe->busy;
}

void xrma_probe_end(struct xrma_probe *probe)
{
	struct xrma_space *space = probe->space;

	spin_lock(&space->lock);
	list_del(&probe->list);
	spin_unlock(&space->lock);
	if (probe->busy && probe->stale)
		wake_up_all(&space->wait);
}

/* Returns whether a probe that went stale is still busy. */
static bool xrma_space_spoil(struct xrma_space *space, unsigned long start, unsigned long end)
{
	struct xrma_probe *probe;
	bool busy = false;

	lockdep_assert_held(&space->lock);
	list_for_each_entry(probe, &space->probes, list) {
		if (probe->start < end && start < probe->end) {
			probe->stale = true;
			busy |= probe->busy;
		}
	}
	return busy;
}

static bool xrma_space_quiet(struct xrma_space *space, unsigned long start, unsigned long end)
{
	bool busy;

	spin_lock(&space->lock);
	busy = xrma_space_spoil(space, start, end);
	spin_unlock(&space->lock);
	return !busy;
}

static bool xrma_space_drained(struct xrma_space *space, unsigned long start, unsigned long end)
{
	struct xrma_probe *probe;
	bool busy = false;

	spin_lock(&space->lock);
	list_for_each_entry(probe, &space->probes, list)
		busy |= probe->busy && probe->stale && probe->start < end && start < probe->end;
	spin_unlock(&space->lock);
	return !busy;
}

/* Makes every look at the range that is under way either finish or start again. */
void xrma_space_quiesce(struct xrma_space *space, unsigned long start, unsigned long end)
{
	if (!xrma_space_quiet(space, start, end))
		wait_event(space->wait, xrma_space_drained(space, start, end));
}

/**
 * xrma_space_withdraw() - end all use of the pages in a range, or start to
 * @space: the owner
 * @start: first byte
 * @end: byte after the last
 * @region: only the use that is made through this region, unless NULL
 * @exit: the owner is going without a revoke
 *
 * Return: whether xrma_space_await() must follow
 */
bool xrma_space_withdraw(struct xrma_space *space, unsigned long start, unsigned long end,
			 const struct xrma_region *region, bool exit)
{
	struct xrma_range *range = NULL;
	bool wait = false;

	xrma_space_quiesce(space, start, end);
	while ((range = xrma_range_next(space, range, start, end, region))) {
		if (exit && range->ops->exit)
			range->ops->exit(range);
		range->ops->invalidate(range, start, end);
		wait |= !!range->ops->wait;
	}
	return wait;
}

void xrma_space_await(struct xrma_space *space, unsigned long start, unsigned long end,
		      const struct xrma_region *region)
{
	struct xrma_range *range = NULL;

	/*
	 * What needs waiting for has its pages pinned, so reclaim cannot free
	 * them. Nor may it wait for a network that needs memory to answer.
	 */
	if (current->flags & PF_MEMALLOC)
		return;
	while ((range = xrma_range_next(space, range, start, end, region)))
		if (range->ops->wait)
			range->ops->wait(range);
}

static void xrma_space_note_change(struct xrma_space *space,
				   const struct mmu_notifier_range *range)
{
	struct xrma_change change = { range, range->start, range->end };

	if (space->nr_changes < XRMA_SPACE_CHANGES) {
		space->changes[space->nr_changes++] = change;
	} else if (!space->nr_more++) {
		space->more = change;
	} else {
		space->more.start = min(space->more.start, change.start);
		space->more.end = max(space->more.end, change.end);
	}
}

static int xrma_space_start(struct mmu_notifier *mn, const struct mmu_notifier_range *range)
{
	struct xrma_space *space = container_of(mn, struct xrma_space, on_start);
	bool unmap = range->event == MMU_NOTIFY_UNMAP;
	unsigned long start = range->start, end = range->end;
	bool used = false, views = false;
	struct xrma_span *view;

	spin_lock(&space->lock);
	xrma_space_note_change(space, range);
	view = xrma_span_from(&space->views, 0, start);
	/*
	 * Zapping one of this process's windows comes back here, with that
	 * window's lock held. A window is never a source, so nothing is lost.
	 */
	if (start < end && (unmap || !view || start < view->start || view->end < end)) {
		views = unmap && view && view->start < end;
		used = xrma_space_spoil(space, start, end) ||
		       interval_tree_iter_first(&space->ranges, start, end - 1);
	}
	if (!mmu_notifier_range_blockable(range)) {
		/* The OOM reaper: leave what is in use to the victim's exit. */
		space->dead = true;
		spin_unlock(&space->lock);
		return used ? -EAGAIN : 0;
	}
	spin_unlock(&space->lock);

	if (views)
		xrma_window_disarm(space, start, end);
	if (used && xrma_space_withdraw(space, start, end, NULL, false))
		xrma_space_await(space, start, end, NULL);
	return 0;
}

static void xrma_space_end(struct mmu_notifier *mn, const struct mmu_notifier_range *range)
{
	struct xrma_space *space = container_of(mn, struct xrma_space, on_end);
	unsigned int i = 0;

	spin_lock(&space->lock);
	while (i < space->nr_changes && space->changes[i].id != range)
		i++;
	if (i < space->nr_changes)
		space->changes[i] = space->changes[--space->nr_changes];
	else if (space->nr_more)
		space->nr_more--;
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
	if (xrma_space_withdraw(space, 0, ULONG_MAX, NULL, true))
		xrma_space_await(space, 0, ULONG_MAX, NULL);
}

static void xrma_space_free(struct xrma_space *space)
{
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

/* The end goes in first, so that no start is left without one. */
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

static void xrma_space_arm_job(struct xrma_job *job, bool alive)
{
	struct xrma_space *space = job->space;

	if (alive)
		xrma_space_register(space);
	clear_bit_unlock(0, &space->arming);
	wake_up_all(&space->wait);
	xrma_space_put(space);
}

/*
 * A process that only exports pays nothing for it: the notifiers go in when its
 * pages are first used. The caller holds mm_users.
 */
int xrma_space_arm(struct xrma_space *space)
{
	int err;

	/* Registering gives up on any signal, even one that is handled. A job has none. */
	while ((err = xrma_space_register(space)) == -EINTR && !fatal_signal_pending(current)) {
		struct xrma_user *user = xrma_user_get_current();

		if (!user)
			return -ENOMEM;
		if (!test_and_set_bit_lock(0, &space->arming)) {
			space->arm_job.space = xrma_space_get(space);
			xrma_job_queue(user, &space->arm_job);
		}
		xrma_user_put(user);
		wait_event_killable(space->wait, !test_bit(0, &space->arming));
	}
	return err;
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
	space->arm_job.run = xrma_space_arm_job;
	space->id = get_random_u64() >> 1;
	space->on_start.ops = &xrma_space_start_ops;
	space->on_end.ops = &xrma_space_end_ops;
	spin_lock_init(&space->lock);
	INIT_LIST_HEAD(&space->probes);
	INIT_LIST_HEAD(&space->cache.lru);
	init_waitqueue_head(&space->wait);
	xrma_object_add(spaces, 1);
	return space;
}

/* The caller's space, for a new context */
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
	space->net_cookie = current->nsproxy->net_ns->net_cookie;
	swap(space->tgid, tgid);
	spin_unlock(&space->lock);
	put_pid(tgid);
	return space;
}

/* Leaves the caller its reference. The last context takes the cache with it. */
void xrma_space_close(struct xrma_space *space)
{
	spin_lock(&space->lock);
	space->contexts--;
	spin_unlock(&space->lock);
	xrma_cache_trim(space);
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

/* The first space from @cursor on, with a reference. Moves @cursor to it. */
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

/* @fn may sleep. */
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
