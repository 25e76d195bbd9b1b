/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_QP_H
#define XRMA_QP_H

#include "core/options.h"
#include "core/tenant.h"
#include "rdma/hw/mr_pool.h"
#include "rdma/hw/usage.h"

#define XRMA_MAX_SGES	32

struct xrma_qp;

/**
 * struct xrma_qp_ops - what a queue pair tells its owner, perhaps from an interrupt
 * @send_event: the send CQ was armed, and has a completion
 * @recv_event: the receive CQ was armed, and has a completion
 * @failed: the queue pair has been given its error; this is called once
 */
struct xrma_qp_ops {
	void (*send_event)(struct xrma_qp *qp);
	void (*recv_event)(struct xrma_qp *qp);
	void (*failed)(struct xrma_qp *qp);
};

/**
 * struct xrma_qp - an RC queue pair, with a protection domain and CQs of its own
 * @ops: how it reports to its owner
 * @options: the fabric options that it honours
 * @user: who is charged for its buffers
 * @error: why it has failed, or 0. It is set once, without a lock.
 * @cause: says in words what has failed; set by whoever sets @error
 * @wc_status: the status of the completion that has failed it, if one has
 * @vendor_err: the vendor's code from that completion
 * @fenced: the peer can no longer reach this host's memory through it
 * @wait: woken when @fenced is set
 * @lock: is held for reading, with @error seen to be 0, to make or use the objects below. The
 *	teardown takes it for writing before it destroys them. The send and receive queues do
 *	without it, as they are stopped first.
 * @device: the device, or NULL until it has been bound to one
 * @usage: what its user holds of @device, which this keeps allocated
 * @port: the device's port
 * @iwarp: that port runs iWARP
 * @roce: that port runs RoCE
 * @atomics: the device's atomics can be used
 * @pd: the protection domain
 * @send_cq: the completion queue for sends
 * @recv_cq: the completion queue for receives
 * @ib: the queue pair itself
 * @sinks: the pool of MRs for the targets of iWARP reads
 * @mr_pool: the other MRs of @pd that are not in use
 * @abandoned: the driver has refused to destroy it, and may still call its handlers
 * @service_level: that of its path
 * @traffic_class: that of its path
 * @gid_index: the index of its source GID
 * @pkey_index: the index of its partition
 * @send_wrs: the work requests that its send queue holds
 * @inline_size: the bytes that a work request can carry inline
 * @max_sges: the gather entries that a write can have
 * @max_read_sges: the scatter entries that a read can have
 */
struct xrma_qp {
	const struct xrma_qp_ops *ops;
	const struct xrma_options *options;
	struct xrma_user *user;

	int error;
	const char *cause;
	enum ib_wc_status wc_status;
	u32 vendor_err;
	bool fenced;
	wait_queue_head_t wait;

	struct rw_semaphore lock;
	struct xrma_device *device;
	struct xrma_usage *usage;
	u32 port;
	bool iwarp;
	bool roce;
	bool atomics;
	struct ib_pd *pd;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_qp *ib;
	struct list_head sinks;
	struct xrma_mr_pool mr_pool;
	bool abandoned;
	u8 service_level;
	u8 traffic_class;
	u8 gid_index;
	u16 pkey_index;
	u32 send_wrs;
	u32 inline_size;
	u8 max_sges;
	u8 max_read_sges;
};

void xrma_qp_init(struct xrma_qp *qp, const struct xrma_qp_ops *ops,
		  const struct xrma_options *options, struct xrma_user *user);
int xrma_qp_bind(struct xrma_qp *qp, const struct xrma_tenant *tenant, struct ib_device *ib,
		 u32 port);
int xrma_qp_create(struct xrma_qp *qp, u32 send_wrs, u32 least_send_wrs, u32 recv_wrs,
		   u32 comp_vector);
int xrma_qp_modify(struct xrma_qp *qp, struct ib_qp_attr *attr, int mask);
void xrma_qp_fail(struct xrma_qp *qp, int err, const char *cause);
void xrma_qp_fail_wc(struct xrma_qp *qp, int err, const char *cause, const struct ib_wc *wc);
void xrma_qp_fence(struct xrma_qp *qp);
bool xrma_qp_wait_to_retry(struct xrma_qp *qp, const char *what, int err);
void xrma_qp_destroy(struct xrma_qp *qp);
void xrma_qp_unbind(struct xrma_qp *qp);
int xrma_qp_device_name(struct xrma_qp *qp, char name[XRMA_DEVICE_NAME_MAX]);
void xrma_qp_describe(struct xrma_qp *qp, struct xrma_ep_info *info);
u8 xrma_qp_max_reads(const struct xrma_qp *qp);

static inline int xrma_qp_error(const struct xrma_qp *qp)
{
	return READ_ONCE(qp->error);
}

#endif /* XRMA_QP_H */
