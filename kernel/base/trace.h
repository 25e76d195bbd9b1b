/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM xrma

#if !defined(XRMA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define XRMA_TRACE_H

#include <linux/tracepoint.h>

TRACE_EVENT(xrma_fault,
	TP_PROTO(unsigned long addr, unsigned long source, bool write, unsigned int result),
	TP_ARGS(addr, source, write, result),
	TP_STRUCT__entry(
		__field(unsigned long, addr)
		__field(unsigned long, source)
		__field(unsigned int, result)
		__field(bool, write)
	),
	TP_fast_assign(
		__entry->addr = addr;
		__entry->source = source;
		__entry->result = result;
		__entry->write = write;
	),
	TP_printk("addr=%#lx source=%#lx write=%d result=%#x", __entry->addr, __entry->source,
		  __entry->write, __entry->result)
);

DECLARE_EVENT_CLASS(xrma_cache,
	TP_PROTO(u64 space, u64 start, u64 end),
	TP_ARGS(space, start, end),
	TP_STRUCT__entry(
		__field(u64, space)
		__field(u64, addr)
		__field(u64, length)
	),
	TP_fast_assign(
		__entry->space = space;
		__entry->addr = start;
		__entry->length = end - start;
	),
	TP_printk("space=%016llx addr=%#llx length=%llu", __entry->space, __entry->addr,
		  __entry->length)
);

#define XRMA_CACHE_EVENT(name)							\
	DEFINE_EVENT(xrma_cache, name, TP_PROTO(u64 space, u64 start, u64 end),	\
		     TP_ARGS(space, start, end))

XRMA_CACHE_EVENT(xrma_cache_pin);
XRMA_CACHE_EVENT(xrma_cache_evict);
XRMA_CACHE_EVENT(xrma_cache_invalidate);

DECLARE_EVENT_CLASS(xrma_lease,
	TP_PROTO(u64 link, u32 id, unsigned long first, unsigned long last),
	TP_ARGS(link, id, first, last),
	TP_STRUCT__entry(
		__field(u64, link)
		__field(u64, addr)
		__field(u64, length)
		__field(u32, id)
	),
	TP_fast_assign(
		__entry->link = link;
		__entry->addr = first;
		__entry->length = last - first + 1;
		__entry->id = id;
	),
	TP_printk("link=%llu id=%u addr=%#llx length=%llu", __entry->link, __entry->id,
		  __entry->addr, __entry->length)
);

#define XRMA_LEASE_EVENT(name)								\
	DEFINE_EVENT(xrma_lease, name,							\
		     TP_PROTO(u64 link, u32 id, unsigned long first, unsigned long last), \
		     TP_ARGS(link, id, first, last))

XRMA_LEASE_EVENT(xrma_lease_grant);
XRMA_LEASE_EVENT(xrma_lease_recall);
XRMA_LEASE_EVENT(xrma_lease_end);

TRACE_EVENT(xrma_fallback,
	TP_PROTO(u32 ep, u8 opcode, u64 length, u8 cause, int error),
	TP_ARGS(ep, opcode, length, cause, error),
	TP_STRUCT__entry(
		__field(u64, length)
		__field(u32, ep)
		__field(int, error)
		__field(u8, opcode)
		__field(u8, cause)
	),
	TP_fast_assign(
		__entry->length = length;
		__entry->ep = ep;
		__entry->error = error;
		__entry->opcode = opcode;
		__entry->cause = cause;
	),
	TP_printk("ep=%u opcode=%u length=%llu cause=%#x error=%d", __entry->ep, __entry->opcode,
		  __entry->length, __entry->cause, __entry->error)
);

#endif /* XRMA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH base
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
