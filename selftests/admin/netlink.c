// SPDX-License-Identifier: GPL-2.0
/* The netlink family: long dumps, events, and who sees them. */
#include <sched.h>
#include <sys/prctl.h>

#include "genl.h"
#include "rogue.h"

#define MOST 10000
#define MANY scaled(MOST)

SUITE(netlink, (void)0)

static int compare_longs(const void *left, const void *right)
{
	return *(long *)left < *(long *)right ? -1 : *(long *)left > *(long *)right;
}

static struct genl *dump(int command)
{
	struct genl *g = genl_open();

	genl_send(g, command, NLM_F_DUMP, "", 0);
	return g;
}

/* How many objects there are with @attr at @value, if no two have the same @key; else -1 */
static long count_distinct(int command, int key, int attr, long value)
{
	static long keys[2 * MOST];
	struct genl *g = dump(command);
	long nr = 0;
	int got;

	while ((got = genl_next(g)) == command && nr < 2 * MANY)
		if (!attr || genl_number(g, attr) == value)
			keys[nr++] = genl_number(g, key);
	board->words[0] = g->pages;
	close(g->fd);
	qsort(keys, nr, sizeof(*keys), compare_longs);
	for (long i = 1; i < nr; i++)
		if (keys[i] == keys[i - 1])
			return -1;
	return got ? got : nr;
}

static long open_many(void)
{
	must(!setrlimit(RLIMIT_NOFILE, &(struct rlimit) { 2 * MANY, 2 * MANY }));
	for (int i = 1; i < MANY; i++)
		must(open("/dev/xrma", O_RDWR) >= 0);
	return 0;
}

TEST_F(netlink, dumps_contexts)
{
	set("user_max_contexts", "20000");
	DO(self->peer, open_many);
	EXPECT_EQ(MANY, count_distinct(XRMA_CMD_CONTEXT_GET, XRMA_A_CONTEXT, XRMA_A_PID,
				       self->peer->pid));
}

TEST_F(netlink, dumps_regions_and_registrations)
{
	char *buf = map_small(2 * MANY * PAGE);

	for (int i = 0; i < MANY; i++)
		ASSERT_EQ(0, share(buf + 2 * i * PAGE, PAGE, XRMA_READ | XRMA_EXPORT_PIN));
	EXPECT_EQ(MANY, count_distinct(XRMA_CMD_REGION_GET, XRMA_A_ADDR, XRMA_A_FLAGS,
				       XRMA_READ | XRMA_EXPORT_PIN));
	EXPECT_EQ(MANY,
		  count_distinct(XRMA_CMD_REGISTRATION_GET, XRMA_A_ADDR, XRMA_A_LENGTH, PAGE));
}

static void *attach_page(void)
{
	return xrma_attach(ctx, &board->key, 0, PAGE, XRMA_READ | XRMA_ATTACH_UNCACHED);
}

static long attach_many(void)
{
	for (int i = 0; i < MANY; i++)
		must(attach_page());
	return 0;
}

TEST_F(netlink, dumps_windows)
{
	share_new(PAGE, 1, RW);
	DO(self->peer, attach_many);
	EXPECT_EQ(MANY,
		  count_distinct(XRMA_CMD_WINDOW_GET, XRMA_A_ADDR, XRMA_A_OWNER_PID, getpid()));
}

TEST_F(netlink, dumps_endpoints)
{
	struct xrma_address address;

	ASSERT_NE(NULL, xrma_publish(ctx, NULL, &address));
	for (int i = 0; i < MANY / 2; i++)
		ASSERT_NE(NULL, xrma_connect_address(ctx, &address, NULL));
	EXPECT_EQ(MANY,
		  count_distinct(XRMA_CMD_ENDPOINT_GET, XRMA_A_ID, XRMA_A_KIND, XRMA_EP_LOCAL));
}

static long count_ours(int command)
{
	return count_distinct(command, XRMA_A_ID, 0, 0);
}

TEST_F(netlink, dumps_operations_and_listeners_to_their_user_alone)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 1024);

	for (int i = 0; i < 1000; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, NULL, board->bytes, 8, NULL, 0);
	ASSERT_EQ(1000, xrma_submit(queue));
	ASSERT_EQ(0, start_listening());
	EXPECT_EQ(1000, count_distinct(XRMA_CMD_OPERATION_GET, XRMA_A_ID, XRMA_A_WAITS_FOR,
				       XRMA_WAITS_MESSAGE));
	EXPECT_LT(2, board->words[0]);
	EXPECT_EQ(1, count_ours(XRMA_CMD_LISTENER_GET));
	DO(self->peer, become, 1001);
	EXPECT_EQ(0, DO(self->peer, count_ours, XRMA_CMD_OPERATION_GET));
	EXPECT_EQ(0, DO(self->peer, count_ours, XRMA_CMD_LISTENER_GET));
}

