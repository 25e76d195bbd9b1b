// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * verbs WORK spin|sleep: the peer of transfer.c and scale.c, on librdmacm. Prints us.
 *
 *	scatter		chained writes of blocks that are registered beforehand, and a send
 *	lend		register, send the rkey, be read, hear of it, deregister
 *	rotate		register one of many buffers, write it, deregister
 *	cold		have the owner register, register, get its rkey, write
 *	connect		make an endpoint and connect it
 */
#include <rdma/rdma_verbs.h>

#include "bench.h"
#include "work.h"

#define ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)
#define CHAINS 4	/* in flight: 4 MiB, as on a link of xrma's */

struct target {
	uint64_t addr;
	uint32_t rkey;
};

static struct rdma_cm_id *id, *listening;
static struct target heard, *offered;
static struct ibv_mr *heard_mr;
static char port[8];
static bool spin;
static unsigned int send_depth = 2;

static struct rdma_cm_id *create(bool passive)
{
	struct ibv_qp_init_attr attr = { .cap = { send_depth, 2, 1, 1, sizeof(heard) } };
	struct rdma_addrinfo *info, hints = {
		.ai_flags = passive ? RAI_PASSIVE : 0, .ai_port_space = RDMA_PS_TCP,
	};
	struct rdma_cm_id *made;

	need(!rdma_getaddrinfo(getenv("XRMA_TEST_ADDR"), port, &hints, &info) &&
	     !rdma_create_ep(&made, info, NULL, &attr));
	return made;
}

static struct ibv_mr *enrol(void *buf, size_t len)
{
	struct ibv_mr *mr = ibv_reg_mr(id->pd, buf, len, ACCESS);

	need(mr);
	return mr;
}

static void expect(void)
{
	if (!heard_mr)
		heard_mr = enrol(&heard, sizeof(heard));
	need(!rdma_post_recv(id, NULL, &heard, sizeof(heard), heard_mr));
}

static void complete(bool send)
{
	struct ibv_wc wc;

	if (spin)
		while (!ibv_poll_cq(send ? id->send_cq : id->recv_cq, 1, &wc))
			;
	else
		need((send ? rdma_get_send_comp(id, &wc) : rdma_get_recv_comp(id, &wc)) == 1);
	need(!wc.status);
}

static struct target hear(void)
{
	struct target target;

	complete(false);
	target = heard;
	expect();
	return target;
}

static void tell(const struct ibv_mr *mr)
{
	struct target target = { (uintptr_t)mr->addr, mr->rkey };

	need(!rdma_post_send(id, NULL, &target, sizeof(target), NULL,
			     IBV_SEND_INLINE | IBV_SEND_SIGNALED));
	complete(true);
}

static void write_all(struct ibv_mr *mr, struct target to)
{
	need(!rdma_post_write(id, NULL, mr->addr, mr->length, mr, IBV_SEND_SIGNALED, to.addr,
			      to.rkey));
	complete(true);
}

static void __attribute__((noreturn)) serve(const char *work, size_t len)
{
	char *buf = buffer(len, false);
	struct ibv_mr *mr = NULL;

	listening = create(true);
	need(!rdma_listen(listening, 8));
	raise(SIGSTOP);
	for (;;) {
		need(!rdma_get_request(listening, &id));
		if (strcmp(work, "connect") != 0)
			break;
		need(!rdma_accept(id, NULL));
	}
	if (strcmp(work, "cold") != 0) {
		mr = enrol(buf, len);
		*offered = (struct target) { (uintptr_t)buf, mr->rkey };
	}
	expect();
	need(!rdma_accept(id, NULL));
	/* Where it only waits, it leaves the CPU to the device. */
	spin &= !strcmp(work, "lend");
	for (;;) {
		struct target from = hear();

		if (!strcmp(work, "lend")) {
			need(!rdma_post_read(id, NULL, buf, len, mr, IBV_SEND_SIGNALED, from.addr,
					     from.rkey));
			complete(true);
		}
		tell(mr ? mr : enrol(buf, len));
	}
}

/* Each chain has one completion. */
static double scatter(char *buf)
{
	struct ibv_mr *mr = enrol(buf, SCATTERED * BLOCK);
	struct ibv_send_wr wrs[DEPTH], *bad;
	struct ibv_sge sges[DEPTH];
	double start = now_us();

	for (size_t first = 0; first < SCATTERED; first += DEPTH) {
		for (size_t i = 0; i < DEPTH; i++) {
			sges[i] = (struct ibv_sge) {
				(uintptr_t)buf + (first + i) * BLOCK, BLOCK, mr->lkey,
			};
			wrs[i] = (struct ibv_send_wr) {
				.next = i + 1 < DEPTH ? &wrs[i + 1] : NULL,
				.sg_list = &sges[i], .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE,
				.send_flags = i + 1 < DEPTH ? 0 : IBV_SEND_SIGNALED,
				.wr.rdma = { offered->addr + scattered(first + i), offered->rkey },
			};
		}
		need(!ibv_post_send(id->qp, wrs, &bad));
		if (first / DEPTH >= CHAINS - 1)
			complete(true);
	}
	tell(mr);
	for (int i = 1; i < CHAINS; i++)
		complete(true);
	return now_us() - start;
}

static double lend(char *buf)
{
	double start = 0;

	for (int i = -1; i < LOANS; i++) {
		struct ibv_mr *mr;

		if (!i)
			start = now_us();
		mr = enrol(buf, LENT);
		tell(mr);
		hear();
		ibv_dereg_mr(mr);
	}
	return (now_us() - start) / LOANS;
}

static double rotate(char *buf)
{
	double start = 0;

	for (size_t i = 0; i < 3 * BUFFERS; i++) {
		struct ibv_mr *mr;

		if (i == BUFFERS)
			start = now_us();
		mr = enrol(buf + i % BUFFERS * 2 * BLOCK, BLOCK);
		write_all(mr, *offered);
		ibv_dereg_mr(mr);
	}
	return (now_us() - start) / (2 * BUFFERS);
}

/* The two sides register at the same time. */
static double cold(char *buf)
{
	double start = now_us();
	struct ibv_mr *mr;

	tell(heard_mr);
	mr = enrol(buf, COLD);
	write_all(mr, hear());
	return now_us() - start;
}

static double connect_again(char *buf)
{
	double start = now_us();

	for (int i = 0; i < CONNECTS; i++)
		need(!rdma_connect(create(false), NULL));
	return (now_us() - start) / CONNECTS;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		double (*run)(char *buf);
		size_t ours;
		size_t theirs;
	} works[] = {
		{ "scatter", scatter, SCATTERED * BLOCK, SCATTERED * BLOCK },
		{ "lend", lend, LENT, LENT },
		{ "rotate", rotate, BUFFERS * BLOCK * 2, BLOCK },
		{ "cold", cold, COLD, COLD },
		{ "connect", connect_again, PAGE, PAGE },
	};

	offered = shared(sizeof(*offered));
	snprintf(port, sizeof(port), "%d", 10000 + getpid() % 10000);
	for (size_t i = 0; argc == 3 && i < sizeof(works) / sizeof(*works); i++) {
		pid_t pid;

		if (strcmp(argv[1], works[i].name) != 0)
			continue;
		spin = !strcmp(argv[2], "spin");
		if (works[i].run == scatter)
			send_depth = CHAINS * DEPTH;
		pid = start_peer();
		if (!pid)
			serve(argv[1], works[i].theirs);
		id = create(false);
		expect();
		need(!rdma_connect(id, NULL));
		return report(works[i].run(buffer(works[i].ours, false)), pid);
	}
	errx(2, "usage: see the top of verbs.c");
}
