// SPDX-License-Identifier: GPL-2.0
/* Resolves: asking the owner of a region for leases. grant.c is the owner's side. */
#include <linux/slab.h>

#include "rdma/control/codec.h"
#include "rdma/control/link_op.h"
#include "rdma/control/resolve.h"
#include "rdma/control/session.h"

/* A resolve looks this many extents ahead for ranges that have no lease. */
#define XRMA_RESOLVE_SCAN (4 * XRMA_WIRE_WANTS)

struct xrma_resolve_range {
	struct xrma_name name;
	u64 start;
	u64 end;
};

/**
 * struct xrma_resolve - a request for leases that is outstanding
 * @call: carries it to the owner
 * @list: links it into the link's resolves, under the lock of the link's imports
 * @waiting: the operations that wait for it, under that lock too
 * @ep: the endpoint or rail that it was sent on, with a reference
 * @sender: the operation that sent it, which may have completed, so this is only compared
 * @rights: the XRMA_WIRE_MAY_* rights that it asks for
 * @timeout_ms: how long the owner may take
 * @nr: the number of @ranges
 * @ranges: what it asks for. The owner must answer for the first byte of the first.
 */
struct xrma_resolve {
	struct xrma_call call;
	struct list_head list;
	struct list_head waiting;
	struct xrma_ep *ep;
	const struct xrma_op *sender;
	u32 rights;
	u32 timeout_ms;
	unsigned int nr;
	struct xrma_resolve_range ranges[];
};

static size_t xrma_resolve_fill(struct xrma_call *call, void *body)
{
	struct xrma_resolve *resolve = container_of(call, struct xrma_resolve, call);
	struct xrma_wire_resolve *wire = body;
	unsigned int i;

	wire->timeout_ms = cpu_to_le32(resolve->timeout_ms);
	wire->nr = cpu_to_le32(resolve->nr);
	for (i = 0; i < resolve->nr; i++) {
		const struct xrma_resolve_range *range = &resolve->ranges[i];

		wire->wants[i] = (struct xrma_wire_want) {
			.offset = cpu_to_le64(range->start),
			.length = cpu_to_le64(range->end - range->start),
			.rights = cpu_to_le32(resolve->rights),
		};
		xrma_name_to_wire(&wire->wants[i].name, &range->name);
	}
	return struct_size(wire, wants, resolve->nr);
}

/* Records the leases of @grant. If it refuses the first range instead, fills in @refusal. */
static int xrma_resolve_take_grant(struct xrma_resolve *resolve,
				   const struct xrma_wire_grant *grant, size_t len,
				   struct xrma_refusal *refusal)
{
	struct xrma_imports *imports = &xrma_ep_link(resolve->ep)->imports;
	const struct xrma_wire_lease *lease;
	size_t nr;
	int err;

	if (len < sizeof(*grant))
		return -EPROTO;
	nr = le16_to_cpu(grant->nr);
	if (nr > XRMA_WIRE_LEASES || len != struct_size(grant, leases, nr))
		return -EPROTO;
	for (lease = grant->leases; lease < grant->leases + nr; lease++) {
		if (lease->want >= resolve->nr || resolve->rights & ~lease->rights)
			return -EPROTO;
		err = xrma_import_add(imports, lease, &resolve->ranges[lease->want].name,
				      resolve->ep->peer_space, false);
		if (err)
			return err;
		if (xrma_name_is_short(&resolve->ranges[lease->want].name))
			xrma_session(resolve->ep)->peer_context = le32_to_cpu(lease->context);
	}
	if (!nr && grant->cause) {
		refusal->cause = grant->cause | XRMA_CAUSE_REMOTE;
		refusal->end += le32_to_cpu(grant->refused) - 1;
	}
	return 0;
}

/* An error is the sender's alone: others may have longer to wait, or another endpoint. */
static bool xrma_refusal_applies(const struct xrma_refusal *refusal,
				 const struct xrma_resolve *resolve, struct xrma_op *op)
{
	if (!xrma_name_equal(&op->extent->name, &resolve->ranges[0].name))
		return false;
	return refusal->cause ||
	       (refusal->error && op == resolve->sender && xrma_link_op(op)->has_resolved);
}

