// SPDX-License-Identifier: GPL-2.0
/* A bucket's limits together: a turn comes when all allow it, and is charged to all. */
#include <linux/limits.h>
#include <linux/slab.h>

#include "pace.h"

#define for_each_meter(meter, pace) \
	for ((meter) = (pace)->meters; (meter) < (pace)->meters + (pace)->count; (meter)++)

static void add_meter(struct leaky_pace *pace, const struct leaky_limit *limit, u64 slack,
		      struct leaky_quota *quota)
{
	struct leaky_meter *meter = &pace->meters[pace->count++];
	u64 max_cost = limit->amount;

	meter->kind = limit->kind;
	meter->counts_cost = limit->kind != LEAKY_GAP && !(limit->flags & LEAKY_LIMIT_REQUESTS);
	meter->quota = quota;

	if (quota) {
		leaky_quota_init(quota, limit);
	} else if (limit->kind == LEAKY_GAP) {
		leaky_rate_init(&meter->rate, limit, 0);
		pace->gap = meter;
	} else {
		leaky_rate_init(&meter->rate, limit, slack);
		max_cost = max(leaky_rate_units(&meter->rate, pace->max_stall), 1ULL);
	}

	if (meter->counts_cost)
		pace->max_cost = min_t(u64, pace->max_cost, max_cost);
}

/* A rested pace for valid, complete @settings. Free it with kfree(). */
struct leaky_pace *leaky_pace_alloc(const struct leaky_settings *settings)
{
	const struct leaky_limit *limits = settings->limits;
	struct leaky_pace *pace;
	unsigned int i, quotas = 0;

	for (i = 0; i < LEAKY_LIMITS_MAX; i++)
		quotas += limits[i].kind == LEAKY_QUOTA;

	pace = kzalloc(struct_size(pace, quotas, quotas), GFP_KERNEL_ACCOUNT);
	if (!pace)
		return NULL;

	pace->max_cost = U32_MAX;
	pace->max_stall = settings->max_stall_ns;
	for (i = 0; i < LEAKY_LIMITS_MAX && limits[i].kind; i++)
		add_meter(pace, &limits[i], settings->slack_ns,
			  limits[i].kind == LEAKY_QUOTA ? &pace->quotas[--quotas] : NULL);
	pace->plain = pace->count == 1 && limits[0].kind == LEAKY_RATE && !limits[0].flags;
	return pace;
}

static u64 meter_window(const struct leaky_meter *meter)
{
	return meter->quota ? meter->quota->window : meter->rate.window;
}

/* Finds the meter of @old that @meter succeeds, and strikes it off by clearing its kind. */
static struct leaky_meter *claim_meter(struct leaky_pace *old, const struct leaky_meter *meter,
				       bool same_window)
{
	struct leaky_meter *was;

	for_each_meter(was, old) {
		if (was->kind != meter->kind || was->counts_cost != meter->counts_cost)
			continue;
		if (same_window && meter_window(was) != meter_window(meter))
			continue;
		was->kind = 0;
		return was;
	}
	return NULL;
}

/* Carries over the records of the limits that stay. @old is then fit only to be freed. */
void leaky_pace_inherit(struct leaky_pace *pace, struct leaky_pace *old, u64 now)
{
	struct leaky_meter *by_window[LEAKY_LIMITS_MAX];
	unsigned int i;

	for (i = 0; i < pace->count; i++)
		by_window[i] = claim_meter(old, &pace->meters[i], true);

	for (i = 0; i < pace->count; i++) {
		struct leaky_meter *meter = &pace->meters[i];
		struct leaky_meter *was = by_window[i] ?: claim_meter(old, meter, false);

		if (was && meter->quota)
			leaky_quota_inherit(meter->quota, was->quota, now);
		else if (was)
			leaky_rate_inherit(&meter->rate, &was->rate, pace->max_stall);
	}
}

void leaky_pace_reset(struct leaky_pace *pace)
{
	struct leaky_meter *meter;

	for_each_meter(meter, pace) {
		if (meter->quota)
			leaky_quota_reset(meter->quota);
		else
			leaky_rate_reset(&meter->rate);
	}
}

static u32 meter_units(const struct leaky_meter *meter, u32 cost)
{
	return meter->counts_cost ? cost : 1;
}

static __always_inline struct leaky_exact meter_due(const struct leaky_meter *meter, u32 cost)
{
	if (meter->quota)
		return exact_int(leaky_quota_due(meter->quota, meter_units(meter, cost)));
	return leaky_rate_due(&meter->rate, meter_units(meter, cost));
}

