// SPDX-License-Identifier: LGPL-2.1-or-later
/* Endpoints. */
#include <endian.h>
#include <search.h>

#include "private.h"

static int compare_handles(const void *left, const void *right)
{
	const struct xrma_ep *a = left, *b = right;

	return a->handle < b->handle ? -1 : a->handle > b->handle;
}

/* A handle that has not just come from the kernel is checked with it. */
static struct xrma_ep *find_or_add(struct xrma_ctx *ctx, uint32_t handle, bool fresh)
{
	struct xrma_ep probe = { handle, ctx }, *ep, **node;
	struct xrma_ep_info info = { .ep = handle };

	pthread_mutex_lock(&ctx->lock);
	node = tfind(&probe, &ctx->eps, compare_handles);
	ep = node ? *node : NULL;
	if (!ep && (fresh || !ioctl(ctx->fd, XRMA_IOC_EP_INFO, &info))) {
		ep = malloc(sizeof(*ep));
		if (ep)
			*ep = probe;
		if (ep && !tsearch(ep, &ctx->eps, compare_handles)) {
			free(ep);
			ep = NULL;
		}
	}
	if (!ep)
		xrma_explain(errno, XRMA_DOING_ANY, "cannot use endpoint %u", handle);
	pthread_mutex_unlock(&ctx->lock);
	return ep;
}

/* Endpoints that a peer made are first seen in an event or a receive. */
struct xrma_ep *xrma_ep_of(struct xrma_ctx *ctx, uint32_t handle)
{
	if (xrma_ctx_is_inherited(ctx)) {
		xrma_explain(EBADFD, XRMA_DOING_ANY, "cannot use endpoint %u", handle);
		return NULL;
	}
	return find_or_add(ctx, handle, false);
}

/* Takes a handle that the kernel has just made, and closes it if that fails. */
struct xrma_ep *xrma_ep_adopt(struct xrma_ctx *ctx, uint32_t handle)
{
	struct xrma_handle_args args = { .handle = handle };
	struct xrma_ep *ep = find_or_add(ctx, handle, true);
	int err = errno;

	if (!ep)
		ioctl(ctx->fd, XRMA_IOC_DISCONNECT, &args);
	errno = err;
	return ep;
}

uint32_t xrma_ep_handle(const struct xrma_ep *ep)
{
	return ep->handle;
}

/* Whether a connect failed because of the address that it tried, so that another may work */
static bool try_next_address(int err)
{
	switch (err) {
	case EADDRNOTAVAIL:
	case EAFNOSUPPORT:
	case ECONNREFUSED:
	case EHOSTUNREACH:
	case ENETDOWN:
	case ENETUNREACH:
	case ENODEV:
	case ENOKEY:
	case EOPNOTSUPP:
	case EPERM:
	case ETIMEDOUT:
		return true;
	default:
		return false;
	}
}

/* Makes a new endpoint. Returns 0, or an errno and leaves @args as they were. */
static int start_connect(struct xrma_ctx *ctx, struct xrma_connect_args *args)
{
	struct xrma_connect_args call = *args;
	int err = ioctl(ctx->fd, XRMA_IOC_CONNECT, &call) ? errno : 0;
	struct xrma_handle_args made = { .handle = call.ep };

	/* After a signal, the endpoint exists, whatever has become of its connect. */
	if (err && call.way == XRMA_CONNECT_WAIT)
		ioctl(ctx->fd, XRMA_IOC_DISCONNECT, &made);
	if (!err)
		*args = call;
	return err;
}

static struct xrma_ep *connect_host(struct xrma_ctx *ctx, const char *host, const char *port,
				    struct xrma_connect_args *args)
{
	struct xrma_addrs *addrs = xrma_resolve(host, port);
	bool refused = false;
	int err = 0;

	if (!addrs)
		return NULL;
	for (size_t i = 0; i < addrs->nr; i++) {
		args->addr = addrs->addr[i];
		err = start_connect(ctx, args);
		if (!try_next_address(err))
			break;
		refused |= err == ECONNREFUSED;
	}
	free(addrs);
	if (!err)
		return xrma_ep_adopt(ctx, args->ep);
	/* The host's own answer says more than an address at which it was not reached. */
	if (refused && try_next_address(err))
		err = ECONNREFUSED;
	xrma_explain(err, XRMA_DOING_CONNECT, "cannot connect to %.100s%s%.20s",
		     host ? host : "this host", port ? " port " : "", port ? port : "");
	return NULL;
}

static struct xrma_ep *connect_new(struct xrma_ctx *ctx, struct xrma_connect_args *args)
{
	int err = start_connect(ctx, args);

	if (!err)
		return xrma_ep_adopt(ctx, args->ep);
	xrma_explain(err, XRMA_DOING_CONNECT, "cannot connect");
	return NULL;
}

struct xrma_ep *xrma_connect(struct xrma_ctx *ctx, const char *host, const char *port,
			     const struct xrma_options *options)
{
	struct xrma_connect_args args = { .options = (uintptr_t)options };

	return connect_host(ctx, host, port, &args);
}

