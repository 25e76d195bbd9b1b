// SPDX-License-Identifier: LGPL-2.1-or-later
/* perf: its options, and its report. */
#include <getopt.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "perf.h"

#define ALL_UP_TO	(1U << 23)

static const char help[] =
	"usage: xrma perf [OPTION]...              serve one client\n"
	"       xrma perf TEST [OPTION]... HOST    run TEST against that server\n"
	"       xrma perf TEST [OPTION]... --loopback\n"
	"TEST is put, get, atomic, send or attach, and _bw (the default) or _lat.\n"
	"The client's options hold on both sides, but for -d, -i and -p.\n"
	"  -d, --ib-dev NAME       device, or several with commas between\n"
	"  -i, --ib-port N         its port\n"
	"  -p, --port N            TCP port of the server (18515)\n"
	"  -s, --size BYTES        (64K for bandwidth, 8 for latency)\n"
	"  -a, --all               every power of two from 2 to 8M\n"
	"  -n, --iters N           (1000)\n"
	"  -t, --tx-depth N        operations in flight (128)\n"
	"  -I, --inline_size BYTES\n"
	"  -R, --rdma_cm           connect through the RDMA CM, not out of band\n"
	"      --use_hugepages\n"
	"      --force-zcopy       fail rather than emulate\n"
	"      --verify            check the bytes where they arrive\n"
	"      --local             a local endpoint, in place of RDMA\n"
	"      --loopback          start a server on this host\n"
	"      --json\n";

static const char * const tests[PERF_TESTS] = { "put", "get", "atomic", "send", "attach" };

/* A flag of the job is its own option's value. */
#define FLAG(flag) (256 + (int)(flag))
enum { LOOPBACK = 255 };

static const struct option long_options[] = {
	{ "ib-dev", required_argument, NULL, 'd' },
	{ "ib-port", required_argument, NULL, 'i' },
	{ "port", required_argument, NULL, 'p' },
	{ "size", required_argument, NULL, 's' },
	{ "all", no_argument, NULL, 'a' },
	{ "iters", required_argument, NULL, 'n' },
	{ "tx-depth", required_argument, NULL, 't' },
	{ "inline_size", required_argument, NULL, 'I' },
	{ "rdma_cm", no_argument, NULL, 'R' },
	{ "use_hugepages", no_argument, NULL, FLAG(PERF_HUGE) },
	{ "force-zcopy", no_argument, NULL, FLAG(PERF_ZCOPY) },
	{ "verify", no_argument, NULL, FLAG(PERF_VERIFY) },
	{ "local", no_argument, NULL, FLAG(PERF_LOCAL) },
	{ "loopback", no_argument, NULL, LOOPBACK },
	{ "help", no_argument, NULL, 'h' },
	{}
};

struct plan {
	const char *host;
	char port[8];
	uint32_t size;
	uint32_t count;
	bool all;
	bool loopback;
};

static void parse_option(struct perf *perf, struct plan *plan, int option, const char *word)
{
	switch (option) {
	case 'd':
		if (strlen(optarg) >= XRMA_DEVICE_LIST_MAX)
			die(EXIT_USAGE, "the device's name is too long");
		perf->device = optarg;
		break;
	case 'i':
		perf->port = (uint8_t)parse_number("the device's port", optarg, 1, UINT8_MAX);
		break;
	case 'p':
		snprintf(plan->port, sizeof(plan->port), "%u",
			 (uint16_t)parse_number("the port", optarg, 1, UINT16_MAX));
		break;
	case 's':
		plan->size = (uint32_t)parse_number("the size", optarg, 1, PERF_MAX_SIZE);
		break;
	case 'n':
		plan->count = (uint32_t)parse_number("the iterations", optarg, 1, 100000000);
		break;
	case 't':
		perf->job.depth = (uint32_t)parse_number("the depth", optarg, 1, PERF_MAX_DEPTH);
		break;
	case 'I':
		perf->job.inline_size = (uint32_t)parse_number("the inline size", optarg, 0, 65536);
		perf->job.flags |= PERF_INLINE;
		break;
	case 'R':
		perf->job.flags |= PERF_CM;
		break;
	case 'a':
		plan->all = true;
		break;
	case LOOPBACK:
		plan->loopback = true;
		break;
	case 'h':
		exit(fputs(help, stdout) < 0);
	default:
		if (option < FLAG(0))
			die(EXIT_USAGE, "'%s' is unknown, or lacks its value; try 'xrma perf -h'", word);
		perf->job.flags |= (uint32_t)(option - FLAG(0));
	}
}

static void parse_test(struct perf_job *job, const char *word)
{
	const char *suffix = word + strcspn(word, "_-");
	size_t len = (size_t)(suffix - word);

	while (job->test < PERF_TESTS &&
	       (strlen(tests[job->test]) != len || strncmp(word, tests[job->test], len) != 0))
		job->test++;
	if (*suffix && !strcmp(suffix + 1, "lat"))
		job->flags |= PERF_LATENCY;
	else if (*suffix && strcmp(suffix + 1, "bw") != 0)
		job->test = PERF_TESTS;
	if (job->test == PERF_TESTS)
		die(EXIT_USAGE, "no test is called '%s'; try 'xrma perf -h'", word);
	if (job->test == PERF_ATTACH)
		job->flags |= PERF_LOCAL;
}

