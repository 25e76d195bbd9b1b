// SPDX-License-Identifier: LGPL-2.1-or-later
/* Buffers of huge pages. */
#include <fcntl.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include "private.h"

static size_t huge_size = (size_t)2 << 20;
static pthread_once_t huge_once = PTHREAD_ONCE_INIT;

/* It goes with the page size: 32 MiB for arm64's pages of 16 KiB. */
static void read_huge_size(void)
{
	int fd = open("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", O_RDONLY | O_CLOEXEC);
	char text[32] = "";

	if (fd < 0)
		return;
	if (read(fd, text, sizeof(text) - 1) > 0)
		huge_size = strtoul(text, NULL, 10);
	close(fd);
}

/* Every buffer takes whole huge pages of addresses, so xrma_free() need not know its kind. */
static size_t rounded(size_t len)
{
	pthread_once(&huge_once, read_huge_size);
	return (len + huge_size - 1) & -huge_size;
}

static char *map(size_t len, int flags)
{
	void *addr = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
			  -1, 0);

	return addr == MAP_FAILED ? NULL : addr;
}

/*
 * A page is huge if its collapse succeeds. Before Linux 6.1 there is no such call, but a store
 * that has got a huge page has brought in its far end too.
 */
static bool populate_huge(char *addr, size_t len)
{
	for (char *page = addr; page < addr + len; page += huge_size) {
		unsigned char resident;

		*page = 0;
		if (!madvise(page, huge_size, MADV_COLLAPSE))
			continue;
		if (mincore(page + huge_size - getpagesize(), 1, &resident) || !(resident & 1))
			return false;
	}
	return true;
}

static char *map_transparent(size_t len)
{
	char *area = map(len + huge_size, 0), *addr;

	if (!area)
		return NULL;
	addr = area + (-(uintptr_t)area & (huge_size - 1));
	if (addr > area)
		munmap(area, (size_t)(addr - area));
	munmap(addr + len, (size_t)(area + huge_size - addr));

	if (!madvise(addr, len, MADV_HUGEPAGE) && populate_huge(addr, len))
		return addr;
	munmap(addr, len);
	return NULL;
}

void *xrma_alloc(size_t len, unsigned int flags)
{
	size_t size;
	char *addr;

	if (!len || len > SIZE_MAX / 2 || flags & ~XRMA_ALLOC_HUGE) {
		xrma_fail(EINVAL, "cannot allocate %zu bytes with flags %#x", len, flags);
		return NULL;
	}
	size = rounded(len);
	if (flags & XRMA_ALLOC_HUGE) {
		addr = map(size, MAP_HUGETLB | __builtin_ctzl(huge_size) << MAP_HUGE_SHIFT);
		if (!addr)
			addr = map_transparent(size);
		if (!addr)
			xrma_fail(ENOMEM,
				  "no huge pages for %zu bytes; reserve %zu more with 'sysctl vm.nr_hugepages', or enable transparent ones",
				  len, size / huge_size);
		return addr;
	}

	addr = map(size, 0);
	if (addr)
		madvise(addr, size, MADV_NOHUGEPAGE);
	else
		xrma_explain(errno, XRMA_DOING_ANY, "cannot allocate %zu bytes", len);
	return addr;
}

void *xrma_ep_alloc(struct xrma_ep *ep, size_t len)
{
	struct xrma_ep_info info;

	if (xrma_ep_get_info(ep, &info, sizeof(info)))
		return NULL;
	return xrma_alloc(len, info.flags & XRMA_EP_HUGE_PAGES ? XRMA_ALLOC_HUGE : 0);
}

int xrma_free(void *addr, size_t len)
{
	if (addr && munmap(addr, rounded(len)))
		return xrma_fail(errno, "cannot free %zu bytes at %p: not from xrma_alloc()", len,
				 addr);
	return 0;
}
