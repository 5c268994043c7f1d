/* SPDX-License-Identifier: GPL-2.0 */
/* A request is named by its bucket and its seq. Times are the host's CLOCK_BOOTTIME. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM leaky

#if !defined(LEAKY_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define LEAKY_TRACE_H

#include <linux/tracepoint.h>

#include "bucket.h"

#ifndef LEAKY_TRACE_HELPERS
#define LEAKY_TRACE_HELPERS
#define leaky_tracing() \
	(trace_leaky_arrive_enabled() || trace_leaky_turn_enabled() || trace_leaky_end_enabled())

/* Writes the key as the text on a node has it, or only measures that if @to is NULL. */
static inline size_t leaky_trace_key(char *to, const struct leaky_key *key)
{
	size_t len = 0;
	u32 i;

	for (i = 0; key && i < key->len; i++) {
		u8 byte = key->name[i];
		bool plain = byte > ' ' && byte <= '~' && byte != '%';

		if (to)
			sprintf(to + len, plain ? "%c" : "%%%02X", byte);
		len += plain ? 1 : 3;
	}
	if (to)
		to[len] = '\0';
	return len + 1;
}
#endif

TRACE_DEFINE_ENUM(LEAKY_PRIORITY_NORMAL);
TRACE_DEFINE_ENUM(LEAKY_PRIORITY_HIGH);
TRACE_DEFINE_ENUM(LEAKY_PRIORITY_LOW);

TRACE_EVENT(leaky_arrive,
	    TP_PROTO(const struct leaky_bucket *bucket, const struct leaky_entry *e),
	    TP_ARGS(bucket, e),
	    TP_STRUCT__entry(__array(char, bucket, LEAKY_NAME_SIZE)
			     __field(u64, seq)
			     __field(u32, cost)
			     __field(u8, priority)
			     __field(u8, flags)
			     __dynamic_array(char, key, leaky_trace_key(NULL, e->waiter.key))),
	    TP_fast_assign(memcpy(__entry->bucket, bucket->name, LEAKY_NAME_SIZE);
			   __entry->seq = e->waiter.seq;
			   __entry->cost = e->waiter.cost;
			   __entry->priority = e->waiter.priority;
			   __entry->flags = e->waiter.flags;
			   leaky_trace_key(__get_str(key), e->waiter.key);),
	    TP_printk("bucket=%s seq=%llu cost=%u priority=%s flags=%s%s%s",
		      __entry->bucket, __entry->seq, __entry->cost,
		      __print_symbolic(__entry->priority,
				       { LEAKY_PRIORITY_NORMAL, "normal" },
				       { LEAKY_PRIORITY_HIGH, "high" },
				       { LEAKY_PRIORITY_LOW, "low" }),
		      __print_flags(__entry->flags, "|",
				    { LEAKY_TRY, "try" },
				    { LEAKY_FAIL_FAST, "fail-fast" },
				    { LEAKY_LEASE, "lease" }),
		      *__get_str(key) ? " key=" : "", __get_str(key))
);

TRACE_EVENT(leaky_turn,
	    TP_PROTO(const struct leaky_bucket *bucket, const struct leaky_entry *e),
	    TP_ARGS(bucket, e),
	    TP_STRUCT__entry(__array(char, bucket, LEAKY_NAME_SIZE)
			     __field(u64, seq)
			     __field(u64, turn_ns)
			     __field(u64, waited_ns)
			     __field(u32, cost)),
	    TP_fast_assign(memcpy(__entry->bucket, bucket->name, LEAKY_NAME_SIZE);
			   __entry->seq = e->waiter.seq;
			   __entry->turn_ns = e->waiter.turn_ns;
			   __entry->waited_ns = e->waiter.turn_ns - e->waiter.since;
			   __entry->cost = e->waiter.cost;),
	    TP_printk("bucket=%s seq=%llu cost=%u turn_ns=%llu waited_ns=%llu",
		      __entry->bucket, __entry->seq, __entry->cost, __entry->turn_ns,
		      __entry->waited_ns)
);

TRACE_EVENT(leaky_end,
	    TP_PROTO(const struct leaky_bucket *bucket, const struct leaky_entry *e,
		     int result),
	    TP_ARGS(bucket, e, result),
	    TP_STRUCT__entry(__array(char, bucket, LEAKY_NAME_SIZE)
			     __field(u64, seq)
			     __field(int, result)
			     __field(int, status)),
	    TP_fast_assign(memcpy(__entry->bucket, bucket->name, LEAKY_NAME_SIZE);
			   __entry->seq = e->waiter.seq;
			   __entry->result = result;
			   __entry->status = e->msg.status;),
	    TP_printk("bucket=%s seq=%llu result=%d status=%d",
		      __entry->bucket, __entry->seq, __entry->result, __entry->status)
);

#endif /* LEAKY_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH bucket
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
