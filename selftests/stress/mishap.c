// SPDX-License-Identifier: GPL-2.0
/* Processes that are killed, signalled, out of memory, or stuck. */
#include <sys/time.h>

#include "helpers.h"

#define RDMA XRMA_OPT_RDMA
#define LENGTH (64 * KIB)
#define CGROUP "/sys/fs/cgroup/xrma"

SUITE(mishap, (void)0)

static void ignore(int signal)
{
}

/* Owns and uses by turns. An error is for a partner that has been killed. */
static void bustle(int side, uint64_t state)
{
	struct itimerval often = { { 0, 5000 }, { 0, 5000 } };
	char *owned = map_small(LENGTH), *buf = map_small(LENGTH), *window;
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct xrma_key *theirs = &board->keys[!side];
	struct xrma_cqe cqes[4];

	sigaction(SIGALRM, &(struct sigaction) { .sa_handler = ignore }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	must(!xrma_export(ctx, owned, LENGTH, RW | XRMA_EXPORT_LINGER, &board->keys[side]));
	must(xrma_publish(ctx, NULL, (struct xrma_address *)board->bytes + side));
	for (ep = NULL;; __atomic_fetch_add(&board->words[side], 1, __ATOMIC_RELAXED)) {
		int what = draw(&state, 8), flags = draw(&state, 3) ? RDMA : 0;

		if (!ep || !what) {
			must(!ep || !xrma_disconnect(ep));
			ep = xrma_connect_address(ctx, (struct xrma_address *)board->bytes + !side,
						  XRMA_OPTIONS(.flags = flags));
		} else if (what < 3) {
			remap(what == 1 ? owned : buf, LENGTH, 1);
		} else if (what == 3) {
			window = xrma_attach(ctx, theirs, 0, LENGTH, RW | XRMA_ATTACH_UNCACHED);
			if (window)
				must(poke(window, 1) != -SIGSEGV && !xrma_detach(ctx, window));
		} else if (what == 4) {
			must(!xrma_get(ep, buf, LENGTH, theirs, 0, 0) || errno != EINTR);
		} else if (what == 5) {
			xrma_recv_any(ctx, buf, LENGTH, 0, NULL);
		} else if (xrma_reap(queue, cqes, 4) >= 0) {
			struct xrma_sqe *sqe = xrma_queue_next(queue);

			if (sqe)
				xrma_prep(sqe, what == 6 ? XRMA_OP_PUT : XRMA_OP_SEND, ep, buf,
					  LENGTH, what == 6 ? theirs : NULL, 0);
			xrma_submit(queue);
		}
	}
}

static void await_progress(int side, long steps)
{
	long goal = __atomic_load_n(&board->words[side], __ATOMIC_RELAXED) + steps;

	while (__atomic_load_n(&board->words[side], __ATOMIC_RELAXED) < goal)
		usleep(1000);
}

/* The survivor must get on each time, and the fixture finds what is left. */
TEST_F(mishap, killed_at_random_moments)
{
	struct actor *actors[] = { self->peer, actor_start() };
	long timeouts = counter("recall_timeouts");
	uint64_t state = first_seed();

	for (int side = 0; side < 2; side++)
		BEGIN(actors[side], bustle, side, draw(&state, 0));
	for (int round = from_env("XRMA_ROUNDS", 30); round; round--) {
		int side = draw(&state, 2);

		await_progress(side, 1 + draw(&state, 20));
		usleep(draw(&state, 3000));
		ASSERT_EQ(SIGKILL, actor_kill(actors[side]));
		await_progress(!side, 2);
		actors[side] = BEGIN(actor_start(), bustle, side, draw(&state, 0));
	}
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
}

static void hog(void)
{
	must(!shell("echo %d >" CGROUP "/cgroup.procs", getpid()));
	for (;;)
		memset(map_small(MIB), 1, MIB);
}

static bool dies_for_memory(struct actor *actor)
{
	int status;

	defer("rmdir " CGROUP);
	must(!shell("echo +memory >/sys/fs/cgroup/cgroup.subtree_control && mkdir " CGROUP
		    " && cd " CGROUP " && echo 8M >memory.max && echo 0 >memory.swap.max"));
	BEGIN(actor, hog);
	must(waitpid(actor->pid, &status, 0) == actor->pid);
	actor->pid = 0;
	return status == SIGKILL && excuse_traces("invoked oom-killer");
}

static char *window;

static long use_all_ways(void)
{
	window = xrma_attach(ctx, &board->key, 0, LENGTH, RW);
	return !window || differs(window, LENGTH, 1) ||
	       xrma_get(ep, map_small(LENGTH), LENGTH, &board->key, 0, XRMA_F_ZCOPY);
}

TEST_F(mishap, owner_runs_out_of_memory)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA));
	DO(self->peer, share_new, LENGTH, 1, RW);
	ASSERT_EQ(0, use_all_ways());
	ASSERT_TRUE(dies_for_memory(self->peer));
	EXPECT_EQ(-SIGBUS, peek(window));
	EXPECT_EQ(-1, xrma_get(ep, board->bytes, 8, &board->key, 0, 0));
	EXPECT_TRUE(objects_reach("mrs", 0));
}

