// SPDX-License-Identifier: LGPL-2.1-or-later
/* The generic netlink family: asking it, and printing what it says. */
#include <arpa/inet.h>
#include <inttypes.h>
#include <netdb.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "cli.h"

struct receiver {
	message_fn fn;
	void *arg;
	bool done;
};

static const struct {
	const char *name;
	uint16_t type;
} attributes[XRMA_A_MAX + 1] = {
	[XRMA_A_UID] = { "uid", NLA_U32 },
	[XRMA_A_PID] = { "pid", NLA_U32 },
	[XRMA_A_COMM] = { "comm", NLA_STRING },
	[XRMA_A_CONTEXT] = { "context", NLA_U32 },
	[XRMA_A_ID] = { "id", NLA_U32 },
	[XRMA_A_ADDR] = { "addr", NLA_U64 },
	[XRMA_A_LENGTH] = { "length", NLA_U64 },
	[XRMA_A_FLAGS] = { "flags", NLA_U32 },
	[XRMA_A_OWNER_PID] = { "owner_pid", NLA_U32 },
	[XRMA_A_PAGE_SIZE] = { "page_size", NLA_U64 },
	[XRMA_A_KIND] = { "kind", NLA_U32 },
	[XRMA_A_ERROR] = { "error", NLA_U32 },
	[XRMA_A_PEER] = { "peer", NLA_UNSPEC },
	[XRMA_A_LINK] = { "link", NLA_U64 },
	[XRMA_A_JOB] = { "job", NLA_U64 },
	[XRMA_A_DEVICE] = { "device", NLA_STRING },
	[XRMA_A_PORT] = { "port", NLA_U32 },
	[XRMA_A_QPN] = { "qpn", NLA_U32 },
	[XRMA_A_ENDPOINTS] = { "endpoints", NLA_U32 },
	[XRMA_A_LEASES_HELD] = { "leases_held", NLA_U32 },
	[XRMA_A_OPCODE] = { "operation", NLA_U32 },
	[XRMA_A_CAUSE] = { "cause", NLA_U32 },
	[XRMA_A_LOCAL] = { "address", NLA_UNSPEC },
	[XRMA_A_BACKLOG] = { "backlog", NLA_U32 },
	[XRMA_A_PUBLISHED] = { "published", NLA_U32 },
	[XRMA_A_QUEUE] = { "queue", NLA_U32 },
	[XRMA_A_ENDPOINT] = { "endpoint", NLA_U32 },
	[XRMA_A_AGE_MS] = { "age_ms", NLA_U64 },
	[XRMA_A_WAITS_FOR] = { "waits_for", NLA_U32 },
	[XRMA_A_FAILURES] = { "failures", NLA_UNSPEC },
};

/* Names by number or by bit, with blanks between */
static const char kinds[] = "- local link plain";
static const char opcodes[] =
	"- put get fetch-add swap compare-swap send recv notify wait-notify flush prefetch prefetch";
static const char waits[] =
	"- connection credit message receive resolve send-queue throttle device reply fault worker earlier recall";
static const char causes[] = "- unpinnable memlock mrs atomic plain dma attach local eager";
static const char export_flags[] =
	"read write - - linger pin cpu-atomics mode whole-pages for-peers dmabuf";
static const char option_flags[] = "rdma private plain zcopy huge-pages nowait ask";
static const char context_flags[] = "zcopy";

static int receive(struct nl_msg *message, void *arg)
{
	struct nla_policy policy[XRMA_A_MAX + 1] = {};
	struct nlattr *attrs[XRMA_A_MAX + 1];
	struct receiver *receiver = arg;

	for (int i = 0; i <= XRMA_A_MAX; i++)
		policy[i].type = attributes[i].type;
	policy[XRMA_A_PEER].minlen = sizeof(struct xrma_sockaddr);
	policy[XRMA_A_LOCAL].minlen = sizeof(struct xrma_sockaddr);
	if (genlmsg_parse(nlmsg_hdr(message), 0, attrs, XRMA_A_MAX, policy))
		die(1, "the module sent a malformed message");
	receiver->done = !receiver->fn(genlmsg_hdr(nlmsg_hdr(message))->cmd, attrs, receiver->arg);
	return receiver->done ? NL_STOP : NL_OK;
}

static struct nl_sock *ask(int command, int flags, struct receiver *receiver)
{
	struct nl_sock *sock = nl_socket_alloc();
	int err = sock ? genl_connect(sock) : -NLE_NOMEM;

	need_module();
	if (!err)
		err = genl_ctrl_resolve(sock, XRMA_GENL_NAME);
	if (err >= 0) {
		nl_socket_disable_seq_check(sock);
		nl_socket_set_msg_buf_size(sock, 32768);
		nl_socket_set_buffer_size(sock, 1 << 20, 0);
		nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, receive, receiver);
		err = genl_send_simple(sock, err, command, XRMA_GENL_VERSION, flags);
	}
	if (err >= 0)
		err = flags ? nl_recvmsgs_default(sock) : nl_wait_for_ack(sock);
	if (err == -NLE_OPNOTSUPP && flags) {
		nl_socket_free(sock);
		return NULL;
	}
	if (err < 0)
		die(1, "cannot ask the module: %s", nl_geterror(err));
	return sock;
}

