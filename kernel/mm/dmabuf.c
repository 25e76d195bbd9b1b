// SPDX-License-Identifier: GPL-2.0
/*
 * The dma-bufs that a space has imported.
 *
 * Each gets addresses of its own, above those of any process, so that regions, extents and leases
 * lie in it as they do in memory. Nothing tells an importer that a descriptor has been closed, so
 * one that is idle is looked at from time to time.
 */
#include <linux/dma-buf.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "mm/cache.h"
#include "mm/dmabuf.h"

/* These addresses are the kernel's even where the top byte is a tag, so no user copy takes them. */
#define XRMA_DMABUF_BASE	GENMASK_ULL(63, 55)
#define XRMA_DMABUF_MAX_ID	((~XRMA_DMABUF_BASE >> XRMA_DMABUF_OFFSET_BITS) - 1)

#define XRMA_DMABUF_CHECK_MS	250

/* MODULE_IMPORT_NS() wants a name in some kernels, and a string in others. */
MODULE_INFO(import_ns, "DMA_BUF");

/* An expiry waits for the exporter's lock, whose holder may wait for work on other queues. */
static struct workqueue_struct *xrma_dmabuf_wq;

static struct xrma_dmabufs *xrma_dmabufs_of(const struct xrma_dmabuf *dmabuf)
{
	return &dmabuf->space->dmabufs;
}

/* Undoes the attachments, and so waits for the exporter's lock. */
static void xrma_dmabuf_destroy(struct xrma_dmabuf *dmabuf)
{
	struct xrma_reg_map *attachment;

	while ((attachment = dmabuf->attachments)) {
		dmabuf->attachments = attachment->next;
		attachment->release(attachment);
	}
	dma_buf_put(dmabuf->buf);
	xa_erase(&xrma_dmabufs_of(dmabuf)->by_id, dmabuf->id);
	xrma_user_uncharge(dmabuf->user, dmabuf_bytes, dmabuf->size);
	xrma_user_uncharge(dmabuf->user, dmabufs, 1);
	xrma_user_put(dmabuf->user);
	xrma_space_put(dmabuf->space);
	kfree(dmabuf);
}

/* Takes an idle dma-buf out of the index. The caller destroys it. */
static void xrma_dmabuf_unlist(struct xrma_dmabuf *dmabuf)
{
	struct xrma_dmabufs *dmabufs = xrma_dmabufs_of(dmabuf);

	lockdep_assert_held(&dmabufs->lock);
	rb_erase(&dmabuf->key.node, &dmabufs->index);
	list_del_init(&dmabuf->idle);
}

/* Returns the jiffies until an idle dma-buf is to be looked at again, or 0 if it is to go. */
static unsigned long xrma_dmabuf_time_left(const struct xrma_dmabuf *dmabuf)
{
	long left = dmabuf->idle_since + xrma_setting_jiffies(dmabuf_idle_ms) - jiffies;

	if (left <= 0 || !READ_ONCE(dmabuf->space->contexts) || file_count(dmabuf->buf->file) == 1)
		return 0;
	return min_t(long, left, msecs_to_jiffies(XRMA_DMABUF_CHECK_MS));
}

static void xrma_dmabuf_expire(struct work_struct *work)
{
	struct xrma_dmabuf *dmabuf =
		container_of(to_delayed_work(work), struct xrma_dmabuf, expiry);
	struct xrma_dmabufs *dmabufs = xrma_dmabufs_of(dmabuf);
	bool expired = false;
	unsigned long left;

	spin_lock(&dmabufs->lock);
	if (!list_empty(&dmabuf->idle)) {
		left = xrma_dmabuf_time_left(dmabuf);
		if (left)
			queue_delayed_work(xrma_dmabuf_wq, &dmabuf->expiry, left);
		else
			xrma_dmabuf_unlist(dmabuf);
		expired = !left;
	}
	spin_unlock(&dmabufs->lock);
	if (!expired)
		return;
	/* A user may have come and gone since this work began, and have queued it again. */
	cancel_delayed_work(&dmabuf->expiry);
	xrma_dmabuf_destroy(dmabuf);
}

