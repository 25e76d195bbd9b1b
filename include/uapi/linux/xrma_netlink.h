/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The generic netlink family. Documentation/interface.md says which attributes come when. */
#ifndef _UAPI_LINUX_XRMA_NETLINK_H
#define _UAPI_LINUX_XRMA_NETLINK_H

#include <linux/types.h>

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
	/* More dumps */
	XRMA_CMD_LISTENER_GET,
	XRMA_CMD_OPERATION_GET,
};

/* What an operation in flight waits for */
enum xrma_waits_for {
	XRMA_WAITS_UNSPEC,
	XRMA_WAITS_CONNECTION,	/* its endpoint to be connected */
	XRMA_WAITS_CREDIT,	/* the peer to read earlier messages */
	XRMA_WAITS_MESSAGE,	/* a message or a notification to arrive */
	XRMA_WAITS_RECEIVE,	/* the peer to receive this long message */
	XRMA_WAITS_RESOLVE,	/* the owner to grant a lease */
	XRMA_WAITS_SEND_QUEUE,	/* room in the link's send queue */
	XRMA_WAITS_THROTTLE,	/* earlier resolves and emulated accesses to end */
	XRMA_WAITS_DEVICE,	/* its work requests to complete */
	XRMA_WAITS_REPLY,	/* the peer's module to answer */
	XRMA_WAITS_FAULT,	/* a thread that is faulting, pinning or copying for it */
	XRMA_WAITS_WORKER,	/* a thread to take it up */
	XRMA_WAITS_EARLIER,	/* the operations that it flushes */
	XRMA_WAITS_RECALL,	/* the peer to give its buffer back */
};

/* How many operations have failed with one errno. An @error of 0 stands for all others. */
struct xrma_failure_count {
	__u32 error;
	__u32 reserved;
	__u64 count;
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
	XRMA_A_LOCAL,		/* struct xrma_sockaddr */
	XRMA_A_BACKLOG,		/* u32: the endpoints that have not been accepted */
	XRMA_A_PUBLISHED,	/* u32: 1 or 0 */
	XRMA_A_QUEUE,		/* u32; 0 for a blocking call */
	XRMA_A_ENDPOINT,	/* u32: the ID of an endpoint */
	XRMA_A_AGE_MS,		/* u64 */
	XRMA_A_WAITS_FOR,	/* u32: enum xrma_waits_for */
	XRMA_A_FAILURES,	/* an array of struct xrma_failure_count */
	__XRMA_A_MAX
};

#define XRMA_A_MAX (__XRMA_A_MAX - 1)

#endif /* _UAPI_LINUX_XRMA_NETLINK_H */
