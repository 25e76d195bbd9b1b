// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>

#define HELPERS_ONLY
#include "helpers.h"

static struct actor actors[300];
static int nr_actors;

struct actor *actor_start(void)
{
	struct actor *actor = actors;
	int sockets[2];
	long call[7];

	while (actor < actors + nr_actors && actor->socket >= 0)
		actor++;
	nr_actors += actor == actors + nr_actors;
	must(!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets));
	fflush(stdout);
	actor->socket = sockets[0];
	actor->pid = fork();
	must(actor->pid >= 0);
	if (actor->pid) {
		close(sockets[1]);
		return actor;
	}

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int i = 0; i < nr_actors; i++)
		close(actors[i].socket);
	xrma_close(ctx);
	ctx = xrma_open(NULL);
	must(ctx);
	while (read(sockets[1], call, sizeof(call)) == sizeof(call)) {
		long result =
			((action)call[0])(call[1], call[2], call[3], call[4], call[5], call[6]);

		must(write(sockets[1], &result, sizeof(result)) == sizeof(result));
	}
	_exit(0);
}

struct actor *actor_begin(struct actor *actor, action fn, long a, long b, long c, long d, long e,
			  long f)
{
	long call[] = { (long)fn, a, b, c, d, e, f };

	must(write(actor->socket, call, sizeof(call)) == sizeof(call));
	return actor;
}

long actor_result(struct actor *actor)
{
	long result;

	must(read(actor->socket, &result, sizeof(result)) == sizeof(result));
	return result;
}

bool actor_busy(struct actor *actor, int ms)
{
	return !poll(&(struct pollfd) { actor->socket, POLLIN }, 1, ms);
}

int actor_kill(struct actor *actor)
{
	int status = 0;

	if (!actor->pid)
		return 0;
	kill(actor->pid, SIGKILL);
	waitpid(actor->pid, &status, 0);
	close(actor->socket);
	*actor = (struct actor) { .socket = -1 };
	return status;
}

void actor_kill_all(void)
{
	while (nr_actors)
		actor_kill(&actors[--nr_actors]);
}

long count_system_calls(void (*prepare)(void), long (*fn)(void))
{
	long stops = 0;
	int status;
	pid_t pid;

	fflush(stdout);
	pid = fork();
	must(pid >= 0);
	if (!pid) {
		prepare();
		must(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		kill(getpid(), SIGSTOP);
		syscall(SYS_exit_group, !!fn());
	}
	must(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
	for (;; stops++) {
		must(!ptrace(PTRACE_SYSCALL, pid, NULL, NULL) && waitpid(pid, &status, 0) == pid);
		if (!WIFSTOPPED(status))
			break;
		must(WSTOPSIG(status) == SIGTRAP);
	}
	/* Each call stops the child twice, but for the one that ends it. */
	must(status == 0 && stops % 2 == 1);
	return stops / 2;
}
