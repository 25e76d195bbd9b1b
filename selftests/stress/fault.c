// SPDX-License-Identifier: GPL-2.0
/*
 * Each allocation, user copy and verbs call fails in turn.
 *
 * Needs: debug
 */
#include "genl.h"
#include "helpers.h"

#define DEBUG "/sys/kernel/debug/"
#define VERBS DEBUG "xrma/fail_verbs/"
#define NO_MEMORY "page allocation failure|vmalloc error"
#define RDMA XRMA_OPT_RDMA
#define LENGTH (3 * PAGE)

static void allow_faults(void)
{
	set_file(DEBUG "failslab/ignore-gfp-wait", "N");
	set_file(DEBUG "failslab/verbose", "0");
	set_file(DEBUG "fail_page_alloc/ignore-gfp-wait", "N");
	set_file(DEBUG "fail_page_alloc/min-order", "0");
	set_file(DEBUG "fail_page_alloc/verbose", "0");
	set_file(DEBUG "fail_usercopy/verbose", "0");
	set_file(VERBS "verbose", "0");
}

SUITE(fault, allow_faults())

static int nth, nth_fd;

static void arm(void)
{
	char text[16];

	must(write(nth_fd, text, snprintf(text, sizeof(text), "%d", nth)) > 0);
}

/* Whether the fault has been taken. If not, reading might take it, and that says the same. */
static bool disarm(void)
{
	char text[16] = "";
	bool taken = pread(nth_fd, text, sizeof(text) - 1, 0) > 0 && !atoi(text);

	while (write(nth_fd, "0", 1) != 1)
		;
	return taken;
}

/*
 * Runs @step with its first, second and further chance to fail taken, until it has
 * no more. @step says whether it worked, and must when nothing fails.
 */
static bool survives(bool (*step)(void))
{
	bool worked, taken = true;

	nth_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	for (nth = 1; taken; nth++) {
		arm();
		errno = 0;
		worked = step();
		taken = disarm();
		must(worked || errno);
	}
	close(nth_fd);
	return nth > 2 && step() && excuse_traces(NO_MEMORY);
}

/* An object whose name was lost with a failed copy lasts as long as its context. */
static bool open_and_export(void)
{
	struct xrma_ctx *own = xrma_open(&(struct xrma_open_options) { 8, XRMA_CONFIG_ZCOPY });
	struct xrma_info info;
	struct xrma_key key;
	bool worked = own && !xrma_get_info(own, &info, sizeof(info)) &&
		      !xrma_export(own, board->bytes, 1, RW | XRMA_EXPORT_PIN, &key) &&
		      !xrma_revoke(own, &key);

	xrma_close(own);
	return worked;
}

static bool attach_and_touch(void)
{
	char *window = xrma_attach(ctx, &board->key, 0, LENGTH, RW | XRMA_ATTACH_UNCACHED);
	bool worked = window && !mprotect(window + PAGE, PAGE, PROT_READ);

	must(!worked || !differs(window, LENGTH, 1));
	return window && !xrma_detach(ctx, window) && worked;
}

static bool watch_and_list(void)
{
	struct xrma_watcher *watcher = xrma_watcher_create(ctx, 1);
	static char *page;
	struct xrma_watch watch;
	uint64_t fired;
	bool worked;

	page = page ? page : map_small(PAGE);
	worked = watcher && !xrma_watch(watcher, page, 1, 0, &watch) &&
		 !madvise(page, PAGE, MADV_DONTNEED) &&
		 xrma_watcher_fired(watcher, &fired, 1) == 1 &&
		 !xrma_unwatch(watcher, &watch);
	xrma_watcher_destroy(watcher);
	return worked;
}

static bool dump_and_subscribe(void)
{
	static struct genl *g;
	struct {
		struct nlmsghdr header;
		struct genlmsghdr genl;
	} request = { { sizeof(request), 0, NLM_F_REQUEST }, { XRMA_CMD_SUBSCRIBE } };
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
	bool worked;

	if (!nth) {
		g = genl_open();
		return !close(fd);
	}
	request.header.nlmsg_type = g->family;
	worked = send(fd, &request, sizeof(request), 0) > 0;
	request.header.nlmsg_flags |= NLM_F_DUMP;
	request.genl.cmd = XRMA_CMD_REGION_GET;
	worked = worked && send(fd, &request, sizeof(request), 0) > 0 &&
		 recv(fd, g->buf, sizeof(g->buf), MSG_DONTWAIT) > 0;
	close(fd);
	return worked;
}

