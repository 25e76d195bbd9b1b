// SPDX-License-Identifier: LGPL-2.1-or-later
/* Requests: making them, describing their buffers, and reporting how they have ended. */
#include "counter.h"
#include "cq.h"
#include "endpoint.h"

struct xfi_request *xfi_request_alloc(struct xfi_domain *domain)
{
	struct xfi_request *request = domain->spare;

	if (request)
		domain->spare = request->next_spare;
	else
		request = malloc(sizeof(*request));
	if (!request)
		return NULL;
	memset(request, 0, offsetof(struct xfi_request, bytes));
	request->source = FI_ADDR_NOTAVAIL;
	request->sqe.user_data = (uintptr_t)request;
	return request;
}

void xfi_request_free(struct xfi_domain *domain, struct xfi_request *request)
{
	free(request->extra);
	request->next_spare = domain->spare;
	domain->spare = request;
}

void xfi_request_free_spares(struct xfi_domain *domain)
{
	struct xfi_request *request;

	while ((request = domain->spare)) {
		domain->spare = request->next_spare;
		free(request);
	}
}

static struct xfi_side *xfi_side(struct xfi_ep *ep, enum xfi_kind kind)
{
	return kind == XFI_RECV ? &ep->rx : &ep->tx;
}

/* Makes an outstanding request of @ep. Returns -FI_EAGAIN if that has all that it may. */
int xfi_request_start(struct xfi_ep *ep, enum xfi_kind kind, void *context, uint64_t flags,
		      struct xfi_request **request)
{
	struct xfi_side *side = xfi_side(ep, kind);
	struct xfi_request *new;

	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	if (side->outstanding >= side->size)
		xfi_progress(ep);
	if (side->outstanding >= side->size)
		return -FI_EAGAIN;
	new = xfi_request_alloc(ep->domain);
	if (!new)
		return -FI_ENOMEM;
	new->kind = kind;
	new->flags = flags;
	new->entry.op_context = context;
	TAILQ_INSERT_TAIL(&ep->outstanding, new, link);
	side->outstanding++;
	*request = new;
	return 0;
}

static void xfi_request_end(struct xfi_ep *ep, struct xfi_request *request)
{
	xfi_request_leave(request);
	TAILQ_REMOVE(&ep->outstanding, request, link);
	xfi_side(ep, request->kind)->outstanding--;
}

/* Ends @request with no report. */
void xfi_request_abandon(struct xfi_ep *ep, struct xfi_request *request)
{
	xfi_request_end(ep, request);
	xfi_request_free(ep->domain, request);
}

/* Returns the length of a buffer, or SIZE_MAX if that overflows. */
size_t xfi_iov_length(const struct iovec *iov, size_t count)
{
	size_t len = 0;

	for (size_t i = 0; i < count; i++)
		if (__builtin_add_overflow(len, iov[i].iov_len, &len))
			return SIZE_MAX;
	return len;
}

void xfi_iov_gather(void *to, const struct iovec *iov, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (iov[i].iov_len)
			to = mempcpy(to, iov[i].iov_base, iov[i].iov_len);
}

/* Returns memory that lasts as long as @request, or NULL. A request can ask once. */
void *xfi_request_reserve(struct xfi_request *request, size_t size)
{
	if (size <= sizeof(request->bytes))
		return request->bytes;
	request->extra = malloc(size);
	return request->extra;
}

/* Gives a send or a receive its buffer. */
int xfi_request_set_buffer(struct xfi_request *request, const struct iovec *iov, size_t count)
{
	struct xrma_sqe *sqe = &request->sqe;
	struct xrma_iovec *parts;

	if (count == 1) {
		sqe->addr = (uintptr_t)iov->iov_base;
		sqe->length = iov->iov_len;
	}
	if (count <= 1)
		return 0;
	parts = xfi_request_reserve(request, count * sizeof(*parts));
	if (!parts)
		return -FI_ENOMEM;
	for (size_t i = 0; i < count; i++)
		parts[i] = (struct xrma_iovec) { (uintptr_t)iov[i].iov_base, iov[i].iov_len };
	sqe->flags |= XRMA_F_SCATTER;
	sqe->addr = (uintptr_t)parts;
	sqe->length = count;
	return 0;
}

/* Puts @request at the end of @list, and takes it off any other. */
void xfi_request_wait_in(struct xfi_request *request, struct xfi_requests *list)
{
	xfi_request_leave(request);
	TAILQ_INSERT_TAIL(list, request, turn);
	request->waits_in = list;
}

void xfi_request_leave(struct xfi_request *request)
{
	if (request->waits_in)
		TAILQ_REMOVE(request->waits_in, request, turn);
	request->waits_in = NULL;
}

/* Counts @request, which is not outstanding, and gives it to the CQ or frees it. */
void xfi_report(struct xfi_ep *ep, struct xfi_request *request)
{
	struct xfi_side *side = xfi_side(ep, request->kind);
	bool failed = request->result.status;
	bool wanted = !side->selective || request->flags & FI_COMPLETION;

	if (ep->counters[request->kind])
		xfi_counter_count(ep->counters[request->kind], failed);
	if (side->cq && (failed || (wanted && !(request->flags & XFI_QUIET))))
		xfi_cq_add(side->cq, request);
	else
		xfi_request_free(ep->domain, request);
}

void xfi_complete(struct xfi_ep *ep, struct xfi_request *request)
{
	xfi_request_end(ep, request);
	xfi_report(ep, request);
}

/* Completes a request that the kernel does not have with @err, which is a positive errno. */
void xfi_fail(struct xfi_ep *ep, struct xfi_request *request, int err)
{
	request->result = (struct xrma_cqe) { .status = -err, .opcode = request->sqe.opcode };
	xfi_complete(ep, request);
}
