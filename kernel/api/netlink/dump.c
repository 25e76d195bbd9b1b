// SPDX-License-Identifier: GPL-2.0
/*
 * Dumps. Each kind of object is walked in the order of something that does not
 * change, so one that lasts through a dump is in it exactly once.
 */

#include <linux/sched/mm.h>

#include "api/netlink/dump.h"
#include "api/netlink/family.h"
#include "api/netlink/viewer.h"
#include "base/compat.h"
#include "core/listener.h"
#include "mm/cache.h"
#include "mm/window.h"

/* A dump keeps this between its calls, to know where to go on from. */
struct xrma_cursor {
	struct xrma_space_cursor space;
	unsigned long context;
	unsigned long item;
	unsigned long op;	/* within the queue that @item names */
};

struct xrma_dump {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	struct xrma_cursor *at;
	struct xrma_viewer viewer;
	struct xrma_owner owner;
	bool addresses;		/* the viewer may see the owner's addresses */
	void *header;
	u8 command;
};

static int xrma_dump_begin(struct xrma_dump *dump)
{
	dump->header = genlmsg_put(dump->skb, NETLINK_CB(dump->cb->skb).portid,
				   dump->cb->nlh->nlmsg_seq, &xrma_family, NLM_F_MULTI,
				   dump->command);
	if (!dump->header)
		return -EMSGSIZE;
	return xrma_netlink_put_owner(dump->skb, &dump->viewer, &dump->owner);
}

/* Finishes the message, or takes it back if filling it in has failed with @err. */
static int xrma_dump_end(struct xrma_dump *dump, int err)
{
	if (err)
		genlmsg_cancel(dump->skb, dump->header);
	else
		genlmsg_end(dump->skb, dump->header);
	return err;
}

static int xrma_dump_range(struct xrma_dump *dump, u64 addr, u64 length, u32 flags)
{
	if ((dump->addresses && xrma_netlink_put_u64(dump->skb, XRMA_A_ADDR, addr)) ||
	    xrma_netlink_put_u64(dump->skb, XRMA_A_LENGTH, length) ||
	    nla_put_u32(dump->skb, XRMA_A_FLAGS, flags))
		return -EMSGSIZE;
	return 0;
}

static int xrma_dump_context(struct xrma_dump *dump, struct xrma_ctx *ctx)
{
	if (xrma_dump_begin(dump) || nla_put_u32(dump->skb, XRMA_A_CONTEXT, ctx->id) ||
	    nla_put_u32(dump->skb, XRMA_A_FLAGS, READ_ONCE(ctx->flags)))
		return xrma_dump_end(dump, -EMSGSIZE);
	return xrma_dump_end(dump, 0);
}

static int xrma_dump_region(struct xrma_dump *dump, void *entry)
{
	const struct xrma_region *region = entry;
	u64 addr = region->start;

	if (region->dmabuf)
		addr = xrma_dmabuf_offset(addr);
	return xrma_dump_range(dump, addr, region->length, region->flags);
}

/* A listener that takes no peers from other hosts is of the local kind. */
static int xrma_dump_listener(struct xrma_dump *dump, void *entry)
{
	const struct xrma_listener *listener = entry;
	u32 kind = READ_ONCE(listener->priv) ? listener->remote->kind : XRMA_EP_LOCAL;
	struct sk_buff *skb = dump->skb;

	if (nla_put_u32(skb, XRMA_A_FLAGS, listener->options.flags) ||
	    nla_put_u32(skb, XRMA_A_KIND, kind) ||
	    nla_put(skb, XRMA_A_LOCAL, sizeof(listener->addr), &listener->addr) ||
	    nla_put_u32(skb, XRMA_A_BACKLOG, READ_ONCE(listener->nr_backlog)) ||
	    nla_put_u32(skb, XRMA_A_PUBLISHED, listener->published))
		return -EMSGSIZE;
	return 0;
}