static void choose_sizes(struct perf_job *job, struct plan *plan)
{
	bool atomic = job->test == PERF_ATOMIC;

	if (plan->all)
		plan->size = atomic ? 4 : 2;
	else if (!plan->size)
		plan->size = atomic || job->flags & PERF_LATENCY ? 8 : 65536;
	if (atomic && plan->size != 4 && plan->size != 8)
		die(EXIT_USAGE, "an atomic has 4 or 8 bytes");
	job->most = !plan->all ? plan->size : atomic ? 8 : ALL_UP_TO;
}

static int compare_times(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return *a < *b ? -1 : *a > *b;
}

static size_t page_size_in_use(struct perf *perf, const struct xrma_ep_info *ep)
{
	struct xrma_info info;
	char setting[8], text[32];
	size_t huge = (size_t)2 << 20;

	if (ep->page_size)
		return ep->page_size;
	perf_check(!xrma_get_info(perf->ctx, &info, sizeof(info)));
	read_line(setting, sizeof(setting), SYSFS "/settings/huge_windows");
	if (read_line(text, sizeof(text), "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size"))
		huge = strtoul(text, NULL, 10);
	if (perf->job.test == PERF_ATTACH &&
	    (!(info.features & XRMA_FEATURE_HUGE_WINDOWS) || setting[0] == '0' ||
	     perf->job.most < huge))
		return (size_t)getpagesize();
	return perf->job.flags & PERF_HUGE ? huge : (size_t)getpagesize();
}

static void report(struct perf *perf, const struct perf_step *step, double took, double *each)
{
	static const char * const paths[] = { "inline", "zcopy", "local", "emulated" };
	struct xrma_ep_info info;
	char text[64] = "";
	int len = 0;

	perf_check(!xrma_ep_get_info(perf->ep, &info, sizeof(info)));
	row_text("test", tests[perf->job.test]);
	row_number("bytes", step->size);
	row_number("iterations", step->count);
	if (each) {
		qsort(each, step->count, sizeof(*each), compare_times);
		row_real("min_us", each[0]);
		row_real("median_us", each[step->count / 2]);
		row_real("p99_us", each[(uint64_t)step->count * 99 / 100]);
	} else {
		row_real("mib_per_s", (double)step->size * step->count / took * 1e6 / (1 << 20));
		row_real("ops_per_s", step->count / took * 1e6);
	}
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (perf->paths & 1U << i)
			len += snprintf(text + len, sizeof(text) - (size_t)len, "%s%s",
					len ? "," : "", paths[i]);
	row_text("path", perf->job.test == PERF_ATTACH ? "window" : text);
	row_number("page_size", page_size_in_use(perf, &info));
	if (info.kind != XRMA_EP_LOCAL) {
		row_number("inline_size", info.inline_size);
		row_text("device", info.device);
		row_number("devices", info.devices);
		row_number("mtu", info.mtu);
	}
	if (perf->job.flags & PERF_VERIFY)
		row_text("verified", "yes");
	row_end();
	fflush(stdout);
}

static void run_client(struct perf *perf, const struct plan *plan)
{
	double *each = NULL;

	if (perf->job.flags & PERF_LATENCY) {
		each = calloc(plan->count, sizeof(*each));
		if (!each)
			die(1, "out of memory");
	}
	perf->socket = perf_dial(plan->host, plan->port);
	perf_tell(perf, &perf->job, sizeof(perf->job));
	perf_connect(perf, false);

	list_begin();
	for (uint32_t size = plan->size, seed = 0; size <= perf->job.most; size *= 2) {
		struct perf_step step = { size, 1, ++seed };

		/* The first warms both caches. */
		perf_step(perf, &step, each);
		step = (struct perf_step) { size, plan->count, ++seed };
		perf->paths = 0;
		report(perf, &step, perf_step(perf, &step, each), each);
	}
	list_end();
	perf_tell(perf, &(struct perf_step) {}, sizeof(struct perf_step));
	xrma_close(perf->ctx);
	free(each);
}

static int run_server(struct perf *perf, int listener)
{
	perf->socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (perf->socket < 0)
		die(1, "cannot accept a client: %s", strerror(errno));
	close(listener);
	perf_serve(perf);
	return 0;
}

int cmd_perf(int argc, char **argv)
{
	struct perf perf = { .job = { .magic = PERF_MAGIC, .depth = 128 } };
	struct plan plan = { .port = "18515", .count = 1000 };
	int option, listener, status = 0;
	pid_t server = 0;

	while ((option = getopt_long(argc, argv, ":d:i:p:s:an:t:I:Rh", long_options, NULL)) != -1)
		parse_option(&perf, &plan, option, argv[optind - 1]);
	if (optind < argc)
		parse_test(&perf.job, argv[optind++]);
	else if (plan.loopback)
		die(EXIT_USAGE, "--loopback needs a test");
	if (optind < argc && !plan.loopback)
		plan.host = argv[optind++];
	if (optind < argc)
		die(EXIT_USAGE, "'%s' is one argument too many", argv[optind]);
	choose_sizes(&perf.job, &plan);
	need_module();

	if (!plan.host && !plan.loopback) {
		listener = perf_listen(NULL, plan.port, plan.port, sizeof(plan.port));
		fprintf(stderr, "xrma: waiting for a client on port %s\n", plan.port);
		return run_server(&perf, listener);
	}
	if (plan.loopback) {
		plan.host = "127.0.0.1";
		listener = perf_listen(plan.host, "0", plan.port, sizeof(plan.port));
		server = fork();
		if (server < 0)
			die(1, "cannot start a server: %s", strerror(errno));
		if (!server) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			return run_server(&perf, listener);
		}
		close(listener);
	}
	run_client(&perf, &plan);
	if (server)
		waitpid(server, &status, 0);
	return !!status;
}
