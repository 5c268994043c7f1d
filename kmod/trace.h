/* SPDX-License-Identifier: GPL-2.0 */
/* A request is named by its bucket and its seq. Times are the host's CLOCK_BOOTTIME. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM leaky

#if !defined(LEAKY_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define LEAKY_TRACE_H

#include <linux/tracepoint.h>

#include "bucket.h"

TRACE_DEFINE_ENUM(LEAKY_PRIORITY_NORMAL);
TRACE_DEFINE_ENUM(LEAKY_PRIORITY_HIGH);
TRACE_DEFINE_ENUM(LEAKY_PRIORITY_LOW);

TRACE_EVENT(leaky_arrive,
	    TP_PROTO(const struct leaky_bucket *bucket, const struct leaky_request *req),
	    TP_ARGS(bucket, req),
	    TP_STRUCT__entry(__array(char, bucket, LEAKY_NAME_SIZE)
			     __field(u64, seq)
			     __field(u32, cost)
			     __field(u8, priority)
			     __field(u8, flags)),
	    TP_fast_assign(memcpy(__entry->bucket, bucket->name, LEAKY_NAME_SIZE);
			   __entry->seq = req->waiter.seq;
			   __entry->cost = req->cost;
			   __entry->priority = req->priority;
			   __entry->flags = req->waiter.flags;),
	    TP_printk("bucket=%s seq=%llu cost=%u priority=%s flags=%s",
		      __entry->bucket, __entry->seq, __entry->cost,
		      __print_symbolic(__entry->priority,
				       { LEAKY_PRIORITY_NORMAL, "normal" },
				       { LEAKY_PRIORITY_HIGH, "high" },
				       { LEAKY_PRIORITY_LOW, "low" }),
		      __print_flags(__entry->flags, "|",
				    { LEAKY_TRY, "try" },
				    { LEAKY_FAIL_FAST, "fail-fast" },
				    { LEAKY_LEASE, "lease" }))
);

TRACE_EVENT(leaky_turn,
	    TP_PROTO(const struct leaky_bucket *bucket, const struct leaky_request *req),
	    TP_ARGS(bucket, req),
	    TP_STRUCT__entry(__array(char, bucket, LEAKY_NAME_SIZE)
			     __field(u64, seq)
			     __field(u64, turn_ns)
			     __field(u64, waited_ns)
			     __field(u32, cost)),
	    TP_fast_assign(memcpy(__entry->bucket, bucket->name, LEAKY_NAME_SIZE);
			   __entry->seq = req->waiter.seq;
			   __entry->turn_ns = req->outcome.turn_ns;
			   __entry->waited_ns = req->outcome.waited_ns;
			   __entry->cost = req->cost;),
	    TP_printk("bucket=%s seq=%llu cost=%u turn_ns=%llu waited_ns=%llu",
		      __entry->bucket, __entry->seq, __entry->cost, __entry->turn_ns,
		      __entry->waited_ns)
);

TRACE_EVENT(leaky_end,
	    TP_PROTO(const struct leaky_bucket *bucket, const struct leaky_request *req,
		     int result),
	    TP_ARGS(bucket, req, result),
	    TP_STRUCT__entry(__array(char, bucket, LEAKY_NAME_SIZE)
			     __field(u64, seq)
			     __field(int, result)
			     __field(int, status)),
	    TP_fast_assign(memcpy(__entry->bucket, bucket->name, LEAKY_NAME_SIZE);
			   __entry->seq = req->waiter.seq;
			   __entry->result = result;
			   __entry->status = req->outcome.status;),
	    TP_printk("bucket=%s seq=%llu result=%d status=%d",
		      __entry->bucket, __entry->seq, __entry->result, __entry->status)
);

#endif /* LEAKY_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH kmod
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
