// SPDX-License-Identifier: GPL-2.0
/* The ioctls: copying their structs in and out, and those that need little else. */
#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "compat.h"
#include "endpoint.h"
#include "ioctl.h"
#include "listener.h"
#include "mm/watch.h"
#include "mm/window.h"
#include "rdma/rdma.h"

union xrma_args {
	struct xrma_info info;
	struct xrma_config_args config;
	struct xrma_export_args export;
	struct xrma_key_args key;
	struct xrma_attach_args attach;
	struct xrma_detach_args detach;
	struct xrma_queue_args queue;
	struct xrma_run_args run;
	struct xrma_listen_args listen;
	struct xrma_accept_args accept;
	struct xrma_connect_args connect;
	struct xrma_handle_args handle;
	struct xrma_ep_info ep_info;
	struct xrma_pin_args pin;
	struct xrma_enter_args enter;
	struct xrma_cancel_args cancel;
	struct xrma_watcher_args watcher;
	struct xrma_watch_args watch;
	struct xrma_unwatch_args unwatch;
	struct xrma_fired_args fired;
};

static int xrma_ioctl_info(struct xrma_ctx *ctx, union xrma_args *args)
{
	args->info = (struct xrma_info) {
		.features = (xrma_rdma_permitted() ? XRMA_FEATURE_RDMA : 0) |
			    (XRMA_HUGE_WINDOWS ? XRMA_FEATURE_HUGE_WINDOWS : 0),
		.address_limit = TASK_SIZE,
		.max_extents = XRMA_MAX_PARTS,
		.max_eager = XRMA_MAX_EAGER,
	};
	memcpy(args->info.host, xrma_host, sizeof(xrma_host));
	return 0;
}

static int xrma_ioctl_config(struct xrma_ctx *ctx, union xrma_args *args)
{
	if (args->config.flags & ~XRMA_CONFIG_ZCOPY || args->config.reserved)
		return -EINVAL;
	WRITE_ONCE(ctx->flags, args->config.flags);
	return 0;
}

static int xrma_ioctl_shutdown(struct xrma_ctx *ctx, union xrma_args *args)
{
	if (args->handle.handle || args->handle.reserved)
		return -EINVAL;
	xrma_ctx_empty(ctx, true);
	return 0;
}

static int xrma_ioctl_export(struct xrma_ctx *ctx, union xrma_args *args)
{
	struct xrma_export_args *export = &args->export;
	struct xrma_region *region;

	region = xrma_region_create(ctx->space, ctx->user, export->addr, export->length,
				    export->flags, export->mode);
	if (IS_ERR(region))
		return PTR_ERR(region);
	xrma_region_key(region, &export->key);
	WRITE_ONCE(region->ctx, ctx);
	if (xa_alloc_cyclic(&ctx->regions, &region->handle, region, xa_limit_31b, &ctx->next_region,
			    GFP_KERNEL_ACCOUNT) >= 0)
		return 0;
	xrma_region_revoke(region);
	return -ENOMEM;
}

static int xrma_ioctl_revoke(struct xrma_ctx *ctx, union xrma_args *args)
{
	struct xrma_region *region;
	int err = 0;

	if (args->key.flags || args->key.reserved || args->key.length)
		return -EINVAL;
	region = xrma_region_open(&args->key.key, 0);
	if (IS_ERR(region))
		return PTR_ERR(region);

	if (READ_ONCE(region->ctx) != ctx)
		err = -EPERM;
	else if (xa_cmpxchg(&ctx->regions, region->handle, region, NULL, 0) != region)
		err = -EKEYREVOKED;
	else
		xrma_region_revoke(region);
	xrma_region_put(region);
	return err;
}

static int xrma_ioctl_query(struct xrma_ctx *ctx, union xrma_args *args)
{
	struct xrma_region *region;

	if (args->key.flags & ~XRMA_RIGHTS || args->key.reserved)
		return -EINVAL;
	region = xrma_region_open(&args->key.key, args->key.flags ?:
				  args->key.key.kind == XRMA_KEY_MODE ? XRMA_READ : 0);
	if (IS_ERR(region))
		return PTR_ERR(region);
	args->key.flags = region->flags;
	args->key.length = region->length;
	xrma_region_put(region);
	return 0;
}

static int xrma_ioctl_attach(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_window_attach(ctx->attacher, &args->attach);
}

static int xrma_ioctl_detach(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_window_detach(&args->detach);
}

