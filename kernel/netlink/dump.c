// SPDX-License-Identifier: GPL-2.0
/*
 * Dumps. Each kind of object is walked in the order of something that does not
 * change, so one that lasts through a dump is in it exactly once.
 */

#include <linux/sched/coredump.h>
#include <linux/sched/mm.h>

#include "../mm/window.h"
#include "../rdma/link.h"
#include "netlink.h"

/* Where a dump goes on from */
struct xrma_cursor {
	struct xrma_space_cursor space;
	unsigned long context;
	unsigned long item;
};

struct xrma_dump {
	struct sk_buff *skb;
	struct netlink_callback *cb;
	struct xrma_cursor *at;
	struct xrma_viewer viewer;
	struct xrma_owner owner;
	bool addresses;		/* they may be shown */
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
	return (dump->addresses ? xrma_netlink_put_u64(dump->skb, XRMA_A_ADDR, addr) : 0) ?:
	       xrma_netlink_put_u64(dump->skb, XRMA_A_LENGTH, length) ?:
	       nla_put_u32(dump->skb, XRMA_A_FLAGS, flags);
}

static int xrma_dump_ids(struct xrma_dump *dump)
{
	return nla_put_u32(dump->skb, XRMA_A_CONTEXT, dump->at->context) ?:
	       nla_put_u32(dump->skb, XRMA_A_ID, dump->at->item);
}

static int xrma_dump_context(struct xrma_dump *dump, struct xrma_ctx *ctx)
{
	return xrma_dump_end(dump, xrma_dump_begin(dump) ?:
			     nla_put_u32(dump->skb, XRMA_A_CONTEXT, ctx->id) ?:
			     nla_put_u32(dump->skb, XRMA_A_FLAGS, READ_ONCE(ctx->flags)));
}

static int xrma_dump_region(struct xrma_dump *dump, void *entry)
{
	const struct xrma_region *region = entry;

	return xrma_dump_range(dump, region->start, region->length, region->flags);
}

static int xrma_dump_endpoint(struct xrma_dump *dump, void *entry)
{
	struct sk_buff *skb = dump->skb;
	struct xrma_ep *ep = entry;
	int err = nla_put_u32(skb, XRMA_A_FLAGS, READ_ONCE(ep->options.flags)) ?:
		  nla_put_u32(skb, XRMA_A_ERROR, -READ_ONCE(ep->error));

	if (err || !smp_load_acquire(&ep->connected))	/* see xrma_ep_up() */
		return err;
	err = nla_put_u32(skb, XRMA_A_KIND, ep->transport->kind);
	if (err || !ep->session.link)
		return err;
	return nla_put(skb, XRMA_A_PEER, sizeof(ep->peer_addr), &ep->peer_addr) ?:
	       xrma_netlink_put_u64(skb, XRMA_A_LINK, xrma_rail_lead(ep)->session.link->id);
}

/* An entry lives while it is in its table, and nothing sleeps under that lock. */
static int xrma_dump_table(struct xrma_dump *dump, struct xarray *table,
			   int (*put)(struct xrma_dump *dump, void *entry))
{
	void *entry;
	int err = 0;

	xa_lock(table);
	while (!err && (entry = xa_find(table, &dump->at->item, ULONG_MAX, XA_PRESENT))) {
		err = xrma_dump_end(dump, xrma_dump_begin(dump) ?: xrma_dump_ids(dump) ?:
				    put(dump, entry));
		dump->at->item += !err;
	}
	xa_unlock(table);
	return err;
}

/* Like /proc, this keeps the layout of a program that cannot be dumped from its user. */
static bool xrma_dump_enter(struct xrma_dump *dump, struct xrma_space *space, const kuid_t *uid)
{
	put_pid(dump->owner.pid);
	xrma_owner_of_space(&dump->owner, space);
	if (uid)
		dump->owner.uid = *uid;
	dump->addresses = dump->viewer.admin ||
			  (get_dumpable(space->mm) == SUID_DUMP_USER &&
			   (space->mm->user_ns == dump->viewer.user_ns ||
			    ns_capable_noaudit(space->mm->user_ns, CAP_SYS_PTRACE)));
	return dump->owner.pid && xrma_viewer_sees(&dump->viewer, &dump->owner);
}