/* Lets go of the dma-buf that has been idle longest. Returns false if none is idle. */
static bool xrma_dmabufs_evict(struct xrma_dmabufs *dmabufs)
{
	struct xrma_dmabuf *dmabuf;

	spin_lock(&dmabufs->lock);
	dmabuf = list_first_entry_or_null(&dmabufs->idle, struct xrma_dmabuf, idle);
	if (dmabuf)
		xrma_dmabuf_unlist(dmabuf);
	spin_unlock(&dmabufs->lock);
	if (!dmabuf)
		return false;
	cancel_delayed_work_sync(&dmabuf->expiry);
	xrma_dmabuf_destroy(dmabuf);
	return true;
}

/* Gives @dmabuf its id, and charges its user. */
static int xrma_dmabuf_charge(struct xrma_dmabuf *dmabuf)
{
	int err;

	err = xrma_user_charge(dmabuf->user, dmabufs, 1);
	if (err)
		return err;
	err = xrma_user_charge(dmabuf->user, dmabuf_bytes, dmabuf->size);
	if (err)
		goto uncharge;
	err = xa_alloc(&xrma_dmabufs_of(dmabuf)->by_id, &dmabuf->id, dmabuf,
		       XA_LIMIT(0, XRMA_DMABUF_MAX_ID), GFP_KERNEL_ACCOUNT);
	if (!err)
		return 0;
	if (err == -EBUSY)
		err = -EDQUOT;
	xrma_user_uncharge(dmabuf->user, dmabuf_bytes, dmabuf->size);
uncharge:
	xrma_user_uncharge(dmabuf->user, dmabufs, 1);
	return err;
}

/* The result has one user, and is not in the index yet. */
static struct xrma_dmabuf *xrma_dmabuf_create(struct xrma_space *space, struct xrma_user *user,
					      struct dma_buf *buf)
{
	struct xrma_dmabuf *dmabuf = kzalloc(sizeof(*dmabuf), GFP_KERNEL_ACCOUNT);
	int err;

	if (!dmabuf)
		return ERR_PTR(-ENOMEM);
	dmabuf->buf = buf;
	dmabuf->space = space;
	dmabuf->user = user;
	dmabuf->size = buf->size;
	do {
		err = xrma_dmabuf_charge(dmabuf);
	} while (err == -EDQUOT && xrma_dmabufs_evict(&space->dmabufs));
	if (err) {
		kfree(dmabuf);
		return ERR_PTR(err);
	}

	get_dma_buf(buf);
	xrma_space_get(space);
	xrma_user_get(user);
	dmabuf->start = XRMA_DMABUF_BASE | (u64)dmabuf->id << XRMA_DMABUF_OFFSET_BITS;
	dmabuf->writable = buf->file->f_mode & FMODE_WRITE;
	dmabuf->key.start = (uintptr_t)buf;
	dmabuf->key.end = dmabuf->key.start + 1;
	dmabuf->users = 1;
	INIT_LIST_HEAD(&dmabuf->idle);
	INIT_DELAYED_WORK(&dmabuf->expiry, xrma_dmabuf_expire);
	return dmabuf;
}

/* Returns the entry of @buf with one more user. If there is none, it adds @new, or gives NULL. */
static struct xrma_dmabuf *xrma_dmabufs_find(struct xrma_dmabufs *dmabufs,
					     const struct dma_buf *buf, struct xrma_dmabuf *new)
{
	struct xrma_dmabuf *dmabuf = new;
	struct xrma_span *key;

	spin_lock(&dmabufs->lock);
	key = xrma_span_at(&dmabufs->index, 0, (uintptr_t)buf);
	if (key) {
		dmabuf = container_of(key, struct xrma_dmabuf, key);
		dmabuf->users++;
		list_del_init(&dmabuf->idle);
	} else if (new) {
		xrma_span_insert(&dmabufs->index, &new->key);
	}
	spin_unlock(&dmabufs->lock);
	return dmabuf;
}

static struct xrma_dmabuf *xrma_dmabuf_find_or_create(struct xrma_space *space,
						      struct xrma_user *user, struct dma_buf *buf)
{
	struct xrma_dmabuf *dmabuf = xrma_dmabufs_find(&space->dmabufs, buf, NULL), *new;

	if (dmabuf)
		return dmabuf;
	new = xrma_dmabuf_create(space, user, buf);
	if (IS_ERR(new))
		return new;
	dmabuf = xrma_dmabufs_find(&space->dmabufs, buf, new);
	if (dmabuf != new)
		xrma_dmabuf_destroy(new);
	return dmabuf;
}

