// SPDX-License-Identifier: GPL-2.0
/*
 * dma-bufs as regions and as local buffers: those of udmabuf, and those of exporter/, which move.
 * Needs: dma
 */
#include "exporter/exporter.h"
#include "rogue.h"
#include "udmabuf.h"

#define LEN	(64 * KIB)
#define STRIPED	(512 * KIB)
#define GIB	(1024 * MIB)
#define BUFFERS	"/sys/class/misc/xrma_exporter/buffers"
#define RDMA	XRMA_OPTIONS(.flags = XRMA_OPT_RDMA)

/* For each descriptor of udmabuf's, its memfd; for one of the test exporter's, 0 */
static int memfds[256];

static long exporter_call(unsigned long cmd, void *args)
{
	int device = open("/dev/xrma_exporter", O_RDWR);
	long ret;

	must(device >= 0);
	ret = ioctl(device, cmd, args);
	if (ret < 0)
		ret = -errno;
	close(device);
	return ret;
}

static long gpu_new(size_t size, size_t memory, unsigned int flags)
{
	long fd = exporter_call(EXPORTER_CREATE, &(struct exporter_create) { size, memory, flags });

	must(fd >= 0);
	memfds[fd] = 0;
	return fd;
}

static long act(long fd, enum exporter_action action)
{
	return exporter_call(EXPORTER_ACT, &(struct exporter_act) { fd, action });
}

static struct exporter_state state(int fd)
{
	struct exporter_state state = { fd };

	must(!exporter_call(EXPORTER_STATE, &state));
	return state;
}

static long late_writes(long fd)
{
	return state(fd).late_writes;
}

static long await_mapping(long fd)
{
	while (!state(fd).mappings)
		usleep(1000);
	return 0;
}

static void copy(int fd, bool write, void *bytes, uint64_t at, size_t len)
{
	struct exporter_copy args = { fd, write, (uintptr_t)bytes, at, len };

	if (!memfds[fd])
		must(!exporter_call(EXPORTER_COPY, &args));
	else if (write)
		must(pwrite(memfds[fd], bytes, len, at) == len);
	else
		must(pread(memfds[fd], bytes, len, at) == len);
}

/* These two do to a range of a dma-buf what fill() and differs_at() do to memory. */
static long fill_buffer(long fd, uint64_t at, size_t len, long seed)
{
	char *bytes = malloc(len);

	fill(bytes, len, seed);
	copy(fd, true, bytes, at, len);
	free(bytes);
	return 0;
}

static long buffer_differs(long fd, uint64_t at, size_t len, long seed, size_t offset)
{
	char *bytes = malloc(len);
	long result;

	copy(fd, false, bytes, at, len);
	result = differs_at(bytes, len, seed, offset);
	free(bytes);
	return result;
}

/* Returns a dma-buf of LEN bytes that are filled with @seed. */
static long buffer_new(bool gpu, long seed)
{
	int fd, memfd;

	if (gpu) {
		fd = gpu_new(LEN, LEN, 0);
	} else {
		fd = udmabuf_new(LEN, &memfd);
		memfds[fd] = memfd;
	}
	fill_buffer(fd, 0, LEN, seed);
	return fd;
}

static long share_buffer(long fd, uint64_t at, size_t len, unsigned int flags)
{
	return xrma_export_dmabuf(ctx, fd, at, len, flags, &board->key) ? -errno : 0;
}

static long share_new_buffer(bool gpu, long seed)
{
	long fd = buffer_new(gpu, seed);

	must(!share_buffer(fd, 0, LEN, RW));
	return fd;
}

/* Returns whether xrma has let go of every dma-buf, and the test exporter's have been freed. */
static bool nothing_is_left(void)
{
	if (!objects_reach("dmabufs", 0))
		return false;
	for (long end = now_ms() + 60000; read_number(BUFFERS) && now_ms() < end;)
		usleep(1000);
	return !read_number(BUFFERS) && !objects("dmabuf_bytes");
}

static void set_up(struct actor *peer)
{
	must(has_feature(XRMA_FEATURE_DMABUF));
	must(!access(BUFFERS, F_OK) || !shell("modprobe xrma_exporter"));
	/* Only the closing of a descriptor, and not the passing of time, is to free a buffer. */
	set("dmabuf_idle_ms", "86400000");
	pair_with(peer, RDMA);
}

FIXTURE_VARIANT(dmabuf) { bool gpu; };

SUITE(dmabuf, set_up(self->peer))

FIXTURE_VARIANT_ADD(dmabuf, udmabuf) { false };
FIXTURE_VARIANT_ADD(dmabuf, gpu) { true };

static const size_t sizes[] = { 1, 7, 221, 4097, 32 * KIB + 4099 };

