// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf: the control connection, and the endpoint that is measured. */
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "perf.h"

static struct addrinfo *resolve(const char *host, const char *port, int flags)
{
	struct addrinfo hints = { .ai_flags = flags, .ai_socktype = SOCK_STREAM }, *list;
	int err = getaddrinfo(host, port, &hints, &list);

	if (err)
		die(1, "cannot resolve %s: %s", host ? host : port, gai_strerror(err));
	return list;
}

/* The IPv6 wildcard comes first, as it takes both families. */
int perf_listen(const char *host, const char *port, char *bound, size_t size)
{
	struct addrinfo *list = resolve(host, port, AI_PASSIVE);
	struct sockaddr_storage addr;
	socklen_t len = sizeof(addr);

	for (int pass = 0; pass < 2; pass++) {
		for (struct addrinfo *each = list; each; each = each->ai_next) {
			int fd = pass || each->ai_family == AF_INET6 ?
				 socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;

			if (fd < 0)
				continue;
			setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int) { 1 }, sizeof(int));
			setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int) { 0 }, sizeof(int));
			if (!bind(fd, each->ai_addr, each->ai_addrlen) && !listen(fd, 1) &&
			    !getsockname(fd, (struct sockaddr *)&addr, &len) &&
			    !getnameinfo((struct sockaddr *)&addr, len, NULL, 0, bound, size,
					 NI_NUMERICSERV)) {
				freeaddrinfo(list);
				return fd;
			}
			close(fd);
		}
	}
	die(1, "cannot listen on port %s: %s", port, strerror(errno));
}

int perf_dial(const char *host, const char *port)
{
	struct addrinfo *list = resolve(host, port, 0);

	for (struct addrinfo *each = list; each; each = each->ai_next) {
		int fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd >= 0 && !connect(fd, each->ai_addr, each->ai_addrlen)) {
			freeaddrinfo(list);
			return fd;
		}
		if (fd >= 0)
			close(fd);
	}
	die(1, "cannot reach %s port %s: %s; start 'xrma perf' there first", host, port,
	    strerror(errno));
}

static void send_bytes(struct perf *perf, const void *bytes, size_t len)
{
	if (send(perf->socket, bytes, len, MSG_NOSIGNAL) != (ssize_t)len)
		die(1, "the other side has gone");
}

static void receive_bytes(struct perf *perf, void *bytes, size_t len)
{
	if (recv(perf->socket, bytes, len, MSG_WAITALL) != (ssize_t)len)
		die(1, "the other side has gone");
}

void perf_tell(struct perf *perf, const void *words, size_t len)
{
	uint32_t wire[sizeof(struct perf_job) / sizeof(uint32_t)];

	memcpy(wire, words, len);
	for (size_t i = 0; i < len / sizeof(*wire); i++)
		wire[i] = htole32(wire[i]);
	send_bytes(perf, wire, len);
}

void perf_hear(struct perf *perf, void *words, size_t len)
{
	uint32_t *word = words;

	receive_bytes(perf, words, len);
	for (size_t i = 0; i < len / sizeof(*word); i++)
		word[i] = le32toh(word[i]);
}

/* The peer's address, unless that is the loopback, which no RDMA device has */
static const char *peer_of(struct perf *perf, char *host, size_t size)
{
	struct sockaddr_storage addr;
	socklen_t len = sizeof(addr);

	if (getpeername(perf->socket, (struct sockaddr *)&addr, &len) ||
	    getnameinfo((struct sockaddr *)&addr, len, host, size, NULL, 0, NI_NUMERICHOST))
		die(1, "the other side has gone");
	if (!strncmp(host, "::ffff:", 7))
		host += 7;
	return !strncmp(host, "127.", 4) || !strcmp(host, "::1") ? NULL : host;
}

static void connect_out_of_band(struct perf *perf, const struct xrma_options *options)
{
	struct xrma_address address;
	char host[NI_MAXHOST];

	perf->ep = xrma_prepare(perf->ctx, peer_of(perf, host, sizeof(host)), options, &address);
	if (!perf->ep && errno == EOPNOTSUPP)
		die(1, "%s; try -R", xrma_error());
	perf_check(perf->ep);
	send_bytes(perf, &address, sizeof(address));
	receive_bytes(perf, &address, sizeof(address));
	perf_check(!xrma_join(perf->ep, &address));
}

static void connect_published(struct perf *perf, const struct xrma_options *options, bool server)
{
	struct xrma_listener *listener;
	struct xrma_address address;
	struct xrma_ep_info info;

	if (server) {
		listener = xrma_publish(perf->ctx, options, &address);
		perf_check(listener);
		send_bytes(perf, &address, sizeof(address));
		receive_bytes(perf, &(char) { 0 }, 1);
		perf->ep = xrma_accept(listener, 0);
	} else {
		receive_bytes(perf, &address, sizeof(address));
		perf->ep = xrma_connect_address(perf->ctx, &address, options);
		perf_check(perf->ep);
		send_bytes(perf, "", 1);
	}
	perf_check(perf->ep && !xrma_ep_get_info(perf->ep, &info, sizeof(info)));
	if (perf->job.flags & PERF_LOCAL && info.kind != XRMA_EP_LOCAL)
		die(1, "attach and --local need both sides on one host");
}

/* Both ways get one set of options, and the buffer is allocated through the endpoint. */
void perf_connect(struct perf *perf, bool server)
{
	const struct perf_job *job = &perf->job;
	bool local = job->flags & PERF_LOCAL;
	struct xrma_options options = {
		.size = sizeof(options),
		.flags = (local ? 0 : XRMA_OPT_RDMA) |
			 (job->flags & PERF_HUGE ? XRMA_OPT_HUGE_PAGES : 0) |
			 (job->flags & PERF_ZCOPY ? XRMA_OPT_ZCOPY : 0) |
			 (job->flags & PERF_INLINE ? XRMA_OPT_INLINE : 0),
		.send_depth = job->depth > 256 ? job->depth : 0,
		.recv_depth = job->depth,
		.inline_size = job->inline_size,
		.port = perf->port,
	};
	size_t len = ((size_t)job->most + (size_t)getpagesize() - 1) & -(size_t)getpagesize();

	setsockopt(perf->socket, IPPROTO_TCP, TCP_NODELAY, &(int) { 1 }, sizeof(int));
	if (perf->device && !local)
		snprintf(options.device, sizeof(options.device), "%s", perf->device);
	perf->ctx = xrma_open(NULL);
	perf_check(perf->ctx);
	if (job->flags & (PERF_CM | PERF_LOCAL))
		connect_published(perf, &options, server);
	else
		connect_out_of_band(perf, &options);

	perf->queue = xrma_queue_create(perf->ctx, job->depth);
	perf->buf = perf->queue ? xrma_ep_alloc(perf->ep, len) : NULL;
	perf_check(perf->buf);
	memset(perf->buf, 0, len);
	if (!server) {
		receive_bytes(perf, &perf->key, sizeof(perf->key));
		return;
	}
	perf_check(!xrma_export(perf->ctx, perf->buf, len, XRMA_READ | XRMA_WRITE, &perf->key));
	send_bytes(perf, &perf->key, sizeof(perf->key));
}
