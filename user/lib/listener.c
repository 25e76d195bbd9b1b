// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Listeners. One of the kernel's has a single address, so a listener on a name has one of
 * those for each of the name's addresses, all on the same port.
 */
#include <endian.h>
#include <netinet/in.h>
#include <time.h>

#include "private.h"

/* How long an accept waits at one address before it looks at the next */
#define ACCEPT_TURN_MS	5
/* How often to pick a free port, if it turns out to be taken at a later address */
#define PORT_TRIES	32

struct xrma_listener {
	struct xrma_child child;
	struct xrma_ctx *ctx;
	int port;
	unsigned int turn;	/* grows with each accept, so that no address starves another */
	size_t nr;		/* of the handles */
	uint32_t handles[];
};

static void destroy_listener(struct xrma_child *child, bool inherited)
{
	free(child);
}

static int close_handles(struct xrma_listener *listener)
{
	for (; listener->nr; listener->nr--) {
		struct xrma_handle_args args = { .handle = listener->handles[listener->nr - 1] };

		if (ioctl(listener->ctx->fd, XRMA_IOC_UNLISTEN, &args))
			return -1;
	}
	return 0;
}

/* A name can have addresses of other hosts, of a family that is off, or of no RDMA device. */
static bool is_unusable_here(int err)
{
	return err == EADDRNOTAVAIL || err == EAFNOSUPPORT || err == ENODEV;
}

/* Listens on each usable one of @addrs, or on none. Returns 0 or an errno. */
static int bind_all(struct xrma_listener *listener, const struct xrma_addrs *addrs,
		    struct xrma_listen_args *args)
{
	int err = 0;

	listener->port = be16toh(addrs->addr[0].port);
	for (size_t i = 0; i < addrs->nr; i++) {
		args->addr = addrs->addr[i];
		args->addr.port = htobe16((uint16_t)listener->port);
		if (!ioctl(listener->ctx->fd, XRMA_IOC_LISTEN, args)) {
			listener->handles[listener->nr++] = args->listener;
			listener->port = be16toh(args->addr.port);
			continue;
		}
		err = errno;
		if (!is_unusable_here(err)) {
			close_handles(listener);
			return err;
		}
	}
	return listener->nr ? 0 : err;
}

static struct xrma_listener *listen_on(struct xrma_ctx *ctx, const struct xrma_addrs *addrs,
				       struct xrma_listen_args *args)
{
	unsigned int port = be16toh(addrs->addr[0].port);
	int tries = port ? 1 : PORT_TRIES, err = ENOMEM;
	struct xrma_listener *listener;

	listener = calloc(1, sizeof(*listener) + addrs->nr * sizeof(listener->handles[0]));
	if (listener) {
		listener->child.destroy = destroy_listener;
		listener->ctx = ctx;
		do {
			err = bind_all(listener, addrs, args);
		} while (err == EADDRINUSE && --tries);
	}
	if (err) {
		free(listener);
		xrma_explain(err, XRMA_DOING_LISTEN, "cannot listen on port %u", port);
		return NULL;
	}
	xrma_ctx_adopt(ctx, &listener->child);
	return listener;
}

/* IPv6's wildcard takes IPv4 too. IPv4's serves where that is all there is. */
static struct xrma_listener *listen_everywhere(struct xrma_ctx *ctx, struct xrma_addrs *addrs,
					       struct xrma_listen_args *args)
{
	struct xrma_listener *listener;

	addrs->nr = 1;
	addrs->addr[0] = (struct xrma_sockaddr) { .family = AF_INET6, .port = addrs->addr[0].port };
	listener = listen_on(ctx, addrs, args);
	if (listener || errno != EAFNOSUPPORT)
		return listener;
	addrs->addr[0].family = AF_INET;
	return listen_on(ctx, addrs, args);
}

struct xrma_listener *xrma_listen(struct xrma_ctx *ctx, const char *host, const char *port,
				  const struct xrma_options *options)
{
	struct xrma_listen_args args = { .options = (uintptr_t)options };
	struct xrma_addrs *addrs = xrma_resolve(host, port);
	struct xrma_listener *listener;

	if (!addrs)
		return NULL;
	listener = host ? listen_on(ctx, addrs, &args) : listen_everywhere(ctx, addrs, &args);
	free(addrs);
	return listener;
}

