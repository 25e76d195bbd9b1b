// SPDX-License-Identifier: GPL-2.0
/*
 * Watches: ranges whose changes a process reads from memory.
 *
 * A slot is odd while its watch is valid, and grows by one when that fires or is
 * removed. A watch that has fired leaves the space's tree, and stays on a list
 * until it is removed, so there is nothing to overflow.
 */

#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "base/compat.h"
#include "mm/watch.h"

#define XRMA_WATCHER_SLOTS	16384
#define XRMA_WATCHER_MAX_SLOTS	SZ_16M

/**
 * struct xrma_watch - one watched range
 * @range: its entry in the space's tree, until it fires or is removed
 * @space: the address space; constant
 * @watcher: its table, or NULL once it is removed; under the space's lock
 * @fired: its entry in the watcher's list, or empty until it fires; under the space's lock
 * @user_data: what the process is told when it fires; constant
 * @slot: its index in the table; constant
 * @value: what the slot holds until it fires; constant
 * @refs: the reference count: one for the slot, and one for @range
 */
struct xrma_watch {
	struct xrma_range range;
	struct xrma_space *space;
	struct xrma_watcher *watcher;
	struct list_head fired;
	u64 user_data;
	u32 slot;
	u32 value;
	refcount_t refs;
};

static u32 xrma_watch_step(struct xrma_watch *watch)
{
	u32 *slot = &watch->watcher->page->slots[watch->slot];

	lockdep_assert_held(&watch->space->lock);
	WRITE_ONCE(*slot, *slot + 1);
	return *slot;
}

static void xrma_watch_fire(struct xrma_watch *watch)
{
	struct xrma_watcher *watcher = watch->watcher;

	xrma_watch_step(watch);
	list_add_tail(&watch->fired, &watcher->fired);
	WRITE_ONCE(watcher->page->fired, watcher->page->fired + 1);
	wake_up_poll(&watcher->wait, EPOLLIN | EPOLLRDNORM);
	xrma_count(watches_fired);
}

static void xrma_watch_invalidate(struct xrma_range *range, unsigned long start, unsigned long end)
{
	struct xrma_watch *watch = container_of(range, struct xrma_watch, range);

	spin_lock(&watch->space->lock);
	if (watch->watcher && list_empty(&watch->fired)) {
		xrma_watch_fire(watch);
		refcount_dec(&range->refs);	/* The caller holds another. */
	}
	spin_unlock(&watch->space->lock);
}

static void xrma_watch_put(struct xrma_watch *watch)
{
	if (refcount_dec_and_test(&watch->refs))
		kfree(watch);
}

static void xrma_watch_release(struct xrma_range *range)
{
	xrma_watch_put(container_of(range, struct xrma_watch, range));
}

static const struct xrma_range_ops xrma_watch_ops = {
	.invalidate = xrma_watch_invalidate,
	.release = xrma_watch_release,
};

/* A change that is under way is waited for, and one that begins meanwhile fires it. */
static int xrma_watch_start(struct xrma_watch *watch, struct xrma_watch_args *args)
{
	struct xrma_watcher *watcher = watch->watcher;
	struct xrma_space *space = watch->space;
	struct xrma_snapshot snapshot;
	int err;

	err = xrma_space_arm(space);
	if (err)
		return err;
	err = xrma_snapshot_begin(&snapshot, space, args->addr, args->addr + args->length, true);
	if (err)
		return err;
	err = xa_alloc(&watcher->watches, &watch->slot, NULL, XA_LIMIT(0, watcher->slots - 1),
		       GFP_KERNEL_ACCOUNT);
	if (!err) {
		args->slot = watch->slot;
		spin_lock(&space->lock);
		watch->value = xrma_watch_step(watch);
		args->value = watch->value;
		refcount_set(&watch->refs, snapshot.stale ? 1 : 2);
		if (snapshot.stale)
			xrma_watch_fire(watch);
		else
			xrma_range_add(space, &watch->range, &xrma_watch_ops, snapshot.start,
				       snapshot.end);
		spin_unlock(&space->lock);
		xa_store(&watcher->watches, watch->slot, watch, GFP_NOWAIT);
	}
	xrma_snapshot_end(&snapshot);
	return err == -EBUSY ? -ENOSPC : err;
}

