// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Warm put and get between two processes, with nothing registered.
 *
 *	transfer rdma put|get BYTES COUNT DEPTH		MiB/s, over $XRMA_TEST_ADDR
 *	transfer local put|get BYTES COUNT 1		MiB/s, on a local endpoint
 *	transfer cma put|get BYTES COUNT 1		the same by process_vm_writev or readv
 */
#include <sys/uio.h>
#include <xrma.h>

#include "bench.h"

#define MAX_DEPTH 1024

static struct {
	struct xrma_key key;
	char port[8];
	char *buf;
} *owner;

static struct {
	bool put;
	size_t len;
	size_t depth;
	pid_t pid;
	char *buf;
	struct xrma_ep *ep;
	struct xrma_queue *queue;
} job;

static void by_cma(size_t count)
{
	struct iovec ours = { job.buf, job.len }, theirs = { owner->buf, job.len };

	while (count--)
		need((job.put ? process_vm_writev : process_vm_readv)(job.pid, &ours, 1, &theirs, 1,
								      0) ==
		     (ssize_t)job.len);
}

static void by_calls(size_t count)
{
	while (count--)
		need(!(job.put ? xrma_put(job.ep, job.buf, job.len, &owner->key, 0, XRMA_F_ZCOPY) :
				 xrma_get(job.ep, job.buf, job.len, &owner->key, 0, XRMA_F_ZCOPY)));
}

static void by_queue(size_t count)
{
	static struct xrma_cqe cqes[MAX_DEPTH];
	size_t sent = 0, done = 0;

	while (done < count) {
		int nr;

		for (; sent < count && sent - done < job.depth; sent++)
			xrma_prep(xrma_queue_next(job.queue), job.put ? XRMA_OP_PUT : XRMA_OP_GET,
				  job.ep, job.buf, job.len, &owner->key, 0)->flags = XRMA_F_ZCOPY;
		nr = xrma_wait(job.queue, cqes, (unsigned int)(sent - done + 1) / 2, MAX_DEPTH, -1,
			       0);
		need(nr > 0);
		for (int i = 0; i < nr; i++)
			need(!cqes[i].status);
		done += (size_t)nr;
	}
}

static void own(void)
{
	struct xrma_ctx *ctx = xrma_open(NULL);
	struct xrma_listener *listener = ctx ? xrma_listen(ctx, NULL, NULL, NULL) : NULL;

	owner->buf = buffer(job.len, false);
	need(listener &&
	     !xrma_export(ctx, owner->buf, job.len, XRMA_READ | XRMA_WRITE, &owner->key));
	snprintf(owner->port, sizeof(owner->port), "%d", xrma_listener_port(listener));
	stand_by();
}

int main(int argc, char **argv)
{
	void (*move)(size_t count) = by_cma;
	size_t count;
	double start;

	if (argc != 6 || number(argv[5]) - 1 >= MAX_DEPTH)
		errx(2, "usage: transfer rdma|local|cma put|get BYTES COUNT DEPTH");
	job.put = !strcmp(argv[2], "put");
	job.len = number(argv[3]);
	count = number(argv[4]);
	job.depth = number(argv[5]);
	owner = shared(sizeof(*owner));
	job.pid = start_peer();
	if (!job.pid)
		own();
	job.buf = buffer(job.len, false);

	if (strcmp(argv[1], "cma") != 0) {
		bool rdma = !strcmp(argv[1], "rdma");
		struct xrma_ctx *ctx = xrma_open(NULL);

		need(ctx);
		job.ep = xrma_connect(ctx, rdma ? getenv("XRMA_TEST_ADDR") : "127.0.0.1",
				      owner->port,
				      XRMA_OPTIONS(.flags = rdma ? XRMA_OPT_RDMA : 0));
		job.queue = xrma_queue_create(ctx, MAX_DEPTH);
		need(job.ep && job.queue);
		move = job.depth > 1 ? by_queue : by_calls;
	}
	move(job.depth);
	start = now_us();
	move(count);
	return report((double)(count * job.len) / MIB * 1e6 / (now_us() - start), job.pid);
}
