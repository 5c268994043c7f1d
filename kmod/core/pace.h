/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_PACE_H
#define LEAKY_PACE_H

#include "rules.h"

/* What one request needs of the limits. */
struct leaky_need {
	u32 cost;
	bool high;		/* It has high priority, and so may use the reserve. */
};

/* Some requests, in both of the units that a limit may count. */
struct leaky_load {
	u64 cost;
	u32 count;
};

/* What a bucket or a key has used of each of its limits. A change makes a new pace. */
struct leaky_pace {
	union {
		struct leaky_rules *rules;	/* The pace is one of their users. */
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

u64 leaky_pace_due(const struct leaky_pace *pace, struct leaky_need need);
u64 leaky_pace_plan(const struct leaky_pace *pace, struct leaky_need need);
void leaky_pace_charge(struct leaky_pace *pace, u32 cost, u64 turn, u64 plan, u64 now);
bool leaky_pace_would_stall(const struct leaky_pace *pace, struct leaky_load extra,
			    struct leaky_load whole, u64 now);
void leaky_pace_surcharge(struct leaky_pace *pace, struct leaky_load extra, u64 next_turn, u64 now);
void leaky_pace_refund(struct leaky_pace *pace, u32 excess, u64 turn);
void leaky_pace_start_gap(struct leaky_pace *pace, u64 now);

u64 leaky_pace_expect(const struct leaky_pace *pace, struct leaky_load ahead,
		      struct leaky_need need, bool refunds, u64 plan, u64 now);
u64 leaky_pace_rested(const struct leaky_pace *pace);
u32 leaky_pace_slowest(const struct leaky_pace *pace, struct leaky_need need);
void leaky_pace_usage(const struct leaky_pace *pace, u64 *used, u64 now);
void leaky_pace_refills(const struct leaky_pace *pace, struct leaky_refill *refills, u64 now);
void leaky_pace_resets(const struct leaky_pace *pace, u64 *resets, u64 now);

/* Returns the record of a quota, or the debt of any other rule. */
static inline void *leaky_usage_of(const struct leaky_pace *pace, const struct leaky_rule *rule)
{
	return (void *)pace->usage + rule->offset;
}

/* Whether so many leases or handler calls are @active that the request must wait for one. */
static inline bool leaky_pace_busy(const struct leaky_pace *pace, u32 active,
				   struct leaky_need need)
{
	u32 max_active = pace->rules->max_active[need.high];

	return max_active && active >= max_active;
}

/* The short path uses the next two, which spare one plain rate the loops. */
static __always_inline bool leaky_pace_allows(const struct leaky_pace *pace, u32 cost, u64 now)
{
	const struct leaky_rules *rules = pace->rules;
	const struct leaky_debt *debt = (const void *)pace->usage;

	if (cost > rules->max_cost[false])
		return false;
	if (unlikely(!rules->plain))
		return leaky_pace_due(pace, (struct leaky_need){ cost }) <= now;
	return debt->paid_until.whole < now ||
	       exact_ceil(leaky_rate_due(&rules->rule[0].rate, debt, cost)) <= now;
}

static __always_inline void leaky_pace_charge_now(struct leaky_pace *pace, u32 cost, u64 turn,
						  u64 now)
{
	if (unlikely(!pace->rules->plain))
		leaky_pace_charge(pace, cost, turn, now, now);
	else
		leaky_rate_charge(&pace->rules->rule[0].rate, (void *)pace->usage, cost, now, now);
}

#endif /* LEAKY_PACE_H */
