/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_HANDLE_H
#define XRMA_HANDLE_H

#include <linux/xarray.h>

int xrma_handle_reserve(struct xarray *table, u32 *next, u32 *handle);

#endif /* XRMA_HANDLE_H */
