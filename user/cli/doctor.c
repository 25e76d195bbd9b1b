// SPDX-License-Identifier: LGPL-2.1-or-later
/* doctor: what keeps xrma from working on this node. It changes nothing. */
#include <dirent.h>
#include <fcntl.h>
#include <getopt.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "doctor.h"

#define TRIAL_BYTES	((size_t)65536)
#define ENOUGH_MEMLOCK	((rlim_t)64 << 20)
/* Even when forced, an install takes what was built before. */
#define REBUILD		"dkms build --force xrma/" VERSION " && dkms install --force xrma/" \
			VERSION " && modprobe xrma"

enum verdict { OK, WARNING, FAILED };

static bool any_failed;

/* Returns whether the checks that depend on this one can go on. */
static __printf(4, 5) bool say(const char *check, enum verdict verdict, const char *fix,
			       const char *format, ...)
{
	static const char * const verdicts[] = { "ok", "warning", "failed" };
	char text[768];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (json) {
		row_text("check", check);
		row_text("result", verdicts[verdict]);
		row_text("detail", text);
		if (fix)
			row_text("fix", fix);
		row_end();
	} else {
		printf("%-8s%s: ", verdicts[verdict], check);
		print_text(stdout, text, false);
		fputs(fix ? "\n        fix: " : "", stdout);
		print_text(stdout, fix ? fix : "", false);
		putchar('\n');
	}
	any_failed |= verdict == FAILED;
	return verdict == OK;
}

