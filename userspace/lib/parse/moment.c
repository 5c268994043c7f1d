// SPDX-License-Identifier: MIT
/* The moment of each minute, hour, day, week or month at which a quota resets, as text. */
#include <string.h>
#include <strings.h>

#include "parse.h"

static const struct {
	uint64_t window_ns;
	const char *name, *words, *example;
} cycles[CYCLES] = {
	[EACH_MINUTE]	= { MINUTE_NS,	 "minute",	"minute",	 ":00" },
	[EACH_HOUR]	= { HOUR_NS,	 "hour",	"hour hourly",	 ":00" },
	[EACH_DAY]	= { DAY_NS,	 "day",		"day daily",	 "00:00" },
	[EACH_WEEK]	= { WEEK_NS,	 "week",	"week weekly",	 "Mon 00:00" },
	[EACH_MONTH]	= { 31 * DAY_NS, "month",	"month monthly", "1st 00:00" },
};

static const char *const weekdays[] = {
	"Sun Sunday Sundays", "Mon Monday Mondays", "Tue Tues Tuesday Tuesdays",
	"Wed Wednesday Wednesdays", "Thu Thur Thurs Thursday Thursdays", "Fri Friday Fridays",
	"Sat Saturday Saturdays",
};

/* The parts of a moment may come in any order, each at most once. */
enum part { PART_DAY = 1, PART_TIME = 2, PART_ZONE = 4 };

struct reading {
	const char *text;	/* what is left to read */
	struct moment *moment;
	unsigned int parts;	/* those read so far */
	bool unsuited;		/* some part belongs to another cycle than the quota's */
	struct text *why;
};

static bool note_part(struct reading *reading, enum part part, bool suits)
{
	if (reading->parts & part)
		return refuse(reading->why, "a quota resets at one %s; leave out the other",
			      part == PART_DAY ? "day" : "time");
	reading->parts |= part;
	reading->unsuited |= !suits;
	return true;
}

static bool set_day(struct reading *reading, enum cycle cycle, int day)
{
	if (cycle == EACH_MONTH && (day < 1 || day > 31))
		return refuse(reading->why, "no month has that day; write 1st to 31st, or last");
	/* The word in "first day of the month" does not mean daily. */
	skip_word(&reading->text, "day");
	reading->moment->day = day;
	return note_part(reading, PART_DAY, reading->moment->cycle == cycle);
}

static bool set_time_of_day(struct reading *reading, int second)
{
	reading->moment->second = second;
	return note_part(reading, PART_TIME, reading->moment->cycle >= EACH_DAY);
}

/* Reads one or two digits. */
static int scan_digits(const char **text)
{
	int value = 0;

	for (int i = 0; i < 2 && strspn(*text, DIGITS); i++)
		value = value * 10 + *(*text)++ - '0';
	return value;
}

/* Reads ":00" to ":59", if that comes next. */
static bool scan_sixtieths(const char **text, int *value)
{
	if (**text != ':' || strspn(*text + 1, DIGITS) != 2 || (*text)[1] > '5')
		return false;
	++*text;
	*value = scan_digits(text);
	return true;
}

/* Reads am or a.m. for the @letter a, and likewise for p. */
static bool skip_half_of_day(const char **text, char letter)
{
	if (strncasecmp(*text, textf("%c.m.", letter).s, 4) != 0)
		return skip_word(text, textf("%cm", letter).s);
	*text = skip_blanks(*text + 4);
	return true;
}

static bool refuse_time(struct reading *reading)
{
	return refuse(reading->why, "expected a moment such as '%s UTC', with %s",
		      cycles[reading->moment->cycle].example,
		      reading->moment->cycle < EACH_DAY ? ":00 to :59" : "00:00 to 23:59");
}

/* Reads a day such as 1st, or a time such as 9:30, 09:30:15 or 9pm. */
static bool scan_day_or_time(struct reading *reading)
{
	const char **text = &reading->text;
	int hour = scan_digits(text), minute = 0, second = 0;
	bool has_minute, am, pm;

	if (skip_word(text, "st nd rd th"))
		return set_day(reading, EACH_MONTH, hour);
	has_minute = scan_sixtieths(text, &minute);
	scan_sixtieths(text, &second);
	if (**text == ':' || **text == '.')
		return refuse_time(reading);
	*text = skip_blanks(*text);
	am = skip_half_of_day(text, 'a');
	pm = !am && skip_half_of_day(text, 'p');
	if (am || pm ? hour > 12 || (pm && !hour) : !has_minute || hour > 23)
		return refuse_time(reading);
	if (am || pm)
		hour = hour % 12 + 12 * pm;
	return set_time_of_day(reading, (hour * 60 + minute) * 60 + second);
}

