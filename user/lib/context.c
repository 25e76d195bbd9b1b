// SPDX-License-Identifier: LGPL-2.1-or-later
/* Contexts and regions. */
#include <ctype.h>
#include <endian.h>
#include <fcntl.h>
#include <search.h>
#include <strings.h>
#include <unistd.h>

#include "private.h"

/* Returns 0 or 1, or -1 if the variable is set to something else. */
static int env_switch(const char *name)
{
	static const char * const words[] = {
		"0", "1", "n", "y", "no", "yes", "off", "on", "false", "true",
	};
	const char *text = secure_getenv(name);
	size_t len;

	while (text && isspace((unsigned char)*text))
		text++;
	if (!text || !*text)
		return 0;
	for (len = strlen(text); isspace((unsigned char)text[len - 1]); len--)
		;
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		if (strlen(words[i]) == len && !strncasecmp(text, words[i], len))
			return (int)(i % 2);
	return xrma_fail(EINVAL, "%s is '%.40s', and must be y or n", name, text);
}

static int read_options(const struct xrma_open_options *options, struct xrma_config_args *config)
{
	int zcopy = env_switch("XRMA_FORCE_ZCOPY");

	if (zcopy < 0)
		return -1;
	config->flags = zcopy ? XRMA_CONFIG_ZCOPY : 0;
	if (!options)
		return 0;
	if (options->size < sizeof(*options) || options->size > 4096)
		return xrma_fail(EINVAL, "the options' size is not set");
	for (size_t i = sizeof(*options); i < options->size; i++)
		if (((const char *)options)[i])
			return xrma_fail(E2BIG, "the library is older than an option that was set");
	config->flags |= options->flags;
	return 0;
}

struct xrma_ctx *xrma_open(const struct xrma_open_options *options)
{
	struct xrma_config_args config = {};
	struct xrma_ctx *ctx;
	int err;

	if (read_options(options, &config))
		return NULL;
	ctx = calloc(1, sizeof(*ctx));
	if (ctx) {
		pthread_mutex_init(&ctx->lock, NULL);
		ctx->process = xrma_process_number();
		ctx->fd = ctx->process ? open("/dev/xrma", O_RDWR | O_CLOEXEC) : -1;
		if (ctx->fd >= 0 && (!config.flags || !ioctl(ctx->fd, XRMA_IOC_CONFIG, &config)))
			return ctx;
	}

	err = errno;
	if (ctx && ctx->fd >= 0)
		close(ctx->fd);
	free(ctx);
	xrma_explain(err, XRMA_DOING_OPEN, "cannot open /dev/xrma");
	return NULL;
}

void xrma_ctx_adopt(struct xrma_ctx *ctx, struct xrma_child *child)
{
	pthread_mutex_lock(&ctx->lock);
	child->next = ctx->children;
	child->link = &ctx->children;
	if (child->next)
		child->next->link = &child->next;
	ctx->children = child;
	pthread_mutex_unlock(&ctx->lock);
}

void xrma_ctx_disown(struct xrma_ctx *ctx, struct xrma_child *child)
{
	pthread_mutex_lock(&ctx->lock);
	*child->link = child->next;
	if (child->next)
		child->next->link = child->link;
	pthread_mutex_unlock(&ctx->lock);
}

/*
 * Closing the descriptor would not be enough, since a forked child may hold it open.
 * In such a child, this only lets go of the copies.
 */
void xrma_close(struct xrma_ctx *ctx)
{
	struct xrma_handle_args all = {};
	struct xrma_child *child, *next;
	int err = errno;
	bool inherited;

	if (!ctx)
		return;
	inherited = ioctl(ctx->fd, XRMA_IOC_SHUTDOWN, &all) && errno == EBADFD;
	for (child = ctx->children; child; child = next) {
		next = child->next;
		child->destroy(child, inherited);
	}
	tdestroy(ctx->eps, free);
	close(ctx->fd);
	free(ctx);
	if (!inherited)
		xrma_attach_cache_flush();
	errno = err;
}