TEST_F(dmabuf, region_is_a_range_of_it)
{
	const size_t start = PAGE + 3, length = LEN - 2 * PAGE;
	long fd = DO(self->peer, buffer_new, variant->gpu, 1);
	char *ours = map_small(LEN);

	ASSERT_EQ(0, DO(self->peer, share_buffer, fd, start, length, RW));
	EXPECT_EQ(length, xrma_key_length(&board->key));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t len = sizes[i], at = i * 1021, end = start + at + len;

		DO(self->peer, fill_buffer, fd, 0, end + 64, 1);
		ASSERT_OK(xrma_get(ep, ours, len, &board->key, at, XRMA_F_ZCOPY));
		EXPECT_EQ(0, differs_at(ours, len, 1, start + at));

		fill(ours, len, 2);
		ASSERT_OK(xrma_put(ep, ours, len, &board->key, at, XRMA_F_ZCOPY));
		EXPECT_EQ(0, DO(self->peer, buffer_differs, fd, 0, start + at, 1, 0));
		EXPECT_EQ(0, DO(self->peer, buffer_differs, fd, start + at, len, 2, 0));
		EXPECT_EQ(0, DO(self->peer, buffer_differs, fd, end, 64, 1, end));
	}

	/* The owner goes by its own record of the length. */
	board->key.length = LEN;
	ASSERT_OK(xrma_get(ep, ours, 1, &board->key, length - 1, 0));
	EXPECT_FAILS(ERANGE, xrma_get(ep, ours, 1, &board->key, length, 0));
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	EXPECT_FAILS(EKEYREVOKED, xrma_get(ep, ours, 1, &board->key, 0, 0));
}

TEST_F(dmabuf, local_buffer_is_never_inline)
{
	char *theirs = (char *)DO(self->peer, share_new, LEN, 1, RW);
	long fd = buffer_new(variant->gpu, 2);
	struct xrma_cqe cqe;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t len = sizes[i], at = i * 1021;

		fill_buffer(fd, 0, at + len + 69, 2);
		ASSERT_OK(run_dmabuf(&cqe, XRMA_OP_PUT, fd, at, len, 9));
		EXPECT_EQ(XRMA_PATH_ZCOPY, cqe.paths);
		EXPECT_EQ(0, DO(self->peer, differs_at, theirs + 9, len, 2, at));

		DO(self->peer, fill, theirs, len, 3);
		ASSERT_OK(run_dmabuf(&cqe, XRMA_OP_GET, fd, at + 5, len, 0));
		EXPECT_EQ(XRMA_PATH_ZCOPY, cqe.paths);
		EXPECT_EQ(0, buffer_differs(fd, 0, at + 5, 2, 0));
		EXPECT_EQ(0, buffer_differs(fd, at + 5, len, 3, 0));
		EXPECT_EQ(0, buffer_differs(fd, at + 5 + len, 64, 2, at + 5 + len));
	}
}

static long send_buffer(long fd, uint64_t at, size_t len)
{
	return run_dmabuf(NULL, XRMA_OP_SEND, fd, at, len, 0) ? -errno : 0;
}

static long send_memory(size_t len, long seed, unsigned int flags)
{
	char *bytes = map_small(len);
	struct xrma_sqe sqe;

	fill(bytes, len, seed);
	xrma_prep(&sqe, XRMA_OP_SEND, ep, bytes, len, NULL, 0)->flags = flags;
	return xrma_run(ctx, &sqe, NULL) ? -errno : 0;
}

TEST_F(dmabuf, message_of_any_length_goes_from_one_to_another)
{
	long theirs = DO(self->peer, buffer_new, variant->gpu, 1);
	long ours = buffer_new(variant->gpu, 2);
	struct xrma_cqe cqe;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		BEGIN(self->peer, send_buffer, theirs, i * 1021, sizes[i]);
		ASSERT_OK(run_dmabuf(&cqe, XRMA_OP_RECV, ours, 5, LEN - 5, 0));
		ASSERT_EQ(0, actor_result(self->peer));
		EXPECT_EQ(sizes[i], cqe.value);
		EXPECT_EQ(XRMA_PATH_ZCOPY, cqe.paths);
		EXPECT_EQ(0, buffer_differs(ours, 5, sizes[i], 1, i * 1021));
	}
}

TEST_F(dmabuf, short_message_from_host_memory_must_wait_for_its_match)
{
	long fd = buffer_new(variant->gpu, 1);
	char bytes[100];

	ASSERT_EQ(0, DO(self->peer, send_memory, 100, 2, 0));
	EXPECT_FAILS(EOPNOTSUPP, run_dmabuf(NULL, XRMA_OP_RECV, fd, 0, LEN, 0));
	EXPECT_TRUE(error_says("XRMA_F_MATCHED"));
	ASSERT_EQ(100, xrma_recv(ep, bytes, sizeof(bytes), -1));
	EXPECT_EQ(0, differs(bytes, 100, 2));

	BEGIN(self->peer, send_memory, 100, 3, XRMA_F_MATCHED);
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_RECV, fd, 0, LEN, 0));
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(0, buffer_differs(fd, 0, 100, 3, 0));
}

