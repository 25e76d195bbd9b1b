/* SPDX-License-Identifier: GPL-2.0 */
/* The wire protocol. Documentation/protocol.md says what the messages mean. */
#ifndef XRMA_WIRE_H
#define XRMA_WIRE_H

#include <linux/types.h>

#define XRMA_WIRE_MAGIC		0x574d5258U	/* "XRMW" */
#define XRMA_WIRE_VERSION	1

#define XRMA_WIRE_SIZE		4096	/* of the longest message */
#define XRMA_WIRE_DATA		4000	/* of user data in one */
#define XRMA_WIRE_CALLS		64	/* unanswered, in each direction */
#define XRMA_WIRE_MIN_CREDITS	32
#define XRMA_WIRE_WANTS		32	/* in a resolve */
#define XRMA_WIRE_LEASES	16	/* in a grant */
#define XRMA_WIRE_RECALLS	120	/* in a recall or a return */
#define XRMA_WIRE_PARTS		16	/* in an offer */
#define XRMA_WIRE_OFFERED	1024	/* leases from offers that have not been returned */
#define XRMA_WIRE_MAX_EAGER	16384	/* in a post and its fragments */

/* Bits of a hello's features. A link has those that both sides have set. */
#define XRMA_WIRE_FEATURE_CPU_ATOMICS	(1ULL << 0)  /* all atomics are sent as ATOMIC calls */
#define XRMA_WIRE_FEATURE_NOTIFY_WINDOW	(1ULL << 1)  /* notifications have their own window */
#define XRMA_WIRE_FEATURE_WITHDRAW	(1ULL << 2)  /* a sender can take an offer back */
#define XRMA_WIRE_FEATURE_PATHS		(1ULL << 3)  /* MTUs are agreed, and rails replaced */
#define XRMA_WIRE_FEATURE_ENVELOPES	(1ULL << 4)  /* DELIVER, and the types from POST on */
#define XRMA_WIRE_FEATURE_SHORT_KEYS	(1ULL << 5)  /* a name may have no secret */
#define XRMA_WIRE_FEATURE_IDENTITIES	(1ULL << 6)  /* a CONNECT may have an identity */

/* A CM request has this as its private data. */
struct xrma_wire_hello {
	__le32 magic;
	__u8 version;		/* the highest that the sender speaks */
	__u8 min_version;
	__le16 credits;
	__le64 features;	/* XRMA_WIRE_FEATURE_*; unknown ones are ignored */
	__le64 tenant;		/* equal where links serve the same listeners */
	__u8 nonce[16];
};

/* A CM reply has this in place of the bare hello. */
struct xrma_wire_accept {
	struct xrma_wire_hello hello;
	__u8 mtu;		/* enum ib_mtu, if it is below the request's; else 0 */
	__u8 reserved[7];
};

/* A CM reject has this as its private data. */
struct xrma_wire_refusal {
	__le32 magic;
	__le16 status;
	__le16 reserved;
};

enum xrma_wire_type {
	/* Not answered */
	XRMA_WIRE_CREDIT = 1,
	XRMA_WIRE_RECALL,
	XRMA_WIRE_RETURN,
	XRMA_WIRE_REPLY,
	XRMA_WIRE_POST,
	XRMA_WIRE_FRAGMENT,
	XRMA_WIRE_FETCHED,
	XRMA_WIRE_SLOTS,
	/* Calls. One of an unknown type is answered with XRMA_WIRE_UNSUPPORTED. */
	XRMA_WIRE_PING = 16,
	XRMA_WIRE_CONNECT,
	XRMA_WIRE_READY,
	XRMA_WIRE_CLOSE,
	XRMA_WIRE_WINDOW,
	XRMA_WIRE_MESSAGE,
	XRMA_WIRE_TAKEN,
	XRMA_WIRE_RESOLVE,
	XRMA_WIRE_READ,
	XRMA_WIRE_WRITE,
	XRMA_WIRE_ATOMIC,
	XRMA_WIRE_RAIL,
	XRMA_WIRE_DELIVER,
};

enum xrma_wire_status {
	XRMA_WIRE_OK,
	XRMA_WIRE_FAILED,	/* also stands for those that the receiver does not know */
	XRMA_WIRE_UNSUPPORTED,
	XRMA_WIRE_INVALID,
	XRMA_WIRE_NO_MEMORY,
	XRMA_WIRE_NO_ROOM,
	XRMA_WIRE_OVER_LIMIT,
	XRMA_WIRE_BUSY,
	XRMA_WIRE_TIMED_OUT,
	XRMA_WIRE_CANCELLED,
	XRMA_WIRE_REFUSED,
	XRMA_WIRE_CLOSED,
	XRMA_WIRE_ELSEWHERE,
	XRMA_WIRE_WRONG_SECRET,
	XRMA_WIRE_REVOKED,
	XRMA_WIRE_OWNER_GONE,
	XRMA_WIRE_NO_RIGHTS,
	XRMA_WIRE_OUT_OF_RANGE,
	XRMA_WIRE_UNMAPPED,
	XRMA_WIRE_BAD_BUFFER,
	XRMA_WIRE_NOT_ZCOPY,
	XRMA_WIRE_BAD_PROTOCOL,
	XRMA_WIRE_BAD_VERSION,
	XRMA_WIRE_NO_DEVICE,
	XRMA_WIRE_NO_ROUTE,
};

struct xrma_wire_header {
	__u8 version;
	__u8 type;
	__le16 credits;		/* receive buffers posted again since the last message */
	__le16 tag;		/* of a call and its reply */
	__le16 status;		/* of a reply */
	__le32 ep;		/* the receiver's id of the endpoint */
	__le32 reserved;
};

