/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_CALL_H
#define XRMA_CALL_H

#include <linux/list.h>
#include <linux/types.h>

/**
 * struct xrma_call - a request on a link's control channel
 * @list: in the link, until it is sent
 * @type: &enum xrma_wire_type
 * @ep: the peer's id of the endpoint that it concerns
 * @deadline: a peer that has not replied by then loses its link
 * @fill: writes the body and returns its length; under the link's lock
 * @done: called once, without locks, with the reply or the link's error. It
 *	runs on the control channel, so it neither faults nor waits for memory.
 */
struct xrma_call {
	struct list_head list;
	u8 type;
	u32 ep;
	unsigned long deadline;
	size_t (*fill)(struct xrma_call *call, void *body);
	void (*done)(struct xrma_call *call, int status, const void *body, size_t len);
};

#endif /* XRMA_CALL_H */
