// SPDX-License-Identifier: GPL-2.0
/* Links that endpoints share, and endpoints by the thousand. */
#include <sys/stat.h>

#include "helpers.h"

#define RDMA XRMA_OPT_RDMA

static void listen_for_rdma(struct actor *actor)
{
	board->options = *XRMA_OPTIONS(.flags = RDMA, .connect_timeout_ms = 120000);
	must(!DO(actor, start_listening));
}

SUITE(sharing, listen_for_rdma(self->peer))

static long link_of(struct actor *actor)
{
	must(!DO(actor, join_port) && !DO(actor, describe));
	return board->info.link;
}

static long get_page(void)
{
	char *ours = map_small(PAGE);

	return xrma_get(ep, ours, PAGE, &board->key, 0, 0) ? -errno : differs(ours, PAGE, 1);
}

TEST_F(sharing, second_process_needs_one_round_trip)
{
	struct actor *first = actor_start(), *second = actor_start();
	long link, handshakes, messages, resolves;

	set("links_per_peer", "1");
	link = link_of(first);
	handshakes = counter("cm_connects");
	messages = counter("control_messages");
	EXPECT_EQ(link, link_of(second));
	EXPECT_EQ(handshakes, counter("cm_connects"));
	EXPECT_EQ(2, counter("control_messages") - messages);

	/* They share leases too, but not each other's fate. */
	DO(self->peer, share_new, PAGE, 1, RW);
	resolves = counter("resolves");
	EXPECT_EQ(0, DO(first, get_page));
	actor_kill(first);
	EXPECT_EQ(0, DO(second, get_page));
	EXPECT_EQ(1, counter("resolves") - resolves);

	board->options.flags |= XRMA_OPT_PRIVATE;
	EXPECT_NE(link, link_of(second));
	board->options.flags = RDMA;
	board->options.traffic_class = 8;
	EXPECT_NE(link, link_of(second));
}

TEST_F(sharing, idle_link_stays_warm_for_a_time)
{
	struct actor *first = actor_start();
	long link;

	set("link_idle_ms", "600000");
	link = link_of(first);
	actor_kill(first);
	usleep(1500000);
	first = actor_start();
	EXPECT_EQ(link, link_of(first));
	set("link_idle_ms", "100");
	actor_kill(first);
	EXPECT_TRUE(objects_reach("links", 0));
}

/* A link that is not up yet is ended when its last endpoint leaves, just as another may join it. */
TEST_F(sharing, connect_gets_its_own_answer_after_one_that_gave_up)
{
	struct xrma_options *hasty = XRMA_OPTIONS(.flags = RDMA | XRMA_OPT_NOWAIT);

	for (int round = 0; round < scaled(1000); round++) {
		ep = xrma_connect(ctx, address(), "7", hasty);
		ASSERT_NE(NULL, ep);
		ASSERT_OK(xrma_disconnect(ep));
		ASSERT_EQ(NULL, xrma_connect(ctx, address(), "7", XRMA_OPTIONS(.flags = RDMA)));
		ASSERT_EQ(ECONNREFUSED, errno) TH_LOG("round %d", round);
	}
}

static void listen_privately(struct actor *actor)
{
	board->options.flags |= XRMA_OPT_PRIVATE;
	must(!DO(actor, start_listening));
	board->options.flags = RDMA;
}

/* Starts connects so close together that several wait for one link. */
static void connect_in_a_burst(struct xrma_ep **eps, int nr)
{
	struct xrma_options options = board->options;

	options.flags |= XRMA_OPT_NOWAIT;
	for (int i = 0; i < nr; i++) {
		eps[i] = xrma_connect(ctx, address(), board->port, &options);
		must(eps[i]);
	}
}

TEST_F(sharing, connects_at_once_each_get_a_link_of_a_private_listener)
{
	struct xrma_ep *eps[32];
	long links[32];

	listen_privately(self->peer);
	DO(self->peer, share_new, PAGE, 1, RW);
	connect_in_a_burst(eps, ARRAY_SIZE(eps));
	for (size_t i = 0; i < ARRAY_SIZE(eps); i++) {
		ep = eps[i];
		ASSERT_EQ(0, get_page());
		ASSERT_EQ(0, describe());
		links[i] = board->info.link;
		for (size_t j = 0; j < i; j++)
			EXPECT_NE(links[j], links[i]);
	}
}

/* Hangs up on each peer, until @nr have come or none has for a minute. Returns how many. */
static long hang_up_on_all(int nr)
{
	int served;

	for (served = 0; served < nr && (ep = xrma_accept(listener, 60000)); served++)
		must(!xrma_disconnect(ep));
	return served;
}

