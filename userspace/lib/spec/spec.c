// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "spec.h"

#define NAME_RULE "a name is 1 to 31 of A-Za-z0-9_.- and starts with a letter or digit"

static struct leaky_settings *settings_at(struct bucket_spec *spec, enum level level)
{
	return level == OF_KEYS ? &spec->create.extras.keys : &spec->create.settings;
}

struct rules rules_of_spec(const struct bucket_spec *spec, enum level level)
{
	return (struct rules){
		.level = level,
		.settings = level == OF_KEYS ? spec->create.extras.keys : spec->create.settings,
		.resets = spec->notes[level].resets,
	};
}

void set_rules(struct bucket_spec *spec, const struct rules *rules)
{
	*settings_at(spec, rules->level) = rules->settings;
	spec->notes[rules->level].resets = rules->resets;
}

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

bool apply_burst(struct rules *rules, uint64_t burst, struct text *why)
{
	const char *prefix = level_prefix(rules->level);
	struct leaky_limit *rate;

	if (find_kind(&rules->settings, LEAKY_RATE, &rate) != 1)
		return refuse(why, "--%sburst must follow the --%srate that it is for", prefix,
			      prefix);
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
	struct leaky_settings *settings = settings_at(spec, spec->level);
	unsigned int before = count_limits(settings);

	if (!take_limits(settings, LEAKY_RATE, text, parse, why))
		return false;
	spec->notes[spec->level].several_rates = count_limits(settings) > before + 1;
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
	struct limit_notes *notes = &spec->notes[spec->level];
	const char *prefix = level_prefix(spec->level);
	struct leaky_limit *rate;
	uint64_t burst;

	if (!parse_count(text, &burst, why))
		return false;
	if (!burst)
		return refuse(why, "must be at least 1");
	find_kind(settings_at(spec, spec->level), LEAKY_RATE, &rate);
	if (notes->burst || notes->several_rates || (rate && rate->burst))
		return refuse(why,
			      "each --%sburst must follow a --%srate of its own, with one limit",
			      prefix, prefix);
	if (rate)
		return set_burst(rate, burst, why);
	notes->burst = burst;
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
	struct leaky_settings *settings = settings_at(spec, spec->level);
	unsigned int before = count_limits(settings);

	if (!take_limits(settings, LEAKY_QUOTA, text, parse_limits, why))
		return false;
	spec->quota_level = spec->level;
	spec->quotas_stated = count_limits(settings) - before;
	return true;
}

/* Only the text is kept. The moments are worked out if the module has to be given them. */
static bool take_resets(struct bucket_spec *spec, const char *text, struct text *why)
{
	struct leaky_settings *settings = settings_at(spec, spec->quota_level);
	struct limit_notes *notes = &spec->notes[spec->quota_level];
	struct leaky_limit *quota;
	struct moment moment;

	if (!find_kind(settings, LEAKY_QUOTA, &quota) || spec->quotas_stated != 1)
		return refuse(why,
			      "each --resets must follow a --quota or --key-quota of its own, %s",
			      "with one limit");
	spec->quotas_stated = 0;
	notes->resets_given[quota - settings->limits] = true;
	if (is_word(text, "none"))
		return true;
	if (!parse_moment(text, quota->window_ns, &moment, why))
		return false;
	memccpy(notes->resets.text[quota - settings->limits], moment_text(&moment).s, '\0',
		LEAKY_CALENDAR_TEXT_SIZE - 1);
	return true;
}

static bool take_gap(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_limits(settings_at(spec, spec->level), LEAKY_GAP, text, parse_one_per, why);
}

/* The bound depends on whether the bucket has keys, so check_places() applies it later. */
static bool take_capacity(struct bucket_spec *spec, const char *text, struct text *why)
{
	struct leaky_settings *settings = settings_at(spec, spec->level);

	settings->mask |= LEAKY_SET_CAPACITY;
	return parse_positive(text, spec->level == OF_KEYS ? LEAKY_CAPACITY_MAX : UINT32_MAX,
			      &settings->capacity, why);
}

static bool take_per_client(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.settings.mask |= LEAKY_SET_PER_CLIENT;
	return parse_cap(text, UINT32_MAX, &spec->create.settings.per_client, why);
}

static bool take_max_active(struct bucket_spec *spec, const char *text, struct text *why)
{
	struct leaky_settings *settings = settings_at(spec, spec->level);

	settings->mask |= LEAKY_SET_MAX_ACTIVE;
	return parse_cap(text, UINT32_MAX, &settings->max_active, why);
}

