/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A mutex that is taken and released without a call, which is most of what a hit would cost. */
#ifndef LOCK_H
#define LOCK_H

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UNLOCKED, LOCKED, CONTENDED };

static inline void futex(int *word, int operation, int value)
{
	int err = errno;

	syscall(SYS_futex, word, operation, value, NULL);
	errno = err;
}

static inline void lock(int *word)
{
	if (__atomic_exchange_n(word, LOCKED, __ATOMIC_ACQUIRE) == UNLOCKED)
		return;
	/* This puts back the mark that the exchange above may have wiped. */
	while (__atomic_exchange_n(word, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
		futex(word, FUTEX_WAIT_PRIVATE, CONTENDED);
}

static inline void unlock(int *word)
{
	if (__atomic_exchange_n(word, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		futex(word, FUTEX_WAKE_PRIVATE, 1);
}

#endif /* LOCK_H */
