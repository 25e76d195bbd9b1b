// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * verbs_small WORK BYTES COUNT spin|sleep: small operations on plain verbs, with everything
 * registered beforehand. A spinning wait yields, since all may share one CPU.
 *
 *	put | get			MiB/s, one at a time
 *	batch				MiB/s of puts, in chains of WINDOW with two in flight
 *	pingpong | window | senders	us, as in message.c
 */
#include <rdma/rdma_cma.h>
#include <sched.h>

#include "bench.h"
#include "work.h"

#define ACCESS		(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
#define INLINE		64
#define QUEUE_DEPTH	(2 * WINDOW)
/* A send that nobody waits for is signalled this seldom. */
#define SIGNAL_EVERY	32

static struct {
	uint64_t addr;
	uint32_t rkey;
} *target;

static struct rdma_cm_id *listening;
static struct ibv_qp *qps[SENDERS];
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static size_t len, count, nr_qps;
static char port[8];
static bool spin;

static struct rdma_cm_id *create(bool passive)
{
	struct rdma_addrinfo *info, hints = {
		.ai_flags = passive ? RAI_PASSIVE : 0, .ai_port_space = RDMA_PS_TCP,
	};
	struct rdma_cm_id *id;

	need(!rdma_getaddrinfo(getenv("XRMA_TEST_ADDR"), port, &hints, &info) &&
	     !rdma_create_ep(&id, info, NULL, NULL));
	return id;
}

static void post_receive(size_t index)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, (uint32_t)len, mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 }, *bad;

	need(!ibv_post_recv(qps[index], &wr, &bad));
}

/* All of a process's queue pairs share one buffer and one CQ. */
static void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, INLINE }, .qp_type = IBV_QPT_RC,
	};

	if (!cq) {
		cq = ibv_create_cq(id->verbs, SENDERS * QUEUE_DEPTH, NULL,
				   ibv_create_comp_channel(id->verbs), 0);
		mr = ibv_reg_mr(id->pd, buffer(len, false), len, ACCESS);
	}
	attr.send_cq = cq;
	attr.recv_cq = cq;
	need(cq && mr && !rdma_create_qp(id, mr->pd, &attr));
	qps[nr_qps] = id->qp;
	for (int i = 0; i < QUEUE_DEPTH; i++)
		post_receive(nr_qps);
	nr_qps++;
}

static void accept_one(void)
{
	struct rdma_cm_id *id;

	need(!rdma_get_request(listening, &id));
	add_qp(id);
	target->addr = (uintptr_t)mr->addr;
	target->rkey = mr->rkey;
	need(!rdma_accept(id, NULL));
}

static void join(void)
{
	struct rdma_cm_id *id = create(false);

	add_qp(id);
	need(!rdma_connect(id, NULL));
}

static struct ibv_wc next_completion(void)
{
	struct ibv_cq *woken;
	struct ibv_wc wc;
	void *context;

	for (bool armed = false; !ibv_poll_cq(cq, 1, &wc); armed = !armed) {
		if (spin) {
			sched_yield();
		} else if (!armed) {
			need(!ibv_req_notify_cq(cq, 0));
		} else {
			need(!ibv_get_cq_event(cq->channel, &woken, &context));
			ibv_ack_cq_events(woken, 1);
		}
	}
	need(!wc.status);
	return wc;
}

static void receive(void)
{
	struct ibv_wc wc;

	do
		wc = next_completion();
	while (wc.opcode != IBV_WC_RECV);
	post_receive(wc.wr_id);
}

/* Posts a chain of @nr work requests, of which at most the last is signalled. */
static void post(enum ibv_wr_opcode opcode, size_t nr, size_t bytes, bool signalled)
{
	struct ibv_sge sge = { (uintptr_t)mr->addr, (uint32_t)bytes, mr->lkey };
	bool carried = bytes <= INLINE && opcode != IBV_WR_RDMA_READ;
	struct ibv_send_wr wrs[WINDOW], *bad;

	for (size_t i = 0; i < nr; i++)
		wrs[i] = (struct ibv_send_wr) {
			.next = i + 1 < nr ? &wrs[i + 1] : NULL,
			.sg_list = &sge, .num_sge = 1, .opcode = opcode,
			.send_flags = (carried ? IBV_SEND_INLINE : 0) |
				      (signalled && i + 1 == nr ? IBV_SEND_SIGNALED : 0),
			.wr.rdma = { target->addr, target->rkey },
		};
	need(!ibv_post_send(qps[0], wrs, &bad));
}

