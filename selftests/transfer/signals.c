// SPDX-License-Identifier: GPL-2.0
/* Signals interrupt or restart each wait as they would a socket's. Local and over RDMA. */
#include <sys/time.h>

#include "adapter.h"
#include "serving.h"

#define DEPTH 4

FIXTURE_VARIANT(signals) { unsigned int flags; };

SUITE(signals, board->options = *XRMA_OPTIONS(.flags = variant->flags, .recv_depth = DEPTH))

FIXTURE_VARIANT_ADD(signals, local) { 0 };
FIXTURE_VARIANT_ADD(signals, rdma) { XRMA_OPT_RDMA };

static void count_signal(int signal)
{
	board->words[0]++;
}

/* A timer's signal comes all the time from now on, and is handled with @flags. */
static long start_timer(int flags)
{
	struct sigaction action = { .sa_handler = count_signal, .sa_flags = flags };
	struct itimerval every = { { 0, 10000 }, { 0, 10000 } };

	return sigaction(SIGALRM, &action, NULL) || setitimer(ITIMER_REAL, &every, NULL);
}

static long stop_timer(void)
{
	return setitimer(ITIMER_REAL, &(struct itimerval) {}, NULL);
}

static long send_under_signals(size_t len, long seed)
{
	char *buf = map_small(len);
	long err;

	fill(buf, len, seed);
	start_timer(0);
	err = send_with(buf, len, XRMA_F_INTERRUPTIBLE, 0);
	stop_timer();
	return err;
}

TEST_F(signals, interrupted_long_send_arrives_or_never_does)
{
	char *buf = map_small(MIB);

	serve(0);
	ep = admit(self->peer);
	ASSERT_EQ(-EINTR, DO(self->peer, send_under_signals, MIB, 1));
	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, buf, MIB, 50));

	/* The receive comes at about the time when the send gives up. */
	queue = xrma_queue_create(ctx, 4);
	for (int i = 0; i < 20; i++) {
		long err;

		BEGIN(self->peer, send_under_signals, MIB, i);
		usleep(i * 3000);
		post(XRMA_OP_RECV, ep, buf, MIB);
		err = actor_result(self->peer);
		if (err) {
			ASSERT_EQ(-EINTR, err);
			ASSERT_EQ(0, DO(self->peer, send_filled, 10, i));
		}
		ASSERT_EQ(err ? 10 : MIB, next().value);
		EXPECT_EQ(0, differs(buf, err ? 10 : MIB, i));
	}
}

static long receive_under_signals(size_t len)
{
	char *buf = map_small(len);

	must(!sigaction(SIGALRM, &(struct sigaction) { .sa_handler = count_signal }, NULL));
	return xrma_recv(ep, buf, len, -1);
}

/* Returns whether @pid sleeps, and only a fatal signal would wake it. */
static bool sleeps_killably(pid_t pid)
{
	for (long end = now_ms() + HANG_MS; now_ms() < end; usleep(10000))
		if (!shell("grep -q '^State:.D' /proc/%d/status", pid))
			return true;
	return false;
}

TEST_F(signals, signal_does_not_make_a_fetch_spin)
{
	struct actor *sender = actor_start();

	ASSERT_EQ(0, DO(self->peer, start_listening) || DO(sender, join_port) ||
		  DO(self->peer, take_peer));
	DO(sender, offer_absent, 1);
	BEGIN(self->peer, receive_under_signals, 2 * PAGE);
	ASSERT_EQ(1, DO(sender, await_fault));
	ASSERT_EQ(0, kill(self->peer->pid, SIGALRM));
	EXPECT_TRUE(sleeps_killably(self->peer->pid));
	/* An emulated fetch has a request for each 4,000 bytes. */
	EXPECT_GE(bounced() ? 2 * PAGE / 4000 + 1 : 2, objects("requests"));
	DO(sender, unstick);
	EXPECT_EQ(2 * PAGE, actor_result(self->peer));
}

static long reopen_restarting(void)
{
	struct xrma_open_options options = { sizeof(options), XRMA_CONFIG_RESTART };

	xrma_close(ctx);
	ctx = xrma_open(&options);
	return ctx ? 0 : -errno;
}

enum wait { CONNECT, ACCEPT, RECEIVE, NOTIFICATION, QUEUE, LONG_SEND, SHORT_SEND };

