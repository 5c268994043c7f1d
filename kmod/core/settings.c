// SPDX-License-Identifier: GPL-2.0
/* Which settings are valid, and what a change makes of them. */
#include <linux/ctype.h>
#include <linux/errno.h>
#include <linux/string.h>

#include "change.h"

#define SET_ALL		(LEAKY_SET_KEY_ALL | LEAKY_SET_PER_CLIENT | LEAKY_SET_SLACK | \
			 LEAKY_SET_MAX_STALL)
#define EXTRA_ALL	(LEAKY_EXTRA_KEY_BY | LEAKY_EXTRA_MAX_KEYS | LEAKY_EXTRA_RESERVE | \
			 LEAKY_EXTRA_MAX_LEASE | LEAKY_EXTRA_SHARED | LEAKY_EXTRA_FOLLOW | \
			 LEAKY_EXTRA_SHARED_MAX_ACTIVE)

/* The bit of a mask that replaces the limits of each kind. */
static const u32 kind_bits[] = {
	[LEAKY_RATE] = LEAKY_SET_RATES,
	[LEAKY_QUOTA] = LEAKY_SET_QUOTAS,
	[LEAKY_GAP] = LEAKY_SET_GAP,
};

/* Whether @name is spelt as that of a bucket, a handler or a shared record must be. */
bool leaky_spelling_valid(const char *name)
{
	size_t i, len = strnlen(name, LEAKY_NAME_SIZE);

	/* The kernel's isalnum() also knows Latin-1. */
	for (i = 0; i < len; i++)
		if (!(isascii(name[i]) && isalnum(name[i])) && !(i && strchr("_.-", name[i])))
			return false;
	return len && len < LEAKY_NAME_SIZE;
}

static bool burst_valid(const struct leaky_limit *limit)
{
	struct leaky_exact period = exact_div(limit->window_ns, limit->amount);

	return exact_ceil(exact_mul(period, limit->burst, limit->amount)) <= LEAKY_WINDOW_MAX;
}

static bool limit_valid(const struct leaky_limit *limit, u32 mask)
{
	if (!limit->kind)
		return !memchr_inv(limit, 0, sizeof(*limit));
	if (limit->kind >= ARRAY_SIZE(kind_bits) || !(mask & kind_bits[limit->kind]))
		return false;
	if (limit->flags & ~LEAKY_LIMIT_REQUESTS && limit->flags != LEAKY_LIMIT_OUTPUT)
		return false;
	if (!limit->amount || limit->amount > LEAKY_AMOUNT_MAX)
		return false;
	if (!limit->window_ns || limit->window_ns > LEAKY_WINDOW_MAX)
		return false;
	if (limit->kind == LEAKY_GAP && (limit->amount != 1 || limit->flags))
		return false;
	return limit->kind == LEAKY_RATE ? burst_valid(limit) : !limit->burst;
}

/* Fills zeroed @merged with the rates, then the quotas, then the gap. */
static bool merge_limits(struct leaky_limit *merged, const struct leaky_settings *old,
			 const struct leaky_settings *change)
{
	unsigned int i, kind, count = 0;

	for (i = 0; i < LEAKY_LIMITS_MAX; i++)
		if (!limit_valid(&change->limits[i], change->mask))
			return false;

	for (kind = LEAKY_RATE; kind <= LEAKY_GAP; kind++) {
		const struct leaky_settings *from = change->mask & kind_bits[kind] ? change : old;

		for (i = 0; i < LEAKY_LIMITS_MAX; i++) {
			if (from->limits[i].kind != kind)
				continue;
			if (count == LEAKY_LIMITS_MAX ||
			    (count && merged[count - 1].kind == LEAKY_GAP))
				return false;
			merged[count] = from->limits[i];
			if (kind == LEAKY_RATE && !merged[count].burst)
				merged[count].burst = 1;
			count++;
		}
	}
	return true;
}

/* Returns a field's value after a change, and clears @valid if it is absent but not zero. */
static u64 merge_field(u64 old, u64 new, bool present, bool *valid)
{
	if (!present && new)
		*valid = false;
	return present ? new : old;
}

