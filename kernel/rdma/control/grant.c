// SPDX-License-Identifier: GPL-2.0
/* Making leases: for what a resolve wants, which is checked and pinned, or for a long message. */
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "mm/miss.h"
#include "rdma/control/attachment.h"
#include "rdma/control/grant.h"
#include "rdma/control/link.h"
#include "rdma/control/resolve.h"
#include "rdma/hw/mr.h"

/* After a refusal, the peer emulates this much before it asks again. */
#define XRMA_REFUSED_BYTES SZ_256K

/* No MR is longer than this, since some drivers keep its length in 32 bits. */
#define XRMA_LEASE_MAX SZ_1G

/* The outcome of one try to make a lease */
enum xrma_grant_result {
	XRMA_GRANT_MADE,
	XRMA_GRANT_STALE,	/* its pages have changed meanwhile */
	XRMA_GRANT_FAILED,	/* the grant has an error, or a cause */
};

/**
 * struct xrma_grant - the progress of one resolve, or of one offer
 * @request: the resolve, or NULL
 * @link: the link that the leases are for
 * @leases: the list that they are put on
 * @want: the index of the want that is being served
 * @region: the region of that want
 * @rights: the XRMA_WIRE_MAY_* rights that it asks for
 * @addr: the first of its addresses that has no lease yet
 * @end: the address after its last
 * @error: why no more can be granted
 * @cause: why no more can be granted, where the peer can emulate instead
 * @bytes: the bytes that have been leased
 * @nr: the leases that have been made
 * @made: their addresses, with the region's id as the set
 */
struct xrma_grant {
	struct xrma_request *request;
	struct xrma_link *link;
	struct list_head *leases;
	u8 want;
	struct xrma_region *region;
	u32 rights;
	unsigned long addr;
	unsigned long end;
	int error;
	enum xrma_cause cause;
	u64 bytes;
	unsigned int nr;
	struct xrma_span made[XRMA_WIRE_LEASES];
};

static enum xrma_grant_result xrma_grant_fail(struct xrma_grant *grant, int err)
{
	/* A bad address in the region is a remote one to the peer. */
	grant->error = err == -EFAULT ? -ENXIO : err;
	return XRMA_GRANT_FAILED;
}

static enum xrma_grant_result xrma_grant_refuse(struct xrma_grant *grant, enum xrma_cause cause)
{
	grant->cause = cause;
	return XRMA_GRANT_FAILED;
}

/* Makes an MR that covers the grant's next address, and as much of @reg around it as one can. */
static struct ib_mr *xrma_grant_make_mr(struct xrma_grant *grant, struct xrma_reg *reg,
					const struct xrma_dma *dma, unsigned long *start)
{
	struct xrma_region *region = grant->region;
	struct xrma_qp *qp = &grant->link->qp;
	unsigned long first = max_t(u64, reg->span.start, region->start);
	unsigned long end = min_t(u64, reg->span.end, region->start + region->length);
	unsigned long page = qp->device->base_page_size, base, reach;
	struct ib_mr *mr;

	if (qp->device->page_sizes & reg->page_size)
		page = reg->page_size;
	base = ALIGN_DOWN(first, page);
	reach = min_t(u64, qp->device->max_mr_pages * page, XRMA_LEASE_MAX);
	*start = max(first, base + rounddown(grant->addr - base, reach));
	end = *start + min_t(u64, end - *start, XRMA_LEASE_MAX);
	mr = xrma_mr_create(qp, dma, *start - reg->span.start, end - *start, reg->page_size);
	if (IS_ERR(mr) || grant->addr < *start + mr->length)
		return mr;

	/* The DMA mapping has forced smaller pages, so that MR ended too early. */
	xrma_mr_put(qp, mr);
	*start = grant->addr;
	return xrma_mr_create(qp, dma, *start - reg->span.start, end - *start, reg->page_size);
}

