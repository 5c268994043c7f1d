// SPDX-License-Identifier: GPL-2.0
/* From valid and complete settings to the rules that a pace follows. */
#include <linux/bitops.h>
#include <linux/limits.h>
#include <linux/slab.h>

#include "rules.h"

/* Keys are many, so their quotas keep a coarser record. */
#define BUCKET_GRAINS	100
#define KEY_GRAINS	10

static_assert(BUCKET_GRAINS + 2 <= LEAKY_SLOTS_MAX);
static_assert(LEAKY_LIMITS_MAX * LEAKY_SLOTS_MAX <= LEAKY_USES_MAX);
static_assert(LEAKY_LIMITS_MAX * (KEY_GRAINS + 2) <= LEAKY_KEY_USES_MAX && KEY_GRAINS + 2 <= 16);

/* Returns what is left of @amount when @reserve percent are kept back, rounded down. */
u64 leaky_unreserved(u64 amount, u32 reserve)
{
	return mul_u64_u32_div(amount, 100 - reserve, 100);
}

static void lower_max_cost(struct leaky_rules *rules, u64 for_most, u64 for_high)
{
	rules->max_cost[false] = min_t(u64, rules->max_cost[false], for_most);
	rules->max_cost[true] = min_t(u64, rules->max_cost[true], for_high);
}

static void init_quota(struct leaky_rules *rules, struct leaky_rule *rule,
		       const struct leaky_limit *limit, u32 reserve, u32 grains)
{
	u64 rest = leaky_unreserved(limit->amount, reserve);

	leaky_quota_init(&rule->quota, limit, grains, rules->calendars);
	rule->reserved = limit->amount - rest;
	rules->usage_size += sizeof(struct leaky_record) +
			     rule->quota.slots * sizeof(struct leaky_slot);
	if (rule->counts_cost)
		lower_max_cost(rules, rest, limit->amount);
}

static void init_rate(struct leaky_rules *rules, struct leaky_rule *rule,
		      const struct leaky_limit *limit, u32 reserve, u64 slack)
{
	u64 burst = max(limit->burst, 1ULL), max_cost;

	leaky_rate_init(&rule->rate, limit, slack);
	rule->reserved = burst - max(leaky_unreserved(burst, reserve), 1ULL);
	rules->usage_size += sizeof(struct leaky_debt);
	max_cost = max(leaky_rate_units(&rule->rate, rules->max_stall), 1ULL);
	if (rule->counts_cost)
		lower_max_cost(rules, max_cost, max_cost);
}

static void set_caps(struct leaky_rules *rules, const struct leaky_settings *settings, u32 reserve)
{
	rules->capacity[false] = leaky_unreserved(settings->capacity, reserve);
	rules->capacity[true] = settings->capacity;
	rules->max_active[false] = rules->gap ? 1 : leaky_unreserved(settings->max_active, reserve);
	rules->max_active[true] = rules->gap ? 1 : settings->max_active;
}

/* The slack and max_stall are those of @bucket. */
static struct leaky_rules *rules_alloc(const struct leaky_settings *settings,
				       const struct leaky_settings *bucket, u32 reserve, u32 grains,
				       struct leaky_calendar_set *calendars)
{
	const struct leaky_limit *limit = settings->limits;
	struct leaky_rules *rules;
	struct leaky_rule *rule;
	u32 count = 0;

	while (count < LEAKY_LIMITS_MAX && limit[count].kind)
		count++;
	rules = kzalloc(struct_size(rules, rule, count), GFP_KERNEL_ACCOUNT);
	if (!rules)
		return NULL;

	rules->users = 1;
	rules->count = count;
	rules->calendars = leaky_calendars_get(calendars);
	rules->max_stall = bucket->max_stall_ns;
	memset32(rules->max_cost, U32_MAX, ARRAY_SIZE(rules->max_cost));
	for_each_rule(rule, rules) {
		bool gap = limit->kind == LEAKY_GAP;

		rule->kind = limit->kind;
		rule->counts_cost = !gap && !(limit->flags & LEAKY_LIMIT_REQUESTS);
		rule->offset = rules->usage_size;
		if (limit->kind == LEAKY_QUOTA)
			init_quota(rules, rule, limit, reserve, grains);
		else
			init_rate(rules, rule, limit, reserve, gap ? 0 : bucket->slack_ns);
		rules->gap = gap ? rule : NULL;
		rules->plain = count == 1 && rule->kind == LEAKY_RATE && rule->counts_cost &&
			       !rule->reserved;
		limit++;
	}
	set_caps(rules, settings, reserve);
	return rules;
}

/* These two return rules with one user, or NULL. */
struct leaky_rules *leaky_rules_for_bucket(const struct leaky_settings *settings, u32 reserve,
					   bool gate, struct leaky_calendar_set *calendars)
{
	struct leaky_rules *rules;

	rules = rules_alloc(settings, settings, reserve, BUCKET_GRAINS, calendars);
	/* A handler takes one call at a time. */
	if (rules && !gate)
		memset32(rules->max_active, 1, ARRAY_SIZE(rules->max_active));
	return rules;
}

struct leaky_rules *leaky_rules_for_key(const struct leaky_settings *settings,
					const struct leaky_settings *bucket,
					struct leaky_calendar_set *calendars)
{
	return rules_alloc(settings, bucket, 0, KEY_GRAINS, calendars);
}

void leaky_rules_put(struct leaky_rules *rules)
{
	if (!rules || --rules->users)
		return;

	leaky_calendars_put(rules->calendars);
	kfree(rules);
}

static u64 window_of(const struct leaky_rule *rule)
{
	return rule->kind == LEAKY_QUOTA ? rule->quota.window : rule->rate.window;
}

/* Finds the rule of @old that @rule succeeds, and sets its bit in @taken. */
static const struct leaky_rule *match_rule(const struct leaky_rules *old, unsigned long *taken,
					   const struct leaky_rule *rule, bool same_window)
{
	const struct leaky_rule *was;

	for_each_rule(was, old) {
		if (was->kind != rule->kind || was->counts_cost != rule->counts_cost)
			continue;
		if (same_window && window_of(was) != window_of(rule))
			continue;
		if (!__test_and_set_bit(was - old->rule, taken))
			return was;
	}
	return NULL;
}

/* Gives each of @rules the one of @old whose usage it takes over, by window and then by order. */
void leaky_rules_match(const struct leaky_rules *rules, const struct leaky_rules *old,
		       const struct leaky_rule **matches)
{
	unsigned long taken = 0;
	u32 i;

	for (i = 0; i < rules->count; i++)
		matches[i] = match_rule(old, &taken, &rules->rule[i], true);
	for (i = 0; i < rules->count; i++)
		matches[i] = matches[i] ?: match_rule(old, &taken, &rules->rule[i], false);
}
