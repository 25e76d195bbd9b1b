// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Tagged messages between processes. verbs_small.c is the peer of those over RDMA. Prints us.
 *
 *	rdma|local|socket pingpong BYTES COUNT	for each round trip; a socket is a UNIX one
 *	rdma acknowledged BYTES COUNT		the same, with xrma_send() and xrma_recv()
 *	rdma window BYTES COUNT			for each message, with an answer to each WINDOW
 *	rdma senders BYTES COUNT		for each message, of COUNT from each of SENDERS
 *	receives|messages match PENDING COUNT	for each send and receive, behind so many others
 */
#include <sys/socket.h>

#include "job.h"
#include "work.h"

#define TAG	1
/* The most unread messages that an endpoint takes */
#define DEEP	4096

static size_t len, count;
static bool acknowledged;

static void send_one(char *buf, size_t bytes)
{
	if (acknowledged)
		need(!xrma_send(job.ep, buf, bytes));
	else
		need(!xrma_send_tagged(job.ep, buf, bytes, TAG));
}

static void receive_one(char *buf)
{
	if (acknowledged)
		need(xrma_recv(job.ep, buf, len, -1) >= 0);
	else
		need(xrma_recv_tagged(job.ctx, job.ep, buf, len, TAG, 0, -1, NULL) >= 0);
}

static void answer(void)
{
	receive_one(owner->buf);
	send_one(owner->buf, len);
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
		send_one(buf, len);
		receive_one(buf);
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
		xrma_prep_tag(xrma_prep(xrma_queue_next(queue), opcode, job.ep, buf, len, NULL, 0),
			      TAG, 0);
	need(xrma_wait(queue, cqes, WINDOW, WINDOW, -1, 0) == WINDOW);
	for (int i = 0; i < WINDOW; i++)
		need(!cqes[i].status);
}

static void answer_window(void)
{
	run_window(XRMA_OP_RECV, owner->buf);
	send_one(owner->buf, 1);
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
		receive_one(buf);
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
		send_one(buf, len);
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
		need(xrma_recv_tagged(job.ctx, NULL, buf, len, TAG, 0, -1, NULL) >= 0);
	return meter_stop(SENDERS * count);
}

/* Connects the context to itself, and returns the sending end. */
static struct xrma_ep *loop_back(const struct xrma_queue *queue)
{
	struct xrma_address address;
	struct xrma_ep *ep;

	need(xrma_publish(job.ctx, XRMA_OPTIONS(.queue = xrma_queue_id(queue), .recv_depth = DEEP),
			  &address));
	ep = xrma_connect_address(job.ctx, &address, NULL);
	need(ep);
	return ep;
}

static void post_any(struct xrma_queue *queue, uint64_t tag)
{
	xrma_prep_tag(xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, NULL, NULL, 0, NULL, 0), tag,
		      0);
	need(xrma_submit(queue) == 1);
}

/* Here @len receives or messages wait, less one. Each has a tag of its own, on either side. */
static double match(bool receives)
{
	struct xrma_queue *queue;
	struct xrma_cqe cqe;
	uint64_t tag = 2 * (len / 2);

	job.ctx = xrma_open(NULL);
	queue = job.ctx ? xrma_queue_create(job.ctx, (unsigned int)len) : NULL;
	need(queue);
	for (size_t i = 1; i < len; i++) {
		if (!receives && i % DEEP == 1)
			job.ep = loop_back(queue);
		if (receives)
			post_any(queue, 2 * i - 1);
		else
			need(!xrma_send_tagged(job.ep, NULL, 0, 2 * i - 1));
	}
	job.ep = loop_back(queue);
	for (size_t i = 0; i < WARM_UP + count; i++) {
		if (i == WARM_UP)
			meter_start();
		if (receives)
			post_any(queue, tag);
		need(!xrma_send_tagged(job.ep, NULL, 0, tag));
		if (!receives)
			post_any(queue, tag);
		do
			need(xrma_wait(queue, &cqe, 1, 1, -1, 0) == 1 && !cqe.status);
		while (cqe.type != XRMA_EVENT_DONE);
	}
	return meter_stop(count);
}

int main(int argc, char **argv)
{
	double figure = -1;

	if (argc == 5) {
		len = number(argv[3]);
		count = number(argv[4]);
	}
	job.may_copy = true;
	acknowledged = len && !strcmp(argv[2], "acknowledged");
	if (!len || !count)
		figure = -1;
	else if (!strcmp(argv[1], "socket"))
		figure = socket_pingpong();
	else if (!strcmp(argv[2], "match"))
		figure = match(!strcmp(argv[1], "receives"));
	else if (acknowledged || !strcmp(argv[2], "pingpong"))
		figure = pingpong(!strcmp(argv[1], "rdma"));
	else if (!strcmp(argv[2], "window") && count >= WINDOW)
		figure = window();
	else if (!strcmp(argv[2], "senders"))
		figure = senders();
	if (figure < 0)
		errx(2, "usage: see the top of message.c");
	return report(figure, job.pid);
}