/* The listener ends the link of its first peer while the other connects still wait on it. */
TEST_F(sharing, private_listener_that_hangs_up_on_one_still_hears_the_others)
{
	struct xrma_ep *eps[200];
	int nr = scaled(ARRAY_SIZE(eps));

	/* So many handshakes at once can leave a new link unused for longer than the default. */
	set("link_idle_ms", "600000");
	listen_privately(self->peer);
	BEGIN(self->peer, hang_up_on_all, nr);
	connect_in_a_burst(eps, nr);
	EXPECT_EQ(nr, actor_result(self->peer));
}

TEST_F(sharing, private_listener_leaves_a_spare_link_to_others)
{
	struct actor *client = actor_start(), *server = actor_start();
	char shared_port[sizeof(board->port)];
	long link;

	set("links_per_peer", "2");
	set("link_idle_ms", "600000");
	/* The second connect has a spare link made. Both ends of each link are on this host. */
	EXPECT_EQ(link_of(client), link_of(client));
	ASSERT_TRUE(objects_reach("links", 4));

	strcpy(shared_port, board->port);
	listen_privately(server);
	link = link_of(client);
	strcpy(board->port, shared_port);
	for (int i = 0; i < 4; i++)
		EXPECT_NE(link, link_of(client));
}

/* Each write of the setting has every link checked. */
static long end_idle_links(void)
{
	while (!write_file(SYSFS "settings/link_idle_ms", "0"))
		;
	return -errno;
}

/* Tells each peer how many came before it, and waits for it to go. */
static long count_peers(void)
{
	for (int count = 0; !take_peer(); count++) {
		int unused;

		xrma_send(ep, &count, sizeof(count));
		xrma_recv(ep, &unused, sizeof(unused), -1);
		xrma_disconnect(ep);
	}
	return -errno;
}

TEST_F(sharing, connect_is_accepted_once_while_idle_links_end)
{
	long link = 0, pause_us = 0;
	int count, nr_links = 0;

	set("links_per_peer", "1");
	set("link_idle_ms", "0");
	BEGIN(actor_start(), end_idle_links);
	BEGIN(self->peer, count_peers);
	for (int round = 0; nr_links < scaled(200); round++) {
		ASSERT_EQ(0, join_port()) TH_LOG("round %d", round);
		ASSERT_EQ(sizeof(count), xrma_recv(ep, &count, sizeof(count), -1))
			TH_LOG("round %d: %m", round);
		ASSERT_EQ(round, count);
		ASSERT_EQ(0, describe());
		ASSERT_OK(xrma_disconnect(ep));

		/* The pause settles where the next connect comes just as the link ends. */
		if (board->info.link == link) {
			pause_us += pause_us / 4 + 50;
		} else {
			pause_us -= pause_us / 4;
			link = board->info.link;
			nr_links++;
		}
		ASSERT_GT(10000000, pause_us) TH_LOG("the idle link does not end");
		usleep(pause_us);
	}
}

static void enter_job(struct actor *actor, const char *job)
{
	must(!shell("mkdir -p /sys/fs/cgroup/xrma/%s && echo %d >/sys/fs/cgroup/xrma/%s/cgroup.procs",
		    job, actor->pid, job));
}

TEST_F(sharing, jobs_and_users_share_nothing)
{
	struct actor *a = actor_start(), *b = actor_start(), *c = actor_start(), *d = actor_start();
	struct actor *server = actor_start();
	long link;

	defer("find /sys/fs/cgroup/xrma -depth -type d -delete");
	set("links_per_peer", "1");
	set("job_cgroup_depth", "2");
	enter_job(a, "one/step0");
	enter_job(b, "one/step1");
	enter_job(c, "two");
	enter_job(d, "one/step0");
	DO(d, become, 1001);
	link = link_of(a);
	EXPECT_EQ(link, link_of(b));
	EXPECT_NE(link, link_of(c));
	EXPECT_NE(link, link_of(d));
	set("job_cgroup_depth", "3");
	EXPECT_NE(link_of(a), link_of(b));

	/* Nor on the listening side */
	link = link_of(a);
	enter_job(server, "two");
	listen_for_rdma(server);
	EXPECT_NE(link, link_of(a));
	link = board->info.link;
	EXPECT_EQ(link, link_of(a));
}

static char (*ports)[8];

static long listen_as(int rank)
{
	must(!start_listening());
	snprintf(ports[rank], sizeof(*ports), "%d", xrma_listener_port(listener));
	return 0;
}

/* Starts all its connects at once, and then uses each. */
static long connect_all(int rank, int nr)
{
	struct xrma_options options = board->options;
	struct xrma_ep *eps[16];
	long failed = 0;

	options.flags |= XRMA_OPT_NOWAIT;
	for (int i = 0; i < nr; i++)
		eps[i] = i == rank ? NULL : xrma_connect(ctx, address(), ports[i], &options);
	for (int i = 0; i < nr; i++)
		failed += i != rank && (!eps[i] || xrma_send(eps[i], &rank, sizeof(rank)));
	return failed;
}

static long hear_all(int nr)
{
	long heard = 0;
	int rank;

	for (int i = 1; i < nr; i++)
		if (!take_peer() && xrma_recv(ep, &rank, sizeof(rank), -1) > 0)
			heard |= 1 << rank;
	return heard;
}

