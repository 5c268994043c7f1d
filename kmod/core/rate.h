/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_RATE_H
#define LEAKY_RATE_H

#include <uapi/linux/leaky.h>

#include "exact.h"

/* A limit that spaces turns evenly. Its times are nanoseconds to base @amount. */
struct leaky_rate {
	u64 amount;
	u64 window;
	u64 slack;
	struct leaky_exact period;
	struct leaky_exact burst_time;	/* the burst, less one, in periods */
	u64 last;			/* when the latest turn is taken to have been */
	struct leaky_exact paid_until;	/* when nothing will be owed; not before @last */
};

/* When the burst has room for @units or, if they are more than the burst, nothing is owed. */
static inline struct leaky_exact leaky_rate_due(const struct leaky_rate *rate, u32 units)
{
	struct leaky_exact spare = rate->burst_time;

	if (units > 1)
		spare = exact_sub(spare, exact_mul(rate->period, units - 1, rate->amount),
				  rate->amount);
	return exact_sub(rate->paid_until, spare, rate->amount);
}

/*
 * Charges a turn that was planned for @plan and given at @now. Counting from
 * the plan makes up for lateness, and the slack bounds by how much.
 */
static inline void leaky_rate_charge(struct leaky_rate *rate, u64 units, u64 plan, u64 now)
{
	if (now - plan > rate->slack)
		plan = now - rate->slack;
	rate->last = max(rate->last, plan);
	if (rate->paid_until.whole < rate->last)
		rate->paid_until = exact_int(rate->last);
	rate->paid_until = exact_add(rate->paid_until, exact_mul(rate->period, units, rate->amount),
				     rate->amount);
}

void leaky_rate_init(struct leaky_rate *rate, const struct leaky_limit *limit, u64 slack);
void leaky_rate_inherit(struct leaky_rate *rate, const struct leaky_rate *old, u64 max_stall);
void leaky_rate_reset(struct leaky_rate *rate);
u64 leaky_rate_units(const struct leaky_rate *rate, u64 time);
u64 leaky_rate_owed(const struct leaky_rate *rate, u64 now);
u64 leaky_rate_expect(const struct leaky_rate *rate, u64 ahead, u32 units, u64 plan, u64 now);

#endif /* LEAKY_RATE_H */
