// SPDX-License-Identifier: GPL-2.0
/*
 * A released module against today's. This runs on two hosts at once, with XRMA_TEST_PEER set to
 * the other's address, and XRMA_TEST_RELEASED set to 1 on the one with the released module.
 *
 * It is built with the release's headers and test helpers, so it can use nothing newer. The
 * hosts keep in step, and swap keys and addresses, over TCP.
 *
 * Each test runs twice, so that each host connects once. Within a test the hosts take turns,
 * so that each also owns the memory and makes the key once.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "helpers.h"

#define TCP_PORT	7400
#define PORT		"7401"
#define SIZE		(72 * KIB)
#define STRIPED		(512 * KIB)
/* Ends a wait for something that a broken peer will never send */
#define PATIENCE_MS	60000
#define EITHER_WAY	.op_timeout_ms = PATIENCE_MS, .connect_timeout_ms = PATIENCE_MS

#define for_each_turn(mine) \
	for (int turn = 0, mine = connects; turn < 2; turn++, mine = !mine)

static int tcp;
static bool connects;	/* whether this host is the one that connects in this test */

static const char *peer_address(void)
{
	return getenv("XRMA_TEST_PEER");
}

/* Replaces @bytes with the other host's. */
static void swap(void *bytes, size_t len)
{
	must(send(tcp, bytes, len, MSG_NOSIGNAL) == len);
	must(recv(tcp, bytes, len, MSG_WAITALL) == len);
}

/* Waits until the other host has reached the same line. */
#define meet() meet_at(__LINE__)

static void meet_at(int line)
{
	int theirs = line;

	swap(&theirs, sizeof(theirs));
	must(theirs == line);
}

static void tcp_accept(void)
{
	struct sockaddr_in addr = { AF_INET, htons(TCP_PORT) };
	int server = socket(AF_INET, SOCK_STREAM, 0);

	must(!setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int) { 1 }, sizeof(int)));
	must(!bind(server, (struct sockaddr *)&addr, sizeof(addr)) && !listen(server, 1));
	tcp = accept(server, NULL, NULL);
	must(tcp >= 0);
	close(server);
}

/* The other host may still be booting, or ending its last test. */
static void tcp_connect(void)
{
	struct sockaddr_in addr = { AF_INET, htons(TCP_PORT), { inet_addr(peer_address()) } };

	for (;;) {
		tcp = socket(AF_INET, SOCK_STREAM, 0);
		if (!connect(tcp, (struct sockaddr *)&addr, sizeof(addr)))
			return;
		must(errno == ECONNREFUSED || errno == EHOSTUNREACH || errno == ETIMEDOUT);
		close(tcp);
		usleep(20000);
	}
}

FIXTURE(peer) {};
FIXTURE_VARIANT(peer) { bool release_connects; };
FIXTURE_VARIANT_ADD(peer, release_connects) { true };
FIXTURE_VARIANT_ADD(peer, today_connects) { false };

FIXTURE_SETUP(peer)
{
	bool released = from_env("XRMA_TEST_RELEASED", 0);

	must(peer_address());
	test_begin();
	connects = released == variant->release_connects;
	if (released)
		tcp_accept();
	else
		tcp_connect();
	must(!setsockopt(tcp, IPPROTO_TCP, TCP_NODELAY, &(int) { 1 }, sizeof(int)));
	meet();
}

/* Neither host closes its endpoints while the other may still be using them. */
FIXTURE_TEARDOWN(peer)
{
	shutdown(tcp, SHUT_WR);
	if (__test_passed(_metadata))
		EXPECT_EQ(0, read(tcp, &(char) { 0 }, 1));
	close(tcp);
	EXPECT_TRUE(test_end());
}

static void listen_with(const struct xrma_options *options)
{
	if (!connects) {
		listener = xrma_listen(ctx, NULL, PORT, options);
		must(listener);
	}
	meet();
}

