// SPDX-License-Identifier: MIT
/* The verb retime, which gives the module every calendar again, as the clock now stands. */
#include "state.h"

/* Each keeps its calendars from call to call, since the next are often the same. */
static struct calendar_room bucket_rooms[LEVELS], key_room;

static int time_rules(const char *name, const struct rules *rules, struct calendar_room *room,
		      struct leaky_calendars *calendars)
{
	struct text why;

	if (has_calendar(rules) && !work_out_calendars(rules, room, calendars, &why))
		return fail("'%s': %s", name, why.s);
	return 0;
}

int time_bucket(const char *name, const struct rules rules[LEVELS], struct leaky_extras *extras)
{
	if (time_rules(name, &rules[OF_BUCKET], &bucket_rooms[OF_BUCKET], &extras->calendars) ||
	    time_rules(name, &rules[OF_KEYS], &bucket_rooms[OF_KEYS], &extras->key_calendars))
		return EXIT_FAILURE;
	extras->mask |= (extras->calendars.count ? LEAKY_EXTRA_CALENDARS : 0) |
			(extras->key_calendars.count ? LEAKY_EXTRA_KEY_CALENDARS : 0);
	return 0;
}

int time_key(const char *name, const struct own_settings *own, struct leaky_key_change *change)
{
	*change = (struct leaky_key_change){
		.key = { .name = (uintptr_t)own->name, .len = own->len },
	};
	if (time_rules(name, &own->rules, &key_room, &change->calendars))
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
	struct own_settings own;
	int err, status = 0;

	while (!(err = next_own_settings(fd, &key, &own))) {
		if (time_key(name, &own, &change))
			status = EXIT_FAILURE;
		else if (change.flags)
			status |= report_retiming(fd, leaky_change_key(fd, &change));
	}
	return status | report_retiming(fd, err);
}

static int retime_bucket(int fd, const struct leaky_info *info, void *unused __always_unused)
{
	const struct rules rules[LEVELS] = {
		[OF_BUCKET] = rules_of_bucket(info, OF_BUCKET),
		[OF_KEYS] = rules_of_bucket(info, OF_KEYS),
	};
	struct leaky_change change = {};
	int status = time_bucket(info->name, rules, &change.extras);

	if (!status && change.extras.mask)
		status = report_retiming(fd, leaky_change(fd, &change));
	return status | (info->extras.key_by ? retime_keys(fd, info->name) : 0);
}

int retime_buckets(void)
{
	return each_bucket(retime_bucket, NULL);
}

int verb_retime(struct options *opts __always_unused)
{
	return retime_buckets();
}