static struct xrma_listener *publish(struct xrma_ctx *ctx, const struct xrma_options *options,
				     unsigned int flags, void *address, size_t size)
{
	struct xrma_listen_args args = {
		.options = (uintptr_t)options, .flags = XRMA_LISTEN_PUBLISH | flags,
	};
	struct xrma_addrs *addrs = calloc(1, sizeof(*addrs) + sizeof(addrs->addr[0]));
	struct xrma_listener *listener;

	if (!addrs) {
		xrma_fail(ENOMEM, "no memory for a listener");
		return NULL;
	}
	listener = listen_everywhere(ctx, addrs, &args);
	free(addrs);
	if (listener)
		memcpy(address, &args.address, size);
	return listener;
}

struct xrma_listener *xrma_publish(struct xrma_ctx *ctx, const struct xrma_options *options,
				   struct xrma_address *address)
{
	return publish(ctx, options, 0, address, sizeof(*address));
}

struct xrma_listener *xrma_publish_short(struct xrma_ctx *ctx, const struct xrma_options *options,
					 struct xrma_short_address *address)
{
	return publish(ctx, options, XRMA_LISTEN_SHORT, address, sizeof(*address));
}

int xrma_listener_port(const struct xrma_listener *listener)
{
	return listener->port;
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/*
 * The kernel waits at one address at a time. So this looks at all of them without waiting, and
 * then waits briefly at each in turn. Returns 0 or an errno.
 *
 * Another thread may close and free the listener during a wait, which is why it is copied.
 */
static int accept_in_turn(struct xrma_listener *listener, struct xrma_accept_args *args)
{
	size_t first = __atomic_fetch_add(&listener->turn, 1, __ATOMIC_RELAXED), nr = listener->nr;
	int64_t end = args->timeout_ms < 0 ? INT64_MAX : now_ms() + args->timeout_ms;
	int fd = listener->ctx->fd;
	uint32_t handles[nr];

	memcpy(handles, listener->handles, sizeof(handles));
	for (size_t i = 0; i < nr || now_ms() < end; i++) {
		args->listener = handles[(first + i) % nr];
		args->timeout_ms = i < nr ? 0 : ACCEPT_TURN_MS;
		if (!ioctl(fd, XRMA_IOC_ACCEPT, args))
			return 0;
		if (errno != ETIMEDOUT)
			return errno == EBADF ? ECANCELED : errno;
	}
	return ETIMEDOUT;
}

struct xrma_ep *xrma_accept(struct xrma_listener *listener, int timeout_ms)
{
	struct xrma_accept_args args = { listener->handles[0], timeout_ms };
	struct xrma_ctx *ctx = listener->ctx;
	int port = listener->port, err = 0;

	if (listener->nr > 1)
		err = accept_in_turn(listener, &args);
	else if (ioctl(ctx->fd, XRMA_IOC_ACCEPT, &args))
		err = errno;
	if (!err)
		return xrma_ep_adopt(ctx, args.ep);
	xrma_explain(err, XRMA_DOING_ACCEPT, "no peer was accepted on port %d", port);
	return NULL;
}

struct xrma_ep *xrma_expect(struct xrma_listener *listener, uint64_t identity)
{
	struct xrma_expect_args args = { .identity = identity, .listener = listener->handles[0] };

	if (!ioctl(listener->ctx->fd, XRMA_IOC_EXPECT, &args))
		return xrma_ep_of(listener->ctx, args.ep);
	if (errno == EINVAL)
		xrma_fail(EINVAL, "to expect a peer takes a published listener and an identity");
	else
		xrma_explain(errno, XRMA_DOING_ANY, "cannot expect a peer");
	return NULL;
}

int xrma_unlisten(struct xrma_listener *listener)
{
	if (close_handles(listener))
		return xrma_explain(errno, XRMA_DOING_ANY, "cannot close the listener");
	xrma_ctx_disown(listener->ctx, &listener->child);
	free(listener);
	return 0;
}
