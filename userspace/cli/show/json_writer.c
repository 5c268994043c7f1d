// SPDX-License-Identifier: MIT
/* Writing JSON to standard output, with its commas and its indentation. */
#include "show.h"

#define NESTING_MAX 8

/* An object or an array that has not been ended. */
static struct container {
	char closer;
	bool has_members;
	bool break_always, break_next;
	bool broken;		/* It spans several lines, so it ends on a line of its own. */
} containers[NESTING_MAX];
static int nesting;

/* @blank follows the comma if the line goes on. */
static void start_member(const char *name, const char *blank)
{
	struct container *in = &containers[nesting];

	if (in->break_always || in->break_next)
		printf("%s\n%*s", in->has_members ? "," : "", 2 * nesting, "");
	else if (in->has_members)
		printf(",%s", blank);
	if (name)
		printf("\"%s\": ", name);
	/* Values at the top are separate documents, with no comma between them. */
	in->has_members = nesting > 0;
	in->break_next = false;
}

static void start_container(const char *name, char opener, char closer)
{
	start_member(name, name ? " " : "");
	putchar(opener);
	containers[++nesting] = (struct container){ .closer = closer };
}

void json_object(const char *name)
{
	start_container(name, '{', '}');
}

void json_array(const char *name)
{
	start_container(name, '[', ']');
}

void json_end(void)
{
	const struct container *ended = &containers[nesting--];

	if (ended->broken)
		printf("\n%*s", 2 * nesting, "");
	putchar(ended->closer);
}

void json_break_line(void)
{
	containers[nesting].break_next = true;
	containers[nesting].broken = true;
}

void json_break_lines(void)
{
	containers[nesting].break_always = true;
	containers[nesting].broken = true;
}

static void put_value(const char *name, const char *value)
{
	start_member(name, " ");
	fputs(value, stdout);
}

void json_null(const char *name)
{
	put_value(name, "null");
}

void json_bool(const char *name, bool value)
{
	put_value(name, value ? "true" : "false");
}

void json_number(const char *name, unsigned long long value)
{
	start_member(name, " ");
	printf("%llu", value);
}

void json_string(const char *name, const char *text)
{
	put_value(name, quoted(text).s);
}

void json_number_if(const char *name, bool present, unsigned long long value)
{
	if (present)
		json_number(name, value);
	else
		json_null(name);
}

void json_string_if_any(const char *name, const char *text)
{
	put_value(name, *text ? quoted(text).s : "null");
}