TEST_F(dmabuf, each_extent_and_part_has_its_own)
{
	long fds[] = { buffer_new(variant->gpu, 2), buffer_new(variant->gpu, 3) };
	struct xrma_iovec parts[] = {
		{ xrma_dmabuf_addr(fds[1], 7), 5000 }, {}, { xrma_dmabuf_addr(fds[0], 9), 5000 },
	};
	struct xrma_extent extents[8];
	struct xrma_sqe sqe;
	struct xrma_cqe cqe;

	DO(self->peer, share_new_buffer, variant->gpu, 1);
	for (int i = 0; i < 8; i++)
		extents[i] = (struct xrma_extent) {
			xrma_dmabuf_addr(fds[i % 2], i * PAGE), 1000, i * 3000, board->key,
		};
	xrma_prep(&sqe, XRMA_OP_GET, ep, extents, 8, NULL, 0)->flags = XRMA_F_SCATTER;
	sqe.memory = XRMA_MEMORY_DMABUF;
	ASSERT_OK(xrma_run(ctx, &sqe, NULL));
	for (int i = 0; i < 8; i++)
		EXPECT_EQ(0, buffer_differs(fds[i % 2], i * PAGE, 1000, 1, i * 3000));
	extents[5].addr = xrma_dmabuf_addr(fds[1], LEN - 999);
	EXPECT_FAILS(EFAULT, xrma_run(ctx, &sqe, &cqe));
	EXPECT_EQ(6, cqe.extent);

	BEGIN(self->peer, send_memory, 10000, 4, XRMA_F_TAGGED | XRMA_F_MATCHED);
	xrma_prep(&sqe, XRMA_OP_RECV, ep, parts, 3, NULL, 0)->flags = XRMA_F_SCATTER;
	sqe.memory = XRMA_MEMORY_DMABUF;
	ASSERT_OK(xrma_run(ctx, xrma_prep_tag(&sqe, 0, 0), NULL));
	EXPECT_EQ(0, actor_result(self->peer));
	EXPECT_EQ(0, buffer_differs(fds[1], 7, 5000, 4, 0));
	EXPECT_EQ(0, buffer_differs(fds[0], 9, 5000, 4, 5000));

	close(fds[0]);
	close(fds[1]);
	actor_kill(self->peer);
	EXPECT_TRUE(nothing_is_left());
}

TEST_F(dmabuf, device_attaches_and_maps_it_once)
{
	long attaches = counter("dmabuf_attaches"), maps = counter("dma_maps"), resolves;
	long theirs = DO(self->peer, share_new_buffer, variant->gpu, 1);
	long ours = buffer_new(variant->gpu, 2), pins = counter("pins");

	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PREFETCH_GET, ours, 0, LEN, 0));
	resolves = counter("resolves");
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_GET, ours, 0, LEN, 0));
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PUT, dup(ours), 0, PAGE, PAGE));
	EXPECT_EQ(resolves, counter("resolves"));
	ASSERT_EQ(0, DO(self->peer, share_buffer, theirs, PAGE, PAGE, XRMA_READ));
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_GET, ours, 2 * PAGE, PAGE, 0));
	EXPECT_EQ(0, buffer_differs(ours, 2 * PAGE, PAGE, 1, 0));

	EXPECT_EQ(2, counter("dmabuf_attaches") - attaches);
	EXPECT_EQ(2, counter("dma_maps") - maps);
	EXPECT_EQ(pins, counter("pins"));
	EXPECT_EQ(2, objects("dmabufs"));
	EXPECT_EQ(2 * LEN, objects("dmabuf_bytes"));
}

TEST_F(dmabuf, closed_descriptor_lasts_as_long_as_its_use)
{
	long theirs = DO(self->peer, share_new_buffer, variant->gpu, 1);
	long ours = buffer_new(variant->gpu, 2), idle = buffer_new(variant->gpu, 3);
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct xrma_cqe cqes[4];

	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_GET, idle, 0, PAGE, 0));
	for (int i = 0; i < 4; i++)
		xrma_prep_dmabuf(xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, NULL, LEN / 4,
					   &board->key, i * LEN / 4), ours, i * LEN / 4);
	ASSERT_EQ(4, xrma_submit(queue));
	close(ours);
	close(idle);
	ASSERT_EQ(0, DO(self->peer, close, theirs));
	ASSERT_EQ(4, xrma_wait(queue, cqes, 4, 4, -1, 0));
	for (int i = 0; i < 4; i++)
		ASSERT_OK(xrma_check(ctx, &cqes[i]));
	EXPECT_TRUE(objects_reach("dmabufs", 1));

	ASSERT_OK(xrma_get(ep, board->bytes, 8192, &board->key, LEN - 8192, 0));
	EXPECT_EQ(0, differs_at(board->bytes, 8192, 2, LEN - 8192));
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	EXPECT_TRUE(nothing_is_left());
}

