/* SPDX-License-Identifier: GPL-2.0 */
/* A peer that speaks the protocol by hand, and need not obey it. */
#ifndef ROGUE_H
#define ROGUE_H

#include <sys/utsname.h>

#include "kernel/rdma/control/wire.h"
#include "verbs.h"

static struct verbs *rogue;
static struct xrma_wire_lease held;
static uint32_t their_ep;
static uint16_t next_tag;
static uint64_t rogue_features;
static long in_len;

static struct {
	struct xrma_wire_header header;
	char body[XRMA_WIRE_SIZE];
} in;

static inline bool say(int type, const void *body, size_t len)
{
	struct xrma_wire_header header = {
		XRMA_WIRE_VERSION, type, .credits = 1, .tag = next_tag, .ep = their_ep,
	};

	memcpy(rogue->tx, &header, sizeof(header));
	memcpy(rogue->tx + sizeof(header), body, len);
	return verbs_do(rogue, IBV_WR_SEND, sizeof(header) + len, 0, 0);
}

static inline long hear(int type)
{
	do {
		in_len = verbs_recv(rogue, &in);
		if (in_len < 0)
			return -1;
	} while (in.header.type != type);
	return in.header.status;
}

static inline long greet(int version, int credits)
{
	struct xrma_wire_hello hello = {
		XRMA_WIRE_MAGIC, version, version, credits, rogue_features,
	};

	rogue = verbs_connect(&hello, sizeof(hello));
	return !!rogue;
}

/*
 * The listener can accept the endpoint and use it before its reply has left. This drops whatever
 * comes ahead of the reply, so a test lets it return before it sends the rogue anything.
 */
static inline long rogue_connect(void)
{
	struct xrma_wire_connect connect = {
		{ .ep = 1, .window = 8 }, .port = htons(atoi(board->port)),
	};

	must(greet(XRMA_WIRE_VERSION, VERBS_SLOTS));
	must(say(XRMA_WIRE_CONNECT, &connect, sizeof(connect)) && !hear(XRMA_WIRE_REPLY));
	their_ep = ((struct xrma_wire_intro *)in.body)->ep;
	return 0;
}

static inline void rogue_ask(uint64_t offset, uint64_t length, int rights)
{
	struct {
		__le32 timeout_ms, nr;
		struct xrma_wire_want want;
	} resolve = { 30000, 1, { { board->key.id }, offset, length, rights } };

	memcpy(resolve.want.name.secret, board->key.secret, 16);
	must(say(XRMA_WIRE_RESOLVE, &resolve, sizeof(resolve)));
}

static inline long rogue_resolve(uint64_t offset, uint64_t length, int rights)
{
	long status;

	rogue_ask(offset, length, rights);
	status = hear(XRMA_WIRE_REPLY);
	held = ((struct xrma_wire_grant *)in.body)->leases[0];
	return status;
}

#define ROGUE_BYTE 0x6e
/* The device took no work request, as its queue pair had already failed. */
#define NOT_POSTED (-1)

/* Writes ROGUE_BYTE through the lease, and returns the status. A read shows its arrival. */
static inline long rogue_write(long offset, size_t len)
{
	struct ibv_sge sges[] = { verbs_sge(rogue, len), verbs_sge(rogue, 1) };
	struct ibv_send_wr read = verbs_wr(&sges[1], IBV_WR_RDMA_READ, held.iova, held.rkey);
	struct ibv_send_wr write = verbs_wr(&sges[0], IBV_WR_RDMA_WRITE, held.iova + offset,
					    held.rkey);
	struct ibv_send_wr *bad;
	enum ibv_wc_status status;

	memset(rogue->tx, ROGUE_BYTE, len);
	write.next = &read;
	if (verbs_broken(rogue) || ibv_post_send(rogue->qp, &write, &bad))
		return NOT_POSTED;
	status = verbs_status(rogue);
	if (status != IBV_WC_SUCCESS)
		return status;
	return verbs_status(rogue);
}

static inline long rogue_read(size_t len)
{
	return verbs_do(rogue, IBV_WR_RDMA_READ, len, held.iova, held.rkey);
}

static inline bool kernel_is_before(const char *version)
{
	struct utsname name;

	must(!uname(&name));
	return strverscmp(name.release, version) < 0;
}

/* Whether the owner's device refused a write. On iWARP it says so by ending the connection. */
static inline bool refused(long status)
{
	if (iwarp())
		return status != NOT_POSTED && status != IBV_WC_SUCCESS;
	if (status != IBV_WC_REM_ACCESS_ERR)
		printf("# the write has ended with: %s\n", ibv_wc_status_str(status));
	/* An old rxe's do_complete() sends no NAK for a write that it has refused. */
	if (kernel_is_before("5.13"))
		return status == IBV_WC_RETRY_EXC_ERR;
	/*
	 * Since "RDMA/rxe: Generate async error for r_key violations", which is newer than 7.0, rxe
	 * first raises an access error at the owner. If xrma stops the queue pair for that before
	 * do_complete() has run, the NAK is not sent.
	 */
	return status == IBV_WC_REM_ACCESS_ERR ||
	       (status == IBV_WC_RETRY_EXC_ERR && !kernel_is_before("7.1"));
}

static inline long rogue_return_after(long ms)
{
	struct xrma_wire_recall recall;

	must(!hear(XRMA_WIRE_RECALL));
	memcpy(&recall, in.body, sizeof(recall));
	usleep(ms * 1000);
	board->words[0] = 1;
	return say(XRMA_WIRE_RETURN, &recall, sizeof(recall));
}

static inline long unknown_call(void)
{
	must(say(200, "", 0));
	return hear(XRMA_WIRE_REPLY);
}

/* The owner's replies use up the receive buffers, so the last of them is sent again and again. */
static inline void rogue_block_queue(void)
{
	for (int i = 0; i < VERBS_SLOTS + 1; i++) {
		long replies = counter("control_messages");

		must(say(200, "", 0));
		while (counter("control_messages") == replies)
			usleep(200);
	}
}

static inline void enlist(struct actor *actor, size_t len, int rights)
{
	must(!DO(actor, become, 1001) && !DO(actor, rogue_connect) && !take_peer() &&
	     !DO(actor, rogue_resolve, 0, len, rights));
}

#endif /* ROGUE_H */
