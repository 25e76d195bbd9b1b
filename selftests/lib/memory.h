/* SPDX-License-Identifier: GPL-2.0 */
/* Memory of each kind, and patterns to fill it with. Each function can serve as an action. */
#ifndef MEMORY_H
#define MEMORY_H

#define KIB	1024UL
#define MIB	(1024 * KIB)
#define PAGE	((size_t)getpagesize())
#define PROT_RW	(PROT_READ | PROT_WRITE)
#define PRIVATE	(MAP_PRIVATE | MAP_ANONYMOUS)
/* The pool of map_hugetlb(), which is the default one only with pages of 4 KiB */
#define HUGETLB_POOL "/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages"

long fill(void *buf, size_t len, long seed);
long differs(const void *buf, size_t len, long seed);
long differs_at(const void *buf, size_t len, long seed, size_t offset);
void *map_small(size_t len);
size_t huge_size(void);
size_t huge_bytes(pid_t pid, const void *addr);
void *map_huge(size_t len);
void *map_hugetlb(size_t len);
void *map_file(size_t len, int flags);
/* Maps a file that has been filled with the seed 1, and touches none of it. */
void *map_privately(size_t len, long prot);
long remap(void *addr, size_t len, long seed);
long sys(long nr, long a, long b, long c, long d, long e);
/* Faults there wait, on userfaultfd, until unstick(). */
long stick(void *addr, size_t len);
long stuck_descriptor(void);
long await_fault(void);
/* Makes the faults that wait there try again. */
long wake_faults(void *addr, size_t len);
long unstick(void);
/* These return minus the signal if the access faults. */
long guarded_copy(void *to, const void *from, size_t len);
long peek(const char *addr);
long poke(char *addr, long byte);

#endif /* MEMORY_H */
