// SPDX-License-Identifier: GPL-2.0
/*
 * A device that sees only copies of a process's pages. Zero-copy would give stale bytes.
 * Needs: bounce
 */
#include "leased.h"
#include "udmabuf.h"

SUITE(bounce, pair_with(self->peer, RDMA))

TEST_F(bounce, each_side_sees_the_other_s_stores)
{
	const size_t len = 300 * KIB;
	char *theirs = (char *)DO(self->peer, share_new, len, 0, RW), *ours = map_small(len);
	long emulated = counter("emulated_bytes"), pins = counter("pins");
	struct xrma_cqe cqe;

	for (int round = 1; round <= 3; round++) {
		DO(self->peer, fill, theirs, len, round);
		ASSERT_OK(run(&cqe, XRMA_OP_GET, ours, len, 0, 0));
		ASSERT_EQ(0, differs(ours, len, round));
		fill(ours, len, -round);
		ASSERT_OK(run(&cqe, XRMA_OP_PUT, ours, len, 0, 0));
		ASSERT_EQ(0, DO(self->peer, differs, theirs, len, -round));
		EXPECT_EQ(XRMA_PATH_EMULATED, cqe.paths);
		EXPECT_EQ(XRMA_CAUSE_DMA, cqe.cause & ~XRMA_CAUSE_REMOTE);
	}
	EXPECT_EQ(6 * len, counter("emulated_bytes") - emulated);
	EXPECT_EQ(pins, counter("pins"));
}

TEST_F(bounce, strict_zero_copy_names_the_cause)
{
	DO(self->peer, share_new, PAGE, 1, RW);
	EXPECT_FAILS(EMEDIUMTYPE,
		     xrma_get(ep, map_small(PAGE), PAGE, &board->key, 0, XRMA_F_ZCOPY));
	EXPECT_NE(NULL, strstr(xrma_error(), "bounced")) TH_LOG("%s", xrma_error());
	EXPECT_EQ(0, shell("grep -qx N " SYSFS "devices/%s0/zero_copy", driver()));
	ASSERT_OK(xrma_get(ep, map_small(PAGE), PAGE, &board->key, 0, 0));
}

TEST_F(bounce, dma_buf_is_refused_rather_than_copied)
{
	int memfd, fd = udmabuf_new(PAGE, &memfd);

	DO(self->peer, share_new, PAGE, 1, RW);
	EXPECT_FAILS(EOPNOTSUPP, run_dmabuf(NULL, XRMA_OP_GET, fd, 0, PAGE, 0));
	EXPECT_TRUE(error_says("bounced"));
}

static long receive_on_board(void)
{
	return xrma_recv(ep, board->bytes, sizeof(board->bytes), -1);
}

TEST_F(bounce, plain_endpoint_has_messages_and_no_pins)
{
	struct xrma_pinned pinned;

	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_PLAIN));
	EXPECT_FAILS(EOPNOTSUPP, xrma_pin(ep, map_small(PAGE), PAGE, RW, &pinned));
	EXPECT_NE(NULL, strstr(xrma_error(), "bounced")) TH_LOG("%s", xrma_error());
	ASSERT_OK(xrma_send(ep, "hello", 6));
	ASSERT_EQ(6, DO(self->peer, receive_on_board));
	EXPECT_STREQ("hello", board->bytes);
}

TEST_HARNESS_MAIN