/**
 * xrma_dmabuf_import() - become a user of a dma-buf of the caller's
 * @space: the caller's space
 * @user: who is charged if the space does not have it yet
 * @addr: a descriptor and an offset, as the user gives them; set to the space's address for those
 * @length: the bytes from there on that are to be used
 * @write: they are to be written
 *
 * Return: 0, and xrma_dmabuf_put() must follow; -EBADF if the descriptor is not a dma-buf's;
 * -EFAULT if that has no such bytes, or is not open for the access; or another error
 */
int xrma_dmabuf_import(struct xrma_space *space, struct xrma_user *user, u64 *addr, u64 length,
		       bool write)
{
	u64 fd = *addr >> XRMA_DMABUF_OFFSET_BITS, offset = xrma_dmabuf_offset(*addr);
	fmode_t mode = write ? FMODE_READ | FMODE_WRITE : FMODE_READ;
	struct xrma_dmabuf *dmabuf;
	struct dma_buf *buf;

	if (!XRMA_DMABUF)
		return -EOPNOTSUPP;
	if (fd == XRMA_DMABUF_NO_FD)
		return -EBADF;
	buf = dma_buf_get(fd);
	if (IS_ERR(buf))
		return -EBADF;

	if (buf->size >> XRMA_DMABUF_OFFSET_BITS)
		dmabuf = ERR_PTR(-EFBIG);
	else if (offset > buf->size || length > buf->size - offset)
		dmabuf = ERR_PTR(-EFAULT);
	else if ((buf->file->f_mode & mode) != mode)
		dmabuf = ERR_PTR(-EFAULT);
	else
		dmabuf = xrma_dmabuf_find_or_create(space, user, buf);
	dma_buf_put(buf);
	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	*addr = dmabuf->start + offset;
	return 0;
}

/* Returns the dma-buf that holds @addr. The caller is one of its users. */
struct xrma_dmabuf *xrma_dmabuf_at(struct xrma_space *space, u64 addr)
{
	return xa_load(&space->dmabufs.by_id, (addr - XRMA_DMABUF_BASE) >> XRMA_DMABUF_OFFSET_BITS);
}

/* Adds a user to a dma-buf that has one. */
struct xrma_dmabuf *xrma_dmabuf_get(struct xrma_dmabuf *dmabuf)
{
	struct xrma_dmabufs *dmabufs = xrma_dmabufs_of(dmabuf);

	spin_lock(&dmabufs->lock);
	dmabuf->users++;
	spin_unlock(&dmabufs->lock);
	return dmabuf;
}

/* This never sleeps. The caller holds a reference to the space. */
void xrma_dmabuf_put(struct xrma_dmabuf *dmabuf)
{
	struct xrma_dmabufs *dmabufs = xrma_dmabufs_of(dmabuf);
	unsigned long left;

	spin_lock(&dmabufs->lock);
	if (!--dmabuf->users) {
		list_add_tail(&dmabuf->idle, &dmabufs->idle);
		dmabuf->idle_since = jiffies;
		left = xrma_dmabuf_time_left(dmabuf);
		if (left)
			queue_delayed_work(xrma_dmabuf_wq, &dmabuf->expiry, left);
		else
			mod_delayed_work(xrma_dmabuf_wq, &dmabuf->expiry, 0);
	}
	spin_unlock(&dmabufs->lock);
}

/* A context has been closed. After the last, the idle dma-bufs go at once. */
void xrma_dmabufs_close(struct xrma_space *space)
{
	struct xrma_dmabuf *dmabuf;

	if (READ_ONCE(space->contexts))
		return;
	spin_lock(&space->dmabufs.lock);
	list_for_each_entry(dmabuf, &space->dmabufs.idle, idle)
		mod_delayed_work(xrma_dmabuf_wq, &dmabuf->expiry, 0);
	spin_unlock(&space->dmabufs.lock);
}

void xrma_dmabufs_init(struct xrma_dmabufs *dmabufs)
{
	xa_init_flags(&dmabufs->by_id, XA_FLAGS_ALLOC);
	spin_lock_init(&dmabufs->lock);
	INIT_LIST_HEAD(&dmabufs->idle);
}

int __init xrma_dmabuf_init(void)
{
	xrma_dmabuf_wq = alloc_workqueue("xrma_dmabuf", WQ_UNBOUND, 0);
	return xrma_dmabuf_wq ? 0 : -ENOMEM;
}

void xrma_dmabuf_exit(void)
{
	destroy_workqueue(xrma_dmabuf_wq);
}
