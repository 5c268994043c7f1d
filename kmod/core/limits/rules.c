// SPDX-License-Identifier: GPL-2.0
/* Turns valid and complete settings into the rules that a pace follows. */
#include <linux/bitops.h>
#include <linux/limits.h>
#include <linux/slab.h>

#include "credit.h"
#include "rules.h"

/* Keys are many, so their quotas keep a coarser record. */
#define BUCKET_GRAINS	100
#define KEY_GRAINS	10
/* No turn is stale before this age. */
#define FRESH_MIN_NS	(100 * NSEC_PER_MSEC)

static_assert(BUCKET_GRAINS + 2 <= LEAKY_SLOTS_MAX);
static_assert(LEAKY_LIMITS_MAX * LEAKY_SLOTS_MAX <= LEAKY_USES_MAX);
static_assert(LEAKY_LIMITS_MAX * (KEY_GRAINS + 3) <= LEAKY_KEY_USES_MAX && KEY_GRAINS + 2 <= 16);

/* Returns what is left of @amount when @reserve percent are kept back, rounded down. */
u64 leaky_unreserved(u64 amount, u32 reserve)
{
	return mul_u64_u32_div(amount, 100 - reserve, 100);
}

/* Notes the most that one request can have of what @rule counts. */
static void bound_size(struct leaky_rules *rules, const struct leaky_rule *rule, u64 for_most,
		       u64 for_high)
{
	u32 *most = rule->unit == LEAKY_LIMIT_OUTPUT ? rules->max_output : rules->max_cost;

	if (rule->unit == LEAKY_LIMIT_REQUESTS)
		return;

	most[false] = min_t(u64, most[false], for_most);
	most[true] = min_t(u64, most[true], for_high);
}

static void init_quota(struct leaky_rules *rules, struct leaky_rule *rule,
		       const struct leaky_limit *limit, u32 reserve, u32 grains)
{
	u64 rest = leaky_unreserved(limit->amount, reserve);

	leaky_quota_init(&rule->quota, limit, grains, rules->calendars);
	rule->kept_back = limit->amount - rest;
	rules->shortest_window = min(rules->shortest_window, limit->window_ns);
	rules->usage_size += sizeof(struct leaky_record) +
			     rule->quota.slots * sizeof(struct leaky_slot);
	bound_size(rules, rule, rest, limit->amount);
}

static void init_rate(struct leaky_rules *rules, struct leaky_rule *rule,
		      const struct leaky_limit *limit, u32 reserve, u64 slack)
{
	u64 burst = max(limit->burst, 1ULL), most;

	leaky_rate_init(&rule->rate, limit, slack);
	rule->kept_back = burst - max(leaky_unreserved(burst, reserve), 1ULL);
	rules->usage_size += sizeof(struct leaky_debt);
	most = max(leaky_rate_units(&rule->rate, rules->max_stall), 1ULL);
	bound_size(rules, rule, most, most);
	if (rule->unit == LEAKY_LIMIT_OUTPUT)
		rules->max_reserved = min_t(u64, rules->max_reserved, burst);
}

/* A rate remembers for as long as it takes to pay for its burst, or for a larger cost. */
static void note_memory(struct leaky_rules *rules, const struct leaky_rule *rule)
{
	const struct leaky_rate *rate = &rule->rate;
	u64 memory = rule->kind == LEAKY_QUOTA ? rule->quota.window :
		     exact_ceil(exact_add(rate->burst_time, rate->period, rate->amount));

	if (memory > LEAKY_BRIEF_NS) {
		rules->lasting.cost |= !rule->unit;
		rules->lasting.requests |= rule->unit == LEAKY_LIMIT_REQUESTS;
		rules->lasting.output |= rule->unit == LEAKY_LIMIT_OUTPUT;
	} else if (rule->kind == LEAKY_RATE && rule->unit != LEAKY_LIMIT_REQUESTS) {
		rules->brief_cost = min_t(u64, rules->brief_cost,
					  leaky_rate_units(rate, LEAKY_BRIEF_NS));
	}
}

