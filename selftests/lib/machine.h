/* SPDX-License-Identifier: GPL-2.0 */
/* The machine under test: its counters, settings, log, tracepoints and devices. */
#ifndef MACHINE_H
#define MACHINE_H

#define SYSFS	"/sys/class/misc/xrma/"
#define TRACING	"/sys/kernel/tracing/"

long counter(const char *name);
long pinned_by(pid_t pid);
bool has_swapped(pid_t pid);
long device_counter(const char *device, const char *name);
long objects(const char *name);
bool objects_reach(const char *name, long value);
int write_file(const char *path, const char *text);
long read_number(const char *path);
/* Undone when the test ends */
void set_file(const char *path, const char *text);
void set(const char *name, const char *text);
void defer(const char *command);
void undo_all(void);
/* For exact counts: stops NUMA balancing, khugepaged and background compaction. */
void quiet_memory(void);
int shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Empties the kernel's log, if each stack trace in it follows a line that matches @cause. */
bool excuse_traces(const char *cause);
void trace_start(const char *events);
bool traced(const char *pattern);
long now_ms(void);
const char *address(void);
bool has_feature(uint64_t feature);
bool iwarp(void);
const char *driver(void);
void add_device(int n);
const char *beside_me(const char *path);

#endif /* MACHINE_H */