static bool take_max_lease(struct bucket_spec *spec, const char *text, struct text *why)
{
	struct leaky_extras *extras = &spec->create.extras;

	extras->mask |= LEAKY_EXTRA_MAX_LEASE;
	if (is_word(text, "none"))
		return true;
	return parse_span(text, &extras->max_lease_ns, why) &&
	       (extras->max_lease_ns || refuse(why, "must be above zero, or 'none' for no limit"));
}

/* A bare number could be a count of places or a fraction, so the sign is needed. */
static bool take_reserve(struct bucket_spec *spec, const char *text, struct text *why)
{
	struct decimal number;
	uint64_t percent;

	spec->create.extras.mask |= LEAKY_EXTRA_RESERVE;
	if (is_word(text, "none") || !strcmp(text, "0"))
		return true;
	text = skip_blanks(text);
	if (!scan_decimal(&text, &number, why) ||
	    !(skip_mark(&text, "%") || skip_word(&text, "percent")) || *text ||
	    multiply(number, 1, &percent) != PRODUCT_EXACT || percent > 99)
		return refuse(why, "expected a whole percentage from 0%% to 99%%, such as 20%%");
	spec->create.extras.reserve = percent;
	return true;
}

/* Whoever writes "true" or "false" does not mean a record that many buckets would then share. */
static bool take_shared(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.extras.mask |= LEAKY_EXTRA_SHARED;
	if (is_word(text, "true false yes no on off"))
		return refuse(why, "expected a record's name, 'none', or no value at all");
	return is_word(text, "none") || copy_name(text, spec->create.extras.shared) ||
	       refuse(why, NAME_RULE);
}

static bool take_max_keys(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->create.extras.mask |= LEAKY_EXTRA_MAX_KEYS;
	return parse_positive(text, LEAKY_MAX_KEYS_MAX, &spec->create.extras.max_keys, why);
}

const char *key_by_name(enum leaky_key_by key_by)
{
	static const char *const names[] = {
		[LEAKY_KEY_BY_NONE] = "none",
		[LEAKY_KEY_BY_REQUEST] = "request",
		[LEAKY_KEY_BY_USER] = "user",
		[LEAKY_KEY_BY_CGROUP] = "cgroup",
	};

	return key_by < ARRAY_SIZE(names) ? names[key_by] : "unknown";
}

