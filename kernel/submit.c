// SPDX-License-Identifier: GPL-2.0
/* The ways in: a queue's file with its rings, and the blocking call. */
#include <linux/anon_inodes.h>
#include <linux/poll.h>
#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/sched/stat.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "endpoint.h"
#include "ioctl.h"
#include "rdma/rdma.h"

#define XRMA_QUEUE_ENTRIES	256
#define XRMA_QUEUE_MAX_ENTRIES	32768
/* Operations that are decoded, which may sleep, before any is run */
#define XRMA_SUBMIT_BATCH	32

static u32 xrma_queue_ready(struct xrma_queue *queue)
{
	return READ_ONCE(queue->cq_tail) - READ_ONCE(queue->ring->cq_head);
}

static int xrma_queue_take(struct xrma_queue *queue, u32 nr, struct xrma_op **ops)
{
	struct xrma_sqe sqe;
	u32 i;

	for (i = 0; i < nr; i++) {
		ops[i] = xrma_queue_get_op(queue);
		if (IS_ERR(ops[i]))
			return i ?: PTR_ERR(ops[i]);
		sqe = queue->sqes[queue->sq_head++ & (queue->sq_entries - 1)];
		barrier();	/* only the copy may be looked at */
		if (sqe.ep)
			WRITE_ONCE(queue->last_ep, sqe.ep);
		xrma_op_prepare(ops[i], &sqe);
	}
	return (int)nr;
}

/* Fails only if it takes nothing. The caller flushes @runner. */
static int xrma_queue_submit(struct xrma_queue *queue, struct xrma_runner *runner)
{
	struct xrma_op *ops[XRMA_SUBMIT_BATCH];
	int taken = 0, nr = 0, i;
	u32 left;

	if (mutex_lock_killable(&queue->submit_lock))
		return -EINTR;
	/* The barriers are those of struct xrma_ring. */
	left = smp_load_acquire(&queue->ring->sq_tail) - queue->sq_head;
	if (left > queue->sq_entries)
		nr = -EINVAL;
	while (left && nr >= 0) {
		xrma_runner_flush(runner);
		cond_resched();
		nr = xrma_queue_take(queue, min_t(u32, left, ARRAY_SIZE(ops)), ops);
		smp_store_release(&queue->ring->sq_head, queue->sq_head);	/* likewise */
		for (i = 0; i < nr; i++, left--, taken++)
			xrma_op_run(ops[i], runner);
	}
	mutex_unlock(&queue->submit_lock);
	return taken ? 0 : nr;
}

/*
 * Polls the device for a while, which is quicker than its interrupt and a worker.
 * Whatever remains afterwards is left to those. Returns how long it took.
 */
static u64 xrma_spin(struct xrma_ep *ep, u64 ns, bool insist, bool (*done)(void *arg), void *arg)
{
	struct xrma_link *link = ep ? xrma_ep_link(ep) : NULL;
	u64 start = local_clock(), took = 0;

	while (!done(arg) && took < ns && !signal_pending(current)) {
		/* All but data comes from another task, which may be waiting for this CPU. */
		if (!insist && !(link && xrma_sendq_has_data(link)) && !single_task_running())
			break;
		if (!link || !xrma_sendq_poll(link))
			cpu_relax();
		cond_resched();
		took = max_t(s64, local_clock() - start, 0);	/* CPUs' clocks may differ */
	}
	if (link)
		xrma_sendq_arm(link);
	return min(took, ns);
}

struct xrma_wait {
	struct xrma_queue *queue;
	u32 nr;
};

static bool xrma_wait_over(void *arg)
{
	struct xrma_wait *wait = arg;

	return xrma_queue_ready(wait->queue) >= wait->nr ||
	       !list_empty_careful(&wait->queue->backlog);
}

static int xrma_queue_wait(struct xrma_queue *queue, const struct xrma_enter_args *args,
			   struct xrma_runner *runner)
{
	s64 timeout = args->timeout_ms < 0 ? KTIME_MAX : ms_to_ktime(args->timeout_ms);
	struct xrma_wait wait = { queue, min(args->min_complete, queue->cq_entries) };
	struct xrma_ep *ep = xrma_ep_find(queue->ctx, READ_ONCE(queue->last_ep));
	s64 spin = timeout;
	int err;

	/* One who waits for a batch wants throughput, which polling only takes CPU from. */
	if (!(args->flags & XRMA_ENTER_SPIN))
		spin = wait.nr > 1 ? 0 : min_t(s64, spin, xrma_setting(spin_us) * NSEC_PER_USEC);
	runner->will_poll = ep && runner->link == xrma_ep_link(ep);
	xrma_runner_flush(runner);
	spin = xrma_spin(ep, spin, args->flags & XRMA_ENTER_SPIN, xrma_wait_over, &wait);
	if (ep)
		xrma_ep_put(ep);

