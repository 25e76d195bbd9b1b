// SPDX-License-Identifier: GPL-2.0
/* The values of the settings. api/setting.c lets an administrator change them. */
#include <linux/cache.h>
#include <linux/limits.h>

#include "base/setting.h"

#define XRMA_SETTING_DEFAULT(name, kind, initial, ...) .name = (initial),
struct xrma_settings xrma_settings __read_mostly = {
	XRMA_SETTINGS(XRMA_SETTING_DEFAULT)
};
