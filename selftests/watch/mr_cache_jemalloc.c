// SPDX-License-Identifier: GPL-2.0
/* The tests of libxrma-verbs, in a program that is linked with jemalloc. */
#define OTHER_ALLOCATOR
#include "mr_cache.c"
