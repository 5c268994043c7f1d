// SPDX-License-Identifier: MIT
/* The moments at which a quota resets, worked out from the text of --resets. */
#include <string.h>
#include <time.h>

#include "parse.h"

/* Times in this file are in seconds, unless their names say otherwise. */
#define DAY		86400LL
#define TEN_YEARS	(3653 * DAY)
/* This leaves room for ten years more in a signed count of nanoseconds. */
#define LATEST_NOW_NS	(8800000000ULL * LEAKY_SEC)

static uint64_t last_of(const struct leaky_run *run)
{
	return run->first_ns + (run->count - 1) * run->step_ns;
}

/* Adds @count moments that are a window apart. Returns false if they do not fit. */
static bool add_moments(struct leaky_calendar *calendar, int64_t first, uint32_t count)
{
	uint64_t first_ns;

	/* A machine without a battery starts in 1970, and earlier moments are left out. */
	if (first < 0)
		return true;
	first_ns = first * LEAKY_SEC;
	if (calendar->count) {
		struct leaky_run *run = &calendar->runs[calendar->count - 1];

		/* A zone that crosses the date line skips a whole day. */
		if (first_ns <= last_of(run))
			return true;
		if (run->count == 1 && count == 1)
			run->step_ns = first_ns - run->first_ns;
		if (first_ns == last_of(run) + run->step_ns &&
		    (count == 1 || run->step_ns == calendar->window_ns)) {
			run->count += count;
			return true;
		}
	}
	if (calendar->count == LEAKY_RUNS_MAX)
		return false;
	calendar->runs[calendar->count++] = (struct leaky_run){
		.first_ns = first_ns, .step_ns = calendar->window_ns, .count = count
	};
	return true;
}

/* Minutes and hours are evenly spaced for as long as a zone keeps its offset. */
static bool add_by_span(struct leaky_calendar *calendar, const struct moment *moment,
			int64_t from, int64_t to)
{
	int64_t step = (int64_t)(calendar->window_ns / LEAKY_SEC);
	const struct zone *zone = &moment->zone;

	for (unsigned int i = 0; i < zone->count; i++) {
		int64_t first = i && zone->spans[i].start > from ? zone->spans[i].start : from;
		int64_t end = i + 1 < zone->count ? zone->spans[i + 1].start : to;

		first += ((moment->second - zone->spans[i].offset - first) % step + step) % step;
		if (first < end && !add_moments(calendar, first, (end - first - 1) / step + 1))
			return false;
	}
	return true;
}

static struct tm date_of(time_t midnight)
{
	struct tm date;

	gmtime_r(&midnight, &date);
	return date;
}

static bool resets_on(const struct moment *moment, int64_t midnight)
{
	struct tm date = date_of(midnight);

	if (moment->cycle == EACH_WEEK)
		return date.tm_wday == moment->day;
	if (moment->cycle == EACH_MONTH && date.tm_mday < moment->day)
		return date_of(midnight + DAY).tm_mday == 1;
	return moment->cycle == EACH_DAY || date.tm_mday == moment->day;
}

static bool add_by_day(struct leaky_calendar *calendar, const struct moment *moment,
		       int64_t from, int64_t to)
{
	for (int64_t day = from - from % DAY - DAY; day < to + DAY; day += DAY)
		if (resets_on(moment, day) &&
		    !add_moments(calendar, unix_time_in(&moment->zone, day + moment->second), 1))
			return false;
	return true;
}

bool parse_calendar(const char *text, const struct leaky_limit *quota, uint64_t now_ns,
		    struct leaky_calendar *calendar, struct text *why)
{
	int64_t now = (int64_t)(now_ns / LEAKY_SEC);
	int64_t window = (int64_t)(quota->window_ns / LEAKY_SEC);
	/* A change of the clocks can make a cycle up to twice as long as its window. */
	int64_t from = now > 3 * window ? now - 3 * window : 0, to = now + TEN_YEARS + 2 * window;
	struct moment moment;

	if (quota->kind != LEAKY_QUOTA)
		return refuse(why, "only a quota resets; write one first, such as --quota 500/d");
	if (now_ns > LATEST_NOW_NS)
		return refuse(why, "the clock is centuries ahead; set it");
	/* The zone is loaded for a few more days at each end, as add_by_day() looks there. */
	if (!parse_moment(text, quota->window_ns, &moment, why) ||
	    !load_zone(&moment.zone, from - 3 * DAY, to + 3 * DAY, why))
		return false;
	*calendar = (struct leaky_calendar){ .window_ns = quota->window_ns, .flags = quota->flags };
	memccpy(calendar->text, moment_text(&moment).s, '\0', sizeof(calendar->text) - 1);
	return (moment.cycle < EACH_DAY ? add_by_span : add_by_day)(calendar, &moment, from, to) ||
	       refuse(why, "the clocks of %s change too often; write UTC", moment.zone.name);
}
