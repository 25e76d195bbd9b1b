/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The generic netlink family. Documentation/interface.md says which attributes come when. */
#ifndef _UAPI_LINUX_XRMA_NETLINK_H
#define _UAPI_LINUX_XRMA_NETLINK_H

#define XRMA_GENL_NAME		"xrma"
#define XRMA_GENL_VERSION	1

enum xrma_command {
	XRMA_CMD_UNSPEC,
	/* Dumps */
	XRMA_CMD_CONTEXT_GET,
	XRMA_CMD_REGION_GET,
	XRMA_CMD_WINDOW_GET,
	XRMA_CMD_REGISTRATION_GET,
	XRMA_CMD_LINK_GET,
	XRMA_CMD_ENDPOINT_GET,
	/* Has the events below sent to this socket, until it is closed */
	XRMA_CMD_SUBSCRIBE,
	XRMA_CMD_FALLBACK,
	XRMA_CMD_RECALL_TIMEOUT,
	XRMA_CMD_LINK_LOST,
	XRMA_CMD_DEVICE_LOST,
};

enum xrma_attribute {
	XRMA_A_UNSPEC,
	XRMA_A_PAD,
	XRMA_A_UID,		/* u32 */
	XRMA_A_PID,		/* u32 */
	XRMA_A_COMM,		/* string */
	XRMA_A_CONTEXT,		/* u32 */
	XRMA_A_ID,		/* u32, within the context; not the id in a key */
	XRMA_A_ADDR,		/* u64 */
	XRMA_A_LENGTH,		/* u64 */
	XRMA_A_FLAGS,		/* u32: rights, or those of the export, options or context */
	XRMA_A_OWNER_PID,	/* u32 */
	XRMA_A_PAGE_SIZE,	/* u64 */
	XRMA_A_KIND,		/* u32: enum xrma_ep_kind */
	XRMA_A_ERROR,		/* u32: an errno */
	XRMA_A_PEER,		/* struct xrma_sockaddr */
	XRMA_A_LINK,		/* u64 */
	XRMA_A_JOB,		/* u64: a cgroup id */
	XRMA_A_DEVICE,		/* string */
	XRMA_A_PORT,		/* u32 */
	XRMA_A_QPN,		/* u32 */
	XRMA_A_ENDPOINTS,	/* u32 */
	XRMA_A_LEASES_HELD,	/* u32 */
	XRMA_A_OPCODE,		/* u32: enum xrma_opcode */
	XRMA_A_CAUSE,		/* u32: enum xrma_cause, and XRMA_CAUSE_REMOTE */
	__XRMA_A_MAX
};

#define XRMA_A_MAX (__XRMA_A_MAX - 1)

#endif /* _UAPI_LINUX_XRMA_NETLINK_H */
