/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_SETTING_H
#define XRMA_SETTING_H

#include <linux/compiler.h>
#include <linux/sizes.h>
#include <linux/types.h>

/*
 * Each row gives a setting's name, kind, default, least and greatest value. A row is all that
 * it takes to get a module parameter and a sysfs file; xrma_setting() reads the value.
 */
#define XRMA_SETTINGS(X)						\
	X(cache_max_bytes, SIZE, SZ_4G, 0, S64_MAX)			\
	X(cache_max_entries, NUMBER, 131072, 1, INT_MAX)		\
	X(dmabuf_idle_ms, NUMBER, 10000, 0, 86400000)			\
	X(pin_around_bytes, SIZE, SZ_1M, 0, SZ_2M)			\
	X(fault_around_bytes, SIZE, SZ_2M, 0, SZ_2M)			\
	X(huge_windows, SWITCH, 1, 0, 1)				\
	X(force_zcopy, SWITCH, 0, 0, 1)					\
	X(inline_bytes, SIZE, 220, 0, SZ_4K)				\
	X(traffic_class, NUMBER, 0, 0, 255)				\
	X(service_level, NUMBER, 0, 0, 15)				\
	X(recall_timeout_ms, NUMBER, 5000, 100, 100000)			\
	X(connect_timeout_ms, NUMBER, 10000, 1, 3600000)		\
	X(resolve_timeout_ms, NUMBER, 30000, 100, 3600000)		\
	X(link_idle_ms, NUMBER, 10000, 0, 86400000)			\
	X(links_per_peer, NUMBER, 0, 0, 1024)				\
	X(job_cgroup_depth, NUMBER, 3, 0, 64)				\
	X(spin_us, NUMBER, 200, 0, 100000)				\
	X(rdma, SWITCH, 1, 0, 1)					\
	X(rdma_group, GROUP, -1, -1, U32_MAX - 1)			\
	X(user_max_contexts, NUMBER, 4096, 0, INT_MAX)			\
	X(user_max_regions, NUMBER, 262144, 0, INT_MAX)			\
	X(user_max_windows, NUMBER, 1048576, 0, INT_MAX)		\
	X(user_max_watches, NUMBER, 1048576, 0, INT_MAX)		\
	X(user_max_linger_bytes, SIZE, SZ_1G, 0, S64_MAX)		\
	X(user_max_dmabufs, NUMBER, 4096, 0, INT_MAX)			\
	X(user_max_dmabuf_bytes, SIZE, 1024 * SZ_4G, 0, S64_MAX)	\
	X(user_max_queues, NUMBER, 4096, 0, INT_MAX)			\
	X(user_max_queue_bytes, SIZE, SZ_1G, 0, S64_MAX)		\
	X(user_max_listeners, NUMBER, 4096, 0, INT_MAX)			\
	X(user_max_endpoints, NUMBER, 262144, 0, INT_MAX)		\
	X(user_max_messages, NUMBER, 65536, 0, INT_MAX)			\
	X(user_max_slots, NUMBER, 131072, 0, INT_MAX)			\
	X(user_max_requests, NUMBER, 65536, 0, INT_MAX)			\
	X(user_max_links, NUMBER, 2048, 0, INT_MAX)			\
	X(user_max_mrs, NUMBER, 65536, 0, INT_MAX)			\
	X(user_max_device_percent, NUMBER, 25, 0, 100)

#define XRMA_SETTING_FIELD(name, ...) s64 name;
struct xrma_settings {
	XRMA_SETTINGS(XRMA_SETTING_FIELD)
};

extern struct xrma_settings xrma_settings;

#define xrma_setting(name) READ_ONCE(xrma_settings.name)
#define xrma_setting_jiffies(name) msecs_to_jiffies(xrma_setting(name))

#endif /* XRMA_SETTING_H */
