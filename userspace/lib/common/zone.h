/* SPDX-License-Identifier: MIT */
/* Time zones: their names, and when their clocks change. Times here are in seconds. */
#ifndef COMMON_ZONE_H
#define COMMON_ZONE_H

#include "units.h"

/* Ten years of any zone have far fewer. */
#define ZONE_SPANS_MAX 64

struct zone {
	char name[48];		/* as tzdata spells it, or such as UTC or UTC+05:30 */
	bool in_tzdata;		/* otherwise it has one span, which its name gives */
	unsigned int count;
	/* Each span lasts until the next begins. The first has no beginning. */
	struct span {
		int64_t start;	/* in Unix time */
		int64_t offset;	/* how far the zone's clocks are ahead of UTC */
	} spans[ZONE_SPANS_MAX];
};

bool scan_zone_name(const char **text, struct zone *zone, struct text *why);
/* Fills in the spans that lie between two Unix times. Any thread may call it. */
bool load_zone(struct zone *zone, int64_t from, int64_t to, struct text *why);
/*
 * Returns the Unix time at which the zone's clocks show @shown, which is a result of
 * timegm(). If they skip it or show it twice, the result is the later candidate.
 */
int64_t unix_time_in(const struct zone *zone, int64_t shown);

#endif