/* Reads :30, which is a minute of each hour or a second of each minute, or :30:15. */
static bool scan_short_time(struct reading *reading)
{
	struct moment *moment = reading->moment;
	int first, second = 0;

	if (!scan_sixtieths(&reading->text, &first))
		return refuse_time(reading);
	if (moment->cycle == EACH_HOUR)
		scan_sixtieths(&reading->text, &second);
	reading->text = skip_blanks(reading->text);
	moment->second = moment->cycle == EACH_HOUR ? first * 60 + second : first;
	return note_part(reading, PART_TIME, moment->cycle < EACH_DAY);
}

static bool scan_part(struct reading *reading)
{
	const char **text = &reading->text;

	if (skip_mark(text, ",()") || skip_word(text, "at on of in the each every past time"))
		return true;
	if (strspn(*text, DIGITS))
		return scan_day_or_time(reading);
	if (**text == ':')
		return scan_short_time(reading);
	if (skip_word(text, "midnight"))
		return set_time_of_day(reading, 0);
	if (skip_word(text, "noon midday"))
		return set_time_of_day(reading, 12 * 3600);
	if (skip_word(text, "first"))
		return set_day(reading, EACH_MONTH, 1);
	if (skip_word(text, "last"))
		return set_day(reading, EACH_MONTH, 31);
	for (int day = 0; day < (int)ARRAY_SIZE(weekdays); day++)
		if (skip_word(text, weekdays[day]))
			return set_day(reading, EACH_WEEK, day);
	for (enum cycle cycle = 0; cycle < CYCLES; cycle++) {
		if (skip_word(text, cycles[cycle].words)) {
			reading->unsuited |= cycle != reading->moment->cycle;
			return true;
		}
	}
	if (reading->parts & PART_ZONE)
		return expect_end(*text, reading->why);
	reading->parts |= PART_ZONE;
	return scan_zone_name(text, &reading->moment->zone, reading->why);
}

bool parse_moment(const char *text, uint64_t window_ns, struct moment *moment, struct text *why)
{
	struct reading reading = { .text = skip_blanks(text), .moment = moment, .why = why };
	enum part needed;

	*moment = (struct moment){ .zone.name = "UTC" };
	while (cycles[moment->cycle].window_ns != window_ns)
		if (++moment->cycle == CYCLES)
			return refuse(why, "a window of %s follows no calendar; %s",
				      time_text(window_ns).s,
				      "write the quota per min, h, d, week or month");
	while (*reading.text)
		if (!scan_part(&reading))
			return false;
	/* A day without a time means its start. */
	needed = moment->cycle > EACH_DAY ? PART_DAY : PART_TIME;
	if (reading.unsuited || !(reading.parts & needed))
		return refuse(why, "this quota needs a moment once each %s, such as '%s %s'",
			      cycles[moment->cycle].name, cycles[moment->cycle].example,
			      moment->zone.name);
	return reading.parts & PART_ZONE ||
	       refuse(why, "the zone is missing; write '%s', or a place such as Europe/Paris",
		      moment_text(moment).s);
}

static const char *ordinal_suffix(int day)
{
	static const char *const suffixes[] = { "th", "st", "nd", "rd" };

	return suffixes[day % 10 > 3 || day / 10 == 1 ? 0 : day % 10];
}

struct text moment_text(const struct moment *moment)
{
	struct text text = {};

	if (moment->cycle == EACH_MONTH)
		append(&text, "%d%s ", moment->day, ordinal_suffix(moment->day));
	if (moment->cycle == EACH_WEEK)
		append(&text, "%.3s ", weekdays[moment->day]);
	if (moment->cycle >= EACH_DAY)
		append(&text, "%02d", moment->second / 3600);
	if (moment->cycle >= EACH_HOUR)
		append(&text, ":%02d", moment->second / 60 % 60);
	if (moment->cycle == EACH_MINUTE || moment->second % 60)
		append(&text, ":%02d", moment->second % 60);
	append(&text, " %s", moment->zone.name);
	return text;
}
