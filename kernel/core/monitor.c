// SPDX-License-Identifier: GPL-2.0
/* What an operation can be said to wait for, and the table through which reports reach api/. */
#include <linux/cache.h>

#include "core/endpoint.h"
#include "core/monitor.h"

const struct xrma_monitor_ops *xrma_monitor __ro_after_init;

static enum xrma_waits_for xrma_op_parked_for(const struct xrma_op *op, const struct xrma_ep *ep,
					      enum xrma_stage stage)
{
	if (ep && !xrma_ep_connected(ep))
		return XRMA_WAITS_CONNECTION;
	switch (stage) {
	case XRMA_STAGE_SEND:
	case XRMA_STAGE_NOTIFY:
		return XRMA_WAITS_CREDIT;
	case XRMA_STAGE_TRANSFER:
		return READ_ONCE(op->parked_for);
	case XRMA_STAGE_AWAIT_FETCH:
		return XRMA_WAITS_RECEIVE;
	default:
		return XRMA_WAITS_MESSAGE;
	}
}

/* @op is in flight on @ep, which may be NULL. It may be moving on, so the answer is a glimpse. */
enum xrma_waits_for xrma_op_waits_for(const struct xrma_op *op, const struct xrma_ep *ep)
{
	unsigned long stages = READ_ONCE(op->stages);
	u8 driver = READ_ONCE(op->driver);
	enum xrma_stage stage;

	if (!stages || driver == XRMA_DRIVER_WANTED)
		return XRMA_WAITS_WORKER;
	stage = __ffs(stages);
	if (READ_ONCE(op->wait_lock))
		return xrma_op_parked_for(op, ep, stage);
	if (stage == XRMA_STAGE_BARRIER)
		return XRMA_WAITS_EARLIER;
	if (stage == XRMA_STAGE_REVOKE_SOURCE)
		return XRMA_WAITS_RECALL;
	if (driver == XRMA_DRIVER_RUNNING)
		return XRMA_WAITS_FAULT;
	if (stage == XRMA_STAGE_TRANSFER && !(READ_ONCE(op->paths) & XRMA_PATH_EMULATED))
		return XRMA_WAITS_DEVICE;
	return XRMA_WAITS_REPLY;
}