/* Counts its transfers in the board's first word, until one fails. Returns that one's errno. */
static long transfer_until_failure(long fd)
{
	while (!run_dmabuf(NULL, board->words[0] % 2 ? XRMA_OP_GET : XRMA_OP_PUT, fd, 0, LEN, 0))
		__atomic_add_fetch(&board->words[0], 1, __ATOMIC_RELAXED);
	return errno;
}

static void await_transfers(struct actor *actor, long nr)
{
	nr += __atomic_load_n(&board->words[0], __ATOMIC_RELAXED);
	while (__atomic_load_n(&board->words[0], __ATOMIC_RELAXED) < nr)
		must(actor_busy(actor, 1));
}

static long connect_to(const char *host)
{
	ep = xrma_connect(ctx, host ? host : address(), board->port, RDMA);
	return ep ? 0 : -errno;
}

TEST_F(dmabuf, killing_either_side_leaves_nothing)
{
	struct actor *clients[] = { actor_start(), actor_start() };
	long fd, err;

	DO(self->peer, share_new_buffer, variant->gpu, 1);
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, DO(clients[i], connect_to, NULL));
		fd = DO(clients[i], buffer_new, variant->gpu, 2);
		await_transfers(BEGIN(clients[i], transfer_until_failure, fd), 2);
		actor_kill(i ? self->peer : clients[i]);
		EXPECT_TRUE(objects_reach("dmabufs", 1));
	}
	err = actor_result(clients[1]);
	EXPECT_TRUE(err == ECONNRESET || err == EOWNERDEAD || err == EKEYREVOKED)
		TH_LOG("%ld", err);
	ASSERT_EQ(0, DO(clients[1], close, fd));
	EXPECT_TRUE(nothing_is_left());
}

TEST_F(dmabuf, removed_device_detaches_it_and_another_goes_on)
{
	long ours = share_new_buffer(variant->gpu, 1), attaches = counter("dmabuf_attaches");
	long theirs = DO(self->peer, buffer_new, variant->gpu, 1), err;

	add_device(1);
	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, DO(self->peer, connect_to, "10.78.1.1"));
	await_transfers(BEGIN(self->peer, transfer_until_failure, theirs), 2);
	if (variant->gpu)
		ASSERT_EQ(1, state(ours).mappings);
	ASSERT_EQ(0, shell("rdma link delete xt1"));
	if (variant->gpu)
		EXPECT_EQ(0, state(ours).attachments + state(ours).mappings + state(ours).pins);
	err = actor_result(self->peer);
	EXPECT_TRUE(err == ENODEV || err == ECONNRESET) TH_LOG("%ld", err);

	ASSERT_EQ(0, DO(self->peer, connect_to, NULL));
	fill_buffer(ours, 0, LEN, 2);
	ASSERT_EQ(0, DO(self->peer, run_dmabuf, NULL, XRMA_OP_GET, theirs, 0, LEN, 0));
	EXPECT_EQ(0, DO(self->peer, buffer_differs, theirs, 0, LEN, 2, 0));
	EXPECT_EQ(4, counter("dmabuf_attaches") - attaches);

	ASSERT_EQ(0, unshare_key(&board->key) || close(ours) || DO(self->peer, close, theirs));
	EXPECT_TRUE(nothing_is_left());
}

SUITE(gpu, set_up(self->peer))

TEST_F(gpu, buffer_is_pinned_only_where_the_kernel_sends_no_notice)
{
	long fd = buffer_new(true, 1);
	bool pinned = state(fd).core_pins;

	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PUT, fd, 0, PAGE, 0));
	EXPECT_EQ(pinned, state(fd).pins);
	EXPECT_EQ(pinned ? -EBUSY : 0, act(fd, EXPORTER_MOVE));
	EXPECT_EQ(pinned, state(fd).mappings);
}

