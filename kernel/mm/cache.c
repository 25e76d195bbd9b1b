// SPDX-License-Identifier: GPL-2.0
/*
 * The registration cache.
 *
 * A registration never changes. When its pages do, or it is evicted, it leaves
 * the index at once and is unpinned, by a worker, after its last user has
 * finished. The cache evicts down to a budget of half the owner's limit, which
 * leaves the other half for those that are on their way out.
 */
#include <linux/capability.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "../trace.h"
#include "../user.h"
#include "cache.h"

/* How far the hand looks for an entry that has not been hit, before it takes any */
#define XRMA_CACHE_SCAN 64

atomic_long_t xrma_cache_evictable;

static struct xrma_reg *xrma_reg_of(struct xrma_span *span)
{
	return span ? container_of(span, struct xrma_reg, span) : NULL;
}

/* The owner's, even if the caller is a worker or another process */
static u64 xrma_cache_limit(struct xrma_space *space)
{
	struct task_struct *task;
	u64 limit = 0;

	rcu_read_lock();
	spin_lock(&space->lock);
	task = pid_task(space->tgid, PIDTYPE_TGID);
	if (current->mm == space->mm && !(current->flags & PF_KTHREAD))
		task = current;
	else if (task && READ_ONCE(task->self_exec_id) != space->exec_id)
		task = NULL;
	spin_unlock(&space->lock);
	if (task)
		limit = has_capability_noaudit(task, CAP_IPC_LOCK) ?
			U64_MAX : task_rlimit(task, RLIMIT_MEMLOCK);
	rcu_read_unlock();
	return limit;
}

static u64 xrma_cache_budget(struct xrma_space *space)
{
	return min_t(u64, xrma_cache_limit(space) / 2, xrma_setting(cache_max_bytes));
}

/* What one step of a transfer may take, so that it does not evict the last one */
u64 xrma_cache_share(struct xrma_space *space)
{
	return rounddown_pow_of_two(max_t(u64, xrma_cache_budget(space) / 4, PAGE_SIZE));
}

void xrma_cache_uncharge(struct xrma_space *space, unsigned long bytes)
{
	atomic64_sub(bytes >> PAGE_SHIFT, &space->mm->pinned_vm);
	xrma_object_add(pinned_bytes, -bytes);
}

static void xrma_reg_unpin(struct work_struct *work)
{
	struct xrma_reg *reg = container_of(work, struct xrma_reg, work);
	struct xrma_space *space = reg->space;
	struct xrma_reg_map *map;

	while ((map = reg->maps)) {
		reg->maps = map->next;
		map->release(map);
	}
	unpin_user_pages_dirty_lock(reg->pages, xrma_reg_size(reg) >> PAGE_SHIFT, reg->writable);
	xrma_cache_uncharge(space, xrma_reg_size(reg));
	kvfree(reg->pages);
	kfree_rcu(reg, rcu);

	spin_lock(&space->lock);
	space->cache.leaving--;
	space->cache.unpins++;
	spin_unlock(&space->lock);
	wake_up_all(&space->wait);
	xrma_object_add(registrations, -1);
	xrma_space_put(space);
}

void xrma_reg_put(struct xrma_reg *reg)
{
	if (!refcount_dec_and_test(&reg->refs))
		return;
	INIT_WORK(&reg->work, xrma_reg_unpin);
	queue_work(xrma_wq, &reg->work);
}

/* Puts @reg on the LRU list or takes it off, as it should be now. */
static void xrma_reg_file(struct xrma_reg *reg)
{
	struct xrma_cache *cache = &reg->space->cache;
	bool evictable = reg->live &&
		!interval_tree_iter_first(&cache->keeps, reg->span.start, reg->span.end - 1);

	lockdep_assert_held(&reg->space->lock);
	if (evictable && list_empty(&reg->lru)) {
		list_add_tail(&reg->lru, &cache->lru);
		cache->bytes += xrma_reg_size(reg);
		cache->entries++;
		atomic_long_inc(&xrma_cache_evictable);
	} else if (!evictable && !list_empty(&reg->lru)) {
		list_del_init(&reg->lru);
		cache->bytes -= xrma_reg_size(reg);
		cache->entries--;
		atomic_long_dec(&xrma_cache_evictable);
	}
}

