// SPDX-License-Identifier: GPL-2.0
/*
 * A test module that exports dma-bufs as a GPU's driver does. It is never installed.
 *
 * Its scatterlists have DMA addresses and no pages, an importer's CPU access gets a warning, and
 * a buffer moves on request. The memory that a move leaves is poisoned and kept, so that a late
 * read brings wrong bytes and a late write is found.
 */
#include <linux/dma-buf.h>
#include <linux/dma-resv.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/uaccess.h>

#include "exporter.h"

#define POISON 0xa5

/**
 * struct buffer - what is behind a dma-buf; its reservation lock guards what changes
 * @flags: EXPORTER_* flags
 * @order: the order of each block
 * @nr: the number of blocks
 * @blocks: where its bytes are
 * @old: where they were before the last move
 * @fence: the fence that has been added and not signalled, or NULL
 * @revoked: it can no longer be mapped
 * @state: what tests can ask for
 */
struct buffer {
	u32 flags;
	unsigned int order;
	unsigned long nr;
	struct page **blocks;
	struct page **old;
	struct dma_fence *fence;
	bool revoked;
	struct exporter_state state;
};

static atomic_t nr_buffers;
static DEFINE_SPINLOCK(fence_lock);

static size_t block_size(const struct buffer *buffer)
{
	return PAGE_SIZE << buffer->order;
}

static void free_blocks(const struct buffer *buffer, struct page **blocks)
{
	for (unsigned long i = 0; blocks && i < buffer->nr && blocks[i]; i++)
		__free_pages(blocks[i], buffer->order);
	kvfree(blocks);
}

static struct page **alloc_blocks(const struct buffer *buffer)
{
	struct page **blocks = kvcalloc(buffer->nr, sizeof(*blocks), GFP_KERNEL);

	for (unsigned long i = 0; blocks && i < buffer->nr; i++) {
		blocks[i] = alloc_pages(GFP_KERNEL | __GFP_RETRY_MAYFAIL, buffer->order);
		if (!blocks[i]) {
			free_blocks(buffer, blocks);
			return NULL;
		}
		memset(page_address(blocks[i]), POISON, block_size(buffer));
	}
	return blocks;
}

static void free_buffer(struct buffer *buffer)
{
	free_blocks(buffer, buffer->blocks);
	free_blocks(buffer, buffer->old);
	kfree(buffer);
}

static int buffer_attach(struct dma_buf *buf, struct dma_buf_attachment *attach)
{
	struct buffer *buffer = buf->priv;

	if (buffer->flags & EXPORTER_UNREACHABLE || !attach->peer2peer)
		return -EOPNOTSUPP;
	dma_resv_lock(buf->resv, NULL);
	buffer->state.attachments++;
	dma_resv_unlock(buf->resv);
	return 0;
}

static void buffer_detach(struct dma_buf *buf, struct dma_buf_attachment *attach)
{
	struct buffer *buffer = buf->priv;

	dma_resv_lock(buf->resv, NULL);
	buffer->state.attachments--;
	dma_resv_unlock(buf->resv);
}

static int buffer_pin(struct dma_buf_attachment *attach)
{
	struct buffer *buffer = attach->dmabuf->priv;

	buffer->state.pins++;
	return 0;
}

static void buffer_unpin(struct dma_buf_attachment *attach)
{
	struct buffer *buffer = attach->dmabuf->priv;

	buffer->state.pins--;
}

/* The first @nr entries of @table are mapped, and any others repeat their addresses. */
static void free_table(struct device *dev, struct sg_table *table, unsigned long nr,
		       enum dma_data_direction direction)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(table->sgl, sg, nr, i)
		dma_unmap_page_attrs(dev, sg_dma_address(sg), sg_dma_len(sg), direction,
				     DMA_ATTR_SKIP_CPU_SYNC);
	sg_free_table(table);
	kfree(table);
}

static struct sg_table *buffer_map(struct dma_buf_attachment *attach,
				   enum dma_data_direction direction)
{
	struct buffer *buffer = attach->dmabuf->priv;
	size_t size = block_size(buffer);
	struct scatterlist *sg, *earlier;
	struct sg_table *table;
	int i;

	dma_resv_assert_held(attach->dmabuf->resv);
	if (buffer->revoked)
		return ERR_PTR(-ENODEV);
	table = kzalloc(sizeof(*table), GFP_KERNEL);
	if (!table || sg_alloc_table(table, attach->dmabuf->size / size, GFP_KERNEL)) {
		kfree(table);
		return ERR_PTR(-ENOMEM);
	}
	earlier = table->sgl;
	for_each_sgtable_sg(table, sg, i) {
		sg_dma_len(sg) = size;
		if (i >= buffer->nr) {
			sg_dma_address(sg) = sg_dma_address(earlier);
			earlier = sg_next(earlier);
			continue;
		}
		sg_dma_address(sg) = dma_map_page_attrs(attach->dev, buffer->blocks[i], 0, size,
							direction, DMA_ATTR_SKIP_CPU_SYNC);
		if (dma_mapping_error(attach->dev, sg_dma_address(sg))) {
			free_table(attach->dev, table, i, direction);
			return ERR_PTR(-ENOMEM);
		}
	}
	buffer->state.mappings++;
	return table;
}

