// SPDX-License-Identifier: GPL-2.0
/* Regions and their keys: who may reach which addresses. */
#include <crypto/algapi.h>
#include <linux/cred.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "base/user.h"
#include "mm/pinned.h"
#include "mm/region.h"

#define XRMA_EXPORT_FLAGS (XRMA_RIGHTS | XRMA_EXPORT_LINGER | XRMA_EXPORT_PIN | \
			   XRMA_EXPORT_CPU_ATOMICS | XRMA_EXPORT_MODE | XRMA_EXPORT_WHOLE_PAGES | \
			   XRMA_EXPORT_FOR_PEERS | XRMA_EXPORT_DMABUF)

/* The other flags are about windows, pages and the CPU's atomics, none of which a dma-buf has. */
#define XRMA_DMABUF_FLAGS (XRMA_RIGHTS | XRMA_EXPORT_FOR_PEERS | XRMA_EXPORT_DMABUF)

/* This is added to a region's grants while an asynchronous revoke waits for them. */
#define XRMA_GRANTS_BIAS (1 << 30)

u8 xrma_host[16] __ro_after_init;
static struct rhashtable xrma_regions;
static atomic64_t xrma_short_ids;

static const struct rhashtable_params xrma_region_params = {
	.head_offset = offsetof(struct xrma_region, node),
	.key_offset = offsetof(struct xrma_region, name.id),
	.key_len = sizeof(u64),
	.automatic_shrinking = true,
};

int xrma_key_parse(const struct xrma_key *key, struct xrma_name *name)
{
	if (key->magic != cpu_to_le32(XRMA_KEY_MAGIC) || key->end != key->magic)
		return -EBADMSG;
	if (key->version != XRMA_KEY_VERSION || key->kind > XRMA_KEY_SHORT)
		return -EPROTONOSUPPORT;
	if (key->kind != XRMA_KEY_SECRET && (memchr_inv(key->host, 0, sizeof(key->host)) ||
					     memchr_inv(key->secret, 0, sizeof(key->secret))))
		return -EBADMSG;
	name->id = le64_to_cpu(key->id);
	memcpy(name->secret, key->secret, sizeof(name->secret));
	return 0;
}

void xrma_region_key(const struct xrma_region *region, struct xrma_key *key)
{
	*key = (struct xrma_key) {
		.magic = cpu_to_le32(XRMA_KEY_MAGIC),
		.version = XRMA_KEY_VERSION,
		.kind = XRMA_KEY_SECRET,
		.flags = cpu_to_le16(region->flags),
		.id = cpu_to_le64(region->name.id),
		.length = cpu_to_le64(region->length),
		.skew = cpu_to_le32(offset_in_page(region->start)),
		.end = cpu_to_le32(XRMA_KEY_MAGIC),
	};
	memcpy(key->host, xrma_host, sizeof(key->host));
	memcpy(key->secret, region->name.secret, sizeof(key->secret));
}

bool xrma_name_equal(const struct xrma_name *a, const struct xrma_name *b)
{
	return a->id == b->id && !crypto_memneq(a->secret, b->secret, sizeof(a->secret));
}

/* Ids are never reused, so one that is not here has been revoked. */
struct xrma_region *xrma_region_lookup(u64 id)
{
	struct xrma_region *region;

	rcu_read_lock();
	region = rhashtable_lookup(&xrma_regions, &id, xrma_region_params);
	if (!region || !refcount_inc_not_zero(&region->refs))
		region = ERR_PTR(-EKEYREVOKED);
	rcu_read_unlock();
	return region;
}

/* Settles what becomes of an unused region. Returns whether that is @use. */
static bool xrma_region_settle(struct xrma_region *region, enum xrma_region_use use)
{
	if (READ_ONCE(region->use) == XRMA_REGION_UNUSED)
		cmpxchg(&region->use, XRMA_REGION_UNUSED, use);
	return READ_ONCE(region->use) == use;
}

struct xrma_region *xrma_region_find(const struct xrma_name *name)
{
	struct xrma_region *region = xrma_region_lookup(name->id);
	int err;

	if (IS_ERR(region))
		return region;
	if (!xrma_name_equal(&region->name, name))
		err = -EKEYREJECTED;
	else if (!xrma_region_settle(region, XRMA_REGION_USED))
		err = -EKEYREVOKED;
	else
		return region;
	xrma_region_put(region);
	return ERR_PTR(err);
}

/* Like xrma_region_find(), for a peer that @context has admitted by its secret; or 0 for none. */
struct xrma_region *xrma_region_find_for(const struct xrma_name *name, u32 context)
{
	struct xrma_region *region;

