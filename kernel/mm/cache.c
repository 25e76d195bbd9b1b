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
#include <linux/hash.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "base/trace.h"
#include "base/user.h"
#include "mm/cache.h"
#include "mm/pinned.h"
#include "mm/shrinker.h"

/* An eviction passes over this many entries that have been hit, and then takes any. */
#define XRMA_CACHE_SCAN 64

/* An entry of the eviction history holds a page number above this many bits of @comebacks. */
#define XRMA_COMEBACK_BITS 3
#define XRMA_MAX_COMEBACKS 4

static struct kmem_cache *xrma_reg_slab;

/* Returns the live registration that holds @addr, or NULL. */
struct xrma_reg *xrma_cache_at(struct xrma_space *space, unsigned long addr)
{
	struct xrma_span *span = xrma_span_at(&space->cache.index, 0, addr);

	return span ? container_of(span, struct xrma_reg, span) : NULL;
}

/* Returns the first live registration that ends after @addr, or NULL. */
struct xrma_reg *xrma_cache_next(struct xrma_space *space, unsigned long addr)
{
	struct xrma_span *span = xrma_span_from(&space->cache.index, 0, addr);

	return span ? container_of(span, struct xrma_reg, span) : NULL;
}

/* A module can ask the security modules about a capability only for the current credentials. */
static bool xrma_task_may_lock_any(struct task_struct *task)
{
	const struct cred *cred, *own;
	bool capable;

	if (task == current)
		return ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
	cred = get_task_cred(task);
	own = override_creds(cred);
	capable = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK);
	revert_creds(own);
	put_cred(cred);
	return capable;
}

/* Returns the owner's limit on pinned bytes, even to a worker or another process. */
u64 xrma_cache_limit(struct xrma_space *space)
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
	if (task && xrma_task_may_lock_any(task))
		limit = U64_MAX;
	else if (task)
		limit = task_rlimit(task, RLIMIT_MEMLOCK);
	rcu_read_unlock();
	return limit;
}

/* Returns the bytes that may stay pinned for no other reason than that they are cached. */
u64 xrma_cache_budget(struct xrma_space *space)
{
	return min_t(u64, xrma_cache_limit(space) / 2, xrma_setting(cache_max_bytes));
}

/* Returns the bytes that one step of a transfer may pin without evicting the step before. */
u64 xrma_cache_share(struct xrma_space *space)
{
	return rounddown_pow_of_two(max_t(u64, xrma_cache_budget(space) / 4, PAGE_SIZE));
}

void xrma_cache_uncharge(struct xrma_space *space, unsigned long bytes)
{
	atomic64_sub(bytes >> PAGE_SHIFT, &space->mm->pinned_vm);
	xrma_object_add(pinned_bytes, -bytes);
}

/* The owner's memory cgroup is charged, so that its pressure is what shrinks the entry. */
static struct xrma_reg *xrma_reg_alloc(struct xrma_space *space, unsigned long nr)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(space->mm);
	struct mem_cgroup *old = set_active_memcg(memcg);
	struct page **pages;
	struct xrma_reg *reg;

	pages = kvmalloc_array(nr, sizeof(*pages), GFP_KERNEL_ACCOUNT);
	reg = kmem_cache_alloc_lru(xrma_reg_slab, &xrma_shrinker_lru, GFP_KERNEL | __GFP_ZERO);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	if (!reg || !pages) {
		if (reg)
			kmem_cache_free(xrma_reg_slab, reg);
		kvfree(pages);
		return NULL;
	}
	reg->pages = pages;
	INIT_LIST_HEAD(&reg->lru);
	INIT_LIST_HEAD(&reg->shrinker_lru);
	INIT_LIST_HEAD(&reg->holders);
	return reg;
}

static void xrma_reg_free_rcu(struct rcu_head *rcu)
{
	kmem_cache_free(xrma_reg_slab, container_of(rcu, struct xrma_reg, rcu));
}

