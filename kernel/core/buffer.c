// SPDX-License-Identifier: GPL-2.0
/* The user's buffer of a send or a receive, which may be in several parts, as the CPU copies it. */
#include <linux/uaccess.h>

#include "core/buffer.h"
#include "core/endpoint.h"
#include "mm/pages.h"

/* Checks that the CPU may copy @len bytes at @addr of the caller's memory for @op. */
int xrma_op_check_part(const struct xrma_op *op, unsigned long addr, size_t len)
{
	int err;

	if (len <= PAGE_SIZE && xrma_pages_ordinary(addr, len))
		return 0;
	err = xrma_pages_check(current->mm, addr, len, !op->write);
	return err == -XRMA_EUNPINNABLE ? 0 : err;
}

/* Checks that the CPU may copy the first @len bytes of the buffer, and notes the path. */
int xrma_op_check_buffer(struct xrma_op *op, size_t len)
{
	const struct xrma_iovec *part;
	int err = 0;

	op->paths = XRMA_PATH_INLINE;
	if (len && op->device_memory && op->ep->transport->foreign_peer)
		return xrma_op_refuse_cpu(op, XRMA_CAUSE_PLAIN);
	if (len && op->device_memory)
		return xrma_op_refuse_cpu(op, XRMA_CAUSE_EAGER);
	if (len > SZ_4K && op->ep->transport->foreign_peer) {
		err = xrma_op_allow_emulation(op, XRMA_CAUSE_PLAIN);
		if (err)
			return err;
		op->paths = XRMA_PATH_EMULATED;
		op->ep->transport->count_emulated(op->ep, len);
	}
	for (part = op->parts; len && !err; part++) {
		size_t n = min_t(u64, len, part->length);

		err = xrma_op_check_part(op, part->addr, n);
		len -= n;
	}
	return err;
}

/* Copies @len bytes at @offset in the buffer: to @bytes for a send, and from them for a receive. */
int xrma_op_copy_buffer(const struct xrma_op *op, u64 offset, void *bytes, size_t len)
{
	const struct xrma_iovec *part;

	for (part = op->parts; len; part++) {
		void __user *user = u64_to_user_ptr(part->addr + offset);
		size_t n;

		if (offset >= part->length) {
			offset -= part->length;
			continue;
		}
		n = min_t(u64, len, part->length - offset);
		if (op->write ? copy_from_user(bytes, user, n) : copy_to_user(user, bytes, n))
			return -EFAULT;
		bytes += n;
		len -= n;
		offset = 0;
	}
	return 0;
}
