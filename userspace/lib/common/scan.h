/* SPDX-License-Identifier: MIT */
/*
 * Words and numbers, read in the same way in every locale. A function that takes
 * "const char **text" moves it past what it reads, and past any blanks after that.
 */
#ifndef COMMON_SCAN_H
#define COMMON_SCAN_H

#include "text.h"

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

#endif
