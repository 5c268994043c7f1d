/* SPDX-License-Identifier: MIT */
/* The moment of each minute, hour, day, week or month at which a quota resets, as text. */
#ifndef COMMON_MOMENT_H
#define COMMON_MOMENT_H

#include "zone.h"

enum cycle { EACH_MINUTE, EACH_HOUR, EACH_DAY, EACH_WEEK, EACH_MONTH, CYCLES };

struct moment {
	enum cycle cycle;
	int day;	/* of the month from 1, or of the week from 0 for Sunday */
	int second;	/* since the start of the minute, the hour or the day */
	struct zone zone;
};

/* Refuses a moment that does not come once in each window. The zone is not yet loaded. */
bool parse_moment(const char *text, uint64_t window_ns, struct moment *moment, struct text *why);
/* Returns a text such as "Mon 09:00 Europe/Paris", which parses back to the same moment. */
struct text moment_text(const struct moment *moment);

#endif
