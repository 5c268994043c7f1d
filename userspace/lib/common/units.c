// SPDX-License-Identifier: MIT
/*
 * Letter case never changes a value. The few spellings that people use for two
 * different things are refused.
 */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "units.h"

#define DIGITS	"0123456789"
#define BLANKS	" \t\r\n"
#define MINUTE	(60 * LEAKY_SEC)
#define HOUR	(60 * MINUTE)
#define DAY	(24 * HOUR)

static const char too_large[] = "too large";
static const char too_long[] = "too many digits";

/* In lowest terms. */
struct fraction {
	uint64_t num;
	uint64_t den;
};

struct unit {
	uint64_t size;
	const char *names;	/* separated by spaces; the first is the one printed */
};

static const struct unit time_units[] = {
	{ 7 * DAY,	"week weeks w wk" },
	{ DAY,		"d day days" },
	{ HOUR,		"h hr hrs hour hours" },
	{ MINUTE,	"min m mins minute minutes" },
	{ LEAKY_SEC,	"s sec secs second seconds" },
	{ LEAKY_MSEC,	"ms msec millisecond milliseconds" },
	{ 1000,		"us usec \u00b5s \u03bcs microsecond microseconds" },
	{ 1,		"ns nsec nanosecond nanoseconds" },
	{}
};

static const struct unit multiples[] = {
	{ 1ULL << 40,		"Ti TiB" },
	{ 1000000000000,	"T TB" },
	{ 1 << 30,		"Gi GiB" },
	{ 1000000000,		"G GB" },
	{ 1 << 20,		"Mi MiB" },
	{ 1000000,		"M MB" },
	{ 1 << 10,		"Ki KiB" },
	{ 1000,			"k kB" },
	{ 1,			"B" },
	{}
};

/* A piece of a longer string. */
struct word {
	const char *start;
	size_t len;
};

uint64_t gcd(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static bool scale(struct fraction *value, uint64_t factor)
{
	uint64_t common = gcd(value->den, factor);

	value->den /= common;
	return !__builtin_mul_overflow(value->num, factor / common, &value->num);
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* The scan_*() functions move *@text past what they read, and past blanks after it. */
static struct word scan_word(const char **text)
{
	struct word word = { *text, strcspn(*text, DIGITS BLANKS "./") };

	*text = skip_blanks(word.start + word.len);
	return word;
}

static bool spelled(struct word word, const char *exactly)
{
	return word.len == strlen(exactly) && !memcmp(word.start, exactly, word.len);
}

static bool is_one_of(struct word word, const char *names)
{
	while (*names) {
		struct word name = scan_word(&names);

		if (name.len == word.len && !strncasecmp(name.start, word.start, word.len))
			return true;
	}
	return false;
}

/* Zero if there is no such unit. */
static uint64_t size_of(struct word word, const struct unit *unit)
{
	while (unit->size && !is_one_of(word, unit->names))
		unit++;
	return unit->size;
}

static bool add_digits(uint64_t *number, const char *digits, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, digits[i] - '0', number))
			return false;
	return true;
}

static const char *scan_number(const char **text, struct fraction *value)
{
	size_t whole = strspn(*text, DIGITS);
	const char *decimals = *text + whole + ((*text)[whole] == '.');
	size_t places = strspn(decimals, DIGITS);
	const char *end = decimals + places;
	uint64_t common;

	if (!whole && !places)
		return **text == '-' ? "must not be negative" : "expected a number";
	if (*end == ',')
		return "a comma is ambiguous; write 1000 or 1.5";
	while (places && decimals[places - 1] == '0')
		places--;

	*value = (struct fraction){ 0, 1 };
	if (!add_digits(&value->num, *text, whole))
		return too_large;
	if (places > 19 || !add_digits(&value->num, decimals, places))
		return too_long;
	for (size_t i = 0; i < places; i++)
		value->den *= 10;
	common = gcd(value->num, value->den);
	value->num /= common;
	value->den /= common;
	*text = skip_blanks(end);
	return NULL;
}

