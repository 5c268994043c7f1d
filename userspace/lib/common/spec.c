// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "spec.h"

#define NAME_RULE "a name is 1 to 31 of A-Za-z0-9_.- and starts with a letter or digit"

/* Returns how many limits are of @kind, and sets @last to the last of them. */
static unsigned int find_kind(struct leaky_settings *settings, enum leaky_kind kind,
			      struct leaky_limit **last)
{
	unsigned int count = 0;

	*last = NULL;
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		if (settings->limits[i].kind == kind) {
			*last = &settings->limits[i];
			count++;
		}
	}
	return count;
}

/* Tells whether a/b <= c/d. It uses continued fractions, since the products may not fit. */
static bool at_most(uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	while (a / b == c / d && a % b && c % d) {
		uint64_t rest_a = a % b, rest_c = c % d;

		a = d;
		c = b;
		b = rest_c;
		d = rest_a;
	}
	return a / b == c / d ? !(a % b) : a / b < c / d;
}

static bool set_burst(struct leaky_limit *rate, uint64_t burst, struct text *why)
{
	if (!at_most(burst, rate->amount, LEAKY_WINDOW_MAX, rate->window_ns))
		return refuse(why, "the burst takes over 366 days to earn at that rate");
	rate->burst = burst;
	return true;
}

bool apply_burst(struct leaky_settings *settings, uint64_t burst, struct text *why)
{
	struct leaky_limit *rate;

	if (find_kind(settings, LEAKY_RATE, &rate) != 1)
		return refuse(why, "--burst must follow the --rate that it is for");
	return set_burst(rate, burst, why);
}

/* Reads a time as a limit of one in that time. */
static bool parse_one_per(const char *text, enum leaky_kind kind, struct leaky_settings *settings,
			  struct text *why)
{
	uint64_t ns;

	if (!parse_time(text, &ns, why))
		return false;
	if (!ns || ns > LEAKY_WINDOW_MAX)
		return refuse(why, "must be from 1ns to 366d");
	return add_limit(settings,
			 &(struct leaky_limit){ .kind = kind, .amount = 1, .window_ns = ns }, why);
}

static bool take_limits(struct leaky_settings *settings, enum leaky_kind kind, const char *text,
			typeof(parse_limits) *parse, struct text *why)
{
	struct leaky_limit *last;
	bool had_some = find_kind(settings, kind, &last);
	bool had_none = !had_some && settings->mask & kind_mask(kind);
	bool none = is_word(text, "none");

	settings->mask |= kind_mask(kind);
	if (none ? had_some : had_none)
		return refuse(why, "'none' contradicts another limit of this kind");
	return none || parse(text, kind, settings, why);
}

bool parse_positive(const char *text, uint32_t max, uint32_t *count, struct text *why)
{
	uint64_t value;

	if (!parse_count(text, &value, why))
		return false;
	if (!value || value > max)
		return refuse(why, "must be from 1 to %u", max);
	*count = value;
	return true;
}

/* To the module, zero means no cap. Somebody who types 0 does not expect that. */
static bool parse_cap(const char *text, uint32_t max, uint32_t *cap, struct text *why)
{
	if (!strcmp(text, "0"))
		return refuse(why, "must be at least 1, or 'none' for no cap");
	return is_word(text, "none") || parse_positive(text, max, cap, why);
}

static bool parse_span(const char *text, __u64 *span_ns, struct text *why)
{
	uint64_t ns;

	if (!parse_time(text, &ns, why))
		return false;
	*span_ns = ns;
	return ns <= LEAKY_WINDOW_MAX || refuse(why, "must be at most 366d");
}

static bool copy_name(const char *text, char name[LEAKY_NAME_SIZE])
{
	char path[LEAKY_PATH_SIZE];

	if (leaky_path(text, path, sizeof(path)))
		return false;
	memcpy(name, text, strlen(text) + 1);
	return true;
}

static bool take_rates(struct bucket_spec *spec, const char *text, typeof(parse_limits) *parse,
		       struct text *why)
{
	unsigned int before = count_limits(&spec->create.settings);

	if (!take_limits(&spec->create.settings, LEAKY_RATE, text, parse, why))
		return false;
	spec->several_rates = count_limits(&spec->create.settings) > before + 1;
	return true;
}

static bool take_rate(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_rates(spec, text, parse_limits, why);
}

static bool take_period(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_rates(spec, text, parse_one_per, why);
}

static bool take_burst(struct bucket_spec *spec, const char *text, struct text *why)
{
	struct leaky_limit *rate;
	uint64_t burst;

	if (!parse_count(text, &burst, why))
		return false;
	if (!burst)
		return refuse(why, "must be at least 1");
	find_kind(&spec->create.settings, LEAKY_RATE, &rate);
	if (spec->burst || spec->several_rates || (rate && rate->burst))
		return refuse(why, "each --burst must follow a --rate of its own, with one limit");
	if (rate)
		return set_burst(rate, burst, why);
	spec->burst = burst;
	return true;
}

static bool take_slack(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.settings.mask |= LEAKY_SET_SLACK;
	spec->create.settings.slack_ns = LEAKY_SLACK_AUTO;
	return is_word(text, "auto") || parse_span(text, &spec->create.settings.slack_ns, why);
}

static bool take_quota(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_limits(&spec->create.settings, LEAKY_QUOTA, text, parse_limits, why);
}

static bool take_gap(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_limits(&spec->create.settings, LEAKY_GAP, text, parse_one_per, why);
}

static bool take_capacity(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.settings.mask |= LEAKY_SET_CAPACITY;
	return parse_positive(text, LEAKY_CAPACITY_MAX, &spec->create.settings.capacity, why);
}

