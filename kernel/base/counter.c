// SPDX-License-Identifier: GPL-2.0
/* The counters of events and of live objects. api/counter.c shows them in sysfs. */
#include "base/counter.h"

DEFINE_PER_CPU(struct xrma_counters, xrma_counters);
struct xrma_objects xrma_objects;

/* Adds up, over all CPUs, the counter that is @offset bytes into @counters. */
unsigned long xrma_counter_sum(struct xrma_counters __percpu *counters, size_t offset)
{
	unsigned long sum = 0;
	int cpu;

	for_each_possible_cpu(cpu) {
		void *own = per_cpu_ptr(counters, cpu);

		sum += READ_ONCE(*(unsigned long *)(own + offset));
	}
	return sum;
}
