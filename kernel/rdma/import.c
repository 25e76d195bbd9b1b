// SPDX-License-Identifier: GPL-2.0
/*
 * Leases, on the holder's side. All of this is under the link's lock.
 *
 * A lease is in the index until it is recalled or displaced, and is returned when
 * the last work request that uses it has completed.
 */
#include <linux/slab.h>

#include "link.h"

struct xrma_wanted {
	struct xrma_name name;
	u64 start;
	u64 end;
};

/* A resolve that is out, and those who wait for it */
struct xrma_resolve {
	struct xrma_call call;
	struct list_head list;
	struct list_head waiting;
	struct xrma_ep *ep;
	const struct xrma_op *asker;	/* only compared */
	u32 rights;
	u32 timeout_ms;
	unsigned int nr;
	struct xrma_wanted wants[];
};

static struct xrma_import *xrma_import_of(struct xrma_span *span)
{
	return span ? container_of(span, struct xrma_import, span) : NULL;
}

/* Another process may share the link, so the secret is checked on every hit. */
struct xrma_import *xrma_import_find(struct xrma_op *op, const struct xrma_name *name, u64 offset)
{
	struct xrma_link *link = op->via->session.link;
	struct xrma_import *import = xrma_import_of(xrma_span_at(&link->imports, name->id, offset));

	lockdep_assert_held(&link->lock);
	if (import && xrma_name_equal(&import->name, name) &&
	    import->space == op->via->peer_space &&
	    !(xrma_op_wire_rights(op) & ~import->rights))
		return import;
	return NULL;
}

/* The caller has the channel send afterwards. */
void xrma_import_put(struct xrma_link *link, struct xrma_import *import)
{
	if (!--import->users)
		list_add_tail(&import->list, &link->to_return);
}

static void xrma_import_drop(struct xrma_link *link, struct xrma_import *import)
{
	rb_erase(&import->span.node, &link->imports);
	list_del(&import->list);
	link->nr_imports--;
	xrma_import_put(link, import);
}

/* One that is not in the index is on its way back already. */
void xrma_import_recalled(struct xrma_link *link, const struct xrma_wire_recall *wire)
{
	struct xrma_import *import = xrma_import_of(xrma_span_at(&link->imports,
								 le64_to_cpu(wire->region),
								 le64_to_cpu(wire->offset)));

	if (import && import->generation == le64_to_cpu(wire->generation))
		xrma_import_drop(link, import);
}

static void xrma_import_free(struct xrma_import *import)
{
	list_del(&import->list);
	kfree_sensitive(import);
	xrma_object_add(leases_held, -1);
}

size_t xrma_import_fill_return(struct xrma_link *link, struct xrma_wire_recall *returns)
{
	struct xrma_import *import;
	size_t nr = 0;

	while (nr < XRMA_WIRE_RECALLS &&
	       (import = list_first_entry_or_null(&link->to_return, struct xrma_import, list))) {
		returns[nr++] = (struct xrma_wire_recall) {
			.region = cpu_to_le64(import->span.set),
			.offset = cpu_to_le64(import->span.start),
			.generation = cpu_to_le64(import->generation),
			.id = cpu_to_le32(import->id),
		};
		xrma_import_free(import);
	}
	return nr * sizeof(*returns);
}

/* No piece is left, and no grant can come. */
void xrma_import_abort(struct xrma_link *link)
{
	struct xrma_import *import, *next;
	LIST_HEAD(all);

	spin_lock(&link->lock);
	link->imports = RB_ROOT;
	list_splice_init(&link->import_list, &all);
	list_splice_init(&link->to_return, &all);
	spin_unlock(&link->lock);
	list_for_each_entry_safe(import, next, &all, list)
		xrma_import_free(import);
}