/* A name goes into a command that may be pasted only if a shell would take it as one word. */
static const char *for_shell(const char *name, const char *otherwise)
{
	static const char safe[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";

	return name[0] && !name[strspn(name, safe)] ? name : otherwise;
}

/* Returns false if no module is installed for this kernel. */
static bool modinfo(const char *field, char *text, size_t size)
{
	int status = -1, ends[2];
	ssize_t len;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		die(1, "cannot make a pipe: %s", strerror(errno));
	pid = fork();
	if (!pid) {
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		execl("/sbin/modinfo", "modinfo", "-F", field, "xrma", NULL);
		execlp("modinfo", "modinfo", "-F", field, "xrma", NULL);
		_exit(127);
	}
	close(ends[1]);
	if (pid > 0)
		waitpid(pid, &status, 0);
	len = read(ends[0], text, size - 1);
	close(ends[0]);
	text[len < 0 ? 0 : len] = '\0';
	text[strcspn(text, "\n ")] = '\0';
	return !status;
}

enum refusal { NOT_REFUSED, SIGNATURE, SYMBOLS };

/* What the kernel last said against loading it, if the log may be read */
static enum refusal last_refusal(void)
{
	int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	enum refusal refusal = NOT_REFUSED;
	char record[8192];
	ssize_t len;

	while (fd >= 0 && ((len = read(fd, record, sizeof(record) - 1)) > 0 || errno == EPIPE)) {
		record[len < 0 ? 0 : len] = '\0';
		if (strstr(record, ";xrma: disagrees about version") ||
		    strstr(record, ";xrma: Unknown symbol") ||
		    strstr(record, ";xrma: version magic"))
			refusal = SYMBOLS;
		else if (strstr(record, "module loading is restricted") ||
			 (strstr(record, ";Loading of ") && strstr(record, " is rejected")))
			refusal = SIGNATURE;
		errno = 0;
	}
	if (fd >= 0)
		close(fd);
	return refusal;
}

static bool signatures_are_enforced(void)
{
	char text[64];

	return (read_line(text, sizeof(text), "/sys/module/module/parameters/sig_enforce") &&
		text[0] == 'Y') ||
	       (read_line(text, sizeof(text), "/sys/kernel/security/lockdown") &&
		!strstr(text, "[none]"));
}

static bool check_module(void)
{
	char text[256], signer[256];
	enum refusal refusal;
	struct utsname host;

	if (!access(SYSFS, F_OK))
		return say("module", OK, NULL, "loaded");
	uname(&host);
	if (!modinfo("vermagic", text, sizeof(text)))
		return say("module", FAILED, REBUILD, "not installed for Linux %s", host.release);

	refusal = last_refusal();
	modinfo("signer", signer, sizeof(signer));
	if (signatures_are_enforced() && (!signer[0] || refusal == SIGNATURE))
		return say("module", FAILED, "mokutil --import /var/lib/dkms/mok.pub && " REBUILD,
			   "signature refused: %s; a key counts after the next boot",
			   signer[0] ? "the kernel does not know its key" : "it has none");
	if (refusal == SYMBOLS || strcmp(text, host.release) != 0)
		return say("module", FAILED, REBUILD,
			   "symbol mismatch: it was built for another kernel or ib_core (see OFA_DIR)");
	return say("module", FAILED, "modprobe xrma", "not loaded");
}

static struct xrma_ctx *check_node(void)
{
	unsigned long major, minor;
	struct xrma_ctx *ctx;
	char text[64], fix[128], *end;
	struct stat node;

	read_line(text, sizeof(text), SYSFS "/dev");
	major = strtoul(text, &end, 10);
	minor = strtoul(end + !!*end, NULL, 10);
	snprintf(fix, sizeof(fix), "rm -f /dev/xrma && mknod -m 666 /dev/xrma c %lu %lu", major,
		 minor);
	if (stat("/dev/xrma", &node) || !S_ISCHR(node.st_mode) ||
	    node.st_rdev != makedev(major, minor)) {
		say("node", FAILED, fix, "/dev/xrma is missing, or is not the module's");
		return NULL;
	}

	ctx = xrma_open(NULL);
	if (ctx)
		say("node", OK, NULL, "/dev/xrma opens");
	else if (errno == EPERM)
		say("node", FAILED, "docker run --device /dev/xrma ...",
		    "a device cgroup forbids /dev/xrma");
	else
		say("node", FAILED, errno == EACCES ? "chmod 666 /dev/xrma" :
		    errno == EDQUOT ? "xrma config user_max_contexts 65536" :
		    errno == EINVAL ? "unset XRMA_FORCE_ZCOPY" : NULL, "%s", xrma_error());
	return ctx;
}

/* Returns RLIM_INFINITY if no limit applies to this process. */
rlim_t memlock_limit(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = {};
	struct rlimit limit = {};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	syscall(SYS_capget, &header, caps);
	if (caps[0].effective & 1U << CAP_IPC_LOCK)
		return RLIM_INFINITY;
	return limit.rlim_cur;
}

static void check_memlock(void)
{
	rlim_t limit = memlock_limit();

	if (limit == RLIM_INFINITY)
		say("memlock", OK, NULL, "no limit applies");
	else if (limit >= ENOUGH_MEMLOCK)
		say("memlock", OK, NULL, "%llu KiB", (unsigned long long)limit >> 10);
	else
		say("memlock", WARNING,
		    "echo '* - memlock unlimited' >/etc/security/limits.d/xrma.conf",
		    "%llu KiB, so larger buffers are pinned again at each use",
		    (unsigned long long)limit >> 10);
}

static void check_huge_pages(void)
{
	void *buf = xrma_alloc(1, XRMA_ALLOC_HUGE);

	if (buf)
		say("huge pages", OK, NULL, "one could be had");
	else
		say("huge pages", WARNING, "sysctl vm.nr_hugepages=512", "none can be had");
	xrma_free(buf, 1);
}

/* Moves bytes from this process to itself. Returns 0 or an errno; EIO for wrong bytes. */
static int try_transfer(struct xrma_ctx *ctx, const struct xrma_options *options)
{
	char *from = xrma_alloc(2 * TRIAL_BYTES, 0), *to = from + TRIAL_BYTES, *window = NULL;
	struct xrma_listener *listener = NULL;
	struct xrma_address address;
	struct xrma_ep *ep = NULL;
	struct xrma_key key;
	int err;

	if (!from || xrma_export(ctx, to, TRIAL_BYTES, XRMA_READ | XRMA_WRITE, &key))
		return errno;
	for (size_t i = 0; i < TRIAL_BYTES; i++)
		from[i] = (char)(i % 251 + 1);
	listener = xrma_publish(ctx, options, &address);
	if (listener)
		ep = xrma_connect_address(ctx, &address, options);
	if (ep && !xrma_put(ep, from, TRIAL_BYTES, &key, 0, 0))
		window = xrma_attach(ctx, &key, 0, TRIAL_BYTES, XRMA_READ | XRMA_ATTACH_UNCACHED);
	err = !window ? errno : memcmp(from, window, TRIAL_BYTES) ? EIO : 0;

	if (window)
		xrma_detach(ctx, window);
	if (ep)
		xrma_disconnect(ep);
	if (listener)
		xrma_unlisten(listener);
	xrma_revoke(ctx, &key);
	xrma_free(from, 2 * TRIAL_BYTES);
	return err;
}

static void check_transfer(struct xrma_ctx *ctx, const char *device, const char *netdev)
{
	struct xrma_options options = { .size = sizeof(options), .op_timeout_ms = 30000 };
	char fix[160] = "xrma config";
	int err;

	snprintf(options.device, sizeof(options.device), "%.63s", device ? device : "");
	err = try_transfer(ctx, &options);
	if (!device)
		device = "this host";
	if (!err) {
		say("transfer", OK, NULL, "%zu bytes arrived on %s", TRIAL_BYTES, device);
	} else if (err == EHOSTUNREACH || err == ENODEV) {
		snprintf(fix, sizeof(fix), "ip address add ADDRESS/PREFIX dev %s", netdev);
		say("transfer", FAILED, fix, "%s has no IP address that it can reach", device);
	} else {
		say("transfer", FAILED, err == EDQUOT ? fix : err == EMEDIUMTYPE ?
		    "ulimit -l unlimited" : "dmesg | tail", "on %s: %s", device,
		    err == EIO ? "wrong bytes arrived" : xrma_error());
	}
}

/* Whether a port is active. Names the network device of that port, or of the last. */
static bool device_is_up(const char *device, char *netdev, size_t size)
{
	char state[64];

	for (int port = 1; read_line(state, sizeof(state), "%s/%s/ports/%d/state",
				     "/sys/class/infiniband", device, port); port++) {
		if (!read_line(netdev, size, "/sys/class/infiniband/%s/parent", device))
			read_line(netdev, size, "/sys/class/infiniband/%s/ports/%d/gid_attrs/ndevs/0",
				  device, port);
		if (strstr(state, "ACTIVE"))
			return true;
	}
	return false;
}

static void check_unusable_devices(void)
{
	struct dirent **names;
	int nr = list_dir(RDMA_SYSFS, &names);

	for (int i = 0; i < nr; i++) {
		const char *why = device_unusable(names[i]->d_name);

		if (why)
			say("rdma", WARNING, NULL, "%s %s", names[i]->d_name, why);
	}
	free_dir(names, nr);
}

static void check_rdma(struct xrma_ctx *ctx)
{
	struct xrma_info info = {};
	char text[64], fix[160];
	struct dirent **names;
	int nr;

	xrma_get_info(ctx, &info, sizeof(info));
	if (!(info.features & XRMA_FEATURE_RDMA)) {
		read_line(text, sizeof(text), SYSFS "/settings/rdma");
		say("rdma", WARNING, text[0] == '0' ? "xrma config rdma on" :
		    "xrma config rdma_group any", "closed to this user; one host still works");
		return;
	}

	nr = list_dir(SYSFS "/devices", &names);
	if (!nr)
		say("rdma", WARNING, "modprobe rdma_rxe && rdma link add rxe0 type rxe netdev NETDEV",
		    "no usable device; one host still works");
	for (int i = 0; i < nr; i++) {
		const char *device = names[i]->d_name;
		char netdev[64] = "";
		bool up = device_is_up(device, netdev, sizeof(netdev));

		snprintf(fix, sizeof(fix), "ip link set %s up", for_shell(netdev, "NETDEV"));
		if (say("rdma", up ? OK : WARNING, up ? NULL : fix, "%s is %s", device,
			up ? "active" : "down"))
			check_transfer(ctx, device, for_shell(netdev, "NETDEV"));
		if (device_bounces(device))
			say("zero-copy", WARNING, NULL, "the CPU copies the data of %s: %s", device,
			    WHY_BOUNCED);
	}
	free_dir(names, nr);
}

/* Returns the device that the command line names, or NULL. */
static const char *parse_device(int argc, char **argv)
{
	static const struct option options[] = { { "device", required_argument, NULL, 'd' }, {} };
	const char *device = NULL;
	int option;

	while ((option = getopt_long(argc, argv, ":d:", options, NULL)) == 'd' && !device)
		device = optarg;
	if (option != -1 || optind < argc)
		die(EXIT_USAGE, "usage: xrma doctor [--device NAME]");
	return device;
}

int cmd_doctor(int argc, char **argv)
{
	const char *device = parse_device(argc, argv);
	struct xrma_ctx *ctx;

	if (device)
		return doctor_device(device);
	list_begin();
	ctx = check_module() ? check_node() : NULL;
	check_memlock();
	check_huge_pages();
	if (ctx) {
		check_transfer(ctx, NULL, NULL);
		check_unusable_devices();
		check_rdma(ctx);
	}
	list_end();
	xrma_close(ctx);
	return any_failed;
}
