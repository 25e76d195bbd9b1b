/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_REGION_H
#define XRMA_REGION_H

#include <linux/rhashtable-types.h>
#include <linux/uidgid.h>
#include <linux/wait_bit.h>
#include <uapi/linux/xrma.h>

#include "mm/pinned.h"
#include "mm/space.h"

#define XRMA_RIGHTS (XRMA_READ | XRMA_WRITE)

/* The id of a region that has a short key has this bit, and is that key. */
#define XRMA_SHORT_ID BIT_ULL(63)

/**
 * struct xrma_name - the part of a key that finds a region and gives access to it
 * @id: the region's random id
 * @secret: the region's secret
 */
struct xrma_name {
	u64 id;
	u8 secret[16];
};

enum xrma_region_use {
	XRMA_REGION_UNUSED,	/* nobody has looked it up by its name */
	XRMA_REGION_USED,	/* somebody has */
	XRMA_REGION_RETRACTED,	/* nobody has, and nobody can any more */
};

/**
 * struct xrma_region - an exported range of addresses
 * @node: its entry in the table of regions, until it ends
 * @name: its id and secret
 * @refs: the reference count
 * @ctx: the context that may revoke it, which is only compared
 * @handle: its index among that context's regions
 * @peers_of: with XRMA_EXPORT_FOR_PEERS, the id of that context; else 0
 * @space: the owner
 * @user: who is charged for it
 * @dmabuf: with XRMA_EXPORT_DMABUF, the dma-buf that it lies in and is a user of; else NULL
 * @start: the first byte
 * @length: the number of bytes
 * @flags: the rights and the XRMA_EXPORT_* flags of the export
 * @ended: 0, or the error that every access gets from now on; written once, without a lock
 * @use: whether it has been looked up; changed once, atomically
 * @mode: the System V permissions, with XRMA_EXPORT_MODE
 * @uid: the user whom @mode treats as the owner
 * @gid: the group that @mode treats as the owner's
 * @grants: the number of leases that a transport has granted and not yet destroyed, plus a bias
 *	while @revoked waits for that to fall to zero
 * @revoked: what xrma_region_revoke_async() is to call; set before the bias is added
 * @revoked_arg: the argument of @revoked
 * @ranges: its windows and leases, as &struct xrma_range; under the space's lock
 * @pinned: keeps its pages pinned, with XRMA_EXPORT_PIN
 * @next: the next part of a message, or the next region that a closing context has stopped
 * @rcu: delays the freeing, since lookups take no lock
 *
 * A field that names no guard is constant once the export has returned.
 */
struct xrma_region {
	struct rhash_head node;
	struct xrma_name name;
	refcount_t refs;
	const struct xrma_ctx *ctx;
	u32 handle;
	u32 peers_of;
	struct xrma_space *space;
	struct xrma_user *user;
	struct xrma_dmabuf *dmabuf;
	unsigned long start;
	unsigned long length;
	u32 flags;
	int ended;
	enum xrma_region_use use;
	umode_t mode;
	kuid_t uid;
	kgid_t gid;
	atomic_t grants;
	void (*revoked)(void *arg);
	void *revoked_arg;
	struct list_head ranges;
	struct xrma_pinned pinned;
	struct xrma_region *next;
	struct rcu_head rcu;
};

extern u8 xrma_host[16];

struct xrma_region *xrma_region_create(struct xrma_space *space, struct xrma_user *user,
				       u64 start, u64 length, u32 flags, u32 mode);
bool xrma_region_retract(struct xrma_region *region);
void xrma_region_stop(struct xrma_region *region, bool revoke);
void xrma_region_finish(struct xrma_region *region);
void xrma_region_revoke_async(struct xrma_region *region, void (*done)(void *arg), void *arg);
void xrma_region_end_grant(struct xrma_region *region);
void xrma_region_put(struct xrma_region *region);
struct xrma_region *xrma_region_lookup(u64 id);
struct xrma_region *xrma_region_find(const struct xrma_name *name);
struct xrma_region *xrma_region_find_for(const struct xrma_name *name, u32 context);
struct xrma_region *xrma_region_open(const struct xrma_key *key, u32 rights);
int xrma_region_check(const struct xrma_region *region, u64 offset, u64 length, u32 rights);
void xrma_region_key(const struct xrma_region *region, struct xrma_key *key);
int xrma_key_parse(const struct xrma_key *key, struct xrma_name *name);
bool xrma_name_equal(const struct xrma_name *a, const struct xrma_name *b);
int xrma_region_init(void);
void xrma_region_exit(void);

/* Returns whether @name is a short key, which has no secret. */
static inline bool xrma_name_is_short(const struct xrma_name *name)
{
	return name->id & XRMA_SHORT_ID && !memchr_inv(name->secret, 0, sizeof(name->secret));
}

static inline struct xrma_region *xrma_region_get(struct xrma_region *region)
{
	refcount_inc(&region->refs);
	return region;
}

/* A revoke waits until each grant has been ended. The caller holds the space's lock. */
static inline void xrma_region_begin_grant(struct xrma_region *region)
{
	atomic_inc(&region->grants);
}

static inline void xrma_region_revoke(struct xrma_region *region)
{
	xrma_region_stop(region, true);
	xrma_region_finish(region);
}

#endif /* XRMA_REGION_H */