/* Queue pairs are dear, so these are the smallest, and just enough for several pages. */
TEST_F(netlink, dumps_links)
{
	struct xrma_address address;
	struct genl *g;

	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE));
	ASSERT_EQ(0, describe());
	g = dump(XRMA_CMD_LINK_GET);
	ASSERT_EQ(XRMA_CMD_LINK_GET, genl_next(g));
	EXPECT_EQ(board->info.link, genl_number(g, XRMA_A_LINK));
	EXPECT_EQ(board->info.qpn, genl_number(g, XRMA_A_QPN));
	EXPECT_EQ(1, genl_number(g, XRMA_A_ENDPOINTS));
	EXPECT_STREQ(board->info.device, genl_text(g, XRMA_A_DEVICE));
	EXPECT_EQ(1,
		  count_distinct(XRMA_CMD_ENDPOINT_GET, XRMA_A_ID, XRMA_A_LINK, board->info.link));

	for (int i = 2; i < MANY / 30; i++)
		ASSERT_NE(NULL, xrma_prepare(ctx, NULL,
					     XRMA_OPTIONS(.flags = XRMA_OPT_PLAIN, .send_depth = 2,
							  .recv_depth = 1, .plain_size = 8),
					     &address));
	EXPECT_EQ(MANY / 30, count_distinct(XRMA_CMD_LINK_GET, XRMA_A_LINK, 0, 0));
	EXPECT_LE(MANY / 2500, board->words[0]);
}

TEST_F(netlink, lasting_objects_appear_once_while_others_go)
{
	static struct xrma_key keys[1000];
	struct genl *g;
	long seen = 0;

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		ASSERT_OK(xrma_export(ctx, board, 1 + i % 2, RW, &keys[i]));
	g = dump(XRMA_CMD_REGION_GET);
	for (size_t i = 0; genl_next(g) > 0; i += 2) {
		seen += genl_number(g, XRMA_A_LENGTH) == 2;
		if (i < ARRAY_SIZE(keys))
			ASSERT_OK(xrma_revoke(ctx, &keys[i]));
	}
	EXPECT_EQ(ARRAY_SIZE(keys) / 2, seen);
}

static long make_one_of_each(void)
{
	share_new(PAGE, 1, RW | XRMA_EXPORT_PIN);
	board->options = *XRMA_OPTIONS(.flags = XRMA_OPT_RDMA, .secret = "the listener's secret");
	return !attach_page() || start_listening() || join_port();
}

/* A bit for each kind of which it sees any, or -1 if it sees a secret */
static long kinds_seen(void)
{
	long kinds = 0;

	for (int command = XRMA_CMD_CONTEXT_GET; command <= XRMA_CMD_ENDPOINT_GET; command++) {
		struct genl *g = dump(command);
		int got;

		while ((got = genl_next(g)) > 0) {
			kinds |= 1 << command;
			if (memmem(g->buf, g->len, board->key.secret, 8) ||
			    memmem(g->buf, g->len, &board->key.id, 8) ||
			    memmem(g->buf, g->len, "listener's", 10))
				return -1;
		}
		must(!got);
		close(g->fd);
	}
	return kinds;
}

static long kinds_seen_from(long uid, int namespaces)
{
	int status;

	if (!fork()) {
		must(!unshare(namespaces) && !setresuid(uid, uid, uid));
		if (!fork())
			_exit(kinds_seen());
		wait(&status);
		must(WIFEXITED(status));
		_exit(WEXITSTATUS(status));
	}
	wait(&status);
	must(WIFEXITED(status));
	return WEXITSTATUS(status);
}

TEST_F(netlink, users_see_their_own_within_their_namespaces)
{
	const long all = (2 << XRMA_CMD_ENDPOINT_GET) - 2;

	DO(self->peer, become, 1001);
	ASSERT_EQ(0, DO(self->peer, make_one_of_each));
	EXPECT_EQ(all, kinds_seen());
	EXPECT_EQ(all, DO(self->peer, kinds_seen));
	EXPECT_EQ(0, DO(actor_start(), kinds_seen_from, 1002, 0));
	EXPECT_EQ(0, DO(actor_start(), kinds_seen_from, 1001, CLONE_NEWNET));
	/* A link is no one process's. */
	EXPECT_EQ(1 << XRMA_CMD_LINK_GET, DO(actor_start(), kinds_seen_from, 1001, CLONE_NEWPID));

	/* A process that has changed its user cannot be dumped, and keeps its layout to itself. */
	EXPECT_EQ(1,
		  DO(self->peer, count_distinct, XRMA_CMD_REGION_GET, XRMA_A_ID, XRMA_A_ADDR, -1));
	DO(self->peer, sys, SYS_prctl, PR_SET_DUMPABLE, 1);
	EXPECT_EQ(0,
		  DO(self->peer, count_distinct, XRMA_CMD_REGION_GET, XRMA_A_ID, XRMA_A_ADDR, -1));
}

