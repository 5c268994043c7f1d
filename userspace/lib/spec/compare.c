// SPDX-License-Identifier: MIT
/* Comparing a bucket with the one that was asked for. */
#include <string.h>

#include "bucket.h"

static void add_difference(struct text *list, struct text has, struct text wanted)
{
	append(list, "%sit has %s, not %s", list->s[0] ? "; " : "", has.s, wanted.s);
}

static void compare_texts(struct text *list, struct text has, struct text wanted)
{
	if (strcmp(has.s, wanted.s) != 0)
		add_difference(list, has, wanted);
}

static struct text name_text(const char *what, const char *name)
{
	return *name ? textf("%s %s", what, name) : textf("no %s", what);
}

static void compare_names(struct text *list, const char *what, const char *has, const char *wanted)
{
	compare_texts(list, name_text(what, has), name_text(what, wanted));
}

/* Compares the numbers in two structs, which are both of the kind that @home names. */
static void compare_numbers(struct text *list, enum home home, const void *has, const void *wanted)
{
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->type && row->home == home)
			compare_texts(list, describe_setting(row, read_field(has, row->field)),
				      describe_setting(row, read_field(wanted, row->field)));
}

void compare_rules(struct text *list, struct rules has, struct rules wanted)
{
	for (enum leaky_kind kind = LEAKY_RATE; kind <= LEAKY_GAP; kind++)
		if (!same_limits(&has, &wanted, kind))
			add_difference(list, describe_rules(&has, kind),
				       describe_rules(&wanted, kind));
	compare_numbers(list, has.level == OF_KEYS ? IN_KEY_SETTINGS : IN_SETTINGS, &has.settings,
			&wanted.settings);
}

static void compare_settings(struct text *list, const struct leaky_info *has,
			     const struct bucket_spec *whole)
{
	const struct leaky_extras *extras = &whole->create.extras;

	compare_rules(list, rules_of_bucket(has, OF_BUCKET), rules_of_spec(whole, OF_BUCKET));
	compare_numbers(list, IN_EXTRAS, &has->extras, extras);
	compare_names(list, "shared record", has->extras.shared, extras->shared);
	compare_texts(list, keys_text(has->extras.key_by), keys_text(extras->key_by));
	if (extras->key_by && extras->key_by == has->extras.key_by) {
		compare_rules(list, rules_of_bucket(has, OF_KEYS), rules_of_spec(whole, OF_KEYS));
		compare_numbers(list, IN_KEY_EXTRAS, &has->extras, extras);
	}
	compare_names(list, "handler", has->handler, whole->create.handler);
}

/* Release 1.1 gave a bucket with keys the same default capacity as one without. */
static bool has_old_default(const struct leaky_info *has, const struct bucket_spec *whole)
{
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (option_is_named(&row->usage, "capacity") && is_given(whole, row))
			return false;
	return has->settings.capacity == LEAKY_CAPACITY_DEFAULT;
}

struct text differences(const struct bucket *bucket, const struct bucket_spec *spec)
{
	const struct leaky_create *wanted = &spec->create;
	struct bucket_spec whole = predates_following(&bucket->info) ? as_of_1_1(spec) : *spec;
	struct text list = {};

	fill_defaults(&whole);
	if (has_old_default(&bucket->info, &whole))
		whole.create.settings.capacity = LEAKY_CAPACITY_DEFAULT;
	compare_settings(&list, &bucket->info, &whole);
	if (wanted->mode)
		compare_names(&list, "mode", mode_type.show(bucket->mode).s,
			      mode_type.show(wanted->mode).s);
	if (wanted->flags & LEAKY_CREATE_GID && bucket->gid != wanted->gid)
		add_difference(&list, name_text("group", group_text(bucket->gid).s),
			       name_text("group", group_text(wanted->gid).s));
	return list;
}