static void xrma_reg_retire(struct xrma_reg *reg)
{
	struct xrma_space *space = reg->space;
	struct xrma_reg_holder *holder, *next;

	WRITE_ONCE(reg->live, false);
	rb_erase(&reg->span.node, &space->cache.index);
	xrma_reg_file(reg);
	space->cache.leaving++;
	list_for_each_entry_safe(holder, next, &reg->holders, list) {
		list_del_init(&holder->list);
		holder->recall(holder);
	}
	if (refcount_dec_and_test(&reg->range.refs)) {
		interval_tree_remove(&reg->range.node, &space->ranges);
		xrma_reg_put(reg);
	}
}

static void xrma_reg_invalidate(struct xrma_range *range, unsigned long start, unsigned long end)
{
	struct xrma_reg *reg = container_of(range, struct xrma_reg, range);

	spin_lock(&reg->space->lock);
	if (reg->live) {
		xrma_count(cache_invalidations);
		trace_xrma_cache_invalidate(reg->space->id, reg->span.start, reg->span.end);
		xrma_reg_retire(reg);
	}
	spin_unlock(&reg->space->lock);
}

static void xrma_reg_release(struct xrma_range *range)
{
	xrma_reg_put(container_of(range, struct xrma_reg, range));
}

static const struct xrma_range_ops xrma_reg_ops = {
	.invalidate = xrma_reg_invalidate,
	.release = xrma_reg_release,
};

static void xrma_reg_evict(struct xrma_reg *reg)
{
	xrma_count(cache_evictions);
	trace_xrma_cache_evict(reg->space->id, reg->span.start, reg->span.end);
	xrma_reg_retire(reg);
}

/* A hit only sets a flag, so the order is approximated as by a clock. */
static bool xrma_cache_evict(struct xrma_space *space)
{
	struct list_head *lru = &space->cache.lru;
	struct xrma_reg *reg;
	int i;

	lockdep_assert_held(&space->lock);
	if (list_empty(lru))
		return false;
	for (i = 0; i < XRMA_CACHE_SCAN; i++) {
		reg = list_first_entry(lru, struct xrma_reg, lru);
		if (!READ_ONCE(reg->used))
			break;
		WRITE_ONCE(reg->used, false);
		list_rotate_left(lru);
	}
	xrma_reg_evict(reg);
	return true;
}

/* Moves the hand over @nr entries, and returns how many of them were idle and have gone. */
unsigned long xrma_cache_shrink(struct xrma_space *space, unsigned long nr)
{
	struct list_head *lru = &space->cache.lru;
	unsigned long freed = 0;

	spin_lock(&space->lock);
	for (nr = min(nr, space->cache.entries); nr && !list_empty(lru); nr--) {
		struct xrma_reg *reg = list_first_entry(lru, struct xrma_reg, lru);

		if (READ_ONCE(reg->used)) {
			WRITE_ONCE(reg->used, false);
			list_rotate_left(lru);
		} else {
			xrma_reg_evict(reg);
			freed++;
		}
	}
	spin_unlock(&space->lock);
	xrma_count_add(cache_shrunk, freed);
	return freed;
}

/* Makes room for one more entry of @bytes, or for none. */
static void xrma_cache_make_room(struct xrma_space *space, unsigned long bytes)
{
	struct xrma_cache *cache = &space->cache;
	u64 budget = xrma_cache_budget(space);

	spin_lock(&space->lock);
	while ((!space->contexts || cache->bytes + bytes > budget ||
		cache->entries + !!bytes > xrma_setting(cache_max_entries)) &&
	       xrma_cache_evict(space))
		cond_resched_lock(&space->lock);
	spin_unlock(&space->lock);
}

void xrma_cache_trim(struct xrma_space *space)
{
	xrma_cache_make_room(space, 0);
}

static void xrma_cache_trim_one(struct xrma_space *space, void *arg)
{
	xrma_cache_trim(space);
}

void xrma_cache_trim_all(void)
{
	xrma_space_for_each(xrma_cache_trim_one, NULL);
}

static bool xrma_cache_try_charge(struct xrma_space *space, unsigned long bytes)
{
	s64 limit = xrma_cache_limit(space) >> PAGE_SHIFT;
	s64 pinned = atomic64_read(&space->mm->pinned_vm);
	s64 nr = bytes >> PAGE_SHIFT;

	do {
		if (pinned + nr > limit)
			return false;
	} while (!atomic64_try_cmpxchg(&space->mm->pinned_vm, &pinned, pinned + nr));
	xrma_object_add(pinned_bytes, bytes);
	return true;
}

