/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The interface of /dev/xrma. Documentation/interface.md describes it.
 *
 * An ioctl's number carries the size of its struct, so that structs can grow: a
 * short one is read as if padded with zeroes, and a long one must be zero where
 * this kernel knows no field. Reserved fields and unknown flags must be zero.
 * Layouts are the same for 32-bit and 64-bit callers.
 */
#ifndef _UAPI_LINUX_XRMA_H
#define _UAPI_LINUX_XRMA_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Rights, and the other flags of an export or an attach */
#define XRMA_READ		(1U << 0)
#define XRMA_WRITE		(1U << 1)
#define XRMA_EXPORT_LINGER	(1U << 4)  /* windows outlive the owner */
#define XRMA_EXPORT_PIN		(1U << 5)  /* pin now, and never evict */
#define XRMA_EXPORT_CPU_ATOMICS	(1U << 6)  /* atomics agree with the CPU's */
#define XRMA_EXPORT_MODE	(1U << 7)  /* also open to id and mode */
#define XRMA_EXPORT_WHOLE_PAGES	(1U << 8)  /* round the range out to pages */
#define XRMA_EXPORT_FOR_PEERS	(1U << 9)  /* it has a short key too */
#define XRMA_EXPORT_DMABUF	(1U << 10) /* the address is one in a dma-buf */
#define XRMA_ATTACH_FIXED	(1U << 16)
#define XRMA_ATTACH_POPULATE	(1U << 17)
/* Bits 28 to 31 are the library's. */

#define XRMA_KEY_MAGIC		0x4b4d5258U	/* "XRMK" */
#define XRMA_KEY_VERSION	1

enum xrma_key_kind {
	XRMA_KEY_SECRET,	/* made by an export */
	XRMA_KEY_MODE,		/* @id alone, checked against the region's mode */
	XRMA_KEY_VERBS,		/* a plain peer's buffer: @id is its address */
	XRMA_KEY_SHORT,		/* @id alone, for a peer that a secret has admitted */
};

/**
 * struct xrma_key - names a region, and grants access to it
 * @magic: XRMA_KEY_MAGIC
 * @version: XRMA_KEY_VERSION
 * @kind: &enum xrma_key_kind
 * @flags: the export's flags
 * @host: chosen at random when the owner's module was loaded
 * @id: the region
 * @secret: proves the right to it
 * @length: its length
 * @skew: its address modulo the page size; for XRMA_KEY_VERBS, the rkey
 * @end: XRMA_KEY_MAGIC again, which shows that the key is whole
 *
 * @flags, @length and @skew save round trips. The owner goes by its own record.
 */
struct xrma_key {
	__le32 magic;
	__u8 version;
	__u8 kind;
	__le16 flags;
	__u8 host[16];
	__le64 id;
	__u8 secret[16];
	__le64 length;
	__le32 skew;
	__le32 end;
} __attribute__((aligned(8)));

/* How to reach a context or a queue pair. Plain bytes, like a key. */
struct xrma_address {
	__u8 bytes[256];
} __attribute__((aligned(8)));

/* A published address that fits where MPI libraries keep one */
struct xrma_short_address {
	__u8 bytes[64];
} __attribute__((aligned(8)));

#define XRMA_FEATURE_RDMA		(1ULL << 0)  /* open to this caller */
#define XRMA_FEATURE_HUGE_WINDOWS	(1ULL << 1)
#define XRMA_FEATURE_EXPORTED_WINDOWS	(1ULL << 2)  /* puts and gets reach an exported window */
#define XRMA_FEATURE_LASTING_PINS	(1ULL << 3)  /* fork and compaction recall no lease */
#define XRMA_FEATURE_TAGS		(1ULL << 4)  /* the flags from XRMA_F_TAGGED on */
#define XRMA_FEATURE_SHORT_KEYS		(1ULL << 5)  /* and short addresses */
#define XRMA_FEATURE_DMABUF		(1ULL << 6)  /* as a region, and as a local buffer */
#define XRMA_FEATURE_IDENTITIES		(1ULL << 7)  /* XRMA_IOC_EXPECT */

struct xrma_info {
	__aligned_u64 features;
	__aligned_u64 address_limit;	/* of the calling task */
	__u8 host[16];
	__u32 max_extents;		/* in a scattered operation */
	__u32 max_eager;		/* longer messages are fetched */
};