TEST_F(fault, in_the_calls_of_one_host)
{
	DO(self->peer, share_new, LENGTH, 1, RW | XRMA_EXPORT_LINGER);
	dump_and_subscribe();
	EXPECT_TRUE(survives(open_and_export));
	EXPECT_TRUE(survives(attach_and_touch));
	EXPECT_TRUE(survives(watch_and_list));
	EXPECT_TRUE(survives(dump_and_subscribe));
}

static char *ours, *theirs;
static struct xrma_options options = {
	.size = sizeof(options), .connect_timeout_ms = 20000, .ack_timeout = 16,
};

/* Both ends are this process's, and both caches are cold. No wrong byte passes for right. */
static bool exchange(struct xrma_ctx *own, struct xrma_ep *from, struct xrma_ep *to)
{
	struct xrma_queue *queue = xrma_queue_create(own, 2);
	struct xrma_extent extents[2];
	struct xrma_cqe cqes[2];
	struct xrma_key key;
	uint64_t old;

	madvise(ours, 2 * LENGTH, MADV_DONTNEED);
	fill(theirs, LENGTH, nth);
	if (!queue || xrma_export(own, theirs, LENGTH, RW, &key) ||
	    xrma_get(from, ours, LENGTH, &key, 0, 0))
		return false;
	must(!differs(ours, LENGTH, nth));
	for (int i = 0; i < 2; i++)
		extents[i] =
			(struct xrma_extent) { (uintptr_t)ours + i * PAGE, PAGE, i * PAGE, key };
	xrma_prep(xrma_queue_next(queue), XRMA_OP_PUT, from, extents, 2, NULL, 0)->flags =
		XRMA_F_SCATTER | XRMA_F_NOTIFY;
	xrma_prep(xrma_queue_next(queue), XRMA_OP_SEND, from, ours, LENGTH, NULL, 0);
	if (xrma_submit(queue) != 2 || xrma_recv(to, theirs, LENGTH, 3000) < 0 ||
	    xrma_wait(queue, cqes, 2, 2, 3000, 0) != 2 || xrma_check(own, &cqes[0]) ||
	    xrma_check(own, &cqes[1]) || xrma_wait_notify(to, NULL, 3000))
		return false;
	must(!differs(theirs, LENGTH, nth));
	return !xrma_swap(from, &key, 0, 4, 1, &old) && !xrma_send(from, "x", 1) &&
	       xrma_recv(to, ours, 1, 3000) == 1 && xrma_cancel(queue, 1);
}

static struct xrma_ctx *own;
static struct xrma_ep *ends[2];

/* glibc's resolver aborts when a system call fails, so no name is resolved. */
static bool connect_published(void)
{
	struct xrma_address published;
	struct xrma_listener *listening = xrma_publish(own, &options, &published);

	if (!listening)
		return false;
	ends[0] = xrma_connect_address(own, &published, &options);
	ends[1] = ends[0] ? xrma_accept(listening, 3000) : NULL;
	return !xrma_unlisten(listening) && ends[1];
}

static bool connect_out_of_band(void)
{
	struct xrma_options at_once = options;
	struct xrma_address addresses[2];

	at_once.flags |= XRMA_OPT_NOWAIT;
	ends[0] = xrma_prepare(own, address(), &at_once, &addresses[0]);
	ends[1] = ends[0] ? xrma_prepare(own, NULL, &options, &addresses[1]) : NULL;
	return ends[1] && !xrma_join(ends[0], &addresses[1]) && !xrma_join(ends[1], &addresses[0]);
}

static bool pin_for_a_plain_peer(void)
{
	struct xrma_pinned pinned;

	return !xrma_pin(ends[0], ours, LENGTH, RW, &pinned) && !xrma_unpin(ends[0], &pinned);
}

static bool (*meet)(void);

