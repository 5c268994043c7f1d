/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_PACE_H
#define LEAKY_PACE_H

#include "rules.h"

/* What one request needs of the limits. */
struct leaky_need {
	u32 cost;
	u32 output;		/* This equals the cost, unless it is @stated. */
	bool stated;
	bool high;		/* It has high priority, and so may use the reserve. */
};

/* Some requests that wait, or are out. */
struct leaky_load {
	u64 cost;
	u32 count;
};

/* What a bucket or a key has used of each of its limits. A change makes a new pace. */
struct leaky_pace {
	union {
		struct leaky_rules *rules;	/* The pace has a reference to them. */
		struct leaky_pace *next_blank;	/* A blank pace has no rules yet. */
	};
	u64 usage[];
};

struct leaky_pace *leaky_pace_alloc_blank(u32 usage_size, gfp_t gfp);
void leaky_pace_init(struct leaky_pace *pace, struct leaky_rules *rules);
struct leaky_pace *leaky_pace_alloc(struct leaky_rules *rules);
void leaky_pace_free(struct leaky_pace *pace);
void leaky_pace_inherit(struct leaky_pace *pace, struct leaky_pace *old, u64 now);
void leaky_pace_reset(struct leaky_pace *pace);
void leaky_pace_skip_moments(struct leaky_pace *pace, u64 time);

u64 __leaky_pace_due(const struct leaky_pace *pace, struct leaky_need need);
u64 __leaky_pace_plan(const struct leaky_pace *pace, struct leaky_need need);
/* Being pure, this spares the short path from loading the pace again. */
__pure bool __leaky_pace_allows(const struct leaky_pace *pace, u32 cost, u64 now);
void __leaky_pace_charge(struct leaky_pace *pace, u32 cost, u32 output, u64 turn, u64 plan,
			 u64 now);
bool leaky_pace_surcharge(struct leaky_pace *pace, struct leaky_units extra,
			  struct leaky_units whole, u64 next_turn, u64 now);
void leaky_pace_refund(struct leaky_pace *pace, struct leaky_units unused, u64 turn);
bool leaky_pace_reserve(struct leaky_pace *pace, u32 output, u64 turn);
void leaky_pace_settle(struct leaky_pace *pace, u32 reserved, u32 used, u64 turn, u64 next_turn,
		       u64 now);
u64 leaky_pace_reserved(const struct leaky_pace *pace);
void leaky_pace_start_gap(struct leaky_pace *pace, u64 now);

u64 leaky_pace_expect(const struct leaky_pace *pace, struct leaky_load ahead,
		      struct leaky_need need, bool refunds, u64 plan, u64 now);
u64 __leaky_pace_rested(const struct leaky_pace *pace);
u32 leaky_pace_slowest(const struct leaky_pace *pace, struct leaky_need need);
void leaky_pace_usage(const struct leaky_pace *pace, u64 *used, u64 now);
void leaky_pace_refills(const struct leaky_pace *pace, struct leaky_refill *refills, u64 now);
void leaky_pace_resets(const struct leaky_pace *pace, u64 *resets, u64 now);

/* Returns the record of a quota, or the debt of any other rule. */
static inline void *leaky_usage_of(const struct leaky_pace *pace, const struct leaky_rule *rule)
{
	return (void *)pace->usage + rule->offset;
}

/*
 * The functions below skip the loop over the rules if there is just one plain rate. The first two
 * are inlined in many places, so to stay small they skip it only for a cost of 1.
 */
static __always_inline struct leaky_exact leaky_plain_due(const struct leaky_pace *pace, u32 cost)
{
	return leaky_rate_due(&pace->rules->rule[0].rate, (const void *)pace->usage, cost);
}

/* Returns the first nanosecond at which every limit allows the turn. */
static __always_inline u64 leaky_pace_due(const struct leaky_pace *pace, struct leaky_need need)
{
	if (likely(need.cost == 1 && pace->rules->plain))
		return exact_ceil(leaky_plain_due(pace, 1));
	return __leaky_pace_due(pace, need);
}

/* Returns the same rounded down, so that waiting out a fraction does not count as idle time. */
static __always_inline u64 leaky_pace_plan(const struct leaky_pace *pace, struct leaky_need need)
{
	if (likely(need.cost == 1 && pace->rules->plain))
		return leaky_plain_due(pace, 1).whole;
	return __leaky_pace_plan(pace, need);
}

/* Whether a request of normal priority can have its turn at @now. No limit may count output. */
static __always_inline bool leaky_pace_allows(const struct leaky_pace *pace, u32 cost, u64 now)
{
	const struct leaky_debt *debt = (const void *)pace->usage;

	if (unlikely(!pace->rules->plain))
		return __leaky_pace_allows(pace, cost, now);
	/* One unit always fits a rate. */
	if (cost > 1 && cost > pace->rules->max_cost[false])
		return false;
	if (likely(debt->paid_until.whole < now))
		return true;
	return exact_ceil(leaky_plain_due(pace, cost)) <= now;
}

/* Charges turn number @turn, which nothing blocked from @plan on and was given at @now. */
static __always_inline void leaky_pace_charge(struct leaky_pace *pace, u32 cost, u32 output,
					      u64 turn, u64 plan, u64 now)
{
	if (likely(pace->rules->plain))
		leaky_rate_charge(&pace->rules->rule[0].rate, (void *)pace->usage, cost, plan, now);
	else
		__leaky_pace_charge(pace, cost, output, turn, plan, now);
}

/* Returns the moment from which nothing is owed and nothing is on record. */
static __always_inline u64 leaky_pace_rested(const struct leaky_pace *pace)
{
	const struct leaky_debt *debt = (const void *)pace->usage;

	if (likely(pace->rules->plain))
		return exact_ceil(debt->paid_until);
	return __leaky_pace_rested(pace);
}

#endif /* LEAKY_PACE_H */
