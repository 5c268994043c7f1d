// SPDX-License-Identifier: MIT
/* The lists, parameters, counts and times within a header's value. */
#include <string.h>

#include "reply.h"

/* The comma in an HTTP date separates nothing. */
static const char *skip_weekday(const char *text)
{
	struct word word = peek_word(text);
	bool is_day = is_one_of(word, "mon tue wed thu fri sat sun") ||
		      is_one_of(word, "monday tuesday wednesday thursday friday saturday sunday");

	return is_day && text[word.len] == ',' ? text + word.len + 1 : text;
}

bool http_next(const char **list, const char *marks, struct text *part)
{
	const char *start = *list, *end;
	bool quoted = false;

	while (*start && (*start == ' ' || strchr(marks, *start)))
		start++;
	for (end = skip_weekday(start); *end && (quoted || !strchr(marks, *end)); end++) {
		if (quoted && *end == '\\' && end[1])
			end++;
		else if (*end == '"')
			quoted = !quoted;
	}
	*list = end;
	while (end > start && end[-1] == ' ')
		end--;
	*part = textf("%.*s", (int)(end - start), start);
	return end > start;
}

struct text http_unquote(const char *text)
{
	int len = (int)strlen(text);

	if (len >= 2 && text[0] == '"' && text[len - 1] == '"')
		return textf("%.*s", len - 2, text + 1);
	return textf("%s", text);
}

bool http_parameter(const char *list, const char *key, struct text *value)
{
	struct text part;

	while (http_next(&list, ",;", &part)) {
		const char *rest = part.s;

		if (skip_word(&rest, key) && skip_mark(&rest, "=")) {
			*value = http_unquote(rest);
			return true;
		}
	}
	return false;
}

bool http_has_word(const char *text, const char *names)
{
	while (*text) {
		struct word word = peek_word(text);

		if (is_one_of(word, names))
			return true;
		text += word.len ?: 1;
	}
	return false;
}

void http_complain(struct http_reply *reply, const struct http_header *header,
		   const struct text *why)
{
	if (reply->unread && reply->unread <= header)
		return;
	reply->unread = header;
	reply->message = textf("the header %s is ignored: %s", header->name, why->s);
	for (char *c = reply->message.s; *c; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
}

/* A fraction is rounded down, and what is more than a bucket can count is cut down. */
bool http_count(struct http_reply *reply, const struct http_header *header, const char *text,
		uint64_t *count)
{
	const char *rest = text;
	struct decimal number;
	enum product product;
	struct text why;

	if (!scan_decimal(&rest, &number, &why) || (*rest && *rest != ';')) {
		why = textf("'%.40s' is not a count", text);
		http_complain(reply, header, &why);
		return false;
	}
	product = multiply(number, 1, count);
	if (product == PRODUCT_ROUNDED_UP)
		--*count;
	if (product == PRODUCT_TOO_LARGE || *count > LEAKY_AMOUNT_MAX)
		*count = LEAKY_AMOUNT_MAX;
	return true;
}

bool http_delay(struct http_reply *reply, const struct http_header *header, const char *text,
		uint64_t *ns)
{
	struct text time = textf("%.*s", (int)strcspn(text, ";"), text), why;
	uint64_t delay_ns;

	if (parse_delay(time.s, reply->date_ns, &delay_ns, &why)) {
		*ns = delay_ns;
		return true;
	}
	why = textf("'%.40s' is not a usable time", text);
	http_complain(reply, header, &why);
	return false;
}

bool http_longest_delay(struct http_reply *reply, const struct http_header *header,
			const char *unit, uint64_t *ns)
{
	const char *list = header ? header->value : "";
	bool found = false;
	struct text part, why;
	uint64_t one_ns;

	while (http_next(&list, ",", &part)) {
		bool only_digits = *part.s && !part.s[strspn(part.s, DIGITS)];

		append(&part, "%s", unit);
		/* A number that is too large for a time still asks for a long wait. */
		if (only_digits && !parse_delay(part.s, reply->date_ns, &one_ns, &why))
			one_ns = LEAKY_WINDOW_MAX;
		else if (!http_delay(reply, header, part.s, &one_ns))
			continue;
		if (!found || one_ns > *ns)
			*ns = one_ns;
		found = true;
	}
	return found;
}