/* Adds a lease that has its MR to the grant, if its pages are still those at its addresses. */
static enum xrma_grant_result xrma_grant_add(struct xrma_grant *grant, struct xrma_lease *lease,
					     unsigned long start)
{
	enum xrma_grant_result result = XRMA_GRANT_MADE;
	unsigned long end = start + lease->mr->length;
	struct xrma_region *region = grant->region;
	struct xrma_space *space = region->space;
	int ended;

	spin_lock(&space->lock);
	ended = READ_ONCE(region->ended);
	if (ended)
		result = xrma_grant_fail(grant, ended);
	else if (space->dead)
		result = xrma_grant_fail(grant, -EOWNERDEAD);
	else if (!lease->reg->live || xrma_space_changing(space, start, end))
		result = XRMA_GRANT_STALE;
	else
		xrma_lease_publish(lease, start, grant->leases);
	spin_unlock(&space->lock);
	if (result != XRMA_GRANT_MADE)
		return result;

	grant->made[grant->nr++] =
		(struct xrma_span) { .set = region->name.id, .start = start, .end = end };
	grant->bytes += end - start;
	grant->addr = end;
	return result;
}

/* Gives @lease its MR and its id, and adds it to the grant. */
static enum xrma_grant_result xrma_grant_register(struct xrma_grant *grant,
						  struct xrma_lease *lease)
{
	struct xrma_link *link = grant->link;
	struct xrma_dma *dma;
	unsigned long start;
	struct ib_mr *mr;
	int err;
	u32 id;

	lockdep_assert_held(&link->qp.lock);
	if (xrma_link_error(link))
		return xrma_grant_fail(grant, -ECONNRESET);
	dma = xrma_dma_get(lease->reg, link->qp.device);
	if (dma == ERR_PTR(-XRMA_EBOUNCED))
		return xrma_grant_refuse(grant, XRMA_CAUSE_DMA);
	if (IS_ERR(dma))
		return xrma_grant_fail(grant, PTR_ERR(dma));
	mr = xrma_grant_make_mr(grant, lease->reg, dma, &start);
	if (IS_ERR(mr))
		return xrma_grant_refuse(grant, XRMA_CAUSE_MRS);

	lease->mr = mr;
	lease->wire.rkey = cpu_to_le32(mr->rkey);
	lease->wire.generation = cpu_to_le64(get_random_u64());
	lease->wire.offset = cpu_to_le64(start - grant->region->start);
	lease->wire.length = cpu_to_le64(mr->length);
	lease->wire.iova = cpu_to_le64(mr->iova);
	lease->wire.page_shift = ilog2(mr->page_size);
	err = xa_alloc(&link->leases.by_id, &id, lease, xa_limit_32b, GFP_KERNEL_ACCOUNT);
	if (err)
		return xrma_grant_fail(grant, err);
	lease->wire.id = cpu_to_le32(id);
	return xrma_grant_add(grant, lease, start);
}

static enum xrma_grant_result __xrma_grant_lease(struct xrma_grant *grant, struct xrma_reg *reg)
{
	struct xrma_lease *lease = kzalloc(sizeof(*lease), GFP_KERNEL_ACCOUNT);
	u32 pinned_for = reg->writable ? XRMA_RIGHTS : XRMA_READ;
	struct xrma_link *link = grant->link;
	enum xrma_grant_result result;
	int err;

	if (!lease)
		return xrma_grant_fail(grant, -ENOMEM);
	err = xrma_leases_charge(&link->leases, grant->request && !grant->nr);
	if (err) {
		kfree(lease);
		if (err == -EDQUOT)
			return xrma_grant_refuse(grant, XRMA_CAUSE_MRS);
		return xrma_grant_fail(grant, err);
	}
	lease->range.region = grant->region;
	lease->leases = &link->leases;
	lease->reg = reg;
	lease->offered = !grant->request;
	lease->wire.want = grant->want;
	lease->wire.context = cpu_to_le32(READ_ONCE(grant->region->peers_of));
	lease->wire.rights = (grant->region->flags & pinned_for) | grant->rights;

