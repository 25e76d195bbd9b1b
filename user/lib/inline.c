// SPDX-License-Identifier: LGPL-2.1-or-later
/* The functions that xrma.h defines inline, as symbols for languages that cannot include it. */
#define XRMA_INLINE extern inline
#include <xrma.h>