static int xrma_dump_endpoint(struct xrma_dump *dump, void *entry)
{
	struct sk_buff *skb = dump->skb;
	struct xrma_ep *ep = entry;

	if (nla_put_u32(skb, XRMA_A_FLAGS, ep->options.flags) ||
	    nla_put_u32(skb, XRMA_A_ERROR, -READ_ONCE(ep->error)) ||
	    xrma_netlink_put_failures(skb, &ep->failures))
		return -EMSGSIZE;
	if (!xrma_ep_connected(ep))
		return 0;
	if (nla_put_u32(skb, XRMA_A_KIND, ep->transport->kind))
		return -EMSGSIZE;
	if (!ep->transport->link_id)
		return 0;
	if (nla_put(skb, XRMA_A_PEER, sizeof(ep->peer_addr), &ep->peer_addr) ||
	    xrma_netlink_put_u64(skb, XRMA_A_LINK, ep->transport->link_id(ep)))
		return -EMSGSIZE;
	return 0;
}

/* An entry lives while it is in its table, and nothing sleeps under that lock. */
static int xrma_dump_table(struct xrma_dump *dump, struct xarray *table,
			   int (*put)(struct xrma_dump *dump, void *entry))
{
	void *entry;
	int err = 0;

	xa_lock(table);
	while (!err && (entry = xa_find(table, &dump->at->item, ULONG_MAX, XA_PRESENT))) {
		if (xrma_dump_begin(dump) ||
		    nla_put_u32(dump->skb, XRMA_A_CONTEXT, dump->at->context) ||
		    nla_put_u32(dump->skb, XRMA_A_ID, dump->at->item) || put(dump, entry))
			err = -EMSGSIZE;
		if (!xrma_dump_end(dump, err))
			dump->at->item++;
	}
	xa_unlock(table);
	return err;
}

/* The caller holds the queue's lock, so the operation stays in flight. */
static int xrma_dump_op(struct xrma_dump *dump, const struct xrma_op *op)
{
	const struct xrma_ep *ep = READ_ONCE(op->ep);
	u64 age = jiffies64_to_msecs(jiffies - op->submitted);
	bool blocking = op->queue == op->queue->ctx->own_queue;
	struct sk_buff *skb = dump->skb;

	if (xrma_dump_begin(dump) || nla_put_u32(skb, XRMA_A_CONTEXT, dump->at->context) ||
	    nla_put_u32(skb, XRMA_A_QUEUE, blocking ? 0 : op->queue->id) ||
	    nla_put_u32(skb, XRMA_A_ID, op->index) ||
	    (ep && nla_put_u32(skb, XRMA_A_ENDPOINT, ep->handle)) ||
	    nla_put_u32(skb, XRMA_A_OPCODE, op->opcode) ||
	    xrma_netlink_put_u64(skb, XRMA_A_LENGTH, xrma_op_length(op)) ||
	    xrma_netlink_put_u64(skb, XRMA_A_AGE_MS, age) ||
	    nla_put_u32(skb, XRMA_A_WAITS_FOR, xrma_op_waits_for(op, ep)))
		return xrma_dump_end(dump, -EMSGSIZE);
	return xrma_dump_end(dump, 0);
}

/* The locks are dropped after each operation, so that a dump holds no completion up. */
static int xrma_dump_queue(struct xrma_dump *dump, struct xrma_queue *queue)
{
	for (;; dump->at->op++) {
		struct xrma_op *op;
		int err = 0;

		xa_lock(&queue->ops);
		op = xa_find(&queue->ops, &dump->at->op, ULONG_MAX, XA_PRESENT);
		spin_lock(&queue->lock);
		/* A receive can let go of its endpoint, which is freed through RCU. */
		rcu_read_lock();
		if (op && op->in_flight)
			err = xrma_dump_op(dump, op);
		rcu_read_unlock();
		spin_unlock(&queue->lock);
		xa_unlock(&queue->ops);
		if (!op || err)
			return err;
		cond_resched();
	}
}

