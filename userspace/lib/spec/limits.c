// SPDX-License-Identifier: MIT
/* The options that give limits: rates, bursts, quotas, calendars and gaps. */
#include <string.h>

#include "spec.h"

struct leaky_settings *settings_at(struct bucket_spec *spec, enum level level)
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

	if (none ? had_some : had_none)
		return refuse(why, "'none' contradicts another limit of this kind");
	return none || parse(text, kind, settings, why);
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

bool take_rate(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_rates(spec, text, parse_limits, why);
}

bool take_period(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_rates(spec, text, parse_one_per, why);
}

bool take_burst(struct bucket_spec *spec, const char *text, struct text *why)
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

bool take_quota(struct bucket_spec *spec, const char *text, struct text *why)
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
bool take_resets(struct bucket_spec *spec, const char *text, struct text *why)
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

bool take_gap(struct bucket_spec *spec, const char *text, struct text *why)
{
	return take_limits(settings_at(spec, spec->level), LEAKY_GAP, text, parse_one_per, why);
}

/* Gives a burst that came before any rate to the only rate. With no rate it stays noted. */
bool place_burst(struct bucket_spec *spec, enum level level, struct text *why)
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