/* The start of the context's read-only mapping */
struct xrma_status {
	__u32 epoch;	/* grows when the region behind a window ends */
	__u32 reserved;
};

struct xrma_export_args {
	__aligned_u64 addr;
	__aligned_u64 length;
	__u32 flags;
	__u32 mode;			/* with XRMA_EXPORT_MODE */
	struct xrma_key key;		/* out */
};

struct xrma_key_args {
	struct xrma_key key;
	__u32 flags;	/* QUERY: in, rights wanted; out, the export's flags */
	__u32 reserved;
	__aligned_u64 length;		/* QUERY: out */
};

struct xrma_attach_args {
	struct xrma_key key;
	__aligned_u64 offset;
	__aligned_u64 length;
	__aligned_u64 addr;	/* in, if fixed; out, where @offset is mapped */
	__u32 flags;
	__u32 reserved;
};

/* The window at @addr; or, with a @length, those of one region in that range */
struct xrma_detach_args {
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 region;		/* its id */
};

/* Operations */

enum xrma_opcode {
	XRMA_OP_PUT = 1,
	XRMA_OP_GET,
	XRMA_OP_FETCH_ADD,
	XRMA_OP_SWAP,
	XRMA_OP_COMPARE_SWAP,
	XRMA_OP_SEND,
	XRMA_OP_RECV,
	XRMA_OP_NOTIFY,
	XRMA_OP_WAIT_NOTIFY,
	XRMA_OP_FLUSH,
	XRMA_OP_PREFETCH_PUT,
	XRMA_OP_PREFETCH_GET,
};

#define XRMA_F_ZCOPY		(1U << 0)  /* fail rather than emulate */
#define XRMA_F_NOTIFY		(1U << 1)  /* then send @value to the peer */
#define XRMA_F_SCATTER		(1U << 2)  /* @addr is @length xrma_extents or xrma_iovecs */
#define XRMA_F_DISCARD		(1U << 3)  /* receive: drop the message */
#define XRMA_F_NO_STALL		(1U << 4)  /* send: EAGAIN rather than fill the queue */
#define XRMA_F_INTERRUPTIBLE	(1U << 5)  /* send: a signal may withdraw it */
#define XRMA_F_TAGGED		(1U << 6)  /* message: @offset is its tag */
#define XRMA_F_DATA		(1U << 7)  /* send: @value goes with it */
#define XRMA_F_NO_ACK		(1U << 8)  /* send: complete when the buffer is free */
#define XRMA_F_MATCHED		(1U << 9)  /* send: complete when a receive has it */
#define XRMA_F_TRUNCATE		(1U << 10) /* receive: take what fits, and drop the rest */
#define XRMA_F_PEEK		(1U << 11) /* receive: report a message that is there */
#define XRMA_F_CLAIM		(1U << 12) /* receive: @value names a reserved message */
#define XRMA_F_FENCE		(1U << 13) /* start when earlier ones have taken effect */
#define XRMA_F_ACK		(1U << 14) /* send: complete when the peer's module has it */

enum xrma_memory {
	XRMA_MEMORY_HOST,
	XRMA_MEMORY_DEVICE,	/* never touched by the CPU */
	XRMA_MEMORY_DMABUF,	/* the same, and each of its addresses is one in a dma-buf */
};

/*
 * An address in a dma-buf has the offset in its low bits, and the descriptor above those. The
 * highest number that fits there is never taken for a descriptor.
 */
#define XRMA_DMABUF_OFFSET_BITS	40
#define XRMA_DMABUF_NO_FD	0xffffff

struct xrma_extent {
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 offset;
	struct xrma_key key;
	__aligned_u64 reserved;
};

#define XRMA_MAX_IOVECS 16

/* One part of a message's buffer */
struct xrma_iovec {
	__aligned_u64 addr;
	__aligned_u64 length;
};

/**
 * struct xrma_sqe - an operation
 * @opcode: &enum xrma_opcode
 * @memory: &enum xrma_memory, of the local buffer
 * @reserved: zero
 * @flags: XRMA_F_*
 * @ep: the endpoint; a receive may give 0, for any endpoint of its queue
 * @timeout_ms: 0 for the endpoint's default
 * @user_data: returned in the completion
 * @addr: the local buffer
 * @length: its length; for an atomic, 4 or 8
 * @offset: into the region; or a message's tag
 * @value: an atomic's operand, a notification's payload, a message's data, or a claim's name
 * @compare: what XRMA_OP_COMPARE_SWAP expects; or the bits of the tag that a receive ignores
 * @key: the region
 */