static int xrma_dump_contexts(struct xrma_dump *dump)
{
	struct xrma_ctx *ctx;
	int err = 0;

	while ((ctx = xrma_ctx_from(dump->at->context))) {
		if (ctx->id != dump->at->context)
			dump->at->item = 0;
		dump->at->context = ctx->id;
		if (!xrma_dump_enter(dump, ctx->space, &ctx->user->uid))
			err = 0;
		else if (dump->command == XRMA_CMD_CONTEXT_GET)
			err = xrma_dump_context(dump, ctx);
		else if (dump->command == XRMA_CMD_REGION_GET)
			err = xrma_dump_table(dump, &ctx->regions, xrma_dump_region);
		else
			err = xrma_dump_table(dump, &ctx->eps, xrma_dump_endpoint);
		xrma_ctx_put(ctx);
		if (err)
			break;
		dump->at->context++;
		dump->at->item = 0;
		cond_resched();
	}
	return err;
}

static int xrma_dump_window(struct xrma_dump *dump, const struct vm_area_struct *vma)
{
	const struct xrma_window *window = vma->vm_private_data;
	u32 rights = vma->vm_flags & VM_MAYWRITE ? XRMA_RIGHTS : XRMA_READ;
	struct xrma_owner source;
	pid_t pid;

	xrma_owner_of_space(&source, window->range.region->space);
	pid = xrma_viewer_sees(&dump->viewer, &source) ?
	      pid_nr_ns(source.pid, dump->viewer.pid_ns) : 0;
	put_pid(source.pid);
	return xrma_dump_end(dump, xrma_dump_begin(dump) ?:
			     xrma_dump_range(dump, vma->vm_start, vma->vm_end - vma->vm_start,
					     rights) ?:
			     pid ? nla_put_u32(dump->skb, XRMA_A_OWNER_PID, pid) : 0);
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

static int xrma_dump_registrations(struct xrma_dump *dump, struct xrma_space *space)
{
	for (;;) {
		struct xrma_reg *reg = xrma_cache_from(space, dump->at->item);
		int err;

		if (!reg)
			return 0;
		err = xrma_dump_end(dump, xrma_dump_begin(dump) ?:
				    xrma_dump_range(dump, reg->span.start, xrma_reg_size(reg),
						    reg->writable ? XRMA_RIGHTS : XRMA_READ) ?:
				    xrma_netlink_put_u64(dump->skb, XRMA_A_PAGE_SIZE,
							 reg->page_size));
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
		if (xrma_dump_enter(dump, space, NULL))
			err = dump->command == XRMA_CMD_WINDOW_GET ?
			      xrma_dump_windows(dump, space) : xrma_dump_registrations(dump, space);
		xrma_space_put(space);
		if (err)
			break;
		dump->at->space.id++;
		cond_resched();
	}
	return err;
}

static int xrma_dump_link(const struct xrma_link *link, void *arg)
{
	struct xrma_dump *dump = arg;
	int err;

	xrma_owner_of_link(&dump->owner, link);
	if (link->id <= dump->at->item || !xrma_viewer_sees(&dump->viewer, &dump->owner))
		return 0;
	err = xrma_dump_end(dump, xrma_dump_begin(dump) ?: xrma_netlink_put_link(dump->skb, link));
	if (!err)
		dump->at->item = link->id;
	return err;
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
		err = xrma_link_for_each(xrma_dump_link, &dump);
	else if (dump.command == XRMA_CMD_WINDOW_GET || dump.command == XRMA_CMD_REGISTRATION_GET)
		err = xrma_dump_spaces(&dump);
	else
		err = xrma_dump_contexts(&dump);
	put_pid(dump.owner.pid);
	return err == -EMSGSIZE && skb->len ? (int)skb->len : err;
}
