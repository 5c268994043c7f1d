// SPDX-License-Identifier: MIT
/* A limit that is accepted is in range, prints as itself, and means the same in other case. */
#include "fuzz.h"

static void check_prints_as_itself(const struct leaky_limit *limit)
{
	struct leaky_settings again = {};
	struct text why;

	assert(parse_limits(limit_text(limit).s, limit->kind, &again, &why));
	assert(count_limits(&again) == 1 && !memcmp(limit, again.limits, sizeof(*limit)));
}

int fuzz_one(const uint8_t *data, size_t size)
{
	char *text = terminated(data, size);
	struct leaky_limit use;
	struct text why;
	uint64_t count;

	parse_count(text, &count, &why);
	assert(!parse_amount(text, &use, &why) || use.amount <= UINT32_MAX);
	for (enum leaky_kind kind = LEAKY_RATE; kind <= LEAKY_QUOTA; kind++) {
		struct leaky_settings settings = {}, again = {};

		why.s[0] = '\0';
		if (!parse_limits(text, kind, &settings, &why)) {
			assert(why.s[0]);
			continue;
		}
		assert(count_limits(&settings));
		for (unsigned int i = 0; i < count_limits(&settings); i++) {
			check_limit(&settings.limits[i]);
			check_prints_as_itself(&settings.limits[i]);
		}
		swap_case(text);
		assert(!parse_limits(text, kind, &again, &why) ||
		       !memcmp(&settings, &again, sizeof(again)));
	}
	free(text);
	return 0;
}
