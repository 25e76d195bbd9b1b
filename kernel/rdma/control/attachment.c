// SPDX-License-Identifier: GPL-2.0
/*
 * Attachments: a dma-buf as one device sees it.
 *
 * The mapping is a registration of the whole buffer, so leases and work requests hold it as they
 * hold pinned pages. No pin keeps the memory, however: the exporter may reuse it as soon as its
 * move notice has returned. So the notice waits until the registration's last user has gone.
 */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "rdma/control/attachment.h"
#include "rdma/control/link.h"

/* No wait for a fence is longer than this. */
#define XRMA_FENCE_POLL_MS 100

/**
 * struct xrma_attachment - a dma-buf's attachment to a device, and its mapping
 * @map: links it into the dma-buf's attachments
 * @refs: one for that list, and one for a removal of the device that is at work on it
 * @dmabuf: the dma-buf, which lives at least until it has left @list; constant
 * @device: the device, with a reference; constant
 * @list: links it into the device's attachments, under that lock, until it has been detached
 * @lock: guards @error and @attach; it is taken before the dma-buf's reservation lock
 * @error: why it is never attached again, or 0
 * @attach: the exporter's attachment, or NULL
 * @table: the exporter's mapping, or NULL
 * @reg: the registration that describes @table, with a reference
 * @fence: what must signal before @table holds the buffer's bytes, or NULL
 * @ready: @reg again, once @fence has signalled; also read under RCU
 * @unused: completed when the last reference to @reg has gone
 *
 * The reservation lock guards the fields from @table on.
 */
struct xrma_attachment {
	struct xrma_reg_map map;
	refcount_t refs;
	struct xrma_dmabuf *dmabuf;
	struct xrma_device *device;
	struct list_head list;

	struct mutex lock;
	int error;
	struct dma_buf_attachment *attach;

	struct sg_table *table;
	struct xrma_reg *reg;
	struct dma_fence *fence;
	struct xrma_reg __rcu *ready;
	struct completion unused;
};

/*
 * Ends every use of the mapping, and undoes it. A peer that keeps a lease loses its link by the
 * lease's timers, and one that leaves a work request unanswered loses it here.
 */
static void xrma_attachment_unmap(struct xrma_attachment *attachment)
{
	struct xrma_reg *reg = attachment->reg;

	dma_resv_assert_held(attachment->dmabuf->buf->resv);
	if (!attachment->table)
		return;
	RCU_INIT_POINTER(attachment->ready, NULL);
	xrma_reg_withdraw(reg);
	xrma_reg_put(reg);
	while (!wait_for_completion_timeout(&attachment->unused,
					    xrma_setting_jiffies(recall_timeout_ms)))
		xrma_links_fail_users(reg);

	dma_buf_unmap_attachment(attachment->attach, attachment->table, DMA_BIDIRECTIONAL);
	dma_fence_put(attachment->fence);
	kvfree(xrma_dma_find(reg, attachment->device));
	kfree_rcu(reg, rcu);
	attachment->table = NULL;
	attachment->reg = NULL;
	attachment->fence = NULL;
}

static void xrma_attachment_move(struct dma_buf_attachment *attach)
{
	struct xrma_attachment *attachment = attach->importer_priv;

	if (attachment->table)
		xrma_count(dmabuf_moves);
	xrma_attachment_unmap(attachment);
}

/* The dma-buf core pins the buffer while it is mapped, where it would send no move notice. */
static const struct dma_buf_attach_ops xrma_attachment_ops = {
	.allow_peer2peer = true,
	.invalidate_mappings = xrma_attachment_move,
};

static void xrma_attachment_detach(struct xrma_attachment *attachment)
{
	mutex_lock(&attachment->lock);
	if (attachment->attach) {
		struct dma_buf *buf = attachment->dmabuf->buf;

		dma_resv_lock(buf->resv, NULL);
		xrma_attachment_unmap(attachment);
		dma_resv_unlock(buf->resv);
		dma_buf_detach(buf, attachment->attach);
		attachment->attach = NULL;
	}
	attachment->error = -ENODEV;
	mutex_unlock(&attachment->lock);

	mutex_lock(&attachment->device->lock);
	list_del_init(&attachment->list);
	mutex_unlock(&attachment->device->lock);
}

static void xrma_attachment_put(struct xrma_attachment *attachment)
{
	if (!refcount_dec_and_test(&attachment->refs))
		return;
	xrma_device_put(attachment->device);
	kfree(attachment);
}

static void xrma_attachment_release(struct xrma_reg_map *map)
{
	struct xrma_attachment *attachment = container_of(map, struct xrma_attachment, map);

	xrma_attachment_detach(attachment);
	xrma_attachment_put(attachment);
}

/* The device is being removed. It has no queue pair left, and takes no new attachment. */
void xrma_attachments_detach_all(struct xrma_device *device)
{
	struct xrma_attachment *attachment;

	mutex_lock(&device->lock);
	while (!list_empty(&device->attachments)) {
		attachment = list_first_entry(&device->attachments, struct xrma_attachment, list);
		refcount_inc(&attachment->refs);
		mutex_unlock(&device->lock);
		xrma_attachment_detach(attachment);
		xrma_attachment_put(attachment);
		mutex_lock(&device->lock);
	}
	mutex_unlock(&device->lock);
}

