// SPDX-License-Identifier: GPL-2.0
/* The tests of libxrma-verbs, in a program that is built with AddressSanitizer. */
#define OTHER_ALLOCATOR
#include "mr_cache.c"
