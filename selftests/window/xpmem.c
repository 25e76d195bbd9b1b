// SPDX-License-Identifier: GPL-2.0
/* The drop-in for libxpmem. It has no close, so its users are all actors. */
#include <sched.h>
#include <sys/mount.h>
#include <xpmem.h>

#include "helpers.h"

static struct actor *user;

SUITE(xpmem, user = actor_start())

static long result(long value)
{
	return value == -1 ? -errno : value;
}

static long make(void *addr, size_t len, int type, void *mode)
{
	return result(xpmem_make(addr, len, type, mode));
}

static long get(xpmem_segid_t segid, int flags)
{
	return result(xpmem_get(segid, flags, XPMEM_PERMIT_MODE, (void *)0666));
}

static long attach(xpmem_apid_t apid, off_t offset, size_t len, void *addr)
{
	return result((long)xpmem_attach((struct xpmem_addr) { apid, offset }, len, addr));
}

static long detach(void *addr)
{
	return result(xpmem_detach(addr));
}

static long release(xpmem_apid_t apid)
{
	return result(xpmem_release(apid));
}

static long remove_segment(xpmem_segid_t segid)
{
	return result(xpmem_remove(segid));
}

static long version(void)
{
	return result(xpmem_version());
}

TEST_F(xpmem, works_as_mpi_uses_it)
{
	long segid = DO(self->peer, make, 0, XPMEM_MAXADDR_SIZE, XPMEM_PERMIT_MODE, 0666);
	char *buf = (char *)DO(self->peer, map_small, MIB), *window;
	long apid = DO(user, get, segid, XPMEM_RDWR);

	EXPECT_EQ(0x27004, DO(user, version));
	ASSERT_LT(1L << 32, segid);
	ASSERT_LT(0, apid);
	DO(self->peer, fill, buf, MIB, 1);
	window = (char *)DO(user, attach, apid, buf, 8 * MIB - 5);
	EXPECT_EQ(0, DO(user, differs, window, MIB, 1));
	DO(self->peer, remap, buf, MIB, 2);
	EXPECT_EQ(0, DO(user, differs, window, MIB, 2));
	DO(user, fill, window, MIB, 3);
	EXPECT_EQ(0, DO(self->peer, differs, buf, MIB, 3));

	actor_kill(self->peer);
	EXPECT_EQ(0, DO(user, differs, window, MIB, 3));
	EXPECT_EQ(-ENOENT, DO(user, attach, apid, buf, PAGE));
	ASSERT_EQ(0, DO(user, sys, SYS_munmap, window, PAGE));
	EXPECT_EQ(0, DO(user, release, apid));
	EXPECT_EQ(-SIGSEGV, DO(user, peek, window + PAGE));
	EXPECT_EQ(0, DO(user, detach, window));
	EXPECT_EQ(-ENOENT, DO(user, release, apid));
}

TEST_F(xpmem, refuses_as_its_callers_expect)
{
	char *buf = (char *)DO(self->peer, map_small, MIB), *window;
	long segid = DO(self->peer, make, buf, MIB, XPMEM_PERMIT_MODE, 0600);
	long apid = DO(user, get, segid, 0);

	EXPECT_EQ(-EINVAL, DO(user, make, buf, MIB, 2, 0600));
	EXPECT_EQ(-EINVAL, DO(user, make, buf, MIB, XPMEM_PERMIT_MODE, 01000));
	EXPECT_EQ(-EINVAL, DO(user, make, buf, 0, XPMEM_PERMIT_MODE, 0600));
	EXPECT_EQ(-EINVAL, DO(user, make, buf + 1, MIB, XPMEM_PERMIT_MODE, 0600));
	EXPECT_EQ(-EINVAL, DO(user, make, buf, 1UL << 62, XPMEM_PERMIT_MODE, 0600));
	EXPECT_EQ(-EINVAL, DO(user, get, segid, XPMEM_RDONLY | XPMEM_RDWR));
	EXPECT_EQ(-ENOENT, DO(user, get, segid ^ 1, XPMEM_RDWR));
	EXPECT_EQ(-EINVAL, DO(user, remove_segment, 0));
	EXPECT_EQ(-EACCES, DO(user, remove_segment, segid));
	EXPECT_EQ(-EINVAL, DO(user, attach, apid, 1, PAGE));
	EXPECT_EQ(-EINVAL, DO(user, attach, apid, 0, 0));
	EXPECT_EQ(-EINVAL, DO(user, attach, apid, PAGE, MIB));
	EXPECT_EQ(-EINVAL, DO(user, detach, board));

	window = (char *)DO(user, map_small, MIB);
	ASSERT_EQ((long)window, DO(user, attach, apid, 0, MIB, window));
	EXPECT_EQ(-EINVAL, DO(user, attach, apid, 0, PAGE, window));
	EXPECT_EQ(0, DO(user, peek, window));
	EXPECT_EQ(0, DO(self->peer, remove_segment, segid));
	EXPECT_EQ(-ENOENT, DO(self->peer, remove_segment, segid));
	EXPECT_EQ(-SIGBUS, DO(user, peek, window));
	EXPECT_EQ(0, DO(user, detach, window + 5000));
	EXPECT_EQ(0, objects("windows"));
}

