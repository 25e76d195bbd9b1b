// SPDX-License-Identifier: GPL-2.0
/*
 * Messages and notifications, whatever the transport. send.c has the sending side, and
 * match.c the receiving side. This file has what they share.
 *
 * Each endpoint has a window of credits, which bounds the messages that can wait unread at its
 * peer, and another for notifications, unless the peer's module has only one for both. An eager
 * message is copied on both sides. A longer one stays in the sender's buffer, which is exported
 * for the purpose, until a receive has matched it and fetches it: a rendezvous.
 *
 * A sender that gives up withdraws its long message: it revokes the export and tells the peer,
 * which drops the message. A receive that has matched it first finds the export gone, and is
 * posted again.
 */
#include "core/message.h"
#include "mm/pages.h"

/* Checks that the CPU may copy @len bytes to or from the operation's buffer, and notes the path. */
int xrma_message_check_buffer(struct xrma_op *op, size_t len, bool write)
{
	int err;

	op->paths = XRMA_PATH_INLINE;
	if (!len)
		return 0;
	if (op->device_memory)
		return -EOPNOTSUPP;
	if (len > SZ_4K) {
		/* Only a foreign peer's messages are copied at this length. */
		err = xrma_op_allow_emulation(op, XRMA_CAUSE_PLAIN);
		if (err)
			return err;
		op->paths = XRMA_PATH_EMULATED;
		op->ep->transport->count_emulated(op->ep, len);
	} else if (xrma_pages_ordinary(op->only.addr, len)) {
		return 0;
	}
	err = xrma_pages_check(current->mm, op->only.addr, len, write);
	return err == -XRMA_EUNPINNABLE ? 0 : err;
}
