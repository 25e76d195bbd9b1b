// SPDX-License-Identifier: GPL-2.0
/* The xrma tool's commands. doctor.sh has what 'doctor' finds. */
#include <limits.h>
#include <sys/prctl.h>

#include "helpers.h"

static void find_tool(void)
{
	char path[3 * PATH_MAX];

	snprintf(path, sizeof(path), "%s:%s", beside_me("../bin"), getenv("PATH"));
	setenv("PATH", path, 1);
}

SUITE(tool, find_tool())

/* The command succeeds, and jq finds the condition true of its list of JSON values. */
#define EXPECT_JSON(command, ...)								\
	EXPECT_EQ(0, shell("out=$(xrma --json " command ") && printf %%s \"$out\" | jq -es '"	\
			   __VA_ARGS__))
#define HOLDS "' >/dev/null || ! printf '# %%s\\n' \"$out\""

#define EXPECT_TEXT(command, pattern) \
	EXPECT_EQ(0, shell("xrma " command " 2>&1 | grep -Eq '" pattern "'"))
#define EXPECT_EXIT(status, command) \
	EXPECT_EQ(status, WEXITSTATUS(shell("xrma " command " >&- 2>&-")))

TEST_F(tool, ps_adds_up_and_names_stay_text)
{
	prctl(PR_SET_NAME, "a \"b\"\n\033[1m\\");
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	share_new(3 * MIB, 1, RW);
	share_new(MIB, 1, RW | XRMA_EXPORT_PIN);
	ASSERT_NE(NULL, xrma_attach(ctx, &board->key, 0, 64 * KIB, RW));
	EXPECT_JSON("ps", ".[0][] | select(.pid == %d) | .comm == \"a \\\"b\\\"\\n\\u001b[1m\\\\\" and [.regions, .exported_bytes, .attached_bytes, .pinned_bytes, .endpoints] == [2, 4194304, 65536, 1048576, 1]"
		    HOLDS, getpid());
	EXPECT_TEXT("ps", "comm a.x20\"b\".x0a.x1b.1m.x5c contexts 1 regions 2");
	EXPECT_JSON("ps regions",
		    ".[0] | map(.flags) == [\"read,write\", \"read,write,pin\"]" HOLDS);
	EXPECT_JSON("ps endpoints",
		    ".[0] | map(.kind, .peer) == [\"link\", \"%s\", \"link\", \"%s\"]"
		    HOLDS, address(), address());
	EXPECT_EXIT(2, "ps everything");
}

TEST_F(tool, ps_shows_listeners)
{
	ASSERT_EQ(0, start_listening());
	ASSERT_EQ(0, DO(self->peer, join_port));
	EXPECT_JSON("ps listeners", ".[0] | map(.pid, .address, .port, .kind, .backlog) == [%d, \"::\", %s, \"link\", 1]"
		    HOLDS, getpid(), board->port);
}

static void submit(struct xrma_queue *queue, enum xrma_opcode opcode, void *buf, size_t len)
{
	bool keyed = opcode == XRMA_OP_GET;

	xrma_prep(xrma_queue_next(queue), opcode, ep, buf, len, keyed ? &board->key : NULL, 0);
	must(xrma_submit(queue) == 1);
}

TEST_F(tool, ps_shows_what_operations_wait_for)
{
	struct xrma_queue *queue = xrma_queue_create(ctx, 16);
	char *buf = map_small(MIB);
	struct xrma_address address;

	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA, .recv_depth = 1));
	DO(self->peer, share_stuck);
	submit(queue, XRMA_OP_RECV, buf, 8);
	submit(queue, XRMA_OP_SEND, buf, MIB);
	submit(queue, XRMA_OP_SEND, buf, 8);
	submit(queue, XRMA_OP_GET, buf, 8);
	submit(queue, XRMA_OP_FLUSH, NULL, 0);
	ASSERT_EQ(1, DO(self->peer, await_fault));
	ep = xrma_prepare(ctx, NULL, NULL, &address);
	submit(queue, XRMA_OP_SEND, buf, 8);
	usleep(100000);
	EXPECT_JSON("ps operations", ".[0] | map(.waits_for) == [\"message\", \"receive\", \"credit\", \"resolve\", \"earlier\", \"connection\"] and all(.age_ms >= 90) and .[1].length == 1048576 and .[5].endpoint == %u"
		    HOLDS, xrma_ep_handle(ep));
	DO(self->peer, unstick);
}

static long receive_one(void)
{
	return xrma_recv(ep, board->bytes, 8, -1);
}

TEST_F(tool, ps_shows_no_queue_for_a_blocking_call)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	BEGIN(self->peer, receive_one);
	ASSERT_EQ(0, shell("until xrma ps operations | grep -q message; do :; done"));
	EXPECT_JSON("ps operations", ".[0] | map(.queue) == [0]" HOLDS);
	ASSERT_OK(xrma_send(ep, "12345678", 8));
	EXPECT_EQ(8, actor_result(self->peer));
}

TEST_F(tool, ps_and_link_count_failures_by_errno)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE));
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(xrma_get(ep, board->bytes, 8, &board->key, 0, 0));
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	for (int i = 0; i < 2; i++)
		EXPECT_FAILS(EKEYREVOKED, xrma_get(ep, board->bytes, 8, &board->key, 0, 0));
	EXPECT_FAILS(ETIMEDOUT, xrma_recv(ep, board->bytes, 8, 1));
	EXPECT_JSON("ps endpoints",
		    ".[0] | map(.failures) == [{EKEYREVOKED: 2, ETIMEDOUT: 1}, null]" HOLDS);
	EXPECT_TEXT("link", "failures EKEYREVOKED:2,ETIMEDOUT:1$");
}

