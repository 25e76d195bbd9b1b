/* SPDX-License-Identifier: GPL-2.0 */
#ifndef XRMA_PERMIT_H
#define XRMA_PERMIT_H

#include <linux/capability.h>
#include <linux/cred.h>

#include "base/setting.h"

/* Returns whether the administrator lets the calling process use RDMA. */
static inline bool xrma_rdma_permitted(void)
{
	s64 group = xrma_setting(rdma_group);

	return xrma_setting(rdma) &&
	       (group < 0 || in_egroup_p(make_kgid(&init_user_ns, group)) ||
		ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN));
}

#endif /* XRMA_PERMIT_H */
