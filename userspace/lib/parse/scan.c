// SPDX-License-Identifier: MIT
/* Words and numbers, read in the same way in every locale. */
#include <stdlib.h>
#include <string.h>

#include "parse.h"

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static int lower(char c)
{
	return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

size_t blank_len(const char *text)
{
	/* Text from a web page brings no-break, thin and zero-width spaces. */
	static const char *const wide[] = { "\u00a0", "\u202f", "\u2009", "\u200b", "\ufeff" };

	if (!(*text & 0x80))
		return *text && strchr(" \t\r\n\f\v", *text);
	for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
		if (!strncmp(text, wide[i], strlen(wide[i])))
			return strlen(wide[i]);
	return 0;
}

const char *skip_blanks(const char *text)
{
	while (blank_len(text))
		text += blank_len(text);
	return text;
}

/* Whatever is not ASCII counts as a letter, so that a unit may start with the micro sign. */
static bool starts_letter(const char *text)
{
	return (lower(*text) >= 'a' && lower(*text) <= 'z') || (*text & 0x80 && !blank_len(text));
}

/* A hyphen before a word separates as a blank does, as in "per 15-minute window". */
static const char *skip_separator(const char *text)
{
	return *text == '-' && starts_letter(text + 1) ? text + 1 : skip_blanks(text);
}

struct word peek_word(const char *text)
{
	struct word word = { text, 0 };

	while (starts_letter(text + word.len))
		word.len++;
	return word;
}

struct word scan_word(const char **text)
{
	struct word word = peek_word(*text);

	if (word.len)
		*text = skip_separator(word.start + word.len);
	return word;
}

bool is_one_of(struct word word, const char *names)
{
	while (*names) {
		int len = (int)strcspn(names, " "), same = 0;

		while (same < len && same < word.len &&
		       lower(names[same]) == lower(word.start[same]))
			same++;
		if (same == len && same == word.len)
			return true;
		names += len + (names[len] == ' ');
	}
	return false;
}

bool skip_word(const char **text, const char *names)
{
	return is_one_of(peek_word(*text), names) && scan_word(text).len;
}

bool skip_mark(const char **text, const char *marks)
{
	if (!**text || !strchr(marks, **text))
		return false;
	*text = skip_blanks(*text + 1);
	return true;
}

bool is_word(const char *text, const char *names)
{
	text = skip_blanks(text);
	return skip_word(&text, names) && !*text;
}

bool starts_number(const char *text)
{
	return is_digit(text[*text == '.']);
}

/* Counts the groups of three digits that follow, each after @mark. */
static size_t count_groups(const char *text, char mark)
{
	size_t count = 0;

	while (text[4 * count] == mark && strspn(text + 4 * count + 1, DIGITS) == 3)
		count++;
	return count;
}

/* One comma may stand for a decimal point. Two can only mark thousands. */
static void scan_whole_part(const char *text, struct decimal *number)
{
	size_t len = strspn(text, DIGITS), groups = 0;

	if (len >= 1 && len <= 3 && count_groups(text + len, ',') >= 2)
		groups = count_groups(text + len, ',');
	else if (len)
		groups = count_groups(text + len, '_');
	*number = (struct decimal){ text, text + len + 4 * groups, (int)(len + 3 * groups) };
}

static bool refuse_comma(const struct decimal *number, struct text *why)
{
	const char *after = number->end + 1;
	int before = (int)(number->end - number->start), len = (int)strspn(after, DIGITS);
	int places = len;

	if (before != number->whole_digits || before + len > 40)
		return refuse(why, "a comma is ambiguous; write 1000 or 1.5");
	while (places && after[places - 1] == '0')
		places--;
	return refuse(why, "a comma is ambiguous; write %.*s%.*s or %.*s%s%.*s", before,
		      number->start, len, after, before, number->start, places ? "." : "", places,
		      after);
}

/* Programs print very small and very large numbers as 1e-05 and 1e+06. */
static const char *scan_exponent(const char *text, struct decimal *number)
{
	const char *digits;
	size_t len;

	if (lower(*text) != 'e')
		return text;
	digits = text + 1 + (text[1] == '+' || text[1] == '-');
	len = strspn(digits, DIGITS);
	if (!len || len > 2)
		return text;
	number->whole_digits += (int)strtol(text + 1, NULL, 10);
	return digits + len;
}

bool scan_decimal(const char **text, struct decimal *number, struct text *why)
{
	if (!starts_number(*text))
		return refuse(why, **text == '-' ? "must not be negative" : "expected a number");
	scan_whole_part(*text, number);
	if (*number->end == '.')
		number->end += 1 + strspn(number->end + 1, DIGITS);
	if (*number->end == ',' && is_digit(number->end[1]))
		return refuse_comma(number, why);
	*text = skip_separator(scan_exponent(number->end, number));
	return true;
}

/* Reads the digits before the point, and leaves only those after it in @number. */
static bool take_whole_part(struct decimal *number, uint64_t *whole)
{
	for (*whole = 0; number->whole_digits > 0; number->whole_digits--) {
		int digit = 0;

		while (number->start < number->end && !is_digit(*number->start))
			number->start++;
		if (number->start < number->end)
			digit = *number->start++ - '0';
		if (__builtin_mul_overflow(*whole, 10, whole) ||
		    __builtin_add_overflow(*whole, digit, whole))
			return false;
	}
	return true;
}

/* The fraction is multiplied as on paper, from its last digit, so it may have any length. */
enum product multiply(struct decimal number, uint64_t factor, uint64_t *product)
{
	uint64_t whole, carry = 0;
	bool rest = false;

	if (!take_whole_part(&number, &whole))
		return PRODUCT_TOO_LARGE;
	while (number.end > number.start) {
		if (!is_digit(*--number.end))
			continue;
		carry += (*number.end - '0') * factor;
		rest |= carry % 10 != 0;
		carry /= 10;
	}
	for (; number.whole_digits < 0; number.whole_digits++) {
		rest |= carry % 10 != 0;
		carry /= 10;
	}
	if (__builtin_mul_overflow(whole, factor, product) ||
	    __builtin_add_overflow(*product, carry + rest, product))
		return PRODUCT_TOO_LARGE;
	return rest ? PRODUCT_ROUNDED_UP : PRODUCT_EXACT;
}
