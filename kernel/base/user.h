/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_USER_H
#define XRMA_USER_H

#include <linux/refcount.h>
#include <linux/uidgid.h>
#include <linux/workqueue.h>

#include "base/counter.h"
#include "base/setting.h"

/* At most this many of one user's mm_work items run at once. */
#define XRMA_USER_WORKERS 16

struct mm_struct;

/**
 * struct xrma_mm_work - work that touches user memory, and so may block for good
 * @list: its entry in the user's queue, under the user's lock
 * @mm: the address space that the worker adopts. Whoever queues the work keeps the
 *	mm_struct allocated until @run is called.
 * @run: does the work; its argument "alive" is false if the address space has gone
 */
struct xrma_mm_work {
	struct list_head list;
	struct mm_struct *mm;
	void (*run)(struct xrma_mm_work *work, bool alive);
};

/**
 * struct xrma_deferred_fault - pages of another process that a worker refused to wait for
 * @region: the id of the region that they are in, or 0 if there are none
 * @offset: the first byte, counted from the region's start
 * @length: the bytes that are worth faulting in, of which only the first is needed
 * @write: they are needed for writing
 */
struct xrma_deferred_fault {
	u64 region;
	u64 offset;
	u64 length;
	bool write;
};

/**
 * struct xrma_worker - one of the work items that run a user's queue
 * @work: runs until the queue is empty
 * @user: whose queue it runs; constant
 * @deferred: the last fault that the running work deferred; private to the worker
 */
struct xrma_worker {
	struct work_struct work;
	struct xrma_user *user;
	struct xrma_deferred_fault deferred;
};

/**
 * struct xrma_user - what one uid holds, and its share of the workers
 * @node: its entry in the table of users, under xrma_users_lock
 * @refs: the reference count
 * @uid: the user; constant
 * @held: how many objects of each kind it is charged for
 * @lock: guards @queue and @running
 * @queue: the &struct xrma_mm_work items that wait for a worker
 * @running: a bit for each of @workers that is queued or running
 * @workers: the workers
 */
struct xrma_user {
	struct hlist_node node;
	refcount_t refs;
	kuid_t uid;
	struct xrma_objects held;

	spinlock_t lock;
	struct list_head queue;
	unsigned long running;
	struct xrma_worker workers[XRMA_USER_WORKERS];
};

/* Work on this queue may sleep and allocate, but never waits for user memory. */
extern struct workqueue_struct *xrma_wq;

struct xrma_user *xrma_user_get_current(void);
void xrma_user_put(struct xrma_user *user);
void xrma_mm_work_queue(struct xrma_user *user, struct xrma_mm_work *work);
struct xrma_worker *xrma_worker_current(void);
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
