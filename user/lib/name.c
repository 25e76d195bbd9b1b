// SPDX-License-Identifier: LGPL-2.1-or-later
/* From a host's name and a port to their addresses. */
#include <netdb.h>

#include "private.h"

/* getaddrinfo() would take a port modulo 65536. */
static bool port_in_range(const char *port)
{
	char *end;
	long number = port ? strtol(port, &end, 10) : 0;

	return !port || *end || (number >= 0 && number <= UINT16_MAX);
}

/* A hosts file can give a name the same address on two lines. */
static void add_once(struct xrma_addrs *addrs, const struct addrinfo *info)
{
	struct xrma_sockaddr addr = {};

	if (info->ai_addrlen <= sizeof(addr))
		memcpy(&addr, info->ai_addr, info->ai_addrlen);
	for (size_t i = 0; i < addrs->nr; i++)
		if (!memcmp(&addrs->addr[i], &addr, sizeof(addr)))
			return;
	addrs->addr[addrs->nr++] = addr;
}

/* Returns one address or more, in the resolver's order, for free(); or fails. */
struct xrma_addrs *xrma_resolve(const char *host, const char *port)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *list;
	struct xrma_addrs *addrs;
	int err = EAI_SERVICE;
	size_t nr = 0;

	if (port_in_range(port))
		err = getaddrinfo(host, port ? port : "0", &hints, &list);
	if (err) {
		xrma_fail(err == EAI_SERVICE ? EINVAL : EADDRNOTAVAIL,
			  "cannot resolve %.100s port %.20s: %s",
			  host ? host : "this host", port ? port : "0", gai_strerror(err));
		return NULL;
	}

	for (const struct addrinfo *info = list; info; info = info->ai_next)
		nr++;
	addrs = calloc(1, sizeof(*addrs) + nr * sizeof(addrs->addr[0]));
	for (const struct addrinfo *info = list; addrs && info; info = info->ai_next)
		add_once(addrs, info);
	freeaddrinfo(list);
	if (!addrs)
		xrma_fail(ENOMEM, "no memory for a host's addresses");
	return addrs;
}