static void connect_with(const char *host, const struct xrma_options *options)
{
	ep = connects ? xrma_connect(ctx, host, PORT, options) : xrma_accept(listener, PATIENCE_MS);
	must(ep);
}

static void connect_by_port(void)
{
	listen_with(XRMA_OPTIONS(EITHER_WAY));
	connect_with(peer_address(), XRMA_OPTIONS(EITHER_WAY));
}

static int connect_out_of_band(const struct xrma_options *options)
{
	struct xrma_address address;

	ep = xrma_prepare(ctx, peer_address(), options, &address);
	must(ep);
	swap(&address, sizeof(address));
	return xrma_join(ep, &address);
}

static struct xrma_ep_info info(void)
{
	must(!describe());
	return board->info;
}

/* Each host exports @buf. Leaves the other's key on the board, and returns this host's. */
static struct xrma_key swap_keys(void *buf, size_t len, unsigned int flags)
{
	struct xrma_key ours;

	must(!share(buf, len, flags));
	ours = board->key;
	swap(&board->key, sizeof(board->key));
	return ours;
}

/* Each host gets @len bytes from the other, puts as many back, and sends a message. */
static void expect_traffic(struct __test_metadata *_metadata, size_t len)
{
	char *owned = map_small(len), *buf = map_small(len);

	fill(owned, len, 10 + connects);
	swap_keys(owned, len, RW);
	ASSERT_OK(xrma_get(ep, buf, len, &board->key, 0, XRMA_F_ZCOPY));
	EXPECT_EQ(0, differs(buf, len, 10 + !connects));
	EXPECT_EQ(XRMA_EP_LINK, info().kind);

	fill(buf, len, 20 + connects);
	ASSERT_OK(xrma_put(ep, buf, len, &board->key, 0, XRMA_F_ZCOPY | XRMA_F_NOTIFY));
	ASSERT_OK(xrma_wait_notify(ep, NULL, PATIENCE_MS));
	EXPECT_EQ(0, differs(owned, len, 20 + !connects));

	ASSERT_OK(xrma_send(ep, buf, 100));
	ASSERT_EQ(100, xrma_recv(ep, buf, len, PATIENCE_MS));
	EXPECT_EQ(0, differs(buf, 100, 20 + !connects));
	meet();
}

TEST_F(peer, runs_another_module_on_another_host)
{
	int fd = open("/sys/module/xrma/notes/.note.gnu.build-id", O_RDONLY);
	char ours[64] = {}, theirs[64];
	struct xrma_info here, there;

	ASSERT_LT(16, read(fd, ours, sizeof(ours)));
	memcpy(theirs, ours, sizeof(ours));
	swap(theirs, sizeof(theirs));
	EXPECT_NE(0, memcmp(ours, theirs, sizeof(ours)));

	ASSERT_OK(xrma_get_info(ctx, &here, sizeof(here)));
	there = here;
	swap(&there, sizeof(there));
	EXPECT_NE(0, memcmp(here.host, there.host, sizeof(here.host)));
}

/* The second endpoint needs no handshake, and the private one does not join them. */
TEST_F(peer, connects_by_port_on_shared_and_private_links)
{
	uint64_t shared;

	set("links_per_peer", "1");
	connect_by_port();
	expect_traffic(_metadata, PAGE);
	shared = info().link;

	connect_with(peer_address(), XRMA_OPTIONS(EITHER_WAY, .flags = XRMA_OPT_NOWAIT));
	expect_traffic(_metadata, PAGE);
	EXPECT_EQ(shared, info().link);
	if (connects)
		EXPECT_NONE(ECONNREFUSED, xrma_connect(ctx, peer_address(), "7", NULL));

	connect_with(peer_address(), XRMA_OPTIONS(EITHER_WAY, .flags = XRMA_OPT_PRIVATE));
	expect_traffic(_metadata, PAGE);
	EXPECT_NE(shared, info().link);
}

