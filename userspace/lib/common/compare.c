// SPDX-License-Identifier: MIT
/* Comparing a bucket with the one that was asked for. */
#include <stdlib.h>
#include <string.h>

#include "account.h"
#include "create.h"

void fill_defaults(struct leaky_create *wanted)
{
	struct leaky_settings *s = &wanted->settings;

	if (!(s->mask & LEAKY_SET_CAPACITY))
		s->capacity = LEAKY_CAPACITY_DEFAULT;
	if (!(s->mask & LEAKY_SET_SLACK))
		s->slack_ns = LEAKY_SLACK_AUTO;
	if (!(s->mask & LEAKY_SET_MAX_STALL))
		s->max_stall_ns = LEAKY_MAX_STALL_DEFAULT;
	s->mask = LEAKY_SET_RATES | LEAKY_SET_QUOTAS | LEAKY_SET_GAP | LEAKY_SET_CAPACITY |
		  LEAKY_SET_PER_CLIENT | LEAKY_SET_MAX_ACTIVE | LEAKY_SET_SLACK |
		  LEAKY_SET_MAX_STALL;
}

static int compare_limits(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct leaky_limit));
}

/* Keeps the limits of one kind, in a form where 10/s is 1/100ms and order does not count. */
static void normalise(struct leaky_limit *limits, enum leaky_kind kind)
{
	for (struct leaky_limit *limit = limits; limit < limits + LEAKY_LIMITS_MAX; limit++) {
		uint64_t common = gcd(limit->amount, limit->window_ns);

		if (limit->kind != kind) {
			*limit = (struct leaky_limit){};
		} else if (kind == LEAKY_RATE) {
			limit->amount /= common;
			limit->window_ns /= common;
			limit->burst = limit->burst ?: 1;
		}
	}
	qsort(limits, LEAKY_LIMITS_MAX, sizeof(*limits), compare_limits);
}

static bool same_limits(struct leaky_settings a, struct leaky_settings b, enum leaky_kind kind)
{
	normalise(a.limits, kind);
	normalise(b.limits, kind);
	return !memcmp(a.limits, b.limits, sizeof(a.limits));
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

static struct text show_cap(uint64_t cap)
{
	return cap ? textf("%llu", (unsigned long long)cap) : textf("none");
}

static struct text show_slack(uint64_t ns)
{
	return ns == LEAKY_SLACK_AUTO ? textf("auto") : time_text(ns);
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

static void compare_settings(struct text *list, const struct leaky_settings *has,
			     const struct leaky_settings *wanted)
{
	static const enum leaky_kind kinds[] = { LEAKY_RATE, LEAKY_QUOTA, LEAKY_GAP };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!same_limits(*has, *wanted, kinds[i]))
			add_difference(list, describe_limits(has, kinds[i]).s,
				       describe_limits(wanted, kinds[i]).s);
	compare(list, "capacity", has->capacity, wanted->capacity, show_cap);
	compare(list, "per-client", has->per_client, wanted->per_client, show_cap);
	compare(list, "max-active", has->max_active, wanted->max_active, show_cap);
	compare(list, "slack", has->slack_ns, wanted->slack_ns, show_slack);
	compare(list, "max-stall", has->max_stall_ns, wanted->max_stall_ns, time_text);
}

struct text differences(const struct bucket *bucket, const struct leaky_create *wanted)
{
	struct leaky_create whole = *wanted;
	struct text list = {};

	fill_defaults(&whole);
	compare_settings(&list, &bucket->info.settings, &whole.settings);
	if (strcmp(bucket->info.handler, wanted->handler) != 0)
		add_difference(&list, handler_text(bucket->info.handler).s,
			       handler_text(wanted->handler).s);
	if (wanted->mode)
		compare(&list, "mode", bucket->mode, wanted->mode, show_mode);
	if (wanted->flags & LEAKY_CREATE_GID)
		compare(&list, "group", bucket->gid, wanted->gid, show_group);
	return list;
}
