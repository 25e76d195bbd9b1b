// SPDX-License-Identifier: GPL-2.0
/* A queue's file: the rings that it shares with the user, submitting, and waiting. */
#include <linux/anon_inodes.h>
#include <linux/poll.h>
#include <linux/vmalloc.h>

#include "api/ioctl.h"
#include "api/ring.h"
#include "base/compat.h"
#include "core/batch.h"
#include "core/wait.h"

#define XRMA_QUEUE_ENTRIES	256
#define XRMA_QUEUE_MAX_ENTRIES	32768
/* Decoding can fault, so this many operations are decoded before any of them is run. */
#define XRMA_SUBMIT_BATCH	32

static u32 xrma_ring_completions(struct xrma_queue *queue)
{
	return READ_ONCE(queue->cq_tail) - READ_ONCE(queue->ring->cq_head);
}

/* Decodes the next submission. */
static struct xrma_op *xrma_ring_take(struct xrma_queue *queue)
{
	struct xrma_op *op = xrma_queue_get_op(queue);
	struct xrma_sqe sqe;

	if (IS_ERR(op))
		return op;
	sqe = queue->sqes[queue->sq_head++ & (queue->sq_entries - 1)];
	barrier();	/* the user can change the entry, so only the copy may be read */
	xrma_op_prepare(op, &sqe);
	return op;
}

/* Takes up to @nr submissions and runs them. This fails only if it takes none. */
static int xrma_ring_submit_some(struct xrma_queue *queue, u32 nr, struct xrma_batch *batch)
{
	struct xrma_op *ops[XRMA_SUBMIT_BATCH];
	u32 taken, i;
	int err = 0;

	xrma_batch_flush(batch);
	cond_resched();
	for (taken = 0; taken < min_t(u32, nr, ARRAY_SIZE(ops)); taken++) {
		ops[taken] = xrma_ring_take(queue);
		err = PTR_ERR_OR_ZERO(ops[taken]);
		if (err)
			break;
	}
	/* Pairs with the user's acquire of sq_head; see struct xrma_ring. */
	smp_store_release(&queue->ring->sq_head, queue->sq_head);
	for (i = 0; i < taken; i++)
		xrma_op_run(ops[i], batch);
	return taken ? 0 : err;
}

/* This fails only if it takes nothing. The caller flushes @batch. */
static int xrma_ring_submit(struct xrma_queue *queue, struct xrma_batch *batch)
{
	u32 first, tail;
	int err = 0;

	if (mutex_lock_killable(&queue->submit_lock))
		return -EINTR;
	first = queue->sq_head;
	/* Pairs with the user's release of sq_tail. */
	tail = smp_load_acquire(&queue->ring->sq_tail);
	if (tail - first > queue->sq_entries)
		err = -EINVAL;
	while (!err && queue->sq_head != tail)
		err = xrma_ring_submit_some(queue, tail - queue->sq_head, batch);
	if (queue->sq_head != first)
		err = 0;
	mutex_unlock(&queue->submit_lock);
	return err;
}

struct xrma_ring_wait {
	struct xrma_wait wait;
	struct xrma_queue *queue;
	u32 nr;		/* the wait is for this many completions */
};

static bool xrma_ring_is_ready(const struct xrma_ring_wait *wait)
{
	return xrma_ring_completions(wait->queue) >= wait->nr ||
	       !list_empty_careful(&wait->queue->backlog);
}

static bool xrma_ring_wait_done(const struct xrma_wait *base)
{
	const struct xrma_ring_wait *wait = container_of(base, struct xrma_ring_wait, wait);

	return xrma_ring_is_ready(wait) || !list_empty(&wait->queue->matched);
}

/* Waits, and meanwhile drives the receives that meet their messages. */
static int xrma_ring_serve(struct xrma_ring_wait *wait, struct xrma_batch *batch)
{
	struct xrma_queue *queue = wait->queue;
	int err;

	xrma_queue_add_waiter(queue);
	while (!(err = xrma_wait(&wait->wait, batch)) && !xrma_ring_is_ready(wait))
		xrma_queue_run_matched(queue, false);
	xrma_queue_run_matched(queue, true);
	return xrma_ring_is_ready(wait) ? 0 : err;
}

static int xrma_ring_wait(struct xrma_queue *queue, const struct xrma_enter_args *args,
			  struct xrma_batch *batch)
{
	u64 timeout = args->timeout_ms < 0 ? U64_MAX : (u64)args->timeout_ms * NSEC_PER_MSEC;
	struct xrma_ring_wait wait = {
		.wait.wq = &queue->wait,
		.wait.state = TASK_INTERRUPTIBLE,
		.wait.insist = args->flags & XRMA_ENTER_SPIN,
		.wait.expires = args->timeout_ms < 0 ? KTIME_MAX : ktime_get() + timeout,
		.wait.done = xrma_ring_wait_done,
		.queue = queue,
		.nr = min(args->min_complete, queue->cq_entries),
	};
	int err = 0;

	/* A wait for several completions is after throughput, which polling only takes CPU from. */
	if (wait.wait.insist)
		wait.wait.spin_ns = timeout;
	else if (wait.nr == 1)
		wait.wait.spin_ns = min_t(u64, timeout, xrma_setting(spin_us) * NSEC_PER_USEC);

