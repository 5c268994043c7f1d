// SPDX-License-Identifier: MIT
/* How long to hold, from any form in which servers say when to come back. */
#include <locale.h>
#include <string.h>
#include <time.h>

#include "parse.h"

/* No hold can be this many seconds long, and every Unix time since 2001 is larger. */
#define FIRST_UNIX_TIME	1000000000
#define EXAMPLE		"2033-11-06T08:49:37Z"

/* A date and a time of day, as they were written. */
struct date {
	struct tm fields;
	uint64_t fraction_ns;
	long offset_sec;	/* how far its zone is ahead of UTC */
	bool has_zone;
};

/* What strptime() reads before the time of day. A form without a year has it at the very end. */
static const struct date_form {
	const char *format;
	bool year_last;
} date_forms[] = {
	{ "%Y-%m-%d", false },		/* RFC 3339, SQL, Python and Go */
	{ "%a, %d %b %Y", false },	/* HTTP and mail */
	{ "%d %b %Y", false },
	{ "%a, %d-%b-%y", false },	/* old HTTP */
	{ "%a, %d-%b-%Y", false },	/* cookies */
	{ "%a %b %d %Y", false },	/* JavaScript */
	{ "%a %b %d", true },		/* asctime() and date(1) */
};

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * LEAKY_SEC + now.tv_nsec;
}

uint64_t wall_clock_ns(void)
{
	return clock_ns(CLOCK_REALTIME);
}

uint64_t boot_clock_ns(void)
{
	return clock_ns(CLOCK_BOOTTIME);
}

static bool scan_format(const char **text, const char *format, struct date *date)
{
	const char *rest = strptime(*text, format, &date->fields);

	if (rest)
		*text = skip_blanks(rest);
	return rest;
}

static bool scan_time_of_day(const char **text, struct date *date)
{
	struct decimal fraction;
	struct text ignored;

	skip_mark(text, "Tt");
	if (!scan_format(text, "%H:%M", date))
		return false;
	if (!scan_format(text, ":%S", date) || **text != '.')
		return true;
	return scan_decimal(text, &fraction, &ignored) &&
	       add_time(fraction, LEAKY_SEC, ROUND_UP, &date->fraction_ns, &ignored);
}

static int two_digits(const char *text)
{
	return (text[0] - '0') * 10 + text[1] - '0';
}

/* Reads +01, +0100 or +01:00. */
static bool scan_offset(const char **text, long *offset_sec)
{
	const char *hours = *text + 1, *minutes = "00", *end;
	size_t len = **text == '+' || **text == '-' ? strspn(hours, DIGITS) : 0;

	if (len != 2 && len != 4)
		return false;
	end = hours + len;
	if (len == 2 && *end == ':' && strspn(end + 1, DIGITS) == 2)
		end += 3;
	if (end > hours + 2)
		minutes = end - 2;
	if (two_digits(hours) > 23 || two_digits(minutes) > 59)
		return false;
	*offset_sec = (two_digits(hours) * 3600L + two_digits(minutes) * 60L) *
		      (**text == '-' ? -1 : 1);
	*text = skip_blanks(end);
	return true;
}

/* Names other than those of UTC mean different zones in different countries. */
static void scan_zone(const char **text, struct date *date)
{
	date->has_zone = skip_word(text, "Z UTC GMT UT");
	if (!scan_offset(text, &date->offset_sec))
		return;
	date->has_zone = true;
	/* Go and JavaScript put the zone's name after its offset. */
	if (**text == '(' && strchr(*text, ')'))
		*text = skip_blanks(strchr(*text, ')') + 1);
	else if (!is_one_of(peek_word(*text), "AM PM"))
		scan_word(text);
}

/* Reads what follows the time of day. */
static bool finish_date(const char *text, const struct date_form *form, struct date *date,
			struct text *why)
{
	scan_zone(&text, date);
	/* HTTP defines asctime()'s form, which has no zone, to be in UTC. */
	if (!date->has_zone && (!form->year_last || peek_word(text).len))
		return refuse(why, "the zone is missing or ambiguous; %s",
			      "follow a 24-hour time with Z, UTC or an offset such as +01:00");
	if ((form->year_last && !scan_format(&text, "%Y", date)) || date->fields.tm_year < 0)
		return refuse(why, "expected a year of four digits, as in " EXAMPLE);
	return expect_end(text, why);
}

