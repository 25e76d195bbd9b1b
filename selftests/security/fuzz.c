// SPDX-License-Identifier: GPL-2.0
/*
 * Damaged copies of good input. A canary lies on both sides of all that is on
 * offer. IP addresses are never damaged, so nothing is sent to another host.
 */
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "genl.h"
#include "rogue.h"

#define RDMA XRMA_OPT_RDMA
#define ROUNDS from_env("XRMA_ROUNDS", 30)

static uint64_t state;
static char *canary, *offered;

static void offer(void)
{
	state = first_seed();
	canary = map_small(3 * PAGE);
	offered = canary + PAGE;
	fill(canary, 3 * PAGE, 1);
	must(!share(offered, PAGE, RW) && !start_listening());
}

static bool canary_lives(void)
{
	return !differs(canary, PAGE, 1) && !differs_at(offered + PAGE, PAGE, 1, 2 * PAGE);
}

SUITE(fuzz, offer())

static void damage(void *bytes, size_t len)
{
	static const uint64_t edges[] = { 0, 1, 2, 4095, 4097, 1U << 31, ~0U, 1UL << 63, ~0UL };

	for (int n = 1 + draw(&state, 2); n && len; n--) {
		size_t width = 1 << draw(&state, 4), at = draw(&state, len) / width * width;
		uint64_t value = draw(&state, 3) ? edges[draw(&state, ARRAY_SIZE(edges))] :
						   draw(&state, 0);

		if (draw(&state, 4) && at + width <= len)
			memcpy(bytes + at, &value, width);
		else
			((char *)bytes)[at] ^= 1 << draw(&state, 8);
	}
}

static struct xrma_sqe some_operation(uint32_t handle, void *buf)
{
	enum xrma_opcode opcode = XRMA_OP_PUT + draw(&state, XRMA_OP_PREFETCH_GET);
	bool atomic = opcode >= XRMA_OP_FETCH_ADD && opcode <= XRMA_OP_COMPARE_SWAP;
	bool keyed = opcode <= XRMA_OP_COMPARE_SWAP || opcode >= XRMA_OP_PREFETCH_PUT;
	bool sized = keyed || opcode <= XRMA_OP_RECV;
	struct xrma_sqe sqe;

	xrma_prep(&sqe, opcode, NULL, sized && !atomic ? buf : NULL,
		  atomic ? 8 : sized * draw(&state, PAGE), keyed ? &board->key : NULL, 0);
	sqe.ep = handle;
	if ((opcode == XRMA_OP_SEND || opcode == XRMA_OP_RECV) && draw(&state, 2))
		xrma_prep_tag(&sqe, draw(&state, 2), 0)->flags |= 1U << draw(&state, 14);
	return sqe;
}

/* Far from all else, since a damaged address may be written to, or mapped over */
static char *lonely_page(void)
{
	return mmap((void *)0x5a5a5a5000, PAGE, PROT_RW, PRIVATE | MAP_FIXED, -1, 0);
}

/* Nothing may wait for long, or leave this host. */
static void tame(unsigned int command, void *args, const struct xrma_sockaddr *addr)
{
	if (command == XRMA_IOC_RUN)
		((struct xrma_run_args *)args)->sqe.timeout_ms = 2;
	if (command == XRMA_IOC_ACCEPT)
		((struct xrma_accept_args *)args)->timeout_ms = 0;
	if (command == XRMA_IOC_ENTER)
		((struct xrma_enter_args *)args)->timeout_ms = 1;
	if (command == XRMA_IOC_CONNECT)
		((struct xrma_connect_args *)args)->addr = *addr;
}

