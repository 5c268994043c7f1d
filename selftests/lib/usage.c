// SPDX-License-Identifier: GPL-2.0
/* Calendars, and saved usage. */
#include <sys/param.h>
#include <time.h>

#include "bucket.h"

struct leaky_calendar every(__u64 window, __u64 moment)
{
	struct timespec wall;
	__u64 before = now();

	/* The wall clock is read last, so the moments come out a little late and never early. */
	clock_gettime(CLOCK_REALTIME, &wall);
	moment += wall.tv_sec * SEC + wall.tv_nsec - before;
	return (struct leaky_calendar){
		window, .count = 1, .text = "evenly",
		.runs = { { moment - window, window,
			    MIN(1000 * DAY / MAX(window, 1), UINT32_MAX) } },
	};
}

struct leaky_calendars calendars_for(const struct leaky_settings *s,
				     struct leaky_calendar *calendar)
{
	for (int i = 0; i < LEAKY_LIMITS_MAX; i++) {
		if (s->limits[i].kind != LEAKY_QUOTA)
			continue;
		*calendar = every(s->limits[i].window_ns, now());
		calendar->flags = s->limits[i].flags;
		return ONLY(*calendar);
	}
	return (struct leaky_calendars){};
}

int save(int fd, __u32 flags, struct saved *saved)
{
	saved->usage.flags = flags;
	saved->usage.uses = (uintptr_t)saved->uses;
	saved->usage.room = LEAKY_USES_MAX;
	saved->usage.reserved = 0;
	return ctl(fd, LEAKY_IOC_SAVE, &saved->usage);
}

int restore(int fd, const struct saved *saved)
{
	struct leaky_usage usage = saved->usage;

	usage.flags &= ~LEAKY_KEY_NEXT;
	usage.uses = (uintptr_t)saved->uses;
	return ctl(fd, LEAKY_IOC_RESTORE, &usage);
}