TEST_F(gpu, move_recalls_the_leases)
{
	long fd = DO(self->peer, share_new_buffer, true, 1), attaches = counter("dmabuf_attaches");
	long recalls = counter("recalls"), moves = counter("dmabuf_moves");
	char *ours = map_small(LEN);

	ASSERT_OK(xrma_get(ep, ours, LEN, &board->key, 0, 0));
	ASSERT_LT(0, objects("leases_held"));
	ASSERT_EQ(0, DO(self->peer, act, fd, EXPORTER_FORCE_MOVE));
	EXPECT_EQ(0, read_number("/sys/kernel/debug/xrma_adapter/valid_mrs"));
	EXPECT_LT(recalls, counter("recalls"));
	EXPECT_EQ(1, counter("dmabuf_moves") - moves);

	fill(ours, LEN, 2);
	ASSERT_OK(xrma_get(ep, ours, LEN, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, LEN, 1));
	fill(ours, LEN, 3);
	ASSERT_OK(xrma_put(ep, ours, LEN, &board->key, 0, 0));
	EXPECT_EQ(0, DO(self->peer, buffer_differs, fd, 0, LEN, 3, 0));
	EXPECT_EQ(0, DO(self->peer, late_writes, fd));
	EXPECT_EQ(1, counter("dmabuf_attaches") - attaches);
}

/* Puts the first half of @fd and gets it back into the second, until the board says stop. */
static long echo_until_told(long fd)
{
	for (long seed = 2; !__atomic_load_n(&board->words[1], __ATOMIC_RELAXED); seed++) {
		fill_buffer(fd, 0, LEN / 2, seed);
		must(!run_dmabuf(NULL, XRMA_OP_PUT, fd, 0, LEN / 2, 0));
		must(!run_dmabuf(NULL, XRMA_OP_GET, fd, LEN / 2, LEN / 2, 0));
		must(!buffer_differs(fd, LEN / 2, LEN / 2, seed, 0));
		__atomic_add_fetch(&board->words[0], 1, __ATOMIC_RELAXED);
	}
	return 0;
}

TEST_F(gpu, both_sides_move_under_traffic)
{
	long fds[] = { share_new_buffer(true, 1), buffer_new(true, 1) };
	long moves = counter("dmabuf_moves"), lost = counter("links_lost");
	struct actor *client = actor_start();

	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, DO(client, connect_to, NULL));
	await_transfers(BEGIN(client, echo_until_told, fds[1]), 1);
	for (int i = 0; counter("dmabuf_moves") - moves < scaled(160); i++) {
		ASSERT_EQ(0, act(fds[i % 2], EXPORTER_FORCE_MOVE));
		/* The moves fall at every point of a transfer. */
		must(actor_busy(client, 1 + i * 7 % 40));
	}
	await_transfers(client, 1);
	__atomic_store_n(&board->words[1], 1, __ATOMIC_RELAXED);
	EXPECT_EQ(0, actor_result(client));
	EXPECT_EQ(0, late_writes(fds[0]) + late_writes(fds[1]));
	EXPECT_EQ(lost, counter("links_lost"));
}

TEST_F(gpu, silent_holder_loses_its_link_before_a_move_ends)
{
	long fd = share_new_buffer(true, 1), timeouts = counter("recall_timeouts");
	char byte;

	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, shell("chmod a+rw /dev/infiniband/*"));
	enlist(self->peer, PAGE, XRMA_WIRE_MAY_WRITE);
	ASSERT_EQ(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, 1));
	copy(fd, false, &byte, 0, 1);
	ASSERT_EQ(ROGUE_BYTE, byte);

	set("recall_timeout_ms", "500");
	ASSERT_EQ(0, act(fd, EXPORTER_FORCE_MOVE));
	EXPECT_EQ(1, counter("recall_timeouts") - timeouts);
	EXPECT_EQ(0, read_number("/sys/kernel/debug/xrma_adapter/valid_mrs"));
	EXPECT_NE(IBV_WC_SUCCESS, DO(self->peer, rogue_write, 0, 1));
	EXPECT_EQ(0, late_writes(fd));
}

static long pin_for_the_peer(void)
{
	struct xrma_pinned pinned;

	must(!xrma_pin(ep, board->bytes, PAGE, RW, &pinned));
	xrma_verbs_key(&board->key, pinned.addr, PAGE, pinned.rkey);
	return 0;
}

/* A plain peer that reads no message blocks the queue pair, and all that is behind. */
TEST_F(gpu, peer_that_holds_up_a_put_loses_its_link_before_a_move_ends)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 16);
	long fd = buffer_new(true, 1), posted;
	struct xrma_cqe cqe;

	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_PLAIN, .recv_depth = 4));
	DO(self->peer, pin_for_the_peer);
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PUT, fd, 0, PAGE, 0));
	ASSERT_EQ(0, differs(board->bytes, PAGE, 1));
	EXPECT_FAILS(EOPNOTSUPP, run_dmabuf(NULL, XRMA_OP_SEND, fd, 0, 8, 0));
	EXPECT_TRUE(error_says("use put and get"));

	posted = counter("work_requests");
	for (int i = 0; i < 12; i++)
		xrma_prep(xrma_queue_next(queue), XRMA_OP_SEND, ep, "unread", 7, NULL, 0);
	xrma_prep_dmabuf(xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, ep, NULL, PAGE, &board->key,
				   0), fd, 0);
	ASSERT_EQ(13, xrma_submit(queue));
	ASSERT_EQ(13, counter("work_requests") - posted);

	set("recall_timeout_ms", "500");
	ASSERT_EQ(0, act(fd, EXPORTER_FORCE_MOVE));
	do {
		ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	} while (cqe.opcode != XRMA_OP_PUT);
	EXPECT_EQ(-ETIMEDOUT, cqe.status);
}

