/* SPDX-License-Identifier: GPL-2.0 */
/* How the owner of a waiter sets it up, and how its moments are read. */
#ifndef LEAKY_WAITER_H
#define LEAKY_WAITER_H

#include "exact.h"
#include "leaky_waiter.h"

/* Readies an idle waiter for a new arrival, as the kernel's own. */
static inline void leaky_waiter_init(struct leaky_waiter *w, u32 cost, u8 priority, u8 flags,
				     u64 deadline)
{
	w->cost = cost;
	w->priority = priority;
	w->flags = flags;
	w->client_full = false;
	w->client = NULL;
	w->deadline.expires = min(deadline, LEAKY_NEVER);
	w->since.expires = 0;
	w->retry_unknown = false;
	w->result = 0;
	w->turn_ns = 0;
	w->retry_ns = 0;
}

/* Marks an idle waiter as one that first arrived at @since, and is now returning. */
static inline void leaky_set_since(struct leaky_waiter *w, u64 since)
{
	w->since.expires = since;
}

static inline u64 leaky_since(const struct leaky_waiter *w)
{
	return w->since.expires;
}

static inline u64 leaky_deadline(const struct leaky_waiter *w)
{
	return w->deadline.expires;
}

#endif /* LEAKY_WAITER_H */
