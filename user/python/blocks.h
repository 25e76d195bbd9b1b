/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The one loop of the Python package that is in C, since it runs once for each block. */
#include <xrma.h>

/* Pairs block @local[i] of the buffer at @addr with block @remote[i] of the region. */
static void describe_blocks(struct xrma_extent *extents, size_t nr, uint64_t addr,
			    uint64_t block_size, const uint64_t *local, const uint64_t *remote,
			    const struct xrma_key *key)
{
	for (size_t i = 0; i < nr; i++)
		extents[i] = (struct xrma_extent) {
			.addr = addr + local[i] * block_size,
			.length = block_size,
			.offset = remote[i] * block_size,
			.key = *key,
		};
}
