// SPDX-License-Identifier: LGPL-2.1-or-later
/* Queues. struct xrma_ring states the ordering that the atomics here provide. */
#include <sys/mman.h>
#include <unistd.h>

#include "private.h"

struct xrma_queue {
	struct xrma_child child;
	struct xrma_ctx *ctx;
	struct xrma_queue_args args;
	struct xrma_ring *ring;
	struct xrma_sqe *sqes;
	char *cqes;
	size_t cqe_size;
	uint32_t sq_tail;		/* with those that are not yet submitted */
	struct xrma_sqe spare;		/* what xrma_queue_next() gives a forked child */
	uint32_t spares;		/* how often it has, since a call last failed */
};

/* A forked child has a copy of the queue, but not the mapping of its rings. */
static int refuse_child(struct xrma_queue *queue)
{
	queue->spares = 0;
	return xrma_explain(EBADFD, XRMA_DOING_QUEUE, "cannot use the queue");
}

static void destroy_queue(struct xrma_child *child, bool inherited)
{
	struct xrma_queue *queue = (struct xrma_queue *)child;

	if (!inherited && queue->ring)
		munmap(queue->ring, queue->args.map_size);
	close(queue->args.fd);
	free(queue);
}

static struct xrma_queue *create_queue(struct xrma_ctx *ctx, unsigned int entries,
				       unsigned int flags)
{
	struct xrma_queue *queue = calloc(1, sizeof(*queue));
	char *map = MAP_FAILED;
	int err;

	if (queue) {
		queue->args = (struct xrma_queue_args) { entries, flags, .fd = -1 };
		if (!ioctl(ctx->fd, XRMA_IOC_QUEUE, &queue->args))
			map = mmap(NULL, queue->args.map_size, PROT_READ | PROT_WRITE, MAP_SHARED,
				   queue->args.fd, 0);
	}
	if (!queue || map == MAP_FAILED) {
		err = errno;
		if (queue)
			destroy_queue(&queue->child, false);
		xrma_explain(err, XRMA_DOING_QUEUE, "cannot create a queue of %u entries", entries);
		return NULL;
	}
	queue->child.destroy = destroy_queue;
	queue->ctx = ctx;
	queue->ring = (struct xrma_ring *)map;
	queue->sqes = (struct xrma_sqe *)(map + queue->args.sq_offset);
	queue->cqes = map + queue->args.cq_offset;
	queue->cqe_size = flags ? sizeof(struct xrma_wide_cqe) : sizeof(struct xrma_cqe);
	xrma_ctx_adopt(ctx, &queue->child);
	return queue;
}

struct xrma_queue *xrma_queue_create(struct xrma_ctx *ctx, unsigned int entries)
{
	return create_queue(ctx, entries, 0);
}

struct xrma_queue *xrma_queue_create_wide(struct xrma_ctx *ctx, unsigned int entries)
{
	return create_queue(ctx, entries, XRMA_QUEUE_WIDE);
}

/* Nothing touches the buffers of its operations after this returns. */
int xrma_queue_destroy(struct xrma_queue *queue)
{
	struct xrma_cancel_args args = { .flags = XRMA_CANCEL_ALL };

	if (ioctl(queue->args.fd, XRMA_IOC_CANCEL, &args))
		return xrma_explain(errno, XRMA_DOING_QUEUE, "cannot destroy the queue");
	xrma_ctx_disown(queue->ctx, &queue->child);
	destroy_queue(&queue->child, false);
	return 0;
}

int xrma_queue_fd(const struct xrma_queue *queue)
{
	return queue->args.fd;
}

uint32_t xrma_queue_id(const struct xrma_queue *queue)
{
	return queue->args.id;
}

static uint32_t unsubmitted(const struct xrma_queue *queue)
{
	return queue->sq_tail - __atomic_load_n(&queue->ring->sq_head, __ATOMIC_ACQUIRE);
}

/*
 * A caller who knows that there is room passes the entry to xrma_prep() unchecked. So a forked
 * child gets as many as an empty queue has, and it is the submit that fails.
 */
static struct xrma_sqe *next_in_child(struct xrma_queue *queue)
{
	if (queue->spares++ < queue->args.entries)
		return &queue->spare;
	refuse_child(queue);
	return NULL;
}

struct xrma_sqe *xrma_queue_next(struct xrma_queue *queue)
{
	if (xrma_ctx_is_inherited(queue->ctx))
		return next_in_child(queue);
	if (unsubmitted(queue) < queue->args.entries)
		return &queue->sqes[queue->sq_tail++ & (queue->args.entries - 1)];
	xrma_fail(EBUSY, "the queue's %u entries are all waiting to be submitted",
		  queue->args.entries);
	return NULL;
}

