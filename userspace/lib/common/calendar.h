/* SPDX-License-Identifier: MIT */
/* The moments at which a quota resets, worked out from the text of --resets. */
#ifndef COMMON_CALENDAR_H
#define COMMON_CALENDAR_H

#include "units.h"

/*
 * Fills in all of @calendar for @quota, from at least a window before @now_ns, which is
 * Unix time, until ten years after it. The calendar's text parses back to itself.
 *
 * A day that a month lacks means its last, and a time that a day lacks or has twice means
 * the later one. A quota for a minute or an hour resets whenever clocks show its moment.
 *
 * Any thread may call this. For a zone of tzdata it runs zdump(8), and waits for it.
 */
bool parse_calendar(const char *text, const struct leaky_limit *quota, uint64_t now_ns,
		    struct leaky_calendar *calendar, struct text *why);

#endif
