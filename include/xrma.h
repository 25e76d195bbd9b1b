/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libxrma: cross-process and remote memory access. See Documentation/guide.md.
 *
 * A call that fails returns -1 or NULL, sets errno, and leaves a sentence for
 * xrma_error(). Calls are thread-safe, except that a queue is for one thread at
 * a time, and that nothing may be used while it is being closed.
 */
#ifndef XRMA_H
#define XRMA_H

#include <linux/xrma.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The library also exports each function that is defined here, for other languages. */
#ifndef XRMA_INLINE
#define XRMA_INLINE static inline
#endif

struct xrma_ctx;
struct xrma_ep;
struct xrma_listener;
struct xrma_queue;
struct xrma_watcher;

/* Why this thread's last failed call failed */
const char *xrma_error(void);

/* Contexts */

struct xrma_open_options {
	uint32_t size;		/* of this struct */
	uint32_t flags;		/* XRMA_CONFIG_* */
};

struct xrma_ctx *xrma_open(const struct xrma_open_options *options);
void xrma_close(struct xrma_ctx *ctx);
int xrma_get_info(struct xrma_ctx *ctx, struct xrma_info *info, size_t size);

/* Regions and windows */

#define XRMA_ATTACH_UNCACHED	(1U << 31)

int xrma_export(struct xrma_ctx *ctx, const void *addr, size_t len, unsigned int flags,
		struct xrma_key *key);
int xrma_export_dmabuf(struct xrma_ctx *ctx, int fd, uint64_t offset, size_t len,
		       unsigned int flags, struct xrma_key *key);
int xrma_revoke(struct xrma_ctx *ctx, const struct xrma_key *key);
uint64_t xrma_key_length(const struct xrma_key *key);
int xrma_key_shorten(const struct xrma_key *key, uint64_t *short_key);
void xrma_key_expand(struct xrma_key *key, uint64_t short_key);
void *xrma_attach(struct xrma_ctx *ctx, const struct xrma_key *key, uint64_t offset, size_t len,
		  unsigned int flags);
void *xrma_attach_at(struct xrma_ctx *ctx, const struct xrma_key *key, uint64_t offset,
		     size_t len, unsigned int flags, void *addr);
int xrma_detach(struct xrma_ctx *ctx, const void *addr);
int xrma_attach_cache_limit(size_t idle_windows);

/* Watches, for those who keep their own registrations */

struct xrma_watch {
	const uint32_t *slot;
	uint32_t value;
	uint32_t index;
};

struct xrma_watcher *xrma_watcher_create(struct xrma_ctx *ctx, unsigned int slots);
void xrma_watcher_destroy(struct xrma_watcher *watcher);
int xrma_watcher_fd(const struct xrma_watcher *watcher);
const struct xrma_watch_page *xrma_watcher_page(const struct xrma_watcher *watcher);
int xrma_watch(struct xrma_watcher *watcher, const void *addr, size_t len, uint64_t user_data,
	       struct xrma_watch *watch);
int xrma_unwatch(struct xrma_watcher *watcher, const struct xrma_watch *watch);
int xrma_watcher_fired(struct xrma_watcher *watcher, uint64_t *user_data, unsigned int most);

/* Whether the range may have other pages now than when the watch was set */
XRMA_INLINE int xrma_watch_fired(const struct xrma_watch *watch)
{
	return __atomic_load_n(watch->slot, __ATOMIC_ACQUIRE) != watch->value;
}

/* Buffers. Any memory will do; these are for getting huge pages. */

#define XRMA_ALLOC_HUGE		(1U << 0)

void *xrma_alloc(size_t len, unsigned int flags);
void *xrma_ep_alloc(struct xrma_ep *ep, size_t len);
int xrma_free(void *addr, size_t len);

/* Endpoints */

/* XRMA_OPTIONS(.field = value, ...) points to options with those fields set. */
#ifndef __cplusplus
#define XRMA_OPTIONS(...) \
	(&(struct xrma_options) { .size = sizeof(struct xrma_options), __VA_ARGS__ })
#endif

struct xrma_listener *xrma_listen(struct xrma_ctx *ctx, const char *host, const char *port,
				  const struct xrma_options *options);
