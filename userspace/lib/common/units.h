/* SPDX-License-Identifier: MIT */
/*
 * Counts and times, from text and to text. Letter case never changes a value,
 * and the few spellings that people use for two different things are refused.
 */
#ifndef COMMON_UNITS_H
#define COMMON_UNITS_H

#include "scan.h"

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

/* These read all of @text, and never round. */
bool parse_count(const char *text, uint64_t *count, struct text *why);
bool parse_time(const char *text, uint64_t *ns, struct text *why);

/* These are exact, and parse back to the same value. */
struct text count_text(uint64_t count);
struct text time_text(uint64_t ns);
/* This is as time_text(), but gives "s" in place of "1s". */
struct text window_text(uint64_t ns);
/* This gives about three digits, for people to read. */
struct text rough_time(uint64_t ns);

#endif
