/* SPDX-License-Identifier: MIT */
/*
 * Counts, times, limits and dates, from text and to text, in the same way in every locale.
 *
 * The library and the command both use this folder and ../spec/. Nothing in them prints or
 * keeps state. A function that takes "why" explains its failure there, in one line that names
 * the cause and, where it can, the cure. A function that takes "const char **text" moves it
 * past what it reads, and past any blanks after that.
 */
#ifndef LIBLEAKY_PARSE_H
#define LIBLEAKY_PARSE_H

#include <leaky.h>
#include <stdbool.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif
#ifndef __always_unused
#define __always_unused __attribute__((unused))
#endif

/* A short string. It is returned by value, so that a call can be an argument of printf(). */
struct text {
	char s[LEAKY_MESSAGE_SIZE];
};

/* These cut off whatever does not fit. */
__attribute__((format(printf, 1, 2))) struct text textf(const char *format, ...);
__attribute__((format(printf, 2, 3))) void append(struct text *text, const char *format, ...);
/* Adds to a list that commas separate. */
void add_item(struct text *list, const char *item);

/* Explains a failure in @why, and evaluates to false. */
#define refuse(why, ...) (*(why) = textf(__VA_ARGS__), false)

/* scan.c: words and numbers */
#define DIGITS "0123456789"

/* A run of letters within a longer string. */
struct word {
	const char *start;
	int len;
};

/* A number as it was written, so that no digit is lost before its unit is known. */
struct decimal {
	const char *start;
	const char *end;
	int whole_digits;	/* how many digits come before the point, after any exponent */
};

/* Returns how many bytes the blank at @text takes, or zero if there is none. */
size_t blank_len(const char *text);
const char *skip_blanks(const char *text);

/* The word is empty if no letter comes next. */
struct word peek_word(const char *text);
struct word scan_word(const char **text);
/* @names are separated by spaces, and letter case is ignored. */
bool is_one_of(struct word word, const char *names);
/* These two move on only if they find what they look for, and return whether they did. */
bool skip_word(const char **text, const char *names);
bool skip_mark(const char **text, const char *marks);
/* Whether all of @text is one of @names. */
bool is_word(const char *text, const char *names);

bool starts_number(const char *text);
bool scan_decimal(const char **text, struct decimal *number, struct text *why);

enum product { PRODUCT_EXACT, PRODUCT_ROUNDED_UP, PRODUCT_TOO_LARGE };

/* @factor must be under 2^60. */
enum product multiply(struct decimal number, uint64_t factor, uint64_t *product);

/*
 * number.c: counts and times. Letter case never changes a value, and the few spellings
 * that people use for two different things are refused.
 */
#define MINUTE_NS	(60 * LEAKY_SEC)
#define HOUR_NS		(60 * MINUTE_NS)
#define DAY_NS		(24 * HOUR_NS)
#define WEEK_NS		(7 * DAY_NS)
/* The window of a monthly quota is that of the longest month. */
#define MONTH_NS	(31 * DAY_NS)

/* What to do with a time that is not a whole number of nanoseconds. */
enum rounding { MUST_BE_EXACT, ROUND_UP };

/* A multiple is a word such as k, MiB or million. An empty word has the size 1. */
bool is_multiple(struct word word);
bool size_of_multiple(struct word word, uint64_t *size, struct text *why);
bool is_time_unit(struct word word);
bool size_of_time_unit(struct word word, uint64_t *ns, struct text *why);

/* Adds @number times @unit_ns to @ns. */
bool add_time(struct decimal number, uint64_t unit_ns, enum rounding rounding, uint64_t *ns,
	      struct text *why);
bool scan_time(const char **text, enum rounding rounding, uint64_t *ns, struct text *why);
/* Refuses anything that is left of a text. */
bool expect_end(const char *text, struct text *why);
/* Refuses a count that is not from 1 to @most. */
bool check_positive(uint64_t count, uint32_t most, struct text *why);

