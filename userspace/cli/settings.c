// SPDX-License-Identifier: MIT
/* Comparing a bucket with what somebody wishes it to be. */
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

int resolve_group(struct options *opts)
{
	const struct group *group;
	unsigned long long gid;

	if (!opts->group)
		return 0;
	group = getgrnam(opts->group);
	gid = group ? group->gr_gid : strtoull(opts->group, NULL, 10);
	if (!group && (!*opts->group || opts->group[strspn(opts->group, "0123456789")] ||
		       gid >= UINT32_MAX))
		return fail("no group '%s'; give a name from 'getent group', or a number",
			    opts->group);
	opts->bucket.gid = gid;
	opts->bucket.flags |= LEAKY_CREATE_GID;
	return 0;
}

struct leaky_settings with_defaults(struct leaky_settings s)
{
	if (!(s.mask & LEAKY_SET_CAPACITY))
		s.capacity = LEAKY_CAPACITY_DEFAULT;
	if (!(s.mask & LEAKY_SET_SLACK))
		s.slack_ns = LEAKY_SLACK_AUTO;
	if (!(s.mask & LEAKY_SET_MAX_STALL))
		s.max_stall_ns = LEAKY_MAX_STALL_DEFAULT;
	s.mask = LEAKY_SET_RATES | LEAKY_SET_QUOTAS | LEAKY_SET_GAP | LEAKY_SET_CAPACITY |
		 LEAKY_SET_PER_CLIENT | LEAKY_SET_MAX_ACTIVE | LEAKY_SET_SLACK |
		 LEAKY_SET_MAX_STALL;
	return s;
}

bool in_group(gid_t gid)
{
	return gid == getegid() || group_member(gid);
}

bool made_by_us_or_root(const struct leaky_info *info)
{
	return info->flags & LEAKY_INFO_ADMIN || !info->uid || info->uid == geteuid();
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

static unsigned int differ(struct text has, struct text wanted, bool show)
{
	if (!strcmp(has.s, wanted.s))
		return 0;
	if (show)
		say("  it has %s, not %s", has.s, wanted.s);
	return 1;
}

static struct text cap_text(const char *name, uint32_t cap)
{
	return cap ? textf("%s %u", name, cap) : textf("%s none", name);
}

static struct text span_text(const char *name, uint64_t ns)
{
	return textf("%s %s", name, ns == LEAKY_SLACK_AUTO ? "auto" : time_text(ns).s);
}

static struct text handler_text(const char *handler)
{
	return *handler ? textf("handler %s", handler) : textf("no handler");
}

static unsigned int settings_differences(const struct leaky_settings *has,
					 const struct leaky_settings *wanted, bool show)
{
	unsigned int count = 0;

	for (enum leaky_kind kind = LEAKY_RATE; kind <= LEAKY_GAP; kind++)
		if (!same_limits(*has, *wanted, kind))
			count += differ(describe_limits(has, kind), describe_limits(wanted, kind),
					show);
	count += differ(cap_text("capacity", has->capacity),
			cap_text("capacity", wanted->capacity), show);
	count += differ(cap_text("per-client", has->per_client),
			cap_text("per-client", wanted->per_client), show);
	count += differ(cap_text("max-active", has->max_active),
			cap_text("max-active", wanted->max_active), show);
	count += differ(span_text("slack", has->slack_ns),
			span_text("slack", wanted->slack_ns), show);
	return count + differ(span_text("max-stall", has->max_stall_ns),
			      span_text("max-stall", wanted->max_stall_ns), show);
}

unsigned int differences(const struct bucket *bucket, const struct leaky_create *wish, bool show)
{
	struct leaky_settings wanted = with_defaults(wish->settings);
	unsigned int count = settings_differences(&bucket->info.settings, &wanted, show);

	count += differ(handler_text(bucket->info.handler), handler_text(wish->handler), show);
	if (wish->mode)
		count += differ(textf("mode %03o", bucket->mode), textf("mode %03o", wish->mode),
				show);
	if (wish->flags & LEAKY_CREATE_GID && wish->gid != bucket->gid)
		count += differ(textf("group %s", group_text(bucket->gid).s),
				textf("group %s", group_text(wish->gid).s), show);
	return count;
}
