// SPDX-License-Identifier: MIT
/* A list of limits, and each limit as text. */
#include "parse.h"

static const struct {
	const char *name;
	uint32_t mask;
} kinds[] = {
	[0]		= { "limit", 0 },
	[LEAKY_RATE]	= { "rate", LEAKY_SET_RATES },
	[LEAKY_QUOTA]	= { "quota", LEAKY_SET_QUOTAS },
	[LEAKY_GAP]	= { "gap", LEAKY_SET_GAP },
};

const struct unit_info units[UNITS] = {
	[UNIT_COST]	= { "cost", "", 0, offsetof(struct leaky_units, cost) },
	[UNIT_REQUESTS]	= { "requests", "req", LEAKY_LIMIT_REQUESTS,
			    offsetof(struct leaky_units, requests) },
	[UNIT_OUTPUT]	= { "output", " output", LEAKY_LIMIT_OUTPUT,
			    offsetof(struct leaky_units, output) },
};

enum unit unit_with(uint32_t flags)
{
	for (enum unit unit = 0; unit < UNITS; unit++)
		if (flags & units[unit].flags)
			return unit;
	return UNIT_COST;
}

enum unit unit_of(const struct leaky_limit *limit)
{
	return unit_with(limit->flags);
}

enum unit unit_counted_by(const struct leaky_limit *limit)
{
	return limit->kind == LEAKY_GAP ? UNIT_REQUESTS : unit_of(limit);
}

unsigned long long amount_in(const struct leaky_units *amount, enum unit unit)
{
	return *(const __u64 *)((const char *)amount + units[unit].offset);
}

void set_amount(struct leaky_units *amount, enum unit unit, uint64_t value)
{
	*(__u64 *)((char *)amount + units[unit].offset) = value;
}

uint32_t kind_mask(enum leaky_kind kind)
{
	return kind < ARRAY_SIZE(kinds) ? kinds[kind].mask : 0;
}

const char *kind_name(enum leaky_kind kind)
{
	return kind < ARRAY_SIZE(kinds) ? kinds[kind].name : "unknown";
}

uint64_t gcd(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

unsigned int count_limits(const struct leaky_settings *settings)
{
	unsigned int count = 0;

	while (count < LEAKY_LIMITS_MAX && settings->limits[count].kind)
		count++;
	return count;
}

bool has_kind(const struct leaky_settings *settings, enum leaky_kind kind)
{
	for (unsigned int i = 0; i < count_limits(settings); i++)
		if (settings->limits[i].kind == kind)
			return true;
	return false;
}

bool counts_unit(const struct leaky_settings *settings, enum unit unit)
{
	for (unsigned int i = 0; i < count_limits(settings); i++) {
		enum unit own = unit_of(&settings->limits[i]);

		if (settings->limits[i].kind != LEAKY_GAP &&
		    (own == unit || (own == UNIT_OUTPUT && unit == UNIT_COST)))
			return true;
	}
	return false;
}

bool add_limit(struct leaky_settings *settings, const struct leaky_limit *limit, struct text *why)
{
	unsigned int count = count_limits(settings);

	if (count == LEAKY_LIMITS_MAX)
		return refuse(why, "a bucket has at most four limits");
	settings->limits[count] = *limit;
	return true;
}

struct text amount_text(const struct leaky_limit *limit)
{
	return textf("%s%s", count_text(limit->amount).s, units[unit_of(limit)].suffix);
}

struct text limit_text(const struct leaky_limit *limit)
{
	if (limit->kind == LEAKY_GAP)
		return time_text(limit->window_ns);
	return textf("%s/%s", amount_text(limit).s, window_text(limit->window_ns).s);
}

struct text describe_limit(const struct leaky_limit *limit)
{
	struct text text = textf("%s %s", kind_name(limit->kind), limit_text(limit).s);

	if (limit->burst > 1)
		append(&text, " burst %llu", limit->burst);
	return text;
}

void add_amount(struct text *text, const struct leaky_units *amount, enum unit unit)
{
	append(text, "%s%llu%s", text->s[0] ? " and " : "", amount_in(amount, unit),
	       units[unit].suffix);
}
