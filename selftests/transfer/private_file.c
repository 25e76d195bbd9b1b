// SPDX-License-Identifier: GPL-2.0
/* Reading a private mapping of a file takes the page cache's pages, and makes no copy of them. */
#include "adapter.h"

#define LEN (256 * KIB)

FIXTURE_VARIANT(private_file) { unsigned int flags; };

SUITE(private_file, pair_with(self->peer, XRMA_OPTIONS(.flags = variant->flags)))

FIXTURE_VARIANT_ADD(private_file, local) { 0 };
FIXTURE_VARIANT_ADD(private_file, rdma) { XRMA_OPT_RDMA };

/* Returns how many bytes of the mapping that begins at @addr are copies of the file's. */
static long copied_bytes(const void *addr)
{
	FILE *smaps = fopen("/proc/self/smaps", "r");
	unsigned long start, end, kib = 0;
	bool found = false;
	char line[512];

	while (fgets(line, sizeof(line), smaps)) {
		if (sscanf(line, "%lx-%lx ", &start, &end) == 2)
			found = start == (unsigned long)addr;
		else if (found && sscanf(line, "Anonymous: %lu", &kib) == 1)
			break;
	}
	fclose(smaps);
	must(found);
	return kib * KIB;
}

/* The page cache is in the movable zone if there is one, and no page is pinned there. */
static bool is_emulated(unsigned int flags)
{
	return flags && (bounced() || !shell("grep -q movablecore /proc/cmdline"));
}

static int path_of(unsigned int flags)
{
	if (!flags)
		return XRMA_PATH_LOCAL;
	return is_emulated(flags) ? XRMA_PATH_EMULATED : XRMA_PATH_ZCOPY;
}

TEST_F(private_file, region_is_served_without_a_copy)
{
	char *theirs = (char *)DO(self->peer, map_privately, LEN, PROT_READ);
	char *ours = map_small(LEN);
	long emulated = counter("emulated_bytes");
	struct xrma_cqe cqe;

	ASSERT_EQ(0, DO(self->peer, share, theirs, LEN, XRMA_READ));
	ASSERT_OK(run(&cqe, XRMA_OP_GET, ours, LEN, 0, 0));
	EXPECT_EQ(0, differs(ours, LEN, 1));
	EXPECT_EQ(0, DO(self->peer, copied_bytes, theirs));
	EXPECT_EQ(path_of(variant->flags), cqe.paths);
	EXPECT_EQ(is_emulated(variant->flags) ? LEN : 0, counter("emulated_bytes") - emulated);
}

TEST_F(private_file, strict_zero_copy_serves_it_or_names_the_remedy)
{
	char *theirs = (char *)DO(self->peer, map_privately, LEN, PROT_READ);
	char *ours = map_small(PAGE);

	ASSERT_EQ(0, DO(self->peer, share, theirs, LEN, XRMA_READ));
	EXPECT_FAILS(is_emulated(variant->flags) ? EMEDIUMTYPE : 0,
		     xrma_get(ep, ours, PAGE, &board->key, 0, XRMA_F_ZCOPY));
	if (is_emulated(variant->flags) && !bounced())
		EXPECT_NE(NULL, strstr(xrma_error(), "MAP_SHARED")) TH_LOG("%s", xrma_error());
	EXPECT_EQ(0, DO(self->peer, copied_bytes, theirs));
}

TEST_F(private_file, source_of_a_put_is_not_copied)
{
	char *theirs = (char *)DO(self->peer, share_new, LEN, 2, RW);
	char *ours = map_privately(LEN, PROT_READ);
	struct xrma_cqe cqe;

	ASSERT_OK(run(&cqe, XRMA_OP_PUT, ours, LEN, 0, 0));
	EXPECT_EQ(0, DO(self->peer, differs, theirs, LEN, 1));
	EXPECT_EQ(0, copied_bytes(ours));
	EXPECT_EQ(path_of(variant->flags), cqe.paths);
}

TEST_F(private_file, writable_mapping_is_copied_only_for_a_lease)
{
	char *theirs = (char *)DO(self->peer, map_privately, LEN, PROT_READ);
	char *ours = map_small(LEN);
	bool leased = variant->flags && !is_emulated(variant->flags);

	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, theirs + LEN / 2, LEN / 2, PROT_RW));
	ASSERT_EQ(0, DO(self->peer, share, theirs, LEN, XRMA_READ));
	ASSERT_OK(xrma_get(ep, ours, LEN, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, LEN, 1));
	EXPECT_EQ(0, DO(self->peer, copied_bytes, theirs));
	EXPECT_EQ(leased ? LEN / 2 : 0, DO(self->peer, copied_bytes, theirs + LEN / 2));
}

TEST_F(private_file, mapping_that_becomes_read_only_is_served_without_a_copy)
{
	char *theirs = (char *)DO(self->peer, map_privately, LEN, PROT_RW);
	char *ours = map_small(LEN);
	unsigned int pin = is_emulated(XRMA_OPT_RDMA) ? 0 : XRMA_EXPORT_PIN;

	ASSERT_EQ(0, DO(self->peer, share, theirs, LEN, XRMA_READ | pin));
	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, theirs, LEN, PROT_READ));
	ASSERT_OK(xrma_get(ep, ours, LEN, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, LEN, 1));
	EXPECT_EQ(0, DO(self->peer, copied_bytes, theirs));
}

TEST_F(private_file, owner_s_store_reaches_the_peer)
{
	char *theirs = (char *)DO(self->peer, map_privately, LEN, PROT_READ);
	char *ours = map_small(3 * PAGE);

	ASSERT_EQ(0, DO(self->peer, share, theirs, LEN, XRMA_READ));
	ASSERT_OK(xrma_get(ep, ours, 3 * PAGE, &board->key, 0, 0));
	ASSERT_EQ(0, differs(ours, 3 * PAGE, 1));

	ASSERT_EQ(0, DO(self->peer, sys, SYS_mprotect, theirs, LEN, PROT_RW));
	DO(self->peer, fill, theirs + PAGE, PAGE, 2);
	EXPECT_EQ(PAGE, DO(self->peer, copied_bytes, theirs));
	ASSERT_OK(xrma_get(ep, ours, 3 * PAGE, &board->key, 0, 0));
	EXPECT_EQ(0, differs(ours, PAGE, 1));
	EXPECT_EQ(0, differs(ours + PAGE, PAGE, 2));
	EXPECT_EQ(0, differs_at(ours + 2 * PAGE, PAGE, 1, 2 * PAGE));
	/* The copy is ordinary memory, wherever the file's pages are. */
	if (!bounced())
		ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, PAGE, XRMA_F_ZCOPY));
}

TEST_F(private_file, truncation_ends_the_access)
{
	char *theirs = (char *)DO(self->peer, map_privately, LEN, PROT_READ);
	char *ours = map_small(PAGE);

	ASSERT_EQ(0, DO(self->peer, share, theirs, LEN, XRMA_READ));
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, 0));
	ASSERT_EQ(0, shell("truncate -s 0 \"$XRMA_TEST_DISK/file\""));
	EXPECT_FAILS(ENXIO, xrma_get(ep, ours, PAGE, &board->key, 0, 0));
}

TEST_HARNESS_MAIN
