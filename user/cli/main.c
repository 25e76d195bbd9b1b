// SPDX-License-Identifier: LGPL-2.1-or-later
/* The xrma tool: its commands, and the numbers that they take. */
#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "cli.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *arguments;
	const char *purpose;
} commands[] = {
	{ "dev", cmd_dev, "", "RDMA devices, and their counters" },
	{ "ps", cmd_ps, "[OBJECTS]", "who exports, attaches and pins how much" },
	{ "link", cmd_link, "", "queue pairs" },
	{ "stat", cmd_stat, "[-i SECONDS] [-n COUNT] [DEVICE]", "counters" },
	{ "monitor", cmd_monitor, "[-n COUNT]", "fall-backs, and lost links and devices" },
	{ "config", cmd_config, "[NAME [VALUE]]", "settings" },
	{ "perf", cmd_perf, "TEST [OPTION]... [HOST]", "bandwidth and latency" },
	{ "doctor", cmd_doctor, "[--device NAME]", "check this node, or each path on a device" },
};

static int usage(FILE *file)
{
	fprintf(file, "usage: xrma [-j | --json] [-V | --version] COMMAND\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(file, "  %-8s%-34s%s\n", commands[i].name, commands[i].arguments,
			commands[i].purpose);
	fprintf(file, "OBJECTS: " OBJECTS "\n");
	return file == stdout ? 0 : EXIT_USAGE;
}

/* With a suffix as sysfs takes it: K, KB and KiB all mean 1024. */
uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most)
{
	static const char units[] = "kmgt";
	const char *unit;
	uint64_t value;
	int shift = 0;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	end += strspn(end, " ");
	unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	if (unit) {
		shift = 10 * (int)(unit - units + 1);
		end += strncasecmp(end + 1, "ib", 2) ? 1 : 2;
	}
	end += tolower((unsigned char)*end) == 'b';
	if (errno || !isdigit((unsigned char)text[strspn(text, " ")]) ||
	    end[strspn(end, " \r\n")] || value > most >> shift || value << shift < least)
		die(EXIT_USAGE, "%s must be from %" PRIu64 " to %" PRIu64 ", and is '%s'", what,
		    least, most, text);
	return value << shift;
}

static bool is(const char *word, const char *letter, const char *name)
{
	return !strcmp(word, letter) || !strcmp(word, name) || !strcmp(word, name + 1);
}

int main(int argc, char **argv)
{
	int nr = 0, status;

	for (int i = 1; i < argc; i++) {
		if (is(argv[i], "-j", "--json"))
			json = true;
		else
			argv[nr++] = argv[i];
	}
	argv[nr] = NULL;
	if (!nr)
		return usage(stderr);
	if (is(argv[0], "-h", "--help") || !strcmp(argv[0], "help"))
		return usage(stdout);
	if (is(argv[0], "-V", "--version"))
		return puts("xrma " VERSION) < 0;
	/* As iproute2 takes it */
	if (nr > 1 && !strcmp(argv[1], "show")) {
		argv[1] = argv[0];
		argv++;
		nr--;
	}

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(argv[0], commands[i].name) != 0)
			continue;
		if (nr > 1 && is(argv[1], "-h", "--help") && commands[i].run != cmd_perf)
			return usage(stdout);
		if (nr > 1 && !commands[i].arguments[0])
			die(EXIT_USAGE, "%s takes no argument", argv[0]);
		status = commands[i].run(nr, argv);
		if (fflush(stdout) || ferror(stdout))
			die(1, "cannot write the output: %s", strerror(errno));
		return status;
	}
	die(EXIT_USAGE, "no command is called '%s'; try 'xrma help'", argv[0]);
}
