// SPDX-License-Identifier: GPL-2.0
/* What an unprivileged process cannot get. lease.c has what an rkey cannot. */
#include <sys/ioctl.h>

#include "rogue.h"

#define RDMA XRMA_OPT_RDMA

SUITE(isolation, must(!DO(self->peer, become, 1001)))

/* The errno that all ways give, or -1 if they differ */
static long try_every_way(bool write)
{
	char *buf = map_small(PAGE);
	enum xrma_opcode opcode = write ? XRMA_OP_PUT : XRMA_OP_GET;
	int errs[5];

	errs[0] = xrma_attach(ctx, &board->key, 0, PAGE, write ? RW : XRMA_READ) ? 0 : errno;
	for (int i = 0; i < 2; i++) {
		ep = xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = i * RDMA));
		errs[1 + i] = run(NULL, opcode, buf, PAGE, 0, 0) ? errno : 0;
		errs[3 + i] = !write ? errs[0] :
			      xrma_swap(ep, &board->key, 0, 8, 0, NULL) ? errno : 0;
	}
	return memcmp(errs, errs + 1, sizeof(errs) - sizeof(*errs)) ? -1 : errs[0];
}

static long attach_by_id(void)
{
	board->key.kind = XRMA_KEY_MODE;
	memset(board->key.host, 0, sizeof(board->key.host));
	return xrma_attach(ctx, &board->key, 0, PAGE, XRMA_READ) ? 0 : errno;
}

/* Even with the link's leases warm from a holder of the true key */
TEST_F(isolation, forged_keys_give_nothing)
{
	char *buf = map_small(2 * PAGE);
	struct xrma_key good;

	fill(buf, 2 * PAGE, 1);
	ASSERT_EQ(0, start_listening() || share(buf, PAGE, XRMA_READ));
	good = board->key;
	EXPECT_EQ(0, DO(self->peer, try_every_way, false));
	board->key.flags |= XRMA_WRITE;
	EXPECT_EQ(EACCES, DO(self->peer, try_every_way, true));
	memset(board->key.secret, 0, sizeof(good.secret));
	EXPECT_EQ(EKEYREJECTED, DO(self->peer, try_every_way, false));
	EXPECT_EQ(EKEYREJECTED, DO(self->peer, attach_by_id));

	ASSERT_EQ(0, share(buf + PAGE, PAGE - 1, RW));
	board->key.length = 2 * PAGE;
	EXPECT_EQ(ERANGE, DO(self->peer, try_every_way, false));
	board->key = good;
	EXPECT_EQ(-EPERM, DO(self->peer, unshare_key, &board->key));
	EXPECT_EQ(0, differs(buf, 2 * PAGE, 1));
}

/* Every call on each of the three kinds of descriptor */
static long all_are_useless(int ctx_fd, int queue_fd, int watcher_fd)
{
	const int fds[] = { ctx_fd, queue_fd, watcher_fd };
	int refused = 0;

	for (int i = 0; i < 3; i++) {
		for (int nr = 0; nr < 256; nr++) {
			char args[512] = {};

			if (!ioctl(fds[i], _IOC(_IOC_READ | _IOC_WRITE, XRMA_IOC_TYPE, nr, 512),
				   args) ||
			    (errno != EBADFD && errno != ENOTTY))
				return false;
			refused += errno == EBADFD;
		}
		if (mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fds[i], 0) != MAP_FAILED ||
		    errno != EBADFD)
			return false;
	}
	return refused > 20;
}

static long open_three(void)
{
	board->words[0] = open("/dev/xrma", O_RDWR);
	board->words[1] = dup(xrma_queue_fd(xrma_queue_create(ctx, 1)));
	board->words[2] = dup(xrma_watcher_fd(xrma_watcher_create(ctx, 1)));
	return 0;
}

TEST_F(isolation, passed_and_inherited_descriptors_are_useless)
{
	int pidfd = syscall(SYS_pidfd_open, self->peer->pid, 0), fds[3];
	struct actor *child;

	DO(self->peer, open_three);
	for (int i = 0; i < 3; i++)
		fds[i] = syscall(SYS_pidfd_getfd, pidfd, board->words[i], 0);
	EXPECT_TRUE(all_are_useless(fds[0], fds[1], fds[2]));
	for (int i = 0; i < 3; i++)
		close(fds[i]);

	open_three();
	child = actor_start();
	DO(child, become, 1002);
	EXPECT_TRUE(DO(child, all_are_useless, board->words[0], board->words[1], board->words[2]));
	for (int i = 0; i < 3; i++)
		close(board->words[i]);
}

