// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Put and get between two processes, with nothing registered. verbs.c is the peer
 * of scatter, lend, rotate and cold, and says what they are.
 *
 *	rdma put|get BYTES COUNT DEPTH		MiB/s, warm, over $XRMA_TEST_ADDR
 *	spin put|get BYTES COUNT 1		the same, with a wait that never sleeps
 *	local put|get BYTES COUNT 1		the same on a local endpoint
 *	cma put|get BYTES COUNT 1		the same by process_vm_writev or readv
 *	crowd					MiB/s of 8-byte puts, by eight processes
 *	scatter | lend | rotate | cold		us
 *	fetch					us for a warm get of 1,000 scattered blocks
 *	commands				a model's firmware commands in 10,000 loans
 */
#include <sys/uio.h>

#include "job.h"
#include "work.h"

#define MAX_DEPTH	1024
#define CROWD		8
#define COUNTED_LOANS	10000

static struct {
	bool put;
	size_t len;
	size_t depth;
	unsigned int waiting;
	char *buf;
	struct xrma_queue *queue;
} flow;

static void by_cma(size_t count)
{
	struct iovec ours = { flow.buf, flow.len }, theirs = { owner->buf, flow.len };

	while (count--)
		need((flow.put ? process_vm_writev(job.pid, &ours, 1, &theirs, 1, 0) :
				 process_vm_readv(job.pid, &ours, 1, &theirs, 1, 0)) > 0);
}

static void by_calls(size_t count)
{
	while (count--)
		need(!(flow.put ? xrma_put(job.ep, flow.buf, flow.len, &owner->key, 0, 0) :
				  xrma_get(job.ep, flow.buf, flow.len, &owner->key, 0, 0)));
}

static void by_queue(size_t count)
{
	static struct xrma_cqe cqes[MAX_DEPTH];
	size_t sent = 0, done = 0;

	if (!flow.queue)
		flow.queue = xrma_queue_create(job.ctx, (unsigned int)flow.depth);
	need(flow.queue);
	while (done < count) {
		int nr;

		for (; sent < count && sent - done < flow.depth; sent++)
			xrma_prep(xrma_queue_next(flow.queue), flow.put ? XRMA_OP_PUT : XRMA_OP_GET,
				  job.ep, flow.buf, flow.len, &owner->key, 0);
		nr = xrma_wait(flow.queue, cqes, (unsigned int)(sent - done + 1) / 2, MAX_DEPTH, -1,
			       flow.waiting);
		need(nr > 0);
		for (int i = 0; i < nr; i++)
			if (xrma_check(job.ctx, &cqes[i]))
				errx(1, "%s", xrma_error());
		done += (size_t)nr;
	}
}

static double stream(const char *way, size_t count)
{
	void (*move)(size_t count) = !strcmp(way, "cma") ? by_cma :
				     flow.depth > 1 || flow.waiting ? by_queue : by_calls;

	start_owner(flow.len, NULL);
	join_owner(!strcmp(way, "rdma") || flow.waiting);
	flow.buf = buffer(flow.len, false);
	move(flow.depth);
	meter_start();
	move(count);
	return (double)flow.len / MIB * 1e6 / meter_stop(count);
}

/* All keep going until the first process has counted for two seconds. */
static double crowd(void)
{
	struct { size_t done, calls; } *tally = shared(CROWD * sizeof(*tally));
	pid_t pids[CROWD];
	size_t done = 0, calls = 0;
	double each;

	flow = (typeof(flow)) { .put = true, .len = 8, .depth = 128, .buf = buffer(PAGE, false) };
	start_owner(PAGE, NULL);
	for (int i = 0; i < CROWD; i++) {
		pids[i] = start_peer();
		if (pids[i])
			continue;
		job.ctx = xrma_open(NULL);
		join_owner(true);
		for (raise(SIGSTOP);; tally[i].calls = job.calls) {
			by_queue(512);
			tally[i].done += 512;
		}
	}
	for (int i = 0; i < CROWD; i++) {
		done -= tally[i].done;
		calls += tally[i].calls;
	}
	meter_start();
	job.calls -= calls;
	sleep(2);
	for (int i = 0; i < CROWD; i++) {
		done += tally[i].done;
		job.calls += tally[i].calls;
	}
	each = meter_stop(done);
	for (int i = 0; i < CROWD; i++)
		need(!kill(pids[i], SIGKILL) && waitpid(pids[i], NULL, 0) > 0);
	return 8.0 / MIB * 1e6 / each;
}

static double scatter(void)
{
	static struct xrma_extent extents[SCATTERED];
	struct xrma_sqe sqe;
	char *buf;

	start_owner(SCATTERED * BLOCK, NULL);
	join_owner(true);
	buf = buffer(SCATTERED * BLOCK, false);
	for (size_t i = 0; i < SCATTERED; i++)
		extents[i] = (struct xrma_extent) {
			(uintptr_t)buf + i * BLOCK, BLOCK, scattered(i), owner->key,
		};
	xrma_prep(&sqe, XRMA_OP_PREFETCH_PUT, job.ep, extents, SCATTERED, NULL, 0);
	sqe.flags = XRMA_F_SCATTER;
	need(!xrma_run(job.ctx, &sqe, NULL));
	sqe.opcode = XRMA_OP_PUT;
	sqe.flags |= XRMA_F_NOTIFY;
	meter_start();
	need(!xrma_run(job.ctx, &sqe, NULL));
	return meter_stop(1);
}