static const char *apply_multiple(struct word word, struct fraction *value)
{
	uint64_t size = word.len ? size_of(word, multiples) : 1;

	if (!size)
		return "unknown suffix; use k, M, G, T, Ki, Mi, Gi or Ti";
	if (spelled(word, "m"))
		return "m may mean milli or mega; write M for millions";
	if (word.len == 2 && isupper((unsigned char)word.start[0]) && word.start[1] == 'b')
		return "b may mean bits or bytes; write B for bytes, or leave it out";
	return scale(value, size) ? NULL : too_large;
}

const char *parse_count(const char *text, uint64_t *count)
{
	struct fraction value;
	const char *why;

	text = skip_blanks(text);
	why = scan_number(&text, &value) ?: apply_multiple(scan_word(&text), &value);
	if (why)
		return why;
	if (*text || value.den != 1)
		return "expected a whole number";
	*count = value.num;
	return NULL;
}

static const char *add_time(struct fraction value, struct word unit, uint64_t *ns)
{
	uint64_t size = unit.len ? size_of(unit, time_units) : LEAKY_SEC;

	if (spelled(unit, "M"))
		return "M may mean minutes or months; write min, or days such as 31d";
	if (is_one_of(unit, "mo month months y yr year years"))
		return "months and years vary in length; write days, such as 31d";
	if (!size)
		return "unknown unit of time; use ns, us, ms, s, min, h, d or week";
	if (!scale(&value, size))
		return value.den == 1 ? too_large : too_long;
	if (value.den != 1)
		return "finer than a nanosecond";
	return __builtin_add_overflow(*ns, value.num, ns) ? too_large : NULL;
}

/* Parts add up, as in 1h30min. Only a number that stands alone may lack a unit. */
const char *parse_time(const char *text, uint64_t *ns)
{
	const char *why;
	bool first = true;

	text = skip_blanks(text);
	*ns = 0;
	do {
		struct fraction value;
		struct word unit;

		why = scan_number(&text, &value);
		if (why)
			break;
		unit = scan_word(&text);
		if (!unit.len && (*text || !first))
			return "each part needs a unit, as in 1h30min";
		why = add_time(value, unit, ns);
		first = false;
	} while (!why && *text);
	return why;
}

/* Takes "req" off the end of a word such as "kreq". */
static bool strip_requests(struct word *word)
{
	for (size_t kept = 0; kept < word->len; kept++) {
		struct word tail = { word->start + kept, word->len - kept };

		if (is_one_of(tail, "r req reqs request requests")) {
			word->len = kept;
			return true;
		}
	}
	return false;
}

static const char *scan_amount(const char **text, struct fraction *amount, __u32 *flags)
{
	const char *why = scan_number(text, amount);
	struct word suffix;

	if (why)
		return why;
	if (!strchr(*text, '/'))
		return "expected AMOUNT/TIME, such as 10/s";
	suffix = scan_word(text);
	*flags = strip_requests(&suffix) ? LEAKY_LIMIT_REQUESTS : 0;
	why = apply_multiple(suffix, amount);
	if (!why && *(*text)++ != '/')
		return "expected AMOUNT/TIME, such as 10/s";
	return why;
}

static const char *parse_window(const char *text, uint64_t *ns)
{
	const char *rest = skip_blanks(text);
	struct word unit = scan_word(&rest);

	*ns = 0;
	if (unit.len && !*rest)
		return add_time((struct fraction){ 1, 1 }, unit, ns);
	return unit.len || *rest ? parse_time(text, ns) : "expected a time after the slash";
}

const char *parse_limit(const char *text, enum leaky_kind kind, struct leaky_limit *limit)
{
	struct fraction amount;
	uint64_t window;
	const char *why;

	*limit = (struct leaky_limit){ .kind = kind };
	text = skip_blanks(text);
	why = scan_amount(&text, &amount, &limit->flags) ?: parse_window(text, &window);
	if (why)
		return why;
	if (!amount.num)
		return "the amount must be above zero";
	if (!window || window > LEAKY_WINDOW_MAX)
		return "the time must be from 1ns to 366d";
	/* 2.5/s and 5/2s are the same rate, but not the same quota. */
	if (amount.den != 1 && kind == LEAKY_QUOTA)
		return "a quota's amount must be whole";
	if (amount.den > LEAKY_WINDOW_MAX / window)
		return "too fine a fraction; write whole numbers, such as 1/3s";
	if (amount.num > LEAKY_AMOUNT_MAX)
		return "the amount must be at most 2^48";
	limit->amount = amount.num;
	limit->window_ns = window * amount.den;
	return NULL;
}