TEST_F(peer, connects_over_ipv6)
{
	char host[32];

	snprintf(host, sizeof(host), "fd77::%s", strrchr(peer_address(), '.') + 1);
	listen_with(XRMA_OPTIONS(EITHER_WAY));
	connect_with(host, XRMA_OPTIONS(EITHER_WAY));
	EXPECT_EQ(AF_INET6, info().peer.family);
	expect_traffic(_metadata, PAGE);
}

TEST_F(peer, connects_by_a_published_address)
{
	struct xrma_address address;

	listener = xrma_publish(ctx, XRMA_OPTIONS(EITHER_WAY), &address);
	ASSERT_NE(NULL, listener);
	swap(&address, sizeof(address));
	if (connects)
		ep = xrma_connect_address(ctx, &address, XRMA_OPTIONS(EITHER_WAY));
	else
		ep = xrma_accept(listener, PATIENCE_MS);
	ASSERT_NE(NULL, ep) TH_LOG("%s", xrma_error());
	expect_traffic(_metadata, PAGE);
}

TEST_F(peer, connects_out_of_band)
{
	long handshakes = counter("cm_connects");

	ASSERT_OK(connect_out_of_band(XRMA_OPTIONS(EITHER_WAY)));
	expect_traffic(_metadata, PAGE);
	ASSERT_OK(connect_out_of_band(XRMA_OPTIONS(EITHER_WAY, .secret = "right")));
	expect_traffic(_metadata, PAGE);
	EXPECT_EQ(handshakes, counter("cm_connects"));
}

TEST_F(peer, connects_with_a_secret)
{
	listen_with(XRMA_OPTIONS(EITHER_WAY, .secret = "right"));
	if (connects) {
		EXPECT_NONE(EKEYREJECTED, xrma_connect(ctx, peer_address(), PORT, NULL));
		EXPECT_NONE(EKEYREJECTED, xrma_connect(ctx, peer_address(), PORT,
						       XRMA_OPTIONS(.secret = "wrong")));
	}
	connect_with(peer_address(), XRMA_OPTIONS(EITHER_WAY, .secret = "right"));
	expect_traffic(_metadata, PAGE);
}

TEST_F(peer, connects_with_approval)
{
	listen_with(XRMA_OPTIONS(EITHER_WAY, .flags = XRMA_OPT_ASK));
	if (connects) {
		EXPECT_NONE(ECONNABORTED,
			    xrma_connect(ctx, peer_address(), PORT, XRMA_OPTIONS(EITHER_WAY)));
	} else {
		connect_with(NULL, NULL);
		ASSERT_OK(xrma_disconnect(ep));
	}
	connect_with(peer_address(), XRMA_OPTIONS(EITHER_WAY));
	if (!connects)
		ASSERT_OK(xrma_approve(ep));
	expect_traffic(_metadata, PAGE);
}

/* The hosts have one wire between them, so the second device is on a tunnel through it. */
static void add_second_device(void)
{
	defer("rdma link delete xt1; ip link delete xn1");
	must(!shell("ip link add xn1 type vxlan id 1 remote %s dstport 4789", peer_address()));
	must(!shell("ip address add 10.78.1%s/24 dev xn1", strrchr(address(), '.')));
	must(!shell("ip link set xn1 up && rdma link add xt1 type rxe netdev xn1"));
	meet();
}

/* The side that did not ask for the rail may see it come up a moment later. */
static void expect_stripes(struct __test_metadata *_metadata)
{
	long end = now_ms() + PATIENCE_MS, before = device_counter("xt1", "zcopy_bytes");

	while (info().devices < 2 && now_ms() < end)
		usleep(1000);
	ASSERT_EQ(2, info().devices);
	expect_traffic(_metadata, STRIPED);
	EXPECT_LT(before, device_counter("xt1", "zcopy_bytes"));
}

