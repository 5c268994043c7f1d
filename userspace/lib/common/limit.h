/* SPDX-License-Identifier: MIT */
/* A bucket's limits, from text and to text. */
#ifndef COMMON_LIMIT_H
#define COMMON_LIMIT_H

#include "units.h"

/* limit.c */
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

/* limit_parse.c */
/* Adds to @settings each rate or quota that @text states. It leaves the mask alone. */
bool parse_limits(const char *text, enum leaky_kind kind, struct leaky_settings *settings,
		  struct text *why);
/* Reads an amount with no window, such as "400" or "400req", into a limit of no kind. */
bool parse_amount(const char *text, struct leaky_limit *use, struct text *why);

#endif
