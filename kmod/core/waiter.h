/* SPDX-License-Identifier: GPL-2.0 */
/* How the owner of a waiter sets it up, and what the order of waiters depends on. */
#ifndef LEAKY_WAITER_H
#define LEAKY_WAITER_H

#include <linux/leaky_waiter.h>
#include <linux/rbtree.h>

#include "limits/limiter.h"

/* This flag goes with LEAKY_TRY, for a caller who cannot even wait for the watcher's write. */
#define LEAKY_AT_ONCE	BIT(7)

/* What a lease has put into the sums of a limiter, and must take out again. */
#define LEAKY_PART_RESERVED	BIT(0)	/* Its output is reserved in the pace. */
#define LEAKY_PART_KNOWN	BIT(1)	/* It is not among the follow state's unknown leases. */
#define LEAKY_PART_STATED	BIT(2)	/* Its output is reserved in the follow state. */
#define LEAKY_PART_OUT		BIT(3)
#define LEAKY_PART_YOUNG	BIT(4)

/* Readies an idle waiter for a new arrival, as the kernel's own. */
static inline void leaky_waiter_init(struct leaky_waiter *w, u32 cost, u8 priority, u8 flags,
				     u64 deadline)
{
	w->cost = cost;
	w->output = cost;
	w->priority = priority;
	w->flags = flags;
	w->client_full = false;
	w->client = NULL;
	w->key = NULL;
	w->deadline = min(deadline, LEAKY_NEVER);
	w->since = 0;
	w->refusal = 0;
	w->stalled = false;
	w->result = 0;
	w->turn_ns = 0;
	w->retry_ns = 0;
}

static inline u64 leaky_retry_ns(const struct leaky_waiter *w)
{
	return w->turn_ns ? 0 : w->retry_ns;
}

static inline u64 leaky_fresh_ns(const struct leaky_waiter *w)
{
	return w->turn_ns ? w->fresh_ns : 0;
}

/* Returns what the request is charged at its turn. */
static inline struct leaky_units leaky_size_of(const struct leaky_waiter *w)
{
	return (struct leaky_units){ w->cost, 1, w->output };
}

/* Copies the ending of a clone, which went through the line, to the idle waiter @to. */
static inline void leaky_waiter_copy_ending(struct leaky_waiter *to,
					    const struct leaky_waiter *from, int result)
{
	to->since = from->since;
	to->refusal = from->refusal;
	to->result = result;
	to->turn_ns = from->turn_ns;
	to->retry_ns = from->retry_ns;
}

static inline struct leaky_need leaky_need_of(const struct leaky_waiter *w)
{
	return (struct leaky_need){ w->cost, w->output, w->flags & LEAKY_OUTPUT,
				    w->priority == LEAKY_PRIORITY_HIGH };
}

/* The priority of the lowest rank goes first. */
static inline int leaky_rank(enum leaky_priority priority)
{
	static const u8 ranks[LEAKY_PRIORITIES] = {
		[LEAKY_PRIORITY_HIGH] = 0,
		[LEAKY_PRIORITY_NORMAL] = 1,
		[LEAKY_PRIORITY_LOW] = 2,
	};

	return ranks[priority];
}

static inline struct leaky_waiter *leaky_arrival_at(const struct rb_node *node)
{
	return rb_entry_safe(node, struct leaky_waiter, by_arrival);
}

static inline bool leaky_older(const struct leaky_waiter *a, const struct leaky_waiter *b)
{
	return a->since != b->since ? a->since < b->since : a->seq < b->seq;
}

#endif /* LEAKY_WAITER_H */
