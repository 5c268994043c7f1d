// SPDX-License-Identifier: MIT
/* A time that is accepted prints as itself, and means the same in other case. */
#include <math.h>

#include "fuzz.h"

#define NOW_NS (2000000000 * LEAKY_SEC + 500)

int fuzz_one(const uint8_t *data, size_t size)
{
	char *text = terminated(data, size), *end;
	uint64_t ns, again;
	struct text why;

	if (parse_delay(text, NOW_NS, &ns, &why)) {
		/* libc reads a bare number too, and rounds only its last bits. */
		assert(fabsl(strtold(text, &end) * LEAKY_SEC - ns) < 4 || *end ||
		       strtold(text, NULL) >= 1e9);
		/* A time that a hold could last is never taken for a moment. */
		assert(!parse_time(text, &again, &why) || again > LEAKY_WINDOW_MAX || again == ns);
		assert(parse_time(time_text(ns).s, &again, &why) && again == ns);
		assert(rough_time(ns).s[0]);
		swap_case(text);
		assert(!parse_delay(text, NOW_NS, &again, &why) || again == ns);
	}
	free(text);
	return 0;
}
