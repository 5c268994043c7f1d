// SPDX-License-Identifier: GPL-2.0
/*
 * A rate promises that, for any turn i at or before a turn j,
 *
 *	cost[i] + ... + cost[j-1] + min(cost[j], burst)
 *		<= burst + (t[j] - t[i] + slack) / period
 *
 * Turn i leaves paid_until no earlier than t[i] - slack plus its cost, each later
 * turn adds its own, and turn j waits until what is still owed leaves it room.
 */
#include <linux/time64.h>

#include "rate.h"

#define AUTO_SLACK_MIN	(100 * NSEC_PER_USEC)
#define AUTO_SLACK_MAX	NSEC_PER_MSEC

void leaky_rate_init(struct leaky_rate *rate, const struct leaky_limit *limit, u64 slack)
{
	struct leaky_exact period = exact_div(limit->window_ns, limit->amount);

	if (slack == LEAKY_SLACK_AUTO)
		slack = clamp_t(u64, period.whole / 2, AUTO_SLACK_MIN, AUTO_SLACK_MAX);

	*rate = (struct leaky_rate){
		.amount = limit->amount,
		.window = limit->window_ns,
		.burst = max(limit->burst, 1ULL),
		.slack = slack,
		.period = period,
		.burst_time = exact_mul(period, max(limit->burst, 1ULL) - 1, limit->amount),
	};
}

/* Returns the units that @time pays for, to the base of the window. */
static struct leaky_exact time_to_units(const struct leaky_rate *rate, struct leaky_exact time)
{
	u64 base = rate->window;

	return exact_add(exact_mul(exact_div(rate->amount, base), time.whole, base),
			 exact_div(time.part, base), base);
}

/* Returns the time that pays for @units, which are to base @base. It is rounded up. */
static struct leaky_exact units_to_time(const struct leaky_rate *rate, struct leaky_exact units,
					u64 base)
{
	u64 rest = exact_ceil(exact_mul(exact_div(rate->window, base), units.part, base));

	return exact_add(exact_mul(rate->period, units.whole, rate->amount),
			 exact_div(rest, rate->amount), rate->amount);
}

static struct leaky_exact debt_at(const struct leaky_rate *rate, const struct leaky_debt *debt,
				  u64 moment)
{
	return exact_sub(debt->paid_until, exact_int(moment), rate->amount);
}

/*
 * Returns the debt for the units that @old was owed at its last turn. A cost that
 * passed at a fast rate could take years at a slow one, so @max_stall bounds it.
 */
struct leaky_debt leaky_rate_inherit(const struct leaky_rate *rate, const struct leaky_rate *old,
				     const struct leaky_debt *debt, u64 max_stall)
{
	struct leaky_exact before = debt_at(old, debt, debt->last);
	struct leaky_exact after = units_to_time(rate, time_to_units(old, before), old->window);
	u64 longest = exact_ceil(rate->burst_time) + max(max_stall, exact_ceil(rate->period));

	longest = max(longest, exact_ceil(before));
	if (after.whole >= longest)
		after = exact_int(longest);

	return (struct leaky_debt){
		.last = debt->last,
		.paid_until = exact_add(exact_int(debt->last), after, rate->amount),
	};
}

/*
 * Charges @units that have no turn. Returns false if they would block the next turn for
 * longer than @max_stall, and then adds only as much as blocks it for that long.
 */
bool leaky_rate_surcharge(const struct leaky_rate *rate, struct leaky_debt *debt, u64 units,
			  u64 max_stall, u64 now)
{
	struct leaky_debt before = *debt;

	leaky_rate_charge(rate, debt, units, now, now);
	if (exact_ceil(leaky_rate_due(rate, debt, 1)) <= now + max_stall)
		return true;

	if (exact_ceil(leaky_rate_due(rate, &before, 1)) > now + max_stall)
		*debt = before;
	else
		debt->paid_until = exact_add_int(rate->burst_time, now + max_stall);
	return false;
}

/* Returns the whole units that @time pays for. */
u64 leaky_rate_units(const struct leaky_rate *rate, u64 time)
{
	return time_to_units(rate, exact_int(time)).whole;
}

u64 leaky_rate_owed(const struct leaky_rate *rate, const struct leaky_debt *debt, u64 now)
{
	return exact_ceil(time_to_units(rate, debt_at(rate, debt, now)));
}

/* Returns the earliest turn for @units after @ahead others, none planned for before @plan. */
u64 leaky_rate_expect(const struct leaky_rate *rate, const struct leaky_debt *debt, u64 ahead,
		      u64 units, u64 plan, u64 now)
{
	struct leaky_debt future = *debt;

	if (ahead)
		leaky_rate_charge(rate, &future, ahead, plan, max(plan, now));
	return exact_ceil(leaky_rate_due(rate, &future, units));
}