int xrma_watch_add(struct xrma_watcher *watcher, struct xrma_watch_args *args)
{
	struct xrma_watch *watch;
	int err = -ENOMEM;

	if (args->addr + args->length < args->addr)
		return -EOVERFLOW;
	if (!args->length || args->addr + args->length > TASK_SIZE)
		return -EINVAL;
	if (xrma_user_charge(watcher->user, watches, 1))
		return -EDQUOT;
	watch = kzalloc(sizeof(*watch), GFP_KERNEL_ACCOUNT);
	if (watch) {
		watch->space = watcher->space;
		watch->watcher = watcher;
		watch->user_data = args->user_data;
		INIT_LIST_HEAD(&watch->fired);
		err = xrma_watch_start(watch, args);
	}
	if (err) {
		kfree(watch);
		xrma_user_uncharge(watcher->user, watches, 1);
	}
	return err;
}

int xrma_watch_remove(struct xrma_watcher *watcher, u32 slot, u32 value)
{
	struct xrma_space *space = watcher->space;
	struct xrma_watch *watch;
	bool valid = false;

	/* The slot must be even before it can be taken again. */
	spin_lock(&space->lock);
	xa_lock(&watcher->watches);
	watch = xa_load(&watcher->watches, slot);
	if (watch && watch->value != value)
		watch = NULL;
	if (watch)
		__xa_erase(&watcher->watches, slot);
	xa_unlock(&watcher->watches);
	if (watch) {
		valid = list_empty(&watch->fired);
		if (valid)
			xrma_watch_step(watch);
		else
			WRITE_ONCE(watcher->page->fired, watcher->page->fired - 1);
		list_del(&watch->fired);
		watch->watcher = NULL;
	}
	spin_unlock(&space->lock);
	if (!watch)
		return -EBADF;
	if (valid)
		xrma_range_put(space, &watch->range);
	xrma_watch_put(watch);
	xrma_user_uncharge(watcher->user, watches, 1);
	return 0;
}

int xrma_watch_list_fired(struct xrma_watcher *watcher, struct xrma_fired_args *args)
{
	struct xrma_watch *watch;

	if (args->reserved)
		return -EINVAL;
	args->nr = 0;
	spin_lock(&watcher->space->lock);
	list_for_each_entry(watch, &watcher->fired, fired) {
		if (args->nr == ARRAY_SIZE(args->user_data))
			break;
		args->user_data[args->nr++] = watch->user_data;
	}
	spin_unlock(&watcher->space->lock);
	return 0;
}

void xrma_watcher_free(struct xrma_watcher *watcher)
{
	struct xrma_watch *watch;
	unsigned long slot;

	xa_for_each(&watcher->watches, slot, watch) {
		xrma_watch_remove(watcher, slot, watch->value);
		cond_resched();
	}
	xa_destroy(&watcher->watches);
	vfree(watcher->page);
	xrma_user_uncharge(watcher->user, queue_bytes, watcher->size + PAGE_SIZE);
	xrma_space_put(watcher->space);
	xrma_user_put(watcher->user);
	kfree(watcher);
}

struct xrma_watcher *xrma_watcher_create(struct xrma_space *space, struct xrma_user *user,
					 struct xrma_watcher_args *args)
{
	struct xrma_watcher *watcher;

	if (args->flags || args->slots > XRMA_WATCHER_MAX_SLOTS)
		return ERR_PTR(-EINVAL);
	if (!args->slots)
		args->slots = XRMA_WATCHER_SLOTS;
	args->map_size = PAGE_ALIGN(struct_size(watcher->page, slots, args->slots));
	watcher = kzalloc(sizeof(*watcher), GFP_KERNEL_ACCOUNT);
	if (!watcher)
		return ERR_PTR(-ENOMEM);
	if (xrma_user_charge(user, queue_bytes, args->map_size + PAGE_SIZE)) {
		kfree(watcher);
		return ERR_PTR(-EDQUOT);
	}
	watcher->space = xrma_space_get(space);
	watcher->user = xrma_user_get(user);
	watcher->size = args->map_size;
	watcher->slots = args->slots;
	xa_init_flags(&watcher->watches, XA_FLAGS_ALLOC);
	INIT_LIST_HEAD(&watcher->fired);
	init_waitqueue_head(&watcher->wait);

	watcher->page = __vmalloc(watcher->size + PAGE_SIZE,
				  GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!watcher->page) {
		xrma_watcher_free(watcher);
		return ERR_PTR(-ENOMEM);
	}
	watcher->page->ours = 1;
	return watcher;
}
