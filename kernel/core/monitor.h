/* SPDX-License-Identifier: GPL-2.0 */
/* Reports for administrators: what the lower layers tell, and api/ passes on. */
#ifndef XRMA_MONITOR_H
#define XRMA_MONITOR_H

#include <uapi/linux/xrma_netlink.h>

#include "base/failure.h"
#include "core/tenant.h"

struct xrma_ep;
struct xrma_op;

/**
 * struct xrma_link_info - what may be shown of a link; valid during the call that passes it
 * @id: the link's number, which is never used again
 * @tenant: whose link it is
 * @flags: the XRMA_OPT_* flags that it was made with
 * @error: why it has failed, or 0
 * @nr_endpoints: the endpoints that use it
 * @nr_leases_held: the leases that it holds from the peer
 * @failures: the operations that have failed on it
 * @device: the name of its device. If this is NULL the link is not up, and the rest is unset.
 * @peer: the peer's address
 * @port: the device's port
 * @qpn: the number of its queue pair
 */
struct xrma_link_info {
	u64 id;
	const struct xrma_tenant *tenant;
	u32 flags;
	int error;
	u32 nr_endpoints;
	u32 nr_leases_held;
	const struct xrma_failures *failures;
	const char *device;
	struct xrma_sockaddr peer;
	u32 port;
	u32 qpn;
};

/**
 * struct xrma_device_info - what may be shown of a device
 * @name: its name
 * @visible_in: returns whether a network namespace may know of it
 */
struct xrma_device_info {
	const char *name;
	bool (*visible_in)(const struct xrma_device_info *device, const struct net *net);
};

/**
 * struct xrma_monitor_ops - the receiver of reports; none of these sleeps
 * @fallback: an operation needs the emulated path. The error is 0 if it may take it.
 * @link_event: a recall has timed out on a link, or the link has been lost
 * @device_lost: a device is being removed
 */
struct xrma_monitor_ops {
	void (*fallback)(const struct xrma_op *op, int err);
	void (*link_event)(const struct xrma_link_info *link, enum xrma_command event);
	void (*device_lost)(const struct xrma_device_info *device);
};

enum xrma_waits_for xrma_op_waits_for(const struct xrma_op *op, const struct xrma_ep *ep);

/* This is set while the module loads, before there is anything to report. */
extern const struct xrma_monitor_ops *xrma_monitor;

#endif /* XRMA_MONITOR_H */