static void buffer_unmap(struct dma_buf_attachment *attach, struct sg_table *table,
			 enum dma_data_direction direction)
{
	struct buffer *buffer = attach->dmabuf->priv;

	dma_resv_assert_held(attach->dmabuf->resv);
	free_table(attach->dev, table, buffer->nr, direction);
	buffer->state.mappings--;
}

static int buffer_begin_cpu_access(struct dma_buf *buf, enum dma_data_direction direction)
{
	WARN(1, "xrma_exporter: the CPU may not touch this buffer\n");
	return -EPERM;
}

static int buffer_vmap(struct dma_buf *buf, struct iosys_map *map)
{
	return buffer_begin_cpu_access(buf, DMA_BIDIRECTIONAL);
}

static void signal_fence(struct buffer *buffer)
{
	if (buffer->fence)
		dma_fence_signal(buffer->fence);
	dma_fence_put(buffer->fence);
	buffer->fence = NULL;
}

static void buffer_release(struct dma_buf *buf)
{
	struct buffer *buffer = buf->priv;

	WARN(buffer->state.attachments || buffer->state.mappings || buffer->state.pins,
	     "xrma_exporter: an importer has left something behind\n");
	signal_fence(buffer);
	free_buffer(buffer);
	atomic_dec(&nr_buffers);
}

static const struct dma_buf_ops buffer_ops = {
	.attach = buffer_attach,
	.detach = buffer_detach,
	.pin = buffer_pin,
	.unpin = buffer_unpin,
	.map_dma_buf = buffer_map,
	.unmap_dma_buf = buffer_unmap,
	.begin_cpu_access = buffer_begin_cpu_access,
	.vmap = buffer_vmap,
	.release = buffer_release,
};

static int create(const struct exporter_create *args)
{
	struct buffer *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *buf;
	int ret = -EINVAL;

	if (!buffer)
		return -ENOMEM;
	buffer->flags = args->flags;
	buffer->order = args->flags & EXPORTER_HUGE ? get_order(SZ_2M) : 0;
	buffer->nr = args->memory / block_size(buffer);
	if (!buffer->nr || args->memory > min_t(u64, args->size, SZ_64M) ||
	    !IS_ALIGNED(args->size | args->memory, block_size(buffer)))
		goto free;
	ret = -ENOMEM;
	buffer->blocks = alloc_blocks(buffer);
	if (!buffer->blocks)
		goto free;

	info.ops = &buffer_ops;
	info.size = args->size;
	info.flags = args->flags & EXPORTER_READ_ONLY ? O_RDONLY : O_RDWR;
	if (args->flags & EXPORTER_WRITE_ONLY)
		info.flags = O_WRONLY;
	info.priv = buffer;
	buf = dma_buf_export(&info);
	ret = PTR_ERR_OR_ZERO(buf);
	if (ret)
		goto free;
	atomic_inc(&nr_buffers);
	ret = dma_buf_fd(buf, O_CLOEXEC);
	if (ret < 0)
		dma_buf_put(buf);
	return ret;

free:
	free_buffer(buffer);
	return ret;
}

/* Copies within one page. No fault may be taken under the reservation lock, hence @bounce. */
static int copy_part(struct dma_buf *buf, const struct exporter_copy *args, void *bounce,
		     size_t len)
{
	struct buffer *buffer = buf->priv;
	size_t size = block_size(buffer);
	void *at;

	if (args->write && copy_from_user(bounce, u64_to_user_ptr(args->addr), len))
		return -EFAULT;
	dma_resv_lock(buf->resv, NULL);
	at = page_address(buffer->blocks[args->offset / size % buffer->nr]) + args->offset % size;
	if (args->write)
		memcpy(at, bounce, len);
	else
		memcpy(bounce, at, len);
	dma_resv_unlock(buf->resv);
	if (!args->write && copy_to_user(u64_to_user_ptr(args->addr), bounce, len))
		return -EFAULT;
	return 0;
}

/* This stands for the GPU's own access to its memory. */
static int copy(struct dma_buf *buf, struct exporter_copy *args)
{
	void *bounce = kmalloc(PAGE_SIZE, GFP_KERNEL);
	int err = bounce ? 0 : -ENOMEM;

	while (args->length && !err) {
		size_t len = min_t(u64, args->length, PAGE_SIZE - offset_in_page(args->offset));

		err = copy_part(buf, args, bounce, len);
		args->addr += len;
		args->offset += len;
		args->length -= len;
	}
	kfree(bounce);
	return err;
}

