// SPDX-License-Identifier: LGPL-2.1-or-later
/* Operations that return when they have completed. */
#include "private.h"

/* The kernel reads and writes the first @size bytes of @args. */
static int run_sized(struct xrma_ctx *ctx, struct xrma_run_args *args, size_t size)
{
	args->cqe = (struct xrma_cqe) { .opcode = args->sqe.opcode };
	if (xrma_ioctl_sized(ctx->fd, XRMA_IOC_RUN, args, size))
		args->cqe.status = -errno;
	return args->cqe.status ? xrma_check(ctx, &args->cqe) : 0;
}

static int run(struct xrma_ctx *ctx, struct xrma_run_args *args)
{
	return run_sized(ctx, args, offsetof(struct xrma_run_args, message));
}

static int run_wide(struct xrma_ctx *ctx, struct xrma_run_args *args, struct xrma_wide_cqe *cqe)
{
	int err;

	if (!cqe)
		return run(ctx, args);
	args->message = (struct xrma_cqe_message) {};
	err = run_sized(ctx, args, sizeof(*args));
	*cqe = (struct xrma_wide_cqe) { args->cqe, args->message };
	return err;
}

int xrma_run(struct xrma_ctx *ctx, const struct xrma_sqe *sqe, struct xrma_cqe *cqe)
{
	struct xrma_run_args args = { .sqe = *sqe };
	int err = run(ctx, &args);

	if (cqe)
		*cqe = args.cqe;
	return err;
}

int xrma_run_wide(struct xrma_ctx *ctx, const struct xrma_sqe *sqe, struct xrma_wide_cqe *cqe)
{
	struct xrma_run_args args = { .sqe = *sqe };

	return run_wide(ctx, &args, cqe);
}

int xrma_put(struct xrma_ep *ep, const void *src, size_t len, const struct xrma_key *key,
	     uint64_t offset, unsigned int flags)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_PUT, ep, src, len, key, offset)->flags = flags;
	return run(ep->ctx, &args);
}

int xrma_get(struct xrma_ep *ep, void *dst, size_t len, const struct xrma_key *key,
	     uint64_t offset, unsigned int flags)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_GET, ep, dst, len, key, offset)->flags = flags;
	return run(ep->ctx, &args);
}

static int run_for_value(struct xrma_ctx *ctx, struct xrma_run_args *args, uint64_t *value)
{
	if (run(ctx, args))
		return -1;
	if (value)
		*value = args->cqe.value;
	return 0;
}

int xrma_fetch_add(struct xrma_ep *ep, const struct xrma_key *key, uint64_t offset, size_t size,
		   uint64_t value, uint64_t *old)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_FETCH_ADD, ep, NULL, size, key, offset)->value = value;
	return run_for_value(ep->ctx, &args, old);
}

int xrma_swap(struct xrma_ep *ep, const struct xrma_key *key, uint64_t offset, size_t size,
	      uint64_t value, uint64_t *old)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_SWAP, ep, NULL, size, key, offset)->value = value;
	return run_for_value(ep->ctx, &args, old);
}

int xrma_compare_swap(struct xrma_ep *ep, const struct xrma_key *key, uint64_t offset,
		      size_t size, uint64_t compare, uint64_t value, uint64_t *old)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_COMPARE_SWAP, ep, NULL, size, key, offset)->value = value;
	args.sqe.compare = compare;
	return run_for_value(ep->ctx, &args, old);
}

int xrma_send(struct xrma_ep *ep, const void *buf, size_t len)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_SEND, ep, buf, len, NULL, 0);
	return run(ep->ctx, &args);
}

/* As for poll(), negative is for ever. Zero becomes the shortest that there is. */
static uint32_t deadline(int timeout_ms)
{
	return timeout_ms < 0 ? 0 : timeout_ms ? (uint32_t)timeout_ms : 1;
}

ssize_t xrma_recv(struct xrma_ep *ep, void *buf, size_t len, int timeout_ms)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_RECV, ep, buf, len, NULL, 0)->timeout_ms =
		deadline(timeout_ms);
	return run(ep->ctx, &args) ? -1 : (ssize_t)args.cqe.value;
}

ssize_t xrma_recv_any(struct xrma_ctx *ctx, void *buf, size_t len, int timeout_ms,
		      struct xrma_ep **from)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_RECV, NULL, buf, len, NULL, 0)->timeout_ms =
		deadline(timeout_ms);
	if (run(ctx, &args) && errno != EMSGSIZE)
		return -1;
	if (from)
		*from = xrma_ep_of(ctx, args.cqe.ep);
	return xrma_check(ctx, &args.cqe) ? -1 : (ssize_t)args.cqe.value;
}

ssize_t xrma_discard(struct xrma_ep *ep)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_RECV, ep, NULL, 0, NULL, 0)->flags = XRMA_F_DISCARD;
	return run(ep->ctx, &args) ? -1 : (ssize_t)args.cqe.value;
}

int xrma_send_tagged(struct xrma_ep *ep, const void *buf, size_t len, uint64_t tag)
{
	struct xrma_run_args args;

	xrma_prep_tag(xrma_prep(&args.sqe, XRMA_OP_SEND, ep, buf, len, NULL, 0), tag, 0);
	return run(ep->ctx, &args);
}

ssize_t xrma_recv_tagged(struct xrma_ctx *ctx, struct xrma_ep *ep, void *buf, size_t len,
			 uint64_t tag, uint64_t ignore, int timeout_ms, struct xrma_wide_cqe *cqe)
{
	struct xrma_run_args args;

	xrma_prep_tag(xrma_prep(&args.sqe, XRMA_OP_RECV, ep, buf, len, NULL, 0), tag, ignore);
	args.sqe.timeout_ms = deadline(timeout_ms);
	return run_wide(ctx, &args, cqe) ? -1 : (ssize_t)args.cqe.value;
}

int xrma_notify(struct xrma_ep *ep, uint64_t value)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_NOTIFY, ep, NULL, 0, NULL, 0)->value = value;
	return run(ep->ctx, &args);
}

int xrma_wait_notify(struct xrma_ep *ep, uint64_t *value, int timeout_ms)
{
	struct xrma_run_args args;

	xrma_prep(&args.sqe, XRMA_OP_WAIT_NOTIFY, ep, NULL, 0, NULL, 0)->timeout_ms =
		deadline(timeout_ms);
	return run_for_value(ep->ctx, &args, value);
}