static int xrma_import_add(struct xrma_resolve *resolve, const struct xrma_wire_lease *wire)
{
	u64 start = le64_to_cpu(wire->offset), end = start + le64_to_cpu(wire->length);
	struct xrma_link *link = resolve->ep->session.link;
	struct xrma_import *import, *old;

	if (wire->want >= resolve->nr || end <= start || wire->page_shift > 40 ||
	    resolve->rights & ~wire->rights)
		return -EPROTO;
	/* A lease that can be neither kept nor returned would time its recall out. */
	import = kmalloc(sizeof(*import), GFP_ATOMIC | __GFP_NOWARN);
	if (!import)
		return -ENOMEM;
	*import = (struct xrma_import) {
		.span = { .set = resolve->wants[wire->want].name.id, .start = start, .end = end },
		.name = resolve->wants[wire->want].name,
		.space = resolve->ep->peer_space,
		.generation = le64_to_cpu(wire->generation),
		.iova = le64_to_cpu(wire->iova),
		.id = le32_to_cpu(wire->id),
		.rkey = le32_to_cpu(wire->rkey),
		.rights = wire->rights,
		.users = 1,
	};
	xrma_object_add(leases_held, 1);

	while ((old = xrma_import_of(xrma_span_from(&link->imports, import->span.set, start))) &&
	       old->span.start < end)
		xrma_import_drop(link, old);
	if (link->nr_imports >= max_t(s64, xrma_setting(user_max_mrs), XRMA_WIRE_LEASES))
		xrma_import_drop(link,
				 list_first_entry(&link->import_list, struct xrma_import, list));
	xrma_span_insert(&link->imports, &import->span);
	list_add_tail(&import->list, &link->import_list);
	link->nr_imports++;
	WRITE_ONCE(link->page_shift, wire->page_shift);
	return 0;
}

static int xrma_resolve_read(struct xrma_resolve *resolve, const struct xrma_wire_grant *grant,
			     size_t len, struct xrma_verdict *verdict)
{
	size_t nr = len < sizeof(*grant) ? 0 : le16_to_cpu(grant->nr), i;
	int err = 0;

	if (nr > XRMA_WIRE_LEASES || len != struct_size(grant, leases, nr))
		return -EPROTO;
	for (i = 0; i < nr && !err; i++)
		err = xrma_import_add(resolve, &grant->leases[i]);
	if (!nr && grant->cause) {
		verdict->cause = grant->cause | XRMA_CAUSE_REMOTE;
		verdict->end += le32_to_cpu(grant->refused) - 1;
	}
	return err;
}

static void xrma_resolve_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_resolve *resolve = container_of(call, struct xrma_resolve, call);
	const struct xrma_wanted *first = resolve->wants;
	struct xrma_verdict verdict = { first->name.id, first->start, first->start + 1, status };
	struct xrma_ep *ep = resolve->ep;
	struct xrma_link *link = ep->session.link;
	struct xrma_op *op;
	LIST_HEAD(woken);

	spin_lock(&link->lock);
	if (!status)
		verdict.error = xrma_resolve_read(resolve, body, len, &verdict);
	if (!status && verdict.error)
		xrma_link_fail(link, verdict.error);
	list_del(&resolve->list);
	while ((op = xrma_op_unpark_first(&resolve->waiting))) {
		/* Others may have longer to wait, or an endpoint that is still open. */
		if ((verdict.cause || (verdict.error && op == resolve->asker && op->asked)) &&
		    xrma_name_equal(&op->part->name, &first->name))
			op->verdict = verdict;
		list_add_tail(&op->wait, &woken);
	}
	spin_unlock(&link->lock);

	/* They post before the next message is read, which may be the recall. */
	xrma_sendq_resume(&woken);
	kfree_sensitive(resolve);
	xrma_channel_slow_end(ep);
	xrma_ep_put(ep);
}

static size_t xrma_resolve_fill(struct xrma_call *call, void *body)
{
	struct xrma_resolve *resolve = container_of(call, struct xrma_resolve, call);
	struct xrma_wire_resolve *wire = body;
	unsigned int i;

	wire->timeout_ms = cpu_to_le32(resolve->timeout_ms);
	wire->nr = cpu_to_le32(resolve->nr);
	for (i = 0; i < resolve->nr; i++) {
		const struct xrma_wanted *want = &resolve->wants[i];

		wire->wants[i] = (struct xrma_wire_want) {
			.offset = cpu_to_le64(want->start),
			.length = cpu_to_le64(want->end - want->start),
			.rights = cpu_to_le32(resolve->rights),
		};
		xrma_name_to_wire(&wire->wants[i].name, &want->name);
	}
	return struct_size(wire, wants, resolve->nr);
}