/* Charges the owner's RLIMIT_MEMLOCK, evicting if need be and if it may @wait. */
int xrma_cache_charge(struct xrma_space *space, unsigned long bytes, bool wait)
{
	struct xrma_cache *cache = &space->cache;

	for (;;) {
		unsigned long unpins = READ_ONCE(cache->unpins);
		bool hope;
		long left;

		if (xrma_cache_try_charge(space, bytes))
			return 0;
		if (!wait || bytes > xrma_cache_limit(space))
			return -XRMA_EMEMLOCK;

		spin_lock(&space->lock);
		hope = cache->unpins != unpins || cache->leaving || xrma_cache_evict(space);
		spin_unlock(&space->lock);
		if (!hope)
			return -XRMA_EMEMLOCK;
		left = wait_event_killable_timeout(space->wait, READ_ONCE(cache->unpins) != unpins,
						   2 * xrma_setting_jiffies(recall_timeout_ms));
		if (left <= 0)
			return left ? -EINTR : -XRMA_EMEMLOCK;
	}
}

/* The first registration that ends after @addr, with a reference. This is no hit. */
struct xrma_reg *xrma_cache_from(struct xrma_space *space, unsigned long addr)
{
	struct xrma_reg *reg;

	spin_lock(&space->lock);
	reg = xrma_reg_of(xrma_span_from(&space->cache.index, 0, addr));
	if (reg)
		refcount_inc(&reg->refs);
	spin_unlock(&space->lock);
	return reg;
}

/* Takes no lock. The result may stop being live at any time after. */
struct xrma_reg *xrma_cache_find(struct xrma_space *space, unsigned long addr, bool write)
{
	struct xrma_reg *reg;

	rcu_read_lock();
	reg = xrma_reg_of(xrma_span_at(&space->cache.index, 0, addr));
	if (reg && READ_ONCE(reg->live) && reg->writable >= write &&
	    refcount_inc_not_zero(&reg->refs)) {
		if (!READ_ONCE(reg->used))
			WRITE_ONCE(reg->used, true);
	} else {
		reg = NULL;
	}
	rcu_read_unlock();
	return reg;
}

/*
 * A neighbour is merged by pinning its pages again with the new ones. It must be
 * no larger than they are, so each page is pinned a logarithmic number of times.
 */
static bool xrma_cache_absorb(struct xrma_reg *reg, unsigned long *start, unsigned long *end,
			      bool write, unsigned long most)
{
	if (!reg || reg->writable != write || list_empty(&reg->lru) ||
	    refcount_read(&reg->refs) > 1 || xrma_reg_size(reg) > *end - *start ||
	    (min_t(u64, *start, reg->span.start) ^ (max_t(u64, *end, reg->span.end) - 1)) >= most)
		return false;
	*start = min_t(u64, *start, reg->span.start);
	*end = max_t(u64, *end, reg->span.end);
	xrma_count(cache_merges);
	xrma_reg_retire(reg);
	return true;
}

/* Narrows [*start, *end) to the gap around @addr that needs pinning. */
static void xrma_cache_clip(struct xrma_space *space, unsigned long addr, unsigned long *start,
			    unsigned long *end, bool write)
{
	unsigned long pos = *start;
	struct xrma_reg *reg;

	while ((reg = xrma_reg_of(xrma_span_from(&space->cache.index, 0, pos))) &&
	       reg->span.start < *end) {
		pos = reg->span.end;
		if (reg->span.start <= addr && addr < pos)
			xrma_reg_retire(reg);		/* it is read-only */
		else if (reg->writable < write)
			continue;
		else if (pos <= addr)
			*start = pos;
		else
			*end = reg->span.start;
	}
}

/* Decides what to pin. Returns a registration instead if one has turned up. */
static struct xrma_reg *xrma_cache_plan(struct xrma_space *space, unsigned long addr, bool write,
					unsigned long *start, unsigned long *end,
					unsigned long merge_up_to)
{
	struct rb_root *index = &space->cache.index;
	struct xrma_reg *reg;

	spin_lock(&space->lock);
	reg = xrma_cache_find(space, addr, write);
	if (!reg) {
		xrma_cache_clip(space, addr, start, end, write);
		while (xrma_cache_absorb(xrma_reg_of(xrma_span_at(index, 0, *start - 1)),
					 start, end, write, merge_up_to) ||
		       xrma_cache_absorb(xrma_reg_of(xrma_span_at(index, 0, *end)),
					 start, end, write, merge_up_to))
			;
	}
	spin_unlock(&space->lock);
	return reg;
}

