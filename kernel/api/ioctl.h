/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_IOCTL_H
#define XRMA_IOCTL_H

#include <linux/fs.h>

long xrma_ctx_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
long xrma_watcher_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
long xrma_queue_ioctl(struct file *file, unsigned int cmd, unsigned long arg);

#endif /* XRMA_IOCTL_H */
