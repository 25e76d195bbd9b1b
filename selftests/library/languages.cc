// SPDX-License-Identifier: GPL-2.0
/* The headers as C++, and the inline functions as another language finds them. */
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <string>

#include <linux/xrma_netlink.h>
#include <xpmem.h>
#include <xrma.h>
#include <xrma_verbs.h>

static bool options_take_any_order_and_zero_the_rest()
{
	int depth = 8;
	const xrma_options *options = XRMA_OPTIONS(.secret = "a\0b", .send_depth = depth,
						   .device = "rxe0,rxe1", .flags = XRMA_OPT_RDMA,);
	const xrma_options *none = XRMA_OPTIONS();
	xrma_options expected = xrma_options();

	expected.size = sizeof(expected);
	if (memcmp(none, &expected, sizeof(expected)))
		return false;
	expected.flags = XRMA_OPT_RDMA;
	expected.send_depth = 8;
	strcpy(expected.device, "rxe0,rxe1");
	memcpy(expected.secret, "a\0b", 3);
	return !memcmp(options, &expected, sizeof(expected));
}

static bool options_reach_the_module()
{
	xrma_ctx *ctx = xrma_open(nullptr);
	xrma_listener *listener = xrma_listen(ctx, nullptr, nullptr, XRMA_OPTIONS(.secret = "yes"));
	std::string port = std::to_string(xrma_listener_port(listener));
	xrma_ep *ep = xrma_connect(ctx, "localhost", port.c_str(), XRMA_OPTIONS(.secret = "no"));
	bool refused = !ep && errno == EKEYREJECTED;
	bool admitted = xrma_connect(ctx, "localhost", port.c_str(), XRMA_OPTIONS(.secret = "yes"));

	xrma_close(ctx);
	return refused && admitted;
}

static bool inline_functions_are_symbols()
{
	auto prep = reinterpret_cast<decltype(&xrma_prep)>(dlsym(RTLD_DEFAULT, "xrma_prep"));
	auto fired = reinterpret_cast<decltype(&xrma_watch_fired)>(
		dlsym(RTLD_DEFAULT, "xrma_watch_fired"));
	const uint32_t slot = 1;
	struct xrma_watch set = { &slot, 1, 0 }, changed = { &slot, 2, 0 };
	xrma_sqe sqe;

	memset(&sqe, 0xff, sizeof(sqe));
	return prep && prep(&sqe, XRMA_OP_RECV, nullptr, &slot, 4, nullptr, 0) == &sqe &&
	       sqe.opcode == XRMA_OP_RECV && sqe.length == 4 && !sqe.flags &&
	       fired && !fired(&set) && fired(&changed);
}

/* The kselftest harness is not C++. */
#define RUN(test) report(test(), #test)

static int nr_run, nr_failed;

static void report(bool ok, const char *name)
{
	printf("%sok %d languages.%s\n", ok ? "" : "not ", ++nr_run, name);
	nr_failed += !ok;
}

int main()
{
	puts("KTAP version 1\n1..3");
	RUN(options_take_any_order_and_zero_the_rest);
	RUN(options_reach_the_module);
	RUN(inline_functions_are_symbols);
	return nr_failed != 0;
}
