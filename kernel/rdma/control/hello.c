// SPDX-License-Identifier: GPL-2.0
/* What the two sides of a link establish about each other: versions, tenants and secrets. */
#include <crypto/algapi.h>
#include <crypto/blake2s.h>
#include <linux/random.h>
#include <linux/siphash.h>

#include "base/compat.h"
#include "rdma/control/link.h"

/* This module has these features. */
#define XRMA_HELLO_FEATURES (XRMA_WIRE_FEATURE_CPU_ATOMICS | XRMA_WIRE_FEATURE_NOTIFY_WINDOW | \
			     XRMA_WIRE_FEATURE_WITHDRAW | XRMA_WIRE_FEATURE_PATHS | \
			     XRMA_WIRE_FEATURE_ENVELOPES | XRMA_WIRE_FEATURE_SHORT_KEYS | \
			     XRMA_WIRE_FEATURE_IDENTITIES)

/* These options belong to the queue pair, so all who share one must agree on them. */
struct xrma_fabric_options {
	u32 send_depth;
	u32 inline_size;
	u16 pkey;
	u8 port;
	u8 traffic_class;
	u8 service_level;
	u8 ack_timeout;
	u16 flags;
	char device[XRMA_DEVICE_LIST_MAX];
};

static void xrma_fabric_options(struct xrma_fabric_options *fabric, const struct xrma_options *o)
{
	*fabric = (struct xrma_fabric_options) {
		.send_depth = o->send_depth,
		.inline_size = o->inline_size,
		.pkey = o->pkey,
		.port = o->port,
		.traffic_class = o->traffic_class,
		.service_level = o->service_level,
		.ack_timeout = o->ack_timeout,
		.flags = o->flags &
			 (XRMA_OPT_PLAIN | XRMA_OPT_TRAFFIC_CLASS | XRMA_OPT_SERVICE_LEVEL),
	};
	memcpy(fabric->device, o->device, sizeof(fabric->device));
}

/* Returns whether an endpoint of @tenant with these options may use @link. */
bool xrma_link_suits(const struct xrma_link *link, const struct xrma_tenant *tenant,
		     const struct xrma_options *options)
{
	struct xrma_fabric_options ours, theirs;

	if (!xrma_tenant_equal(&link->tenant, tenant) ||
	    link->tenant.barred_devices != tenant->barred_devices)
		return false;
	xrma_fabric_options(&ours, &link->options);
	xrma_fabric_options(&theirs, options);
	return !memcmp(&ours, &theirs, sizeof(ours));
}

/* Returns a number that is equal on links which suit the same listeners, and tells no more. */
static u64 xrma_hello_tenant(const struct xrma_link *link)
{
	struct xrma_fabric_options fabric __aligned(SIPHASH_ALIGNMENT);
	const struct xrma_tenant *tenant = &link->tenant;
	static siphash_key_t key;
	u64 rest;

	/* Zero says that the link is never to be shared. */
	if (xrma_link_is_private(link))
		return 0;
	get_random_once(&key, sizeof(key));
	xrma_fabric_options(&fabric, &link->options);
	rest = siphash_2u64(siphash(&fabric, sizeof(fabric), &key), tenant->barred_devices, &key);
	return siphash_4u64(__kuid_val(tenant->user->uid), xrma_net_cookie(tenant->net),
			    tenant->job_cgroup, rest, &key) | 1;
}

void xrma_hello_init(struct xrma_hello *hello)
{
	get_random_bytes(hello->nonce, sizeof(hello->nonce));
}

void xrma_hello_fill(const struct xrma_link *link, struct xrma_wire_hello *wire)
{
	*wire = (struct xrma_wire_hello) {
		.magic = cpu_to_le32(XRMA_WIRE_MAGIC),
		.version = XRMA_WIRE_VERSION,
		.min_version = XRMA_WIRE_VERSION,
		.credits = cpu_to_le16(XRMA_RX_BUFFERS),
		.features = cpu_to_le64(XRMA_HELLO_FEATURES),
		.tenant = cpu_to_le64(xrma_hello_tenant(link)),
	};
	memcpy(wire->nonce, link->hello.nonce, sizeof(wire->nonce));
}

/* Checks and keeps the peer's hello. A plain peer sends none. */
int xrma_hello_receive(struct xrma_link *link, const void *data, size_t len)
{
	struct xrma_wire_hello *peer = &link->hello.peer;

	if (link->plain)
		return 0;
	if (!data || len < sizeof(*peer))
		return -EPROTO;
	memcpy(peer, data, sizeof(*peer));
	if (peer->magic != cpu_to_le32(XRMA_WIRE_MAGIC) ||
	    le16_to_cpu(peer->credits) < XRMA_WIRE_MIN_CREDITS ||
	    !memcmp(peer->nonce, link->hello.nonce, sizeof(peer->nonce)))
		return -EPROTO;
	if (peer->version < XRMA_WIRE_VERSION || peer->min_version > XRMA_WIRE_VERSION)
		return -EPROTONOSUPPORT;
	return 0;
}

static void xrma_proof_hash(struct xrma_wire_proof *proof, const struct xrma_options *options,
			    const u8 *prover, const u8 *verifier, u32 id, __be16 port)
{
	struct xrma_wire_claim claim = { .ep = cpu_to_le32(id), .port = port };
	u8 key[BLAKE2S_HASH_SIZE];

	memcpy(claim.prover, prover, sizeof(claim.prover));
	memcpy(claim.verifier, verifier, sizeof(claim.verifier));
	blake2s(NULL, 0, options->secret, sizeof(options->secret), key, sizeof(key));
	blake2s(key, sizeof(key), (u8 *)&claim, sizeof(claim), proof->bytes, sizeof(proof->bytes));
	memzero_explicit(key, sizeof(key));
}

/*
 * Proves that this side's endpoint @id knows the secret of @options, to the listener on @port.
 * Out of band the port is 0. Without a secret, the proof is zero.
 */
void xrma_proof_make(struct xrma_wire_proof *proof, const struct xrma_hello *hello,
		     const struct xrma_options *options, u32 id, __be16 port)
{
	if (xrma_options_have_secret(options))
		xrma_proof_hash(proof, options, hello->nonce, hello->peer.nonce, id, port);
	else
		memset(proof, 0, sizeof(*proof));
}

/* Returns whether the peer's endpoint @id has proved the secret of @options, or there is none. */
bool xrma_proof_check(const struct xrma_wire_proof *proof, const struct xrma_hello *hello,
		      const struct xrma_options *options, u32 id, __be16 port)
{
	struct xrma_wire_proof expected;

	if (!xrma_options_have_secret(options))
		return true;
	xrma_proof_hash(&expected, options, hello->peer.nonce, hello->nonce, id, port);
	return !crypto_memneq(&expected, proof, sizeof(expected));
}