static struct xrma_sqe *queue_get(struct xrma_queue *queue, int fd)
{
	struct xrma_sqe *sqe = xrma_queue_next(queue);

	return xrma_prep_dmabuf(xrma_prep(sqe, XRMA_OP_GET, ep, NULL, LEN, &board->key, 0), fd, 0);
}

TEST_F(gpu, no_byte_moves_before_the_fences_have_signalled)
{
	long theirs = DO(self->peer, share_new_buffer, true, 1), ours = buffer_new(true, 2);
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct xrma_cqe cqe;

	ASSERT_EQ(0, act(ours, EXPORTER_ADD_FENCE));
	ASSERT_EQ(0, DO(self->peer, act, theirs, EXPORTER_ADD_FENCE));
	queue_get(queue, ours);
	ASSERT_EQ(1, xrma_submit(queue));
	await_mapping(ours);
	DO(self->peer, await_mapping, theirs);

	DO(self->peer, fill_buffer, theirs, 0, LEN, 3);
	EXPECT_EQ(0, objects("leases_held"));
	ASSERT_EQ(0, DO(self->peer, act, theirs, EXPORTER_SIGNAL_FENCE));
	ASSERT_TRUE(objects_reach("leases_held", 1));

	fill_buffer(ours, 0, LEN, 4);
	EXPECT_EQ(0, xrma_reap(queue, &cqe, 1));
	ASSERT_EQ(0, act(ours, EXPORTER_SIGNAL_FENCE));
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	ASSERT_OK(xrma_check(ctx, &cqe));
	EXPECT_EQ(0, buffer_differs(ours, 0, LEN, 3, 0));
}

TEST_F(gpu, fence_holds_up_no_cancel_or_revoke_or_exit)
{
	long theirs = DO(self->peer, share_new_buffer, true, 1), ours = buffer_new(true, 2);
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	struct xrma_cqe cqe;

	ASSERT_EQ(0, act(ours, EXPORTER_ADD_FENCE));
	ASSERT_EQ(0, DO(self->peer, act, theirs, EXPORTER_ADD_FENCE));
	queue_get(queue, ours)->user_data = 1;
	ASSERT_EQ(1, xrma_submit(queue));
	await_mapping(ours);
	DO(self->peer, await_mapping, theirs);

	ASSERT_OK(xrma_cancel(queue, 1));
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	EXPECT_EQ(-ECANCELED, cqe.status);
	EXPECT_EQ(0, DO(self->peer, unshare_key, &board->key));
	actor_kill(self->peer);
	close(ours);
	EXPECT_TRUE(nothing_is_left());
}

TEST_F(gpu, fence_holds_up_no_failure_of_the_endpoint)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 4);
	long ours = buffer_new(true, 2);
	struct xrma_cqe cqe;

	DO(self->peer, share_new, LEN, 1, RW);
	ASSERT_EQ(0, act(ours, EXPORTER_ADD_FENCE));
	queue_get(queue, ours);
	ASSERT_EQ(1, xrma_submit(queue));
	await_mapping(ours);
	actor_kill(self->peer);
	ASSERT_EQ(1, xrma_wait(queue, &cqe, 1, 1, -1, 0));
	EXPECT_EQ(-ECONNRESET, cqe.status);
}

TEST_F(gpu, offsets_pass_four_gibibytes)
{
	const size_t size = 6 * GIB, memory = 6 * MIB, far = 5 * GIB - 1000, near = far % memory;
	long theirs = DO(self->peer, gpu_new, size, memory, EXPORTER_HUGE);
	long ours = gpu_new(size, memory, EXPORTER_HUGE);

	ASSERT_EQ(0, DO(self->peer, share_buffer, theirs, 0, size, RW));
	DO(self->peer, fill_buffer, theirs, near, 2 * PAGE, 1);
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_GET, ours, far + 3, 2 * PAGE, far));
	EXPECT_EQ(0, buffer_differs(ours, near + 3, 2 * PAGE, 1, 0));
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PUT, ours, far + 3, PAGE, size - PAGE));
	EXPECT_EQ(0, DO(self->peer, buffer_differs, theirs, memory - PAGE, PAGE, 1, 0));
}

