/* SPDX-License-Identifier: GPL-2.0 */
/* A peer that speaks the protocol by hand, and need not obey it. */
#ifndef ROGUE_H
#define ROGUE_H

#include "../kernel/rdma/wire.h"
#include "verbs.h"

static struct verbs *rogue;
static struct xrma_wire_lease held;
static uint32_t their_ep;
static uint16_t next_tag;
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
	struct xrma_wire_hello hello = { XRMA_WIRE_MAGIC, version, version, credits };

	rogue = verbs_connect(&hello, sizeof(hello));
	return !!rogue;
}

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

static inline long rogue_resolve(uint64_t offset, uint64_t length, int rights)
{
	struct {
		__le32 timeout_ms, nr;
		struct xrma_wire_want want;
	} resolve = { 30000, 1, { { board->key.id }, offset, length, rights } };
	long status;

	memcpy(resolve.want.name.secret, board->key.secret, 16);
	must(say(XRMA_WIRE_RESOLVE, &resolve, sizeof(resolve)));
	status = hear(XRMA_WIRE_REPLY);
	held = ((struct xrma_wire_grant *)in.body)->leases[0];
	return status;
}

#endif /* ROGUE_H */