#define CALL(fd, name, type, ...)						\
	do {									\
		struct type args = { __VA_ARGS__ };				\
										\
		if (round)							\
			damage(&args, sizeof(args));				\
		tame(XRMA_IOC_##name, &args, &here);				\
		worked += ioctl(fd, XRMA_IOC_##name, &args) >= 0;		\
	} while (0)

/* Handles and descriptors are small numbers, so the templates name what earlier calls made. */
static long damage_ioctls(void)
{
	struct xrma_sockaddr here = { AF_INET, htons(atoi(board->port)), { 127, 0, 0, 1 } };
	struct xrma_options options;
	uintptr_t buf = (uintptr_t)lonely_page();
	long worked = 0;

	for (int life = 0; life < ROUNDS / 3; life++) {
		int fd = open("/dev/xrma", O_RDWR);

		for (int round = 0; round < 20; round++) {
			options = *XRMA_OPTIONS(.flags = XRMA_OPT_NOWAIT);
			if (round % 2)
				damage(&options, offsetof(struct xrma_options, device) + 8);
			CALL(fd, QUEUE, xrma_queue_args, .entries = 1);
			CALL(fd, WATCHER, xrma_watcher_args, .slots = 4);
			CALL(fd, CONFIG, xrma_config_args);
			CALL(fd, EXPORT, xrma_export_args, buf, PAGE, RW | XRMA_EXPORT_PIN);
			CALL(fd, QUERY, xrma_key_args, board->key);
			CALL(fd, REVOKE, xrma_key_args, board->key);
			CALL(fd, ATTACH, xrma_attach_args, board->key, 0, PAGE, .flags = RW);
			CALL(fd, DETACH, xrma_detach_args, 0, 1UL << 47, board->key.id);
			CALL(fd, LISTEN, xrma_listen_args, (uintptr_t)&options, { AF_INET });
			CALL(fd, ACCEPT, xrma_accept_args, 1);
			CALL(fd, CONNECT, xrma_connect_args, (uintptr_t)&options);
			CALL(fd, EP_INFO, xrma_ep_info, 1);
			CALL(fd, RUN, xrma_run_args, .sqe = some_operation(1, (void *)buf));
			CALL(fd, PIN, xrma_pin_args, 1, RW, buf, PAGE);
			CALL(fd, UNPIN, xrma_pin_args, 1);
			CALL(fd, UNLISTEN, xrma_handle_args, 2);
			CALL(fd, DISCONNECT, xrma_handle_args, 2);
			CALL(fd + 1, ENTER, xrma_enter_args, 1);
			CALL(fd + 1, CANCEL, xrma_cancel_args);
			CALL(fd + 2, WATCH, xrma_watch_args, buf, PAGE);
			CALL(fd + 2, UNWATCH, xrma_unwatch_args, 0, 1);
			CALL(fd + 2, FIRED, xrma_fired_args);
		}
		syscall(SYS_close_range, fd, ~0U, 0);
	}
	return worked;
}

static long above_all_descriptors(void)
{
	while (dup(0) < 20)
		;
	return 0;
}

TEST_F(fuzz, ioctls)
{
	struct actor *actor = actor_start();

	DO(actor, above_all_descriptors);
	DO(actor, drop_privileges, MIB);
	EXPECT_LT(10 * ROUNDS, DO(actor, damage_ioctls));
	EXPECT_TRUE(canary_lives());
}

static struct xrma_ring *ring;
static struct xrma_sqe *sqes;

static _Noreturn void *scribble_on_the_ring(void *arg)
{
	uint32_t *indices[] = { &ring->sq_tail, &ring->cq_head, &ring->flags };

	for (uint64_t own = (uintptr_t)arg;; sched_yield()) {
		struct xrma_sqe *sqe = &sqes[draw(&own, 8)];

		__atomic_store_n(&sqe->length, draw(&own, 2) ? 8 : draw(&own, 0), __ATOMIC_RELAXED);
		__atomic_store_n(&sqe->offset, draw(&own, 2) ? 0 : draw(&own, 2 * PAGE),
				 __ATOMIC_RELAXED);
		__atomic_store_n(&sqe->opcode, draw(&own, 16), __ATOMIC_RELAXED);
		if (!draw(&own, 64))
			__atomic_store_n(indices[draw(&own, 3)], draw(&own, 0), __ATOMIC_RELAXED);
	}
}

/* Returns how many the kernel took. */
static long damage_a_ring(int flags)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 8);
	int fd = xrma_queue_fd(queue);
	char *buf = lonely_page();
	uint32_t tail = 0;
	pthread_t thread;

	ep = xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = flags));
	ring = mmap(NULL, PAGE, PROT_RW, MAP_SHARED, fd, 0);
	sqes = (void *)(ring + 1);
	must(ep && !pthread_create(&thread, NULL, scribble_on_the_ring, (void *)state));
	for (int round = 0; round < 4 * ROUNDS; round++) {
		for (int i = 0; i < 8; i++) {
			sqes[i] = some_operation(xrma_ep_handle(ep), buf);
			sqes[i].key.length = ~0UL;
			if (i % 2)
				damage(&sqes[i], sizeof(*sqes));
		}
		ring->sq_tail = tail + 8;
		ring->cq_head = ring->cq_tail;
		ioctl(fd, XRMA_IOC_ENTER, &(struct xrma_enter_args) { 4, 5 });
		tail = ring->sq_head;
		must(!ioctl(fd, XRMA_IOC_CANCEL,
			    &(struct xrma_cancel_args) { 0, XRMA_CANCEL_ALL }));
	}
	return tail;
}