TEST_F(tool, link_dev_and_stat_show_the_traffic)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_PRIVATE));
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(xrma_get(ep, board->bytes, 8, &board->key, 0, 0));
	ASSERT_EQ(0, describe());
	EXPECT_JSON("link", ".[0][0] | [.qpn, .device, .leases_held] == [%u, \"%s\", 1]" HOLDS,
		    board->info.qpn, board->info.device);
	EXPECT_JSON("dev show", ".[0][0] | .usable == \"yes\" and .zcopy_bytes == %ld" HOLDS,
		    device_counter(board->info.device, "zcopy_bytes"));
	EXPECT_JSON("stat", ".[0] | .resolves == %ld and .links == 2" HOLDS, counter("resolves"));
	EXPECT_JSON("stat -i 0.01 -n 2", "map(.resolves, .links) == [0, 2, 0, 2]" HOLDS);
	EXPECT_TEXT("stat", "^leases_held 1$");
	EXPECT_TEXT("stat ../settings", "no usable device");
	EXPECT_EXIT(2, "stat -i soon");
}

static long monitor(void)
{
	return shell("cd $XRMA_TEST_DISK && xrma -j monitor -n 1 2>ready | jq -es '.[0] | .event == \"fallback\" and .operation == \"get\" and .cause == \"unpinnable,local\"' >/dev/null");
}

TEST_F(tool, monitor_shows_a_fallback)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	DO(self->peer, share_new, PAGE, 1, RW);
	defer("rm $XRMA_TEST_DISK/ready");
	BEGIN(self->peer, monitor);
	ASSERT_EQ(0, shell("until [ -s $XRMA_TEST_DISK/ready ]; do sleep 0.1; done"));
	ASSERT_OK(xrma_get(ep, map_file(PAGE, MAP_SHARED), 8, &board->key, 0, 0));
	EXPECT_EQ(0, actor_result(self->peer));
}

TEST_F(tool, config_reads_and_writes)
{
	set("cache_max_bytes", "1");
	EXPECT_TEXT("config cache_max_bytes 64MiB", "^cache_max_bytes 67108864$");
	EXPECT_TEXT("config cache-max-bytes=lots", "unchanged");
	EXPECT_JSON("config", ".[0] | .cache_max_bytes == 67108864 and .rdma_group == \"any\"" HOLDS);
	EXPECT_TEXT("config ../dev", "no setting");
	EXPECT_EXIT(1, "config cache_max_bytes ''");
	EXPECT_EXIT(2, "frobnicate");
}

TEST_F(tool, perf_runs_each_test_and_checks_the_bytes)
{
	EXPECT_EQ(0, shell("for t in put get atomic send attach; do for k in bw lat; do xrma perf ${t}_$k -n 5 --verify --loopback -j || exit; done; done | jq -es 'add | length == 10 and all(.verified == \"yes\" and (.mib_per_s // .median_us) > 0) and map(.path) == [\"zcopy\", \"inline\", \"zcopy\", \"zcopy\", \"zcopy\", \"zcopy\", \"zcopy\", \"inline\", \"window\", \"window\"]' >/dev/null"));
	EXPECT_JSON("perf put -a -n 1 --local --verify --loopback",
		    ".[0] | length == 23 and .[22].bytes == 8388608 and all(.path == \"local\")" HOLDS);
	EXPECT_TEXT("perf put -s 1Z --loopback", "the size must be");
	EXPECT_TEXT("perf put -p 9 127.0.0.1", "start .xrma perf. there");
}

TEST_F(tool, perf_flags_work_with_and_without_the_cm)
{
	add_device(1);
	for (int cm = 0; cm < 2; cm++) {
		setenv("WAY", cm ? "-R" : "", 1);
		EXPECT_JSON("perf put $WAY -d xt1 -s 64 -I 64 -n 3 --use_hugepages --loopback",
			    ".[0][0] | [.device, .bytes, .iterations, .path, .inline_size, .page_size] == [\"xt1\", 64, 3, \"inline\", 64, 2097152]"
			    HOLDS);
		EXPECT_JSON("perf put $WAY -s 64 -I 0 -n 3 --loopback",
			    ".[0][0] | [.path, .inline_size, .page_size] == [\"zcopy\", 0, %zu]" HOLDS,
			    PAGE);
		set("user_max_mrs", "0");
		EXPECT_TEXT("perf get $WAY -s 1K -n 1 --loopback", "path emulated");
		EXPECT_TEXT("perf get $WAY -s 1K -n 1 --force-zcopy --loopback", "strict zero-copy");
		set("user_max_mrs", "100");
	}
}

static bool completes(const char *words, const char *expected)
{
	return !shell("bash -c '. \"$0\"; COMP_WORDS=(xrma %s); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _xrma; [[ ${COMPREPLY[*]} == \"%s\" ]]' '%s'",
		      words, expected, beside_me("../../user/cli/xrma.bash"));
}

TEST_F(tool, completes_in_bash)
{
	EXPECT_TRUE(completes("ps op", "operations"));
	EXPECT_TRUE(completes("d", "dev doctor"));
	EXPECT_TRUE(completes("-j config cache_", "cache_max_bytes cache_max_entries"));
	EXPECT_TRUE(completes("perf get_bw --ib-dev rx", "rxe0"));
	EXPECT_TRUE(completes("doctor --d", "--device"));
	EXPECT_TRUE(completes("doctor --device rx", "rxe0"));
}

TEST_HARNESS_MAIN
