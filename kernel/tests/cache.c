// SPDX-License-Identifier: GPL-2.0
/* KUnit: which ranges the cache pins, on the memory of the test's own thread. */
#include <kunit/test.h>
#include <linux/mman.h>
#include <linux/prandom.h>

#include "base/span.h"
#include "mm/miss.h"
#include "mm/pages.h"

#define XRMA_TEST_PAGES 64

struct xrma_fixture {
	struct xrma_space *space;
	unsigned long base;
};

static int xrma_test_open(struct kunit *test)
{
	struct xrma_fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);
	if (xrma_setting(cache_max_bytes) < 4 * XRMA_BLOCK_SIZE ||
	    xrma_setting(cache_max_entries) < XRMA_TEST_PAGES)
		kunit_skip(test, "the cache's limits are too low");
	f->base = kunit_vm_mmap(test, NULL, 0, 2 * XRMA_BLOCK_SIZE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, 0);
	KUNIT_ASSERT_FALSE(test, !f->base || IS_ERR_VALUE(f->base));
	f->base = ALIGN(f->base, XRMA_BLOCK_SIZE);
	/* The pages are written now, since a first write would end a read-only pin. */
	KUNIT_ASSERT_EQ(test, clear_user((void __user *)f->base, XRMA_TEST_PAGES * PAGE_SIZE), 0);
	f->space = xrma_space_open();
	KUNIT_ASSERT_NOT_NULL(test, f->space);
	test->priv = f;
	return 0;
}

static void xrma_test_close(struct kunit *test)
{
	struct xrma_fixture *f = test->priv;

	if (!f)
		return;
	xrma_space_close(f->space);
	xrma_space_put(f->space);
}

/* Asks for pages [first, end). Returns those of the result as 100 * first + end. */
static unsigned long xrma_test_get(struct kunit *test, unsigned int first, unsigned int end,
				   bool write)
{
	struct xrma_fixture *f = test->priv;
	struct xrma_want want = {
		.addr = f->base + first * PAGE_SIZE,
		.len = (end - first) * PAGE_SIZE,
		.flags = write ? XRMA_CACHE_WRITE : 0,
	};
	struct xrma_reg *reg = xrma_cache_get(f->space, &want);
	unsigned long pages;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, reg);
	KUNIT_EXPECT_GE(test, reg->writable, write);
	pages = 100 * PFN_DOWN(reg->span.start - f->base) + PFN_DOWN(reg->span.end - f->base);
	xrma_reg_put(reg);
	return pages;
}

static void xrma_test_merges(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 10, 12, true), 1012);
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 11, 20, true), 1012);
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 12, 14, true), 1014);
	/* A larger neighbour stays, until the new range has grown to its size. */
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 14, 16, true), 1416);
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 16, 18, true), 1018);
	/* So does one with other rights. */
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 18, 40, false), 1840);
}

static void xrma_test_gaps(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 20, 40, true), 2040);
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 15, 50, true), 1520);
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 30, 31, false), 2040);
	/* A write displaces the read-only pins that it overlaps. */
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 50, 60, false), 5060);
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 45, 52, true), 4552);
	KUNIT_EXPECT_EQ(test, xrma_test_get(test, 55, 56, false), 5556);
}

/* Whatever is asked and unmapped, entries stay disjoint, and hold the pages that are mapped. */
static void xrma_test_random(struct kunit *test)
{
	struct xrma_fixture *f = test->priv;
	struct rnd_state random;
	unsigned long end, got;
	struct xrma_reg *reg;
	struct page *page;
	int round;

	prandom_seed_state(&random, 1);
	for (round = 0; round < 60; round++) {
		u32 first = prandom_u32_state(&random) % (XRMA_TEST_PAGES - 8);
		u32 nr = 1 + prandom_u32_state(&random) % 8;
		unsigned long addr = f->base + first * PAGE_SIZE;

		if (round % 4 == 3)
			KUNIT_ASSERT_EQ(test, vm_mmap(NULL, addr, PAGE_SIZE, PROT_READ | PROT_WRITE,
						      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, 0),
					addr);
		got = xrma_test_get(test, first, first + nr, prandom_u32_state(&random) % 2);
		KUNIT_ASSERT_TRUE(test, got / 100 <= first && first < got % 100);

		for (end = 0; (reg = xrma_cache_from(f->space, end)); xrma_reg_put(reg)) {
			KUNIT_EXPECT_GE(test, reg->span.start, end);
			end = reg->span.end;
			KUNIT_ASSERT_EQ(test, get_user_pages_fast(end - PAGE_SIZE, 1, 0, &page), 1);
			KUNIT_EXPECT_PTR_EQ(test, page,
					    reg->pages[PFN_DOWN(xrma_reg_size(reg)) - 1]);
			put_page(page);
		}
	}
}

static void xrma_test_spans(struct kunit *test)
{
	struct xrma_span spans[] = {
		{ .set = 2, .start = 10, .end = 20 },
		{ .set = 1, .start = 30, .end = U64_MAX },
		{ .set = 2, .start = 20, .end = 21 },
		{ .set = 3, .start = 0, .end = 1 },
	};
	struct rb_root root = RB_ROOT;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(spans); i++)
		xrma_span_insert(&root, &spans[i]);
	KUNIT_EXPECT_PTR_EQ(test, xrma_span_from(&root, 2, 0), &spans[0]);
	KUNIT_EXPECT_NULL(test, xrma_span_at(&root, 2, 9));
	KUNIT_EXPECT_PTR_EQ(test, xrma_span_at(&root, 2, 19), &spans[0]);
	KUNIT_EXPECT_PTR_EQ(test, xrma_span_at(&root, 2, 20), &spans[2]);
	KUNIT_EXPECT_NULL(test, xrma_span_from(&root, 2, 21));
	KUNIT_EXPECT_PTR_EQ(test, xrma_span_at(&root, 1, U64_MAX - 1), &spans[1]);
	KUNIT_EXPECT_NULL(test, xrma_span_from(&root, 0, 0));
}

static struct kunit_case xrma_cache_cases[] = {
	KUNIT_CASE(xrma_test_spans),
	KUNIT_CASE(xrma_test_merges),
	KUNIT_CASE(xrma_test_gaps),
	KUNIT_CASE(xrma_test_random),
	{}
};

static struct kunit_suite xrma_cache_suite = {
	.name = "xrma_cache",
	.init = xrma_test_open,
	.exit = xrma_test_close,
	.test_cases = xrma_cache_cases,
};

kunit_test_suite(xrma_cache_suite);