struct xrma_sqe {
	__u8 opcode;
	__u8 memory;
	__u16 reserved;
	__u32 flags;
	__u32 ep;
	__u32 timeout_ms;
	__aligned_u64 user_data;
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 offset;
	__aligned_u64 value;
	__aligned_u64 compare;
	struct xrma_key key;
};

enum xrma_event_type {
	XRMA_EVENT_DONE,		/* an operation has completed */
	XRMA_EVENT_NOTIFY,
	XRMA_EVENT_CONNECTED,
	XRMA_EVENT_INCOMING,		/* @value is the listener */
	XRMA_EVENT_DISCONNECTED,
};

#define XRMA_PATH_INLINE	(1U << 0)
#define XRMA_PATH_ZCOPY		(1U << 1)
#define XRMA_PATH_LOCAL		(1U << 2)
#define XRMA_PATH_EMULATED	(1U << 3)

/* Why zero-copy could not be had */
enum xrma_cause {
	XRMA_CAUSE_NONE,
	XRMA_CAUSE_UNPINNABLE,
	XRMA_CAUSE_MEMLOCK,
	XRMA_CAUSE_MRS,
	XRMA_CAUSE_ATOMIC,
	XRMA_CAUSE_PLAIN,
	XRMA_CAUSE_DMA,
	XRMA_CAUSE_ATTACH,	/* the device cannot attach or map a dma-buf */
	XRMA_CAUSE_LOCAL,	/* device memory has met a local endpoint */
	XRMA_CAUSE_EAGER,	/* device memory has met a message that came with its bytes */
};

#define XRMA_CAUSE_REMOTE	0x80	/* on the owner's side */

/**
 * struct xrma_cqe - a completion or an event
 * @user_data: the operation's; for an event, the endpoint's
 * @value: bytes moved, an atomic's old value, or a notification's payload
 * @status: 0 or a negative errno
 * @ep: the endpoint
 * @type: &enum xrma_event_type
 * @opcode: the operation's
 * @paths: XRMA_PATH_*, for each path that a piece took
 * @cause: &enum xrma_cause, and XRMA_CAUSE_REMOTE
 * @extent: if a scattered operation has failed at a known extent, its index plus one; else 0
 */
struct xrma_cqe {
	__aligned_u64 user_data;
	__aligned_u64 value;
	__s32 status;
	__u32 ep;
	__u8 type;
	__u8 opcode;
	__u8 paths;
	__u8 cause;
	__u32 extent;
};

/**
 * struct xrma_cqe_message - what came with the message that a receive has met; else all zero
 * @tag: its tag, with XRMA_F_TAGGED
 * @data: its immediate data, with XRMA_F_DATA; for XRMA_EVENT_NOTIFY, the length of the put or get
 * @flags: which of those two flags its send had
 * @reserved: zero
 */
struct xrma_cqe_message {
	__aligned_u64 tag;
	__aligned_u64 data;
	__u32 flags;
	__u32 reserved[3];
};

/* An entry of the completion ring, with XRMA_QUEUE_WIDE */
struct xrma_wide_cqe {
	struct xrma_cqe cqe;
	struct xrma_cqe_message message;
};

struct xrma_run_args {
	struct xrma_cqe cqe;		/* out */
	struct xrma_sqe sqe;
	struct xrma_cqe_message message;	/* out */
};

/*
 * Queues. Each index has one writer, who stores it with release order after
 * writing or reading the entries that it passes; the other side loads it with
 * acquire order before touching them. Indices run freely, and wrap at 2^32.
 */
struct xrma_ring {
	__u32 sq_tail;			/* written by the user */
	__u32 cq_head;			/* written by the user */
	__u32 reserved1[14];
	__u32 sq_head;
	__u32 cq_tail;
	__u32 flags;
	__u32 reserved2[13];
};

#define XRMA_RING_BACKLOG	(1U << 0)  /* ENTER would add completions */

#define XRMA_QUEUE_WIDE		(1U << 0)  /* completions are xrma_wide_cqes */