/* Returns the longest that any rate takes to pay for a request. */
static u64 slowest_rate(const struct leaky_rules *rules, u32 cost, u32 output)
{
	const struct leaky_rule *rule;
	u64 paid = 0;

	for_each_rule(rule, rules) {
		u64 units = leaky_in_unit((struct leaky_units){ cost, 1, output }, rule->unit);
		const struct leaky_rate *rate = &rule->rate;

		if (rule->kind == LEAKY_RATE)
			paid = max(paid, exact_ceil(exact_mul(rate->period, units, rate->amount)));
	}
	return paid;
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
	rules->brief_cost = U32_MAX;
	memset32(rules->max_cost, U32_MAX, ARRAY_SIZE(rules->max_cost));
	memset32(rules->max_output, U32_MAX, ARRAY_SIZE(rules->max_output));
	rules->max_reserved = U32_MAX;
	rules->shortest_window = LEAKY_NEVER;
	for_each_rule(rule, rules) {
		bool gap = limit->kind == LEAKY_GAP;

		rule->kind = limit->kind;
		rule->unit = gap ? LEAKY_LIMIT_REQUESTS : limit->flags;
		rule->offset = rules->usage_size;
		if (limit->kind == LEAKY_QUOTA)
			init_quota(rules, rule, limit, reserve, grains);
		else
			init_rate(rules, rule, limit, reserve, gap ? 0 : bucket->slack_ns);
		note_memory(rules, rule);
		rules->gap = gap ? rule : NULL;
		rules->plain = count == 1 && rule->kind == LEAKY_RATE && !rule->unit &&
			       !rule->kept_back;
		rules->counts_output |= rule->unit == LEAKY_LIMIT_OUTPUT;
		limit++;
	}
	if (rules->counts_output)
		rules->usage_size += sizeof(struct leaky_reservation);
	rules->longest_period = slowest_rate(rules, 1, 1);
	set_caps(rules, settings, reserve);
	return rules;
}

/* Each named key is taken to have a server of its own. Otherwise the bucket has one. */
static void set_follow(struct leaky_rules *rules, const struct leaky_extras *extras, bool of_key)
{
	rules->follow = extras->follow && of_key == (extras->key_by == LEAKY_KEY_BY_REQUEST);
	rules->simple = !rules->max_active[false] && !rules->counts_output && !rules->follow;
}

/* These two return rules with one user, or NULL. */
struct leaky_rules *leaky_rules_for_bucket(const struct leaky_change *config, bool gate,
					   struct leaky_calendar_set *calendars)
{
	struct leaky_rules *rules = rules_alloc(&config->settings, &config->settings,
						config->extras.reserve, BUCKET_GRAINS, calendars);

	if (!rules)
		return NULL;

	/* A handler takes one call at a time. */
	if (!gate)
		memset32(rules->max_active, 1, ARRAY_SIZE(rules->max_active));
	/* A shared bucket has no reserve, so the cap is the same for every priority. */
	rules->shared_cap = config->extras.shared_max_active;
	if (rules->shared_cap)
		memset32(rules->max_active,
			 min_not_zero(rules->max_active[true], config->extras.shared_max_active),
			 ARRAY_SIZE(rules->max_active));
	set_follow(rules, &config->extras, false);
	return rules;
}

/* Makes room for a key's credit in each pace, before the reservation that may end it. */
static void share_key(struct leaky_rules *rules)
{
	rules->shared_key = true;
	rules->credit_offset = rules->usage_size -
			       (rules->counts_output ? sizeof(struct leaky_reservation) : 0);
	rules->usage_size += sizeof(struct leaky_key_credit_state);
	/* The short path knows nothing of a key's credit. */
	rules->simple &= !leaky_rules_limit(rules);
}

struct leaky_rules *leaky_rules_for_key(const struct leaky_settings *settings,
					const struct leaky_change *config,
					struct leaky_calendar_set *calendars)
{
	struct leaky_rules *rules = rules_alloc(settings, &config->settings, 0, KEY_GRAINS,
						calendars);

	if (!rules)
		return NULL;

	/* A key has no margin. */
	if (leaky_rules_last(rules))
		rules->brief_cost = 0;
	set_follow(rules, &config->extras, true);
	if (leaky_shares_keys(&config->extras))
		share_key(rules);
	return rules;
}

