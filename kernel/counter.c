// SPDX-License-Identifier: GPL-2.0
/* Counters of events and of live objects, in sysfs. */
#include <linux/device.h>

#include "counter.h"

DEFINE_PER_CPU(struct xrma_counters, xrma_counters);
struct xrma_objects xrma_objects;

struct xrma_counter_attr {
	struct device_attribute attr;
	size_t offset;
};

static size_t xrma_counter_offset(const struct attribute *attr)
{
	return container_of(attr, struct xrma_counter_attr, attr.attr)->offset;
}

ssize_t xrma_counter_emit(struct xrma_counters __percpu *counters, const struct attribute *attr,
			  char *buf)
{
	unsigned long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		void *own = per_cpu_ptr(counters, cpu);

		sum += READ_ONCE(*(unsigned long *)(own + xrma_counter_offset(attr)));
	}
	return sysfs_emit(buf, "%lu\n", sum);
}

static ssize_t xrma_counter_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return xrma_counter_emit(&xrma_counters, &attr->attr, buf);
}

static ssize_t xrma_object_show(struct device *dev, struct device_attribute *attr,
				char *buf)
{
	atomic_long_t *count = (void *)&xrma_objects + xrma_counter_offset(&attr->attr);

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

static struct attribute *xrma_device_counter_attrs[] = {
	XRMA_DEVICE_COUNTERS(XRMA_EVENT_ATTR)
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

/* Shown by the device's own sysfs_ops */
const struct attribute_group xrma_device_counter_group = {
	.attrs = xrma_device_counter_attrs,
};
