// SPDX-License-Identifier: GPL-2.0
/*
 * Access to a region by the CPU, for local endpoints and the emulated path.
 * Bytes move only inside a busy probe, which the owner's munmap or revoke waits
 * for, and so with page faults disabled.
 */
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "cache.h"
#include "copy.h"

/* Pages taken at once when they do not come from the cache */
#define XRMA_COPY_PAGES 32

struct xrma_grip {
	struct xrma_probe probe;
	struct xrma_reg *reg;
	struct page **pages;
	unsigned long nr;
	struct page *own[XRMA_COPY_PAGES];
};

static long xrma_grip_pages(struct xrma_grip *grip, const struct xrma_target *target,
			    const struct xrma_want *want, bool cached)
{
	unsigned long start = want->addr & PAGE_MASK, end = PAGE_ALIGN(want->addr + want->len);
	unsigned long nr = min_t(u64, (end - start) >> PAGE_SHIFT, XRMA_COPY_PAGES);
	struct xrma_space *space = target->region->space;
	bool write = want->flags & XRMA_CACHE_WRITE;

	if (target->nofault)
		grip->reg = xrma_cache_find(space, start, write);
	else
		grip->reg = cached ? xrma_cache_get(space, want) : NULL;
	if (!IS_ERR_OR_NULL(grip->reg)) {
		grip->pages = grip->reg->pages + ((start - grip->reg->span.start) >> PAGE_SHIFT);
		return (min_t(u64, end, grip->reg->span.end) - start) >> PAGE_SHIFT;
	}
	grip->reg = NULL;
	grip->pages = grip->own;
	if (target->nofault)
		return xrma_pages_get_present(space->mm, start, nr, write, grip->own);
	return xrma_pages_fault_in(space->mm, start, nr, write, grip->own);
}

static void xrma_grip_release(struct xrma_grip *grip, bool dirty)
{
	unsigned long i;

	/* The probe keeps them mapped, in place of a page lock that the owner could hold up. */
	for (i = 0; dirty && !grip->reg && i < grip->nr; i++)
		set_page_dirty(grip->own[i]);
	xrma_probe_end(&grip->probe);
	if (grip->reg)
		xrma_reg_put(grip->reg);
	else
		xrma_pages_put(grip->own, grip->nr);
}

/* Holds the pages at the start of a range still, until xrma_grip_release(). */
static int xrma_grip_take(struct xrma_grip *grip, const struct xrma_target *target,
			  unsigned long addr, unsigned long len, bool write)
{
	struct xrma_space *space = target->region->space;
	struct xrma_want want = {
		.addr = addr,
		.len = min_t(u64, len, XRMA_BLOCK_SIZE),
		.flags = XRMA_CACHE_NOWAIT | (write ? XRMA_CACHE_WRITE : 0),
	};
	bool cached = target->cached;
	long ret;

	while (!fatal_signal_pending(current)) {
		ret = xrma_probe_begin(&grip->probe, space, addr, addr + want.len,
				       !target->nofault);
		if (ret)
			return ret;
		ret = READ_ONCE(target->region->ended) ?: READ_ONCE(*target->stop) ?:
		      xrma_grip_pages(grip, target, &want, cached);
		if (ret < 0) {
			xrma_probe_end(&grip->probe);
			return ret == -EFAULT ? -ENXIO : ret;
		}
		grip->nr = ret;
		if (xrma_probe_enter(&grip->probe))
			return 0;
		/* A pin that fails can spoil the probe, by trying to migrate the page. */
		cached = grip->reg;
		xrma_grip_release(grip, false);
		cond_resched();
	}
	return -EINTR;
}

static int xrma_copy_start(const struct xrma_target *target)
{
	struct xrma_space *space = target->region->space;
	int err;

	if (target->nofault && !xrma_space_is_armed(space))
		return -EAGAIN;
	if (!mmget_not_zero(space->mm))
		return -EOWNERDEAD;
	err = xrma_space_arm(space);
	if (err)
		mmput_async(space->mm);
	return err;
}

