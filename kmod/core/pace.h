/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_PACE_H
#define LEAKY_PACE_H

#include "quota.h"
#include "rate.h"

/* Some requests, in both of the units that a limit may count. */
struct leaky_load {
	u64 cost;
	u32 count;
};

/* One limit at work. A gap is a rate that counts requests and has no slack. */
struct leaky_meter {
	u32 kind;
	bool counts_cost;
	struct leaky_quota *quota;	/* NULL unless it is one */
	struct leaky_rate rate;		/* unless it is a quota */
};

/* All of a bucket's limits. A change of settings makes a new pace. */
struct leaky_pace {
	u32 count;
	u32 max_cost;			/* that can ever have a turn */
	u64 max_stall;
	struct leaky_meter *gap;	/* NULL if there is none */
	bool plain;			/* its one limit is a rate of cost */
	struct leaky_meter meters[LEAKY_LIMITS_MAX];	/* in the order of the settings */
	struct leaky_quota quotas[];
};

struct leaky_pace *leaky_pace_alloc(const struct leaky_settings *settings);
void leaky_pace_inherit(struct leaky_pace *pace, struct leaky_pace *old, u64 now);
void leaky_pace_reset(struct leaky_pace *pace);

u64 leaky_pace_due(const struct leaky_pace *pace, u32 cost);
u64 leaky_pace_plan(const struct leaky_pace *pace, u32 cost);
void leaky_pace_charge(struct leaky_pace *pace, u32 cost, u64 turn, u64 plan, u64 now);
int leaky_pace_surcharge(struct leaky_pace *pace, u32 cost, u32 extra, u64 next_turn, u64 now);
void leaky_pace_refund(struct leaky_pace *pace, u32 excess, u64 turn);
void leaky_pace_rest(struct leaky_pace *pace, u64 now);

u64 leaky_pace_expect(const struct leaky_pace *pace, struct leaky_load ahead, u32 cost,
		      bool refunds, u64 plan, u64 now);
u32 leaky_pace_slowest(const struct leaky_pace *pace, u32 cost);
void leaky_pace_usage(const struct leaky_pace *pace, u64 *used, u64 now);

/* Charges turn number @turn if it is free at @now. One plain rate does not pay for the loops. */
static __always_inline bool leaky_pace_take(struct leaky_pace *pace, u32 cost, u64 turn, u64 now)
{
	struct leaky_rate *rate = &pace->meters[0].rate;

	if (unlikely(!pace->plain)) {
		if (leaky_pace_due(pace, cost) > now)
			return false;
		leaky_pace_charge(pace, cost, turn, now, now);
		return true;
	}

	if (rate->paid_until.whole >= now && exact_ceil(leaky_rate_due(rate, cost)) > now)
		return false;
	leaky_rate_charge(rate, cost, now, now);
	return true;
}

#endif /* LEAKY_PACE_H */
