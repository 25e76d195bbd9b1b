// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Windows, and the process's one cache of them.
 *
 * A window follows its owner's mappings by itself, so only the end of its region
 * can make it stale. The kernel then changes an epoch in a shared page, and each
 * window has its key checked again on its next hit.
 */
#include <endian.h>
#include <inttypes.h>
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "private.h"
#include "wiped.h"

#define IDLE_WINDOWS 1024

/* Offsets count from the page in which the region starts. */
struct window {
	struct xrma_key key;
	unsigned int rights;
	uint64_t start;
	uint64_t end;
	char *addr;
	unsigned long held;
	uint32_t epoch;
	bool indexed;
	struct window *older;
	struct window *newer;
};

/* In a page that fork wipes, as the child has none of the windows */
struct cache {
	pthread_mutex_t lock;
	const struct xrma_status *status;
	void *by_key;			/* tsearch() trees of disjoint ranges */
	void *by_addr;
	struct window *oldest;		/* of the idle ones */
	struct window *newest;
	size_t idle;
	size_t limit;
	bool limit_set;
};

static struct xrma_wiped wiped;
static struct cache *cache;
static size_t page_size;
static pthread_once_t cache_once = PTHREAD_ONCE_INIT;

static void cache_place(void)
{
	page_size = (size_t)getpagesize();
	cache = xrma_wiped_page(&wiped);
}

static int cache_lock(void)
{
	pthread_once(&cache_once, cache_place);
	if (!cache)
		return xrma_fail(ENOMEM, "no memory for the cache of windows");
	pthread_mutex_lock(&cache->lock);
	return 0;
}

static int compare_key(const void *left, const void *right)
{
	const struct window *a = left, *b = right;
	int order = memcmp(&a->key, &b->key, sizeof(a->key));

	if (order || a->rights != b->rights)
		return order ? order : a->rights < b->rights ? -1 : 1;
	return a->end <= b->start ? -1 : b->end <= a->start;
}

static int compare_addr(const void *left, const void *right)
{
	const struct window *a = left, *b = right;

	if ((uintptr_t)a->addr + (a->end - a->start) <= (uintptr_t)b->addr)
		return -1;
	return (uintptr_t)b->addr + (b->end - b->start) <= (uintptr_t)a->addr;
}

static struct window *find(void * const *tree, const struct window *probe,
			   int (*compare)(const void *left, const void *right))
{
	struct window **node = tfind(probe, tree, compare);

	return node ? *node : NULL;
}

static void hold(struct window *window)
{
	if (window->held++)
		return;
	*(window->older ? &window->older->newer : &cache->oldest) = window->newer;
	*(window->newer ? &window->newer->older : &cache->newest) = window->older;
	cache->idle--;
}

static void destroy(struct window *window)
{
	tdelete(window, &cache->by_addr, compare_addr);
	munmap(window->addr, window->end - window->start);
	free(window);
}

/* No later attach finds it. It goes now, or at its last detach. */
static void retire(struct window *window)
{
	tdelete(window, &cache->by_key, compare_key);
	window->indexed = false;
	if (!window->held) {
		hold(window);
		destroy(window);
	}
}

static void trim(size_t limit)
{
	while (cache->idle > limit)
		retire(cache->oldest);
}

static void release(struct window *window)
{
	if (--window->held)
		return;
	if (!window->indexed) {
		destroy(window);
		return;
	}
	window->older = cache->newest;
	window->newer = NULL;
	*(cache->newest ? &cache->newest->newer : &cache->oldest) = window;
	cache->newest = window;
	cache->idle++;
	trim(cache->limit_set ? cache->limit : IDLE_WINDOWS);
}

static void *map(struct xrma_ctx *ctx, const struct xrma_key *key, uint64_t offset, uint64_t len,
		 unsigned int flags, void *addr)
{
	struct xrma_attach_args args = {
		.key = *key, .offset = offset, .length = len, .addr = (uintptr_t)addr,
		       .flags = flags,
	};

	if (!ioctl(ctx->fd, XRMA_IOC_ATTACH, &args))
		return (void *)(uintptr_t)args.addr;
	xrma_explain(errno, XRMA_DOING_ATTACH, "cannot attach %" PRIu64 " bytes at offset %" PRIu64,
		     len, offset);
	return NULL;
}

static uint32_t epoch(void)
{
	return __atomic_load_n(&cache->status->epoch, __ATOMIC_ACQUIRE);
}

static bool still_valid(struct xrma_ctx *ctx, struct window *window)
{
	uint32_t now = epoch();

	if (window->epoch != now) {
		struct xrma_key_args args = { .key = window->key };

		if (ioctl(ctx->fd, XRMA_IOC_QUERY, &args))
			return false;
		window->epoch = now;
	}
	return true;
}

/* Widens @new over the idle windows that it touches. Held ones stay as they are. */
static void merge(struct window *new)
{
	struct window probe = *new, *old;

	probe.start = new->start - !!new->start;
	probe.end = probe.start + 1;
	old = find(&cache->by_key, &probe, compare_key);
	if (old && !old->held && old->start < new->start)
		new->start = old->start;
	probe.start = new->end;
	probe.end = probe.start + 1;
	old = find(&cache->by_key, &probe, compare_key);
	if (old && !old->held)
		new->end = old->end;
}