struct xrma_queue_args {
	__u32 entries;			/* rounded up to a power of two */
	__u32 flags;
	__s32 fd;			/* this and the rest: out */
	__u32 cq_entries;
	__u32 sq_offset;
	__u32 cq_offset;
	__u32 map_size;
	__u32 id;
};

#define XRMA_ENTER_SPIN		(1U << 0)  /* never sleep */

struct xrma_enter_args {
	__u32 min_complete;
	__s32 timeout_ms;		/* negative: none */
	__u32 flags;
	__u32 reserved;
};

#define XRMA_CANCEL_ALL		(1U << 0)  /* and wait until all have ended */
#define XRMA_CANCEL_WAITING	(1U << 1)  /* see a message through that is on its way */

struct xrma_cancel_args {
	__aligned_u64 user_data;
	__u32 flags;
	__u32 reserved;
};

/* Endpoints */

#define XRMA_OPT_RDMA		(1U << 0)  /* even to a peer on this host */
#define XRMA_OPT_PRIVATE	(1U << 1)  /* a link of its own */
#define XRMA_OPT_PLAIN		(1U << 2)  /* the peer is a verbs program */
#define XRMA_OPT_ZCOPY		(1U << 3)  /* XRMA_F_ZCOPY on all operations */
#define XRMA_OPT_HUGE_PAGES	(1U << 4)  /* buffers allocated for it are huge */
#define XRMA_OPT_NOWAIT		(1U << 5)  /* return while still connecting */
#define XRMA_OPT_ASK		(1U << 6)  /* listener: peers await approval */
#define XRMA_OPT_REUSEPORT	(1U << 7)  /* listener: shares its port */
#define XRMA_OPT_INLINE		(1U << 8)  /* these fields are set, even if 0 */
#define XRMA_OPT_TRAFFIC_CLASS	(1U << 9)
#define XRMA_OPT_SERVICE_LEVEL	(1U << 10)

#define XRMA_DEVICE_NAME_MAX	64
#define XRMA_DEVICE_LIST_MAX	256

/**
 * struct xrma_options - for every way to make an endpoint; zero is the default
 * @size: the size of this struct
 * @flags: XRMA_OPT_*
 * @user_data: returned in the endpoint's events
 * @queue: id of the queue that takes its events and messages
 * @connect_timeout_ms: deadline of the connect
 * @op_timeout_ms: deadline of operations that give none, receives apart
 * @send_depth: work requests that the link can hold
 * @recv_depth: unread messages and notifications that the peer may send
 * @plain_size: the longest message to or from a plain peer
 * @inline_size: bytes to ask the device for, with XRMA_OPT_INLINE
 * @pkey: partition
 * @port: the device's port
 * @traffic_class: with XRMA_OPT_TRAFFIC_CLASS
 * @service_level: with XRMA_OPT_SERVICE_LEVEL
 * @ack_timeout: a packet is sent again after 4.096 us * 2^@ack_timeout
 * @reserved: zero
 * @device: its name; or several, with commas between, to stripe over
 * @secret: a listener that has one admits only peers that know it
 * @identity: who this side is to a published listener, which may be expecting it
 */
struct xrma_options {
	__u32 size;
	__u32 flags;
	__aligned_u64 user_data;
	__u32 queue;
	__u32 connect_timeout_ms;
	__u32 op_timeout_ms;
	__u32 send_depth;
	__u32 recv_depth;
	__u32 plain_size;
	__u32 inline_size;
	__u16 pkey;
	__u8 port;
	__u8 traffic_class;
	__u8 service_level;
	__u8 ack_timeout;
	__u16 reserved[3];
	char device[XRMA_DEVICE_LIST_MAX];
	__u8 secret[64];
	__aligned_u64 identity;
};

/* Holds a struct sockaddr_in or sockaddr_in6 */
struct xrma_sockaddr {
	__u16 family;
	__be16 port;
	__u8 data[28];
} __attribute__((aligned(8)));

#define XRMA_LISTEN_PUBLISH	(1U << 0)  /* admit holders of @address */
#define XRMA_LISTEN_SHORT	(1U << 1)  /* @address begins with a short one; the rest is 0 */

struct xrma_listen_args {
	__aligned_u64 options;		/* pointer, or 0 */
	struct xrma_sockaddr addr;	/* out: with the port that it got */
	__u32 flags;
	__u32 listener;			/* out */
	struct xrma_address address;	/* out, with XRMA_LISTEN_PUBLISH */
};

