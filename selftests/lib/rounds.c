// SPDX-License-Identifier: GPL-2.0
#define HELPERS_ONLY
#include "helpers.h"

long from_env(const char *name, long otherwise)
{
	return getenv(name) ? strtol(getenv(name), NULL, 0) : otherwise;
}

long scaled(long n)
{
	return n / from_env("XRMA_SHRINK", 1);
}

long first_seed(void)
{
	long seed = from_env("XRMA_SEED", 1);

	printf("# XRMA_SEED=%ld\n", seed);
	fflush(stdout);
	return seed;
}

uint64_t draw(uint64_t *state, uint64_t below)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
	bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
	bits ^= bits >> 32;
	return below ? bits % below : bits;
}
