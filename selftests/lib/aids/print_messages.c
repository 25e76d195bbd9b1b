// SPDX-License-Identifier: GPL-2.0
/* print_messages CLIENT: runs CLIENT HOST PORT as a plain peer, and prints what it sends. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xrma.h>

int main(int argc, char **argv)
{
	struct xrma_ctx *ctx = xrma_open(NULL);
	struct xrma_listener *listener =
		xrma_listen(ctx, NULL, NULL, XRMA_OPTIONS(.flags = XRMA_OPT_PLAIN));
	struct xrma_ep *ep;
	char text[64];
	ssize_t len;
	int status;

	snprintf(text, sizeof(text), "%d", xrma_listener_port(listener));
	if (!fork())
		return execl(argv[1], argv[1], getenv("XRMA_TEST_ADDR"), text, NULL);
	ep = xrma_accept(listener, 120000);
	while (ep && (len = xrma_recv(ep, text, sizeof(text), -1)) > 0)
		fwrite(text, 1, len, stdout);
	wait(&status);
	return status || !ep;
}