bool netlink_dump(int command, message_fn fn, void *arg)
{
	struct nl_sock *sock = ask(command, NLM_F_DUMP, &(struct receiver) { fn, arg });

	if (!sock)
		return false;
	nl_socket_free(sock);
	return true;
}

void netlink_follow(message_fn fn, void *arg)
{
	struct receiver receiver = { fn, arg };
	struct nl_sock *sock = ask(XRMA_CMD_SUBSCRIBE, 0, &receiver);

	fputs("xrma: waiting for events\n", stderr);
	while (!receiver.done) {
		int err = nl_recvmsgs_default(sock);

		if (err == -NLE_NOMEM)
			fputs("xrma: some events were lost\n", stderr);
		else if (err < 0)
			die(1, "cannot read events: %s", nl_geterror(err));
	}
	nl_socket_free(sock);
}

/* Appends the @n'th of @names, if it has one. */
static void append_name(char *text, size_t size, const char *names, uint32_t n)
{
	size_t len = strlen(text);

	for (; n && *names; n--) {
		names += strcspn(names, " ");
		names += strspn(names, " ");
	}
	if (*names && *names != '-')
		snprintf(text + len, size - len, "%s%.*s", len ? "," : "", (int)strcspn(names, " "),
			 names);
}

static const char *flag_names(int command)
{
	if (command == XRMA_CMD_CONTEXT_GET)
		return context_flags;
	return command <= XRMA_CMD_REGISTRATION_GET ? export_flags : option_flags;
}

static void name_number(char *text, size_t size, int command, int type, uint32_t value)
{
	if (type == XRMA_A_FLAGS) {
		for (uint32_t bit = 0; bit < 32; bit++)
			if (value >> bit & 1)
				append_name(text, size, flag_names(command), bit);
	} else if (type == XRMA_A_ERROR) {
		if (strerrorname_np((int)value))
			snprintf(text, size, "%s", strerrorname_np((int)value));
	} else if (type == XRMA_A_CAUSE) {
		append_name(text, size, causes, value & ~XRMA_CAUSE_REMOTE);
		append_name(text, size, "local remote", !!(value & XRMA_CAUSE_REMOTE));
	} else if (type == XRMA_A_WAITS_FOR) {
		append_name(text, size, waits, value);
	} else {
		append_name(text, size, type == XRMA_A_KIND ? kinds : opcodes, value);
	}
}

static void row_address(int type, const struct nlattr *attr)
{
	struct xrma_sockaddr addr;
	char text[128] = "";

	memcpy(&addr, nla_data(attr), sizeof(addr));
	getnameinfo((struct sockaddr *)&addr, sizeof(addr), text, sizeof(text), NULL, 0,
		    NI_NUMERICHOST);
	row_text(attributes[type].name, text);
	if (type == XRMA_A_LOCAL)
		row_number("port", ntohs(addr.port));
}

static void row_failures(const struct nlattr *attr)
{
	struct xrma_failure_count failures[256];
	const char *names[ARRAY_SIZE(failures)];
	uint64_t counts[ARRAY_SIZE(failures)];
	size_t nr = (size_t)nla_memcpy(failures, attr, sizeof(failures)) / sizeof(*failures);

	for (size_t i = 0; i < nr; i++) {
		names[i] = failures[i].error ? strerrorname_np((int)failures[i].error) : NULL;
		if (!names[i])
			names[i] = "other";
		counts[i] = failures[i].count;
	}
	row_counts("failures", names, counts, nr);
}

static void row_attribute(int command, int type, struct nlattr *attr)
{
	const char *name = attributes[type].name;
	char text[128] = "";

	switch (type) {
	case XRMA_A_ADDR:
		snprintf(text, sizeof(text), "%#" PRIx64, nla_get_u64(attr));
		break;
	case XRMA_A_PEER:
	case XRMA_A_LOCAL:
		row_address(type, attr);
		return;
	case XRMA_A_FAILURES:
		row_failures(attr);
		return;
	case XRMA_A_FLAGS:
	case XRMA_A_ERROR:
	case XRMA_A_CAUSE:
	case XRMA_A_KIND:
	case XRMA_A_OPCODE:
	case XRMA_A_WAITS_FOR:
		if (!nla_get_u32(attr))
			return;
		name_number(text, sizeof(text), command, type, nla_get_u32(attr));
		break;
	default:
		if (attributes[type].type == NLA_STRING)
			row_text(name, nla_get_string(attr));
		else
			row_number(name, attributes[type].type == NLA_U64 ? nla_get_u64(attr) :
				   nla_get_u32(attr));
		return;
	}
	row_text(name, text);
}

void row_attributes(int command, struct nlattr **attrs)
{
	for (int type = 0; type <= XRMA_A_MAX; type++)
		if (attrs[type] && attributes[type].name)
			row_attribute(command, type, attrs[type]);
}
