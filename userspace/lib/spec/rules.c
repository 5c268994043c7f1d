// SPDX-License-Identifier: MIT
/* The limits of a bucket or of its keys, together with the calendars of their quotas. */
#include <stdlib.h>
#include <string.h>

#include "spec.h"

static struct rules rules_from(enum level level, const struct leaky_settings *settings,
			       const struct leaky_refill *refills)
{
	struct rules rules = { .level = level, .settings = *settings };

	for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
		memcpy(rules.resets.text[i], refills[i].calendar, LEAKY_CALENDAR_TEXT_SIZE);
	return rules;
}

struct rules rules_of_bucket(const struct leaky_info *info, enum level level)
{
	struct rules rules = { .level = OF_KEYS, .settings = info->extras.keys };

	if (level == OF_BUCKET)
		return rules_from(level, &info->settings, info->refills);
	memcpy(rules.resets.text, info->key_calendars, sizeof(rules.resets.text));
	return rules;
}

struct rules rules_of_key(const struct leaky_key_info *key)
{
	return rules_from(OF_KEYS, &key->settings, key->refills);
}

const char *level_prefix(enum level level)
{
	return level == OF_KEYS ? "key-" : "";
}

struct text describe_rule(const struct rules *rules, unsigned int i)
{
	const struct leaky_limit *limit = &rules->settings.limits[i];
	const char *prefix = level_prefix(rules->level), *resets = rules->resets.text[i];

	if (!*resets)
		return textf("%s%s", prefix, describe_limit(limit).s);
	return textf("%squota %s/%s resets %s", prefix, amount_text(limit).s,
		     limit->window_ns == MONTH_NS ? "month" : window_text(limit->window_ns).s,
		     resets);
}

struct text describe_rules(const struct rules *rules, unsigned int kind)
{
	struct text text = {};

	for (unsigned int i = 0; i < count_limits(&rules->settings); i++)
		if (!kind || rules->settings.limits[i].kind == kind)
			append(&text, "%s%s", text.s[0] ? ", " : "", describe_rule(rules, i).s);
	return text.s[0] ? text : textf("no %s%s", kind ? level_prefix(rules->level) : "",
					kind_name(kind));
}

/* One limit, in a form that memcmp() can compare. */
struct normal_form {
	struct leaky_limit limit;
	char resets[LEAKY_CALENDAR_TEXT_SIZE];
};

static int compare_forms(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct normal_form));
}

/* Fills in zeroed @forms with the limits of one kind. */
static void normalise(const struct rules *rules, enum leaky_kind kind, struct normal_form *forms)
{
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		struct leaky_limit limit = rules->settings.limits[i];
		uint64_t common = gcd(limit.amount, limit.window_ns);

		if (limit.kind != kind)
			continue;
		if (kind == LEAKY_RATE) {
			limit.amount /= common;
			limit.window_ns /= common;
			limit.burst = limit.burst ?: 1;
		}
		forms[i].limit = limit;
		memcpy(forms[i].resets, rules->resets.text[i], LEAKY_CALENDAR_TEXT_SIZE);
	}
	qsort(forms, LEAKY_LIMITS_MAX, sizeof(*forms), compare_forms);
}

bool same_limits(const struct rules *a, const struct rules *b, enum leaky_kind kind)
{
	struct normal_form of_a[LEAKY_LIMITS_MAX] = {}, of_b[LEAKY_LIMITS_MAX] = {};

	normalise(a, kind, of_a);
	normalise(b, kind, of_b);
	return !memcmp(of_a, of_b, sizeof(of_a));
}

/* Keeps only the quotas that have a calendar, without their amounts. */
static struct rules only_calendars(struct rules rules)
{
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		rules.settings.limits[i].amount = 0;
		if (!rules.resets.text[i][0])
			rules.settings.limits[i].kind = 0;
	}
	return rules;
}

bool same_calendars(const struct rules *a, const struct rules *b)
{
	struct rules of_a = only_calendars(*a), of_b = only_calendars(*b);

	return same_limits(&of_a, &of_b, LEAKY_QUOTA);
}

bool has_calendar(const struct rules *rules)
{
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++)
		if (rules->resets.text[i][0])
			return true;
	return false;
}

bool keep_rules(struct rules *change, const struct rules *old, uint32_t mask, struct text *why)
{
	struct leaky_settings *settings = &change->settings;

	for (unsigned int i = 0; i < count_limits(&old->settings); i++) {
		if (!(mask & kind_mask(old->settings.limits[i].kind)))
			continue;
		if (!add_limit(settings, &old->settings.limits[i], why))
			return refuse(why, "that makes over four limits; %s--%squota none",
				      "drop a kind, as with ", level_prefix(change->level));
		memcpy(change->resets.text[count_limits(settings) - 1], old->resets.text[i],
		       LEAKY_CALENDAR_TEXT_SIZE);
	}
	if (mask & LEAKY_SET_CAPACITY)
		settings->capacity = old->settings.capacity;
	if (mask & LEAKY_SET_MAX_ACTIVE)
		settings->max_active = old->settings.max_active;
	settings->mask |= mask & LEAKY_SET_KEY_ALL;
	return true;
}

/* Working out a calendar runs zdump, so one that the last key also had is used again. */
static bool is_calendar_of(const struct leaky_calendar *calendar, const struct leaky_limit *quota,
			   const char *text)
{
	return calendar->window_ns == quota->window_ns && calendar->flags == quota->flags &&
	       !strcmp(calendar->text, text);
}

bool work_out_calendars(const struct rules *rules, struct calendar_room *room,
			struct leaky_calendars *calendars, struct text *why)
{
	*calendars = (struct leaky_calendars){ .list = (uintptr_t)room->list };
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		const struct leaky_limit *quota = &rules->settings.limits[i];
		struct leaky_calendar *calendar = &room->list[calendars->count];
		const char *text = rules->resets.text[i];

		if (!*text)
			continue;
		if (!is_calendar_of(calendar, quota, text) &&
		    !parse_calendar(text, quota, wall_clock_ns(), calendar, why)) {
			calendar->window_ns = 0;
			return refuse(why, "--resets '%s': %s", text, why->s);
		}
		calendars->count++;
	}
	return true;
}