TEST_F(mishap, attacher_runs_out_of_memory)
{
	char *buf = share_new(LENGTH, 1, RW);

	board->options = *XRMA_OPTIONS(.flags = RDMA);
	ASSERT_EQ(0, start_listening() || DO(self->peer, join_port));
	ASSERT_EQ(0, DO(self->peer, use_all_ways));
	ASSERT_TRUE(dies_for_memory(self->peer));
	EXPECT_TRUE(objects_reach("windows", 0));
	EXPECT_EQ(0, differs(buf, LENGTH, 1));
	EXPECT_EQ(0, munmap(buf, LENGTH));
}

static long touch_through_a_window(int flags)
{
	return peek(xrma_attach(ctx, &board->key, 0, PAGE, RW | flags));
}

static long get_over(int flags)
{
	ep = xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = flags));
	return !ep || xrma_get(ep, map_small(PAGE), PAGE, &board->key, 0, 0);
}

static long flood(void)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);

	/* Each for the owner's CPU, so that each takes a worker */
	for (int i = 0; i < 64; i++) {
		if (i % 8 == 0)
			must(!join_port());
		xrma_prep(xrma_queue_next(queue), XRMA_OP_SWAP, ep, NULL, 8, &board->key, 0);
	}
	return xrma_submit(queue);
}

TEST_F(mishap, stuck_owner_leaves_its_peers_killable_and_other_users_alone)
{
	struct actor *server = actor_start(), *client = actor_start(), *victim;
	char *stuck = (char *)DO(self->peer, share_stuck);

	ASSERT_EQ(0, DO(self->peer, start_listening));
	for (int way = 0; way < 4; way++) {
		victim = actor_start();
		if (way < 2)
			BEGIN(victim, touch_through_a_window, way ? XRMA_ATTACH_POPULATE : 0);
		else
			BEGIN(victim, get_over, way == 2 ? 0 : RDMA);
		ASSERT_EQ(1, DO(self->peer, await_fault));
		EXPECT_EQ(SIGKILL, actor_kill(victim));
	}

	/* All of the user's workers are taken. */
	ASSERT_EQ(0, DO(self->peer, share, stuck, PAGE, RW | XRMA_EXPORT_CPU_ATOMICS));
	board->options = *XRMA_OPTIONS(.flags = RDMA);
	ASSERT_EQ(64, DO(actor_start(), flood));
	for (int i = 1; i < 16; i++)
		ASSERT_EQ(1, DO(self->peer, await_fault));
	ASSERT_EQ(0, DO(server, become, 1001) || DO(client, become, 1002));
	DO(server, share_new, PAGE, 1, RW);
	ASSERT_EQ(0, DO(server, start_listening));
	EXPECT_EQ(0, DO(client, get_over, RDMA));
	EXPECT_EQ(SIGKILL, actor_kill(self->peer));
}