/* @change may name only what is @allowed. */
static bool merge_fields(struct leaky_settings *s, const struct leaky_settings *old,
			 const struct leaky_settings *change, u32 allowed)
{
	u32 mask = change->mask;
	bool ok = !(mask & ~allowed) && !memchr_inv(change->reserved, 0, sizeof(change->reserved));

	memset(s, 0, sizeof(*s));
	s->mask = old->mask | mask;
	s->capacity = merge_field(old->capacity, change->capacity, mask & LEAKY_SET_CAPACITY, &ok);
	s->per_client = merge_field(old->per_client, change->per_client,
				    mask & LEAKY_SET_PER_CLIENT, &ok);
	s->max_active = merge_field(old->max_active, change->max_active,
				    mask & LEAKY_SET_MAX_ACTIVE, &ok);
	s->slack_ns = merge_field(old->slack_ns, change->slack_ns, mask & LEAKY_SET_SLACK, &ok);
	s->max_stall_ns = merge_field(old->max_stall_ns, change->max_stall_ns,
				      mask & LEAKY_SET_MAX_STALL, &ok);
	return ok && merge_limits(s->limits, old, change);
}

static bool fields_valid(const struct leaky_settings *s, u32 max_capacity, bool gate)
{
	return (s->capacity || !(s->mask & LEAKY_SET_CAPACITY)) && s->capacity <= max_capacity &&
	       s->per_client <= max_capacity && (gate || !s->max_active) &&
	       (s->slack_ns <= LEAKY_WINDOW_MAX || s->slack_ns == LEAKY_SLACK_AUTO) &&
	       s->max_stall_ns <= LEAKY_WINDOW_MAX;
}

/* @old may be those of all keys, or only what one key has of its own. */
int leaky_settings_merge_key(struct leaky_settings *result, const struct leaky_settings *old,
			     const struct leaky_settings *change, bool gate)
{
	return merge_fields(result, old, change, LEAKY_SET_KEY_ALL) &&
	       fields_valid(result, LEAKY_CAPACITY_MAX, gate) ? 0 : -EINVAL;
}

/* Gives the settings that are in effect for an up-to-date @key. */
void leaky_line_key_settings(const struct leaky_line *line, const struct leaky_key *key,
			     struct leaky_settings *settings)
{
	const struct leaky_settings *common = &line->config.extras.keys;
	const struct leaky_own *own = leaky_own_of(key);

	if (own)
		WARN_ON_ONCE(leaky_settings_merge_key(settings, common, &own->settings,
						      line->gate));
	else
		*settings = *common;
}

static bool merge_shared(char *shared, const char *old, const char *new, bool present)
{
	size_t len = present && leaky_spelling_valid(new) ? strlen(new) : 0;

	memcpy(shared, present ? new : old, LEAKY_NAME_SIZE);
	return !memchr_inv(new + len, 0, LEAKY_NAME_SIZE - len);
}

