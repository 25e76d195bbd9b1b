// SPDX-License-Identifier: GPL-2.0
/*
 * What xrma asks of an adapter and its fabric, and what it leaves of them to other programs.
 * Needs: adapter
 */
#include "adapter.h"
#include "rogue.h"
#include "udmabuf.h"

#define RDMA	XRMA_OPT_RDMA
#define VLAN	"10.79.0.1"
#define CGROUP	"/sys/fs/cgroup/limited"

SUITE(device, (void)0)

static struct xrma_ep_info info(void)
{
	must(!describe());
	return board->info;
}

/* Returns the paths of a put of @len bytes, which must arrive. */
static int put_paths(struct actor *owner, size_t len)
{
	char *theirs = (char *)DO(owner, share_new, len, 1, RW), *ours = map_small(len);
	struct xrma_cqe cqe;

	fill(ours, len, 2);
	must(!run(&cqe, XRMA_OP_PUT, ours, len, 0, 0) && !DO(owner, differs, theirs, len, 2));
	return cqe.paths;
}

TEST_F(device, inline_put_of_any_length_arrives)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA));
	ASSERT_EQ(granted_inline(220), info().inline_size);
	for (size_t len = 1; len < 256; len += 23) {
		int path = len > granted_inline(220) ? XRMA_PATH_ZCOPY : XRMA_PATH_INLINE;

		EXPECT_EQ(path, put_paths(self->peer, len));
	}
}

TEST_F(device, keepalive_keeps_the_link)
{
	long lost = counter("links_lost"), posted;

	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA));
	ASSERT_EQ(XRMA_PATH_ZCOPY, put_paths(self->peer, PAGE));
	posted = counter("work_requests");
	while (counter("work_requests") == posted)
		usleep(100000);
	EXPECT_EQ(XRMA_PATH_ZCOPY, put_paths(self->peer, PAGE));
	EXPECT_EQ(lost, counter("links_lost"));
}

TEST_F(device, deepest_send_queue_is_cut_to_fit)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA, .send_depth = 16384));
	EXPECT_LE(512, info().send_depth);
	EXPECT_EQ(XRMA_PATH_ZCOPY, put_paths(self->peer, MIB));
}

TEST_F(device, huge_pages_reach_the_right_bytes)
{
	char *theirs = (char *)DO(self->peer, map_huge, 4 * MIB), *ours = map_small(PAGE);

	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA));
	DO(self->peer, fill, theirs, 4 * MIB, 1);
	ASSERT_EQ(0, DO(self->peer, share, theirs + PAGE, 4 * MIB - PAGE, RW));
	for (size_t at = 0; at < 4 * MIB - PAGE; at += 67 * PAGE) {
		ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, at, XRMA_F_ZCOPY));
		ASSERT_EQ(0, differs_at(ours, PAGE, 1, PAGE + at));
	}
	EXPECT_EQ(adapter()->huge_pages ? 2 * MIB : PAGE, info().page_size);
}

static long share_udmabuf(void)
{
	int memfd;

	return xrma_export_dmabuf(ctx, udmabuf_new(PAGE, &memfd), 0, PAGE, RW, &board->key);
}

TEST_F(device, dma_buf_needs_a_device_that_does_dma)
{
	int err = getenv("XRMA_TEST_DMA") ? 0 : EOPNOTSUPP, memfd;
	struct xrma_cqe cqe;

	pair_with(self->peer, XRMA_OPTIONS(.flags = RDMA));
	DO(self->peer, share_new, PAGE, 1, RW);
	EXPECT_FAILS(err, run_dmabuf(&cqe, XRMA_OP_GET, udmabuf_new(PAGE, &memfd), 0, PAGE, 0));
	EXPECT_EQ(err ? XRMA_CAUSE_ATTACH : 0, cqe.cause);
	ASSERT_EQ(0, DO(self->peer, share_udmabuf));
	EXPECT_FAILS(err, run(&cqe, XRMA_OP_GET, map_small(PAGE), PAGE, 0, 0));
	EXPECT_EQ(err ? XRMA_CAUSE_ATTACH | XRMA_CAUSE_REMOTE : 0, cqe.cause);
}