static struct xrma_attachment *xrma_attachment_find(const struct xrma_dmabuf *dmabuf,
						    const struct xrma_device *device)
{
	struct xrma_reg_map *map = xrma_reg_map_find(&dmabuf->attachments, device);

	return map ? container_of(map, struct xrma_attachment, map) : NULL;
}

/* The device is not removed until the result has been detached. */
static struct xrma_attachment *xrma_attachment_create(struct xrma_dmabuf *dmabuf,
						      struct xrma_device *device)
{
	struct xrma_attachment *attachment = kzalloc(sizeof(*attachment), GFP_KERNEL_ACCOUNT);
	bool removed;

	if (!attachment)
		return ERR_PTR(-ENOMEM);
	attachment->map.owner = device;
	attachment->map.release = xrma_attachment_release;
	refcount_set(&attachment->refs, 1);
	attachment->dmabuf = dmabuf;
	attachment->device = xrma_device_get(device);
	mutex_init(&attachment->lock);
	init_completion(&attachment->unused);

	mutex_lock(&device->lock);
	removed = device->removed;
	if (!removed)
		list_add(&attachment->list, &device->attachments);
	mutex_unlock(&device->lock);
	if (!removed)
		return attachment;
	xrma_attachment_put(attachment);
	return ERR_PTR(-ENODEV);
}

/* The result lives as long as @dmabuf. */
static struct xrma_attachment *xrma_attachment_find_or_create(struct xrma_dmabuf *dmabuf,
							      struct xrma_device *device)
{
	struct xrma_attachment *attachment = xrma_attachment_find(dmabuf, device);
	struct xrma_reg_map *map;

	if (attachment)
		return attachment;
	attachment = xrma_attachment_create(dmabuf, device);
	if (IS_ERR(attachment))
		return attachment;
	map = xrma_reg_map_add(&dmabuf->attachments, &attachment->map);
	return container_of(map, struct xrma_attachment, map);
}

/* The exporter has failed with @err, which only the log can pass on. Returns what callers get. */
static int xrma_attachment_refused(const struct xrma_attachment *attachment, const char *what,
				   int err)
{
	if (err == -ENOMEM)
		return err;
	ibdev_notice_ratelimited(attachment->device->ib, "xrma: cannot %s a dma-buf of %s (%pe)\n",
				 what, attachment->dmabuf->buf->exp_name, ERR_PTR(err));
	return -EUNATCH;
}

static int xrma_attachment_attach(struct xrma_attachment *attachment)
{
	struct dma_buf_attachment *attach;

	lockdep_assert_held(&attachment->lock);
	if (attachment->error)
		return attachment->error;
	if (attachment->attach)
		return 0;
	attach = dma_buf_dynamic_attach(attachment->dmabuf->buf, attachment->device->ib->dma_device,
					&xrma_attachment_ops, attachment);
	if (IS_ERR(attach))
		return xrma_attachment_refused(attachment, "attach", PTR_ERR(attach));
	attachment->attach = attach;
	xrma_device_count(attachment->device, dmabuf_attaches);
	return 0;
}

/* Makes the registration that describes @table. */
static struct xrma_reg *xrma_attachment_register(struct xrma_attachment *attachment,
						 const struct sg_table *table)
{
	struct xrma_dmabuf *dmabuf = attachment->dmabuf;
	struct xrma_dma *dma;
	struct xrma_reg *reg;

	dma = xrma_dma_describe(attachment->device, table, dmabuf->size);
	if (dma == ERR_PTR(-EINVAL))
		return ERR_PTR(xrma_attachment_refused(attachment, "use the mapping of", -EINVAL));
	if (IS_ERR(dma))
		return ERR_CAST(dma);
	reg = kzalloc(sizeof(*reg), GFP_KERNEL_ACCOUNT);
	if (!reg) {
		kvfree(dma);
		return ERR_PTR(-ENOMEM);
	}
	reg->span.start = dmabuf->start;
	reg->span.end = dmabuf->start + dmabuf->size;
	refcount_set(&reg->refs, 1);
	reg->writable = dmabuf->writable;
	reg->live = true;
	reg->page_size = xrma_dma_page_size(dma, XRMA_BLOCK_SIZE);
	reg->maps = &dma->map;
	reg->space = dmabuf->space;
	reg->unused = &attachment->unused;
	INIT_LIST_HEAD(&reg->holders);
	return reg;
}

