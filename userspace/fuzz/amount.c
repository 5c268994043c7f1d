// SPDX-License-Identifier: MIT
/* A limit that is accepted is in range, prints as itself, and means the same in other case. */
#include "fuzz.h"

int fuzz_one(const uint8_t *data, size_t size)
{
	char *text = terminated(data, size);
	struct leaky_limit limit, again;
	uint64_t count;

	parse_count(text, &count);
	for (enum leaky_kind kind = LEAKY_RATE; kind <= LEAKY_QUOTA; kind++) {
		if (parse_limit(text, kind, &limit))
			continue;
		check_limit(&limit);
		assert(!parse_limit(limit_text(&limit).s, kind, &again));
		assert(!memcmp(&limit, &again, sizeof(limit)));
		swap_case(text);
		assert(parse_limit(text, kind, &again) || !memcmp(&limit, &again, sizeof(limit)));
	}
	free(text);
	return 0;
}