TEST_F(fuzz, ring_entries_that_change_while_they_are_read)
{
	for (int flags = 0; flags <= (int)RDMA; flags += RDMA)
		EXPECT_LT(4 * ROUNDS, DO(actor_start(), damage_a_ring, flags));
	EXPECT_TRUE(canary_lives());
}

/* A damaged key works only if what was damaged is a hint. */
TEST_F(fuzz, keys)
{
	struct xrma_ep *eps[2];
	char buf[8], *window;

	for (int i = 0; i < 2; i++) {
		eps[i] = xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = i * RDMA));
		ASSERT_OK(xrma_get(eps[i], buf, 8, &board->key, 0, 0));
	}
	for (int round = 0; round < 10 * ROUNDS; round++) {
		struct xrma_key key = board->key, hints;
		bool whole;

		damage(&key, sizeof(key));
		hints = key;
		hints.flags = board->key.flags;
		hints.length = board->key.length;
		hints.skew = board->key.skew;
		whole = !memcmp(&hints, &board->key, sizeof(key));
		window = xrma_attach(ctx, &key, 0, PAGE, XRMA_READ | XRMA_ATTACH_UNCACHED);
		ASSERT_EQ(whole, !!window);
		ASSERT_TRUE(!window || !xrma_detach(ctx, window));
		ASSERT_TRUE(xrma_get(eps[round % 2], buf, 8, &key, 0, 0) ||
			    (whole && !differs_at(buf, 8, 1, PAGE)));
	}
}

TEST_F(fuzz, addresses)
{
	struct xrma_options *quick = XRMA_OPTIONS(.flags = XRMA_OPT_NOWAIT);
	struct xrma_address good, bad, own;
	int refused = 0;

	ASSERT_NE(NULL, xrma_publish(ctx, NULL, &good));
	for (int round = 0; round < 4 * ROUNDS; round++) {
		bad = good;
		damage(bad.bytes + 8, 56);
		ep = xrma_connect_address(ctx, &bad, NULL);
		ASSERT_TRUE(!ep || (!memcmp(bad.bytes + 32, good.bytes + 32, 32) &&
				    !xrma_disconnect(ep)));
	}

	/* A short address with another id would lead to its IP addresses, so it loses those. */
	ASSERT_NE(NULL, xrma_publish_short(ctx, NULL, (void *)&good));
	good.bytes[3] = 0;
	memset(good.bytes + 46, 0, 16);
	for (int round = 0; round < 4 * ROUNDS; round++) {
		bad = good;
		damage(bad.bytes, 46);
		bad.bytes[3] = bad.bytes[3] > 4 ? bad.bytes[3] : 0;
		ep = xrma_connect_short(ctx, (void *)&bad, NULL);
		ASSERT_TRUE(!ep || (!memcmp(bad.bytes + 6, good.bytes + 6, 40) &&
				    !xrma_disconnect(ep)));
	}

	ASSERT_NE(NULL, xrma_prepare(ctx, NULL, quick, &good));
	for (int round = 0; round < ROUNDS; round++) {
		bad = good;
		damage(round % 2 ? bad.bytes : bad.bytes + 40, round % 2 ? 24 : 72);
		ep = xrma_prepare(ctx, NULL, quick, &own);
		ASSERT_NE(NULL, ep);
		refused += xrma_join(ep, &bad) && errno == EBADMSG;
		ASSERT_OK(xrma_disconnect(ep));
	}
	EXPECT_LT(0, refused);
}

TEST_F(fuzz, netlink_requests)
{
	struct genl *g = genl_open();
	int answered = 0, got;

	for (int round = 0; round < 10 * ROUNDS; round++) {
		struct {
			struct nlattr attr;
			char value[12];
		} attrs = { { 8, XRMA_A_PID } };
		int flags = draw(&state, 2) ? NLM_F_DUMP : 0;
		size_t len = draw(&state, 2) * draw(&state, sizeof(attrs));

		damage(&attrs, sizeof(attrs));
		genl_send(g, draw(&state, 14), flags | NLM_F_ACK, &attrs, len);
		while ((got = genl_next(g)) > 0)
			answered++;
		ASSERT_TRUE(len < NLA_HDRLEN || got < 0);
	}
	EXPECT_LT(0, answered);
}

static bool link_is_up(void)
{
	return !poll(&(struct pollfd) { rogue->id->channel->fd, POLLIN }, 1, 2);
}