/* Returns why a lease for atomics is refused, or 0 if it is granted. */
static long rogue_ask_for_atomics(void)
{
	must(!rogue_resolve(0, 8, XRMA_WIRE_MAY_READ | XRMA_WIRE_MAY_WRITE | XRMA_WIRE_MAY_ATOMIC));
	return ((struct xrma_wire_grant *)in.body)->cause;
}

/* Only a peer with the first release of the module asks for such a lease. */
TEST_F(device, lease_for_atomics_never_costs_the_link)
{
	bool granted = adapter()->atomics;

	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, shell("chmod a+rw /dev/infiniband/*"));
	share_new(PAGE, 1, RW);
	enlist(self->peer, PAGE, XRMA_WIRE_MAY_READ);
	EXPECT_EQ(granted ? 0 : XRMA_CAUSE_ATOMIC, DO(self->peer, rogue_ask_for_atomics));
	EXPECT_EQ(XRMA_WIRE_UNSUPPORTED, DO(self->peer, unknown_call));
	EXPECT_EQ(granted, read_number(MODEL "valid_atomic_mrs"));
}

/* Whether a listener's side was over a limit. siw does not pass on why a connect is refused. */
static bool listener_has_no_room(long err)
{
	if (iwarp())
		return err == -ECONNREFUSED || err == -ECONNRESET;
	return err == -EDQUOT;
}

static long connect_privately(void)
{
	const struct xrma_options *options = XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE);

	return xrma_connect(ctx, "10.78.1.1", board->port, options) ? 0 : -errno;
}

/* Makes private links on the device xt1 until that fails, and returns how many it has made. */
static long connect_to_the_limit(void)
{
	long nr = 0, err;

	while (!(err = connect_privately()))
		nr++;
	return err == -EDQUOT ? nr : err;
}

TEST_F(device, one_user_gets_a_share_of_the_queue_pairs)
{
	struct actor *other = actor_start();

	set_file(MODEL_PARAMETER "max_qp", "16");
	add_device(1);
	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, DO(self->peer, become, 1001));
	ASSERT_EQ(0, DO(other, become, 1002));
	/* The listener's user has the other end of each link, and a share like any other. */
	EXPECT_EQ(4, DO(self->peer, connect_to_the_limit));
	EXPECT_TRUE(listener_has_no_room(DO(other, connect_privately)));
	ASSERT_TRUE(objects_reach("links", 8));
	ASSERT_EQ(0, DO(other, start_listening));
	EXPECT_EQ(0, DO(self->peer, connect_to_the_limit));
	EXPECT_EQ(2, DO(other, connect_to_the_limit));

	ASSERT_TRUE(objects_reach("links", 12));
	set("user_max_device_percent", "32");
	EXPECT_EQ(2, DO(self->peer, connect_to_the_limit));
}

TEST_F(device, one_user_gets_a_share_of_the_mrs)
{
	char *ours = map_small(PAGE);

	/* On iWARP each queue pair takes 16 of them for itself. */
	set_file(MODEL_PARAMETER "max_mr", "128");
	add_device(1);
	ASSERT_EQ(0, DO(self->peer, start_listening));
	ep = xrma_connect(ctx, "10.78.1.1", board->port, XRMA_OPTIONS(.flags = RDMA));
	ASSERT_NE(NULL, ep) TH_LOG("%s", xrma_error());
	for (int i = 0; i < 140; i++) {
		DO(self->peer, share_new, PAGE, i, RW);
		ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, XRMA_F_ZCOPY));
		ASSERT_EQ(0, differs(ours, PAGE, i));
	}
	EXPECT_EQ(32, objects("mrs"));
}

static long connect_to(const char *host)
{
	return xrma_connect(ctx, host, board->port, XRMA_OPTIONS(.flags = RDMA)) ? 0 : -errno;
}

