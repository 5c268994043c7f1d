// SPDX-License-Identifier: MIT
/* The verb set. */
#include <string.h>

#include "manage.h"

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
			memccpy(change.resets.text[i],
				calendar_before(&change.settings.limits[i], old),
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
	keep_extras(result, &info->extras);
	return true;
}

static bool check_result(struct bucket_spec *result, const struct leaky_info *info,
			 struct text *why)
{
	if (result->create.extras.key_by && !info->extras.key_by)
		return refuse(why, "%s", explain_no_keys(info).s);
	result->create.extras.key_by = info->extras.key_by;
	if (!has_some_limit(&result->create) && !info->extras.key_by)
		return refuse(why, "that leaves no limit; give another, or remove the bucket; %s",
			      explain_remaking(info->name).s);
	return check_whole_bucket(result, info->flags & LEAKY_INFO_GATE, why);
}

static bool line_differs(struct conf_entry *entry, int fd, const struct bucket *bucket)
{
	struct bucket_spec wanted;
	struct text why;

	if (entry->key.len)
		return !key_has_only(fd, &entry->key, &entry->spec);
	if (!resolve_group(&entry->spec, &why))
		say("%s", why.s);
	wanted = whole_bucket(&entry->spec, 0);
	return differences(bucket, &wanted).s[0];
}

void warn_if_undone(int fd, const struct key *key)
{
	struct conf_reader reader;
	struct conf_entry entry;
	struct bucket bucket;
	struct text ignored;

	if (snapshot(fd, &bucket) || open_conf(&reader, CONF_PATH))
		return;
	while (next_entry(&reader, &entry, &ignored)) {
		if (!entry.valid || strcmp(entry.spec.create.name, bucket.info.name) != 0 ||
		    memcmp(&entry.key, key, sizeof(*key)) != 0 || entry.spec.if_missing)
			continue;
		set_place(CONF_PATH, entry.line);
		if (line_differs(&entry, fd, &bucket))
			say("warning: this line undoes the change at the next %s",
			    "boot or 'leaky apply'; edit it too");
		clear_place();
	}
	close_conf(&reader);
}

static int set_key(int fd, const struct leaky_info *info, struct options *opts)
{
	struct rules old = rules_for_key(fd, info, &opts->key), now;
	struct text why;

	if (!complete_change(&opts->bucket, &old, &why) ||
	    !check_key_result(&opts->bucket, &old, info->flags & LEAKY_INFO_GATE, &why))
		return fail("%s: %s", info->name, why.s);
	if (change_key(fd, &opts->key, &opts->bucket, 0))
		return EXIT_FAILURE;
	now = rules_for_key(fd, info, &opts->key);
	name_dropped(&old, &now);
	return 0;
}

static int set_bucket(int fd, const struct leaky_info *info, struct bucket_spec *spec)
{
	struct bucket_spec result;
	struct text why;

	if (!check_places(&spec->create.settings, info->extras.key_by, &why))
		return misuse("%s", why.s);
	if (!find_result(spec, info, &result, &why) || !check_result(&result, info, &why))
		return fail("%s: %s", info->name, why.s);
	if (change_bucket(fd, spec))
		return EXIT_FAILURE;
	for (enum level level = 0; level < LEVELS; level++) {
		struct rules old = rules_of_bucket(info, level);
		struct rules now = rules_of_spec(&result, level);

		name_dropped(&old, &now);
	}
	return 0;
}

int verb_set(struct options *opts)
{
	struct bucket_spec *spec = &opts->bucket;
	struct bucket bucket;
	struct text why;
	int fd, status;

	if (opts->key.len && !check_key_spec(spec, &why))
		return misuse("%s", why.s);
	if (!spec->scopes)
		return misuse("nothing to set; see 'leaky set --help'");
	if (!resolve_group(spec, &why))
		return fail("%s", why.s);
	fd = open_and_look(spec->create.name, &opts->key, &bucket);
	if (fd < 0 || (spec->scopes & SCOPE_SETTINGS && check_configurable(&bucket.info)))
		return EXIT_FAILURE;
	status = opts->key.len ? set_key(fd, &bucket.info, opts) :
				 set_bucket(fd, &bucket.info, spec);
	if (!status)
		warn_if_undone(fd, &opts->key);
	return status;
}
