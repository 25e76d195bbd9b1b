// SPDX-License-Identifier: GPL-2.0
/*
 * Two hosts whose paths are uneven: different MTUs, link-local addresses alone, and devices
 * that come and go. Each test makes two interfaces with a device each, xt1 and xt2, and the hosts
 * keep in step over xr0. The two are tunnels that name no lower device, whose RDMA device would
 * take their addresses too.
 *
 * Needs: peer
 */
#include "helpers.h"

#define LENGTH MIB

static struct xrma_ep *control;

static bool first(void)
{
	return strcmp(address(), getenv("XRMA_TEST_PEER")) < 0;
}

static void swap(void *data, size_t len)
{
	must(!xrma_send(control, data, len) && xrma_recv(control, data, len, 120000) > 0);
}

static void in_step(void)
{
	swap(&(char) { 0 }, 1);
}

static void add_rdma(int n)
{
	must(!shell("rdma link add xt%d type rxe netdev xv%d", n, n));
}

/* An address ends in the interface and the host. The other host may still be booting. */
static void set_up(const char *port, int mtu, bool link_local)
{
	struct xrma_options *options = XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE);
	int host = 2 - first();

	defer("rdma link delete xt1; rdma link delete xt2; ip link delete xv1; ip link delete xv2; ip link set xr0 mtu 1500");
	must(!shell("ip link set xr0 mtu 4300"));
	for (int n = 1; n <= 2; n++) {
		char ip[64];

		snprintf(ip, sizeof(ip), link_local ? "fe80::%d:%d/64 nodad" : "10.79.%d.%d/24", n,
			 host);
		must(!shell("printf '%%s\\n' 'link add xv%d mtu %d type vxlan id %d dstport 4789 remote %s' 'link set xv%d addrgenmode none' 'address add %s dev xv%d' 'link set xv%d up' | ip -batch -",
			    n, mtu, n, getenv("XRMA_TEST_PEER"), n, ip, n, n));
		add_rdma(n);
	}

	if (first()) {
		listener = xrma_listen(ctx, NULL, port, options);
		must(listener && !take_peer());
	}
	while (!first() && !(ep = xrma_connect(ctx, getenv("XRMA_TEST_PEER"), port, options))) {
		must(errno == ECONNREFUSED || errno == EHOSTUNREACH || errno == ETIMEDOUT);
		usleep(200000);
	}
	control = ep;
}

SUITE(paths, must(getenv("XRMA_TEST_PEER")))

/* Each side gets the other's buffer. Returns whether the right bytes came. */
static bool exchange(void)
{
	char *theirs = map_small(LENGTH);
	static int seed;
	bool right;

	share_new(LENGTH, ++seed, RW);
	swap(&board->key, sizeof(board->key));
	right = !xrma_get(ep, theirs, LENGTH, &board->key, 0, 0) && !differs(theirs, LENGTH, seed);
	in_step();
	return right;
}

/* The first host listens on @bound, and the second connects to @name, or to what is published. */
static bool connects(const char *bound, const char *name, const char *ours, const char *devices)
{
	struct xrma_options options = { .size = sizeof(options), .flags = XRMA_OPT_PRIVATE };
	struct xrma_address address = {};
	int port = 0;
	bool made;

	snprintf(options.device, sizeof(options.device), "%s", first() ? ours : devices);
	if (first()) {
		listener = name ? xrma_listen(ctx, bound, NULL, &options) :
				  xrma_publish(ctx, &options, &address);
		must(listener);
		port = xrma_listener_port(listener);
	}
	swap(&address, sizeof(address));
	swap(&port, sizeof(port));
	snprintf(board->port, sizeof(board->port), "%d", port);
	if (!first())
		ep = name ? xrma_connect(ctx, name, board->port, &options) :
			    xrma_connect_address(ctx, &address, &options);
	made = ep;
	if (!first() && !made)
		printf("# %s\n", xrma_error());
	swap(&made, sizeof(made));
	if (first())
		ep = made ? xrma_accept(listener, -1) : NULL;
	return ep;
}

static bool joins(const char *peer, const char *device)
{
	struct xrma_options options = { .size = sizeof(options) };
	struct xrma_address address = {};

	snprintf(options.device, sizeof(options.device), "%s", device);
	ep = xrma_prepare(ctx, peer, &options, &address);
	swap(&address, sizeof(address));
	return ep && !xrma_join(ep, &address);
}

