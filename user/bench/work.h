/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sizes of the work that xrma and its peers both do. */
#ifndef WORK_H
#define WORK_H

#define BLOCK		((size_t)65536)
#define DEPTH		16
#define SCATTERED	4000		/* blocks */
#define KV_BLOCK	((size_t)32768)
#define KV_BLOCKS	2000		/* in the owner's cache */
#define KV_FETCHED	1000
#define LENT		(4 * BLOCK)
#define LOANS		100
#define BUFFERS		((size_t)256)
#define COLD		(64 * MIB)
#define CONNECTS	30
#define WINDOW		64		/* messages */
#define SENDERS		64
#define WARM_UP		4		/* rounds */

/* Where scattered block @i goes */
static inline size_t scattered(size_t i)
{
	return i * 1237 % SCATTERED * BLOCK;
}

#endif /* WORK_H */