struct xrma_accept_args {
	__u32 listener;
	__s32 timeout_ms;		/* negative: none */
	__u32 ep;			/* out */
	__u32 reserved;
};

struct xrma_expect_args {
	__aligned_u64 identity;
	__u32 listener;
	__u32 ep;			/* out */
};

enum xrma_connect_way {
	XRMA_CONNECT_LISTENER,	/* to @addr */
	XRMA_CONNECT_PUBLISHED,	/* to @address, which may begin with a short one */
	XRMA_CONNECT_PREPARE,	/* out of band, towards @addr; fills @address */
	XRMA_CONNECT_JOIN,	/* a prepared @ep, to the peer's @address */
	XRMA_CONNECT_APPROVE,	/* an @ep of a listener with XRMA_OPT_ASK */
	XRMA_CONNECT_WAIT,	/* for an @ep whose connect a signal has interrupted */
};

struct xrma_connect_args {
	__aligned_u64 options;		/* pointer, or 0 */
	struct xrma_sockaddr addr;
	__u32 way;
	__u32 ep;			/* out, unless it names one */
	struct xrma_address address;
};

struct xrma_handle_args {
	__u32 handle;
	__u32 reserved;
};

#define XRMA_EP_SET_USER_DATA	(1U << 0)
#define XRMA_EP_SET_QUEUE	(1U << 1)

/* A field that @flags does not name must be zero. */
struct xrma_ep_set_args {
	__u32 ep;
	__u32 flags;			/* XRMA_EP_SET_* */
	__aligned_u64 user_data;
	__u32 queue;			/* its id, or 0 for none */
	__u32 reserved;
};

enum xrma_ep_kind {
	XRMA_EP_LOCAL = 1,
	XRMA_EP_LINK,
	XRMA_EP_PLAIN,
};

#define XRMA_EP_CONNECTED	(1U << 0)
#define XRMA_EP_ZCOPY		(1U << 1)
#define XRMA_EP_HUGE_PAGES	(1U << 2)
#define XRMA_EP_DEVICE_ATOMICS	(1U << 3)
#define XRMA_EP_CPU_ATOMICS	(1U << 4)  /* on any region, whatever its flags */
#define XRMA_EP_TAGS		(1U << 5)  /* the peer has XRMA_FEATURE_TAGS */
#define XRMA_EP_SHORT_KEYS	(1U << 6)  /* the peer has XRMA_FEATURE_SHORT_KEYS */
#define XRMA_EP_UNREAD		(1U << 7)  /* messages or notifications wait to be read */

/* What is in force. The fabric's values are read back from the queue pair. */
struct xrma_ep_info {
	__u32 ep;			/* in */
	__u32 kind;
	__u32 flags;
	__s32 status;			/* why it ended */
	__aligned_u64 link;		/* equal where a link is shared */
	__aligned_u64 page_size;	/* of the MR last leased from the peer */
	__u32 qpn;
	__u32 mtu;
	__u32 inline_size;
	__u32 send_depth;
	__u32 recv_depth;
	__u32 connect_timeout_ms;
	__u32 op_timeout_ms;
	__u32 gid_index;
	__u16 pkey;
	__u8 port;
	__u8 traffic_class;
	__u8 service_level;
	__u8 ack_timeout;
	__u16 devices;			/* that work; the rest is of the first */
	struct xrma_sockaddr peer;
	char device[XRMA_DEVICE_NAME_MAX];
	__aligned_u64 peer_identity;	/* from the peer's options, or 0 */
};

/* The out-of-band address of a plain peer, which fills it in itself */
#define XRMA_QP_ADDRESS_MAGIC	0x514d5258U	/* "XRMQ" */

struct xrma_qp_address {
	__le32 magic;
	__u8 version;			/* 1 */
	__u8 mtu;			/* enum ibv_mtu */
	__u8 max_reads;			/* that it can serve at once */
	__u8 plain;			/* 1 */
	__le32 qpn;
	__le32 psn;
	__le32 lid;
	__le32 reserved;
	__u8 gid[16];
};

/* Pins a buffer for a plain peer */
struct xrma_pin_args {
	__u32 ep;
	__u32 flags;			/* rights */
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 iova;		/* out */
	__u32 rkey;			/* out; UNPIN: in */
	__u32 reserved;
};

/* Watches */

