// SPDX-License-Identifier: MIT
/* The verb set. */
#include <string.h>

#include "cli.h"
#include "conf.h"

/* Copies the limits of some kinds, given as LEAKY_SET_*, from @old into @change. */
static bool keep_limits(struct leaky_settings *change, const struct leaky_settings *old,
			uint32_t kinds, struct text *why)
{
	for (unsigned int i = 0; i < count_limits(old); i++)
		if (kinds & kind_mask(old->limits[i].kind) &&
		    !add_limit(change, &old->limits[i], why))
			return refuse(why, "that makes over four limits; %s",
				      "drop a kind, as with --quota none");
	change->mask |= kinds;
	return true;
}

/* A --burst with no --rate is for the bucket's present rate, so the change must restate it. */
static bool complete_change(struct bucket_spec *spec, const struct leaky_info *info,
			    struct text *why)
{
	struct leaky_settings *change = &spec->create.settings;

	return !spec->burst || (keep_limits(change, &info->settings, LEAKY_SET_RATES, why) &&
				apply_burst(change, spec->burst, why));
}

static bool check_result(const struct leaky_create *change, const struct leaky_info *info,
			 struct text *why)
{
	struct leaky_settings result = change->settings;

	if (!keep_limits(&result, &info->settings, ~result.mask, why))
		return false;
	if (!count_limits(&result))
		return refuse(why, "that leaves no limit; give another, or use 'leaky rm'");
	if (result.max_active && !(info->flags & LEAKY_INFO_GATE))
		return refuse(why, "--max-active counts leases, which %s",
			      "a bucket with a handler does not give");
	return true;
}

static void warn_if_line_differs(struct conf_entry *entry, const struct bucket *bucket)
{
	struct leaky_create wanted;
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
	struct bucket_spec *spec = &opts->bucket;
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
	if (!complete_change(spec, &bucket.info, &why) ||
	    !check_result(&spec->create, &bucket.info, &why))
		return fail("%s: %s", bucket.name, why.s);
	if (change_bucket(fd, &spec->create))
		return EXIT_FAILURE;
	if (!snapshot(fd, &bucket))
		warn_if_undone(&bucket);
	return 0;
}
