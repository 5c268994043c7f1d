/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the line knows of a request. Drivers get this header only because a
 * struct leaky_request contains a waiter; they must not touch it.
 */
#ifndef _LINUX_LEAKY_WAITER_H
#define _LINUX_LEAKY_WAITER_H

#include <linux/list.h>
#include <linux/rbtree_types.h>
#include <uapi/linux/leaky.h>

struct leaky_key;
struct leaky_line_client;

/*
 * The owner fills in the first group of fields while the waiter is idle. From
 * its arrival until it is idle again, only the line writes to it.
 */
struct leaky_waiter {
	u32 cost;
	u32 output;			/* This equals the cost, unless it is stated. */
	struct leaky_line_client *client;	/* This is NULL for the kernel's requests. */
	/* This is NULL if the bucket has no keys or no room for one, and stale once it ends. */
	struct leaky_key *key;
	u64 deadline;			/* This is LEAKY_NEVER if it has none. */
	u64 since;			/* This is its first arrival, or zero before that. */
	u8 priority;
	u8 flags;
	bool client_full;		/* Its client has all the requests that it may have. */

	u8 state;			/* This is an enum leaky_state. */
	u8 refusal;			/* These are the LEAKY_OUTCOME_* flags of a refusal. */
	bool stalled;			/* A true cost of its lease was past max_stall. */
	u8 parts[2];			/* Its LEAKY_PART_* in the bucket and in its key. */
	bool key_counted;		/* Its turn was paid from the credit of a shared key. */
	s16 place;			/* Its place in a kfifo, or negative if it has none. */
	int result;
	u64 turn_ns;			/* This is zero until it has had its turn. */
	union {
		u64 retry_ns;		/* This is for a request that had no turn. */
		u64 fresh_ns;		/* This is for one that had, and is zero without a lease. */
	};
	u64 seq;			/* This number names the request in traces. */
	union {
		/* These are in use while it waits. */
		struct {
			struct rb_node by_arrival, by_deadline;
		};
		/* These are in use while it has a lease. */
		struct {
			struct list_head by_age;
			u64 turn;	/* The number of its turn. */
			/* Its reply will say what is left after these running totals. */
			struct leaky_units counted;
		};
	};
	struct list_head link;		/* This is in use while it waits or has a lease. */
};

#endif /* _LINUX_LEAKY_WAITER_H */
