// SPDX-License-Identifier: MIT
/* Messages. They quote text from outside, which must never drive the terminal. */
#include <locale.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "cli.h"

#define PLACED_MESSAGES_MAX 20

static const char *place_file;
static unsigned int place_line;
static unsigned int placed_messages;

void set_place(const char *file, unsigned int line)
{
	place_file = file;
	place_line = line;
}

void clear_place(void)
{
	place_file = NULL;
	if (placed_messages > PLACED_MESSAGES_MAX)
		say("and %u more, not shown", placed_messages - PLACED_MESSAGES_MAX);
	placed_messages = 0;
}

void put_text(const char *text, FILE *out)
{
	/* The user's locale is loaded only when there is text to print, to keep start-up short. */
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	locale_t before = uselocale(locale);

	while (*text) {
		wchar_t wide;
		ssize_t len = (ssize_t)mbrtowc(&wide, text, strnlen(text, MB_CUR_MAX),
					       &(mbstate_t){});

		if (len > 0 && iswprint(wide)) {
			fwrite(text, 1, len, out);
			text += len;
		} else {
			fprintf(out, "\\x%02x", (unsigned char)*text++);
		}
	}
	uselocale(before);
	if (locale)
		freelocale(locale);
}

void say(const char *format, ...)
{
	static char line[BUFSIZ];
	char text[BUFSIZ];
	va_list args;

	if (place_file && ++placed_messages > PLACED_MESSAGES_MAX)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	fflush(stdout);
	/* Each message is one write, since many processes may write to one terminal. */
	setvbuf(stderr, line, _IOLBF, sizeof(line));
	fputs("leaky: ", stderr);
	if (place_file) {
		put_text(place_file, stderr);
		fprintf(stderr, ":%u: ", place_line);
	}
	put_text(text, stderr);
	fputc('\n', stderr);
}

void *allocated(void *memory)
{
	if (!memory)
		exit(fail("out of memory"));
	return memory;
}

/* The array is full whenever its count is a power of two, and is then doubled. */
void *grown(void *array, size_t count, size_t size)
{
	if (count && count & (count - 1))
		return array;
	return allocated(reallocarray(array, count ? 2 * count : 1, size));
}
