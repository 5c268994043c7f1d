/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_RATE_H
#define LEAKY_RATE_H

#include <uapi/linux/leaky.h>

#include "exact.h"

/* A limit that spaces turns evenly. Its exact times are nanoseconds to base @amount. */
struct leaky_rate {
	u64 amount;
	u64 window;
	u64 burst;
	u64 slack;
	struct leaky_exact period;
	struct leaky_exact burst_time;	/* This is the period times (burst - 1). */
};

/* What one bucket or key owes to a rate. All zero means nothing. */
struct leaky_debt {
	u64 last;			/* The moment from which the latest turn is counted. */
	struct leaky_exact paid_until;	/* Nothing is owed from then on. It is not before @last. */
};

/* Returns when the burst has room for @units or, if it never can, when nothing is owed. */
static inline struct leaky_exact leaky_rate_due(const struct leaky_rate *rate,
						const struct leaky_debt *debt, u64 units)
{
	struct leaky_exact spare = rate->burst_time;

	if (units > 1)
		spare = exact_sub(spare, exact_mul(rate->period, units - 1, rate->amount),
				  rate->amount);
	return exact_sub(debt->paid_until, spare, rate->amount);
}

/*
 * Charges a turn that was planned for @plan and given at @now. Counting from
 * the plan makes up for lateness, and the slack bounds by how much.
 */
static __always_inline void leaky_rate_charge(const struct leaky_rate *rate,
					      struct leaky_debt *debt, u64 units, u64 plan, u64 now)
{
	struct leaky_exact time = exact_mul(rate->period, units, rate->amount);

	if (now - plan > rate->slack)
		plan = now - rate->slack;

	if (debt->paid_until.whole < plan) {
		debt->last = plan;
		debt->paid_until = exact_add_int(time, plan);
	} else {
		debt->last = max(debt->last, plan);
		debt->paid_until = exact_add(debt->paid_until, time, rate->amount);
	}
}

void leaky_rate_init(struct leaky_rate *rate, const struct leaky_limit *limit, u64 slack);
struct leaky_debt leaky_rate_inherit(const struct leaky_rate *rate, const struct leaky_rate *old,
				     const struct leaky_debt *debt, u64 max_stall);
bool leaky_rate_surcharge(const struct leaky_rate *rate, struct leaky_debt *debt, u64 units,
			  u64 max_stall, u64 now);
u64 leaky_rate_units(const struct leaky_rate *rate, u64 time);
u64 leaky_rate_owed(const struct leaky_rate *rate, const struct leaky_debt *debt, u64 now);
u64 leaky_rate_expect(const struct leaky_rate *rate, const struct leaky_debt *debt, u64 ahead,
		      u64 units, u64 plan, u64 now);

#endif /* LEAKY_RATE_H */
