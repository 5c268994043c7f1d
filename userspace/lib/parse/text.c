// SPDX-License-Identifier: MIT
/* Short strings that are returned by value. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "parse.h"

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

void add_item(struct text *list, const char *item)
{
	append(list, "%s%s", list->s[0] ? ", " : "", item);
}
