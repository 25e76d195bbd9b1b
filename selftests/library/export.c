// SPDX-License-Identifier: GPL-2.0
/* Exports that are empty or are not whole pages, and extents that are wrong. */
#include "helpers.h"

FIXTURE_VARIANT(export) { unsigned int flags; };

SUITE(export, pair_with(self->peer, XRMA_OPTIONS(.flags = variant->flags)))

FIXTURE_VARIANT_ADD(export, local) { 0 };
FIXTURE_VARIANT_ADD(export, rdma) { XRMA_OPT_RDMA };

static long wait_notify(void)
{
	return xrma_wait_notify(ep, NULL, -1);
}

static void expect_empty(struct __test_metadata *_metadata, struct actor *peer)
{
	struct xrma_key *key = &board->key, forged = *key;
	struct xrma_extent extent = { .key = *key };
	struct xrma_sqe sqe;
	char byte = 0;

	EXPECT_EQ(0, xrma_key_length(key));
	ASSERT_OK(xrma_get(ep, NULL, 0, key, 0, XRMA_F_ZCOPY));
	ASSERT_OK(xrma_put(ep, &byte, 0, key, 0, XRMA_F_NOTIFY));
	EXPECT_EQ(0, DO(peer, wait_notify));
	xrma_prep(&sqe, XRMA_OP_PUT, ep, &extent, 1, NULL, 0)->flags = XRMA_F_SCATTER;
	ASSERT_OK(xrma_run(ctx, &sqe, NULL));
	ASSERT_OK(run(NULL, XRMA_OP_PREFETCH_GET, NULL, 0, 0, 0));

	EXPECT_FAILS(ERANGE, xrma_get(ep, &byte, 1, key, 0, 0));
	EXPECT_FAILS(ERANGE, xrma_put(ep, &byte, 0, key, 1, 0));
	EXPECT_FAILS(ERANGE, xrma_fetch_add(ep, key, 0, 8, 1, NULL));
	EXPECT_NONE(ERANGE, xrma_attach(ctx, key, 0, PAGE, RW));
	forged.length = htole64(PAGE);
	EXPECT_FAILS(ERANGE, xrma_put(ep, &byte, 1, &forged, 0, 0));
	EXPECT_EQ(0, objects("pinned_bytes"));
}

TEST_F(export, of_nothing_takes_only_empty_transfers)
{
	const unsigned int flags[] = { 0, XRMA_EXPORT_PIN, XRMA_EXPORT_WHOLE_PAGES };
	void *places[] = { NULL, (char *)DO(self->peer, map_small, PAGE) + 5, MAP_FAILED };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(flags); j++) {
			ASSERT_EQ(0, DO(self->peer, share, places[i], 0, RW | flags[j]));
			expect_empty(_metadata, self->peer);
			/* The others end with their context. */
			if (i == j)
				EXPECT_EQ(0, DO(self->peer, unshare_key, &board->key));
		}
	}
}

TEST_F(export, of_odd_length_can_be_rounded_out_to_pages)
{
	char *theirs = (char *)DO(self->peer, map_small, 4 * PAGE), *window, byte;
	const size_t len = PAGE + 123;

	DO(self->peer, fill, theirs, 4 * PAGE, 1);
	ASSERT_EQ(0, DO(self->peer, share, theirs, len, RW));
	EXPECT_NONE(EDOM, xrma_attach(ctx, &board->key, 0, len, RW));
	EXPECT_NE(NULL, strstr(xrma_error(), "XRMA_EXPORT_WHOLE_PAGES"));

	ASSERT_EQ(0, DO(self->peer, share, theirs, len, RW | XRMA_EXPORT_WHOLE_PAGES));
	EXPECT_EQ(2 * PAGE, xrma_key_length(&board->key));
	window = xrma_attach(ctx, &board->key, 0, len, RW);
	ASSERT_NE(NULL, window);
	EXPECT_EQ(0, differs(window, len, 1));

	/* Offsets count from the first page, and the pages beyond stay out of reach. */
	ASSERT_EQ(0, DO(self->peer, share, theirs + 2 * PAGE - 1, 2, RW | XRMA_EXPORT_WHOLE_PAGES));
	EXPECT_EQ(2 * PAGE, xrma_key_length(&board->key));
	ASSERT_OK(xrma_get(ep, board->bytes, 100, &board->key, 0, 0));
	EXPECT_EQ(0, differs_at(board->bytes, 100, 1, PAGE));
	board->key.length = htole64(3 * PAGE);
	EXPECT_FAILS(ERANGE, xrma_get(ep, &byte, 1, &board->key, 2 * PAGE, 0));

	ASSERT_EQ(0, DO(self->peer, share, theirs, PAGE, RW | XRMA_EXPORT_WHOLE_PAGES));
	EXPECT_EQ(PAGE, xrma_key_length(&board->key));
	EXPECT_EQ(-EOVERFLOW, share(theirs, SIZE_MAX, RW | XRMA_EXPORT_WHOLE_PAGES));
}

static void expect_bad_extent(struct __test_metadata *_metadata, struct xrma_extent good,
			      struct xrma_extent bad, int err)
{
	for (unsigned int i = 0; i < 3; i += 2) {
		struct xrma_extent extents[] = { good, good, good };
		struct xrma_sqe sqe;
		struct xrma_cqe cqe;
		char name[32];

		extents[i] = bad;
		xrma_prep(&sqe, XRMA_OP_GET, ep, extents, 3, NULL, 0)->flags = XRMA_F_SCATTER;
		EXPECT_FAILS(err, xrma_run(ctx, &sqe, &cqe));
		EXPECT_EQ(i + 1, cqe.extent);
		snprintf(name, sizeof(name), "at extents[%u]", i);
		EXPECT_NE(NULL, strstr(xrma_error(), name)) TH_LOG("%s", xrma_error());
	}
}

TEST_F(export, bad_extent_is_named)
{
	struct xrma_extent good = { (uintptr_t)board->bytes, 8 }, bad;
	struct xrma_cqe cqe;

	DO(self->peer, share_new, PAGE, 1, RW);
	good.key = board->key;
	bad = good;
	bad.offset = PAGE;
	expect_bad_extent(_metadata, good, bad, ERANGE);
	bad = good;
	bad.key.end = 0;
	expect_bad_extent(_metadata, good, bad, EBADMSG);
	bad = good;
	bad.reserved = 1;
	expect_bad_extent(_metadata, good, bad, EINVAL);

	/* Only the owner knows what is wrong with this one. */
	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	bad = good;
	bad.key = board->key;
	expect_bad_extent(_metadata, good, bad, EKEYREVOKED);

	EXPECT_FAILS(EKEYREVOKED, run(&cqe, XRMA_OP_GET, board->bytes, 8, 0, 0));
	EXPECT_EQ(0, cqe.extent);
}

TEST_HARNESS_MAIN
