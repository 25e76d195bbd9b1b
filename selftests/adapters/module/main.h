/* SPDX-License-Identifier: GPL-2.0 */
#ifndef ADAPTER_MAIN_H
#define ADAPTER_MAIN_H

#include <linux/types.h>

/* The module's parameters, which main.c describes. */
struct adapter_parameters {
	unsigned int max_mr;
	unsigned int max_qp;
	bool pkeys;
	bool umr_modify_atomic_disabled;
};

extern struct adapter_parameters adapter_parameters;

#endif /* ADAPTER_MAIN_H */