TEST_F(device, rdma_cgroup_keeps_a_job_off_a_device)
{
	static const char * const limits[] = { "hca_handle=0", "hca_handle=max hca_object=0" };

	add_device(1);
	/* The job could otherwise share the link that this process has. */
	set("job_cgroup_depth", "0");
	/* The kernel corrupts a list if a cgroup goes while it has a limit. */
	defer("echo xt1 hca_handle=max hca_object=max >" CGROUP "/rdma.max; rmdir " CGROUP);
	ASSERT_EQ(0, shell("echo +rdma >/sys/fs/cgroup/cgroup.subtree_control && mkdir " CGROUP));
	ASSERT_EQ(0, shell("echo %d >" CGROUP "/cgroup.procs", self->peer->pid));
	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, connect_to("10.78.1.1"));
	ASSERT_EQ(0, DO(self->peer, connect_to, "10.78.1.1"));

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		ASSERT_EQ(0, shell("echo xt1 %s >" CGROUP "/rdma.max", limits[i]));
		EXPECT_EQ(-EDQUOT, DO(self->peer, connect_to, "10.78.1.1"));
		EXPECT_EQ(0, DO(self->peer, connect_to, address()));
	}
	ASSERT_EQ(0, DO(self->peer, start_listening));
	EXPECT_TRUE(listener_has_no_room(connect_to("10.78.1.1")));
	EXPECT_EQ(0, connect_to(address()));
}

static long prepare_address(const char *towards, struct xrma_address *where)
{
	ep = xrma_prepare(ctx, towards, &board->options, where);
	return ep ? 0 : -errno;
}

static long join_address(const struct xrma_address *where)
{
	return xrma_join(ep, where) ? -errno : 0;
}

static void pair_out_of_band(struct actor *peer, const char *host)
{
	struct xrma_address *ours = (void *)board->bytes;

	must(!prepare_address(host, ours) && !DO(peer, prepare_address, host, &board->address));
	BEGIN(peer, join_address, ours);
	must(!join_address(&board->address) && !actor_result(peer));
}

/* The kernel maps this class to priority 2, and the VLAN maps that to 5. iWARP has neither. */
TEST_F(device, administrator_s_class_stands_unless_another_is_asked_for)
{
	static const struct {
		unsigned int flags;
		int traffic_class, service_level;
	} cases[] = {
		{ 0, 0x68, 5 },
		{ XRMA_OPT_SERVICE_LEVEL, 0x68, 0 },
		{ XRMA_OPT_TRAFFIC_CLASS, 0, 0 },
	};

	defer("rmdir /sys/kernel/config/rdma_cm/rxe0; umount /sys/kernel/config");
	ASSERT_EQ(0, shell("cd /sys/kernel && mount -t configfs none config && mkdir config/rdma_cm/rxe0"));
	set_file("/sys/kernel/config/rdma_cm/rxe0/ports/1/default_roce_tos", "104");
	defer("ip link delete xv");
	ASSERT_EQ(0, shell("ip link add link xr0 name xv up type vlan id 7 egress-qos-map 2:5"));
	ASSERT_EQ(0, shell("ip address add " VLAN "/24 dev xv"));
	ASSERT_EQ(0, shell("until grep -qs :0a4f:0001 /sys/class/infiniband/rxe0/ports/1/gids/[0-9]; do sleep .1; done"));

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		board->options = *XRMA_OPTIONS(.flags = RDMA | cases[i / 2].flags);
		if (i % 2) {
			pair_out_of_band(self->peer, VLAN);
		} else {
			ASSERT_EQ(0, DO(self->peer, start_listening));
			ep = xrma_connect(ctx, VLAN, board->port, &board->options);
			ASSERT_TRUE(ep && !DO(self->peer, take_peer));
		}
		for (int side = 0; side < 2; side++) {
			ASSERT_EQ(0, side ? DO(self->peer, describe) : describe());
			EXPECT_EQ(cases[i / 2].traffic_class, board->info.traffic_class);
			EXPECT_EQ(cases[i / 2].service_level, board->info.service_level);
		}
		EXPECT_EQ(cases[i / 2].traffic_class, read_number(MODEL "last_traffic_class"));
		EXPECT_EQ(cases[i / 2].service_level, read_number(MODEL "last_sl"));
	}
}

/* The model warns of any other index. */
TEST_F(device, partition_is_the_route_s_at_any_index)
{
	set_file(MODEL_PARAMETER "pkeys", "Y");
	add_device(1);
	board->options = *XRMA_OPTIONS(.device = "xt1");
	pair_out_of_band(self->peer, NULL);
	EXPECT_EQ(1, read_number(MODEL "last_pkey_index"));
	EXPECT_EQ(0xffff, info().pkey);
	EXPECT_EQ(XRMA_PATH_ZCOPY, put_paths(self->peer, PAGE));
}

TEST_HARNESS_MAIN
