// SPDX-License-Identifier: MIT
/* A time that is accepted prints as itself, and means the same in other case. */
#include <math.h>

#include "fuzz.h"

int fuzz_one(const uint8_t *data, size_t size)
{
	const struct timespec now = { 2000000000, 500 };
	char *text = terminated(data, size), *end;
	uint64_t ns, again;

	if (!parse_delay(text, &now, &ns)) {
		/* libc reads a bare number too, and rounds only its last bits. */
		assert(fabsl(strtold(text, &end) * LEAKY_SEC - ns) < 4 || *end);
		assert(!parse_time(time_text(ns).s, &again) && again == ns);
		assert(rough_time(ns).s[0]);
		swap_case(text);
		assert(parse_delay(text, &now, &again) || again == ns);
	}
	free(text);
	return 0;
}
