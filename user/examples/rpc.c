// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * An RPC server on epoll, which no client can hold up for the others:
 *
 *	rpc PORT	answers each request of up to 1,024 bytes with the same text in capitals
 *
 * A longer request gets an empty answer. A client that does not read its answers is dropped.
 */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <xrma.h>

#define RECEIVES	16
#define REQUEST_SIZE	1024
#define PATIENCE_MS	60000

static struct xrma_ctx *ctx;
static struct xrma_queue *queue;

/* A receive is posted again behind its discard and its answer, so three entries each are enough. */
static struct xrma_sqe *add(enum xrma_opcode opcode, uint32_t client, char *buf, size_t len)
{
	struct xrma_sqe *sqe = xrma_prep(xrma_queue_next(queue), opcode, NULL, buf, len, NULL, 0);

	sqe->ep = client;
	sqe->user_data = (uintptr_t)buf;
	return sqe;
}

static void drop(uint32_t client)
{
	struct xrma_ep *ep = xrma_ep_of(ctx, client);

	if (ep)
		xrma_disconnect(ep);
}

/* An answer has a buffer of its own, so that one that has to wait keeps no receive from others. */
static void answer(uint32_t client, const char *request, size_t len)
{
	char *text = malloc(len + 1);

	if (!text)
		err(1, "malloc");
	for (size_t i = 0; i < len; i++)
		text[i] = (char)toupper((unsigned char)request[i]);
	add(XRMA_OP_SEND, client, text, len)->flags = XRMA_F_NO_STALL;
}

static void handle(const struct xrma_cqe *cqe)
{
	char *buf = (char *)(uintptr_t)cqe->user_data;

	if (cqe->type == XRMA_EVENT_DISCONNECTED) {
		drop(cqe->ep);
	} else if (cqe->opcode == XRMA_OP_SEND) {
		free(buf);
		if (cqe->status)
			drop(cqe->ep);
	} else if (cqe->opcode == XRMA_OP_RECV && buf) {
		if (cqe->status == -EMSGSIZE) {
			add(XRMA_OP_RECV, cqe->ep, NULL, 0)->flags = XRMA_F_DISCARD;
			answer(cqe->ep, "", 0);
		} else if (!cqe->status) {
			answer(cqe->ep, buf, cqe->value);
		}
		add(XRMA_OP_RECV, 0, buf, REQUEST_SIZE);
	}
}

int main(int argc, char **argv)
{
	static char requests[RECEIVES][REQUEST_SIZE];
	struct epoll_event event = { .events = EPOLLIN };
	struct xrma_listener *listener;
	int epoll = epoll_create1(0);
	struct xrma_cqe cqe;

	if (argc != 2)
		errx(2, "usage: rpc PORT");
	ctx = xrma_open(NULL);
	queue = ctx ? xrma_queue_create(ctx, 3 * RECEIVES) : NULL;
	if (!queue)
		errx(1, "%s", xrma_error());
	listener = xrma_listen(ctx, NULL, argv[1], XRMA_OPTIONS(.queue = xrma_queue_id(queue),
							       .op_timeout_ms = PATIENCE_MS));
	if (!listener)
		errx(1, "%s", xrma_error());
	if (epoll_ctl(epoll, EPOLL_CTL_ADD, xrma_queue_fd(queue), &event))
		err(1, "epoll");
	printf("listening on port %d\n", xrma_listener_port(listener));
	fflush(stdout);

	for (int i = 0; i < RECEIVES; i++)
		add(XRMA_OP_RECV, 0, requests[i], REQUEST_SIZE);
	for (;;) {
		/* What a full queue does not take now, it takes after the next completion. */
		if (xrma_submit(queue) < 0 && errno != EBUSY)
			errx(1, "%s", xrma_error());
		if (epoll_wait(epoll, &event, 1, -1) < 0 && errno != EINTR)
			err(1, "epoll_wait");
		while (xrma_reap(queue, &cqe, 1))
			handle(&cqe);
	}
}