/* Connects to a peer that answers every @nr messages with @bytes, or that only waits. */
static pid_t start_server(size_t nr, size_t bytes)
{
	pid_t pid = start_peer();

	if (pid) {
		join();
		return pid;
	}
	listening = create(true);
	need(!rdma_listen(listening, 1));
	raise(SIGSTOP);
	accept_one();
	spin &= nr > 0;
	for (size_t i = 1;; i++) {
		receive();
		if (nr && i % nr == 0)
			post(IBV_WR_SEND, 1, bytes, i / nr % SIGNAL_EVERY == 0);
	}
}

/* Has up to @depth chains of @nr in flight. */
static int one_sided(enum ibv_wr_opcode opcode, size_t nr, size_t depth)
{
	pid_t pid = start_server(0, 0);
	size_t chains = count / nr;
	double start = now_us();

	for (size_t i = 0; i < chains + depth - 1; i++) {
		if (i < chains)
			post(opcode, nr, len, true);
		if (i + 1 >= depth)
			next_completion();
	}
	return report((double)(chains * nr * len) / MIB * 1e6 / (now_us() - start), pid);
}

/* Sends @nr messages at a time, and waits for an answer of @bytes. */
static int exchange(size_t nr, size_t bytes)
{
	pid_t pid = start_server(nr, bytes);
	size_t rounds = count / nr;
	double start = 0;

	for (size_t i = 0; i < WARM_UP + rounds; i++) {
		if (i == WARM_UP)
			start = now_us();
		post(IBV_WR_SEND, nr, len, nr > 1 || i % SIGNAL_EVERY == 0);
		receive();
	}
	return report((now_us() - start) / (double)(rounds * nr), pid);
}

static void __attribute__((noreturn)) send_all(const int gate[2], const int ready[2])
{
	char byte;

	need(!close(gate[1]) && !close(ready[1]));
	raise(SIGSTOP);
	need(read(ready[0], &byte, 1) == 1);
	join();
	need(!read(gate[0], &byte, 1));
	/* Many that spin would take the CPU from the receiver. */
	spin = false;
	for (size_t i = 0; i < count; i++) {
		post(IBV_WR_SEND, 1, len, true);
		next_completion();
	}
	for (;;)
		pause();
}

/* The senders are forked before this process opens the device. */
static int senders(void)
{
	int gate[2], ready[2];
	double start;

	need(!pipe(gate) && !pipe(ready));
	for (int i = 0; i < SENDERS; i++)
		if (!start_peer())
			send_all(gate, ready);
	listening = create(true);
	need(!rdma_listen(listening, 1));
	for (int i = 0; i < SENDERS; i++) {
		need(write(ready[1], "", 1) == 1);
		accept_one();
	}
	start = now_us();
	close(gate[1]);
	for (size_t i = 0; i < SENDERS * count; i++)
		receive();
	return report((now_us() - start) / (double)(SENDERS * count), 0);
}

int main(int argc, char **argv)
{
	const char *work = "";

	if (argc == 5 && number(argv[2]) && number(argv[3])) {
		work = argv[1];
		len = number(argv[2]);
		count = number(argv[3]);
		spin = !strcmp(argv[4], "spin");
	}
	target = shared(sizeof(*target));
	snprintf(port, sizeof(port), "%d", 10000 + getpid() % 10000);
	if (!strcmp(work, "put"))
		return one_sided(IBV_WR_RDMA_WRITE, 1, 1);
	if (!strcmp(work, "get"))
		return one_sided(IBV_WR_RDMA_READ, 1, 1);
	if (!strcmp(work, "batch") && count >= WINDOW)
		return one_sided(IBV_WR_RDMA_WRITE, WINDOW, 2);
	if (!strcmp(work, "pingpong"))
		return exchange(1, len);
	if (!strcmp(work, "window") && count >= WINDOW)
		return exchange(WINDOW, 1);
	if (!strcmp(work, "senders"))
		return senders();
	errx(2, "usage: see the top of verbs_small.c");
}
