/* SPDX-License-Identifier: MIT */
/* Amounts and times, from text and to text. Nothing here does I/O or reads a clock. */
#ifndef COMMON_UNITS_H
#define COMMON_UNITS_H

#include <leaky.h>
#include <stdbool.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Each returns NULL, or why the text is refused. A value is exact or refused, never rounded. */
const char *parse_count(const char *text, uint64_t *count);
const char *parse_time(const char *text, uint64_t *ns);
const char *parse_limit(const char *text, enum leaky_kind kind, struct leaky_limit *limit);
/* A time, or an HTTP date as the time left from @now. */
const char *parse_delay(const char *text, const struct timespec *now, uint64_t *ns);

uint64_t gcd(uint64_t a, uint64_t b);

/* Returned by value, so that a call can be an argument of printf(). */
struct text {
	char s[320];
};

__attribute__((format(printf, 1, 2))) struct text textf(const char *format, ...);
__attribute__((format(printf, 2, 3))) void append(struct text *text, const char *format, ...);

/* These two are exact, and parse back. A limit's burst is left out. */
struct text time_text(uint64_t ns);
struct text limit_text(const struct leaky_limit *limit);
/* About three digits, for people. */
struct text rough_time(uint64_t ns);

#endif