static bool scan_date(const char *text, struct date *date, struct text *why)
{
	for (size_t i = 0; i < ARRAY_SIZE(date_forms); i++) {
		const char *rest = text;

		*date = (struct date){};
		if (scan_format(&rest, date_forms[i].format, date) && scan_time_of_day(&rest, date))
			return finish_date(rest, &date_forms[i], date, why);
	}
	return refuse(why, "expected a time such as 1h30min, or a moment such as " EXAMPLE);
}

/* The names of days and months are English, whatever locale the program has chosen. */
static bool scan_english_date(const char *text, struct date *date, struct text *why)
{
	locale_t english = newlocale(LC_ALL_MASK, "C", NULL);
	locale_t before = uselocale(english);
	bool read = scan_date(text, date, why);

	uselocale(before);
	if (english)
		freelocale(english);
	return read;
}

static bool parse_date(const char *text, uint64_t *moment_ns, struct text *why)
{
	struct tm midnight;
	struct date date;
	long long seconds;

	if (!scan_english_date(text, &date, why))
		return false;
	midnight = (struct tm){ .tm_year = date.fields.tm_year, .tm_mon = date.fields.tm_mon,
				.tm_mday = date.fields.tm_mday };
	timegm(&midnight);
	if (midnight.tm_mday != date.fields.tm_mday)
		return refuse(why, "that month has no such day");
	seconds = timegm(&date.fields) - date.offset_sec;
	if (__builtin_mul_overflow(seconds < 0 ? 0 : seconds, LEAKY_SEC, moment_ns) ||
	    __builtin_add_overflow(*moment_ns, date.fraction_ns, moment_ns))
		return refuse(why, "too large");
	return true;
}

static bool is_unix_time(const char *text)
{
	struct decimal number;
	struct text ignored;
	uint64_t seconds;

	return scan_decimal(&text, &number, &ignored) && !*text &&
	       multiply(number, 1, &seconds) != PRODUCT_TOO_LARGE && seconds >= FIRST_UNIX_TIME;
}

/* The number's size tells whether it counts seconds, or milli-, micro- or nanoseconds. */
static bool parse_unix_time(const char *text, uint64_t *moment_ns, struct text *why)
{
	uint64_t unit_ns = LEAKY_SEC, count;
	struct decimal number;

	if (!scan_decimal(&text, &number, why) || !expect_end(text, why))
		return false;
	if (multiply(number, 1, &count) == PRODUCT_TOO_LARGE)
		return refuse(why, "too large");
	for (; count / 1000 >= FIRST_UNIX_TIME; count /= 1000)
		unit_ns /= 1000;
	*moment_ns = 0;
	return add_time(number, unit_ns, ROUND_UP, moment_ns, why);
}

/* Reads what follows the P of a duration such as P1DT2H30M. Before the T, an M means months. */
static bool parse_iso_duration(const char *text, uint64_t *ns, struct text *why)
{
	bool after_t = false;

	*ns = 0;
	do {
		struct decimal number;
		uint64_t unit_ns;

		after_t |= skip_mark(&text, "Tt");
		if (!scan_decimal(&text, &number, why))
			return false;
		if (after_t && skip_mark(&text, "Mm"))
			unit_ns = MINUTE_NS;
		else if (!*text || !strchr(after_t ? "HhSs" : "WwDd", *text))
			return refuse(why, "expected a duration such as PT30S or P1DT2H");
		else if (!size_of_time_unit((struct word){ text++, 1 }, &unit_ns, why))
			return false;
		if (!add_time(number, unit_ns, ROUND_UP, ns, why))
			return false;
		text = skip_blanks(text);
	} while (*text);
	return true;
}

static bool looks_like_date(const char *text)
{
	return peek_word(text).len || strchr(text, ':') ||
	       (strspn(text, DIGITS) == 4 && text[4] == '-');
}

bool parse_delay(const char *text, uint64_t now_ns, uint64_t *ns, struct text *why)
{
	uint64_t moment_ns;
	bool read;

	text = skip_blanks(text);
	if (is_one_of(peek_word(text), "P PT"))
		return parse_iso_duration(text + 1, ns, why);
	if (skip_mark(&text, "@") || is_unix_time(text))
		read = parse_unix_time(text, &moment_ns, why);
	else if (looks_like_date(text))
		read = parse_date(text, &moment_ns, why);
	else
		return scan_time(&text, ROUND_UP, ns, why) && expect_end(text, why);
	if (read)
		*ns = moment_ns > now_ns ? moment_ns - now_ns : 0;
	return read;
}
