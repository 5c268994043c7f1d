// SPDX-License-Identifier: GPL-2.0
/*
 * Saving what a bucket or a key has used, and adding saved usage to another. Times are saved as
 * ages, since they may be from before the clock of the restoring boot began.
 */
#include <linux/hash.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "change.h"

/* Each of the next two fills in uses, all but their limit, and returns how many. */
static u32 save_rate(const struct leaky_rate *rate, struct leaky_debt debt, u64 reserved,
		     bool resting, struct leaky_use *use, u64 now)
{
	u64 paid_until;

	if (reserved)
		leaky_rate_charge(rate, &debt, reserved, now, now);
	paid_until = exact_ceil(debt.paid_until);

	/* A gap has yet to begin if its lease or handler call has not ended. */
	if (!resting)
		*use = (struct leaky_use){ .amount = rate->window };
	else if (paid_until > now)
		*use = (struct leaky_use){ .amount = paid_until - debt.last,
					   .age_ns = now - debt.last };
	return !resting || paid_until > now;
}

static u32 save_quota(const struct leaky_quota *quota, const struct leaky_record *record,
		      u64 reserved, struct leaky_use *uses, u64 now)
{
	u32 count = leaky_quota_save(quota, record, uses, now);

	if (reserved)
		uses[count++] = (struct leaky_use){
			.amount = reserved,
			.until_ns = quota->calendar ? leaky_quota_period_end(quota, record, now) :
						      0,
		};
	return count;
}

static void save_limiter(const struct leaky_limiter *limiter, struct leaky_usage *usage,
			 struct leaky_use *uses, u64 now)
{
	const struct leaky_rules *rules = leaky_rules_of(limiter);
	u64 output = leaky_pace_reserved(limiter->pace);
	const struct leaky_rule *rule;
	u32 count = 0, more;

	for_each_rule(rule, rules) {
		u64 reserved = rule->unit == LEAKY_LIMIT_OUTPUT ? output : 0;
		const void *used = leaky_usage_of(limiter->pace, rule);
		const struct leaky_debt *debt = used;

		if (rule->kind == LEAKY_QUOTA)
			more = save_quota(&rule->quota, used, reserved, uses + count, now);
		else
			more = save_rate(&rule->rate, *debt, reserved,
					 rule != rules->gap || !limiter->active, uses + count, now);
		while (more--)
			uses[count++].limit = rule - rules->rule;
	}
	usage->count = count;
	memset(&usage->following, 0, sizeof(usage->following));
	leaky_follow_info(limiter, &usage->following, now);
	usage->hold_ns = max(limiter->held_until, now) - now;
}

/* Fills in @usage for the bucket or key that it names. @uses has room for the most there can be. */
int leaky_line_save(struct leaky_line *line, struct leaky_usage *usage, struct leaky_use *uses,
		    u64 now)
{
	struct leaky_settings settings = line->config.settings;
	struct leaky_key *key = NULL;

	if (usage->flags != LEAKY_USAGE_BUCKET) {
		key = leaky_keys_select(line->keys, usage->flags,
					(struct leaky_key_name){ usage->name, usage->len }, now);
		if (IS_ERR(key))
			return PTR_ERR(key);
		leaky_line_key_settings(line, key, &settings);
		usage->flags = LEAKY_KEY_NEXT;
		usage->len = key->len;
		memcpy_and_pad(usage->name, sizeof(usage->name), key->name, key->len, 0);
	}

	usage->instance = line->instance;
	usage->now_ns = now;
	memcpy(usage->limits, settings.limits, sizeof(usage->limits));
	save_limiter(leaky_limiter_of(line, key), usage, uses, now);
	return 0;
}

/* Uses go by limit and then from old to new, and a rate has only one. */
static bool uses_valid(const struct leaky_restore *restore)
{
	const struct leaky_use *use, *uses = restore->uses;

	for (use = uses; use < uses + restore->usage->count; use++) {
		bool quota = use->limit < restore->rules->count &&
			     restore->rules->rule[use->limit].kind == LEAKY_QUOTA;

		if (use->limit >= restore->rules->count || use->reserved ||
		    use->amount >= (quota ? LEAKY_USE_MAX : LEAKY_NEVER) ||
		    use->age_ns >= LEAKY_NEVER || use->until_ns > (quota ? LEAKY_NEVER : 0))
			return false;
		if (use == uses || use->limit > use[-1].limit)
			continue;
		if (use->limit < use[-1].limit || !quota || use->age_ns > use[-1].age_ns)
			return false;
	}
	return true;
}

/* Checks @usage and its @uses, which must outlast @restore. Free that even if this fails. */
int leaky_restore_prepare(struct leaky_restore *restore, const struct leaky_usage *usage,
			  const struct leaky_use *uses)
{
	static const struct leaky_change none;
	struct leaky_settings saved = { .mask = LEAKY_SET_LIMITS }, sorted;

	*restore = (struct leaky_restore){ usage, uses };
	memcpy(saved.limits, usage->limits, sizeof(saved.limits));
	if (leaky_settings_merge_key(&sorted, &none.settings, &saved, true) ||
	    memcmp(sorted.limits, saved.limits, sizeof(saved.limits)) || !usage->instance)
		return -EINVAL;

	restore->reply.count = usage->following.count;
	memcpy(restore->reply.allowances, usage->following.allowances,
	       sizeof(restore->reply.allowances));
	if (!leaky_reply_valid(&restore->reply) || usage->following.reserved)
		return -EINVAL;

	restore->rules = leaky_rules_for_key(&saved, &none, NULL);
	restore->scratch = kmalloc(struct_size(restore->scratch, slots, LEAKY_SLOTS_MAX),
				   GFP_KERNEL_ACCOUNT);
	if (!restore->rules || !restore->scratch)
		return -ENOMEM;
	return uses_valid(restore) ? 0 : -EINVAL;
}

