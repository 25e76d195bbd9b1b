/* SPDX-License-Identifier: GPL-2.0 */
/* The ioctls of /dev/xrma_exporter. All but the first name a buffer by its descriptor. */
#ifndef EXPORTER_H
#define EXPORTER_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define EXPORTER_READ_ONLY	(1U << 0)  /* its descriptor is not open for writing */
#define EXPORTER_UNREACHABLE	(1U << 1)  /* no device can attach it */
#define EXPORTER_HUGE		(1U << 2)  /* it is made of blocks of 2 MiB, and not of pages */
#define EXPORTER_WRITE_ONLY	(1U << 3)  /* its descriptor is not open for reading */

struct exporter_create {
	__u64 size;
	__u64 memory;		/* the buffer is this many bytes, over and over */
	__u32 flags;
	__u32 reserved;
};

struct exporter_copy {
	__s32 fd;
	__u32 write;
	__u64 addr;
	__u64 offset;
	__u64 length;
};

enum exporter_action {
	EXPORTER_MOVE,		/* EBUSY if it is pinned, as a GPU's eviction finds */
	EXPORTER_FORCE_MOVE,	/* notifies even if it is pinned, as VFIO does */
	EXPORTER_REVOKE,	/* the same, and it can never be mapped again */
	EXPORTER_ADD_FENCE,
	EXPORTER_SIGNAL_FENCE,
};

struct exporter_act {
	__s32 fd;
	__u32 action;
};

struct exporter_state {
	__s32 fd;
	__u32 attachments;
	__u32 mappings;
	__u32 pins;
	__u32 late_writes;	/* blocks that were written to after a move had left them */
	__u32 core_pins;	/* this kernel pins whatever is mapped */
};

#define EXPORTER_CREATE	_IOW('E', 0, struct exporter_create)	/* returns the descriptor */
#define EXPORTER_COPY	_IOW('E', 1, struct exporter_copy)
#define EXPORTER_ACT	_IOW('E', 2, struct exporter_act)
#define EXPORTER_STATE	_IOWR('E', 3, struct exporter_state)

#endif /* EXPORTER_H */
