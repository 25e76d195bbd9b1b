// SPDX-License-Identifier: GPL-2.0
#include <grp.h>
#include <sys/prctl.h>

#define HELPERS_ONLY
#include "helpers.h"

long share(void *addr, size_t len, unsigned int flags)
{
	return xrma_export(ctx, addr, len, flags, &board->key) ? -errno : 0;
}

long unshare_key(const struct xrma_key *key)
{
	return xrma_revoke(ctx, key) ? -errno : 0;
}

void *share_new(size_t len, long seed, unsigned int flags)
{
	void *addr = map_small(len);

	fill(addr, len, seed);
	must(!share(addr, len, flags));
	return addr;
}

void *share_stuck(void)
{
	char *buf = map_small(PAGE);

	must(!stick(buf, PAGE) && !share(buf, PAGE, RW));
	return buf;
}

long become(long uid)
{
	xrma_close(ctx);
	must(!setgroups(0, NULL) && !setresgid(uid, uid, uid) && !setresuid(uid, uid, uid));
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	ctx = xrma_open(NULL);
	return ctx ? 0 : -errno;
}

long drop_privileges(long memlock)
{
	must(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit) { memlock, memlock }));
	return become(NOBODY);
}

long start_listening(void)
{
	listener = xrma_listen(ctx, NULL, NULL, board->options.size ? &board->options : NULL);
	if (!listener)
		return -errno;
	snprintf(board->port, sizeof(board->port), "%d", xrma_listener_port(listener));
	return 0;
}

long take_peer(void)
{
	ep = xrma_accept(listener, -1);
	return ep ? 0 : -errno;
}

long join_port(void)
{
	ep = xrma_connect(ctx, address(), board->port, board->options.size ? &board->options :
			  NULL);
	return ep ? 0 : -errno;
}

long describe(void)
{
	return xrma_ep_get_info(ep, &board->info, sizeof(board->info)) ? -errno : 0;
}

void pair_with(struct actor *actor, const struct xrma_options *options)
{
	board->options = options ? *options : (struct xrma_options) {};
	board->options.queue = 0;
	must(!DO(actor, start_listening));
	ep = xrma_connect(ctx, address(), board->port, options);
	must(ep && !DO(actor, take_peer));
}

/* On the global endpoint, with the board's key */
int run(struct xrma_cqe *cqe, enum xrma_opcode opcode, const void *buf, size_t len,
	uint64_t offset, unsigned int flags)
{
	struct xrma_sqe sqe;

	xrma_prep(&sqe, opcode, ep, buf, len, &board->key, offset)->flags = flags;
	return xrma_run(ctx, &sqe, cqe);
}
