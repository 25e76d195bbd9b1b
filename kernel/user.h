/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_USER_H
#define XRMA_USER_H

#include <linux/refcount.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>

#include "counter.h"
#include "setting.h"

/* Jobs of one user that run at once */
#define XRMA_USER_WORKERS 16

struct xrma_space;

/**
 * struct xrma_job - work that touches user memory, and so may block for good
 * @list: in the user's queue
 * @space: borrowed while it runs; the job keeps it alive until @run is called
 * @run: @alive is false if the address space has gone
 */
struct xrma_job {
	struct list_head list;
	struct xrma_space *space;
	void (*run)(struct xrma_job *job, bool alive);
};

struct xrma_worker {
	struct work_struct work;
	struct xrma_user *user;
};

struct xrma_user {
	struct hlist_node node;
	refcount_t refs;
	kuid_t uid;
	struct xrma_objects held;

	spinlock_t lock;		/* protects the next two */
	struct list_head jobs;
	unsigned long running;		/* a bit for each worker */
	struct xrma_worker workers[XRMA_USER_WORKERS];
};

/* For work that may sleep and allocate, but never waits for user memory */
extern struct workqueue_struct *xrma_wq;

struct xrma_user *xrma_user_get_current(void);
void xrma_user_put(struct xrma_user *user);
void xrma_job_queue(struct xrma_user *user, struct xrma_job *job);
int xrma_user_init(void);
void xrma_user_exit(void);

static inline struct xrma_user *xrma_user_get(struct xrma_user *user)
{
	refcount_inc(&user->refs);
	return user;
}

static inline int __xrma_user_charge(atomic_long_t *held, atomic_long_t *all,
				     long n, s64 limit)
{
	if (atomic_long_add_return(n, held) > limit) {
		atomic_long_sub(n, held);
		return -EDQUOT;
	}
	atomic_long_add(n, all);
	return 0;
}

static inline void __xrma_user_uncharge(atomic_long_t *held, atomic_long_t *all, long n)
{
	atomic_long_sub(n, held);
	atomic_long_sub(n, all);
}

#define xrma_user_charge(user, name, n)					\
	__xrma_user_charge(&(user)->held.name, &xrma_objects.name, n,	\
			   xrma_setting(user_max_##name))
#define xrma_user_uncharge(user, name, n)				\
	__xrma_user_uncharge(&(user)->held.name, &xrma_objects.name, n)

#endif /* XRMA_USER_H */
