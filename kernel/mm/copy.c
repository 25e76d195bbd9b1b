// SPDX-License-Identifier: GPL-2.0
/*
 * Access to a region by the CPU, for local endpoints and the emulated path.
 * Bytes move only inside a busy snapshot, which the owner's munmap or revoke waits
 * for, and so with page faults disabled.
 */
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/uaccess.h>

#include "base/compat.h"
#include "mm/chunk.h"
#include "mm/copy.h"
#include "mm/pages.h"

static int xrma_copy_start(const struct xrma_target *target)
{
	struct xrma_space *space = target->region->space;
	int err;

	if (target->region->dmabuf)
		return -EOPNOTSUPP;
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
static bool xrma_copy_pages(const struct xrma_chunk *chunk, size_t offset, struct iov_iter *iter,
			    bool write)
{
	unsigned long i, n;
	bool whole = true;

	pagefault_disable();
	for (i = 0; whole && i < chunk->nr; i += n, offset = 0) {
		void *addr = page_address(chunk->pages[i]) + offset;
		size_t len;

		for (n = 1; i + n < chunk->nr && chunk->pages[i + n] == chunk->pages[i] + n; n++)
			;
		len = min((n << PAGE_SHIFT) - offset, iov_iter_count(iter));
		if (write)
			whole = _copy_from_iter(addr, len, iter) == len;
		else
			whole = _copy_to_iter(addr, len, iter) == len;
	}
	pagefault_enable();
	return whole;
}

/* Faults in the caller's own buffer. A kernel buffer never needs that. */
static int xrma_copy_fault_in(const struct iov_iter *iter, bool read)
{
	size_t len = min_t(size_t, iov_iter_count(iter), XRMA_BLOCK_SIZE);
	size_t left;

	if (WARN_ON_ONCE(iov_iter_is_kvec(iter)))
		return -EFAULT;
	if (read)
		left = fault_in_iov_iter_readable(iter, len);
	else
		left = fault_in_iov_iter_writeable(iter, len);
	if (left == len)
		return -EFAULT;
	return 0;
}

/* Stops without an error where @iter needs a fault. */
static int xrma_copy_present(const struct xrma_target *target, unsigned long end,
			     struct iov_iter *iter, bool write)
{
	struct xrma_chunk chunk;
	bool whole = true;
	size_t left;
	int err;

	err = xrma_copy_start(target);
	if (err)
		return err;

	while (whole && (left = iov_iter_count(iter))) {
		err = xrma_chunk_get(&chunk, target, end - left, left, write);
		if (err)
			break;
		whole = xrma_copy_pages(&chunk, offset_in_page(end - left), iter, write);
		xrma_chunk_put(&chunk, write);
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
	struct xrma_chunk chunk;
	int err;

	err = xrma_copy_start(target);
	if (err)
		return err;
	while (addr < end) {
		err = xrma_chunk_get(&chunk, target, addr, end - addr, write);
		if (err)
			break;
		addr = (addr & PAGE_MASK) + (chunk.nr << PAGE_SHIFT);
		xrma_chunk_put(&chunk, false);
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

/*
 * Gets the chunk of a word, and the CPU's turn at atomics in the space that the word is really
 * in. Returns that space with a reference. A turn is not waited for while a chunk is held, and
 * a fault, which may never end, is not waited for while a turn is held.
 */
static struct xrma_space *xrma_copy_get_word(struct xrma_chunk *chunk,
					     const struct xrma_target *target, unsigned long size)
{
	unsigned long addr = target->region->start + target->offset;
	struct xrma_target present = *target;
	struct xrma_space *owner;
	int err;

	present.nofault = true;
	for (;;) {
		err = xrma_chunk_get(chunk, target, addr, size, true);
		if (err)
			return ERR_PTR(err);
		owner = xrma_space_get(xrma_chunk_owner(chunk));
		if (xrma_atomics_try_enter(owner, XRMA_ATOMICS_CPU))
			return owner;
		xrma_chunk_put(chunk, false);

		err = xrma_atomics_enter(owner, XRMA_ATOMICS_CPU, target->stop);
		if (err) {
			xrma_space_put(owner);
			return ERR_PTR(err);
		}
		if (!xrma_chunk_get(chunk, &present, addr, size, true)) {
			if (xrma_chunk_owner(chunk) == owner)
				return owner;
			xrma_chunk_put(chunk, false);
		}
		xrma_atomics_leave(owner, NULL);
		xrma_space_put(owner);
	}
}

int xrma_copy_atomic(const struct xrma_target *target, const struct xrma_atomic *atomic,
		     u64 *old)
{
	unsigned long addr = target->region->start + target->offset;
	struct xrma_space *owner;
	struct xrma_chunk chunk;
	void *word;
	int err;

	if (!IS_ALIGNED(addr, atomic->size))
		return -EINVAL;
	err = xrma_copy_start(target);
	if (err)
		return err;
	owner = xrma_copy_get_word(&chunk, target, atomic->size);
	err = PTR_ERR_OR_ZERO(owner);
	if (err)
		goto put;

	word = page_address(chunk.pages[0]) + offset_in_page(addr);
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
	xrma_chunk_put(&chunk, true);
	xrma_atomics_leave(owner, NULL);
	xrma_space_put(owner);
put:
	mmput_async(target->region->space->mm);
	return err;
}
