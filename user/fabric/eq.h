/* SPDX-License-Identifier: LGPL-2.1-or-later */
#ifndef XFI_EQ_H
#define XFI_EQ_H

#include "provider.h"

int xfi_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **fid,
		void *context);
int xfi_eq_trywait(struct fid_eq *fid);

#endif /* XFI_EQ_H */
