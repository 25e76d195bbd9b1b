// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * mr_cache xrma|ucx|verbs time|CASE: libxrma-verbs, UCX's cache, or no cache.
 *
 *	time	us to get and release a registration of 1 MiB
 *	CASE	of changes.h, or "malloc" or "threads": whether the right bytes arrive
 */
#include <dlfcn.h>
#include <pthread.h>
#include <uct/api/uct.h>
#include <xrma_verbs.h>

#include "bench.h"
#include "changes.h"
#include "loop.h"

static struct xrma_mr_cache *cache;
static uct_md_h domain;
static struct ibv_pd *pd;
static __thread struct loop loop;

/* UCX does not tell its protection domain, which the receiver must share. */
struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	typeof(ibv_alloc_pd) *real = dlvsym(RTLD_NEXT, "ibv_alloc_pd", "IBVERBS_1.1");

	pd = real(context);
	return pd;
}

static void open_ucx(void)
{
	uct_component_h *components;
	uct_md_config_t *config;
	unsigned int nr;

	need(!uct_query_components(&components, &nr));
	for (unsigned int i = 0; i < nr; i++) {
		uct_component_attr_t attr = { .field_mask = UCT_COMPONENT_ATTR_FIELD_NAME };

		if (!uct_component_query(components[i], &attr) && !strcmp(attr.name, "ib"))
			need(!uct_md_config_read(components[i], NULL, NULL, &config) &&
			     !uct_md_open(components[i], "rxe0", config, &domain));
	}
	need(domain && pd);
}

static void *get(void *buf, size_t len)
{
	uct_mem_h handle;

	if (cache)
		return xrma_mr_get(cache, pd, buf, len, LOOP_ACCESS);
	if (domain)
		return uct_md_mem_reg(domain, buf, len, UCT_MD_MEM_ACCESS_RMA, &handle) ?
		       NULL : handle;
	return ibv_reg_mr(pd, buf, len, LOOP_ACCESS);
}

static void release(void *handle)
{
	need(!(cache ? xrma_mr_put(cache, handle) : domain ? uct_md_mem_dereg(domain, handle) :
	       ibv_dereg_mr(handle)));
}

static bool use(void *buf, size_t len)
{
	uint32_t packed[16];
	void *handle;
	bool right;

	loop_stamp(&loop, buf, len);
	handle = get(buf, len);
	need(handle);
	if (domain)
		need(!uct_md_mkey_pack(domain, handle, packed));
	else
		packed[0] = ((struct ibv_mr *)handle)->rkey;
	right = loop_carries(&loop, buf, len, packed[0], true);
	release(handle);
	return right;
}

static double time_hits(void)
{
	int rounds = cache || domain ? 200000 : 500;
	char *buf = buffer(MIB, false);
	double start;

	release(get(buf, MIB));
	start = now_us();
	for (int i = 0; i < rounds; i++)
		release(get(buf, MIB));
	return (now_us() - start) / rounds;
}

static void *allocate_and_use(void *right)
{
	need(loop_open(&loop, pd));
	*(bool *)right = by_allocator(use, 18);
	return NULL;
}

static bool by_threads(int nr)
{
	pthread_t threads[8];
	bool right[8], all = true;

	for (int i = 0; i < nr; i++)
		need(!pthread_create(&threads[i], NULL, allocate_and_use, &right[i]));
	for (int i = 0; i < nr; i++)
		all &= !pthread_join(threads[i], NULL) && right[i];
	return all;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: see the top of mr_cache.c");
	if (!strcmp(argv[1], "ucx"))
		open_ucx();
	else
		need(loop_domain());
	if (!strcmp(argv[1], "xrma")) {
		cache = xrma_mr_cache_create(NULL);
		need(cache);
	}
	if (!strcmp(argv[2], "time"))
		return report(time_hits(), 0);

	need(loop_open(&loop, pd));
	for (size_t i = 0; i < sizeof(changes) / sizeof(*changes); i++)
		if (!strcmp(argv[2], changes[i].name))
			return puts(changes[i].run(use) ? "right" : "stale") < 0;
	return puts(by_threads(strcmp(argv[2], "threads") ? 1 : 8) ? "right" : "stale") < 0;
}
