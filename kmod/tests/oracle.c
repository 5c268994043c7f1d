// SPDX-License-Identifier: GPL-2.0
/*
 * A turn that a limit forbids breaks a promise, and so does a wait when every
 * limit allows. Between the two lie only the slack and a quota's grain.
 */
#include <linux/bug.h>
#include <linux/math64.h>
#include <linux/minmax.h>

#include "oracle.h"

static bool counts_cost(const struct oracle *oracle)
{
	return oracle->limit.kind != LEAKY_GAP && !oracle->limit.flags;
}

static void charge(struct oracle *oracle, s64 units, const void *lease, s64 now)
{
	if (!WARN_ON(oracle->count == ORACLE_CHARGES))
		oracle->charges[oracle->count++] = (struct oracle_charge){ now, units, lease };
}

void oracle_reset(struct oracle *oracle)
{
	oracle->count = 0;
	oracle->binding = 0;
	oracle->blur = 0;
	if (oracle->limit.kind == LEAKY_QUOTA)
		oracle->blur = div_u64(oracle->limit.window_ns, oracle->grains);
}

void oracle_init(struct oracle *oracle, const struct leaky_limit *limit, unsigned int grains)
{
	oracle->limit = *limit;
	oracle->grains = grains;
	oracle_reset(oracle);
}

/* The most that any run of charges from @first on still owes at @now, times the window. */
static s64 owed(const struct oracle *oracle, unsigned int first, s64 now)
{
	s64 amount = oracle->limit.amount, window = oracle->limit.window_ns;
	s64 units = 0, most = 0;
	unsigned int i = oracle->count;

	while (i-- > first) {
		units += oracle->charges[i].units;
		most = max(most, units * window - (now - oracle->charges[i].when) * amount);
	}
	return most;
}

static s64 unreserved(u32 amount, u32 reserve)
{
	return amount * (100 - reserve) / 100;
}

/* What may still be owed when a request of @cost passes, times the window. */
static s64 spare(const struct oracle *oracle, u32 cost, u32 reserve)
{
	s64 burst = max(unreserved(oracle->limit.burst, reserve), 1LL);
	s64 units = counts_cost(oracle) ? cost : 1;

	return (burst - min(units, burst)) * oracle->limit.window_ns;
}

/* The units of the charges from @first on that are later than @after. */
static s64 used(const struct oracle *oracle, unsigned int first, s64 after)
{
	unsigned int i = oracle->count;
	s64 units = 0;

	while (i-- > first && oracle->charges[i].when > after)
		units += oracle->charges[i].units;
	return units;
}

static bool fits(const struct oracle *oracle, unsigned int first, s64 after, u32 cost, u32 reserve)
{
	return used(oracle, first, after) + (counts_cost(oracle) ? cost : 1) <=
	       unreserved(oracle->limit.amount, reserve);
}

/* A quota's charges up to this moment are out of its window, even if that is longer by @blur. */
static s64 forgotten(const struct oracle *oracle, s64 blur, s64 now)
{
	s64 window = oracle->limit.window_ns;

	return oracle->calendar ? div64_s64(now, window) * window - 1 : now - window - blur;
}

bool oracle_forbids(const struct oracle *oracle, u32 cost, u32 reserve, s64 slack, s64 now)
{
	if (oracle->limit.kind == LEAKY_QUOTA)
		return !fits(oracle, oracle->binding, forgotten(oracle, 0, now), cost, reserve);
	if (oracle->limit.kind == LEAKY_GAP)
		slack = 0;
	return owed(oracle, oracle->binding, now + slack) > spare(oracle, cost, reserve);
}

bool oracle_allows(const struct oracle *oracle, u32 cost, u32 reserve, s64 now)
{
	if (oracle->limit.kind == LEAKY_QUOTA)
		return fits(oracle, 0, forgotten(oracle, oracle->blur, now), cost, reserve);
	return owed(oracle, 0, now - oracle->blur) <= spare(oracle, cost, reserve);
}

/* Whether nothing can still be owed or on record. */
bool oracle_rested(const struct oracle *oracle, s64 now)
{
	if (oracle->limit.kind == LEAKY_QUOTA)
		return !used(oracle, 0, forgotten(oracle, oracle->blur, now));
	return !owed(oracle, 0, now - oracle->blur);
}

/* A restore may delay a quota's room by a grain, and a rate's by a nanosecond. */
void oracle_restored(struct oracle *oracle)
{
	if (oracle->limit.kind == LEAKY_QUOTA)
		oracle->blur += div_u64(oracle->limit.window_ns, oracle->grains);
	else
		oracle->blur++;
}

void oracle_charge(struct oracle *oracle, u32 cost, u32 requests, s64 now)
{
	u32 units = counts_cost(oracle) ? cost : requests;

	if (units && oracle->limit.kind != LEAKY_GAP)
		charge(oracle, units, NULL, now);
}

void oracle_turn(struct oracle *oracle, u32 cost, const void *lease, s64 now)
{
	charge(oracle, counts_cost(oracle) ? cost : 1, lease, now);
}

/* A lease or a handler call has ended. */
void oracle_end(struct oracle *oracle, const void *lease, u32 cost, u32 true_cost, s64 now)
{
	unsigned int i;

	if (oracle->limit.kind == LEAKY_GAP) {
		oracle_reset(oracle);
		charge(oracle, 1, NULL, now);
	}
	if (!counts_cost(oracle))
		return;

	if (true_cost > cost)
		charge(oracle, true_cost - cost, NULL, now);
	else if (oracle->limit.kind == LEAKY_QUOTA)
		for (i = 0; i < oracle->count; i++)
			if (oracle->charges[i].lease == lease)
				oracle->charges[i].units = true_cost;
}

/* A quota must remember what its old window still holds, and may remember more. */
static void change_quota(struct oracle *oracle, const struct leaky_limit *limit, s64 now)
{
	while (oracle->binding < oracle->count &&
	       oracle->charges[oracle->binding].when <= forgotten(oracle, 0, now))
		oracle->binding++;
	if (limit->window_ns != oracle->limit.window_ns)
		oracle->blur += div_u64(limit->window_ns, oracle->grains);
}

/* A rate promises nothing across a change, but owes no more than it did at its last turn. */
static void change_rate(struct oracle *oracle, s64 slack)
{
	s64 window = oracle->limit.window_ns, last, units;

	if (!oracle->count)
		return;

	last = oracle->charges[oracle->count - 1].when;
	units = div64_s64(owed(oracle, 0, last - slack - oracle->blur) + window - 1, window);
	oracle_reset(oracle);
	charge(oracle, units, NULL, last);
	oracle->binding = oracle->count;
}

void oracle_change(struct oracle *oracle, const struct leaky_limit *limit, s64 slack, s64 now)
{
	if (limit->kind == LEAKY_QUOTA)
		change_quota(oracle, limit, now);
	else
		change_rate(oracle, limit->kind == LEAKY_GAP ? 0 : slack);
	oracle->limit = *limit;
}
