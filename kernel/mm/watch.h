/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_WATCH_H
#define XRMA_WATCH_H

#include <linux/xarray.h>
#include <uapi/linux/xrma.h>

#include "mm/space.h"

/**
 * struct xrma_watcher - a table of watches, and its file
 * @space: the address space that is watched; constant
 * @user: who is charged; constant
 * @page: a header and the slots, which the process maps read-only; under the space's lock
 * @size: the size of that mapping; constant. A page of zeroes follows, for other processes.
 * @slots: the number of slots; constant
 * @watches: the watches, by slot; under the xarray's own lock
 * @fired: the watches that have fired, oldest first; under the space's lock
 * @wait: woken when a watch fires
 */
struct xrma_watcher {
	struct xrma_space *space;
	struct xrma_user *user;
	struct xrma_watch_page *page;
	size_t size;
	u32 slots;
	struct xarray watches;
	struct list_head fired;
	wait_queue_head_t wait;
};

struct xrma_watcher *xrma_watcher_create(struct xrma_space *space, struct xrma_user *user,
					 struct xrma_watcher_args *args);
void xrma_watcher_free(struct xrma_watcher *watcher);
int xrma_watch_add(struct xrma_watcher *watcher, struct xrma_watch_args *args);
int xrma_watch_remove(struct xrma_watcher *watcher, u32 slot, u32 value);
int xrma_watch_list_fired(struct xrma_watcher *watcher, struct xrma_fired_args *args);

#endif /* XRMA_WATCH_H */
