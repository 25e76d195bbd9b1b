/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_IMPORT_H
#define XRMA_IMPORT_H

#include "base/span.h"
#include "rdma/control/channel.h"

/**
 * struct xrma_import - a lease that this side holds from its peer
 * @span: the range that it covers, with the region's id as the set; in the index while usable
 * @imports: the leases of its link
 * @list: links it into the indexed or the to_return list
 * @refs: one for the index, and one for each user. It is returned when the last has gone.
 * @name: the region, with the secret that the lease was granted for
 * @space: the owner's process
 * @generation: tells it from other leases that have had its id
 * @iova: the address of its first byte in the owner's MR
 * @id: the owner's name for it
 * @context: the owner's context, if the region has a short key
 * @rkey: the key of the owner's MR
 * @rights: the XRMA_WIRE_MAY_* rights that it gives
 * @offered: it has come with an offer
 * @resolved_ahead: what follows it has been asked for early
 */
struct xrma_import {
	struct xrma_span span;
	struct xrma_imports *imports;
	struct list_head list;
	refcount_t refs;
	struct xrma_name name;
	u64 space;
	u64 generation;
	u64 iova;
	u32 id;
	u32 context;
	u32 rkey;
	u32 rights;
	bool offered;
	bool resolved_ahead;
};

/**
 * struct xrma_imports - the leases that a link holds
 * @channel: where they are returned
 * @lock: protects the fields below
 * @aborted: the link has been torn down, so a lease is freed instead of returned
 * @index: the leases that can be used, by region and offset
 * @indexed: the same leases, oldest first
 * @nr_indexed: how many those are
 * @to_return: the leases that nobody uses any more, until the owner is told
 * @nr_offered: the leases that have come with offers, and have not been returned
 * @resolves: the resolves that are outstanding
 * @page_shift: the page size of the MR that was last leased, for the user's information
 */
struct xrma_imports {
	struct xrma_channel *channel;
	spinlock_t lock;
	bool aborted;
	struct rb_root index;
	struct list_head indexed;
	unsigned long nr_indexed;
	struct list_head to_return;
	unsigned int nr_offered;
	struct list_head resolves;
	u8 page_shift;
};

void xrma_imports_init(struct xrma_imports *imports, struct xrma_channel *channel);
void xrma_imports_recall(struct xrma_imports *imports, const struct xrma_wire_recall *recalls,
			 size_t nr);
int xrma_imports_take_offer(struct xrma_imports *imports, const struct xrma_wire_part *parts,
			    size_t nr_parts, const struct xrma_wire_lease *leases, size_t nr,
			    u64 space);
void xrma_imports_give_up(struct xrma_imports *imports, u64 region);
size_t xrma_imports_fill_return(struct xrma_imports *imports, struct xrma_wire_recall *returns);
void xrma_imports_abort(struct xrma_imports *imports);

struct xrma_import *xrma_import_get(struct xrma_imports *imports, struct xrma_op *op, u64 offset);
void xrma_import_put(struct xrma_import *import);

/* The caller of these holds the lock. */
struct xrma_import *xrma_import_find(struct xrma_imports *imports, struct xrma_op *op,
				     const struct xrma_name *name, u64 offset);
int xrma_import_add(struct xrma_imports *imports, const struct xrma_wire_lease *wire,
		    const struct xrma_name *name, u64 space, bool offered);

static inline bool xrma_imports_owe_return(const struct xrma_imports *imports)
{
	return !list_empty(&imports->to_return);
}

#endif /* XRMA_IMPORT_H */