/* Exports all its addresses through a descriptor that stays open, and becomes root. */
static long export_all_and_exec(void)
{
	struct xrma_export_args args = { .addr = 0, .flags = RW };
	struct xrma_info info;
	char path[256];

	open_three();
	must(!xrma_get_info(ctx, &info, sizeof(info)));
	args.length = info.address_limit;
	must(!ioctl(board->words[0], XRMA_IOC_EXPORT, &args));
	board->key = args.key;
	snprintf(path, sizeof(path), "%s/setuid", getenv("XRMA_TEST_DISK"));
	raise(SIGSTOP);
	return execl(path, "sleep", "600", NULL);
}

TEST_F(isolation, exec_of_a_setuid_program_ends_all_access)
{
	uintptr_t code = (uintptr_t)export_all_and_exec / PAGE * PAGE;
	char *window;

	defer("rm $XRMA_TEST_DISK/setuid");
	ASSERT_EQ(0, shell("install -m 4755 /bin/sleep $XRMA_TEST_DISK/setuid"));
	BEGIN(self->peer, export_all_and_exec);
	waitpid(self->peer->pid, NULL, WUNTRACED);
	window = xrma_attach(ctx, &board->key, code, PAGE, XRMA_READ | XRMA_ATTACH_UNCACHED);
	ASSERT_LE(0, peek(window));
	kill(self->peer->pid, SIGCONT);
	ASSERT_EQ(0, shell("until grep -q '^Uid:.1001.0' /proc/%d/status; do sleep 0.1; done",
			   self->peer->pid));
	EXPECT_EQ(-SIGBUS, peek(window));
	EXPECT_NONE(EOWNERDEAD, xrma_attach(ctx, &board->key, code, PAGE, XRMA_READ));
}

static bool is_zero(const void *bytes, size_t len)
{
	return !len || (!*(char *)bytes && !memcmp(bytes, bytes + 1, len - 1));
}

TEST_F(isolation, replies_hold_only_what_they_should)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 64);
	char *rings = mmap(NULL, 3 * 4096, PROT_READ, MAP_SHARED, xrma_queue_fd(queue), 0);
	struct xrma_address published, prepared;
	struct xrma_cqe cqe;
	size_t len;

	EXPECT_TRUE(is_zero(rings, 3 * 4096));
	munmap(rings, 3 * 4096);
	memset(&cqe, 0xff, sizeof(cqe));
	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA));
	ASSERT_OK(run(&cqe, XRMA_OP_FLUSH, NULL, 0, 0, 0));
	ASSERT_EQ(0, describe());
	EXPECT_EQ(0, cqe.extent | cqe.value | cqe.cause);
	len = strlen(board->info.device);
	EXPECT_TRUE(is_zero(board->info.device + len, sizeof(board->info.device) - len));
	EXPECT_TRUE(is_zero(board->info.peer.data + 4, sizeof(board->info.peer.data) - 4));

	ASSERT_NE(NULL, xrma_publish(ctx, NULL, &published));
	len = 64 + 16 * published.bytes[5];
	EXPECT_TRUE(is_zero(published.bytes + len, 252 - len));
	ASSERT_NE(NULL, xrma_prepare(ctx, NULL, NULL, &prepared));
	EXPECT_TRUE(is_zero(prepared.bytes + 112, 140));
}

/* Buffers are used again, so an earlier message's bytes would show in a later one's gaps. */
TEST_F(isolation, wire_has_no_leftovers)
{
	struct xrma_wire_grant *grant = (void *)in.body;
	struct xrma_wire_access read = { 30000, 4000 };
	char *buf = share_new(PAGE, 1, RW);

	memset(buf, 0xff, PAGE);
	ASSERT_EQ(0, start_listening() || rogue_connect());
	read.name.id = board->key.id;
	memcpy(read.name.secret, board->key.secret, 16);
	for (int i = 0; i < 20; i++) {
		ASSERT_TRUE(say(XRMA_WIRE_READ, &read, sizeof(read)) && !hear(XRMA_WIRE_REPLY));
		EXPECT_EQ(sizeof(in.header) + 4000, in_len);
	}
	ASSERT_EQ(0, rogue_resolve(0, 1, XRMA_WIRE_MAY_READ));
	EXPECT_EQ(sizeof(in.header) + sizeof(*grant) + sizeof(held), in_len);
	EXPECT_EQ(0, in.header.ep | in.header.reserved | grant->cause | grant->reserved);
	EXPECT_EQ(0, held.reserved | held.context);
	/* Neither a kernel address nor the owner's */
	EXPECT_GT(16 * MIB, held.iova);

	read.offset = PAGE;
	ASSERT_TRUE(say(XRMA_WIRE_READ, &read, sizeof(read)));
	EXPECT_EQ(XRMA_WIRE_OUT_OF_RANGE, hear(XRMA_WIRE_REPLY));
	EXPECT_EQ(sizeof(in.header), in_len);
	rdma_disconnect(rogue->id);
}

TEST_HARNESS_MAIN