static int xrma_cache_insert(struct xrma_space *space, struct xrma_reg *reg,
			     const struct xrma_probe *probe)
{
	struct xrma_cache *cache = &space->cache;
	struct xrma_reg *old;
	int err = 0;

	spin_lock(&space->lock);
	if (!space->contexts)
		err = -EOWNERDEAD;
	else if (probe->stale)
		err = -EAGAIN;
	/* Read-only pins make way; another thread's equal ones win. */
	while (!err && (old = xrma_reg_of(xrma_span_from(&cache->index, 0, reg->span.start))) &&
	       old->span.start < reg->span.end) {
		if (old->writable < reg->writable)
			xrma_reg_retire(old);
		else
			err = -EAGAIN;
	}
	if (!err) {
		refcount_set(&reg->refs, 2);
		reg->space = xrma_space_get(space);
		reg->live = true;
		xrma_range_add(space, &reg->range, &xrma_reg_ops, reg->span.start, reg->span.end);
		xrma_reg_file(reg);
		xrma_span_insert(&cache->index, &reg->span);
		xrma_object_add(registrations, 1);
	}
	spin_unlock(&space->lock);
	return err;
}

/*
 * Pins from @start on, as far towards @end as it can, which must be past @need.
 * Returns -EAGAIN if something changed meanwhile.
 */
static struct xrma_reg *xrma_cache_pin(struct xrma_space *space, unsigned long start,
				       unsigned long end, unsigned long need,
				       unsigned int flags, bool present_only)
{
	unsigned long nr = (end - start) >> PAGE_SHIFT;
	bool write = flags & XRMA_CACHE_WRITE;
	struct xrma_probe probe;
	struct xrma_reg *reg;
	long got = 0;
	int err;

	xrma_cache_make_room(space, end - start);
	err = xrma_cache_charge(space, end - start, !(flags & XRMA_CACHE_NOWAIT) && !present_only);
	if (err)
		return ERR_PTR(err);

	err = -ENOMEM;
	reg = kzalloc(sizeof(*reg), GFP_KERNEL_ACCOUNT);
	if (!reg)
		goto uncharge;
	reg->pages = kvmalloc_array(nr, sizeof(struct page *), GFP_KERNEL_ACCOUNT);
	if (!reg->pages)
		goto free;
	err = xrma_probe_begin(&probe, space, start, end, true);
	if (err)
		goto free;

	got = present_only ? xrma_pages_pin_present(space->mm, start, nr, write, reg->pages) :
			     xrma_pages_pin(space->mm, start, nr, write, reg->pages);
	if (got < 0) {
		/* The error may be a merged neighbour's, or a passing one. */
		err = start < need || (got == -XRMA_EUNPINNABLE && READ_ONCE(probe.stale)) ?
		      -EAGAIN : got;
		got = 0;
	} else if (start + (got << PAGE_SHIFT) <= need) {
		err = -EAGAIN;
	} else {
		reg->span.start = start;
		reg->span.end = start + (got << PAGE_SHIFT);
		reg->writable = write;
		reg->page_size = xrma_pages_size(reg->pages, got);
		INIT_LIST_HEAD(&reg->lru);
		INIT_LIST_HEAD(&reg->holders);
		err = xrma_cache_insert(space, reg, &probe);
	}
	xrma_probe_end(&probe);
	if (!err) {
		xrma_cache_uncharge(space, (nr - got) << PAGE_SHIFT);
		xrma_count(pins);
		trace_xrma_cache_pin(space->id, reg->span.start, reg->span.end);
		return reg;
	}

	unpin_user_pages(reg->pages, got);
free:
	kvfree(reg->pages);
	kfree(reg);
uncharge:
	xrma_cache_uncharge(space, end - start);
	return ERR_PTR(err);
}

/* Saves a peer that makes small accesses from resolving a page at a time. */
static struct xrma_reg *xrma_cache_pin_around(struct xrma_space *space,
					      const struct xrma_want *want, unsigned long most)
{
	unsigned long size = min_t(u64, xrma_setting(pin_around_bytes), most), start, end;
	struct xrma_reg *reg;

	if (!want->ceiling || size <= PAGE_SIZE || want->len >= size)
		return NULL;
	size = rounddown_pow_of_two(size);
	start = max(ALIGN_DOWN(want->addr, size), want->floor & PAGE_MASK);
	end = min(ALIGN_DOWN(want->addr, size) + size, PAGE_ALIGN(want->ceiling));
	reg = xrma_cache_plan(space, want->addr, want->flags & XRMA_CACHE_WRITE, &start, &end, 0);
	if (!reg)
		reg = xrma_cache_pin(space, start, end, want->addr, want->flags, true);
	return IS_ERR(reg) ? NULL : reg;
}