static void xrma_reg_unpin(struct work_struct *work)
{
	struct xrma_reg *reg = container_of(work, struct xrma_reg, work);
	struct xrma_space *space = reg->space;
	struct xrma_reg_map *map;

	WARN_ON_ONCE(reg->live || !list_empty(&reg->holders));
	while ((map = reg->maps)) {
		reg->maps = map->next;
		map->release(map);
	}
	unpin_user_pages_dirty_lock(reg->pages, xrma_reg_size(reg) >> PAGE_SHIFT, reg->writable);
	xrma_cache_uncharge(space, xrma_reg_size(reg));
	kvfree(reg->pages);
	call_rcu(&reg->rcu, xrma_reg_free_rcu);

	spin_lock(&space->lock);
	space->cache.nr_retired--;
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
	if (xrma_reg_is_dmabuf(reg)) {
		complete(reg->unused);
		return;
	}
	INIT_WORK(&reg->work, xrma_reg_unpin);
	queue_work(xrma_wq, &reg->work);
}

/* Adds @new to @list and returns it. If its owner has an entry there, @new is released instead. */
struct xrma_reg_map *xrma_reg_map_add(struct xrma_reg_map **list, struct xrma_reg_map *new)
{
	struct xrma_reg_map *old;

	do {
		new->next = READ_ONCE(*list);
		old = xrma_reg_map_find(list, new->owner);
		if (old) {
			new->release(new);
			return old;
		}
	} while (cmpxchg(list, new->next, new) != new->next);
	return new;
}

static void xrma_reg_recall_holders(struct xrma_reg *reg)
{
	struct xrma_reg_holder *holder, *next;

	lockdep_assert_held(&reg->space->lock);
	list_for_each_entry_safe(holder, next, &reg->holders, list) {
		list_del_init(&holder->list);
		holder->recall(holder);
	}
}

/* Ends the life of a dma-buf's registration, and recalls its holders. */
void xrma_reg_withdraw(struct xrma_reg *reg)
{
	spin_lock(&reg->space->lock);
	WRITE_ONCE(reg->live, false);
	xrma_reg_recall_holders(reg);
	spin_unlock(&reg->space->lock);
}

/* A registration belongs on the LRU list while it is live and not exempt. */
static void xrma_reg_update_lru(struct xrma_reg *reg)
{
	struct xrma_cache *cache = &reg->space->cache;
	bool evictable = reg->live &&
		!interval_tree_iter_first(&cache->exempt, reg->span.start, reg->span.end - 1);

	lockdep_assert_held(&reg->space->lock);
	if (evictable && list_empty(&reg->lru)) {
		list_add_tail(&reg->lru, &cache->lru);
		cache->bytes += xrma_reg_size(reg);
		cache->entries++;
		xrma_shrinker_add(reg);
	} else if (!evictable && !list_empty(&reg->lru)) {
		list_del_init(&reg->lru);
		cache->bytes -= xrma_reg_size(reg);
		cache->entries--;
		xrma_shrinker_remove(reg);
	}
}

/* Takes @reg out of the cache and recalls its holders. The last user unpins it. */
void xrma_reg_retire(struct xrma_reg *reg)
{
	struct xrma_space *space = reg->space;

	lockdep_assert_held(&space->lock);
	if (WARN_ON_ONCE(!reg->live))
		return;
	WRITE_ONCE(reg->live, false);
	rb_erase(&reg->span.node, &space->cache.index);
	xrma_reg_update_lru(reg);
	space->cache.nr_retired++;
	xrma_reg_recall_holders(reg);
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
		xrma_pinned_lost(reg->space, reg->span.start, reg->span.end);
	}
	spin_unlock(&reg->space->lock);
}

static void xrma_reg_release(struct xrma_range *range)
{
	xrma_reg_put(container_of(range, struct xrma_reg, range));
}

static struct xrma_reg *xrma_reg_of_range(struct xrma_range *range)
{
	return container_of(range, struct xrma_reg, range);
}

static const struct xrma_range_ops xrma_reg_ops = {
	.invalidate = xrma_reg_invalidate,
	.release = xrma_reg_release,
	.reg = xrma_reg_of_range,
};

/* Returns whether @reg is only cached: it is neither leased nor part of a pinned export. */
bool xrma_reg_is_idle(struct xrma_reg *reg)
{
	bool idle;

	spin_lock(&reg->space->lock);
	idle = !list_empty(&reg->lru) && list_empty(&reg->holders);
	spin_unlock(&reg->space->lock);
	return idle;
}

static u32 *xrma_cache_history(struct xrma_cache *cache, unsigned long page)
{
	return &cache->evicted[hash_long(PFN_DOWN(page), XRMA_CACHE_HISTORY_BITS)];
}

/*
 * The owner cannot see a peer's use of a lease, which is one-sided. It does see the peer come
 * back for a lease that was evicted while in use, and so it remembers evictions for a while.
 */
