// SPDX-License-Identifier: LGPL-2.1-or-later
/* A child reads and writes its parent's memory through a window. */
#include <err.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xrma.h>

#define SIZE 65536

static int peer(const struct xrma_key *key)
{
	struct xrma_ctx *ctx = xrma_open(NULL);	/* the parent's is of no use here */
	char *window = ctx ? xrma_attach(ctx, key, 0, SIZE, XRMA_READ | XRMA_WRITE) : NULL;

	if (!window)
		errx(1, "%s", xrma_error());
	printf("the peer reads: %s\n", window);
	snprintf(window, SIZE, "hello, owner");
	xrma_detach(ctx, window);
	xrma_close(ctx);
	return 0;
}

int main(void)
{
	struct xrma_ctx *ctx = xrma_open(NULL);
	char *buf = xrma_alloc(SIZE, 0);	/* any whole pages will do */
	struct xrma_key key;
	int status;

	if (!ctx || !buf || xrma_export(ctx, buf, SIZE, XRMA_READ | XRMA_WRITE, &key))
		errx(1, "%s", xrma_error());
	snprintf(buf, SIZE, "hello, peer");

	if (!fork())
		return peer(&key);
	if (wait(&status) < 0 || status)
		return 1;
	printf("the owner reads: %s\n", buf);
	xrma_close(ctx);
	return 0;
}
