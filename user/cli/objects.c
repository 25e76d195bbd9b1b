// SPDX-License-Identifier: LGPL-2.1-or-later
/* ps, link and monitor: who holds what, and what befalls it. */
#include <netlink/attr.h>
#include <search.h>

#include "cli.h"

static const struct {
	const char *name;
	const char *bytes;
	int command;
} kinds[] = {
	{ "contexts", NULL, XRMA_CMD_CONTEXT_GET },
	{ "regions", "exported_bytes", XRMA_CMD_REGION_GET },
	{ "windows", "attached_bytes", XRMA_CMD_WINDOW_GET },
	{ "registrations", "pinned_bytes", XRMA_CMD_REGISTRATION_GET },
	{ "endpoints", NULL, XRMA_CMD_ENDPOINT_GET },
	{ "listeners", NULL, XRMA_CMD_LISTENER_GET },
	{ "operations", NULL, XRMA_CMD_OPERATION_GET },
};

struct process {
	uint32_t pid;
	uint32_t uid;
	char comm[32];
	uint64_t nr[ARRAY_SIZE(kinds)];
	uint64_t bytes[ARRAY_SIZE(kinds)];
};

static void *processes;

static bool print_object(int command, struct nlattr **attrs, void *arg)
{
	row_attributes(command, attrs);
	row_end();
	return true;
}

static int print_all(int command)
{
	list_begin();
	if (!netlink_dump(command, print_object, NULL))
		die(1, "the loaded module is too old to list these");
	list_end();
	return 0;
}

static int compare_pids(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return a->pid < b->pid ? -1 : a->pid > b->pid;
}

static bool add_object(int command, struct nlattr **attrs, void *arg)
{
	struct process probe = {}, *process, **node;
	size_t kind = *(size_t *)arg;

	if (!attrs[XRMA_A_PID] || !attrs[XRMA_A_UID] || !attrs[XRMA_A_COMM])
		return true;
	probe.pid = nla_get_u32(attrs[XRMA_A_PID]);
	node = tfind(&probe, &processes, compare_pids);
	process = node ? *node : malloc(sizeof(*process));
	if (!node) {
		probe.uid = nla_get_u32(attrs[XRMA_A_UID]);
		nla_strlcpy(probe.comm, attrs[XRMA_A_COMM], sizeof(probe.comm));
		if (process)
			*process = probe;
		if (!process || !tsearch(process, &processes, compare_pids))
			die(1, "out of memory");
	}
	process->nr[kind]++;
	if (attrs[XRMA_A_LENGTH] &&
	    __builtin_add_overflow(process->bytes[kind], nla_get_u64(attrs[XRMA_A_LENGTH]),
				   &process->bytes[kind]))
		process->bytes[kind] = UINT64_MAX;
	return true;
}

static void print_process(const void *node, VISIT visit, int depth)
{
	const struct process *process = *(struct process * const *)node;

	if (visit != postorder && visit != leaf)
		return;
	row_number("pid", process->pid);
	row_number("uid", process->uid);
	row_text("comm", process->comm);
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		row_number(kinds[kind].name, process->nr[kind]);
		if (kinds[kind].bytes)
			row_number(kinds[kind].bytes, process->bytes[kind]);
	}
	row_end();
}

int cmd_ps(int argc, char **argv)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		if (argc == 1)
			netlink_dump(kinds[kind].command, add_object, &kind);
		else if (argc == 2 && !strcmp(argv[1], kinds[kind].name))
			return print_all(kinds[kind].command);
	}
	if (argc > 1)
		die(EXIT_USAGE, "ps lists " OBJECTS);
	list_begin();
	twalk(processes, print_process);
	list_end();
	tdestroy(processes, free);
	return 0;
}

int cmd_link(int argc, char **argv)
{
	return print_all(XRMA_CMD_LINK_GET);
}

static bool print_event(int command, struct nlattr **attrs, void *arg)
{
	static const char * const names[] = {
		[XRMA_CMD_FALLBACK] = "fallback",
		[XRMA_CMD_RECALL_TIMEOUT] = "recall-timeout",
		[XRMA_CMD_LINK_LOST] = "link-lost",
		[XRMA_CMD_DEVICE_LOST] = "device-lost",
	};
	uint64_t *left = arg;

	if ((size_t)command >= ARRAY_SIZE(names) || !names[command])
		return true;
	row_text("event", names[command]);
	print_object(command, attrs, NULL);
	return !fflush(stdout) && --*left;
}

int cmd_monitor(int argc, char **argv)
{
	uint64_t left = UINT64_MAX;

	if (argc == 3 && !strcmp(argv[1], "-n"))
		left = parse_number("the count", argv[2], 1, UINT32_MAX);
	else if (argc != 1)
		die(EXIT_USAGE, "usage: xrma monitor [-n COUNT]");
	netlink_follow(print_event, &left);
	return 0;
}
