/* SPDX-License-Identifier: GPL-2.0 */
/* dma-bufs of ordinary memory. */
#ifndef UDMABUF_H
#define UDMABUF_H

#include <linux/udmabuf.h>
#include <sys/ioctl.h>

#include "helpers.h"

/* Returns a dma-buf of @len bytes. The test reaches those through *@memfd. */
static inline int udmabuf_new(size_t len, int *memfd)
{
	struct udmabuf_create create = { .flags = UDMABUF_FLAGS_CLOEXEC, .size = len };
	int device = open("/dev/udmabuf", O_RDWR), fd;

	*memfd = memfd_create("udmabuf", MFD_ALLOW_SEALING | MFD_CLOEXEC);
	must(device >= 0 && *memfd >= 0 && !ftruncate(*memfd, len) &&
	     !fcntl(*memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	create.memfd = *memfd;
	fd = ioctl(device, UDMABUF_CREATE, &create);
	must(fd >= 0);
	close(device);
	return fd;
}

/* Like run(), with the local buffer at @at in the dma-buf @fd. A message takes no key. */
static inline int run_dmabuf(struct xrma_cqe *cqe, enum xrma_opcode opcode, int fd, uint64_t at,
			     size_t len, uint64_t offset)
{
	bool message = opcode == XRMA_OP_SEND || opcode == XRMA_OP_RECV;
	struct xrma_sqe sqe;

	xrma_prep(&sqe, opcode, ep, NULL, len, message ? NULL : &board->key, offset);
	return xrma_run(ctx, xrma_prep_dmabuf(&sqe, fd, at), cqe);
}

/* Returns whether the sentence of the last failure has @words. If not, it shows the sentence. */
static inline bool error_says(const char *words)
{
	if (strstr(xrma_error(), words))
		return true;
	printf("# the error is: %s\n", xrma_error());
	return false;
}

#endif /* UDMABUF_H */
