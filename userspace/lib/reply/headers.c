// SPDX-License-Identifier: MIT
/* Finds the headers that matter in lines from the wire, from "curl -D" or from "wget -S". */
#include <stdlib.h>
#include <string.h>

#include "reply.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A line without the blanks at its ends. It is not terminated. */
struct line {
	const char *start;
	size_t len;
	size_t indent;
};

static bool is_space(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static struct line trimmed(const char *start, const char *end)
{
	const char *first = start;

	while (first < end && is_space(*first))
		first++;
	while (end > first && is_space(end[-1]))
		end--;
	return (struct line){ first, end - first, first - start };
}

/* Makes a string in lower case, for which @to must have room. A zero byte must not end it. */
static void copy_lower(char *to, const char *from, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (from[i] >= 'A' && from[i] <= 'Z')
			to[i] = (char)(from[i] - 'A' + 'a');
		else if (is_space(from[i]))
			to[i] = ' ';
		else
			to[i] = (char)(from[i] ?: '?');
	}
	to[len] = '\0';
}

/* Returns the status in a line such as "HTTP/1.1 200 OK", or zero for any other line. */
static unsigned int status_in(struct line line)
{
	char start[32] = "";
	const char *code;

	copy_lower(start, line.start, line.len < sizeof(start) ? line.len : sizeof(start) - 1);
	if (strncmp(start, "http/", 5) != 0)
		return 0;
	code = skip_blanks(start + 5 + strspn(start + 5, DIGITS "."));
	return strspn(code, DIGITS) == 3 ? strtoul(code, NULL, 10) : 0;
}

static bool matters(const char *name)
{
	return strstr(name, "limit") || strstr(name, "retry-after") || strstr(name, "cache") ||
	       !strcmp(name, "date") || !strcmp(name, "age");
}

const struct http_header *http_find(const struct http_reply *reply, const char *name)
{
	for (unsigned int i = 0; i < reply->count; i++)
		if (!strcmp(reply->headers[i].name, name))
			return &reply->headers[i];
	return NULL;
}

static void extend(struct http_header *header, char separator, struct line more)
{
	size_t len = strlen(header->value);

	/* A value that was cut short could say something else, so none of it is kept. */
	header->too_long |= len + 1 + more.len >= sizeof(header->value);
	if (header->too_long) {
		header->value[0] = '\0';
		return;
	}
	if (len)
		header->value[len++] = separator;
	copy_lower(header->value + len, more.start, more.len);
}

/* Returns the header that @line has gone into, or NULL if it is not kept. */
static struct http_header *add_header(struct http_reply *reply, struct line line)
{
	const char *colon = memchr(line.start, ':', line.len);
	struct http_header fresh = {}, *header;
	const struct http_header *known;
	struct line name;

	if (!colon)
		return NULL;
	name = trimmed(line.start, colon);
	if (name.len >= sizeof(fresh.name))
		return NULL;
	copy_lower(fresh.name, name.start, name.len);
	if (!matters(fresh.name))
		return NULL;

	known = http_find(reply, fresh.name);
	if (known) {
		header = &reply->headers[known - reply->headers];
	} else if (reply->count < HTTP_HEADERS_MAX) {
		header = &reply->headers[reply->count++];
		*header = fresh;
	} else {
		reply->message = textf("some headers are ignored: more than %d are about limits",
				       HTTP_HEADERS_MAX);
		return NULL;
	}
	extend(header, ',', trimmed(colon + 1, line.start + line.len));
	return header;
}

/*
 * wget indents a whole block, and writes its own remarks further left. So a block's first
 * line sets its margin: a line to the right of that is folded, and one to the left ends it.
 */
void http_split(struct http_reply *reply, const char *text, size_t len)
{
	enum { BEFORE, WITHIN, AFTER } place = BEFORE;
	struct http_header *last = NULL;
	const char *end = text + len;
	size_t margin = 0;

	if (len >= 3 && !memcmp(text, BYTE_ORDER_MARK, 3))
		text += 3;
	while (text < end) {
		const char *newline = memchr(text, '\n', end - text);
		struct line line = trimmed(text, newline ?: end);
		unsigned int status = status_in(line);

		text = newline ? newline + 1 : end;
		if (status || (place == BEFORE && line.len)) {
			place = WITHIN;
			margin = line.indent;
			reply->status = status;
			reply->count = 0;
			reply->message.s[0] = '\0';
		}
		if (place != WITHIN)
			continue;
		if (!line.len || line.indent < margin)
			place = AFTER;
		else if (line.indent == margin)
			last = status ? NULL : add_header(reply, line);
		else if (last)
			extend(last, ' ', line);
	}
}