/**
 * xrma_cache_get() - find or make the registration that holds an address
 * @space: the owner, whose mm_users the caller holds
 * @want: what is needed
 *
 * May fault, and so may block for good. A caller that holds a registration must
 * pass XRMA_CACHE_NOWAIT.
 *
 * Return: a registration, which may end short of @want, or an error of pages.h
 */
struct xrma_reg *xrma_cache_get(struct xrma_space *space, const struct xrma_want *want)
{
	bool write = want->flags & XRMA_CACHE_WRITE;
	unsigned long page = want->addr & PAGE_MASK, last = PAGE_ALIGN(want->addr + want->len);
	unsigned long most, start, end;
	struct xrma_reg *reg;
	int err;

	reg = xrma_cache_find(space, page, write);
	if (reg) {
		xrma_count(cache_hits);
		return reg;
	}
	xrma_count(cache_misses);
	err = xrma_space_arm(space);
	if (err)
		return ERR_PTR(err);

	most = min_t(u64, xrma_cache_share(space), XRMA_REG_MAX);
	reg = xrma_cache_pin_around(space, want, most);
	if (reg)
		return reg;
	if (most > XRMA_BLOCK_SIZE &&
	    (last - page <= XRMA_BLOCK_SIZE || !xrma_pages_huge(space->mm, page, write)))
		most = XRMA_BLOCK_SIZE;

	for (;;) {
		start = page;
		/* A short buffer gets one entry, wherever it lies. */
		end = last - page <= most ? last :
		      ALIGN_DOWN(page, min_t(u64, most, XRMA_BLOCK_SIZE)) + most;
		reg = xrma_cache_plan(space, page, write, &start, &end, most);
		if (!reg)
			reg = xrma_cache_pin(space, start, end, page, want->flags, false);

		if (reg == ERR_PTR(-XRMA_EMEMLOCK) && end - start > PAGE_SIZE &&
		    !(want->flags & XRMA_CACHE_NOWAIT))
			most = rounddown_pow_of_two(end - start - 1);
		else if (reg != ERR_PTR(-EAGAIN))
			return reg;
		if (fatal_signal_pending(current))
			return ERR_PTR(-EINTR);
		cond_resched();
	}
}

static void xrma_cache_refile(struct xrma_space *space, const struct interval_tree_node *keep)
{
	unsigned long pos = keep->start;
	struct xrma_reg *reg;

	while ((reg = xrma_reg_of(xrma_span_from(&space->cache.index, 0, pos))) &&
	       reg->span.start <= keep->last) {
		pos = reg->span.end;
		xrma_reg_file(reg);
		cond_resched_lock(&space->lock);
	}
}

/*
 * Exempts a range of the caller's from eviction, and pins it. Even if that
 * fails, xrma_cache_unkeep() must follow.
 */
int xrma_cache_keep(struct xrma_space *space, struct interval_tree_node *keep,
		    unsigned long start, unsigned long len, bool write)
{
	struct xrma_want want = { .addr = start, .flags = write ? XRMA_CACHE_WRITE : 0 };

	keep->start = start;
	keep->last = start + len - 1;
	spin_lock(&space->lock);
	interval_tree_insert(keep, &space->cache.keeps);
	xrma_cache_refile(space, keep);
	spin_unlock(&space->lock);

	if (len > xrma_cache_limit(space))
		return -XRMA_EMEMLOCK;
	while (want.addr <= keep->last) {
		struct xrma_reg *reg;

		want.len = keep->last - want.addr + 1;
		reg = xrma_cache_get(space, &want);
		if (IS_ERR(reg))
			return PTR_ERR(reg);
		want.addr = reg->span.end;
		xrma_reg_put(reg);
	}
	return 0;
}

void xrma_cache_unkeep(struct xrma_space *space, struct interval_tree_node *keep)
{
	spin_lock(&space->lock);
	interval_tree_remove(keep, &space->cache.keeps);
	xrma_cache_refile(space, keep);
	spin_unlock(&space->lock);
	xrma_cache_trim(space);
}
