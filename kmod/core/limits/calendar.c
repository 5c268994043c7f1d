// SPDX-License-Identifier: GPL-2.0
/* The moments at which a quota resets. Userspace works them out, so nothing here knows a zone. */
#include <linux/slab.h>
#include <linux/string.h>

#include "calendar.h"
#include "exact.h"

/* Returns a set with one user, whose list is still to be filled in and checked. */
struct leaky_calendar_set *leaky_calendars_alloc(u32 count, u64 offset)
{
	struct leaky_calendar_set *set = kzalloc(struct_size(set, list, count), GFP_KERNEL_ACCOUNT);

	if (set) {
		refcount_set(&set->users, 1);
		set->count = count;
		set->offset = offset;
	}
	return set;
}

/* Wherever a set is passed, NULL is as good as an empty one. */
struct leaky_calendar_set *leaky_calendars_get(struct leaky_calendar_set *set)
{
	if (set)
		refcount_inc(&set->users);
	return set;
}

void leaky_calendars_put(struct leaky_calendar_set *set)
{
	if (set && refcount_dec_and_test(&set->users))
		kfree(set);
}

/* Whether some calendar is in both sets, either of which may be NULL. */
bool leaky_calendars_overlap(const struct leaky_calendar_set *a, const struct leaky_calendar_set *b)
{
	u32 i, j;

	for (i = 0; a && b && i < a->count; i++)
		for (j = 0; j < b->count; j++)
			if (!strcmp(a->list[i].text, b->list[j].text))
				return true;
	return false;
}

/* Returns the calendar that belongs to @limit, or NULL. */
const struct leaky_calendar *leaky_calendar_of(const struct leaky_calendar_set *set,
					       const struct leaky_limit *limit)
{
	u32 i;

	for (i = 0; set && limit->kind == LEAKY_QUOTA && i < set->count; i++)
		if (set->list[i].window_ns == limit->window_ns &&
		    set->list[i].flags == limit->flags)
			return &set->list[i];
	return NULL;
}

/* Whether every calendar belongs to one of the quotas of @settings. */
bool leaky_calendars_fit(const struct leaky_calendar_set *set,
			 const struct leaky_settings *settings)
{
	const struct leaky_calendar *calendar;
	unsigned long used = 0;
	u32 i;

	for (i = 0; i < LEAKY_LIMITS_MAX; i++) {
		calendar = leaky_calendar_of(set, &settings->limits[i]);
		if (calendar)
			used |= BIT(calendar - set->list);
	}
	return !set || used == BIT(set->count) - 1;
}

static u64 last_moment(const struct leaky_run *run)
{
	return run->first_ns + (run->count - 1) * run->step_ns;
}

static bool text_valid(const char *text)
{
	size_t len = 0;

	while (len < LEAKY_CALENDAR_TEXT_SIZE && text[len] >= ' ' && text[len] <= '~')
		len++;
	return len && len < LEAKY_CALENDAR_TEXT_SIZE &&
	       !memchr_inv(text + len, 0, LEAKY_CALENDAR_TEXT_SIZE - len);
}

/* The moments must rise from first to last, and all be below LEAKY_NEVER. */
bool leaky_calendar_valid(const struct leaky_calendar *calendar)
{
	const struct leaky_run *run;
	u64 last = 0;

	if (!text_valid(calendar->text) || !calendar->count || calendar->count > LEAKY_RUNS_MAX)
		return false;

	for (run = calendar->runs; run < calendar->runs + calendar->count; run++) {
		if (run->first_ns <= last || run->first_ns >= LEAKY_NEVER || run->reserved ||
		    !run->count || !run->step_ns)
			return false;
		if (run->count - 1 > div64_u64(LEAKY_NEVER - 1 - run->first_ns, run->step_ns))
			return false;
		last = last_moment(run);
	}
	return true;
}

/*
 * Returns the first moment that is later than @after, or LEAKY_NEVER if there is none.
 * A change or a restore calls this for every slot with interrupts off, so it bisects.
 */
u64 leaky_calendar_next(const struct leaky_calendar *calendar, u64 after)
{
	const struct leaky_run *run = calendar->runs;
	size_t left;

	/* This finds the last run that has begun by then, if any has. */
	for (left = calendar->count; left > 1; left -= left / 2)
		if (run[left / 2].first_ns <= after)
			run += left / 2;

	if (after < run->first_ns)
		return run->first_ns;
	if (after >= last_moment(run))
		return ++run < calendar->runs + calendar->count ? run->first_ns : LEAKY_NEVER;
	return run->first_ns + (div64_u64(after - run->first_ns, run->step_ns) + 1) * run->step_ns;
}

/* Returns the shortest time from one moment to the next. */
u64 leaky_calendar_shortest(const struct leaky_calendar *calendar)
{
	u64 shortest = LEAKY_NEVER;
	const struct leaky_run *run;

	for (run = calendar->runs; run < calendar->runs + calendar->count; run++) {
		if (run->count > 1)
			shortest = min(shortest, run->step_ns);
		if (run > calendar->runs)
			shortest = min(shortest, run->first_ns - last_moment(run - 1));
	}
	return shortest;
}
