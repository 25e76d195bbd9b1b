// SPDX-License-Identifier: GPL-2.0
/* The shrinker: memory pressure in a cgroup evicts the idle registrations of that cgroup. */

#include "base/compat.h"
#include "mm/cache.h"
#include "mm/shrinker.h"

#define XRMA_SHRINK_BATCH 32

/**
 * struct xrma_victims - the registrations that one scan has chosen
 * @nr: their number
 * @regs: each of them, with a reference
 *
 * The list's lock nests inside a space's, so they are evicted after the walk.
 */
struct xrma_victims {
	unsigned int nr;
	struct xrma_reg *regs[XRMA_SHRINK_BATCH];
};

struct list_lru xrma_shrinker_lru;
static struct shrinker *xrma_shrinker;

void xrma_shrinker_add(struct xrma_reg *reg)
{
	list_lru_add_obj(&xrma_shrinker_lru, &reg->shrinker_lru);
}

void xrma_shrinker_remove(struct xrma_reg *reg)
{
	list_lru_del_obj(&xrma_shrinker_lru, &reg->shrinker_lru);
}

static unsigned long xrma_shrinker_count(struct shrinker *shrinker, struct shrink_control *control)
{
	unsigned long count = list_lru_shrink_count(&xrma_shrinker_lru, control);

	return count ? count : SHRINK_EMPTY;
}

/* A registration is live while it is on the list, so its count cannot be zero. */
static enum lru_status xrma_shrinker_visit(XRMA_LRU_WALK_PARAMETERS(item, arg))
{
	struct xrma_reg *reg = list_entry(item, struct xrma_reg, shrinker_lru);
	struct xrma_victims *victims = arg;

	if (xrma_reg_age(reg)) {
		refcount_inc(&reg->refs);
		victims->regs[victims->nr++] = reg;
	}
	return LRU_ROTATE;
}

static unsigned long xrma_shrinker_scan(struct shrinker *shrinker, struct shrink_control *control)
{
	unsigned long nr = list_lru_shrink_count(&xrma_shrinker_lru, control), freed = 0;
	struct xrma_victims victims = {};
	unsigned int i;

	/* A longer walk would meet again the entries that it has just aged. */
	nr = min_t(unsigned long, min(nr, control->nr_to_scan), XRMA_SHRINK_BATCH);
	if (!nr)
		return SHRINK_STOP;
	control->nr_scanned = nr;
	list_lru_walk_one(&xrma_shrinker_lru, control->nid, control->memcg, xrma_shrinker_visit,
			  &victims, &nr);
	for (i = 0; i < victims.nr; i++) {
		freed += xrma_reg_try_evict(victims.regs[i]);
		xrma_reg_put(victims.regs[i]);
	}
	xrma_count_add(cache_shrunk, freed);
	return freed;
}

int __init xrma_shrinker_init(void)
{
	xrma_shrinker = xrma_shrinker_create(&xrma_shrinker_lru, xrma_shrinker_count,
					     xrma_shrinker_scan);
	return xrma_shrinker ? 0 : -ENOMEM;
}

void xrma_shrinker_exit(void)
{
	shrinker_free(xrma_shrinker);
	list_lru_destroy(&xrma_shrinker_lru);
}