static bool take_per_client(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.settings.mask |= LEAKY_SET_PER_CLIENT;
	return parse_cap(text, LEAKY_CAPACITY_MAX, &spec->create.settings.per_client, why);
}

static bool take_max_active(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.settings.mask |= LEAKY_SET_MAX_ACTIVE;
	return parse_cap(text, UINT32_MAX, &spec->create.settings.max_active, why);
}

static bool take_max_stall(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.settings.mask |= LEAKY_SET_MAX_STALL;
	return parse_span(text, &spec->create.settings.max_stall_ns, why);
}

static bool take_mode(struct bucket_spec *spec, const char *text, struct text *why)
{
	unsigned long mode = strtoul(text, NULL, 8);

	if (text[strspn(text, "01234567")] || !mode || mode & ~0666UL)
		return refuse(why, "expected octal read and write permissions, such as 660");
	spec->create.mode = mode;
	return true;
}

static bool take_group(struct bucket_spec *spec, const char *text, struct text *why __always_unused)
{
	spec->group = text;
	return true;
}

static bool take_handler(struct bucket_spec *spec, const char *text, struct text *why)
{
	return copy_name(text, spec->create.handler) || refuse(why, NAME_RULE);
}

const struct bucket_option bucket_options[BUCKET_OPTION_COUNT] = {
	[BUCKET_RATE] = {
		{ "rate", 0, "N/TIME", "space turns evenly, as in 10/s; may repeat" },
		take_rate, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_PERIOD] = {
		{ "period", 0, "TIME", "the same as --rate 1/TIME" },
		take_period, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_BURST] = {
		{ "burst", 0, "N", "units the last --rate passes at once (default 1)" },
		take_burst, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_SLACK] = {
		{ "slack", 0, "TIME", "timer lateness to make up (default auto)" },
		take_slack, .scope = SCOPE_SETTINGS },
	[BUCKET_QUOTA] = {
		{ "quota", 0, "N/TIME", "at most N in any such window; may repeat" },
		take_quota, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_GAP] = {
		{ "gap", 0, "TIME", "one request at a time, and this rest after each" },
		take_gap, .scope = SCOPE_SETTINGS },
	[BUCKET_CAPACITY] = {
		{ "capacity", 0, "N", "how many requests may wait (default 1024)" },
		take_capacity, .scope = SCOPE_SETTINGS },
	[BUCKET_PER_CLIENT] = {
		{ "per-client", 0, "N", "how many of them may be one client's" },
		take_per_client, .scope = SCOPE_SETTINGS },
	[BUCKET_MAX_ACTIVE] = {
		{ "max-active", 0, "N", "how many leases may be out at once" },
		take_max_active, .scope = SCOPE_SETTINGS },
	[BUCKET_MAX_STALL] = {
		{ "max-stall", 0, "TIME", "the longest hold or debt (default 1d)" },
		take_max_stall, .scope = SCOPE_SETTINGS },
	[BUCKET_MODE] = {
		{ "mode", 0, "MODE", "the node's permissions (default 600)" },
		take_mode, .scope = SCOPE_NODE },
	[BUCKET_GROUP] = {
		{ "group", 0, "GROUP", "the node's group" },
		take_group, .scope = SCOPE_NODE },
	[BUCKET_HANDLER] = {
		{ "handler", 0, "NAME", "the kernel handler to run at each turn" },
		take_handler, .scope = SCOPE_CREATION },
	[BUCKET_IF_MISSING] = {
		{ "if-missing", 0, NULL, "accept an existing bucket as it is" },
		.scope = SCOPE_CREATION },
};

bool option_is_named(const struct option_usage *usage, const char *name, size_t len)
{
	return !strncmp(usage->name, name, len) && !usage->name[len];
}

bool check_option_use(const struct option_usage *usage, const char *text, bool repeated,
		      struct text *why)
{
	if (!usage->value)
		return !text || refuse(why, "--%s takes no value", usage->name);
	if (!text)
		return refuse(why, "--%s needs a value", usage->name);
	return !repeated || refuse(why, "--%s is given twice", usage->name);
}

bool blame_option(const struct option_usage *usage, const char *text, struct text *why)
{
	return refuse(why, "--%s '%.80s': %s", usage->name, text, why->s);
}

bool set_bucket_name(struct bucket_spec *spec, const char *name, struct text *why)
{
	return copy_name(name, spec->create.name) ||
	       refuse(why, "bad name '%.80s': " NAME_RULE, name);
}

bool take_bucket_option(struct bucket_spec *spec, enum bucket_option_id id, const char *text,
			struct text *why)
{
	const struct bucket_option *option = &bucket_options[id];

	if (!check_option_use(&option->usage, text, spec->given[id] && !option->repeats, why))
		return false;
	spec->given[id] = true;
	spec->scopes |= option->scope;
	return !text || option->take(spec, text, why) || blame_option(&option->usage, text, why);
}

bool finish_spec(struct bucket_spec *spec, struct text *why)
{
	uint64_t burst = spec->burst;

	if (!burst || !(spec->create.settings.mask & LEAKY_SET_RATES))
		return true;
	spec->burst = 0;
	return apply_burst(&spec->create.settings, burst, why);
}

bool check_new_bucket(const struct bucket_spec *spec, struct text *why)
{
	const struct leaky_create *create = &spec->create;

	if (!strcmp(create->name, LEAKY_DEFAULT_NAME))
		return refuse(why, "'default' is the module's own bucket; choose another name");
	if (!count_limits(&create->settings))
		return refuse(why, "a bucket needs a limit; %s",
			      "add --rate, --period, --quota or --gap");
	if (spec->burst)
		return refuse(why, "--burst needs a --rate");
	if (create->handler[0] && create->settings.max_active)
		return refuse(why, "--max-active counts leases, which %s",
			      "a bucket with a --handler does not give");
	return true;
}
