/* SPDX-License-Identifier: GPL-2.0 */
/* The length of a long test, and the numbers of a random one. */
#ifndef ROUNDS_H
#define ROUNDS_H

long from_env(const char *name, long otherwise);
/* The size of a long test, which XRMA_SHRINK divides for a slow kernel */
long scaled(long n);
/* Of a random test, and printed. draw() gives a number below @below, or any for 0. */
long first_seed(void);
uint64_t draw(uint64_t *state, uint64_t below);

#endif /* ROUNDS_H */
