// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Messages between processes. verbs_small.c is the peer of those that go over RDMA. Prints us.
 *
 *	rdma|local|socket pingpong BYTES COUNT	for each round trip; a socket is a UNIX one
 *	rdma window BYTES COUNT			for each message, with an answer to each WINDOW
 *	rdma senders BYTES COUNT		for each message, of COUNT from each of SENDERS
 */
#include <sys/socket.h>

#include "job.h"
#include "work.h"

static size_t len, count;

static void answer(void)
{
	need(xrma_recv(job.ep, owner->buf, len, -1) >= 0 && !xrma_send(job.ep, owner->buf, len));
}

static double pingpong(bool rdma)
{
	char *buf;

	start_owner(len, answer);
	join_owner(rdma);
	buf = buffer(len, false);
	for (size_t i = 0; i < WARM_UP + count; i++) {
		if (i == WARM_UP)
			meter_start();
		need(!xrma_send(job.ep, buf, len) && xrma_recv(job.ep, buf, len, -1) >= 0);
	}
	return meter_stop(count);
}

static double socket_pingpong(void)
{
	char *buf = buffer(len, false);
	double start = 0;
	int fds[2];

	need(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds));
	job.pid = start_peer();
	if (!job.pid)
		for (raise(SIGSTOP);;)
			need(read(fds[1], buf, len) > 0 && write(fds[1], buf, len) > 0);
	for (size_t i = 0; i < WARM_UP + count; i++) {
		if (i == WARM_UP)
			start = now_us();
		need(write(fds[0], buf, len) > 0 && read(fds[0], buf, len) > 0);
	}
	return (now_us() - start) / (double)count;
}

/* Runs a window of sends or of receives in one call. */
static void run_window(enum xrma_opcode opcode, char *buf)
{
	static struct xrma_queue *queue;
	struct xrma_cqe cqes[WINDOW];

	if (!queue)
		queue = xrma_queue_create(job.ctx, WINDOW);
	need(queue);
	for (int i = 0; i < WINDOW; i++)
		xrma_prep(xrma_queue_next(queue), opcode, job.ep, buf, len, NULL, 0);
	need(xrma_wait(queue, cqes, WINDOW, WINDOW, -1, 0) == WINDOW);
	for (int i = 0; i < WINDOW; i++)
		need(!cqes[i].status);
}

static void answer_window(void)
{
	run_window(XRMA_OP_RECV, owner->buf);
	need(!xrma_send(job.ep, owner->buf, 1));
}

static double window(void)
{
	char *buf;

	start_owner(len, answer_window);
	join_owner(true);
	buf = buffer(len, false);
	for (size_t i = 0; i < WARM_UP + count / WINDOW; i++) {
		if (i == WARM_UP)
			meter_start();
		run_window(XRMA_OP_SEND, buf);
		need(xrma_recv(job.ep, buf, len, -1) == 1);
	}
	return meter_stop(count / WINDOW * WINDOW);
}

/* A sender connects, and begins when the pipe @gate has been closed. */
static void __attribute__((noreturn)) send_all(const int gate[2], char *buf)
{
	job.ctx = xrma_open(NULL);
	need(job.ctx && !close(gate[1]));
	join_owner(true);
	raise(SIGSTOP);
	need(!read(gate[0], buf, 1));
	for (size_t i = 0; i < count; i++)
		need(!xrma_send(job.ep, buf, len));
	for (;;)
		pause();
}

static double senders(void)
{
	char *buf = buffer(len, false);
	int gate[2];

	owner = shared(sizeof(*owner));
	job.ctx = xrma_open(NULL);
	need(job.ctx && !pipe(gate));
	job.listener = xrma_listen(job.ctx, NULL, NULL, NULL);
	need(job.listener);
	snprintf(owner->port, sizeof(owner->port), "%d", xrma_listener_port(job.listener));
	for (int i = 0; i < SENDERS; i++) {
		if (!start_peer())
			send_all(gate, buf);
		need(xrma_accept(job.listener, -1));
	}
	meter_start();
	close(gate[1]);
	for (size_t i = 0; i < SENDERS * count; i++)
		need(xrma_recv_any(job.ctx, buf, len, -1, NULL) >= 0);
	return meter_stop(SENDERS * count);
}

int main(int argc, char **argv)
{
	double figure = -1;

	if (argc == 5) {
		len = number(argv[3]);
		count = number(argv[4]);
	}
	if (!len || !count)
		figure = -1;
	else if (!strcmp(argv[1], "socket"))
		figure = socket_pingpong();
	else if (!strcmp(argv[2], "pingpong"))
		figure = pingpong(!strcmp(argv[1], "rdma"));
	else if (!strcmp(argv[2], "window") && count >= WINDOW)
		figure = window();
	else if (!strcmp(argv[2], "senders"))
		figure = senders();
	if (figure < 0)
		errx(2, "usage: see the top of message.c");
	return report(figure, job.pid);
}
