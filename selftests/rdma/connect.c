// SPDX-License-Identifier: GPL-2.0
/* The ways to connect, their options, and devices that come and go. */
#include <sys/param.h>

#include "adapter.h"
#include "verbs.h"

#define RDMA XRMA_OPT_RDMA
#define INLINE_LIMIT "/sys/kernel/debug/xrma/inline_limit"

SUITE(connect, (void)0)

static const char *host;

static long prepare(const char *towards)
{
	ep = xrma_prepare(ctx, towards, &board->options, &board->address);
	return ep ? 0 : -errno;
}

static long join(void)
{
	return xrma_join(ep, &board->address) ? -errno : 0;
}

/* Both sides get the same options. Returns -errno. */
static long pair(struct actor *peer, bool out_of_band, const struct xrma_options *options)
{
	struct xrma_address theirs;
	long err;

	board->options = *options;
	board->options.flags |= RDMA;
	if (!out_of_band) {
		must(!DO(peer, start_listening));
		ep = xrma_connect(ctx, host ? host : address(), board->port, &board->options);
		return ep ? DO(peer, take_peer) : -errno;
	}
	err = DO(peer, prepare, host);
	theirs = board->address;
	err = err ? err : prepare(host);
	if (err)
		return err;
	BEGIN(peer, join);
	err = xrma_join(ep, &theirs) ? -errno : 0;
	actor_result(peer);
	return err;
}

static bool works(struct actor *peer)
{
	char *ours = map_small(64 * KIB);

	DO(peer, share_new, 64 * KIB, 1, RW);
	return !xrma_get(ep, ours, 64 * KIB, &board->key, 0, XRMA_F_ZCOPY) &&
	       !differs(ours, 64 * KIB, 1);
}

static struct xrma_ep_info info(void)
{
	must(!describe());
	return board->info;
}

static int put_paths(size_t len)
{
	struct xrma_cqe cqe;

	must(!run(&cqe, XRMA_OP_PUT, board->bytes, len, 0, 0));
	return cqe.paths;
}

static bool is_huge(const char *addr)
{
	return !shell("grep -A 25 '^%lx-' /proc/%d/smaps | grep -Eq -m1 '^(AnonHugePages|KernelPageSize): +2048'",
		      (long)addr, getpid());
}

static int sends_accepted(void)
{
	struct xrma_sqe sqe;
	int nr = 0;

	/* This one has no deadline of its own. */
	while (!xrma_run(ctx, xrma_prep(&sqe, XRMA_OP_SEND, ep, "", 1, NULL, 0), NULL))
		nr++;
	return errno == ETIMEDOUT ? nr : -1;
}