TEST_F(peer, connects_over_two_devices)
{
	struct xrma_options *both = XRMA_OPTIONS(EITHER_WAY, .device = "rxe0,xt1");

	add_second_device();
	listen_with(both);
	connect_with(peer_address(), both);
	expect_stripes(_metadata);
	ASSERT_OK(connect_out_of_band(both));
	expect_stripes(_metadata);
}

TEST_F(peer, sees_a_disconnect_after_the_last_message)
{
	char text[8];

	listen_with(XRMA_OPTIONS(EITHER_WAY));
	for_each_turn(leaves) {
		connect_with(peer_address(), XRMA_OPTIONS(EITHER_WAY));
		meet();
		if (leaves) {
			ASSERT_OK(xrma_send(ep, "goodbye", 8));
			ASSERT_OK(xrma_disconnect(ep));
			continue;
		}
		ASSERT_EQ(8, xrma_recv(ep, text, sizeof(text), PATIENCE_MS));
		EXPECT_STREQ("goodbye", text);
		EXPECT_FAILS(ECONNRESET, xrma_recv(ep, text, sizeof(text), PATIENCE_MS));
	}
}

/*
 * Both hosts put @len bytes at @offset, and get them back. The bytes on either side of them
 * must stay as they were. Returns the paths that the put took.
 */
static int expect_put_and_get(struct __test_metadata *_metadata, char *owned, char *buf,
			      size_t offset, size_t len)
{
	struct xrma_cqe cqe;

	fill(owned, SIZE, 1);
	fill(buf, len, 2 + connects);
	meet();
	ASSERT_OK(run(&cqe, XRMA_OP_PUT, buf, len, offset, XRMA_F_NOTIFY));
	ASSERT_OK(xrma_wait_notify(ep, NULL, PATIENCE_MS));
	EXPECT_EQ(0, differs(owned, offset, 1));
	EXPECT_EQ(0, differs(owned + offset, len, 2 + !connects));
	EXPECT_EQ(0, differs_at(owned + offset + len, SIZE - offset - len, 1, offset + len));

	memset(buf, 0, len);
	ASSERT_OK(xrma_get(ep, buf, len, &board->key, offset, 0));
	EXPECT_EQ(0, differs(buf, len, 2 + connects));
	meet();
	return cqe.paths;
}

TEST_F(peer, puts_and_gets)
{
	char *owned = (char *)map_small(SIZE + PAGE) + 24, *buf = (char *)map_small(SIZE) + 3;

	connect_by_port();
	swap_keys(owned, SIZE, RW);
	EXPECT_EQ(SIZE, xrma_key_length(&board->key));
	/* The notification is a message, which may add the inline path. */
	EXPECT_TRUE(expect_put_and_get(_metadata, owned, buf, SIZE - 1, 1) & XRMA_PATH_INLINE);
	EXPECT_TRUE(expect_put_and_get(_metadata, owned, buf, 4001, 999) & XRMA_PATH_ZCOPY);
	EXPECT_TRUE(expect_put_and_get(_metadata, owned, buf, 77, SIZE - 100) & XRMA_PATH_ZCOPY);
}

/* An owner that may make no MR refuses the lease, and has its CPU copy the bytes. */
TEST_F(peer, emulates_puts_and_gets)
{
	char *owned = map_small(SIZE), *buf = map_small(SIZE);
	struct xrma_cqe cqe;

	set("user_max_mrs", "0");
	connect_by_port();
	swap_keys(owned, SIZE, RW);
	EXPECT_TRUE(expect_put_and_get(_metadata, owned, buf, 77, 9001) & XRMA_PATH_EMULATED);
	EXPECT_FAILS(EMEDIUMTYPE, run(&cqe, XRMA_OP_GET, buf, PAGE, 0, XRMA_F_ZCOPY));
	EXPECT_EQ(XRMA_CAUSE_MRS | XRMA_CAUSE_REMOTE, cqe.cause);
}