static bool take_key_by(struct bucket_spec *spec, const char *text, struct text *why)
{
	if (is_word(text, "user"))
		spec->create.extras.key_by = LEAKY_KEY_BY_USER;
	else if (is_word(text, "cgroup"))
		spec->create.extras.key_by = LEAKY_KEY_BY_CGROUP;
	else
		return refuse(why,
			      "expected user or cgroup; for any other key, requests give --key");
	return true;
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
		{ "rate", 0, "N/TIME", .help = "space turns evenly, as in 10/s; may repeat" },
		take_rate, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_PERIOD] = {
		{ "period", 0, "TIME", .help = "the same as --rate 1/TIME" },
		take_period, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_BURST] = {
		{ "burst", 0, "N", .help = "units the last --rate passes at once (default 1)" },
		take_burst, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_SLACK] = {
		{ "slack", 0, "TIME", .help = "timer lateness to make up (default auto)" },
		take_slack, .scope = SCOPE_SETTINGS },
	[BUCKET_QUOTA] = {
		{ "quota", 0, "N/TIME", .help = "at most N in any such window; may repeat" },
		take_quota, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_RESETS] = {
		{ "resets", 0, "WHEN", .help = "the last quota refills then, as at '00:00 UTC'" },
		take_resets, .scope = SCOPE_SETTINGS, .repeats = true },
	[BUCKET_GAP] = {
		{ "gap", 0, "TIME", .help = "one request at a time, and this rest after each" },
		take_gap, .scope = SCOPE_SETTINGS },
	[BUCKET_CAPACITY] = {
		{ "capacity", 0, "N", .help = "how many may wait (default 1024; with keys 65536)" },
		take_capacity, .scope = SCOPE_SETTINGS },
	[BUCKET_PER_CLIENT] = {
		{ "per-client", 0, "N", .help = "how many of them may be one client's" },
		take_per_client, .scope = SCOPE_SETTINGS },
	[BUCKET_MAX_ACTIVE] = {
		{ "max-active", 0, "N", .help = "how many leases may be out at once" },
		take_max_active, .scope = SCOPE_SETTINGS },
	[BUCKET_MAX_LEASE] = {
		{ "max-lease", 0, "TIME", .help = "revoke a lease that lasts this long" },
		take_max_lease, .scope = SCOPE_SETTINGS },
	[BUCKET_MAX_STALL] = {
		{ "max-stall", 0, "TIME", .help = "the longest hold or debt (default 1d)" },
		take_max_stall, .scope = SCOPE_SETTINGS },
	[BUCKET_RESERVE] = {
		{ "reserve", 0, "N%", .help = "keep this share for requests of high priority" },
		take_reserve, .scope = SCOPE_SETTINGS },
	[BUCKET_SHARED] = {
		{ "shared", 0, "NAME", "share its rates and quotas with other hosts", true },
		take_shared, .scope = SCOPE_SETTINGS },
	[BUCKET_KEY_RATE] = {
		{ "key-rate", 0, "N/TIME", .help = "a rate for each key; may repeat" },
		take_rate, .scope = SCOPE_SETTINGS, .level = OF_KEYS, .repeats = true },
	[BUCKET_KEY_BURST] = {
		{ "key-burst", 0, "N", .help = "the burst of the last --key-rate" },
		take_burst, .scope = SCOPE_SETTINGS, .level = OF_KEYS, .repeats = true },
	[BUCKET_KEY_QUOTA] = {
		{ "key-quota", 0, "N/TIME", .help = "a quota for each key; may repeat" },
		take_quota, .scope = SCOPE_SETTINGS, .level = OF_KEYS, .repeats = true },
	[BUCKET_KEY_GAP] = {
		{ "key-gap", 0, "TIME", .help = "a gap for each key" },
		take_gap, .scope = SCOPE_SETTINGS, .level = OF_KEYS },
	[BUCKET_KEY_MAX_ACTIVE] = {
		{ "key-max-active", 0, "N", .help = "how many leases each key may have out" },
		take_max_active, .scope = SCOPE_SETTINGS, .level = OF_KEYS },
	[BUCKET_KEY_CAPACITY] = {
		{ "key-capacity", 0, "N",
		  .help = "how many of a key's requests may wait (default 64)" },
		take_capacity, .scope = SCOPE_SETTINGS, .level = OF_KEYS },
	[BUCKET_MAX_KEYS] = {
		{ "max-keys", 0, "N", .help = "how many keys it remembers (default 65536)" },
		take_max_keys, .scope = SCOPE_SETTINGS },
	[BUCKET_FAIR] = {
		{ "fair", 0, NULL, .help = "have keys, and give them equal shares" },
		.scope = SCOPE_CREATION },
	[BUCKET_KEY_BY] = {
		{ "key-by", 0, "WHO", .help = "take the caller's user or cgroup as its key" },
		take_key_by, .scope = SCOPE_CREATION },
	[BUCKET_MODE] = {
		{ "mode", 0, "MODE", .help = "the node's permissions (default 600)" },
		take_mode, .scope = SCOPE_NODE },
	[BUCKET_GROUP] = {
		{ "group", 0, "GROUP", .help = "the node's group" },
		take_group, .scope = SCOPE_NODE },
	[BUCKET_HANDLER] = {
		{ "handler", 0, "NAME", .help = "the kernel handler to run at each turn" },
		take_handler, .scope = SCOPE_CREATION },
	[BUCKET_IF_MISSING] = {
		{ "if-missing", 0, NULL, .help = "accept an existing bucket as it is" },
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
	if (!text && !usage->optional)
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
	spec->level = option->level;
	return !text || option->take(spec, text, why) || blame_option(&option->usage, text, why);
}

/* A burst may come before the only rate. With no rate at all, it is left to the verb. */
static bool place_burst(struct bucket_spec *spec, enum level level, struct text *why)
{
	struct rules rules = rules_of_spec(spec, level);

	if (!spec->notes[level].burst || !(rules.settings.mask & LEAKY_SET_RATES))
		return true;
	if (!apply_burst(&rules, spec->notes[level].burst, why))
		return false;
	spec->notes[level].burst = 0;
	set_rules(spec, &rules);
	return true;
}

bool finish_spec(struct bucket_spec *spec, struct text *why)
{
	struct leaky_extras *extras = &spec->create.extras;

	/* Any option that speaks of keys asks for a bucket that has them. */
	if (extras->keys.mask || extras->max_keys || spec->notes[OF_KEYS].burst ||
	    spec->given[BUCKET_FAIR])
		extras->key_by = extras->key_by ?: LEAKY_KEY_BY_REQUEST;
	if (extras->key_by)
		extras->mask |= LEAKY_EXTRA_KEY_BY;
	/* A record that was not named has the bucket's name. */
	if (spec->given[BUCKET_SHARED] && !(extras->mask & LEAKY_EXTRA_SHARED)) {
		extras->mask |= LEAKY_EXTRA_SHARED;
		memcpy(extras->shared, spec->create.name, sizeof(extras->shared));
	}
	return place_burst(spec, OF_BUCKET, why) && place_burst(spec, OF_KEYS, why);
}
