// SPDX-License-Identifier: GPL-2.0
/* Under memory pressure, every process gives up idle registrations in proportion. */

#include "../compat.h"
#include "cache.h"

struct xrma_shrink {
	unsigned long wanted;
	unsigned long total;
	unsigned long freed;
};

static struct shrinker *xrma_shrinker;

static unsigned long xrma_shrinker_count(struct shrinker *shrinker, struct shrink_control *control)
{
	return atomic_long_read(&xrma_cache_evictable) ?: SHRINK_EMPTY;
}

static void xrma_shrink_space(struct xrma_space *space, void *arg)
{
	struct xrma_shrink *shrink = arg;
	unsigned long share = READ_ONCE(space->cache.entries) * shrink->wanted;

	shrink->freed += xrma_cache_shrink(space, DIV_ROUND_UP(share, shrink->total));
}

static unsigned long xrma_shrinker_scan(struct shrinker *shrinker, struct shrink_control *control)
{
	struct xrma_shrink shrink = {
		.wanted = control->nr_to_scan,
		.total = atomic_long_read(&xrma_cache_evictable),
	};

	if (!shrink.total)
		return SHRINK_STOP;
	xrma_space_for_each(xrma_shrink_space, &shrink);
	return shrink.freed;
}

int __init xrma_shrinker_init(void)
{
	xrma_shrinker = xrma_shrinker_create(xrma_shrinker_count, xrma_shrinker_scan);
	return xrma_shrinker ? 0 : -ENOMEM;
}

void xrma_shrinker_exit(void)
{
	shrinker_free(xrma_shrinker);
}
