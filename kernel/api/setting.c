// SPDX-License-Identifier: GPL-2.0
/* Settings as module parameters and as sysfs files, which are parsed alike. */
#include <linux/ctype.h>
#include <linux/device.h>
#include <linux/module.h>

#include "api/sysfs.h"
#include "base/setting.h"
#include "core/transport.h"
#include "mm/cache.h"

enum xrma_setting_kind {
	XRMA_SETTING_NUMBER,
	XRMA_SETTING_SIZE,
	XRMA_SETTING_SWITCH,
	XRMA_SETTING_GROUP,
};

struct xrma_setting {
	struct device_attribute attr;
	enum xrma_setting_kind kind;
	s64 *value;
	s64 least;
	s64 most;
};

/* K, KB and KiB all mean 1024, in any case, as memory is counted. */
static int xrma_setting_parse_size(char *text, s64 *value)
{
	static const char units[] = "kmgt";
	char *suffix = text;
	const char *unit;
	int shift = 0;

	while (isdigit(*suffix))
		suffix++;
	unit = skip_spaces(suffix);
	if (*unit && strchr(units, tolower(*unit))) {
		shift = 10 * (strchr(units, tolower(*unit)) - units + 1);
		unit += strcasecmp(unit + 1, "ib") ? 1 : 2;
	}
	if (*unit && strcasecmp(unit, "b"))
		return -EINVAL;

	*suffix = '\0';
	if (kstrtos64(text, 10, value) || *value > S64_MAX >> shift)
		return -EINVAL;
	*value <<= shift;
	return 0;
}

/* kstrtobool() reads one letter, and would take "nonsense" for "no". */
static int xrma_setting_parse_switch(const char *text, s64 *value)
{
	static const char * const words[] = {
		"0", "1", "n", "y", "no", "yes", "off", "on", "false", "true",
	};
	size_t i;

	for (i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*value = i % 2;
			return 0;
		}
	}
	return -EINVAL;
}

static int xrma_setting_set(const struct xrma_setting *setting, const char *input)
{
	char buf[48], *text;
	s64 value = -1;
	int err;

	if (!input || strscpy(buf, input, sizeof(buf)) < 0)
		return -EINVAL;
	text = strim(buf);

	if (setting->kind == XRMA_SETTING_SIZE)
		err = xrma_setting_parse_size(text, &value);
	else if (setting->kind == XRMA_SETTING_SWITCH)
		err = xrma_setting_parse_switch(text, &value);
	else if (setting->kind == XRMA_SETTING_GROUP && !strcasecmp(text, "any"))
		err = 0;
	else
		err = kstrtos64(text, 10, &value);
	if (err || value < setting->least || value > setting->most)
		return -EINVAL;

	WRITE_ONCE(*setting->value, value);
	return 0;
}

static ssize_t xrma_setting_show(struct device *dev, struct device_attribute *attr,
				 char *buf)
{
	struct xrma_setting *setting = container_of(attr, struct xrma_setting, attr);
	s64 value = READ_ONCE(*setting->value);

	if (setting->kind == XRMA_SETTING_GROUP && value < 0)
		return sysfs_emit(buf, "any\n");
	return sysfs_emit(buf, "%lld\n", value);
}

static ssize_t xrma_setting_store(struct device *dev, struct device_attribute *attr,
				  const char *buf, size_t len)
{
	struct xrma_setting *setting = container_of(attr, struct xrma_setting, attr);

	if (strlen(buf) != len || xrma_setting_set(setting, buf))
		return -EINVAL;
	if (setting->value == &xrma_settings.cache_max_bytes ||
	    setting->value == &xrma_settings.cache_max_entries)
		xrma_cache_trim_all();
	if (setting->value == &xrma_settings.link_idle_ms)
		xrma_transport_settings_changed();
	return len;
}

static int xrma_setting_set_param(const char *text, const struct kernel_param *kp)
{
	return xrma_setting_set(kp->arg, text);
}

static const struct kernel_param_ops xrma_setting_param_ops = {
	.set = xrma_setting_set_param,
};

#define XRMA_SETTING_DEFINE(_name, _kind, initial, _least, _most)		\
	static struct xrma_setting setting_##_name = {				\
		.attr = __ATTR(_name, 0644, xrma_setting_show, xrma_setting_store), \
		.kind = XRMA_SETTING_##_kind,					\
		.value = &xrma_settings._name,					\
		.least = (_least),						\
		.most = (_most),						\
	};									\
	module_param_cb(_name, &xrma_setting_param_ops, &setting_##_name, 0);	\
	MODULE_PARM_DESC(_name, "starting value of /sys/class/misc/xrma/settings/" #_name);
XRMA_SETTINGS(XRMA_SETTING_DEFINE)

#define XRMA_SETTING_ATTR(name, ...) (&setting_##name.attr.attr),
static struct attribute *xrma_setting_attrs[] = {
	XRMA_SETTINGS(XRMA_SETTING_ATTR)
	NULL
};

const struct attribute_group xrma_setting_group = {
	.name = "settings",
	.attrs = xrma_setting_attrs,
};
