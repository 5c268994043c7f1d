// SPDX-License-Identifier: MIT
/* A snapshot in words and figures, for every kind of output. */
#include "show.h"

#define ENDING(name) { #name, FIELD(struct leaky_info, counters.name) }

const struct ending endings[] = {
	ENDING(served), ENDING(full), ENDING(not_free), ENDING(too_late), ENDING(timed_out),
	ENDING(abandoned), ENDING(cancelled), ENDING(interrupted), ENDING(unfit), ENDING(removed),
	ENDING(revoked), {}
};

/* A newer module may report what this command has no word for. */
static const char *name_in(const char *const *names, size_t count, size_t i)
{
	return i < count ? names[i] : "unknown";
}

const char *priority_name(enum leaky_priority priority)
{
	static const char *const names[] = {
		[LEAKY_PRIORITY_NORMAL] = "normal",
		[LEAKY_PRIORITY_HIGH] = "high",
		[LEAKY_PRIORITY_LOW] = "low",
	};

	return name_in(names, ARRAY_SIZE(names), priority);
}

const char *blocker_name(enum leaky_blocker blocker)
{
	static const char *const names[] = {
		[LEAKY_BLOCKED_NONE] = "none",
		[LEAKY_BLOCKED_LIMIT] = "limit",
		[LEAKY_BLOCKED_HOLD] = "hold",
		[LEAKY_BLOCKED_LEASES] = "leases",
		[LEAKY_BLOCKED_HANDLER] = "handler",
		[LEAKY_BLOCKED_KEYS] = "keys",
		[LEAKY_BLOCKED_CLOSED] = "closed",
		[LEAKY_BLOCKED_CREDIT] = "credit",
		[LEAKY_BLOCKED_MARGIN] = "margin",
		[LEAKY_BLOCKED_ALLOWANCE] = "allowance",
		[LEAKY_BLOCKED_SPACING] = "spacing",
		[LEAKY_BLOCKED_REPLIES] = "replies",
	};

	return name_in(names, ARRAY_SIZE(names), blocker);
}

/* A true cost, a charge or a lower amount can leave more on record than the quota allows. */
unsigned long long left_of(const struct leaky_limit *quota, unsigned long long used)
{
	return used < quota->amount ? quota->amount - used : 0;
}

bool will_refill(const struct leaky_refill *refill)
{
	return refill->in_ns && refill->in_ns != UINT64_MAX;
}

struct text describe_room(const struct leaky_limit *limit, unsigned long long used,
			  const struct leaky_refill *refill)
{
	struct text text;

	if (limit->kind != LEAKY_QUOTA)
		return (struct text){};
	text = textf(", %llu used, %llu left", used, left_of(limit, used));
	if (will_refill(refill))
		append(&text, ", %s back in %s", refill->calendar[0] ? "all" : "some",
		       rough_time(refill->in_ns).s);
	else if (refill->in_ns)
		append(&text, ", and its calendar has run out");
	return text;
}

unsigned long long count_waits(const struct leaky_waits *waits)
{
	unsigned long long count = 0;

	for (int bin = 0; bin < LEAKY_WAIT_BINS; bin++)
		count += waits->bins[bin];
	return count;
}

unsigned long long percentile(const struct leaky_waits *waits, unsigned int percent)
{
	unsigned long long rank = (count_waits(waits) * percent + 99) / 100, seen = 0;

	for (int bin = 0; bin < LEAKY_WAIT_BINS - 1; bin++) {
		unsigned long long end = bin ? LEAKY_WAIT_BIN_NS(bin + 1) : 0;

		seen += waits->bins[bin];
		if (seen >= rank)
			return end < waits->max_ns ? end : waits->max_ns;
	}
	return waits->max_ns;
}

static void add_rules(struct text *list, const struct rules *rules)
{
	for (unsigned int i = 0; i < count_limits(&rules->settings); i++)
		add_item(list, describe_rule(rules, i).s);
	if (rules->settings.max_active)
		add_item(list, textf("%smax-active %u", level_prefix(rules->level),
				     rules->settings.max_active).s);
}

