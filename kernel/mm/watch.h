/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_WATCH_H
#define XRMA_WATCH_H

#include <linux/xarray.h>
#include <uapi/linux/xrma.h>

#include "space.h"

/**
 * struct xrma_watcher - a table of watches, and its file
 * @space: whose ranges they watch; its lock protects @page, @fired and the watches
 * @user: who is charged
 * @page: shared with the process, which cannot write it; the slots follow it
 * @size: of that mapping. One page of zeroes comes after, for other processes.
 * @slots: how many there are
 * @watches: by slot
 * @fired: those that have, oldest first
 * @wait: for one to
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

struct file *xrma_watcher_create(struct xrma_space *space, struct xrma_user *user,
				 struct xrma_watcher_args *args);
int xrma_watch_add(struct xrma_watcher *watcher, struct xrma_watch_args *args);
int xrma_watch_remove(struct xrma_watcher *watcher, u32 slot, u32 value);
int xrma_watch_list_fired(struct xrma_watcher *watcher, struct xrma_fired_args *args);

#endif /* XRMA_WATCH_H */
