// SPDX-License-Identifier: GPL-2.0
/*
 * Pins and leases under page migration and NUMA balancing, on two nodes with a CPU each.
 *
 * Needs: nodes
 */
#include <linux/mempolicy.h>
#include <sched.h>

#include "leased.h"

SUITE(numa, { quiet_memory(); pair_with(self->peer, RDMA); })

static void *map_shared(size_t len)
{
	int fd = memfd_create("shared", 0);
	void *addr;

	must(!ftruncate(fd, len));
	addr = mmap(map_small(len), len, PROT_RW, MAP_SHARED | MAP_FIXED, fd, 0);
	must(addr != MAP_FAILED && !close(fd));
	return addr;
}

static long vmstat(const char *name)
{
	FILE *file = fopen("/proc/vmstat", "r");
	char word[64];
	long value;

	while (fscanf(file, "%63s %ld", word, &value) == 2 && strcmp(word, name))
		;
	fclose(file);
	must(!strcmp(word, name));
	return value;
}

/* This moves every page of a process that can be moved to node 1, and then to node 0. */
static void try_to_migrate(pid_t pid)
{
	for (unsigned long from = 1, to = 2; from <= 2; from++, to--)
		must(syscall(SYS_migrate_pages, pid, 3, &from, &to) >= 0);
}

TEST_F(numa, migration_recalls_nothing)
{
	void *(*maps[])(size_t) = { map_shared, map_small, map_huge };
	enum xrma_opcode prefetches[] = { XRMA_OP_PREFETCH_GET, XRMA_OP_PREFETCH_PUT };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(maps); i++) {
		char *theirs = lease_new(self->peer, maps[i / 2], prefetches[i % 2]);
		long recalls = counter("recalls"), failed = vmstat("pgmigrate_fail");

		try_to_migrate(self->peer->pid);
		/* Where pins do not last, the recall shows the attempt, which may then succeed. */
		if (has_feature(XRMA_FEATURE_LASTING_PINS))
			EXPECT_LT(failed, vmstat("pgmigrate_fail"));
		ASSERT_EQ(0, write_file("/proc/sys/vm/compact_memory", "1"));
		EXPECT_TRUE(kept_if_pins_last(recalls)) TH_LOG("kind %zu", i);
		EXPECT_TRUE(coherent(self->peer, theirs, 2));
		ASSERT_EQ(0, DO(self->peer, unshare_key, &board->key));
		DO(self->peer, sys, SYS_munmap, theirs, LEN);
	}
}

static void migrate_for_ever(pid_t pid, void *addr)
{
	for (int node = 0, status; ; node = !node)
		syscall(SYS_move_pages, pid, 1, &addr, &node, &status, MPOL_MF_MOVE);
}

/* A discard of one page looks like a migration whenever that holds the page's lock. */
TEST_F(numa, discard_during_migration_is_a_change)
{
	char *theirs = (char *)DO(self->peer, map_shared, PAGE), *ours = map_small(PAGE);
	long failed = vmstat("pgmigrate_fail");

	ASSERT_EQ(0, DO(self->peer, share, theirs, PAGE, RW));
	BEGIN(actor_start(), migrate_for_ever, self->peer->pid, theirs);
	/* Each failure is an attempt on the pinned page. */
	for (size_t round = 1; round <= scaled(200) || vmstat("pgmigrate_fail") < failed + 20;
	     round++) {
		fill(ours, PAGE, round);
		ASSERT_OK(xrma_put(ep, ours, PAGE, &board->key, 0, XRMA_F_ZCOPY));
		ASSERT_EQ(0, DO(self->peer, differs, theirs, PAGE, round));
		ASSERT_EQ(0, DO(self->peer, sys, SYS_madvise, theirs, PAGE, MADV_REMOVE));
	}
}

static long node_of(void *addr)
{
	int node;

	must(!syscall(SYS_get_mempolicy, &node, NULL, 0, addr, MPOL_F_NODE | MPOL_F_ADDR));
	return node;
}

TEST_F(numa, idle_pin_makes_way_for_its_owners_move)
{
	char *ours = map_small(PAGE);
	unsigned long other;

	DO(self->peer, share_new, PAGE, 1, RW);
	ASSERT_OK(xrma_get(ep, ours, PAGE, &board->key, 0, XRMA_F_ZCOPY));
	other = 1UL << !node_of(ours);
	ASSERT_EQ(0, syscall(SYS_mbind, ours, PAGE, MPOL_BIND, &other, 3, MPOL_MF_MOVE));
	/* A worker unpins, so the first attempt may come too early. */
	EXPECT_TRUE(objects_reach("pinned_bytes", PAGE));
	EXPECT_EQ(0, syscall(SYS_mbind, ours, PAGE, MPOL_BIND, &other, 3,
			     MPOL_MF_MOVE | MPOL_MF_STRICT));
	EXPECT_EQ(other, 1UL << node_of(ours));
}

static void run_on(int cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus));
}

/*
 * The scanner announces a whole VMA to the notifiers, but leaves its pinned pages unmarked. So one
 * more page, which is not leased, shows that it has come by. The memory is private, because
 * older kernels scan no other.
 */
static void *map_with_witness(size_t len)
{
	char *addr = map_small(len + PAGE);

	run_on(0);
	addr[len] = 1;
	must(node_of(addr + len) == 0);
	return addr;
}

/* The scanner runs in the process whose pages it marks, and only while that is busy. */
static long spin_until_page_follows(char *page)
{
	long end = now_ms() + 120000;

	run_on(1);
	while (node_of(page) != 1 && now_ms() < end)
		for (int i = 0; i < 100000; i++)
			__atomic_fetch_add(page, 1, __ATOMIC_RELAXED);
	return node_of(page);
}

TEST_F(numa, numa_hinting_recalls_nothing)
{
	char *theirs = lease_new(self->peer, map_with_witness, XRMA_OP_PREFETCH_PUT);
	long recalls = counter("recalls");

	set_file("/proc/sys/kernel/numa_balancing", "1");
	ASSERT_EQ(1, DO(self->peer, spin_until_page_follows, theirs + LEN));
	EXPECT_TRUE(kept_if_pins_last(recalls));
	EXPECT_TRUE(coherent(self->peer, theirs, 2));
}

TEST_HARNESS_MAIN
