/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_ENDPOINT_H
#define XFI_ENDPOINT_H

#include "peer.h"
#include "wait.h"

/* The transmit or the receive side of an endpoint */
struct xfi_side {
	struct xfi_cq *cq;
	bool selective;		/* a success is reported only with FI_COMPLETION */
	uint64_t op_flags;	/* of the calls that take none */
	size_t size;
	size_t outstanding;
};

struct xfi_ep {
	struct fid_ep fid;
	struct xfi_domain *domain;
	struct xrma_queue *queue;
	struct xrma_listener *listener;
	struct xrma_short_address address;
	uint64_t caps;
	uint64_t order;				/* its FI_ORDER_* bits */
	size_t min_multi_recv;
	bool enabled;

	struct xfi_side tx;
	struct xfi_side rx;
	struct xfi_counter *counters[XFI_KINDS];
	struct xfi_av *av;

	LIST_ENTRY(xfi_ep) av_link;

	struct xfi_peer **peers;		/* by index in @av; NULL until first used */
	size_t nr_peers;
	void *inbound;				/* a tsearch() tree of xfi_inbounds, by handle */
	size_t nr_ended;			/* counts those of them that have ended */
	struct xfi_inbound *closed;		/* lists those that completions may yet name */

	struct xfi_requests outstanding;
	struct xfi_requests unsubmitted;	/* have yet to enter the submission ring */
	struct xfi_requests multi_receives;	/* are in progress */
	struct xfi_requests held_receives;	/* wait for one of those to end */
};

extern struct fi_ops_msg xfi_msg_ops;
extern struct fi_ops_tagged xfi_tagged_ops;
extern struct fi_ops_rma xfi_rma_ops;
extern struct fi_ops_atomic xfi_atomic_ops;

int xfi_ep_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		void *context);
void xfi_ep_options(const struct xfi_ep *ep, struct xrma_options *options);

/* progress.c */
void xfi_enqueue(struct xfi_ep *ep, struct xfi_request *request);
void xfi_submit(struct xfi_ep *ep, uint64_t flags);
void xfi_progress(struct xfi_ep *ep);
void xfi_idle(struct xfi_ep *ep);
void xfi_linger(struct xfi_ep *ep, const struct xfi_peer *peer);

/* send.c, receive.c and atomic.c. The @type of a message is FI_MSG or FI_TAGGED. */
ssize_t xfi_send(struct xfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t type, uint64_t flags);
ssize_t xfi_receive(struct xfi_ep *ep, const struct fi_msg_tagged *msg, uint64_t type,
		    uint64_t flags);
ssize_t xfi_receive_cancel(struct fid *fid, void *context);
int xfi_atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		     struct fi_atomic_attr *attr, uint64_t flags);

static inline struct xfi_ep *xfi_ep(struct fid_ep *fid)
{
	return container_of(fid, struct xfi_ep, fid);
}

/* Returns the flags of a call that injects. It keeps the endpoint's meaning of a completion. */
static inline uint64_t xfi_inject_flags(struct fid_ep *fid)
{
	return xfi_ep(fid)->tx.op_flags | FI_INJECT | XFI_QUIET;
}

#endif /* XFI_ENDPOINT_H */
