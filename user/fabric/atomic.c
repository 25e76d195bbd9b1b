// SPDX-License-Identifier: LGPL-2.1-or-later
/* Atomics: those that the module has, which are sum, swap and compare-swap of one word. */
#include "combine.h"
#include "endpoint.h"

#define XFI_ATOMIC_FLAGS (XFI_TX_FLAGS | FI_MORE | XFI_QUIET)

/* An atomic as the caller has given it. @class is 0, FI_FETCH_ATOMIC or FI_COMPARE_ATOMIC. */
struct xfi_atomic {
	uint64_t class;
	enum fi_datatype datatype;
	enum fi_op op;
	size_t count;
	const void *operand;
	const void *compare;
	void *result;
	fi_addr_t peer;
	uint64_t offset;
	uint64_t key;
	void *context;
};

/* Returns the size of the operand, or 0 if there is no such atomic. */
static size_t xfi_atomic_size(uint64_t class, enum fi_datatype datatype, enum fi_op op)
{
	bool moves_bits = op == FI_ATOMIC_WRITE || (op == FI_ATOMIC_READ && class);

	if (class == FI_COMPARE_ATOMIC ? op != FI_CSWAP : op != FI_SUM && !moves_bits)
		return 0;
	switch (datatype) {
	case FI_INT32:
	case FI_UINT32:
		return sizeof(uint32_t);
	case FI_INT64:
	case FI_UINT64:
		return sizeof(uint64_t);
	case FI_FLOAT:
		return moves_bits ? sizeof(float) : 0;
	case FI_DOUBLE:
		return moves_bits ? sizeof(double) : 0;
	default:
		return 0;
	}
}

int xfi_atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op op,
		     struct fi_atomic_attr *attr, uint64_t flags)
{
	if (flags && flags != FI_FETCH_ATOMIC && flags != FI_COMPARE_ATOMIC)
		return flags & FI_TAGGED ? -FI_EOPNOTSUPP : -FI_EBADFLAGS;
	attr->size = xfi_atomic_size(flags, datatype, op);
	attr->count = 1;
	return attr->size ? 0 : -FI_EOPNOTSUPP;
}

static uint64_t xfi_atomic_load(const void *from, size_t size)
{
	uint32_t narrow;
	uint64_t wide;

	if (size == sizeof(narrow)) {
		memcpy(&narrow, from, size);
		return narrow;
	}
	memcpy(&wide, from, size);
	return wide;
}

static void xfi_atomic_done(struct xfi_ep *ep, struct xfi_request *request,
			    const struct xrma_cqe_message *message)
{
	uint64_t wide = request->result.value;
	uint32_t narrow = (uint32_t)wide;
	size_t size = request->sqe.length;

	if (request->fetched && !request->result.status)
		memcpy(request->fetched, size == sizeof(narrow) ? (void *)&narrow : &wide, size);
	xfi_complete(ep, request);
}

static void xfi_atomic_try_done(struct xfi_ep *ep, struct xfi_request *request,
				const struct xrma_cqe_message *message)
{
	if (!xfi_combine_again(ep, request))
		xfi_atomic_done(ep, request, message);
}

static bool xfi_atomics_are_ordered(const struct xfi_ep *ep)
{
	return ep->order & (XFI_ATOMIC_ORDER | XFI_BOTH_ORDER);
}

static void xfi_atomic_describe(struct xfi_ep *ep, struct xfi_request *request,
				const struct xfi_atomic *atomic, size_t size)
{
	struct xrma_sqe *sqe = &request->sqe;

	request->done = xfi_atomic_done;
	request->entry.flags = FI_ATOMIC | (atomic->class ? FI_READ : FI_WRITE);
	request->fetched = atomic->result;
	sqe->opcode = atomic->op == FI_ATOMIC_WRITE ? XRMA_OP_SWAP : XRMA_OP_FETCH_ADD;
	if (atomic->class == FI_COMPARE_ATOMIC) {
		sqe->opcode = XRMA_OP_COMPARE_SWAP;
		sqe->compare = xfi_atomic_load(atomic->compare, size);
	}
	if (atomic->op != FI_ATOMIC_READ)
		sqe->value = xfi_atomic_load(atomic->operand, size);
	if (xfi_combine_size(atomic->datatype, atomic->op)) {
		request->done = xfi_atomic_try_done;
		xfi_combine_start(request, atomic->op, sqe->value);
	}
	if (xfi_atomics_are_ordered(ep))
		sqe->flags = XRMA_F_FENCE;
	sqe->length = size;
	sqe->offset = atomic->offset;
	xrma_key_expand(&sqe->key, atomic->key);
}