static struct file *xrma_ioctl_queue(struct xrma_ctx *ctx, union xrma_args *args, int fd)
{
	args->queue.fd = fd;
	return xrma_queue_create(ctx, &args->queue);
}

static int xrma_ioctl_run(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_queue_run(ctx->own_queue, &args->run.sqe, &args->run.cqe);
}

static int xrma_ioctl_listen(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_listener_create(ctx, &args->listen);
}

static int xrma_ioctl_unlisten(struct xrma_ctx *ctx, union xrma_args *args)
{
	return args->handle.reserved ? -EINVAL : xrma_listener_close(ctx, args->handle.handle);
}

static int xrma_ioctl_accept(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_listener_accept(ctx, &args->accept);
}

static int xrma_ioctl_connect(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_connect(ctx, &args->connect);
}

static int xrma_ioctl_disconnect(struct xrma_ctx *ctx, union xrma_args *args)
{
	return args->handle.reserved ? -EINVAL : xrma_ep_close(ctx, args->handle.handle, true);
}

static int xrma_ioctl_ep_info(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_ep_describe(ctx, &args->ep_info);
}

static int xrma_ioctl_pin(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_plain_pin(ctx, &args->pin);
}

static int xrma_ioctl_unpin(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_plain_unpin(ctx, &args->pin);
}

static struct file *xrma_ioctl_watcher(struct xrma_ctx *ctx, union xrma_args *args, int fd)
{
	args->watcher.fd = fd;
	return xrma_watcher_create(ctx->space, ctx->user, &args->watcher);
}

static int xrma_ioctl_enter(struct xrma_queue *queue, union xrma_args *args)
{
	return xrma_queue_enter(queue, &args->enter);
}

static int xrma_ioctl_cancel(struct xrma_queue *queue, union xrma_args *args)
{
	return xrma_queue_cancel(queue, &args->cancel);
}

static int xrma_ioctl_watch(struct xrma_watcher *watcher, union xrma_args *args)
{
	return xrma_watch_add(watcher, &args->watch);
}

static int xrma_ioctl_unwatch(struct xrma_watcher *watcher, union xrma_args *args)
{
	return xrma_watch_remove(watcher, args->unwatch.slot, args->unwatch.value);
}

static int xrma_ioctl_fired(struct xrma_watcher *watcher, union xrma_args *args)
{
	return xrma_watch_list_fired(watcher, &args->fired);
}