static struct window *miss(struct xrma_ctx *ctx, const struct window *want, uint64_t skew)
{
	struct window *window = malloc(sizeof(*window)), *old;

	if (!window) {
		xrma_fail(ENOMEM, "no memory for a window");
		return NULL;
	}
	*window = *want;
	window->held = 1;
	window->epoch = epoch();
	merge(window);
	window->addr = map(ctx, &want->key, window->start - skew, window->end - window->start,
			   want->rights, NULL);
	if (!window->addr) {
		free(window);
		return NULL;
	}

	/* One that its holder has unmapped, against the rules, must not be found here. */
	while ((old = find(&cache->by_addr, window, compare_addr))) {
		if (old->indexed)
			tdelete(old, &cache->by_key, compare_key);
		hold(old);
		tdelete(old, &cache->by_addr, compare_addr);
		free(old);
	}
	while ((old = find(&cache->by_key, window, compare_key)))
		retire(old);
	/* Without these it is an uncached window, which xrma_detach() also takes. */
	if (tsearch(window, &cache->by_addr, compare_addr))
		window->indexed = tsearch(window, &cache->by_key, compare_key);
	else
		window->held = 0;
	return window;
}

static void *attach_cached(struct xrma_ctx *ctx, const struct window *want, uint64_t offset,
			   uint64_t skew)
{
	struct window *window;
	char *addr;

	if (!cache->status) {
		void *status = mmap(NULL, page_size, PROT_READ, MAP_SHARED, ctx->fd, 0);

		if (status == MAP_FAILED) {
			xrma_explain(errno, XRMA_DOING_ATTACH, "cannot attach");
			return NULL;
		}
		cache->status = status;
	}

	window = find(&cache->by_key, want, compare_key);
	if (window && window->start <= want->start && want->end <= window->end) {
		if (still_valid(ctx, window)) {
			hold(window);
			return window->addr + (offset + skew - window->start);
		}
		retire(window);
	}
	window = miss(ctx, want, skew);
	if (!window)
		return NULL;
	addr = window->addr + (offset + skew - window->start);
	if (!window->held)
		free(window);
	return addr;
}

void *xrma_attach(struct xrma_ctx *ctx, const struct xrma_key *key, uint64_t offset, size_t len,
		  unsigned int flags)
{
	uint64_t skew = le32toh(key->skew), length = xrma_key_length(key);
	struct window want = { .key = *key, .rights = flags };
	void *addr;

	/* The kernel says what is wrong with a request that the cache cannot take. */
	if (flags & ~(XRMA_READ | XRMA_WRITE) || !len || offset > length || len > length - offset ||
	    length > INT64_MAX)
		return map(ctx, key, offset, len, flags & ~XRMA_ATTACH_UNCACHED, NULL);
	if (cache_lock())
		return NULL;
	want.start = (offset + skew) & -(uint64_t)page_size;
	want.end = (offset + skew + len + page_size - 1) & -(uint64_t)page_size;
	if (want.start < skew || want.end > skew + length)
		addr = map(ctx, key, offset, len, flags, NULL);
	else
		addr = attach_cached(ctx, &want, offset, skew);
	pthread_mutex_unlock(&cache->lock);
	return addr;
}

void *xrma_attach_at(struct xrma_ctx *ctx, const struct xrma_key *key, uint64_t offset,
		     size_t len, unsigned int flags, void *addr)
{
	return map(ctx, key, offset, len, (flags & ~XRMA_ATTACH_UNCACHED) | XRMA_ATTACH_FIXED,
		   addr);
}

int xrma_detach(struct xrma_ctx *ctx, const void *addr)
{
	struct xrma_detach_args args = { .addr = (uintptr_t)addr };
	struct window probe = { .addr = (char *)addr, .end = 1 }, *window;
	int err = 0;

	if (cache_lock())
		return -1;
	window = find(&cache->by_addr, &probe, compare_addr);
	if (window && window->held)
		release(window);
	else if (window)
		err = EINVAL;
	pthread_mutex_unlock(&cache->lock);

	if (!window && ioctl(ctx->fd, XRMA_IOC_DETACH, &args))
		err = errno;
	return err ? xrma_explain(err, XRMA_DOING_DETACH, "cannot detach %p", addr) : 0;
}

int xrma_attach_cache_limit(size_t idle_windows)
{
	if (cache_lock())
		return -1;
	cache->limit = idle_windows;
	cache->limit_set = true;
	trim(idle_windows);
	pthread_mutex_unlock(&cache->lock);
	return 0;
}

/* Lets go of all that is not held, so that the module can be unloaded. */
void xrma_attach_cache_flush(void)
{
	if (cache_lock())
		return;
	trim(0);
	if (cache->status && !cache->by_addr) {
		munmap((void *)cache->status, page_size);
		cache->status = NULL;
	}
	pthread_mutex_unlock(&cache->lock);
}
