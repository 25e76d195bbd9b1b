/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SYSFS_H
#define XRMA_SYSFS_H

#include <linux/sysfs.h>

/* These are the folders of /sys/class/misc/xrma. */
extern const struct attribute_group xrma_setting_group;
extern const struct attribute_group xrma_counter_group;
extern const struct attribute_group xrma_object_group;

#endif /* XRMA_SYSFS_H */
