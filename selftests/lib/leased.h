/* SPDX-License-Identifier: GPL-2.0 */
/* Memory of an actor's that the test holds leases on. */
#ifndef LEASED_H
#define LEASED_H

#include "helpers.h"

#define RDMA	XRMA_OPTIONS(.flags = XRMA_OPT_RDMA)
#define LEN	(2 * MIB)

/* The test holds a lease on all of it afterwards. */
static inline char *lease_new(struct actor *owner, void *(*map)(size_t),
			      enum xrma_opcode prefetch)
{
	char *theirs = (char *)DO(owner, map, LEN);

	DO(owner, fill, theirs, LEN, 1);
	must(!DO(owner, share, theirs, LEN, RW) && !run(NULL, prefetch, map_small(LEN), LEN, 0, 0));
	return theirs;
}

/* Returns whether leases have been kept or recalled, as the module's feature bit says they are. */
static inline bool kept_if_pins_last(long recalls_before)
{
	return (counter("recalls") == recalls_before) == has_feature(XRMA_FEATURE_LASTING_PINS);
}

/* Returns whether the owner's stores reach the test, and the test's puts the owner. */
static inline bool coherent(struct actor *owner, char *theirs, long seed)
{
	static char ours[16 * KIB];
	const size_t at = LEN - sizeof(ours);

	DO(owner, fill, theirs + at, sizeof(ours), seed);
	must(!xrma_get(ep, ours, sizeof(ours), &board->key, at, XRMA_F_ZCOPY));
	if (differs(ours, sizeof(ours), seed))
		return false;
	fill(ours, sizeof(ours), seed + 1);
	must(!xrma_put(ep, ours, sizeof(ours), &board->key, at, XRMA_F_ZCOPY));
	return !DO(owner, differs, theirs + at, sizeof(ours), seed + 1);
}

#endif /* LEASED_H */