/* One request asks for the leases of two regions. */
TEST_F(peer, scatters_and_flushes)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 2);
	char *owned[2], *buf = map_small(2 * PAGE);
	struct xrma_extent extents[2];
	struct xrma_cqe cqes[2];

	connect_by_port();
	for (int i = 0; i < 2; i++) {
		owned[i] = map_small(2 * PAGE);
		swap_keys(owned[i], 2 * PAGE, RW);
		fill(buf + i * PAGE, PAGE, 2 * i + connects);
		extents[i] = (struct xrma_extent) {
			(uintptr_t)buf + i * PAGE, PAGE, 100 + i, board->key,
		};
	}
	xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, extents, 2, NULL, 0)->flags =
		XRMA_F_SCATTER;
	xrma_prep(xrma_queue_next(queue), XRMA_OP_FLUSH, ep, NULL, 0, NULL, 0);
	ASSERT_EQ(2, xrma_wait(queue, cqes, 2, 2, PATIENCE_MS, 0));
	ASSERT_OK(xrma_check(ctx, &cqes[0]) || xrma_check(ctx, &cqes[1]));
	meet();
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, differs(owned[i] + 100 + i, PAGE, 2 * i + !connects));
}

TEST_F(peer, is_told_why_an_access_fails)
{
	char *owned = map_small(PAGE), byte = 0;
	struct xrma_key forged;

	connect_by_port();
	swap_keys(owned, 2 * PAGE, XRMA_READ);
	EXPECT_FAILS(ENXIO, xrma_get(ep, &byte, 1, &board->key, PAGE, 0));

	/* Only the owner can tell that these are not what it gave out. */
	forged = board->key;
	forged.flags |= htole16(XRMA_WRITE);
	EXPECT_FAILS(EACCES, xrma_put(ep, &byte, 1, &forged, 0, 0));
	forged.length = htole64(MIB);
	EXPECT_FAILS(ERANGE, xrma_get(ep, &byte, 1, &forged, 2 * PAGE, 0));
	forged.secret[0] ^= 1;
	EXPECT_FAILS(EKEYREJECTED, xrma_get(ep, &byte, 1, &forged, 0, 0));
	ASSERT_OK(xrma_get(ep, &byte, 1, &board->key, 0, 0));
}

/* Returns the old value. */
static uint64_t atomic(enum xrma_opcode opcode, size_t offset, size_t size, uint64_t compare,
		       uint64_t value)
{
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	xrma_prep(&sqe, opcode, ep, NULL, size, &board->key, offset);
	sqe.compare = compare;
	sqe.value = value;
	must(!xrma_run(ctx, &sqe, &cqe));
	return cqe.value;
}

/* Both hosts work on the second of the other's three words. */
static void expect_atomics(struct __test_metadata *_metadata, unsigned int export_flags)
{
	uint64_t *words = map_small(PAGE);

	words[1] = 7;
	swap_keys(words, 3 * sizeof(*words), RW | export_flags);
	EXPECT_EQ(7, atomic(XRMA_OP_SWAP, 8, 8, 0, 0x5ffffffff));
	EXPECT_EQ(0xffffffff, atomic(XRMA_OP_FETCH_ADD, 8, 4, 0, 2));
	EXPECT_EQ(0x500000001, atomic(XRMA_OP_FETCH_ADD, 8, 8, 0, 1UL << 32));
	EXPECT_EQ(6, atomic(XRMA_OP_COMPARE_SWAP, 12, 4, 5, 8));
	EXPECT_EQ(6, atomic(XRMA_OP_COMPARE_SWAP, 12, 4, 6, 9));
	EXPECT_EQ(1, atomic(XRMA_OP_SWAP, 8, 4, 0, 3));
	EXPECT_EQ(0x900000003, atomic(XRMA_OP_COMPARE_SWAP, 8, 8, 3, 1));
	EXPECT_EQ(0x900000003, atomic(XRMA_OP_COMPARE_SWAP, 8, 8, 0x900000003, 0xa00000004));
	meet();
	EXPECT_EQ(0, words[0]);
	EXPECT_EQ(0xa00000004, words[1]);
	EXPECT_EQ(0, words[2]);
}

