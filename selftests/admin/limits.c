// SPDX-License-Identifier: GPL-2.0
/* Settings, per-user limits, and the rules of the ioctls. */
#include <sys/ioctl.h>

#include "helpers.h"

#define SETTINGS SYSFS "settings/"

SUITE(limits, DO(self->peer, become, 1001))

TEST_F(limits, settings_are_read_as_people_type_them)
{
	static const char * const sizes[] = {
		"67108864", "64M", "64m\n", "64MiB", " 64 MB \r\n", "65536k", "64mib", "67108864B",
	};
	static const char * const bad[] = {
		"\n", "M", "-1", "64X", "64MM", "64iB", "1.5G", "0x10", "99999999999T", "64M 1",
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		set("cache_max_bytes", "1");
		EXPECT_EQ(0, write_file(SETTINGS "cache_max_bytes", sizes[i]));
		EXPECT_EQ(64 * MIB, read_number(SETTINGS "cache_max_bytes")) TH_LOG("%s", sizes[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		int err = write_file(SETTINGS "cache_max_bytes", bad[i]);

		EXPECT_EQ(-EINVAL, err) TH_LOG("%s", bad[i]);
	}
	EXPECT_EQ(64 * MIB, read_number(SETTINGS "cache_max_bytes"));

	set("force_zcopy", "On\n");
	EXPECT_EQ(-EINVAL, write_file(SETTINGS "force_zcopy", "nonsense"));
	EXPECT_EQ(1, read_number(SETTINGS "force_zcopy"));
	EXPECT_EQ(-EINVAL, write_file(SETTINGS "service_level", "16"));
}

static long open_another(void)
{
	return xrma_open(NULL) ? 0 : -errno;
}

static long attach_another(void)
{
	return xrma_attach(ctx, &board->key, 0, PAGE, RW | XRMA_ATTACH_UNCACHED) ? 0 : -errno;
}

static long queue_another(void)
{
	return xrma_queue_create(ctx, 1) ? 0 : -errno;
}

static long share_another(void)
{
	return share(board, PAGE, RW);
}

static long connect_another(int flags)
{
	return xrma_connect(ctx, address(), board->port, XRMA_OPTIONS(.flags = flags)) ? 0 : -errno;
}

TEST_F(limits, one_user_at_a_limit_does_not_hurt_another)
{
	static const struct {
		const char *setting;
		void *make;
		int arg;
		int already;
	} kinds[] = {
		{ "user_max_contexts", open_another, 0, 1 },
		{ "user_max_regions", share_another },
		{ "user_max_windows", attach_another },
		{ "user_max_queues", queue_another },
		{ "user_max_listeners", start_listening },
		{ "user_max_endpoints", connect_another },
		{ "user_max_links", connect_another, XRMA_OPT_PRIVATE },
	};
	struct actor *other = actor_start();

	DO(other, become, 1002);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].make == connect_another)
			DO(actor_start(), start_listening);
		set(kinds[i].setting, "3");
		for (int n = kinds[i].already; n < 3; n++)
			EXPECT_EQ(0, DO(self->peer, kinds[i].make, kinds[i].arg));
		EXPECT_EQ(-EDQUOT, DO(self->peer, kinds[i].make, kinds[i].arg))
			TH_LOG("%s", kinds[i].setting);
		/* The listener's user is at the limit by now too. */
		if (kinds[i].make == connect_another) {
			struct actor *third = actor_start();

			DO(third, become, 1003 + i);
			DO(third, start_listening);
		}
		EXPECT_EQ(0, DO(other, kinds[i].make, kinds[i].arg)) TH_LOG("%s", kinds[i].setting);
		set(kinds[i].setting, "1000");
	}
	set("user_max_queue_bytes", "4K");
	EXPECT_EQ(-EDQUOT, DO(self->peer, queue_another));
}

TEST_F(limits, unread_messages_have_a_limit)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	set("user_max_messages", "2");
	for (int i = 0; i < 100; i++)
		EXPECT_FAILS(i < 2 ? 0 : ENOBUFS, xrma_send(ep, "", 1));
	set("user_max_messages", "3");
	ASSERT_OK(xrma_send(ep, "", 1));
}

TEST_F(limits, requests_have_a_limit_apart_from_messages)
{
	pair_with(self->peer, XRMA_OPTIONS(.flags = XRMA_OPT_RDMA));
	DO(self->peer, share_new, PAGE, 1, RW);
	set("user_max_messages", "0");
	set("user_max_requests", "0");
	EXPECT_FAILS(ENOBUFS, xrma_put(ep, "", 1, &board->key, 0, 0));
	set("user_max_requests", "1");
	ASSERT_OK(xrma_put(ep, "", 1, &board->key, 0, 0));
}

TEST_F(limits, rdma_can_be_closed_while_the_host_stays_open)
{
	ASSERT_EQ(0, start_listening());
	share_new(PAGE, 1, RW);
	set("rdma_group", "1002");
	EXPECT_EQ(-EPERM, DO(self->peer, connect_another, XRMA_OPT_RDMA));
	EXPECT_EQ(0, DO(self->peer, connect_another, 0));
	EXPECT_EQ(0, DO(self->peer, attach_another));
	set("rdma_group", "1001");
	EXPECT_EQ(0, DO(self->peer, connect_another, XRMA_OPT_RDMA));
	set("rdma", "off");
	EXPECT_EQ(-EPERM, connect_another(XRMA_OPT_RDMA));
	EXPECT_EQ(0, DO(self->peer, start_listening));
	EXPECT_EQ(0, connect_another(0));
}

#define RESIZED(cmd, size) _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size)

TEST_F(limits, structs_can_grow_and_reserved_fields_are_checked)
{
	struct {
		struct xrma_info info;
		uint64_t later;
	} grown = {};
	int fd = open("/dev/xrma", O_RDWR);

	EXPECT_EQ(0, ioctl(fd, RESIZED(XRMA_IOC_INFO, sizeof(grown)), &grown));
	EXPECT_LT(0, grown.info.address_limit);
	grown.later = 1;
	EXPECT_FAILS(E2BIG, ioctl(fd, RESIZED(XRMA_IOC_INFO, sizeof(grown)), &grown));
	EXPECT_FAILS(EINVAL, ioctl(fd, RESIZED(XRMA_IOC_INFO, 8), &grown));
	EXPECT_FAILS(EFAULT, ioctl(fd, XRMA_IOC_INFO, NULL));
	EXPECT_FAILS(ENOTTY, ioctl(fd, XRMA_IOC(0x3f, xrma_info), &grown));
	EXPECT_FAILS(EINVAL,
		     ioctl(fd, XRMA_IOC_CONFIG, &(struct xrma_config_args) { .reserved = 1 }));
	EXPECT_NONE(EINVAL, xrma_listen(ctx, NULL, NULL, XRMA_OPTIONS(.reserved[2] = 1)));
	EXPECT_FAILS(EINVAL, mmap(NULL, PAGE, PROT_RW, MAP_SHARED, fd, 0));
	EXPECT_EQ(0, ioctl(fd, XRMA_IOC_SHUTDOWN, &(struct xrma_handle_args) {}));
	EXPECT_FAILS(ESHUTDOWN, ioctl(fd, XRMA_IOC_INFO, &grown));
	close(fd);
}

TEST_HARNESS_MAIN