static bool whole_life(void)
{
	bool worked;

	own = xrma_open(NULL);
	worked = own && meet() && (options.flags & XRMA_OPT_PLAIN ? pin_for_a_plain_peer() :
				   exchange(own, ends[0], ends[1]));
	xrma_close(own);
	return worked;
}

static void plan(bool (*how)(void), unsigned int flags)
{
	ours = map_small(2 * LENGTH);
	theirs = ours + LENGTH;
	meet = how;
	options.flags = flags;
}

TEST_F(fault, on_a_local_endpoint)
{
	plan(connect_published, 0);
	EXPECT_TRUE(survives(whole_life));
}

/* The link is shared and stays, unless the fault is the device's. */
TEST_F(fault, on_a_link)
{
	plan(connect_published, RDMA);
	ASSERT_TRUE(whole_life());
	EXPECT_TRUE(survives(whole_life));
}

/* A plain link has few buffers, and all that is done for it is done by the caller. */
TEST_F(fault, in_making_a_link)
{
	plan(connect_out_of_band, XRMA_OPT_PLAIN);
	options.recv_depth = 1;
	EXPECT_TRUE(survives(whole_life));
}

static bool lives_or_says_why(void)
{
	errno = 0;
	return whole_life() || errno;
}

static bool survives_verbs(void)
{
	bool taken = true;
	char text[16];

	set_file(VERBS "times", "0");
	set_file(VERBS "probability", "100");
	for (nth = 1; taken; nth++) {
		snprintf(text, sizeof(text), "%d", nth);
		must(!write_file(VERBS "space", text) && !write_file(VERBS "times", "1"));
		must(lives_or_says_why());
		taken = !read_number(VERBS "times");
	}
	must(!write_file(VERBS "times", "0"));
	printf("# %d calls\n", nth - 2);
	return nth > 20 && whole_life();
}

TEST_F(fault, of_verbs_through_the_cm)
{
	plan(connect_published, XRMA_OPT_PRIVATE);
	options.connect_timeout_ms = 3000;
	set("recall_timeout_ms", "1000");
	EXPECT_TRUE(survives_verbs());
}

TEST_F(fault, of_verbs_out_of_band)
{
	plan(connect_out_of_band, XRMA_OPT_PLAIN);
	EXPECT_TRUE(survives_verbs());
}

/*
 * New workers inherit the mark from kthreadd. The caches that packets come from are
 * left out: Soft-RoCE reports a read as done if it cannot allocate part of the reply.
 */
static void mark_workers(const char *on)
{
	must(!shell("for pid in 2 $(cat /proc/2/task/2/children 2>/dev/null || pgrep -P 2); do echo %s 2>&- >/proc/$pid/make-it-fail; done; true",
		    on));
	must(!shell("cd /sys/kernel/slab && for cache in kmalloc-cg-* kmalloc-*[0-9] xrma_ep radix_tree_node; do echo %s >$cache/failslab; done",
		    on));
}

/*
 * What workers do for an operation cannot be counted off, so it fails by chance.
 * The core's own workers fail too, which can leave a device without its CM.
 */
TEST_F(fault, in_workers)
{
	plan(connect_published, RDMA);
	options.connect_timeout_ms = 3000;
	options.op_timeout_ms = 3000;
	add_device(1);
	strcpy(options.device, "xt1");
	set("recall_timeout_ms", "1000");
	set_file(DEBUG "failslab/task-filter", "Y");
	set_file(DEBUG "failslab/cache-filter", "Y");
	set_file(DEBUG "failslab/times", "1000000");
	mark_workers("1");
	for (nth = 1; nth <= from_env("XRMA_ROUNDS", 30); nth++) {
		must(!write_file(DEBUG "failslab/probability", "0") && lives_or_says_why());
		must(!write_file(DEBUG "failslab/probability", "5") && lives_or_says_why());
	}
	must(!write_file(DEBUG "failslab/probability", "0"));
	mark_workers("0");
	EXPECT_GT(1000000, read_number(DEBUG "failslab/times"));

	ASSERT_EQ(0, shell("rdma link delete xt1"));
	options.device[0] = 0;
	options.connect_timeout_ms = 60000;
	options.op_timeout_ms = 0;
	EXPECT_TRUE(whole_life());
	EXPECT_TRUE(excuse_traces(NO_MEMORY));
}

TEST_HARNESS_MAIN
