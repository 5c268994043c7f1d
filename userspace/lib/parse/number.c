// SPDX-License-Identifier: MIT
/* Counts and times, from text and to text. */
#include <string.h>

#include "parse.h"

/* A unit of time, or a multiple such as k. */
struct scale {
	uint64_t size;
	const char *names;	/* They are separated by spaces, and the first is printed. */
};

static const struct scale time_units[] = {
	{ WEEK_NS,	"week weeks w wk wks" },
	{ DAY_NS,	"d day days" },
	{ HOUR_NS,	"h hr hrs hour hours" },
	{ MINUTE_NS,	"min m mins minute minutes" },
	{ LEAKY_SEC,	"s sec secs second seconds" },
	{ LEAKY_MSEC,	"ms msec msecs millis millisecond milliseconds" },
	{ 1000,		"us usec usecs \u00b5s \u03bcs microsecond microseconds" },
	{ 1,		"ns nsec nsecs nanosecond nanoseconds" },
	{}
};

static const struct scale multiples[] = {
	{ 1ULL << 40,		"Ti TiB" },
	{ 1000000000000,	"T TB" },
	{ 1 << 30,		"Gi GiB" },
	{ 1000000000,		"G GB billion" },
	{ 1 << 20,		"Mi MiB" },
	{ 1000000,		"M MB million" },
	{ 1 << 10,		"Ki KiB" },
	{ 1000,			"k kB thousand" },
	{ 1,			"B" },
	{}
};

/* Returns zero if there is no such unit. */
static uint64_t size_of(struct word word, const struct scale *unit)
{
	while (unit->size && !is_one_of(word, unit->names))
		unit++;
	return unit->size;
}

bool is_multiple(struct word word)
{
	return size_of(word, multiples);
}

bool size_of_multiple(struct word word, uint64_t *size, struct text *why)
{
	*size = word.len ? size_of(word, multiples) : 1;
	if (!*size)
		return refuse(why, "unknown suffix; use k, M, G, T, Ki, Mi, Gi or Ti");
	if (word.len == 1 && word.start[0] == 'm')
		return refuse(why, "m may mean milli or mega; write M for millions");
	if (word.len == 2 && strchr("KMGT", word.start[0]) && word.start[1] == 'b')
		return refuse(why, "b may mean bits or bytes; write B for bytes, or leave it out");
	return true;
}

bool is_time_unit(struct word word)
{
	return size_of(word, time_units);
}

bool size_of_time_unit(struct word word, uint64_t *ns, struct text *why)
{
	*ns = size_of(word, time_units);
	if (word.len == 1 && word.start[0] == 'M')
		return refuse(why, "M may mean minutes or months; write min, or days such as 31d");
	if (is_one_of(word, "mo month months monthly y yr year years yearly"))
		return refuse(why, "months and years vary in length; write days, such as 31d");
	return *ns || refuse(why, "unknown unit of time; use ns, us, ms, s, min, h, d or week");
}

bool add_time(struct decimal number, uint64_t unit_ns, enum rounding rounding, uint64_t *ns,
	      struct text *why)
{
	uint64_t part;
	enum product product = multiply(number, unit_ns, &part);

	if (product == PRODUCT_TOO_LARGE || __builtin_add_overflow(*ns, part, ns))
		return refuse(why, "too large");
	return product == PRODUCT_EXACT || rounding == ROUND_UP ||
	       refuse(why, "finer than a nanosecond");
}

/* Parts add up, as in 1h30min. Only a number that stands alone may lack a unit. */
bool scan_time(const char **text, enum rounding rounding, uint64_t *ns, struct text *why)
{
	*ns = 0;
	for (bool first = true; first || starts_number(*text); first = false) {
		uint64_t unit_ns = LEAKY_SEC;
		struct decimal number;
		struct word unit;

		if (!scan_decimal(text, &number, why))
			return false;
		unit = scan_word(text);
		if (!unit.len && (!first || starts_number(*text) || **text == ':'))
			return refuse(why, "each part needs a unit, as in 1h30min");
		if (unit.len && !size_of_time_unit(unit, &unit_ns, why))
			return false;
		if (!add_time(number, unit_ns, rounding, ns, why))
			return false;
	}
	return true;
}

bool expect_end(const char *text, struct text *why)
{
	return !*text || refuse(why, "unexpected '%.40s'; leave it out", text);
}

bool parse_count(const char *text, uint64_t *count, struct text *why)
{
	struct decimal number;
	enum product product;
	uint64_t multiple;

	text = skip_blanks(text);
	if (!scan_decimal(&text, &number, why) ||
	    !size_of_multiple(scan_word(&text), &multiple, why))
		return false;
	product = multiply(number, multiple, count);
	if (product == PRODUCT_TOO_LARGE)
		return refuse(why, "too large");
	return (product == PRODUCT_EXACT && !*text) || refuse(why, "expected a whole number");
}

bool check_positive(uint64_t count, uint32_t most, struct text *why)
{
	return (count && count <= most) || refuse(why, "must be from 1 to %u", most);
}

bool parse_positive(const char *text, uint32_t most, uint32_t *count, struct text *why)
{
	uint64_t value;

	if (!parse_count(text, &value, why) || !check_positive(value, most, why))
		return false;
	*count = value;
	return true;
}

bool parse_time(const char *text, uint64_t *ns, struct text *why)
{
	text = skip_blanks(text);
	return scan_time(&text, MUST_BE_EXACT, ns, why) && expect_end(text, why);
}

/* Returns the largest unit that divides @value. */
static const struct scale *scale_for(uint64_t value, const struct scale *unit)
{
	while (value % unit->size)
		unit++;
	return unit;
}

static struct text name_of(const struct scale *unit)
{
	return textf("%.*s", (int)strcspn(unit->names, " "), unit->names);
}

struct text count_text(uint64_t count)
{
	const struct scale *multiple = scale_for(count, multiples);

	if (count < 10000 || multiple->size == 1)
		return textf("%llu", (unsigned long long)count);
	return textf("%llu%s", (unsigned long long)(count / multiple->size), name_of(multiple).s);
}

struct text time_text(uint64_t ns)
{
	const struct scale *unit = scale_for(ns, time_units);
	unsigned long long count = ns / unit->size;

	return textf("%llu%s", count, ns ? name_of(unit).s : "");
}

struct text window_text(uint64_t ns)
{
	const struct scale *unit = scale_for(ns, time_units);

	return ns == unit->size ? name_of(unit) : time_text(ns);
}

struct text rough_time(uint64_t ns)
{
	const struct scale *unit = time_units;
	double value;

	if (!ns)
		return textf("0 s");
	/* 90 s reads better than 1.5 min, and days read better than weeks. */
	do
		unit++;
	while (ns < unit->size * (unit->size > LEAKY_SEC ? 2 : 1));
	value = (double)ns / (double)unit->size;
	return textf(value < 100 ? "%.3g %s" : "%.0f %s", value, name_of(unit).s);
}