static int xrma_dump_ops(struct xrma_dump *dump, struct xrma_ctx *ctx)
{
	struct xrma_cursor *at = dump->at;
	unsigned long id = at->item;

	for (; xa_find(&ctx->queues, &id, ULONG_MAX, XA_PRESENT); id++) {
		struct xrma_queue *queue = xrma_queue_find(ctx, id);
		int err;

		if (!queue)
			continue;
		if (id != at->item)
			at->op = 0;
		at->item = id;
		err = xrma_dump_queue(dump, queue);
		xrma_queue_put(queue);
		if (err)
			return err;
	}
	return 0;
}

/* As in /proc, the addresses of a program that cannot be dumped are hidden from its user. */
static bool xrma_dump_shows_addresses(const struct xrma_dump *dump, struct xrma_space *space)
{
	struct user_namespace *ns = NULL;
	struct task_struct *task;
	bool shown;

	if (dump->viewer.admin)
		return true;
	rcu_read_lock();
	task = pid_task(dump->owner.pid, PIDTYPE_TGID);
	if (task)
		ns = xrma_dumpable_ns(task, space->mm);
	shown = ns && (ns == dump->viewer.user_ns || ns_capable_noaudit(ns, CAP_SYS_PTRACE));
	rcu_read_unlock();
	return shown;
}

/* Turns to the objects of @space, and returns whether the viewer may see them. */
static bool xrma_dump_enter(struct xrma_dump *dump, struct xrma_space *space, const kuid_t *uid)
{
	put_pid(dump->owner.pid);
	xrma_owner_of_space(&dump->owner, space);
	if (uid)
		dump->owner.uid = *uid;
	dump->addresses = xrma_dump_shows_addresses(dump, space);
	return dump->owner.pid && xrma_viewer_sees(&dump->viewer, &dump->owner);
}

static int xrma_dump_contexts(struct xrma_dump *dump)
{
	struct xrma_ctx *ctx;
	int err = 0;

	while ((ctx = xrma_ctx_from(dump->at->context))) {
		if (ctx->id != dump->at->context) {
			dump->at->item = 0;
			dump->at->op = 0;
		}
		dump->at->context = ctx->id;
		if (!xrma_dump_enter(dump, ctx->space, &ctx->user->uid))
			err = 0;
		else if (dump->command == XRMA_CMD_CONTEXT_GET)
			err = xrma_dump_context(dump, ctx);
		else if (dump->command == XRMA_CMD_REGION_GET)
			err = xrma_dump_table(dump, &ctx->regions, xrma_dump_region);
		else if (dump->command == XRMA_CMD_LISTENER_GET)
			err = xrma_dump_table(dump, &ctx->listeners, xrma_dump_listener);
		else if (dump->command == XRMA_CMD_OPERATION_GET)
			err = xrma_dump_ops(dump, ctx);
		else
			err = xrma_dump_table(dump, &ctx->eps, xrma_dump_endpoint);
		xrma_ctx_put(ctx);
		if (err)
			break;
		dump->at->context++;
		dump->at->item = 0;
		dump->at->op = 0;
		cond_resched();
	}
	return err;
}

static int xrma_dump_window(struct xrma_dump *dump, const struct vm_area_struct *vma)
{
	const struct xrma_window *window = vma->vm_private_data;
	u32 rights = vma->vm_flags & VM_MAYWRITE ? XRMA_RIGHTS : XRMA_READ;
	struct xrma_owner source;
	pid_t pid = 0;

	xrma_owner_of_space(&source, window->range.region->space);
	if (xrma_viewer_sees(&dump->viewer, &source))
		pid = pid_nr_ns(source.pid, dump->viewer.pid_ns);
	put_pid(source.pid);
	if (xrma_dump_begin(dump) ||
	    xrma_dump_range(dump, vma->vm_start, vma->vm_end - vma->vm_start, rights) ||
	    (pid && nla_put_u32(dump->skb, XRMA_A_OWNER_PID, pid)))
		return xrma_dump_end(dump, -EMSGSIZE);
	return xrma_dump_end(dump, 0);
}