static void xrma_resolve_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_resolve *resolve = container_of(call, struct xrma_resolve, call);
	const struct xrma_resolve_range *first = &resolve->ranges[0];
	struct xrma_refusal refusal = { first->name.id, first->start, first->start + 1, status };
	struct xrma_ep *ep = resolve->ep;
	struct xrma_link *link = xrma_ep_link(ep);
	struct xrma_op *op;
	LIST_HEAD(woken);

	spin_lock(&link->imports.lock);
	if (!status) {
		/* A lease that can be neither kept nor returned would time its recall out. */
		refusal.error = xrma_resolve_take_grant(resolve, body, len, &refusal);
		if (refusal.error)
			xrma_link_fail(link, refusal.error, "a grant could not be recorded");
	}
	list_del(&resolve->list);
	while ((op = xrma_op_unpark_first(&resolve->waiting))) {
		if (xrma_refusal_applies(&refusal, resolve, op))
			xrma_link_op(op)->refusal = refusal;
		list_add_tail(&op->wait, &woken);
	}
	spin_unlock(&link->imports.lock);

	/* They post before the next message is read, which may be the recall. */
	xrma_op_run_list(&woken);
	kfree_sensitive(resolve);
	xrma_throttle_leave(ep);
	xrma_ep_put(ep);
}

/* Returns the outstanding resolve that would give @op the byte at @offset, or NULL. */
static struct xrma_resolve *xrma_resolve_find(struct xrma_imports *imports, struct xrma_op *op,
					      u64 offset)
{
	const struct xrma_resolve_range *range;
	struct xrma_resolve *resolve;

	lockdep_assert_held(&imports->lock);
	list_for_each_entry(resolve, &imports->resolves, list) {
		if (resolve->rights != xrma_op_wire_rights(op) ||
		    resolve->ep->peer_space != xrma_link_op(op)->rail->peer_space)
			continue;
		for (range = resolve->ranges; range < resolve->ranges + resolve->nr; range++)
			if (range->start <= offset && offset < range->end &&
			    xrma_name_equal(&range->name, &op->extent->name))
				return resolve;
	}
	return NULL;
}

/* Fills in the gaps between leases that @op will meet next, up to what one grant can cover. */
static void xrma_resolve_plan(struct xrma_imports *imports, struct xrma_resolve *resolve,
			      struct xrma_op *op, unsigned int most)
{
	const struct xrma_op_extent *last = min(op->end, op->extent + XRMA_RESOLVE_SCAN);
	const struct xrma_op_extent *extent;
	u64 bytes = 0, skip = op->moved;

	for (extent = op->extent; extent < last; extent++, skip = 0) {
		u64 start = extent->offset + skip, end = extent->offset + extent->length;
		struct xrma_span *next;

		if (resolve->nr == most || bytes >= XRMA_GRANT_BYTES)
			break;
		if (start == end || xrma_import_find(imports, op, &extent->name, start))
			continue;
		end = start + min(end - start, XRMA_GRANT_BYTES - bytes);
		next = xrma_span_from(&imports->index, extent->name.id, start);
		if (next && next->start > start &&
		    xrma_import_find(imports, op, &extent->name, next->start))
			end = min(end, next->start);
		resolve->ranges[resolve->nr++] =
			(struct xrma_resolve_range) { extent->name, start, end };
		bytes += end - start;
	}
}

/* A resolve can be sent from the control channel, so this does not wait for memory. */
static struct xrma_resolve *xrma_resolve_alloc(unsigned int nr_ranges)
{
	struct xrma_resolve *resolve;

	return kzalloc(struct_size(resolve, ranges, nr_ranges), GFP_ATOMIC | __GFP_NOWARN);
}

