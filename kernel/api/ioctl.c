// SPDX-License-Identifier: GPL-2.0
/* The ioctls: copying their structs in and out, and those that need little else. */
#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/uaccess.h>

#include "api/ioctl.h"
#include "api/ring.h"
#include "api/watcher.h"
#include "base/compat.h"
#include "core/connect.h"
#include "core/listener.h"
#include "core/blocking.h"
#include "mm/watch.h"
#include "mm/window.h"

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
	struct xrma_expect_args expect;
	struct xrma_connect_args connect;
	struct xrma_handle_args handle;
	struct xrma_ep_info ep_info;
	struct xrma_ep_set_args ep_set;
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
		.features = xrma_transport_features() | XRMA_FEATURE_TAGS |
			    XRMA_FEATURE_SHORT_KEYS | XRMA_FEATURE_IDENTITIES |
			    (XRMA_HUGE_WINDOWS ? XRMA_FEATURE_HUGE_WINDOWS : 0) |
			    (XRMA_EXPORTED_WINDOWS ? XRMA_FEATURE_EXPORTED_WINDOWS : 0) |
			    (XRMA_LASTING_PINS ? XRMA_FEATURE_LASTING_PINS : 0) |
			    (XRMA_DMABUF ? XRMA_FEATURE_DMABUF : 0),
		.address_limit = TASK_SIZE,
		.max_extents = XRMA_MAX_EXTENTS,
		.max_eager = XRMA_MAX_EAGER,
	};
	memcpy(args->info.host, xrma_host, sizeof(xrma_host));
	return 0;
}

static int xrma_ioctl_config(struct xrma_ctx *ctx, union xrma_args *args)
{
	if (args->config.flags & ~(XRMA_CONFIG_ZCOPY | XRMA_CONFIG_RESTART) ||
	    args->config.reserved)
		return -EINVAL;
	WRITE_ONCE(ctx->flags, args->config.flags);
	return 0;
}

static int xrma_ioctl_shutdown(struct xrma_ctx *ctx, union xrma_args *args)
{
	if (args->handle.handle || args->handle.reserved)
		return -EINVAL;
	xrma_ctx_shutdown(ctx, true);
	return 0;
}

static int xrma_ioctl_export(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_ctx_export(ctx, &args->export);
}

static int xrma_ioctl_revoke(struct xrma_ctx *ctx, union xrma_args *args)
{
	if (args->key.flags || args->key.reserved || args->key.length)
		return -EINVAL;
	return xrma_ctx_revoke(ctx, &args->key.key);
}

static int xrma_ioctl_query(struct xrma_ctx *ctx, union xrma_args *args)
{
	u32 rights = args->key.flags;
	struct xrma_region *region;

	if (rights & ~XRMA_RIGHTS || args->key.reserved)
		return -EINVAL;
	/* A key that has no secret must pass the mode check, even to learn a length. */
	if (!rights && args->key.key.kind == XRMA_KEY_MODE)
		rights = XRMA_READ;
	region = xrma_region_open(&args->key.key, rights);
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
	return xrma_ring_create(ctx, &args->queue);
}

static int xrma_ioctl_run(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_run_blocking(ctx, &args->run);
}

static int xrma_ioctl_listen(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_listener_create(ctx, &args->listen);
}

static int xrma_ioctl_unlisten(struct xrma_ctx *ctx, union xrma_args *args)
{
	if (args->handle.reserved)
		return -EINVAL;
	return xrma_listener_close(ctx, args->handle.handle);
}

static int xrma_ioctl_accept(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_listener_accept(ctx, &args->accept);
}

static int xrma_ioctl_expect(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_listener_expect(ctx, &args->expect);
}

static int xrma_ioctl_connect(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_connect(ctx, &args->connect);
}

static int xrma_ioctl_disconnect(struct xrma_ctx *ctx, union xrma_args *args)
{
	if (args->handle.reserved)
		return -EINVAL;
	return xrma_ep_close(ctx, args->handle.handle, true);
}

static int xrma_ioctl_ep_info(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_ep_describe(ctx, &args->ep_info);
}

static int xrma_ioctl_ep_set(struct xrma_ctx *ctx, union xrma_args *args)
{
	return xrma_ep_set(ctx, &args->ep_set);
}

/* Returns the connected endpoint that a pin or an unpin is for, with a reference. */
static struct xrma_ep *xrma_ioctl_pin_ep(struct xrma_ctx *ctx, const struct xrma_pin_args *args)
{
	struct xrma_ep *ep = xrma_ep_find(ctx, args->ep);
	int err;

	if (!ep)
		return ERR_PTR(-EBADF);
	if (args->reserved || !ep->transport->pin)
		err = -EINVAL;
	else if (!xrma_ep_connected(ep))
		err = -ENOTCONN;
	else
		return ep;
	xrma_ep_put(ep);
	return ERR_PTR(err);
}

