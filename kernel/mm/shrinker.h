/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SHRINKER_H
#define XRMA_SHRINKER_H

#include <linux/list_lru.h>

struct xrma_reg;

/* This lists the registrations that may be evicted, by memory cgroup and node. */
extern struct list_lru xrma_shrinker_lru;

void xrma_shrinker_add(struct xrma_reg *reg);
void xrma_shrinker_remove(struct xrma_reg *reg);
int xrma_shrinker_init(void);
void xrma_shrinker_exit(void);

#endif /* XRMA_SHRINKER_H */
