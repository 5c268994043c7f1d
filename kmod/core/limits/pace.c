// SPDX-License-Identifier: GPL-2.0
/* All the limits of a bucket or a key: a turn comes when all allow it, and is charged to all. */
#include <linux/slab.h>
#include <linux/string.h>

#include "pace.h"

static bool is_quota(const struct leaky_rule *rule)
{
	return rule->kind == LEAKY_QUOTA;
}

/* Free a blank pace with kfree(). */
struct leaky_pace *leaky_pace_alloc_blank(u32 usage_size, gfp_t gfp)
{
	return kmalloc(sizeof(struct leaky_pace) + usage_size, gfp | __GFP_ACCOUNT);
}

/* Some limit must count output. */
static struct leaky_reservation *reservation_of(const struct leaky_pace *pace)
{
	return (void *)pace->usage + pace->rules->usage_size - sizeof(struct leaky_reservation);
}

u64 leaky_pace_reserved(const struct leaky_pace *pace)
{
	return pace->rules->counts_output ? reservation_of(pace)->output : 0;
}

void leaky_pace_reset(struct leaky_pace *pace)
{
	const struct leaky_rule *rule;

	if (pace->rules->counts_output)
		*reservation_of(pace) = (struct leaky_reservation){};
	for_each_rule(rule, pace->rules) {
		void *usage = leaky_usage_of(pace, rule);

		if (is_quota(rule))
			*(struct leaky_record *)usage = (struct leaky_record){};
		else
			*(struct leaky_debt *)usage = (struct leaky_debt){};
	}
}

/* Tells an unused pace that its calendars' moments up to the Unix time @time have passed. */
void leaky_pace_skip_moments(struct leaky_pace *pace, u64 time)
{
	const struct leaky_rule *rule;

	for_each_rule(rule, pace->rules)
		if (is_quota(rule) && rule->quota.calendar)
			((struct leaky_record *)leaky_usage_of(pace, rule))->until = time;
}

/* Turns a blank pace of the right size into one that has used nothing. */
void leaky_pace_init(struct leaky_pace *pace, struct leaky_rules *rules)
{
	rules->users++;
	pace->rules = rules;
	leaky_pace_reset(pace);
}

/* The pace takes over the only reference to @rules, even on failure. @rules may be NULL. */
struct leaky_pace *leaky_pace_alloc(struct leaky_rules *rules)
{
	struct leaky_pace *pace = NULL;

	if (rules)
		pace = leaky_pace_alloc_blank(rules->usage_size, GFP_KERNEL);
	if (pace)
		leaky_pace_init(pace, rules);
	leaky_rules_put(rules);
	return pace;
}

void leaky_pace_free(struct leaky_pace *pace)
{
	if (pace)
		leaky_rules_put(pace->rules);
	kfree(pace);
}

/* Carries over the usage of the limits that stay. After this @old may only be freed. */
void leaky_pace_inherit(struct leaky_pace *pace, struct leaky_pace *old, u64 now)
{
	const struct leaky_rule *matches[LEAKY_LIMITS_MAX], *rule;
	const struct leaky_rules *rules = pace->rules;

	if (rules->counts_output && old->rules->counts_output)
		*reservation_of(pace) = *reservation_of(old);

	leaky_rules_match(rules, old->rules, matches);
	for_each_rule(rule, rules) {
		const struct leaky_rule *was = matches[rule - rules->rule];
		void *usage = leaky_usage_of(pace, rule);

		if (!was)
			continue;
		if (!is_quota(rule)) {
			*(struct leaky_debt *)usage = leaky_rate_inherit(&rule->rate, &was->rate,
									 leaky_usage_of(old, was),
									 rules->max_stall);
			continue;
		}

		leaky_quota_inherit(&rule->quota, usage, &was->quota, leaky_usage_of(old, was),
				    now);
		/* The leases that are out were charged in the old unit. */
		if (was->unit != rule->unit)
			leaky_quota_forbid_refunds(&rule->quota, usage);
	}
}

static u32 units_charged(const struct leaky_rule *rule, u32 cost, u32 output)
{
	return leaky_in_unit((struct leaky_units){ cost, 1, output }, rule->unit);
}

/* A request that must leave the reserve free needs room for itself and for the reserve. */
static u64 units_needed(const struct leaky_rule *rule, struct leaky_need need)
{
	return units_charged(rule, need.cost, need.output) + (need.high ? 0 : rule->kept_back);
}

static __always_inline struct leaky_exact rule_due(const struct leaky_pace *pace,
						   const struct leaky_rule *rule,
						   struct leaky_need need)
{
	u64 units = units_needed(rule, need);