static int xrma_ioctl_pin(struct xrma_ctx *ctx, union xrma_args *args)
{
	struct xrma_pin_args *pin = &args->pin;
	struct xrma_ep *ep;
	int err;

	if (pin->flags & ~XRMA_RIGHTS || !pin->flags || !pin->length)
		return -EINVAL;
	if (pin->length > SZ_1G)
		return -EMSGSIZE;
	if (pin->addr > TASK_SIZE - pin->length)
		return -EFAULT;
	ep = xrma_ioctl_pin_ep(ctx, pin);
	if (IS_ERR(ep))
		return PTR_ERR(ep);
	err = ep->transport->pin(ep, pin);
	xrma_ep_put(ep);
	return err;
}

static int xrma_ioctl_unpin(struct xrma_ctx *ctx, union xrma_args *args)
{
	struct xrma_ep *ep;
	int err;

	if (args->pin.flags || args->pin.addr || args->pin.length)
		return -EINVAL;
	ep = xrma_ioctl_pin_ep(ctx, &args->pin);
	if (IS_ERR(ep))
		return PTR_ERR(ep);
	err = ep->transport->unpin(ep, &args->pin);
	xrma_ep_put(ep);
	return err;
}

static struct file *xrma_ioctl_watcher(struct xrma_ctx *ctx, union xrma_args *args, int fd)
{
	args->watcher.fd = fd;
	return xrma_watcher_file_create(ctx, &args->watcher);
}

static int xrma_ioctl_enter(struct xrma_queue *queue, union xrma_args *args)
{
	return xrma_ring_enter(queue, &args->enter);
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

/*
 * Each ioctl has one of the four functions, by the file that it is for and whether it makes
 * one. A struct that grows keeps the size that it was first released with as @least.
 */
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
	XRMA_IOCTL(EP_SET, ep_set, 24),
	XRMA_IOCTL(EXPECT, expect, 16),
	XRMA_IOCTL_AS(on_queue, ENTER, enter, 16),
	XRMA_IOCTL_AS(on_queue, CANCEL, cancel, 16),
	XRMA_IOCTL_AS(on_watcher, WATCH, watch, 32),
	XRMA_IOCTL_AS(on_watcher, UNWATCH, unwatch, 8),
	XRMA_IOCTL_AS(on_watcher, FIRED, fired, 264),
};

static_assert(sizeof(struct xrma_key) == 64);
static_assert(sizeof(struct xrma_sqe) == 128);
static_assert(sizeof(struct xrma_cqe) == 32);
static_assert(sizeof(struct xrma_wide_cqe) == 64);
static_assert(sizeof(struct xrma_extent) == 96);
static_assert(sizeof(struct xrma_ring) == 128);

/* The entry that an unknown command gets has no function. */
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

/* If this fails, an object that the call has made lasts until its file is closed. */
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
	if (IS_ERR(file)) {
		err = PTR_ERR(file);
		goto put_fd;
	}
	err = xrma_ioctl_write(ioctl, args, cmd, arg);
	if (err)
		goto put_file;
	fd_install(fd, file);
	return 0;

put_file:
	fput(file);
put_fd:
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
	err = xrma_ctx_check(ctx);
	if (err)
		return err;
	if (READ_ONCE(ctx->closed))
		return -ESHUTDOWN;
	err = xrma_ioctl_read(ioctl, &args, cmd, arg);
	if (err)
		return err;
	if (ioctl->open)
		return xrma_ioctl_open(ctx, ioctl, &args, cmd, arg);
	err = ioctl->run(ctx, &args);
	/* A connect that is interrupted leaves in its struct how it is to go on. */
	if (err == -ERESTARTSYS && xrma_ioctl_write(ioctl, &args, cmd, arg))
		return -EFAULT;
	if (err)
		return err;
	return xrma_ioctl_write(ioctl, &args, cmd, arg);
}

/* Nothing is copied back, since a queue answers in its completion ring. */
long xrma_queue_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct xrma_ioctl *ioctl = xrma_ioctl_of(cmd);
	struct xrma_queue *queue = file->private_data;
	union xrma_args args;
	int err;

	if (!ioctl->on_queue)
		return -ENOTTY;
	err = xrma_ctx_check(queue->ctx);
	if (err)
		return err;
	err = xrma_ioctl_read(ioctl, &args, cmd, arg);
	if (err)
		return err;
	return ioctl->on_queue(queue, &args);
}

long xrma_watcher_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	const struct xrma_ioctl *ioctl = xrma_ioctl_of(cmd);
	struct xrma_watcher *watcher = file->private_data;
	union xrma_args args;
	int err;

	if (!ioctl->on_watcher)
		return -ENOTTY;
	err = xrma_space_check(watcher->space);
	if (err)
		return err;
	err = xrma_ioctl_read(ioctl, &args, cmd, arg);
	if (err)
		return err;
	err = ioctl->on_watcher(watcher, &args);
	if (err)
		return err;
	return xrma_ioctl_write(ioctl, &args, cmd, arg);
}
