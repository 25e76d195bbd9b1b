/* SPDX-License-Identifier: GPL-2.0 */
/* Calls of the library on the globals of fixture.h, for a test or for its actors. */
#ifndef ACTION_H
#define ACTION_H

#define RW	(XRMA_READ | XRMA_WRITE)
#define NOBODY	65534

/* These serve as actions too. Those that can fail return -errno. */
long share(void *addr, size_t len, unsigned int flags);
long unshare_key(const struct xrma_key *key);
void *share_new(size_t len, long seed, unsigned int flags);
void *share_stuck(void);
long drop_privileges(long memlock);
long become(long uid);
long start_listening(void);
long take_peer(void);
long join_port(void);
long describe(void);

/* @actor listens and accepts; the test connects with @options. */
void pair_with(struct actor *actor, const struct xrma_options *options);
int run(struct xrma_cqe *cqe, enum xrma_opcode opcode, const void *buf, size_t len,
	uint64_t offset, unsigned int flags);

#endif /* ACTION_H */