	if (unlikely(rule->unit == LEAKY_LIMIT_OUTPUT) && reservation_of(pace)->output) {
		units += reservation_of(pace)->output;
		/* Only the end of a lease can make room then. */
		if (units > (is_quota(rule) ? rule->quota.amount : rule->rate.burst))
			return exact_int(LEAKY_NEVER);
	}
	if (is_quota(rule))
		return exact_int(leaky_quota_due(&rule->quota, leaky_usage_of(pace, rule), units));
	return leaky_rate_due(&rule->rate, leaky_usage_of(pace, rule), units);
}

u64 __leaky_pace_due(const struct leaky_pace *pace, struct leaky_need need)
{
	const struct leaky_rule *rule;
	u64 due = 0;

	for_each_rule(rule, pace->rules)
		due = max(due, exact_ceil(rule_due(pace, rule, need)));
	return due;
}

bool __leaky_pace_allows(const struct leaky_pace *pace, u32 cost, u64 now)
{
	return cost <= pace->rules->max_cost[false] &&
	       __leaky_pace_due(pace, (struct leaky_need){ cost }) <= now;
}

u64 __leaky_pace_plan(const struct leaky_pace *pace, struct leaky_need need)
{
	const struct leaky_rule *rule;
	u64 plan = 0;

	for_each_rule(rule, pace->rules)
		plan = max(plan, rule_due(pace, rule, need).whole);
	return plan;
}

static __always_inline void rule_charge(struct leaky_pace *pace, const struct leaky_rule *rule,
					u32 units, u64 turn, u64 plan, u64 now)
{
	void *usage = leaky_usage_of(pace, rule);

	if (!units)
		return;
	if (is_quota(rule))
		leaky_quota_charge(&rule->quota, usage, units, turn, plan, now);
	else
		leaky_rate_charge(&rule->rate, usage, units, plan, now);
}

void __leaky_pace_charge(struct leaky_pace *pace, u32 cost, u32 output, u64 turn, u64 plan, u64 now)
{
	const struct leaky_rule *rule;

	for_each_rule(rule, pace->rules)
		rule_charge(pace, rule, units_charged(rule, cost, output), turn, plan, now);
}

/* Reserves the @output of a lease, or returns false if that must be charged at its turn. */
bool leaky_pace_reserve(struct leaky_pace *pace, u32 output, u64 turn)
{
	struct leaky_reservation *reservation;

	if (!pace->rules->counts_output || output > pace->rules->max_reserved)
		return false;

	reservation = reservation_of(pace);
	if (!reservation->output)
		reservation->first_turn = turn;
	reservation->output += output;
	return true;
}

/* Charges the output that the lease of @turn has @used, in place of what it had @reserved. */
void leaky_pace_settle(struct leaky_pace *pace, u32 reserved, u32 used, u64 turn, u64 next_turn,
		       u64 now)
{
	const struct leaky_rule *rule;

	/* A reset, or a change that left no limit of output, has dropped older reservations. */
	if (leaky_pace_reserved(pace) && turn >= reservation_of(pace)->first_turn)
		reservation_of(pace)->output -= reserved;
	for_each_rule(rule, pace->rules)
		if (rule->unit == LEAKY_LIMIT_OUTPUT)
			rule_charge(pace, rule, used, next_turn, now, now);
}

/* A gap counts only requests that have a turn. */
static u64 units_in(const struct leaky_rule *rule, struct leaky_units units)
{
	return rule->kind == LEAKY_GAP ? 0 : leaky_in_unit(units, rule->unit);
}

/*
 * Charges @extra use that has no turn of its own, and that brings what one piece of work
 * costs to @whole. Returns false if that is past max_stall at some limit. A quota then
 * takes all of it even so, and a rate takes as much as blocks it for max_stall.
 */
bool leaky_pace_surcharge(struct leaky_pace *pace, struct leaky_units extra,
			  struct leaky_units whole, u64 next_turn, u64 now)
{
	u64 longest = pace->rules->max_stall;
	const struct leaky_rule *rule;
	bool within = true;

	for_each_rule(rule, pace->rules) {
		void *usage = leaky_usage_of(pace, rule);
		u64 units = units_in(rule, extra);

		if (!units)
			continue;
		if (!is_quota(rule)) {
			within &= leaky_rate_surcharge(&rule->rate, usage, units, longest, now);
			continue;
		}

		leaky_quota_charge(&rule->quota, usage, units, next_turn, now, now);
		/* A quota is stalled by more than its amount, and then for one window. */
		if (units_in(rule, whole) > rule->quota.amount && rule->quota.window > longest)
			within = false;
	}
	return within;
}