static int xrma_dump_windows(struct xrma_dump *dump, struct xrma_space *space)
{
	struct mm_struct *mm = space->mm;
	struct vm_area_struct *vma;
	int err;

	if (!mmget_not_zero(mm))
		return 0;
	err = mmap_read_lock_killable(mm);
	if (!err) {
		while (!err && (vma = find_vma(mm, dump->at->item))) {
			if (vma->vm_ops == &xrma_window_vm_ops)
				err = xrma_dump_window(dump, vma);
			if (!err)
				dump->at->item = vma->vm_end;
			cond_resched();
		}
		mmap_read_unlock(mm);
	}
	mmput_async(mm);
	return err;
}

static int xrma_dump_registration(struct xrma_dump *dump, const struct xrma_reg *reg)
{
	u32 rights = reg->writable ? XRMA_RIGHTS : XRMA_READ;

	if (xrma_dump_begin(dump) ||
	    xrma_dump_range(dump, reg->span.start, xrma_reg_size(reg), rights) ||
	    xrma_netlink_put_u64(dump->skb, XRMA_A_PAGE_SIZE, reg->page_size))
		return xrma_dump_end(dump, -EMSGSIZE);
	return xrma_dump_end(dump, 0);
}

static int xrma_dump_registrations(struct xrma_dump *dump, struct xrma_space *space)
{
	for (;;) {
		struct xrma_reg *reg = xrma_cache_from(space, dump->at->item);
		int err;

		if (!reg)
			return 0;
		err = xrma_dump_registration(dump, reg);
		if (!err)
			dump->at->item = reg->span.end;
		xrma_reg_put(reg);
		if (err)
			return err;
	}
}

static int xrma_dump_spaces(struct xrma_dump *dump)
{
	u64 resumed = dump->at->space.id;
	struct xrma_space *space;
	int err = 0;

	while ((space = xrma_space_from(&dump->at->space))) {
		if (space->id != resumed)
			dump->at->item = 0;
		if (!xrma_dump_enter(dump, space, NULL))
			err = 0;
		else if (dump->command == XRMA_CMD_WINDOW_GET)
			err = xrma_dump_windows(dump, space);
		else
			err = xrma_dump_registrations(dump, space);
		xrma_space_put(space);
		if (err)
			break;
		dump->at->space.id++;
		cond_resched();
	}
	return err;
}

static int xrma_dump_link(const struct xrma_link_info *link, void *arg)
{
	struct xrma_dump *dump = arg;

	xrma_owner_of_link(&dump->owner, link);
	if (link->id <= dump->at->item || !xrma_viewer_sees(&dump->viewer, &dump->owner))
		return 0;
	if (xrma_dump_begin(dump) || xrma_netlink_put_link(dump->skb, link))
		return xrma_dump_end(dump, -EMSGSIZE);
	dump->at->item = link->id;
	return xrma_dump_end(dump, 0);
}

/* The cursor rests on the object that did not fit, and forgets its place if that has gone. */
int xrma_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct xrma_dump dump = {
		.skb = skb,
		.cb = cb,
		.at = (void *)cb->ctx,
		.command = ((struct genlmsghdr *)nlmsg_data(cb->nlh))->cmd,
	};
	int err;

	static_assert(sizeof(*dump.at) <= sizeof(cb->ctx));
	xrma_viewer_current(&dump.viewer, cb->skb);
	if (dump.command == XRMA_CMD_LINK_GET)
		err = xrma_transport_walk_links(xrma_dump_link, &dump);
	else if (dump.command == XRMA_CMD_WINDOW_GET || dump.command == XRMA_CMD_REGISTRATION_GET)
		err = xrma_dump_spaces(&dump);
	else
		err = xrma_dump_contexts(&dump);
	put_pid(dump.owner.pid);
	return err == -EMSGSIZE && skb->len ? (int)skb->len : err;
}
