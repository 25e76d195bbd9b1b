/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SPACE_H
#define XRMA_SPACE_H

#include <linux/interval_tree.h>
#include <linux/mmu_notifier.h>
#include <linux/sched.h>
#include <linux/wait.h>

#include "base/span.h"
#include "base/user.h"
#include "mm/atomics.h"
#include "mm/dmabuf.h"
#include "mm/range.h"
#include "mm/snapshot.h"

/* This many concurrent invalidations are tracked exactly. Further ones share one range. */
#define XRMA_SPACE_CHANGES 8

/* A cache remembers evictions in a hash table with an index of this many bits. */
#define XRMA_CACHE_HISTORY_BITS 8

/**
 * struct xrma_change - an invalidation between its start and its end
 * @id: the notifier's argument, which is only compared, to match the end with the start
 * @start: the first byte that may change
 * @end: the byte after the last
 * @undecided: pins were spared at its start, and must be checked at its end
 */
struct xrma_change {
	const struct mmu_notifier_range *id;
	unsigned long start;
	unsigned long end;
	bool undecided;
};

/**
 * struct xrma_cache - the registrations of a space
 * @index: the live registrations, by address; also read under RCU
 * @lru: the live registrations that may be evicted, oldest first
 * @bytes: the size of the registrations on @lru
 * @entries: the number of registrations on @lru
 * @nr_retired: the number of registrations that have left @index and are still pinned
 * @unpins: the number of registrations unpinned so far, for those who wait for one
 * @exempt: the pinned exports, whose registrations are never evicted
 * @evicted: remembers recent evictions of leased registrations; see xrma_cache_remember()
 *
 * The space's lock guards every field.
 */
struct xrma_cache {
	struct rb_root index;
	struct list_head lru;
	u64 bytes;
	unsigned long entries;
	unsigned long nr_retired;
	unsigned long unpins;
	struct rb_root_cached exempt;
	u32 evicted[1 << XRMA_CACHE_HISTORY_BITS];
};

/**
 * struct xrma_space - an address space that has, or had, a context
 * @node: its entry in the table of spaces, under xrma_spaces_lock
 * @refs: the reference count; a reference keeps @mm allocated, but not its mappings
 * @mm: the address space; constant
 * @id: the random number by which peers know it; constant
 * @status: a page that the process maps read-only; written under @lock
 * @on_start: the notifier for the start of an invalidation, and for exit
 * @on_end: the notifier for the end of an invalidation. It is separate because a notifier
 *	with an end callback may not refuse a start.
 * @notifiers: how many of the two are registered and not yet freed; raised under the mmap
 *	write lock
 * @arm_work: registers the notifiers for a task that has a signal pending
 * @arming: bit 0 is set while @arm_work is queued or running
 * @dmabufs: the dma-bufs that it has imported, which have a lock of their own
 * @lock: guards all the fields below
 * @tgid: the process that last opened a context. Its limits and capabilities apply to work
 *	that is done for peers.
 * @exec_id: that process's self_exec_id, which shows whether it has called exec since
 * @uid: that process's user, who may list the windows and registrations
 * @net_cookie: that process's network namespace, from which they may be listed
 * @dead: the process has exited, or the OOM killer has chosen it
 * @contexts: the number of open contexts
 * @ranges: everything that depends on the pages, as &struct xrma_range
 * @views: the VMAs of the process's own windows that may have PTEs, as &struct xrma_view
 * @snapshots: the snapshots that have begun and not ended
 * @changes: the invalidations in progress
 * @nr_changes: the number of entries of @changes in use
 * @overflow: one range that covers the invalidations for which @changes had no room
 * @nr_overflow: the number of those invalidations
 * @wait: woken when an invalidation or a busy snapshot ends, or pages are unpinned
 * @cache: the registrations
 * @atomics: whose turn it is to do atomics
 */
struct xrma_space {
	struct hlist_node node;
	refcount_t refs;
	struct mm_struct *mm;
	u64 id;
	struct xrma_status *status;
	struct mmu_notifier on_start;
	struct mmu_notifier on_end;
	atomic_t notifiers;
	struct xrma_mm_work arm_work;
	unsigned long arming;
	struct xrma_dmabufs dmabufs;

	spinlock_t lock;
	struct pid *tgid;
	u64 exec_id;
	kuid_t uid;
	u64 net_cookie;
	bool dead;
	unsigned int contexts;
	struct rb_root_cached ranges;
	struct rb_root views;
	struct list_head snapshots;
	struct xrma_change changes[XRMA_SPACE_CHANGES];
	unsigned int nr_changes;
	struct xrma_change overflow;
	unsigned int nr_overflow;
	wait_queue_head_t wait;
	struct xrma_cache cache;
	struct xrma_atomics atomics;
};

/**
 * struct xrma_space_cursor - a position in the table of spaces; all zero is the start
 * @bucket: the hash bucket
 * @id: the lowest id in that bucket that has not been passed
 */
struct xrma_space_cursor {
	unsigned long bucket;
	u64 id;
};

struct xrma_space *xrma_space_open(void);
void xrma_space_close(struct xrma_space *space);
void xrma_space_put(struct xrma_space *space);
int xrma_space_arm(struct xrma_space *space);
bool xrma_space_changing(struct xrma_space *space, unsigned long start, unsigned long end);
struct xrma_space *xrma_space_from(struct xrma_space_cursor *cursor);
void xrma_space_for_each(void (*fn)(struct xrma_space *space, void *arg), void *arg);

static inline bool xrma_space_is_armed(struct xrma_space *space)
{
	return atomic_read_acquire(&space->notifiers) == 2;
}

/* A descriptor works only in the address space that opened it. */
static inline int xrma_space_check(const struct xrma_space *space)
{
	if (space->mm != current->mm)
		return -EBADFD;
	return 0;
}

static inline struct xrma_space *xrma_space_get(struct xrma_space *space)
{
	refcount_inc(&space->refs);
	return space;
}

#endif /* XRMA_SPACE_H */