TEST_F(peer, runs_atomics)
{
	connect_by_port();
	expect_atomics(_metadata, 0);
	expect_atomics(_metadata, XRMA_EXPORT_CPU_ATOMICS);
	set("user_max_mrs", "0");
	expect_atomics(_metadata, 0);
}

TEST_F(peer, runs_atomics_under_strict_zero_copy)
{
	struct xrma_options *strict = XRMA_OPTIONS(EITHER_WAY, .flags = XRMA_OPT_ZCOPY);

	listen_with(strict);
	connect_with(peer_address(), strict);
	ASSERT_TRUE(info().flags & XRMA_EP_ZCOPY);
	expect_atomics(_metadata, 0);
}

static void expect_message(struct __test_metadata *_metadata, char *buf, size_t len)
{
	for_each_turn(sends) {
		fill(buf, len, sends ? len : len + 1);
		if (sends) {
			ASSERT_OK(xrma_send(ep, buf, len));
			continue;
		}
		ASSERT_EQ(len, xrma_recv(ep, buf, SIZE, PATIENCE_MS)) TH_LOG("%s", xrma_error());
		EXPECT_EQ(0, differs(buf, len, len));
	}
}

TEST_F(peer, sends_short_and_long_messages)
{
	const size_t lengths[] = { 0, 1, 4000, 4001, SIZE };
	char *buf = map_small(SIZE);
	long emulated;

	connect_by_port();
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++)
		expect_message(_metadata, buf, lengths[i]);

	set("user_max_mrs", "0");
	emulated = counter("emulated_bytes");
	meet();
	expect_message(_metadata, map_small(SIZE), 9001);
	EXPECT_LE(9001, counter("emulated_bytes") - emulated);
}

/* There are more of each than the peer's window holds, so its credits must come back. */
TEST_F(peer, keeps_messages_and_notifications_in_order)
{
	const uint64_t first = 0x0123456789abcdef, nr = 70;
	uint64_t got;

	connect_by_port();
	for_each_turn(sends) {
		for (uint64_t value = first; value < first + nr; value++) {
			if (sends) {
				ASSERT_OK(xrma_send(ep, &value, sizeof(value)));
				ASSERT_OK(xrma_notify(ep, ~value));
				continue;
			}
			ASSERT_EQ(sizeof(got), xrma_recv(ep, &got, sizeof(got), PATIENCE_MS));
			ASSERT_EQ(value, got);
			ASSERT_OK(xrma_wait_notify(ep, &got, PATIENCE_MS));
			ASSERT_EQ(~value, got);
		}
	}
}

/* The release's headers have no names for these. */
#define F_TAGGED	(1U << 6)
#define F_DATA		(1U << 7)
#define F_NO_ACK	(1U << 8)
#define F_MATCHED	(1U << 9)
#define F_FENCE		(1U << 13)
#define KEY_SHORT	3

static int run_message(enum xrma_opcode opcode, const void *buf, size_t len, unsigned int flags)
{
	struct xrma_sqe sqe;

	xrma_prep(&sqe, opcode, ep, buf, len, NULL, 0)->flags = flags;
	return xrma_run(ctx, &sqe, NULL);
}

