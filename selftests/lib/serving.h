/* SPDX-License-Identifier: GPL-2.0 */
/* The test as a server, with or without a queue, and what its clients do. */
#ifndef SERVING_H
#define SERVING_H

#include "helpers.h"

/* A wait that must succeed takes this long only if it hangs. */
#define HANG_MS		30000

static struct xrma_queue *queue;

static inline struct xrma_cqe next_on(struct xrma_queue *from)
{
	struct xrma_cqe cqe;

	must(xrma_wait(from, &cqe, 1, 1, HANG_MS, 0) == 1);
	return cqe;
}

static inline struct xrma_cqe next(void)
{
	return next_on(queue);
}

static inline struct xrma_sqe *add(enum xrma_opcode opcode, struct xrma_ep *to, void *buf,
				   size_t len)
{
	struct xrma_sqe *sqe = xrma_queue_next(queue);

	must(sqe);
	xrma_prep(sqe, opcode, to, buf, len, NULL, 0)->user_data = (uintptr_t)buf;
	return sqe;
}

static inline void post(enum xrma_opcode opcode, struct xrma_ep *to, void *buf, size_t len)
{
	add(opcode, to, buf, len);
	must(xrma_submit(queue) == 1);
}

/* The test listens, with a queue of @entries or with none. */
static inline void serve(unsigned int entries)
{
	if (entries) {
		queue = xrma_queue_create(ctx, entries);
		board->options.queue = xrma_queue_id(queue);
	}
	must(!start_listening());
	board->options.queue = 0;
}

static inline struct xrma_ep *admit(struct actor *client)
{
	must(!DO(client, join_port));
	return queue ? xrma_ep_of(ctx, next().ep) : xrma_accept(listener, HANG_MS);
}

static inline long send_filled(size_t len, long seed)
{
	char *buf = map_small(len + 1);

	fill(buf, len, seed);
	return xrma_send(ep, buf, len) ? -errno : 0;
}

static inline long send_with(void *buf, size_t len, unsigned int flags, unsigned int timeout_ms)
{
	struct xrma_sqe sqe;

	xrma_prep(&sqe, XRMA_OP_SEND, ep, buf ? buf : map_small(len), len, NULL, 0)->flags = flags;
	sqe.timeout_ms = timeout_ms;
	return xrma_run(ctx, &sqe, NULL) ? -errno : 0;
}

/* Offers @nr long messages, of which no byte can be fetched. */
static inline long offer_absent(long nr)
{
	char *buf = map_small(2 * PAGE);

	queue = xrma_queue_create(ctx, 16);
	stick(buf, 2 * PAGE);
	while (nr--)
		post(XRMA_OP_SEND, ep, buf, 2 * PAGE);
	return 0;
}

#endif /* SERVING_H */
