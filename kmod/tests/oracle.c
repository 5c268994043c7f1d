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

/* The charges that surely count, or all that may. */
enum reckoning { LEAST, MOST };

static s64 units_in(const struct oracle *oracle, struct leaky_amount amount)
{
	return counts_cost(oracle) ? amount.cost : amount.requests;
}

static void add_charge(struct oracle *oracle, struct oracle_charge charge)
{
	if (!WARN_ON(oracle->count == ORACLE_CHARGES))
		oracle->charges[oracle->count++] = charge;
}

static void charge(struct oracle *oracle, s64 units, const void *lease, s64 now)
{
	add_charge(oracle, (struct oracle_charge){ now, units, units, lease });
}

static s64 units_at(const struct oracle *oracle, unsigned int i, enum reckoning by)
{
	if (by == MOST)
		return oracle->charges[i].most;
	return i < oracle->binding ? 0 : oracle->charges[i].least;
}

void oracle_reset(struct oracle *oracle)
{
	oracle->count = 0;
	oracle->binding = 0;
	oracle->blur = 0;
	oracle->other_unit = false;
	if (oracle->limit.kind == LEAKY_QUOTA)
		oracle->blur = div_u64(oracle->limit.window_ns, oracle->grains);
}

void oracle_init(struct oracle *oracle, const struct leaky_limit *limit, unsigned int grains)
{
	oracle->limit = *limit;
	oracle->grains = grains;
	oracle_reset(oracle);
}

/* The most that any run of charges still owes at @now, times the window. */
static s64 owed(const struct oracle *oracle, enum reckoning by, s64 now)
{
	s64 amount = oracle->limit.amount, window = oracle->limit.window_ns;
	s64 units = 0, most = 0;
	unsigned int i = oracle->count;

	while (i--) {
		units += units_at(oracle, i, by);
		if (units)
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

/* The units of the charges that are later than @after. */
static s64 used(const struct oracle *oracle, enum reckoning by, s64 after)
{
	unsigned int i = oracle->count;
	s64 units = 0;

	while (i-- && oracle->charges[i].when > after)
		units += units_at(oracle, i, by);
	return units;
}

static bool fits(const struct oracle *oracle, enum reckoning by, s64 after, u32 cost, u32 reserve)
{
	return used(oracle, by, after) + (counts_cost(oracle) ? cost : 1) <=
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
		return !fits(oracle, LEAST, forgotten(oracle, 0, now), cost, reserve);
	if (oracle->limit.kind == LEAKY_GAP)
		slack = 0;
	return owed(oracle, LEAST, now + slack) > spare(oracle, cost, reserve);
}

bool oracle_allows(const struct oracle *oracle, u32 cost, u32 reserve, s64 now)
{
	if (oracle->limit.kind == LEAKY_QUOTA)
		return fits(oracle, MOST, forgotten(oracle, oracle->blur, now), cost, reserve);
	return owed(oracle, MOST, now - oracle->blur) <= spare(oracle, cost, reserve);
}

/* Whether nothing can still be owed or on record. */
bool oracle_rested(const struct oracle *oracle, s64 now)
{
	if (oracle->limit.kind == LEAKY_QUOTA)
		return !used(oracle, MOST, forgotten(oracle, oracle->blur, now));
	return !owed(oracle, MOST, now - oracle->blur);
}

/* A restore may delay a quota's room by a grain, and a rate's by a nanosecond. */
void oracle_restored(struct oracle *oracle)
{
	if (oracle->limit.kind == LEAKY_QUOTA)
		oracle->blur += div_u64(oracle->limit.window_ns, oracle->grains);
	else
		oracle->blur++;
}

/* A rate takes no more than blocks it for @max_stall, which need not be whole units. */
static void charge_rate(struct oracle *oracle, s64 units, s64 max_stall, s64 slack, s64 now,
			struct oracle_verdict *verdict)
{
	s64 bound = spare(oracle, 1, 0) + max_stall * oracle->limit.amount;
	s64 window = oracle->limit.window_ns;
	s64 least = div64_s64(bound - owed(oracle, LEAST, now), window);
	s64 most = div64_s64(bound - owed(oracle, MOST, now) + window - 1, window);

	verdict->may_pass &= owed(oracle, LEAST, now + slack) +
			     units * window - slack * (s64)oracle->limit.amount <= bound;
	verdict->may_stall |= owed(oracle, MOST, now - oracle->blur) + units * window > bound;
	add_charge(oracle,
		   (struct oracle_charge){ now, clamp(least, 0, units), clamp(most, 0, units) });
}

void oracle_charge(struct oracle *oracle, struct leaky_amount extra, struct leaky_amount whole,
		   s64 max_stall, s64 slack, s64 now, struct oracle_verdict *verdict)
{
	s64 units = units_in(oracle, extra);

	if (!units || oracle->limit.kind == LEAKY_GAP)
		return;
	if (oracle->limit.kind == LEAKY_RATE) {
		charge_rate(oracle, units, max_stall, slack, now, verdict);
		return;
	}

	charge(oracle, units, NULL, now);
	if (units_in(oracle, whole) > oracle->limit.amount && oracle->limit.window_ns > max_stall)
		*verdict = (struct oracle_verdict){ .may_stall = true };
}

void oracle_turn(struct oracle *oracle, u32 cost, const void *lease, s64 now)
{
	charge(oracle, counts_cost(oracle) ? cost : 1, lease, now);
}

/* A lease or a handler call has ended. Only a quota gets back what was @unused. */
void oracle_end(struct oracle *oracle, const void *lease, struct leaky_amount unused, s64 now)
{
	struct oracle_charge *turn;

	if (oracle->limit.kind == LEAKY_GAP) {
		oracle_reset(oracle);
		charge(oracle, 1, NULL, now);
	}
	if (oracle->limit.kind != LEAKY_QUOTA)
		return;

	for (turn = oracle->charges; turn < oracle->charges + oracle->count; turn++) {
		if (turn->lease != lease)
			continue;
		turn->least -= units_in(oracle, unused);
		/* A turn that shares its grain with use in the other unit may get no refund. */
		if (!oracle->other_unit)
			turn->most -= units_in(oracle, unused);
	}
}

/* A quota must remember what its old window still holds, and may remember more. */
static void change_quota(struct oracle *oracle, const struct leaky_limit *limit, s64 now)
{
	unsigned int i;

	if (limit->flags != oracle->limit.flags) {
		oracle->other_unit = true;
		for (i = 0; i < oracle->count; i++)
			oracle->charges[i].lease = NULL;
	}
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
	unsigned int sure = oracle->count;

	if (!oracle->count)
		return;

	/* A charge that found the rate stalled may or may not count as its last turn. */
	last = oracle->charges[--sure].when;
	while (sure && !oracle->charges[sure].most)
		sure--;
	units = owed(oracle, MOST, oracle->charges[sure].when - slack - oracle->blur);
	units = div64_s64(units + window - 1, window);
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