static bool merge_extras(struct leaky_extras *e, const struct leaky_extras *old,
			 const struct leaky_extras *change, bool gate)
{
	u32 mask = change->mask;
	bool ok = !(mask & ~EXTRA_ALL) &&
		  !memchr_inv(change->reserved, 0, sizeof(change->reserved));

	/* Calendars come apart from the settings, since they are not in the caller's struct. */
	ok &= !memchr_inv(&change->calendars, 0, sizeof(change->calendars)) &&
	      !memchr_inv(&change->key_calendars, 0, sizeof(change->key_calendars));

	memset(e, 0, sizeof(*e));
	e->mask = EXTRA_ALL;
	e->key_by = merge_field(old->key_by, change->key_by, mask & LEAKY_EXTRA_KEY_BY, &ok);
	e->max_keys = merge_field(old->max_keys, change->max_keys, mask & LEAKY_EXTRA_MAX_KEYS,
				  &ok);
	e->reserve = merge_field(old->reserve, change->reserve, mask & LEAKY_EXTRA_RESERVE, &ok);
	e->max_lease_ns = merge_field(old->max_lease_ns, change->max_lease_ns,
				      mask & LEAKY_EXTRA_MAX_LEASE, &ok);
	e->follow = merge_field(old->follow, change->follow, mask & LEAKY_EXTRA_FOLLOW, &ok);
	e->shared_max_active = merge_field(old->shared_max_active, change->shared_max_active,
					   mask & LEAKY_EXTRA_SHARED_MAX_ACTIVE, &ok);
	ok &= merge_shared(e->shared, old->shared, change->shared, mask & LEAKY_EXTRA_SHARED);
	if (e->shared_max_active && !(gate && e->shared[0]))
		return false;
	if (e->max_lease_ns > (gate ? LEAKY_WINDOW_MAX : 0))
		return false;
	if (!ok || e->key_by != old->key_by || e->key_by > LEAKY_KEY_BY_CGROUP ||
	    e->reserve >= 100 || e->follow > 1)
		return false;
	if (leaky_settings_merge_key(&e->keys, &old->keys, &change->keys, gate))
		return false;
	if (!e->key_by)
		return !e->max_keys && !e->keys.mask;
	return e->max_keys && e->max_keys <= LEAKY_MAX_KEYS_MAX;
}

/* A reserve must leave something of the places, the leases and each quota. */
static bool reserve_valid(const struct leaky_settings *s, u32 reserve)
{
	const struct leaky_limit *limit;

	for (limit = s->limits; limit < s->limits + LEAKY_LIMITS_MAX; limit++)
		if (limit->kind == LEAKY_QUOTA && !leaky_unreserved(limit->amount, reserve))
			return false;
	return leaky_unreserved(s->capacity, reserve) &&
	       (!s->max_active || leaky_unreserved(s->max_active, reserve));
}

/* Rates and quotas come before a gap, which is the host's own, as max_active is. */
static bool can_share(const struct leaky_change *config)
{
	const struct leaky_extras *e = &config->extras;
	u32 kind = config->settings.limits[0].kind;

	return !e->reserve && (kind == LEAKY_RATE || kind == LEAKY_QUOTA || leaky_shares_keys(e) ||
			       e->follow || e->shared_max_active);
}

/* Gives the complete settings of a bucket that had @old and gets @change, or -EINVAL. */
int leaky_settings_merge(struct leaky_change *result, const struct leaky_change *old,
			 const struct leaky_change *change, bool gate)
{
	u32 max_capacity = old->extras.key_by ? LEAKY_KEYED_CAPACITY_MAX : LEAKY_CAPACITY_MAX;
	struct leaky_settings *s = &result->settings;

	if (!merge_fields(s, &old->settings, &change->settings, SET_ALL) ||
	    !merge_extras(&result->extras, &old->extras, &change->extras, gate))
		return -EINVAL;
	if (!fields_valid(s, max_capacity, gate) || !reserve_valid(s, result->extras.reserve))
		return -EINVAL;
	if (result->extras.shared[0] && !can_share(result))
		return -EINVAL;
	if (s->limits[0].kind || s->max_active || old->extras.key_by || result->extras.follow ||
	    result->extras.shared_max_active)
		return 0;
	return -EINVAL;
}

/*
 * Sets zeroed @settings to the defaults. A new bucket's settings are applied as a change to them.
 */
void leaky_settings_init(struct leaky_change *settings, u32 key_by)
{
	settings->settings.mask = SET_ALL;
	settings->settings.capacity = LEAKY_CAPACITY_DEFAULT;
	settings->settings.slack_ns = LEAKY_SLACK_AUTO;
	settings->settings.max_stall_ns = LEAKY_MAX_STALL_DEFAULT;
	if (!key_by)
		return;

	settings->settings.capacity = LEAKY_KEYED_CAPACITY_DEFAULT;
	settings->extras.key_by = key_by;
	settings->extras.max_keys = LEAKY_MAX_KEYS_DEFAULT;
	settings->extras.keys.mask = LEAKY_SET_KEY_ALL;
	settings->extras.keys.capacity = LEAKY_KEY_CAPACITY_DEFAULT;
}
