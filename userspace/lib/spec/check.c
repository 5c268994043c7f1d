// SPDX-License-Identifier: MIT
/* Settings that do not go together. The module refuses them too, but cannot say why. */
#include <string.h>
#include <sys/param.h>

#include "spec.h"

#define NO_LEASES "leases, which a bucket with a handler does not give"

bool check_places(const struct leaky_settings *settings, bool has_keys, struct text *why)
{
	uint32_t most = has_keys ? LEAKY_KEYED_CAPACITY_MAX : LEAKY_CAPACITY_MAX;

	if (settings->capacity <= most && settings->per_client <= most)
		return true;
	return refuse(why, "--%s must be from 1 to %u, or to %u in a bucket with keys",
		      settings->capacity > most ? "capacity" : "per-client", LEAKY_CAPACITY_MAX,
		      LEAKY_KEYED_CAPACITY_MAX);
}

/* The module finds a calendar's quota by its window and by what it counts. */
static bool check_calendar(const struct rules *rules, unsigned int i, struct text *why)
{
	const struct leaky_limit *limits = rules->settings.limits;

	for (unsigned int j = 0; j < LEAKY_LIMITS_MAX; j++)
		if (j != i && limits[j].kind == LEAKY_QUOTA &&
		    limits[j].window_ns == limits[i].window_ns &&
		    limits[j].flags == limits[i].flags)
			return refuse(why, "%s has the window of another quota; leave out one",
				      describe_rule(rules, i).s);
	return true;
}

bool check_rules(const struct rules *rules, bool gate, struct text *why)
{
	if (rules->settings.max_active && !gate)
		return refuse(why, "--%smax-active counts " NO_LEASES, level_prefix(rules->level));
	for (unsigned int i = 0; i < LEAKY_LIMITS_MAX; i++)
		if (rules->resets.text[i][0] && !check_calendar(rules, i, why))
			return false;
	return true;
}

static bool check_rest(uint64_t amount, uint32_t reserve, const char *what, struct text *why)
{
	return !amount || amount * (100 - reserve) >= 100 ||
	       refuse(why, "a reserve of %u%% leaves nothing of %s for other requests; %s", reserve,
		      what, "lower it, or raise that");
}

static bool check_reserve(const struct leaky_settings *s, uint32_t reserve, struct text *why)
{
	for (unsigned int i = 0; i < count_limits(s); i++)
		if (s->limits[i].kind == LEAKY_QUOTA &&
		    !check_rest(s->limits[i].amount, reserve, describe_limit(&s->limits[i]).s, why))
			return false;
	return check_rest(s->capacity, reserve, textf("capacity %u", s->capacity).s, why) &&
	       check_rest(s->max_active, reserve, textf("max-active %u", s->max_active).s, why);
}

bool shares_keys(const struct leaky_extras *extras)
{
	return extras->shared[0] && extras->key_by == LEAKY_KEY_BY_REQUEST;
}

static bool check_shared(const struct leaky_create *whole, struct text *why)
{
	const struct leaky_extras *extras = &whole->extras;

	if (!extras->shared[0])
		return !extras->shared_max_active ||
		       refuse(why, "--shared-max-active needs --shared; add that, or %s",
			      "make it 'none' and cap this host alone with --max-active");
	if (!has_kind(&whole->settings, LEAKY_RATE) && !has_kind(&whole->settings, LEAKY_QUOTA) &&
	    !shares_keys(extras) && !extras->follow && !extras->shared_max_active)
		return refuse(why, "nothing would be shared, since %s stay each host's own; %s",
			      extras->key_by ? "the keys of --key-by" : "--gap and --max-active",
			      "add --rate, --quota, --shared-max-active or --follow");
	return !extras->reserve ||
	       refuse(why, "a shared bucket can have no --reserve, since other hosts %s",
		      "would use it up; drop one of the two");
}

/* A host never gets more credit at once than the burst, which must last until more comes. */
static void add_small_bursts(struct text *text, const struct leaky_settings *settings,
			     enum level level)
{
	for (unsigned int i = 0; i < count_limits(settings); i++) {
		const struct leaky_limit *rate = &settings->limits[i];
		double fifth = (double)rate->amount * (LEAKY_SEC * 0.2) / (double)rate->window_ns;
		uint64_t least = (uint64_t)MIN(fifth, (double)LEAKY_AMOUNT_MAX);

		if (rate->kind == LEAKY_RATE && least > MAX(rate->burst, 1))
			append(text, "%scredit may come too late for %s%s; give it --%sburst %s",
			       text->s[0] ? "; " : "", level_prefix(level), describe_limit(rate).s,
			       level_prefix(level), count_text(least).s);
	}
}

struct text burst_warning(const struct leaky_settings *settings, const struct leaky_extras *extras)
{
	struct text text = {};

	if (extras->shared[0])
		add_small_bursts(&text, settings, OF_BUCKET);
	if (shares_keys(extras))
		add_small_bursts(&text, &extras->keys, OF_KEYS);
	if (text.s[0])
		append(&text, ", a fifth of a second's worth");
	return text;
}

bool check_whole_bucket(const struct bucket_spec *whole, bool gate, struct text *why)
{
	const struct leaky_settings *settings = &whole->create.settings;
	const struct leaky_extras *extras = &whole->create.extras;

	for (enum level level = 0; level < LEVELS; level++) {
		struct rules rules = rules_of_spec(whole, level);

		if (!check_rules(&rules, gate, why))
			return false;
	}
	if (extras->max_lease_ns && !gate)
		return refuse(why, "--max-lease ends " NO_LEASES);
	if (extras->shared_max_active && !gate)
		return refuse(why, "--shared-max-active counts " NO_LEASES);
	if (!check_shared(&whole->create, why))
		return false;
	return !extras->reserve || check_reserve(settings, extras->reserve, why);
}

bool check_bursts_placed(const struct bucket_spec *spec, struct text *why)
{
	for (enum level level = 0; level < LEVELS; level++)
		if (spec->notes[level].burst)
			return refuse(why, "--%sburst needs a --%srate", level_prefix(level),
				      level_prefix(level));
	return true;
}

bool has_some_limit(const struct leaky_create *whole)
{
	return count_limits(&whole->settings) || whole->settings.max_active ||
	       whole->extras.follow || whole->extras.shared_max_active;
}

bool check_new_bucket(const struct bucket_spec *spec, struct text *why)
{
	const struct leaky_create *create = &spec->create;

	if (!strcmp(create->name, LEAKY_DEFAULT_NAME))
		return refuse(why, "'default' is the module's own bucket; choose another name");
	if (!check_places(&create->settings, create->extras.key_by, why))
		return false;
	if (!has_some_limit(create) && !create->extras.key_by)
		return refuse(why, "a bucket needs a limit; add --rate, --period, --quota, %s",
			      "--gap, --max-active, --key-rate or --follow");
	return check_bursts_placed(spec, why) && check_whole_bucket(spec, !create->handler[0], why);
}

bool check_key_spec(const struct bucket_spec *spec, struct text *why)
{
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (is_given(spec, row) && row->home != IN_KEY_SETTINGS && row->take != take_resets)
			return refuse(why, "--%s is for the whole bucket; with --key, use %s",
				      row->usage.name, "options such as --key-rate");
	return spec->scopes || refuse(why, "--key needs a setting for it, such as --key-rate");
}
