// SPDX-License-Identifier: MIT
/* What is done alike for every row of the table of settings. */
#include <string.h>

#include "spec.h"

uint64_t read_field(const void *base, struct field field)
{
	const void *place = (const char *)base + field.offset;

	return field.size == sizeof(__u32) ? *(const __u32 *)place : *(const __u64 *)place;
}

/* Returns the struct that has the row's field. The module's structs begin with their mask. */
static char *home_of(const struct bucket_spec *spec, const struct setting *row)
{
	static const size_t offsets[] = {
		[IN_SPEC]		= 0,
		[IN_SETTINGS]		= offsetof(struct bucket_spec, create.settings),
		[IN_EXTRAS]		= offsetof(struct bucket_spec, create.extras),
		[IN_KEY_SETTINGS]	= offsetof(struct bucket_spec, create.extras.keys),
		[IN_KEY_EXTRAS]		= offsetof(struct bucket_spec, create.extras),
	};

	return (char *)spec + offsets[row->home];
}

static __u32 *mask_of(struct bucket_spec *spec, const struct setting *row)
{
	return (__u32 *)home_of(spec, row);
}

uint64_t get_value(const struct bucket_spec *spec, const struct setting *row)
{
	return read_field(home_of(spec, row), row->field);
}

void set_value(struct bucket_spec *spec, const struct setting *row, uint64_t value)
{
	void *place = home_of(spec, row) + row->field.offset;

	if (row->field.size == sizeof(__u32))
		*(__u32 *)place = value;
	else
		*(__u64 *)place = value;
}

bool is_unset(const struct setting *row, uint64_t value)
{
	return row->type->unset && value == row->initial;
}

struct text describe_setting(const struct setting *row, uint64_t value)
{
	return textf("%s %s", row->usage.name,
		     is_unset(row, value) ? row->type->unset : row->type->show(value).s);
}

bool is_for_keys(const struct setting *row)
{
	return row->home == IN_KEY_SETTINGS || row->home == IN_KEY_EXTRAS;
}

const struct setting *saved_setting(unsigned int place)
{
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->saved == place)
			return row;
	return NULL;
}

bool option_is_named(const struct option_usage *usage, const char *word)
{
	size_t len = strcspn(word, "=");

	return !strncmp(usage->name, word, len) && !usage->name[len];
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
	return parse_name(name, spec->create.name, why) ||
	       refuse(why, "bad name '%.80s': %s", name, why->s);
}

bool is_given(const struct bucket_spec *spec, const struct setting *row)
{
	return spec->given >> (row - setting_table) & 1;
}

static bool take_value(struct bucket_spec *spec, const struct setting *row, const char *text,
		       struct text *why)
{
	uint64_t value = row->initial;

	if (!row->type)
		return !row->take || row->take(spec, text, why);
	if (!(row->type->unset && is_word(text, row->type->unset)) &&
	    (!row->type->parse(text, &value, why) ||
	     (row->most && !check_positive(value, row->most, why))))
		return false;
	set_value(spec, row, value);
	return true;
}

bool take_setting(struct bucket_spec *spec, const struct setting *row, const char *text,
		  struct text *why)
{
	struct leaky_extras *extras = &spec->create.extras;

	if (!check_option_use(&row->usage, text, is_given(spec, row) && !row->repeats, why))
		return false;
	spec->given |= UINT64_C(1) << (row - setting_table);
	spec->scopes |= row->scope;
	spec->level = is_for_keys(row) ? OF_KEYS : OF_BUCKET;
	if (!take_value(spec, row, text, why))
		return blame_option(&row->usage, text, why);

	*mask_of(spec, row) |= row->bit;
	/* Any option that speaks of keys asks for a bucket that has them. */
	if (is_for_keys(row)) {
		extras->key_by = extras->key_by ?: LEAKY_KEY_BY_REQUEST;
		extras->mask |= LEAKY_EXTRA_KEY_BY;
	}
	return true;
}

bool finish_spec(struct bucket_spec *spec, struct text *why)
{
	if (spec->record_unnamed)
		memcpy(spec->create.extras.shared, spec->create.name, LEAKY_NAME_SIZE);
	return place_burst(spec, OF_BUCKET, why) && place_burst(spec, OF_KEYS, why);
}

static bool applies_to(const struct bucket_spec *spec, const struct setting *row)
{
	return spec->create.extras.key_by || !is_for_keys(row);
}

void mask_all_settings(struct bucket_spec *spec)
{
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (applies_to(spec, row))
			*mask_of(spec, row) |= row->bit;
}

void fill_defaults(struct bucket_spec *spec)
{
	struct leaky_settings *settings = &spec->create.settings;

	if (spec->create.extras.key_by && !(settings->mask & LEAKY_SET_CAPACITY)) {
		settings->capacity = LEAKY_KEYED_CAPACITY_DEFAULT;
		settings->mask |= LEAKY_SET_CAPACITY;
	}
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->initial && applies_to(spec, row) && !(*mask_of(spec, row) & row->bit))
			set_value(spec, row, row->initial);
	mask_all_settings(spec);
}

void keep_extras(struct bucket_spec *spec, const struct leaky_extras *old)
{
	for (const struct setting *row = setting_table; row->usage.name; row++)
		if (row->home == IN_EXTRAS && !(*mask_of(spec, row) & row->bit))
			memcpy(home_of(spec, row) + row->field.offset,
			       (const char *)old + row->field.offset, row->field.size);
}

struct bucket_spec spec_of_bucket(const struct leaky_info *info)
{
	struct bucket_spec spec = {
		.create = { .settings = info->settings, .extras = info->extras },
	};

	memcpy(spec.create.name, info->name, sizeof(info->name));
	memcpy(spec.create.handler, info->handler, sizeof(info->handler));
	for (enum level level = 0; level < LEVELS; level++)
		spec.notes[level].resets = rules_of_bucket(info, level).resets;
	mask_all_settings(&spec);
	return spec;
}