static void count_late_writes(struct buffer *buffer)
{
	for (unsigned long i = 0; buffer->old && i < buffer->nr; i++)
		if (memchr_inv(page_address(buffer->old[i]), POISON, block_size(buffer)))
			buffer->state.late_writes++;
}

static int move(struct dma_buf *buf)
{
	struct buffer *buffer = buf->priv;

	if (!buffer->old)
		buffer->old = alloc_blocks(buffer);
	if (!buffer->old)
		return -ENOMEM;
	dma_buf_move_notify(buf);
	if (WARN(buffer->state.mappings, "xrma_exporter: a mapping has outlived its move notice\n"))
		return -EBUSY;

	count_late_writes(buffer);
	swap(buffer->blocks, buffer->old);
	for (unsigned long i = 0; i < buffer->nr; i++) {
		void *from = page_address(buffer->old[i]);

		memcpy(page_address(buffer->blocks[i]), from, block_size(buffer));
		memset(from, POISON, block_size(buffer));
	}
	return 0;
}

static const char *fence_name(struct dma_fence *fence)
{
	return KBUILD_MODNAME;
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_name,
	.get_timeline_name = fence_name,
};

static int add_fence(struct dma_buf *buf)
{
	struct buffer *buffer = buf->priv;
	int err;

	if (buffer->fence)
		return -EBUSY;
	err = dma_resv_reserve_fences(buf->resv, 1);
	if (err)
		return err;
	buffer->fence = kzalloc(sizeof(*buffer->fence), GFP_KERNEL);
	if (!buffer->fence)
		return -ENOMEM;
	dma_fence_init(buffer->fence, &fence_ops, &fence_lock, dma_fence_context_alloc(1), 1);
	dma_resv_add_fence(buf->resv, buffer->fence, DMA_RESV_USAGE_KERNEL);
	return 0;
}

static int act(struct dma_buf *buf, enum exporter_action action)
{
	struct buffer *buffer = buf->priv;

	dma_resv_assert_held(buf->resv);
	switch (action) {
	case EXPORTER_MOVE:
		return buffer->state.pins ? -EBUSY : move(buf);
	case EXPORTER_FORCE_MOVE:
		return move(buf);
	case EXPORTER_REVOKE:
		buffer->revoked = true;
		return move(buf);
	case EXPORTER_ADD_FENCE:
		return add_fence(buf);
	case EXPORTER_SIGNAL_FENCE:
		signal_fence(buffer);
		return 0;
	}
	return -EINVAL;
}

union args {
	__s32 fd;
	struct exporter_create create;
	struct exporter_copy copy;
	struct exporter_act act;
	struct exporter_state state;
};

static int buffer_ioctl(struct dma_buf *buf, unsigned int cmd, union args *args)
{
	struct buffer *buffer = buf->priv;
	int err = 0;

	if (buf->ops != &buffer_ops)
		return -EBADF;
	if (cmd == EXPORTER_COPY)
		return copy(buf, &args->copy);
	dma_resv_lock(buf->resv, NULL);
	if (cmd == EXPORTER_ACT) {
		err = act(buf, args->act.action);
	} else {
		count_late_writes(buffer);
		args->state = buffer->state;
		args->state.core_pins = !IS_ENABLED(CONFIG_DMABUF_MOVE_NOTIFY);
	}
	dma_resv_unlock(buf->resv);
	return err;
}

static long exporter_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	void __user *user = (void __user *)arg;
	struct dma_buf *buf;
	union args args;
	int err;

	if (cmd != EXPORTER_CREATE && cmd != EXPORTER_COPY && cmd != EXPORTER_ACT &&
	    cmd != EXPORTER_STATE)
		return -ENOTTY;
	if (copy_from_user(&args, user, _IOC_SIZE(cmd)))
		return -EFAULT;
	if (cmd == EXPORTER_CREATE)
		return create(&args.create);

	buf = dma_buf_get(args.fd);
	if (IS_ERR(buf))
		return PTR_ERR(buf);
	err = buffer_ioctl(buf, cmd, &args);
	dma_buf_put(buf);
	if (!err && cmd == EXPORTER_STATE && copy_to_user(user, &args.state, sizeof(args.state)))
		return -EFAULT;
	return err;
}

static const struct file_operations exporter_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = exporter_ioctl,
};

static ssize_t buffers_show(struct device *dev, struct device_attribute *attr, char *text)
{
	return sysfs_emit(text, "%d\n", atomic_read(&nr_buffers));
}
static DEVICE_ATTR_RO(buffers);

static struct attribute *exporter_attrs[] = {
	&dev_attr_buffers.attr,
	NULL
};
ATTRIBUTE_GROUPS(exporter);

static struct miscdevice exporter = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &exporter_fops,
	.groups = exporter_groups,
};
module_misc_device(exporter);

MODULE_IMPORT_NS(DMA_BUF);
MODULE_DESCRIPTION("A dma-buf exporter for the tests of xrma");
MODULE_LICENSE("GPL");