	down_read(&link->qp.lock);
	result = xrma_grant_register(grant, lease);
	if (result != XRMA_GRANT_MADE) {
		xrma_lease_deregister(lease);
		kfree(lease);
	}
	up_read(&link->qp.lock);
	return result;
}

/* Makes a lease on @reg, which holds the grant's next address. */
static enum xrma_grant_result xrma_grant_lease(struct xrma_grant *grant, struct xrma_reg *reg)
{
	enum xrma_grant_result result;
	unsigned int nofs;

	if (!xrma_reg_is_dmabuf(reg))
		return __xrma_grant_lease(grant, reg);
	/* A move of the dma-buf waits for @reg, and file-system reclaim can start one. */
	nofs = memalloc_nofs_save();
	result = __xrma_grant_lease(grant, reg);
	memalloc_nofs_restore(nofs);
	return result;
}

/* A lease that allows atomics keeps the device's turn at them until it is released. */
static enum xrma_grant_result xrma_grant_atomic_lease(struct xrma_grant *grant,
						      struct xrma_reg *reg)
{
	struct xrma_space *space = grant->region->space;
	enum xrma_grant_result result;
	int err;

	err = xrma_atomics_enter(space, grant->link->qp.device, &grant->request->stop);
	if (err)
		return xrma_grant_fail(grant, err);
	result = xrma_grant_lease(grant, reg);
	if (result != XRMA_GRANT_MADE)
		xrma_atomics_leave(space, NULL);
	return result;
}

/* Maps the region's dma-buf, and leases the grant's next address. */
static enum xrma_grant_result xrma_grant_try_dmabuf(struct xrma_grant *grant)
{
	enum xrma_grant_result result;
	enum xrma_cause cause;
	struct xrma_reg *reg;

	reg = xrma_attachment_get_reg(grant->region->dmabuf, grant->link->qp.device);
	if (reg == ERR_PTR(-EAGAIN))
		return XRMA_GRANT_STALE;
	if (IS_ERR(reg)) {
		cause = xrma_attachment_cause(PTR_ERR(reg));
		if (cause)
			return xrma_grant_refuse(grant, cause);
		return xrma_grant_fail(grant, PTR_ERR(reg));
	}
	result = xrma_grant_lease(grant, reg);
	xrma_reg_put(reg);
	cond_resched();
	return result;
}

/*
 * Reclaim waits for no recall, so a lease must not be on a page that the owner's store could then
 * replace unannounced. A pin for writing makes the owner's copy of that page first.
 */
static struct xrma_reg *xrma_grant_pin(struct xrma_space *space, struct xrma_want *want)
{
	struct xrma_reg *reg = xrma_cache_get(space, want);

	if (IS_ERR(reg) || reg->cow != XRMA_COW_SILENT)
		return reg;
	xrma_reg_put(reg);
	want->flags |= XRMA_CACHE_WRITE;
	reg = xrma_cache_get(space, want);
	if (reg != ERR_PTR(-EFAULT))
		return reg;

	/* The mapping has been made read-only since the first pin, which that try has ended. */
	want->flags &= ~XRMA_CACHE_WRITE;
	reg = xrma_cache_get(space, want);
	if (IS_ERR(reg) || reg->cow != XRMA_COW_SILENT)
		return reg;
	xrma_reg_put(reg);
	return ERR_PTR(-XRMA_EUNPINNABLE);
}

/* Pins the grant's next address and leases it. Only the first lease is worth waiting for. */
static enum xrma_grant_result xrma_grant_try(struct xrma_grant *grant)
{
	struct xrma_region *region = grant->region;
	struct xrma_want want = {
		.addr = grant->addr,
		.len = grant->end - grant->addr,
		.floor = region->start,
		.ceiling = region->start + region->length,
	};
	struct xrma_snapshot snapshot;
	enum xrma_grant_result result;
	struct xrma_reg *reg;

