// SPDX-License-Identifier: GPL-2.0
/* What an administrator turns and reads: settings, the shrinker, counters and tracepoints. */
#include "helpers.h"

SUITE(operate, { quiet_memory(); pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA)); })

static int get(void *buf, size_t len, uint64_t offset)
{
	return xrma_get(ep, buf, len, &board->key, offset, 0);
}

TEST_F(operate, defaults_reach_the_next_connection)
{
	set("inline_bytes", "48");
	set("traffic_class", "40");
	set("service_level", "5");
	set("connect_timeout_ms", "54321");
	pair_with(actor_start(), XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	ASSERT_EQ(0, describe());
	EXPECT_EQ(48, board->info.inline_size);
	EXPECT_EQ(40, board->info.traffic_class);
	EXPECT_EQ(5, board->info.service_level);
	EXPECT_EQ(54321, board->info.connect_timeout_ms);

	board->options.flags |= XRMA_OPT_ASK;
	ASSERT_EQ(0, DO(self->peer, start_listening));
	board->options.flags = XRMA_OPT_RDMA;
	set("connect_timeout_ms", "200");
	EXPECT_EQ(-ETIMEDOUT, join_port());
}

TEST_F(operate, pinning_around_saves_resolves)
{
	char *ours = map_small(PAGE);

	for (int around = 0; around < 2; around++) {
		long resolves = counter("resolves");

		set("pin_around_bytes", around ? "1M" : "0");
		DO(self->peer, share_new, MIB, 1, RW);
		for (int i = 0; i < 4; i++)
			ASSERT_OK(get(ours, 8, i * MIB / 4));
		EXPECT_EQ(around ? 1 : 4, counter("resolves") - resolves);
	}
}

TEST_F(operate, resolve_timeout_bounds_a_stuck_owner)
{
	set("resolve_timeout_ms", "200");
	DO(self->peer, share_stuck);
	/* The owner answers, so the link stays. */
	EXPECT_FAILS(ETIMEDOUT, get(board->bytes, 8, 0));
	DO(self->peer, unstick);
	set("resolve_timeout_ms", "30000");
	ASSERT_OK(get(board->bytes, 8, 0));
}

static long sleeps_in_waits(void)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 1);
	struct rusage before, after;
	struct xrma_cqe cqe;

	must(queue);
	getrusage(RUSAGE_THREAD, &before);
	for (int i = 0; i < 20; i++)
		must(xrma_wait(queue, &cqe, 1, 1, 5, 0) < 0 && errno == ETIMEDOUT);
	getrusage(RUSAGE_THREAD, &after);
	return after.ru_nvcsw - before.ru_nvcsw;
}

TEST_F(operate, spinning_waiters_do_not_sleep)
{
	long sleeps;

	set("spin_us", "0");
	sleeps = sleeps_in_waits();
	set("spin_us", "100000");
	EXPECT_GT(sleeps, sleeps_in_waits());
}

TEST_F(operate, memory_pressure_releases_idle_pins_and_no_kept_one)
{
	long shrunk = counter("cache_shrunk");
	char *ours = map_small(64 * KIB);

	share_new(PAGE, 1, RW | XRMA_EXPORT_PIN);
	DO(self->peer, share_new, 64 * KIB, 1, RW);
	ASSERT_OK(get(ours, 64 * KIB, 0));
	EXPECT_EQ(128 * KIB + PAGE, objects("pinned_bytes"));
	/* The first pass only ages what has been hit. */
	for (int pass = 0; pass < 2; pass++)
		ASSERT_EQ(0, write_file("/proc/sys/vm/drop_caches", "2"));
	EXPECT_TRUE(objects_reach("pinned_bytes", PAGE));
	EXPECT_EQ(2, counter("cache_shrunk") - shrunk);
	ASSERT_OK(get(ours, 64 * KIB, 0));
	EXPECT_EQ(0, differs(ours, 64 * KIB, 1));
}

TEST_F(operate, devices_count_their_own_under_their_names)
{
	long all = counter("zcopy_bytes");
	char *ours = map_small(PAGE);

	add_device(1);
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(get(ours, PAGE, 0));
	EXPECT_EQ(0, device_counter("xt1", "zcopy_bytes"));
	ep = xrma_connect(ctx, "10.78.1.1", board->port, &board->options);
	ASSERT_OK(get(ours, 100, 0));
	EXPECT_EQ(PAGE + 100, counter("zcopy_bytes") - all);

	defer("rdma dev set other1 name xt1");
	ASSERT_EQ(0, shell("rdma dev set xt1 name other1"));
	EXPECT_EQ(100, device_counter("other1", "zcopy_bytes"));
}

TEST_F(operate, rdma_resource_names_the_module)
{
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(get(board->bytes, 8, 0));
	ASSERT_EQ(0, describe());
	EXPECT_EQ(0, shell("rdma resource show qp lqpn %u | grep -qF '[xrma]'", board->info.qpn));
	EXPECT_EQ(0, shell("rdma resource show mr | grep -qF '[xrma]'"));
}

TEST_F(operate, tracepoints_fire)
{
	static const char * const events[] = {
		"xrma_fault: addr", "xrma_cache_pin: .*length=8192", "xrma_cache_invalidate",
		"xrma_cache_evict", "xrma_lease_grant: .*length=8192", "xrma_lease_recall",
		"xrma_lease_end", "xrma_fallback: .*length=8 cause=0x1 error=0",
	};
	char *theirs = (char *)DO(self->peer, share_new, 8192, 1, RW);

	trace_start("xrma:*");
	EXPECT_LE(0, peek(xrma_attach(ctx, &board->key, 0, PAGE, RW)));
	ASSERT_OK(get(map_small(8192), 8192, 0));
	ASSERT_OK(get(map_file(PAGE, MAP_SHARED), 8, 0));
	DO(self->peer, remap, theirs, 8192, 2);
	set("cache_max_bytes", "0");
	for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
		EXPECT_TRUE(traced(events[i]))
			TH_LOG("%s", events[i]);
	}
}

TEST_HARNESS_MAIN
