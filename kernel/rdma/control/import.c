// SPDX-License-Identifier: GPL-2.0
/*
 * Leases, on the holder's side. A lease is in the index until it is recalled or displaced,
 * and is returned when the last work request that uses it has completed.
 */
#include <linux/slab.h>

#include "base/compat.h"
#include "core/endpoint.h"
#include "rdma/control/codec.h"
#include "rdma/control/import.h"
#include "rdma/control/link_op.h"
#include "rdma/control/session.h"

void xrma_imports_init(struct xrma_imports *imports, struct xrma_channel *channel)
{
	imports->channel = channel;
	spin_lock_init(&imports->lock);
	INIT_LIST_HEAD(&imports->indexed);
	INIT_LIST_HEAD(&imports->to_return);
	INIT_LIST_HEAD(&imports->resolves);
}

static struct xrma_import *xrma_import_of(struct xrma_span *span)
{
	return span ? container_of(span, struct xrma_import, span) : NULL;
}

/* Returns the lease that lets @op reach the byte at @offset in the region @name, or NULL. */
struct xrma_import *xrma_import_find(struct xrma_imports *imports, struct xrma_op *op,
				     const struct xrma_name *name, u64 offset)
{
	struct xrma_ep *rail = xrma_link_op(op)->rail;
	struct xrma_import *import;

	lockdep_assert_held(&imports->lock);
	import = xrma_import_of(xrma_span_at(&imports->index, name->id, offset));
	/* Another process may share the link, so the secret is checked on every hit. */
	if (!import || !xrma_name_equal(&import->name, name) || import->space != rail->peer_space ||
	    xrma_op_wire_rights(op) & ~import->rights)
		return NULL;
	/* A short key has none, so the owner must have accepted one from this very endpoint. */
	if (xrma_name_is_short(name) && import->context != xrma_session(rail)->peer_context)
		return NULL;
	return import;
}

/*
 * Returns the lease for @offset in the region of @op's current extent, or NULL. The owner's
 * munmap waits until it is put, so the caller must not fault or pin before then.
 */
struct xrma_import *xrma_import_get(struct xrma_imports *imports, struct xrma_op *op, u64 offset)
{
	struct xrma_import *import;

	spin_lock(&imports->lock);
	import = xrma_import_find(imports, op, &op->extent->name, offset);
	if (import)
		refcount_inc(&import->refs);
	spin_unlock(&imports->lock);
	return import;
}

static void xrma_import_free(struct xrma_import *import)
{
	lockdep_assert_held(&import->imports->lock);
	import->imports->nr_offered -= import->offered;
	kfree_sensitive(import);
	xrma_object_add(leases_held, -1);
}

static void xrma_import_release(struct xrma_imports *imports, struct xrma_import *import)
{
	lockdep_assert_held(&imports->lock);
	atomic_dec(&imports->channel->sendq->urgent);
	if (imports->aborted)
		xrma_import_free(import);
	else
		list_add_tail(&import->list, &imports->to_return);
}

/* The caller keeps the link alive, and holds none of its locks. */
void xrma_import_put(struct xrma_import *import)
{
	struct xrma_imports *imports = import->imports;

	if (!xrma_put_and_lock(&import->refs, &imports->lock))
		return;
	xrma_import_release(imports, import);
	spin_unlock(&imports->lock);
	xrma_channel_send(imports->channel);
}

/*
 * Keeps new users from a lease, and has those that it has left be served without delay. The
 * caller has the channel send afterwards.
 */
static void xrma_import_unindex(struct xrma_imports *imports, struct xrma_import *import)
{
	rb_erase(&import->span.node, &imports->index);
	list_del(&import->list);
	WRITE_ONCE(imports->nr_indexed, imports->nr_indexed - 1);
	atomic_inc(&imports->channel->sendq->urgent);
	if (refcount_dec_and_test(&import->refs))
		xrma_import_release(imports, import);
}

/* Makes room for a lease on [@start, @end) of a region: those that it overlaps, or the oldest. */
static void xrma_imports_displace(struct xrma_imports *imports, u64 region, u64 start, u64 end)
{
	struct xrma_import *old;

	while ((old = xrma_import_of(xrma_span_from(&imports->index, region, start))) &&
	       old->span.start < end)
		xrma_import_unindex(imports, old);
	if (imports->nr_indexed >= max_t(s64, xrma_setting(user_max_mrs), XRMA_WIRE_LEASES))
		xrma_import_unindex(imports,
				    list_first_entry(&imports->indexed, typeof(*old), list));
}