static long mtu_in_force(void)
{
	must(!describe());
	return board->info.mtu;
}

static bool has_devices(unsigned int nr)
{
	for (long end = now_ms() + 30000; now_ms() < end; usleep(10000))
		if (!describe() && board->info.devices == nr)
			return true;
	return false;
}

static bool both_devices_carry_data(void)
{
	long one = device_counter("xt1", "zcopy_bytes"), two = device_counter("xt2", "zcopy_bytes");

	return has_devices(2) && exchange() &&
	       device_counter("xt1", "zcopy_bytes") - one == LENGTH / 2 &&
	       device_counter("xt2", "zcopy_bytes") - two == LENGTH / 2;
}

static void expect_smaller_mtu(struct __test_metadata *_metadata)
{
	ASSERT_TRUE(connects(NULL, "10.79.1.1", "xt1,xt2", "xt1,xt2"));
	EXPECT_EQ(1024, mtu_in_force());
	EXPECT_TRUE(both_devices_carry_data());
	ASSERT_TRUE(joins(first() ? "10.79.1.2" : "10.79.1.1", "xt1"));
	EXPECT_EQ(1024, mtu_in_force());
	EXPECT_TRUE(exchange());
}

TEST_F(paths, listener_has_the_smaller_mtu)
{
	set_up("7481", first() ? 1500 : 4200, false);
	expect_smaller_mtu(_metadata);
}

TEST_F(paths, connector_has_the_smaller_mtu)
{
	set_up("7482", first() ? 4200 : 1500, false);
	expect_smaller_mtu(_metadata);
}

/* The request itself then has the smaller MTU, so this holds for any listener. */
TEST_F(paths, route_has_the_smaller_mtu)
{
	set_up("7483", 4200, false);
	if (!first())
		ASSERT_EQ(0, shell("ip route add 10.79.1.1 dev xv1 mtu 1500"));
	expect_smaller_mtu(_metadata);
}

TEST_F(paths, link_local_addresses_are_enough)
{
	set_up("7484", 1500, true);
	EXPECT_TRUE(connects(NULL, NULL, "xt2", "xt2") && exchange());
	EXPECT_TRUE(connects(NULL, "fe80::1:1%xv1", "xt1", "xt1") && exchange());
	EXPECT_TRUE(connects("fe80::2:1%xv2", "fe80::2:1%xv2", "xt2", "xt2") && exchange());
	EXPECT_TRUE(connects(NULL, "fe80::2:1", "xt2", "xt2") && exchange());
	EXPECT_TRUE(joins(first() ? "fe80::2:2%xv2" : "fe80::2:1%xv2", "xt2") && exchange());
	EXPECT_TRUE(joins(NULL, "xt1") && exchange());
	EXPECT_TRUE(connects(NULL, NULL, "xt1,xt2", "xt1,xt2") && has_devices(2) && exchange());

	/* The RDMA core sometimes misses the answer of a neighbour that it has to ask for. */
	for (int i = 0; i < scaled(16); i++) {
		ASSERT_EQ(0, shell("ip neighbour flush dev xv1"));
		EXPECT_TRUE(connects(NULL, "fe80::1:1%xv1", "xt1", "xt1"));
	}
}

/* Each device of each host goes in turn. The second host connects, and xt1 has the head's link. */
TEST_F(paths, devices_that_come_back_are_used_again)
{
	set_up("7485", 1500, false);
	ASSERT_TRUE(connects(NULL, "10.79.1.1", "xt1,xt2", "xt1,xt2"));
	ASSERT_TRUE(both_devices_carry_data());
	for (int round = 0; round < 4; round++) {
		bool ours = first() == (round < 2);
		int n = 2 - round % 2;

		in_step();
		if (ours)
			ASSERT_EQ(0, shell("rdma link delete xt%d", n));
		ASSERT_TRUE(has_devices(1));
		ASSERT_TRUE(exchange());
		if (ours)
			add_rdma(n);
		in_step();
		ASSERT_TRUE(both_devices_carry_data());
	}
}

TEST_HARNESS_MAIN
