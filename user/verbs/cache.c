// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The cache of MRs.
 *
 * An entry is watched before it is registered, so no change of its pages is
 * missed. Entries of one domain and access may overlap, but none lies within
 * another. Ordered by their starts they are therefore ordered by their ends, and
 * a plain binary tree finds one that holds a range.
 */

#include <errno.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xrma.h>
#include <xrma_verbs.h>

#include "lock.h"

#define HINT_BITS	10
#define HINTS		(1 << HINT_BITS)
#define DEFAULT_ENTRIES	16384
#define DEFAULT_BYTES	((uint64_t)4 << 30)
#define REMOTE_ACCESS	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | \
			 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND)

struct range {
	struct ibv_pd *pd;
	unsigned int access;
	uintptr_t start;
	uintptr_t end;
};

struct mr_entry {
	struct ibv_mr *mr;		/* first, as the key of by_mr */
	struct range range;
	struct xrma_watch watch;
	bool watched;
	bool indexed;
	unsigned int hint;		/* the one place in last_got that may name it */
	unsigned long held;
	struct mr_entry *older;		/* in the ring of idle or of held ones */
	struct mr_entry *newer;
};

struct xrma_mr_cache {
	struct xrma_ctx *ctx;
	struct xrma_watcher *watcher;
	const struct xrma_watch_page *page;
	uintptr_t page_size;
	struct xrma_mr_cache_options limits;

	int lock;			/* protects the rest */
	void *by_range;			/* tsearch() trees of ranges, and of entries */
	void *by_mr;
	struct mr_entry *last_got[HINTS];	/* shortcuts into them, by address and by MR */
	struct mr_entry *last_put[HINTS];
	struct mr_entry idle;		/* its newer is the oldest */
	struct mr_entry held;
	struct xrma_mr_cache_stats stats;
};

static __thread char sentence[600];

const char *xrma_mr_error(void)
{
	return sentence[0] ? sentence : "no error";
}

static int fail(int err, const char *what, const char *why)
{
	char buf[128];

	snprintf(sentence, sizeof(sentence), "%s: %s", what,
		 why ? why : strerror_r(err, buf, sizeof(buf)));
	errno = err;
	return -1;
}

static inline int compare_kind(const struct range *a, const struct range *b)
{
	if (a->pd != b->pd)
		return (uintptr_t)a->pd < (uintptr_t)b->pd ? -1 : 1;
	return a->access < b->access ? -1 : a->access > b->access;
}

/* Equal if the node holds the key */
static inline int compare_holder(const void *key, const void *node)
{
	const struct range *a = key, *b = node;
	int order = compare_kind(a, b);

	return order ? order : a->start < b->start ? -1 : a->end > b->end;
}

/* Equal if the key holds the node */
static int compare_held(const void *key, const void *node)
{
	return -compare_holder(node, key);
}

static int compare_mr(const void *key, const void *node)
{
	uintptr_t a = (uintptr_t)*(struct ibv_mr * const *)key;
	uintptr_t b = (uintptr_t)*(struct ibv_mr * const *)node;

	return a < b ? -1 : a > b;
}

static struct mr_entry *find(struct xrma_mr_cache *cache, const struct range *range,
			  int (*compare)(const void *key, const void *node))
{
	char **node = tfind(range, &cache->by_range, compare);

	return node ? (struct mr_entry *)(*node - offsetof(struct mr_entry, range)) : NULL;
}

static unsigned int hint_of(const void *pointer)
{
	return (uint64_t)(uintptr_t)pointer * 0x9e3779b97f4a7c15 >> (64 - HINT_BITS);
}

static void forget_hint(struct mr_entry **hint, const struct mr_entry *entry)
{
	if (*hint == entry)
		*hint = NULL;
}

static size_t size_of(const struct range *range)
{
	return range->end - range->start;
}

static void leave_ring(struct mr_entry *entry)
{
	entry->older->newer = entry->newer;
	entry->newer->older = entry->older;
}

static void join_ring(struct mr_entry *ring, struct mr_entry *entry)
{
	entry->newer = ring;
	entry->older = ring->older;
	ring->older->newer = entry;
	ring->older = entry;
}

