// SPDX-License-Identifier: MIT
/* Comparing a bucket with the one that was asked for. */
#include <string.h>

#include "bucket.h"

void fill_defaults(struct leaky_create *wanted)
{
	struct leaky_settings *s = &wanted->settings;
	struct leaky_extras *extras = &wanted->extras;

	if (!(s->mask & LEAKY_SET_CAPACITY))
		s->capacity = extras->key_by ? LEAKY_KEYED_CAPACITY_DEFAULT :
					       LEAKY_CAPACITY_DEFAULT;
	if (!(s->mask & LEAKY_SET_SLACK))
		s->slack_ns = LEAKY_SLACK_AUTO;
	if (!(s->mask & LEAKY_SET_MAX_STALL))
		s->max_stall_ns = LEAKY_MAX_STALL_DEFAULT;
	s->mask = LEAKY_SET_KEY_ALL | LEAKY_SET_PER_CLIENT | LEAKY_SET_SLACK | LEAKY_SET_MAX_STALL;

	extras->mask |= LEAKY_EXTRA_RESERVE | LEAKY_EXTRA_MAX_LEASE | LEAKY_EXTRA_SHARED;
	if (!extras->key_by)
		return;
	extras->max_keys = extras->max_keys ?: LEAKY_MAX_KEYS_DEFAULT;
	extras->mask |= LEAKY_EXTRA_MAX_KEYS;
	extras->keys.capacity = extras->keys.capacity ?: LEAKY_KEY_CAPACITY_DEFAULT;
	extras->keys.mask = LEAKY_SET_KEY_ALL;
}

static void add_difference(struct text *list, const char *has, const char *wanted)
{
	append(list, "%sit has %s, not %s", list->s[0] ? "; " : "", has, wanted);
}

/* Adds a difference in one setting, whose values @show turns into text. */
static void compare(struct text *list, const char *name, uint64_t has, uint64_t wanted,
		    struct text (*show)(uint64_t))
{
	if (has != wanted)
		add_difference(list, textf("%s %s", name, show(has).s).s,
			       textf("%s %s", name, show(wanted).s).s);
}

struct text cap_text(uint64_t cap)
{
	return cap ? textf("%llu", (unsigned long long)cap) : textf("none");
}

static struct text show_slack(uint64_t ns)
{
	return ns == LEAKY_SLACK_AUTO ? textf("auto") : time_text(ns);
}

static struct text show_lease(uint64_t ns)
{
	return ns ? time_text(ns) : textf("none");
}

static struct text show_percent(uint64_t percent)
{
	return textf("%u%%", (unsigned int)percent);
}

static struct text show_mode(uint64_t mode)
{
	return textf("%03o", (unsigned int)mode);
}

static struct text show_group(uint64_t gid)
{
	return group_text(gid);
}

static struct text handler_text(const char *handler)
{
	return *handler ? textf("handler %s", handler) : textf("no handler");
}

static struct text record_text(const char *record)
{
	return *record ? textf("shared record %s", record) : textf("no shared record");
}

struct text keys_text(enum leaky_key_by key_by)
{
	return key_by ? textf("keys by %s", key_by_name(key_by)) : textf("no keys");
}

void compare_rules(struct text *list, const struct rules *has, const struct rules *wanted)
{
	static const enum leaky_kind kinds[] = { LEAKY_RATE, LEAKY_QUOTA, LEAKY_GAP };
	const char *prefix = level_prefix(has->level);

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!same_limits(has, wanted, kinds[i]))
			add_difference(list, describe_rules(has, kinds[i]).s,
				       describe_rules(wanted, kinds[i]).s);
	compare(list, textf("%scapacity", prefix).s, has->settings.capacity,
		wanted->settings.capacity, cap_text);
	compare(list, textf("%smax-active", prefix).s, has->settings.max_active,
		wanted->settings.max_active, cap_text);
}

static void compare_level(struct text *list, const struct leaky_info *info,
			  const struct bucket_spec *whole, enum level level)
{
	struct rules has = rules_of_bucket(info, level), wanted = rules_of_spec(whole, level);

	compare_rules(list, &has, &wanted);
}

static void compare_settings(struct text *list, const struct leaky_info *has,
			     const struct bucket_spec *whole)
{
	const struct leaky_settings *settings = &whole->create.settings;
	const struct leaky_extras *extras = &whole->create.extras;

	compare_level(list, has, whole, OF_BUCKET);
	compare(list, "per-client", has->settings.per_client, settings->per_client, cap_text);
	compare(list, "slack", has->settings.slack_ns, settings->slack_ns, show_slack);
	compare(list, "max-stall", has->settings.max_stall_ns, settings->max_stall_ns, time_text);
	compare(list, "max-lease", has->extras.max_lease_ns, extras->max_lease_ns, show_lease);
	compare(list, "reserve", has->extras.reserve, extras->reserve, show_percent);
	if (strcmp(has->extras.shared, extras->shared) != 0)
		add_difference(list, record_text(has->extras.shared).s,
			       record_text(extras->shared).s);
	if (has->extras.key_by != extras->key_by) {
		add_difference(list, keys_text(has->extras.key_by).s, keys_text(extras->key_by).s);
	} else if (extras->key_by) {
		compare_level(list, has, whole, OF_KEYS);
		compare(list, "max-keys", has->extras.max_keys, extras->max_keys, cap_text);
	}
}

/* Release 1.1 gave a bucket with keys the default capacity of one without. */
static bool has_old_default(const struct leaky_info *has, const struct bucket_spec *whole)
{
	return has->settings.capacity == LEAKY_CAPACITY_DEFAULT && !whole->given[BUCKET_CAPACITY] &&
	       whole->create.settings.capacity == LEAKY_KEYED_CAPACITY_DEFAULT;
}

struct text differences(const struct bucket *bucket, const struct bucket_spec *spec)
{
	const struct leaky_create *wanted = &spec->create;
	struct bucket_spec whole = *spec;
	struct text list = {};

	fill_defaults(&whole.create);
	if (has_old_default(&bucket->info, &whole))
		whole.create.settings.capacity = LEAKY_CAPACITY_DEFAULT;
	compare_settings(&list, &bucket->info, &whole);
	if (strcmp(bucket->info.handler, wanted->handler) != 0)
		add_difference(&list, handler_text(bucket->info.handler).s,
			       handler_text(wanted->handler).s);
	if (wanted->mode)
		compare(&list, "mode", bucket->mode, wanted->mode, show_mode);
	if (wanted->flags & LEAKY_CREATE_GID)
		compare(&list, "group", bucket->gid, wanted->gid, show_group);
	return list;
}
