// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * doctor --device: the report on one device. It is meant to be pasted in public, so it holds no
 * address, key, GUID or host name.
 */
#include <dirent.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "doctor.h"

#define NAME_WIDTH 16

static __printf(2, 3) void fact(const char *name, const char *format, ...)
{
	char text[256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (!text[0])
		strcpy(text, "unknown");
	if (json) {
		row_text("fact", name);
		row_text("value", text);
		row_end();
		return;
	}
	printf("%-*s", NAME_WIDTH, name);
	print_text(stdout, text, false);
	putchar('\n');
}

static void file_fact(const char *name, const char *device, const char *file)
{
	char text[128];

	read_line(text, sizeof(text), RDMA_SYSFS "/%s/%s", device, file);
	fact(name, "%s", text);
}

static void host_facts(void)
{
	rlim_t limit = memlock_limit();
	struct utsname host;
	char module[64];

	uname(&host);
	fact("xrma", VERSION);
	read_line(module, sizeof(module), "/sys/module/xrma/version");
	fact("module", "%s", module);
	fact("kernel", "%s", host.release);
	fact("architecture", "%s", host.machine);
	if (limit == RLIM_INFINITY)
		fact("memlock", "no limit applies");
	else
		fact("memlock", "%llu KiB", (unsigned long long)limit >> 10);
}

/* The group's type tells whether the IOMMU translates the device's addresses. */
static void iommu_fact(const char *device)
{
	char path[PATH_MAX], type[32];

	snprintf(path, sizeof(path), RDMA_SYSFS "/%s/device/iommu_group", device);
	if (access(path, F_OK))
		fact("IOMMU group", "none");
	else if (read_line(type, sizeof(type), "%s/type", path))
		fact("IOMMU group", "present, of type %s", type);
	else
		fact("IOMMU group", "present");
}

static void device_facts(const char *device)
{
	char driver[NAME_MAX + 1];

	device_driver(device, driver, sizeof(driver));
	fact("device", "%s", device);
	fact("driver", "%s", driver);
	file_fact("firmware", device, "fw_ver");
	file_fact("board", device, "board_id");
	iommu_fact(device);
}

static void port_facts(const struct port *port)
{
	char text[64];

	fact("port", "%d", port->number);
	/* The file has the state's number before its name. */
	port_read(port, "state", text, sizeof(text));
	fact("port state", "%s", text + strspn(text, "0123456789: "));
	port_read(port, "link_layer", text, sizeof(text));
	fact("link layer", "%s", text);
}

/* Only a queue pair that is connected tells these. */
static void link_facts(const struct xrma_ep_info *ep)
{
	if (ep->mtu)
		fact("MTU", "%u", ep->mtu);
	else
		fact("MTU", "unknown");
	if (ep->kind)
		fact("inline size", "%u", ep->inline_size);
	else
		fact("inline size", "unknown");
}

static void print_finding(const char *check, const struct finding *finding)
{
	static const char * const in_text[] = { "works", "not run", "falls back", "FAILS" };
	static const char * const in_json[] = { "works", "not run", "falls back", "fails" };

	if (json) {
		row_text("check", check);
		row_text("result", in_json[finding->outcome]);
		row_text("detail", finding->detail);
		row_end();
		return;
	}
	printf("%-*s%s", NAME_WIDTH, check, in_text[finding->outcome]);
	if (finding->detail[0])
		fputs(": ", stdout);
	print_text(stdout, finding->detail, false);
	putchar('\n');
}

/* Ends the program unless an RDMA device has that name. */
static void need_device(const char *device)
{
	struct dirent **names;
	int nr = list_dir(RDMA_SYSFS, &names);
	char known[768] = "";
	bool found = false;

	for (int i = 0; i < nr; i++) {
		size_t len = strlen(known);

		found |= !strcmp(names[i]->d_name, device);
		snprintf(known + len, sizeof(known) - len, " %s", names[i]->d_name);
	}
	free_dir(names, nr);
	if (!nr)
		die(1, "no RDMA device is called '%.100s'; this host has none", device);
	if (!found)
		die(1, "no RDMA device is called '%.100s'; this host has:%s", device, known);
}

/* Returns why a connect is not worth trying, to follow the device's name; or NULL. */
static const char *obstacle(const struct port *port)
{
	const char *unusable = device_unusable(port->device);

	if (access(SYSFS, F_OK))
		return "cannot be checked: the module is not loaded; run 'xrma doctor'";
	if (unusable)
		return unusable;
	if (!port->active)
		return "is down: it has no active port";
	if (!port->host[0] && !port->infiniband)
		return "has no IP address, which RoCE and iWARP need";
	return NULL;
}

static bool report_connect(const struct port *port)
{
	struct finding finding = { .outcome = FAILS };
	const char *why = obstacle(port);

	if (why)
		snprintf(finding.detail, sizeof(finding.detail), "%s %s", port->device, why);
	else
		check_run(&path_checks[0], port, &finding);
	link_facts(&finding.ep);
	if (!json)
		putchar('\n');
	print_finding(path_checks[0].name, &finding);
	return finding.outcome != FAILS;
}

/* The output is flushed before each check, so that it is not lost if the check stops the host. */
int doctor_device(const char *device)
{
	bool connected, any_failed;
	struct port port;

	need_device(device);
	port_find(&port, device);
	list_begin();
	host_facts();
	device_facts(device);
	port_facts(&port);
	fflush(stdout);

	connected = report_connect(&port);
	any_failed = !connected;
	for (const struct check *check = &path_checks[1]; check->name; check++) {
		struct finding finding = { NOT_RUN, "there is no connection" };

		fflush(stdout);
		if (connected)
			check_run(check, &port, &finding);
		print_finding(check->name, &finding);
		any_failed |= finding.outcome == FAILS;
	}
	list_end();
	return any_failed;
}
