// SPDX-License-Identifier: MIT
/* The verb set. */
#include <errno.h>
#include <string.h>

#include "cli.h"
#include "conf.h"

/* Returns the calendar of the quota in @old that @quota replaces, or an empty text. */
static const char *calendar_before(const struct leaky_limit *quota, const struct rules *old)
{
	const char *text = "";

	for (unsigned int i = 0; i < count_limits(&old->settings); i++) {
		const struct leaky_limit *limit = &old->settings.limits[i];

		if (limit->kind != LEAKY_QUOTA || limit->window_ns != quota->window_ns)
			continue;
		text = old->resets.text[i];
		if (limit->flags == quota->flags)
			break;
	}
	return text;
}

/*
 * Completes one level of the change from the rules that it has now. A quota that keeps
 * its window keeps its calendar, and a burst with no rate is for the present rate.
 */
static bool complete_change(struct bucket_spec *spec, const struct rules *old, struct text *why)
{
	const struct limit_notes *notes = &spec->notes[old->level];
	struct rules change = rules_of_spec(spec, old->level);

	for (unsigned int i = 0; i < count_limits(&change.settings); i++)
		if (change.settings.limits[i].kind == LEAKY_QUOTA && !notes->resets_given[i])
			memccpy(change.resets.text[i], calendar_before(&change.settings.limits[i], old),
				'\0', LEAKY_CALENDAR_TEXT_SIZE);
	if (notes->burst && !(keep_rules(&change, old, LEAKY_SET_RATES, why) &&
			      apply_burst(&change, notes->burst, why)))
		return false;
	set_rules(spec, &change);
	return true;
}

/* Completes the change in @spec, and gives in @result all that the bucket would then have. */
static bool find_result(struct bucket_spec *spec, const struct leaky_info *info,
			struct bucket_spec *result, struct text *why)
{
	struct leaky_extras *extras = &result->create.extras;

	*result = *spec;
	for (enum level level = 0; level < LEVELS; level++) {
		struct rules old = rules_of_bucket(info, level), rules;

		if (!complete_change(spec, &old, why))
			return false;
		rules = rules_of_spec(spec, level);
		if (!keep_rules(&rules, &old, ~rules.settings.mask, why))
			return false;
		set_rules(result, &rules);
	}
	if (!(extras->mask & LEAKY_EXTRA_RESERVE))
		extras->reserve = info->extras.reserve;
	return true;
}

static bool check_result(const struct bucket_spec *result, const struct leaky_info *info,
			 struct text *why)
{
	const struct leaky_settings *settings = &result->create.settings;
	bool has_limit = count_limits(settings) || info->extras.key_by;

	if (result->create.extras.key_by && !info->extras.key_by)
		return refuse(why, "%s", explain_no_keys(info).s);
	if (!has_limit && !settings->max_active)
		return refuse(why, "that leaves no limit; give another, or use 'leaky rm'");
	/* To the module of 1.0, max_active alone was no limit. */
	if (!has_limit && !info->extras.mask)
		return refuse(why, "%s", explain_ioctl(-E2BIG).s);
	return check_whole_bucket(result, info->flags & LEAKY_INFO_GATE, why);
}

static void warn_if_line_differs(struct conf_entry *entry, const struct bucket *bucket)
{
	struct bucket_spec wanted;
	struct text why;

	set_place(CONF_PATH, entry->line);
	if (!resolve_group(&entry->spec, &why))
		say("%s", why.s);
	wanted = whole_bucket(&entry->spec, 0);
	if (differences(bucket, &wanted).s[0])
		say("warning: this line undoes the change at the next %s",
		    "boot or 'leaky apply'; edit it too");
	clear_place();
}

static void warn_if_undone(const struct bucket *bucket)
{
	struct conf_reader reader;
	struct conf_entry entry;
	struct text ignored;

	if (open_conf(&reader, CONF_PATH))
		return;
	while (next_entry(&reader, &entry, &ignored))
		if (entry.valid && !strcmp(entry.spec.create.name, bucket->name) &&
		    !entry.spec.given[BUCKET_IF_MISSING])
			warn_if_line_differs(&entry, bucket);
	close_conf(&reader);
}

int verb_set(struct options *opts)
{
	struct bucket_spec *spec = &opts->bucket, result;
	struct bucket bucket;
	struct text why;
	int fd;

	if (!spec->scopes)
		return misuse("nothing to set; see 'leaky set --help'");
	if (!resolve_group(spec, &why))
		return fail("%s", why.s);
	fd = open_and_look(spec->create.name, &bucket);
	if (fd < 0 || (spec->scopes & SCOPE_SETTINGS && check_configurable(&bucket.info)))
		return EXIT_FAILURE;
	if (!check_places(&spec->create.settings, bucket.info.extras.key_by, &why))
		return misuse("%s", why.s);
	if (!find_result(spec, &bucket.info, &result, &why) ||
	    !check_result(&result, &bucket.info, &why))
		return fail("%s: %s", bucket.name, why.s);
	if (change_bucket(fd, spec))
		return EXIT_FAILURE;
	if (!snapshot(fd, &bucket))
		warn_if_undone(&bucket);
	return 0;
}
