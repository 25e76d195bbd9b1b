/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_DMABUF_H
#define XRMA_DMABUF_H

#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <uapi/linux/xrma.h>

#include "base/span.h"

struct dma_buf;
struct xrma_reg_map;
struct xrma_space;
struct xrma_user;

/**
 * struct xrma_dmabufs - the dma-bufs that a space uses, or has lately used
 * @by_id: all of them, by the id that their addresses hold
 * @lock: guards the fields below
 * @index: those that can be found, by their &struct dma_buf
 * @idle: those of @index that nobody uses, oldest first
 */
struct xrma_dmabufs {
	struct xarray by_id;

	spinlock_t lock;
	struct rb_root index;
	struct list_head idle;
};

/**
 * struct xrma_dmabuf - a dma-buf, as one space has imported it
 * @buf: the dma-buf, with a reference; constant
 * @space: the importer, with a reference; constant
 * @user: who is charged for it, with a reference; constant
 * @id: its index in the space's table; constant
 * @start: the address that stands for its first byte, which no process can map; constant
 * @size: its length in bytes; constant
 * @writable: its file is open for writing; constant
 * @attachments: one for each device that has used it, in a list that only grows, by cmpxchg()
 * @key: its entry in the index, until it is on its way out
 * @users: the number of regions, and of extents and parts of operations, that lie in it
 * @idle: its entry in the list of those that are idle, or empty
 * @idle_since: when the last user went, in jiffies
 * @expiry: lets go of it once it has been closed, or has been idle for long enough
 *
 * The lock of the space's dma-bufs guards the fields from @key on.
 */
struct xrma_dmabuf {
	struct dma_buf *buf;
	struct xrma_space *space;
	struct xrma_user *user;
	u32 id;
	unsigned long start;
	u64 size;
	bool writable;
	struct xrma_reg_map *attachments;

	struct xrma_span key;
	unsigned long users;
	struct list_head idle;
	unsigned long idle_since;
	struct delayed_work expiry;
};

int xrma_dmabuf_init(void);
void xrma_dmabuf_exit(void);
void xrma_dmabufs_init(struct xrma_dmabufs *dmabufs);
void xrma_dmabufs_close(struct xrma_space *space);
int xrma_dmabuf_import(struct xrma_space *space, struct xrma_user *user, u64 *addr, u64 length,
		       bool write);
struct xrma_dmabuf *xrma_dmabuf_at(struct xrma_space *space, u64 addr);
struct xrma_dmabuf *xrma_dmabuf_get(struct xrma_dmabuf *dmabuf);
void xrma_dmabuf_put(struct xrma_dmabuf *dmabuf);

/* Returns the offset in its dma-buf of an address, whether that is the user's or a space's. */
static inline u64 xrma_dmabuf_offset(u64 addr)
{
	return addr & (BIT_ULL(XRMA_DMABUF_OFFSET_BITS) - 1);
}

#endif /* XRMA_DMABUF_H */
