// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * demo ADDRESS: two processes share memory through a window, and over RDMA to
 * ADDRESS, one of this host's. The owner then replaces its buffer behind libc's
 * back, and the peer carries on with the same key.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xrma.h>

#define SIZE (1 << 20)

static void need(int ok)
{
	if (!ok)
		errx(1, "%s", xrma_error());
}

static void verify(const char *what, const char *buf, char byte, const char *path)
{
	for (size_t i = 0; i < SIZE; i++)
		if (buf[i] != byte)
			errx(1, "%s: byte %zu is not '%c'", what, i, byte);
	printf("  %-28s %d bytes of '%c' verified  (%s)\n", what, SIZE, byte, path);
}

static const char *transfer(struct xrma_ctx *ctx, struct xrma_ep *ep, enum xrma_opcode opcode,
			    char *buf, const struct xrma_key *key)
{
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	need(!xrma_run(ctx, xrma_prep(&sqe, opcode, ep, buf, SIZE, key, 0), &cqe));
	return cqe.paths == XRMA_PATH_ZCOPY ? "RDMA, zero-copy" : "not zero-copy";
}

static void show(const char *group, const char *name)
{
	char path[128], value[32] = "?\n";
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/misc/xrma/%s/%s", group, name);
	file = fopen(path, "r");
	if (!file || !fgets(value, sizeof(value), file))
		err(1, "%s", path);
	fclose(file);
	printf("  %-28s %s", name, value);
}

static int peer(const char *host, const char *port)
{
	struct xrma_ctx *ctx = xrma_open(NULL);
	char *buf = malloc(SIZE), *window;
	struct xrma_key key;
	struct xrma_ep *ep;

	need(ctx && buf);
	ep = xrma_connect(ctx, host, port, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	need(ep && xrma_recv(ep, &key, sizeof(key), -1) > 0);
	window = xrma_attach(ctx, &key, 0, SIZE, XRMA_READ);
	need(!!window);

	puts("The peer has the owner's key, and registers nothing:");
	verify("read through a window", window, 'a', "loads");
	verify("get", buf, 'a', transfer(ctx, ep, XRMA_OP_GET, buf, &key));
	memset(buf, 'b', SIZE);
	verify("put, seen in the window", window, 'b', transfer(ctx, ep, XRMA_OP_PUT, buf, &key));

	need(!xrma_notify(ep, 0) && !xrma_wait_notify(ep, NULL, -1));
	puts("The owner has mapped new pages there, by a direct system call:");
	verify("read through the same window", window, 'c', "loads");
	verify("get with the same key", buf, 'c', transfer(ctx, ep, XRMA_OP_GET, buf, &key));

	puts("Counters:");
	show("counters", "cache_hits");
	show("counters", "cache_misses");
	show("counters", "cache_invalidations");
	show("counters", "cache_evictions");
	show("counters", "resolves");
	show("counters", "recalls");
	show("counters", "window_faults");
	show("objects", "pinned_bytes");
	xrma_close(ctx);
	free(buf);
	return 0;
}

int main(int argc, char **argv)
{
	const int prot = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
	struct xrma_listener *listener;
	struct xrma_ctx *ctx;
	struct xrma_key key;
	struct xrma_ep *ep;
	char port[8], *buf;
	int status;

	if (argc != 2)
		errx(2, "usage: demo ADDRESS");
	ctx = xrma_open(NULL);
	need(!!ctx);
	listener = xrma_listen(ctx, NULL, NULL, NULL);
	need(!!listener);
	snprintf(port, sizeof(port), "%d", xrma_listener_port(listener));
	if (!fork())
		return peer(argv[1], port);

	buf = mmap(NULL, SIZE, prot, flags, -1, 0);
	if (buf == MAP_FAILED)
		err(1, "mmap");
	memset(buf, 'a', SIZE);
	ep = xrma_accept(listener, 30000);
	need(ep && !xrma_export(ctx, buf, SIZE, XRMA_READ | XRMA_WRITE, &key) &&
	     !xrma_send(ep, &key, sizeof(key)) && !xrma_wait_notify(ep, NULL, -1));

	if (syscall(SYS_munmap, buf, SIZE) ||
	    syscall(SYS_mmap, buf, SIZE, prot, flags | MAP_FIXED, -1, 0) == -1)
		err(1, "remapping");
	memset(buf, 'c', SIZE);
	need(!xrma_notify(ep, 0));
	return wait(&status) < 0 || status;
}
