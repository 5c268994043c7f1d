// SPDX-License-Identifier: MIT
/*
 * The forms in which each figure has a header of its own. Their names differ in one word,
 * as x-ratelimit-remaining-tokens and x-ratelimit-reset-tokens do.
 */
#include <string.h>

#include "reply.h"

#define REMAINING "-remaining"

/* The parts of a name such as "anthropic-" "ratelimit" "-input-tokens" "-remaining" "". */
struct family {
	struct http_reply *reply;
	const struct http_header *header;
	const char *marker;
	const char *middle;
	const char *remaining;
	const char *suffix;
};

static bool find_family(struct family *family)
{
	static const char *const markers[] = { "ratelimit", "rate-limit", "limit" };

	for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
		family->marker = strstr(family->header->name, markers[i]);
		if (!family->marker)
			continue;
		family->middle = family->marker + strlen(markers[i]);
		family->remaining = strstr(family->middle, REMAINING);
		if (!family->remaining)
			return false;
		family->suffix = family->remaining + strlen(REMAINING);
		/* A mere "limit" may be of anything, unless a window such as "24hour" follows. */
		return family->marker[0] == 'r' || starts_number(family->middle + 1);
	}
	return false;
}

/* Finds the header that has @word in place of "remaining". */
static const struct http_header *sibling(const struct family *family, const char *word)
{
	const char *name = family->header->name;

	return http_find(family->reply, textf("%.*s-%s%s", (int)(family->remaining - name), name,
					      word, family->suffix).s);
}

static const char *value_of(const struct http_header *header)
{
	return header ? header->value : "";
}

static enum http_unit unit_named(const char *name)
{
	if (http_has_word(name, "concurrent concurrency"))
		return HTTP_AT_ONCE;
	if (http_has_word(name, "bytes"))
		return HTTP_OTHER;
	if (http_has_word(name, "tokens"))
		return http_has_word(name, "output") ? HTTP_OUTPUT : HTTP_TOKENS;
	return HTTP_REQUESTS;
}

static bool names_unit(const struct family *family)
{
	return http_has_word(family->middle, "requests tokens");
}

/* Joins the words that set this family apart, and any name that the server gives it. */
static struct text name_of(const struct family *family)
{
	const struct http_header *stated = sibling(family, "resource") ?:
					   sibling(family, "bucket") ?: sibling(family, "name");
	const char *prefix = family->header->name, *list = value_of(stated);
	struct text name = {}, first;

	if (!strncmp(prefix, "x-", 2))
		prefix += 2;
	if (prefix < family->marker && !names_unit(family))
		append(&name, "-%.*s", (int)(family->marker - prefix - 1), prefix);
	append(&name, "%.*s%s", (int)(family->remaining - family->middle), family->middle,
	       family->suffix);
	if (http_next(&list, ",", &first))
		append(&name, "-%s", http_unquote(first.s).s);
	return textf("%s", name.s + (name.s[0] == '-'));
}

/* Anthropic puts the unit before "remaining", and gives a date. */
static bool is_anthropic_form(const struct family *family, const char *reset)
{
	return names_unit(family) && !*family->suffix && strspn(reset, DIGITS) == 4 &&
	       reset[4] == '-';
}

/* OpenAI puts the unit last, and gives a duration. Azure's bare number ends a fixed window. */
static bool is_openai_form(const struct family *family, const char *reset)
{
	return http_has_word(family->suffix, "requests tokens") && starts_number(reset) &&
	       peek_word(reset + strspn(reset, DIGITS ".")).len &&
	       http_has_word(reset, "d h m s ms us \u00b5s ns");
}

/* Returns the limit of a neighbouring family, such as that of "input" tokens, or zero. */
static uint64_t tokens_limit(const struct family *family, const char *kind)
{
	const char *name = family->header->name;
	struct text key = textf("%.*s-%s-tokens-limit", (int)(family->middle - name), name, kind);
	const struct http_header *header = http_find(family->reply, key.s);
	const char *list = value_of(header);
	struct text first;
	uint64_t of;

	return http_next(&list, ",", &first) && http_count(family->reply, header, first.s, &of) ?
	       of : 0;
}

/*
 * Anthropic's plain "tokens" mostly repeats its input or its output, or adds them up. As a
 * cost, it could then hold input back for want of output. Any other figure is a further limit.
 */
static bool repeats_others(const struct family *family, uint64_t of)
{
	uint64_t input, output;

	if (strcmp(family->middle, "-tokens" REMAINING) != 0 || !of)
		return false;
	input = tokens_limit(family, "input");
	output = tokens_limit(family, "output");
	return of == input || of == output || of == input + output;
}

static unsigned int count_members(const char *list)
{
	unsigned int count = 0;
	struct text member;

	while (http_next(&list, ",", &member))
		count++;
	return count;
}

/* Each header may list several limits, in the same order. */
void http_read_separate(struct http_reply *reply, const struct http_header *header)
{
	struct family family = { .reply = reply, .header = header };
	const char *lefts = header->value, *wholes, *resets;
	const struct http_header *whole, *reset;
	struct http_limit common = {};
	struct text left, until, part;

	if (!find_family(&family))
		return;
	whole = sibling(&family, "limit") ?: sibling(&family, "max");
	/* A time from now is exact, whereas a moment suffers from the rounding of Date. */
	reset = sibling(&family, "reset-after") ?: sibling(&family, "reset");
	wholes = value_of(whole);
	resets = value_of(reset);
	common.name = name_of(&family);
	common.unit = unit_named(header->name);
	http_longest_delay(reply, sibling(&family, "interval-milliseconds"), "ms",
			   &common.window_ns);
	if (count_members(resets) != count_members(lefts)) {
		common.has_reset = http_longest_delay(reply, reset, "", &common.reset_ns);
		resets = "";
	}

	while (http_next(&lefts, ",", &left)) {
		struct http_limit limit = common;
		bool anthropic;

		if (http_next(&wholes, ",", &part))
			limit.has_of = http_count(reply, whole, part.s, &limit.of);
		if (http_parameter(left.s, "w", &part))
			http_delay(reply, header, part.s, &limit.window_ns);
		if (http_next(&resets, ",", &until))
			limit.has_reset = http_delay(reply, reset, until.s, &limit.reset_ns);
		if (!http_count(reply, header, left.s, &limit.left) ||
		    repeats_others(&family, limit.of))
			continue;
		anthropic = is_anthropic_form(&family, until.s);
		limit.steady = anthropic || is_openai_form(&family, until.s);
		/* Anthropic rounds tokens to the nearest thousand. */
		if (anthropic && limit.unit != HTTP_REQUESTS && limit.left % 1000 == 0)
			limit.doubt = 500;
		http_add_limit(reply, &limit);
	}
}