/* The three forms that HTTP allows. The last has no zone. */
static bool scan_date(const char *text, struct tm *date)
{
	static const char *const forms[][2] = {
		{ "%a, %d %b %Y %T", "GMT" },
		{ "%a, %d-%b-%y %T", "GMT" },
		{ "%a %b %d %T %Y", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		const char *rest = strptime(text, forms[i][0], date);
		size_t len = strlen(forms[i][1]);

		if (!rest)
			continue;
		rest = skip_blanks(rest);
		if (!strncasecmp(rest, forms[i][1], len) && !*skip_blanks(rest + len))
			return date->tm_year >= 0;
	}
	return false;
}

const char *parse_delay(const char *text, const struct timespec *now, uint64_t *ns)
{
	struct tm date = {}, midnight;
	time_t end;

	text = skip_blanks(text);
	if (!isalpha((unsigned char)*text))
		return parse_time(text, ns);
	if (!scan_date(text, &date))
		return "expected a time, or a date such as 'Sun, 06 Nov 2033 08:49:37 GMT'";

	midnight = (struct tm){ .tm_year = date.tm_year, .tm_mon = date.tm_mon,
				.tm_mday = date.tm_mday };
	timegm(&midnight);
	if (midnight.tm_mday != date.tm_mday)
		return "that month has no such day";
	end = timegm(&date);
	*ns = 0;
	if (end <= now->tv_sec)
		return NULL;
	if (__builtin_mul_overflow(end - now->tv_sec, LEAKY_SEC, ns))
		return too_large;
	*ns -= now->tv_nsec;
	return NULL;
}

struct text textf(const char *format, ...)
{
	struct text text;
	va_list args;

	va_start(args, format);
	vsnprintf(text.s, sizeof(text.s), format, args);
	va_end(args);
	return text;
}

void append(struct text *text, const char *format, ...)
{
	size_t len = strlen(text->s);
	va_list args;

	va_start(args, format);
	vsnprintf(text->s + len, sizeof(text->s) - len, format, args);
	va_end(args);
}

/* The largest unit that divides @value. */
static const struct unit *unit_for(uint64_t value, const struct unit *unit)
{
	while (value % unit->size)
		unit++;
	return unit;
}

static struct text name_of(const struct unit *unit)
{
	return textf("%.*s", (int)strcspn(unit->names, " "), unit->names);
}

struct text time_text(uint64_t ns)
{
	const struct unit *unit = unit_for(ns, time_units);
	unsigned long long count = ns / unit->size;

	return textf("%llu%s", count, ns ? name_of(unit).s : "");
}

struct text limit_text(const struct leaky_limit *limit)
{
	const struct unit *multiple = unit_for(limit->amount, multiples);
	const struct unit *unit = unit_for(limit->window_ns, time_units);
	struct text text = textf("%llu", limit->amount);

	if (limit->kind == LEAKY_GAP)
		return time_text(limit->window_ns);
	if (limit->amount >= 10000 && multiple->size > 1)
		text = textf("%llu%s", limit->amount / multiple->size, name_of(multiple).s);
	append(&text, "%s/%s", limit->flags & LEAKY_LIMIT_REQUESTS ? "req" : "",
	       limit->window_ns == unit->size ? name_of(unit).s : time_text(limit->window_ns).s);
	return text;
}

struct text rough_time(uint64_t ns)
{
	const struct unit *unit = time_units;
	double value;

	if (!ns)
		return textf("0 s");
	/* 90 s reads better than 1.5 min, and days better than weeks. */
	do
		unit++;
	while (ns < unit->size * (unit->size > LEAKY_SEC ? 2 : 1));
	value = (double)ns / (double)unit->size;
	return textf(value < 100 ? "%.3g %s" : "%.0f %s", value, name_of(unit).s);
}
