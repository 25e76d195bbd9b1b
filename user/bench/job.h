/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An owner in a process of its own, an endpoint to it, and a meter. */
#ifndef JOB_H
#define JOB_H

#include <stdarg.h>
#include <sys/syscall.h>
#include <xrma.h>

#include "bench.h"

static struct {
	struct xrma_key key;
	char port[8];
	char *buf;
} *owner;

static struct {
	pid_t pid;
	struct xrma_ctx *ctx;
	struct xrma_listener *listener;
	struct xrma_ep *ep;
	bool may_copy;		/* the endpoint is not strict about zero-copy */
	double start;
	double counts[3];
	unsigned long calls;
} job;

/* The library makes no other system call on these paths. */
int ioctl(int fd, unsigned long request, ...);

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	job.calls++;
	return (int)syscall(SYS_ioctl, fd, request, arg);
}

static inline double read_figure(const char *path)
{
	FILE *file = fopen(path, "r");
	char text[32];

	need(file && fgets(text, sizeof(text), file));
	fclose(file);
	return strtod(text, NULL);
}

static inline double module_count(const char *name)
{
	char path[96];

	snprintf(path, sizeof(path), "/sys/class/misc/xrma/%s", name);
	return read_figure(path);
}

static inline void meter_start(void)
{
	job.counts[0] = (double)job.calls;
	job.counts[1] = module_count("counters/work_requests");
	job.counts[2] = module_count("counters/control_messages");
	job.start = now_us();
}

/* Returns the microseconds for each of @nr, and prints the counts for each, ahead of the figure. */
static inline double meter_stop(size_t nr)
{
	double took = now_us() - job.start, each = 1 / (double)nr;

	printf("%.3g/%.3g/%.3g ", ((double)job.calls - job.counts[0]) * each,
	       (module_count("counters/work_requests") - job.counts[1]) * each,
	       (module_count("counters/control_messages") - job.counts[2]) * each);
	return took * each;
}

/* The owner has a buffer of @len, and runs @serve, if that is given, once it is connected to. */
static inline void start_owner(size_t len, void (*serve)(void))
{
	owner = shared(sizeof(*owner));
	job.pid = start_peer();
	job.ctx = xrma_open(NULL);
	need(job.ctx);
	if (job.pid)
		return;
	job.listener = xrma_listen(job.ctx, NULL, NULL, NULL);
	owner->buf = buffer(len, false);
	need(job.listener &&
	     !xrma_export(job.ctx, owner->buf, len, XRMA_READ | XRMA_WRITE, &owner->key));
	snprintf(owner->port, sizeof(owner->port), "%d", xrma_listener_port(job.listener));
	if (!serve)
		stand_by();
	raise(SIGSTOP);
	job.ep = xrma_accept(job.listener, -1);
	need(job.ep);
	for (;;)
		serve();
}

static inline void join_owner(bool rdma)
{
	unsigned int flags = XRMA_OPT_RDMA | (job.may_copy ? 0 : XRMA_OPT_ZCOPY);

	job.ep = xrma_connect(job.ctx, rdma ? getenv("XRMA_TEST_ADDR") : "127.0.0.1", owner->port,
			      XRMA_OPTIONS(.flags = rdma ? flags : 0));
	need(job.ep);
}

#endif /* JOB_H */