static int enter(struct xrma_queue *queue, struct xrma_enter_args *args)
{
	__atomic_store_n(&queue->ring->sq_tail, queue->sq_tail, __ATOMIC_RELEASE);
	if (ioctl(queue->args.fd, XRMA_IOC_ENTER, args))
		return xrma_explain(errno, XRMA_DOING_QUEUE, "cannot submit or wait");
	return 0;
}

int xrma_submit(struct xrma_queue *queue)
{
	struct xrma_enter_args args = {};
	uint32_t before;

	if (xrma_ctx_is_inherited(queue->ctx))
		return refuse_child(queue);
	before = unsubmitted(queue);
	return enter(queue, &args) ? -1 : (int)(before - unsubmitted(queue));
}

static uint32_t ready(const struct xrma_queue *queue)
{
	return __atomic_load_n(&queue->ring->cq_tail, __ATOMIC_ACQUIRE) - queue->ring->cq_head;
}

/* Copies the first @size bytes of each completion. */
static int reap(struct xrma_queue *queue, void *cqes, size_t size, unsigned int most)
{
	struct xrma_enter_args args = {};
	uint32_t head, nr;

	if (xrma_ctx_is_inherited(queue->ctx))
		return refuse_child(queue);
	head = queue->ring->cq_head;
	nr = ready(queue);
	/* Completions that found the ring full wait in the kernel. */
	if (!nr && __atomic_load_n(&queue->ring->flags, __ATOMIC_RELAXED) & XRMA_RING_BACKLOG) {
		ioctl(queue->args.fd, XRMA_IOC_ENTER, &args);
		nr = ready(queue);
	}
	if (nr > most)
		nr = most;
	for (uint32_t i = 0; i < nr; i++)
		memcpy((char *)cqes + i * size,
		       queue->cqes + ((head + i) & (queue->args.cq_entries - 1)) * queue->cqe_size,
		       size);
	__atomic_store_n(&queue->ring->cq_head, head + nr, __ATOMIC_RELEASE);
	return (int)nr;
}

int xrma_reap(struct xrma_queue *queue, struct xrma_cqe *cqes, unsigned int most)
{
	return reap(queue, cqes, sizeof(*cqes), most);
}

/* Submits, waits and reaps, in one system call at most. Fails only if it reaps nothing. */
static int wait_for(struct xrma_queue *queue, void *cqes, size_t size, unsigned int least,
		    unsigned int most, int timeout_ms, unsigned int flags)
{
	struct xrma_enter_args args = {
		.min_complete = least, .timeout_ms = timeout_ms, .flags = flags,
	};
	int err = 0, nr;

	if (xrma_ctx_is_inherited(queue->ctx))
		return refuse_child(queue);
	if (least > most)
		return xrma_fail(EINVAL, "cannot wait for %u completions with room for %u", least,
				 most);
	if (unsubmitted(queue) || ready(queue) < least)
		err = enter(queue, &args);
	nr = reap(queue, cqes, size, most);
	return nr ? nr : err;
}

int xrma_wait(struct xrma_queue *queue, struct xrma_cqe *cqes, unsigned int least,
	      unsigned int most, int timeout_ms, unsigned int flags)
{
	return wait_for(queue, cqes, sizeof(*cqes), least, most, timeout_ms, flags);
}

int xrma_wait_wide(struct xrma_queue *queue, struct xrma_wide_cqe *cqes, unsigned int least,
		   unsigned int most, int timeout_ms, unsigned int flags)
{
	if (queue->cqe_size != sizeof(*cqes))
		return xrma_fail(EINVAL, "the queue was not made by xrma_queue_create_wide()");
	return wait_for(queue, cqes, sizeof(*cqes), least, most, timeout_ms, flags);
}

static int cancel(struct xrma_queue *queue, uint64_t user_data, unsigned int flags)
{
	struct xrma_cancel_args args = { .user_data = user_data, .flags = flags };

	if (ioctl(queue->args.fd, XRMA_IOC_CANCEL, &args))
		return xrma_explain(errno, XRMA_DOING_QUEUE, "cannot cancel");
	return 0;
}

int xrma_cancel(struct xrma_queue *queue, uint64_t user_data)
{
	return cancel(queue, user_data, 0);
}

int xrma_cancel_waiting(struct xrma_queue *queue, uint64_t user_data)
{
	return cancel(queue, user_data, XRMA_CANCEL_WAITING);
}