static void xrma_cache_remember(struct xrma_cache *cache, const struct xrma_reg *reg)
{
	u32 comebacks = min(reg->comebacks + 1, XRMA_MAX_COMEBACKS);

	*xrma_cache_history(cache, reg->wanted) =
		PFN_DOWN(reg->wanted) << XRMA_COMEBACK_BITS | comebacks;
}

/* An entry that comes back stays twice as long as the time before. */
static void xrma_cache_note_comeback(struct xrma_cache *cache, struct xrma_reg *reg)
{
	u32 tag = PFN_DOWN(reg->wanted) << XRMA_COMEBACK_BITS;
	u32 *entry = xrma_cache_history(cache, reg->wanted);
	u32 comebacks = *entry ^ tag;

	if (!comebacks || comebacks > XRMA_MAX_COMEBACKS)
		return;
	reg->comebacks = comebacks;
	reg->passes = BIT(comebacks);
	*entry = 0;
}

/* The clock passes @reg. Returns whether it has become old enough to be evicted. */
bool xrma_reg_age(struct xrma_reg *reg)
{
	u8 passes = READ_ONCE(reg->passes);

	if (READ_ONCE(reg->used)) {
		WRITE_ONCE(reg->used, false);
		return false;
	}
	if (passes)
		WRITE_ONCE(reg->passes, passes - 1);
	return !passes;
}

static void xrma_reg_evict(struct xrma_reg *reg)
{
	if (!list_empty(&reg->holders))
		xrma_cache_remember(&reg->space->cache, reg);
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
		if (xrma_reg_age(reg))
			break;
		list_rotate_left(lru);
	}
	xrma_reg_evict(reg);
	return true;
}

/* Returns false if @reg has already left the cache, or has become exempt. */
bool xrma_reg_try_evict(struct xrma_reg *reg)
{
	bool evictable;

	spin_lock(&reg->space->lock);
	evictable = !list_empty(&reg->lru);
	if (evictable)
		xrma_reg_evict(reg);
	spin_unlock(&reg->space->lock);
	return evictable;
}

/* Evicts until the cache is within its limits, with room for an entry of @bytes if not 0. */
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
		bool will_unpin;
		long left;

		if (xrma_cache_try_charge(space, bytes))
			return 0;
		if (!wait || bytes > xrma_cache_limit(space))
			return -XRMA_EMEMLOCK;

		spin_lock(&space->lock);
		will_unpin = cache->unpins != unpins || cache->nr_retired;
		if (!will_unpin)
			will_unpin = xrma_cache_evict(space);
		spin_unlock(&space->lock);
		if (!will_unpin)
			return -XRMA_EMEMLOCK;
		left = wait_event_killable_timeout(space->wait, READ_ONCE(cache->unpins) != unpins,
						   2 * xrma_setting_jiffies(recall_timeout_ms));
		if (left < 0)
			return -EINTR;
		if (!left)
			return -XRMA_EMEMLOCK;
	}
}

/* Returns the first registration that ends after @addr, with a reference, for a listing. */
struct xrma_reg *xrma_cache_from(struct xrma_space *space, unsigned long addr)
{
	struct xrma_reg *reg;

	spin_lock(&space->lock);
	reg = xrma_cache_next(space, addr);
	if (reg)
		refcount_inc(&reg->refs);
	spin_unlock(&space->lock);
	return reg;
}

/* Looks @addr up without a lock, so the result may stop being live at any time. */
struct xrma_reg *xrma_cache_find(struct xrma_space *space, unsigned long addr, bool write)
{
	struct xrma_reg *reg;

