// SPDX-License-Identifier: GPL-2.0
/*
 * The libraries map no page for their own state, which could land in a hole that the caller has
 * exported. Each test runs in a process that has not called them yet.
 */
#include <xpmem.h>

#include "helpers.h"

/* The total of this process's mappings, apart from the heap and the stack */
static long mapped_bytes(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned long start, end;
	char line[512];
	long bytes = 0;

	while (fgets(line, sizeof(line), maps))
		if (!strstr(line, "[heap]") && !strstr(line, "[stack]") &&
		    sscanf(line, "%lx-%lx", &start, &end) == 2)
			bytes += end - start;
	fclose(maps);
	return bytes;
}

TEST(library_maps_nothing_of_its_own)
{
	long before = mapped_bytes();
	struct xrma_key key;

	ctx = xrma_open(NULL);
	ASSERT_NE(NULL, ctx);
	ASSERT_OK(xrma_export(ctx, &key, sizeof(key), RW, &key));
	ASSERT_OK(xrma_attach_cache_limit(1));
	EXPECT_FAILS(EINVAL, xrma_detach(ctx, &key));
	xrma_close(ctx);
	EXPECT_EQ(before, mapped_bytes());
}

/* Maps pages until the next one would go directly below the last, and returns that hole. */
static char *next_hole(void)
{
	char *last = NULL, *page;

	while ((page = mmap(NULL, PAGE, PROT_RW, PRIVATE, -1, 0)) + PAGE != last)
		last = page;
	must(!munmap(page, PAGE));
	return page;
}

TEST(drop_in_leaves_an_exported_hole_empty)
{
	char *hole = next_hole(), *window;
	long before = mapped_bytes();
	xpmem_segid_t segid = xpmem_make(hole, 2 * PAGE, XPMEM_PERMIT_MODE, (void *)0600);
	xpmem_apid_t apid = xpmem_get(segid, XPMEM_RDWR, XPMEM_PERMIT_MODE, NULL);

	EXPECT_EQ(before, mapped_bytes());
	window = xpmem_attach((struct xpmem_addr) { apid, 0 }, 2 * PAGE, NULL);
	ASSERT_NE(MAP_FAILED, window);
	EXPECT_EQ(0, peek(window + PAGE));
	ASSERT_EQ(-SIGBUS, peek(window));
	EXPECT_EQ(0, xpmem_detach(window) || xpmem_release(apid) || xpmem_remove(segid));
}

/* These three map pages that they share with the kernel. No key reaches those. */
TEST(shared_pages_are_holes_to_a_peer)
{
	char *source = map_small(PAGE), *hole, *window;
	struct xrma_key key, everything;
	struct xrma_info info;
	FILE *maps;
	char line[512];
	int nr = 0;

	ctx = xrma_open(NULL);
	ASSERT_OK(xrma_get_info(ctx, &info, sizeof(info)));
	ASSERT_OK(xrma_export(ctx, NULL, info.address_limit, XRMA_READ, &everything));
	ASSERT_OK(xrma_export(ctx, source, PAGE, RW, &key));
	ASSERT_TRUE(xrma_queue_create(ctx, 1) && xrma_watcher_create(ctx, 1));
	ASSERT_NE(NULL, xrma_attach(ctx, &key, 0, PAGE, RW));

	window = map_small(PAGE);
	maps = fopen("/proc/self/maps", "r");
	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, "anon_inode:") || sscanf(line, "%p", &hole) != 1)
			continue;
		ASSERT_EQ(window, xrma_attach_at(ctx, &everything, (uintptr_t)hole, PAGE, XRMA_READ,
						 window)) TH_LOG("%s", xrma_error());
		EXPECT_EQ(-SIGBUS, peek(window)) TH_LOG("%s", line);
		ASSERT_OK(xrma_detach(ctx, window));
		ASSERT_EQ(window, mmap(window, PAGE, PROT_NONE, PRIVATE | MAP_FIXED, -1, 0));
		nr++;
	}
	fclose(maps);
	/* One more is the window itself. */
	EXPECT_EQ(4, nr);
	xrma_close(ctx);
}

TEST_HARNESS_MAIN