/**
 * struct xrma_watch_page - a watcher's read-only mapping; all zero in a forked child
 * @ours: 1
 * @fired: watches that have fired, and have not been removed
 * @reserved: zero
 * @slots: each keeps the value that WATCH gave until its watch fires or is removed
 */
__extension__	/* C++ has no flexible arrays */
struct xrma_watch_page {
	__u32 ours;
	__u32 fired;
	__u32 reserved[14];
	__u32 slots[];
};

struct xrma_watcher_args {
	__u32 slots;			/* 0 for the default */
	__u32 flags;
	__s32 fd;			/* out */
	__u32 map_size;			/* out */
};

struct xrma_watch_args {
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 user_data;
	__u32 slot;			/* out */
	__u32 value;			/* out; never zero */
};

struct xrma_unwatch_args {
	__u32 slot;
	__u32 value;
};

/* The oldest of the watches that have fired. Each is listed until it is removed. */
struct xrma_fired_args {
	__u32 nr;			/* out */
	__u32 reserved;
	__aligned_u64 user_data[32];	/* out */
};

#define XRMA_CONFIG_ZCOPY	(1U << 0)  /* XRMA_F_ZCOPY on all operations */
#define XRMA_CONFIG_RESTART	(1U << 1)  /* signals treat waits as a socket's */

struct xrma_config_args {
	__u32 flags;
	__u32 reserved;
};

#define XRMA_IOC_TYPE		0xb9
#define XRMA_IOC(nr, type)	_IOWR(XRMA_IOC_TYPE, nr, struct type)

/* On /dev/xrma */
#define XRMA_IOC_INFO		XRMA_IOC(0x00, xrma_info)
#define XRMA_IOC_CONFIG		XRMA_IOC(0x01, xrma_config_args)
#define XRMA_IOC_EXPORT		XRMA_IOC(0x02, xrma_export_args)
#define XRMA_IOC_REVOKE		XRMA_IOC(0x03, xrma_key_args)
#define XRMA_IOC_QUERY		XRMA_IOC(0x04, xrma_key_args)
#define XRMA_IOC_ATTACH		XRMA_IOC(0x05, xrma_attach_args)
#define XRMA_IOC_QUEUE		XRMA_IOC(0x06, xrma_queue_args)
#define XRMA_IOC_RUN		XRMA_IOC(0x07, xrma_run_args)
#define XRMA_IOC_LISTEN		XRMA_IOC(0x08, xrma_listen_args)
#define XRMA_IOC_UNLISTEN	XRMA_IOC(0x09, xrma_handle_args)
#define XRMA_IOC_ACCEPT		XRMA_IOC(0x0a, xrma_accept_args)
#define XRMA_IOC_CONNECT	XRMA_IOC(0x0b, xrma_connect_args)
#define XRMA_IOC_DISCONNECT	XRMA_IOC(0x0c, xrma_handle_args)
#define XRMA_IOC_EP_INFO	XRMA_IOC(0x0d, xrma_ep_info)
#define XRMA_IOC_PIN		XRMA_IOC(0x0e, xrma_pin_args)
#define XRMA_IOC_UNPIN		XRMA_IOC(0x0f, xrma_pin_args)
#define XRMA_IOC_DETACH		XRMA_IOC(0x10, xrma_detach_args)
#define XRMA_IOC_SHUTDOWN	XRMA_IOC(0x11, xrma_handle_args)
#define XRMA_IOC_WATCHER	XRMA_IOC(0x12, xrma_watcher_args)
#define XRMA_IOC_EP_SET		XRMA_IOC(0x13, xrma_ep_set_args)
#define XRMA_IOC_EXPECT		XRMA_IOC(0x14, xrma_expect_args)

/* On a queue. However ENTER ends, sq_head shows what it has taken. */
#define XRMA_IOC_ENTER		XRMA_IOC(0x40, xrma_enter_args)
#define XRMA_IOC_CANCEL		XRMA_IOC(0x41, xrma_cancel_args)

/* On a watcher */
#define XRMA_IOC_WATCH		XRMA_IOC(0x50, xrma_watch_args)
#define XRMA_IOC_UNWATCH	XRMA_IOC(0x51, xrma_unwatch_args)
#define XRMA_IOC_FIRED		XRMA_IOC(0x52, xrma_fired_args)

#endif /* _UAPI_LINUX_XRMA_H */