/* These read all of @text, and never round. */
bool parse_positive(const char *text, uint32_t most, uint32_t *count, struct text *why);
bool parse_count(const char *text, uint64_t *count, struct text *why);
bool parse_time(const char *text, uint64_t *ns, struct text *why);

/* These are exact, and parse back to the same value. */
struct text count_text(uint64_t count);
struct text time_text(uint64_t ns);
/* This is as time_text(), but gives "s" in place of "1s". */
struct text window_text(uint64_t ns);
/* This gives about three digits, for people to read. */
struct text rough_time(uint64_t ns);

/* limit.c: a list of limits, and each limit as text */
/* What a rate or a quota counts. */
enum unit { UNIT_COST, UNIT_REQUESTS, UNIT_OUTPUT, UNITS };

struct unit_info {
	const char *name;	/* JSON, metrics and the saved file use this name. */
	const char *suffix;	/* It follows an amount, as in 500req. */
	uint32_t flags;		/* A limit in this unit has these LEAKY_LIMIT_*. */
	size_t offset;		/* This is its place in a struct leaky_units. */
};

extern const struct unit_info units[UNITS];

/* These return the unit that some LEAKY_LIMIT_*, or a limit's flags, name. */
enum unit unit_with(uint32_t flags);
enum unit unit_of(const struct leaky_limit *limit);
/* Does the same, except that a gap counts requests although it has no flags. */
enum unit unit_counted_by(const struct leaky_limit *limit);
/* Whether some rate or quota counts @unit. One for output counts cost too, if none is stated. */
bool counts_unit(const struct leaky_settings *settings, enum unit unit);
unsigned long long amount_in(const struct leaky_units *amount, enum unit unit);
void set_amount(struct leaky_units *amount, enum unit unit, uint64_t value);
/* Adds to a text such as "40 and 3req". */
void add_amount(struct text *text, const struct leaky_units *amount, enum unit unit);

uint64_t gcd(uint64_t a, uint64_t b);
unsigned int count_limits(const struct leaky_settings *settings);
bool has_kind(const struct leaky_settings *settings, enum leaky_kind kind);
bool add_limit(struct leaky_settings *settings, const struct leaky_limit *limit, struct text *why);
/* Returns the LEAKY_SET_* that replaces limits of this kind, or zero for an unknown kind. */
uint32_t kind_mask(enum leaky_kind kind);
const char *kind_name(enum leaky_kind kind);
/* Returns a text such as "500req". */
struct text amount_text(const struct leaky_limit *limit);
/* Returns a text such as "10/s", which parses back to the same limit without its burst. */
struct text limit_text(const struct leaky_limit *limit);
/* Returns a text such as "rate 10/s burst 5". */
struct text describe_limit(const struct leaky_limit *limit);

/* amount.c: limits from text */
/* Adds to @settings each rate or quota that @text states. It leaves the mask alone. */
bool parse_limits(const char *text, enum leaky_kind kind, struct leaky_settings *settings,
		  struct text *why);
/* Reads an amount with no window, such as "400" or "400req", into a limit of no kind. */
bool parse_amount(const char *text, struct leaky_limit *use, struct text *why);

/* delay.c: how long to hold, from any form in which servers say when to come back */
/* These return the nanoseconds since 1970, and since the boot. */
uint64_t wall_clock_ns(void);
uint64_t boot_clock_ns(void);

/*
 * Reads a time, or a moment as the time that is left from @now_ns, which is zero
 * once it has passed. The result is rounded up, so that a hold never ends early.
 */
bool parse_delay(const char *text, uint64_t now_ns, uint64_t *ns, struct text *why);

/* zone.c: time zones and the changes of their clocks, with times in seconds */
/* No zone changes its clocks nearly this often in ten years. */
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

/* moment.c: the text of --resets */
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

/* calendar.c: the moments at which a quota resets */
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
