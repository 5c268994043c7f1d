/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A limiter is all that can delay the turns of a bucket, or of one of its keys. A request with a
 * key has its turn when both limiters allow it, and is charged to both.
 */
#ifndef LEAKY_LIMITER_H
#define LEAKY_LIMITER_H

#include "follow.h"

struct leaky_limiter {
	struct leaky_pace *pace;
	struct leaky_follow_state *follow;	/* This is NULL until it is needed. */
	u64 held_until;
	/* The number of its turns, and their cost as corrected by true costs. */
	u64 turns, cost;
	u32 active;		/* The number of leases out, or 1 during a handler call. */
	u32 expired;		/* The leases that lasted too long, and are not yet finished. */
};

static inline struct leaky_rules *leaky_rules_of(const struct leaky_limiter *limiter)
{
	return limiter->pace->rules;
}

/* This stands in for the cost of a turn that is not known. */
static inline u32 leaky_mean_cost(const struct leaky_limiter *limiter)
{
	return div64_u64(limiter->cost, max(limiter->turns, 1ULL));
}

/* Whether the request must wait for a lease or a handler call to end. */
static inline bool leaky_limiter_busy(const struct leaky_limiter *limiter, struct leaky_need need)
{
	u32 max_active = leaky_rules_of(limiter)->max_active[need.high];

	return max_active && limiter->active >= max_active;
}

/* Returns until when its hold, or what it has learnt from the server, blocks a request. */
static __always_inline u64 leaky_limiter_paused(const struct leaky_limiter *limiter,
						struct leaky_need need, u64 now)
{
	if (likely(!limiter->follow))
		return limiter->held_until;
	return max(limiter->held_until, leaky_follow_obstacle(limiter, need, now).until);
}

/*
 * Returns when it allows a request that is first in line, or LEAKY_NEVER if time alone
 * will not. If it follows a server, the result may prove too early when it comes.
 */
static __always_inline u64 leaky_limiter_due(const struct leaky_limiter *limiter,
					     struct leaky_need need, u64 now)
{
	if (leaky_limiter_busy(limiter, need))
		return LEAKY_NEVER;
	return max(leaky_limiter_paused(limiter, need, now), leaky_pace_due(limiter->pace, need));
}

/* Returns the moment since which it has allowed that request, as far as time is concerned. */
static __always_inline u64 leaky_limiter_plan(const struct leaky_limiter *limiter,
					      struct leaky_need need, u64 now)
{
	return max(leaky_limiter_paused(limiter, need, now), leaky_pace_plan(limiter->pace, need));
}

/* Whether a turn needs no more than leaky_limiter_allows() and leaky_limiter_charge(). */
static inline bool leaky_limiter_simple(const struct leaky_limiter *limiter)
{
	return leaky_rules_of(limiter)->simple && !limiter->follow;
}

/* Whether its limits and its hold allow a request of normal priority at @now. */
static __always_inline bool leaky_limiter_allows(const struct leaky_limiter *limiter, u32 cost,
						 u64 now)
{
	return limiter->held_until <= now && leaky_pace_allows(limiter->pace, cost, now);
}

/* Charges a turn that nothing blocked from @plan on, and that was given at @now. */
static __always_inline void leaky_limiter_charge(struct leaky_limiter *limiter, u32 cost,
						 u32 output, u64 turn, u64 plan, u64 now)
{
	leaky_pace_charge(limiter->pace, cost, output, turn, plan, now);
	limiter->turns++;
	limiter->cost += cost;
}

/* Gives it an unused @pace as of @now, with its usage carried over. Returns the old one to free. */
static inline struct leaky_pace *leaky_limiter_change(struct leaky_limiter *limiter,
						      struct leaky_pace *pace, u64 now)
{
	u64 max_stall = pace->rules->max_stall;

	if (limiter->pace)
		leaky_pace_inherit(pace, limiter->pace, now);
	swap(limiter->pace, pace);
	limiter->held_until = min(limiter->held_until, now + max_stall);
	if (limiter->follow)
		leaky_follow_change(limiter->follow, limiter->pace->rules, pace->rules, now);
	return pace;
}

static inline void leaky_limiter_resume(struct leaky_limiter *limiter)
{
	limiter->held_until = 0;
	if (limiter->follow)
		leaky_follow_clear(limiter);
}

static inline void leaky_limiter_reset(struct leaky_limiter *limiter)
{
	leaky_pace_reset(limiter->pace);
	leaky_limiter_resume(limiter);
}

/* Returns until when it has something on record, owed, or learnt from the server. */
static inline u64 leaky_limiter_remembers(const struct leaky_limiter *limiter)
{
	return max(leaky_pace_rested(limiter->pace),
		   limiter->follow ? leaky_follow_rested(limiter->follow) : 0);
}

/* Returns the moment from which it is as good as new. */
static inline u64 leaky_limiter_rested(const struct leaky_limiter *limiter)
{
	if (limiter->active || limiter->expired)
		return LEAKY_NEVER;
	return max(limiter->held_until, leaky_limiter_remembers(limiter));
}

#endif /* LEAKY_LIMITER_H */