static long damage_calls(uint64_t seed)
{
	struct xrma_wire_name name = { board->key.id };
	union {
		struct xrma_wire_access access;
		struct xrma_wire_message message;
		struct xrma_wire_taken taken;
		struct xrma_wire_recall recall;
		struct {
			__le32 timeout_ms, nr;
			struct xrma_wire_want want;
		} resolve;
		char bytes[512];
	} body;
	size_t len;

	state = seed;
	memcpy(name.secret, board->key.secret, 16);
	rogue_connect();
	for (int i = 0; i < 40 && link_is_up(); i++) {
		int type = draw(&state, 8) ? XRMA_WIRE_WINDOW + draw(&state, 7) : draw(&state, 32);

		memset(&body, 0, sizeof(body));
		if (type >= XRMA_WIRE_READ && type <= XRMA_WIRE_ATOMIC) {
			body.access = (struct xrma_wire_access) {
				1000, 8, XRMA_OP_SWAP, .name = name, .offset = PAGE - 8,
			};
			len = sizeof(body.access) + 8 * (type == XRMA_WIRE_WRITE);
		} else if (type == XRMA_WIRE_RESOLVE) {
			body.resolve = (typeof(body.resolve)) { 1000, 1, { name, 0, PAGE, 2 } };
			len = sizeof(body.resolve);
		} else if (type == XRMA_WIRE_MESSAGE) {
			body.message.kind = draw(&state, 3);
			len = sizeof(body.message);
		} else {
			len = type == XRMA_WIRE_WINDOW ? 8 : type == XRMA_WIRE_TAKEN ? 16 :
			      type == XRMA_WIRE_CONNECT ? sizeof(struct xrma_wire_connect) :
			      type == XRMA_WIRE_RAIL ? sizeof(struct xrma_wire_rail) : 32;
		}
		damage(&body, type == XRMA_WIRE_RAIL ? 8 : len);
		next_tag = i;
		say(type, &body, draw(&state, 16) ? len : draw(&state, sizeof(body)));
		__atomic_fetch_add(&board->words[0], 1, __ATOMIC_RELAXED);
	}
	return 0;
}

/* Each rogue is killed, since it may wait for a completion from a link that has gone. */
TEST_F(fuzz, calls_of_a_peer_cost_only_its_own_link)
{
	struct xrma_ep *honest = xrma_connect(ctx, address(), board->port,
					      XRMA_OPTIONS(.flags = RDMA));

	ASSERT_EQ(0, take_peer());
	for (int round = 0; round < ROUNDS / 2; round++) {
		struct actor *actor = BEGIN(actor_start(), damage_calls, draw(&state, 0));

		ASSERT_EQ(0, take_peer());
		actor_busy(actor, 1000);
		actor_kill(actor);
		xrma_recv(ep, board->bytes, 64, 0);
		ASSERT_OK(xrma_disconnect(ep));
	}
	EXPECT_LT(ROUNDS / 2, board->words[0]);
	EXPECT_TRUE(canary_lives());
	ASSERT_OK(xrma_get(honest, board->bytes, PAGE, &board->key, 0, XRMA_F_ZCOPY));
	EXPECT_EQ(0, memcmp(board->bytes, offered, PAGE));
}

struct envelope {
	uint8_t kind, flags, nr_parts, nr_leases;
	__le32 slots;
	__le64 length, tag, data;
	struct xrma_wire_part parts[2];
	struct xrma_wire_lease leases[2];
};

/* Returns the length of a body for @type that is good. Each message has 64 bytes. */
static size_t good_envelope(int type, struct envelope *body, uint64_t id)
{
	*body = (struct envelope) {};
	if (type == XRMA_WIRE_FETCHED)
		return sizeof(struct xrma_wire_fetched) + sizeof(struct xrma_wire_recall);
	if (type == XRMA_WIRE_SLOTS)
		return sizeof(struct xrma_wire_slots);
	body->flags = XRMA_WIRE_ENVELOPE_TAGGED;
	body->length = 64;
	if (draw(&state, 2))
		return sizeof(struct xrma_wire_envelope) + 64;
	body->kind = XRMA_WIRE_OFFER;
	body->nr_parts = 2;
	body->nr_leases = 2;
	for (int i = 0; i < 2; i++) {
		body->parts[i] = (struct xrma_wire_part) { { id + i }, 32 };
		body->leases[i] = (struct xrma_wire_lease) {
			1, rogue->mr->rkey, 1, 0, 32, (uintptr_t)rogue->tx, i, XRMA_WIRE_MAY_READ,
		};
	}
	return sizeof(*body);
}