/* Lets others find @resolve. The caller has entered the throttle, and sends it after unlocking. */
static void xrma_resolve_add(struct xrma_imports *imports, struct xrma_resolve *resolve,
			     struct xrma_op *op)
{
	struct xrma_ep *rail = xrma_link_op(op)->rail;

	resolve->call = (struct xrma_call) {
		.type = XRMA_WIRE_RESOLVE,
		.ep = xrma_session(rail)->peer_id,
		.fill = xrma_resolve_fill,
		.done = xrma_resolve_done,
	};
	INIT_LIST_HEAD(&resolve->waiting);
	resolve->ep = xrma_ep_get(rail);
	resolve->rights = xrma_op_wire_rights(op);
	resolve->timeout_ms = xrma_op_timeout_ms(op);
	list_add_tail(&resolve->list, &imports->resolves);
	xrma_device_count(xrma_ep_link(rail)->qp.device, resolves);
}

/* Makes a resolve for what @op needs next. If it returns NULL, *@step says what became of @op. */
static struct xrma_resolve *xrma_resolve_create(struct xrma_imports *imports, struct xrma_op *op,
						enum xrma_step *step)
{
	unsigned int most = min_t(long, op->end - op->extent, XRMA_WIRE_WANTS);
	struct xrma_resolve *resolve = xrma_resolve_alloc(most);

	if (!resolve) {
		*step = xrma_op_end_stage(op, -ENOMEM);
		return NULL;
	}
	if (!xrma_throttle_enter(op, step)) {
		kfree(resolve);
		return NULL;
	}
	resolve->sender = op;
	xrma_link_op(op)->has_resolved = true;
	xrma_resolve_plan(imports, resolve, op, most);
	xrma_resolve_add(imports, resolve, op);
	return resolve;
}

/*
 * Sees to it that a lease for @op's next byte is being asked for, unless one has just come.
 * With @wait, parks @op until the owner has answered. The caller's batch keeps the link alive.
 */
enum xrma_step xrma_resolve(struct xrma_op *op, bool wait)
{
	struct xrma_imports *imports = &xrma_ep_link(xrma_link_op(op)->rail)->imports;
	u64 offset = op->extent->offset + op->moved;
	struct xrma_resolve *resolve, *new = NULL;
	enum xrma_step step = XRMA_STEP_DONE;

	spin_lock(&imports->lock);
	if (xrma_import_find(imports, op, &op->extent->name, offset))
		goto unlock;
	resolve = xrma_resolve_find(imports, op, offset);
	if (!resolve) {
		new = xrma_resolve_create(imports, op, &step);
		resolve = new;
	}
	if (resolve && wait)
		step = xrma_op_park_for(op, XRMA_WAITS_RESOLVE, &resolve->waiting, &imports->lock);
unlock:
	spin_unlock(&imports->lock);
	if (new)
		xrma_channel_call(imports->channel, &new->call);
	return step;
}

/* A sequential transfer is using @import. What follows it is asked for once, and nobody waits. */
void xrma_resolve_ahead(struct xrma_op *op, struct xrma_import *import)
{
	struct xrma_link_op *lop = xrma_link_op(op);
	struct xrma_imports *imports = &xrma_ep_link(lop->rail)->imports;
	struct xrma_resolve *resolve = NULL;
	u64 start = import->span.end;

	WRITE_ONCE(import->resolved_ahead, true);
	spin_lock(&imports->lock);
	if (!xrma_import_find(imports, op, &import->name, start) &&
	    !xrma_resolve_find(imports, op, start))
		resolve = xrma_resolve_alloc(1);
	if (resolve && !xrma_throttle_try_enter(lop->rail)) {
		kfree(resolve);
		resolve = NULL;
	}
	if (resolve) {
		resolve->ranges[resolve->nr++] =
			(struct xrma_resolve_range) { import->name, start, lop->resolve_ahead_to };
		xrma_resolve_add(imports, resolve, op);
	}
	spin_unlock(&imports->lock);
	if (!resolve)
		return;
	xrma_count(resolves_ahead);
	xrma_channel_call(imports->channel, &resolve->call);
}