	if (xrma_ring_is_ready(&wait)) {
		xrma_batch_flush(batch);
	} else {
		wait.wait.ep = xrma_ep_find(queue->ctx, READ_ONCE(queue->last_ep));
		err = xrma_ring_serve(&wait, batch);
		if (wait.wait.ep)
			xrma_ep_put(wait.wait.ep);
	}
	xrma_queue_drain_backlog(queue);
	if (err == -ERESTARTSYS)
		return xrma_ctx_interrupted(queue->ctx, args->timeout_ms >= 0);
	return err;
}

int xrma_ring_enter(struct xrma_queue *queue, const struct xrma_enter_args *args)
{
	struct xrma_batch batch = { .may_fault = true, .submitting = true };
	int err;

	if (args->flags & ~XRMA_ENTER_SPIN || args->reserved)
		return -EINVAL;
	xrma_count(enters);
	xrma_queue_drain_backlog(queue);
	err = xrma_ring_submit(queue, &batch);
	if (args->min_complete && (!err || err == -EBUSY))
		return xrma_ring_wait(queue, args, &batch);
	xrma_batch_flush(&batch);
	return err;
}

static __poll_t xrma_ring_poll(struct file *file, poll_table *wait)
{
	struct xrma_queue *queue = file->private_data;

	poll_wait(file, &queue->wait, wait);
	smp_mb();	/* pairs with wq_has_sleeper() in xrma_queue_wake() */
	if (xrma_ring_completions(queue) || !list_empty_careful(&queue->backlog))
		return EPOLLIN | EPOLLRDNORM;
	return 0;
}

static int xrma_ring_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct xrma_queue *queue = file->private_data;
	int err = xrma_ctx_check(queue->ctx);
	unsigned long at;

	if (!(vma->vm_flags & VM_SHARED) || vma->vm_pgoff || vma_pages(vma) > PFN_DOWN(queue->size))
		return -EINVAL;
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_IO);
	for (at = 0; !err && at < vma->vm_end - vma->vm_start; at += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + at,
				     vmalloc_to_page((void *)queue->ring + at));
	return err;
}

static int xrma_ring_release(struct inode *inode, struct file *file)
{
	xrma_queue_close(file->private_data);
	return 0;
}

static const struct file_operations xrma_ring_fops = {
	.owner = THIS_MODULE,
	.poll = xrma_ring_poll,
	.mmap = xrma_ring_mmap,
	.unlocked_ioctl = xrma_queue_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = xrma_ring_release,
};

static struct xrma_ring *xrma_ring_alloc(struct xrma_user *user, size_t size)
{
	struct xrma_ring *ring = ERR_PTR(-EDQUOT);

	if (xrma_user_charge(user, queues, 1))
		return ring;
	if (!xrma_user_charge(user, queue_bytes, size)) {
		ring = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
		if (ring)
			return ring;
		ring = ERR_PTR(-ENOMEM);
		xrma_user_uncharge(user, queue_bytes, size);
	}
	xrma_user_uncharge(user, queues, 1);
	return ring;
}

/* Makes a queue that has rings, and returns its file. */
struct file *xrma_ring_create(struct xrma_ctx *ctx, struct xrma_queue_args *args)
{
	struct xrma_queue *queue;
	struct xrma_ring *ring;
	size_t cqe_size = sizeof(struct xrma_cqe);
	struct file *file;

	if (args->flags & ~XRMA_QUEUE_WIDE || args->entries > XRMA_QUEUE_MAX_ENTRIES)
		return ERR_PTR(-EINVAL);
	if (args->flags & XRMA_QUEUE_WIDE)
		cqe_size = sizeof(struct xrma_wide_cqe);
	if (!args->entries)
		args->entries = XRMA_QUEUE_ENTRIES;
	args->entries = roundup_pow_of_two(args->entries);
	args->cq_entries = 2 * args->entries;
	args->sq_offset = sizeof(*ring);
	args->cq_offset = args->sq_offset + args->entries * sizeof(struct xrma_sqe);
	args->map_size = PAGE_ALIGN(args->cq_offset + args->cq_entries * cqe_size);

	queue = xrma_queue_alloc(ctx);
	if (!queue)
		return ERR_PTR(-ENOMEM);
	ring = xrma_ring_alloc(ctx->user, args->map_size);
	if (IS_ERR(ring)) {
		xrma_queue_close(queue);
		return ERR_CAST(ring);
	}
	queue->size = args->map_size;
	queue->sq_entries = args->entries;
	queue->cq_entries = args->cq_entries;
	queue->sqes = (void *)ring + args->sq_offset;
	queue->cqes = (void *)ring + args->cq_offset;
	queue->cqe_size = cqe_size;
	/* From here on, xrma_queue_for_endpoint() lets endpoints name it. */
	smp_store_release(&queue->ring, ring);

	args->id = queue->id;
	file = anon_inode_getfile("[xrma-queue]", &xrma_ring_fops, queue, O_RDWR);
	if (IS_ERR(file))
		xrma_queue_close(queue);
	return file;
}