/* For structs that the caller may know in an older or a newer size */
int xrma_ioctl_sized(int fd, unsigned int cmd, void *args, size_t size)
{
	if (size > _IOC_SIZEMASK) {
		errno = EINVAL;
		return -1;
	}
	return ioctl(fd, _IOC(_IOC_DIR(cmd), _IOC_TYPE(cmd), _IOC_NR(cmd), size), args);
}

int xrma_get_info(struct xrma_ctx *ctx, struct xrma_info *info, size_t size)
{
	memset(info, 0, size);
	if (xrma_ioctl_sized(ctx->fd, XRMA_IOC_INFO, info, size))
		return xrma_explain(errno, XRMA_DOING_ANY, "cannot query the context");
	return 0;
}

int xrma_export(struct xrma_ctx *ctx, const void *addr, size_t len, unsigned int flags,
		struct xrma_key *key)
{
	struct xrma_export_args args = { .addr = (uintptr_t)addr, .length = len, .flags = flags };

	if (ioctl(ctx->fd, XRMA_IOC_EXPORT, &args))
		return xrma_explain(errno, XRMA_DOING_EXPORT, "cannot export %zu bytes at %p", len,
				    addr);
	*key = args.key;
	return 0;
}

int xrma_export_dmabuf(struct xrma_ctx *ctx, int fd, uint64_t offset, size_t len,
		       unsigned int flags, struct xrma_key *key)
{
	struct xrma_export_args args = {
		.addr = xrma_dmabuf_addr(fd, offset),
		.length = len,
		.flags = flags | XRMA_EXPORT_DMABUF,
	};

	if (ioctl(ctx->fd, XRMA_IOC_EXPORT, &args))
		return xrma_explain(errno, XRMA_DOING_EXPORT_DMABUF,
				    "cannot export %zu bytes at offset %llu of descriptor %d", len,
				    (unsigned long long)offset, fd);
	*key = args.key;
	return 0;
}

int xrma_revoke(struct xrma_ctx *ctx, const struct xrma_key *key)
{
	struct xrma_key_args args = { .key = *key };

	if (ioctl(ctx->fd, XRMA_IOC_REVOKE, &args))
		return xrma_explain(errno, XRMA_DOING_REVOKE, "cannot revoke the key");
	return 0;
}

uint64_t xrma_key_length(const struct xrma_key *key)
{
	return le64toh(key->length);
}

int xrma_key_shorten(const struct xrma_key *key, uint64_t *short_key)
{
	if (!(le16toh(key->flags) & XRMA_EXPORT_FOR_PEERS))
		return xrma_fail(EINVAL, "the region was not exported with XRMA_EXPORT_FOR_PEERS");
	*short_key = le64toh(key->id);
	return 0;
}

/* Only the owner knows the region's length and rights. */
void xrma_key_expand(struct xrma_key *key, uint64_t short_key)
{
	*key = (struct xrma_key) {
		.magic = htole32(XRMA_KEY_MAGIC),
		.version = XRMA_KEY_VERSION,
		.kind = XRMA_KEY_SHORT,
		.flags = htole16(XRMA_READ | XRMA_WRITE | XRMA_EXPORT_FOR_PEERS),
		.id = htole64(short_key),
		.length = htole64(INT64_MAX),
		.end = htole32(XRMA_KEY_MAGIC),
	};
}

void xrma_verbs_key(struct xrma_key *key, uint64_t addr, uint64_t len, uint32_t rkey)
{
	*key = (struct xrma_key) {
		.magic = htole32(XRMA_KEY_MAGIC),
		.version = XRMA_KEY_VERSION,
		.kind = XRMA_KEY_VERBS,
		.flags = htole16(XRMA_READ | XRMA_WRITE),
		.id = htole64(addr),
		.length = htole64(len),
		.skew = htole32(rkey),
		.end = htole32(XRMA_KEY_MAGIC),
	};
}
