// SPDX-License-Identifier: MIT
/* The table of settings, and the types of their values. See struct setting. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "spec.h"

static struct text number_text(uint64_t number)
{
	return textf("%llu", (unsigned long long)number);
}

/* To the module, zero means no cap. Somebody who types 0 does not expect that. */
static bool parse_cap(const char *text, uint64_t *cap, struct text *why)
{
	if (!strcmp(text, "0"))
		return refuse(why, "must be at least 1, or 'none' for no cap");
	return parse_count(text, cap, why);
}

static bool parse_span(const char *text, uint64_t *ns, struct text *why)
{
	return parse_time(text, ns, why) &&
	       (*ns <= LEAKY_WINDOW_MAX || refuse(why, "must be at most 366d"));
}

static bool parse_time_cap(const char *text, uint64_t *ns, struct text *why)
{
	return parse_span(text, ns, why) &&
	       (*ns || refuse(why, "must be above zero, or 'none' for no limit"));
}

/* A bare number could be a count of places or a fraction, so the percent sign is needed. */
static bool parse_percent(const char *text, uint64_t *percent, struct text *why)
{
	struct decimal number;

	*percent = 0;
	if (is_word(text, "none") || !strcmp(text, "0"))
		return true;
	text = skip_blanks(text);
	if (!scan_decimal(&text, &number, why) ||
	    !(skip_mark(&text, "%") || skip_word(&text, "percent")) || *text ||
	    multiply(number, 1, percent) != PRODUCT_EXACT || *percent > 99)
		return refuse(why, "expected a whole percentage from 0%% to 99%%, such as 20%%");
	return true;
}

static struct text percent_text(uint64_t percent)
{
	return textf("%u%%", (unsigned int)percent);
}

static bool parse_flag(const char *text, uint64_t *flag, struct text *why)
{
	*flag = !text || is_word(text, "yes true on");
	return *flag || is_word(text, "no false off none") || refuse(why, "expected yes or no");
}

static struct text flag_text(uint64_t flag)
{
	return textf(flag ? "yes" : "no");
}

static bool parse_mode(const char *text, uint64_t *mode, struct text *why)
{
	*mode = strtoul(text, NULL, 8);
	if (text[strspn(text, "01234567")] || !*mode || *mode & ~0666ULL)
		return refuse(why, "expected octal read and write permissions, such as 660");
	return true;
}

