// SPDX-License-Identifier: MIT
/* A moment that is accepted gives runs that the module takes, and a text that gives them again. */
#include "common/calendar.h"
#include "fuzz.h"

#define NOW_NS (2000000000 * LEAKY_SEC + 500)

static void check_runs(const struct leaky_calendar *calendar)
{
	uint64_t last_ns = 0;

	assert(calendar->count >= 1 && calendar->count <= LEAKY_RUNS_MAX);
	assert(calendar->runs[0].first_ns <= NOW_NS - calendar->window_ns);
	for (const struct leaky_run *run = calendar->runs; run < calendar->runs + calendar->count;
	     run++) {
		assert(run->first_ns > last_ns && run->step_ns && run->count);
		assert(!last_ns || run->first_ns - last_ns <= 2 * calendar->window_ns);
		last_ns = run->first_ns + (run->count - 1) * run->step_ns;
	}
	assert(last_ns >= NOW_NS + 3652 * DAY_NS);
}

int fuzz_one(const uint8_t *data, size_t size)
{
	static const uint64_t windows[] = { MINUTE_NS, HOUR_NS, DAY_NS, WEEK_NS, 31 * DAY_NS };
	char *text = terminated(data, size);

	for (size_t i = 0; i < ARRAY_SIZE(windows); i++) {
		struct leaky_limit quota = { .kind = LEAKY_QUOTA, .window_ns = windows[i] };
		struct leaky_calendar calendar, again;
		struct text why;

		if (!parse_calendar(text, &quota, NOW_NS, &calendar, &why))
			continue;
		check_runs(&calendar);
		assert(parse_calendar(calendar.text, &quota, NOW_NS, &again, &why));
		assert(!memcmp(&calendar, &again, sizeof(again)));
		swap_case(text);
		assert(parse_calendar(text, &quota, NOW_NS, &again, &why));
		assert(!memcmp(&calendar, &again, sizeof(again)));
	}
	free(text);
	return 0;
}