static void fetch_blocks(char *buf)
{
	static struct xrma_extent extents[KV_FETCHED];
	struct xrma_sqe sqe;

	for (size_t i = 0; i < KV_FETCHED; i++)
		extents[i] = (struct xrma_extent) {
			(uintptr_t)buf + i * KV_BLOCK, KV_BLOCK, i * 1237 % KV_BLOCKS * KV_BLOCK,
			owner->key,
		};
	xrma_prep(&sqe, XRMA_OP_GET, job.ep, extents, KV_FETCHED, NULL, 0)->flags = XRMA_F_SCATTER;
	need(!xrma_run(job.ctx, &sqe, NULL));
}

static double fetch(void)
{
	char *buf;

	start_owner(KV_BLOCKS * KV_BLOCK, NULL);
	join_owner(true);
	buf = buffer(KV_FETCHED * KV_BLOCK, false);
	fetch_blocks(buf);
	meter_start();
	fetch_blocks(buf);
	return meter_stop(1);
}

static void borrow(void)
{
	struct xrma_key key;

	need(xrma_recv(job.ep, &key, sizeof(key), -1) > 0);
	need(!xrma_get(job.ep, owner->buf, flow.len, &key, 0, XRMA_F_NOTIFY));
}

static void make_loans(int count)
{
	struct xrma_key key;

	while (count--)
		need(!xrma_export(job.ctx, flow.buf, flow.len, XRMA_READ, &key) &&
		     !xrma_send(job.ep, &key, sizeof(key)) && !xrma_wait_notify(job.ep, NULL, -1) &&
		     !xrma_revoke(job.ctx, &key));
}

/* Connects to a borrower, and makes a first loan of @len. */
static void start_lending(size_t len)
{
	flow.len = len;
	start_owner(len, borrow);
	join_owner(true);
	flow.buf = buffer(len, false);
	make_loans(1);
}

static double lend(void)
{
	start_lending(LENT);
	meter_start();
	make_loans(LOANS);
	return meter_stop(LOANS);
}

static double commands(void)
{
	const char *path = "/sys/kernel/debug/xrma_adapter/firmware_commands";
	double before;

	start_lending(PAGE);
	before = read_figure(path);
	meter_start();
	make_loans(COUNTED_LOANS);
	meter_stop(COUNTED_LOANS);
	return read_figure(path) - before;
}

static double rotate(void)
{
	char *buf;

	start_owner(BLOCK, NULL);
	join_owner(true);
	buf = buffer(BUFFERS * BLOCK * 2, false);
	for (size_t i = 0; i < 3 * BUFFERS; i++) {
		if (i == BUFFERS)
			meter_start();
		need(!xrma_put(job.ep, buf + i % BUFFERS * 2 * BLOCK, BLOCK, &owner->key, 0, 0));
	}
	return meter_stop(2 * BUFFERS);
}

static void offer(void)
{
	struct xrma_key key;

	need(!xrma_wait_notify(job.ep, NULL, -1));
	need(!xrma_export(job.ctx, owner->buf, COLD, XRMA_WRITE, &key) &&
	     !xrma_send(job.ep, &key, sizeof(key)));
}

static double cold(void)
{
	struct xrma_key key;
	char *buf;

	start_owner(COLD, offer);
	join_owner(true);
	buf = buffer(COLD, false);
	meter_start();
	need(!xrma_notify(job.ep, 0) && xrma_recv(job.ep, &key, sizeof(key), -1) > 0 &&
	     !xrma_put(job.ep, buf, COLD, &key, 0, 0));
	return meter_stop(1);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		double (*run)(void);
	} works[] = {
		{ "crowd", crowd }, { "scatter", scatter }, { "lend", lend }, { "rotate", rotate },
		{ "cold", cold }, { "commands", commands }, { "fetch", fetch },
	};
	double figure = -1;

	for (size_t i = 0; argc == 2 && i < sizeof(works) / sizeof(*works); i++)
		if (!strcmp(argv[1], works[i].name))
			figure = works[i].run();
	if (argc == 6 && number(argv[5]) - 1 < MAX_DEPTH && number(argv[4])) {
		flow.put = !strcmp(argv[2], "put");
		flow.waiting = strcmp(argv[1], "spin") ? 0 : XRMA_ENTER_SPIN;
		flow.len = number(argv[3]);
		flow.depth = number(argv[5]);
		figure = stream(argv[1], number(argv[4]));
	}
	if (figure < 0)
		errx(2, "usage: see the top of transfer.c");
	return report(figure, job.pid);
}