struct text describe_limits(const struct leaky_info *info)
{
	struct rules own = rules_of_bucket(info, OF_BUCKET), keys = rules_of_bucket(info, OF_KEYS);
	const struct leaky_extras *extras = &info->extras;
	struct text list = {};

	add_rules(&list, &own);
	add_rules(&list, &keys);
	if (extras->key_by > LEAKY_KEY_BY_REQUEST)
		add_item(&list, textf("key-by %s", key_by_name(extras->key_by)).s);
	else if (extras->key_by && !count_limits(&keys.settings) && !keys.settings.max_active)
		add_item(&list, "fair");
	if (extras->follow)
		add_item(&list, "follow");
	if (extras->reserve)
		add_item(&list, textf("reserve %u%%", extras->reserve).s);
	if (extras->shared_max_active)
		add_item(&list, textf("shared-max-active %u", extras->shared_max_active).s);
	if (is_shared(info))
		add_item(&list, textf("shared as %s", extras->shared).s);
	return list;
}

/* Describes the blockers that a bucket and a key have in common. */
static struct text describe_blocker(enum leaky_blocker blocker, uint64_t ns,
				    const struct rules *rules, unsigned int limit,
				    unsigned int active, const struct leaky_following *following)
{
	switch (blocker) {
	case LEAKY_BLOCKED_NONE:
		return textf("free");
	case LEAKY_BLOCKED_LIMIT:
		return textf("next turn in %s, by %s", rough_time(ns).s,
			     describe_rule(rules, limit).s);
	case LEAKY_BLOCKED_HOLD:
		return textf("held for %s more", rough_time(ns).s);
	case LEAKY_BLOCKED_LEASES:
		return textf("blocked until a lease ends, with %u out", active);
	case LEAKY_BLOCKED_HANDLER:
		return textf("blocked until the handler returns");
	case LEAKY_BLOCKED_ALLOWANCE:
		return textf("next turn in %s, by the server's %s", rough_time(ns).s,
			     name_allowance(&following->allowances[limit]).s);
	case LEAKY_BLOCKED_SPACING:
		return textf("next turn in %s, by the spacing that refusals have taught",
			     rough_time(ns).s);
	case LEAKY_BLOCKED_REPLIES:
		return textf("blocked until the server replies, with %u out", following->out);
	default:
		return textf("blocked by something that this command is too old to name");
	}
}

struct text describe_state(const struct leaky_info *info)
{
	struct rules rules = rules_of_bucket(info, OF_BUCKET);
	enum leaky_blocker blocker = info->blocker;
	struct text text;

	if (blocker == LEAKY_BLOCKED_CLOSED)
		return textf("closed until 'leaky restore' gives back its saved usage, %s%s' %s",
			     "or 'leaky resume ", info->name, "opens it without");
	if (blocker == LEAKY_BLOCKED_CREDIT)
		return describe_lack_of_credit(info);
	if (blocker == LEAKY_BLOCKED_MARGIN)
		return textf("its margin is used up, so turns wait until its use is saved");
	if (blocker == LEAKY_BLOCKED_KEYS && !info->blocked_ns)
		return textf("each key that waits is blocked until its own work ends");
	if (blocker == LEAKY_BLOCKED_KEYS)
		return textf("next turn in %s, by the keys' own limits and holds",
			     rough_time(info->blocked_ns).s);
	text = describe_blocker(blocker, info->blocked_ns, &rules, info->blocked_limit,
				info->active, &info->following);
	if (blocker == LEAKY_BLOCKED_HOLD && info->hold_pid)
		append(&text, ", by pid %u", info->hold_pid);
	return text;
}

struct text describe_key_state(const struct leaky_key_info *key)
{
	struct rules rules = rules_of_key(key);

	if (key->blocked_by == LEAKY_BLOCKED_CREDIT)
		return describe_wait_for_credit(key->blocked_ns, key_depth(key));
	return describe_blocker(key->blocked_by, key->blocked_ns, &rules, key->blocked_limit,
				key->active, &key->following);
}
