/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef CLI_H
#define CLI_H

#include <errno.h>
#include <linux/xrma_netlink.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xrma.h>

#define SYSFS		"/sys/class/misc/xrma"
#define OBJECTS		"contexts, regions, windows, registrations, endpoints, listeners or operations"
#define ARRAY_SIZE(a)	(sizeof(a) / sizeof((a)[0]))
#define __printf(a, b)	__attribute__((format(printf, a, b)))
#define __noreturn	__attribute__((noreturn))

enum { EXIT_USAGE = 2 };

struct dirent;
struct nlattr;

/* Commands. argv[0] is the command's name. */
int cmd_dev(int argc, char **argv);
int cmd_ps(int argc, char **argv);
int cmd_link(int argc, char **argv);
int cmd_stat(int argc, char **argv);
int cmd_monitor(int argc, char **argv);
int cmd_config(int argc, char **argv);
int cmd_perf(int argc, char **argv);
int cmd_doctor(int argc, char **argv);

/* main.c */
uint64_t parse_number(const char *what, const char *text, uint64_t least, uint64_t most);

/* output.c: a row is a line of names and values, or a JSON object. */
extern bool json;
void die(int status, const char *format, ...) __printf(2, 3) __noreturn;
void print_text(FILE *file, const char *text, bool word);
void list_begin(void);
void list_end(void);
void row_text(const char *name, const char *text);
void row_number(const char *name, uint64_t value);
void row_real(const char *name, double value);
void row_counts(const char *name, const char * const *names, const uint64_t *counts, size_t nr);
void row_end(void);

/* sysfs.c */
bool read_line(char *text, size_t size, const char *format, ...) __printf(3, 4);
int list_dir(const char *path, struct dirent ***names);
void free_dir(struct dirent **names, int nr);
void need_module(void);

/* netlink.c: @attrs is indexed by XRMA_A_*. Returning false ends the wait for events. */
typedef bool (*message_fn)(int command, struct nlattr **attrs, void *arg);
/* Returns false if the module is too old to have that dump. */
bool netlink_dump(int command, message_fn fn, void *arg);
void netlink_follow(message_fn fn, void *arg);
void row_attributes(int command, struct nlattr **attrs);

#endif /* CLI_H */