	if (xrma_wait_over(&wait))
		err = 0;
	else if (spin == timeout)
		err = -ETIME;
	else
		err = wait_event_interruptible_hrtimeout(queue->wait, xrma_wait_over(&wait),
				timeout == KTIME_MAX ? timeout : timeout - spin);
	xrma_queue_drain_backlog(queue);
	return err == -ETIME ? -ETIMEDOUT : err ? -EINTR : 0;
}

int xrma_queue_enter(struct xrma_queue *queue, const struct xrma_enter_args *args)
{
	struct xrma_runner runner = { .may_fault = true };
	int err;

	if (args->flags & ~XRMA_ENTER_SPIN || args->reserved)
		return -EINVAL;
	xrma_count(enters);
	xrma_queue_drain_backlog(queue);
	err = xrma_queue_submit(queue, &runner);
	if (args->min_complete && (!err || err == -EBUSY))
		return xrma_queue_wait(queue, args, &runner);
	xrma_runner_flush(&runner);
	return err;
}

static bool xrma_op_woken(void *arg)
{
	struct xrma_op *op = arg;

	return READ_ONCE(op->wake.done);
}

/* A signal interrupts only a wait for a message or a credit, which loses nothing. */
static int xrma_op_sleep(struct xrma_op *op)
{
	if (op->opcode >= XRMA_OP_SEND && op->opcode <= XRMA_OP_WAIT_NOTIFY) {
		if (!wait_for_completion_interruptible(&op->wake))
			return 0;
		xrma_op_give_up(op, -EINTR);
	}
	return wait_for_completion_killable(&op->wake);
}

/* Its caller has been killed, and leaves the rest to jobs. */
static void xrma_op_abandon(struct xrma_op *op)
{
	xrma_op_cancel(op, -EINTR);
	if (xchg(&op->caller, XRMA_CALLER_NONE) == XRMA_CALLER_WANTED) {
		wait_for_completion(&op->wake);
		xrma_op_resume(op);
	}
}

int xrma_queue_run(struct xrma_queue *queue, const struct xrma_sqe *sqe, struct xrma_cqe *cqe)
{
	struct xrma_op *op = xrma_queue_get_op(queue);
	struct xrma_ep *ep;
	int err;

	if (IS_ERR(op))
		return PTR_ERR(op);
	xrma_count(enters);
	refcount_inc(&op->refs);
	xrma_op_prepare(op, sqe);
	do {
		struct xrma_runner runner = { .may_fault = true };

		ep = op->ep;
		WRITE_ONCE(op->caller, XRMA_CALLER_WAITING);
		xrma_op_run(op, &runner);
		/* Not before now: what was posted ahead of a fault must complete meanwhile. */
		runner.will_poll = ep && runner.link == xrma_ep_link(ep);
		xrma_runner_flush(&runner);
		xrma_spin(ep, xrma_setting(spin_us) * NSEC_PER_USEC, false, xrma_op_woken, op);
		err = xrma_op_sleep(op);
	} while (!err && READ_ONCE(op->caller) == XRMA_CALLER_WANTED);

	if (err)
		xrma_op_abandon(op);
	else
		*cqe = op->event.cqe;
	xrma_queue_put_op(op);
	return err ? -EINTR : 0;
}

static __poll_t xrma_queue_poll(struct file *file, poll_table *wait)
{
	struct xrma_queue *queue = file->private_data;

	poll_wait(file, &queue->wait, wait);
	smp_mb();	/* pairs with wq_has_sleeper() in xrma_queue_wake() */
	if (xrma_queue_ready(queue) || !list_empty_careful(&queue->backlog))
		return EPOLLIN | EPOLLRDNORM;
	return 0;
}

static int xrma_queue_mmap(struct file *file, struct vm_area_struct *vma)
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

static int xrma_queue_release(struct inode *inode, struct file *file)
{
	xrma_queue_close(file->private_data);
	return 0;
}

static const struct file_operations xrma_queue_fops = {
	.owner = THIS_MODULE,
	.poll = xrma_queue_poll,
	.mmap = xrma_queue_mmap,
	.unlocked_ioctl = xrma_queue_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = xrma_queue_release,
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

struct file *xrma_queue_create(struct xrma_ctx *ctx, struct xrma_queue_args *args)
{
	struct xrma_queue *queue;
	struct xrma_ring *ring;
	struct file *file;

	if (args->flags || args->entries > XRMA_QUEUE_MAX_ENTRIES)
		return ERR_PTR(-EINVAL);
	args->entries = roundup_pow_of_two(args->entries ?: XRMA_QUEUE_ENTRIES);
	args->cq_entries = 2 * args->entries;
	args->sq_offset = sizeof(*ring);
	args->cq_offset = args->sq_offset + args->entries * sizeof(struct xrma_sqe);
	args->map_size = PAGE_ALIGN(args->cq_offset + args->cq_entries * sizeof(struct xrma_cqe));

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
	/* From here xrma_options_load() lets endpoints name it. */
	smp_store_release(&queue->ring, ring);

	args->id = queue->id;
	file = anon_inode_getfile("[xrma-queue]", &xrma_queue_fops, queue, O_RDWR);
	if (IS_ERR(file))
		xrma_queue_close(queue);
	return file;
}