TEST_F(connect, every_option_works_both_ways)
{
	struct xrma_options options = {
		.size = sizeof(options), .flags = XRMA_OPT_ZCOPY | XRMA_OPT_HUGE_PAGES,
			.device = "xt1",
		.port = 1, .traffic_class = 0x68, .service_level = 3, .send_depth = 8,
		.recv_depth = 3,
		.inline_size = 64, .ack_timeout = 19, .connect_timeout_ms = 77000,
		.op_timeout_ms = 4000,
		.pkey = iwarp() ? 0 : 0xffff, .secret = "open sesame",
	};
	unsigned int inline_size = granted_inline(options.inline_size);

	add_device(1);
	host = "10.78.1.1";
	if (iwarp())
		EXPECT_EQ(-EOPNOTSUPP, pair(self->peer, true, &options));
	for (int oob = 0; oob < 2 - iwarp(); oob++) {
		long handshakes = counter("cm_connects");
		struct xrma_options wrong;
		char *buf;

		ASSERT_EQ(0, pair(self->peer, oob, &options));
		EXPECT_EQ(!oob, counter("cm_connects") - handshakes);
		for (int side = 0; side < 2; side++) {
			ASSERT_EQ(0, side ? DO(self->peer, describe) : describe());
			EXPECT_STREQ("xt1", board->info.device);
			EXPECT_EQ(1, board->info.port);
			EXPECT_EQ(0x68, board->info.traffic_class);
			EXPECT_EQ(3, board->info.service_level);
			EXPECT_EQ(8, board->info.send_depth);
			EXPECT_EQ(77000, board->info.connect_timeout_ms);
			EXPECT_EQ(options.pkey, board->info.pkey);
			if (!iwarp()) {
				EXPECT_EQ(19, board->info.ack_timeout);
				EXPECT_EQ(1024, board->info.mtu);
			}
		}
		EXPECT_TRUE(works(self->peer));
		EXPECT_EQ(inline_size ? XRMA_PATH_INLINE : 0, put_paths(inline_size));
		EXPECT_EQ(XRMA_PATH_ZCOPY, put_paths(inline_size + 1));
		EXPECT_EQ(3, sends_accepted());
		buf = xrma_ep_alloc(ep, MIB);
		EXPECT_TRUE(is_huge(buf));
		ASSERT_OK(xrma_free(buf, MIB));
		EXPECT_FAILS(EMEDIUMTYPE,
			     xrma_get(ep, map_file(PAGE, MAP_SHARED), PAGE, &board->key, 0, 0));

		wrong = options;
		strcpy(wrong.device, "nothing0");
		EXPECT_EQ(-ENODEV, pair(self->peer, oob, &wrong));
		wrong = options;
		wrong.port = 2;
		EXPECT_EQ(-ENODEV, pair(self->peer, oob, &wrong));
		wrong = options;
		wrong.pkey = 0x8001;
		EXPECT_EQ(-ENOKEY, pair(self->peer, oob, &wrong));

		ASSERT_EQ(0, pair(self->peer, oob, XRMA_OPTIONS()));
		EXPECT_EQ(0, info().traffic_class);
		buf = xrma_ep_alloc(ep, MIB);
		ASSERT_NE(NULL, buf);
		EXPECT_FALSE(is_huge(buf));
	}
}

TEST_F(connect, huge_buffers_say_how_to_get_them)
{
	char *buf;

	set_file("/proc/sys/vm/nr_hugepages", "1");
	buf = xrma_alloc(1, XRMA_ALLOC_HUGE);
	EXPECT_TRUE(is_huge(buf));
	ASSERT_EQ(0, syscall(SYS_prctl, 41 /* PR_SET_THP_DISABLE */, 1, 0, 0, 0));
	EXPECT_NONE(ENOMEM, xrma_alloc(1, XRMA_ALLOC_HUGE));
	EXPECT_NE(NULL, strstr(xrma_error(), "vm.nr_hugepages"));
	ASSERT_OK(xrma_free(buf, 1));
}

TEST_F(connect, inline_is_what_the_device_grants)
{
	const unsigned int asked[] = { 0, 220, 4096 };
	const unsigned int granted[] = { 0, granted_inline(220), granted_inline(4096) };

	DO(self->peer, share_new, PAGE, 0, RW);
	for (int i = 0; i < 3; i++) {
		ASSERT_EQ(0, pair(self->peer, false,
				  XRMA_OPTIONS(.flags = XRMA_OPT_INLINE, .inline_size = asked[i])));
		EXPECT_EQ(granted[i], info().inline_size);
		EXPECT_EQ(granted[i] ? XRMA_PATH_INLINE : 0, put_paths(granted[i]));
		EXPECT_EQ(XRMA_PATH_ZCOPY, put_paths(granted[i] + 1));
	}

	set_file(INLINE_LIMIT, "0");
	ASSERT_EQ(0, pair(self->peer, false, XRMA_OPTIONS(.inline_size = 100)));
	EXPECT_EQ(0, info().inline_size);
	EXPECT_EQ(XRMA_PATH_ZCOPY, put_paths(1));
}

