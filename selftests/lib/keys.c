// SPDX-License-Identifier: GPL-2.0
/* Buckets that have keys, and the other extras. */
#include <string.h>

#include "bucket.h"

struct leaky_extras with_extra_masks(struct leaky_extras e)
{
	e.mask |= e.key_by ? LEAKY_EXTRA_KEY_BY : 0;
	e.mask |= e.max_keys ? LEAKY_EXTRA_MAX_KEYS : 0;
	e.mask |= e.reserve ? LEAKY_EXTRA_RESERVE : 0;
	e.mask |= e.max_lease_ns ? LEAKY_EXTRA_MAX_LEASE : 0;
	e.mask |= e.calendars.count ? LEAKY_EXTRA_CALENDARS : 0;
	e.mask |= e.key_calendars.count ? LEAKY_EXTRA_KEY_CALENDARS : 0;
	e.mask |= e.shared[0] ? LEAKY_EXTRA_SHARED : 0;
	e.mask |= e.follow ? LEAKY_EXTRA_FOLLOW : 0;
	e.mask |= e.shared_max_active ? LEAKY_EXTRA_SHARED_MAX_ACTIVE : 0;
	e.keys = with_mask(e.keys);
	return e;
}

struct leaky_create keyed_plan(struct leaky_settings settings, struct leaky_extras extras)
{
	struct leaky_create create = plan(NAME);

	extras.key_by = extras.key_by ?: LEAKY_KEY_BY_REQUEST;
	create.settings = settings;
	create.extras = with_extra_masks(extras);
	return create;
}

int change_extras(int fd, struct leaky_extras extras)
{
	return ctl(fd, LEAKY_IOC_CHANGE,
		   &(struct leaky_change){ .extras = with_extra_masks(extras) });
}

int change_key(int fd, struct leaky_key_ref key, struct leaky_settings settings)
{
	return ctl(fd, LEAKY_IOC_CHANGE_KEY,
		   &(struct leaky_key_change){ key, .settings = settings });
}

int pass_key(int fd, struct leaky_key_ref key, __u32 cost)
{
	return ctl(fd, LEAKY_IOC_PASS_KEY, &(struct leaky_pass){ key, cost });
}

struct leaky_key_info key_info(int fd, const char *name)
{
	struct leaky_key_info in = { .len = strlen(name) };

	memcpy(in.name, name, in.len);
	must(!ctl(fd, LEAKY_IOC_KEY_INFO, &in));
	return in;
}