/* Each has one of the four functions. A struct that grows keeps its first size, as @least. */
static const struct xrma_ioctl {
	int (*run)(struct xrma_ctx *ctx, union xrma_args *args);
	struct file *(*open)(struct xrma_ctx *ctx, union xrma_args *args, int fd);
	int (*on_queue)(struct xrma_queue *queue, union xrma_args *args);
	int (*on_watcher)(struct xrma_watcher *watcher, union xrma_args *args);
	unsigned int size;
	unsigned int least;
} xrma_ioctls[] = {
#define XRMA_IOCTL_AS(kind, cmd, fn, first_size)			\
	[_IOC_NR(XRMA_IOC_##cmd)] = {					\
		.kind = xrma_ioctl_##fn,				\
		.size = _IOC_SIZE(XRMA_IOC_##cmd),			\
		.least = (first_size),					\
	}
#define XRMA_IOCTL(...) XRMA_IOCTL_AS(run, __VA_ARGS__)
	XRMA_IOCTL(INFO, info, 40),
	XRMA_IOCTL(CONFIG, config, 8),
	XRMA_IOCTL(EXPORT, export, 88),
	XRMA_IOCTL(REVOKE, revoke, 80),
	XRMA_IOCTL(QUERY, query, 80),
	XRMA_IOCTL(ATTACH, attach, 96),
	XRMA_IOCTL_AS(open, QUEUE, queue, 32),
	XRMA_IOCTL(RUN, run, 160),
	XRMA_IOCTL(LISTEN, listen, 304),
	XRMA_IOCTL(UNLISTEN, unlisten, 8),
	XRMA_IOCTL(ACCEPT, accept, 16),
	XRMA_IOCTL(CONNECT, connect, 304),
	XRMA_IOCTL(DISCONNECT, disconnect, 8),
	XRMA_IOCTL(EP_INFO, ep_info, 168),
	XRMA_IOCTL(PIN, pin, 40),
	XRMA_IOCTL(UNPIN, unpin, 40),
	XRMA_IOCTL(DETACH, detach, 24),
	XRMA_IOCTL(SHUTDOWN, shutdown, 8),
	XRMA_IOCTL_AS(open, WATCHER, watcher, 16),
	XRMA_IOCTL_AS(on_queue, ENTER, enter, 16),
	XRMA_IOCTL_AS(on_queue, CANCEL, cancel, 16),
	XRMA_IOCTL_AS(on_watcher, WATCH, watch, 32),
	XRMA_IOCTL_AS(on_watcher, UNWATCH, unwatch, 8),
	XRMA_IOCTL_AS(on_watcher, FIRED, fired, 264),
};

static_assert(sizeof(struct xrma_key) == 64);
static_assert(sizeof(struct xrma_sqe) == 128);
static_assert(sizeof(struct xrma_cqe) == 32);
static_assert(sizeof(struct xrma_extent) == 96);
static_assert(sizeof(struct xrma_ring) == 128);

/* An unknown one has no function. */
static const struct xrma_ioctl *xrma_ioctl_of(unsigned int cmd)
{
	static const struct xrma_ioctl unknown;
	unsigned int nr = _IOC_NR(cmd);

	if (_IOC_TYPE(cmd) != XRMA_IOC_TYPE || _IOC_DIR(cmd) != (_IOC_READ | _IOC_WRITE) ||
	    nr >= ARRAY_SIZE(xrma_ioctls))
		return &unknown;
	return &xrma_ioctls[array_index_nospec(nr, ARRAY_SIZE(xrma_ioctls))];
}

static int xrma_ioctl_read(const struct xrma_ioctl *ioctl, union xrma_args *args,
			   unsigned int cmd, unsigned long arg)
{
	if (_IOC_SIZE(cmd) < ioctl->least)
		return -EINVAL;
	return copy_struct_from_user(args, ioctl->size, (void __user *)arg, _IOC_SIZE(cmd));
}

/* What was made belongs to its file even if its name is lost here. */
static int xrma_ioctl_write(const struct xrma_ioctl *ioctl, const union xrma_args *args,
			    unsigned int cmd, unsigned long arg)
{
	unsigned int size = min(_IOC_SIZE(cmd), ioctl->size);

	return copy_to_user((void __user *)arg, args, size) ? -EFAULT : 0;
}

static int xrma_ioctl_open(struct xrma_ctx *ctx, const struct xrma_ioctl *ioctl,
			   union xrma_args *args, unsigned int cmd, unsigned long arg)
{
	int fd = get_unused_fd_flags(O_CLOEXEC), err;
	struct file *file;

	if (fd < 0)
		return fd;
	file = ioctl->open(ctx, args, fd);
	err = IS_ERR(file) ? PTR_ERR(file) : xrma_ioctl_write(ioctl, args, cmd, arg);
	if (!err) {
		fd_install(fd, file);
		return 0;
	}
	if (!IS_ERR(file))
		fput(file);
	put_unused_fd(fd);
	return err;
}

long xrma_ctx_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct xrma_ioctl *ioctl = xrma_ioctl_of(cmd);
	struct xrma_ctx *ctx = file->private_data;
	union xrma_args args;
	int err;

	if (!ioctl->run && !ioctl->open)
		return -ENOTTY;
	err = xrma_ctx_check(ctx) ?: READ_ONCE(ctx->closed) ? -ESHUTDOWN :
	      xrma_ioctl_read(ioctl, &args, cmd, arg);
	if (err)
		return err;
	if (ioctl->open)
		return xrma_ioctl_open(ctx, ioctl, &args, cmd, arg);
	return ioctl->run(ctx, &args) ?: xrma_ioctl_write(ioctl, &args, cmd, arg);
}

/* A queue answers in its ring. */
long xrma_queue_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct xrma_ioctl *ioctl = xrma_ioctl_of(cmd);
	struct xrma_queue *queue = file->private_data;
	union xrma_args args;

	if (!ioctl->on_queue)
		return -ENOTTY;
	return xrma_ctx_check(queue->ctx) ?: xrma_ioctl_read(ioctl, &args, cmd, arg) ?:
	       ioctl->on_queue(queue, &args);
}

long xrma_watcher_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct xrma_ioctl *ioctl = xrma_ioctl_of(cmd);
	struct xrma_watcher *watcher = file->private_data;
	union xrma_args args;

	if (!ioctl->on_watcher)
		return -ENOTTY;
	return xrma_space_check(watcher->space) ?: xrma_ioctl_read(ioctl, &args, cmd, arg) ?:
	       ioctl->on_watcher(watcher, &args) ?: xrma_ioctl_write(ioctl, &args, cmd, arg);
}