TEST_F(xpmem, checks_modes_in_the_kernel)
{
	long closed, readable, apid;
	char *buf, *window;

	DO(self->peer, become, 1001);
	DO(user, become, 1002);
	buf = (char *)DO(self->peer, map_small, PAGE);
	closed = DO(self->peer, make, buf, PAGE, XPMEM_PERMIT_MODE, 0660);
	readable = DO(self->peer, make, buf, PAGE, XPMEM_PERMIT_MODE, 0604);
	EXPECT_EQ(-EACCES, DO(user, get, closed, XPMEM_RDONLY));
	EXPECT_EQ(-EACCES, DO(user, get, closed, 0));
	EXPECT_EQ(-EACCES, DO(user, get, readable, XPMEM_RDWR));
	EXPECT_LT(0, DO(self->peer, get, closed, XPMEM_RDWR));

	apid = DO(user, get, readable, XPMEM_RDONLY);
	window = (char *)DO(user, attach, apid, 0, PAGE);
	EXPECT_EQ(0, DO(user, peek, window));
	EXPECT_EQ(-SIGSEGV, DO(user, poke, window, 1));
	EXPECT_EQ(-EACCES, DO(user, sys, SYS_mprotect, window, PAGE, PROT_RW));
}

static long use_in_child(xpmem_segid_t segid, xpmem_apid_t inherited)
{
	int status;

	if (!fork())
		_exit(attach(inherited, 0, PAGE, NULL) != -ENOENT ||
		      differs((void *)attach(get(segid, XPMEM_RDWR), 0, PAGE, NULL), PAGE, 1));
	wait(&status);
	return status;
}

TEST_F(xpmem, child_starts_afresh)
{
	char *buf = (char *)DO(user, map_small, PAGE);
	long segid = DO(user, make, buf, PAGE, XPMEM_PERMIT_MODE, 0600);

	DO(user, fill, buf, PAGE, 1);
	EXPECT_EQ(0, DO(user, use_in_child, segid, DO(user, get, segid, XPMEM_RDWR)));
}

static long hide_device(void)
{
	must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(!mount("none", "/dev", "tmpfs", 0, NULL));
	return !xrma_open(NULL) && errno == ENOENT && strstr(xrma_error(), "modprobe xrma");
}

/* module.sh does it with the module really unloaded. */
TEST_F(xpmem, says_when_there_is_no_device)
{
	EXPECT_EQ(1, DO(user, hide_device));
	EXPECT_EQ(-ENOENT, DO(user, version));
	EXPECT_EQ(-ENOENT, DO(user, make, 0, PAGE, XPMEM_PERMIT_MODE, 0600));
	EXPECT_EQ(-ENOENT, DO(user, get, 1, XPMEM_RDWR));
	EXPECT_EQ(-ENOENT, DO(user, attach, 1, 0, PAGE));
	EXPECT_EQ(-ENOENT, DO(user, detach, 0));
	EXPECT_EQ(-ENOENT, DO(user, release, 1));
	EXPECT_EQ(-ENOENT, DO(user, remove_segment, 1));
}

TEST_HARNESS_MAIN
