// SPDX-License-Identifier: MIT
/* A snapshot in words and figures, for every kind of output. */
#include "cli.h"

#define ENDING(field) { #field, offsetof(struct leaky_counters, field) }

const struct ending endings[] = {
	ENDING(served), ENDING(full), ENDING(not_free), ENDING(too_late), ENDING(timed_out),
	ENDING(abandoned), ENDING(cancelled), ENDING(interrupted), ENDING(unfit), ENDING(removed),
	ENDING(revoked), {}
};

unsigned long long ended(const struct leaky_info *info, const struct ending *ending)
{
	return *(const __u64 *)((const char *)&info->counters + ending->offset);
}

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
	};

	return name_in(names, ARRAY_SIZE(names), blocker);
}

unsigned int depth(const struct leaky_info *info)
{
	return info->waiting[0] + info->waiting[1] + info->waiting[2];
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

static void add_item(struct text *list, const char *item)
{
	append(list, "%s%s", list->s[0] ? ", " : "", item);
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
	if (extras->reserve)
		add_item(&list, textf("reserve %u%%", extras->reserve).s);
	return list;
}

struct text describe_state(const struct leaky_info *info)
{
	const struct leaky_limit *limit = &info->settings.limits[info->blocked_limit];
	struct text left = rough_time(info->blocked_ns);

	switch (info->blocked_by) {
	case LEAKY_BLOCKED_NONE:
		return textf("free");
	case LEAKY_BLOCKED_LIMIT:
		return textf("next turn in %s, by %s", left.s, describe_limit(limit).s);
	case LEAKY_BLOCKED_HOLD:
		if (!info->hold_pid)
			return textf("held for %s more", left.s);
		return textf("held for %s more, by pid %u", left.s, info->hold_pid);
	case LEAKY_BLOCKED_LEASES:
		return textf("blocked until a lease ends, with %u out", info->active);
	case LEAKY_BLOCKED_HANDLER:
		return textf("blocked until the handler returns");
	default:
		return textf("blocked by something that this command is too old to name");
	}
}