/* Each end of an endpoint introduces itself with this, in a CONNECT or its reply. */
struct xrma_wire_intro {
	__le32 ep;
	__le16 window;		/* unread messages that it takes */
	__le16 flags;
	__le64 space;
	__u8 host[16];
};

#define XRMA_WIRE_INTRO_PENDING	1	/* a READY or a CLOSE will follow */
#define XRMA_WIRE_INTRO_STRIPES	2	/* it has several devices */

/* What a proof is the keyed hash of. It is not sent. */
struct xrma_wire_claim {
	__u8 prover[16];	/* its nonce */
	__u8 verifier[16];
	__le32 ep;		/* the prover's id of it */
	__be16 port;
	__le16 reserved;
};

struct xrma_wire_proof {
	__u8 bytes[32];
};

struct xrma_wire_connect {
	struct xrma_wire_intro intro;
	struct xrma_wire_proof proof;
	__be16 port;
	__u8 reserved[6];
};

/* With XRMA_WIRE_FEATURE_IDENTITIES, this may be the body of a CONNECT. */
struct xrma_wire_identified_connect {
	struct xrma_wire_connect connect;
	__le64 identity;
};

/* This is the body of a RAIL call, and of its reply. */
struct xrma_wire_rail {
	__u8 place;		/* of the device, in the asker's list */
	__u8 flags;
	__u8 reserved[2];
	__le32 serial;		/* the asker's number of the rail; 0 stands for the head */
	__u8 address[256];	/* out of band */
};

/* These and the serial need XRMA_WIRE_FEATURE_PATHS. */
#define XRMA_WIRE_RAIL_AGAIN	1	/* it replaces a rail that has been lost */
#define XRMA_WIRE_RAIL_LOST	2	/* it asks for nothing: that rail has been lost */

struct xrma_wire_window {
	__le32 credits;
	__le32 notifications;	/* with XRMA_WIRE_FEATURE_NOTIFY_WINDOW */
};

struct xrma_wire_name {
	__le64 id;
	__u8 secret[16];
};

enum xrma_wire_message_kind {
	XRMA_WIRE_EAGER,
	XRMA_WIRE_OFFER,
	XRMA_WIRE_NOTIFY,
	XRMA_WIRE_WITHDRAW,	/* with XRMA_WIRE_FEATURE_WITHDRAW */
};

struct xrma_wire_message {
	__u8 kind;
	__u8 zcopy;
	__u8 reserved[6];
	__le64 value;
	struct xrma_wire_name name;	/* of a notification, the id is its transfer's length */
	__u8 data[];
};

struct xrma_wire_taken {
	__le64 id;
	__le16 status;
	__u8 paths;
	__u8 cause;
	__le32 reserved;
};

#define XRMA_WIRE_MAY_READ	1
#define XRMA_WIRE_MAY_WRITE	2
#define XRMA_WIRE_MAY_ATOMIC	4

struct xrma_wire_want {
	struct xrma_wire_name name;
	__le64 offset;
	__le64 length;
	__le32 rights;
	__le32 reserved;
};

struct xrma_wire_resolve {
	__le32 timeout_ms;
	__le32 nr;
	struct xrma_wire_want wants[];
};

struct xrma_wire_lease {
	__le32 id;
	__le32 rkey;
	__le64 generation;
	__le64 offset;
	__le64 length;
	__le64 iova;
	__u8 want;		/* whose region it is in */
	__u8 rights;
	__u8 page_shift;
	__u8 reserved;
	__le32 context;		/* the owner's, with XRMA_WIRE_FEATURE_SHORT_KEYS */
};

/* With no lease and a cause, the first @refused bytes wanted must be emulated. */
struct xrma_wire_grant {
	__le16 nr;
	__u8 cause;
	__u8 reserved;
	__le32 refused;
	struct xrma_wire_lease leases[];
};

/* A recall or a return is an array of these. */
struct xrma_wire_recall {
	__le64 region;
	__le64 offset;
	__le64 generation;
	__le32 id;
	__le32 reserved;
};

#define XRMA_WIRE_ENVELOPE_ZCOPY	1
#define XRMA_WIRE_ENVELOPE_TAGGED	2
#define XRMA_WIRE_ENVELOPE_DATA		4

/* This is the body of a POST or a DELIVER. */
struct xrma_wire_envelope {
	__u8 kind;		/* XRMA_WIRE_EAGER or XRMA_WIRE_OFFER */
	__u8 flags;
	__u8 nr_parts;
	__u8 nr_leases;
	__le32 slots;		/* that its sender gives */
	__le64 length;
	__le64 tag;
	__le64 data;
	__u8 bytes[];		/* eager bytes; or an offer's parts, and then its leases */
};

struct xrma_wire_part {
	struct xrma_wire_name name;
	__le64 length;
};

struct xrma_wire_fetched {
	struct xrma_wire_taken taken;
	__le32 slots;
	__le32 reserved;
	struct xrma_wire_recall returns[];
};

struct xrma_wire_slots {
	__le32 slots;
	__le32 reserved;
};

/* This asks the owner's CPU for a read, a write or an atomic. */
struct xrma_wire_access {
	__le32 timeout_ms;
	__le16 length;
	__u8 opcode;		/* of an atomic: enum xrma_opcode */
	__u8 reserved;
	struct xrma_wire_name name;
	__le64 offset;
	__le64 value;
	__le64 compare;
	__u8 data[];
};

#endif /* XRMA_WIRE_H */
