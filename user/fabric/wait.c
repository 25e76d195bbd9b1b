// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Wait objects. The descriptor of one becomes readable when a bound endpoint's queue has
 * completions, or when another thread has taken those and changed the object.
 */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "endpoint.h"

#define NSEC_PER_MSEC	1000000LL
#define NSEC_PER_SEC	1000000000LL
#define XFI_NEVER	INT64_MAX

static int64_t xfi_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* A negative timeout has no end. */
int64_t xfi_deadline(int timeout_ms)
{
	return timeout_ms < 0 ? XFI_NEVER : xfi_now() + timeout_ms * NSEC_PER_MSEC;
}

/* Returns the milliseconds until @deadline, rounded up, or -1 if it never comes. */
int xfi_time_left(int64_t deadline)
{
	int64_t left;

	if (deadline == XFI_NEVER)
		return -1;
	left = deadline - xfi_now();
	return left <= 0 ? 0 : (int)((left + NSEC_PER_MSEC - 1) / NSEC_PER_MSEC);
}

static int xfi_wait_watch(struct xfi_wait *wait, int fd)
{
	struct epoll_event event = { .events = EPOLLIN };

	return epoll_ctl(wait->epoll, EPOLL_CTL_ADD, fd, &event) ? -xfi_error(errno) : 0;
}

int xfi_wait_init(struct xfi_wait *wait, enum fi_wait_obj type)
{
	int err;

	*wait = (struct xfi_wait) {
		.type = type, .epoll = -1, .event = -1, .turn = PTHREAD_COND_INITIALIZER,
	};
	if (type == FI_WAIT_NONE)
		return 0;
	if (type != FI_WAIT_UNSPEC && type != FI_WAIT_FD && type != FI_WAIT_YIELD)
		return -FI_ENOSYS;
	wait->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (wait->epoll >= 0)
		wait->event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	err = wait->event < 0 ? -xfi_error(errno) : xfi_wait_watch(wait, wait->event);
	if (err)
		xfi_wait_destroy(wait);
	return err;
}

void xfi_wait_destroy(struct xfi_wait *wait)
{
	if (wait->epoll >= 0)
		close(wait->epoll);
	if (wait->event >= 0)
		close(wait->event);
	pthread_cond_destroy(&wait->turn);
	free(wait->eps);
}

int xfi_wait_control(const struct xfi_wait *wait, int command, void *arg)
{
	if (command != FI_GETWAIT && command != FI_GETWAITOBJ)
		return -FI_ENOSYS;
	if (wait->type == FI_WAIT_NONE)
		return -FI_ENODATA;
	if (command == FI_GETWAIT)
		*(int *)arg = wait->epoll;
	else
		*(enum fi_wait_obj *)arg = FI_WAIT_FD;
	return 0;
}

static size_t xfi_wait_find_ep(const struct xfi_wait *wait, const struct xfi_ep *ep)
{
	size_t i = 0;

	while (i < wait->nr_eps && wait->eps[i] != ep)
		i++;
	return i;
}

/* An endpoint counts once, however often it is added. */
int xfi_wait_add_ep(struct xfi_wait *wait, struct xfi_ep *ep)
{
	struct xfi_ep **eps;
	int err = 0;

	if (xfi_wait_find_ep(wait, ep) < wait->nr_eps)
		return 0;
	eps = reallocarray(wait->eps, wait->nr_eps + 1, sizeof(void *));
	if (!eps)
		return -FI_ENOMEM;
	wait->eps = eps;
	if (wait->epoll >= 0)
		err = xfi_wait_watch(wait, xrma_queue_fd(ep->queue));
	if (!err)
		eps[wait->nr_eps++] = ep;
	return err;
}

void xfi_wait_remove_ep(struct xfi_wait *wait, struct xfi_ep *ep)
{
	size_t i = xfi_wait_find_ep(wait, ep);

	if (i == wait->nr_eps)
		return;
	if (wait->epoll >= 0)
		epoll_ctl(wait->epoll, EPOLL_CTL_DEL, xrma_queue_fd(ep->queue), NULL);
	wait->eps[i] = wait->eps[--wait->nr_eps];
}

void xfi_wait_progress(struct xfi_wait *wait)
{
	for (size_t i = 0; i < wait->nr_eps; i++)
		xfi_progress(wait->eps[i]);
}

/* The caller has found nothing new, and is going to wait for the descriptor. */
int xfi_wait_arm(struct xfi_wait *wait)
{
	eventfd_t value;

	if (wait->type == FI_WAIT_NONE)
		return -FI_EINVAL;
	/* A thread that has been woken must find the descriptor readable. */
	if (!wait->armed && wait->sleeping)
		return -FI_EAGAIN;
	if (!wait->armed)
		eventfd_read(wait->event, &value);
	wait->armed = true;
	return 0;
}

/* The object has changed. */
void xfi_wait_wake(struct xfi_wait *wait)
{
	if (!wait->armed)
		return;
	wait->armed = false;
	eventfd_write(wait->event, 1);
}

/* Drops @lock until the object may have changed. Returns -FI_EAGAIN if @deadline has passed. */
int xfi_wait_sleep(struct xfi_wait *wait, pthread_mutex_t *lock, int64_t deadline)
{
	struct timespec end = { deadline / NSEC_PER_SEC, deadline % NSEC_PER_SEC };
	int timeout_ms = xfi_time_left(deadline);
	struct epoll_event event;

	if (wait->type == FI_WAIT_NONE)
		return -FI_EINVAL;
	if (!timeout_ms)
		return -FI_EAGAIN;
	if (wait->sleeping) {
		pthread_cond_clockwait(&wait->turn, lock, CLOCK_MONOTONIC, &end);
		return 0;
	}
	xfi_wait_arm(wait);
	wait->sleeping = true;
	pthread_mutex_unlock(lock);
	epoll_wait(wait->epoll, &event, 1, timeout_ms);
	pthread_mutex_lock(lock);
	wait->sleeping = false;
	pthread_cond_broadcast(&wait->turn);
	return 0;
}
