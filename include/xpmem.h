/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The interface of libxpmem, provided by xrma. See Documentation/xpmem.md. */
#ifndef XPMEM_H
#define XPMEM_H

#include <linux/types.h>
#include <stddef.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef __s64 xpmem_segid_t;
typedef __s64 xpmem_apid_t;

struct xpmem_addr {
	xpmem_apid_t apid;
	off_t offset;
};

#define XPMEM_MAXADDR_SIZE	((size_t)-1)
#define XPMEM_RDONLY		0x1
#define XPMEM_RDWR		0x2
#define XPMEM_PERMIT_MODE	0x1
#define XPMEM_ERRNO_NOPROC	2004

int xpmem_version(void);
xpmem_segid_t xpmem_make(void *vaddr, size_t size, int permit_type, void *permit_value);
int xpmem_remove(xpmem_segid_t segid);
xpmem_apid_t xpmem_get(xpmem_segid_t segid, int flags, int permit_type, void *permit_value);
int xpmem_release(xpmem_apid_t apid);
void *xpmem_attach(struct xpmem_addr addr, size_t size, void *vaddr);
int xpmem_detach(void *vaddr);

#ifdef __cplusplus
}
#endif

#endif /* XPMEM_H */
