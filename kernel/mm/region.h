/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_REGION_H
#define XRMA_REGION_H

#include <linux/rhashtable-types.h>
#include <linux/uidgid.h>
#include <uapi/linux/xrma.h>

#include "space.h"

#define XRMA_RIGHTS (XRMA_READ | XRMA_WRITE)

/* What it takes to find a region and be let in */
struct xrma_name {
	u64 id;
	u8 secret[16];
};

/**
 * struct xrma_region - an exported range of addresses
 * @node: in the table of regions, until it ends
 * @name: its id and secret
 * @refs: references
 * @ctx: the context that may revoke it; only compared
 * @handle: in that context
 * @space: the owner
 * @user: who is charged
 * @start: first byte
 * @length: bytes
 * @flags: of the export
 * @ended: 0, or what an access fails with from now on
 * @mode: with XRMA_EXPORT_MODE
 * @uid: whom @mode treats as the owner
 * @gid: and as the group
 * @mrs: MRs that give access to it
 * @keep: with XRMA_EXPORT_PIN, its exemption from eviction
 * @next: among those that a closing context has stopped
 * @rcu: lookups are lockless
 */
struct xrma_region {
	struct rhash_head node;
	struct xrma_name name;
	refcount_t refs;
	const struct xrma_ctx *ctx;
	u32 handle;
	struct xrma_space *space;
	struct xrma_user *user;
	unsigned long start;
	unsigned long length;
	u32 flags;
	int ended;
	umode_t mode;
	kuid_t uid;
	kgid_t gid;
	atomic_t mrs;
	struct interval_tree_node keep;
	struct xrma_region *next;
	struct rcu_head rcu;
};

extern u8 xrma_host[16];

struct xrma_region *xrma_region_create(struct xrma_space *space, struct xrma_user *user,
				       u64 start, u64 length, u32 flags, u32 mode);
void xrma_region_stop(struct xrma_region *region, bool revoke);
void xrma_region_finish(struct xrma_region *region);
void xrma_region_put(struct xrma_region *region);
struct xrma_region *xrma_region_find(const struct xrma_name *name);
struct xrma_region *xrma_region_open(const struct xrma_key *key, u32 rights);
int xrma_region_check(const struct xrma_region *region, u64 offset, u64 length, u32 rights);
void xrma_region_key(const struct xrma_region *region, struct xrma_key *key);
int xrma_key_parse(const struct xrma_key *key, struct xrma_name *name);
bool xrma_name_equal(const struct xrma_name *a, const struct xrma_name *b);
int xrma_region_init(void);
void xrma_region_exit(void);

static inline struct xrma_region *xrma_region_get(struct xrma_region *region)
{
	refcount_inc(&region->refs);
	return region;
}

static inline void xrma_region_revoke(struct xrma_region *region)
{
	xrma_region_stop(region, true);
	xrma_region_finish(region);
}

#endif /* XRMA_REGION_H */
