/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_MESSAGE_H
#define XRMA_MESSAGE_H

#include "core/endpoint.h"

enum xrma_message_kind {
	XRMA_MESSAGE_EAGER,		/* its bytes travel with it */
	XRMA_MESSAGE_RENDEZVOUS,	/* it names a region that the receiver fetches them from */
	XRMA_MESSAGE_NOTIFY,		/* it is a 64-bit value */
};

/**
 * struct xrma_envelope - what a transport carries from one endpoint to another
 * @kind: what the other fields mean
 * @window: the &enum xrma_match_class of the window that it has taken a credit from
 * @strict_zcopy: the sender forbids an emulated fetch
 * @value: the length of a message, or the value of a notification
 * @name: the region to fetch a rendezvous message from
 * @data: the bytes of an eager message
 */
struct xrma_envelope {
	enum xrma_message_kind kind;
	u8 window;
	bool strict_zcopy;
	u64 value;
	struct xrma_name name;
	const void *data;
};

/**
 * struct xrma_fetch_report - how the fetch of a rendezvous message went, as its receiver saw it
 * @region: the id of the region that held the message
 * @status: 0 or an error
 * @paths: the XRMA_PATH_* that the bytes took
 * @cause: why zero-copy could not be had
 */
struct xrma_fetch_report {
	u64 region;
	int status;
	u8 paths;
	u8 cause;
};

int xrma_message_check_buffer(struct xrma_op *op, size_t len, bool write);

#endif /* XRMA_MESSAGE_H */
