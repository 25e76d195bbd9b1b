// SPDX-License-Identifier: GPL-2.0
/*
 * Run on two hosts at once, with XRMA_TEST_PEER set to the other's address.
 *
 * Needs: peer
 */
#include "mutual.h"

SUITE(pair, must(getenv("XRMA_TEST_PEER")))

static bool first(void)
{
	return strcmp(address(), getenv("XRMA_TEST_PEER")) < 0;
}

/* The other host may still be booting, or ending its last test. */
static void meet(const char *port)
{
	if (first()) {
		listener = xrma_listen(ctx, NULL, port, NULL);
		must(listener && !take_peer());
		return;
	}
	while (!(ep = xrma_connect(ctx, getenv("XRMA_TEST_PEER"), port,
				   XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE)))) {
		must(errno == ECONNREFUSED || errno == EHOSTUNREACH || errno == ETIMEDOUT);
		usleep(200000);
	}
}

static struct xrma_address swap_addresses(struct xrma_address ours)
{
	must(!xrma_send(ep, &ours, sizeof(ours)) && xrma_recv(ep, &ours, sizeof(ours), -1) > 0);
	return ours;
}

static void check(struct __test_metadata *_metadata)
{
	long timeouts = counter("recall_timeouts"), recalls = counter("recalls");

	EXPECT_EQ(0, remap_while_reading(scaled(200)));
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
	EXPECT_LE(MUTUAL_RECALLS(scaled(200)), counter("recalls") - recalls);
}

TEST_F(pair, through_the_cm)
{
	meet("7471");
	check(_metadata);
}

static int rejoin_out_of_band(void)
{
	struct xrma_address address;
	struct xrma_ep *prepared = xrma_prepare(ctx, getenv("XRMA_TEST_PEER"), NULL, &address);

	must(prepared);
	address = swap_addresses(address);
	ep = prepared;
	return xrma_join(ep, &address);
}

TEST_F(pair, out_of_band)
{
	long handshakes;

	meet("7472");
	handshakes = counter("cm_connects");
	ASSERT_OK(rejoin_out_of_band());
	EXPECT_EQ(handshakes, counter("cm_connects"));
	check(_metadata);
}

TEST_F(pair, by_a_published_address)
{
	struct xrma_address address;

	meet("7473");
	listener = xrma_publish(ctx, NULL, &address);
	ASSERT_NE(NULL, listener);
	address = swap_addresses(address);
	ep = first() ? xrma_accept(listener, -1) : xrma_connect_address(ctx, &address, NULL);
	ASSERT_NE(NULL, ep) TH_LOG("%s", xrma_error());
	check(_metadata);
}

/*
 * Neither has anything outstanding but a receive. The link is made out of band,
 * since the CM would tell one host that the other has given up.
 */
TEST_F(pair, silence_is_noticed)
{
	char byte;

	meet("7474");
	ASSERT_OK(rejoin_out_of_band());
	ASSERT_OK(xrma_notify(ep, 0) || xrma_wait_notify(ep, NULL, -1));
	if (first()) {
		/* For the last acknowledgements to arrive, so that it takes a keepalive */
		sleep(2);
		defer("tc qdisc del dev xr0 root");
		ASSERT_EQ(0, shell("tc qdisc add dev xr0 root netem loss 100%%"));
	}
	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, &byte, 1, -1));
}

TEST_HARNESS_MAIN
