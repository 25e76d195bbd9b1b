// SPDX-License-Identifier: LGPL-2.1-or-later
/* doctor: what sysfs says of an RDMA device, and the port and the address to check it on. */
#include <dirent.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <netinet/in.h>

#include "doctor.h"

/* The 20 bytes of an IPoIB interface's address end with the 8 of its port's GUID. */
#define IPOIB_ADDRESS_CHARS	59
#define GUID_DIGITS		16

/* The higher that an address ranks, the likelier it is that programs use it. */
enum rank { RANK_NONE, RANK_LINK_LOCAL, RANK_IPV6, RANK_IPV4 };

/* The software devices have no hardware under them, and so no link to a driver. */
void device_driver(const char *device, char *driver, size_t size)
{
	char path[PATH_MAX], target[PATH_MAX] = "", text[64];
	const char *name = "unknown";

	snprintf(path, sizeof(path), RDMA_SYSFS "/%s/device/driver", device);
	if (readlink(path, target, sizeof(target) - 1) > 0)
		name = basename(target);
	else if (read_line(text, sizeof(text), RDMA_SYSFS "/%s/parent", device))
		name = "rdma_rxe";
	else if (read_line(text, sizeof(text), RDMA_SYSFS "/%s/node_type", device) &&
		 strstr(text, "RNIC"))
		name = "siw";
	snprintf(driver, size, "%s", name);
}

/* Returns why the module has not taken the device, to follow its name; or NULL if it has. */
const char *device_unusable(const char *device)
{
	char path[PATH_MAX], driver[NAME_MAX + 1];

	snprintf(path, sizeof(path), SYSFS "/devices/%s", device);
	if (!access(path, F_OK))
		return NULL;
	device_driver(device, driver, sizeof(driver));
	if (!strcmp(driver, "efa"))
		return "cannot be used: EFA has no kernel verbs";
	return "cannot be used: xrma needs kernel verbs with fast registration";
}

/* A module that lacks the file tries zero-copy on every device. */
bool device_bounces(const char *device)
{
	char text[8];

	read_line(text, sizeof(text), SYSFS "/devices/%s/zero_copy", device);
	return text[0] == 'N';
}

bool port_read(const struct port *port, const char *file, char *text, size_t size)
{
	return read_line(text, size, RDMA_SYSFS "/%s/ports/%d/%s", port->device, port->number,
			 file);
}

static enum rank rank_of(const struct ifaddrs *ifa)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)ifa->ifa_addr;

	if (!ifa->ifa_addr || !(ifa->ifa_flags & IFF_UP))
		return RANK_NONE;
	if (ifa->ifa_addr->sa_family == AF_INET)
		return RANK_IPV4;
	if (ifa->ifa_addr->sa_family != AF_INET6)
		return RANK_NONE;
	if (IN6_IS_ADDR_LINKLOCAL(&in6->sin6_addr))
		return RANK_LINK_LOCAL;
	return RANK_IPV6;
}

/* Compares the last digits of two texts of hexadecimal numbers with colons between them. */
static bool same_guid(const char *a, const char *b)
{
	size_t i = strlen(a), j = strlen(b);
	int digits = 0;

	while (i && j && digits < GUID_DIGITS) {
		if (a[i - 1] == ':')
			i--;
		else if (b[j - 1] == ':')
			j--;
		else if (a[--i] == b[--j])
			digits++;
		else
			break;
	}
	return digits == GUID_DIGITS;
}

static bool is_ipoib_of(const struct port *port, const char *netdev)
{
	char address[128], gid[64];

	read_line(address, sizeof(address), "/sys/class/net/%s/address", netdev);
	port_read(port, "gids/0", gid, sizeof(gid));
	return strlen(address) == IPOIB_ADDRESS_CHARS && same_guid(address, gid);
}

/* On Ethernet, each GID names its interface, which may be a VLAN or a bond. */
static bool has_gid_on(const struct port *port, const char *netdev)
{
	char dir[PATH_MAX], name[IF_NAMESIZE + 1];
	struct dirent **gids;
	bool found = false;
	int nr;

	snprintf(dir, sizeof(dir), RDMA_SYSFS "/%s/ports/%d/gid_attrs/ndevs", port->device,
		 port->number);
	nr = list_dir(dir, &gids);
	for (int i = 0; i < nr && !found; i++) {
		read_line(name, sizeof(name), "%s/%s", dir, gids[i]->d_name);
		found = !strcmp(name, netdev);
	}
	free_dir(gids, nr);
	return found;
}

static bool port_has(const struct port *port, const struct ifaddrs *ifa)
{
	char netdev[IF_NAMESIZE];

	if (ifa->ifa_flags & IFF_LOOPBACK)
		return false;
	/* The label of an IPv4 address may follow the interface's name, after a colon. */
	snprintf(netdev, sizeof(netdev), "%.*s", (int)strcspn(ifa->ifa_name, ":"), ifa->ifa_name);
	if (port->infiniband)
		return is_ipoib_of(port, netdev);
	return has_gid_on(port, netdev);
}

static void find_address(struct port *port)
{
	enum rank best = RANK_NONE;
	struct ifaddrs *list;

	if (getifaddrs(&list))
		return;
	for (const struct ifaddrs *ifa = list; ifa; ifa = ifa->ifa_next) {
		socklen_t len = sizeof(struct sockaddr_in6);
		enum rank rank = rank_of(ifa);

		if (rank <= best || !port_has(port, ifa))
			continue;
		if (rank == RANK_IPV4)
			len = sizeof(struct sockaddr_in);
		if (!getnameinfo(ifa->ifa_addr, len, port->host, sizeof(port->host), NULL, 0,
				 NI_NUMERICHOST))
			best = rank;
	}
	freeifaddrs(list);
}

void port_find(struct port *port, const char *device)
{
	char text[64];

	*port = (struct port) { .device = device, .number = 1 };
	while (port_read(port, "state", text, sizeof(text)) && !strstr(text, "ACTIVE"))
		port->number++;
	port->active = strstr(text, "ACTIVE");
	if (!port->active) {
		port->number = 1;
		return;
	}
	port_read(port, "link_layer", text, sizeof(text));
	port->infiniband = !strcmp(text, "InfiniBand");
	find_address(port);
}
