/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The client tells the server what to do over TCP: a job, and then steps. Each
 * step is answered when the server is ready, and again when it has checked.
 */
#ifndef PERF_H
#define PERF_H

#include <endian.h>

#include "cli.h"

#define PERF_MAGIC	0x31465258U	/* "XRF1" */
#define PERF_MAX_SIZE	(1U << 30)
#define PERF_MAX_DEPTH	4096

enum perf_test { PERF_PUT, PERF_GET, PERF_ATOMIC, PERF_SEND, PERF_ATTACH, PERF_TESTS };

#define PERF_LATENCY	(1U << 0)
#define PERF_CM		(1U << 1)
#define PERF_LOCAL	(1U << 2)
#define PERF_HUGE	(1U << 3)
#define PERF_ZCOPY	(1U << 4)
#define PERF_VERIFY	(1U << 5)
#define PERF_INLINE	(1U << 6)

/* These two cross the wire as little-endian words. */
struct perf_job {
	uint32_t magic;
	uint32_t test;
	uint32_t flags;
	uint32_t most;		/* of the sizes */
	uint32_t depth;
	uint32_t inline_size;
};

struct perf_step {
	uint32_t size;		/* 0 ends the job */
	uint32_t count;
	uint32_t seed;
};

struct perf {
	struct perf_job job;
	const char *device;
	uint8_t port;
	int socket;
	struct xrma_ctx *ctx;
	struct xrma_ep *ep;
	struct xrma_queue *queue;
	struct xrma_key key;
	unsigned char *buf;
	unsigned int paths;
};

/* perf_link.c */
int perf_listen(const char *host, const char *port, char *bound, size_t size);
int perf_dial(const char *host, const char *port);
void perf_tell(struct perf *perf, const void *words, size_t len);
void perf_hear(struct perf *perf, void *words, size_t len);
void perf_connect(struct perf *perf, bool server);

/* perf_run.c */
void perf_serve(struct perf *perf);
double perf_step(struct perf *perf, const struct perf_step *step, double *each);

static inline void perf_check(bool ok)
{
	if (!ok)
		die(1, "%s", xrma_error());
}

#endif /* PERF_H */
