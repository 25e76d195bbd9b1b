// SPDX-License-Identifier: LGPL-2.1-or-later
/* Listeners and endpoints. */
#include <endian.h>
#include <netdb.h>
#include <search.h>

#include "private.h"

struct xrma_listener {
	struct xrma_child child;
	struct xrma_ctx *ctx;
	uint32_t handle;
	int port;
};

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
	return find_or_add(ctx, handle, false);
}

static struct xrma_ep *adopt(struct xrma_ctx *ctx, uint32_t handle)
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

/* getaddrinfo() would take a port modulo 65536. */
static bool port_in_range(const char *port)
{
	char *end;
	long number = port ? strtol(port, &end, 10) : 0;

	return !port || *end || (number >= 0 && number <= UINT16_MAX);
}

static struct addrinfo *resolve(const char *host, const char *port, int flags)
{
	struct addrinfo hints = { .ai_flags = flags, .ai_socktype = SOCK_STREAM }, *list;
	int err = port_in_range(port) ? getaddrinfo(host, port ? port : "0", &hints, &list) :
					EAI_SERVICE;

	if (!err)
		return list;
	xrma_fail(err == EAI_SERVICE ? EINVAL : EADDRNOTAVAIL,
		  "cannot resolve %.100s port %.20s: %s",
		  host ? host : "this host", port ? port : "0", gai_strerror(err));
	return NULL;
}

static void set_addr(struct xrma_sockaddr *addr, const struct addrinfo *from)
{
	memset(addr, 0, sizeof(*addr));
	if (from->ai_addrlen <= sizeof(*addr))
		memcpy(addr, from->ai_addr, from->ai_addrlen);
}

static void destroy_listener(struct xrma_child *child, bool inherited)
{
	free(child);
}

/* With no host, takes IPv6 and IPv4, or IPv4 alone where that is all there is. */
static struct xrma_listener *listen_on(struct xrma_ctx *ctx, struct xrma_listen_args *args,
				       bool any)
{
	struct xrma_listener *listener = calloc(1, sizeof(*listener));
	__be16 port = args->addr.port;
	int err = -1;

	if (any)
		args->addr = (struct xrma_sockaddr) { .family = AF_INET6, .port = port };
	if (listener)
		err = ioctl(ctx->fd, XRMA_IOC_LISTEN, args);
	if (listener && err && any && errno == EAFNOSUPPORT) {
		args->addr.family = AF_INET;
		err = ioctl(ctx->fd, XRMA_IOC_LISTEN, args);
	}
	if (err) {
		xrma_explain(errno, XRMA_DOING_LISTEN, "cannot listen on port %u", be16toh(port));
		free(listener);
		return NULL;
	}
	listener->child.destroy = destroy_listener;
	listener->ctx = ctx;
	listener->handle = args->listener;
	listener->port = be16toh(args->addr.port);
	xrma_ctx_adopt(ctx, &listener->child);
	return listener;
}

struct xrma_listener *xrma_listen(struct xrma_ctx *ctx, const char *host, const char *port,
				  const struct xrma_options *options)
{
	struct xrma_listen_args args = { .options = (uintptr_t)options };
	struct addrinfo *list = resolve(host, port, AI_PASSIVE);

	if (!list)
		return NULL;
	set_addr(&args.addr, list);
	freeaddrinfo(list);
	return listen_on(ctx, &args, !host);
}

struct xrma_listener *xrma_publish(struct xrma_ctx *ctx, const struct xrma_options *options,
				   struct xrma_address *address)
{
	struct xrma_listen_args args = {
		.options = (uintptr_t)options, .flags = XRMA_LISTEN_PUBLISH,
	};
	struct xrma_listener *listener = listen_on(ctx, &args, true);

	if (listener)
		*address = args.address;
	return listener;
}

int xrma_listener_port(const struct xrma_listener *listener)
{
	return listener->port;
}

struct xrma_ep *xrma_accept(struct xrma_listener *listener, int timeout_ms)
{
	struct xrma_accept_args args = { .listener = listener->handle, .timeout_ms = timeout_ms };

	if (!ioctl(listener->ctx->fd, XRMA_IOC_ACCEPT, &args))
		return adopt(listener->ctx, args.ep);
	xrma_explain(errno, XRMA_DOING_ACCEPT, "no peer was accepted on port %d", listener->port);
	return NULL;
}

int xrma_unlisten(struct xrma_listener *listener)
{
	struct xrma_handle_args args = { .handle = listener->handle };

	if (ioctl(listener->ctx->fd, XRMA_IOC_UNLISTEN, &args))
		return xrma_explain(errno, XRMA_DOING_ANY, "cannot close the listener");
	xrma_ctx_disown(listener->ctx, &listener->child);
	free(listener);
	return 0;
}

static bool try_next_address(int err)
{
	return err == ECONNREFUSED || err == EHOSTUNREACH || err == ENETUNREACH || err == ENODEV ||
	       err == EAFNOSUPPORT || err == EADDRNOTAVAIL;
}

static struct xrma_ep *connect_host(struct xrma_ctx *ctx, const char *host, const char *port,
				    struct xrma_connect_args *args)
{
	struct addrinfo *list = resolve(host, port, 0);
	int err = 0;

	if (!list)
		return NULL;
	for (struct addrinfo *each = list; each; each = each->ai_next) {
		set_addr(&args->addr, each);
		err = ioctl(ctx->fd, XRMA_IOC_CONNECT, args) ? errno : 0;
		if (!try_next_address(err))
			break;
	}
	freeaddrinfo(list);
	if (!err)
		return adopt(ctx, args->ep);
	xrma_explain(err, XRMA_DOING_CONNECT, "cannot connect to %.100s%s%.20s",
		     host ? host : "this host", port ? " port " : "", port ? port : "");
	return NULL;
}

static struct xrma_ep *connect_new(struct xrma_ctx *ctx, struct xrma_connect_args *args)
{
	if (!ioctl(ctx->fd, XRMA_IOC_CONNECT, args))
		return adopt(ctx, args->ep);
	xrma_explain(errno, XRMA_DOING_CONNECT, "cannot connect");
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