static int xfi_atomic_locked(struct xfi_ep *ep, const struct xfi_atomic *atomic, size_t size,
			     uint64_t flags)
{
	struct xfi_request *request;
	int err;

	err = xfi_request_start(ep, atomic->class ? XFI_READ : XFI_WRITE, atomic->context, flags,
				&request);
	if (err)
		return err;
	err = xfi_peer_get(ep, atomic->peer, &request->peer);
	if (err) {
		xfi_request_abandon(ep, request);
		return err;
	}
	xfi_atomic_describe(ep, request, atomic, size);
	if (xfi_peer_route(ep, request, atomic->peer))
		xfi_enqueue(ep, request);
	return 0;
}

static ssize_t xfi_atomic(struct fid_ep *fid, const struct xfi_atomic *atomic, uint64_t flags)
{
	size_t size = xfi_atomic_size(atomic->class, atomic->datatype, atomic->op);
	struct xfi_ep *ep = xfi_ep(fid);
	int err;

	if (flags & ~XFI_ATOMIC_FLAGS)
		return -FI_EBADFLAGS;
	if (!size && atomic->class != FI_COMPARE_ATOMIC && !xfi_atomics_are_ordered(ep))
		size = xfi_combine_size(atomic->datatype, atomic->op);
	if (!size)
		return -FI_EOPNOTSUPP;
	if (atomic->count != 1)
		return -FI_EMSGSIZE;
	pthread_mutex_lock(&ep->domain->lock);
	err = xfi_atomic_locked(ep, atomic, size, flags);
	xfi_submit(ep, flags);
	pthread_mutex_unlock(&ep->domain->lock);
	return err;
}

/* Returns the address of a vector's one element, or NULL if it has none or more. */
static void *xfi_only_element(const struct fi_ioc *ioc, size_t count)
{
	return count == 1 && ioc->count == 1 ? ioc->addr : NULL;
}

/* A read has no operand, so its result says how many elements there are. */
static ssize_t xfi_atomic_msg(struct fid_ep *ep, uint64_t class, const struct fi_msg_atomic *msg,
			      const void *compare, void *result, uint64_t flags)
{
	struct xfi_atomic atomic = {
		class, msg->datatype, msg->op, 1, NULL, compare, result, msg->addr,
		.context = msg->context,
	};

	if (msg->op != FI_ATOMIC_READ)
		atomic.operand = xfi_only_element(msg->msg_iov, msg->iov_count);
	if (msg->rma_iov_count != 1 || msg->rma_iov->count != 1 || (class && !result) ||
	    (msg->op != FI_ATOMIC_READ && !atomic.operand) ||
	    (class == FI_COMPARE_ATOMIC && !compare))
		return -FI_EMSGSIZE;
	atomic.offset = msg->rma_iov->addr;
	atomic.key = msg->rma_iov->key;
	return flags & XFI_QUIET ? -FI_EBADFLAGS : xfi_atomic(ep, &atomic, flags);
}

static ssize_t xfi_atomic_writemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				   uint64_t flags)
{
	return xfi_atomic_msg(ep, 0, msg, NULL, NULL, flags);
}

static ssize_t xfi_atomic_fetchmsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				   struct fi_ioc *results, void **result_desc, size_t nr_results,
				   uint64_t flags)
{
	return xfi_atomic_msg(ep, FI_FETCH_ATOMIC, msg, NULL, xfi_only_element(results, nr_results),
			      flags);
}

static ssize_t xfi_atomic_comparemsg(struct fid_ep *ep, const struct fi_msg_atomic *msg,
				     const struct fi_ioc *compares, void **compare_desc,
				     size_t nr_compares, struct fi_ioc *results, void **result_desc,
				     size_t nr_results, uint64_t flags)
{
	return xfi_atomic_msg(ep, FI_COMPARE_ATOMIC, msg, xfi_only_element(compares, nr_compares),
			      xfi_only_element(results, nr_results), flags);
}

/* These two describe the arguments of the call in which they stand. */
#define XFI_ATOMIC_MSG()								\
	(&(struct fi_msg_atomic) {							\
		.msg_iov = iov, .iov_count = count, .addr = peer, .rma_iov_count = 1,	\
		.rma_iov = &(struct fi_rma_ioc) { offset, 1, key },			\
		.datatype = datatype, .op = op, .context = context,			\
	})
#define XFI_ATOMIC(class, compare, result, context)					\
	(&(struct xfi_atomic) {								\
		class, datatype, op, count, buf, compare, result, peer, offset, key, context	\
	})

