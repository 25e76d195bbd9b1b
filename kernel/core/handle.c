// SPDX-License-Identifier: GPL-2.0
/*
 * Handles of endpoints and ids of queues. Operations and options name these by number alone,
 * so each number is given out once on the whole host. One that is stale, or that belongs to
 * another context, is then an error instead of somebody else's object.
 */
#include "core/handle.h"

/* A table takes its numbers a block at a time, which keeps its xarray dense. */
#define XRMA_HANDLE_BLOCK 64

static atomic_t xrma_handle_blocks;

/* Reserves an entry in @table, whose lock also protects *@next. The caller stores or erases it. */
int xrma_handle_reserve(struct xarray *table, u32 *next, u32 *handle)
{
	int err = -EBUSY;

	xa_lock(table);
	/* The numbers wrap after 2^31, and those still in use in this table are passed over. */
	while (err == -EBUSY) {
		if (!(*next % XRMA_HANDLE_BLOCK))
			*next = (u32)atomic_inc_return(&xrma_handle_blocks) * XRMA_HANDLE_BLOCK;
		*handle = (*next)++ & INT_MAX;
		if (*handle)
			err = __xa_insert(table, *handle, NULL, GFP_KERNEL_ACCOUNT);
	}
	xa_unlock(table);
	return err;
}
