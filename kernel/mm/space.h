/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SPACE_H
#define XRMA_SPACE_H

#include <linux/interval_tree.h>
#include <linux/mmu_notifier.h>
#include <linux/wait.h>

#include "../span.h"
#include "../user.h"

/* Invalidations in progress that are tracked exactly; more are lumped together */
#define XRMA_SPACE_CHANGES 8

struct xrma_range;

/**
 * struct xrma_range_ops - what a kind of range does when its pages change
 * @invalidate: stop using [start, end), or start to. May sleep, but neither
 *	allocates nor takes a lock under which anyone does.
 * @wait: optional; wait for what @invalidate started
 * @exit: optional; the owner is going, and its page tables are still there
 * @release: the last reference has gone; under the rules of @invalidate
 */
struct xrma_range_ops {
	void (*invalidate)(struct xrma_range *range, unsigned long start, unsigned long end);
	void (*wait)(struct xrma_range *range);
	void (*exit)(struct xrma_range *range);
	void (*release)(struct xrma_range *range);
};

/**
 * struct xrma_range - something that depends on the pages at some addresses
 * @node: in the space's tree until the last reference goes, so that a walk can
 *	sleep on it and carry on from it
 * @ops: its kind
 * @region: whose revoke invalidates it too, or NULL
 * @refs: its user's, and one for each walk that stands on it
 */
struct xrma_range {
	struct interval_tree_node node;
	const struct xrma_range_ops *ops;
	struct xrma_region *region;
	refcount_t refs;
};

/**
 * struct xrma_probe - one look at the owner's pages
 * @list: in the space
 * @space: the owner
 * @start: first byte
 * @end: byte after the last
 * @stale: the pages may have changed since xrma_probe_begin()
 * @busy: they are being used, and invalidations wait; nothing may block meanwhile
 */
struct xrma_probe {
	struct list_head list;
	struct xrma_space *space;
	unsigned long start;
	unsigned long end;
	bool stale;
	bool busy;
};

struct xrma_change {
	const struct mmu_notifier_range *id;
	unsigned long start;
	unsigned long end;
};

/**
 * struct xrma_cache - a space's registrations
 * @index: the live ones; read under RCU
 * @lru: those that may be evicted, oldest first
 * @bytes: on @lru
 * @entries: on @lru
 * @leaving: out of @index, but still pinned
 * @unpins: grows whenever one is unpinned
 * @keeps: ranges that are exempt from eviction
 */
struct xrma_cache {
	struct rb_root index;
	struct list_head lru;
	u64 bytes;
	unsigned long entries;
	unsigned long leaving;
	unsigned long unpins;
	struct rb_root_cached keeps;
};

/**
 * struct xrma_space - an address space that has, or had, a context
 * @node: in the table of spaces
 * @refs: keeps @mm allocated, though not its mappings
 * @mm: the address space
 * @id: names it to peers
 * @status: shared with the process, which cannot write it
 * @on_start: does all the work
 * @on_end: apart, since a notifier with an end callback may not refuse a start
 * @notifiers: how many of the two are registered, or not yet freed
 * @arm_job: registers them for a task that has a signal pending
 * @arming: bit 0 is set while it is queued or running
 * @lock: protects the rest
 * @tgid: whose limits and capabilities apply to work done for peers
 * @exec_id: unless it has called exec since
 * @uid: who may see its windows and registrations; like @tgid, its last opener
 * @net_cookie: and from where
 * @dead: the process has exited, or been chosen by the OOM killer
 * @contexts: open ones
 * @ranges: what depends on its pages
 * @views: the VMAs of its own windows that may have PTEs
 * @probes: looks in progress
 * @changes: invalidations in progress
 * @nr_changes: used in @changes
 * @more: the hull of those that did not fit
 * @nr_more: their number
 * @wait: for the end of a change, a busy probe or a pin
 * @cache: its registrations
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
	struct xrma_job arm_job;
	unsigned long arming;

	spinlock_t lock;
	struct pid *tgid;
	u64 exec_id;
	kuid_t uid;
	u64 net_cookie;
	bool dead;
	unsigned int contexts;
	struct rb_root_cached ranges;
	struct rb_root views;
	struct list_head probes;
	struct xrma_change changes[XRMA_SPACE_CHANGES];
	unsigned int nr_changes;
	struct xrma_change more;
	unsigned int nr_more;
	wait_queue_head_t wait;
	struct xrma_cache cache;
};

/* A place in the table of spaces; zero is before the first */
struct xrma_space_cursor {
	unsigned long bucket;
	u64 id;
};

struct xrma_space *xrma_space_open(void);
void xrma_space_close(struct xrma_space *space);
void xrma_space_put(struct xrma_space *space);
int xrma_space_arm(struct xrma_space *space);
bool xrma_space_changing(struct xrma_space *space, unsigned long start, unsigned long end);
void xrma_space_quiesce(struct xrma_space *space, unsigned long start, unsigned long end);
bool xrma_space_withdraw(struct xrma_space *space, unsigned long start, unsigned long end,
			 const struct xrma_region *region, bool exit);
void xrma_space_await(struct xrma_space *space, unsigned long start, unsigned long end,
		      const struct xrma_region *region);
struct xrma_space *xrma_space_from(struct xrma_space_cursor *cursor);
void xrma_space_for_each(void (*fn)(struct xrma_space *space, void *arg), void *arg);

void xrma_range_add(struct xrma_space *space, struct xrma_range *range,
		    const struct xrma_range_ops *ops, unsigned long start, unsigned long end);
void xrma_range_put(struct xrma_space *space, struct xrma_range *range);

int xrma_probe_begin(struct xrma_probe *probe, struct xrma_space *space,
		     unsigned long start, unsigned long end, bool wait);
bool xrma_probe_enter(struct xrma_probe *probe);
void xrma_probe_end(struct xrma_probe *probe);

static inline bool xrma_space_is_armed(struct xrma_space *space)
{
	return atomic_read_acquire(&space->notifiers) == 2;
}

/* A descriptor is useless after fork or exec, or in whom it was passed to. */
static inline int xrma_space_check(const struct xrma_space *space)
{
	return space->mm == current->mm ? 0 : -EBADFD;
}

static inline struct xrma_space *xrma_space_get(struct xrma_space *space)
{
	refcount_inc(&space->refs);
	return space;
}

#endif /* XRMA_SPACE_H */
