// SPDX-License-Identifier: GPL-2.0
/*
 * Run in two guests at once. The first has the second paused, cut off and reset;
 * the second only serves, and starts doing so again after a reset.
 *
 * Needs: peer
 */
#include <pthread.h>

#include "helpers.h"

#define PORT "7475"
#define LENGTH (64 * KIB)
#define ORDER "/run/job/order"

static char *ours;

/* Takes a lease on the first guest's buffer, and offers its own. */
static void *serve_one(void *peer)
{
	char *buf = map_small(LENGTH);
	struct xrma_key key;

	if (!xrma_recv(peer, &key, sizeof(key), -1))
		exit(0);
	if (!xrma_get(peer, buf, LENGTH, &key, 0, 0) && !xrma_export(ctx, buf, LENGTH, RW, &key))
		xrma_send(peer, &key, sizeof(key));
	return NULL;
}

static void serve(void)
{
	pthread_t thread;

	ctx = xrma_open(NULL);
	listener = xrma_listen(ctx, NULL, PORT, XRMA_OPTIONS(.ack_timeout = 16));
	for (must(listener); !take_peer();)
		must(!pthread_create(&thread, NULL, serve_one, ep));
}

/* The other guest may still be booting. */
static void reach_the_other(void)
{
	struct xrma_options *options = XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE, .ack_timeout = 16);

	while (!(ep = xrma_connect(ctx, getenv("XRMA_TEST_PEER"), PORT, options))) {
		must(errno == ECONNREFUSED || errno == EHOSTUNREACH || errno == ETIMEDOUT);
		usleep(200000);
	}
}

/* Each side then holds a lease from the other. */
static bool meets(void)
{
	char *back = map_small(LENGTH);

	reach_the_other();
	ours = share_new(LENGTH, 1, RW);
	return !xrma_send(ep, &board->key, sizeof(board->key)) &&
	       xrma_recv(ep, &board->key, sizeof(board->key), -1) > 0 &&
	       !xrma_get(ep, back, LENGTH, &board->key, 0, 0) && !differs(back, LENGTH, 1);
}

SUITE(outage, must(meets()))

/* selftests/vm/run removes an order when it has carried it out. */
static void order(const char *what)
{
	must(!shell("echo %s >" ORDER ".new && mv " ORDER ".new " ORDER, what));
	while (!access(ORDER, F_OK))
		usleep(20000);
}

/* One link learns of it by a recall that times out, and another by a get. */
static void expect_clean_failure(struct __test_metadata *_metadata, const char *how)
{
	long timeouts = counter("recall_timeouts"), took;
	struct xrma_ep *first = ep;
	char *leased = ours;

	ASSERT_TRUE(meets());
	set("recall_timeout_ms", "1000");
	if (strcmp(how, "cut"))
		order(how);
	else
		ASSERT_EQ(0, shell("tc qdisc add dev xr0 root netem loss 100%%"));

	took = now_ms();
	ASSERT_EQ(0, munmap(leased, LENGTH));
	/* The bound is the timeout; the rest is for this process to be run again. */
	EXPECT_GT(3000, now_ms() - took);
	EXPECT_EQ(1, counter("recall_timeouts") - timeouts);
	EXPECT_FAILS(ETIMEDOUT, xrma_notify(first, 0));
	EXPECT_EQ(0, shell("dmesg | grep -q 'rxe0: xrma: link [0-9]* to %s is lost: %s .*; %s'",
			   getenv("XRMA_TEST_PEER"), "the peer has not answered a recall",
			   "no failed completion"));
	EXPECT_FAILS(ETIMEDOUT, xrma_get(ep, board->bytes, 8, &board->key, 0, 0));
	set("recall_timeout_ms", "5000");
}

TEST_F(outage, packet_loss_costs_no_byte)
{
	char *back = map_small(LENGTH);

	defer("tc qdisc del dev xr0 root");
	ASSERT_EQ(0, shell("tc qdisc add dev xr0 root netem loss 1%%"));
	for (int round = 0; round < 10; round++) {
		remap(ours, LENGTH, round);
		ASSERT_OK(xrma_put(ep, ours, LENGTH, &board->key, 0, 0));
		ASSERT_OK(xrma_get(ep, back, LENGTH, &board->key, 0, 0));
		EXPECT_EQ(0, differs(back, LENGTH, round));
	}
	EXPECT_EQ(0, shell("tc -s qdisc show dev xr0 | grep -q 'dropped [1-9]'"));
}

TEST_F(outage, peer_is_paused)
{
	expect_clean_failure(_metadata, "pause");
	order("resume");
	EXPECT_TRUE(meets());
}

TEST_F(outage, peer_is_cut_off)
{
	expect_clean_failure(_metadata, "cut");
	ASSERT_EQ(0, shell("tc qdisc del dev xr0 root"));
	EXPECT_TRUE(meets());
}

TEST_F(outage, peer_is_reset)
{
	struct xrma_key old = board->key;

	expect_clean_failure(_metadata, "reset");
	EXPECT_TRUE(meets());
	EXPECT_FAILS(EXDEV, xrma_get(ep, board->bytes, 8, &old, 0, 0));
}

/* Last, since an empty message ends the second guest. */
TEST_F(outage, peer_goes_in_good_order)
{
	struct xrma_ep *first = ep;

	reach_the_other();
	xrma_send(ep, NULL, 0);
	EXPECT_FAILS(ECONNRESET, xrma_recv(first, NULL, 0, -1));
}

int main(int argc, char **argv)
{
	must(getenv("XRMA_TEST_PEER") && getenv("XRMA_GUEST"));
	if (strcmp(address(), getenv("XRMA_TEST_PEER")) > 0)
		serve();
	return test_harness_run(argc, argv);
}