struct xrma_ep *xrma_connect_address(struct xrma_ctx *ctx, const struct xrma_address *address,
				     const struct xrma_options *options)
{
	struct xrma_connect_args args = {
		.options = (uintptr_t)options, .way = XRMA_CONNECT_PUBLISHED, .address = *address,
	};

	return connect_new(ctx, &args);
}

struct xrma_ep *xrma_connect_short(struct xrma_ctx *ctx, const struct xrma_short_address *address,
				   const struct xrma_options *options)
{
	struct xrma_address padded = {};

	memcpy(&padded, address, sizeof(*address));
	return xrma_connect_address(ctx, &padded, options);
}

struct xrma_ep *xrma_prepare(struct xrma_ctx *ctx, const char *towards,
			     const struct xrma_options *options, struct xrma_address *address)
{
	struct xrma_connect_args args = {
		.options = (uintptr_t)options, .way = XRMA_CONNECT_PREPARE,
	};
	struct xrma_ep *ep = towards ? connect_host(ctx, towards, NULL, &args) :
				       connect_new(ctx, &args);

	if (ep)
		*address = args.address;
	return ep;
}

int xrma_join(struct xrma_ep *ep, const struct xrma_address *peer)
{
	struct xrma_connect_args args = {
		.way = XRMA_CONNECT_JOIN, .ep = ep->handle, .address = *peer,
	};

	if (ioctl(ep->ctx->fd, XRMA_IOC_CONNECT, &args))
		return xrma_explain(errno, XRMA_DOING_CONNECT, "cannot join the peer");
	return 0;
}

int xrma_approve(struct xrma_ep *ep)
{
	struct xrma_connect_args args = { .way = XRMA_CONNECT_APPROVE, .ep = ep->handle };

	if (ioctl(ep->ctx->fd, XRMA_IOC_CONNECT, &args))
		return xrma_explain(errno, XRMA_DOING_CONNECT, "cannot approve the peer");
	return 0;
}

int xrma_disconnect(struct xrma_ep *ep)
{
	struct xrma_handle_args args = { .handle = ep->handle };
	struct xrma_ctx *ctx = ep->ctx;

	if (ioctl(ctx->fd, XRMA_IOC_DISCONNECT, &args))
		return xrma_explain(errno, XRMA_DOING_ANY, "cannot disconnect");
	pthread_mutex_lock(&ctx->lock);
	tdelete(ep, &ctx->eps, compare_handles);
	pthread_mutex_unlock(&ctx->lock);
	free(ep);
	return 0;
}

int xrma_ep_set_user_data(struct xrma_ep *ep, uint64_t user_data)
{
	struct xrma_ep_set_args args = {
		.ep = ep->handle, .flags = XRMA_EP_SET_USER_DATA, .user_data = user_data,
	};

	if (ioctl(ep->ctx->fd, XRMA_IOC_EP_SET, &args))
		return xrma_explain(errno, XRMA_DOING_ANY, "cannot set the endpoint's user_data");
	return 0;
}

int xrma_ep_move(struct xrma_ep *ep, const struct xrma_queue *queue, uint64_t user_data)
{
	struct xrma_ep_set_args args = {
		.ep = ep->handle,
		.flags = XRMA_EP_SET_USER_DATA | XRMA_EP_SET_QUEUE,
		.user_data = user_data,
		.queue = queue ? xrma_queue_id(queue) : 0,
	};

	if (ioctl(ep->ctx->fd, XRMA_IOC_EP_SET, &args))
		return xrma_explain(errno, XRMA_DOING_ANY, "cannot move the endpoint");
	return 0;
}

int xrma_ep_get_info(struct xrma_ep *ep, struct xrma_ep_info *info, size_t size)
{
	memset(info, 0, size);
	info->ep = ep->handle;
	if (xrma_ioctl_sized(ep->ctx->fd, XRMA_IOC_EP_INFO, info, size))
		return xrma_explain(errno, XRMA_DOING_ANY, "cannot query the endpoint");
	return 0;
}

int xrma_ep_cpu_atomics(struct xrma_ep *ep, const struct xrma_key *key)
{
	struct xrma_ep_info info;

	if (xrma_ep_get_info(ep, &info, sizeof(info)))
		return -1;
	return info.flags & XRMA_EP_CPU_ATOMICS || le16toh(key->flags) & XRMA_EXPORT_CPU_ATOMICS;
}

int xrma_pin(struct xrma_ep *ep, void *addr, size_t len, unsigned int rights,
	     struct xrma_pinned *pinned)
{
	struct xrma_pin_args args = {
		.ep = ep->handle, .flags = rights, .addr = (uintptr_t)addr, .length = len,
	};

	if (ioctl(ep->ctx->fd, XRMA_IOC_PIN, &args))
		return xrma_explain(errno, XRMA_DOING_PIN, "cannot pin %zu bytes at %p", len, addr);
	*pinned = (struct xrma_pinned) { .addr = args.iova, .rkey = args.rkey };
	return 0;
}

int xrma_unpin(struct xrma_ep *ep, const struct xrma_pinned *pinned)
{
	struct xrma_pin_args args = { .ep = ep->handle, .rkey = pinned->rkey };

	if (ioctl(ep->ctx->fd, XRMA_IOC_UNPIN, &args))
		return xrma_explain(errno, XRMA_DOING_PIN, "cannot unpin");
	return 0;
}