/* Makes one call that waits, while signals are handled with @flags. */
static long wait_under_signals(enum wait wait, int flags, int timeout_ms)
{
	size_t len = wait == LONG_SEND ? MIB : 1;
	struct xrma_cqe cqe;
	char byte;
	long err;

	if (wait == QUEUE) {
		queue = xrma_queue_create(ctx, 4);
		add(XRMA_OP_RECV, ep, &byte, 1);
	}
	start_timer(flags);
	if (wait == CONNECT)
		err = join_port();
	else if (wait == ACCEPT)
		err = xrma_accept(listener, timeout_ms) ? 0 : -errno;
	else if (wait == RECEIVE)
		err = xrma_recv(ep, &byte, 1, timeout_ms) < 0 ? -errno : 0;
	else if (wait == NOTIFICATION)
		err = xrma_wait_notify(ep, NULL, timeout_ms) ? -errno : 0;
	else if (wait == QUEUE)
		err = xrma_wait(queue, &cqe, 1, 1, timeout_ms, 0) < 0 ? -errno : cqe.status;
	else
		err = send_with(NULL, len, 0, timeout_ms < 0 ? 0 : timeout_ms);
	stop_timer();
	if (wait == QUEUE)
		xrma_queue_destroy(queue);
	return err;
}

/* Returns whether @actor is still in that wait after it has handled several signals. */
static bool waits_on(struct actor *actor, enum wait wait)
{
	board->words[0] = 0;
	BEGIN(actor, wait_under_signals, wait, SA_RESTART, -1);
	while (actor_busy(actor, 10))
		if (__atomic_load_n(&board->words[0], __ATOMIC_RELAXED) >= 10)
			return true;
	return false;
}

static bool is_interrupted(struct actor *actor, enum wait wait)
{
	return DO(actor, wait_under_signals, wait, 0, -1) == -EINTR &&
	       DO(actor, wait_under_signals, wait, SA_RESTART, HANG_MS) == -EINTR;
}

/* Does what the peer is waiting for. */
static bool end_wait(enum wait wait, char *buf)
{
	if (wait == NOTIFICATION)
		return !xrma_notify(ep, 1);
	if (wait == LONG_SEND)
		return xrma_recv(ep, buf, MIB, HANG_MS) == MIB;
	if (wait != SHORT_SEND)
		return !xrma_send(ep, "", 1);
	for (int i = 0; i <= DEPTH; i++)
		if (xrma_recv(ep, buf, MIB, HANG_MS) != 1)
			return false;
	return true;
}

TEST_F(signals, signals_treat_operations_as_a_sockets)
{
	char *buf = map_small(MIB);

	ASSERT_EQ(0, DO(self->peer, reopen_restarting));
	serve(0);
	for (enum wait wait = RECEIVE; wait <= SHORT_SEND; wait++) {
		ep = admit(self->peer);
		for (int i = 0; wait == SHORT_SEND && i < DEPTH; i++)
			ASSERT_EQ(0, DO(self->peer, send_filled, 1, 0));
		ASSERT_TRUE(is_interrupted(self->peer, wait)) TH_LOG("wait %d", wait);
		ASSERT_TRUE(waits_on(self->peer, wait)) TH_LOG("wait %d", wait);
		ASSERT_TRUE(end_wait(wait, buf));
		EXPECT_EQ(0, actor_result(self->peer));
		/* Nothing has been sent twice. */
		EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, buf, MIB, 20));
	}
}

TEST_F(signals, signals_treat_connecting_as_a_sockets)
{
	ASSERT_EQ(0, DO(self->peer, reopen_restarting));
	board->options.connect_timeout_ms = HANG_MS;
	ASSERT_EQ(0, DO(self->peer, start_listening));
	ASSERT_TRUE(is_interrupted(self->peer, ACCEPT));
	ASSERT_TRUE(waits_on(self->peer, ACCEPT));
	ASSERT_EQ(0, join_port());
	EXPECT_EQ(0, actor_result(self->peer));

	board->options.flags |= XRMA_OPT_ASK;
	serve(0);
	board->options.flags &= ~XRMA_OPT_ASK;
	ASSERT_TRUE(waits_on(self->peer, CONNECT));
	ASSERT_OK(xrma_approve(xrma_accept(listener, HANG_MS)));
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_NONE(ETIMEDOUT, xrma_accept(listener, 0));
	EXPECT_EQ(-EINTR, DO(self->peer, wait_under_signals, CONNECT, 0, -1));
}

TEST_HARNESS_MAIN