static struct text mode_text(uint64_t mode)
{
	return textf("%03o", (unsigned int)mode);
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

static bool parse_key_by(const char *text, uint64_t *key_by, struct text *why)
{
	*key_by = is_word(text, "user") ? LEAKY_KEY_BY_USER : LEAKY_KEY_BY_CGROUP;
	return is_word(text, "user cgroup") ||
	       refuse(why, "expected user or cgroup; for any other key, requests give --key");
}

struct text keys_text(uint64_t key_by)
{
	return key_by ? textf("keys by %s", key_by_name(key_by)) : textf("no keys");
}

static const struct value_type count_type = { parse_count, number_text, NULL };
static const struct value_type cap_type = { parse_cap, number_text, "none" };
static const struct value_type span_type = { parse_span, time_text, NULL };
static const struct value_type slack_type = { parse_span, time_text, "auto" };
static const struct value_type time_cap_type = { parse_time_cap, time_text, "none" };
static const struct value_type percent_type = { parse_percent, percent_text, NULL };
static const struct value_type key_by_type = { parse_key_by, keys_text, NULL };
const struct value_type mode_type = { parse_mode, mode_text, NULL };
const struct value_type flag_type = { parse_flag, flag_text, NULL };

bool parse_name(const char *text, char name[LEAKY_NAME_SIZE], struct text *why)
{
	char path[LEAKY_PATH_SIZE];

	if (leaky_path(text, path, sizeof(path)))
		return refuse(why, "a name is 1 to 31 of A-Za-z0-9_.- and starts with %s",
			      "a letter or digit");
	memcpy(name, text, strlen(text) + 1);
	return true;
}

/* A word such as "true" is refused, or all who wrote it would get one record of that name. */
static bool take_shared(struct bucket_spec *spec, const char *text, struct text *why)
{
	spec->record_unnamed = !text;
	if (!text || is_word(text, "none"))
		return true;
	if (is_word(text, "true false yes no on off"))
		return refuse(why, "expected a record's name, 'none', or no value at all");
	return parse_name(text, spec->create.extras.shared, why);
}

static bool take_group(struct bucket_spec *spec, const char *text, struct text *why __always_unused)
{
	spec->group = text;
	return true;
}

static bool take_handler(struct bucket_spec *spec, const char *text, struct text *why)
{
	return parse_name(text, spec->create.handler, why);
}

/* Each of these places a setting that can be changed: its field, and its bit in the mask. */
#define CHANGEABLE(where, type, member, mask_bit) \
	.scope = SCOPE_SETTINGS, .home = (where), .field = FIELD(type, member), .bit = (mask_bit)
#define SETTING(...)		CHANGEABLE(IN_SETTINGS, struct leaky_settings, __VA_ARGS__)
#define EXTRA(...)		CHANGEABLE(IN_EXTRAS, struct leaky_extras, __VA_ARGS__)
#define KEY_SETTING(...)	CHANGEABLE(IN_KEY_SETTINGS, struct leaky_settings, __VA_ARGS__)
#define KEY_EXTRA(...)		CHANGEABLE(IN_KEY_EXTRAS, struct leaky_extras, __VA_ARGS__)

/* The help and "leaky stat" list the settings in this order. */
const struct setting setting_table[] = {
	{ { "rate", "N/TIME", "space turns evenly, as in 10/s; may repeat", .shortens = true },
	  SETTING(limits, LEAKY_SET_RATES), .take = take_rate, .repeats = true },
	{ { "period", "TIME", "the same as --rate 1/TIME", .shortens = true },
	  SETTING(limits, LEAKY_SET_RATES), .take = take_period, .repeats = true },
	{ { "burst", "N", "units the last --rate passes at once (default 1)", .shortens = true },
	  SETTING(limits, 0), .take = take_burst, .repeats = true },
	{ { "quota", "N/TIME", "at most N in any such window; may repeat", .shortens = true },
	  SETTING(limits, LEAKY_SET_QUOTAS), .take = take_quota, .repeats = true },
	{ { "resets", "WHEN", .help = "the last quota refills then, as at '00:00 UTC'" },
	  SETTING(limits, 0), .take = take_resets, .repeats = true },
	{ { "gap", "TIME", "one request at a time, and this rest after each", .shortens = true },
	  SETTING(limits, LEAKY_SET_GAP), .take = take_gap },
	/* The bound of these two depends on the keys, so check_places() applies it later. */
	{ { "capacity", "N", "how many may wait (default 1024; with keys 65536)",
	    .shortens = true },
	  SETTING(capacity, LEAKY_SET_CAPACITY), .type = &count_type, .most = UINT32_MAX,
	  .initial = LEAKY_CAPACITY_DEFAULT, .json = "capacity", .saved = 1 },
	{ { "per-client", "N", "how many of them may be one client's", .shortens = true },
	  SETTING(per_client, LEAKY_SET_PER_CLIENT), .type = &cap_type, .most = UINT32_MAX,
	  .json = "per_client", .saved = 2 },
	{ { "max-active", "N", "how many leases may be out at once", .shortens = true },
	  SETTING(max_active, LEAKY_SET_MAX_ACTIVE), .type = &cap_type, .most = UINT32_MAX,
	  .json = "max_active", .saved = 3 },
	{ { "max-lease", "TIME", .help = "revoke a lease that lasts this long" },
	  EXTRA(max_lease_ns, LEAKY_EXTRA_MAX_LEASE), .type = &time_cap_type,
	  .json = "max_lease_ns", .saved = 7 },
	{ { "reserve", "N%", .help = "keep this share for requests of high priority" },
	  EXTRA(reserve, LEAKY_EXTRA_RESERVE), .type = &percent_type,
	  .json = "reserve_percent", .saved = 6 },
	{ { "slack", "TIME", "timer lateness to make up (default auto)", .shortens = true },
	  SETTING(slack_ns, LEAKY_SET_SLACK), .type = &slack_type,
	  .initial = LEAKY_SLACK_AUTO, .json = "slack_ns", .saved = 4 },
	{ { "max-stall", "TIME", "the longest hold or debt (default 1d)", .shortens = true },
	  SETTING(max_stall_ns, LEAKY_SET_MAX_STALL), .type = &span_type,
	  .initial = LEAKY_MAX_STALL_DEFAULT, .json = "max_stall_ns", .saved = 5 },
	{ { "shared", "NAME", "share its limits with other hosts", .optional = true,
	    .words = "none" },
	  EXTRA(shared, LEAKY_EXTRA_SHARED), .take = take_shared },
	{ { "shared-max-active", "N", .help = "how many leases all those hosts may have out" },
	  EXTRA(shared_max_active, LEAKY_EXTRA_SHARED_MAX_ACTIVE), .type = &cap_type,
	  .most = UINT32_MAX, .json = "shared_max_active", .saved = 13 },
	{ { "follow", "no", "start slowly, and learn the limit from the server", .optional = true,
	    .words = "yes no" },
	  EXTRA(follow, LEAKY_EXTRA_FOLLOW), .type = &flag_type, .json = "follow", .saved = 12 },
	{ { "key-rate", "N/TIME", .help = "a rate for each key; may repeat" },
	  KEY_SETTING(limits, LEAKY_SET_RATES), .take = take_rate, .repeats = true,
	  .json = "rate" },
	{ { "key-burst", "N", .help = "the burst of the last --key-rate" },
	  KEY_SETTING(limits, 0), .take = take_burst, .repeats = true },
	{ { "key-quota", "N/TIME", .help = "a quota for each key; may repeat" },
	  KEY_SETTING(limits, LEAKY_SET_QUOTAS), .take = take_quota, .repeats = true,
	  .json = "quota" },
	{ { "key-gap", "TIME", .help = "a gap for each key" },
	  KEY_SETTING(limits, LEAKY_SET_GAP), .take = take_gap, .json = "gap" },
	{ { "key-capacity", "N", .help = "how many of a key's requests may wait (default 64)" },
	  KEY_SETTING(capacity, LEAKY_SET_CAPACITY), .type = &count_type,
	  .most = LEAKY_CAPACITY_MAX,
	  .initial = LEAKY_KEY_CAPACITY_DEFAULT, .json = "capacity", .saved = 10 },
	{ { "key-max-active", "N", .help = "how many leases each key may have out" },
	  KEY_SETTING(max_active, LEAKY_SET_MAX_ACTIVE), .type = &cap_type, .most = UINT32_MAX,
	  .json = "max_active", .saved = 11 },
	{ { "max-keys", "N", .help = "how many keys it remembers (default 65536)" },
	  KEY_EXTRA(max_keys, LEAKY_EXTRA_MAX_KEYS), .type = &count_type,
	  .most = LEAKY_MAX_KEYS_MAX, .initial = LEAKY_MAX_KEYS_DEFAULT, .saved = 9 },
	{ { "fair", .help = "have keys, and give them equal shares" },
	  .scope = SCOPE_CREATION, .home = IN_KEY_EXTRAS },
	{ { "key-by", "WHO", "take the caller's user or cgroup as its key",
	    .words = "user cgroup" },
	  .scope = SCOPE_CREATION, .home = IN_KEY_EXTRAS, .bit = LEAKY_EXTRA_KEY_BY,
	  .field = FIELD(struct leaky_extras, key_by), .type = &key_by_type, .saved = 8 },
	{ { "mode", "MODE", "the node's permissions (default 600)", .shortens = true },
	  .scope = SCOPE_NODE, .field = FIELD(struct bucket_spec, create.mode),
	  .type = &mode_type },
	{ { "group", "GROUP", "the node's group", .shortens = true },
	  .scope = SCOPE_NODE, .take = take_group },
	{ { "handler", "NAME", "the kernel handler to run at each turn", .shortens = true,
	    .words = "echo" },
	  .scope = SCOPE_CREATION, .take = take_handler },
	{ { "if-missing", .help = "accept an existing bucket as it is", .shortens = true },
	  .scope = SCOPE_CREATION, .field = FIELD(struct bucket_spec, if_missing),
	  .type = &flag_type },
	{}
};

static_assert(ARRAY_SIZE(setting_table) <= SETTINGS_MAX, "a spec has one bit for each row");