static void unwatch(struct xrma_mr_cache *cache, struct mr_entry *entry)
{
	if (entry->watched)
		xrma_unwatch(cache->watcher, &entry->watch);
	entry->watched = false;
}

/* No later get finds it. It goes now, or at its last put. */
static void retire(struct xrma_mr_cache *cache, struct mr_entry *entry)
{
	if (entry->indexed)
		tdelete(&entry->range, &cache->by_range, compare_holder);
	entry->indexed = false;
	forget_hint(&cache->last_got[entry->hint], entry);
	unwatch(cache, entry);
	if (entry->held)
		return;
	leave_ring(entry);
	cache->stats.entries--;
	cache->stats.bytes -= size_of(&entry->range);
	if (entry->mr) {
		tdelete(entry, &cache->by_mr, compare_mr);
		forget_hint(&cache->last_put[hint_of(entry->mr)], entry);
		ibv_dereg_mr(entry->mr);
	}
	free(entry);
}

static void reap(struct xrma_mr_cache *cache)
{
	uint64_t fired[32];
	int nr;

	while ((nr = xrma_watcher_fired(cache->watcher, fired, 32)) > 0) {
		cache->stats.invalidations += (uint64_t)nr;
		while (nr--)
			retire(cache, (struct mr_entry *)(uintptr_t)fired[nr]);
	}
}

/* In a forked child the lock may be held for good, and the MRs are the parent's. */
static inline int enter(struct xrma_mr_cache *cache)
{
	if (!cache->page->ours)
		return fail(EBADFD, "cannot use the cache",
			    "it belongs to another process; create a new one after fork");
	lock(&cache->lock);
	if (__atomic_load_n(&cache->page->fired, __ATOMIC_ACQUIRE))
		reap(cache);
	return 0;
}

static bool evict(struct xrma_mr_cache *cache)
{
	if (cache->idle.newer == &cache->idle)
		return false;
	cache->stats.evictions++;
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what was freed has left the ring */
	retire(cache, cache->idle.newer);
	return true;
}

static inline void trim(struct xrma_mr_cache *cache)
{
	while ((cache->stats.entries > cache->limits.max_entries ||
		cache->stats.bytes > cache->limits.max_bytes) && evict(cache))
		;
}

/*
 * Widens @range over the neighbour that holds @byte. That must be no larger, so
 * that each page is registered a logarithmic number of times.
 */
static bool absorb(struct xrma_mr_cache *cache, struct range *range, uintptr_t byte)
{
	struct range probe = { range->pd, range->access, byte, byte + 1 };
	struct mr_entry *old = byte < UINTPTR_MAX ? find(cache, &probe, compare_holder) : NULL;

	if (!old || old->held || size_of(&old->range) > size_of(range) ||
	    size_of(&old->range) + size_of(range) > cache->limits.max_bytes / 4)
		return false;
	if (old->range.start < range->start)
		range->start = old->range.start;
	if (old->range.end > range->end)
		range->end = old->range.end;
	cache->stats.merges++;
	retire(cache, old);
	return true;
}

/* Lets go of the lock meanwhile. Idle entries make way for one that does not fit. */
static int enrol(struct xrma_mr_cache *cache, struct mr_entry *entry)
{
	const struct range *range = &entry->range;

	for (;;) {
		uint64_t bytes;
		int err;

		unlock(&cache->lock);
		entry->mr = ibv_reg_mr_iova2(range->pd, (void *)range->start, size_of(range),
					     range->start, range->access);
		err = errno;
		lock(&cache->lock);
		if (entry->mr)
			return 0;
		bytes = cache->stats.bytes;
		if ((err != ENOMEM && err != EAGAIN && err != ENOSPC && err != EBUSY) ||
		    !evict(cache))
			return err;
		while (bytes - cache->stats.bytes < size_of(range) && evict(cache))
			;
	}
}

static void publish(struct xrma_mr_cache *cache, struct mr_entry *entry)
{
	struct mr_entry *old;

	/* Another thread may have been quicker. */
	if (!entry->watched || find(cache, &entry->range, compare_holder))
		return;
	while ((old = find(cache, &entry->range, compare_held)))
		retire(cache, old);
	entry->indexed = tsearch(&entry->range, &cache->by_range, compare_holder);
}

