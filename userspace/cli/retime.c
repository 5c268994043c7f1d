// SPDX-License-Identifier: MIT
/* The verb retime, which gives the module every calendar again, as the clock now stands. */
#include "cli.h"

/* Each keeps its calendars from call to call, since the next are often the same. */
static struct calendar_room bucket_rooms[LEVELS], key_room;

static int time_rules(const char *name, struct rules rules, struct calendar_room *room,
		      struct leaky_calendars *calendars)
{
	struct text why;

	if (has_calendar(&rules) && !work_out_calendars(&rules, room, calendars, &why))
		return fail("'%s': %s", name, why.s);
	return 0;
}

int time_bucket(const struct leaky_info *info, struct leaky_change *change)
{
	struct leaky_extras *extras = &change->extras;

	*change = (struct leaky_change){};
	if (time_rules(info->name, rules_of_bucket(info, OF_BUCKET), &bucket_rooms[OF_BUCKET],
		       &extras->calendars) ||
	    time_rules(info->name, rules_of_bucket(info, OF_KEYS), &bucket_rooms[OF_KEYS],
		       &extras->key_calendars))
		return EXIT_FAILURE;
	extras->mask = (extras->calendars.count ? LEAKY_EXTRA_CALENDARS : 0) |
		       (extras->key_calendars.count ? LEAKY_EXTRA_KEY_CALENDARS : 0);
	return 0;
}

int time_key(const char *name, const struct leaky_key_info *key, struct leaky_key_change *change)
{
	*change = (struct leaky_key_change){
		.key = { .name = (uintptr_t)key->name, .len = key->len },
	};
	/* Without quotas of its own, a key has the calendars that all keys share. */
	if (key->own & LEAKY_SET_QUOTAS &&
	    time_rules(name, rules_of_key(key), &key_room, &change->calendars))
		return EXIT_FAILURE;
	change->flags = change->calendars.count ? LEAKY_KEY_CALENDARS : 0;
	return 0;
}

static int report_retiming(int fd, int err)
{
	return is_out_of_reach(err) ? 0 : report_control(fd, "retime", err);
}

static int retime_keys(int fd, const char *name)
{
	struct leaky_key_info key = { .flags = LEAKY_KEY_FIRST };
	struct leaky_key_change change;
	int err, status = 0;

	while (!(err = leaky_key_info(fd, &key))) {
		if (time_key(name, &key, &change))
			status = EXIT_FAILURE;
		else if (change.flags)
			status |= report_retiming(fd, leaky_change_key(fd, &change));
	}
	return status | report_retiming(fd, err);
}

static int retime_bucket(int fd, const struct leaky_info *info, void *unused __always_unused)
{
	struct leaky_change change;
	int status = time_bucket(info, &change);

	if (!status && change.extras.mask)
		status = report_retiming(fd, leaky_change(fd, &change));
	return status | (info->extras.key_by ? retime_keys(fd, info->name) : 0);
}

int verb_retime(struct options *opts __always_unused)
{
	return each_bucket(retime_bucket, NULL);
}
