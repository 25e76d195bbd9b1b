/* SPDX-License-Identifier: GPL-2.0 */
/* Generic netlink, with no library between the test and the family. */
#ifndef GENL_H
#define GENL_H

#include <linux/genetlink.h>
#include <linux/xrma_netlink.h>
#include <sys/socket.h>

#include "helpers.h"

struct genl {
	int fd;
	int family;
	char buf[8192];
	int len;
	int at;
	int pages;
	/* The last message */
	struct nlmsghdr *header;
	struct nlattr *attrs[64];
};

static inline void genl_send(struct genl *g, int command, int flags, const void *attrs, size_t len)
{
	struct {
		struct nlmsghdr header;
		struct genlmsghdr genl;
		char attrs[256];
	} request = {
		{ NLMSG_LENGTH(GENL_HDRLEN + len), g->family, NLM_F_REQUEST | flags },
		{ command, 1 },
	};

	memcpy(request.attrs, attrs, len);
	must(send(g->fd, &request, request.header.nlmsg_len, 0) > 0);
}

/* Returns the command of the next message, 0 at the end, or -errno. */
static inline int genl_next(struct genl *g)
{
	struct nlattr *attr;

	if (g->at >= g->len) {
		g->len = recv(g->fd, g->buf, sizeof(g->buf), 0);
		g->at = 0;
		g->pages++;
		if (g->len < 0)
			return -errno;
	}
	g->header = (void *)g->buf + g->at;
	g->at += NLMSG_ALIGN(g->header->nlmsg_len);
	if (g->header->nlmsg_type == NLMSG_DONE || g->header->nlmsg_type == NLMSG_ERROR)
		return *(int *)NLMSG_DATA(g->header);
	memset(g->attrs, 0, sizeof(g->attrs));
	for (attr = NLMSG_DATA(g->header) + GENL_HDRLEN; (char *)attr < g->buf + g->at;
	     attr = (void *)attr + NLA_ALIGN(attr->nla_len))
		g->attrs[attr->nla_type % 64] = attr;
	return ((struct genlmsghdr *)NLMSG_DATA(g->header))->cmd;
}

/* -1 if the message lacks it */
static inline long genl_number(const struct genl *g, int type)
{
	long value = 0;

	if (!g->attrs[type])
		return -1;
	memcpy(&value, g->attrs[type] + 1, g->attrs[type]->nla_len - NLA_HDRLEN);
	return value;
}

static inline const char *genl_text(const struct genl *g, int type)
{
	return g->attrs[type] ? (const char *)(g->attrs[type] + 1) : "";
}

static inline struct genl *genl_open(void)
{
	struct {
		struct nlattr attr;
		char name[8];
	} name = { { NLA_HDRLEN + sizeof(XRMA_GENL_NAME), CTRL_ATTR_FAMILY_NAME }, XRMA_GENL_NAME };
	struct genl *g = calloc(1, sizeof(*g));

	g->fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
	g->family = GENL_ID_CTRL;
	genl_send(g, CTRL_CMD_GETFAMILY, 0, &name, sizeof(name));
	must(genl_next(g) > 0);
	g->family = genl_number(g, CTRL_ATTR_FAMILY_ID);
	return g;
}

#endif /* GENL_H */