TEST_F(gpu, each_device_of_a_striped_endpoint_has_its_own_mapping)
{
	long theirs = DO(self->peer, gpu_new, STRIPED, STRIPED, 0);
	long ours = gpu_new(STRIPED, STRIPED, 0);

	add_device(1);
	add_device(2);
	ASSERT_EQ(0, DO(self->peer, start_listening));
	ep = xrma_connect(ctx, "10.78.1.1", board->port, XRMA_OPTIONS(.device = "xt1,xt2"));
	ASSERT_NE(NULL, ep) TH_LOG("%s", xrma_error());
	ASSERT_EQ(0, DO(self->peer, share_buffer, theirs, 0, STRIPED, RW));
	for (int seed = 1; seed <= 2; seed++) {
		DO(self->peer, fill_buffer, theirs, 0, STRIPED, seed);
		ASSERT_OK(run_dmabuf(NULL, XRMA_OP_GET, ours, 0, STRIPED, 0));
		EXPECT_EQ(0, buffer_differs(ours, 0, STRIPED, seed, 0));
		EXPECT_EQ(2, state(ours).mappings);
		ASSERT_EQ(0, act(ours, EXPORTER_FORCE_MOVE));
		ASSERT_EQ(0, DO(self->peer, act, theirs, EXPORTER_FORCE_MOVE));
	}
	EXPECT_EQ(2, state(ours).attachments);
}

TEST_F(gpu, exporter_s_refusal_is_reported_with_its_side)
{
	long theirs = DO(self->peer, share_new_buffer, true, 1), ours = buffer_new(true, 2);
	long unreachable = gpu_new(LEN, LEN, EXPORTER_UNREACHABLE);
	long emulated = counter("emulated_bytes");
	struct xrma_cqe cqe;

	EXPECT_FAILS(EOPNOTSUPP, run_dmabuf(&cqe, XRMA_OP_GET, unreachable, 0, 8, 0));
	EXPECT_EQ(XRMA_CAUSE_ATTACH, cqe.cause);
	EXPECT_TRUE(error_says("local side, the device cannot attach"));

	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_GET, ours, 0, 8, 0));
	ASSERT_EQ(0, DO(self->peer, act, theirs, EXPORTER_REVOKE));
	EXPECT_FAILS(EOPNOTSUPP, run(&cqe, XRMA_OP_GET, board->bytes, 8, 0, 0));
	EXPECT_EQ(XRMA_CAUSE_ATTACH | XRMA_CAUSE_REMOTE, cqe.cause);
	EXPECT_TRUE(error_says("remote side, the device cannot attach"));
	EXPECT_EQ(emulated, counter("emulated_bytes"));
}

TEST_F(gpu, what_needs_the_cpu_fails_and_says_why)
{
	long theirs = DO(self->peer, share_new_buffer, true, 1), ours = buffer_new(true, 2);
	char *file = map_file(PAGE, MAP_SHARED);

	EXPECT_NONE(EOPNOTSUPP, xrma_attach(ctx, &board->key, 0, PAGE, XRMA_READ));
	EXPECT_TRUE(error_says("is a dma-buf"));
	EXPECT_FAILS(EOPNOTSUPP, xrma_fetch_add(ep, &board->key, 0, 8, 1, NULL));
	EXPECT_TRUE(error_says("has no atomics"));
	EXPECT_FAILS(EOPNOTSUPP, xrma_get(ep, file, PAGE, &board->key, 0, 0));
	EXPECT_TRUE(error_says("local side, the pages cannot be pinned"));
	/* The owner refuses the copy even if the key does not give the dma-buf away. */
	board->key.flags = RW;
	EXPECT_FAILS(EOPNOTSUPP, xrma_get(ep, file, PAGE, &board->key, 0, 0));

	pair_with(self->peer, NULL);
	EXPECT_FAILS(EOPNOTSUPP, xrma_put(ep, file, PAGE, &board->key, 0, 0));
	EXPECT_TRUE(error_says("XRMA_OPT_RDMA"));
	DO(self->peer, share_new, PAGE, 1, RW);
	EXPECT_FAILS(EOPNOTSUPP, run_dmabuf(NULL, XRMA_OP_GET, ours, 0, PAGE, 0));
	EXPECT_TRUE(error_says("XRMA_OPT_RDMA"));
	EXPECT_FAILS(EOPNOTSUPP, run_dmabuf(NULL, XRMA_OP_SEND, ours, 0, PAGE, 0));
	EXPECT_TRUE(error_says("XRMA_OPT_RDMA"));

	EXPECT_EQ(0, DO(self->peer, buffer_differs, theirs, 0, LEN, 1, 0));
	EXPECT_EQ(0, buffer_differs(ours, 0, LEN, 2, 0));
}

