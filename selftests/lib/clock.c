// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdio.h>
#include <time.h>

#include "system.h"

static __u64 epoch;

bool instrumented(void)
{
	static int known = -1;

	if (known < 0)
		known = !access("/proc/lockdep", F_OK) || !access("/sys/kernel/debug/kcsan", F_OK);
	return known;
}

__u64 now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_BOOTTIME, &ts);
	return ts.tv_sec * SEC + ts.tv_nsec;
}

void sleep_until(__u64 ns)
{
	struct timespec ts = { .tv_sec = (time_t)(ns / SEC), .tv_nsec = (long)(ns % SEC) };

	while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &ts, NULL) == EINTR)
		;
}

void sleep_for(__u64 ns)
{
	sleep_until(now() + ns);
}

void start_clock(void)
{
	epoch = now();
}

void start_clock_soon(void)
{
	epoch = now() + SEC;
}

__u64 at(__u64 ms)
{
	return epoch + ms * MS;
}

void sleep_to(__u64 ms)
{
	sleep_until(at(ms));
}

__u64 tolerance(void)
{
	return instrumented() ? 9 * MS : 500 * US;
}

bool is_at(__u64 ms, __u64 ns)
{
	if (ns >= at(ms) && ns <= at(ms) + tolerance())
		return true;

	fprintf(stderr, "# wanted at %llu ms, seen at %.3f\n", ms,
		(double)(__s64)(ns - epoch) / MS);
	return false;
}
