// SPDX-License-Identifier: LGPL-2.1-or-later
/* Tells a forked child from its parent, with no system call and no fork handler. */
#include "private.h"
#include "wiped.h"

static struct xrma_wiped wiped;
static pthread_once_t wiped_once = PTHREAD_ONCE_INIT;

/* This process's number, or 0 while it has none. Fork wipes it. */
static unsigned long *number;
/* The highest number that this process or an ancestor has had. Fork keeps it. */
static unsigned long last_number;

static void find_page(void)
{
	number = xrma_wiped_page(&wiped);
}

/* Returns a number that no ancestor of this process had, or 0 with errno set. */
unsigned long xrma_process_number(void)
{
	unsigned long none = 0, next;

	pthread_once(&wiped_once, find_page);
	if (!number) {
		errno = ENOMEM;
		return 0;
	}
	next = __atomic_add_fetch(&last_number, 1, __ATOMIC_RELAXED);
	__atomic_compare_exchange_n(number, &none, next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
	return __atomic_load_n(number, __ATOMIC_RELAXED);
}

bool xrma_ctx_is_inherited(const struct xrma_ctx *ctx)
{
	return ctx->process != __atomic_load_n(number, __ATOMIC_RELAXED);
}