static struct genl *events;

static long subscribe(void)
{
	events = genl_open();
	genl_send(events, XRMA_CMD_SUBSCRIBE, NLM_F_ACK, "", 0);
	return genl_next(events);
}

static long next_event(void)
{
	return genl_next(events);
}

TEST_F(netlink, reports_fallbacks_and_losses_to_those_concerned)
{
	char *file = map_file(PAGE, MAP_SHARED);
	struct actor *stranger = actor_start();

	add_device(1);
	DO(stranger, become, 1001);
	ASSERT_EQ(0, DO(stranger, subscribe));
	ASSERT_EQ(0, subscribe());
	ASSERT_EQ(0, DO(self->peer, start_listening));
	ep = xrma_connect(ctx, "10.78.1.1", board->port, XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE));
	DO(self->peer, share_new, PAGE, 1, RW);
	for (int strict = 0; strict < 2; strict++) {
		EXPECT_EQ(-strict, xrma_get(ep, file, 99, &board->key, 0, strict * XRMA_F_ZCOPY));
		ASSERT_EQ(XRMA_CMD_FALLBACK, next_event());
		EXPECT_EQ(getpid(), genl_number(events, XRMA_A_PID));
		EXPECT_EQ(XRMA_OP_GET, genl_number(events, XRMA_A_OPCODE));
		EXPECT_EQ(99, genl_number(events, XRMA_A_LENGTH));
		EXPECT_EQ(XRMA_CAUSE_UNPINNABLE, genl_number(events, XRMA_A_CAUSE));
		EXPECT_EQ(strict * EMEDIUMTYPE, genl_number(events, XRMA_A_ERROR));
	}

	ASSERT_EQ(0, shell("rdma link delete xt1"));
	EXPECT_EQ(1 << XRMA_CMD_DEVICE_LOST | 1 << XRMA_CMD_LINK_LOST,
		  1 << next_event() | 1 << next_event() | 1 << next_event());
	EXPECT_STREQ("xt1", genl_text(events, XRMA_A_DEVICE));
	EXPECT_EQ(XRMA_CMD_DEVICE_LOST, DO(stranger, next_event));
}

TEST_F(netlink, reports_a_recall_that_times_out)
{
	char *buf = share_new(PAGE, 1, RW);

	set("recall_timeout_ms", "200");
	ASSERT_EQ(0, subscribe() || start_listening() || DO(self->peer, rogue_connect));
	ASSERT_EQ(0, DO(self->peer, rogue_resolve, 0, PAGE, XRMA_WIRE_MAY_READ));
	ASSERT_EQ(0, munmap(buf, PAGE));
	EXPECT_EQ(XRMA_CMD_RECALL_TIMEOUT, next_event());
	EXPECT_EQ(ETIMEDOUT, genl_number(events, XRMA_A_ERROR));
	EXPECT_EQ(XRMA_CMD_LINK_LOST, next_event());
}

TEST_F(netlink, subscribers_are_limited_and_told_of_overflow)
{
	char *file = map_file(PAGE, MAP_SHARED);

	for (int i = 0; i < 64; i++)
		ASSERT_EQ(0, subscribe());
	genl_send(events, XRMA_CMD_SUBSCRIBE, NLM_F_ACK, "", 0);
	EXPECT_EQ(-EALREADY, next_event());
	EXPECT_EQ(-EDQUOT, DO(self->peer, subscribe));
	close(events->fd);
	ASSERT_EQ(0, subscribe());

	setsockopt(events->fd, SOL_SOCKET, SO_RCVBUF, &(int) { 0 }, sizeof(int));
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	DO(self->peer, share_new, PAGE, 1, RW);
	for (int i = 0; i < 20; i++)
		ASSERT_OK(xrma_get(ep, file, 8, &board->key, 0, 0));
	EXPECT_EQ(-ENOBUFS, next_event());
	EXPECT_EQ(XRMA_CMD_FALLBACK, next_event());
}

TEST_HARNESS_MAIN