	if (likely(!xrma_name_is_short(name)))
		return xrma_region_find(name);
	if (!context)
		return ERR_PTR(-EKEYREJECTED);
	region = xrma_region_lookup(name->id);
	if (IS_ERR(region) || READ_ONCE(region->peers_of) == context)
		return region;
	xrma_region_put(region);
	return ERR_PTR(-EXDEV);
}

/* Makes sure that nobody ever finds @region. Returns false, and does nothing, if somebody has. */
bool xrma_region_retract(struct xrma_region *region)
{
	return xrma_region_settle(region, XRMA_REGION_RETRACTED);
}

/* This is the permission check of System V IPC. */
static bool xrma_region_permits(const struct xrma_region *region, u32 rights)
{
	umode_t mode = region->mode, wanted = rights & XRMA_WRITE ? 6 : 4;

	if (uid_eq(current_euid(), region->uid))
		mode >>= 6;
	else if (in_egroup_p(region->gid))
		mode >>= 3;
	return !(wanted & ~mode) || capable(CAP_IPC_OWNER);
}

/* Returns the region on this host that @key names, if the caller may have @rights to it. */
struct xrma_region *xrma_region_open(const struct xrma_key *key, u32 rights)
{
	struct xrma_region *region;
	struct xrma_name name;
	int err;

	err = xrma_key_parse(key, &name);
	if (err)
		return ERR_PTR(err);
	if (key->kind == XRMA_KEY_MODE)
		region = xrma_region_lookup(name.id);
	else if (key->kind == XRMA_KEY_SECRET && !memcmp(key->host, xrma_host, sizeof(xrma_host)))
		region = xrma_region_find(&name);
	else
		return ERR_PTR(-EXDEV);
	if (IS_ERR(region))
		return region;

	if (key->kind == XRMA_KEY_MODE && !(region->flags & XRMA_EXPORT_MODE))
		err = -EKEYREJECTED;
	else if (key->kind == XRMA_KEY_MODE && rights && !xrma_region_permits(region, rights))
		err = -EACCES;
	else
		err = xrma_region_check(region, 0, 0, rights);
	if (!err)
		return region;
	xrma_region_put(region);
	return ERR_PTR(err);
}

int xrma_region_check(const struct xrma_region *region, u64 offset, u64 length, u32 rights)
{
	if (rights & ~region->flags)
		return -EACCES;
	if (offset + length < offset)
		return -EOVERFLOW;
	if (offset + length > region->length)
		return -ERANGE;
	if (!atomic_read(&region->space->mm->mm_users))
		return -EOWNERDEAD;
	return READ_ONCE(region->ended);
}

static void xrma_region_choose_name(struct xrma_region *region)
{
	/* These come from a batch, whereas get_random_bytes() runs its cipher each time. */
	u64 secret[] = { get_random_u64(), get_random_u64() };
	struct xrma_name *name = &region->name;

	memcpy(name->secret, secret, sizeof(name->secret));
	/*
	 * An odd factor makes each count a different short key, and one that is far from its
	 * neighbours. Any other id is positive, so that it can serve as an XPMEM segid.
	 */
	if (region->flags & XRMA_EXPORT_FOR_PEERS)
		name->id = atomic64_inc_return(&xrma_short_ids) * GOLDEN_RATIO_64 | XRMA_SHORT_ID;
	else
		name->id = max_t(u64, get_random_u64() >> 1, 1);
}