/* Records a lease that the process @space has granted on its region @name. */
int xrma_import_add(struct xrma_imports *imports, const struct xrma_wire_lease *wire,
		    const struct xrma_name *name, u64 space, bool offered)
{
	u64 start = le64_to_cpu(wire->offset), end = start + le64_to_cpu(wire->length);
	struct xrma_import *import;

	lockdep_assert_held(&imports->lock);
	if (end <= start || wire->page_shift > 40)
		return -EPROTO;
	import = kmalloc(sizeof(*import), GFP_ATOMIC | __GFP_NOWARN);
	if (!import)
		return -ENOMEM;
	*import = (struct xrma_import) {
		.span = { .set = name->id, .start = start, .end = end },
		.imports = imports,
		.refs = REFCOUNT_INIT(1),
		.name = *name,
		.space = space,
		.generation = le64_to_cpu(wire->generation),
		.iova = le64_to_cpu(wire->iova),
		.id = le32_to_cpu(wire->id),
		.context = le32_to_cpu(wire->context),
		.rkey = le32_to_cpu(wire->rkey),
		.rights = wire->rights,
		.offered = offered,
	};
	imports->nr_offered += offered;
	xrma_object_add(leases_held, 1);

	xrma_imports_displace(imports, name->id, start, end);
	xrma_span_insert(&imports->index, &import->span);
	list_add_tail(&import->list, &imports->indexed);
	WRITE_ONCE(imports->nr_indexed, imports->nr_indexed + 1);
	WRITE_ONCE(imports->page_shift, wire->page_shift);
	return 0;
}

/* Records the leases that the process @space has sent with a long message, unasked. */
int xrma_imports_take_offer(struct xrma_imports *imports, const struct xrma_wire_part *parts,
			    size_t nr_parts, const struct xrma_wire_lease *leases, size_t nr,
			    u64 space)
{
	struct xrma_name name;
	int err = 0;
	size_t i;

	spin_lock(&imports->lock);
	if (imports->nr_offered + nr > XRMA_WIRE_OFFERED)
		err = -EPROTO;
	for (i = 0; i < nr && !err; i++) {
		if (leases[i].want >= nr_parts || leases[i].rights != XRMA_WIRE_MAY_READ) {
			err = -EPROTO;
			break;
		}
		xrma_name_from_wire(&name, &parts[leases[i].want].name);
		err = xrma_import_add(imports, &leases[i], &name, space, true);
	}
	spin_unlock(&imports->lock);
	return err;
}

/* Has the leases on a region returned. The caller has the channel send afterwards. */
void xrma_imports_give_up(struct xrma_imports *imports, u64 region)
{
	struct xrma_import *import;

	spin_lock(&imports->lock);
	while ((import = xrma_import_of(xrma_span_from(&imports->index, region, 0))))
		xrma_import_unindex(imports, import);
	spin_unlock(&imports->lock);
}

/* The owner recalls leases. One that is not in the index is on its way back already. */
void xrma_imports_recall(struct xrma_imports *imports, const struct xrma_wire_recall *recalls,
			 size_t nr)
{
	struct xrma_import *import;
	size_t i;

	spin_lock(&imports->lock);
	for (i = 0; i < nr; i++) {
		u64 region = le64_to_cpu(recalls[i].region);
		u64 offset = le64_to_cpu(recalls[i].offset);

		import = xrma_import_of(xrma_span_at(&imports->index, region, offset));
		if (import && import->generation == le64_to_cpu(recalls[i].generation))
			xrma_import_unindex(imports, import);
	}
	spin_unlock(&imports->lock);
}

/* Writes the body of a RETURN, and returns its length. */
size_t xrma_imports_fill_return(struct xrma_imports *imports, struct xrma_wire_recall *returns)
{
	struct xrma_import *import, *next;
	size_t nr = 0;

	spin_lock(&imports->lock);
	list_for_each_entry_safe(import, next, &imports->to_return, list) {
		if (nr == XRMA_WIRE_RECALLS)
			break;
		returns[nr++] = (struct xrma_wire_recall) {
			.region = cpu_to_le64(import->span.set),
			.offset = cpu_to_le64(import->span.start),
			.generation = cpu_to_le64(import->generation),
			.id = cpu_to_le32(import->id),
		};
		list_del(&import->list);
		xrma_import_free(import);
	}
	spin_unlock(&imports->lock);
	return nr * sizeof(*returns);
}

/* The link has been torn down, so no grant can come. A lease in use goes with its last user. */
void xrma_imports_abort(struct xrma_imports *imports)
{
	struct xrma_import *import;

	spin_lock(&imports->lock);
	imports->aborted = true;
	while ((import = list_first_entry_or_null(&imports->indexed, typeof(*import), list))) {
		xrma_import_unindex(imports, import);
		cond_resched_lock(&imports->lock);
	}
	while ((import = list_first_entry_or_null(&imports->to_return, typeof(*import), list))) {
		list_del(&import->list);
		xrma_import_free(import);
	}
	spin_unlock(&imports->lock);
}
