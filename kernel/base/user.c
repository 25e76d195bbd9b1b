// SPDX-License-Identifier: GPL-2.0
/*
 * Users: whom objects are charged to, and whose share of the workers runs the
 * work that faults. A user whose faults block uses up that share and no other.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/kthread.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "base/user.h"

struct workqueue_struct *xrma_wq;
static struct workqueue_struct *xrma_mm_wq;

static DEFINE_HASHTABLE(xrma_users, 6);
static DEFINE_SPINLOCK(xrma_users_lock);

static void xrma_mm_work_run(struct xrma_mm_work *work)
{
	struct mm_struct *mm = work->mm;
	struct mem_cgroup *memcg, *old;

	if (!mmget_not_zero(mm)) {
		work->run(work, false);
		return;
	}

	memcg = get_mem_cgroup_from_mm(mm);
	old = set_active_memcg(memcg);
	kthread_use_mm(mm);
	work->run(work, true);
	kthread_unuse_mm(mm);
	set_active_memcg(old);
	mem_cgroup_put(memcg);
	mmput(mm);
}

static void xrma_user_work(struct work_struct *work)
{
	struct xrma_worker *worker = container_of(work, struct xrma_worker, work);
	struct xrma_user *user = worker->user;
	struct xrma_mm_work *next;

	spin_lock(&user->lock);
	while (!list_empty(&user->queue)) {
		next = list_first_entry(&user->queue, struct xrma_mm_work, list);
		list_del(&next->list);
		spin_unlock(&user->lock);
		worker->deferred.region = 0;
		xrma_mm_work_run(next);
		cond_resched();
		spin_lock(&user->lock);
	}
	__clear_bit(worker - user->workers, &user->running);
	spin_unlock(&user->lock);
	xrma_user_put(user);
}

/* Returns NULL unless the caller is running a &struct xrma_mm_work. */
struct xrma_worker *xrma_worker_current(void)
{
	struct work_struct *work = current_work();

	if (!work || work->func != xrma_user_work)
		return NULL;
	return container_of(work, struct xrma_worker, work);
}

void xrma_mm_work_queue(struct xrma_user *user, struct xrma_mm_work *work)
{
	unsigned long i;

	/* Once queued, the work may drop the caller's reference. */
	xrma_user_get(user);
	spin_lock(&user->lock);
	list_add_tail(&work->list, &user->queue);
	i = ffz(user->running);
	if (i < XRMA_USER_WORKERS)
		__set_bit(i, &user->running);
	spin_unlock(&user->lock);

	if (i < XRMA_USER_WORKERS)
		queue_work(xrma_mm_wq, &user->workers[i].work);
	else
		xrma_user_put(user);
}

struct xrma_user *xrma_user_get_current(void)
{
	struct xrma_user *user, *new;
	kuid_t uid = current_uid();
	int i;

	new = kzalloc(sizeof(*new), GFP_KERNEL);
	if (!new)
		return NULL;
	refcount_set(&new->refs, 1);
	new->uid = uid;
	spin_lock_init(&new->lock);
	INIT_LIST_HEAD(&new->queue);
	for (i = 0; i < XRMA_USER_WORKERS; i++) {
		INIT_WORK(&new->workers[i].work, xrma_user_work);
		new->workers[i].user = new;
	}

	spin_lock(&xrma_users_lock);
	hash_for_each_possible(xrma_users, user, node, __kuid_val(uid)) {
		if (uid_eq(user->uid, uid)) {
			xrma_user_get(user);
			spin_unlock(&xrma_users_lock);
			kfree(new);
			return user;
		}
	}
	hash_add(xrma_users, &new->node, __kuid_val(uid));
	spin_unlock(&xrma_users_lock);
	xrma_object_add(users, 1);
	return new;
}

void xrma_user_put(struct xrma_user *user)
{
	if (!xrma_put_and_lock(&user->refs, &xrma_users_lock))
		return;
	hash_del(&user->node);
	spin_unlock(&xrma_users_lock);
	WARN_ON_ONCE(!list_empty(&user->queue));
	kfree(user);
	xrma_object_add(users, -1);
}

int __init xrma_user_init(void)
{
	xrma_wq = alloc_workqueue("xrma", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!xrma_wq)
		return -ENOMEM;
	xrma_mm_wq = alloc_workqueue("xrma_mm_work", WQ_UNBOUND, WQ_MAX_ACTIVE);
	if (!xrma_mm_wq) {
		destroy_workqueue(xrma_wq);
		return -ENOMEM;
	}
	return 0;
}

void xrma_user_exit(void)
{
	/* Work on either queue can add to the other, until its objects are gone. */
	while (atomic_long_read(&xrma_objects.users) ||
	       atomic_long_read(&xrma_objects.spaces))
		schedule_timeout_uninterruptible(1);
	destroy_workqueue(xrma_mm_wq);
	destroy_workqueue(xrma_wq);
}