static int xrma_attachment_map(struct xrma_attachment *attachment)
{
	struct dma_resv *resv = attachment->dmabuf->buf->resv;
	struct dma_fence *fence;
	struct sg_table *table;
	struct xrma_reg *reg;
	int err;

	dma_resv_assert_held(resv);
	if (attachment->table)
		return 0;
	table = dma_buf_map_attachment(attachment->attach, DMA_BIDIRECTIONAL);
	if (IS_ERR(table))
		return xrma_attachment_refused(attachment, "map", PTR_ERR(table));
	/* Mapping can itself start a move, so the fences are taken afterwards. */
	err = dma_resv_get_singleton(resv, DMA_RESV_USAGE_WRITE, &fence);
	if (err)
		goto unmap;
	reg = xrma_attachment_register(attachment, table);
	err = PTR_ERR_OR_ZERO(reg);
	if (err)
		goto put_fence;

	attachment->table = table;
	attachment->reg = reg;
	attachment->fence = fence;
	xrma_device_count(attachment->device, dma_maps);
	return 0;

put_fence:
	dma_fence_put(fence);
unmap:
	dma_buf_unmap_attachment(attachment->attach, table, DMA_BIDIRECTIONAL);
	return err;
}

/* Returns the registration with a reference; or NULL, with a reference to a *@fence to wait for. */
static struct xrma_reg *xrma_attachment_take_reg(struct xrma_attachment *attachment,
						 struct dma_fence **fence)
{
	int err = xrma_attachment_map(attachment);

	if (err)
		return ERR_PTR(err);
	if (attachment->fence && !dma_fence_is_signaled(attachment->fence)) {
		*fence = dma_fence_get(attachment->fence);
		return NULL;
	}
	rcu_assign_pointer(attachment->ready, attachment->reg);
	refcount_inc(&attachment->reg->refs);
	return attachment->reg;
}

/*
 * The dma-buf core may keep a refused mapping until the detach. If that mapping is bounced, undoing
 * it copies its old bytes over the buffer's. So it is undone now, and is not made again.
 */
static void xrma_attachment_give_up(struct xrma_attachment *attachment, int err)
{
	lockdep_assert_held(&attachment->lock);
	dma_buf_detach(attachment->dmabuf->buf, attachment->attach);
	attachment->attach = NULL;
	if (err == -XRMA_EBOUNCED)
		attachment->error = err;
}

/* Like xrma_attachment_take_reg(), but this attaches first, and takes the locks. */
static struct xrma_reg *xrma_attachment_try(struct xrma_attachment *attachment,
					    struct dma_fence **fence)
{
	struct dma_resv *resv = attachment->dmabuf->buf->resv;
	struct xrma_reg *reg;

	mutex_lock(&attachment->lock);
	reg = ERR_PTR(xrma_attachment_attach(attachment));
	if (!reg) {
		dma_resv_lock(resv, NULL);
		reg = xrma_attachment_take_reg(attachment, fence);
		dma_resv_unlock(resv);
		if (IS_ERR(reg))
			xrma_attachment_give_up(attachment, PTR_ERR(reg));
	}
	mutex_unlock(&attachment->lock);
	return reg;
}

/* Returns the registration of @dmabuf for @device with a reference, or NULL if none is ready. */
struct xrma_reg *xrma_attachment_find_reg(const struct xrma_dmabuf *dmabuf,
					  const struct xrma_device *device)
{
	struct xrma_attachment *attachment = xrma_attachment_find(dmabuf, device);
	struct xrma_reg *reg;

	if (!attachment)
		return NULL;
	rcu_read_lock();
	reg = rcu_dereference(attachment->ready);
	if (reg && !refcount_inc_not_zero(&reg->refs))
		reg = NULL;
	rcu_read_unlock();
	return reg;
}

/**
 * xrma_attachment_get_reg() - find or make the registration of a dma-buf for a device
 * @dmabuf: the dma-buf, of which the caller is a user
 * @device: the device
 *
 * The caller is a worker, since an exporter may give up at any signal. It holds no lease and no
 * registration, and must not fault or enter file-system reclaim while it holds the result.
 *
 * Return: the registration with a reference; -EAGAIN after a short wait for a fence, so that the
 * caller can see whether it should give up; or another error, as xrma_attachment_cause() explains
 */
struct xrma_reg *xrma_attachment_get_reg(struct xrma_dmabuf *dmabuf, struct xrma_device *device)
{
	struct xrma_reg *reg = xrma_attachment_find_reg(dmabuf, device);
	struct xrma_attachment *attachment;
	struct dma_fence *fence;
	int err;

	if (reg)
		return reg;
	/* Such a device copies with the CPU, and has no DMA device to attach. */
	if (device->is_software)
		return ERR_PTR(-EUNATCH);
	if (!device->zero_copy)
		return ERR_PTR(-XRMA_EBOUNCED);
	/* The owner's exit recalls the leases, which takes the notifier. */
	err = xrma_space_arm(dmabuf->space);
	if (err)
		return ERR_PTR(err);
	attachment = xrma_attachment_find_or_create(dmabuf, device);
	if (IS_ERR(attachment))
		return ERR_CAST(attachment);

	while (!(reg = xrma_attachment_try(attachment, &fence))) {
		long left;

		left = dma_fence_wait_timeout(fence, false, msecs_to_jiffies(XRMA_FENCE_POLL_MS));
		dma_fence_put(fence);
		if (left <= 0)
			return ERR_PTR(-EAGAIN);
	}
	return reg;
}