/* With XRMA_EXPORT_DMABUF, the range is in a dma-buf of @space, of which the caller is a user. */
struct xrma_region *xrma_region_create(struct xrma_space *space, struct xrma_user *user,
				       u64 start, u64 length, u32 flags, u32 mode)
{
	struct xrma_region *region;
	int err;

	if (flags & ~XRMA_EXPORT_FLAGS || !(flags & XRMA_RIGHTS) ||
	    mode & ~(flags & XRMA_EXPORT_MODE ? 0777 : 0))
		return ERR_PTR(-EINVAL);
	/* A short key can be guessed, so it must not open a region to the mode check. */
	if (flags & XRMA_EXPORT_FOR_PEERS && flags & XRMA_EXPORT_MODE)
		return ERR_PTR(-EINVAL);
	if (flags & XRMA_EXPORT_DMABUF && (flags & ~XRMA_DMABUF_FLAGS || !length))
		return ERR_PTR(-EINVAL);
	if (!length) {
		/* A region with a mode is an XPMEM segment, which cannot be empty. */
		if (flags & XRMA_EXPORT_MODE)
			return ERR_PTR(-EINVAL);
		/* An empty region has no address, and nothing to pin. */
		start = 0;
		flags &= ~XRMA_EXPORT_PIN;
	}
	if (start + length < start)
		return ERR_PTR(-EOVERFLOW);
	if (start + length > TASK_SIZE && !(flags & XRMA_EXPORT_DMABUF))
		return ERR_PTR(-EINVAL);
	if (flags & XRMA_EXPORT_WHOLE_PAGES) {
		length = PAGE_ALIGN(offset_in_page(start) + length);
		start &= PAGE_MASK;
	}

	err = xrma_user_charge(user, regions, 1);
	if (err)
		return ERR_PTR(err);
	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region) {
		xrma_user_uncharge(user, regions, 1);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&region->refs, 1);
	region->space = xrma_space_get(space);
	region->user = xrma_user_get(user);
	if (flags & XRMA_EXPORT_DMABUF)
		region->dmabuf = xrma_dmabuf_get(xrma_dmabuf_at(space, start));
	region->start = start;
	region->length = length;
	region->flags = flags;
	region->mode = mode;
	region->uid = current_euid();
	region->gid = current_egid();
	INIT_LIST_HEAD(&region->ranges);

	do {
		xrma_region_choose_name(region);
		err = rhashtable_lookup_insert_fast(&xrma_regions, &region->node,
						    xrma_region_params);
	} while (err == -EEXIST);
	if (err) {
		xrma_user_uncharge(user, regions, 1);
		xrma_region_put(region);
		return ERR_PTR(-ENOMEM);
	}

	if (flags & XRMA_EXPORT_PIN)
		err = xrma_pinned_start(region);
	if (!err)
		return region;
	xrma_region_revoke(region);
	return ERR_PTR(err);
}

/* Begins to end every access through @region. Without @revoke, windows may linger. */
void xrma_region_stop(struct xrma_region *region, bool revoke)
{
	unsigned long start = region->start, end = start + region->length;
	struct xrma_range *range = NULL;

	rhashtable_remove_fast(&xrma_regions, &region->node, xrma_region_params);
	WRITE_ONCE(region->ended, revoke ? -EKEYREVOKED : -EOWNERDEAD);
	xrma_space_quiesce(region->space, start, end);
	while ((range = xrma_range_next_of(region, range))) {
		if (!revoke && range->ops->exit)
			range->ops->exit(range);
		range->ops->invalidate(range, start, end);
	}
}

/* Waits for peers after xrma_region_stop(), and drops the creator's reference. */
void xrma_region_finish(struct xrma_region *region)
{
	struct xrma_range *range = NULL;

	while ((range = xrma_range_next_of(region, range)))
		xrma_range_wait(range);
	wait_var_event(&region->grants, !atomic_read(&region->grants));
	if (region->flags & XRMA_EXPORT_PIN)
		xrma_pinned_stop(region);
	xrma_user_uncharge(region->user, regions, 1);
	xrma_region_put(region);
}

/* The last grant has ended, so there is nobody left to wait for. */
static void xrma_region_finish_async(struct xrma_region *region)
{
	void (*done)(void *arg) = region->revoked;
	void *arg = region->revoked_arg;

	atomic_set(&region->grants, 0);
	xrma_region_finish(region);
	done(arg);
}

/* Revokes @region, and waits for no peer. @done is called without locks, perhaps at once. */
void xrma_region_revoke_async(struct xrma_region *region, void (*done)(void *arg), void *arg)
{
	xrma_region_stop(region, true);
	region->revoked = done;
	region->revoked_arg = arg;
	if (atomic_add_return(XRMA_GRANTS_BIAS, &region->grants) == XRMA_GRANTS_BIAS)
		xrma_region_finish_async(region);
}

/* The caller holds a reference, and no lock. */
void xrma_region_end_grant(struct xrma_region *region)
{
	int left = atomic_dec_return(&region->grants);

	if (!left)
		wake_up_var(&region->grants);
	else if (left == XRMA_GRANTS_BIAS)
		xrma_region_finish_async(region);
}

void xrma_region_put(struct xrma_region *region)
{
	if (!refcount_dec_and_test(&region->refs))
		return;
	WARN_ON_ONCE(atomic_read(&region->grants));
	if (region->dmabuf)
		xrma_dmabuf_put(region->dmabuf);
	xrma_space_put(region->space);
	xrma_user_put(region->user);
	memzero_explicit(region->name.secret, sizeof(region->name.secret));
	kfree_rcu(region, rcu);
}

int __init xrma_region_init(void)
{
	int err;

	err = get_random_bytes_wait(xrma_host, sizeof(xrma_host));
	if (err)
		return err;
	/* A short key of one host is then unlikely to be one of another. */
	atomic64_set(&xrma_short_ids, get_random_u64());
	return rhashtable_init(&xrma_regions, &xrma_region_params);
}

void xrma_region_exit(void)
{
	rhashtable_destroy(&xrma_regions);
}