struct xrma_listener *xrma_publish(struct xrma_ctx *ctx, const struct xrma_options *options,
				   struct xrma_address *address);
struct xrma_listener *xrma_publish_short(struct xrma_ctx *ctx, const struct xrma_options *options,
					 struct xrma_short_address *address);
int xrma_listener_port(const struct xrma_listener *listener);
struct xrma_ep *xrma_accept(struct xrma_listener *listener, int timeout_ms);
struct xrma_ep *xrma_expect(struct xrma_listener *listener, uint64_t identity);
int xrma_approve(struct xrma_ep *ep);
int xrma_unlisten(struct xrma_listener *listener);

struct xrma_ep *xrma_connect(struct xrma_ctx *ctx, const char *host, const char *port,
			     const struct xrma_options *options);
struct xrma_ep *xrma_connect_address(struct xrma_ctx *ctx, const struct xrma_address *address,
				     const struct xrma_options *options);
struct xrma_ep *xrma_connect_short(struct xrma_ctx *ctx, const struct xrma_short_address *address,
				   const struct xrma_options *options);
struct xrma_ep *xrma_prepare(struct xrma_ctx *ctx, const char *towards,
			     const struct xrma_options *options, struct xrma_address *address);
int xrma_join(struct xrma_ep *ep, const struct xrma_address *peer);
int xrma_disconnect(struct xrma_ep *ep);

int xrma_ep_set_user_data(struct xrma_ep *ep, uint64_t user_data);
int xrma_ep_move(struct xrma_ep *ep, const struct xrma_queue *queue, uint64_t user_data);
int xrma_ep_get_info(struct xrma_ep *ep, struct xrma_ep_info *info, size_t size);
int xrma_ep_cpu_atomics(struct xrma_ep *ep, const struct xrma_key *key);
uint32_t xrma_ep_handle(const struct xrma_ep *ep);
struct xrma_ep *xrma_ep_of(struct xrma_ctx *ctx, uint32_t handle);

/* Plain peers */

struct xrma_pinned {
	uint64_t addr;		/* as the peer must name it */
	uint32_t rkey;
	uint32_t reserved;
};

int xrma_pin(struct xrma_ep *ep, void *addr, size_t len, unsigned int rights,
	     struct xrma_pinned *pinned);
int xrma_unpin(struct xrma_ep *ep, const struct xrma_pinned *pinned);
void xrma_verbs_key(struct xrma_key *key, uint64_t addr, uint64_t len, uint32_t rkey);

/* Blocking operations. @flags are XRMA_F_*. */

int xrma_put(struct xrma_ep *ep, const void *src, size_t len, const struct xrma_key *key,
	     uint64_t offset, unsigned int flags);
int xrma_get(struct xrma_ep *ep, void *dst, size_t len, const struct xrma_key *key,
	     uint64_t offset, unsigned int flags);
int xrma_fetch_add(struct xrma_ep *ep, const struct xrma_key *key, uint64_t offset, size_t size,
		   uint64_t value, uint64_t *old);
int xrma_swap(struct xrma_ep *ep, const struct xrma_key *key, uint64_t offset, size_t size,
	      uint64_t value, uint64_t *old);
int xrma_compare_swap(struct xrma_ep *ep, const struct xrma_key *key, uint64_t offset,
		      size_t size, uint64_t compare, uint64_t value, uint64_t *old);
int xrma_send(struct xrma_ep *ep, const void *buf, size_t len);
ssize_t xrma_recv(struct xrma_ep *ep, void *buf, size_t len, int timeout_ms);
ssize_t xrma_recv_any(struct xrma_ctx *ctx, void *buf, size_t len, int timeout_ms,
		      struct xrma_ep **from);
ssize_t xrma_discard(struct xrma_ep *ep);
int xrma_send_tagged(struct xrma_ep *ep, const void *buf, size_t len, uint64_t tag);
ssize_t xrma_recv_tagged(struct xrma_ctx *ctx, struct xrma_ep *ep, void *buf, size_t len,
			 uint64_t tag, uint64_t ignore, int timeout_ms, struct xrma_wide_cqe *cqe);
