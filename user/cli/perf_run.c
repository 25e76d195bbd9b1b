// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf: one step, on each side. */
#include <time.h>

#include "perf.h"

#define REAP 64

static double now_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static unsigned char pattern(const struct perf_step *step, size_t at)
{
	return (unsigned char)(at % 251 + at / 4093 + step->seed);
}

/* The side that receives starts from bytes that are all wrong. */
static void prepare(struct perf *perf, const struct perf_step *step, bool source)
{
	if (!(perf->job.flags & PERF_VERIFY))
		return;
	for (size_t at = 0; at < step->size; at++)
		perf->buf[at] = pattern(step, at) ^ (source ? 0 : 0xff);
}

static bool is_right(struct perf *perf, const struct perf_step *step, const unsigned char *buf)
{
	for (size_t at = 0; perf->job.flags & PERF_VERIFY && at < step->size; at++)
		if (buf[at] != pattern(step, at))
			return false;
	return true;
}

static void describe(struct perf *perf, struct xrma_sqe *sqe, enum xrma_opcode opcode, size_t size)
{
	bool message = opcode == XRMA_OP_SEND || opcode == XRMA_OP_RECV;
	bool atomic = opcode == XRMA_OP_FETCH_ADD;

	xrma_prep(sqe, opcode, perf->ep, atomic ? NULL : perf->buf, size,
		  message ? NULL : &perf->key, 0)->value = atomic;
}

static void run_one(struct perf *perf, enum xrma_opcode opcode, size_t size)
{
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	describe(perf, &sqe, opcode, size);
	perf_check(!xrma_run(perf->ctx, &sqe, &cqe));
	perf->paths |= cqe.paths;
}

static void run_many(struct perf *perf, enum xrma_opcode opcode, const struct perf_step *step)
{
	struct xrma_cqe cqes[REAP];
	uint32_t sent = 0, done = 0;

	while (done < step->count) {
		uint32_t least;
		int nr;

		for (; sent < step->count && sent - done < perf->job.depth; sent++)
			describe(perf, xrma_queue_next(perf->queue), opcode, step->size);
		least = (sent - done + 1) / 2;
		nr = xrma_wait(perf->queue, cqes, least < REAP ? least : REAP, REAP, -1, 0);
		perf_check(nr >= 0 || errno == EINTR);
		for (int i = 0; i < nr; i++, done++) {
			perf_check(!xrma_check(perf->ctx, &cqes[i]));
			perf->paths |= cqes[i].paths;
		}
	}
}

/* For bandwidth the bytes are copied out; for latency, one of each page is read. */
static bool attach_once(struct perf *perf, const struct perf_step *step)
{
	unsigned char *window = xrma_attach(perf->ctx, &perf->key, 0, step->size,
					    XRMA_READ | XRMA_ATTACH_UNCACHED);
	size_t page = (size_t)getpagesize();
	bool right = true;

	perf_check(window);
	if (perf->job.flags & PERF_LATENCY)
		for (size_t at = 0; at < step->size; at += page)
			right &= __atomic_load_n(window + at, __ATOMIC_RELAXED) ==
				pattern(step, at);
	else
		memcpy(perf->buf, window, step->size);
	perf_check(!xrma_detach(perf->ctx, window));
	return right || !(perf->job.flags & PERF_VERIFY);
}

/* Returns the microseconds that all took, and fills @each in for a test of latency. */
double perf_step(struct perf *perf, const struct perf_step *step, double *each)
{
	static const enum xrma_opcode opcodes[PERF_TESTS] = {
		XRMA_OP_PUT, XRMA_OP_GET, XRMA_OP_FETCH_ADD, XRMA_OP_SEND,
	};
	bool latency = perf->job.flags & PERF_LATENCY, right = true;
	enum perf_test test = perf->job.test;
	bool reads = test == PERF_GET || (test == PERF_ATTACH && !latency);
	double start, took;
	uint32_t answer;

	prepare(perf, step, !reads);
	perf_tell(perf, step, sizeof(*step));
	perf_hear(perf, &answer, sizeof(answer));

	start = now_us();
	if (!latency && test != PERF_ATTACH)
		run_many(perf, opcodes[test], step);
	for (uint32_t i = 0; (latency || test == PERF_ATTACH) && i < step->count; i++) {
		double begun = now_us();

		if (test == PERF_ATTACH)
			right &= attach_once(perf, step);
		else
			run_one(perf, opcodes[test], step->size);
		if (test == PERF_SEND)
			run_one(perf, XRMA_OP_RECV, step->size);
		if (latency)
			each[i] = (now_us() - begun) / (test == PERF_SEND ? 2 : 1);
	}
	took = now_us() - start;

	if (test == PERF_PUT)
		perf_check(!xrma_run(perf->ctx, xrma_prep(&(struct xrma_sqe) {}, XRMA_OP_FLUSH,
							  perf->ep, NULL, 0, NULL, 0), NULL));
	perf_tell(perf, &answer, sizeof(answer));
	perf_hear(perf, &answer, sizeof(answer));
	if (!answer || !right || (reads && !is_right(perf, step, perf->buf)))
		die(1, "wrong bytes arrived, at size %u", step->size);
	return took;
}

static void serve_step(struct perf *perf, const struct perf_step *step)
{
	enum perf_test test = perf->job.test;
	uint32_t answer = 1, word;
	uint64_t sum;

	if (test == PERF_ATOMIC)
		memset(perf->buf, 0, sizeof(sum));
	else
		prepare(perf, step, test == PERF_GET || test == PERF_ATTACH);
	perf_tell(perf, &answer, sizeof(answer));

	if (test == PERF_SEND && !(perf->job.flags & PERF_LATENCY))
		run_many(perf, XRMA_OP_RECV, step);
	for (uint32_t i = 0; test == PERF_SEND && perf->job.flags & PERF_LATENCY && i < step->count;
	     i++) {
		run_one(perf, XRMA_OP_RECV, step->size);
		run_one(perf, XRMA_OP_SEND, step->size);
	}

	perf_hear(perf, &answer, sizeof(answer));
	memcpy(&sum, perf->buf, sizeof(sum));
	memcpy(&word, perf->buf, sizeof(word));
	if (test == PERF_ATOMIC)
		answer = (step->size == sizeof(sum) ? sum : word) == step->count;
	else
		answer = is_right(perf, step, perf->buf);
	perf_tell(perf, &answer, sizeof(answer));
}

void perf_serve(struct perf *perf)
{
	struct perf_job *job = &perf->job;
	struct perf_step step;

	perf_hear(perf, &job->magic, sizeof(job->magic));
	if (job->magic == PERF_MAGIC)
		perf_hear(perf, (char *)job + sizeof(job->magic),
			  sizeof(*job) - sizeof(job->magic));
	if (job->magic != PERF_MAGIC || job->test >= PERF_TESTS || job->most - 1 >= PERF_MAX_SIZE ||
	    job->depth - 1 >= PERF_MAX_DEPTH)
		die(1, "the client is not 'xrma perf', or not this version of it");
	perf_connect(perf, true);
	for (;;) {
		perf_hear(perf, &step, sizeof(step));
		if (!step.size)
			break;
		if (step.size > job->most)
			die(1, "the client asks for more than its job said");
		serve_step(perf, &step);
	}
	xrma_close(perf->ctx);
}
