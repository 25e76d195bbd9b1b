// SPDX-License-Identifier: GPL-2.0
/*
 * Snapshots do for xrma what mmu_interval_read_begin() and mmu_interval_read_retry()
 * do for other drivers, but wait killably, and only for invalidations that overlap.
 *
 * Whoever takes pages from a space does so inside a snapshot. A snapshot begins only
 * when no overlapping invalidation is in progress, and goes stale when one starts. So a
 * range that is added, or a PTE that is set, under a snapshot that is not stale is seen
 * by every invalidation that concerns it.
 */
#include <linux/sched/signal.h>

#include "mm/snapshot.h"
#include "mm/space.h"

static int xrma_snapshot_try(struct xrma_snapshot *snapshot)
{
	struct xrma_space *space = snapshot->space;
	int err = 0;

	spin_lock(&space->lock);
	if (space->dead)
		err = -EOWNERDEAD;
	else if (xrma_space_changing(space, snapshot->start, snapshot->end))
		err = -EAGAIN;
	else
		list_add(&snapshot->list, &space->snapshots);
	spin_unlock(&space->lock);
	return err;
}

/* A caller that holds an mmap lock may not @wait, and gets -EAGAIN instead. */
int xrma_snapshot_begin(struct xrma_snapshot *snapshot, struct xrma_space *space,
			unsigned long start, unsigned long end, bool wait)
{
	int err;

	*snapshot = (struct xrma_snapshot) { .space = space, .start = start, .end = end };
	err = xrma_snapshot_try(snapshot);
	if (err != -EAGAIN || !wait)
		return err;
	wait_event_killable(space->wait, (err = xrma_snapshot_try(snapshot)) != -EAGAIN);
	if (err == -EAGAIN)
		return -EINTR;
	return err;
}

/* Returns false if the snapshot is stale. Otherwise the pages stay mapped until it ends. */
bool xrma_snapshot_hold(struct xrma_snapshot *snapshot)
{
	spin_lock(&snapshot->space->lock);
	snapshot->busy = !snapshot->stale;
	spin_unlock(&snapshot->space->lock);
	return snapshot->busy;
}

/* Undoes xrma_snapshot_hold(), so that the caller may block again. */
void xrma_snapshot_release(struct xrma_snapshot *snapshot)
{
	struct xrma_space *space = snapshot->space;
	bool awaited;

	spin_lock(&space->lock);
	snapshot->busy = false;
	awaited = snapshot->stale;
	spin_unlock(&space->lock);
	if (awaited)
		wake_up_all(&space->wait);
}

void xrma_snapshot_end(struct xrma_snapshot *snapshot)
{
	struct xrma_space *space = snapshot->space;

	spin_lock(&space->lock);
	list_del(&snapshot->list);
	spin_unlock(&space->lock);
	if (snapshot->busy && snapshot->stale)
		wake_up_all(&space->wait);
}

/* Marks the overlapping snapshots stale, and returns whether any of them is busy. */
bool xrma_snapshot_invalidate(struct xrma_space *space, unsigned long start, unsigned long end)
{
	struct xrma_snapshot *snapshot;
	bool busy = false;

	lockdep_assert_held(&space->lock);
	list_for_each_entry(snapshot, &space->snapshots, list) {
		if (snapshot->start < end && start < snapshot->end) {
			snapshot->stale = true;
			busy |= snapshot->busy;
		}
	}
	return busy;
}

static bool xrma_snapshots_drained(struct xrma_space *space, unsigned long start, unsigned long end)
{
	struct xrma_snapshot *snapshot;
	bool busy = false;

	spin_lock(&space->lock);
	list_for_each_entry(snapshot, &space->snapshots, list)
		if (snapshot->start < end && start < snapshot->end)
			busy |= snapshot->busy && snapshot->stale;
	spin_unlock(&space->lock);
	return !busy;
}

/* On return, every snapshot of the range that had begun has either ended or will be retried. */
void xrma_space_quiesce(struct xrma_space *space, unsigned long start, unsigned long end)
{
	bool busy;

	spin_lock(&space->lock);
	busy = xrma_snapshot_invalidate(space, start, end);
	spin_unlock(&space->lock);
	if (busy)
		wait_event(space->wait, xrma_snapshots_drained(space, start, end));
}