/* The first message is good, comes in two fragments, and is answered with more slots. */
static long damage_envelopes(uint64_t seed)
{
	static const int types[] = {
		XRMA_WIRE_POST, XRMA_WIRE_POST, XRMA_WIRE_POST, XRMA_WIRE_DELIVER,
		XRMA_WIRE_DELIVER, XRMA_WIRE_FRAGMENT, XRMA_WIRE_FETCHED, XRMA_WIRE_SLOTS,
	};
	struct envelope body = { .flags = XRMA_WIRE_ENVELOPE_TAGGED, .length = 64 };

	state = seed;
	rogue_features = XRMA_WIRE_FEATURE_ENVELOPES;
	rogue_connect();
	must(say(XRMA_WIRE_POST, &body, sizeof(struct xrma_wire_envelope) + 24) &&
	     say(XRMA_WIRE_FRAGMENT, &body, 40) && !hear(XRMA_WIRE_SLOTS));
	for (int i = 0; i < 30 && link_is_up(); i++) {
		int type = types[draw(&state, ARRAY_SIZE(types))];
		size_t len = good_envelope(type, &body, 2 * i + 1);

		if (draw(&state, 2))
			damage(&body, len);
		next_tag = i;
		say(type, &body, draw(&state, 16) ? len : draw(&state, sizeof(body)));
	}
	return 0;
}

TEST_F(fuzz, envelopes_of_a_peer_touch_only_the_buffer)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 32);
	char *buf = offered + PAGE - 64;
	struct xrma_cqe cqes[32];

	for (int round = 0; round < ROUNDS / 2; round++) {
		struct actor *actor = BEGIN(actor_start(), damage_envelopes, draw(&state, 0));
		int nr;

		ASSERT_EQ(0, take_peer());
		ASSERT_EQ(64, xrma_recv_tagged(ctx, ep, buf, 64, 0, 0, -1, NULL));
		actor_busy(actor, 1000);
		/* A fetch that has no lease waits for the rogue, until that is killed. */
		for (int i = 0; i < 32; i++)
			xrma_prep_tag(xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, ep, buf, 64,
						NULL, 0), 0, ~0UL);
		nr = xrma_wait(queue, cqes, 32, 32, 200, 0);
		actor_kill(actor);
		ASSERT_OK(xrma_disconnect(ep));
		nr = nr < 0 ? 0 : nr;
		ASSERT_EQ(32 - nr, xrma_wait(queue, cqes, 32 - nr, 32, -1, 0));
	}
	EXPECT_TRUE(canary_lives());
}

/*
 * As the owner, it answers each of its first @nr_bad resolves with a damaged grant, and each read
 * with any length.
 */
static long damage_replies(uint64_t seed, long nr_bad)
{
	state = seed;
	for (int i = 0; verbs_recv(rogue, &in) >= 0; i++) {
		struct {
			__le16 nr, cause;
			__le32 refused;
			struct xrma_wire_lease lease;
			char more[64];
		} grant = { 1, 0, 64,
			    { 1, rogue->mr->rkey, 1, 0, PAGE, (uintptr_t)rogue->tx, 0, 7 } };
		size_t len = 8 + sizeof(grant.lease);

		if (in.header.type < XRMA_WIRE_PING)
			continue;
		if (i < nr_bad && !draw(&state, 4)) {
			grant.nr = 0;
			grant.cause = 1;
			len = 8;
		}
		if (i < nr_bad)
			damage(&grant, len);
		next_tag = in.header.tag;
		say(XRMA_WIRE_REPLY, &grant, in.header.type == XRMA_WIRE_RESOLVE ? len :
		    draw(&state, 2) * 64);
	}
	return 0;
}

TEST_F(fuzz, replies_of_a_peer_touch_only_the_buffer)
{
	struct xrma_sqe sqe;

	memset(board->key.host, 0, sizeof(board->key.host));
	/* In the first round the grants are good, which shows that the others come near to that. */
	for (int round = 0; round <= ROUNDS / 2; round++) {
		struct actor *actor = actor_start();

		ASSERT_EQ(0, DO(actor, rogue_connect) || take_peer());
		BEGIN(actor, damage_replies, draw(&state, 0), round ? 8 : 0);
		for (int i = 0; i < 4; i++, board->key.id++) {
			xrma_prep(&sqe, XRMA_OP_GET, ep, offered + PAGE - 64, 64, &board->key, 0);
			sqe.timeout_ms = round ? 1000 : 0;
			must(!xrma_run(ctx, &sqe, NULL) || round);
		}
		actor_kill(actor);
		ASSERT_OK(xrma_disconnect(ep));
	}
	EXPECT_TRUE(canary_lives());
}

TEST_HARNESS_MAIN
