/* SPDX-License-Identifier: GPL-2.0 */
#ifndef LEAKY_CALENDAR_H
#define LEAKY_CALENDAR_H

#include <linux/refcount.h>
#include <uapi/linux/leaky.h>

/*
 * The calendars of one list of limits. Their moments are Unix times, and @offset ties
 * them to the line's clock as the two stood when the set was made. A set never changes
 * after that, so a step of the wall clock does nothing until a new one replaces it.
 */
struct leaky_calendar_set {
	refcount_t users;
	u32 count;
	u64 offset;		/* Adding this to a moment of the line gives its Unix time. */
	struct leaky_calendar list[];
};

/* The calendars that come with a change. Each is NULL if the present ones stay. */
struct leaky_calendar_sets {
	struct leaky_calendar_set *bucket, *keys;
};

struct leaky_calendar_set *leaky_calendars_alloc(u32 count, u64 offset);
struct leaky_calendar_set *leaky_calendars_get(struct leaky_calendar_set *set);
void leaky_calendars_put(struct leaky_calendar_set *set);
bool leaky_calendars_fit(const struct leaky_calendar_set *set,
			 const struct leaky_settings *settings);
bool leaky_calendars_overlap(const struct leaky_calendar_set *a,
			     const struct leaky_calendar_set *b);
const struct leaky_calendar *leaky_calendar_of(const struct leaky_calendar_set *set,
					       const struct leaky_limit *limit);
bool leaky_calendar_valid(const struct leaky_calendar *calendar);
u64 leaky_calendar_next(const struct leaky_calendar *calendar, u64 after);
u64 leaky_calendar_shortest(const struct leaky_calendar *calendar);

#endif /* LEAKY_CALENDAR_H */
