/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A limiter is all that can hold back the turns of a bucket, or of one of its keys.
 * A request with a key has its turn when both limiters allow it, and is charged to both.
 */
#ifndef LEAKY_LIMITER_H
#define LEAKY_LIMITER_H

#include "pace.h"

struct leaky_limiter {
	struct leaky_pace *pace;
	u64 held_until;
	u64 turns, cost;	/* These count all its turns. True costs correct the second. */
	u32 active;		/* The number of leases out, or 1 during a handler call. */
	u32 expired;		/* The leases that lasted too long, and are not yet finished. */
};

static inline struct leaky_rules *leaky_rules_of(const struct leaky_limiter *limiter)
{
	return limiter->pace->rules;
}

/* Whether the request must wait for a lease or a handler call to end. */
static inline bool leaky_limiter_busy(const struct leaky_limiter *limiter, struct leaky_need need)
{
	u32 max_active = leaky_rules_of(limiter)->max_active[need.high];

	return max_active && limiter->active >= max_active;
}

/* Returns when it allows a request that is first in line, or LEAKY_NEVER if time alone will not. */
static __always_inline u64 leaky_limiter_due(const struct leaky_limiter *limiter,
					     struct leaky_need need)
{
	if (leaky_limiter_busy(limiter, need))
		return LEAKY_NEVER;
	return max(limiter->held_until, leaky_pace_due(limiter->pace, need));
}

/* Returns the moment since which its limits and its hold have allowed that request. */
static __always_inline u64 leaky_limiter_plan(const struct leaky_limiter *limiter,
					      struct leaky_need need)
{
	return max(limiter->held_until, leaky_pace_plan(limiter->pace, need));
}

/* Whether its limits and its hold allow a request of normal priority at @now. */
static __always_inline bool leaky_limiter_allows(const struct leaky_limiter *limiter, u32 cost,
						 u64 now)
{
	return limiter->held_until <= now && leaky_pace_allows(limiter->pace, cost, now);
}

/* Charges a turn that nothing blocked from @plan on, and that was given at @now. */
static __always_inline void leaky_limiter_charge(struct leaky_limiter *limiter, u32 cost, u64 turn,
						 u64 plan, u64 now)
{
	leaky_pace_charge(limiter->pace, cost, turn, plan, now);
	limiter->turns++;
	limiter->cost += cost;
}

/* Gives it an unused @pace as of @now, with its usage carried over. Returns the old one to free. */
static inline struct leaky_pace *leaky_limiter_change(struct leaky_limiter *limiter,
						      struct leaky_pace *pace, u64 now)
{
	if (limiter->pace)
		leaky_pace_inherit(pace, limiter->pace, now);
	swap(limiter->pace, pace);
	limiter->held_until = min(limiter->held_until, now + leaky_rules_of(limiter)->max_stall);
	return pace;
}

static inline void leaky_limiter_reset(struct leaky_limiter *limiter)
{
	leaky_pace_reset(limiter->pace);
	limiter->held_until = 0;
}

/* Returns the moment from which it is as good as new. */
static inline u64 leaky_limiter_rested(const struct leaky_limiter *limiter)
{
	if (limiter->active || limiter->expired)
		return LEAKY_NEVER;
	return max(limiter->held_until, leaky_pace_rested(limiter->pace));
}

#endif /* LEAKY_LIMITER_H */