/* Returns false if @iter needs a fault. */
static bool xrma_copy_pages(const struct xrma_grip *grip, size_t offset, struct iov_iter *iter,
			    bool write)
{
	unsigned long i, n;
	bool whole = true;

	pagefault_disable();
	for (i = 0; whole && i < grip->nr; i += n, offset = 0) {
		void *addr = page_address(grip->pages[i]) + offset;
		size_t len;

		for (n = 1; i + n < grip->nr && grip->pages[i + n] == grip->pages[i] + n; n++)
			;
		len = min((n << PAGE_SHIFT) - offset, iov_iter_count(iter));
		whole = len == (write ? _copy_from_iter(addr, len, iter) :
					_copy_to_iter(addr, len, iter));
	}
	pagefault_enable();
	return whole;
}

/* Only a user buffer can need this. */
static int xrma_copy_fault_in(const struct iov_iter *iter, bool read)
{
	size_t len = min_t(size_t, iov_iter_count(iter), XRMA_BLOCK_SIZE);
	char __user *buf = iter->ubuf + iter->iov_offset;

	if (len == (read ? fault_in_readable(buf, len) : fault_in_safe_writeable(buf, len)))
		return -EFAULT;
	return 0;
}

/* Stops without an error where @iter needs a fault. */
static int xrma_copy_present(const struct xrma_target *target, unsigned long end,
			     struct iov_iter *iter, bool write)
{
	struct xrma_grip grip;
	bool whole = true;
	size_t left;
	int err;

	err = xrma_copy_start(target);
	if (err)
		return err;

	while (whole && (left = iov_iter_count(iter))) {
		err = xrma_grip_take(&grip, target, end - left, left, write);
		if (err)
			break;
		whole = xrma_copy_pages(&grip, offset_in_page(end - left), iter, write);
		xrma_grip_release(&grip, write);
		cond_resched();
	}
	mmput_async(target->region->space->mm);
	return err;
}

/* The caller's own faults may block for good, and must not keep the owner's memory. */
int xrma_copy(const struct xrma_target *target, struct iov_iter *iter, bool write)
{
	unsigned long end = target->region->start + target->offset + iov_iter_count(iter);
	int err;

	do {
		err = xrma_copy_present(target, end, iter, write);
		if (err || !iov_iter_count(iter))
			return err;
		err = xrma_copy_fault_in(iter, write);
	} while (!err);
	return err;
}

int xrma_copy_prefetch(const struct xrma_target *target, u64 len, bool write)
{
	unsigned long addr = target->region->start + target->offset, end = addr + len;
	struct xrma_space *space = target->region->space;
	struct xrma_grip grip;
	int err;

	err = xrma_copy_start(target);
	if (err)
		return err;
	while (addr < end && !(err = xrma_grip_take(&grip, target, addr, end - addr, write))) {
		addr = (addr & PAGE_MASK) + (grip.nr << PAGE_SHIFT);
		xrma_grip_release(&grip, false);
		cond_resched();
	}
	mmput_async(space->mm);
	return err;
}

u64 xrma_atomic_apply(const struct xrma_atomic *atomic, u64 old)
{
	u64 mask = atomic->size == 4 ? U32_MAX : U64_MAX;

	if (atomic->opcode == XRMA_OP_FETCH_ADD)
		return (old + atomic->value) & mask;
	if (atomic->opcode == XRMA_OP_SWAP || old == (atomic->compare & mask))
		return atomic->value & mask;
	return old;
}

int xrma_copy_atomic(const struct xrma_target *target, const struct xrma_atomic *atomic,
		     u64 *old)
{
	unsigned long addr = target->region->start + target->offset;
	struct xrma_space *space = target->region->space;
	struct xrma_grip grip;
	void *word;
	int err;

	if (!IS_ALIGNED(addr, atomic->size))
		return -EINVAL;
	err = xrma_copy_start(target);
	if (err)
		return err;
	err = xrma_grip_take(&grip, target, addr, atomic->size, true);
	if (err)
		goto put;

	word = page_address(grip.pages[0]) + offset_in_page(addr);
	if (atomic->size == 4) {
		int seen = atomic_read(word);

		while (!atomic_try_cmpxchg(word, &seen, xrma_atomic_apply(atomic, (u32)seen)))
			;
		*old = (u32)seen;
	} else {
		s64 seen = atomic64_read(word);

		while (!atomic64_try_cmpxchg(word, &seen, xrma_atomic_apply(atomic, seen)))
			;
		*old = seen;
	}
	xrma_grip_release(&grip, true);
put:
	mmput_async(space->mm);
	return err;
}
