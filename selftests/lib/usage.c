// SPDX-License-Identifier: GPL-2.0
/* Calendars, and saved usage. */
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
		.runs = { { moment - window, window, window < HOUR ? 1000000 : 1000 } },
	};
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
