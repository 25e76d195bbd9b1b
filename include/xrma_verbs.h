/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libxrma-verbs: a cache of memory registrations that cannot go stale, for
 * programs that post their own work requests. See Documentation/verbs.md.
 *
 * A call that fails returns -1 or NULL, sets errno, and leaves a sentence for
 * xrma_mr_error(). Calls are thread-safe, but for the destroy.
 */
#ifndef XRMA_VERBS_H
#define XRMA_VERBS_H

#include <infiniband/verbs.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct xrma_mr_cache;

/* Zero is the default. */
struct xrma_mr_cache_options {
	uint32_t size;		/* of this struct */
	uint32_t max_entries;
	uint64_t max_bytes;
};

struct xrma_mr_cache_stats {
	uint64_t hits;
	uint64_t misses;
	uint64_t merges;
	uint64_t evictions;
	uint64_t invalidations;
	uint64_t entries;	/* registered now, in use or not */
	uint64_t bytes;		/* likewise */
};

const char *xrma_mr_error(void);

struct xrma_mr_cache *xrma_mr_cache_create(const struct xrma_mr_cache_options *options);
int xrma_mr_cache_destroy(struct xrma_mr_cache *cache);

/* Like ibv_reg_mr() and ibv_dereg_mr(). The result may cover more than was asked. */
struct ibv_mr *xrma_mr_get(struct xrma_mr_cache *cache, struct ibv_pd *pd, const void *addr,
			   size_t len, unsigned int access);
int xrma_mr_put(struct xrma_mr_cache *cache, struct ibv_mr *mr);

/* Deregisters all of @pd's, or of every domain, as ibv_dealloc_pd() needs. */
int xrma_mr_cache_flush(struct xrma_mr_cache *cache, struct ibv_pd *pd);
int xrma_mr_cache_get_stats(struct xrma_mr_cache *cache, struct xrma_mr_cache_stats *stats,
			    size_t size);

#ifdef __cplusplus
}
#endif

#endif /* XRMA_VERBS_H */