TEST_F(connect, by_ipv6_and_by_name)
{
	struct xrma_address unused;

	for (int oob = 0; oob < 2 - iwarp(); oob++) {
		host = "fd77::1";
		ASSERT_EQ(0, pair(self->peer, oob, XRMA_OPTIONS()));
		EXPECT_EQ(10 /* AF_INET6 */, info().peer.family);
		EXPECT_TRUE(works(self->peer));
	}
	board->options.flags = 0;
	ASSERT_EQ(0, DO(self->peer, start_listening));
	ep = xrma_connect(ctx, "localhost", board->port, NULL);
	ASSERT_NE(NULL, ep);
	EXPECT_EQ(XRMA_EP_LOCAL, info().kind);
	EXPECT_NONE(EINVAL, xrma_connect(ctx, "localhost", "70000", NULL));
	EXPECT_NONE(EADDRNOTAVAIL, xrma_prepare(ctx, "no\033such..host", NULL, &unused));
	EXPECT_EQ(NULL, strchr(xrma_error(), '\033'));
}

TEST_F(connect, nobody_listens)
{
	for (int flags = 0; flags <= (int)RDMA; flags += RDMA)
		EXPECT_NONE(ECONNREFUSED,
			    xrma_connect(ctx, address(), "7", XRMA_OPTIONS(.flags = flags)));
	EXPECT_NE(NULL, strstr(xrma_error(), "nobody is listening"));

	/* Over a link that exists, which stays usable */
	ASSERT_EQ(0, pair(self->peer, false, XRMA_OPTIONS()));
	EXPECT_NONE(ECONNREFUSED, xrma_connect(ctx, address(), "7", XRMA_OPTIONS(.flags = RDMA)));
	EXPECT_TRUE(works(self->peer));
	EXPECT_NONE(EADDRINUSE, xrma_listen(ctx, NULL, board->port, NULL));
	EXPECT_NONE(EINVAL, xrma_connect(ctx, address(), "7", XRMA_OPTIONS(.flags = 1 << 30)));
	EXPECT_NONE(EINVAL, xrma_connect(ctx, address(), "7", &(struct xrma_options) {}));
}

#define STALE_NUMBERS 12

/*
 * Has the CM believe that the next numbers for queue pairs are connected already, as the CM of a
 * host does whose peer has been reset. The requests wait at a listener that never answers them.
 */
static long claim_next_qp_numbers(void)
{
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *to, *at;
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct ibv_qp_init_attr attr = { .cap = verbs_cap };
	struct rdma_cm_id *silent, *id;
	uint32_t next;

	must(channel && !rdma_getaddrinfo(address(), "7175", &hints, &to));
	hints.ai_flags = RAI_PASSIVE;
	must(!rdma_getaddrinfo(address(), "7175", &hints, &at));
	must(!rdma_create_ep(&silent, at, NULL, NULL) && !rdma_listen(silent, STALE_NUMBERS));

	/* Soft-RoCE gives out the last number again, or the one after it. */
	must(!rdma_create_ep(&id, to, NULL, &attr));
	next = id->qp->qp_num;
	rdma_destroy_ep(id);

	for (int i = 0; i < STALE_NUMBERS; i++) {
		must(!rdma_create_ep(&id, to, NULL, NULL) && !rdma_migrate_id(id, channel));
		must(!rdma_connect(id, &(struct rdma_conn_param) { .qp_num = next + i }));
		must(!rdma_get_request(silent, &id));
	}
	return 0;
}

