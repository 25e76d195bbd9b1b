// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Put and get, between hosts or on one:
 *
 *	putget PORT		owns a buffer
 *	putget PORT HOST	reads it, and writes it
 */
#include <err.h>
#include <stdio.h>
#include <xrma.h>

static int owner(struct xrma_ctx *ctx, const char *port)
{
	struct xrma_listener *listener = xrma_listen(ctx, NULL, port, NULL);
	struct xrma_ep *ep = listener ? xrma_accept(listener, -1) : NULL;
	char buf[64] = "hello, peer";
	struct xrma_key key;

	if (!ep || xrma_export(ctx, buf, sizeof(buf), XRMA_READ | XRMA_WRITE, &key) ||
	    xrma_send(ep, &key, sizeof(key)) || xrma_wait_notify(ep, NULL, -1) ||
	    xrma_revoke(ctx, &key))
		return -1;
	printf("the owner reads: %.64s\n", buf);
	return 0;
}

static int peer(struct xrma_ctx *ctx, const char *port, const char *host)
{
	struct xrma_ep *ep = xrma_connect(ctx, host, port, NULL);
	struct xrma_key key;
	char buf[64];

	if (!ep || xrma_recv(ep, &key, sizeof(key), -1) < 0 ||
	    xrma_get(ep, buf, sizeof(buf), &key, 0, 0))
		return -1;
	printf("the peer reads: %.64s\n", buf);
	return xrma_put(ep, "hello, owner", 13, &key, 0, XRMA_F_NOTIFY);
}

int main(int argc, char **argv)
{
	struct xrma_ctx *ctx;

	if (argc < 2 || argc > 3)
		errx(2, "usage: putget PORT [HOST]");
	ctx = xrma_open(NULL);
	if (!ctx || (argc == 2 ? owner(ctx, argv[1]) : peer(ctx, argv[1], argv[2])))
		errx(1, "%s", xrma_error());
	xrma_close(ctx);
	return 0;
}
