/* SPDX-License-Identifier: GPL-2.0 */
/* What every test starts with, and the checks that it ends with. */
#ifndef FIXTURE_H
#define FIXTURE_H

struct board {
	struct xrma_key key;
	struct xrma_key keys[8];
	struct xrma_address address;
	struct xrma_options options;
	struct xrma_ep_info info;
	char port[8];
	long words[16];
	char bytes[8192];
};

extern struct board *board;
/* Each process's own */
extern struct xrma_ctx *ctx;
extern struct xrma_listener *listener;
extern struct xrma_ep *ep;

/* Ends the test, for what is not its subject */
#define must(ok) must_(!!(ok), #ok, __FILE__, __LINE__)
void must_(bool ok, const char *what, const char *file, int line);

void test_begin(void);
bool test_end(void);

#ifndef TEST_SECONDS
#define TEST_SECONDS 600
#endif

#ifndef HELPERS_ONLY
#include "kselftest_harness.h"

/* For a hang, on the slowest guest. No test depends on it. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT TEST_SECONDS

/* Every test ends by checking that each object it made is gone. */
#define SUITE(name, setup)						\
	FIXTURE(name) { struct actor *peer; };				\
	FIXTURE_SETUP(name)						\
	{								\
		test_begin();						\
		self->peer = actor_start();				\
		setup;							\
	}								\
	FIXTURE_TEARDOWN(name)						\
	{								\
		EXPECT_TRUE(test_end());				\
	}

#define ASSERT_OK(call) ASSERT_EQ(0, call) TH_LOG("%s", xrma_error())
#define EXPECT_FAILS(err, call) EXPECT_EQ(err, (long)(call) == -1 ? errno : 0)
#define EXPECT_NONE(err, call) EXPECT_EQ(err, (call) ? 0 : errno)
#endif

#endif /* FIXTURE_H */