TEST_F(connect, goes_on_while_the_cm_takes_its_queue_pair_for_an_old_one)
{
	struct actor *claimant = actor_start(), *client = actor_start();
	long handshakes;

	board->options = *XRMA_OPTIONS(.flags = RDMA, .connect_timeout_ms = 120000);
	ASSERT_EQ(0, DO(self->peer, start_listening));
	/* iWARP's CM does not go by these numbers. */
	if (!iwarp()) {
		ASSERT_EQ(0, DO(claimant, claim_next_qp_numbers));
		EXPECT_NONE(ECONNREFUSED, xrma_connect(ctx, address(), board->port,
						       XRMA_OPTIONS(.flags = XRMA_OPT_PLAIN)));
	}
	/* The usual six tries would be too few. */
	handshakes = counter("cm_connects") + (iwarp() ? 1 : 8);
	BEGIN(client, join_port);
	while (counter("cm_connects") < handshakes && actor_busy(client, 10))
		;
	EXPECT_LE(handshakes, counter("cm_connects"));
	actor_kill(claimant);
	ASSERT_EQ(0, actor_result(client));
	EXPECT_EQ(0, DO(self->peer, take_peer));
}

TEST_F(connect, listener_can_require_a_secret)
{
	board->options = *XRMA_OPTIONS(.secret = "right");
	ASSERT_EQ(0, DO(self->peer, start_listening));
	for (int flags = 0; flags <= (int)RDMA; flags += RDMA) {
		board->options = *XRMA_OPTIONS(.flags = flags, .secret = "right ");
		EXPECT_EQ(-EKEYREJECTED, join_port());
		board->options = *XRMA_OPTIONS(.flags = flags);
		EXPECT_EQ(-EKEYREJECTED, join_port());
		board->options = *XRMA_OPTIONS(.flags = flags, .secret = "right");
		EXPECT_EQ(0, join_port());
	}
}

TEST_F(connect, listener_can_reject_and_connects_have_a_deadline)
{
	board->options = *XRMA_OPTIONS(.flags = XRMA_OPT_ASK, .connect_timeout_ms = 100000);
	ASSERT_EQ(0, start_listening());
	for (int flags = 0; flags <= (int)RDMA; flags += RDMA) {
		board->options.flags = flags;
		board->options.connect_timeout_ms = 100000;
		BEGIN(self->peer, join_port);
		ASSERT_EQ(0, take_peer());
		EXPECT_TRUE(actor_busy(self->peer, 50));
		ASSERT_OK(xrma_disconnect(ep));
		EXPECT_EQ(-ECONNABORTED, actor_result(self->peer));

		BEGIN(self->peer, join_port);
		ASSERT_EQ(0, take_peer());
		ASSERT_OK(xrma_approve(ep));
		EXPECT_EQ(0, actor_result(self->peer));
		EXPECT_TRUE(works(self->peer));

		board->options.connect_timeout_ms = 2000;
		EXPECT_EQ(-ETIMEDOUT, DO(self->peer, join_port));
		ASSERT_EQ(0, take_peer());
	}
	/* Nothing answers on a dummy device's subnet. siw's link lasts until TCP gives up. */
	set_file("/proc/sys/net/ipv4/tcp_syn_retries", "1");
	if (!access("/proc/sys/net/ipv4/tcp_syn_linear_timeouts", F_OK))
		set_file("/proc/sys/net/ipv4/tcp_syn_linear_timeouts", "0");
	add_device(1);
	EXPECT_NONE(ETIMEDOUT, xrma_connect(ctx, "10.78.1.2", "7",
					    XRMA_OPTIONS(.flags = RDMA,
							 .connect_timeout_ms = 300)));
}

static long publish(void)
{
	return !xrma_publish(ctx, NULL, &board->address);
}

static long echo(void)
{
	struct xrma_ep *from;
	long value;

	return xrma_recv_any(ctx, &value, sizeof(value), -1, &from) != sizeof(value) ||
	       xrma_notify(from, value + 1);
}