void leaky_rules_put(struct leaky_rules *rules)
{
	if (!rules || --rules->users)
		return;

	leaky_calendars_put(rules->calendars);
	kfree(rules);
}

static __always_inline u64 time_to_pay(const struct leaky_rules *rules, u32 cost, u32 output)
{
	if (likely(cost == 1 && output == 1))
		return rules->longest_period;
	return slowest_rate(rules, cost, output);
}

/* Returns the age past which a turn is stale, or zero if it never is. @key may be NULL. */
u64 leaky_rules_fresh(const struct leaky_rules *bucket, const struct leaky_rules *key, u32 cost,
		      u32 output)
{
	u64 paid = time_to_pay(bucket, cost, output), window = bucket->shortest_window;

	if (key) {
		paid = max(paid, time_to_pay(key, cost, output));
		window = min(window, key->shortest_window);
	}
	if (!paid && window == LEAKY_NEVER)
		return 0;
	return max_t(u64, paid ? paid / 2 : div_u64(window, 100), FRESH_MIN_NS);
}

static u64 window_of(const struct leaky_rule *rule)
{
	return rule->kind == LEAKY_QUOTA ? rule->quota.window : rule->rate.window;
}

static u64 amount_of(const struct leaky_rule *rule)
{
	return rule->kind == LEAKY_QUOTA ? rule->quota.amount : rule->rate.amount;
}

static bool same_unit(const struct leaky_rule *a, const struct leaky_rule *b)
{
	return a->kind == b->kind && a->unit == b->unit;
}

static bool same_window(const struct leaky_rule *a, const struct leaky_rule *b)
{
	return same_unit(a, b) && window_of(a) == window_of(b);
}

static bool same_but_for_unit(const struct leaky_rule *a, const struct leaky_rule *b)
{
	return a->kind == b->kind && window_of(a) == window_of(b) && amount_of(a) == amount_of(b);
}

static bool same_limit(const struct leaky_rule *a, const struct leaky_rule *b)
{
	return same_unit(a, b) && same_but_for_unit(a, b);
}

/* Finds the first rule of @old that is @alike and not yet in @taken, and sets its bit there. */
static const struct leaky_rule *take_rule(const struct leaky_rules *old, unsigned long *taken,
					  const struct leaky_rule *rule,
					  bool (*alike)(const struct leaky_rule *a,
							const struct leaky_rule *b))
{
	const struct leaky_rule *was;

	for_each_rule(was, old)
		if (alike(was, rule) && !__test_and_set_bit(was - old->rule, taken))
			return was;
	return NULL;
}

/* The longest quota remembers the most, so any number of new ones may take its record. */
static const struct leaky_rule *longest_quota(const struct leaky_rules *old,
					      const struct leaky_rule *rule)
{
	const struct leaky_rule *was, *longest = NULL;

	for_each_rule(was, old)
		if (same_unit(was, rule) && (!longest || window_of(was) > window_of(longest)))
			longest = was;
	return longest;
}

/* Gives each of @rules the one of @old whose usage it takes over, or NULL. */
void leaky_rules_match(const struct leaky_rules *rules, const struct leaky_rules *old,
		       const struct leaky_rule **matches)
{
	const struct leaky_rule *rule = rules->rule;
	unsigned long taken = 0;
	u32 i;

	for (i = 0; i < rules->count; i++)
		matches[i] = take_rule(old, &taken, &rule[i], same_limit);
	for (i = 0; i < rules->count; i++)
		matches[i] = matches[i] ?: take_rule(old, &taken, &rule[i], same_window);
	for (i = 0; i < rules->count; i++)
		matches[i] = matches[i] ?: take_rule(old, &taken, &rule[i], same_but_for_unit);
	for (i = 0; i < rules->count; i++) {
		if (!matches[i] && rule[i].kind == LEAKY_QUOTA)
			matches[i] = longest_quota(old, &rule[i]);
		else if (!matches[i])
			matches[i] = take_rule(old, &taken, &rule[i], same_unit);
	}
}
