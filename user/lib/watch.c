// SPDX-License-Identifier: LGPL-2.1-or-later
/* Watches. */

#include <sys/mman.h>
#include <unistd.h>

#include "private.h"

struct xrma_watcher {
	struct xrma_child child;
	struct xrma_ctx *ctx;
	struct xrma_watcher_args args;
	struct xrma_watch_page *page;
};

/* A forked child has the mapping too. */
static void destroy_watcher(struct xrma_child *child, bool inherited)
{
	struct xrma_watcher *watcher = (struct xrma_watcher *)child;

	if (watcher->page != MAP_FAILED)
		munmap(watcher->page, watcher->args.map_size);
	close(watcher->args.fd);
	free(watcher);
}

struct xrma_watcher *xrma_watcher_create(struct xrma_ctx *ctx, unsigned int slots)
{
	struct xrma_watcher *watcher = malloc(sizeof(*watcher));
	int err;

	if (watcher) {
		*watcher = (struct xrma_watcher) {
			.child.destroy = destroy_watcher,
			.ctx = ctx,
			.args = { .slots = slots, .fd = -1 },
			.page = MAP_FAILED,
		};
		if (!ioctl(ctx->fd, XRMA_IOC_WATCHER, &watcher->args))
			watcher->page = mmap(NULL, watcher->args.map_size, PROT_READ, MAP_SHARED,
					     watcher->args.fd, 0);
		if (watcher->page != MAP_FAILED) {
			xrma_ctx_adopt(ctx, &watcher->child);
			return watcher;
		}
	}
	err = errno;
	if (watcher)
		destroy_watcher(&watcher->child, false);
	xrma_explain(err, XRMA_DOING_WATCH, "cannot create a watcher of %u slots", slots);
	return NULL;
}

void xrma_watcher_destroy(struct xrma_watcher *watcher)
{
	if (!watcher)
		return;
	xrma_ctx_disown(watcher->ctx, &watcher->child);
	destroy_watcher(&watcher->child, false);
}

int xrma_watcher_fd(const struct xrma_watcher *watcher)
{
	return watcher->args.fd;
}

const struct xrma_watch_page *xrma_watcher_page(const struct xrma_watcher *watcher)
{
	return watcher->page;
}

int xrma_watch(struct xrma_watcher *watcher, const void *addr, size_t len, uint64_t user_data,
	       struct xrma_watch *watch)
{
	struct xrma_watch_args args = {
		.addr = (uintptr_t)addr, .length = len, .user_data = user_data,
	};

	if (ioctl(watcher->args.fd, XRMA_IOC_WATCH, &args))
		return xrma_explain(errno, XRMA_DOING_WATCH, "cannot watch %zu bytes at %p", len,
				    addr);
	*watch = (struct xrma_watch) { &watcher->page->slots[args.slot], args.value, args.slot };
	return 0;
}

int xrma_unwatch(struct xrma_watcher *watcher, const struct xrma_watch *watch)
{
	struct xrma_unwatch_args args = { watch->index, watch->value };

	if (!ioctl(watcher->args.fd, XRMA_IOC_UNWATCH, &args))
		return 0;
	return xrma_explain(errno, XRMA_DOING_WATCH, "cannot remove the watch");
}

int xrma_watcher_fired(struct xrma_watcher *watcher, uint64_t *user_data, unsigned int most)
{
	struct xrma_fired_args args = {};

	if (watcher->page->ours && !__atomic_load_n(&watcher->page->fired, __ATOMIC_ACQUIRE))
		return 0;
	if (ioctl(watcher->args.fd, XRMA_IOC_FIRED, &args))
		return xrma_explain(errno, XRMA_DOING_WATCH, "cannot list the watches");
	if (most > args.nr)
		most = args.nr;
	memcpy(user_data, args.user_data, most * sizeof(*user_data));
	return (int)most;
}