static ssize_t xfi_atomic_writev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				 size_t count, fi_addr_t peer, uint64_t offset, uint64_t key,
				 enum fi_datatype datatype, enum fi_op op, void *context)
{
	return xfi_atomic_writemsg(ep, XFI_ATOMIC_MSG(), xfi_ep(ep)->tx.op_flags);
}

static ssize_t xfi_atomic_fetchv(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				 size_t count, struct fi_ioc *results, void **result_desc,
				 size_t nr_results, fi_addr_t peer, uint64_t offset, uint64_t key,
				 enum fi_datatype datatype, enum fi_op op, void *context)
{
	return xfi_atomic_fetchmsg(ep, XFI_ATOMIC_MSG(), results, NULL, nr_results,
				   xfi_ep(ep)->tx.op_flags);
}

static ssize_t xfi_atomic_comparev(struct fid_ep *ep, const struct fi_ioc *iov, void **desc,
				   size_t count, const struct fi_ioc *compares, void **compare_desc,
				   size_t nr_compares, struct fi_ioc *results, void **result_desc,
				   size_t nr_results, fi_addr_t peer, uint64_t offset, uint64_t key,
				   enum fi_datatype datatype, enum fi_op op, void *context)
{
	return xfi_atomic_comparemsg(ep, XFI_ATOMIC_MSG(), compares, NULL, nr_compares, results,
				     NULL, nr_results, xfi_ep(ep)->tx.op_flags);
}

static ssize_t xfi_atomic_write(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				fi_addr_t peer, uint64_t offset, uint64_t key,
				enum fi_datatype datatype, enum fi_op op, void *context)
{
	return xfi_atomic(ep, XFI_ATOMIC(0, NULL, NULL, context), xfi_ep(ep)->tx.op_flags);
}

static ssize_t xfi_atomic_inject(struct fid_ep *ep, const void *buf, size_t count, fi_addr_t peer,
				 uint64_t offset, uint64_t key, enum fi_datatype datatype,
				 enum fi_op op)
{
	return xfi_atomic(ep, XFI_ATOMIC(0, NULL, NULL, NULL), xfi_inject_flags(ep));
}

static ssize_t xfi_atomic_fetch(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				void *result, void *result_desc, fi_addr_t peer, uint64_t offset,
				uint64_t key, enum fi_datatype datatype, enum fi_op op,
				void *context)
{
	return xfi_atomic(ep, XFI_ATOMIC(FI_FETCH_ATOMIC, NULL, result, context),
			  xfi_ep(ep)->tx.op_flags);
}

static ssize_t xfi_atomic_compare(struct fid_ep *ep, const void *buf, size_t count, void *desc,
				  const void *compare, void *compare_desc, void *result,
				  void *result_desc, fi_addr_t peer, uint64_t offset, uint64_t key,
				  enum fi_datatype datatype, enum fi_op op, void *context)
{
	return xfi_atomic(ep, XFI_ATOMIC(FI_COMPARE_ATOMIC, compare, result, context),
			  xfi_ep(ep)->tx.op_flags);
}

static int xfi_atomic_valid(uint64_t class, enum fi_datatype datatype, enum fi_op op, size_t *count)
{
	*count = 1;
	return xfi_atomic_size(class, datatype, op) ? 0 : -FI_EOPNOTSUPP;
}

static int xfi_atomic_write_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				  size_t *count)
{
	return xfi_atomic_valid(0, datatype, op, count);
}

static int xfi_atomic_fetch_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				  size_t *count)
{
	return xfi_atomic_valid(FI_FETCH_ATOMIC, datatype, op, count);
}

static int xfi_atomic_compare_valid(struct fid_ep *ep, enum fi_datatype datatype, enum fi_op op,
				    size_t *count)
{
	return xfi_atomic_valid(FI_COMPARE_ATOMIC, datatype, op, count);
}

struct fi_ops_atomic xfi_atomic_ops = {
	.size = sizeof(struct fi_ops_atomic),
	.write = xfi_atomic_write,
	.writev = xfi_atomic_writev,
	.writemsg = xfi_atomic_writemsg,
	.inject = xfi_atomic_inject,
	.readwrite = xfi_atomic_fetch,
	.readwritev = xfi_atomic_fetchv,
	.readwritemsg = xfi_atomic_fetchmsg,
	.compwrite = xfi_atomic_compare,
	.compwritev = xfi_atomic_comparev,
	.compwritemsg = xfi_atomic_comparemsg,
	.writevalid = xfi_atomic_write_valid,
	.readwritevalid = xfi_atomic_fetch_valid,
	.compwritevalid = xfi_atomic_compare_valid,
};