	rcu_read_lock();
	reg = xrma_cache_at(space, addr);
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

static int xrma_cache_insert(struct xrma_space *space, struct xrma_reg *reg,
			     const struct xrma_snapshot *snapshot)
{
	/* The steps of a long transfer come back too, but must not push each other out. */
	bool small = xrma_reg_size(reg) <= xrma_cache_share(space) / 4;
	struct xrma_cache *cache = &space->cache;
	struct xrma_reg *old;
	int err = 0;

	spin_lock(&space->lock);
	if (!space->contexts)
		err = -EOWNERDEAD;
	else if (snapshot->stale)
		err = -EAGAIN;
	/* A writable pin replaces a read-only one. Otherwise the earlier pin stays. */
	while (!err && (old = xrma_cache_next(space, reg->span.start)) &&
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
		if (small)
			xrma_cache_note_comeback(cache, reg);
		xrma_range_add(space, &reg->range, &xrma_reg_ops, reg->span.start, reg->span.end);
		xrma_reg_update_lru(reg);
		xrma_span_insert(&cache->index, &reg->span);
		xrma_object_add(registrations, 1);
	}
	spin_unlock(&space->lock);
	return err;
}

/* Sets the @cow of @reg, and unpins those of its @nr pages that differ. Returns how many stay. */
static long xrma_reg_note_cow(struct xrma_reg *reg, struct mm_struct *mm, unsigned long start,
			      long nr)
{
	long kept = nr;

	reg->cow = xrma_pages_cow(mm, start, &kept, reg->pages);
	unpin_user_pages(reg->pages + kept, nr - kept);
	return kept;
}

/*
 * Pins from @start on, as far towards @end as it can, which must be past @need.
 * Returns -EAGAIN if something changed meanwhile.
 */
struct xrma_reg *xrma_cache_pin(struct xrma_space *space, unsigned long start, unsigned long end,
				unsigned long need, unsigned int flags, bool present_only)
{
	unsigned long nr = (end - start) >> PAGE_SHIFT;
	bool write = flags & XRMA_CACHE_WRITE;
	enum xrma_pin_use use = write ? XRMA_PIN_WRITE : XRMA_PIN_READ;
	struct xrma_snapshot snapshot;
	struct xrma_reg *reg;
	long got = 0;
	int err;

	xrma_cache_make_room(space, end - start);
	err = xrma_cache_charge(space, end - start, !(flags & XRMA_CACHE_NOWAIT) && !present_only);
	if (err)
		return ERR_PTR(err);

	err = -ENOMEM;
	reg = xrma_reg_alloc(space, nr);
	if (!reg)
		goto uncharge;
	err = xrma_snapshot_begin(&snapshot, space, start, end, true);
	if (err)
		goto free;

	if (present_only)
		got = xrma_pages_pin_present(space->mm, start, nr, use, reg->pages);
	else
		got = xrma_pages_pin(space->mm, start, nr, use, reg->pages);
	if (got > 0 && !write)
		got = xrma_reg_note_cow(reg, space->mm, start, got);
	if (got < 0) {
		err = got;
		/* The error may be a merged neighbour's, or that of a passing migration. */
		if (start < need || (got == -XRMA_EUNPINNABLE && READ_ONCE(snapshot.stale)))
			err = -EAGAIN;
		got = 0;
	} else if (start + (got << PAGE_SHIFT) <= need) {
		err = -EAGAIN;
	} else {
		reg->span.start = start;
		reg->span.end = start + (got << PAGE_SHIFT);
		reg->writable = write;
		reg->page_size = xrma_pages_size(reg->pages, got);
		reg->wanted = need & PAGE_MASK;
		err = xrma_cache_insert(space, reg, &snapshot);
	}
	xrma_snapshot_end(&snapshot);
	if (!err) {
		xrma_cache_uncharge(space, (nr - got) << PAGE_SHIFT);
		xrma_count(pins);
		trace_xrma_cache_pin(space->id, reg->span.start, reg->span.end);
		return reg;
	}

	unpin_user_pages(reg->pages, got);
free:
	kvfree(reg->pages);
	kmem_cache_free(xrma_reg_slab, reg);
uncharge:
	xrma_cache_uncharge(space, end - start);
	return ERR_PTR(err);
}

/* The exempt ranges have changed within [start, end). This may drop the lock for a moment. */
void xrma_cache_update_lru(struct xrma_space *space, unsigned long start, unsigned long end)
{
	struct xrma_reg *reg;

	lockdep_assert_held(&space->lock);
	while ((reg = xrma_cache_next(space, start)) && reg->span.start < end) {
		start = reg->span.end;
		xrma_reg_update_lru(reg);
		cond_resched_lock(&space->lock);
	}
}

int __init xrma_cache_init(void)
{
	int err;

	xrma_reg_slab = KMEM_CACHE(xrma_reg, SLAB_ACCOUNT);
	if (!xrma_reg_slab)
		return -ENOMEM;
	err = xrma_shrinker_init();
	if (err)
		kmem_cache_destroy(xrma_reg_slab);
	return err;
}

/* Every space has gone. */
void xrma_cache_exit(void)
{
	xrma_shrinker_exit();
	rcu_barrier();
	kmem_cache_destroy(xrma_reg_slab);
}