/* An entry that gets no watch serves its caller, and goes at the put. */
static struct ibv_mr *create(struct xrma_mr_cache *cache, const struct range *range)
{
	struct mr_entry *entry = calloc(1, sizeof(*entry));
	int err;

	if (!entry)
		return NULL;
	entry->range = *range;
	entry->held = 1;
	join_ring(&cache->held, entry);
	cache->stats.entries++;
	cache->stats.bytes += size_of(range);
	trim(cache);
	do {
		entry->watched = !xrma_watch(cache->watcher, (void *)range->start, size_of(range),
					     (uintptr_t)entry, &entry->watch);
	} while (!entry->watched && errno == EDQUOT && evict(cache));

	err = enrol(cache, entry);
	if (!err && tsearch(entry, &cache->by_mr, compare_mr)) {
		publish(cache, entry);
		return entry->mr;
	}
	entry->held = 0;
	retire(cache, entry);
	errno = err ? err : ENOMEM;
	return NULL;
}

static struct ibv_mr *miss(struct xrma_mr_cache *cache, struct range want)
{
	struct range merged;
	struct ibv_mr *mr;

	cache->stats.misses++;
	/* A new rkey must not reach bytes that were not asked for. */
	if (!(want.access & REMOTE_ACCESS)) {
		want.start &= -cache->page_size;
		want.end = (want.end + cache->page_size - 1) & -cache->page_size;
	}
	merged = want;
	while (!(want.access & REMOTE_ACCESS) &&
	       (absorb(cache, &merged, merged.start - 1) || absorb(cache, &merged, merged.end)))
		;
	mr = create(cache, &merged);
	if (!mr && size_of(&merged) != size_of(&want))
		mr = create(cache, &want);
	if (!mr)
		fail(errno, "cannot register the buffer",
		     errno == ENOMEM ? "it is over 'ulimit -l', with nothing to evict" : NULL);
	return mr;
}

static struct mr_entry *find_holder(struct xrma_mr_cache *cache, const struct range *want)
{
	unsigned int hint = hint_of((void *)want->start);
	struct mr_entry *entry = cache->last_got[hint];

	if (entry && !compare_holder(want, &entry->range))
		return entry;
	entry = find(cache, want, compare_holder);
	if (entry) {
		forget_hint(&cache->last_got[entry->hint], entry);
		entry->hint = hint;
		cache->last_got[hint] = entry;
	}
	return entry;
}

static struct mr_entry *find_mr(struct xrma_mr_cache *cache, struct ibv_mr *mr)
{
	struct mr_entry **hint = &cache->last_put[hint_of(mr)], **node;

	if (!*hint || (*hint)->mr != mr) {
		node = tfind(&mr, &cache->by_mr, compare_mr);
		*hint = node ? *node : NULL;
	}
	return *hint;
}

struct ibv_mr *xrma_mr_get(struct xrma_mr_cache *cache, struct ibv_pd *pd, const void *addr,
			   size_t len, unsigned int access)
{
	struct range want = { pd, access, (uintptr_t)addr, (uintptr_t)addr + len };
	struct mr_entry *entry;
	struct ibv_mr *mr;

	if (!pd || want.end <= want.start || want.end > -cache->page_size ||
	    access & IBV_ACCESS_ZERO_BASED) {
		fail(EINVAL, "cannot register the buffer",
		     "it needs a domain, a length that does not overflow, and its own addresses");
		return NULL;
	}
	if (enter(cache))
		return NULL;
	entry = find_holder(cache, &want);
	if (entry && xrma_watch_fired(&entry->watch)) {
		cache->stats.invalidations++;
		retire(cache, entry);
		entry = NULL;
	}
	if (entry && !entry->held++) {
		leave_ring(entry);
		join_ring(&cache->held, entry);
	}
	cache->stats.hits += !!entry;
	mr = entry ? entry->mr : miss(cache, want);
	unlock(&cache->lock);
	return mr;
}

