// SPDX-License-Identifier: GPL-2.0
/* Short keys and short addresses, on local endpoints and over RDMA. */
#include "adapter.h"

#define FOR_PEERS XRMA_EXPORT_FOR_PEERS

FIXTURE_VARIANT(brief) { unsigned int flags; };

static struct xrma_short_address *published;

static long publish(void)
{
	listener = xrma_publish_short(ctx, NULL, (void *)&board->address);
	return listener ? 0 : -errno;
}

static long join(unsigned int flags)
{
	ep = xrma_connect_short(ctx, (void *)&board->address, XRMA_OPTIONS(.flags = flags));
	return ep ? 0 : -errno;
}

static void meet(struct actor *peer, unsigned int flags)
{
	set("links_per_peer", "1");
	published = (void *)&board->address;
	must(!DO(peer, publish) && !join(flags) && !DO(peer, take_peer));
}

SUITE(brief, meet(self->peer, variant->flags))

FIXTURE_VARIANT_ADD(brief, local) { 0 };
FIXTURE_VARIANT_ADD(brief, rdma) { XRMA_OPT_RDMA };

/* Returns the key as one would that had been sent only its eight bytes. */
static struct xrma_key shortened(const struct xrma_key *whole)
{
	struct xrma_key key;
	uint64_t short_key;

	must(!xrma_key_shorten(whole, &short_key));
	xrma_key_expand(&key, short_key);
	return key;
}

static long get_byte(void)
{
	struct xrma_key key = shortened(&board->key);
	char byte;

	return xrma_get(ep, &byte, 1, &key, 0, 0) ? -errno : 0;
}

TEST_F(brief, address_leads_to_the_listener_and_holds_its_secret)
{
	struct xrma_short_address good = *published;

	ASSERT_TRUE(has_feature(XRMA_FEATURE_SHORT_KEYS));
	ASSERT_EQ(0, describe());
	EXPECT_EQ(variant->flags ? XRMA_EP_LINK : XRMA_EP_LOCAL, board->info.kind);
	EXPECT_TRUE(board->info.flags & XRMA_EP_SHORT_KEYS);

	published->bytes[20] ^= 1;
	EXPECT_EQ(-EKEYREJECTED, join(variant->flags));
	*published = good;
	published->bytes[63] = 0;
	EXPECT_EQ(-EBADMSG, join(variant->flags));
	*published = good;
	published->bytes[2] = 2;
	EXPECT_EQ(-EPROTONOSUPPORT, join(variant->flags));
	*published = good;
	published->bytes[3] = 5;
	EXPECT_EQ(-EBADMSG, join(variant->flags));
}

TEST_F(brief, key_serves_puts_gets_and_atomics_within_its_rights)
{
	char *owned = (char *)DO(self->peer, share_new, 2 * PAGE, 1, RW | FOR_PEERS);
	struct xrma_key whole = board->key, key = shortened(&whole);
	char *buf = map_small(2 * PAGE);
	long resolves;
	uint64_t old;

	ASSERT_OK(xrma_get(ep, buf, 2 * PAGE, &key, 0, 0));
	EXPECT_EQ(0, differs(buf, 2 * PAGE, 1));
	fill(buf, PAGE, 2);
	ASSERT_OK(xrma_put(ep, buf, PAGE, &key, PAGE, 0));
	EXPECT_EQ(0, DO(self->peer, differs, owned + PAGE, PAGE, 2));
	ASSERT_OK(xrma_swap(ep, &key, PAGE, 8, 0, &old));
	EXPECT_EQ(0, memcmp(&old, buf, 8));
	resolves = counter("resolves");
	ASSERT_OK(xrma_get(ep, buf, 8, &key, PAGE, 0));
	EXPECT_EQ(resolves, counter("resolves"));
	EXPECT_FAILS(ERANGE, xrma_get(ep, buf, 1, &key, 2 * PAGE, 0));
	EXPECT_NONE(EXDEV, xrma_attach(ctx, &key, 0, PAGE, XRMA_READ));
	ASSERT_OK(xrma_get(ep, buf, 8, &whole, 0, 0));

	DO(self->peer, share_new, PAGE, 1, XRMA_READ | FOR_PEERS);
	key = shortened(&board->key);
	EXPECT_FAILS(EACCES, xrma_put(ep, buf, 1, &key, 0, 0));
}

TEST_F(brief, key_is_never_used_twice)
{
	char *owned = (char *)DO(self->peer, share_new, PAGE, 1, RW | FOR_PEERS);
	struct xrma_key old = shortened(&board->key);

	ASSERT_EQ(0, get_byte());
	ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
	ASSERT_EQ(0, DO(self->peer, share, owned, PAGE, RW | FOR_PEERS));
	EXPECT_NE(old.id, board->key.id);
	EXPECT_FAILS(EKEYREVOKED, xrma_get(ep, board->bytes, 1, &old, 0, 0));
	EXPECT_EQ(0, get_byte());
}

TEST_F(brief, key_reaches_only_a_region_that_is_for_peers)
{
	struct xrma_key key;
	uint64_t short_key;

	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(xrma_get(ep, board->bytes, 1, &board->key, 0, 0));
	EXPECT_FAILS(EINVAL, xrma_key_shorten(&board->key, &short_key));
	xrma_key_expand(&key, le64toh(board->key.id));
	EXPECT_FAILS(EKEYREJECTED, xrma_get(ep, board->bytes, 1, &key, 0, 0));
	EXPECT_EQ(-EINVAL, share(board, PAGE, RW | FOR_PEERS | XRMA_EXPORT_MODE));
}

/* Whoever has the port gets the connection, and proves nothing. */
TEST_F(brief, key_is_refused_to_a_listener_that_its_owner_has_connected_to)
{
	share_new(PAGE, 1, RW | FOR_PEERS);
	EXPECT_EQ(-EKEYREJECTED, DO(self->peer, get_byte));
}

static long publish_in_another_context(void)
{
	ctx = xrma_open(NULL);
	return publish();
}

/* Over RDMA the others share a link with an endpoint that has the lease already. */
TEST_F(brief, key_is_refused_to_all_but_the_admitted_peers_of_its_context)
{
	struct actor *other = actor_start();
	uint64_t link;

	DO(self->peer, share_new, PAGE, 1, RW | FOR_PEERS);
	ASSERT_EQ(0, get_byte());
	ASSERT_EQ(0, describe());
	link = board->info.link;
	ASSERT_EQ(0, DO(other, join, variant->flags));
	EXPECT_EQ(0, DO(other, get_byte));

	board->options = *XRMA_OPTIONS(.flags = variant->flags);
	ASSERT_EQ(0, DO(self->peer, start_listening));
	ASSERT_EQ(0, DO(other, join_port));
	ASSERT_EQ(0, DO(other, describe));
	EXPECT_EQ(link, board->info.link);
	EXPECT_EQ(-EKEYREJECTED, DO(other, get_byte));

	ASSERT_EQ(0, DO(self->peer, publish_in_another_context));
	ASSERT_EQ(0, DO(other, join, variant->flags));
	ASSERT_EQ(0, DO(other, describe));
	EXPECT_EQ(link, board->info.link);
	EXPECT_EQ(-EXDEV, DO(other, get_byte));
	EXPECT_EQ(0, get_byte());
}

TEST_HARNESS_MAIN