TEST_F(sharing, all_to_all_at_once_needs_few_queue_pairs)
{
	struct actor *ranks[16];

	ports = mmap(NULL, PAGE, PROT_RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < 16; i++) {
		ranks[i] = actor_start();
		DO(ranks[i], listen_as, i);
	}
	for (int i = 0; i < 16; i++)
		BEGIN(ranks[i], connect_all, i, 16);
	for (int i = 0; i < 16; i++)
		EXPECT_EQ(0, actor_result(ranks[i]));
	for (int i = 0; i < 16; i++)
		EXPECT_EQ(0xffff & ~(1 << i), DO(ranks[i], hear_all, 16));
	EXPECT_EQ(480, objects("endpoints"));
	/* Both ends of each link are on this host. */
	EXPECT_GE(2 * sysconf(_SC_NPROCESSORS_ONLN), objects("links"));
}

/* There are more than the process may have descriptors. */
static long open_many(int nr)
{
	must(!setrlimit(RLIMIT_NOFILE, &(struct rlimit) { nr / 2, nr / 2 }));
	for (int i = 0; i < nr; i++)
		must(!join_port());
	return get_page();
}

TEST_F(sharing, thousands_of_endpoints_go_with_their_process)
{
	struct actor *client = actor_start();

	DO(self->peer, share_new, PAGE, 1, RW);
	EXPECT_EQ(0, DO(client, open_many, scaled(2000)));
	EXPECT_EQ(scaled(4000), objects("endpoints"));
	actor_kill(client);
	EXPECT_TRUE(objects_reach("endpoints", scaled(2000)));
	actor_kill(self->peer);
	EXPECT_TRUE(objects_reach("endpoints", 0));
}

TEST_F(sharing, batch_is_one_call_and_one_doorbell)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 32);
	long enters, doorbells, requests;
	struct xrma_cqe cqes[32];

	ASSERT_EQ(0, join_port());
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(xrma_put(ep, board->bytes, 8, &board->key, 0, 0));
	enters = counter("enters");
	doorbells = counter("doorbells");
	requests = counter("work_requests");
	for (int i = 0; i < 32; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, board->bytes, 8, &board->key,
			  8 * i);
	ASSERT_EQ(32, xrma_submit(queue));
	for (int done = 0; done < 32; done += xrma_reap(queue, cqes, 32))
		usleep(1000);
	EXPECT_EQ(1, counter("enters") - enters);
	/* On iWARP, round trips follow to show their arrival. */
	if (!iwarp()) {
		EXPECT_EQ(1, counter("doorbells") - doorbells);
		EXPECT_EQ(32, counter("work_requests") - requests);
	}
}

static void move_some(struct xrma_queue *queue, char *buf)
{
	struct xrma_cqe cqes[8];

	for (int i = 0; i < 8; i++)
		xrma_prep(xrma_queue_next(queue), i % 2 ? XRMA_OP_PUT : XRMA_OP_GET, ep, buf,
			  i < 4 ? 8 : PAGE, &board->key, 0);
	must(xrma_wait(queue, cqes, 8, 8, -1, 0) == 8);
	for (int i = 0; i < 8; i++)
		must(!xrma_check(ctx, &cqes[i]));
}

/*
 * A queue keeps as many operations as it has ever had at once, counting those that
 * a worker has completed and not yet handed back. This takes it to its most.
 */
static void fill_the_pool(struct xrma_queue *queue)
{
	struct xrma_cqe cqes[16];

	for (int i = 0; i < 16; i++) {
		xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, ep, NULL, 0, NULL, 0);
		must(xrma_submit(queue) == 1);
	}
	must(!xrma_cancel(queue, 0) && xrma_wait(queue, cqes, 16, 16, -1, 0) == 16);
}

/* The device's own packets are not ours. */
TEST_F(sharing, warm_operation_allocates_nothing)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 8);
	char *buf = map_small(PAGE);

	ASSERT_EQ(0, join_port());
	DO(self->peer, share_new, PAGE, 1, RW);
	fill(buf, PAGE, 1);
	fill_the_pool(queue);
	trace_start("kmem:kmalloc kmem:kmem_cache_alloc");
	for (int i = 0; i < 3; i++)
		move_some(queue, buf);
	ASSERT_EQ(0, write_file(TRACING "trace_marker", "warm"));
	for (int i = 0; i < 5; i++)
		move_some(queue, buf);
	ASSERT_EQ(0, write_file(TRACING "trace_marker", "done"));
	EXPECT_TRUE(traced("call_site=xrma_"));
	EXPECT_TRUE(traced("mark_write: warm"));
	EXPECT_EQ(0, shell("! sed -n '/mark_write: warm/,/mark_write: done/p' " TRACING
			   "trace | grep call_site=xrma_"));
}

TEST_HARNESS_MAIN