int xrma_mr_put(struct xrma_mr_cache *cache, struct ibv_mr *mr)
{
	struct mr_entry *entry;

	if (enter(cache))
		return -1;
	entry = find_mr(cache, mr);
	if (entry && !entry->held)
		entry = NULL;
	if (entry && !--entry->held) {
		leave_ring(entry);
		join_ring(&cache->idle, entry);
		if (!entry->indexed)
			retire(cache, entry);
		trim(cache);
	}
	unlock(&cache->lock);
	return entry ? 0 : fail(EINVAL, "cannot put the MR", "it is not held from this cache");
}

int xrma_mr_cache_flush(struct xrma_mr_cache *cache, struct ibv_pd *pd)
{
	struct mr_entry *entry, *next;
	bool busy = false;

	if (enter(cache))
		return -1;
	for (entry = cache->idle.newer; entry != &cache->idle; entry = next) {
		next = entry->newer;
		if (!pd || entry->range.pd == pd)
			retire(cache, entry);
	}
	for (entry = cache->held.newer; entry != &cache->held; entry = entry->newer)
		busy |= !pd || entry->range.pd == pd;
	unlock(&cache->lock);
	return busy ? fail(EBUSY, "cannot empty the cache", "some MRs have not been put") : 0;
}

int xrma_mr_cache_get_stats(struct xrma_mr_cache *cache, struct xrma_mr_cache_stats *stats,
			    size_t size)
{
	if (enter(cache))
		return -1;
	memset(stats, 0, size);
	memcpy(stats, &cache->stats, size < sizeof(*stats) ? size : sizeof(*stats));
	unlock(&cache->lock);
	return 0;
}

static int read_options(struct xrma_mr_cache_options *limits,
			const struct xrma_mr_cache_options *options)
{
	struct rlimit memlock;

	if (options) {
		if (options->size < sizeof(*options) || options->size > 4096)
			return fail(EINVAL, "cannot create a cache",
				    "the options' size is not set");
		for (size_t i = sizeof(*options); i < options->size; i++)
			if (((const char *)options)[i])
				return fail(E2BIG, "cannot create a cache",
					    "the library is older than an option that was set");
		*limits = *options;
	}
	if (!limits->max_entries)
		limits->max_entries = DEFAULT_ENTRIES;
	if (!limits->max_bytes) {
		limits->max_bytes = DEFAULT_BYTES;
		/* Root has the limit too, but is not held to it. */
		if (geteuid() && !getrlimit(RLIMIT_MEMLOCK, &memlock) &&
		    memlock.rlim_cur / 2 < DEFAULT_BYTES)
			limits->max_bytes = memlock.rlim_cur / 2;
	}
	return 0;
}

struct xrma_mr_cache *xrma_mr_cache_create(const struct xrma_mr_cache_options *options)
{
	struct xrma_mr_cache_options limits = {};
	struct xrma_mr_cache *cache;

	if (read_options(&limits, options))
		return NULL;
	cache = calloc(1, sizeof(*cache));
	if (!cache) {
		fail(ENOMEM, "cannot create a cache", NULL);
		return NULL;
	}
	cache->ctx = xrma_open(NULL);
	cache->watcher = cache->ctx ? xrma_watcher_create(cache->ctx, limits.max_entries) : NULL;
	if (!cache->watcher) {
		fail(errno, "cannot create a cache", xrma_error());
		xrma_close(cache->ctx);
		free(cache);
		return NULL;
	}
	cache->page = xrma_watcher_page(cache->watcher);
	cache->page_size = (uintptr_t)getpagesize();
	cache->limits = limits;
	cache->idle = (struct mr_entry) { .older = &cache->idle, .newer = &cache->idle };
	cache->held = (struct mr_entry) { .older = &cache->held, .newer = &cache->held };
	return cache;
}

/* A forked child lets go of the descriptors alone: the rest may have been in mid-change. */
int xrma_mr_cache_destroy(struct xrma_mr_cache *cache)
{
	if (!cache)
		return 0;
	if (cache->page->ours && xrma_mr_cache_flush(cache, NULL))
		return -1;
	xrma_close(cache->ctx);
	free(cache);
	return 0;
}