/* The resolve that is out for this byte, if any */
static struct xrma_resolve *xrma_resolve_find(struct xrma_op *op, const struct xrma_name *name,
					      u64 offset)
{
	struct xrma_resolve *resolve;
	unsigned int i;

	list_for_each_entry(resolve, &op->via->session.link->resolves, list) {
		if (resolve->rights != xrma_op_wire_rights(op) ||
		    resolve->ep->peer_space != op->via->peer_space)
			continue;
		for (i = 0; i < resolve->nr; i++)
			if (resolve->wants[i].start <= offset && offset < resolve->wants[i].end &&
			    xrma_name_equal(&resolve->wants[i].name, name))
				return resolve;
	}
	return NULL;
}

/* Asks for the gaps that @op will meet next, up to what one grant can cover. */
static void xrma_resolve_plan(struct xrma_resolve *resolve, struct xrma_op *op, unsigned int most)
{
	struct xrma_link *link = op->via->session.link;
	u64 bytes = 0, skip = op->moved;
	const struct xrma_part *part;

	for (part = op->part; part < min(op->end, op->part + 4 * XRMA_WIRE_WANTS) &&
	     resolve->nr < most && bytes < XRMA_GRANT_BYTES; part++, skip = 0) {
		u64 start = part->offset + skip, end = part->offset + part->length;
		struct xrma_span *next;

		if (start == end || xrma_import_find(op, &part->name, start))
			continue;
		end = min(end, start + min(end - start, XRMA_GRANT_BYTES - bytes));
		next = xrma_span_from(&link->imports, part->name.id, start);
		if (next && next->start > start && xrma_import_find(op, &part->name, next->start))
			end = min(end, next->start);
		resolve->wants[resolve->nr++] = (struct xrma_wanted) { part->name, start, end };
		bytes += end - start;
	}
}

/* Sends a resolve whose wants are filled in. The caller has taken a slow call for it. */
static void xrma_resolve_send(struct xrma_resolve *resolve, struct xrma_op *op)
{
	struct xrma_link *link = op->via->session.link;

	resolve->call = (struct xrma_call) {
		.type = XRMA_WIRE_RESOLVE,
		.ep = op->via->session.peer_id,
		.fill = xrma_resolve_fill,
		.done = xrma_resolve_done,
	};
	INIT_LIST_HEAD(&resolve->waiting);
	resolve->ep = xrma_ep_get(op->via);
	resolve->rights = xrma_op_wire_rights(op);
	resolve->timeout_ms = xrma_op_timeout_ms(op);
	list_add_tail(&resolve->list, &link->resolves);
	xrma_channel_queue(link, &resolve->call);
	xrma_channel_send(link);
	xrma_device_count(link->device, resolves);
}

/* Sees to it that a lease for @op's next byte is being asked for, and parks it if @wait. */
int xrma_import_resolve(struct xrma_op *op, bool wait)
{
	unsigned int most = min_t(long, op->end - op->part, XRMA_WIRE_WANTS);
	struct xrma_resolve *resolve;
	int ret;

	resolve = xrma_resolve_find(op, &op->part->name, op->part->offset + op->moved);
	if (!resolve) {
		resolve = kzalloc(struct_size(resolve, wants, most), GFP_ATOMIC | __GFP_NOWARN);
		ret = resolve ? xrma_channel_slow_begin(op) : -ENOMEM;
		if (ret) {
			kfree(resolve);
			return ret;
		}
		resolve->asker = op;
		op->asked = true;
		xrma_resolve_plan(resolve, op, most);
		xrma_resolve_send(resolve, op);
	}
	return wait ? xrma_op_park(op, &resolve->waiting, &op->via->session.link->lock) : 0;
}

/* A stream nears the end of @import. What follows is asked for once, and nobody waits. */
void xrma_import_look_ahead(struct xrma_op *op, struct xrma_import *import)
{
	u64 start = import->span.end;
	struct xrma_resolve *resolve;

	import->looked_ahead = true;
	if (xrma_import_find(op, &import->name, start) ||
	    xrma_resolve_find(op, &import->name, start) || !xrma_channel_has_slow_room(op->via))
		return;
	resolve = kzalloc(struct_size(resolve, wants, 1), GFP_ATOMIC | __GFP_NOWARN);
	if (!resolve || xrma_channel_slow_begin(op)) {
		kfree(resolve);
		return;
	}
	resolve->wants[resolve->nr++] = (struct xrma_wanted) { import->name, start, op->horizon };
	xrma_resolve_send(resolve, op);
	xrma_count(resolves_ahead);
}