int xrma_notify(struct xrma_ep *ep, uint64_t value);
int xrma_wait_notify(struct xrma_ep *ep, uint64_t *value, int timeout_ms);

/* Any operation. @cqe may be NULL; if not, it is filled in whether or not this fails. */
int xrma_run(struct xrma_ctx *ctx, const struct xrma_sqe *sqe, struct xrma_cqe *cqe);
int xrma_run_wide(struct xrma_ctx *ctx, const struct xrma_sqe *sqe, struct xrma_wide_cqe *cqe);

/* Queues */

struct xrma_queue *xrma_queue_create(struct xrma_ctx *ctx, unsigned int entries);
struct xrma_queue *xrma_queue_create_wide(struct xrma_ctx *ctx, unsigned int entries);
int xrma_queue_destroy(struct xrma_queue *queue);
int xrma_queue_fd(const struct xrma_queue *queue);
uint32_t xrma_queue_id(const struct xrma_queue *queue);
struct xrma_sqe *xrma_queue_next(struct xrma_queue *queue);
int xrma_submit(struct xrma_queue *queue);
int xrma_reap(struct xrma_queue *queue, struct xrma_cqe *cqes, unsigned int most);
int xrma_wait(struct xrma_queue *queue, struct xrma_cqe *cqes, unsigned int least,
	      unsigned int most, int timeout_ms, unsigned int flags);
int xrma_wait_wide(struct xrma_queue *queue, struct xrma_wide_cqe *cqes, unsigned int least,
		   unsigned int most, int timeout_ms, unsigned int flags);
int xrma_cancel(struct xrma_queue *queue, uint64_t user_data);
int xrma_cancel_waiting(struct xrma_queue *queue, uint64_t user_data);

/* Fails as a blocking call would have, if @cqe reports a failure. */
int xrma_check(struct xrma_ctx *ctx, const struct xrma_cqe *cqe);

/* Fills in all of @sqe. @ep may be NULL for a receive, and @key where none is used. */
XRMA_INLINE struct xrma_sqe *xrma_prep(struct xrma_sqe *sqe, enum xrma_opcode opcode,
				       const struct xrma_ep *ep, const void *buf, size_t len,
				       const struct xrma_key *key, uint64_t offset)
{
	memset(sqe, 0, sizeof(*sqe));
	sqe->opcode = (uint8_t)opcode;
	sqe->ep = ep ? xrma_ep_handle(ep) : 0;
	sqe->addr = (uintptr_t)buf;
	sqe->length = len;
	sqe->offset = offset;
	if (key)
		sqe->key = *key;
	return sqe;
}

/* Makes a send or a receive a tagged one. For a send, @ignore is 0. */
XRMA_INLINE struct xrma_sqe *xrma_prep_tag(struct xrma_sqe *sqe, uint64_t tag, uint64_t ignore)
{
	sqe->flags |= XRMA_F_TAGGED;
	sqe->offset = tag;
	sqe->compare = ignore;
	return sqe;
}

/* The address of a byte in a dma-buf. If either number does not fit, the module refuses it. */
XRMA_INLINE uint64_t xrma_dmabuf_addr(int fd, uint64_t offset)
{
	const uint64_t last = ((uint64_t)1 << XRMA_DMABUF_OFFSET_BITS) - 1;

	if (fd < 0 || fd > XRMA_DMABUF_NO_FD)
		fd = XRMA_DMABUF_NO_FD;
	if (offset > last)
		offset = last;
	return (uint64_t)fd << XRMA_DMABUF_OFFSET_BITS | offset;
}

/* Makes the local buffer the bytes from @offset on in a dma-buf. Its length stays. */
XRMA_INLINE struct xrma_sqe *xrma_prep_dmabuf(struct xrma_sqe *sqe, int fd, uint64_t offset)
{
	sqe->memory = XRMA_MEMORY_DMABUF;
	sqe->addr = xrma_dmabuf_addr(fd, offset);
	return sqe;
}

#ifdef __cplusplus
}

#include <xrma_options.hpp>
#endif

#endif /* XRMA_H */