TEST_F(connect, published_address_serves_all_with_no_call)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct xrma_address damaged;
	struct xrma_cqe cqes[2];
	uint64_t value;

	ASSERT_EQ(0, DO(self->peer, publish));
	DO(self->peer, share_new, PAGE, 1, RW);
	for (long flags = 0; flags <= RDMA; flags += RDMA) {
		char *ours = map_small(PAGE);

		kill(self->peer->pid, SIGSTOP);
		ASSERT_LT(0, waitpid(self->peer->pid, NULL, WUNTRACED));
		ep = xrma_connect_address(ctx, &board->address,
					  XRMA_OPTIONS(.flags = flags | XRMA_OPT_NOWAIT));
		ASSERT_NE(NULL, ep);
		ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, 0));
		EXPECT_EQ(0, differs(ours, PAGE, 1));
		EXPECT_EQ(flags ? XRMA_EP_LINK : XRMA_EP_LOCAL, info().kind);
		ASSERT_OK(xrma_send(ep, &flags, sizeof(flags)));
		kill(self->peer->pid, SIGCONT);
		EXPECT_EQ(0, DO(self->peer, echo));
		ASSERT_OK(xrma_wait_notify(ep, &value, -1));
		EXPECT_EQ(flags + 1, value);

		/* One that the target never hears of leaves nothing behind. */
		ep = xrma_connect_address(ctx, &board->address,
					  XRMA_OPTIONS(.flags = flags | XRMA_OPT_NOWAIT,
						       .queue = xrma_queue_id(queue)));
		ASSERT_EQ(1, xrma_wait(queue, cqes, 1, 2, -1, 0));
		EXPECT_EQ(XRMA_EVENT_CONNECTED, cqes[0].type);
		ASSERT_OK(xrma_disconnect(ep));
		EXPECT_TRUE(objects_reach("endpoints", flags ? 4 : 2));

		damaged = board->address;
		damaged.bytes[40] ^= 1;
		EXPECT_NONE(EKEYREJECTED,
			    xrma_connect_address(ctx, &damaged, XRMA_OPTIONS(.flags = flags)));
	}
	memset(damaged.bytes + 200, 0, 56);
	EXPECT_NONE(EBADMSG, xrma_connect_address(ctx, &damaged, NULL));
}

TEST_F(connect, out_of_band_checks_what_it_is_given)
{
	struct xrma_address ours, theirs, damaged;
	struct xrma_ep *other;

	ep = xrma_prepare(ctx, NULL, XRMA_OPTIONS(.flags = XRMA_OPT_NOWAIT, .secret = "a"), &ours);
	if (iwarp()) {
		EXPECT_NONE(EOPNOTSUPP, ep);
		return;
	}
	other = xrma_prepare(ctx, NULL, XRMA_OPTIONS(.secret = "b"), &theirs);
	ASSERT_TRUE(ep && other);
	damaged = theirs;
	damaged.bytes[255] = 0;
	EXPECT_FAILS(EBADMSG, xrma_join(ep, &damaged));
	ASSERT_OK(xrma_join(ep, &theirs));
	EXPECT_FAILS(EKEYREJECTED, xrma_join(other, &ours));

	ep = xrma_prepare(ctx, NULL, XRMA_OPTIONS(.connect_timeout_ms = 300), &ours);
	ASSERT_TRUE(ep && xrma_prepare(ctx, NULL, NULL, &theirs));
	EXPECT_FAILS(ETIMEDOUT, xrma_join(ep, &theirs));
}

/* The GID table follows the addresses a little later. */
TEST_F(connect, gid_follows_the_route)
{
	unsigned int before = 0;

	add_device(1);
	host = "10.78.1.1";
	for (int round = 0; round < 2; round++) {
		for (int oob = 0; oob < 2 - iwarp(); oob++) {
			ASSERT_EQ(0,
				  pair(self->peer, oob, XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE)));
			EXPECT_TRUE(works(self->peer));
			if (!round)
				before = info().gid_index;
			else if (!iwarp())
				EXPECT_NE(before, info().gid_index);
			ASSERT_OK(xrma_disconnect(ep));
		}
		ASSERT_TRUE(objects_reach("links", 0));
		if (round || iwarp())
			continue;
		ASSERT_EQ(0,
			  shell("cd /sys/class/infiniband/xt1/ports/1/gids; has() { grep -qs $1 0 1 2 3 4 5; }; ip address del 10.78.1.1/24 dev xn1; while has 0a4e:0101; do sleep .1; done; for a in 10.79.0.1 10.80.0.1 10.78.1.1; do ip address add $a/24 dev xn1; done; until has 0a4e:0101; do sleep .1; done"));
	}
}