TEST_F(peer, is_refused_what_the_release_lacks_and_given_the_rest)
{
	char *buf = map_small(SIZE);
	uint64_t parts[] = { (uintptr_t)buf, 1000, (uintptr_t)buf + 1000, 1000 };
	struct xrma_key key = {
		htole32(XRMA_KEY_MAGIC), 1, KEY_SHORT, htole16(RW), .id = htole64(1UL << 63),
		.length = htole64(PAGE), .end = htole32(XRMA_KEY_MAGIC),
	};
	const size_t lengths[] = { 8, 9000, 2000, 8 };

	connect_by_port();
	if (from_env("XRMA_TEST_RELEASED", 0)) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			ASSERT_EQ(lengths[i], xrma_recv(ep, buf, SIZE, PATIENCE_MS));
			EXPECT_EQ(0, differs(buf, lengths[i], 1));
		}
		return;
	}
	fill(buf, SIZE, 1);
	EXPECT_FAILS(EOPNOTSUPP, run_message(XRMA_OP_SEND, buf, 8, F_TAGGED));
	EXPECT_FAILS(EOPNOTSUPP, run_message(XRMA_OP_RECV, buf, 8, F_TAGGED));
	EXPECT_FAILS(EOPNOTSUPP, run_message(XRMA_OP_SEND, buf, 8, F_DATA));
	EXPECT_FAILS(EOPNOTSUPP, run_message(XRMA_OP_SEND, buf, 8, F_MATCHED));
	EXPECT_FAILS(EOPNOTSUPP, xrma_get(ep, buf, 8, &key, 0, 0));
	parts[3] = 9000;
	EXPECT_FAILS(EOPNOTSUPP, run_message(XRMA_OP_SEND, parts, 2, XRMA_F_SCATTER));
	parts[3] = 1000;

	ASSERT_OK(run_message(XRMA_OP_SEND, buf, lengths[0], F_NO_ACK));
	ASSERT_OK(run_message(XRMA_OP_SEND, buf, lengths[1], F_NO_ACK));
	ASSERT_OK(run_message(XRMA_OP_SEND, parts, 2, XRMA_F_SCATTER));
	ASSERT_OK(run_message(XRMA_OP_SEND, buf, lengths[3], F_FENCE));
}

TEST_F(peer, returns_a_recalled_lease)
{
	long timeouts = counter("recall_timeouts"), recalls;
	char *owned = map_small(SIZE), *buf = map_small(SIZE);

	connect_by_port();
	fill(owned, SIZE, 0);
	swap_keys(owned, SIZE, RW);
	for (int seed = 0; seed < 3; seed++) {
		recalls = counter("recalls");
		meet();
		ASSERT_OK(xrma_get(ep, buf, SIZE, &board->key, 0, XRMA_F_ZCOPY));
		EXPECT_EQ(0, differs(buf, SIZE, seed));
		meet();
		remap(owned, SIZE, seed + 1);
		EXPECT_LT(recalls, counter("recalls"));
	}
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
}

TEST_F(peer, loses_a_revoked_key_and_keeps_the_link)
{
	long timeouts = counter("recall_timeouts"), recalls = counter("recalls");
	char *owned = map_small(PAGE), *buf = map_small(PAGE);
	struct xrma_key ours;

	connect_by_port();
	ours = swap_keys(owned, PAGE, RW);
	fill(buf, PAGE, 1);
	ASSERT_OK(xrma_put(ep, buf, PAGE, &board->key, 0, XRMA_F_ZCOPY));
	meet();
	ASSERT_OK(xrma_revoke(ctx, &ours));
	EXPECT_LT(recalls, counter("recalls"));
	meet();

	fill(buf, PAGE, 2);
	EXPECT_FAILS(EKEYREVOKED, xrma_put(ep, buf, PAGE, &board->key, 0, 0));
	EXPECT_FAILS(EKEYREVOKED, xrma_get(ep, buf, PAGE, &board->key, 0, 0));
	EXPECT_FAILS(EKEYREVOKED, xrma_fetch_add(ep, &board->key, 0, 8, 1, NULL));
	meet();
	EXPECT_EQ(0, differs(owned, PAGE, 1));
	EXPECT_EQ(timeouts, counter("recall_timeouts"));
	expect_traffic(_metadata, PAGE);
}

TEST_HARNESS_MAIN
