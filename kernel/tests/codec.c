// SPDX-License-Identifier: GPL-2.0
/* KUnit: statuses, requests and keys. */
#include <kunit/test.h>

#include "rdma/control/codec.h"

static void xrma_test_statuses(struct kunit *test)
{
	unsigned int status;
	int err;

	KUNIT_EXPECT_EQ(test, xrma_status_from_wire(0), 0);
	for (status = 0; status <= XRMA_WIRE_NO_ROUTE; status++) {
		err = xrma_status_from_wire(cpu_to_le16(status));
		KUNIT_EXPECT_EQ(test, le16_to_cpu(xrma_status_to_wire(err)), status);
	}
	for (; status <= U16_MAX; status += 251)
		KUNIT_EXPECT_EQ(test, xrma_status_from_wire(cpu_to_le16(status)), -EREMOTEIO);
	for (err = 1; err <= MAX_ERRNO; err++)
		KUNIT_ASSERT_NE(test, le16_to_cpu(xrma_status_to_wire(-err)), XRMA_WIRE_OK);
}

static void xrma_test_resolves(struct kunit *test)
{
	static const u32 counts[] = {
		0, 1, XRMA_WIRE_WANTS, XRMA_WIRE_WANTS + 1, 1U << 28, U32_MAX,
	};
	struct xrma_wire_resolve resolve;
	size_t i, len;

	for (i = 0; i < ARRAY_SIZE(counts); i++) {
		size_t right = counts[i] - 1 < XRMA_WIRE_WANTS ?
			       struct_size(&resolve, wants, counts[i]) : 0;

		resolve.nr = cpu_to_le32(counts[i]);
		for (len = 0; len <= XRMA_WIRE_SIZE; len++)
			KUNIT_ASSERT_EQ(test, xrma_request_size(XRMA_WIRE_RESOLVE, &resolve, len),
					len == right ? len : 0);
	}
}

static void xrma_test_accesses(struct kunit *test)
{
	struct xrma_wire_access access = { .length = cpu_to_le16(XRMA_WIRE_DATA) };
	const size_t bare = sizeof(access);

	/* A read's answer is longer than its request. */
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_READ, &access, bare), XRMA_WIRE_DATA);
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_READ, NULL, bare - 1), 0);
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_WRITE, &access, bare), 0);
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_WRITE, &access, bare + XRMA_WIRE_DATA),
			bare + XRMA_WIRE_DATA);
	access.length = cpu_to_le16(XRMA_WIRE_DATA + 1);
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_READ, &access, bare), 0);

	access.length = cpu_to_le16(8);
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_ATOMIC, &access, bare), 0);
	access.opcode = XRMA_OP_SWAP;
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_ATOMIC, &access, bare), bare);
	access.length = cpu_to_le16(2);
	KUNIT_EXPECT_EQ(test, xrma_request_size(XRMA_WIRE_ATOMIC, &access, bare), 0);
}

static void xrma_test_keys(struct kunit *test)
{
	struct xrma_region region = { .name = { 7, "a secret" }, .length = 9 };
	struct xrma_wire_name wire;
	struct xrma_key key, cut;
	struct xrma_name name;
	size_t len;

	xrma_region_key(&region, &key);
	KUNIT_ASSERT_EQ(test, xrma_key_parse(&key, &name), 0);
	xrma_name_to_wire(&wire, &name);
	memset(&name, 0, sizeof(name));
	xrma_name_from_wire(&name, &wire);
	KUNIT_EXPECT_TRUE(test, xrma_name_equal(&name, &region.name));
	name.secret[15] ^= 1;
	KUNIT_EXPECT_FALSE(test, xrma_name_equal(&name, &region.name));

	for (len = 0; len < sizeof(key); len++) {
		memset(&cut, 0, sizeof(cut));
		memcpy(&cut, &key, len);
		KUNIT_EXPECT_EQ(test, xrma_key_parse(&cut, &name), -EBADMSG);
	}
}

static struct kunit_case xrma_codec_cases[] = {
	KUNIT_CASE(xrma_test_statuses),
	KUNIT_CASE(xrma_test_resolves),
	KUNIT_CASE(xrma_test_accesses),
	KUNIT_CASE(xrma_test_keys),
	{}
};

static struct kunit_suite xrma_codec_suite = {
	.name = "xrma_codec",
	.test_cases = xrma_codec_cases,
};

kunit_test_suite(xrma_codec_suite);
