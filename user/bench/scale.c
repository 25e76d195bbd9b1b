// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * What many endpoints and registrations cost.
 *
 *	connect			us for each connect where a link exists
 *	queue-pairs		of one side, for 16 by 16 processes, all to all
 *	endpoint-bytes		kernel memory for each idle endpoint
 *	hit ENTRIES		us for each hit, at random, in a cache of that many
 */
#include "job.h"
#include "work.h"

#define RANKS		16
#define ENDPOINTS	((size_t)2000)
#define HITS		((size_t)20000)

/* Both wait for the links that the first few connects have had made. */
static void warm_links(void)
{
	start_owner(PAGE, NULL);
	for (int i = 0; i < 4; i++, usleep(100000))
		join_owner(true);
}

static double connect_again(void)
{
	warm_links();
	meter_start();
	for (int i = 0; i < CONNECTS; i++)
		join_owner(true);
	return meter_stop(CONNECTS);
}

static double endpoint_bytes(void)
{
	double before;

	warm_links();
	before = slab_bytes();
	for (size_t i = 0; i < ENDPOINTS; i++)
		join_owner(true);
	return (slab_bytes() - before) / (2 * ENDPOINTS);
}

static double queue_pairs(void)
{
	typeof(owner) owners[RANKS];

	for (int i = 0; i < RANKS; i++) {
		start_owner(PAGE, NULL);
		owners[i] = owner;
	}
	for (int i = 0; i < RANKS; i++) {
		if (start_peer())
			continue;
		job.ctx = xrma_open(NULL);
		for (int to = 0; to < RANKS; to++) {
			owner = owners[to];
			join_owner(true);
		}
		stand_by();
	}
	need(module_count("objects/endpoints") >= 2 * RANKS * RANKS);
	return module_count("objects/links") / 2;
}

/* A prefetch on a local endpoint is a lookup in the owner's cache, and little else. */
static double hit(size_t entries)
{
	static struct xrma_extent extents[HITS];
	struct xrma_sqe sqe;
	size_t size = entries * 2 * PAGE;
	char *buf = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct xrma_address address;
	struct xrma_key key;

	job.ctx = xrma_open(NULL);
	need(job.ctx && !madvise(buf, size, MADV_NOHUGEPAGE) &&
	     !xrma_export(job.ctx, buf, size, XRMA_READ, &key) &&
	     xrma_publish(job.ctx, NULL, &address));
	job.ep = xrma_connect_address(job.ctx, &address, NULL);
	need(job.ep);
	xrma_prep(&sqe, XRMA_OP_PREFETCH_GET, job.ep, extents, HITS, NULL, 0)->flags =
		XRMA_F_SCATTER;
	for (size_t from = 0; from < entries + HITS; from += HITS) {
		for (size_t i = 0; i < HITS; i++)
			extents[i] = (struct xrma_extent) {
				(uintptr_t)buf, 8, (from + i) * 7919 % entries * 2 * PAGE, key,
			};
		meter_start();
		need(!xrma_run(job.ctx, &sqe, NULL));
	}
	need(module_count("objects/registrations") >= (double)entries);
	return (now_us() - job.start) / HITS;
}

int main(int argc, char **argv)
{
	double figure;

	if (argc == 2 && !strcmp(argv[1], "connect"))
		figure = connect_again();
	else if (argc == 2 && !strcmp(argv[1], "queue-pairs"))
		figure = queue_pairs();
	else if (argc == 2 && !strcmp(argv[1], "endpoint-bytes"))
		figure = endpoint_bytes();
	else if (argc == 3 && !strcmp(argv[1], "hit") && number(argv[2]))
		figure = hit(number(argv[2]));
	else
		errx(2, "usage: see the top of scale.c");
	return report(figure, job.pid);
}