	if (region->dmabuf)
		return xrma_grant_try_dmabuf(grant);
	if (!grant->link->qp.device->zero_copy)
		return xrma_grant_refuse(grant, XRMA_CAUSE_DMA);
	if (grant->rights & XRMA_WRITE)
		want.flags |= XRMA_CACHE_WRITE;
	if (grant->nr)
		want.flags |= XRMA_CACHE_NOWAIT;
	reg = xrma_grant_pin(region->space, &want);
	if (reg == ERR_PTR(-XRMA_EUNPINNABLE))
		return xrma_grant_refuse(grant, XRMA_CAUSE_UNPINNABLE);
	if (reg == ERR_PTR(-XRMA_EMEMLOCK))
		return xrma_grant_refuse(grant, XRMA_CAUSE_MEMLOCK);
	if (IS_ERR(reg))
		return xrma_grant_fail(grant, PTR_ERR(reg));

	if (grant->rights & XRMA_WIRE_MAY_ATOMIC)
		result = xrma_grant_atomic_lease(grant, reg);
	else
		result = xrma_grant_lease(grant, reg);
	/* Beginning a snapshot waits for the invalidation that has made the pages stale. */
	if (result == XRMA_GRANT_STALE &&
	    !xrma_snapshot_begin(&snapshot, region->space, reg->span.start, reg->span.end, true))
		xrma_snapshot_end(&snapshot);
	xrma_reg_put(reg);
	return result;
}

/* Moves the grant's next address past one lease. Returns false if it can go no further. */
static bool xrma_grant_advance(struct xrma_grant *grant)
{
	enum xrma_grant_result result;
	const struct xrma_span *made;

	for (made = grant->made; made < grant->made + grant->nr; made++) {
		if (made->set == grant->region->name.id && made->start <= grant->addr &&
		    grant->addr < made->end) {
			grant->addr = made->end;
			return true;
		}
	}
	while ((result = xrma_grant_try(grant)) == XRMA_GRANT_STALE && !grant->nr) {
		if (READ_ONCE(grant->request->stop)) {
			xrma_grant_fail(grant, -ETIMEDOUT);
			break;
		}
	}
	return result == XRMA_GRANT_MADE;
}

/* The device's atomics act on whole aligned words, and are not atomic against the CPU's. */
static bool xrma_grant_allows_atomic(const struct xrma_grant *grant)
{
	unsigned long word = ALIGN_DOWN(grant->addr, sizeof(u64));
	const struct xrma_region *region = grant->region;

	return grant->link->qp.atomics &&
	       !(region->flags & (XRMA_EXPORT_CPU_ATOMICS | XRMA_EXPORT_DMABUF)) &&
	       word >= region->start && word + sizeof(u64) <= region->start + region->length;
}

static bool xrma_grant_is_full(const struct xrma_grant *grant)
{
	if (grant->nr == XRMA_WIRE_LEASES || grant->bytes >= XRMA_GRANT_BYTES)
		return true;
	/* A dma-buf takes no room in the cache. */
	return !grant->region->dmabuf && grant->bytes >= xrma_cache_share(grant->region->space);
}

static bool xrma_want_is_valid(const struct xrma_wire_want *want)
{
	u32 rights = le32_to_cpu(want->rights);

	return want->length && (rights == XRMA_WIRE_MAY_READ || rights == XRMA_WIRE_MAY_WRITE ||
				rights == (XRMA_RIGHTS | XRMA_WIRE_MAY_ATOMIC));
}

/* Leases what it can of @want, and returns whether that was all of it. */
static bool xrma_grant_want(struct xrma_grant *grant, const struct xrma_wire_want *want)
{
	u64 offset = le64_to_cpu(want->offset), length = le64_to_cpu(want->length);
	struct xrma_region *region = ERR_PTR(-EINVAL);

	grant->rights = le32_to_cpu(want->rights);
	if (xrma_want_is_valid(want))
		region = xrma_request_region(grant->request, &want->name, offset, length,
					     grant->rights & XRMA_RIGHTS);
	if (IS_ERR(region)) {
		xrma_grant_fail(grant, PTR_ERR(region));
		return false;
	}

	grant->region = region;
	grant->addr = region->start + offset;
	grant->end = grant->addr + length;
	if (grant->rights & XRMA_WIRE_MAY_ATOMIC && !xrma_grant_allows_atomic(grant))
		xrma_grant_refuse(grant, XRMA_CAUSE_ATOMIC);
	else
		while (grant->addr < grant->end && !xrma_grant_is_full(grant) &&
		       xrma_grant_advance(grant))
			;
	xrma_region_put(region);
	return grant->addr >= grant->end;
}