TEST_F(connect, one_key_works_on_every_device)
{
	char *theirs = (char *)DO(self->peer, share_new, MIB, 0, RW), *ours = map_small(MIB);
	struct xrma_key key = board->key;
	struct xrma_ep *eps[4];
	char name[32];
	long maps;

	ASSERT_EQ(0, DO(self->peer, start_listening));
	for (int i = 0; i < 4; i++) {
		if (i)
			add_device(i);
		snprintf(name, sizeof(name), "10.78.%d.1", i);
		ep = eps[i] = xrma_connect(ctx, i ? name : address(), board->port,
					   XRMA_OPTIONS(.flags = RDMA));
		ASSERT_NE(NULL, ep) TH_LOG("%s", xrma_error());
		snprintf(name, sizeof(name), "xt%d", i);
		if (i)
			EXPECT_EQ(0, describe() || strcmp(name, board->info.device));
		/* Each device numbers its MRs differently. */
		for (int extra = 0; extra < i; extra++) {
			DO(self->peer, share_new, PAGE, 0, RW);
			ASSERT_OK(xrma_put(ep, "", 1, &board->key, 0, 0));
			DO(self->peer, unshare_key, &board->key);
		}
	}
	set("cache_max_bytes", "0");
	set("cache_max_bytes", "1G");
	ASSERT_TRUE(objects_reach("pinned_bytes", 0));

	maps = counter("dma_maps");
	for (int round = 0; round < 8; round++) {
		if (round == 4)
			DO(self->peer, remap, theirs, MIB, 0);
		fill(ours, MIB, round + 1);
		ASSERT_OK(xrma_put(eps[round % 4], ours, MIB, &key, 0, XRMA_F_ZCOPY));
		EXPECT_EQ(0, DO(self->peer, differs, theirs, MIB, round + 1));
		if (round == 3)
			EXPECT_EQ(8, counter("dma_maps") - maps);
	}
	EXPECT_TRUE(objects_reach("pinned_bytes", 2 * MIB));
	EXPECT_EQ(4 * howmany(MIB / PAGE, adapter()->mr_pages), objects("mrs"));
}

static long put_until_failure(void)
{
	char *ours = map_small(256 * KIB);

	while (!xrma_put(ep, ours, 256 * KIB, &board->key, 0, 0))
		board->words[0]++;
	return errno;
}

static long connect_to(const char *where)
{
	ep = xrma_connect(ctx, where, board->port, XRMA_OPTIONS(.flags = RDMA));
	return ep ? 0 : -errno;
}

TEST_F(connect, device_goes_under_traffic_and_comes_back)
{
	long err;

	add_device(1);
	share_new(256 * KIB, 1, RW);
	ASSERT_NE(NULL, xrma_listen(ctx, "10.78.1.1", NULL, NULL));
	ASSERT_EQ(0, start_listening());
	for (int round = 0; round < 3; round++) {
		ASSERT_EQ(0, DO(self->peer, connect_to, "10.78.1.1"));
		board->words[0] = 0;
		BEGIN(self->peer, put_until_failure);
		while (!__atomic_load_n(&board->words[0], __ATOMIC_RELAXED))
			usleep(1000);
		ASSERT_EQ(0, shell("rdma link delete xt1"));
		err = actor_result(self->peer);
		EXPECT_TRUE(err == ENODEV || err == ECONNRESET) TH_LOG("%ld", err);
		EXPECT_TRUE(objects_reach("links", 0));
		ASSERT_EQ(0, shell("rdma link add xt1 type %s netdev xn1", driver()));
	}
}

TEST_HARNESS_MAIN
