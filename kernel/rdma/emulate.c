// SPDX-License-Identifier: GPL-2.0
/* The emulated path: bytes that travel in control messages, copied by both CPUs. */
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "link.h"

struct xrma_access {
	struct xrma_call call;
	struct xrma_job job;
	struct xrma_op *op;
	struct xrma_ep *via;	/* the operation may be on another rail by the reply */
	void __user *buf;
	size_t len;
	struct xrma_wire_access wire;
};

/* How long the owner may take */
u32 xrma_op_timeout_ms(const struct xrma_op *op)
{
	u32 most = xrma_setting(resolve_timeout_ms);

	if (!op->deadline || xrma_op_is_receive(op))
		return most;
	return min(most, jiffies_to_msecs(max_t(long, op->deadline - jiffies, 1)));
}

void xrma_count_emulated(struct xrma_ep *ep, size_t len)
{
	struct xrma_link *link = xrma_ep_link(ep);

	/* A send can be packed while its endpoint is still connecting. */
	if (link)
		xrma_device_count_add(link->device, emulated_bytes, len);
	else
		xrma_count_add(emulated_bytes, len);
}

static size_t xrma_access_fill(struct xrma_call *call, void *body)
{
	struct xrma_access *access = container_of(call, struct xrma_access, call);
	size_t len = sizeof(access->wire) + (call->type == XRMA_WIRE_WRITE ? access->len : 0);

	unsafe_memcpy(body, &access->wire, len, /* the data follows */);
	return len;
}

static void xrma_access_end(struct xrma_access *access, int err)
{
	struct xrma_ep *ep = xrma_ep_get(access->via);
	struct xrma_op *op = access->op;

	kfree_sensitive(access);
	xrma_op_done(op, err);
	xrma_channel_slow_end(ep);
	xrma_ep_put(ep);
}

static void xrma_access_copy_out(struct xrma_job *job, bool alive)
{
	struct xrma_access *access = container_of(job, struct xrma_access, job);
	int err = alive ? READ_ONCE(access->op->error) : -EOWNERDEAD;

	if (!err && copy_to_user(access->buf, access->wire.data, access->len))
		err = -EFAULT;
	xrma_access_end(access, err);
}

static void xrma_access_done(struct xrma_call *call, int status, const void *body, size_t len)
{
	struct xrma_access *access = container_of(call, struct xrma_access, call);
	struct xrma_ctx *ctx = access->op->queue->ctx;

	if (!status && len != (call->type == XRMA_WIRE_READ ? access->len :
			       call->type == XRMA_WIRE_ATOMIC ? sizeof(__le64) : 0)) {
		status = -EPROTO;
		xrma_link_fail(access->via->session.link, status);
	}
	if (!status && call->type == XRMA_WIRE_READ) {
		memcpy(access->wire.data, body, len);
		access->job.space = ctx->space;
		access->job.run = xrma_access_copy_out;
		xrma_job_queue(ctx->user, &access->job);
		return;
	}
	if (!status && call->type == XRMA_WIRE_ATOMIC) {
		access->op->result = le64_to_cpup(body);
		access->op->delivered = true;
	}
	xrma_access_end(access, status);
}

static struct xrma_access *xrma_access_create(struct xrma_op *op, size_t len)
{
	const struct xrma_part *part = op->part;
	struct xrma_access *access;

	access = kzalloc(struct_size(access, wire.data, len), GFP_KERNEL_ACCOUNT);
	if (!access)
		return ERR_PTR(-ENOMEM);
	access->call = (struct xrma_call) {
		.type = xrma_op_is_atomic(op) ? XRMA_WIRE_ATOMIC :
			op->write ? XRMA_WIRE_WRITE : XRMA_WIRE_READ,
		.ep = op->via->session.peer_id,
		.fill = xrma_access_fill,
		.done = xrma_access_done,
	};
	access->op = op;
	access->via = op->via;
	access->buf = u64_to_user_ptr(part->addr + op->moved);
	access->len = len;
	access->wire.timeout_ms = cpu_to_le32(xrma_op_timeout_ms(op));
	access->wire.length = cpu_to_le16(len);
	access->wire.offset = cpu_to_le64(part->offset + op->moved);
	xrma_name_to_wire(&access->wire.name, &part->name);

	if (access->call.type == XRMA_WIRE_ATOMIC) {
		access->wire.opcode = op->opcode;
		access->wire.value = cpu_to_le64(op->value);
		access->wire.compare = cpu_to_le64(op->compare);
	} else if (op->write && copy_from_user(access->wire.data, access->buf, len)) {
		kfree_sensitive(access);
		return ERR_PTR(-EFAULT);
	}
	return access;
}

/* Sends the next bytes that the operation's verdict covers. */
int xrma_emulate_piece(struct xrma_op *op, struct xrma_runner *runner)
{
	u64 len = min(op->part->length - op->moved, op->verdict.end - op->part->offset - op->moved);
	struct xrma_link *link = op->via->session.link;
	struct xrma_access *access;
	int ret;

	xrma_runner_flush(runner);
	ret = xrma_op_emulate(op, op->verdict.cause) ?: link->plain ? -EOPNOTSUPP : 0;
	if (ret)
		return ret;
	if (xrma_op_is_prefetch(op)) {
		op->moved += len;
		return 0;
	}
	if (!runner->may_fault)
		return -EWOULDBLOCK;

	len = min_t(u64, len, XRMA_WIRE_DATA);
	/* The cause may be the owner's, and this side's buffer not looked at yet. */
	if (!xrma_op_is_atomic(op) && !xrma_pages_ordinary(op->part->addr + op->moved, len)) {
		ret = xrma_pages_check(current->mm, op->part->addr + op->moved, len, !op->write);
		if (ret && ret != -XRMA_EUNPINNABLE)
			return ret;
	}
	access = xrma_access_create(op, len);
	if (IS_ERR(access))
		return PTR_ERR(access);

	spin_lock(&link->lock);
	ret = xrma_channel_slow_begin(op);
	if (!ret) {
		xrma_op_hold(op);
		op->moved += len;
		op->paths |= XRMA_PATH_EMULATED;
		xrma_device_count_add(link->device, emulated_bytes, len);
		xrma_channel_queue(link, &access->call);
		xrma_channel_send(link);
	}
	spin_unlock(&link->lock);
	if (ret)
		kfree_sensitive(access);
	return ret;
}