/* The close comes while the faults that it has woken are on their way back. */
static long close_amid_faults(char *stuck, int wakes)
{
	must(await_fault());
	while (wakes--)
		must(!wake_faults(stuck, PAGE));
	return unstick();
}

TEST_F(mishap, closing_a_userfaultfd_frees_the_workers_that_fault)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 8);
	struct xrma_cqe cqes[8];

	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA));
	for (int round = 0; round < scaled(200); round++) {
		char *stuck = (char *)DO(self->peer, share_stuck);

		for (int i = 0; i < 8; i++)
			xrma_prep(xrma_queue_next(queue), XRMA_OP_FETCH_ADD, ep, NULL, 8,
				  &board->key, 0)->value = 1;
		ASSERT_EQ(8, xrma_submit(queue));
		ASSERT_EQ(0, DO(self->peer, close_amid_faults, stuck, round % 8 + 1));
		ASSERT_EQ(8, xrma_wait(queue, cqes, 8, 8, 60000, 0));
		ASSERT_EQ(8, DO(self->peer, peek, stuck));
		ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	}
}

static long send_stuck(int nr)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, nr);
	char *buf = map_small(LENGTH);

	stick(buf, LENGTH);
	must(!join_port());
	for (int i = 0; i < nr; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_SEND, ep, buf, LENGTH, NULL, 0);
	return xrma_submit(queue);
}

/* Queued receives that wait are carried on by workers, which nothing can kill. */
TEST_F(mishap, stuck_sender_takes_none_of_its_receiver_s_workers)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 32);
	char *buf = map_small(LENGTH);
	struct actor *client = actor_start();
	struct xrma_cqe cqes[20];

	board->options = *XRMA_OPTIONS(.queue = xrma_queue_id(queue));
	ASSERT_EQ(0, start_listening());
	board->options.queue = 0;
	for (int i = 0; i < 20; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, NULL, buf, LENGTH, NULL, 0);
	ASSERT_EQ(20, xrma_submit(queue));
	set_file("/proc/sys/vm/unprivileged_userfaultfd", "1");
	DO(self->peer, become, 1001);
	ASSERT_EQ(20, DO(self->peer, send_stuck, 20));
	for (int i = 0; i < 16; i++)
		ASSERT_EQ(1, DO(self->peer, await_fault));

	share_new(PAGE, 1, RW);
	ASSERT_EQ(0, start_listening());
	EXPECT_EQ(0, DO(client, get_over, RDMA));
	ASSERT_EQ(1, xrma_wait(queue, cqes, 1, 20, -1, 0));
	ASSERT_OK(xrma_cancel(queue, 0));
	EXPECT_EQ(20, xrma_wait(queue, cqes, 20, 20, -1, 0));
}

/* The message is there first, so the receiver's own thread takes it. */
TEST_F(mishap, receive_from_a_stuck_sender_can_be_cancelled)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 1);
	struct xrma_cqe cqe;

	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(1, DO(self->peer, send_stuck, 1));
	ASSERT_EQ(0, take_peer());
	xrma_prep(xrma_queue_next(queue), XRMA_OP_RECV, ep, map_small(LENGTH), LENGTH, NULL, 0);
	ASSERT_EQ(1, xrma_submit(queue));
	ASSERT_EQ(1, DO(self->peer, await_fault));
	ASSERT_OK(xrma_cancel(queue, 0));
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	EXPECT_EQ(-ECANCELED, cqe.status);
}

static long leave_a_child(void)
{
	pid_t pid = fork();

	while (!pid)
		pause();
	return pid;
}

TEST_F(mishap, death_is_noticed_though_a_child_keeps_the_descriptor)
{
	pid_t child;

	pair_with(self->peer, NULL);
	child = DO(self->peer, leave_a_child);
	ASSERT_LT(0, child);
	actor_kill(self->peer);
	EXPECT_FAILS(ECONNRESET, xrma_recv(ep, NULL, 0, -1));
	EXPECT_EQ(-ECONNREFUSED, join_port());
	kill(child, SIGKILL);
}

TEST_HARNESS_MAIN
