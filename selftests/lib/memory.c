// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <linux/userfaultfd.h>
#include <setjmp.h>
#include <sys/ioctl.h>

#define HELPERS_ONLY
#include "helpers.h"

/* No two words of a buffer are equal, nor two seeds' words at one offset. */
static uint64_t pattern(long seed, size_t word)
{
	return (word + 1) * 0x9e3779b97f4a7c15 + seed * 0x0101010101010101;
}

long fill(void *buf, size_t len, long seed)
{
	uint64_t word = pattern(seed, len / 8);

	for (size_t i = 0; i < len / 8; i++)
		memcpy(buf + i * 8, &(uint64_t) { pattern(seed, i) }, 8);
	memcpy(buf + len / 8 * 8, &word, len % 8);
	return 0;
}

/* Whether @buf is not what fill() puts at @offset; if so, the first bad byte plus one */
long differs_at(const void *buf, size_t len, long seed, size_t offset)
{
	for (size_t i = 0; i < len; i++) {
		uint64_t word = pattern(seed, (offset + i) / 8);

		if (!((offset + i) % 8) && len - i >= 8 && !memcmp(buf + i, &word, 8))
			i += 7;
		else if (((const char *)buf)[i] != ((char *)&word)[(offset + i) % 8])
			return i + 1;
	}
	return 0;
}

long differs(const void *buf, size_t len, long seed)
{
	return differs_at(buf, len, seed, 0);
}

/* Between inaccessible pages, so that nothing else comes to be its neighbour */
void *map_small(size_t len)
{
	char *area = mmap(NULL, len + 4 * MIB, PROT_NONE, PRIVATE | MAP_NORESERVE, -1, 0);
	char *addr = area + 2 * MIB - (uintptr_t)area % (2 * MIB);

	must(area != MAP_FAILED && !mprotect(addr, len, PROT_RW));
	must(!madvise(addr, len, MADV_NOHUGEPAGE));
	return addr;
}

size_t huge_size(void)
{
	return read_number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
}

/* Of the mapping that starts at @addr, the bytes that are in transparent huge pages */
size_t huge_bytes(pid_t pid, const void *addr)
{
	char path[64], start[32], line[256];
	size_t kib = 0;
	FILE *smaps;

	snprintf(path, sizeof(path), "/proc/%d/smaps", pid);
	snprintf(start, sizeof(start), "%lx-", (long)addr);
	smaps = fopen(path, "r");
	while (fgets(line, sizeof(line), smaps) && strncmp(line, start, strlen(start)))
		;
	while (fgets(line, sizeof(line), smaps) && sscanf(line, "AnonHugePages: %zu", &kib) != 1)
		;
	fclose(smaps);
	return kib * KIB;
}

void *map_huge(size_t len)
{
	size_t size = huge_size();
	char *addr;

	len += -len % size;
	addr = map_small(len + size - 2 * MIB);
	addr += -(uintptr_t)addr % size;
	must(!madvise(addr, len, MADV_HUGEPAGE));
	for (size_t at = 0; at < len; at += size)
		addr[at] = 0;
	/* Before Linux 6.1, only those faults can make the pages huge. */
	must(!madvise(addr, len, MADV_COLLAPSE) || huge_bytes(getpid(), addr) == len);
	return addr;
}

void *map_hugetlb(size_t len)
{
	void *addr = mmap(NULL, len, PROT_RW, PRIVATE | MAP_HUGETLB | MAP_HUGE_2MB, -1, 0);

	must(addr != MAP_FAILED);
	return addr;
}

/* A file that is written back, on the file system that selftests/run has mounted */
void *map_file(size_t len, int flags)
{
	char path[PATH_MAX];
	void *addr;
	int fd;

	snprintf(path, sizeof(path), "%s/file", getenv("XRMA_TEST_DISK"));
	unlink(path);
	fd = open(path, O_RDWR | O_CREAT, 0600);
	must(fd >= 0 && !posix_fallocate(fd, 0, len));
	addr = mmap(NULL, len, PROT_RW, flags, fd, 0);
	must(addr != MAP_FAILED);
	close(fd);
	return addr;
}

void *map_privately(size_t len, long prot)
{
	char *shared = map_file(len, MAP_SHARED), *addr, path[256];
	int fd;

	fill(shared, len, 1);
	must(!munmap(shared, len));
	snprintf(path, sizeof(path), "%s/file", getenv("XRMA_TEST_DISK"));
	fd = open(path, O_RDONLY);
	addr = mmap(NULL, len, prot, MAP_PRIVATE, fd, 0);
	must(addr != MAP_FAILED);
	close(fd);
	return addr;
}

/* By direct system calls, which no library can see */
long remap(void *addr, size_t len, long seed)
{
	must(!syscall(SYS_munmap, addr, len));
	must(syscall(SYS_mmap, addr, len, PROT_RW, PRIVATE | MAP_FIXED, -1, 0) == (long)addr);
	madvise(addr, len, MADV_NOHUGEPAGE);
	return fill(addr, len, seed);
}

long sys(long nr, long a, long b, long c, long d, long e)
{
	long ret = syscall(nr, a, b, c, d, e, 0);

	return ret == -1 ? -errno : ret;
}

static int uffd;

long stick(void *addr, size_t len)
{
	struct uffdio_register reg = { { (uintptr_t)addr, len }, UFFDIO_REGISTER_MODE_MISSING };

	uffd = syscall(SYS_userfaultfd, O_CLOEXEC);
	must(!ioctl(uffd, UFFDIO_API, &(struct uffdio_api) { UFFD_API }));
	must(!ioctl(uffd, UFFDIO_REGISTER, &reg));
	return 0;
}

long stuck_descriptor(void)
{
	return uffd;
}

long await_fault(void)
{
	struct uffd_msg message;

	return read(uffd, &message, sizeof(message)) > 0;
}

long wake_faults(void *addr, size_t len)
{
	return ioctl(uffd, UFFDIO_WAKE, &(struct uffdio_range) { (uintptr_t)addr, len });
}

long unstick(void)
{
	return close(uffd);
}

static __thread sigjmp_buf escape;

static void on_fault(int signal)
{
	siglongjmp(escape, signal);
}

/* Returns 0, or minus the signal. */
long guarded_copy(void *to, const void *from, size_t len)
{
	long ret;

	signal(SIGBUS, on_fault);
	signal(SIGSEGV, on_fault);
	ret = -sigsetjmp(escape, 1);
	if (!ret)
		memcpy(to, from, len);
	signal(SIGBUS, SIG_DFL);
	signal(SIGSEGV, SIG_DFL);
	return ret;
}

long peek(const char *addr)
{
	unsigned char byte;

	return guarded_copy(&byte, addr, 1) ?: byte;
}

long poke(char *addr, long byte)
{
	return guarded_copy(addr, &(char) { byte }, 1);
}
