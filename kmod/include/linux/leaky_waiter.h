/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the line knows of a request. Drivers get this header only because a
 * struct leaky_request contains a waiter; they must not touch it.
 */
#ifndef _LINUX_LEAKY_WAITER_H
#define _LINUX_LEAKY_WAITER_H

#include <linux/list.h>
#include <linux/timerqueue.h>

struct leaky_key;
struct leaky_line_client;

/*
 * The owner fills in the first group of fields while the waiter is idle. From
 * its arrival until it is idle again, only the line writes to it.
 */
struct leaky_waiter {
	u32 cost;
	u8 priority;
	u8 flags;
	bool client_full;		/* Its client has all the requests that it may have. */
	struct leaky_line_client *client;	/* This is NULL for the kernel's requests. */
	/* This is NULL if the bucket has no keys or no room for one, and stale once it ends. */
	struct leaky_key *key;
	union {
		/* Its moment is LEAKY_NEVER if there is no deadline. */
		struct timerqueue_node deadline;
		/* A lease is on the line's list of them instead. */
		struct list_head by_age;
	};
	/* Its moment is the first arrival, or zero before that. */
	struct timerqueue_node since;

	u8 state;			/* This is an enum leaky_state. */
	u8 refusal;			/* These are the LEAKY_OUTCOME_* flags of a refusal. */
	bool stalled;			/* A true cost of its lease was past max_stall. */
	int result;
	u64 turn_ns;			/* This is zero until it has had its turn. */
	union {
		u64 retry_ns;		/* This is for a request that had no turn. */
		u64 fresh_ns;		/* This is for one that had, and is zero without a lease. */
	};
	u64 seq;			/* This number names the request in traces. */
	union {
		/* While it waits, this is its place in a kfifo, or NULL if it has none. */
		struct leaky_waiter **slot;
		/* While it has a lease, this is the number of its turn. */
		u64 turn;
	};
	struct list_head link;		/* This is in use while it waits or has a lease. */
};

#endif /* _LINUX_LEAKY_WAITER_H */
