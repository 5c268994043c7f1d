// SPDX-License-Identifier: GPL-2.0
/*
 * Reads lines of "NOW WINDOW TEXT", in seconds. For each it prints "refused: WHY", or the
 * calendar's text and then each run as "|FIRST STEP COUNT", in nanoseconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "parse/parse.h"

int main(void)
{
	char line[1024];

	while (fgets(line, sizeof(line), stdin)) {
		struct leaky_limit quota = { .kind = LEAKY_QUOTA, .amount = 1 };
		struct leaky_calendar calendar;
		struct text why;
		char *text;
		uint64_t now_ns = strtoull(line, &text, 10) * LEAKY_SEC;

		quota.window_ns = strtoull(text, &text, 10) * LEAKY_SEC;
		text[strcspn(text, "\n")] = '\0';
		if (!parse_calendar(text, &quota, now_ns, &calendar, &why)) {
			printf("refused: %s\n", why.s);
			continue;
		}
		printf("%s", calendar.text);
		for (unsigned int i = 0; i < calendar.count; i++)
			printf("|%llu %llu %u", calendar.runs[i].first_ns, calendar.runs[i].step_ns,
			       calendar.runs[i].count);
		printf("\n");
	}
	return 0;
}
