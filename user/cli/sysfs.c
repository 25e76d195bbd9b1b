// SPDX-License-Identifier: LGPL-2.1-or-later
/* dev, stat and config: what is in sysfs. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <time.h>

#include "cli.h"

#define MAX_COUNTERS 256

/* The first line of a file, without its end */
bool read_line(char *text, size_t size, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	ssize_t len;
	int fd;

	va_start(args, format);
	vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	len = fd < 0 ? -1 : read(fd, text, size - 1);
	if (fd >= 0)
		close(fd);
	text[len < 0 ? 0 : len] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return len >= 0;
}

static int visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* Sorted. A directory that is missing is empty. */
int list_dir(const char *path, struct dirent ***names)
{
	int nr = scandir(path, names, visible, versionsort);

	if (nr >= 0)
		return nr;
	*names = NULL;
	return 0;
}

void free_dir(struct dirent **names, int nr)
{
	while (nr--)
		free(names[nr]);
	free(names);
}

void need_module(void)
{
	if (access(SYSFS, F_OK))
		die(1, "the module is not loaded; run 'modprobe xrma', or 'xrma doctor'");
}

static bool is_in(const char *dir, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	return name[0] && name[0] != '.' && !strchr(name, '/') && !access(path, F_OK);
}

/* With @last, prints what each has gained since the last call. With @lines, one a line. */
static void print_files(const char *dir, uint64_t *last, bool print, bool lines)
{
	struct dirent **names;
	int nr = list_dir(dir, &names);

	for (int i = 0; i < nr && i < MAX_COUNTERS; i++) {
		uint64_t value;
		char text[64];
		char *end;

		read_line(text, sizeof(text), "%s/%s", dir, names[i]->d_name);
		value = strtoull(text, &end, 10);
		if (print && *end)
			row_text(names[i]->d_name, text);
		else if (print)
			row_number(names[i]->d_name, value - (last ? last[i] : 0));
		if (print && lines && !json)
			row_end();
		if (last)
			last[i] = value;
	}
	free_dir(names, nr);
}

int cmd_dev(int argc, char **argv)
{
	struct dirent **names;
	char dir[PATH_MAX];
	int nr;

	need_module();
	nr = list_dir("/sys/class/infiniband", &names);
	list_begin();
	for (int i = 0; i < nr; i++) {
		row_text("device", names[i]->d_name);
		row_text("usable", is_in(SYSFS "/devices", names[i]->d_name) ? "yes" : "no");
		snprintf(dir, sizeof(dir), SYSFS "/devices/%s", names[i]->d_name);
		print_files(dir, NULL, true, false);
		row_end();
	}
	list_end();
	free_dir(names, nr);
	return 0;
}

static struct timespec parse_seconds(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (!(seconds >= 0.001 && seconds <= 86400) || (*end && strcmp(end, "s") != 0))
		die(EXIT_USAGE, "the interval must be from 0.001 to 86400 seconds, and is '%s'",
		    text);
	return (struct timespec) { (time_t)seconds, (long)(seconds * 1e9) % 1000000000 };
}

int cmd_stat(int argc, char **argv)
{
	char dir[PATH_MAX] = SYSFS "/counters";
	uint64_t last[MAX_COUNTERS] = {}, count = 0;
	struct timespec interval = { 1 };
	bool repeat = false;
	int option;

	while ((option = getopt(argc, argv, ":i:n:")) != -1) {
		if (option == 'i')
			interval = parse_seconds(optarg);
		else if (option == 'n')
			count = parse_number("the count", optarg, 1, UINT32_MAX);
		else
			break;
		repeat = true;
	}
	if (option != -1 || argc - optind > 1)
		die(EXIT_USAGE, "usage: xrma stat [-i SECONDS] [-n COUNT] [DEVICE]");
	need_module();
	if (optind < argc && !is_in(SYSFS "/devices", argv[optind]))
		die(1, "no usable device is called '%s'; see 'xrma dev'", argv[optind]);
	if (optind < argc)
		snprintf(dir, sizeof(dir), SYSFS "/devices/%s", argv[optind]);

	if (repeat)
		print_files(dir, last, false, false);
	do {
		if (repeat)
			nanosleep(&interval, NULL);
		if (access(dir, F_OK))
			die(1, "%s has gone", dir);
		print_files(dir, last, true, !repeat);
		if (optind == argc)
			print_files(SYSFS "/objects", NULL, true, !repeat);
		if (repeat || json)
			row_end();
	} while (!fflush(stdout) && repeat && --count);
	return 0;
}

static void write_setting(const char *name, const char *value)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), SYSFS "/settings/%s", name);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		die(1, "cannot set %s: %s", name,
		    errno == EACCES ? "it takes root" : strerror(errno));
	if (!*value || write(fd, value, strlen(value)) != (ssize_t)strlen(value))
		die(1, "%s cannot be '%s', and is unchanged", name, value);
	close(fd);
}

int cmd_config(int argc, char **argv)
{
	char *value = argc == 3 ? argv[2] : argc == 2 ? strchr(argv[1], '=') : NULL;
	char text[64];

	if (argc > 3)
		die(EXIT_USAGE, "usage: xrma config [NAME [VALUE]]");
	need_module();
	if (argc == 1) {
		print_files(SYSFS "/settings", NULL, true, true);
		if (json)
			row_end();
		return 0;
	}

	if (argc == 2 && value)
		*value++ = '\0';
	/* modprobe takes both too. */
	for (char *c = argv[1]; (c = strchr(c, '-'));)
		*c = '_';
	if (!is_in(SYSFS "/settings", argv[1]))
		die(1, "no setting is called '%s'; see 'xrma config'", argv[1]);
	if (value)
		write_setting(argv[1], value);
	read_line(text, sizeof(text), SYSFS "/settings/%s", argv[1]);
	if (text[strspn(text, "0123456789")])
		row_text(argv[1], text);
	else
		row_number(argv[1], strtoull(text, NULL, 10));
	row_end();
	return 0;
}
