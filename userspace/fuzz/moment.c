// SPDX-License-Identifier: MIT
/* The text of --resets. A moment that is accepted lies in its cycle, and prints as itself. */
#include "fuzz.h"

static void check_same(const char *text, uint64_t window_ns, const struct moment *moment)
{
	struct moment again;
	struct text why;

	assert(parse_moment(text, window_ns, &again, &why));
	assert(again.day == moment->day && again.second == moment->second);
	assert(!strcmp(again.zone.name, moment->zone.name));
	assert(again.zone.spans[0].offset == moment->zone.spans[0].offset);
}

int fuzz_one(const uint8_t *data, size_t size)
{
	static const uint64_t windows[] = { MINUTE_NS, HOUR_NS, DAY_NS, WEEK_NS, 31 * DAY_NS };
	char *text = terminated(data, size);

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		struct moment moment;
		struct text why;

		if (!parse_moment(text, windows[i], &moment, &why))
			continue;
		assert(moment.second >= 0 && moment.second * LEAKY_SEC < windows[i]);
		assert(moment.second * LEAKY_SEC < DAY_NS);
		assert(moment.day >= (moment.cycle == EACH_MONTH));
		assert(moment.day * DAY_NS <= windows[i]);
		assert(strlen(moment_text(&moment).s) < LEAKY_CALENDAR_TEXT_SIZE);
		check_same(moment_text(&moment).s, windows[i], &moment);
		swap_case(text);
		check_same(text, windows[i], &moment);
	}
	free(text);
	return 0;
}
