// SPDX-License-Identifier: MIT
/* The verb retime, which gives the module every calendar again, as the clock now stands. */
#include "state.h"

/* Each keeps its calendars from call to call, since the next are often the same. */
static struct calendar_room bucket_rooms[LEVELS], key_room;

int time_bucket(const char *name, const struct bucket_spec *spec, struct leaky_extras *extras)
{
	struct text why;

	if (!add_calendars(spec, &(struct leaky_info){}, bucket_rooms, extras, &why))
		return fail("'%s': %s", name, why.s);
	return 0;
}

int time_key(const char *name, const struct own_settings *own, struct leaky_key_change *change)
{
	struct text why;

	*change = (struct leaky_key_change){
		.key = { .name = (uintptr_t)own->name, .len = own->len },
		.flags = has_calendar(&own->rules) ? LEAKY_KEY_CALENDARS : 0,
	};
	if (change->flags && !work_out_calendars(&own->rules, &key_room, &change->calendars, &why))
		return fail("'%s': %s", name, why.s);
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
	struct bucket_spec spec = spec_of_bucket(info);
	struct leaky_change change = {};
	int status = time_bucket(info->name, &spec, &change.extras);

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
