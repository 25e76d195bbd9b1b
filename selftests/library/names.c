// SPDX-License-Identifier: GPL-2.0
/* Every address of a host's name counts, for listening, connecting and preparing. */
#include <arpa/inet.h>
#include <sched.h>
#include <sys/mount.h>

#include "helpers.h"

SUITE(names, (void)0)

/* Gives the name "several" the addresses in @list, for this process alone. */
static void define_name(const char *list)
{
	const char *path = "$XRMA_TEST_DISK/hosts";

	must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(!shell("printf '%%s several\\n' %s >%s && mount --bind %s /etc/hosts", list, path, path));
	setenv("RESOLV_MULTI", "on", 1);
}

static void listen_on(const char *host, const struct xrma_options *options)
{
	listener = xrma_listen(ctx, host, NULL, options);
	must(listener);
	snprintf(board->port, sizeof(board->port), "%d", xrma_listener_port(listener));
}

static long greet(const char *host, unsigned int flags)
{
	ep = xrma_connect(ctx, host, board->port, XRMA_OPTIONS(.flags = flags));
	return ep && !xrma_send(ep, host, strlen(host) + 1) ? 0 : -errno;
}

TEST_F(names, listener_takes_peers_at_each_address_and_no_other)
{
	const char * const hosts[] = { "fd77::1", "10.77.0.1" };
	char text[32];

	/* One is there twice, and one is not this host's. */
	define_name("fd77::1 10.77.0.9 10.77.0.1 10.77.0.1");
	listen_on("several", NULL);
	EXPECT_NONE(ETIMEDOUT, xrma_accept(listener, 0));
	EXPECT_NONE(ETIMEDOUT, xrma_accept(listener, 30));
	for (int i = 0; i < 4; i++) {
		BEGIN(self->peer, greet, hosts[i % 2], i < 2 ? 0 : XRMA_OPT_PRIVATE);
		/* Some accepts find their peer there, and some wait for it. */
		if (i < 2)
			ASSERT_EQ(0, actor_result(self->peer));
		ep = xrma_accept(listener, i < 2 ? 0 : 60000);
		ASSERT_NE(NULL, ep);
		ASSERT_LT(0, xrma_recv(ep, text, sizeof(text), -1));
		EXPECT_STREQ(hosts[i % 2], text);
		if (i >= 2)
			ASSERT_EQ(0, actor_result(self->peer));
	}
	EXPECT_EQ(-ECONNREFUSED, DO(self->peer, greet, "127.0.0.1", 0));

	ASSERT_OK(xrma_unlisten(listener));
	EXPECT_EQ(0, objects("listeners"));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(-ECONNREFUSED, DO(self->peer, greet, hosts[i], 0));
}

TEST_F(names, listener_reports_each_address_to_its_queue)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct xrma_cqe cqes[2];

	define_name("fd77::1 10.77.0.1");
	listen_on("several", XRMA_OPTIONS(.queue = xrma_queue_id(queue)));
	ASSERT_EQ(0, DO(self->peer, greet, "fd77::1", 0));
	ASSERT_EQ(0, DO(self->peer, greet, "10.77.0.1", 0));
	ASSERT_EQ(2, xrma_wait(queue, cqes, 2, 2, -1, 0));
	EXPECT_EQ(XRMA_EVENT_INCOMING, cqes[0].type);
	EXPECT_EQ(XRMA_EVENT_INCOMING, cqes[1].type);
}

TEST_F(names, listen_fails_whole_if_one_address_has_the_port_taken)
{
	const char * const hosts[] = { "fd77::1", "10.77.0.1" };

	define_name("fd77::1 10.77.0.1");
	for (int i = 0; i < 2; i++) {
		listen_on(hosts[i], NULL);
		EXPECT_NONE(EADDRINUSE, xrma_listen(ctx, "several", board->port, NULL));
		EXPECT_EQ(1, objects("listeners"));
		ASSERT_OK(xrma_unlisten(listener));
	}
	define_name("fd77::9 10.77.0.9");
	EXPECT_NONE(EADDRNOTAVAIL, xrma_listen(ctx, "several", NULL, NULL));
}

TEST_F(names, connect_finds_the_address_that_listens)
{
	const char * const hosts[] = { "fd77::1", "10.77.0.1" };

	define_name("fd77::1 10.77.0.1");
	for (int i = 0; i < 4; i++) {
		listen_on(hosts[i % 2], NULL);
		EXPECT_EQ(0, greet("several", i < 2 ? 0 : XRMA_OPT_PRIVATE));
		ASSERT_OK(xrma_unlisten(listener));
	}
}

/* The resolver puts first an IPv6 address that has a route, and nothing answers at this one. */
TEST_F(names, connect_goes_on_after_an_address_that_is_silent)
{
	struct xrma_options *options = XRMA_OPTIONS(.connect_timeout_ms = 1000);

	set_file("/proc/sys/net/ipv4/tcp_syn_retries", "1");
	defer("ip address delete 2001:db8::1/64 dev xr0");
	ASSERT_EQ(0, shell("ip address add 2001:db8::1/64 dev xr0 nodad"));
	define_name("2001:db8::2 10.77.0.1");
	listen_on("10.77.0.1", NULL);
	ASSERT_NE(NULL, xrma_connect(ctx, "several", board->port, options))
		TH_LOG("%s", xrma_error());
	ASSERT_OK(xrma_unlisten(listener));
	EXPECT_NONE(ECONNREFUSED, xrma_connect(ctx, "several", board->port, options));
}

/* The first address has a route, but through an interface that has no RDMA device. */
TEST_F(names, prepare_finds_the_address_that_a_device_serves)
{
	struct xrma_qp_address ours;
	struct in6_addr gid;

	defer("ip link delete xn1");
	ASSERT_EQ(0, shell("ip link add xn1 up type dummy"));
	ASSERT_EQ(0, shell("ip address add 2001:db8::1/64 dev xn1 nodad"));
	define_name("2001:db8::1 10.77.0.1");
	ep = xrma_prepare(ctx, "several", NULL, &board->address);
	if (iwarp()) {
		EXPECT_NONE(EOPNOTSUPP, ep);
		return;
	}
	ASSERT_NE(NULL, ep) TH_LOG("%s", xrma_error());
	memcpy(&ours, &board->address, sizeof(ours));
	ASSERT_EQ(1, inet_pton(AF_INET6, "::ffff:10.77.0.1", &gid));
	EXPECT_EQ(0, memcmp(&gid, ours.gid, sizeof(gid)));
}

TEST_HARNESS_MAIN
