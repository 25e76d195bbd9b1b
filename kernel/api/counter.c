// SPDX-License-Identifier: GPL-2.0
/* The sysfs files that show the counters of events and of live objects. */
#include <linux/device.h>

#include "api/sysfs.h"
#include "base/counter.h"

struct xrma_counter_attr {
	struct device_attribute attr;
	size_t offset;
};

static size_t xrma_counter_offset(const struct device_attribute *attr)
{
	return container_of(attr, struct xrma_counter_attr, attr)->offset;
}

static ssize_t xrma_counter_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n",
			  xrma_counter_sum(&xrma_counters, xrma_counter_offset(attr)));
}

static ssize_t xrma_object_show(struct device *dev, struct device_attribute *attr,
				char *buf)
{
	atomic_long_t *count = (void *)&xrma_objects + xrma_counter_offset(attr);

	return sysfs_emit(buf, "%ld\n", atomic_long_read(count));
}

#define XRMA_COUNTER_ATTR(type, name, show)				\
	&(&(struct xrma_counter_attr) {					\
		__ATTR(name, 0444, show, NULL), offsetof(struct type, name) \
	})->attr.attr,
#define XRMA_EVENT_ATTR(name) XRMA_COUNTER_ATTR(xrma_counters, name, xrma_counter_show)
#define XRMA_OBJECT_ATTR(name) XRMA_COUNTER_ATTR(xrma_objects, name, xrma_object_show)

static struct attribute *xrma_counter_attrs[] = {
	XRMA_COUNTERS(XRMA_EVENT_ATTR)
	NULL
};

static struct attribute *xrma_object_attrs[] = {
	XRMA_OBJECTS(XRMA_OBJECT_ATTR)
	NULL
};

const struct attribute_group xrma_counter_group = {
	.name = "counters",
	.attrs = xrma_counter_attrs,
};

const struct attribute_group xrma_object_group = {
	.name = "objects",
	.attrs = xrma_object_attrs,
};