TEST_F(gpu, bad_input_has_its_own_errno)
{
	static const unsigned int flags[] = {
		0, RW | XRMA_EXPORT_PIN, RW | XRMA_EXPORT_LINGER, RW | XRMA_EXPORT_CPU_ATOMICS,
		RW | XRMA_EXPORT_MODE, RW | XRMA_EXPORT_WHOLE_PAGES,
	};
	long fd = buffer_new(true, 1), read_only = gpu_new(LEN, LEN, EXPORTER_READ_ONLY);
	const int not_dmabufs[] = { -1, 0, 200, fd + (1 << 24), INT32_MAX };
	const uint64_t offsets[] = { LEN - 7, LEN + 1, 1ULL << 40, UINT64_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		EXPECT_EQ(-EINVAL, share_buffer(fd, 0, LEN, flags[i]));
	EXPECT_EQ(-EINVAL, share_buffer(fd, 0, 0, RW));
	EXPECT_EQ(-EFAULT, share_buffer(fd, 8, SIZE_MAX, RW));
	EXPECT_EQ(-EFAULT, share_buffer(read_only, 0, LEN, RW));
	EXPECT_TRUE(error_says("not open for the access"));
	EXPECT_EQ(-EFAULT, share_buffer(gpu_new(LEN, LEN, EXPORTER_WRITE_ONLY), 0, LEN, XRMA_READ));
	EXPECT_EQ(0, share_buffer(read_only, 0, LEN, XRMA_READ | XRMA_EXPORT_FOR_PEERS));
	EXPECT_EQ(-EFBIG, share_buffer(gpu_new(1024 * GIB, 2 * MIB, EXPORTER_HUGE), 0, LEN, RW));

	DO(self->peer, share_new, PAGE, 1, RW);
	EXPECT_FAILS(EFAULT, run_dmabuf(NULL, XRMA_OP_GET, read_only, 0, 8, 0));
	EXPECT_FAILS(EFAULT, run_dmabuf(NULL, XRMA_OP_RECV, read_only, 0, 8, 0));
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PUT, read_only, 0, 8, 0));
	EXPECT_FAILS(EFAULT, run_dmabuf(NULL, XRMA_OP_SEND, fd, 8, SIZE_MAX, 0));
	for (size_t i = 0; i < ARRAY_SIZE(not_dmabufs); i++) {
		EXPECT_EQ(-EBADF, share_buffer(not_dmabufs[i], 0, 8, RW));
		EXPECT_FAILS(EBADF, run_dmabuf(NULL, XRMA_OP_PUT, not_dmabufs[i], 0, 8, 0));
		EXPECT_TRUE(error_says("not that of a dma-buf"));
	}
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		EXPECT_EQ(-EFAULT, share_buffer(fd, offsets[i], 8, RW));
		EXPECT_FAILS(EFAULT, run_dmabuf(NULL, XRMA_OP_PUT, fd, offsets[i], 8, 0));
	}
}

TEST_F(gpu, read_only_region_takes_no_put)
{
	long fd = DO(self->peer, buffer_new, true, 1);

	ASSERT_EQ(0, DO(self->peer, share_buffer, fd, 0, LEN, XRMA_READ));
	ASSERT_OK(xrma_get(ep, board->bytes, PAGE, &board->key, 0, 0));
	board->key.flags |= XRMA_WRITE;
	EXPECT_FAILS(EACCES, xrma_put(ep, board->bytes, PAGE, &board->key, PAGE, 0));
	EXPECT_EQ(0, DO(self->peer, buffer_differs, fd, 0, LEN, 1, 0));
}

TEST_F(gpu, idle_ones_make_room_at_a_limit_and_expire)
{
	long fds[] = { buffer_new(true, 1), buffer_new(true, 2), buffer_new(true, 3) };
	struct xrma_key key;

	DO(self->peer, share_new, PAGE, 1, RW);
	set("user_max_dmabufs", "2");
	for (int i = 0; i < 3; i++)
		ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PUT, fds[i], 0, PAGE, 0));
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(i > 0, state(fds[i]).attachments);

	set("user_max_dmabuf_bytes", "64K");
	ASSERT_OK(xrma_export_dmabuf(ctx, fds[0], 0, PAGE, RW, &key));
	EXPECT_EQ(1, objects("dmabufs"));
	EXPECT_FAILS(EDQUOT, run_dmabuf(NULL, XRMA_OP_PUT, fds[1], 0, PAGE, 0));
	EXPECT_TRUE(error_says("user_max_dmabuf_bytes"));
	ASSERT_OK(xrma_revoke(ctx, &key));
	ASSERT_OK(run_dmabuf(NULL, XRMA_OP_PUT, fds[1], 0, PAGE, 0));

	set("dmabuf_idle_ms", "1");
	EXPECT_TRUE(objects_reach("dmabufs", 0));
	EXPECT_EQ(0, state(fds[1]).attachments);
}

TEST_HARNESS_MAIN