/* A rate gets no refund, since those behind have already waited for that time. */
void leaky_pace_refund(struct leaky_pace *pace, struct leaky_units unused, u64 turn)
{
	const struct leaky_rule *rule;

	for_each_rule(rule, pace->rules)
		if (is_quota(rule))
			leaky_quota_refund(&rule->quota, leaky_usage_of(pace, rule),
					   units_in(rule, unused), turn);
}

/* A lease or a handler call ended at @now, so the gap starts again. There must be one. */
void leaky_pace_start_gap(struct leaky_pace *pace, u64 now)
{
	const struct leaky_rule *gap = pace->rules->gap;
	struct leaky_debt *debt = leaky_usage_of(pace, gap);

	/* Leases that are overdue together need not end in order. */
	debt->paid_until = exact_int(debt->last);
	leaky_rate_charge(&gap->rate, debt, 1, now, now);
}

/*
 * Returns a lower bound on a turn that comes after those @ahead, the first of
 * which is planned for @plan or later. If there may be @refunds, only a quota
 * of requests bounds it. The output of those ahead may turn out to be none.
 */
u64 leaky_pace_expect(const struct leaky_pace *pace, struct leaky_load ahead,
		      struct leaky_need need, bool refunds, u64 plan, u64 now)
{
	const struct leaky_rule *rule;
	u64 turn = 0;

	for_each_rule(rule, pace->rules) {
		u64 before = leaky_in_unit((struct leaky_units){ ahead.cost, ahead.count },
					   rule->unit);
		u64 units = units_needed(rule, need), bound = 0;
		const void *usage = leaky_usage_of(pace, rule);

		if (!is_quota(rule))
			bound = leaky_rate_expect(&rule->rate, usage, before, units, plan, now);
		else if (before + units && (!refunds || rule->unit == LEAKY_LIMIT_REQUESTS))
			bound = leaky_quota_expect(&rule->quota, usage, before + units,
						   max(plan, now));
		turn = max(turn, bound);
	}
	return min(turn, LEAKY_NEVER);
}

u64 __leaky_pace_rested(const struct leaky_pace *pace)
{
	const struct leaky_rule *rule;
	u64 rested = 0;

	for_each_rule(rule, pace->rules) {
		const struct leaky_quota *quota = &rule->quota;
		const void *usage = leaky_usage_of(pace, rule);
		const struct leaky_debt *debt = usage;

		if (is_quota(rule))
			rested = max(rested, leaky_quota_due(quota, usage, quota->amount));
		else
			rested = max(rested, exact_ceil(debt->paid_until));
	}
	return rested;
}

/* Returns the index of the limit that is last to allow the turn. There must be one. */
u32 leaky_pace_slowest(const struct leaky_pace *pace, struct leaky_need need)
{
	const struct leaky_rule *rule = pace->rules->rule;
	u64 due = leaky_pace_due(pace, need);

	while (exact_ceil(rule_due(pace, rule, need)) != due)
		rule++;
	return rule - pace->rules->rule;
}

void leaky_pace_usage(const struct leaky_pace *pace, u64 *used, u64 now)
{
	const struct leaky_rule *rule;

	for_each_rule(rule, pace->rules) {
		const void *usage = leaky_usage_of(pace, rule);

		*used++ = is_quota(rule) ? leaky_quota_used(&rule->quota, usage, now) :
					   leaky_rate_owed(&rule->rate, usage, now);
	}
}

/* Fills in zeroed @refills. */
void leaky_pace_refills(const struct leaky_pace *pace, struct leaky_refill *refills, u64 now)
{
	const struct leaky_rule *rule;

	for_each_rule(rule, pace->rules) {
		struct leaky_refill *refill = &refills[rule - pace->rules->rule];
		u64 moment;

		if (!is_quota(rule))
			continue;
		moment = leaky_quota_refill(&rule->quota, leaky_usage_of(pace, rule), now);
		refill->in_ns = moment == LEAKY_NEVER ? U64_MAX : moment - now;
		if (rule->quota.calendar)
			strscpy(refill->calendar, rule->quota.calendar->text,
				sizeof(refill->calendar));
	}
}

/* Fills in zeroed @resets with the next moment of each calendar, in Unix time. */
void leaky_pace_resets(const struct leaky_pace *pace, u64 *resets, u64 now)
{
	const struct leaky_rule *rule;

	for_each_rule(rule, pace->rules) {
		u64 time;

		if (!is_quota(rule) || !rule->quota.calendar)
			continue;
		time = leaky_quota_period_end(&rule->quota, leaky_usage_of(pace, rule), now);
		resets[rule - pace->rules->rule] = time == LEAKY_NEVER ? U64_MAX : time;
	}
}
