/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A test's other processes are actors: children with contexts of their own, which
 * run the functions that the test names. All share one board.
 */
#ifndef ACTOR_H
#define ACTOR_H

struct actor {
	pid_t pid;
	int socket;
};

typedef long (*action)(long, long, long, long, long, long);

struct actor *actor_start(void);
struct actor *actor_begin(struct actor *actor, action fn, long a, long b, long c, long d, long e,
			  long f);
long actor_result(struct actor *actor);
bool actor_busy(struct actor *actor, int ms);
int actor_kill(struct actor *actor);
void actor_kill_all(void);
/* A traced child runs @prepare and then @fn, which must return 0. Counts the latter's calls. */
long count_system_calls(void (*prepare)(void), long (*fn)(void));

#define BEGIN_(actor, fn, a, b, c, d, e, f, ...)					\
	actor_begin(actor, (action)(void *)(fn), (long)(a), (long)(b), (long)(c), (long)(d),	\
		    (long)(e), (long)(f))
#define BEGIN(actor, ...) BEGIN_(actor, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define DO(actor, ...) actor_result(BEGIN(actor, __VA_ARGS__))

#endif /* ACTOR_H */