/*
 * Serves a resolve, and leaves the head of the reply in its body. Only the first byte that is
 * wanted is owed an answer; the rest is granted as far as is convenient.
 */
int xrma_grant(struct xrma_request *request)
{
	struct xrma_wire_grant reply = { .refused = cpu_to_le32(XRMA_REFUSED_BYTES) };
	const struct xrma_wire_resolve *resolve = (void *)request->body;
	struct xrma_grant *grant = kzalloc(sizeof(*grant), GFP_KERNEL);
	int err = 0;

	if (!grant)
		return -ENOMEM;
	grant->request = request;
	grant->link = request->link;
	grant->leases = &request->leases;
	while (grant->want < le32_to_cpu(resolve->nr) &&
	       xrma_grant_want(grant, &resolve->wants[grant->want]))
		grant->want++;
	if (!grant->nr) {
		reply.cause = grant->cause;
		err = grant->error;
	}
	kfree(grant);

	memcpy(request->body, &reply, sizeof(reply));
	xrma_device_count(request->link->qp.device, resolves_served);
	return err;
}

/* Returns the registration that holds the grant's next address, if one is there already. */
static struct xrma_reg *xrma_grant_find_reg(const struct xrma_grant *grant)
{
	const struct xrma_region *region = grant->region;
	struct xrma_reg *reg;

	if (region->dmabuf)
		return xrma_attachment_find_reg(region->dmabuf, grant->link->qp.device);
	reg = xrma_cache_find(region->space, grant->addr, false);
	if (!reg)
		return NULL;
	if (reg->cow == XRMA_COW_SILENT) {	/* See xrma_grant_pin(). */
		xrma_reg_put(reg);
		return NULL;
	}
	xrma_count(cache_hits);
	return reg;
}

/* Leases the grant's region as far as it is pinned or mapped. Returns whether that is all. */
static bool xrma_grant_cached(struct xrma_grant *grant)
{
	atomic_t *nr_offered = &grant->link->leases.nr_offered;
	bool made = true;
	struct xrma_reg *reg;

	while (made && grant->addr < grant->end) {
		if (grant->nr && xrma_grant_is_full(grant))
			break;
		reg = xrma_grant_find_reg(grant);
		if (!reg)
			break;
		made = atomic_inc_return(nr_offered) <= XRMA_WIRE_OFFERED &&
		       xrma_grant_lease(grant, reg) == XRMA_GRANT_MADE;
		if (!made)
			atomic_dec(nr_offered);
		xrma_reg_put(reg);
	}
	return grant->addr >= grant->end;
}

/*
 * Makes leases on the chained @parts of a long message and puts them on @leases, as far as that
 * takes no pin and no wait. The receiver resolves the rest. Returns whether it has made any.
 */
bool xrma_grant_offer(struct xrma_link *link, struct xrma_region *parts, struct list_head *leases)
{
	struct xrma_grant *grant;
	bool any;

	if (!link->qp.device->zero_copy)
		return false;
	grant = kzalloc(sizeof(*grant), GFP_KERNEL);
	if (!grant)
		return false;
	grant->link = link;
	grant->leases = leases;
	grant->rights = XRMA_WIRE_MAY_READ;
	for (; parts; parts = parts->next, grant->want++) {
		grant->region = parts;
		grant->addr = parts->start;
		grant->end = parts->start + parts->length;
		if (!xrma_grant_cached(grant))
			break;
	}
	any = grant->nr;
	kfree(grant);
	return any;
}