/* The first nanosecond at which every limit allows a turn of @cost. */
u64 leaky_pace_due(const struct leaky_pace *pace, u32 cost)
{
	const struct leaky_meter *meter;
	u64 due = 0;

	for_each_meter(meter, pace)
		due = max(due, exact_ceil(meter_due(meter, cost)));
	return due;
}

/* The same rounded down, so that waiting out a fraction does not count as idle time. */
u64 leaky_pace_plan(const struct leaky_pace *pace, u32 cost)
{
	const struct leaky_meter *meter;
	u64 plan = 0;

	for_each_meter(meter, pace)
		plan = max(plan, meter_due(meter, cost).whole);
	return plan;
}

static __always_inline void meter_charge(struct leaky_meter *meter, u32 units, u64 turn, u64 plan,
					 u64 now)
{
	if (meter->quota)
		leaky_quota_charge(meter->quota, units, turn, plan, now);
	else
		leaky_rate_charge(&meter->rate, units, plan, now);
}

/* Charges turn number @turn, which nothing blocked from @plan on and was given at @now. */
void leaky_pace_charge(struct leaky_pace *pace, u32 cost, u64 turn, u64 plan, u64 now)
{
	struct leaky_meter *meter;

	for_each_meter(meter, pace)
		meter_charge(meter, meter_units(meter, cost), turn, plan, now);
}

/* A quota is stalled by a cost above its amount, and then for one window. */
static bool would_stall(const struct leaky_meter *meter, u32 cost, u32 extra, u64 longest, u64 now)
{
	if (meter->quota)
		return cost > meter->quota->amount && meter->quota->window > longest;
	return leaky_rate_expect(&meter->rate, extra, 1, now, now) > now + longest;
}

/* Charges the @extra by which a lease's true @cost passed its estimate. */
int leaky_pace_surcharge(struct leaky_pace *pace, u32 cost, u32 extra, u64 next_turn, u64 now)
{
	struct leaky_meter *meter;

	for_each_meter(meter, pace)
		if (meter->counts_cost && would_stall(meter, cost, extra, pace->max_stall, now))
			return -ERANGE;

	for_each_meter(meter, pace)
		if (meter->counts_cost)
			meter_charge(meter, extra, next_turn, now, now);
	return 0;
}

/* A rate gets none: those behind have waited for that time already. */
void leaky_pace_refund(struct leaky_pace *pace, u32 excess, u64 turn)
{
	struct leaky_meter *meter;

	for_each_meter(meter, pace)
		if (meter->counts_cost && meter->quota)
			leaky_quota_refund(meter->quota, excess, turn);
}

/* A lease or a handler call has ended, so the gap starts again. */
void leaky_pace_rest(struct leaky_pace *pace, u64 now)
{
	if (!pace->gap)
		return;

	leaky_rate_reset(&pace->gap->rate);
	leaky_rate_charge(&pace->gap->rate, 1, now, now);
}

/*
 * A lower bound on the turn of @cost after @ahead, the first of which is
 * planned for @plan or later. With @refunds, quotas of cost promise nothing.
 */
u64 leaky_pace_expect(const struct leaky_pace *pace, struct leaky_load ahead, u32 cost,
		      bool refunds, u64 plan, u64 now)
{
	const struct leaky_meter *meter;
	u64 turn = 0;

	for_each_meter(meter, pace) {
		u64 units = meter->counts_cost ? ahead.cost : ahead.count;
		u64 bound = 0;

		if (!meter->quota)
			bound = leaky_rate_expect(&meter->rate, units, meter_units(meter, cost),
						  plan, now);
		else if (!refunds || !meter->counts_cost)
			bound = leaky_quota_expect(meter->quota, units + meter_units(meter, cost),
						   max(plan, now));
		turn = max(turn, bound);
	}
	return min(turn, LEAKY_NEVER);
}

/* The index of the limit that is last to allow a turn of @cost. */
u32 leaky_pace_slowest(const struct leaky_pace *pace, u32 cost)
{
	const struct leaky_meter *meter = pace->meters;
	u64 due = leaky_pace_due(pace, cost);

	while (exact_ceil(meter_due(meter, cost)) != due)
		meter++;
	return meter - pace->meters;
}

void leaky_pace_usage(const struct leaky_pace *pace, u64 *used, u64 now)
{
	const struct leaky_meter *meter;

	for_each_meter(meter, pace)
		used[meter - pace->meters] = meter->quota ? leaky_quota_used(meter->quota, now) :
							    leaky_rate_owed(&meter->rate, now);
}