void leaky_restore_free(struct leaky_restore *restore)
{
	leaky_rules_put(restore->rules);
	kfree(restore->scratch);
}

/* Converts a saved debt to this rate as a change would, and adds it to the present debt. */
static void restore_rate(const struct leaky_rules *rules, const struct leaky_rate *rate,
			 struct leaky_debt *debt, const struct leaky_rate *old,
			 const struct leaky_use *use, u64 now)
{
	struct leaky_debt saved = { .paid_until = exact_int(use->amount) };
	struct leaky_exact left;

	saved = leaky_rate_inherit(rate, old, &saved, rules->max_stall);
	left = exact_sub(saved.paid_until, exact_int(use->age_ns), rate->amount);
	if (!exact_ceil(left))
		return;

	debt->last = max(debt->last, now - min(now, use->age_ns));
	if (debt->paid_until.whole < now)
		debt->paid_until = exact_int(now);
	debt->paid_until = exact_add(debt->paid_until, left, rate->amount);
}

/* Adds to the limits that remain, but to only one quota. Returns whether all are done. */
static bool restore_pace(struct leaky_restore *restore, struct leaky_pace *pace, u64 next_turn,
			 u64 now)
{
	const struct leaky_use *end = restore->uses + restore->usage->count;
	const struct leaky_rule *matches[LEAKY_LIMITS_MAX];

	leaky_rules_match(pace->rules, restore->rules, matches);
	while (restore->done < pace->rules->count) {
		const struct leaky_rule *rule = &pace->rules->rule[restore->done];
		const struct leaky_rule *was = matches[restore->done++];
		struct leaky_saved saved = { restore->uses };
		void *usage = leaky_usage_of(pace, rule);

		if (!was)
			continue;
		while (saved.uses < end && saved.uses->limit < was - restore->rules->rule)
			saved.uses++;
		while (saved.uses + saved.count < end &&
		       saved.uses[saved.count].limit == was - restore->rules->rule)
			saved.count++;

		if (saved.count && rule->kind == LEAKY_QUOTA) {
			saved.window = was->quota.window;
			leaky_quota_restore(&rule->quota, usage, restore->scratch, saved,
					    next_turn, now);
			break;
		}
		if (saved.count)
			restore_rate(pace->rules, &rule->rate, usage, &was->rate, saved.uses, now);
	}
	return restore->done == pace->rules->count;
}

static bool has_usage_of(const struct leaky_line *line, u64 instance)
{
	u32 i;

	for (i = 0; i < LEAKY_RESTORED_MAX; i++)
		if (line->restored[i] == instance)
			return true;
	return instance == line->instance;
}

static void restore_following(const struct leaky_restore *restore, struct leaky_line *line,
			      struct leaky_key *key, u64 now)
{
	if (!key)
		leaky_line_start_following(line, now);
	leaky_line_follow(line, NULL, key, &restore->reply, now);
	leaky_follow_restore(leaky_limiter_of(line, key)->follow, &restore->usage->following,
			     line->config.settings.max_stall_ns, now);
}

/*
 * Adds the usage to an up-to-date @key, or to the bucket if that is NULL. The key must have
 * a follow state if leaky_usage_follows(). A quota is long work, so this returns -EAGAIN after
 * each, and must then be called again before the limits change.
 */
int leaky_restore_commit(struct leaky_restore *restore, struct leaky_line *line,
			 struct leaky_key *key, u64 now)
{
	struct leaky_pace *pace = leaky_limiter_of(line, key)->pace;
	const struct leaky_usage *usage = restore->usage;
	u32 hash = hash_64(usage->instance, 32) ?: 1;

	line->follows |= leaky_usage_follows(usage);
	if (has_usage_of(line, usage->instance))
		return -EALREADY;
	/* A restore that was cut short can simply be run again. */
	if (key && key->restored == hash)
		return 0;

	if (!restore_pace(restore, pace, line->limiter.turns + 1, now)) {
		leaky_line_unblock(line, key, now);
		return -EAGAIN;
	}
	if (leaky_usage_follows(usage))
		restore_following(restore, line, key, now);
	leaky_margin_raise(&line->margin, LEAKY_NEWS_BUCKET | LEAKY_NEWS_KEYS, now);
	if (key) {
		key->restored = hash;
	} else {
		memmove(line->restored + 1, line->restored,
			sizeof(line->restored) - sizeof(*line->restored));
		line->restored[0] = usage->instance;
	}
	/* This also does what leaky_line_unblock() does. */
	return leaky_line_hold(line, key, min(usage->hold_ns, line->config.settings.max_stall_ns),
			       now);
}
