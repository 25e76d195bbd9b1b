/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_REQUEST_H
#define XFI_REQUEST_H

#include "provider.h"

struct xfi_ep;
struct xfi_peer;

/* Makes a buffer of one part. */
#define XFI_IOV(buf, len) (&(struct iovec) { (void *)(buf), len })

/* A flag of the provider's own: the operation reports no success, whatever the CQ's binding. */
#define XFI_QUIET (1ULL << 60)

/* What a request does, which is also what an endpoint can have a counter for */
enum xfi_kind {
	XFI_SEND,
	XFI_RECV,
	XFI_WRITE,
	XFI_READ,
	XFI_KINDS,
};

TAILQ_HEAD(xfi_requests, xfi_request);

/* An operation, from the call that posts it until its completion has been read */
struct xfi_request {
	TAILQ_ENTRY(xfi_request) link;	/* in its endpoint's outstanding ones, then in a CQ */
	TAILQ_ENTRY(xfi_request) to_submit;
	TAILQ_ENTRY(xfi_request) turn;	/* in a list of writes or of receives, if it is in one */
	struct xfi_requests *waits_in;	/* that list, or NULL */
	enum xfi_kind kind;
	uint64_t flags;			/* those that it was posted with */
	struct xfi_peer *peer;		/* NULL for a receive from any */
	bool enqueued;			/* @sqe is on its way to the kernel, or is there */
	bool cancelled;
	void *extra;			/* holds the parts of its buffer, or a copy of that */
	void *fetched;			/* where an atomic's old value is to go */
	/* Takes the result of @sqe, and calls xfi_complete() now or later. */
	void (*done)(struct xfi_ep *ep, struct xfi_request *request,
		     const struct xrma_cqe_message *message);
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	struct xrma_cqe result;
	struct xrma_sqe sqe;
	union {
		char bytes[64];			/* takes the place of @extra, if it can */
		struct xfi_request *next_spare;
		struct {
			enum fi_op op;
			uint64_t operand;
		} combine;			/* of an atomic that is a loop */
	};
};

struct xfi_request *xfi_request_alloc(struct xfi_domain *domain);
void xfi_request_free(struct xfi_domain *domain, struct xfi_request *request);
void xfi_request_free_spares(struct xfi_domain *domain);
int xfi_request_start(struct xfi_ep *ep, enum xfi_kind kind, void *context, uint64_t flags,
		      struct xfi_request **request);
void xfi_request_abandon(struct xfi_ep *ep, struct xfi_request *request);
int xfi_request_set_buffer(struct xfi_request *request, const struct iovec *iov, size_t count);
void *xfi_request_reserve(struct xfi_request *request, size_t size);
void xfi_iov_gather(void *to, const struct iovec *iov, size_t count);
size_t xfi_iov_length(const struct iovec *iov, size_t count);
void xfi_request_wait_in(struct xfi_request *request, struct xfi_requests *list);
void xfi_request_leave(struct xfi_request *request);
void xfi_complete(struct xfi_ep *ep, struct xfi_request *request);
void xfi_report(struct xfi_ep *ep, struct xfi_request *request);
void xfi_fail(struct xfi_ep *ep, struct xfi_request *request, int err);

#endif /* XFI_REQUEST_H */
