/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_WAIT_H
#define XFI_WAIT_H

#include "provider.h"

struct xfi_ep;

/* What completion queues, counters and event queues have in common. Their lock protects it. */
struct xfi_wait {
	enum fi_wait_obj type;
	struct xfi_ep **eps;	/* those that complete into the object */
	size_t nr_eps;
	int epoll;		/* watches their queues and @event; -1 unless the object can wait */
	int event;		/* is written when the object changes while @armed */
	bool armed;
	bool sleeping;		/* a thread is in epoll_wait(), and any others wait on @turn */
	pthread_cond_t turn;
};

int xfi_wait_init(struct xfi_wait *wait, enum fi_wait_obj type);
void xfi_wait_destroy(struct xfi_wait *wait);
int xfi_wait_control(const struct xfi_wait *wait, int command, void *arg);
int xfi_wait_add_ep(struct xfi_wait *wait, struct xfi_ep *ep);
void xfi_wait_remove_ep(struct xfi_wait *wait, struct xfi_ep *ep);
void xfi_wait_progress(struct xfi_wait *wait);
int xfi_wait_arm(struct xfi_wait *wait);
void xfi_wait_wake(struct xfi_wait *wait);
int xfi_wait_sleep(struct xfi_wait *wait, pthread_mutex_t *lock, int64_t deadline);
int64_t xfi_deadline(int timeout_ms);
int xfi_time_left(int64_t deadline);

#endif /* XFI_WAIT_H */
